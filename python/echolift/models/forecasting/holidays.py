"""Public holidays as inputs."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._utils.estimator import Saveable
from ..._utils.extras import import_extra
from ..._utils.runtime import warn
from ..._utils.typing import Array
from ...tables.time.calendars import days_covered
from .panel import Grid

N_COUNTS = 3
_DAYS_AROUND = 3


@dataclass(frozen=True)
class Holidays(Saveable):
    """The public holidays of a country or region."""

    code: str
    reads_ends: bool = True  # whether the label of a week or a quarter may be its last day

    @classmethod
    def of(cls, code: object) -> Holidays | None:
        if code is None:
            return None
        if not isinstance(code, str):
            raise ValueError(
                "holidays must be None or a country's code, such as 'DE' or 'US-CA'; "
                f"got {code!r:.60}"
            )
        _calendar(code)
        return cls(code)

    def counts(self, grid: Grid) -> Array:
        """Count the holidays in the day, week or month before each row's, its own and the next."""
        edges = self._edges(grid, 1)
        first, last = _years(edges[:, 1:-1] - [0, 1])
        calendar = _calendar(self.code)
        known = getattr(calendar, "start_year", first), getattr(calendar, "end_year", last)
        if first < known[0] or last > known[1]:
            warn(
                f"the holidays of {self.code!r} are known for {known[0]} to {known[1]} only, so "
                "rows of other years count as having none"
            )
        days = np.unique(_named_days(self.code, *_years(edges))[0])
        return np.diff(days.searchsorted(edges), axis=1).astype(np.float64)

    def names(self, grid: Grid) -> list[str]:
        return sorted(set(_named_days(self.code, *_years(self._edges(grid, 0)))[1].tolist()))

    def by_name(self, grid: Grid, names: list[str]) -> Array:
        """Return whether each holiday is some days, weeks or months away, by (row, name, step)."""
        by_day = np.ptp(self._edges(grid, 0)[0]) == 1
        edges = self._edges(grid, _DAYS_AROUND if by_day else 1)
        days, own = _named_days(self.code, *_years(edges))
        out = np.zeros((len(edges), len(names), edges.shape[1] - 1), bool)
        distinct, rows = np.unique(edges[:, 0], return_index=True, return_inverse=True)[1:]
        for i, name in enumerate(names):
            out[:, i] = np.diff(days[own == name].searchsorted(edges[distinct]), axis=1)[rows]
        return out

    def _edges(self, grid: Grid, reach: int) -> Array:
        if (edges := days_covered(grid.times, grid.step, reach, self.reads_ends)) is None:
            raise ValueError(f"holidays={self.code!r} needs series with dates, and these have none")
        return edges


def _years(days: Array) -> list[int]:
    return (days[[0, -1], [0, -1]].astype("M8[Y]").astype(int) + 1970).tolist()


@functools.lru_cache(maxsize=32)
def _calendar(code: str, years: range | None = None) -> Any:
    package = import_extra("holidays", "holidays")
    country, _, region = code.partition("-")
    regions = package.list_supported_countries()
    advice = "give an ISO 3166 code, such as 'DE' or 'US-CA'"
    if (country := country.upper()) in regions:
        region = next((r for r in regions[country] if r.upper() == region.upper()), region)
        if not region or region in regions[country]:
            # A model knows holidays by name, so the names must not follow the user's locale.
            return package.country_holidays(country, region or None, years, language="en_US")
        advice = f"the regions of {country} are {', '.join(regions[country]) or 'not told apart'}"
    raise ValueError(f"holidays={code!r} is not known; {advice}")


@functools.lru_cache(maxsize=32)
def _named_days(code: str, first_year: int, last_year: int) -> tuple[Array, Array]:
    """Return the date and the name of each holiday in these years, in order."""
    calendar = _calendar(code, range(first_year, last_year + 1))
    pairs = [(day, name) for day in sorted(calendar) for name in calendar.get_list(day)]
    return np.array([day for day, _ in pairs], "M8[D]"), np.array([name for _, name in pairs], str)
