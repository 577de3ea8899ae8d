"""Folds: where data are cut for validation, and what a search needs to know of a model."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold

from .._utils.typing import Array


def fold_edges(first: float, stop: float, n_folds: int) -> Array:
    """Return where each of some equal, consecutive folds starts, and then `stop`.

    Each is predicted from all that lies before it. Whole numbers in give whole numbers out.
    """
    edges = np.linspace(first, stop, n_folds + 1)
    return edges if isinstance(stop, float) else edges.astype(np.intp)


def fold_splits(
    n_rows: int, n_folds: int, classes: Array | None = None
) -> list[tuple[Array, Array]]:
    """Return the training and test rows of each fold, for rows that are already shuffled."""
    if classes is not None:
        return list(StratifiedKFold(n_folds).split(classes, classes))
    folds = np.arange(n_rows) % n_folds
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]


def thinned(count: int, most: int) -> Array:
    """Return at most `most` sorted indices, evenly spread but in step with no season."""
    if count <= most:
        return np.arange(count)
    edges = np.arange(most + 1) * count // most
    return edges[:-1] + (np.random.default_rng(0).random(most) * np.diff(edges)).astype(np.intp)


class ModelForm(NamedTuple):
    """A family of models that a search explores by itself."""

    space: dict[str, Any]
    guesses: list[dict[str, Any]]  # tried first
    fixed: dict[str, Any]  # the other parameters that define it


class Folds(ABC):
    """Checked data, cut into folds. A model makes its own in `__echolift_folds__`."""

    metric: str
    data: tuple[Any, Any]  # the arguments of the model's `fit`
    # Whether `errors` can try every alpha of a ridge readout at once.
    has_path: ClassVar[bool] = True
    default_alphas: ClassVar[Array | None] = None  # if they are not the usual ones

    @abstractmethod
    def defaults(self, model: Any, searched: Collection[str] = ()) -> dict[str, Any]:
        """Return parameters that pin down what the model would choose for itself in `fit`.

        `searched` names the parameters of a space that the user gave.
        """

    @abstractmethod
    def errors(self, model: Any, alphas: Array | None) -> dict[str, Array]:
        """Return "error" and any other measures, each with one value per alpha, or one for None.

        `model` is an unfitted copy, and may be changed.
        """

    def refit(self, model: Any) -> Any:
        """Fit the model on all the data."""
        return model.fit(*self.data)

    def choices(self, estimator: Any) -> dict[str, Any]:
        """Return what a default search tries beside the reservoir's settings."""
        return {}

    def forms(self, model: Any, space: dict[str, Any]) -> list[ModelForm]:
        """Return what a default search explores, the model's own form and usual space first."""
        return [ModelForm(space, [], {})]

    def fault(self, model: Any, error: float) -> str | None:
        """Return what is wrong with the refit of a trial, if the next best should be tried."""
        return None


def refuse_forecast_options(horizon: int | None, exog: Any) -> None:
    if horizon is not None or exog is not None:
        raise ValueError(
            "horizon and exog are only for an ESNForecaster, and horizon for objective='free_run'"
        )
