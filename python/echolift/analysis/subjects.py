"""What the measures are given: an expansion, fitted or not, which they must leave as it is."""

from typing import Any

import numpy as np

from .._engine.sequences import Sequences, check_sequences
from .._utils.typing import Array, Seed
from ..base import Expansion
from ..expansions.outside import as_expansion, new_expansion


def require_expansion(reservoir: object) -> Expansion:
    if not hasattr(reservoir, "transform") and not hasattr(reservoir, "step"):
        raise ValueError(
            f"reservoir must be a Reservoir or the like; got a {type(reservoir).__name__}. Pass a "
            "model's reservoir_, or Reservoir(weights=W) for a matrix"
        )
    return as_expansion(reservoir)


def fitted(reservoir: object, seed: Seed, X: Any = None) -> Expansion:
    """Return the expansion itself if it is fitted, or else a fitted copy, for `X` if given."""
    expansion = require_expansion(reservoir)
    if expansion.__sklearn_is_fitted__():
        return expansion
    expansion = new_expansion(expansion, None, seed)
    if X is None:
        expansion.prepare(expansion.traits().n_inputs)
        return expansion
    return expansion.fit(X)


def count_features(reservoir: object) -> int:
    """Return the number of features without drawing any weights."""
    expansion = require_expansion(reservoir)
    if expansion.__sklearn_is_fitted__():
        return expansion.n_features_out_
    return expansion.count_features(expansion.traits().n_inputs)


def driven(reservoir: object, X: Any, seed: Seed) -> tuple[Expansion, Sequences]:
    """Return a fitted expansion, and the checked sequences that are to drive it."""
    listed = isinstance(X, list | tuple) and len(X) > 0 and np.isscalar(X[0])
    if listed or len(getattr(X, "shape", ())) == 1:
        X = np.asarray(X)[:, None]
    expansion = fitted(reservoir, seed, X)
    return expansion, check_sequences(expansion, X, reset=False)


def dense(weights: Any) -> Array:
    return weights if isinstance(weights, np.ndarray) else weights.toarray()
