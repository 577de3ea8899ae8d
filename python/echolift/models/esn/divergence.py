"""Reports closed runs that diverge, stray from the training range, or freeze."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._core import checks
from ..._utils.runtime import warn
from ..._utils.typing import Array
from ...readouts.ridge import Ridge
from .network import EchoStateNetwork

# These are in spans of the training targets.
MARGIN = 0.25  # A run on the attractor goes no further beyond their range.
_FAR = 10  # A trend or an input may take a sound run anywhere short of this.
_TREND = 0.2  # A target that drifts by this much over the record may go on doing so.
_STILL, _FROZEN_STEPS = 1e-4, 50  # A frozen run moves by this share of a span in its last steps.
FINE_ERROR = 1e-4  # a share of the variance that leaves no room for noise
_ADVICE = "Raise input_noise or alpha, or use tune, with objective='free_run' for generate"


class DivergenceWarning(RuntimeWarning, UserWarning):
    """A free run has left the range of its training data, or has frozen."""


class TargetSummary(NamedTuple):
    """What the training targets say about where a run may go."""

    range: Array | None  # the lows above the highs
    sums: Array | None  # as `checks.drift_sums` gives them, or None if a trend is not known
    last: Array
    networks: Sequence[EchoStateNetwork]

    @classmethod
    def of(cls, model: EchoStateNetwork) -> "TargetSummary":
        return cls(model.target_range_, model.drift_sums_, model.position_.target, [model])


def report_autonomous(runs: Array, summary: TargetSummary, pasts: Sequence[Array]) -> None:
    """Warn of the worst fault of runs without inputs, each of which goes on from some rows."""
    known = summary.range
    if known is not None and checks.stay_and_move(runs, known, MARGIN, _FROZEN_STEPS, _STILL):
        return
    if report_divergence(runs, known, np.array([past[-1] for past in pasts])) or known is None:
        return
    fault = _freezing(runs, known, summary, pasts) or _straying(runs, known, summary.sums, pasts)
    if fault:
        warn(f"{fault}. {_ADVICE}", DivergenceWarning)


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


def _straying(runs: Array, known: Array, sums: Array | None, pasts: Sequence[Array]) -> str | None:
    """Name the first step at which a run leaves the margin, other than along the record's trend."""
    if sums is None:
        return None
    drifts = _drifts(sums, known)
    beyond = np.array(
        [_spans_beyond(run, known, past, drifts) for run, past in zip(runs, pasts, strict=True)]
    )
    if not (strays := beyond.max(axis=1) > MARGIN).any():
        return None
    first, which = _first_of(strays)
    step, worst = (beyond[first] > MARGIN).argmax(), beyond[first].max()
    return f"{which} left the training range at step {step}, by up to {worst:.0%} of its width"


def _drifts(sums: Array, known: Array) -> Array:
    """Return the rise of each target's line of best fit over the record, in spans."""
    count, total, moment = sums
    with np.errstate(all="ignore"):
        return 12 * (moment - total * (count - 1) / 2) / (count**2 - 1) / np.ptp(known, axis=0)


def _spans_beyond(runs: Array, known: Array, seen: Array, drifts: Array | int = 0) -> Array:
    """Return how far each step is outside both ranges in its worst column; inside is negative."""
    low, high = np.minimum(known[0], seen.min(axis=0)), np.maximum(known[1], seen.max(axis=0))
    span = np.where(high > low, high - low, np.maximum(np.abs(high), 1))
    low, high = np.where(drifts < -_TREND, -np.inf, low), np.where(drifts > _TREND, np.inf, high)
    with np.errstate(over="ignore", invalid="ignore"):
        return (np.maximum(low - runs, runs - high) / span).max(axis=-1)


def _first_of(faulty: Array) -> tuple[int, str]:
    """Return the first run with a fault, and its name in a message."""
    first, count = int(faulty.argmax()), int(faulty.sum())
    return first, f"free run {first}, the first of {count}," if len(faulty) > 1 else "the free run"


def is_predictable(model: EchoStateNetwork) -> bool:
    """Tell whether the targets follow a law. Otherwise noise moved them, which a run lacks."""
    known, readout = model.target_range_, model.readout_
    if known is None:
        return False
    scores = readout.scores_ if isinstance(readout, Ridge) else None
    if scores is not None and scores.min() <= FINE_ERROR:
        return True
    cautious = readout.cautious_weights()
    return not cautious or bool((cautious[2] <= np.ptp(known, axis=0) / 20).all())


def _freezing(
    runs: Array, known: Array, summary: TargetSummary, pasts: Sequence[Array]
) -> str | None:
    still = _STILL * np.ptp(known, axis=0)
    if runs.shape[1] < 2 * _FROZEN_STEPS or not still.any():
        return None
    frozen = (np.ptp(runs[:, -_FROZEN_STEPS:], axis=1) <= still).all(axis=1)
    for i in np.flatnonzero(frozen).tolist():
        end = runs[i, -1]
        outside = ((end < known[0] - 1000 * still) | (end > known[1] + 1000 * still)).any()
        # A system may come to rest, as its record or the run's history then shows.
        moved = (np.abs(end - [summary.last, pasts[i][-1]]) > 100 * still).any(axis=1).all()
        if outside or (moved and all(map(is_predictable, summary.networks))):
            moving = np.flatnonzero((np.abs(runs[i] - end) > still).any(axis=1))
            which = f"free run {i}" if len(runs) > 1 else "the free run"
            return f"{which} froze at step {moving.max(initial=-1) + 1}, on a fixed point"
    return None
