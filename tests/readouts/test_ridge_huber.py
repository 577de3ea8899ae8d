from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

import echolift
from echolift import ELMRegressor, ESNForecaster, ESNRegressor, Reservoir, Ridge, distributed
from echolift._engine.blocks import expanded_blocks
from echolift._utils import runtime
from echolift.readouts.ridge import RidgePath
from reference.ridge import huber, huber_objective


def problem(rng, rows, features, targets=2):
    X = rng.normal(size=(rows, features)) + rng.normal(size=features)
    y = X @ rng.normal(size=(features, targets)) + 3 + rng.standard_t(1.5, (rows, targets))
    return X, y, rng.uniform(0.2, 2, rows)


def blocks_of(X, y, weights=None):
    return expanded_blocks(X, y, weights, X.shape[1], np.ascontiguousarray)


def spoiled(rng, y, size=100.0, share=0.1):
    return y + size * (rng.random(y.shape) < share)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("shape", [(150, 6), (9, 14)])
@pytest.mark.parametrize("solver", ["cholesky", "qr"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_path_matches_reweighted_least_squares(rng, shape, solver, fit_intercept):
    X, y, weights = problem(rng, *shape)
    factors = rng.uniform(0.3, 3, shape[1])
    readout = Ridge(solver=solver, fit_intercept=fit_intercept, penalty_factors=factors)
    blocks, delta = blocks_of(X, y, weights), np.array([0.7, 2.0])
    path = readout.new_path(shape[1], 2).extended(blocks)
    expected = np.vstack(huber(X, y, 5 * factors, delta, weights, fit_intercept))
    found = path.solve_huber(blocks, 5, delta, n_passes=80, tol=1e-14)
    assert_allclose(np.vstack(found[:2]), expected, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("delta", "excess"), [(1.5, 1e-6), (0.3, 1e-5), (0.05, 1e-3)])
def test_fifteen_passes_are_enough(rng, dtype, delta, excess):
    X, y, weights = problem(rng, 1200, 20, targets=3)
    X, reads = X.astype(dtype), []
    blocks = blocks_of(X, y, weights)
    counted = replace(blocks, read=lambda: reads.append(1) or blocks.read())
    found = RidgePath.empty(20, 3).extended(blocks).solve_huber(counted, 1.0, delta)
    assert len(reads) == found.passes <= 15
    least = huber(X.astype(float), y, np.ones(20), delta, weights)
    ours, best = (
        huber_objective(X, y, *s, np.ones(20), delta, weights) for s in (found[:2], least)
    )
    assert (ours <= best * (1 + excess)).all()


def test_more_passes_never_end_above_the_start(rng):
    X, y, weights = problem(rng, 200, 10)
    blocks = blocks_of(X, spoiled(rng, y, 1e4), weights)
    y, path = next(blocks.read()).targets, RidgePath.empty(10, 2).extended(blocks)
    start = huber_objective(X, y, *path.solve(0.1), np.full(10, 0.1), 0.1, weights)
    for n_passes in (1, 2, 3, 5, 8, 60):
        found = path.solve_huber(blocks, 0.1, 0.1, n_passes=n_passes)
        assert (huber_objective(X, y, *found[:2], np.full(10, 0.1), 0.1, weights) < start).all()
    assert found.excess < 1e-2


@pytest.mark.parametrize("delta", [0, -1, np.nan, [1, 1, 1]])
def test_a_bad_delta_is_refused(rng, delta):
    blocks = blocks_of(*problem(rng, 20, 3))
    with pytest.raises(ValueError, match="delta must be"):
        RidgePath.empty(3, 2).extended(blocks).solve_huber(blocks, 1.0, delta)


@pytest.mark.parametrize("alpha", [0.0, 3.0, "auto"])
@pytest.mark.parametrize("rows", [300, 3000])
def test_ridge_matches_scipy_at_its_own_threshold(rng, monkeypatch, alpha, rows):
    monkeypatch.setattr(runtime, "BLOCK_BYTES", 20_000)  # so that 3000 rows are only sampled
    X, y, weights = problem(rng, rows, 5, targets=1)
    y = y[:, 0]
    model = Ridge(alpha, loss="huber", tol=1e-12).fit(X, y, weights)
    penalties = np.full(5, model.alpha_)
    best = minimize(
        lambda p: huber_objective(X, y, p[:-1], p[-1], penalties, model.delta_, weights) / rows,
        np.zeros(6),
        tol=1e-9,
    )
    assert_allclose(np.r_[model.coef_, model.intercept_], best.x, atol=1e-4)
    scale = np.median(np.abs(y - model.predict(X))) / 0.6745
    assert model.delta_ == pytest.approx(1.35 * scale, rel=0.15)


@pytest.mark.parametrize("size", [10, 1e4, 1e12])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_outliers_of_any_size_move_neither_the_weights_nor_alpha(rng, size, noise):
    X, coef = rng.normal(size=(800, 40)), rng.normal(size=40)
    y = X @ coef + noise * rng.normal(size=800)
    model = Ridge(loss="huber").fit(X, spoiled(rng, y, size))
    assert rms(model.coef_ - coef) < 1e-5 + 0.08 * noise
    assert model.alpha_ < 1


def test_a_quarter_of_the_targets_may_be_far_off_to_one_side(rng):
    X, coef = rng.normal(size=(600, 20)), rng.normal(size=20)
    y = spoiled(rng, X @ coef + 0.1 * rng.normal(size=600), 1e3, share=0.25)
    assert rms(Ridge(loss="huber").fit(X, y).coef_ - coef) < 0.03


def test_targets_are_fitted_apart_and_in_their_own_units(rng):
    X, y, _ = problem(rng, 400, 5)
    both = Ridge(1.0, loss="huber").fit(X, y * [1e-6, 1e6])
    for j, unit in enumerate([1e-6, 1e6]):
        alone = Ridge(1.0, loss="huber").fit(X, y[:, j])
        assert_allclose(both.coef_[j] / unit, alone.coef_, atol=5e-3)
        assert both.delta_[j] / unit == pytest.approx(alone.delta_, rel=0.03)


def test_whole_weights_count_as_repeated_rows_for_a_given_alpha(rng):
    X, y, _ = problem(rng, 200, 4)
    counts = rng.integers(0, 4, 200)
    repeated = Ridge(5.0, loss="huber").fit(X.repeat(counts, 0), y.repeat(counts, 0))
    assert_allclose(Ridge(5.0, loss="huber").fit(X, y, counts).coef_, repeated.coef_, atol=1e-8)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_an_echo_state_network_ignores_outlying_targets(rng, dtype):
    u = rng.uniform(-1, 1, (1500, 1))
    y = np.roll(u[:, 0], 2)
    seen = spoiled(rng, y + 0.02 * rng.normal(size=1500), 20)
    reservoir = Reservoir(50, input_scaling=0.2, dtype=dtype, random_state=0)
    squared, robust = (
        rms((ESNRegressor(reservoir, readout=Ridge(loss=loss)).fit(u, seen).predict(u) - y)[50:])
        for loss in ("squared", "huber")
    )
    assert robust < 0.02 and squared > 1


def test_an_extreme_learning_machine_ignores_outlying_targets(rng):
    X = rng.uniform(-2, 2, (1000, 2))
    y = np.sin(X[:, 0]) * X[:, 1]
    seen = spoiled(rng, y + 0.05 * rng.normal(size=1000), 20)
    squared, robust = (
        rms(ELMRegressor(60, readout=Ridge(loss=loss), random_state=0).fit(X, seen).predict(X) - y)
        for loss in ("squared", "huber")
    )
    assert robust < 0.06 and squared > 1


@pytest.mark.parametrize("alpha", [1e-3, "auto"])
def test_the_forecaster_takes_a_huber_readout(rng, alpha):
    y = np.sin(np.arange(310) / 3)
    model = ESNForecaster(Reservoir(20), readout=Ridge(alpha, loss="huber"), random_state=0)
    model.fit(y[:300] + 0.02 * rng.normal(size=300))
    assert model.readout_.delta_ is not None
    assert rms(model.forecast(10) - y[300:]) < 0.1


def test_what_needs_one_pass_is_refused(rng):
    X, y, _ = problem(rng, 50, 3)
    model = Ridge(loss="huber").fit(X, y)
    before = model.predict(X)
    assert not (model.has_path or model.can_merge)
    for call in (
        lambda: Ridge(loss="huber").partial_fit(X, y),
        lambda: Ridge(loss="huber", solver="cg").fit(X, y),
        lambda: model.partial_fit(X, y),
        lambda: model.path([1.0]),
        lambda: model.new_path(3, 2),
        lambda: model.set_params(loss="squared").partial_fit(X, y),
    ):
        with pytest.raises(ValueError, match="loss='huber'"):
            call()
    assert_array_equal(model.predict(X), before)
    assert model.fit(X, y).partial_fit(X, y).delta_ is None


@pytest.mark.parametrize(
    "bad",
    [{"loss": "l1"}, {"epsilon": 0}, {"criterion": "aic"}, {"criterion": "loo", "loss": "huber"}],
)
def test_bad_parameters_are_named(rng, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Ridge(**bad).fit(*problem(rng, 20, 3))


def test_too_few_iterations_warn(rng):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        Ridge(loss="huber", max_iter=1).fit(*problem(rng, 100, 3))


def test_a_huber_fit_can_be_saved(rng, tmp_path):
    X, y, _ = problem(rng, 50, 3)
    model = Ridge(loss="huber", penalty_factors=np.array([1.0, 2, 3])).fit(X, y)
    echolift.save(model, tmp_path / "model")
    loaded = echolift.load(tmp_path / "model")
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(loaded.delta_, model.delta_)


@pytest.mark.parametrize("options", [{"loss": "huber"}, {"criterion": "loo"}])
def test_a_model_refuses_more_rows_and_dask(rng, options):
    u = rng.uniform(-1, 1, (300, 1))
    y = np.roll(u[:, 0], 1) + 0.1 * rng.normal(size=300)
    model = ESNRegressor(Reservoir(10, random_state=0), readout=Ridge(**options)).fit(u, y)
    before = model.predict(u)
    with pytest.raises(ValueError, match=next(iter(options))):
        model.partial_fit(u, y)
    assert_array_equal(model.predict(u), before)
    array = pytest.importorskip("dask.array")
    with pytest.raises(ValueError, match=next(iter(options))):
        distributed.fit(model, array.from_array(u, 150), array.from_array(y, 150))
