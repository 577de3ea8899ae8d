"""The compiled windows against NumPy, and the search for outliers."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from echolift import datasets
from echolift.models.forecasting.auto.windows import Origins, describe
from echolift.models.forecasting.cleaning import clean
from reference.windows import decompose, summary

pytestmark = pytest.mark.kernel
STEPS = np.array([1, 2, 3, 30])
PERIODS = [[], [4], [7], [12], [30], [4, 24]]


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-8)


def window(y, periods, logs=False):
    origins = Origins(np.array([0]), np.array([len(y)]))
    return describe(y, origins, periods, STEPS, logs=np.array([logs]), n_lags=len(y))


@pytest.mark.parametrize("seed", range(36))
def test_a_window_equals_numpy(seed):
    rng = np.random.default_rng(seed)
    periods, n, logs = PERIODS[seed % 6], int(rng.integers(12, 200)), bool(rng.integers(2))
    pattern = sum(rng.normal(0, 4, p)[np.arange(n) % p] for p in periods)
    y = 200 + rng.normal(0.1, 0.5, n).cumsum() + rng.normal(size=n) + pattern
    if seed % 4 == 1:
        y[rng.integers(n, size=2)] += 90
    if seed % 5 == 2:
        y[n // 2 :] -= 70
    if seed >= 24:
        y[1:-1][rng.random(n - 2) < 0.15] = np.nan
    inputs, lags, frames = window(y, periods, logs)
    scaled = y / frames.unit[0, 0]
    adjusted, ahead = decompose(np.log(scaled) if logs else scaled, periods, STEPS)
    level, scale, signals, facts = summary(adjusted)
    close(frames.seasons[0], ahead)
    close([frames.level[0, 0], frames.scale[0, 0]], [level, scale])
    close(lags[0, ::-1], (adjusted - level) / scale)
    close(inputs[0, : len(signals) + len(facts)], np.r_[signals, facts].clip(-12, 12))
    values = np.array([[150.0, 210, 190, 400]])
    close(frames.invert(frames.apply(values)), values)


def test_an_intermittent_window_equals_numpy(rng):
    y = rng.poisson(np.tile([0.2, 0.3, 0.2, 3], 20)).astype(float)
    _, lags, frames = window(y, [4], logs=True)
    adjusted, ahead = decompose(y / frames.unit[0, 0], [4], STEPS, lumpy=True)
    assert frames.intermittent and not frames.has_logs
    close(frames.zero_share, np.mean(y == 0))
    close(frames.seasons[0], ahead)
    close(lags[0, ::-1] * frames.scale[0] + frames.level[0], adjusted)


@pytest.mark.parametrize("y", [np.tile([0.0, 0, 5, 6, 7, 8, 9], 9), np.repeat([0.0, 4], 30)])
def test_zeros_that_can_be_foretold_are_not_intermittent(y):
    assert not window(y, [7]).frames.intermittent


def test_a_window_sees_only_its_own_rows_on_any_threads(rng):
    y = 50 + rng.normal(size=3000).cumsum()
    ends = np.arange(100, 3000, 7)
    origins, logs = Origins(np.full(len(ends), 90), ends), ends % 2 == 0
    whole = describe(y, origins, [7], STEPS, logs=logs)
    with threadpool_limits(1):
        assert (describe(y, origins, [7], STEPS, logs=logs).inputs == whole.inputs).all()
    for i in 0, 5, 300:
        own = window(y[max(90, ends[i] - 256) : ends[i]], [7], logs[i])
        assert (own.inputs[0] == whole.inputs[i]).all()


def test_windows_outside_the_values_are_refused():
    with pytest.raises(ValueError, match="outside the values"):
        describe(
            np.ones(5), Origins(np.array([0]), np.array([6])), [], STEPS, logs=np.ones(1, bool)
        )


def test_outliers_are_found_anywhere_in_any_series(rng):
    truth = 100 + 30 * np.sin(np.arange(2100) * np.pi / 6)[:, None] * [1, -1]
    y = truth + rng.normal(size=truth.shape)
    rows, columns = [0, 255, 256, 700, 701, 1999, 2000, 2099], [0, 1, 0, 1, 1, 0, 0, 1]
    y[rows, columns] += [500, -60, 40, 90, 90, 1e6, -80, 70]
    y[900], y[1200:1500] = np.nan, y[1200:1500] + 200
    cleaned = clean(y, [12], np.array([0, 2000, 2100]))
    changed = np.argwhere((cleaned != y) & ~np.isnan(y))
    assert changed.tolist() == np.transpose([rows, columns]).tolist()
    assert np.abs(cleaned - truth)[rows, columns].max() < 8 and np.isnan(cleaned[900]).all()


def test_plain_series_have_no_outliers(rng):
    noise = rng.normal(size=(3000, 1))
    for y in noise, noise.cumsum(axis=0), rng.poisson(0.3, (3000, 1)) * 50.0, datasets.lorenz(3000):
        assert (clean(y, []) == y).all()
