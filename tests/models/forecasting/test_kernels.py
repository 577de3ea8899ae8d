import numpy as np
import pytest

from echolift import Reservoir
from echolift._core import forecast as core
from echolift.models.forecasting.esn.guard import SeriesGuard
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
    explained = (rng.random(600) < 0.05).astype(np.intp)
    limits, relative = np.array([6, 0.3]), np.array([0, 1], np.intp)
    states = SeriesGuard.fresh(limits[None], relative[None], np.empty((1, 0)), season).states[0]
    out = np.empty((600, 10))
    for rows in (slice(101), slice(101, 102), slice(102, None)):
        core.guard(values[rows], explained[rows], limits, relative, states, out[rows])
    for j, got in enumerate(np.hsplit(out, 2)):
        expected = reference.guard(values[:, j], explained, season, limits[j], relative[j])
        assert set(expected[:, 3]) == {0, 1, 2, 3}
        np.testing.assert_allclose(got[:, [0, 1, 2, 4]], expected, rtol=1e-10)


@pytest.mark.parametrize("line", [(0.1, np.inf, 30), (-0.1, np.inf, 30), (0, 2, 12)])
def test_lines_are_followed_as_in_numpy(rng, line):
    values = rng.normal(size=(500, 1)).cumsum(axis=0)
    values[rng.random(500) < 0.1] = np.nan
    out = np.empty((500, 2))
    core.follow_lines(values, 50, np.array([[*line, 0.0, 0, 0]]), out)
    assert out.any()
    np.testing.assert_allclose(out, reference.follow_line(values[:, 0], 50, *line), atol=1e-10)
