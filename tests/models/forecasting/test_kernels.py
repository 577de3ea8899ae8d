from dataclasses import replace

import numpy as np
import pytest

from echolift import Reservoir
from echolift._core import forecast as core
from echolift._core import preparation
from echolift._utils.scaling import ColumnScaler
from echolift.models.forecasting.esn.design import Design
from panels import read_panel
from reference import forecast as reference
from reference.forecast import plausible_range

pytestmark = pytest.mark.kernel


def make_design(trend="none", log=False, joint=False, span=1, season=4):
    return Design(5, span, trend, log, joint, 0, season, 1, 16, 0.5)


def tracks_of(panel, design, columns):
    return preparation.Tracks(panel, design, ColumnScaler(panel.exog.shape[1]), columns, None)


def unscaled(panel):
    """Return columns whose scaling changes nothing."""
    column = [1, 0, 0, 0, 1, 1, 0, 0, -np.inf, np.inf, 0, np.inf, 12, 0, 0, 0, 0, 0, 0, 0]
    return np.tile(column, (len(panel), panel.values.shape[1], 1))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("n_origins", [1, 19])
@pytest.mark.parametrize(("width", "n_exog"), [(1, 0), (3, 2)])
@pytest.mark.parametrize("windows", [(5, 0, 2, 1), (0, 1, 0, 1), (6, 4, 3, 4), (3, 7, 1, 20)])
def test_forecasts_match_numpy(rng, windows, width, n_exog, n_origins, dtype):
    reservoir = Reservoir(21, leak_rate=0.6, dtype=dtype, random_state=0)
    reservoir.fit(np.zeros((1, width + n_exog)))
    values, exog, horizon = rng.normal(size=(60, width)), rng.normal(size=(60, n_exog)), 10
    lags, _, exog_lags, span = windows
    shape = (span * width, 21 + lags * width + (exog_lags + span) * n_exog)
    weights, intercept = (rng.normal(0, 0.1, s).astype(dtype) for s in (shape, shape[0]))
    origins = rng.integers(8, 50, n_origins).astype(np.intp)
    states = rng.uniform(-1, 1, (n_origins, 21)).astype(dtype)
    out = np.empty((n_origins, horizon * width))
    arrays = values, exog, origins, states, weights, intercept, None, out
    core.forecast(reservoir.compile(), windows, (0, 1), *arrays, None)
    for origin, state, got in zip(origins, states, out, strict=True):
        given = values[:origin], exog[: origin + horizon], state, weights, intercept
        expected = reference.forecast(reservoir, windows, *given, horizon)
        np.testing.assert_allclose(
            got, expected.ravel(), atol=1e-11 if dtype == "float64" else 1e-4
        )


@pytest.mark.parametrize("season", [0, 1, 5])
def test_gaps_are_filled_as_in_numpy(rng, season):
    values = rng.normal(size=(80, 2))
    values[6:][rng.random((74, 2)) < 0.4] = np.nan
    expected = reference.fill_gaps(values, 6, season)
    core.fill_gaps(values, 6, season)
    np.testing.assert_allclose(values, expected, atol=1e-13)


def test_trailing_means_forget_an_outlier(rng):
    values = rng.normal(size=(100, 2))
    values[3] = 1e30
    out = np.empty_like(values)
    core.trailing_means(values, 7, out)
    expected = [values[i - 7 : i].mean(axis=0) for i in range(14, 100)]
    np.testing.assert_allclose(out[14:], expected, atol=1e-14)


@pytest.mark.parametrize("season", [0, 7])
def test_the_filter_matches_numpy_in_any_chunks(rng, season):
    values = 20 + rng.normal(size=(600, 2))
    values[100:200] *= 3
    values[300:330] -= 50
    values[rng.random(values.shape) < 0.04] *= 4
    values[rng.random(values.shape) < 0.05] = np.nan
    exog = (rng.random((600, 1)) < 0.01).cumsum(axis=0).astype(float)
    explained = np.convolve(np.diff(exog[:, 0], prepend=exog[0]), np.ones(8))[:600] > 0
    limits, relative = np.array([6, 0.3]), np.array([False, True])
    fresh = [1, 0, np.nan, np.nan, np.nan, 0, 0, 0, 0] + [np.nan] * season
    filters, parts = np.r_[0, np.nan, 8, limits[0], 0, fresh, limits[1], 1, fresh][None], []
    for rows in (slice(101), slice(101, 102), slice(102, None)):
        *verdicts, filters = preparation.run_filters(
            read_panel(values[rows], exog[rows]), filters, [0]
        )
        parts.append(np.dstack(verdicts))
    for j, got in enumerate(np.concatenate(parts).swapaxes(0, 1)):
        expected = reference.filtered(values[:, j], explained, season, limits[j], relative[j])
        expected[:, 1:3] = np.vstack([[1, 0], expected[:-1, 1:3]])  # The maps precede their rows.
        assert set(expected[:, 3]) == {0, 1, 2, 3}
        np.testing.assert_allclose(got, expected, rtol=1e-10)


@pytest.mark.parametrize("line", [(0.1, np.inf, 30), (-0.1, np.inf, 30), (0, 2, 12)])
def test_lines_are_followed_as_in_numpy(rng, line):
    values = rng.normal(size=(500, 1)).cumsum(axis=0)
    values[rng.random(500) < 0.1] = np.nan
    panel = read_panel(np.r_[values, [[np.nan]]])
    columns = unscaled(panel)
    columns[..., [10, 11, 12, 16]] = *line, 50
    tracks = tracks_of(panel, make_design(), columns)
    origins = preparation.ForecastOrigins(tracks, np.zeros(500), np.arange(1, 501), None)
    first, second = origins.restore(np.zeros((500, 2, 1)))[..., 0].T
    out = np.c_[2 * first - second, second - first]
    assert out.any()
    np.testing.assert_allclose(out, reference.follow_line(values[:, 0], 50, *line), atol=1e-10)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("trend", ["none", "difference", "local"])
def test_each_series_is_scaled_as_in_numpy(rng, trend, log):
    parts = [np.exp(0.01 * np.arange(n)[:, None] + rng.normal(0, 0.3, (n, 2))) for n in (90, 40)]
    parts[0][[0, 17, 18], 1] = np.nan
    panel, design = read_panel(parts), make_design(trend, log)
    columns = preparation.measure_columns(panel, panel.lengths, design, "nothing")
    tracks = tracks_of(panel, design, columns)
    for k, scaled in enumerate(np.split(preparation.apply_scaling(panel, [0, 0], columns), [90])):
        expected = [reference.scale(x, log, design.level_rows, 4) for x in parts[k].T]
        np.testing.assert_allclose(scaled.T, expected, atol=1e-10)
        restored = preparation.ForecastOrigins(tracks, [k], [1], None).restore(scaled[None, 1:])
        np.testing.assert_allclose(restored[0], parts[k][1:])


@pytest.mark.parametrize("season", [0, 6])
def test_a_filter_does_not_depend_on_the_other_series(rng, season):
    parts = [20 + rng.normal(size=n) for n in (200, 1, 60)]
    parts[0][[1, 100]], parts[2][30:] = -50, parts[2][30:] + 40

    def runs(y):
        panel = read_panel(y)
        filters = preparation.measure_filters(panel, season, None)
        return preparation.run_filters(panel, filters, panel.lengths)[2][:, 0]

    np.testing.assert_array_equal(runs(parts), np.concatenate([runs(part) for part in parts]))
    assert list(np.flatnonzero(runs(parts))) == [1, 100, 231, 232, 233]


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize("trend", ["none", "local"])
def test_tracks_match_numpy(rng, trend, joint):
    parts, exog = ([rng.normal(size=(n, width)) for n in (70, 40)] for width in (2, 1))
    parts[0][[0, 1, 30, 31, 32, 60], 1] = parts[1][-9:] = np.nan
    panel, design = read_panel(parts, exog), make_design(trend, joint=joint, span=3)
    tracks, n_columns = tracks_of(panel, design, unscaled(panel)), 2 if joint else 1
    each = [
        reference.track(own, inputs, design)
        for y, inputs in zip(parts, exog, strict=True)
        for own in np.hsplit(y, 2 // n_columns)
    ]
    inputs, direct, targets, usable, gaps, volatility = map(np.concatenate, zip(*each, strict=True))
    np.testing.assert_allclose(tracks.rows(0, len(inputs)), inputs, atol=1e-12)
    np.testing.assert_array_equal(rows := tracks.training_origins(), np.flatnonzero(usable))
    features = np.zeros((len(rows), 2 + direct.shape[1]))
    np.testing.assert_allclose(tracks.examples(rows, features), targets[rows], atol=1e-12)
    np.testing.assert_allclose(features[:, 2:], direct[rows], atol=1e-12)

    series, times = [0, 0, 0, 1], [20, 33, 68, 39]
    origins = preparation.ForecastOrigins(tracks, series, times, None)
    np.testing.assert_array_equal(tracks.locate(origins.rows)[1], np.take(times, origins.owners))
    for got, expected in zip(origins.gaps(), (gaps, volatility), strict=True):
        np.testing.assert_allclose(got, origins.arrange(expected[origins.rows])[:, 0], atol=1e-12)
    padded = [np.pad(y, [(0, 4), (0, 0)], constant_values=np.nan) for y in parts]
    expected = [padded[k][t : t + 4] for k, t in zip(series, times, strict=True)]
    np.testing.assert_array_equal(origins.observed(4), expected)


def test_forecasts_that_leave_their_range_are_found_as_in_numpy(rng):
    panel = read_panel(rng.uniform(-1, 1, (200, 2)))
    columns, times = unscaled(panel), np.arange(20, 200, 9)
    columns[0, 0, 8:10] = -1, 1
    tracks = tracks_of(panel, make_design(), columns)
    origins = preparation.ForecastOrigins(tracks, 0 * times, times, None)
    scaled = rng.normal(0, 0.2, (len(times), 300, 2)).cumsum(axis=1) * [1, 3]
    far = np.abs(scaled - panel.values[times - 1, None]).max(axis=2)
    far = far > 10 + 2 * np.arange(300) / times[:, None]
    assert origins.first_runaway(scaled) == far.any(axis=0).argmax() > 0
    sizes = np.abs(scaled) * [1, 0]
    lost = np.logical_or.accumulate(sizes > 1, axis=1) & (sizes > 3).any(axis=1, keepdims=True)
    tamed, step = origins.without_escapes(scaled)
    np.testing.assert_array_equal(tamed, np.where(lost, 0, scaled))
    assert step == lost.any(axis=(0, 2)).argmax()


@pytest.mark.parametrize("lower", [False, True])
def test_bounds_match_numpy_in_any_chunks(rng, lower):
    y = np.where(np.arange(400) % 5 == 0, 0, rng.uniform(1, 12, 400).clip(max=10))
    y[rng.random(400) < 0.05], y[[250, 350]] = np.nan, [3, 11]
    state, found = np.zeros((1, 1, preparation.bounds_size(5))), []
    for rows in np.split(np.arange(400), [1, 130]):
        given = read_panel(y[rows]), rows[:1], state, 0 * rows, rows, 7, lower
        state, *bounds = preparation.follow_bounds(*given)
        found.append(np.dstack(bounds))
    expected = np.array([reference.bounds(y[:t], 5, 7, lower) for t in range(400)])
    assert (expected[..., 1] == 10).any() and (expected[..., 1] == 0).any() == lower
    np.testing.assert_array_equal(np.vstack(found), expected)


def test_plausible_ranges_match_numpy(rng):
    inputs = np.c_[rng.normal(size=99), rng.poisson(0.5, 99), rng.random(99) < 0.1, np.ones(99)]
    inputs[rng.random(inputs.shape) < 0.1] = np.nan
    expected = np.transpose([plausible_range(column) for column in inputs.T])
    np.testing.assert_allclose(preparation.plausible_ranges(inputs), expected)


def test_past_inputs_are_delayed_as_in_numpy(rng):
    past, waiting = [rng.normal(size=(n, 2)) for n in (9, 2)], rng.normal(size=(2, 3, 2))
    past[0][[0, 4, 5], 1] = np.nan
    panel = read_panel([own[:, 0] for own in past], None, past)
    delayed, after = preparation.delay_past(panel, waiting)
    whole = [reference.fill_gaps(np.r_[pair], 3, 0) for pair in zip(waiting, past, strict=True)]
    np.testing.assert_array_equal(delayed, np.vstack([own[:-3] for own in whole]))
    np.testing.assert_array_equal(after, [own[-3:] for own in whole])


def test_hidden_inputs_are_replaced_by_what_is_expected_of_them(rng):
    weights, correlations = rng.normal(size=(4 * 2, 5 + 4 * 3)), rng.normal(size=(6, 2))
    row = rng.normal(size=weights.shape[1])
    got = preparation.hide_later_inputs(weights, 4, 3, correlations) @ row
    for step in range(4):
        seen = row.copy()
        ahead = seen[5:].reshape(4, 3)[:, :2]
        ahead[step + 1 :] = ahead[step] * correlations[1 : 4 - step]
        np.testing.assert_allclose(got.reshape(4, 2)[step], (weights @ seen).reshape(4, 2)[step])


def test_the_anchor_repeats_the_mean_shape_of_the_seasons(rng):
    panel, design = (
        read_panel(rng.normal(size=(30, 2))),
        make_design("seasonal", joint=True, span=6),
    )
    anchor = tracks_of(panel, replace(design, lags=9, period=4), unscaled(panel)).anchor()
    lags = rng.normal(size=(9, 2))
    shape = lags[1:].reshape(2, 4, 2).mean(axis=0) - lags[1:].mean(axis=0)
    np.testing.assert_allclose((anchor @ lags.ravel()).reshape(6, 2), shape[np.arange(6) % 4])


def test_mean_distances_match_numpy(rng):
    parts = [rng.normal(0, n, (n, 2)) for n in (50, 3, 20)]
    parts[0][7, 1] = np.nan
    distances = [np.abs(y[5:] - y[:-5]) / np.nanstd(y, axis=0) for y in parts]
    found = preparation.mean_distance(read_panel(parts), 5)
    assert found == pytest.approx(np.nanmean(np.vstack(distances)))


@pytest.mark.parametrize("delay", [2, 8])
def test_delayed_inputs_are_read_as_far_as_they_are_known(rng, delay):
    reservoir, windows = Reservoir(9, random_state=0).fit(np.zeros((1, 3))), (3, 1, 2, 4)
    values, exog, state = rng.normal(size=(40, 1)), rng.normal(size=(40, 2)), np.zeros((1, 9))
    readout, out = (rng.normal(0, 0.1, (4, 9 + 3 + 12)), np.zeros(4)), np.empty((1, 6))
    arrays = values, exog, np.array([20], np.intp), state, *readout, None, out
    core.forecast(reservoir.compile(), windows, (1, delay), *arrays, None)
    known = np.take_along_axis(exog, np.minimum(np.arange(40)[:, None], [25, 19 + delay]), axis=0)
    expected = reference.forecast(reservoir, windows, values[:20], known, state[0], *readout, 6)
    np.testing.assert_allclose(out, expected.T, atol=1e-11)
