"""Every expansion works inside every temporal model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from echolift import (
    BPDC,
    NVAR,
    RLS,
    DeepReservoir,
    ESNClassifier,
    ESNForecaster,
    ESNRegressor,
    LiquidStateMachine,
    Reservoir,
    Ridge,
    backtest,
    load,
    save,
)
from temporal_checks import rows_are_time

LIQUID = LiquidStateMachine((5, 3, 2), encoding="current", row_duration=3, dt=0.5)
WITHOUT_FEEDBACK = (NVAR,)
EXPANSIONS = {
    "nvar": NVAR(3, stride=2),
    "stacked": DeepReservoir([Reservoir(20, noise=1e-3), Reservoir(11)], input_to_all=True),
    "mixed": DeepReservoir([NVAR(), Reservoir(9), LIQUID], mode="parallel"),
    "liquid": LIQUID,
}
each_expansion = pytest.mark.parametrize("expansion", EXPANSIONS.values(), ids=EXPANSIONS)
WAVE = np.sin(np.arange(1301) * 0.3) + np.random.default_rng(0).normal(0, 0.05, 1301)
X, y = WAVE[:-1, None], WAVE[1:]


@pytest.fixture
def reloaded(tmp_path):
    def through_a_file(model):
        save(model, tmp_path / "model")
        return load(tmp_path / "model")

    return through_a_file


@parametrize_with_checks(
    [
        NVAR(),
        DeepReservoir([Reservoir(8), Reservoir(5)]),
        LiquidStateMachine((4, 3)),
        BPDC(),
    ],
    expected_failed_checks=rows_are_time,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each_expansion
def test_sequences_are_independent(expansion):
    fitted = clone(expansion).fit(X)
    parts = [X[7 * i :][: 1 + 3 * i] for i in range(40)]
    for part, features in zip(parts, fitted.transform(parts), strict=True):
        assert_allclose(features, fitted.transform(part), atol=1e-12)


@each_expansion
@pytest.mark.parametrize("feedback", [0, 0.1])
def test_regressor(expansion, feedback, reloaded):
    model = ESNRegressor(
        expansion, Ridge(0.01), washout=10, feedback_scaling=feedback, random_state=0
    )
    if feedback and isinstance(expansion, WITHOUT_FEEDBACK):
        with pytest.raises(ValueError, match=f"{type(expansion).__name__} takes no feedback"):
            model.fit(X, y)
        return
    whole = clone(model).fit(X, y)
    chunked = reloaded(model.fit(X[:333], y[:333])).partial_fit(X[333:], y[333:])
    assert_allclose(chunked.state_, whole.state_, atol=1e-11)
    assert_allclose(chunked.predict(X), whole.predict(X), atol=1e-6)
    assert np.mean((whole.predict(X) - y)[10:] ** 2) < 0.01
    assert_array_equal(reloaded(whole).generate(20), whole.generate(20))


@each_expansion
def test_stream(expansion, reloaded):
    model = ESNRegressor(expansion, RLS(), random_state=0).fit(X[:200], y[:200])
    stream = model.stream("last")
    outputs = [*(stream.step(u) for u in X[200:230]), *reloaded(stream).run(X[230:400])]
    assert_allclose(outputs, model.predict(X[200:400], "last"), atol=1e-10)
    expected = stream.copy().learn(X[230:400], y[230:400])
    first = stream.learn(X[230:300], y[230:300])
    assert_allclose([*first, *reloaded(stream).learn(X[300:400], y[300:400])], expected, atol=1e-8)


@each_expansion
def test_classifier(expansion, reloaded, rng):
    labels = np.arange(80) % 2
    waves = [np.sin(np.arange(rng.integers(40, 60)) * (0.3 + k) + rng.normal()) for k in labels]
    model = ESNClassifier(expansion, random_state=0).fit(waves[:50], labels[:50])
    assert model.score(waves[50:], labels[50:]) > 0.9
    scores = model.decision_function(waves)
    assert_allclose(reloaded(model).decision_function(waves[50:53]), scores[50:53], atol=1e-9)


@each_expansion
@pytest.mark.parametrize("strategy", ["direct", "recursive"])
def test_forecaster(expansion, strategy, reloaded):
    series = 100 + 20 * WAVE[:500]
    model = ESNForecaster(expansion, horizon=5, strategy=strategy, lags=1, random_state=0)
    model.fit(series[:400])
    whole = reloaded(model).update(series[400:495])
    chunked = reloaded(reloaded(model).update(series[400:430])).update(series[430:495])
    assert_allclose(chunked.forecast(5), whole.forecast(5), atol=1e-5)
    result = backtest(model, series, horizon=5, start=400)
    assert result.mse < result.naive_mse / 3
