"""What a forecaster's reservoir and readout see."""

from dataclasses import dataclass

import numpy as np

from ...._utils.estimator import Saveable
from ...._utils.typing import Array

TRENDS = ("none", "local", "difference", "seasonal")
_MOST_EXOG_LAGS = 24
_SHORTEST_LEVEL = 4


@dataclass(frozen=True)
class Design(Saveable):
    """All lengths are in rows. cpp/echolift/models/temporal/forecast.hpp gives the equations."""

    lags: int
    span: int  # the rows that one use of the readout forecasts
    trend: str
    log: bool
    joint: bool
    washout: int  # the least number of rows before the first one learnt
    season: int  # that fills gaps, or 0
    period: int  # that a "seasonal" trend repeats
    calm_rows: int  # over which recent volatility is measured
    least_known: float  # the share of a row's targets that must be observed for it to teach

    @property
    def level_rows(self) -> int:
        """The level is the mean of this many rows; with none, it is the mean of the series."""
        rows = {"none": 0, "difference": 1, "seasonal": self.period}
        return rows.get(self.trend, max(self.lags, _SHORTEST_LEVEL))

    @property
    def exog_lags(self) -> int:
        return min(self.lags, _MOST_EXOG_LAGS)

    @property
    def context(self) -> int:
        """The rows that must be kept before any row that is worked on."""
        return max(self.lags, self.level_rows, self.season, self.calm_rows) + 1

    @property
    def first_origin(self) -> int:
        return max(self.lags, self.washout, 1)

    def anchor(self, width: int) -> Array | None:
        """Return the weights on the lags that the readout's own are added to, if there are any.

        They repeat the mean shape of the seasons among the lags, so that a heavy penalty leaves a
        seasonal forecast where it would otherwise leave a flat one.
        """
        count = self.lags // self.period
        if self.trend != "seasonal" or not count:
            return None
        back = np.arange(-self.lags, 0)
        same = (np.arange(self.span)[:, None] - back) % self.period == 0
        weights = (same - 1 / self.period) * (back >= -count * self.period) / count
        return np.kron(weights, np.eye(width))

    def width(self, n_columns: int) -> int:
        """Return the columns that go through the model together."""
        return n_columns if self.joint else 1

    def n_direct(self, n_columns: int, n_exog: int) -> int:
        """Return the number of values that the readout sees beside the reservoir's features."""
        return self.lags * self.width(n_columns) + (self.exog_lags + self.span) * n_exog
