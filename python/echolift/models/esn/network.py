"""A fitted echo state network: its parts, and how it runs."""

from __future__ import annotations

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.exceptions import NotFittedError

from ..._core import checks, fingerprint
from ..._core import dynamics as core
from ..._core import expansions as compiled
from ..._engine.passes import Layout, Loop, Pass, Projection, Settling, choose_start
from ..._engine.sequences import Sequences
from ..._utils.runtime import one_blas_thread, progress_bar
from ..._utils.scaling import ColumnScaler
from ..._utils.typing import Array, Seed
from ..._utils.validation import as_block
from ...base import Expansion, Readout
from ...base.expansion import Compile
from ...expansions.nvar import NVAR
from ..parts import Composite
from .training import OUTPUT_ACTIVATIONS, Position, hold_last

# A start is watched for this many steps, or for as many leak times.
_SETTLING_STEPS, _MOST_SETTLING_STEPS = 100, 5000


class Compiled(NamedTuple):
    """What runs need of a reservoir, with its lags, its feedback and the units of its inputs."""

    dynamics: core.Dynamics
    padded_rows: int  # the first rows, whose lags reach back before the start
    settling_steps: int


# Each is kept with the fingerprint of its parts, so that a change to any of them is seen.
_COMPILED: WeakKeyDictionary[Expansion, tuple[int, Compiled]] = WeakKeyDictionary()


class Start(NamedTuple):
    """Where runs begin."""

    dynamics: core.Dynamics
    states: Array | None  # one per sequence, or None for rest
    outputs: Array  # the first to be fed back
    warm: bool  # whether that is the end of training
    watched: int  # the steps for which the outputs are held in range, if the start proves wrong


class EchoStateNetwork(Composite):
    """What `ESNRegressor`, its trainer and its streams all work on."""

    reservoir: Any
    readout: Any
    washout: int
    include_input: bool
    square_states: bool
    feedback_scaling: float
    feedback_weights: Any
    lags: int
    standardize: bool | str
    input_noise: Any
    output_activation: str
    initial_state: str
    random_state: Seed
    verbose: bool

    reservoir_: Expansion
    readout_: Readout
    feedback_weights_: Array | None
    lags_: int
    scaler_: ColumnScaler  # of the inputs, and then of the outputs if they are fed back
    position_: Position
    output_activation_: str
    squared_: bool
    n_direct_: int
    n_features_in_: int
    # A range is the lows above the highs, or None if it is not known.
    input_range_: Array | None
    target_range_: Array | None
    # Of the targets, to tell whether they have a trend. It is optional in a file of any version.
    drift_sums_: Array | None = None
    predicted_columns_: Array | None  # the input whose next value each target is
    latest_rows_: Array | None  # of X and y, if the readout is checked by closed runs
    kept_: list[Any] | None  # the first batches, for as long as they may change `scaler_`

    _shapes = {
        "n_features_in_": "inputs",
        "position_.state": ("state",),
        "position_.target": ("targets",),
        "feedback_weights_": ("units", "targets"),
        "position_.noisy": ("state",),
        "input_range_": (2, "inputs"),
        "target_range_": (2, "targets"),
        "drift_sums_": (3, "targets"),
        "predicted_columns_": ("targets",),
        "latest_rows_": ("latest", "columns"),
    }

    @property
    def state_(self) -> Array:
        """The state at the end of training."""
        return self.position_.state

    @property
    def _feeds_back(self) -> bool:
        return len(self.scaler_.mean) > self.n_features_in_

    @property
    def _washout(self) -> int:
        """Rows whose lags reach back before the start are never learnt."""
        return max(self.washout, self.lags_ + self.reservoir_.traits().padded_rows)

    def _require_trained(self) -> None:
        self._require_fitted()
        if not self.readout_.__sklearn_is_fitted__():
            raise NotFittedError(
                f"no row after washout={self.washout} has had a target yet; give partial_fit more"
            )

    def _compiled(self) -> Compiled:
        reservoir = self.reservoir_
        mark = fingerprint.of((reservoir, self.feedback_weights_, self.lags_, self.scaler_.table))
        if mark is not None and (kept := _COMPILED.get(reservoir)) and kept[0] == mark:
            return kept[1]
        recurrence = reservoir.recurrence()
        steps = min(_SETTLING_STEPS / (recurrence.leak if recurrence else 1), _MOST_SETTLING_STEPS)
        padded_rows = self.lags_ + reservoir.traits().padded_rows
        found = Compiled(self._dynamics_of(reservoir.compile), padded_rows, int(steps))
        if mark is not None and not found.dynamics.calls_python:  # which would keep its key alive
            _COMPILED[reservoir] = mark, found
        return found

    def _dynamics(self) -> core.Dynamics:
        return self._compiled().dynamics

    def _dynamics_of(self, compile_reservoir: Compile) -> core.Dynamics:
        n = len(self.scaler_.mean)
        dynamics = compile_reservoir(self.feedback_weights_)
        if self.lags_:
            delays = NVAR(self.lags_, degree=1, dtype=dynamics.dtype)
            delays.prepare(n)
            layers = [(delays.compile(), False, True, False), (dynamics, True, True, True)]
            dynamics = compiled.layered(n, layers)
        dynamics.set_units(self.scaler_.mean, self.scaler_.scale)
        return dynamics

    def _rough_dynamics(self) -> core.Dynamics | None:
        """Return the dynamics in float32, unless they are so already, or cannot be."""
        rounded, scaler = self.reservoir_.in_single_precision(), self.scaler_
        resolved = (np.abs(scaler.mean) < 100 * scaler.scale).all()
        return self._dynamics_of(rounded.compile) if rounded and resolved else None

    def _layout(self) -> Layout:
        return Layout(self.squared_, self.n_direct_)

    def _projection(self, dtype: Any, readout: Readout | None = None) -> Projection:
        readout = readout or self.readout_
        return readout.projection(self._layout(), self.output_activation_, dtype)

    def _rest(self) -> Position:
        """Return the start of a training sequence."""
        state, n_targets = self.state_, len(self.position_.target)
        return Position(np.zeros(len(state), state.dtype), self._rest_target(n_targets))

    def _rest_target(self, n_targets: int) -> Array:
        """Return what is fed back at rest, which is zero once scaled."""
        fed = self.scaler_.mean[self.n_features_in_ :]
        return fed.copy() if len(fed) else np.zeros(n_targets)

    def _start(self, choice: Any, n_sequences: int) -> Start:
        """Resolve an `initial_state`, of which None is the constructor's."""
        choice, watched = self.initial_state if choice is None else choice, 0
        parts = self._compiled()
        if isinstance(choice, str) and choice == "auto":
            # A model that has learnt many sequences has learnt to start as they do.
            choice, watched = "zero" if self.position_.sequence else "last", self._watched(parts)
        states, warm = choose_start(choice, self.state_, n_sequences)
        outputs = (self.position_ if warm else self._rest()).target
        return Start(parts.dynamics, states, outputs, warm, watched)

    def _watched(self, parts: Compiled) -> int:
        if self.target_range_ is None or not self.readout_.__sklearn_is_fitted__():
            return 0
        # A readout of many sequences has learnt all that follows the washout.
        steps = 0 if self.position_.sequence else parts.settling_steps
        return max(steps, self.washout, parts.padded_rows)

    def _settling(self) -> Settling | None:
        if not (steps := self._watched(self._compiled())):
            return None
        low, high = as_block(self.target_range_)
        weights, intercept, tolerance = np.empty((len(low), 0)), low, (high - low) / 10
        if cautious := self.readout_.cautious_weights():
            weights, intercept, tolerance = cautious[0], cautious[1], 4 * cautious[2]
        limits = steps, low, high, tolerance
        return Settling(*limits, as_block(weights), intercept, self.output_activation_)

    def _outputs(self, inputs: Sequences, start: Start) -> Array:
        dynamics = start.dynamics
        out = np.empty((inputs.n_rows, len(start.outputs)), dynamics.dtype)
        projection, known = self._projection(out.dtype), self.target_range_
        settling = self._settling() if start.watched and self._feeds_back else None
        with progress_bar(self.verbose, inputs.n_rows, "predict") as progress:
            Pass(dynamics, start.states, progress).all_outputs(
                inputs, projection, out, start.outputs, None, settling
            )
        if settling or known is None:
            return out
        # Settling goes step by step, so it waits for a start that may need it.
        if not checks.starts_within(out, inputs.offsets, start.watched, known):
            first = out[rows := inputs.first_rows(start.watched)]
            heads, run = inputs.heads(start.watched), Pass(dynamics, start.states)
            run.all_outputs(heads, projection, first, settling=self._settling())
            out[rows] = first
        return out

    def _features(self, inputs: Sequences, start: Start) -> Array:
        rows, outputs = inputs, self._outputs(inputs, start)
        if self._feeds_back:
            fed = hold_last(outputs, inputs.offsets, start.outputs, start.outputs)[0]
            joined = np.hstack([inputs.rows(0, inputs.n_rows), fed])
            rows = Sequences(np.split(joined, inputs.offsets[1:-1]))
        features = Pass(start.dynamics, start.states).all_features(rows, self._layout())
        if start.watched and self.readout_.is_linear:
            # Where an output was held in range, the features move just enough to give it.
            first = self._replaced_rows(rows, outputs, start)
            weights, intercept = self.readout_.linear_weights()
            with np.errstate(all="ignore"):
                wanted = OUTPUT_ACTIVATIONS[self.output_activation_][0](outputs[first])
            with one_blas_thread():  # Its products round differently on more.
                gaps = wanted - features[first] @ weights.T - intercept
                held = np.isfinite(gaps).all(axis=1)
                features[first[held]] += gaps[held] @ np.linalg.pinv(weights).T
        return features

    def _replaced_rows(self, rows: Sequences, outputs: Array, start: Start) -> Array:
        """Return the first rows whose outputs are not the readout's own, given all their inputs."""
        own = np.empty_like(outputs[first := rows.first_rows(start.watched)])
        run = Pass(start.dynamics, start.states)
        run.all_outputs(rows.heads(start.watched), self._projection(own.dtype), own)
        return first[(own != outputs[first]).any(axis=1)]

    def _predict(self, inputs: Sequences, initial_state: Any) -> Array:
        out = self._outputs(inputs, self._start(initial_state, len(inputs)))
        return out if self.readout_.target_shape else out[:, 0]

    def _check_state(self) -> None:
        dynamics, state, readout = self._dynamics(), self.state_, self.readout_
        n, n_targets = self.n_features_in_, len(self.position_.target)
        if state.shape != (dynamics.state_size,) or state.dtype != dynamics.dtype:
            raise ValueError(f"the state, of shape {state.shape}, does not suit the reservoir")
        if self.latest_rows_ is not None and self.latest_rows_.shape[1] != n + n_targets:
            raise ValueError("latest_rows_ must have the columns of X and of y")
        if not dynamics.n_inputs == len(self.scaler_.mean) == n + n_targets * self._feeds_back:
            raise ValueError(f"the reservoir does not take n_features_in_={n} inputs")
        fed = self.predicted_columns_
        if fed is not None and not (fed.dtype.kind == "i" and set(fed) <= set(range(n))):
            raise ValueError("predicted_columns_ must be columns of X")
        expected = (n_targets, self._layout().width(dynamics.n_features))
        fitted = readout.__sklearn_is_fitted__()
        if fitted and (readout.n_targets, readout.n_features_in_) != expected:
            raise ValueError(f"the readout's weights do not have the shape {expected}")

    def __echolift_start__(self) -> tuple[Array, Array, Settling | None]:
        """Return how `predict` begins: its state, any fed outputs, and their limits."""
        start = self._start(None, 1)
        state = np.zeros_like(self.state_) if start.states is None else start.states[0]
        fed = start.outputs if self._feeds_back else np.empty(0)
        return state, fed, self._settling() if start.watched else None

    def __echolift_loop__(self, *, driven: bool) -> Loop:
        self._require_trained()
        reservoir = self.reservoir_.for_perturbations(open_loop=driven and not self._feeds_back)
        position = self._rest() if driven else self.position_
        projection = self._projection(np.float64)
        dynamics = self._dynamics_of(reservoir.compile)
        return Loop(dynamics, projection, position.state, position.target)
