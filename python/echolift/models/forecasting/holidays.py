"""Public holidays as inputs."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..._utils.extras import import_extra
from ..._utils.typing import Array
from ...tables import Step
from ...tables.timeaxis import days_covered


def check_holidays(code: object) -> str | None:
    if code is None:
        return None
    if not isinstance(code, str):
        raise ValueError(
            f"holidays must be None or a country's code, such as 'DE' or 'US-CA'; got {code!r:.60}"
        )
    _days(code, 2000, 2000)
    return code


@functools.lru_cache(maxsize=32)
def _days(code: str, first_year: int, last_year: int) -> Array:
    package = import_extra("holidays", "holidays")
    country, _, region = code.partition("-")
    regions = package.list_supported_countries()
    advice = "give an ISO 3166 code, such as 'DE' or 'US-CA'"
    if (country := country.upper()) in regions:
        region = next((r for r in regions[country] if r.upper() == region.upper()), region)
        if not region or region in regions[country]:
            years = range(first_year, last_year + 1)
            days = package.country_holidays(country, subdiv=region or None, years=years)
            return np.array(sorted(days), dtype="M8[D]")
        advice = f"the regions of {country} are {', '.join(regions[country]) or 'not told apart'}"
    raise ValueError(f"holidays={code!r} is not known; {advice}")


def holiday_columns(code: str, times: Any, step: Step | None) -> Array:
    """Count the holidays in the day, week or month before each row's, its own and the next."""
    edges = None if times is None or step is None else days_covered(times, step)
    if edges is None:
        raise ValueError(f"holidays={code!r} needs series with dates, and these have none")
    years = (edges[[0, -1], [0, -1]].astype("M8[Y]").astype(int) + 1970).tolist()
    return np.diff(_days(code, *years).searchsorted(edges), axis=1).astype(np.float64)
