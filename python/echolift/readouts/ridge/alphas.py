"""The candidates for ridge's alpha."""

from typing import Any

import numpy as np

from ..._utils.params import check_real
from ..._utils.typing import Array


def alpha_grid(lowest: float, highest: float) -> Array:
    """Return two alphas per decade, from 10 ** `lowest` to 10 ** `highest`, both rounded up."""
    return 10 ** (np.arange(np.ceil(2 * lowest), np.ceil(2 * highest) + 1) / 2)


DEFAULT_ALPHAS = alpha_grid(-9, 4)


def check_factors(factors: Any, n_features: int | None = None) -> Array | None:
    """Return `penalty_factors` as an array, of length `n_features` if that is given."""
    if factors is None:
        return None
    values = np.asarray(factors, object)
    if values.ndim != 1:
        raise ValueError(
            f"penalty_factors must be a list of one number per feature; got shape {values.shape}"
        )
    # Zero is left out: dividing the columns by the factors' roots keeps one solver for all.
    checked = np.array(
        [check_real("penalty_factors", v, at_least=1e-30, at_most=1e30) for v in values]
    )
    if n_features not in (None, len(values)):
        raise ValueError(
            f"penalty_factors has {len(values)} values, but the readout has {n_features} features"
        )
    return checked


def is_choice(alphas: Array | None) -> bool:
    """Tell whether a readout's candidate alphas, of which None is all, leave one to be chosen."""
    return alphas is None or len(alphas) > 1


def check_alphas(alpha: Any, name: str = "alpha") -> Array:
    """Return a number, or a list of them, as an array of alphas."""
    if isinstance(alpha, float):
        return np.array([check_real(name, alpha, at_least=0)])
    values = list(alpha) if np.iterable(alpha) and not isinstance(alpha, str) else [alpha]
    if not values:
        raise ValueError(f"{name} must not be empty; got {name}={alpha!r}")
    return np.array([check_real(name, value, at_least=0) for value in values])
