import numpy as np
import pytest

from echolift._utils.scaling import ColumnScaler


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
