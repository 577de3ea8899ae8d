"""Checks an automatic readout by closed runs, for a network whose outputs can come back to it.

No alpha steadies some runs, and a large one costs much accuracy. What does is a penalty on the
outputs' response to noise on the inputs, which is what training with such noise would bring.
"""

import copy
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from ..._engine.passes import Pass, feedback_route
from ..._engine.sequences import Sequences
from ..._utils.typing import Array
from ...base import Readout
from ...readouts.ridge import Ridge
from .divergence import FINE_ERROR, MARGIN, is_predictable
from .free_run import ClosedLoop, Starts, last_output
from .network import EchoStateNetwork
from .training import hold_last

# Most runs that fail do so at once, so they are made in stages.
_STAGES = (50, 300, 1500, 6000)
_RUNS, _PROBED_ROWS = 8, 800
# These are in spans of the targets.
_NOISES = 10.0 ** np.arange(-5, -1.9, 0.5)
_NUDGE = 1e-3  # Each run starts off the attractor by this much, and must come back.
_PROBE = 1e-3  # the noise whose effect is measured
_CLOSE = 0.05  # Runs that go no further beyond their range are spared the last stage.
_LEAST_MOTION = 0.2  # in the last stage
_WORST_ERROR = 1e-2  # one step ahead, as a share of the variance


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
    known = model.latest_rows_ is not None and model.target_range_ is not None
    if not (known and isinstance(readout, Ridge) and readout.folds_):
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
        route = feedback_route(inputs.shape[1], dynamics.n_inputs, out.shape[1])
        run, projection = Pass(dynamics, start), model._projection(out.dtype, own)
        run.all_outputs(Sequences([inputs[cut:]]), projection, out, targets[cut - 1], route)
        with np.errstate(all="ignore"):
            return float(np.nan_to_num(np.mean((out - targets[cut:]) ** 2 / variances), nan=np.inf))

    if error(readout) < FINE_ERROR:
        return readout
    changes = _responses(model, range(model.n_features_in_, rows.shape[1]))
    noises = np.r_[_NOISES[::2], 0.03, 0.1, 1]
    return min([readout, *(readout.ignoring(changes * noise) for noise in noises)], key=error)


def _first_that_stays(model: EchoStateNetwork, readout: Ridge) -> Ridge:
    stays = _stability_test(model)
    if stays(readout):
        return readout
    best = readout
    # The least penalty that passes may fail in a longer run, so the next one is taken.
    for ladder in _with_noises(model, readout), _with_alphas(readout):
        for (passed, _), (also, candidate) in pairwise((stays(own), own) for own in ladder):
            if passed and also:
                return candidate
            if also and best is readout:
                best = candidate
    return best


def _with_noises(model: EchoStateNetwork, readout: Ridge) -> Iterator[Ridge]:
    """Yield copies that ignore ever more noise. A larger alpha then shortens their rare strays."""
    changes = _responses(model, range(len(model.scaler_.mean)))
    for noise in _NOISES:
        yield readout.ignoring(changes * noise)
    for factor in 10, 30:
        yield readout.with_alpha(factor * readout.shared_alpha()).ignoring(changes * _NOISES[-1])


def _with_alphas(readout: Ridge) -> Iterator[Ridge]:
    """Yield copies with ever larger alphas, as long as they still predict one step well."""
    alphas, scores = readout.alphas_, readout.scores_
    if alphas is not None and scores is not None:
        for alpha in alphas[(alphas >= readout.shared_alpha()) & (scores <= _WORST_ERROR)][::2]:
            yield readout.with_alpha(alpha)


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


def _stability_test(model: EchoStateNetwork) -> Callable[[Readout], bool]:
    """Return a test of whether a readout's free runs stay in range, and keep moving."""
    assert model.target_range_ is not None
    (low, high), loop = model.target_range_, ClosedLoop(model, has_inputs=False)
    span = high - low
    nudges = np.random.default_rng(0).uniform(-_NUDGE, _NUDGE, (_RUNS, len(span)))
    starts = Starts(np.tile(model.state_, (_RUNS, 1)), last_output(model) + nudges * span)

    def stays(readout: Readout) -> bool:
        projection = model._projection(model.state_.dtype, readout)
        for n_steps in _STAGES:
            runs = loop.run(starts, [np.empty((n_steps, 0))] * _RUNS, projection)
            beyond = np.maximum(low - runs.min(axis=(0, 1)), runs.max(axis=(0, 1)) - high)
            if not (beyond <= MARGIN * span).all():
                return False
            if n_steps == _STAGES[-2] and (beyond <= _CLOSE * span).all():
                break
        motion = np.ptp(runs[:, len(runs[0]) // 2 :], axis=1)
        return bool((motion >= _LEAST_MOTION * span).any(axis=1).all())

    return stays
