import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeCV

from echolift import ESNRegressor, Reservoir, Ridge
from echolift._engine.blocks import expanded_blocks
from echolift._utils import runtime
from echolift.readouts.ridge import DEFAULT_ALPHAS, RidgePath, alpha_grid
from reference.ridge import left_out_error, penalised

ALPHAS = np.array([1e-4, 0.3, 50.0])
# Every form of the statistics, and both forms of leave-one-out.
forms = pytest.mark.parametrize("shape", [(40, 6), (9, 14), (16, 14), (15, 14)])
solvers = pytest.mark.parametrize("solver", ["cholesky", "qr"])
intercepts = pytest.mark.parametrize("fit_intercept", [True, False])


def problem(rng, rows, features, targets=2):
    X = rng.normal(size=(rows, features)) + rng.normal(size=features)
    y = X @ rng.normal(size=(features, targets)) + 3 + rng.normal(size=(rows, targets))
    return X, y, rng.uniform(0.2, 2, rows), 10 ** rng.uniform(-2, 2, features)


def blocks_of(X, y, weights=None):
    return expanded_blocks(X, y, weights, X.shape[1], np.ascontiguousarray)


def test_the_grid_has_two_alphas_per_decade():
    assert_allclose(alpha_grid(-1.2, 0.1), [0.1, 0.1**0.5, 1, 10**0.5])
    assert_array_equal(DEFAULT_ALPHAS, 10 ** (np.arange(-18, 9) / 2))


@forms
@solvers
@intercepts
def test_every_solve_honours_factors(rng, shape, solver, fit_intercept):
    X, y, weights, factors = problem(rng, *shape)
    readout = Ridge(solver=solver, fit_intercept=fit_intercept, penalty_factors=factors)
    path = readout.new_path(shape[1], 2).extended(blocks_of(X, y, weights))
    each = path.solve_each(ALPHAS)
    for i, alpha in enumerate(ALPHAS):
        expected = penalised(X, y, alpha * factors, weights, fit_intercept)
        for found in (
            path.solve(alpha),
            path.solve(alpha, spectral=True),
            path.by_column().solve(np.full(shape[1], alpha)),
            (each[0][:, i], each[1][i]),
        ):
            assert_allclose(np.vstack(found), np.vstack(expected), atol=1e-6)


@forms
def test_an_infinite_alpha_leaves_its_column_out(rng, shape):
    X, y, weights, alphas = problem(rng, *shape)
    alphas[:3] = np.inf
    path = RidgePath.empty(shape[1], 2).extended(blocks_of(X, y, weights))
    found = np.vstack(path.by_column().solve(alphas))
    assert not found[:3].any()
    assert_allclose(found[3:], np.vstack(penalised(X[:, 3:], y, alphas[3:], weights)), atol=1e-8)


def test_paths_merge_and_pickle_without_changing(rng):
    X, y, _, factors = problem(rng, 90, 40)
    readout = Ridge(penalty_factors=factors)
    empty = readout.new_path(40, 2)
    first, second = (empty.extended(blocks_of(X[s], y[s])) for s in (slice(20), slice(20, None)))
    size = len(pickle.dumps(second))
    second.choose(ALPHAS)
    assert len(pickle.dumps(second)) == size
    readout.fit_path(first.merged(pickle.loads(pickle.dumps(second))), (2,))
    assert (empty.n_rows, first.n_rows, second.n_rows) == (0, 20, 70)
    assert_allclose(readout.predict(X), Ridge(penalty_factors=factors).fit(X, y).predict(X))
    with pytest.raises(ValueError, match="no row"):
        empty.solve_each(ALPHAS)


def test_a_new_path_is_precise_if_any_alpha_needs_it():
    assert not Ridge().new_path(40, 1, ALPHAS).precise
    assert Ridge().new_path(40, 1, np.array([1e-12])).precise
    assert Ridge(1e-12).new_path(40, 1, ALPHAS).precise
    assert not Ridge(solver="cholesky").new_path(40, 1, np.array([1e-12])).precise


@pytest.mark.parametrize("solver", ["cholesky", "qr", "cg"])
def test_penalty_factors_hold_in_every_solver(rng, solver):
    X, y, weights, factors = problem(rng, 2500, 8)
    model = Ridge(100.0, solver=solver, tol=1e-14, penalty_factors=list(factors)).fit(X, y, weights)
    assert model.solver_ == solver
    assert_allclose(model.coef_.T, penalised(X, y, 100 * factors, weights)[0], atol=1e-5)


@forms
def test_penalty_factors_pick_alpha_as_scaled_columns_do(rng, shape):
    X, y, _, factors = problem(rng, *shape)
    model = Ridge(penalty_factors=factors).partial_fit(X[:5], y[:5]).partial_fit(X[5:], y[5:])
    scaled = Ridge().fit(X / np.sqrt(factors), y)
    assert_array_equal(model.alpha_, scaled.alpha_)
    assert_allclose(model.path([2.0])[0] * np.sqrt(factors), scaled.path([2.0])[0], atol=1e-9)


@pytest.mark.parametrize(
    "factors",
    [[1, 1], [1, 0, 1], [1, -1, 1], [1, np.nan, 1], [1, np.inf, 1], 2.0, "abc", [[1] * 3]],
)
def test_bad_penalty_factors_are_refused(rng, factors):
    with pytest.raises(ValueError, match="penalty_factors"):
        Ridge(penalty_factors=factors).fit(*problem(rng, 10, 3)[:2])


@forms
@solvers
@intercepts
def test_leave_one_out_matches_refitting(rng, monkeypatch, shape, solver, fit_intercept):
    monkeypatch.setattr(runtime, "BLOCK_BYTES", 600)
    X, y, weights, factors = problem(rng, *shape)
    weights[2] = 0
    model = Ridge(
        ALPHAS, solver=solver, fit_intercept=fit_intercept, penalty_factors=factors, criterion="loo"
    ).fit(X, y, weights)
    expected = [left_out_error(X, y, a * factors, weights, fit_intercept) for a in ALPHAS]
    assert_allclose(model.scores_, expected, rtol=1e-5)
    assert (model.shared_alpha(), model.n_iter_) == (ALPHAS[np.argmin(expected)], 2)


@forms
def test_leave_one_out_reaches_alpha_zero(rng, shape):
    X, y, weights, _ = problem(rng, *shape)
    scores = Ridge([0.0, 1.0], criterion="loo").fit(X, y, weights).scores_
    assert scores[0] == pytest.approx(left_out_error(X, y, np.full(shape[1], 1e-14), weights), 1e-4)


@pytest.mark.parametrize("shape", [(200, 40), (30, 40)])
def test_leave_one_out_matches_scikit_learn(rng, shape):
    X, y, _, _ = problem(rng, *shape, targets=1)
    y = y[:, 0]
    model = Ridge(criterion="loo").fit(X, y)
    peer = RidgeCV(model.alphas_, store_cv_results=True).fit(X, y)
    sound = model.alphas_ > 1e-4
    assert_allclose(model.scores_[sound] * y.var(), peer.cv_results_.mean(axis=0)[sound], rtol=1e-6)
    assert_allclose(model.predict(X), peer.predict(X), atol=1e-5)


@pytest.mark.parametrize("rows", [1, 2, 3, 20])
@pytest.mark.parametrize("options", [{"criterion": "loo"}, {"loss": "huber"}])
def test_constant_data_give_the_mean(rng, rows, options):
    X = rng.normal(size=(rows, 4))
    assert_allclose(Ridge(**options).fit(X, np.full(rows, 7.0)).predict(X), 7)
    flat = Ridge(**options).fit(np.ones((rows, 4)), np.arange(rows))
    assert_allclose(flat.predict(X), (rows - 1) / 2, atol=1e-6)


def test_gcv_is_the_textbook_formula(rng):
    X, y, _, _ = problem(rng, 20, 14, targets=1)
    Xc, yc = X - X.mean(axis=0), y[:, 0] - y.mean()
    hats = [Xc @ np.linalg.solve(Xc.T @ Xc + a * np.eye(14), Xc.T) for a in ALPHAS]
    expected = [np.sum((yc - H @ yc) ** 2) / (1 - np.trace(H) / 19) ** 2 for H in hats]
    assert_allclose(Ridge(ALPHAS, criterion="gcv").fit(X, y).scores_ * (yc @ yc), expected)


def test_leave_one_out_refuses_what_has_one_pass(rng):
    X, y, _, _ = problem(rng, 30, 3)
    model = Ridge(criterion="loo").fit(X, y)
    assert model.has_path and not model.can_merge
    with pytest.raises(ValueError, match="partial_fit is not possible with criterion='loo'"):
        model.partial_fit(X, y)
    with pytest.raises(ValueError, match="criterion='loo' needs the Gram matrix"):
        Ridge(criterion="loo", solver="cg").fit(X, y)
    assert model.set_params(alpha=1.0).partial_fit(X, y).can_merge


def test_leave_one_out_sees_a_reservoir_s_states_again(rng):
    u = rng.uniform(-1, 1, (300, 1))
    y = np.roll(u[:, 0], 2) + 0.1 * rng.normal(size=300)
    readout = Ridge(ALPHAS, criterion="loo")
    model = ESNRegressor(Reservoir(40, random_state=0), readout=readout, washout=0).fit(u, y)
    features = np.hstack([model.reservoir_.transform(u), u])
    assert_allclose(model.readout_.scores_, readout.fit(features, y).scores_)


def test_centred_sums_match_numpy(rng):
    X, Y, factors = rng.normal(50, 1, (200, 30)), rng.normal(size=(200, 2)), rng.uniform(1, 4, 30)
    path = Ridge(solver="cholesky", penalty_factors=factors).new_path(30, 2)
    path = path.extended(blocks_of(X, Y))
    sums, solutions = path.centred, rng.normal(size=(5, 2, 30))
    scaled, targets = (X - X.mean(axis=0)) / np.sqrt(factors), Y - Y.mean(axis=0)
    XX, XY = path.normal_equations()
    assert_allclose(np.c_[XX, XY], scaled.T @ np.c_[scaled, targets], atol=1e-10)
    assert_allclose(sums.size, np.square(scaled).sum())
    assert_allclose(sums.shares, 1 / np.square(targets).sum(axis=0))
    expected = solutions / np.sqrt(factors)
    for exact in False, True:
        weights, intercepts = sums.fits(solutions, exact)
        assert_allclose(weights, expected.reshape(10, 30))
        assert_allclose(intercepts, (Y.mean(axis=0) - expected @ X.mean(axis=0)).ravel())


def test_a_far_first_row_of_no_weight_leaves_each_target_its_alpha(rng):
    X, noise, weights = (
        rng.normal(size=(50, 40)),
        rng.normal(size=(50, 2)),
        np.r_[1e-20, np.ones(49)],
    )
    Y = np.c_[3 * X[:, 0] + 0.1 * noise[:, 0], noise[:, 1]]
    Y[0] = 1e9
    parts = Ridge().partial_fit(X[:1], Y[:1], weights[:1]).partial_fit(X[1:], Y[1:])
    assert_allclose(parts.alpha_, Ridge().fit(X, Y, weights).alpha_)
    assert parts.alpha_[1] > 100 * parts.alpha_[0]


@pytest.mark.kernel
@intercepts
@pytest.mark.parametrize("shape", [(2, 40), (37, 90), (150, 130)])
def test_few_rows_match_numpy(rng, shape, fit_intercept):
    X, y, weights, factors = problem(rng, *shape)
    model = Ridge(0.3, fit_intercept=fit_intercept, penalty_factors=factors).fit(X, y, weights)
    expected = penalised(X, y, 0.3 * factors, weights, fit_intercept)
    assert_allclose(np.vstack([model.coef_.T, model.intercept_]), np.vstack(expected), atol=1e-8)


def test_a_subclass_may_keep_a_parameter_in_a_property():
    class Wrapped(Ridge):
        alpha = property(
            lambda self: self._alpha, lambda self, value: setattr(self, "_alpha", value)
        )

    assert Wrapped(2.0).fit([[0], [1]], [0, 1]).alpha_ == 2


@pytest.mark.kernel
@intercepts
@pytest.mark.parametrize("criterion", ["auto", "gcv"])
@pytest.mark.parametrize("shape", [(4, 40), (37, 90), (101, 100), (150, 130), (300, 400)])
def test_few_rows_score_as_by_singular_values(rng, shape, criterion, fit_intercept):
    X, y, weights, factors = problem(rng, *shape)
    X[-1], y[-1], weights[-1] = X[0], y[0], weights[0]
    options = {"criterion": criterion, "fit_intercept": fit_intercept, "penalty_factors": factors}
    found, expected = (
        Ridge(ALPHAS, solver=solver, **options).fit(X, y, weights) for solver in ("cholesky", "qr")
    )
    assert_allclose(found.scores_, expected.scores_, rtol=1e-4)
    assert_allclose(found.coef_, expected.coef_, atol=1e-6)


@pytest.mark.kernel
@intercepts
def test_few_rows_score_as_refits_without_each(rng, fit_intercept):
    X, y, weights, _ = problem(rng, 45, 200, targets=1)
    found = Ridge(ALPHAS, fit_intercept=fit_intercept).fit(X, y, weights).scores_
    roots = np.sqrt(weights)[:, None]
    X0, y0 = (roots * (own - fit_intercept * np.average(own, 0, weights)) for own in (X, y))
    values = np.linalg.svd(X0, compute_uv=False)[: 45 - fit_intercept] ** 2
    for alpha, score in zip(ALPHAS, found, strict=True):
        squares = 0
        for i, rest in enumerate(~np.eye(45, dtype=bool)):
            penalties = np.full(200, alpha)
            coef, intercept = penalised(X[rest], y[rest], penalties, weights[rest], fit_intercept)
            squares += weights[i] * np.sum((X[i] @ coef + intercept - y[i]) ** 2)
        removed = alpha / (values + alpha)
        doubt = 12 * len(values) / 200 * (np.sum(removed**2) / np.sum(removed) ** 2) ** 2
        assert score == pytest.approx(squares / np.sum(y0**2) * np.exp(doubt), rel=1e-6)
