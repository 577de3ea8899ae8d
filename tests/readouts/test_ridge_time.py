"""Alpha from held-out blocks of time."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal
from sklearn.base import clone

import echolift
from echolift import ESNRegressor, Reservoir, Ridge, datasets, distributed
from echolift._engine.blocks import expanded_blocks
from echolift._utils import runtime
from reference.ridge import penalised, scores_in_time

ALPHAS = np.array([1e-3, 0.3, 50.0, 1e4])


def smooth(rng, n, cutoff):
    """Return unit noise with no frequency far above `cutoff`."""
    noise = signal.sosfilt(signal.butter(4, cutoff, output="sos"), rng.normal(size=n + 2000))[2000:]
    return noise / noise.std()


def slow_problem(rng, rows, features):
    X = np.column_stack([smooth(rng, rows, 0.1) for _ in range(features)])
    X += 0.1 * rng.normal(size=X.shape) + rng.normal(size=features)
    return X, np.c_[X[:, 0] + smooth(rng, rows, 0.03), smooth(rng, rows, 0.01) + 2]


def learn(model, X, y, weights=None, resume=False):
    blocks = expanded_blocks(X, y, weights, X.shape[1], np.ascontiguousarray)
    model.fit_blocks(replace(blocks, in_time=True), resume=resume)
    return model


def tanks(rng, n):
    u, levels, y = np.maximum(3 + smooth(rng, n, 0.02), 0), np.array([4.0, 4.0]), np.empty(n)
    for t in range(n):
        flows = np.sqrt(levels)
        change = [0.05 * u[t] - 0.07 * flows[0], 0.06 * (flows[0] - flows[1])]
        levels = np.clip(levels + change, 0, 10)
        y[t] = levels[1]
    return u[:, None] - 3, y + 0.02 * rng.normal(size=n)


def integrator(rng, n):
    u = smooth(rng, n, 0.05)
    return u[:, None], signal.lfilter([1], [1, -0.998], u)


def drift(rng, n):
    u = smooth(rng, n, 0.02)
    return u[:, None], np.tanh(u) + 0.7 * smooth(rng, n, 0.005)


def error_over_the_mean_s(model, u, y, split):
    model.fit(u[:split], y[:split])
    errors = (model.predict(u) - y)[split:]
    return np.sqrt(np.mean(errors**2) / np.mean((y[split:] - y[:split].mean()) ** 2))


def share_after_the_start(X, y, weights, factors, fit_intercept):
    """Where rows are few enough to be left out one by one, the first 32 do not count."""
    if len(X) > X.shape[1] + 64:
        return 1
    squares = np.empty((len(X), len(ALPHAS)))
    for i, a in np.ndindex(squares.shape):
        rest = np.arange(len(X)) != i
        fit = penalised(X[rest], y[rest, None], ALPHAS[a] * factors, weights[rest], fit_intercept)
        squares[i, a] = weights[i] * (X[i] @ fit[0] + fit[1] - y[i]).item() ** 2
    return squares[32:].mean(axis=0) / squares.mean(axis=0)


@pytest.mark.kernel
@pytest.mark.parametrize("shape", [(90, 60), (150, 60), (700, 40), (400, 6)])
@pytest.mark.parametrize("solver", ["cholesky", "qr"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_scores_match_refitting(rng, monkeypatch, shape, solver, fit_intercept):
    monkeypatch.setattr(runtime, "BLOCK_BYTES", 2500)
    X, y = slow_problem(rng, *shape)
    weights, factors = rng.uniform(0.2, 2, shape[0]), rng.uniform(0.2, 5, shape[1])
    model = Ridge(ALPHAS, solver=solver, fit_intercept=fit_intercept, penalty_factors=factors)
    expected = [
        scores_in_time(
            X,
            own,
            ALPHAS,
            clone(model).fit(X, own, weights).scores_
            * share_after_the_start(X, own, weights, factors, fit_intercept),
            weights,
            factors,
            fit_intercept,
        )
        for own in y.T
    ]
    learn(model, X, y, weights)
    assert_allclose(model.scores_, np.mean(expected, axis=0), rtol=1e-6)
    assert_array_equal(model.alpha_, ALPHAS[np.argmin(expected, axis=1)])


@pytest.mark.parametrize("solver", ["cholesky", "qr"])
def test_chunks_and_a_saved_model_equal_one_fit_at_every_length(rng, tmp_path, solver):
    X, y = slow_problem(rng, 600, 40)
    weights, model, ends = (
        rng.uniform(0.2, 2, 600),
        Ridge(solver=solver),
        [1, 2, 32, 70, 99, 107, 340],
    )
    for start, end in zip([0, *ends], [*ends, 600], strict=True):
        learn(model, X[start:end], y[start:end], weights[start:end], resume=start > 0)
        echolift.save(model, tmp_path / "model")
        model = echolift.load(tmp_path / "model")
        whole = learn(Ridge(solver=solver), X[:end], y[:end], weights[:end])
        assert_array_equal(model.alpha_, whole.alpha_)
        assert_allclose(model.predict(X), whole.predict(X), atol=1e-8)


@pytest.mark.parametrize("many", [False, True])
def test_dask_equals_one_fit(rng, many):
    array = pytest.importorskip("dask.array")
    u, y = drift(rng, 1200)
    y[200:420] = np.nan
    model = ESNRegressor(Reservoir(40, input_scaling=0.3), washout=20, random_state=0)
    if many:
        u, y = pieces = [np.split(values, [100, 700, 760]) for values in (u, y)]
    else:
        pieces = [array.from_array(values, 170) for values in (u, y)]
    found, whole = distributed.fit(clone(model), *pieces).readout_, model.fit(u, y).readout_
    assert [part.n_rows for part in found.folds_.parts] == [p.n_rows for p in whole.folds_.parts]
    assert found.alpha_ == whole.alpha_
    assert_allclose(found.scores_[-15:], whole.scores_[-15:], rtol=1e-6)


@pytest.mark.parametrize("system", [tanks, integrator, drift])
@pytest.mark.parametrize("options", [{}, {"solver": "qr"}, {"loss": "huber"}])
def test_alpha_does_not_trust_neighbouring_rows(rng, system, options):
    """Now and then a short record is unlike what follows it, which no block can show."""
    records = [system(rng, 3000) for _ in range(10)]
    models = [
        ESNRegressor(Reservoir(100), readout, random_state=0)
        for readout in (Ridge(**options), Ridge(criterion="gcv"))
    ]
    held_out, single = (
        sorted(error_over_the_mean_s(model, *record, 1000) for record in records)
        for model in models
    )
    assert held_out[-2] < 1.1 and held_out[-1] < 1.5 < single[-1]


def test_the_sample_of_conjugate_gradients_is_held_out_by_blocks_too(rng):
    u, y = smooth(rng, 9000, 0.01)[:, None], smooth(rng, 9000, 0.005)
    model = ESNRegressor(Reservoir(80), Ridge(solver="cg"), random_state=0)
    assert error_over_the_mean_s(model, u, y, 4000) < 1.1
    assert model.readout_.solver_ == "cg" and model.readout_.alpha_ > 1e-2


def test_a_record_that_repeats_itself_is_not_learnt_by_heart(rng):
    """A held-out block is then much like a learnt one, so it cannot show the danger."""
    u = np.r_[np.tile(smooth(rng, 500, 0.02), 6), smooth(rng, 2000, 0.02)]
    y = signal.lfilter([1], [1, -0.995], u)
    model = ESNRegressor(Reservoir(100), random_state=0)
    assert error_over_the_mean_s(model, u[:, None], y, 3000) < 1.1


@pytest.mark.parametrize("task", ["mackey_glass", "narma"])
@pytest.mark.parametrize("washout", [0, 100])
def test_clean_tasks_lose_nothing(task, washout):
    if task == "narma":
        u, y = datasets.narma(3000, random_state=0)
    else:
        series = datasets.mackey_glass(3010)
        u, y = 4 * (series[:-10] - 1), series[10:]
    model = ESNRegressor(Reservoir(150), washout=washout, random_state=0)
    held_out, single = (
        error_over_the_mean_s(model.set_params(readout=Ridge(criterion=criterion)), u, y, 2000)
        for criterion in ("auto", "gcv")
    )
    assert held_out < 1.05 * single


@pytest.mark.parametrize("rows", [1, 2, 20, 63])
@pytest.mark.parametrize("alpha", ["auto", [1e-9, 1e-6]])
def test_a_series_too_short_to_hold_out_gets_a_cautious_alpha(rows, alpha):
    u = np.sin(np.arange(rows + 1.0) / 3)[:, None]
    model = ESNRegressor(Reservoir(30), Ridge(alpha), random_state=0).fit(u[:-1], u[1:])
    size = model.reservoir_.transform(u[:-1]).var(axis=0).sum() * rows
    assert model.readout_.alpha_ >= min(1e-3 * size, model.readout_.alphas_.max())


def test_only_a_choice_among_alphas_in_time_keeps_folds(rng):
    X, y = slow_problem(rng, 200, 5)
    for model in Ridge(1.0), Ridge(criterion="gcv"), Ridge(criterion="loo"):
        assert learn(model, X, y).folds_ is None
    assert Ridge().fit(X, y).folds_ is None
    given = learn(Ridge(1.0), X[:100], y[:100]).set_params(alpha="auto")
    assert_array_equal(learn(given, X[100:], y[100:], resume=True).alpha_, Ridge().fit(X, y).alpha_)


@pytest.mark.parametrize("features", [3, 40])
def test_constant_data_and_large_weights(rng, features):
    X, y = slow_problem(rng, 300, features)
    assert_allclose(learn(Ridge(), X, np.full(300, 7.0)).predict(X), 7)
    assert_allclose(
        learn(Ridge(), np.ones_like(X), y).predict(X), np.tile(y.mean(axis=0), (300, 1))
    )
    heavy = learn(Ridge(), X, y, np.full(300, 70.0))
    assert_allclose(heavy.predict(X), learn(Ridge(), X, y).predict(X), atol=1e-7)


def test_a_part_that_gains_no_rows_keeps_its_array(rng):
    u, y = drift(rng, 300)
    model = ESNRegressor(Reservoir(40), standardize=False, random_state=0).fit(u[:250], y[:250])
    first = model.readout_.folds_.parts[0].matrix
    for t in range(250, 255):
        model.partial_fit(u[t : t + 1], y[t : t + 1])
    assert model.readout_.folds_.parts[0].matrix is first


def test_a_subclass_may_wrap_the_blocks_of_states(rng):
    class Doubling(Ridge):
        def learn_blocks(self, blocks, *, resume):
            @functools.wraps(blocks.read)
            def read():
                return (block._replace(targets=2 * block.targets) for block in blocks.read())

            super().learn_blocks(replace(blocks, read=read), resume=resume)

    u, y = drift(rng, 300)
    plain, doubled = (
        ESNRegressor(Reservoir(40), kind(0.1), random_state=0).fit(u, y)
        for kind in (Ridge, Doubling)
    )
    assert_allclose(doubled.readout_.coef_, 2 * plain.readout_.coef_)


@pytest.mark.parametrize("solver", ["cholesky", "qr"])
def test_a_start_from_rest_does_not_choose_the_alpha_of_a_short_series(solver):
    series = echolift.datasets.mackey_glass(601)
    X, y = series[:-1], series[1:]
    errors = []
    for washout in 0, 30:
        parts = echolift.Reservoir(300), Ridge(solver=solver)
        model = echolift.ESNRegressor(*parts, washout=washout, random_state=0).fit(X[:300], y[:300])
        errors.append(np.sqrt(np.mean((model.predict(X[300:]) - y[300:]) ** 2)))
    assert errors[0] < 3 * errors[1]
