"""What the forecasters share, and what `backtest` asks of one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from ..._utils.estimator import Estimator
from ..._utils.typing import Array
from .series import Labels, Series


class TooShortError(ValueError):
    """A series with fewer rows than the settings need."""


class Forecaster(Estimator, ABC):
    season: Any
    labels_: list[Labels]
    n_features_in_: int
    first_rows_: list[Array]
    middle_rows_: list[Array]
    middle_places_: list[Array]
    last_rows_: list[Array]
    n_rows_learnt_: list[int]

    @abstractmethod
    def _fit(self, panel: list[Series], many: bool, horizon: int | None = None) -> Any:
        """Fit for the model's own horizon if it has one, and otherwise for `horizon`."""

    @abstractmethod
    def _from_origins(
        self,
        panel: list[Series],
        origins: list[Array],
        horizon: int,
        level: float | None,
        *,
        own: bool,
    ) -> list[Array]:
        """Return (origin, step, column) forecasts, and then their bounds if there is a `level`.

        `own` tells that the model was fitted on these series, up to their first origins.
        """
