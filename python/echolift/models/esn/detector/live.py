"""A detector on live readings: one stream, or many that take each step together."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ...._core import detection as core
from ...._utils.columns import as_named_row
from ...._utils.docstrings import documented_like
from ...._utils.typing import Array
from ..monitoring.roster import Roster
from ..monitoring.runner import Runner
from ..monitoring.trajectory import LiveModel
from .detection import BLAME, SCORE, TIMES, Detection, on_grid, recorded


class _Results:
    _options: Detection
    _latest: Array  # states, as far as their blame

    def _latest_scores(self) -> Array:
        return self._latest

    @property
    def blame_(self) -> Array:
        """For each of those, the evidence against each column."""
        return self._options.by_column(self._latest, BLAME).copy()


class DetectorStream(_Results, LiveModel):
    """Scores live readings from the past alone. `ESNDetector.stream` makes one.

    It follows slow drift, learns nothing during an event, and accepts a new level that has lasted
    for 500 rows. It has its own copy of the detector, and can be saved and resumed.

    Parameters
    ----------
    detector : ESNDetector
        A fitted detector.

    Attributes
    ----------
    scores_ : ndarray
        The scores of the latest call. Those of alarms are above 1.
    alarms_ : ndarray of bool
        Whether each of those raised an alarm.
    blame_ : ndarray
        For each of those, the evidence against each column, which is above 1 at an alarm.
    """

    _saved = (*LiveModel._saved, "_trajectory", "_last_time")

    def __init__(self, detector: Any) -> None:
        super().__init__(detector.network_, "last", 0, detector.detection_)
        self._trajectory = self._options.start(self._model)
        self._last_time: Any = None  # an index of one label
        self._resume()

    @property
    def n_steps_(self) -> int:
        """The readings taken so far."""
        return int(self._trajectory.clock[0])

    def step(self, reading: Any) -> float:
        """Take one row of readings.

        Parameters
        ----------
        reading : float or array-like of shape (n_columns,)
            NaN is a gap. A dict, a Series or a table is matched by name.

        Returns
        -------
        score : float
            It is above 1 for an alarm.
        """
        with self._lock:
            if self._runner.step(reading, None) is None:
                row = pd.Series(reading) if isinstance(reading, dict) else reading
                row = as_named_row(row, self._options.names)
                values, labels = self._options.read(row if np.ndim(row) > 1 else [np.ravel(row)])
                if len(values) != 1:
                    raise ValueError(f"step takes one row, but got {len(values)}; use run")
                return float(self._take(values, labels)[0])
            self._latest, self._last_time = self._trajectory.watch[None], None
            return float(self._latest[0, SCORE])

    def run(self, X: Any) -> Array:
        """Take one step per row.

        Parameters
        ----------
        X : array-like or table of shape (n_rows,) or (n_rows, n_columns)
            The next readings, oldest first. NaN is a gap, and so is a time with no row.

        Returns
        -------
        scores : ndarray of shape (n_rows,)
        """
        with self._lock:
            return self._take(*self._options.read(X))

    def _take(self, values: Array, labels: Any) -> Array:
        timed = isinstance(labels, TIMES)
        n_old = int(timed and self._last_time is not None)
        if n_old:  # The last row shows whether there is a gap before these.
            if labels.min() <= (last := self._last_time[0]):
                raise ValueError(f"the stream is at {last}, but got a row for {labels.min()}")
            values, labels = np.vstack([values[:1], values]), self._last_time.append(labels)
        values, places, _ = on_grid(values, labels, self._options.step)
        width = core.STATE + values.shape[1]
        states = recorded(self._runner, self._trajectory, values[n_old:], width)
        self._latest = states[places[n_old:] - n_old]
        self._last_time = labels[[places.argmax()]] if timed else None
        return self.scores_

    def _resume(self) -> None:
        watch = self._options.compile(self._model)
        self._runner = Runner(self._model, self._trajectory, 0, watch)
        self._latest = self._trajectory.watch[None]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._trajectory.require_like(self._options.start(self._model))
        self._trajectory = self._trajectory.taken(...)
        self._resume()


@documented_like(DetectorStream)
class DetectorFleet(_Results, Roster):
    """Many streams of one detector, all stepped by one call. `ESNDetector.fleet` makes one.

    Row i of every argument and result belongs to the stream `ids_[i]`.

    Parameters
    ----------
    n_streams : int
        The number of streams to start with.
    """

    def __init__(self, detector: Any, n_streams: int) -> None:
        super().__init__(detector.network_, "last", 0, detector.detection_)
        self._may_learn = False
        self._begin(n_streams, own_readouts=False, dormant=False)

    def __repr__(self) -> str:
        return f"<DetectorFleet of {len(self):,} streams>"

    @property
    def _latest(self) -> Array:  # type: ignore[override]
        return self._trajectory.watch

    def step(self, U: Any, active: Any = None) -> Array:
        """Take one row of readings in every stream.

        Parameters
        ----------
        U : array-like or table of shape (n_streams, n_columns)
            NaN is a gap. It may be 1-D if there is one column.
        active : array-like of bool with shape (n_streams,), default=None
            The streams that take this step. The others stay as they are, and so do their scores.

        Returns
        -------
        scores : ndarray of shape (n_streams,)
        """
        with self._lock:
            named = type(U) is not np.ndarray and len(getattr(U, "shape", ())) == 2
            self._tick(self._options.read(U, "U")[0] if named else U, None, active)
            return self.scores_
