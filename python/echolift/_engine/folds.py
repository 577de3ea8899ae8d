"""What the search needs to know about a kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from .._utils.typing import Array
from ..tuning.space import default_space


class Folds(ABC):
    """Checked data, cut into folds. A subclass refuses bad data in its constructor."""

    metric: str
    # Whether `errors` can try every alpha of a ridge readout at once.
    has_path: ClassVar[bool] = True

    @abstractmethod
    def defaults(self, model: Any) -> dict[str, Any]:
        """Return parameters that pin down what the model would choose for itself in `fit`."""

    @abstractmethod
    def errors(self, model: Any, alphas: Array | None) -> dict[str, Array]:
        """Return "error" and any other measures, each with a value an alpha, or one for None.

        `model` is an unfitted copy, and may be changed.
        """

    @abstractmethod
    def refit(self, model: Any) -> Any:
        """Fit the model on all the data."""

    def space(self, estimator: Any, params: Mapping[str, Any]) -> dict[str, Any]:
        """Return the default space, given the user's estimator and its pinned-down parameters."""
        return default_space(params)
