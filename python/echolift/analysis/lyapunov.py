"""Lyapunov exponents of a driven reservoir, or of a trained model that runs on its own outputs."""

from typing import Any, NamedTuple

import numpy as np

from .._core import dynamics as core
from .._core import lyapunov as twins
from .._engine.passes import Loop, Projection, feedback_route, overflow_error
from .._engine.sequences import Sequences, check_sequences
from .._utils.params import check_int, check_real
from .._utils.runtime import Progress, block_rows, progress_bar, require_memory, row_slices
from .._utils.typing import Array, Seed
from .subjects import driven

_FREE_STEPS = 100_000


class _System(NamedTuple):
    """A map whose point is a state, followed by the outputs that `feedback` routes into it."""

    dynamics: core.Dynamics
    start: Array
    feedback: tuple[Projection, Array] | None = None


def lyapunov_exponent(
    reservoir: Any,
    X: Any = None,
    *,
    k: int | None = None,
    n_steps: int | None = None,
    washout: int | None = None,
    dt: float = 1.0,
    random_state: Seed = None,
    verbose: bool = False,
) -> Any:
    """Return the mean rate at which nearby states part: negative if stable, positive if chaotic.

    It is minus infinity if a perturbation vanishes altogether, as in a delay line.

    Parameters
    ----------
    reservoir : Expansion or ESNRegressor
        A temporal expansion, fitted or not, or a trained model.
    X : array-like of shape (n_steps, n_inputs), a list of them, or a 3-D array, default=None
        The input, with each sequence starting from rest. Without it, a trained model runs freely
        from the end of training, as in `generate`.
    k : int, default=None
        The number of exponents. None is the largest alone.
    n_steps : int, default=None
        The length of a free run. None is 100,000.
    washout : int, default=None
        The steps at the start of each sequence that do not count. None is a tenth of them.
    dt : float, default=1.0
        The time between steps. The result is per unit of time.
    random_state : int, Generator, RandomState or None, default=None
        Seeds an unfitted reservoir that has no seed of its own.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    exponent : float or ndarray of shape (k,)
        The largest exponent or, given `k`, the `k` largest.
    """
    count = 1 if k is None else check_int("k", k, at_least=1)
    dt = check_real("dt", dt, above=0)
    if X is not None and n_steps is not None:
        raise ValueError(f"n_steps is for a free run, without X; got n_steps={n_steps!r} and X")
    if hasattr(reservoir, "__echolift_loop__"):
        system, inputs = _trained(reservoir, X, n_steps)
    elif X is None:
        raise ValueError(
            "X is needed to drive a reservoir; only a trained ESNRegressor runs freely"
        )
    else:
        expansion, inputs = driven(reservoir, X, random_state)
        dynamics = expansion.for_perturbations(open_loop=True).compile()
        system = _System(dynamics, np.zeros(dynamics.state_size))

    size = len(system.start)
    if count > size:
        raise ValueError(f"the system has only {size} exponents; got k={k}")
    require_memory(16 * count * size, f"following {count:,} directions", "lower k")
    lengths = np.diff(inputs.offsets)
    skips = lengths // 10 if washout is None else lengths * 0 + check_int("washout", washout)
    if (skips >= lengths).any():
        raise ValueError(f"washout={washout} leaves nothing of a run of {lengths.min()} steps")

    growth = np.zeros(count)
    with progress_bar(verbose, inputs.n_rows, "lyapunov") as progress:
        for start, length, skip in zip(inputs.offsets, lengths, skips, strict=False):
            spans = range(start, start + skip), range(start + skip, start + length)
            growth += _growth(system, count, inputs, spans, progress)
    exponents = np.sort(growth)[::-1] / ((lengths - skips).sum() * dt)
    return float(exponents[0]) if k is None else exponents


def _trained(model: Any, X: Any, n_steps: int | None) -> tuple[_System, Sequences]:
    loop: Loop = model.__echolift_loop__(driven=X is not None)
    dynamics = loop.dynamics
    start, n_outputs = np.r_[loop.state, loop.output], len(loop.output)
    if X is not None:
        inputs = check_sequences(model, X, reset=False)
        if dynamics.n_inputs == inputs.n_columns:
            return _System(dynamics, loop.state), inputs
    elif n_outputs != model.n_features_in_:
        raise ValueError(
            f"a free run turns outputs into inputs, but the model has {n_outputs} outputs and "
            f"{model.n_features_in_} inputs; give X"
        )
    else:
        steps = _FREE_STEPS if n_steps is None else check_int("n_steps", n_steps, at_least=1)
        inputs = Sequences([np.empty((steps, 0))])
    route = feedback_route(inputs.n_columns, dynamics.n_inputs, n_outputs)
    return _System(dynamics, start, (loop.projection, route)), inputs


def _growth(
    system: _System, count: int, inputs: Sequences, spans: tuple[range, range], progress: Progress
) -> Array:
    """Follow an orbit and its twins over both spans; return the log of the growth in the second."""
    dynamics, start, feedback = system
    sizes = [np.linalg.norm(part) or 1.0 for part in np.split(start, [dynamics.state_size])]
    orbits = start.astype(dynamics.dtype), np.zeros((count, len(start))), np.array(sizes)
    for span in spans:
        growth = np.zeros(count)
        for part in row_slices(len(span), block_rows(inputs.n_columns)):
            rows = inputs.rows(span.start + part.start, span.start + part.stop, dynamics.dtype)
            with progress.part(len(rows)) as report:
                done = twins.follow(dynamics, rows, feedback, *orbits, growth, report)
            if done < len(rows):
                raise overflow_error("states", span.start + part.start + done)
    return growth
