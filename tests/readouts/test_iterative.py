import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from echolift import ELMRegressor, ESNRegressor, RBFRegressor, Reservoir, Ridge, datasets
from echolift._engine.blocks import Blocks
from echolift._utils import runtime
from echolift.models.esn.iterative import TrainingPasses
from echolift.readouts.ridge import estimator
from echolift.readouts.ridge.iterative import is_faster
from reference.ridge import ridge


def problem(rng, rows=20_000, features=80):
    X = np.tanh(rng.normal(size=(rows, 5)) @ rng.normal(size=(5, features)) / 4)
    return X, np.c_[np.sin(3 * X[:, 0]), 1e3 * X[:, 1] ** 2] + 0.1 * rng.normal(size=(rows, 2))


@pytest.mark.kernel
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_objective_is_within_tol_of_numpy(rng, fit_intercept):
    X, y = problem(rng)
    weights = rng.uniform(0, 2, len(X))

    def objective(coef, intercept):
        return weights @ (X @ coef.T + intercept - y) ** 2 + 0.01 * (coef**2).sum(axis=1)

    model = Ridge(0.01, solver="cg", fit_intercept=fit_intercept).fit(X, y, weights)
    least = objective(*ridge(X, y, 0.01, weights, fit_intercept))
    excess = (objective(model.coef_, model.intercept_) / least - 1).max()
    assert model.solver_ == "cg"
    assert 2 < model.n_iter_ < 15
    assert -1e-12 < excess <= model.residual_ <= 1e-6


def test_offsets_constant_targets_and_the_choice_of_alpha(rng):
    X, y = problem(rng)
    y[:, 1] = 5
    model = Ridge(solver="cg").fit(X + 1e6, y)
    assert_allclose(model.predict(X + 1e6), Ridge(model.alpha_).fit(X, y).predict(X), atol=5e-3)


@pytest.mark.kernel
@pytest.mark.parametrize("block", [1 << 25, 200_000])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("lengths", [[20_000], [9000, 30, 700, 6000]])
def test_an_esn_gets_the_direct_solution(rng, monkeypatch, block, dtype, lengths):
    monkeypatch.setattr(runtime, "BLOCK_BYTES", block)
    X = [rng.normal(size=(length, 1)) for length in lengths]
    y = [np.tanh(np.roll(x, 2) * x) * 0.9 for x in X]
    y[0][100:4000:3] = np.nan
    model = ESNRegressor(
        Reservoir(30, noise=0.01, leak_rate=0.5, dtype=dtype),
        washout=20,
        square_states=True,
        feedback_scaling=0.05,
        output_activation="tanh",
        random_state=0,
    )
    exact = model.set_params(readout=Ridge(0.1)).fit(X, y).readout_.coef_
    state = model.state_
    model.set_params(readout=Ridge(0.1, solver="cg", tol=1e-13)).fit(X, y)
    assert model.readout_.solver_ == "cg"
    assert_allclose(model.readout_.coef_, exact, atol=1e-4 if dtype == "float64" else 1e-2)
    assert_allclose(model.state_, state, atol=1e-5)


@pytest.mark.parametrize("kind", [RBFRegressor, ELMRegressor])
def test_rbf_and_elm_models(rng, kind):
    X, y = problem(rng, 10_000, 3)
    scale = {"width": 1.0} if kind is RBFRegressor else {}
    direct, iterated = (
        kind(30, readout=Ridge(0.1, solver=solver), random_state=0, **scale).fit(X, y[:, 0])
        for solver in ("qr", "cg")
    )
    assert iterated.readout_.solver_ == "cg"
    assert_allclose(iterated.predict(X), direct.predict(X), atol=2e-3)


def test_bursts_that_the_sample_missed_warn_or_converge(rng):
    X, y = problem(rng, 60_000, 40)
    X[rng.choice(len(X), 20)] += 300 * rng.normal(size=(20, 40))
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        Ridge(0.01, solver="cg", max_iter=3).fit(X, y)
    model = Ridge(0.01, solver="cg", max_iter=200).fit(X, y)
    assert model.score(X, y) == pytest.approx(Ridge(0.01).fit(X, y).score(X, y), abs=1e-6)


@pytest.mark.parametrize("alpha", [0.1, "auto"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_auto_can_go_on_after_it_has_iterated(rng, monkeypatch, alpha, fit_intercept):
    monkeypatch.setattr(estimator, "is_faster", lambda blocks: blocks.row_cost is not None)
    X, y = problem(rng, 24_000)
    y[20_000:] += 0.3 * X[20_000:, 2:3]
    model = Ridge(alpha, fit_intercept=fit_intercept).fit(X[:20_000], y[:20_000])
    before, own = model.predict(X), model.shared_alpha()
    assert model.solver_ == "cg"

    def assert_near(found, rows, alpha):
        """The sample's error is a share of the change that is asked of it."""
        exact = Ridge(alpha, solver="cholesky", fit_intercept=fit_intercept).fit(X[:rows], y[:rows])
        error, change = (np.std(own - exact.predict(X), axis=0) for own in (found, before))
        assert (error < change / 2 + 0.02 * np.std(y - exact.predict(X), axis=0)).all()

    for other in own, 3 * own:
        coefs, intercepts = model.path([other])
        assert_near((X @ coefs[0].T + intercepts[0]), 20_000, other)
    cautious = Ridge(1.0, solver="cholesky", fit_intercept=fit_intercept)
    expected = cautious.fit(X[:20_000], y[:20_000]).cautious_weights()[2]
    assert_allclose(model.cautious_weights()[2], expected, rtol=0.1)
    model = model.with_alpha(model.alpha_)
    # An objective within 1e-6 leaves the outputs open by about its root, in units of the residuals.
    assert (np.std(model.predict(X) - before, axis=0) < 5e-3 * np.std(y - before, axis=0)).all()
    assert_near(model.partial_fit(X[20_000:], y[20_000:]).predict(X), 24_000, alpha)


@pytest.mark.parametrize("kind", [RBFRegressor, ELMRegressor, ESNRegressor])
def test_models_can_go_on_after_auto_has_iterated(rng, monkeypatch, kind):
    X = rng.uniform(-1, 1, (12_000, 2))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + 0.1 * rng.normal(size=len(X))
    size = Reservoir(60) if kind is ESNRegressor else 60
    direct = kind(size, readout=Ridge(), random_state=0).fit(X[:9000], y[:9000])
    monkeypatch.setattr(estimator, "is_faster", lambda blocks: blocks.row_cost is not None)
    model = kind(size, readout=Ridge(), random_state=0).fit(X[:9000], y[:9000])
    assert model.readout_.solver_ == "cg"
    scores = [own.partial_fit(X[9000:], y[9000:]).score(X, y) for own in (direct, model)]
    assert scores[1] == pytest.approx(scores[0], abs=0.01)


def test_what_conjugate_gradients_cannot_do(rng):
    X, y = problem(rng)
    with pytest.raises(ValueError, match="alpha=0"):
        Ridge(0, solver="cg").fit(X, y)
    assert Ridge(1.0, solver="cg").fit(X[:500], y[:500]).solver_ == "cholesky"


@pytest.mark.parametrize(
    ("rows", "features", "cost", "expected"),
    [
        (600_000, 2000, 2e5, True),
        (600_000, 2000, None, False),
        (50_000, 2000, 2e5, False),
        (10**7, 500, 5e4, False),
    ],
)
def test_auto_iterates_only_on_long_wide_fits(rows, features, cost, expected):
    assert is_faster(Blocks(iter, rows, features, (), cost)) == expected


def test_the_start_from_rest_does_not_slow_convergence():
    series = datasets.mackey_glass(40_001) - 1
    model = ESNRegressor(Reservoir(100, input_scaling=1), Ridge(1e-6, solver="cg"), random_state=0)
    assert model.fit(series[:-1], series[1:]).readout_.n_iter_ <= 7


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("alpha", "radius", "offset", "in_float32"),
    [(1e-2, 0.9, 0, True), (1e-2, 3.0, 0, False), (1e-8, 0.9, 0, False), (1e-2, 0.9, 1e6, False)],
)
def test_passes_in_float32_leave_the_accuracy_as_it_is(
    rng, monkeypatch, alpha, radius, offset, in_float32
):
    X = offset + rng.normal(size=(30_000, 1))
    y = np.tanh(np.roll(X[:, 0] - offset, 2)) + 0.01 * rng.normal(size=len(X))
    dtypes, product = [], TrainingPasses.product

    def noted(passes, *rest):
        dtypes.append(passes._training.dynamics.dtype)
        return product(passes, *rest)

    monkeypatch.setattr(TrainingPasses, "product", noted)
    readout = Ridge(alpha, solver="cg")
    model = ESNRegressor(Reservoir(60, spectral_radius=radius), readout, random_state=0).fit(X, y)
    features = model.transform(X, "zero")

    def objective(coef, intercept):
        return ((features @ coef.ravel() + intercept - y) ** 2).sum() + alpha * (coef**2).sum()

    found = objective(model.readout_.coef_, model.readout_.intercept_)
    assert found / objective(*ridge(features, y[:, None], alpha)) - 1 <= 1e-6
    assert (dtypes[0], dtypes[-1]) == (np.float32 if in_float32 else np.float64, np.float64)


@pytest.mark.parametrize(
    ("x_unit", "y_unit", "y_offset"), [(1, 1, 1e7), (1, 1e-50, 0), (1e45, 1, 0)]
)
def test_what_float32_cannot_hold_costs_no_passes(monkeypatch, x_unit, y_unit, y_offset):
    X, y = datasets.narma(12_000, random_state=0)
    X, y = X * x_unit, y * y_unit + y_offset
    model = ESNRegressor(Reservoir(60), Ridge(1e-2, solver="cg"), random_state=0)
    passes = model.fit(X, y).readout_.n_iter_
    monkeypatch.setattr(Reservoir, "in_single_precision", lambda self: None)
    assert passes == model.fit(X, y).readout_.n_iter_
