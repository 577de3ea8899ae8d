import numpy as np
import pytest

from echolift import Reservoir
from echolift._core import forecast as core
from echolift._core import preparation
from echolift.models.forecasting.esn.design import Design
from echolift.models.forecasting.esn.guard import SeriesGuard
from echolift.models.forecasting.esn.scaling import Scaling
from echolift.models.forecasting.panel import read_panel
from reference import forecast as reference

pytestmark = pytest.mark.kernel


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
    core.forecast(reservoir.compile(), windows, *arrays, None)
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
def test_the_guard_matches_numpy_in_any_chunks(rng, season):
    values = 20 + rng.normal(size=(600, 2))
    values[100:200] *= 3
    values[300:330] -= 50
    values[rng.random(values.shape) < 0.04] *= 4
    values[rng.random(values.shape) < 0.05] = np.nan
    exog = (rng.random((600, 1)) < 0.01).cumsum(axis=0).astype(float)
    explained = np.convolve(np.diff(exog[:, 0], prepend=exog[0]), np.ones(8))[:600] > 0
    limits, relative = np.array([6, 0.3]), np.array([False, True])
    guard, parts = SeriesGuard.fresh(limits[None], relative[None], np.zeros((1, 1)), season), []
    for rows in (slice(101), slice(101, 102), slice(102, None)):
        panel, maps, runs, guard = guard.run(read_panel(values[rows], exog[rows]), np.array([0]))
        parts.append(np.dstack([panel.values, maps, runs]))
    for j, got in enumerate(np.concatenate(parts).swapaxes(0, 1)):
        expected = reference.guard(values[:, j], explained, season, limits[j], relative[j])
        assert set(expected[:, 3]) == {0, 1, 2, 3}
        np.testing.assert_allclose(got, expected, rtol=1e-10)


@pytest.mark.parametrize("line", [(0.1, np.inf, 30), (-0.1, np.inf, 30), (0, 2, 12)])
def test_lines_are_followed_as_in_numpy(rng, line):
    values = rng.normal(size=(500, 1)).cumsum(axis=0)
    values[rng.random(500) < 0.1] = np.nan
    out = np.empty((500, 2))
    preparation.follow_lines(
        values, np.array([0, 500]), np.array([50]), np.array([[*line, 0.0, 0, 0]]), out
    )
    assert out.any()
    np.testing.assert_allclose(out, reference.follow_line(values[:, 0], 50, *line), atol=1e-10)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("trend", ["none", "difference", "local"])
def test_each_series_is_scaled_as_in_numpy(rng, trend, log):
    parts = [np.exp(0.01 * np.arange(n)[:, None] + rng.normal(0, 0.3, (n, 2))) for n in (90, 40)]
    parts[0][[0, 17, 18], 1] = np.nan
    panel, design = read_panel(parts), Design(5, 1, trend, log, False, 0, 4, 1, 12, 0.5)
    scaling, clocks = Scaling.fit(panel, design), np.zeros(2, np.intp)
    for k, scaled in enumerate(np.split(scaling.apply(panel, clocks), [90])):
        expected = [reference.scale(x, log, design.level_rows, 4) for x in parts[k].T]
        np.testing.assert_allclose(scaled.T, expected, atol=1e-10)
        restored = scaling.by_track(2, np.array([k])).invert(scaled[None], clocks[:1])
        np.testing.assert_allclose(restored[0], parts[k])


@pytest.mark.parametrize("season", [0, 6])
def test_a_guard_does_not_depend_on_the_other_series(rng, season):
    parts = [20 + rng.normal(size=n) for n in (200, 1, 60)]
    parts[0][[1, 100]], parts[2][30:] = -50, parts[2][30:] + 40

    def runs(y):
        panel = read_panel(y)
        return SeriesGuard.fit(panel, season, None).run(panel, panel.lengths).runs[:, 0]

    np.testing.assert_array_equal(runs(parts), np.concatenate([runs(part) for part in parts]))
    assert list(np.flatnonzero(runs(parts))) == [1, 100, 231, 232, 233]
