"""Forecasting tasks from the repacked data sets, and their mean absolute scaled error."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd


class Window(NamedTuple):
    """One origin of each series that is long enough to have it."""

    members: list[int]
    histories: list[np.ndarray]
    truth: np.ndarray  # (member, step)
    season: int  # the lag in MASE

    def scales(self) -> np.ndarray:
        """Return the mean error of seasonal naive within each history, or NaN if it makes none."""
        errors = (np.abs(y[self.season :] - y[: -self.season]) for y in self.histories)
        return np.array([np.nanmean(own) if (own > 0).any() else np.nan for own in errors])

    def seasonal_naive(self) -> np.ndarray:
        """Repeat the last cycle, in which a missing value is the one before it."""
        phases = np.arange(self.truth.shape[1]) % self.season - self.season
        return np.array([pd.Series(y).ffill().bfill().to_numpy()[phases] for y in self.histories])


@dataclass
class Task:
    """The last `n_windows * horizon` rows of each series are forecast, a horizon at a time."""

    series: list[np.ndarray]
    horizon: int
    season: int
    n_windows: int
    dates: list[pd.DatetimeIndex] | None
    inputs: np.ndarray | None  # known ahead, for a task of one series

    @classmethod
    def read(cls, path: Path) -> "Task":
        data = dict(np.load(path))
        lengths, dates = data["lengths"], None
        if "start" in data:
            spans = list(zip(np.broadcast_to(data["start"], len(lengths)), lengths, strict=True))
            freq = str(data["freq"])
            made = {(start, n): pd.date_range(str(start), None, n, freq) for start, n in set(spans)}
            dates = [made[span] for span in spans]
        series = np.split(data["values"].astype(float), lengths.cumsum()[:-1])
        sizes = int(data["h"]), int(data["m"]), int(data.get("windows", 1))
        return cls(series, *sizes, dates, data.get("future_inputs"))

    def windows(self) -> Iterator[Window]:
        for back in self.horizon * np.arange(self.n_windows, 0, -1):
            members = [k for k, y in enumerate(self.series) if len(y) - back > self.season]
            histories = [self.series[k][:-back] for k in members]
            truth = np.array([self.series[k][-back:][: self.horizon] for k in members])
            yield Window(members, histories, truth, self.season)

    def mase(self, forecasts: list[np.ndarray]) -> float:
        """Return the mean over series and windows. Those with no scale or no truth are left out."""
        errors = []
        for window, points in zip(self.windows(), forecasts, strict=True):
            scales = window.scales()[:, None]
            scaled, known = np.abs(points - window.truth) / scales, ~np.isnan(window.truth + scales)
            errors += [
                own[kept].mean() for own, kept in zip(scaled, known, strict=True) if kept.any()
            ]
        return float(np.mean(errors))
