"""What a detector has learnt, and how it takes readings. kernels/detection.h has the arithmetic."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from ...._core import detection as core
from ...._core.stream import LiveWatch
from ...._engine.sequences import Sequences
from ...._utils.columns import as_pandas, collect, match_columns, view_of
from ...._utils.estimator import Saveable
from ...._utils.runtime import block_rows, row_slices
from ...._utils.typing import Array
from ...._utils.validation import as_columns, as_numeric
from ....tables import Step, find_step, regularize
from ..monitoring.runner import Runner
from ..monitoring.trajectory import Trajectory
from ..network import EchoStateNetwork

# Places in a stream's state, and then the rows that follow with a value per column.
SCORE, ALARM, NOW_NOVEL = 0, 1, 4
BLAME, SEEN, ERROR, BRIEF_ERROR, LONG_ERROR, QUIET, LEVEL, UNCHANGED = range(8)
TIMES = (pd.DatetimeIndex, pd.TimedeltaIndex, pd.PeriodIndex)


@dataclass(frozen=True)
class Detection(Saveable):
    """A range is a kind of evidence's usual value, and then its limit."""

    names: list[str] | None
    units: Array  # each column's centre and scale, and 0 if it mostly has one value or else 1
    noise: Array  # each column's spread around its season, and the most variance that gaps add
    levels: Array  # each column's first, least and greatest level
    ranges: Array  # by column, of the kinds from ERROR to QUIET
    novelty: Array  # the ranges of the novelty of one state, and of its long mean
    season: Array  # by (column, phase)
    first_phase: int = 0
    rate: float = 0.0
    known_alarms: float = 0.0
    step: Step | None = None  # between the times of training

    _shapes = {"units": ("d", 3), "levels": ("d", 3), "ranges": ("d", 4, 2), "novelty": (2, 2)}
    _shapes |= {"noise": ("d", 2), "season": ("d", "period")}

    def table(self, network: EchoStateNetwork) -> Array:
        """Return all the numbers, in the order that the compiled code takes."""
        (d, period), n_outputs = self.season.shape, len(network.position_.target)
        sizes = d, n_outputs - d, period, self.first_phase, self.rate, self.known_alarms
        columns = np.hstack([self.units, self.noise, self.levels, self.ranges.reshape(d, -1)])
        return np.concatenate([sizes, self.novelty.ravel(), columns.ravel(), self.season.ravel()])

    def compile(self, network: EchoStateNetwork, *, dormant: bool = False) -> LiveWatch:
        return core.watch(self.table(network))

    def start(self, network: EchoStateNetwork) -> Trajectory:
        """Return where one stream begins."""
        return Trajectory.start(network, "last", 1, 2, self.compile(network).start()).taken(0)

    def record(
        self, network: EchoStateNetwork, values: Array, last_row: int, trajectory: Trajectory
    ) -> Array:
        """Take some readings, and return the state after each, as far as `last_row`."""
        runner = Runner(network, trajectory, 0, self.compile(network))
        return recorded(runner, trajectory, values, core.STATE + (last_row + 1) * len(self.units))

    def by_column(self, states: Array, row: int) -> Array:
        """Return one of the rows of some states, with a value per column."""
        return states[..., core.STATE + row * len(self.units) :][..., : len(self.units)]

    def read(self, X: Any, name: str = "X") -> tuple[Array, pd.Index[Any] | None]:
        """Return rows of readings in the detector's columns, and their labels if they have any."""
        X, labels = without_times(X)
        values = as_columns(as_numeric(match_columns(X, self.names, name), name, ensure_2d=False))
        if values.shape[1] != len(self.units):
            raise ValueError(
                f"{name} has {values.shape[1]} features, but ESNDetector is expecting "
                f"{len(self.units)} features as input"
            )
        return values, labels


def recorded(runner: Runner, trajectory: Trajectory, values: Array, width: int) -> Array:
    """Return the first `width` values of a stream's state after each of these readings."""
    states, n_outputs = np.empty((len(values), width)), len(trajectory.fed_back)
    outputs = np.empty((min(len(values), block_rows(n_outputs)), n_outputs), trajectory.state.dtype)
    for rows in row_slices(len(values), len(outputs)):
        part = Sequences([values[rows]])
        runner.run(part, None, range(part.n_rows), outputs, states[rows])
    return states


def without_times(X: Any) -> tuple[Any, pd.Index[Any] | None]:
    """Split a table into its readings, and its one column of times or else its index."""
    X, labels = collect(X), None
    view = view_of(X)
    if isinstance(view, nw.DataFrame):
        if len(times := [n for n, kind in view.schema.items() if kind.is_temporal()]) == 1:
            labels = pd.Index(view[times[0]].to_list(), name=times[0])
            X = view.drop(times).to_native()
    elif isinstance(view, nw.Series) and view.name:
        X = view.to_frame().to_native()
    elif isinstance(X, pd.Series):
        X, labels = X if X.name is None else X.to_frame(), X.index
    elif isinstance(X, pd.DataFrame):
        times = list(X.columns[[dtype.kind in "mM" for dtype in X.dtypes]])
        X = X.set_index(times[0]) if len(times) == 1 else X
        labels = X.index
    if labels is not None and labels.inferred_type == "date":
        labels = pd.DatetimeIndex(labels)
    return as_pandas(X, "X"), labels


def on_grid(values: Array, labels: Any, step: Step | None) -> tuple[Array, Array, Step | None]:
    """Return the rows in time with a gap for each absent one, where each went, and their step."""
    numbers = np.arange(len(values))
    if not isinstance(labels, TIMES) or len(labels) < 2:
        return values, numbers, step
    labels = labels.to_timestamp() if isinstance(labels, pd.PeriodIndex) else labels
    try:
        step = step or find_step(labels)
        sources = regularize(pd.Series(numbers, labels), step).fillna(-1).to_numpy(int)
    except ValueError as error:
        raise ValueError(f"{error}. To take each row as one step, leave out the times") from None
    places = np.argsort(sources, kind="stable")[-len(values) :]
    return np.where(sources[:, None] < 0, np.nan, values[sources]), places, step
