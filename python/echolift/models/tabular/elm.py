"""Extreme learning machines: random features and a linear readout."""

from typing import Any

import numpy as np

from ..._utils.params import check_int
from ..._utils.typing import Array, Seed
from ...expansions.elm import ELMFeatures
from .base import LayerClassifier, LayerModel, LayerRegressor


class _ELM(LayerModel):
    _features_class = ELMFeatures
    features_: ELMFeatures

    def __init__(
        self,
        n_units: int = 500,
        *,
        activation: str = "tanh",
        input_scaling: float | str = "auto",
        include_input: bool = False,
        readout: Any = None,
        standardize: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_units = n_units
        self.activation = activation
        self.input_scaling = input_scaling
        self.include_input = include_input
        self.readout = readout
        self.standardize = standardize
        self.random_state = random_state
        self.verbose = verbose

    def _most_units(self, n_rows: int) -> int:
        return check_int("n_units", self.n_units, at_least=1)

    def _place(self, X: Any, y: Array, weights: Array | None, rng: np.random.Generator) -> None:
        self.features_._draw()
        if self.input_scaling == "auto" and self.standardize:
            self._tune(X, y, weights, rng)


class ELMRegressor(_ELM, LayerRegressor):
    """An extreme learning machine for one or many outputs.

    Parameters
    ----------
    n_units, activation, include_input, random_state
        As in `ELMFeatures`.
    input_scaling : float or "auto"
        "auto" is chosen by cross-validation on the training rows, or is 1 without `standardize`.
    readout : Ridge, RLS, LMS or None
        None is `Ridge()`.
    standardize : bool
        Give each column zero mean and unit variance first.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    features_ : the fitted `ELMFeatures`, which takes standardised rows
    readout_ : the fitted readout
    """


class ELMClassifier(_ELM, LayerClassifier):
    """An extreme learning machine with one output a class. Parameters as in `ELMRegressor`.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    features_, readout_ : as in `ELMRegressor`
    """
