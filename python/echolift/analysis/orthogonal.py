"""The two orthogonalisation rules of Farkaš, Bosák and Gergeľ."""

from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._core import numerics
from .._utils.params import check_choice, check_int, check_real
from .._utils.runtime import progress_bar, require_memory, warn
from .._utils.typing import Array
from ..expansions.reservoir.matrices import check_square
from .subjects import dense

_STEPS = {"og": 100, "on": 30}


def orthogonalize(
    weights: Any,
    method: str = "og",
    *,
    n_steps: int | None = None,
    learning_rate: float | None = None,
    verbose: bool = False,
) -> Array:
    """Return a dense copy of `weights` whose columns are nearer to orthogonal.

    That lengthens a reservoir's memory. Use the result as `Reservoir(weights=...)`.

    The two rules are those of Farkaš, Bosák and Gergeľ.

    Parameters
    ----------
    weights : dense or sparse matrix of shape (n_units, n_units)
        The recurrent weights, with no zero column.
    method : {"og", "on"}, default="og"
        "og" turns the columns and about keeps their lengths. "on" also draws the lengths, and so
        the spectral radius, towards 1.
    n_steps : int, default=None
        The number of gradient steps. None is 100 for "og" and 30 for "on".
    learning_rate : float, default=None
        For "og", None is 0.04 times each column's squared length, which suits any scale. For "on"
        it is 0.07, and any rate shrinks by a tenth at each step.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    weights : ndarray of shape (n_units, n_units)
        The new weights.
    """
    method = check_choice("method", method, _STEPS)
    n_steps = _STEPS[method] if n_steps is None else check_int("n_steps", n_steps)
    rate = None if learning_rate is None else check_real("learning_rate", learning_rate, above=0)
    W = check_square(weights, "weights")
    n = W.shape[0]
    require_memory(48 * n * n, f"orthogonalising {n:,} units", "use topology='orthogonal'")
    W = dense(W)
    if not (filled := W.any(axis=0)).all():
        raise ValueError(
            f"column {np.argmin(filled)} of weights is zero, so it has no direction to turn"
        )
    with (
        progress_bar(verbose, n_steps, "orthogonalize", "step") as progress,
        progress.part(n_steps) as report,
    ):
        W, done, stretch = numerics.orthogonalize(W, method == "on", n_steps, rate, report)
        if done < n_steps:
            raise ValueError(
                f"the {method!r} rule diverged at step {done + 1} with "
                f"learning_rate={learning_rate!r}; lower it, or scale the weights to a "
                "spectral norm of about 2"
            )
    # An OG step is at right angles to its column, so too long a step stays finite.
    if method == "og" and rate is not None and stretch > 2:
        warn(
            f"the 'og' rule overshot with learning_rate={learning_rate!r}, and made the "
            f"weights {stretch:.3g} times as large; lower it, or leave it as None",
            ConvergenceWarning,
        )
    return W
