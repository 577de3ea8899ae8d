import numpy as np


def assert_same_shape_and_close(found, expected, **tolerances):
    """NumPy's own `strict=True` does this only from version 2.0."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(found, expected, **tolerances)
