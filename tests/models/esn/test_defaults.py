"""Plain calls on which a network used to be wildly wrong, and their right results."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose as close
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import echolift as el
from echolift import ESNRegressor, Reservoir, datasets
from signals import resonator, tank

seeds = pytest.mark.parametrize("seed", range(3))
FORMS = {"plain": {}, "feedback": {"feedback_scaling": 0.2}, "lags": {"lags": 3}}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def standardised(series):
    return (series - series.mean(axis=0)) / series.std(axis=0)


@pytest.fixture(scope="module")
def ten_ahead():
    series = datasets.mackey_glass(6010)
    X, y = series[:-10], series[10:, 0]
    return ESNRegressor(Reservoir(300), washout=100, random_state=0).fit(X[:4000], y[:4000]), X, y


def test_the_first_rows_do_not_ruin_the_score(ten_ahead):
    model, X, y = ten_ahead
    assert model.score(X[4000:], y[4000:]) > 0.999
    # At worst, the 100 rows that are watched are no better than the mean.
    assert model.score(X[:4000], y[:4000]) > 1 - 100 / 4000


@pytest.mark.parametrize("first", [0, 4000, 4321, 5000])
def test_the_first_outputs_lie_in_the_targets_range(ten_ahead, first):
    model, X, y = ten_ahead
    rows, margin = X[first : first + 300], 0.01 * np.ptp(y)
    outputs = model.predict(rows)
    assert y.min() - margin <= outputs.min() and outputs.max() <= y.max() + margin
    close(outputs[200:], y[first + 200 : first + 300], atol=0.01)
    stream, fleet = model.stream(), model.fleet(2)
    close([stream.step(u) for u in rows], outputs, atol=1e-6)
    close([fleet.step([u, u])[1] for u in rows], outputs, atol=1e-6)
    close(model.predict(rows), outputs, rtol=0)


def test_an_explicit_start_decides(ten_ahead):
    model, X, _ = ten_ahead
    features = np.c_[model.reservoir_.transform(X[:50]), X[:50]]
    close(model.predict(X[:50], initial_state="zero"), model.readout_.predict(features), atol=1e-6)


@seeds
def test_a_slow_system_is_no_worse_than_its_mean(seed):
    (u, y), (inputs, truth) = tank(1000, seed), tank(1000, seed + 10)
    errors = ESNRegressor(random_state=seed).fit(u, y).predict(inputs) - truth
    assert rms(errors) < 1.1 * rms(y.mean() - truth)


def test_the_real_tanks_and_servo_are_no_worse_than_their_means(shared_data):
    tanks = pd.read_csv(shared_data / "cascaded_tanks.csv")
    servo = np.load(shared_data / "identification" / "emps.npz")
    for train, test in (
        (tanks[["uEst", "yEst"]].to_numpy(), tanks[["uVal", "yVal"]].to_numpy()),
        (servo["train"], servo["test"]),
    ):
        outputs = ESNRegressor(random_state=0).fit(train[:, :1], train[:, 1]).predict(test[:, :1])
        assert rms(outputs - test[:, 1]) < 1.1 * rms(train[:, 1].mean() - test[:, 1])


def test_a_short_series_gets_a_cautious_alpha():
    readout = ESNRegressor(random_state=0).fit(*tank(40, 0)).readout_
    assert readout.alpha_ > 1e4 * readout.alphas_.min()


@seeds
@pytest.mark.parametrize("flow", [datasets.chua, datasets.roessler])
def test_an_untuned_free_run_stays_on_its_attractor(flow, seed):
    series = standardised(flow(5000, random_state=seed))
    run = ESNRegressor(random_state=seed).fit(series[:-1], series[1:]).generate(3000)
    assert np.abs(run).max() < 1.5 * np.abs(series).max()
    assert run[-1000:].std(axis=0).min() > 0.2


def test_a_frozen_run_is_reported():
    series = standardised(datasets.lorenz(2000))
    model = ESNRegressor(Reservoir(100), washout=50, random_state=0).fit(series[:-1], series[1:])
    model.readout_.coef_[:] = 0
    with pytest.warns(el.DivergenceWarning, match="froze at step 0"):
        model.generate(500)


def test_nvar_needs_no_settings():
    series = standardised(datasets.lorenz(3000, dt=0.025))
    valid = []
    for first in range(0, 2000, 200):
        rows, truth = series[first : first + 401], series[first + 401 : first + 1000]
        run = ESNRegressor(el.NVAR()).fit(rows[:-1], rows[1:]).generate(len(truth))
        valid.append(el.valid_time(run, truth, scale=1))
    assert np.median(valid) > 150


def test_generate_uses_every_input(rng):
    u, y = rng.normal(size=400), np.zeros(401)
    for t in range(400):
        y[t + 1] = 0.5 * y[t] + u[t]
    X = np.c_[y[:-1], u]
    model = ESNRegressor(Reservoir(20), washout=20, random_state=0).fit(X[:300], y[1:301])
    close(model.generate(100, inputs=u[300:]), y[301:], atol=1e-4)
    close(model.generate(100, inputs=u[300:], history=X[:300]), y[301:], atol=1e-4)
    close(model.generate(100, inputs=u[300:], history=y[:301]), y[301:], atol=1e-4)


@each_form
@pytest.mark.parametrize("start", [None, "zero"])
def test_transform_gives_the_features_of_predict(form, start):
    (u, y), inputs = resonator(1500, 0), resonator(200, 1)[0]
    model = ESNRegressor(Reservoir(40), el.Ridge(1e-4), washout=50, random_state=0, **form).fit(
        u, y
    )
    features = model.transform(inputs, start)
    close(model.readout_.predict(features), model.predict(inputs, start), atol=1e-8)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_transform_leaves_the_features_of_an_output_that_was_not_replaced(dtype):
    X, y = datasets.narma(2000, order=2, random_state=0)
    model = ESNRegressor(Reservoir(100, dtype=dtype), random_state=0).fit(X[:1800], y[:1800])
    close(model.predict(X[1800:]), model.predict(X[1800:], "last"), rtol=0)
    close(model.transform(X[1800:]), model.transform(X[1800:], "last"), rtol=0)


def test_transform_gives_replaced_outputs_whose_weights_are_large_in_float32():
    series = datasets.mackey_glass(2001).ravel()
    X, y = series[:-1, None], np.arctanh(1.98 * (series[1:] - series.min()) / np.ptp(series) - 0.99)
    model = ESNRegressor(Reservoir(dtype="float32"), el.Ridge(1e-12), washout=100, random_state=0)
    rows = X[1637:1837]
    outputs = model.fit(X[:1800], y[:1800]).predict(rows)
    # Rounding the features to float32 moves an output by at most this much.
    rounding = 2**-24 * np.abs(model.transform(rows)) @ np.abs(model.readout_.coef_)
    close(model.readout_.predict(model.transform(rows))[:30], outputs[:30], atol=rounding.max())


@pytest.mark.parametrize(("scale", "offset"), [(0.01, 0), (1e4, 0), (1, 1e3), (1e-9, 1e-6)])
def test_the_units_of_an_input_do_not_matter(rng, scale, offset):
    a, b = rng.uniform(-1, 1, (2, 4000))
    y, model = np.roll(a, 1) * b + a**2, ESNRegressor(random_state=0)
    for X in np.c_[a, b], np.c_[a * scale + offset, b]:
        assert round(model.fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]), 2) == 0.99


@each_form
def test_the_units_of_a_record_do_not_matter(form):
    u, y = resonator(1500, 0)
    model = ESNRegressor(Reservoir(40), el.Ridge(1e-4), washout=50, random_state=0, **form)
    small = model.fit(u / 1e3, y / 1e4).predict(u[:200] / 1e3) * 1e4
    large = (model.fit(50 * u + 300, 80 * y - 900).predict(50 * u[:200] + 300) + 900) / 80
    close(small, large, atol=1e-6)


def test_a_given_input_scaling_means_the_textbook_equation(rng):
    X = rng.normal(0, 0.01, (100, 2))
    model = ESNRegressor(Reservoir(20, input_scaling=5.0), random_state=0).fit(X, X[:, 0])
    close(model.transform(X, "zero"), np.c_[model.reservoir_.transform(X), X], atol=1e-12)


@each_form
@pytest.mark.parametrize("cuts", [[1], [70, 300], [1000, 2100, 2500]])
def test_chunks_in_any_units_equal_one_fit(form, cuts):
    u, y = resonator(3000, 0)
    u, y = 100 * u + 1000, y / 100 + np.random.default_rng(0).normal(0, 1e-4, 3000)
    whole, chunked = (ESNRegressor(Reservoir(30), random_state=0, **form) for _ in range(2))
    for part in zip(np.split(u, cuts), np.split(y, cuts), strict=True):
        chunked.partial_fit(*part)
    close(chunked.predict(u[:300]), whole.fit(u, y).predict(u[:300]), atol=1e-8)


def test_lags_match_numpy(rng):
    u, y = rng.uniform(-1, 1, (200, 2)), rng.uniform(-1, 1, 200)
    model = ESNRegressor(Reservoir(15), el.Ridge(0.1), lags=2, random_state=0).fit(u, y)
    reservoir, x, features = model.reservoir_, np.zeros(15), []
    rows = np.vstack([np.zeros(3), np.c_[u, np.r_[0, y[:-1]]]])
    for lagged in np.c_[rows[1:], rows[:-1]]:
        x = np.tanh(reservoir.weights_ @ x + reservoir.input_weights_ @ lagged + reservoir.bias_)
        features.append(np.r_[lagged, x])
    close(model.readout_.coef_, el.Ridge(0.1).fit(features[2:], y[2:]).coef_, atol=1e-9)


@pytest.mark.parametrize("bad", [{"lags": -1}, {"lags": 2, "feedback_scaling": 0.1}])
def test_bad_lags_are_refused(bad):
    with pytest.raises(ValueError, match="lags"):
        ESNRegressor(Reservoir(10), **bad).fit(*resonator(100, 0))


@pytest.mark.parametrize("seed", range(2))
def test_tune_closes_the_loop_and_scores_what_predict_does(seed):
    (u, y), (inputs, truth) = resonator(4000, seed), resonator(1000, seed + 10)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        result = el.tune(ESNRegressor(Reservoir(60)), u, y, n_trials=16, random_state=seed)
    model, trials = result.best_estimator, result.trials
    plain = trials[(trials["lags"] == 0) & (trials["feedback_scaling"] == 0)]
    assert result.best_error < plain["error"].min() / 25
    assert rms((model.predict(inputs) - truth)[200:]) < 3 * result.best_error**0.5
    again = ESNRegressor(Reservoir(60)).set_params(**result.best_params).fit(u, y)
    close(again.predict(inputs), model.predict(inputs), rtol=0)


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("kind", ["stream", "fleet"])
def test_a_learner_recovers_from_a_glitch(rng, kind, fitted):
    series = datasets.mackey_glass(4000) + rng.normal(0, 0.01, (4000, 1))
    glitched, model = series.copy(), ESNRegressor(Reservoir(50), el.RLS(), random_state=0)
    glitched[1500] = -9999
    if fitted or kind == "fleet":
        model.fit(series[:999], series[1:1000, 0])

    def late_error(rows, **options):
        X, y = rows[999:-1], rows[1000:, 0]
        if kind == "stream":
            outputs = model.stream(**options).learn(X, y)
        else:
            fleet = model.fleet(1, readout=el.RLS(), **options)
            outputs = [fleet.learn([u], [label])[0] for u, label in zip(X, y, strict=True)]
        return rms((outputs - y)[-1000:])

    assert late_error(glitched) < 1.05 * late_error(series)
    assert late_error(glitched, guard=False) > 5 * late_error(series)
    close(late_error(series), late_error(series, guard=False), rtol=1e-9)


def test_bpdc_recovers_from_a_glitch():
    series = datasets.mackey_glass(3000) - 1
    glitched = series.copy()
    glitched[2500] = -9999

    def late_error(rows, **options):
        outputs = el.BPDC(Reservoir(50), random_state=0, **options).learn(rows[:-1], rows[1:])
        return rms((outputs - rows[1:])[2530:])

    assert late_error(glitched) < 1.1 * late_error(series)
    assert late_error(glitched, guard=False) > 5 * late_error(series)


def test_a_lasting_change_is_still_learnt(rng):
    u = rng.uniform(-1, 1, (4000, 1))
    y = np.where(np.arange(4000) < 2000, 1, 500) * u[:, 0]
    model = ESNRegressor(Reservoir(20), el.RLS(forgetting=0.99), random_state=0)
    assert rms((model.stream().learn(u, y) - y)[-500:]) < 0.01 * rms(y[-500:])


@seeds
def test_a_sound_extrapolation_is_left_alone(seed):
    t, u = np.arange(1200), np.random.default_rng(seed).uniform(-1, 1, (1200, 1))
    rising = (0.01 * t + np.sin(t / 5))[:, None]
    u[1001:] *= 1.5
    for X, y in (rising, np.roll(rising, -1)), (u, 2 * u + np.roll(u, 1)):
        model = ESNRegressor(Reservoir(100), random_state=seed).fit(X[:1000], y[:1000])
        close(model.predict(X[1000:]), model.predict(X[1000:], "last"), rtol=0)


@seeds
@pytest.mark.parametrize("form", [{"feedback_scaling": 0.1}, {"lags": 4}])
def test_an_untuned_closed_loop_does_not_run_away(form, seed):
    series = datasets.mackey_glass(3000)
    X, y = series[:-10], series[10:, 0]
    model = ESNRegressor(Reservoir(150), washout=100, random_state=seed, **form)
    assert model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.99


def test_a_simulation_that_diverges_is_reported():
    u, y = resonator(500, 0)
    model = ESNRegressor(Reservoir(20), el.Ridge(1e-3), lags=2, random_state=0).fit(u, y)
    model.readout_.coef_[[1, 3]] *= 1.2
    with pytest.warns(el.DivergenceWarning, match="diverged at step"):
        model.predict(u, "last")


@pytest.mark.parametrize("size", [0.11, 0.18, 0.25])
def test_an_input_is_not_left_much_smaller_than_another(rng, size):
    a, b = rng.uniform(-1, 1, (2, 4000))
    X, y = np.c_[size * a, b], np.roll(a, 1) * b + a**2
    model = ESNRegressor(random_state=0).fit(X[:3000], y[:3000])
    assert round(model.score(X[3000:], y[3000:]), 2) == 0.99


def test_a_search_standardises_the_outputs_that_it_feeds_back():
    (u, y), model = resonator(2000, 0), ESNRegressor(Reservoir(40), washout=50, lags=2)
    errors = [
        el.tune(model, u, k * y, n_trials=4, random_state=0).best_error / k**2 for k in (1e-3, 1e6)
    ]
    close(*errors, rtol=1e-2)
    assert errors[0] < y.var() / 20


@each_form
def test_partial_fit_wakes_an_idle_column_and_warns_of_a_wrong_unit(form):
    (u, y), model = resonator(2000, 0), ESNRegressor(Reservoir(30), random_state=0, **form)
    model.partial_fit(np.zeros((2200, 1)), np.zeros(2200)).partial_fit(5000 * u, y)
    assert 5000 < model.scaler_.scale[0] < 25_000
    with pytest.warns(UserWarning, match="column 0 of X now dwarfs"):
        model.partial_fit(1e6 * u, y)


def test_a_pipeline_may_ask_for_frames():
    u, y = resonator(200, 0)
    pipeline = make_pipeline(StandardScaler(), ESNRegressor(Reservoir(5)))
    features = pipeline.set_output(transform="pandas").fit(u, y).transform(u)
    assert list(features.columns) == [f"esnregressor{i}" for i in range(6)]


def test_float32_is_refused_for_a_column_with_a_large_offset(tmp_path):
    u, y = resonator(200, 0)
    for model in ESNRegressor(Reservoir(5)), el.ELMRegressor(5):
        with pytest.raises(ValueError, match="float32 cannot resolve column 0"):
            el.export.to_c(model.fit(u + 1.7e9, y), tmp_path / "pump.c", dtype="float32")
