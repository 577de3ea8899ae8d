import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge as SklearnRidge

import echolift as el
from reference.reservoir import closed_loop, states


def standardised(series):
    return (series - series.mean(axis=0)) / series.std(axis=0)


LORENZ = standardised(el.datasets.lorenz(4000))


def esn(n_units=40, alpha=1e-4, **settings):
    return el.ESNRegressor(el.Reservoir(n_units), el.Ridge(alpha), random_state=0, **settings)


def logistic(r, n, x=0.3):
    values = [x]
    for _ in range(n):
        values.append(r * values[-1] * (1 - values[-1]))
    return np.array(values)


@pytest.mark.kernel
@pytest.mark.parametrize("feedback", [0.0, 0.1])
def test_many_histories_equal_a_loop_in_numpy(feedback):
    model = esn(feedback_scaling=feedback, washout=20).fit(LORENZ[:999], LORENZ[1:1000])
    histories = [LORENZ[1000 + 50 * i :][: 2 + 9 * i] for i in range(19)]
    runs = model.generate(12, history=histories)
    for history, run in zip(histories, runs, strict=True):
        assert_allclose(run, model.generate(12, history=history), atol=1e-9)
        fed = np.vstack([np.zeros(3), history[1:-1]])
        drive = fed @ model.feedback_weights_.T if feedback else None
        state = states(model.reservoir_, history[:-1], extra=drive)[-1]
        assert_allclose(run, closed_loop(model, state, history[-1], [None] * 12), atol=1e-9)
    assert model.generate(5, history=np.array([LORENZ[:9], LORENZ[9:18]])).shape == (2, 5, 3)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_known_parameter_leads_to_the_period_three_window(order):
    series = [logistic(r, 1500) for r in (3.6, 3.7, 3.8, 3.9)]
    X = [
        np.c_[x[:-1], np.full(1500, r)][:, order]
        for x, r in zip(series, (3.6, 3.7, 3.8, 3.9), strict=True)
    ]
    reservoir = el.Reservoir(200, spectral_radius=0.01, bias_scaling=1.0)
    model = el.ESNRegressor(reservoir, el.Ridge(1e-10), washout=20, random_state=0)
    model.fit(X, [x[1:] for x in series])
    run = model.generate(1000, inputs=np.full(1000, 3.835))[-30:]
    assert_allclose(np.sort(run[-3:]), np.sort(logistic(3.835, 1000)[-3:]), atol=2e-3)
    assert_allclose(run[3:], run[:-3], atol=1e-6)
    rates = [np.full(1000, r) for r in (3.74, 3.835)]
    five, three = model.generate(1000, history=[series[0][:20, None]] * 2, inputs=rates)
    assert [len(np.unique(run[-30:].round(3))) for run in (five, three)] == [5, 3]


def test_known_inputs_are_matched_and_measured(rng):
    frame = pd.DataFrame({"a": rng.normal(size=300), "x": 0.0, "b": rng.normal(size=300)})
    frame.loc[0] = 0.0  # so that the first row follows the law too
    frame["x"] = (
        (frame["a"] - 2 * frame["b"]).ewm(alpha=0.5, adjust=False).mean().shift(fill_value=0)
    )
    model = esn(alpha=1e-8).fit(frame[:200], frame["x"][1:201])
    run = model.generate(20, inputs=frame[["b", "a"]][200:220])
    assert_allclose(run, frame["x"][201:221], atol=1e-4)  # The law is linear, and has no noise.
    again = model.generate(
        20, history=frame[:200][["x", "b", "a"]], inputs=frame[["a", "b"]][200:220]
    )
    rows = frame[:201].copy()
    rows.loc[200, "x"] = model.predict(frame[:200], "zero")[-1]
    assert_allclose(again[0], model.predict(rows, "zero")[-1], atol=1e-9)
    with pytest.raises(ValueError, match="19 rows.*n_steps=20"):
        model.generate(20, inputs=np.zeros((19, 2)))
    with pytest.raises(ValueError, match="3 columns.*the 2 that"):
        model.generate(20, inputs=np.zeros((20, 3)))
    with pytest.raises(ValueError, match="inputs="):
        model.generate(20)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_run_that_diverges_keeps_its_start(dtype):
    series = 1.01 ** np.arange(200.0)[:, None] / 10
    reservoir = el.Reservoir(5, activation="identity", dtype=dtype, spectral_radius=0.1)
    model = el.ESNRegressor(reservoir, el.Ridge(1e-9), washout=20, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        start = model.fit(series[:-1], series[1:]).generate(100)
    with pytest.warns(el.DivergenceWarning, match=r"at step 22\d.*NaN from step") as caught:
        run = model.generate(100_000)
    assert caught[0].filename == __file__
    assert_array_equal(run[:100], start)
    assert np.isnan(run[-1]).all() and not np.isinf(run).any()
    with pytest.warns(el.DivergenceWarning, match="free run 1, the first of 1"):
        model.generate(250, history=[series[:30], series])


def test_input_noise_has_its_size_and_spares_targets_and_state(rng):
    X = rng.normal(size=(20_000, 2))
    lags = el.ESNRegressor(
        el.NVAR(1, degree=1), el.Ridge(0.0), include_input=False, input_noise=[1.0, 0.0]
    )
    assert_allclose(lags.fit(X, X.sum(axis=1)).readout_.coef_, [0.5, 1], atol=0.02)
    X, y = LORENZ[:299], LORENZ[1:300]
    noisy = esn(input_noise=0.1, feedback_scaling=0.1).fit(X, y)
    assert_allclose(noisy.state_, esn(feedback_scaling=0.1).fit(X, y).state_, atol=1e-12)
    parts = clone(noisy).partial_fit(X[:77], y[:77]).partial_fit(X[77:], y[77:])
    assert_allclose(parts.generate(10), noisy.generate(10), atol=1e-7)
    for bad in (-1, [0.1], "much"):
        with pytest.raises(ValueError, match="input_noise"):
            esn(input_noise=bad).fit(X, y)


@pytest.mark.parametrize("solver", ["auto", "cg"])
def test_steps_count_by_their_weights(solver, rng):
    X, y, weights = rng.normal(size=(900, 2)), rng.normal(size=900), rng.integers(0, 4, 900)
    model = el.ESNRegressor(
        el.Reservoir(20), el.Ridge(1.0, solver=solver, tol=1e-12), random_state=0
    )
    features = np.hstack([states(model.fit(X, y, weights).reservoir_, X), X])
    expected = SklearnRidge(1.0).fit(features, y, weights).predict(features)
    assert_allclose(model.predict(X, "zero"), expected, atol=1e-5)
    first = clone(model).fit([X[:400], X[400:]], [y[:400], y[400:]], [1, 0])
    assert_allclose(first.predict(X), model.fit(X[:400], y[:400]).predict(X, "zero"), atol=1e-5)
    with pytest.raises(ValueError, match=r"sample_weight\[1\] has shape \(3,\)"):
        model.fit([X[:400], X[400:]], [y[:400], y[400:]], [1, [1, 2, 3]])


def test_given_feedback_weights_are_used():
    X, y = LORENZ[:299], LORENZ[1:300]
    drawn = esn(feedback_scaling=0.3).fit(X, y)
    given = esn(feedback_weights=drawn.feedback_weights_).fit(X, y)
    assert_array_equal(given.generate(9), drawn.generate(9))
    with pytest.warns(UserWarning, match="feedback_scaling=2"):
        given.set_params(feedback_scaling=2).fit(X, y)
    with pytest.raises(ValueError, match=r"\(40, 2\).*\(40, 3\)"):
        esn(feedback_weights=np.ones((40, 2))).fit(X, y)


def test_a_stream_generates_and_stays_as_it_was():
    model = el.ESNRegressor(el.Reservoir(40), el.RLS(1e-3), random_state=0)
    stream = model.stream()
    stream.learn(LORENZ[:999], LORENZ[1:1000])
    before = stream.state_
    assert_allclose(
        stream.generate(20), model.fit(LORENZ[:999], LORENZ[1:1000]).generate(20), atol=1e-6
    )
    assert_array_equal(stream.state_, before)
    twin, output = stream.copy(), stream.step(LORENZ[999])
    twin.step(LORENZ[999])
    for expected in stream.generate(5):
        assert_allclose(output := twin.step(output), expected, atol=1e-9)


def test_force_learning_tames_a_chaotic_reservoir():
    t = np.arange(5400)
    wave, silence = np.sin(t / 8) + 0.5 * np.sin(t / 4), np.zeros((5400, 1))
    reservoir = el.Reservoir(300, spectral_radius=1.5, leak_rate=0.1, bias_scaling=0.2)
    model = el.ESNRegressor(reservoir, el.RLS(0.1), feedback_scaling=1.0, random_state=0)
    stream = model.stream(delay=1)
    stream.learn(silence[:5000], np.r_[np.nan, wave[:4999]])
    assert np.abs(stream.generate(400, inputs=silence[:400]) - wave[5000:]).max() < 0.15


def test_tuning_by_free_runs_beats_the_defaults_and_keeps_the_attractor():
    series = standardised(el.datasets.roessler(6000))
    X, y, model = series[:1999], series[1:2000], el.ESNRegressor(el.Reservoir(100), washout=50)
    result = el.tune(model, X, y, objective="free_run", horizon=200, n_trials=5, random_state=0)
    origins = range(2500, 5500, 300)
    runs = result.best_estimator.generate(400, history=[series[t - 200 : t] for t in origins])
    assert (
        np.median(el.valid_time(np.array(runs), np.array([series[t:][:400] for t in origins])))
        > 300
    )
    assert el.attractor_distance(result.best_estimator.generate(10_000), series) < 0.1
    assert result.best_error < 0.5 * result.trials["error"][0] and "input_noise" in result.trials
    assert result.best_error == result.trials["error"].min()
    again = clone(model).set_params(**result.best_params).fit(X, y)
    assert_array_equal(again.generate(50), result.best_estimator.generate(50))


def test_tuning_ranks_the_runs_that_stay_by_how_long_they_are_right():
    series = standardised(el.datasets.lorenz(3000))
    model = el.ESNRegressor(el.Reservoir(100, spectral_radius=0.1, bias_scaling=1.0), washout=50)
    options = {"objective": "free_run", "horizon": 800, "space": {}, "random_state": 0}
    rough, fine = (
        el.tune(model, series[:-1], series[1:], alphas=[alpha], **options)
        for alpha in (1e-4, 1e-10)
    )
    assert fine.trials["valid_steps"][0] > rough.trials["valid_steps"][0]
    assert 0 < fine.best_error < rough.best_error < 1


def test_tuning_takes_known_inputs_many_sequences_and_any_readout():
    series = [logistic(r, 300) for r in (3.7, 3.9)]
    X = [np.c_[np.full(300, r), x[:-1]] for x, r in zip(series, (3.7, 3.9), strict=True)]
    y, options = [x[1:] for x in series], {"objective": "free_run", "horizon": 20, "n_trials": 6}
    for readout in (None, el.RLS(1e-8)):
        model = el.ESNRegressor(el.Reservoir(40), readout, washout=10)
        assert el.tune(model, X, y, random_state=0, **options).trials["valid_steps"].max() >= 15
    with pytest.raises(ValueError, match="next row of X"):
        el.tune(model, X[0], y[1], **options)
    with pytest.raises(ValueError, match="for an ESNRegressor"):
        el.tune(el.RBFRegressor(), X[0], y[0], **options)
    with pytest.warns(UserWarning, match="no setting kept"):
        el.tune(model.set_params(readout=None), X, y, space={}, alphas=[1e9], **options)
