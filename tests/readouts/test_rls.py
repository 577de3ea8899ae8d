import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_limits

from echolift import RLS
from reference import online as reference


def problem(rng, rows, features, targets=2, noise=0.1):
    X = rng.normal(size=(rows, features))
    y = X @ rng.normal(size=(features, targets)) + 3 + noise * rng.normal(size=(rows, targets))
    return X, y


@pytest.mark.kernel
@pytest.mark.parametrize("features", [1, 7, 8, 33, 137, 401])
@pytest.mark.parametrize("forgetting", [1.0, 0.997])
def test_follows_the_textbook_recursion(rng, features, forgetting):
    X, y = problem(rng, 150, features)
    model = RLS(0.5, forgetting=forgetting, fit_intercept=False)
    np.testing.assert_allclose(model.learn(X, y), reference.rls(X, y, 0.5, forgetting), atol=1e-9)
    assert not model.intercept_.any()


@pytest.mark.kernel
@pytest.mark.parametrize(("features", "forgetting"), [(5, 0.9), (20, 0.98), (150, 0.995), (390, 1)])
def test_solves_weighted_ridge(rng, features, forgetting):
    X, y = problem(rng, 501, features)
    weights = rng.uniform(0.5, 2, len(X))
    model = RLS(0.3, forgetting=forgetting).fit(X, y, weights)
    expected = reference.weighted_ridge(X, y, 0.3, forgetting, weights)
    for found, value in zip((model.coef_, model.intercept_, model.P_), expected, strict=True):
        np.testing.assert_allclose(found, value, atol=1e-9)
    assert model.n_samples_seen_ == 501


@pytest.mark.parametrize("offset", [0, 1e9])
def test_equals_ridge_with_a_free_intercept(rng, offset):
    X, y = problem(rng, 2000, 6)
    X, y = X + offset, y + offset
    model, ridge = RLS(50.0).fit(X, y), Ridge(50.0).fit(X - offset, y - offset)
    np.testing.assert_allclose(model.coef_, ridge.coef_, atol=1e-12)
    np.testing.assert_allclose(
        model.predict(X) - offset, ridge.predict(X - offset), atol=1e-11 + offset * 2e-15
    )


@pytest.mark.kernel
@pytest.mark.parametrize("features", [3, 40, 140, 400])
@pytest.mark.parametrize("forgetting", [1.0, 0.99, 0.8])
def test_chunks_do_not_matter(rng, features, forgetting):
    X, y = problem(rng, 400, features)
    X[100:300] = X[100]  # long enough for the limit on P to act
    whole, parts = RLS(1.0, forgetting=forgetting), RLS(1.0, forgetting=forgetting)
    cuts = np.unique(np.r_[rng.integers(1, 400, 12), 180:250])
    pieces = [
        parts.learn(*piece) for piece in zip(np.split(X, cuts), np.split(y, cuts), strict=True)
    ]
    np.testing.assert_allclose(np.concatenate(pieces), whole.learn(X, y), atol=1e-6)
    np.testing.assert_allclose(parts.coef_, whole.coef_, atol=1e-7)


def test_threads_do_not_matter(rng):
    X, y = problem(rng, 80, 400)
    results = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            model = RLS(forgetting=0.99).fit(X[:70], y[:70])
            results.append([model.learn(X[[t]], y[[t]]) for t in range(70, 80)])
    np.testing.assert_array_equal(*results)


def test_rows_of_weight_zero_are_absent(rng):
    X, y = problem(rng, 300, 130)
    kept = rng.random(300) < 0.7
    weighted = RLS(forgetting=0.99).fit(X, y, kept)
    np.testing.assert_allclose(weighted.coef_, RLS(forgetting=0.99).fit(X[kept], y[kept]).coef_)


def test_noise_cannot_be_predicted(rng):
    X, y = rng.normal(size=(3000, 20)), rng.normal(size=3000)
    assert r2_score(y, RLS(forgetting=0.95).learn(X, y)) < 0


@pytest.mark.parametrize("level", [0.0, 1.5])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("features", [2, 10, 50])
def test_recovers_from_a_flat_stretch(rng, level, fit_intercept, features):
    model = RLS(forgetting=0.95, fit_intercept=fit_intercept)
    errors = []
    for _ in range(2):
        X, y = problem(rng, 1500, features, 1)
        errors.append(np.std((model.learn(X, y - 3) - (y - 3))[400:]))
        flat = model.learn(np.full((20_000, features), level), rng.normal(0, 0.1, (20_000, 1)))
        assert np.abs(flat[500:]).max() < 0.2
        assert model.P_.diagonal().max() < 1000 / model.alpha
    assert errors[1] < 1.3 * errors[0]


def test_a_dead_feature_does_not_stop_tracking(rng):
    X = np.c_[rng.normal(size=(20_000, 4)), np.zeros(20_000)]
    y = X[:, 0] * np.where(np.arange(20_000) < 19_700, 1, -1)
    assert np.abs(RLS(forgetting=0.95).learn(X, y) - y)[-20:].max() < 1e-4


def test_stays_stable_with_far_more_features_than_rows_in_memory(rng):
    u = rng.uniform(-1, 1, (12_000, 6))
    X = np.tanh(u @ rng.normal(0, 0.3, (6, 300)) + rng.normal(0, 0.2, 300))
    y = u[:, 0] * u[:, 1] + rng.normal(0, 0.05, len(u))
    errors = RLS(forgetting=0.93).learn(X, y) - y
    assert errors[-2000:].std() < 1.2 * errors[500:2500].std() < y.std()


@pytest.mark.parametrize("scale", [1.0, 1e6, 1e12, 1e40])
@pytest.mark.parametrize("forgetting", [1.0, 0.99])
@pytest.mark.parametrize(("features", "rank"), [(3, 3), (30, 4), (30, 30), (150, 20)])
def test_survives_what_rounding_does_to_p(rng, scale, forgetting, features, rank):
    hidden, y = problem(rng, 6000, rank, 1)
    X = scale * hidden @ rng.normal(size=(rank, features))
    errors = RLS(1e-8, forgetting=forgetting).learn(X, y) - y
    assert np.sqrt(np.mean(errors[3000:] ** 2)) < 0.2


def test_too_many_features_are_refused_at_once():
    with pytest.raises(MemoryError, match="GB"):
        RLS().fit(np.zeros((2, 1_000_000)), np.zeros(2))
