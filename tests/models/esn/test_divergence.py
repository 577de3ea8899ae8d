"""What `generate` reports, on linear networks whose free runs are known exactly."""

import warnings

import numpy as np
import pytest

import echolift as el
from echolift.models.esn.divergence import _drifts

STEPS = np.arange(400.0)


def quietly(model, n_steps, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return model.generate(n_steps, **options)


def linear(series, n_lags=4):
    return el.ESNRegressor(el.NVAR(n_lags, degree=1), el.Ridge(0)).fit(
        series[:-1, None], series[1:, None]
    )


@pytest.mark.parametrize("n_steps", [60, 300])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_run_that_strays_is_reported_at_its_step(n_steps, streamed):
    # The record shows only the quiet part of a beat.
    time = np.arange(-30.0, 30 + n_steps)
    beat = np.sin(0.5 * time) * np.cos(np.pi * (time - 165) / 330)
    model, low, high = linear(beat[:60]), beat[1:60].min(), beat[1:60].max()
    beyond = np.maximum(low - beat[60:], beat[60:] - high) / (high - low)
    message = f"left the training range at step {(beyond > 0.25).argmax()}, by up to "
    with pytest.warns(el.DivergenceWarning, match=f"{message}{beyond.max():.0%}") as caught:
        run = (model.stream() if streamed else model).generate(n_steps)
    assert len(caught) == 1
    np.testing.assert_allclose(run[:, 0], beat[60:], atol=1e-5)


def test_a_growing_oscillation_is_no_trend_and_an_old_glitch_is_no_excuse():
    growing = np.exp(STEPS / 100) * np.sin(STEPS / 3)
    model, history = linear(growing, 2), growing[:, None].copy()
    with pytest.warns(el.DivergenceWarning, match="left the training range"):
        model.generate(200)
    history[3] = -99999
    with pytest.warns(el.DivergenceWarning, match="diverged at step 301"):
        model.generate(600, history=history)


TRENDS = {
    "ramp": lambda t: t,
    "short season": lambda t: np.sin(t / 2) - t / 50,
    "long season": lambda t: np.sin(t / 30) + t / 200,
    "saturating": lambda t: 1 - np.exp(-t / 400),
}


@pytest.mark.parametrize("n_steps", [1, 220, 300, 1000])
@pytest.mark.parametrize("trend", TRENDS.values(), ids=TRENDS)
def test_a_trend_is_followed_without_a_warning(trend, n_steps):
    run = quietly(linear(trend(STEPS)), n_steps)
    assert run[-1, 0] == pytest.approx(trend(399 + n_steps), abs=0.01)


def test_a_trend_of_many_sequences_is_followed_without_a_warning():
    series = [(np.sin(STEPS / 3 + phase) + STEPS / 100)[:, None] for phase in range(6)]
    model = el.ESNRegressor(el.NVAR(4, degree=1), el.Ridge(0))
    model.fit([s[:-1] for s in series], [s[1:] for s in series])
    assert quietly(model, 400)[-1, 0] == pytest.approx(np.sin(799 / 3 + 5) + 7.99, abs=0.01)


def test_a_run_may_stay_at_rest_where_its_history_did():
    fading = np.exp(-STEPS / 25) * np.sin(STEPS / 5)
    run = quietly(linear(fading[:60], 2), 200, history=fading[:, None])
    assert np.abs(run).max() < 1e-6


def test_a_trend_is_seen_however_the_rows_arrive(rng):
    y = np.c_[STEPS / 50, -STEPS] + rng.normal(size=(400, 2))
    y[rng.random(y.shape) < 0.1] = np.nan
    model = el.ESNRegressor(el.Reservoir(5), el.Ridge(1.0))
    for rows in np.array_split(np.arange(400), 7):
        model.partial_fit(np.zeros((len(rows), 1)), y[rows])
    known = [column[~np.isnan(column)] for column in y.T]
    rises = [np.polyfit(np.arange(len(v)), v, 1)[0] * len(v) / np.ptp(v) for v in known]
    np.testing.assert_allclose(_drifts(model.drift_sums_, model.target_range_), rises)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_run_may_keep_the_range_of_its_own_history(dtype):
    wave = np.sin(STEPS / 3)[:, None]
    model = el.ESNRegressor(el.NVAR(2, degree=1, dtype=dtype), el.Ridge(1e-6))
    model.fit(wave[:-1], wave[1:])
    history = 3 * wave[:48]  # which ends near zero
    assert np.abs(quietly(model, 200, history=history)).max() == pytest.approx(3, abs=0.05)
    with pytest.warns(el.DivergenceWarning, match="free run 1, the first of 1, left"):
        model.generate(200, history=[history, history[-2:]])


def test_a_field_that_freezes_is_reported():
    field = el.datasets.lorenz96(1000, n_sites=12, random_state=0)
    model = el.LocalESN(el.Reservoir(50), el.Ridge(1e9), n_groups=6, overlap=2, random_state=0)
    with pytest.warns(el.DivergenceWarning, match="froze at step"):
        model.fit(field).generate(300)


@pytest.mark.parametrize(
    ("flow", "dt", "seed"), [(el.datasets.lorenz96, 0.03, 60), (el.datasets.lorenz, 0.1, 1)]
)
def test_an_untuned_run_of_many_columns_or_long_steps_stays_on_its_attractor(flow, dt, seed):
    series = flow(10_000, dt=dt, random_state=seed)
    series = (series - series.mean(axis=0)) / series.std(axis=0)
    model = el.ESNRegressor(random_state=seed).fit(series[:4999], series[1:5000])
    assert el.attractor_distance(quietly(model, 5000), series) < 0.2
