"""What `generate` reports, on linear networks whose free runs are known exactly."""

import warnings

import numpy as np
import pytest

import echolift as el

STEPS = np.arange(400.0)


def quietly(model, n_steps, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return model.generate(n_steps, **options)


def test_a_run_that_strays_and_comes_back_is_reported_at_its_step():
    # The record shows only the quiet part of a beat.
    time = np.arange(-30.0, 330)
    beat = np.sin(0.5 * time) * np.sin(np.pi * time / 330)
    rows = beat[:, None]
    model = el.ESNRegressor(el.NVAR(4, degree=1), el.Ridge(0)).fit(rows[:59], rows[1:60])
    low, high = rows[1:60].min(), rows[1:60].max()
    beyond = np.maximum(low - beat[60:], beat[60:] - high) / (high - low)
    message = f"left the training range at step {(beyond > 0.25).argmax()}, by up to "
    with pytest.warns(el.DivergenceWarning, match=f"{message}{beyond.max():.0%}") as caught:
        run = model.generate(300)
    assert len(caught) == 1
    np.testing.assert_allclose(run[:, 0], beat[60:], atol=1e-6)


@pytest.mark.parametrize("n_steps", [1, 2, 150, 1000])
@pytest.mark.parametrize("series", [STEPS, -STEPS / 50 + np.sin(STEPS / 2)], ids=["ramp", "season"])
def test_a_trend_is_followed_without_a_warning(series, n_steps):
    rows = series[:, None]
    model = el.ESNRegressor(el.NVAR(4, degree=1), el.Ridge(0)).fit(rows[:-1], rows[1:])
    slope = np.polyfit(STEPS, series, 1)[0]
    assert quietly(model, n_steps)[-1, 0] == pytest.approx(slope * (399 + n_steps), abs=1.5)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_run_may_keep_the_range_of_its_own_history(dtype):
    wave = np.sin(STEPS / 3)[:, None]
    model = el.ESNRegressor(el.NVAR(2, degree=1, dtype=dtype), el.Ridge(1e-6))
    model.fit(wave[:-1], wave[1:])
    history = 3 * wave[:48]  # which ends near zero
    assert np.abs(quietly(model, 200, history=history)).max() == pytest.approx(3, abs=0.05)
    with pytest.warns(el.DivergenceWarning, match="free run 1, the first of 1, left"):
        model.generate(200, history=[wave[:48], history[-2:]])


@pytest.mark.parametrize("seed", [60, 63])
def test_an_untuned_run_of_many_columns_stays_on_its_attractor(seed):
    series = el.datasets.lorenz96(10_000, dt=0.03, random_state=seed)
    series = (series - series.mean(axis=0)) / series.std(axis=0)
    model = el.ESNRegressor(random_state=seed).fit(series[:4999], series[1:5000])
    assert el.attractor_distance(quietly(model, 5000), series) < 0.2
