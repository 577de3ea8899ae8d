import numpy as np
import pytest

from echolift._engine.sequences import Sequences
from echolift._utils.scaling import ColumnScaler
from reference import scaling as reference


def test_chunks_and_weights_match_numpy(rng):
    X, weights = rng.normal(3, 2, (70_000, 3)), rng.integers(0, 3, 70_000).astype(float)
    first = ColumnScaler(3).updated(X[:10], weights[:10])
    scaler = first.updated(X[10:], weights[10:])
    repeated = X.repeat(weights.astype(int), axis=0)
    np.testing.assert_allclose(scaler.mean, repeated.mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(scaler.scale, repeated.std(axis=0), rtol=1e-12)
    np.testing.assert_allclose(scaler.invert(scaler.apply(X)), X, atol=1e-12)
    assert first.count == weights[:10].sum()


def test_extreme_columns(rng):
    z = rng.normal(size=100)
    X = np.column_stack([z * 1e300, z * 1e-300, z + 1e9, np.full(100, 0.1)])
    out = ColumnScaler(4).updated(X).apply(X)
    for column in out.T[:3]:
        np.testing.assert_allclose(column, (z - z.mean()) / z.std(), atol=1e-6)
    assert not out[:, 3].any()
    with pytest.raises(ValueError, match="column 0"):
        ColumnScaler(1).updated(np.array([[-1.7e308], [1.7e308]]))


def scaler_of(values, **options):
    return ColumnScaler(1).updated(np.asarray(values, float)[:, None], **options)


@pytest.mark.parametrize("n", [5, 12, 300, 4000])
def test_against_the_reference(rng, n):
    X = rng.standard_t([30, 2, 1, 0.5] * 5, (n, 20)) * (rng.random((n, 20)) < np.linspace(1, 0, 20))
    X[rng.integers(n, size=8), rng.integers(20, size=8)] = -9999
    X[1:][rng.random((n - 1, 20)) < 0.05] = np.nan
    weights = np.r_[1.0, rng.integers(0, 3, n - 1)]
    scaler = ColumnScaler(20).updated(X, weights)
    expected = np.transpose([reference.moments(column, weights) for column in X.T])
    np.testing.assert_allclose([scaler.mean, scaler.deviation], expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("n", [40, 300, 200_000])
@pytest.mark.parametrize("glitches", [[-9999], [9999, -9999, 500], [1e308, -1e308]])
def test_glitches_are_left_out(rng, n, glitches):
    values = rng.normal(20, 2, n)
    spoilt = np.insert(values, rng.integers(n, size=len(glitches)), glitches)
    scaler = scaler_of(spoilt)
    np.testing.assert_allclose([*scaler.mean, *scaler.scale], [values.mean(), values.std()])
    np.testing.assert_array_equal(scaler.extremes[:, 0], [values.min(), values.max()])
    assert scaler_of(spoilt.clip(-1e4, 1e4), screen=False).scale > 10


@pytest.mark.parametrize("n", [100, 3000, 200_000])
def test_honest_columns_are_taken_whole(rng, n):
    z, steps = rng.normal(size=n), np.arange(n)
    columns = {
        "lognormal": np.exp(z),
        "heavy tails": rng.standard_t(3, n),
        "one flag": steps == 7,
        "rare flags": steps % 97 == 0,
        "sparse amounts": np.where(steps % 50 == 0, np.exp(z), 0),
        "pulses over faint noise": (steps % 8 == 0) + 1e-4 * z,
        "a late step": (steps > 0.9 * n) + 1e-4 * z,
    }
    for name, values in columns.items():
        np.testing.assert_allclose(scaler_of(values).scale, values.std(), err_msg=name)


def test_a_stream_ignores_a_glitch_but_not_a_lasting_change(rng):
    scaler = scaler_of(rng.normal(size=400))
    assert scaler.updated(np.array([[-9999.0]])).scale == scaler.scale
    for value in 1000 + rng.normal(size=(400, 1, 1)):
        scaler = scaler.updated(value)
    assert scaler.scale == pytest.approx(500, rel=0.01)


@pytest.mark.parametrize("n", [10, 1000, 500_000])
@pytest.mark.parametrize("step", [0.1, 1e15 / 3])
def test_a_column_that_is_constant_but_for_rounding(n, step):
    steps = np.diff(step * np.arange(2 * n + 1))[:, None]
    scaler = ColumnScaler(1).updated(steps[:n])
    for each in scaler, scaler.woken(steps[n:]):
        assert np.abs(each.apply(steps)).max() < (1e-10 if step < 1 else 2e-3)
    assert scaler.woken(steps[:1] * 3).scale == pytest.approx(2 * step)


def test_a_column_of_nan_is_left_as_it_is():
    scaler = ColumnScaler(2).updated(np.array([[np.nan, 1], [np.nan, 3]]))
    np.testing.assert_array_equal([scaler.mean, scaler.scale], [[0, 2], [1, 1]])
    np.testing.assert_array_equal(scaler.updated(np.array([[4, np.nan], [8, np.nan]])).mean, [6, 2])


def test_sequences_are_read_as_one_run_of_rows(rng):
    X = rng.normal(size=(100_000, 2))
    parts = Sequences(np.split(X, [5, 70_000]))
    np.testing.assert_array_equal(*(ColumnScaler(2).updated(rows).table for rows in (X, parts)))
