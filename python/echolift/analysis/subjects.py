"""What the measures are given: an expansion, fitted or not, which they must leave as it is."""

from typing import Any

import numpy as np

from .._engine.sequences import Sequences, check_sequences
from .._utils.typing import Array, Seed
from ..base import Expansion, new_expansion
from ..expansions.deep import input_layers
from ..expansions.reservoir import Reservoir


def require_expansion(reservoir: object) -> Expansion:
    if not isinstance(reservoir, Expansion):
        raise ValueError(
            f"reservoir must be a Reservoir or the like; got a {type(reservoir).__name__}. Pass a "
            "model's reservoir_, or Reservoir(weights=W) for a matrix"
        )
    return reservoir


def fitted(reservoir: object, seed: Seed, X: Any = None) -> Expansion:
    """Return the expansion itself if it is fitted, or else a fitted copy, for `X` if given."""
    expansion = require_expansion(reservoir)
    if expansion.__sklearn_is_fitted__():
        return expansion
    expansion = new_expansion(expansion, Reservoir(), seed)
    return expansion.fit(np.zeros((1, _implied_inputs(expansion))) if X is None else X)


def count_features(reservoir: object) -> int:
    """Return the number of features without drawing any weights."""
    expansion = require_expansion(reservoir)
    if expansion.__sklearn_is_fitted__():
        return expansion.n_features_out_
    return expansion.count_features(_implied_inputs(expansion))


def driven(reservoir: object, X: Any, seed: Seed) -> tuple[Expansion, Sequences]:
    """Return a fitted expansion, and the checked sequences that are to drive it."""
    listed = isinstance(X, list | tuple) and len(X) > 0 and np.isscalar(X[0])
    if listed or len(getattr(X, "shape", ())) == 1:
        X = np.asarray(X)[:, None]
    expansion = fitted(reservoir, seed, X)
    return expansion, check_sequences(expansion, X, reset=False)


def dense(weights: Any) -> Array:
    return weights if isinstance(weights, np.ndarray) else weights.toarray()


def _implied_inputs(expansion: Expansion) -> int:
    return max(map(_inputs_of_layer, input_layers(expansion)))


def _inputs_of_layer(layer: Expansion) -> int:
    weights: Any = getattr(layer, "input_weights", None)
    if weights is not None:
        return int(np.shape(weights)[1]) if np.ndim(weights) == 2 else 1
    return int(np.size(getattr(layer, "input_scaling", 1)))
