import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from pandas.tseries.holiday import USFederalHolidayCalendar

from echolift.tables import Step, find_step, future_index, regularize

HOURS = pd.date_range("2024-02-05", periods=24 * 7 * 9, freq="h")
DAYS = pd.date_range("2023-01-02", periods=140)
FEDERAL = USFederalHolidayCalendar().holidays("2023", "2026")


def bare(index):
    return pd.DatetimeIndex(index, freq=None)


@pytest.mark.parametrize("n_rows", [1, 40])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize(
    ("freq", "seasons"),
    [
        ("bh", (8, 40)),
        (pd.offsets.CustomBusinessDay(weekmask="Mon Tue Wed Thu Fri Sat"), (6, 313)),
        (pd.offsets.CustomBusinessDay(holidays=FEDERAL), (5, 261)),
        (pd.offsets.CustomBusinessHour(holidays=FEDERAL, start="10:00"), (7, 35)),
        ("WOM-3FRI", (12,)),
        (pd.offsets.SemiMonthBegin(day_of_month=10), None),
        ("3B", None),
        (pd.DateOffset(months=2), (6,)),
        ("30D", ()),
    ],
)
def test_an_index_s_own_frequency_is_the_truth(freq, seasons, zone, n_rows):
    full = pd.date_range("2023-10-20", periods=n_rows + 150, freq=freq, tz=zone)
    past = full[:n_rows]
    step = find_step(past[::-1])
    assert seasons is None or step.seasonal_periods() == seasons
    assert list(future_index(bare(past), 150, step)) == list(full[n_rows:])
    gappy = pd.Series(1.0, full[:30].delete([3, 4, 17]))
    assert list(regularize(gappy, step).index) == list(full[:30])


@pytest.mark.parametrize("absent", [[], [2, 25]])
@pytest.mark.parametrize(
    ("full", "seasons"),
    [
        (DAYS[DAYS.day_of_week < 6], (6, 313)),
        (DAYS[DAYS.day_of_week < 4], (4, 209)),
        (DAYS[DAYS.day_of_week.isin([0, 2, 4])], (3, 157)),
        (HOURS[(HOURS.hour >= 8) & (HOURS.hour < 20)], (12, 84)),
        (HOURS[(HOURS.hour >= 9) & (HOURS.hour < 17) & (HOURS.day_of_week < 5)], (8, 40)),
        (HOURS[(HOURS.hour >= 9) & (HOURS.hour < np.where(HOURS.day_of_week < 5, 18, 13))], (53,)),
        (HOURS[HOURS.hour.isin([9, 10, 11])].tz_localize("Europe/Berlin"), (3, 21)),
        (HOURS[HOURS.hour.isin([7, 18])] + pd.Timedelta("30min"), (2, 14)),
        (pd.date_range("2018", periods=60, freq="WOM-3FRI"), (12,)),
    ],
)
def test_times_that_never_occur_are_left_out(full, seasons, absent):
    past = pd.Series(1.0, bare(full[:-15]).delete(absent))
    step = find_step(past.index)
    assert step.seasonal_periods() == seasons
    assert list(regularize(past).index) == list(full[:-15])
    assert list(future_index(past.index[-1:], 15, step)) == list(full[-15:])
    if step.offset is None:
        assert Step(**json.loads(json.dumps(dataclasses.asdict(step)))) == step


@pytest.mark.parametrize("share", [0.05, 0.2, 0.4])
@pytest.mark.parametrize("full", [DAYS[:40], HOURS[:100], HOURS[:500]])
def test_rows_that_are_absent_by_chance_are_no_closure(full, share):
    rng = np.random.default_rng(0)
    steps = [find_step(full[rng.random(len(full)) > share]) for _ in range(40)]
    assert sum(step.hours is not None for step in steps) <= 2


def test_one_outage_is_no_closure():
    assert find_step(HOURS[:240].delete(range(30, 90))).hours is None


def test_a_row_at_a_closed_time_is_named():
    step = find_step(DAYS[DAYS.day_of_week < 6])
    with pytest.raises(ValueError, match="2023-01-08 00:00:00 is not among the times"):
        regularize(pd.Series(1.0, DAYS), step)


@pytest.mark.parametrize("freq", ["D", "B", "MS"])
@pytest.mark.parametrize("stored", ["UTC", None])
@pytest.mark.parametrize("zone", ["Europe/Vienna", "Europe/London", "America/Toronto"])
def test_local_midnights_stored_in_utc(zone, stored, freq):
    full = pd.date_range("2023-01-20", "2024-05-01", freq=freq, tz=zone).tz_convert(stored)
    count = int(0.65 * len(full))
    past = bare(full[:count])
    assert list(regularize(pd.Series(1.0, past.delete(3))).index) == list(past)
    assert list(future_index(past, len(full) - count)) == list(full[count:])


def test_an_unknown_zone_keeps_its_latest_offset():
    full = pd.date_range("2021-04-20", "2021-10-10", tz="Asia/Tehran").tz_convert("UTC")
    assert list(future_index(bare(full[:-5]), 5)) == list(full[-5:])


@pytest.mark.parametrize(
    ("freq", "pattern", "count", "seasons"),
    [
        ("W-MON", "%G%V", 156, (52,)),
        ("W-MON", "%G%V", 52, (52,)),
        ("MS", "%Y%m", 35, (12,)),
        ("D", "%Y%m%d", 55, (7, 365)),
        ("B", "%Y%m%d", 55, (5, 261)),
    ],
)
def test_a_calendar_packed_in_integers(freq, pattern, count, seasons):
    full = pd.date_range("2021-01-04", periods=count + 200, freq=freq).strftime(pattern)
    full = full.astype("int64").rename("period")
    past = pd.Series(1.0, full[:count].delete(5))
    assert find_step(past.index).seasonal_periods() == seasons
    pd.testing.assert_index_equal(regularize(past).index, full[:count])
    pd.testing.assert_index_equal(future_index(past.index, 200), full[count:])


def test_a_declared_frequency_is_not_taken_for_a_clock_change():
    index = pd.date_range("2024-01-01 09:00", periods=22, freq=pd.offsets.BusinessHour(end="11:00"))
    assert list(future_index(index[:20], 2)) == list(index[20:])


def test_packed_quarters():
    assert list(future_index(pd.Index([20223, 20224, 20231, 20232, 20233]), 2)) == [20234, 20241]


@pytest.mark.parametrize("values", [range(202_050, 202_400), range(200_000, 201_000, 50)])
def test_other_integers_are_plain_numbers(values):
    assert future_index(pd.Index(list(values)), 1)[0] == values.stop


def test_weeks_that_are_not_iso_weeks_are_refused():
    weeks = pd.Index([100 * year + week for year in (2021, 2022) for week in range(1, 54)])
    with pytest.raises(ValueError, match="202153 is no ISO week"):
        find_step(weeks)


@pytest.mark.parametrize("dtype", ["timestamp[us][pyarrow]", "date32[pyarrow]", "object"])
def test_arrow_times_and_date_objects(dtype):
    pytest.importorskip("pyarrow")
    index = pd.Index(DAYS[:20].date).astype(dtype)
    assert list(future_index(index, 3)) == list(DAYS[20:23])
    assert list(regularize(pd.Series(1.0, index.delete(4))).index) == list(DAYS[:20])
