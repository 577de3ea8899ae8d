"""A layer of random units."""

from typing import Any

import numpy as np

from .._core import hidden_layer
from .._utils.docstrings import ROWS, USUAL, documented_like
from .._utils.estimator import all_or_nothing
from .._utils.params import check_bool, check_choice, check_int, check_real, make_rng
from .._utils.runtime import require_memory
from .._utils.typing import Array, Seed
from .._utils.validation import as_block, check_rows
from .layer import LayerFeatures

ACTIVATIONS = ("tanh", "sigmoid", "relu", "identity")


@documented_like(USUAL)
class ELMFeatures(LayerFeatures):
    """The hidden layer of an extreme learning machine: `f(W x + b)`, with random, fixed W and b.

    The weights do not depend on the data, and suit columns of about unit variance.

    Parameters
    ----------
    n_units : int, default=500
        The number of hidden units.
    activation : {"tanh", "sigmoid", "relu", "identity"}, default="tanh"
        The activation function of the hidden units.
    input_scaling : float or "auto", default="auto"
        The standard deviation of `w . x` for standardised rows. Here "auto" is 1.
    include_input : bool, default=False
        Whether to append the inputs to the features, as direct links to the readout.

    Attributes
    ----------
    input_weights_ : ndarray of shape (n_units, n_features)
        The weights W.
    bias_ : ndarray of shape (n_units,)
        The biases b.
    input_scaling_ : float
        The scale in use.

    Examples
    --------
    >>> import echolift as el
    >>> X, _ = el.datasets.xor()
    >>> el.ELMFeatures(10, random_state=0).fit_transform(X).shape
    (4, 10)
    """

    _shapes = {"input_weights_": ("k", "d"), "bias_": ("k",), "n_features_in_": "d"}

    def __init__(
        self,
        n_units: int = 500,
        *,
        activation: str = "tanh",
        input_scaling: float | str = "auto",
        include_input: bool = False,
        random_state: Seed = None,
    ) -> None:
        self._keep_parameters(locals())

    def draw(self) -> None:
        """Draw the weights for `n_features_in_` columns. Models call this in place of `fit`."""
        k, d = check_int("n_units", self.n_units, at_least=1), self.n_features_in_
        require_memory(24 * k * (d + 8), f"n_units={k} on {d:,} columns", "use fewer units")
        check_choice("activation", self.activation, ACTIVATIONS)
        check_bool("include_input", self.include_input)
        self.input_scaling_ = 1.0
        if isinstance(self.input_scaling, str):
            check_choice("input_scaling", self.input_scaling, ["auto"])
        else:
            self.input_scaling_ = check_real(
                "input_scaling", self.input_scaling, above=0, at_most=1e100
            )
        rng = make_rng(self.random_state)
        self.input_weights_ = rng.normal(0, self.input_scaling_ / np.sqrt(d), (k, d))
        self.bias_ = rng.normal(0, _bias_spread(self.input_scaling_), k)

    @all_or_nothing
    @documented_like(ROWS)
    def fit(self, X: Any, y: Any = None) -> "ELMFeatures":
        """Draw weights for the number of columns of `X`."""
        check_rows(self, X, reset=True)
        self.draw()
        return self

    @documented_like(ROWS)
    def partial_fit(self, X: Any, y: Any = None) -> "ELMFeatures":
        """Draw the weights on the first call. Later calls only check `X`."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        check_rows(self, X, reset=False)
        return self

    @property
    def n_placed(self) -> int:
        return len(self.bias_)

    @property
    def _n_features_out(self) -> int:
        return self.n_placed + self.n_features_in_ * bool(self.include_input)

    def _broader(self, factor: float) -> tuple[Array, Array]:
        if factor == 1:
            return self.input_weights_, self.bias_
        ratio = _bias_spread(self.input_scaling_ / factor) / _bias_spread(self.input_scaling_)
        return self.input_weights_ / factor, self.bias_ * ratio

    def broaden(self, factor: float) -> None:
        self.input_weights_, self.bias_ = self._broader(factor)
        self.input_scaling_ /= factor

    def compile(
        self, factor: float = 1.0, units: slice | Array = slice(None)
    ) -> hidden_layer.Layer:
        weights, bias = (as_block(values[units]) for values in self._broader(factor))
        return hidden_layer.projection(weights, bias, self.activation, bool(self.include_input))


def _bias_spread(input_scaling: float) -> float:
    """Steep units must switch all over the data. Gentle ones need a bias to be nonlinear."""
    return max(input_scaling, 1.0)
