"""A fitted echo state network: its parts, and how it runs."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from ..._core import dynamics as core
from ..._engine.passes import Layout, Loop, Pass, Projection, choose_start
from ..._engine.sequences import Sequences
from ..._utils.estimator import Estimator
from ..._utils.runtime import progress_bar
from ..._utils.typing import Array, Seed
from ...base import Expansion, Readout
from .training import Position


class EchoStateNetwork(Estimator):
    """What `ESNRegressor`, its trainer and its streams all work on."""

    reservoir: Any
    readout: Any
    washout: int
    include_input: bool
    square_states: bool
    feedback_scaling: float
    feedback_weights: Any
    input_noise: Any
    output_activation: str
    initial_state: str
    random_state: Seed
    verbose: bool

    reservoir_: Expansion
    readout_: Readout
    feedback_weights_: Array | None
    position_: Position
    output_activation_: str
    squared_: bool
    n_direct_: int
    n_features_in_: int
    # A range is the lows above the highs, or None if it is not known.
    input_range_: Array | None
    target_range_: Array | None
    predicted_columns_: Array | None  # the input whose next value each target is

    _shapes = {
        "n_features_in_": "inputs",
        "reservoir_.n_features_in_": "inputs",
        "position_.state": ("state",),
        "position_.target": ("targets",),
        "feedback_weights_": ("units", "targets"),
        "position_.noisy": ("state",),
        "input_range_": (2, "inputs"),
        "target_range_": (2, "targets"),
        "predicted_columns_": ("targets",),
    }

    @property
    def state_(self) -> Array:
        """The state at the end of training."""
        return self.position_.state

    def _require_trained(self) -> None:
        self._require_fitted()
        if not self.readout_.__sklearn_is_fitted__():
            raise NotFittedError(
                f"no row after washout={self.washout} has had a target yet; give partial_fit more"
            )

    def _dynamics(self) -> core.Dynamics:
        return self.reservoir_.compile(self.feedback_weights_)

    def _layout(self) -> Layout:
        return Layout(self.squared_, self.n_direct_)

    def _projection(self, dtype: Any) -> Projection:
        return self.readout_.projection(self._layout(), self.output_activation_, dtype)

    def _predict(self, inputs: Sequences, initial_state: Any) -> Array:
        choice = self.initial_state if initial_state is None else initial_state
        dynamics = self._dynamics()
        initial, warm = choose_start(choice, self.state_, len(inputs), dynamics)
        last = self.position_.target if warm else None
        out = np.empty((inputs.n_rows, len(self.position_.target)), dynamics.dtype)
        with progress_bar(self.verbose, inputs.n_rows, "predict") as progress:
            run = Pass(dynamics, initial, progress)
            run.all_outputs(inputs, self._projection(dynamics.dtype), out, last)
        return out if self.readout_.target_shape else out[:, 0]

    def _check_state(self) -> None:
        dynamics, state, readout = self._dynamics(), self.state_, self.readout_
        if state.shape != (dynamics.state_size,) or state.dtype != dynamics.dtype:
            raise ValueError(f"the state, of shape {state.shape}, does not suit the reservoir")
        if (fed := self.predicted_columns_) is not None and not (
            fed.dtype.kind == "i" and set(fed) <= set(range(self.n_features_in_))
        ):
            raise ValueError("predicted_columns_ must be columns of X")
        expected = (len(self.position_.target), self._layout().width(dynamics.n_features))
        if (
            readout.__sklearn_is_fitted__()
            and (readout.n_targets, readout.n_features_in_) != expected
        ):
            raise ValueError(f"the readout's weights do not have the shape {expected}")

    def __echolift_loop__(self) -> Loop:
        self._require_trained()
        projection, output = self._projection(np.float64), self.position_.target
        return Loop(self.reservoir_, self.feedback_weights_, projection, self.state_, output)
