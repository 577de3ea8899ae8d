"""Checks a forecaster's parameters, and lists what "auto" may choose from."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...._core.panels import count_known_rows, lag_options
from ...._core.preparation import mean_distance
from ...._utils.params import check_bool, check_choice, check_int
from ...._utils.seeds import first_seed
from ....base import Expansion
from ....expansions.outside import new_expansion
from ....expansions.reservoir import Reservoir
from ....readouts.outside import new_readout
from ..holdout import N_FOLDS
from ..model import TooShortError
from ..panel import Panel
from ..seasons import Seasons, find_cycle, find_seasons
from .design import TRENDS, Design
from .selection import Options
from .trial import LEAST_TRAINING_ROWS

LEAST_ROWS, MOST_DEFAULT_HORIZON = 10, 96
_DIRECT_ROWS = 500
_MOST_LAGS, _MOST_SPAN, _MOST_JOINT_COLUMNS = 750, 512, 16


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


@np.errstate(invalid="ignore", divide="ignore")
def seasons_of(panel: Panel, season: Any) -> Seasons:
    """Return the seasons. A period of the calendar needs less evidence, as its lags do no harm.

    It is enough that rows are more alike a period apart than half, and not just for another season.
    """
    given = None if _is_auto(season) else [check_int("season", season, at_least=1)]
    seasons = find_seasons(panel.values, panel.offsets, panel.calendar.periods, given)
    unproven = [p for p, odds in seasons.log_odds.items() if odds <= 0]
    for period in sorted(p for p in unproven if 2 * p <= panel.lengths.max()):
        lags = [period, period // 2, *seasons.evident]
        distances = np.array([mean_distance(panel, lag) for lag in lags])
        ratios = distances[0] / distances[1:]
        if ratios[0] < 0.9 and (abs(ratios[1:] - 1) > 0.03).all():
            multiple = [period] if any(period % p == 0 for p in seasons.repeating) else []
            log_odds = seasons.log_odds | {period: np.inf}
            seasons = replace(seasons, log_odds=log_odds, repeating=seasons.repeating + multiple)
    return seasons


def filter_season(panel: Panel, seasons: Seasons) -> int:
    """Return the longest evident period that recurs often enough to judge by, or 0."""
    frequent = (period for period in seasons.evident if 3 * period <= panel.lengths.max())
    return max(frequent, default=min(seasons.evident, default=0))


def check_log(log: object) -> bool | None:
    return None if _is_auto(log) else check_bool("log", log)


def list_options(model: Any, panel: Panel, seasons: Seasons, horizon: int | None) -> Options:
    """Return the options for this data. `horizon` is None if the user gave none."""
    strategy = check_choice("strategy", model.strategy, ["auto", "recursive", "direct"])
    trend = check_choice("trend", model.trend, ["auto", *TRENDS])
    channels = check_choice("channels", model.channels, ["auto", "shared", "joint"])
    lags = None if _is_auto(model.lags) else check_int("lags", model.lags)
    log = check_log(model.log)
    season = None if _is_auto(model.season) else model.season
    n_columns, n_exog = panel.values.shape[1], panel.exog.shape[1]

    n_rows = int(count_known_rows(panel).max())
    least_span = horizon if horizon and strategy == "direct" else 1
    _require_rows(n_rows, lags, least_span, season)
    cycles = seasons.evident  # which lags should span, as they should any other swings
    if not cycles and season is None and (swing := find_cycle(panel.values, panel.offsets)):
        cycles = [swing]
    spare = n_rows - LEAST_TRAINING_ROWS - N_FOLDS
    usual = max(2 * min(cycles, default=12), 24)
    target = horizon or max(min(usual, MOST_DEFAULT_HORIZON, n_rows // 8), 1)
    span = max(min(target, n_rows // 5, _MOST_SPAN, spare - (lags or 0)), least_span)
    spans = {"recursive": [1], "direct": [span], "auto": [span, 1]}[strategy]
    if n_rows * len(panel) < _DIRECT_ROWS:
        spans.reverse()  # Few rows cannot give each step its own weights.
    if strategy == "auto" and n_exog and horizon is None:
        spans = [1]  # A direct readout would want inputs for a horizon that nobody has named.

    most_lags = max(min(n_rows // 3, spare - max(spans), _MOST_LAGS), 1)
    joints = {"shared": [False], "joint": [True], "auto": [False, True]}[channels]
    if n_columns == 1 or (channels == "auto" and n_columns > _MOST_JOINT_COLUMNS):
        joints = [False]
    period = max((p for p in seasons.repeating if p <= (lags or most_lags)), default=0)
    if trend == "seasonal":
        period = period or _stated_period(seasons, lags, n_rows)
    trends = (["seasonal"] if period else []) + ["local", "difference", "none"]
    if not cycles:
        trends = ["difference", "local", "none"]
    trends = trends[:-1] if seasons.trending else trends
    trends = trends if trend == "auto" else [trend]
    values: dict[str, list[Any]] = {
        "span": spans,
        "lags": lag_options(cycles, target, most_lags, n_rows) if lags is None else [lags],
        "trend": trends,
        "log": _log_options(panel, log),
        "joint": joints,
    }
    if trend == "seasonal" and lags is None:
        values["lags"] = [n for n in values["lags"] if n >= period] or [min(period, spare - span)]
    if joints == [True] and lags is None:
        values["lags"].sort(key=lambda n: n * n_columns > 512)
    share = 1 - np.isnan(panel.values).mean()
    start = Design(
        **{name: options[0] for name, options in values.items()},
        washout=min(n_rows // 20, 100, max(spare - max(spans), 0)),
        season=min(seasons.repeating, default=0),
        period=period or 1,
        calm_rows=int(np.clip(4 * target, 12, max(min(n_rows // 4, 1000), 12))),
        least_known=float(min(0.75, 0.8 * share)),
    )
    reservoirs, use_states = _reservoirs(model, n_rows * n_columns * len(panel))
    if not use_states and lags == 0 and not n_exog:
        raise ValueError("reservoir='none' and lags=0 leave the readout nothing to see")
    readout = new_readout(model.readout, seed=getattr(reservoirs[0], "random_state", 0))
    return Options(start, values, reservoirs, readout, use_states, target)


def _require_rows(n_rows: int, lags: int | None, span: int, season: int | None) -> None:
    needed = max(LEAST_ROWS, max(lags or 0, 1) + span + LEAST_TRAINING_ROWS + N_FOLDS, season or 0)
    if n_rows < needed:
        causes = [f"{name}={n}" for name, n in {"lags": lags, "season": season}.items() if n]
        causes += [f"a direct readout for horizon={span}"] if span > 1 else []
        reason = f" with {' and '.join(causes)}" if needed > LEAST_ROWS else ""
        rows = "1 row" if n_rows == 1 else f"{n_rows} rows"
        raise TooShortError(
            f"the series is too short: it has {rows} with values, and needs at least "
            f"{needed}{reason}"
        )


def _stated_period(seasons: Seasons, lags: int | None, n_rows: int) -> int:
    if not (periods := seasons.evident or [p for p in seasons.periods if 2 * p <= n_rows]):
        raise ValueError("trend='seasonal' needs a season, but the series shows none; give season")
    period = periods[0]
    if lags is not None and lags < period:
        raise ValueError(f"trend='seasonal' needs a season of {period} lags; got lags={lags}")
    return period


def _log_options(panel: Panel, log: bool | None) -> list[bool]:
    lows = np.fmin.reduceat(panel.values, panel.offsets[:-1])
    if log and (lows <= 0).any():
        series, column = np.argwhere(lows <= 0)[0]
        raise ValueError(
            f"log=True needs positive values, but {panel.form.of(series).name_of(column)} goes "
            f"down to {lows[series, column]:g}"
        )
    return [log] if log is not None else [False, True] if (lows > 0).any() else [False]


def default_reservoir(n_units: int) -> Reservoir:
    return Reservoir(n_units, leak_rate=0.3, topology="bundled")


def _reservoirs(model: Any, n_values: int) -> tuple[list[Expansion], bool]:
    """Return the reservoirs to try, and whether the readout sees their features."""
    seed = model.random_state
    seed = int(seed) if isinstance(seed, np.integer) else seed
    if not isinstance(seed, int):
        seed = first_seed(seed)
    if isinstance(model.reservoir, str) and model.reservoir == "none":
        return [Reservoir(1, density=1.0, random_state=0)], False
    if model.reservoir is not None:
        return [new_expansion(model.reservoir, Reservoir(), seed)], True
    n_units = 200 if n_values >= 500 else 50
    defaults = [default_reservoir(n_units), default_reservoir(n_units).set_params(leak_rate=1.0)]
    return [new_expansion(None, default, seed) for default in defaults], True
