"""A fit leaves its reservoir's radius to the compiled call that runs the states and solves."""

import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echolift import LMS, RLS, ESNRegressor, Reservoir, Ridge, datasets, spectral_radius
from echolift.base import Readout
from echolift.expansions.reservoir.topologies import TOPOLOGIES

X, y = datasets.narma(3000, order=2, random_state=0)


class Eager(Reservoir):
    """A subclass has its weights scaled as it is built."""

    def build(self, n_inputs, rng):
        super().build(n_inputs, rng)
        self.radius_ = spectral_radius(self.weights_)


@pytest.mark.parametrize("alpha", [1e-4, "auto"])
@pytest.mark.parametrize("n_rows", [30, 3000])
def test_the_radius_and_the_solution_come_from_one_call(alpha, n_rows):
    model, seen = ESNRegressor(Reservoir(60), Ridge(alpha), random_state=0), {}

    def watch(frame, event, function):
        if event.startswith("c_") and function.__name__ == "learn":
            seen[event] = spectral_radius(model.reservoir_.weights_)

    sys.setprofile(watch)
    try:
        model.fit(X[:n_rows], y[:n_rows])
    finally:
        sys.setprofile(None)
    assert seen["c_call"] > 1.5
    assert_allclose(seen["c_return"], 0.9)


def assert_as_if_scaled_first(settings, method="fit", **options):
    late, early = (
        getattr(ESNRegressor(kind(**settings), **options, random_state=3), method)(X, y)
        for kind in (Reservoir, Eager)
    )
    assert_array_equal(late.reservoir_.weights_.toarray(), early.reservoir_.weights_.toarray())
    assert late.reservoir_.weights_.dtype == early.reservoir_.weights_.dtype
    assert late.reservoir_.seed_ == early.reservoir_.seed_
    assert_array_equal(late.readout_.coef_, early.readout_.coef_)
    assert_array_equal(late.predict(X[:50]), early.predict(X[:50]))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("n_units", [12, 70])
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_every_wiring_is_as_if_scaled_first(topology, n_units, dtype):
    assert_as_if_scaled_first({"n_units": n_units, "topology": topology, "dtype": dtype})


@pytest.mark.parametrize(
    "options",
    [
        {"lags": 2},
        {"feedback_scaling": 0.1},
        {"input_noise": 0.01},
        {"readout": Ridge(1e-3, solver="cg")},
        {"readout": Ridge(1e-3, loss="huber")},
        {"readout": RLS()},
        {"method": "partial_fit"},
    ],
    ids=str,
)
def test_every_way_to_train_is_as_if_scaled_first(options):
    assert_as_if_scaled_first({"n_units": 40}, **options)


class TwoPasses(Readout):
    def learn_blocks(self, blocks, resume):
        def total(_):
            return sum(block.features.sum(axis=0) for block in blocks.read())

        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(total, range(2))
        self.set_weights((first + second)[None], np.zeros(1), blocks.target_shape)


def test_passes_that_begin_together_scale_the_weights_once():
    for _ in range(5):
        assert_as_if_scaled_first({"n_units": 500}, readout=TwoPasses())


def test_a_subclass_builds_on_scaled_weights():
    assert_allclose(ESNRegressor(Eager(40)).fit(X, y).reservoir_.radius_, 0.9)


def test_rows_that_teach_nothing_still_leave_the_weights_scaled():
    model = ESNRegressor(Reservoir(40), washout=20).partial_fit(X[:5], y[:5])
    assert_allclose(spectral_radius(model.reservoir_.weights_), 0.9)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"density": 0.001}, "density=0.001 left the 40 units without any loop"),
        ({"spectral_radius": 1e40, "dtype": "float32"}, "weights contains NaN or infinity"),
    ],
)
def test_weights_that_cannot_be_scaled_leave_the_model_as_it_was(settings, message):
    model = ESNRegressor(Reservoir(40), random_state=0).fit(X, y)
    model.reservoir.set_params(**settings)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    assert pickle.dumps(model) == before


def test_ctrl_c_stops_the_search_for_the_radius():
    model, seen = ESNRegressor(Reservoir(50_000), LMS(), random_state=0), []

    def interrupt():
        seen.append(model.reservoir_.weights_.data)
        signal.raise_signal(signal.SIGINT)

    def watch(frame, event, function):
        if event == "c_call" and function.__name__ == "next":
            sys.setprofile(None)
            threading.Timer(0.05, interrupt).start()

    sys.setprofile(watch)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:10], y[:10])
    assert np.abs(seen[0]).max() > 0.99  # so it was never scaled
    assert not hasattr(model, "reservoir_")
