"""Reports closed runs that diverge, stray from the training range, or freeze."""

import numpy as np

from ..._core import checks
from ..._utils.runtime import warn
from ..._utils.typing import Array
from .network import EchoStateNetwork

# These are in spans of the training targets, beyond their range.
MARGIN = 0.25  # A run on the attractor stays within this.
_FAR = 10  # A trend or an input may take a sound run anywhere short of this.
_STILL, _FROZEN_STEPS = 1e-4, 50  # A frozen run moves by this share of a span in its last steps.
_ADVICE = "Raise input_noise or alpha, or use tune, with objective='free_run' for generate"


class DivergenceWarning(RuntimeWarning, UserWarning):
    """A free run has left the range of its training data, or has frozen."""


def report_autonomous(model: EchoStateNetwork, runs: Array, seen: Array) -> None:
    """Warn of the worst fault of runs without inputs, which go on from the rows `seen`."""
    known = model.target_range_
    if known is not None and checks.stay_and_move(runs, known, MARGIN, _FROZEN_STEPS, _STILL):
        return
    if report_divergence(runs, known, seen) or known is None:
        return
    if not _report_freezing(model, runs, known):
        report_straying(runs, known, seen)


def report_divergence(runs: Array, known: Array | None, seen: Array) -> bool:
    """Warn of the first step far outside the `known` lows and highs, and make overflows NaN."""
    if known is None:  # as for a model that began in a stream
        known = np.outer([-10, 10], np.maximum(np.abs(seen).max(axis=0), 1))
    if checks.stay_and_move(runs, known, _FAR, 0, 0.0):
        return False
    lost = ~(_spans_beyond(runs, known, seen) <= _FAR)
    if not lost.any():
        return False
    spoiled = np.logical_or.accumulate(~np.isfinite(runs).all(axis=2), axis=1)
    runs[spoiled] = np.nan
    first, which = _first_of(lost.max(axis=1))
    gap = f", and is NaN from step {spoiled[first].argmax()}" if spoiled[first].any() else ""
    what = f"{which} diverged at step {lost[first].argmax()}, far outside the training range{gap}"
    warn(f"{what}. {_ADVICE}", DivergenceWarning)
    return True


def report_straying(runs: Array, known: Array, seen: Array) -> None:
    """Warn of the first step at which a finite run leaves the margin, unless it follows a trend."""
    if checks.stay_and_move(runs, known, MARGIN, 0, 0.0):
        return
    beyond = _spans_beyond(runs, known, seen)
    strays = np.array([run.max() > MARGIN and not _is_trend(run) for run in beyond])
    if strays.any():
        first, which = _first_of(strays)
        step, worst = (beyond[first] > MARGIN).argmax(), beyond[first].max()
        what = f"{which} left the training range at step {step}, by up to {worst:.0%} of its width"
        warn(f"{what}. {_ADVICE}", DivergenceWarning)


def _spans_beyond(runs: Array, known: Array, seen: Array) -> Array:
    """Return how far each step is outside the range in its worst column; inside is negative."""
    low, high = np.minimum(known[0], seen.min(axis=0)), np.maximum(known[1], seen.max(axis=0))
    span = np.where(high > low, high - low, np.maximum(np.abs(high), 1))
    with np.errstate(over="ignore", invalid="ignore"):
        return (np.maximum(low - runs, runs - high) / span).max(axis=2)


def _is_trend(beyond: Array) -> bool:
    """A trend goes further out in each third of a run, by amounts of a like size."""
    if len(beyond) < 3:
        return True
    gains = np.diff([third.max() for third in np.array_split(beyond, 3)])
    return bool(gains.min() > gains.max() / 4 > 0)


def _first_of(faulty: Array) -> tuple[int, str]:
    """Return the first run with a fault, and its name in a message."""
    first, count = int(faulty.argmax()), int(faulty.sum())
    return first, f"free run {first}, the first of {count}," if len(faulty) > 1 else "the free run"


def is_predictable(model: EchoStateNetwork) -> bool:
    """Tell whether the targets follow a law. Otherwise noise moved them, which a run lacks."""
    known, cautious = model.target_range_, model.readout_.cautious_weights()
    return known is not None and (not cautious or (cautious[2] <= np.ptp(known, axis=0) / 20).all())


def _report_freezing(model: EchoStateNetwork, runs: Array, known: Array) -> bool:
    still = _STILL * np.ptp(known, axis=0)
    if runs.shape[1] < 2 * _FROZEN_STEPS or not still.any():
        return False
    for i in np.flatnonzero((np.ptp(runs[:, -_FROZEN_STEPS:], axis=1) <= still).all(axis=1)):
        end = runs[i, -1]
        outside = ((end < known[0] - 1000 * still) | (end > known[1] + 1000 * still)).any()
        # A system may come to rest, as its record then shows.
        moved = (np.abs(end - model.position_.target) > 100 * still).any()
        if outside or (moved and is_predictable(model)):
            moving = np.flatnonzero((np.abs(runs[i] - end) > still).any(axis=1))
            which = f"free run {i}" if len(runs) > 1 else "the free run"
            message = f"{which} froze at step {moving.max(initial=-1) + 1}, on a fixed point. "
            warn(message + _ADVICE, DivergenceWarning)
            return True
    return False
