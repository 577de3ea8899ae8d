import numpy as np
import pytest

from echolift import LMS
from echolift._engine.blocks import expanded_blocks
from reference import online as reference


@pytest.mark.kernel
@pytest.mark.parametrize("normalized", [True, False])
@pytest.mark.parametrize(("rate", "offset"), [(0.02, None), (3.0, 100.0)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_follows_the_delta_rule(rng, normalized, rate, offset, fit_intercept):
    X, y = rng.normal(size=(200, 19)), rng.normal(size=(200, 3))
    model = LMS(rate, normalized=normalized, rate_offset=offset, fit_intercept=fit_intercept)
    pieces = [model.learn(X[a:b], y[a:b]) for a, b in [(0, 70), (70, 71), (71, 200)]]
    expected = reference.lms(X, y, rate, normalized, offset, fit_intercept)
    np.testing.assert_allclose(np.concatenate(pieces), expected, atol=1e-11)


def test_a_falling_rate_converges_where_a_constant_one_wanders(rng):
    X = rng.normal(size=(50_000, 5))
    y = X.sum(axis=1) + rng.normal(size=len(X))
    falling = LMS(2.0, normalized=False, rate_offset=40).fit(X, y)
    constant = LMS(0.05, normalized=False).fit(X, y)
    assert np.abs(falling.coef_ - 1).max() < 0.02 < np.abs(constant.coef_ - 1).max()


@pytest.mark.parametrize(
    "options",
    [{}, {"normalized": False}, {"rate_offset": 1.0}],
    ids=["normalised", "plain", "falling"],
)
def test_divergence_is_named(rng, options):
    model = LMS(1000, **options)
    with pytest.raises(ValueError, match="diverge.*learning_rate=1000"):
        model.fit(rng.normal(size=(20, 4)), rng.normal(size=20))
    assert not hasattr(model, "coef_")


def test_a_diverging_row_changes_nothing(rng):
    model = LMS(0.01, normalized=False).fit(rng.normal(size=(50, 4)), rng.normal(size=50))
    before = model.coef_.copy()
    with pytest.raises(ValueError, match="diverged at row 0"):
        model.learn(np.full((1, 4), 1e9), [1.0])
    np.testing.assert_array_equal(model.coef_, before)
    assert model.n_samples_seen_ == 50


@pytest.mark.parametrize(("taps", "quiet"), [(16, 0.3), (16, 0.0), (16, 10), (4, 0.3), (64, 0.3)])
@pytest.mark.parametrize("length", [2000, 30_000])
def test_a_quiet_passage_does_not_ruin_the_weights(rng, taps, quiet, length):
    sizes = np.repeat([1e4, quiet, 1e4], [4000, length, 50])
    X = sizes[:, None] * rng.normal(size=(len(sizes), taps))
    y = X @ rng.normal(size=taps) + rng.normal(0, 100, len(X))
    assert (LMS().learn(X, y) - y)[-50:].std() < (300 if quiet < 1 else 2000)
    textbook = LMS(floor=0).learn(X[:4100], y[:4100, None])
    np.testing.assert_allclose(textbook, reference.lms(X[:4100], y[:4100, None], 0.5, True), 1e-6)


@pytest.mark.parametrize("rows", [[], [0], [20], range(500, 540)])
@pytest.mark.parametrize("n_features", [1, 3, 20])
def test_ordinary_rows_and_glitches_get_the_textbook_rule(rng, rows, n_features):
    X, y = rng.standard_t(4, (3000, n_features)), rng.normal(size=(3000, 1))
    X[list(rows)] = -9999
    np.testing.assert_allclose(LMS().learn(X, y), reference.lms(X, y, 0.5, True), atol=1e-7)


def test_rows_of_zeros_are_harmless():
    assert not LMS(fit_intercept=False).fit(np.zeros((5, 2)), np.ones(5)).coef_.any()


def test_a_weight_from_a_model_repeats_its_row(rng):
    X, y, repeats = rng.normal(size=(40, 3)), rng.normal(size=40), rng.integers(0, 30, 40)
    weighted = LMS()
    weighted.fit_blocks(expanded_blocks(X, y, repeats.astype(float), 3, np.asarray))
    repeated = LMS().fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    np.testing.assert_allclose(weighted.coef_, repeated.coef_)
