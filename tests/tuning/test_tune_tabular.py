import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

import echolift as el

pytest.importorskip("optuna")

X = np.random.default_rng(0).normal(size=(90, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1]
ELM, RBF = {"activation", "include_input"}, {"kernel", "normalize"}


@pytest.mark.parametrize(
    ("model", "searched"),
    [
        (el.ELMRegressor(16), ELM | {"n_units"}),
        (el.ELMClassifier(16, input_scaling=2.0), ELM | {"n_units", "input_scaling"}),
        (el.RBFRegressor(), RBF | {"n_centers"}),
        (el.RBFClassifier(12, width=1.0), RBF | {"n_centers", "width"}),
        (el.RBFRegressor(centers="all"), RBF),
        (el.RBFRegressor(centers=X[:20]), RBF),
    ],
)
@pytest.mark.filterwarnings("error")
def test_the_default_space_and_readout(model, searched):
    y = Y > 0 if is_classifier(model) else Y
    result = el.tune(model, X, y, n_trials=4, random_state=0)
    assert result.best_params.keys() == searched | {"readout__alpha", "random_state"}
    assert not result.trials["failure"].any() and model.readout is None
    for name in searched:
        first, own = result.trials[name][0], getattr(model, name)
        assert pd.isna(first) if own is None else first == own
    again = clone(model).set_params(**result.best_params).fit(X, y)
    np.testing.assert_array_equal(again.predict(X), result.best_estimator.predict(X))
    assert again.score(X, y) > 0.8


def test_a_space_may_reach_into_the_default_readout():
    result = el.tune(el.ELMRegressor(16), X, Y, space={"readout__alpha": [0.5]}, n_trials=1)
    assert result.best_estimator.readout_.alpha_ == 0.5


@pytest.mark.parametrize("model", [el.ELMRegressor(activation="tahn"), el.RBFRegressor(kernel=[1])])
def test_the_search_hides_no_mistake(model):
    with pytest.raises(ValueError, match="^(activation|kernel) must be"):
        el.tune(model, X, Y, n_trials=2)
