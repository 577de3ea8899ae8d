"""Checks an automatic readout by free runs, for a network whose targets are its next inputs.

No alpha steadies some runs, and a large one costs much accuracy. What does is a penalty on the
outputs' response to noise on the inputs, which is what training with such noise would bring.
"""

import copy
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..._engine.passes import Pass
from ..._engine.sequences import Sequences
from ..._utils.typing import Array
from ...base import Readout
from ...readouts.ridge import Ridge
from .free_run import ClosedLoop, Starts, is_predictable, last_output
from .network import EchoStateNetwork

# Most runs that fail do so at once, so they are made in stages.
_STAGES = (50, 300, 1500)
_RUNS, _PROBED_ROWS = 8, 800
# These are in spans of the targets.
_NOISES = 10.0 ** np.arange(-5, -1.9, 0.5)
_NUDGE = 1e-3  # Each run starts off the attractor by this much, and must come back.
_PROBE = 1e-3  # the noise whose effect is measured
_MARGIN = 0.25  # beyond their range
_LEAST_MOTION = 0.2  # in the last stage
_WORST_ERROR = 1e-2  # as a share of the variance, one step ahead


def latest_rows(model: EchoStateNetwork, inputs: Sequences) -> Array | None:
    """Return the rows that the check needs once it has seen these, or None if there is none."""
    columns, readout = model.predicted_columns_, model.readout_
    automatic = isinstance(readout, Ridge) and isinstance(readout.alpha, str) and readout.has_path
    closed = columns is not None and len(columns) == model.n_features_in_
    if not (closed and automatic):
        return None
    rows = inputs.rows(max(inputs.n_rows - _PROBED_ROWS, 0), inputs.n_rows)
    earlier = rows[:0] if model.latest_rows_ is None else model.latest_rows_
    return np.vstack([earlier, rows])[-_PROBED_ROWS:].copy()


def steadied(model: EchoStateNetwork) -> Readout:
    """Return the readout with the least penalty whose runs stay, or else as it is."""
    readout = model.readout_
    if model.latest_rows_ is None or not isinstance(readout, Ridge) or not is_predictable(model):
        return readout
    runs = _TrialRuns(model)
    if runs.stay(readout):
        return readout
    responses = runs.responses()
    # The least penalty that passes may fail in a longer run, so the next one is taken.
    for ladder in (readout.ignoring(responses * noise) for noise in _NOISES), _with_alphas(readout):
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


class _TrialRuns:
    def __init__(self, model: EchoStateNetwork) -> None:
        assert model.target_range_ is not None
        self._low, self._high = model.target_range_
        self._model = model = copy.copy(model)
        model.verbose = False
        self._loop = ClosedLoop(model, has_inputs=False)
        self._span: Array = self._high - self._low
        self._rng = np.random.default_rng(0)
        nudges = self._rng.uniform(-_NUDGE, _NUDGE, (_RUNS, len(self._span)))
        states = np.tile(model.state_, (_RUNS, 1))
        self._starts = Starts(states, last_output(model) + nudges * self._span)

    def stay(self, readout: Readout) -> bool:
        model = self._model
        projection = readout.projection(
            model._layout(), model.output_activation_, model.state_.dtype
        )
        low, high = self._low - _MARGIN * self._span, self._high + _MARGIN * self._span
        for n_steps in _STAGES:
            runs = self._loop.run(self._starts, [np.empty((n_steps, 0))] * _RUNS, projection)
            if not ((runs >= low) & (runs <= high)).all():
                return False
        motion = np.ptp(runs[:, len(runs[0]) // 2 :], axis=1)
        return bool((motion >= _LEAST_MOTION * self._span).any(axis=1).all())

    def responses(self) -> Array:
        """Return the changes to the features per span of noise on the latest training inputs."""
        model, loop = self._model, self._loop
        assert model.latest_rows_ is not None
        rows = model.latest_rows_[:, loop.fed]
        noise = _PROBE * self._span * self._rng.standard_normal(rows.shape)
        clean, noisy = (
            Pass(loop.dynamics).all_features(Sequences([loop.fed_with(own)]), model._layout())
            for own in (rows, rows + noise)
        )
        return (noisy - clean).astype(float) / _PROBE
