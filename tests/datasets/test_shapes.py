import numpy as np
import pytest

from echolift import datasets


def test_double_moon_lies_on_two_half_rings():
    X, y = datasets.double_moon(2000, distance=-5, random_state=0)
    upper, lower = X[y == 0], (X[y == 1] - [10, 5]) * [1, -1]
    for half in (upper, lower):
        r = np.hypot(*half.T)
        assert len(half) == 1000 and half[:, 1].min() >= 0
        assert 7 <= r.min() < 7.1 and 12.9 < r.max() <= 13
    assert np.array_equal(X, datasets.double_moon(2000, distance=-5, random_state=0)[0])


def test_two_spirals_is_the_classic_set_and_refines_it():
    X, y = datasets.two_spirals()
    np.testing.assert_allclose(X[[0, 16, 192]], [[0, 6.5], [6, 0], [0, 0.5]], atol=1e-12)
    assert np.array_equal(X[y == 0], -X[y == 1])
    dense, labels = datasets.two_spirals(770)
    np.testing.assert_allclose(dense[labels == 0][::4], X[y == 0], atol=1e-12)


def test_xor():
    X, y = datasets.xor()
    assert X.tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]] and y.tolist() == [0, 1, 1, 0]
    X, y = datasets.xor(4000, noise=0.1, random_state=0)
    assert (X - X.round()).std() == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [("xor", "noise", -1), ("two_spirals", "n_samples", 0), ("double_moon", "width", 30)],
)
def test_bad_parameters_are_named(make, name, value):
    with pytest.raises(ValueError, match=f"{name}={value}"):
        getattr(datasets, make)(**{name: value})
