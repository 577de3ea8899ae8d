"""What a forecaster's reservoir and readout see."""

from dataclasses import dataclass

from ...._utils.estimator import Saveable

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
    least_known: float  # the share of a row's targets that must be observed to learn from it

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

    def width(self, n_columns: int) -> int:
        """Return the columns that go through the model together."""
        return n_columns if self.joint else 1
