"""The compiled arithmetic on a panel's rows and dates, against NumPy and pandas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echolift._core import gate
from echolift._core import panels as core
from echolift.models.forecasting.panel.core import UNSTATED
from panels import parts_of, random_panel, read_panel

pytestmark = pytest.mark.kernel


@pytest.fixture
def panel(rng):
    return random_panel(rng, [40, 1, 25, 6], empty=3)


def test_ranges_take_any_strides_and_integers():
    starts, stops = np.array([5, 9, -2], np.int32), np.array([0, 3, 8])[::-1]
    assert_array_equal(core.ranges(starts, stops), [5, 6, 7, -2, -1])


@pytest.mark.parametrize("order", "CF")
def test_the_values_before_origins_in_any_order(panel, order):
    panel = replace(panel, values=np.asarray(panel.values, order=order))
    series, rows = np.array([(0, 0), (0, 9), (0, 40), (0, 3), (1, 1), (2, 20), (3, 6)]).T
    found = *core.value_stats(panel, series, rows), *core.extremes_before(panel, series, rows)
    for i, (k, row) in enumerate(zip(series, rows, strict=True)):
        past = pd.DataFrame(np.vstack([[np.nan] * 2, parts_of(panel)[k][:row]]))
        expected = past.count(), past.ffill().iloc[-1], (past < 0).any(), past.min(), past.max()
        for own, wanted in zip(found, expected, strict=True):
            assert_array_equal(own[i], wanted)


def test_summaries_of_whole_series(rng, panel):
    known = rng.random(len(panel.values)) < 0.8
    stops, starts = core.latest_known_rows(panel, 10)
    for k, own in enumerate(map(pd.DataFrame, parts_of(panel))):
        rows = own.dropna(how="all").index
        assert core.count_known_rows(panel)[k] == len(rows)
        assert (starts[k], stops[k]) == ((rows[-10:][0], rows[-1] + 1) if len(rows) else (0, 1))
        assert_allclose(core.half_ranges(panel)[k], (own.max() - own.min()).replace(0, np.nan) / 2)
        means = own[parts_of(panel, known)[k]].mean()
        assert_allclose(core.series_means(panel.values, panel, known)[k], means)


def test_extra_features(rng, panel):
    panel = replace(panel, past=panel.values, static=rng.normal(size=(4, 1)))
    series, rows = np.array([0, 0, 2, 3]), np.array([3, 40, 14, 2])
    for found, k, row in zip(core.extra_features(panel, series, rows), series, rows, strict=True):
        latest = parts_of(panel)[k][np.maximum(row - 1 - np.arange(gate.n_past_lags), 0)]
        means = [pd.DataFrame(latest[:span]).mean() for span in (1, 4, None)]
        assert_allclose(found, np.concatenate([*latest.T, *means, panel.static[k]]))


@pytest.mark.parametrize(("value", "far"), [(40, False), (40.1, True), (1, False), (0.9, True)])
def test_far_inputs(value, far):
    exog, ranges = np.array([[9, np.nan], [9, value]]), np.array([[1, 10], [1, 17.5]])
    assert core.far_inputs(exog, ranges).tolist() == [[False, False], [False, far]]


def test_spacing_and_conflicts(rng, panel):
    places = np.r_[np.arange(40), 3, 7 * np.arange(25), 0, 2, 4, 9, 30, 31]
    least, spans, longer = core.spacing(panel, places, np.arange(4))
    assert_array_equal([least, spans, longer], [[1, np.inf, 7, 1], [39, 0, 168, 31], [0, 0, 1, 0]])
    places[-1] = 2  # Both rows are missing, and so are alike.
    assert core.first_conflict(panel, places) is None
    places[42:60] = 14
    assert core.first_conflict(panel, places) == (2, 14)


def test_series_begin_alike_unless_a_row_or_a_constant_changed(panel):
    panel = replace(panel, static=np.zeros((4, 1)))
    old = panel.pick(series := np.array([0, 2, 3]), np.array([30, 25, 2]))
    panel.values[[35, 50]], panel.static[3] = 9, 1
    assert_array_equal(core.begin_alike(old, panel, series), [True, False, False])


def test_unstated_inputs():
    x, panel = UNSTATED, read_panel([np.ones(6)] * 3)
    column = np.array([[1, 2, np.nan, x, 5, 6], [x, 2, np.nan, 4, 0, x], [x] * 6]).ravel()
    shared = [[1, 2, np.nan, 4, 5, 6], [x, 2, np.nan, 4, 0, x], [x, 2, np.nan, 4, x, x]]
    assert_array_equal(core.shared_inputs(column, np.tile(np.arange(6), 3)), np.ravel(shared))
    carried = [[1, 2, np.nan, np.nan, 5, 6], [2, 2, np.nan, 4, 0, 0], [np.nan] * 6]
    assert_array_equal(core.carried_inputs(column, panel), np.ravel(carried))
    assert core.first_guessed(column, panel, column == x) == (2, 6)
    assert core.first_guessed(np.where(column == x, x, 1), panel, column == x) is None


@pytest.mark.parametrize(("prices", "sales"), [([2.5], True), ([2.99, 3.49], True), (None, False)])
def test_a_log_of_sales_has_multiples_of_prices(rng, prices, sales):
    amounts = rng.poisson(1, 300) * (rng.choice(prices, 300) if prices else rng.uniform(2, 3, 300))
    panel = read_panel([rng.normal(size=50), np.where(amounts > 0, amounts, np.nan)])
    absent = np.isnan(panel.values[:, 0])
    assert core.find_sales_log(panel, absent, absent) == ((1, absent.sum()) if sales else None)


@pytest.mark.parametrize("start", ["1899-03-04", "1968-12-29", "1999-01-01"])
@pytest.mark.parametrize("mask", ["1000000", "1111100", "1111111"])
def test_lags_follow_the_calendar(start, mask):
    def count(first, stop):
        return np.busday_count(first, stop, mask)

    firsts = np.datetime64(start) + np.array([40, 0, 3])
    places, by_year, by_month = core.calendar_lags(firsts, [900, 5, 9], 7, mask.count("1"))
    firsts = np.busday_offset(firsts, 0, "backward", mask)
    assert_array_equal(places, count(firsts.min(), firsts))
    days = np.busday_offset(firsts.min(), np.arange(places[0] + 907), weekmask=mask)
    if mask == "1000000":
        year = (days + 3).astype("M8[Y]")
        weeks = np.busday_count(year - 1, year, "Thu"), np.busday_count(year, days + 4, "Thu")
        assert_array_equal(by_year, np.maximum(*weeks))
        return
    year_before = (pd.DatetimeIndex(days) - pd.DateOffset(years=1)).to_numpy().astype("M8[D]")
    assert_array_equal(by_year, count(year_before, days))
    month = days.astype("M8[M]")
    earlier, left = count(month, days), count(days, month + 1)
    from_start = np.maximum(count(month - 1, month), earlier + 4)
    assert_array_equal(by_month, np.where(left <= 3, earlier + left, from_start))


def test_clock_terms(rng):
    seconds, year = rng.integers(-4 * 10**9, 8 * 10**9, 500), 31_556_952
    stamps = seconds.astype("M8[s]")
    turns = [seconds % 86_400 / 86_400 * k for k in (1, 2, 3)] + [seconds % year / year]
    turns.append((stamps - stamps.astype("M8[M]")).astype(int) / (year / 12))
    angles, weekend = 2 * np.pi * np.column_stack(turns), ~np.is_busday(stamps.astype("M8[D]"))
    expected = np.column_stack([1.4 * np.sin(angles), 1.4 * np.cos(angles), 2 * weekend - 0.6])
    assert_allclose(core.clock_terms(seconds), expected, atol=1e-13)


def test_likeness(rng, panel):
    back, rows = rng.integers(0, 9, len(panel.values)), panel.row_places()[1]
    values = panel.values / np.nanmax(np.abs(panel.values), axis=0)
    changes = np.nan_to_num(values - np.roll(values, 7, axis=0))
    roots, later = np.sign(changes) * np.sqrt(np.abs(changes)), np.flatnonzero(rows >= back + 7)
    expected = (roots[later] * roots[later - back[later]]).sum() / np.square(roots[later]).sum()
    assert_allclose(core.likeness(panel, 7, back), expected)


@pytest.mark.parametrize(("coverage", "levels"), [(None, []), (0.8, []), (0.8, [0.3])])
def test_backtest_scores(rng, coverage, levels):
    panel, edges = random_panel(rng, [40, 30]), [0, 8, 14]
    series, rows = np.repeat([0, 1], [8, 6]), np.r_[25:33, 3:9]
    arrays = list(np.sort(rng.normal(size=(1 + 2 * bool(coverage) + len(levels), 14, 3, 2)), 0))
    names, *tables = core.backtest_scores(panel, edges, rows, arrays, 4, coverage, levels)

    actuals = panel.values[(panel.offsets[series] + rows)[:, None] + np.arange(3)]
    losses = {"smape": 200 * np.abs(arrays[0] - actuals) / (np.abs(arrays[0]) + np.abs(actuals))}
    for rule, season in ("", 0), ("naive_", 1), ("seasonal_", 4):
        point = core.naive_forecasts(panel, series, rows, 3, season) if season else arrays[0]
        losses |= {f"{rule}mae": np.abs(point - actuals), f"{rule}mse": (point - actuals) ** 2}
    if coverage:
        losses["coverage"] = (arrays[1] <= actuals) & (actuals <= arrays[2])
        pairs = [(0.3, arrays[3])] if levels else [(0.1, arrays[1]), (0.9, arrays[2])]
        losses["pinball"] = np.mean([(actuals - x) * (q - (actuals < x)) for q, x in pairs], axis=0)
    origin, step, column = known = np.nonzero(~np.isnan(actuals))
    frame = pd.DataFrame({name: 1.0 * loss[known] for name, loss in losses.items()})
    first, second = map(pd.DataFrame, parts_of(panel))
    changes = first[:25].diff(4).abs(), second[:3].diff().abs()  # The second has no whole season.
    scales = np.array([[own.mean(), (own**2).mean()] for own in changes])[series[origin], :, column]
    scaled = frame[["mae", "naive_mae", "seasonal_mae"]].div(scales[:, 0], axis=0)
    scaled = scaled.rename(columns=lambda name: name.replace("mae", "mase"))
    scaled["rmsse"] = frame.mse / scales[:, 1]
    for table, key in zip(tables, [step, column, series[origin], 0 * step], strict=True):
        each = scaled.groupby([key, series[origin], column]).mean()
        each["rmsse"] **= 0.5
        expected = frame.groupby(key).mean().join(each.groupby(level=0).mean())
        assert sorted(names) == sorted(expected)
        assert_allclose(table, expected[names])


@pytest.mark.parametrize(
    "call",
    [
        lambda p: core.count_known_rows(replace(p, offsets=p.offsets[::-1])),
        lambda p: core.count_known_rows(replace(p, offsets=p.offsets[:0])),
        lambda p: core.count_known_rows(replace(p, values=p.values[:, 0])),
        lambda p: core.value_stats(p, [4], [0]),
        lambda p: core.value_stats(p, [-1], [0]),
        lambda p: core.value_stats(p, [1], [2]),
        lambda p: core.series_means(p.values[1:], p, np.ones(72, bool)),
        lambda p: core.naive_forecasts(p, [0], [5], 2, 0),
        lambda p: core.naive_forecasts(p, [0, 0], [5, 4], 2, 1),
        lambda p: core.naive_forecasts(p, [0], [5], -1, 1),
        lambda p: core.naive_forecasts(p, [0], [5], 2**62, 1),
        lambda p: core.backtest_scores(p, [0] * 5, [], [], 1, None, []),
        lambda p: core.likeness(p, -1, np.zeros(72, int)),
        lambda p: core.calendar_lags([0], [5], 1, 0),
        lambda p: core.row_seasons([0], p, p.values[:, 0], np.ones(72, bool)),
        lambda p: core.linked_column(p, 0, np.ones(72, bool), "divides", 1),
        lambda p: core.linked_column(p, 2, np.ones(72, bool), "adds", 1),
        lambda p: core.group_numbers(np.ones((1, 4), int), [0], [1], 0),
        lambda p: core.by_step([], np.arange(1, 3)),
        lambda p: core.lag_options([0], 1, 5, 50),
    ],
)
def test_arguments_that_do_not_suit_are_refused(panel, call):
    with pytest.raises(ValueError, match=r"suit|must|axes|origin|week|unknown|needs"):
        call(panel)
