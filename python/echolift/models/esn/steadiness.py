"""Checks an automatic alpha by free runs, for a network whose targets are its next inputs."""

import copy

import numpy as np

from ..._engine.passes import Projection
from ..._utils.typing import Array
from ...base import Readout
from .free_run import ClosedLoop, Starts, is_predictable, last_output
from .network import EchoStateNetwork

# Most alphas that fail do so at once, so the runs are made in stages.
_STAGES = (50, 250, 1200)
_RUNS = 8
_NUDGE = 1e-3  # of a span; each run starts off the attractor by this much, and must come back
_MARGIN = 0.25  # spans beyond the targets' range
_LEAST_MOTION = 0.2  # spans, in the last stage
_WORST_ERROR = 1e-2  # A candidate leaves at most this share of the variance, one step ahead.


def with_steady_alpha(model: EchoStateNetwork) -> Readout:
    """Return the readout with the least candidate alpha whose runs stay, or else as it is."""
    readout, columns = model.readout_, model.predicted_columns_
    alphas, scores = getattr(readout, "alphas_", None), getattr(readout, "scores_", None)
    closed = columns is not None and len(columns) == model.n_features_in_
    if not closed or alphas is None or readout.statistics_ is None or not is_predictable(model):
        return readout
    chosen = np.min(readout.alpha_)
    candidates = alphas[(alphas > chosen) & (scores <= _WORST_ERROR)]
    if not len(candidates):
        return readout
    runs = _TrialRuns(model)
    if runs.stay(own := model._projection(runs.dtype)):
        return readout
    for alpha, coef, intercept in zip(candidates, *readout.path(candidates), strict=True):
        weights = np.ascontiguousarray(np.atleast_2d(coef), runs.dtype)
        if runs.stay(own._replace(weights=weights, intercept=np.array(intercept, runs.dtype, ndmin=1))):
            readout = copy.copy(readout)
            readout.settle(alpha)
            break
    return readout


class _TrialRuns:
    def __init__(self, model: EchoStateNetwork) -> None:
        assert model.target_range_ is not None
        self._loop = ClosedLoop(copy.copy(model).set_params(verbose=False), has_inputs=False)
        self.dtype, (self._low, self._high) = self._loop.dynamics.dtype, model.target_range_
        self._span: Array = self._high - self._low
        nudges = np.random.default_rng(0).uniform(-_NUDGE, _NUDGE, (_RUNS, len(self._span)))
        states = np.tile(model.state_, (_RUNS, 1))
        self._starts = Starts(states, last_output(model) + nudges * self._span)

    def stay(self, projection: Projection) -> bool:
        low, high = self._low - _MARGIN * self._span, self._high + _MARGIN * self._span
        for n_steps in _STAGES:
            runs = self._loop.run(self._starts, [np.empty((n_steps, 0))] * _RUNS, projection)
            if not ((runs >= low) & (runs <= high)).all():
                return False
        motion = np.ptp(runs[:, len(runs[0]) // 2 :], axis=1)
        return bool((motion >= _LEAST_MOTION * self._span).any(axis=1).all())
