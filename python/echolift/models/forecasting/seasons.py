"""Which seasons a panel has: those of its calendar, and any that its values show.

cpp/echolift/models/forecasting/season_search.hpp has the search, and season_evidence.hpp the test.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from ..._core import seasons as core
from ..._utils.params import check_int
from ..._utils.typing import Array
from ..._utils.validation import as_block

_MOST_PERIODS = 3
# Subtracting the last cycle lowers the variance above a correlation of 0.5. Half of that makes it
# worth a trial.
_REPEATING = 0.25


@dataclass(frozen=True)
class Seasons:
    """The periods of a panel, in rows, and how strongly its values support each."""

    periods: list[int]  # to forecast with, shortest first; the calendar's need no evidence
    log_odds: dict[int, float]  # of those found and the calendar's; infinite if the user gave them
    repeating: list[int]  # the evident periods that predict even the changes from row to row
    trending: bool  # whether a line explains most of the variance of most columns

    @property
    def evident(self) -> list[int]:
        """The periods that are more likely than not, shortest first."""
        return sorted(period for period, odds in self.log_odds.items() if odds > 0)


def check_periods(season: Any) -> list[int] | None:
    """Return the periods above 1 that `season` names, or None for "auto"."""
    if isinstance(season, str) and season == "auto":
        return None
    several = isinstance(season, list | tuple | set | range) or np.ndim(season) == 1
    given = list(season) if several else [season]
    return sorted({check_int("season", period, at_least=1) for period in given} - {1})


def find_seasons(
    values: Array, offsets: Array, calendar: Sequence[int] = (), given: Sequence[int] | None = None
) -> Seasons:
    """Return the seasons of series that are laid end to end.

    `values` is (row, column) with NaN for gaps, and series k has rows `offsets[k]:offsets[k + 1]`.
    `calendar` has the usual periods at the series' step. `given` periods are taken with no search.
    """
    offsets = as_block(offsets, np.intp)
    search = core.SeasonSearch(as_block(values), offsets)
    if given is not None:
        stated = sorted(set(given) - {1})
        return Seasons(stated, dict.fromkeys(stated, inf), list(stated), search.trending())

    calendar = sorted(calendar)
    log_odds = search.run(calendar)
    evident = [period for period, odds in log_odds.items() if odds > 0]
    periods = calendar[:1]
    if len(calendar) > 1:
        longest = np.diff(offsets).max(initial=0)
        periods += [period for period in calendar[1:] if period < longest]
    for found in sorted(evident, key=lambda period: -log_odds[period]):
        if all(period % found or core.is_own_season(found, period) for period in periods):
            periods.append(found)
    repeating = [period for period in evident if search.correlation(period) > _REPEATING]
    return Seasons(sorted(periods[:_MOST_PERIODS]), log_odds, repeating, search.trending())


def find_cycle(values: Array, offsets: Array) -> int:
    """Return the usual length of swings that need not keep time, as the sunspots' do not; or 0."""
    return core.SeasonSearch(as_block(values), as_block(offsets, np.intp)).cycle()
