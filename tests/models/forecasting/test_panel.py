"""Every form of input becomes the same panel, and a model holds all the rows that it has seen."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echolift import AutoForecaster, backtest, load, save
from echolift.models.forecasting.alignment import Alignment
from echolift.models.forecasting.base import Forecaster
from echolift.models.forecasting.intervals import Forecasts
from echolift.models.forecasting.outliers import Outliers
from echolift.models.forecasting.panel import RowLog
from echolift.tables import find_step, future_index
from echolift.tables.time.finding import evident_step
from panels import read_panel

pl = pytest.importorskip("polars")

CALENDARS = [
    pd.date_range("2001-01", periods=90, freq="MS"),
    pd.date_range("2024-02-01", periods=90),
    pd.date_range("2020-01-05", periods=90, freq="W"),
    pd.date_range("2024-03-29", periods=90, freq="h", tz="Europe/Berlin"),
    pd.date_range("2024-10-25", periods=90, freq="h", tz="Europe/Berlin"),
]


class Recorder(Forecaster):
    """Keeps what the base class gives it, and forecasts zero."""

    _keeps_states = True

    def __init__(self, horizon=None, season="auto", nonnegative="auto"):
        self.horizon, self.season, self.nonnegative = horizon, season, nonnegative

    def _learn(self, panel, horizon):
        self.horizon_, self.taken_ = horizon, []
        self.learnt_ = panel

    def _take(self, new_rows, learn):
        self.taken_ = [*self.taken_, new_rows]
        return bool(learn)

    def _restart(self, kept):
        self.kept_ = list(kept)

    def _predict(self, panel, future_exog, horizon):
        point = np.zeros((len(future_exog), horizon, self.n_features_in_))
        return Forecasts(point, lambda scores: point + scores, 1.0)

    def _outliers(self):
        return Outliers.none()

    _from_origins = _fitted = None


def random_table(seed):
    """Return series that start and end at different times, with an input and missing values."""
    rng, times = np.random.default_rng(seed), CALENDARS[seed % len(CALENDARS)]
    parts = []
    for k in range(3):
        own = times[rng.integers(10) : rng.integers(70, 85)]
        y, price = 20 + rng.normal(size=(2, len(own))).cumsum(axis=1)
        y[1 + rng.choice(len(own) - 2, 3)] = np.nan
        parts.append(pd.DataFrame({"unique_id": f"s{k}", "ds": own, "y": y, "price": price}))
    return pd.concat(parts, ignore_index=True)


def forms(table):
    """Yield the series of a table, and their input, in each form that has dates."""
    parts = {key: rows.set_index("ds") for key, rows in table.groupby("unique_id")}
    y, exog = ({key: rows[name] for key, rows in parts.items()} for name in ("y", "price"))
    indexed = table.set_index(["unique_id", "ds"])
    yield table.sample(frac=1, random_state=0), None
    yield pl.from_pandas(table), None
    yield indexed["y"], indexed["price"]
    yield y, exog
    yield y, table.drop(columns="y")
    yield [own[::-1] for own in y.values()], list(exog.values())
    yield [rows[["y", "price"]].reset_index() for rows in parts.values()], None


def assert_same_rows(found, wanted):
    for field in ("values", "exog", "past", "static", "offsets"):
        assert_array_equal(getattr(found, field), getattr(wanted, field))
    indexes = (own.calendar.covering(own.lengths).indexes(own.lengths) for own in (found, wanted))
    for first, second in zip(*indexes, strict=True):
        assert first is second or list(first) == list(second)


def numbers(result):
    if isinstance(result, dict | list):
        parts = result.values() if isinstance(result, dict) else result
        return np.concatenate(list(map(numbers, parts)))
    return np.ravel(result["y"] if "y" in getattr(result, "columns", ()) else result)


@pytest.mark.parametrize("seed", range(10))
def test_every_form_gives_the_same_panel(seed):
    table = random_table(seed)
    wanted = read_panel(table)
    for y, exog in forms(table):
        assert_same_rows(read_panel(y, exog), wanted)
    for y, _ in forms(table.dropna()):
        assert_array_equal(read_panel(y).values, wanted.values)
    edges = wanted.offsets[1:-1]
    arrays = read_panel(np.split(wanted.values[:, 0], edges), np.split(wanted.exog, edges))
    assert_array_equal(np.c_[arrays.values, arrays.exog], table[["y", "price"]])
    assert_array_equal(arrays.offsets, wanted.offsets)


@pytest.mark.parametrize("seed", [0, 4])
def test_every_form_gives_the_same_forecasts(make, seed):
    table = random_table(seed)
    future = list(np.full((3, 4), 20.0))
    wanted = numbers(make().fit(table).forecast(4, exog=future))
    for y, exog in forms(table):
        assert_allclose(numbers(make().fit(y, exog).forecast(4, exog=future)), wanted)


@pytest.mark.parametrize("seed", range(10))
def test_updates_in_any_pieces_add_up_to_the_whole(seed):
    table, rng = random_table(seed).dropna(), np.random.default_rng(seed)
    # Rows of a series go in order, but each series at its own pace.
    turns = table.assign(new=rng.random(len(table)) < 0.2).groupby("unique_id")["new"].cumsum()
    turns = turns.where(table.groupby("unique_id").cumcount() >= 20, -1)
    batches = [rows for _, rows in table.groupby(turns)]
    model = Recorder().fit(batches[0])
    for rows in batches[1:]:
        model.update(rows.sample(frac=1, random_state=0))
        if rng.random() < 0.3:
            model = pickle.loads(pickle.dumps(model)) if rng.random() < 0.5 else model
            model._all_rows()
    whole = Recorder().fit(table)
    future = list(np.ones((3, 2)))
    pd.testing.assert_frame_equal(*(own.forecast(2, exog=future) for own in (model, whole)))
    assert_same_rows(model.rows_.joined, whole.rows_.joined)
    assert_same_rows(model._all_rows(), whole.learnt_)
    assert_same_rows(Alignment(model._given_to_fit(), None).panel(), model.learnt_)

    taken = model.learnt_
    for series, new in model.taken_:
        taken = taken.appended(series.repeat(new.lengths), new.values, new.exog)
    assert_array_equal(taken.values, whole.learnt_.values)


def test_picking_and_cutting_keep_ids_and_times():
    table = random_table(1)
    panel = read_panel(table).pick(np.array([2, 0])).cut(np.array([5, 500]))
    rows = dict(iter(table.groupby("unique_id")))
    assert list(panel.keys) == ["s2", "s0"]
    assert_same_rows(panel, read_panel([rows["s2"].iloc[:5, 1:], rows["s0"].iloc[:, 1:]]))


@pytest.mark.parametrize("times", CALENDARS[3:])
def test_a_model_gets_the_times_of_the_wall_clock(times):
    panel = (
        Recorder().fit(pd.Series(1.0, times[:30])).update(pd.Series(1.0, times[30:]))._all_rows()
    )
    found, (start,) = panel.calendar.times(panel.lengths + 5)
    wanted = pd.date_range(times[0].tz_localize(None), periods=len(panel.values) + 5, freq="h")
    assert list(found[start:]) == list(wanted)
    assert wanted[-6] == times[-1].tz_localize(None)


@pytest.mark.parametrize(
    "freq",
    [
        "5ms",
        "s",
        "15min",
        "h",
        "24h",
        "D",
        "7D",
        "W-TUE",
        "4W",
        "MS",
        "2ME",
        "QS-FEB",
        "QE",
        "YS",
        "YE-FEB",
    ],
)
def test_a_frequency_gives_the_step_and_the_future_that_the_dates_show(freq):
    index = pd.date_range("2019-11-30 09:30", periods=20, freq=freq, name="when")
    bare = pd.DatetimeIndex(index.to_numpy(), name="when")
    assert evident_step(index) == (step := find_step(bare))
    assert list(future_index(index, 4, step)) == list(future_index(bare, 4, step))


def test_an_update_touches_only_its_own_series(monkeypatch):
    days = pd.date_range("2024", periods=300)
    model = AutoForecaster(1).fit({k: pd.Series(1.0, days[5:15]) for k in range(50)})
    monkeypatch.setattr(RowLog, "settled", None)
    for day in range(300):
        model.update({day % 7 + 47: pd.Series(2.0, days[day : day + 1])})
    monkeypatch.undo()
    assert model.forecast(1)[299 % 7 + 47].index[0] == days[-1] + days.freq


def test_a_model_with_states_is_told_which_series_changed():
    days = pd.date_range("2024", periods=30)

    def rows(key, start, stop, value=1.0):
        return pd.DataFrame({"unique_id": key, "ds": days[start:stop], "y": value})

    model = Recorder().fit(pd.concat([rows(key, 5, 20) for key in "ace"]))
    model.update(rows("c", 18, 22)).update(rows("c", 18, 22))
    assert [(list(series), len(new.values)) for series, new in model.taken_] == [([1], 2)]
    assert model.update(pd.concat([rows("b", 0, 9), rows("e", 20, 21)])).kept_ == [0, -1, 1, -1]
    assert model.update(rows("c", 10, 11, 2.0)).kept_ == [0, 1, -1, 3]
    assert model.update(rows("a", 4, 5)).kept_ == [-1, 1, 2, 3]
    assert list(model.rows_.n_fitted()) == [16, 9, 15, 15]


def test_a_drifting_clock_is_followed():
    times = pd.Timestamp("2024") + pd.to_timedelta(np.arange(400) * 600.5, "s")
    y = pd.Series(1.0, times + pd.to_timedelta(np.arange(400) % 3, "s"))
    model = Recorder().fit(y[:100])
    for start in range(100, 400, 10):
        model.update(y[start : start + 10])
    assert model.rows_.joined.lengths == 400
    assert abs((model.forecast(1).index[0] - times[-1]).total_seconds() - 600) < 60


def test_a_copy_does_not_share_later_rows_and_the_user_may_reuse_an_array(tmp_path):
    y = np.arange(30.0)
    model = AutoForecaster(2).fit(y).update(30.0)
    y[:] = 0
    other = copy.copy(model).update(5.0)
    save(model.update(31.0), tmp_path / "model")
    assert_array_equal(load(tmp_path / "model")._all_rows().values[:, 0], np.arange(32))
    assert other._all_rows().values[-1] == 5


def with_infinity(y):
    return np.where(np.arange(len(y)) == 7, np.inf, y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda y: [with_infinity(y)], r"y contains infinity at row 7"),
        (lambda y: [[y, with_infinity(y)]], r"y\[1\] contains infinity at row 7"),
        (lambda y: [np.stack([y, with_infinity(y)])[..., None]], r"y\[1\] .* at row 7"),
        (lambda y: [{"a": y, "b": pl.Series(with_infinity(y))}], r"y\['b'\] .* at row 7"),
        (lambda y: [[pd.DataFrame({"a": y, "b": with_infinity(y)})]], r"y\[0\] .* row 7, column 1"),
        (lambda y: [[y, y], [y, with_infinity(y)]], r"exog\[1\] contains infinity at row 7"),
        (
            lambda y: [{"a": y}, {"a": pd.DataFrame({"kind": "x", "price": with_infinity(y)})}],
            r"exog\['a'\] contains infinity at row 7",
        ),
        (
            lambda y: [pd.DataFrame({"unique_id": "a", "y": with_infinity(y)})],
            "'y' of y is infinite for id 'a' at row 7",
        ),
    ],
)
def test_an_infinite_value_is_refused_with_its_series_and_row(arguments, message):
    given = arguments(np.arange(40.0))
    with pytest.raises(ValueError, match=message):
        Recorder().fit(*given)
    with pytest.raises(ValueError, match=message):
        backtest(Recorder(), given[0], exog=[*given, None][1], horizon=2, n_windows=1)


@pytest.mark.parametrize("method", ["fit", "update"])
def test_an_interrupted_call_leaves_the_model_as_it_was(make, monthly, monkeypatch, method):
    model = make().fit(monthly[:100]).update(monthly[100:105])
    before = pickle.dumps(model)
    name = "_take" if method == "update" and model._keeps_states else "_learn"
    work = getattr(type(model), name)

    def interrupted(*arguments):
        work(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(type(model), name, interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(monthly) if method == "fit" else model.update(monthly[105:], learn=True)
    monkeypatch.undo()
    first, second = (own.update(monthly[105:110]) for own in (model, pickle.loads(before)))
    pd.testing.assert_series_equal(first.forecast(3), second.forecast(3))
