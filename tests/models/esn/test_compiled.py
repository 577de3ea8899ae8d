"""A network is compiled once, and again after any change to its parts."""

import copy
import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import echolift as el
from echolift._core import fingerprint

X, Y = el.datasets.narma(300, order=2, random_state=0)


def fitted(reservoir=None, **settings):
    reservoir = el.Reservoir(40) if reservoir is None else reservoir
    return el.ESNRegressor(reservoir, el.Ridge(1e-2), random_state=0, **settings).fit(100 * X, Y)


def nudge(values):
    values.flat[-1] += 0.01


CHANGES = {
    "a weight": lambda model: nudge(model.reservoir_.weights_.data),
    "an input weight": lambda model: nudge(model.reservoir_.input_weights_),
    "a bias": lambda model: nudge(model.reservoir_.bias_),
    "a feedback weight": lambda model: nudge(model.feedback_weights_),
    "a unit": lambda model: nudge(model.scaler_.mean),
    "a readout weight": lambda model: nudge(model.readout_.coef_),
    "the leak": lambda model: model.reservoir_.set_params(leak_rate=0.99),
    "the activation": lambda model: model.reservoir_.set_params(activation="identity"),
    "the matrix": lambda model: setattr(model.reservoir_, "weights_", np.eye(40) / 2),
}


@pytest.mark.filterwarnings("ignore::echolift.DivergenceWarning")
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_in_place_is_seen(change):
    model = fitted(feedback_scaling=0.01)
    before = model.predict(100 * X, "zero")
    change(model)
    after = model.predict(100 * X, "zero")
    assert (after != before).any()
    assert_array_equal(after, copy.deepcopy(model).predict(100 * X, "zero"))


def test_a_change_within_a_layer_is_seen():
    model = fitted(el.DeepReservoir([el.Reservoir(20), el.Reservoir(20)]))
    before = model.predict(X, "zero")
    nudge(model.reservoir_.reservoirs_[1].bias_)
    assert (model.predict(X, "zero") != before).all()


@pytest.mark.parametrize(("n_units", "dtype"), [(40, np.float32), (np.int64(40), np.dtype("f4"))])
def test_an_unchanged_network_is_compiled_once(n_units, dtype):
    model = fitted(el.Reservoir(n_units, dtype=dtype), lags=2)
    assert model._dynamics() is model._dynamics()


@pytest.mark.parametrize(
    "reservoir", [el.Reservoir(9), el.Reservoir(9, activation=np.tanh), el.KMeans(3)]
)
def test_a_model_that_has_run_can_be_freed(reservoir):
    model = fitted(reservoir)
    model.predict(X)
    part = weakref.ref(model.reservoir_)
    del model
    gc.collect()
    assert part() is None


@pytest.mark.parametrize("size", [1, 7, 32, 33, 100])
def test_every_bit_of_an_array_counts(rng, size):
    for values in np.zeros(size, np.uint8), rng.integers(256, size=size, dtype=np.uint8):
        found = {fingerprint.of(values), fingerprint.of(values.copy())}
        for byte, bit in np.ndindex(size, 8):
            changed = values.copy()
            changed[byte] ^= 1 << bit
            found.add(fingerprint.of(changed))
        assert len(found) == 1 + 8 * size


def test_like_values_differ_and_hidden_ones_have_no_fingerprint():
    values = [-1, -2, 1, True, 1.0, None, "1", [1], [[1]], [1, []], np.zeros(2), np.zeros((2, 1))]
    assert len({fingerprint.of(value) for value in values} - {None}) == len(values)
    cycle = []
    cycle.append(cycle)
    for hidden in len, np.zeros(4)[::2], np.zeros(2, object), cycle, [object()]:
        assert fingerprint.of(hidden) is None
