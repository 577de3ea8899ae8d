"""The search for ridge penalties, on a grid of powers of ten."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...._core.panels import is_clearly_lower
from ...._utils.typing import Array
from ....base import Readout
from ....readouts.ridge.alphas import is_choice
from .network import Weights
from .trial import ReadoutTrial

Point = tuple[float, float]  # the exponents of the alphas for the lags and for the features

_LOWEST, _HIGHEST = -12.0, 3.0
_STARTS: list[Point] = [(0, 2), (-2, 0), (-2, -2), (-5, -5), (-8, -8)]
# A gain outside this range would cost the final fit its precision, and change little.
_LEAST_GAP, _MOST_GAP = -2, 10


class ScoredFit(NamedTuple):
    errors: Array  # in each series and stretch of the held-out rows
    n_held: int
    alpha: float  # for the lags, per training row
    gain: float  # the factor on the features under which that alpha serves for them too
    weights: list[Weights]  # one for each fold

    def beats(self, other: ScoredFit | None, caution: float) -> bool:
        """Tell whether the error is lower by more than `caution` times what chance would give."""
        return other is None or is_clearly_lower(self.errors, other.errors, self.n_held, caution)


def searches_alpha(readout: Readout) -> bool:
    if not readout.has_path or not readout.fit_intercept:
        return False
    return is_choice(readout.candidate_alphas())


def fit_readout(
    trial: ReadoutTrial, readout: Readout, hint: ScoredFit | None, use_states: bool
) -> ScoredFit | None:
    """Return the best readout that the user's settings allow, if there is any."""
    if not searches_alpha(readout):
        weights = trial.learn(readout, gain := float(use_states))
        return ScoredFit(trial.errors(weights), trial.n_held, 1, gain, weights)
    if (alphas := readout.candidate_alphas()) is None:
        return _search(trial, hint, use_states)
    results = (_ridge(trial, a, a if use_states else np.inf) for a in alphas / trial.n_rows)
    return min(filter(None, results), key=lambda fitted: fitted.errors.sum(), default=None)


def _ridge(trial: ReadoutTrial, lags: float, states: float) -> ScoredFit | None:
    if (weights := trial.ridge(lags, states)) is None:
        return None
    gain = 1.0 if lags == states else float(np.sqrt(lags / states))
    return ScoredFit(trial.errors(weights), trial.n_held, lags, gain, weights)


def _search(trial: ReadoutTrial, hint: ScoredFit | None, use_states: bool) -> ScoredFit | None:
    """Walk downhill from the best of a few distant starts and the `hint`.

    A weaker penalty is the riskier one, so it has to win by more than the noise.
    """
    tried: set[Point] = set()
    best: ScoredFit | None = None
    here: Point = (0, 0)

    def visit(point: Point) -> bool:
        nonlocal best, here
        lags, states = point = point if use_states else (point[0], point[0])
        inside = min(point) >= _LOWEST and max(point) <= _HIGHEST
        if point in tried or not (inside and _LEAST_GAP <= states - lags <= _MOST_GAP):
            return False
        tried.add(point)
        fitted = _ridge(trial, 10.0**lags, 10.0**states if use_states else np.inf)
        weaker = lags < here[0] or states < here[1]
        if fitted is None or not fitted.beats(best, weaker):
            return False
        best, here = fitted, point
        return True

    for start in _STARTS:
        visit(start)
    if hint is not None:
        visit((round(np.log10(hint.alpha)), round(np.log10(hint.alpha / (hint.gain or 1) ** 2))))
    moved = True
    while moved:
        moved = False
        for lags, states in ((1, 1), (-1, -1), (0, 1), (0, -1), (1, 0), (-1, 0)):
            while visit((here[0] + lags, here[1] + states)):
                moved = True
    return best
