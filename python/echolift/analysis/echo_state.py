"""Whether a reservoir forgets its start: by proof where one applies, and by trial."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from .._core import dynamics as core
from .._engine.passes import Batch, Layout
from .._engine.sequences import Sequences
from .._utils.params import make_rng
from .._utils.runtime import block_rows, progress_bar, row_slices
from .._utils.typing import Array, Seed
from .._utils.validation import as_block
from ..base import Expansion
from ..expansions.reservoir import Reservoir, spectral_radius
from ..expansions.reservoir.matrices import check_square
from .norms import rescaled_norm, spectral_norm
from .subjects import driven, fitted

_STEEPEST_SLOPE = {"tanh": 1.0, "identity": 1.0, "relu": 1.0, "sigmoid": 0.25}
# A bound of exactly 1, as for an orthogonal matrix, must not pass by rounding, even in float32.
_BELOW_ONE = 1 - 1e-6
_STARTS = 8
_TOLERANCES = {"float64": 1e-6, "float32": 1e-4}


@dataclass(frozen=True, eq=False)
class EchoStateReport:
    """What is known of a reservoir's echo state property. Print it for a summary.

    Attributes
    ----------
    spectral_radius : float or None
        That of W, if the expansion has one such matrix. Below 1 it proves nothing by itself.
    bounds : dict
        For each sufficient condition, the number that must be below 1.
    distances : ndarray or None
        At each step of the input, the largest gap in any feature between runs from different
        starts.
    converged_at : int or None
        The row from which that gap stays negligible, if it does.
    """

    spectral_radius: float | None
    bounds: dict[str, float]
    distances: Array | None = field(default=None, repr=False)
    converged_at: int | None = None

    @property
    def conditions(self) -> dict[str, bool]:
        """Whether each sufficient condition holds."""
        return {name: bound < _BELOW_ONE for name, bound in self.bounds.items()}

    @property
    def certified(self) -> bool:
        """Whether the property is proved for every input. False is no proof of the opposite."""
        return any(self.conditions.values())

    @property
    def converged(self) -> bool | None:
        """Whether the starts met on the given input, or None if there was none."""
        return None if self.distances is None else self.converged_at is not None

    def __str__(self) -> str:
        lines = [f"Echo state property: {'' if self.certified else 'not '}certified for all inputs"]
        if self.spectral_radius is not None:
            lines.append(f"  {'spectral_radius':<16}{self.spectral_radius:<10.4g}proves nothing")
        for name, holds in self.conditions.items():
            lines.append(f"  {name:<16}{self.bounds[name]:<10.4g}{'holds' if holds else 'fails'}")
        if self.converged:
            lines.append(f"On this input, {_STARTS} starts converge by row {self.converged_at}")
        elif self.distances is not None:
            lines.append(
                f"On this input, {_STARTS} starts do not converge: they end "
                f"{self.distances[-1]:.3g} apart"
            )
        return "\n".join(lines)


def echo_state_report(
    reservoir: Any, X: Any = None, *, random_state: Seed = None, verbose: bool = False
) -> EchoStateReport:
    """Test the sufficient conditions for the echo state property, and try it on `X`.

    Parameters
    ----------
    reservoir : Expansion or square matrix
        A temporal expansion, fitted or not. A matrix stands for a tanh reservoir with those weights
        and no bias.
    X : array-like of shape (n_steps, n_inputs), a list of them, or a 3-D array, default=None
        The input. The starts must converge within every sequence. None tests only the conditions.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the starts, and an unfitted reservoir that has no seed of its own.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    report : EchoStateReport
        The conditions that hold, and whether different starts converged.
    """
    if isinstance(reservoir, list | tuple) or hasattr(reservoir, "shape"):
        reservoir = Reservoir(weights=check_square(reservoir, "reservoir"), bias_scaling=0)
    if X is None:
        return EchoStateReport(*_bounds(fitted(reservoir, random_state)))
    expansion, inputs = driven(reservoir, X, random_state)
    dynamics = expansion.compile()
    starts = _starts(expansion, dynamics, make_rng(random_state))
    distances, tolerance = _distances(dynamics, starts, inputs, verbose)
    apart = np.flatnonzero(distances > tolerance)
    converged_at = None
    if not np.isin(inputs.offsets[1:] - 1, apart).any():
        sequence = np.searchsorted(inputs.offsets, apart, side="right") - 1
        converged_at = int((apart - inputs.offsets[sequence]).max(initial=-1)) + 1
    return EchoStateReport(*_bounds(expansion), distances, converged_at)


def _bounds(expansion: Expansion) -> tuple[float | None, dict[str, float]]:
    """Return the radius and the bounds. A leak only slows a contraction, so most ignore it."""
    if parts := expansion.parts():
        # No layer feeds an earlier one, so the whole forgets if each does.
        layers = (_bounds(layer)[1].values() for layer in parts)
        return None, {"worst_layer": max(min(bounds, default=np.inf) for bounds in layers)}
    if (recurrence := expansion.recurrence()) is None:
        return None, {"finite_memory": 0.0} if expansion.traits().finite_memory else {}
    weights, activation, leak = recurrence
    W = weights.astype(np.float64)
    norms = {"spectral_norm": spectral_norm(W), "absolute_radius": spectral_radius(abs(W))}
    # Each of those two is the norm under some rescaling, or a limit of such norms.
    norms["rescaled_norm"] = min(rescaled_norm(W), *norms.values())
    bounds = {name: _STEEPEST_SLOPE[activation] * norm for name, norm in norms.items()}
    if activation == "identity":
        kept = (1 - leak) * sparse.eye_array(W.shape[0])
        bounds["linear_radius"] = spectral_radius(kept + leak * W)
    return spectral_radius(W), bounds


def _advance(dynamics: core.Dynamics, starts: Array, inputs: Array) -> tuple[Array, Array]:
    """Run (start, step, input) values from the starts. Return the features and the last states."""
    count, n_steps, _ = inputs.shape
    rows = as_block(inputs.reshape(count * n_steps, -1), dynamics.dtype)
    batch = Batch(rows, np.arange(count + 1) * n_steps, starts, np.empty_like(starts))
    features = np.empty((len(rows), dynamics.n_features), dynamics.dtype)
    core.features(dynamics, batch, Layout(), None, None, features, None)
    return features.reshape(count, n_steps, -1), batch.finals


def _starts(expansion: Expansion, dynamics: core.Dynamics, rng: np.random.Generator) -> Array:
    """Return rest, and other states far from it."""
    starts = np.zeros((_STARTS, dynamics.state_size), dynamics.dtype)
    if expansion.traits().state_is_features:
        starts[:] = rng.uniform(-1, 1, starts.shape)
    else:
        # Not every array is a valid state of every expansion, but one that it reaches is.
        drive = rng.uniform(-3, 3, (_STARTS, 100, dynamics.n_inputs))
        starts = _advance(dynamics, starts, drive)[1]
    starts[0] = 0
    return starts


def _distances(
    dynamics: core.Dynamics, starts: Array, inputs: Sequences, verbose: bool
) -> tuple[Array, Array]:
    """Return the gap at each row, and the gap that is negligible beside that row's features."""
    gaps, sizes = np.empty((2, inputs.n_rows))
    size = block_rows(_STARTS * max(dynamics.n_features, dynamics.n_inputs))
    with (
        progress_bar(verbose, inputs.n_rows, "echo state") as progress,
        np.errstate(over="ignore", invalid="ignore"),
    ):
        for first, length in zip(inputs.offsets, np.diff(inputs.offsets), strict=False):
            states = starts
            for part in row_slices(length, size):
                rows = slice(first + part.start, first + part.stop)
                given = inputs.rows(rows.start, rows.stop, dynamics.dtype)
                shared = np.broadcast_to(given, (_STARTS, *given.shape))
                features, states = _advance(dynamics, states, shared)
                gaps[rows] = np.ptp(features, axis=0).max(axis=1)
                sizes[rows] = np.abs(features[0]).max(axis=1)
                progress.advance(len(given))
    gaps[np.isnan(gaps)] = np.inf
    # Large features round coarsely, but their size must not hide a gap that is real.
    rounding = 1000 * np.finfo(dynamics.dtype).eps * np.nan_to_num(sizes)
    return gaps, np.maximum(_TOLERANCES[dynamics.dtype.name], rounding)
