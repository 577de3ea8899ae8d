"""Extreme learning machines: random features and a linear readout."""

from typing import Any

import numpy as np

from ..._utils.docstrings import documented_like
from ..._utils.params import check_choice, check_int
from ..._utils.typing import Array, Seed
from ...expansions.elm import ACTIVATIONS, ELMFeatures
from ...expansions.layer import DEFAULT_UNITS
from .base import LayerClassifier, LayerModel, LayerRegressor
from .validation import breadth_range, size_range


class _ELM(LayerModel):
    _features_class = ELMFeatures
    features_: ELMFeatures

    def __init__(
        self,
        n_units: int | None = None,
        *,
        activation: str = "tanh",
        input_scaling: float | str = "auto",
        include_input: bool = False,
        readout: Any = None,
        standardize: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _most_units(self, n_rows: int) -> int:
        return check_int(
            "n_units", DEFAULT_UNITS if self.n_units is None else self.n_units, at_least=1
        )

    def _search_space(self, n_rows: int) -> dict[str, Any]:
        own = check_choice("activation", self.activation, ACTIVATIONS)
        return {
            "n_units": size_range(self._most_units(n_rows)),
            "activation": list(dict.fromkeys([own, "tanh", "relu"])),
            "include_input": [False, True],
        } | breadth_range("input_scaling", self.input_scaling)

    def _place(self, X: Any, y: Array, weights: Array | None, rng: np.random.Generator) -> None:
        self.features_.set_params(n_units=self._most_units(len(y))).draw()
        if self.input_scaling == "auto" and self.standardize:
            self._tune(X, y, weights, rng)

    def _grow(self, X: Any, y: Array, weights: Array | None, n_units: int) -> None:
        if self.n_units is None:
            self.features_.set_params(n_units=n_units).draw()


@documented_like(ELMFeatures)
class ELMRegressor(_ELM, LayerRegressor):
    """An extreme learning machine, `W_out f(W x + b) + c`, for one or many outputs.

    Parameters
    ----------
    n_units : int or None, default=None
        The number of hidden units. None is 500, or up to 3,000 for a table of over 4,000 rows that
        500 would serve badly. It grows only with a ridge readout and `input_scaling="auto"`.
    input_scaling : float or "auto", default="auto"
        The standard deviation of `w . x` for standardised rows. "auto" is chosen by
        cross-validation on the training rows, or is 1 without `standardize`.
    readout : Readout or scikit-learn estimator, default=None
        None is `Ridge()`.

    Attributes
    ----------
    features_ : ELMFeatures
        The fitted layer, which takes standardised rows.
    readout_ : Readout
        The fitted readout.

    Examples
    --------
    >>> import numpy as np
    >>> import echolift as el
    >>> X = np.linspace(-3, 3, 100)[:, None]
    >>> y = np.sin(X[:, 0])
    >>> el.ELMRegressor(20, random_state=0).fit(X, y).score(X, y) > 0.99
    True
    """


@documented_like(ELMRegressor)
class ELMClassifier(_ELM, LayerClassifier):
    """An extreme learning machine with one output per class.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.double_moon(300, random_state=0)
    >>> el.ELMClassifier(30, random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """
