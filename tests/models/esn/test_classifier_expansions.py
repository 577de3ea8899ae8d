import numpy as np
import pytest

from echolift import NVAR, DeepReservoir, ESNClassifier, LiquidStateMachine, Reservoir, Ridge, tune
from reference.pooling import pooled

EXPANSIONS = [
    NVAR(3),
    DeepReservoir([Reservoir(12), Reservoir(9, leak_rate=0.3)], features="last", random_state=0),
    LiquidStateMachine((5, 3, 3), random_state=0),
]


def spike_trains(n, seed=0):
    """Four channels, of which the class decides the two busy ones."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    rates = np.array([[0.2, 0.2, 0.02, 0.02], [0.02, 0.02, 0.2, 0.2]])
    return [rng.poisson(rates[label], (rng.integers(60, 90), 4)) for label in y], y


@pytest.mark.kernel
@pytest.mark.parametrize("expansion", EXPANSIONS)
def test_any_expansion_is_pooled_as_it_transforms(expansion):
    X, y = spike_trains(40)
    model = ESNClassifier(expansion, Ridge(10.0), pooling="combined").fit(X, y)
    new, labels = spike_trains(30, seed=1)
    features = np.array([pooled(model.reservoir_.transform(x), "combined") for x in new])
    scores = model.readout_.predict((features - model.feature_offsets_) / model.feature_scales_)
    np.testing.assert_allclose(model.decision_function(new), np.diff(scores)[:, 0], atol=1e-8)
    assert model.score(new, labels) > 0.85


def test_a_liquid_gets_dense_counts_as_they_are():
    X, y = spike_trains(6)
    model = ESNClassifier(EXPANSIONS[2]).fit([x + 2 for x in X], y)
    assert not model.input_offset_.any() and (model.input_scale_ == 1).all()


def test_an_ensemble_needs_random_weights():
    with pytest.raises(ValueError, match="NVAR has no random weights"):
        ESNClassifier(NVAR(), n_estimators=2).fit(*spike_trains(6))


@pytest.mark.parametrize("expansion", EXPANSIONS)
def test_any_expansion_can_be_tuned(expansion):
    pytest.importorskip("optuna")
    result = tune(ESNClassifier(expansion), *spike_trains(30), n_trials=3, random_state=0)
    assert (result.trials["failure"] == "").all()
    assert result.best_estimator.score(*spike_trains(30, seed=1)) > 0.85


def test_an_ensemble_redraws_layers_that_have_seeds():
    deep = DeepReservoir([Reservoir(8, random_state=1), Reservoir(5, random_state=2)])
    model = ESNClassifier(deep, n_estimators=3, random_state=0).fit(*spike_trains(20))
    biases = {layer.bias_[0] for member in model.reservoirs_ for layer in member.reservoirs_}
    assert len(biases) == 6
    assert model.reservoir_.reservoirs_[0].random_state == 1


@pytest.mark.parametrize("liquid_first", [True, False])
def test_spike_counts_reach_a_liquid_in_a_stack_unscaled(liquid_first):
    X, y = spike_trains(20)
    layers = [LiquidStateMachine((3, 3)), Reservoir(5)][:: 1 if liquid_first else -1]
    model = ESNClassifier(DeepReservoir(layers), random_state=0).fit([10 * x for x in X], y)
    assert (model.input_offset_ == 0).all() == liquid_first


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones(9), r"to \[X\]"),
        ([1.0, 2.0], r"to \[X\]"),
        ([], "one or more"),
        ([np.ones((2, 3, 4))], r"X\[0\] has shape"),
    ],
)
def test_what_is_not_a_set_of_sequences_is_named(X, message):
    model = ESNClassifier(NVAR()).fit(np.eye(4), [0, 1, 0, 1])
    with pytest.raises(ValueError, match=message):
        model.predict(X)
