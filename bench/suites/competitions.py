"""AutoForecaster on whole forecasting competitions, beside statsforecast where it is installed."""

import importlib.util
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from bench.measure import DATA, row, table
from bench.tasks import Task
from echolift import AutoForecaster

LEVELS = (80, 95)
SHORT = (
    "m3_yearly",
    "m3_quarterly",
    "m3_monthly",
    "tourism_yearly",
    "tourism_quarterly",
    "tourism_monthly",
)
LONG = ("m4_hourly", "m4_weekly")  # too long for the peers to search
HAS_PEERS = importlib.util.find_spec("statsforecast") is not None


class Forecasts(NamedTuple):
    """Points as (series, steps), bounds as (levels, 2, series, steps), and the CPU time."""

    points: np.ndarray
    bounds: np.ndarray
    seconds: float


@dataclass
class Competition:
    """The training values and the test values of every series of a set."""

    series: list[np.ndarray]
    truth: np.ndarray
    season: int
    scales: np.ndarray  # each series' seasonal naive training error

    @property
    def horizon(self) -> int:
        """The official number of steps."""
        return self.truth.shape[1]

    def scaled(self, losses: np.ndarray) -> float:
        """Return the mean loss, in units of each series' scale."""
        return float(np.mean(losses.mean(1) / self.scales))

    def mase(self, forecasts: Forecasts) -> str:
        """Return the mean absolute scaled error."""
        return f"{self.scaled(np.abs(forecasts.points - self.truth)):.3f}"

    def rmsse(self, forecasts: Forecasts) -> str:
        """Return the root mean squared scaled error, over the series that ever change."""
        scales = np.array([np.mean(np.diff(y) ** 2) for y in self.series])
        errors = np.mean((forecasts.points - self.truth) ** 2, axis=1)
        return f"{np.sqrt(errors[scales > 0] / scales[scales > 0]).mean():.4f}"

    def intervals(self, forecasts: Forecasts) -> list[str]:
        """Return the coverage and the scaled interval score at each level."""
        cells = []
        for level, (lower, upper) in zip(LEVELS, forecasts.bounds, strict=True):
            outside = np.maximum(lower - self.truth, 0) + np.maximum(self.truth - upper, 0)
            score = self.scaled(upper - lower + 200 / (100 - level) * outside)
            cells += [f"{np.mean(outside == 0):.1%}", f"{score:.2f}"]
        return cells


def load(name: str) -> Competition:
    (window,) = Task.read(DATA / "competitions" / f"{name}.npz").windows()
    return Competition(window.histories, window.truth, window.season, window.scales())


def ours(data: Competition, alone: bool = False, **settings: Any) -> Forecasts:
    """Arrays have no dates, so the model is told the season, as the peers are."""
    settings = {"season": data.season if data.season > 1 else "auto"} | settings
    h, points, bounds, seconds = data.horizon, [], [], 0.0
    for y in data.series if alone else [data.series]:
        begun = time.process_time()
        model = AutoForecaster(h, **settings).fit(y)
        points.append(np.reshape(model.forecast(h), (-1, h)))
        seconds += time.process_time() - begun
        pairs = [model.forecast_interval(h, level=level / 100) for level in LEVELS]
        bounds.append(np.reshape(pairs, (len(LEVELS), 2, -1, h)))
    return Forecasts(np.concatenate(points), np.concatenate(bounds, axis=2), seconds)


def peer(data: Competition, make: Callable[[], Any], intervals: bool = False) -> Forecasts:
    points, bounds, seconds = [], [], 0.0
    for y in data.series:
        begun = time.process_time()
        model = make().fit(y)
        points.append(model.predict(data.horizon)["mean"])
        seconds += time.process_time() - begun
        if intervals:
            found = model.predict(data.horizon, level=list(LEVELS))
            bounds.append([[found[f"{end}-{level}"] for end in ("lo", "hi")] for level in LEVELS])
    stacked = np.stack(bounds, axis=2) if intervals else np.empty(0)
    return Forecasts(np.array(points), stacked, seconds)


def parts() -> None:
    variants: dict[str, dict[str, Any]] = {
        "As one list": {},
        "Each alone": {"alone": True},
        "List, season found": {"season": "auto"},
        "List, no prior": {"prior": False},
    }
    table("MASE", "Set", *variants)
    for name in SHORT + LONG:
        data = load(name)
        row(name, *(data.mase(ours(data, **variant)) for variant in variants.values()))


def car_parts() -> None:
    data = load("carparts")
    table("Car parts", "Model", "RMSSE")
    row("AutoForecaster", data.rmsse(ours(data)))
    if HAS_PEERS:
        from statsforecast import models

        for make in (models.CrostonClassic, models.CrostonOptimized, models.ADIDA, models.IMAPA):
            row(make.__name__, data.rmsse(peer(data, make)))


def beside_peers() -> None:
    columns = [f"{level}% {what}" for level in LEVELS for what in ("covers", "score")]
    title = "Beside the peers, on one thread"
    table(title, "Set", "Model", "MASE", "CPU seconds", "Times AutoETS's speed", *columns)
    for name in SHORT:
        data = load(name)
        work = {"list": partial(ours, data), "alone": partial(ours, data, alone=True)}
        if HAS_PEERS:
            from statsforecast.models import AutoETS, AutoTheta

            work["AutoTheta"] = partial(peer, data, partial(AutoTheta, data.season))
            work["AutoETS"] = partial(peer, data, partial(AutoETS, data.season), intervals=True)
        results = {model: forecast() for model, forecast in work.items()}
        for model, found in results.items():
            speed = results["AutoETS"].seconds / found.seconds if HAS_PEERS else ""
            intervals = data.intervals(found) if found.bounds.size else [""] * len(columns)
            row(name, model, data.mase(found), found.seconds, speed, *intervals)


def run() -> None:
    if DATA.is_dir():
        with warnings.catch_warnings(), threadpool_limits(1):
            warnings.simplefilter("ignore")
            parts()
            car_parts()
            beside_peers()
