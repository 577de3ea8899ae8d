"""Checks an automatic readout by closed runs, for a network whose outputs can come back to it.

No alpha steadies some runs, and a large one costs much accuracy. What does is a penalty on the
outputs' response to noise on the inputs, which is what training with such noise would bring.
"""

import copy
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..._engine.passes import Pass, Projection, feedback_route
from ..._engine.sequences import Sequences
from ..._utils.typing import Array
from ...base import Readout
from ...readouts.ridge import Ridge
from .free_run import ClosedLoop, Starts, is_predictable, last_output
from .network import EchoStateNetwork
from .training import hold_last

# Most runs that fail do so at once, so they are made in stages.
_STAGES = (50, 300, 1500)
_RUNS, _PROBED_ROWS = 8, 800
# These are in spans of the targets.
_NOISES = 10.0 ** np.arange(-5, -1.9, 0.5)
_NUDGE = 1e-3  # Each run starts off the attractor by this much, and must come back.
_PROBE = 1e-3  # the noise whose effect is measured
_MARGIN = 0.25  # beyond their range
_LEAST_MOTION = 0.2  # in the last stage
# These are shares of the variance: one step ahead, and in a simulation.
_WORST_ERROR, _FINE_ERROR = 1e-2, 1e-4


def latest_rows(model: EchoStateNetwork, inputs: Sequences, targets: Sequences) -> Array | None:
    """Return the rows of X and y that the check needs after these, or None if there is none."""
    readout = model.readout_
    automatic = isinstance(readout, Ridge) and isinstance(readout.alpha, str) and readout.has_path
    if not (automatic and (_is_autonomous(model) or model._feeds_back)):
        return None
    rows = np.hstack([inputs[-_PROBED_ROWS:], targets[-_PROBED_ROWS:]])
    earlier = rows[:0] if model.latest_rows_ is None else model.latest_rows_
    return np.vstack([earlier, rows])[-_PROBED_ROWS:].copy()


def _is_autonomous(model: EchoStateNetwork) -> bool:
    columns = model.predicted_columns_
    return columns is not None and len(columns) == model.n_features_in_


def steadied(model: EchoStateNetwork) -> Readout:
    """Return the readout with any penalty that its runs need."""
    readout = model.readout_
    if (
        model.latest_rows_ is None
        or model.target_range_ is None
        or not isinstance(readout, Ridge)
        or not readout.folds_
    ):
        return readout
    model = copy.copy(model)
    model.verbose = False
    if not _is_autonomous(model):
        return _best_in_simulation(model, readout)
    return _first_that_stays(model, readout) if is_predictable(model) else readout


def _best_in_simulation(model: EchoStateNetwork, readout: Ridge) -> Ridge:
    """Simulate the latest rows from their inputs, after a quarter of them has set the state."""
    (rows, targets), dynamics = _forced(model), model._dynamics()
    cut, inputs = len(rows) // 4 + 1, rows[:, : model.n_features_in_]
    if cut >= len(rows):
        return readout
    start = Pass(dynamics).final_states(Sequences([rows[:cut]]))
    variances = np.maximum(targets.var(axis=0), 1e-300)

    def error(own: Ridge) -> float:
        out = np.empty(targets[cut:].shape, dynamics.dtype)
        route = feedback_route(inputs.shape[1], dynamics, out.shape[1])
        Pass(dynamics, start).all_outputs(
            Sequences([inputs[cut:]]), _projection(model, own), out, targets[cut - 1], route
        )
        with np.errstate(all="ignore"):
            return float(np.nan_to_num(np.mean((out - targets[cut:]) ** 2 / variances), nan=np.inf))

    if error(readout) < _FINE_ERROR:
        return readout
    changes = _responses(model, range(model.n_features_in_, rows.shape[1]))
    noises = np.r_[_NOISES[::2], 0.03, 0.1, 1]
    return min([readout, *(readout.ignoring(changes * noise) for noise in noises)], key=error)


def _first_that_stays(model: EchoStateNetwork, readout: Ridge) -> Ridge:
    runs = _TrialRuns(model)
    if runs.stay(readout):
        return readout
    changes = _responses(model, range(len(model.scaler_.mean)))
    # The least penalty that passes may fail in a longer run, so the next one is taken.
    for ladder in (readout.ignoring(changes * noise) for noise in _NOISES), _with_alphas(readout):
        for (passed, _), (also, candidate) in pairwise((runs.stay(own), own) for own in ladder):
            if passed and also:
                return candidate
    return readout


def _with_alphas(readout: Ridge) -> Iterator[Ridge]:
    """Yield copies with ever larger alphas, as long as they still predict one step well."""
    alphas, scores = readout.alphas_, readout.scores_
    if alphas is not None and scores is not None:
        for alpha in alphas[(alphas >= readout.shared_alpha()) & (scores <= _WORST_ERROR)][::2]:
            other = copy.copy(readout)
            other.settle(alpha)
            yield other


def _projection(model: EchoStateNetwork, readout: Readout) -> Projection:
    return readout.projection(model._layout(), model.output_activation_, model.state_.dtype)


def _forced(model: EchoStateNetwork) -> tuple[Array, Array]:
    """Return the latest inputs of the dynamics in training, and the targets without their gaps."""
    assert model.latest_rows_ is not None
    inputs, targets = np.hsplit(model.latest_rows_, [model.n_features_in_])
    rest = model._rest().target
    fed, last = hold_last(targets, np.array([0, len(targets)]), rest, rest)
    return np.hstack([inputs, fed]) if model._feeds_back else inputs, np.vstack([fed[1:], last])


def _responses(model: EchoStateNetwork, columns: range) -> Array:
    """Return the changes to the features per span of noise on these inputs of the dynamics."""
    rows = _forced(model)[0]
    return responses(model, rows, np.ptp(rows, axis=0) * np.isin(range(rows.shape[1]), columns))


def responses(model: EchoStateNetwork, rows: Array, sizes: Array, share: float = _PROBE) -> Array:
    """Return the features' response to noise of these sizes, scaled up from a share of it."""
    dynamics = model._dynamics()
    noise = share * sizes * np.random.default_rng(0).standard_normal(rows.shape)
    clean, noisy = (
        Pass(dynamics).all_features(Sequences([own]), model._layout())
        for own in (rows, rows + noise)
    )
    return (noisy - clean).astype(float) / share


class _TrialRuns:
    def __init__(self, model: EchoStateNetwork) -> None:
        assert model.target_range_ is not None
        self._low, self._high = model.target_range_
        self._loop = ClosedLoop(model, has_inputs=False)
        self._span: Array = self._high - self._low
        nudges = np.random.default_rng(0).uniform(-_NUDGE, _NUDGE, (_RUNS, len(self._span)))
        states = np.tile(model.state_, (_RUNS, 1))
        self._starts = Starts(states, last_output(model) + nudges * self._span)

    def stay(self, readout: Readout) -> bool:
        projection = _projection(self._loop.model, readout)
        low, high = self._low - _MARGIN * self._span, self._high + _MARGIN * self._span
        for n_steps in _STAGES:
            runs = self._loop.run(self._starts, [np.empty((n_steps, 0))] * _RUNS, projection)
            if not ((runs >= low) & (runs <= high)).all():
                return False
        motion = np.ptp(runs[:, len(runs[0]) // 2 :], axis=1)
        return bool((motion >= _LEAST_MOTION * self._span).any(axis=1).all())
