import dataclasses
import json

import numpy as np
import pandas as pd
import pytest

from echolift.tables import Step, find_step, future_index, regularize


def dates(freq, start="2023-03-20", tz=None):
    return pd.date_range(start, periods=60, freq=freq, tz=tz)


@pytest.mark.parametrize("absent", [[], [1, 20, 21]])
@pytest.mark.parametrize(
    ("full", "words", "seasons"),
    [
        (dates("h"), "1 hour", (24, 168)),
        (dates("15min"), "15 minutes", (96, 672)),
        (dates("250ms"), "250 milliseconds", ()),
        (dates("D"), "1 day", (7, 365)),
        (dates("B"), "1 business day", (5, 261)),
        (dates("W-FRI"), "1 week", (52,)),
        (dates("28D"), "4 weeks", (13,)),
        *((dates(f), "1 month", (12,)) for f in ["MS", "ME", "BMS", "BME"]),
        (dates("MS") + pd.Timedelta("14D 12h"), "1 month", (12,)),
        (dates("SMS"), "1 half month", (24,)),
        (dates("QE"), "1 quarter", (4,)),
        (dates("YS", "1750"), "1 year", ()),
        (dates("h", "2023-10-28", "Europe/Paris"), "1 hour", (24, 168)),
        (dates("D", tz="Europe/Paris"), "1 day", (7, 365)),
        (dates("24h", tz="Europe/Paris"), "1 day", (7, 365)),
        (dates("6h").tz_localize("Europe/Paris"), "6 hours", (4, 28)),
        (dates("MS", tz="Europe/Paris"), "1 month", (12,)),
        (pd.period_range("2020-01", periods=60, freq="M"), "1 month", (12,)),
        (pd.period_range("2020-01", periods=60, freq="2h"), "2 hours", (12, 84)),
        (pd.timedelta_range(0, periods=60, freq="30min"), "30 minutes", (48, 336)),
        (pd.RangeIndex(60), "1 step", ()),
        (pd.Index(np.arange(1700, 2000, 5)), "5 units", ()),
        (pd.Index(np.arange(60) / 10), "0.1 units", ()),
    ],
)
def test_grid_and_future(full, words, seasons, absent):
    full = full.rename("when")
    past = pd.Series(np.arange(50.0), pd.Index(list(full[:50]), name="when")).drop(full[absent])
    step = Step(**json.loads(json.dumps(dataclasses.asdict(find_step(past.index)))))
    assert (step.describe(), step.seasonal_periods()) == (words, seasons)
    grid = regularize(past.iloc[::-1])
    assert list(grid.index) == list(full[:50])
    assert list(np.flatnonzero(grid != np.arange(50))) == absent
    for future in future_index(past.index, 10), future_index(past.index[-1:], 10, step):
        assert list(future) == list(full[50:])
        assert (future.name, future.dtype) == ("when", past.index.dtype)


def test_the_thirtieth_survives_february():
    index = pd.to_datetime(["2022-12-30", "2023-01-30", "2023-02-28"])
    assert future_index(index, 1)[0] == pd.Timestamp("2023-03-30")


@pytest.mark.parametrize("freq", ["min", "h", "D"])
def test_jitter_is_removed(freq):
    full = dates(freq)
    noise = pd.to_timedelta(np.random.default_rng(0).integers(-2000, 2000, 50), unit="ms")
    grid = regularize(pd.Series(1.0, (full[:50] + noise).delete(7)))
    assert list(grid.index) == list(full[:50])
    assert list(future_index(grid.index, 10)) == list(full[50:])


def test_rounded_seconds():
    index = pd.Index((np.arange(1000) / 360).round(4))
    assert find_step(index).size == pytest.approx(1 / 360, rel=1e-4)


def test_a_declared_frequency_serves_a_short_index():
    index = pd.date_range("2024-01-05", periods=1, freq="B")
    assert future_index(index, 1)[0] == pd.Timestamp("2024-01-08")


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (dates("h").insert(3, pd.NaT), "row 3 has no time"),
        (dates("h").repeat(2), "2023-03-20 00:00:00 is repeated"),
        (dates("h").insert(1, pd.Timestamp("2023-03-20 00:30")), "00:30:00 does not fit"),
        (dates("s").insert(0, pd.Timestamp("1970")), "widest gap is from 1970"),
        (pd.Index(np.random.default_rng(0).random(50)), "not evenly spaced"),
        (pd.Index(["a", "b"]), "times or numbers"),
        (pd.to_datetime(["2024-01-01"]), "too few"),
    ],
)
def test_errors(index, message):
    with pytest.raises(ValueError, match=message):
        regularize(pd.Series(1.0, index))


def test_a_step_of_another_kind_is_refused():
    with pytest.raises(ValueError, match="cannot take steps of 1 month"):
        future_index(pd.RangeIndex(3), 1, Step("month", day=1))


@pytest.mark.parametrize("kind", ["BQS", "BQE", "BYS", "2BYE", "QS", "YE"])
@pytest.mark.parametrize("month", ["JAN", "FEB", "MAR", "AUG"])
def test_quarters_and_years_go_on_as_pandas_would(kind, month):
    full = dates(f"{kind}-{month}", "1961-03-01")
    assert list(future_index(full[:30], 30)) == list(full[30:])
