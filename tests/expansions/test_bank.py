import numpy as np
import pytest
from numpy.testing import assert_allclose

from echolift import ESNRegressor, ReservoirBank, spectral_radius
from reference.pooling import bank_states


@pytest.mark.kernel
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 2e-5)])
@pytest.mark.parametrize("n_units", [1, 37, 200])
def test_matches_numpy_alone_and_in_lanes(rng, n_units, dtype, tolerance):
    X = [rng.normal(size=(n, 3)) for n in rng.integers(1, 40, 30)]
    bank = ReservoirBank(n_units, max_dilation=9, dtype=dtype, random_state=0).fit(X)
    for x, found in zip(X[::5], bank.transform(X)[::5], strict=True):
        assert_allclose(found, bank_states(bank, x), atol=tolerance)
        assert_allclose(bank.transform(x), found, atol=tolerance)


@pytest.mark.kernel
def test_a_long_series_is_the_same_in_pieces(rng):
    X = rng.normal(size=(6000, 1))
    bank = ReservoirBank(100, max_dilation=7, leak_rate=0.3, dtype="float64", random_state=0)
    assert_allclose(bank.fit_transform(X), bank_states(bank, X), atol=1e-10)
    whole, parts = ESNRegressor(bank).fit(X, X), ESNRegressor(bank)
    parts.partial_fit(X[:101], X[:101]).partial_fit(X[101:], X[101:])
    assert_allclose(parts.state_, whole.state_, atol=1e-10)


def test_the_members_cover_the_time_scales_and_the_channels():
    bank = ReservoirBank.for_length(400).set_params(random_state=0).fit(np.zeros((2, 20)))
    assert bank.sizes_.tolist() == [32] * 48 and bank.differenced_.sum() == 36
    assert bank.dilations_.min() == 1 and 40 < bank.dilations_.max() <= 50
    assert bank.leak_rates_.min() == pytest.approx(0.01)
    read = bank.input_weights_[::32] != 0
    assert read.any(axis=0).all() and read.sum(axis=1).min() == 1 and read.sum(axis=1).max() > 10
    assert spectral_radius(bank.weights_[:64, :64]) == pytest.approx(0.9)


@pytest.mark.parametrize(
    "setting",
    [{"n_units": 0}, {"max_dilation": 10**6}, {"leak_rate": 2}, {"input_scaling": -1}],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match="{}={}".format(*next(iter(setting.items())))):
        ReservoirBank(**setting).fit(np.zeros((3, 1)))
