"""A detector on live readings: one stream, or many that take each step together."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...._core import detection as core
from ...._utils.columns import as_named_row
from ...._utils.docstrings import documented_like
from ...._utils.typing import Array
from ..monitoring.roster import Roster
from ..monitoring.runner import Runner
from ..monitoring.trajectory import LiveModel
from .detection import BLAME, SCORE, Detection, recorded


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

    _saved = (*LiveModel._saved, "_trajectory")

    def __init__(self, detector: Any) -> None:
        super().__init__(detector.network_, "last", 0, detector.detection_)
        self._trajectory = self._options.start(self._model)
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
            NaN is a gap. A Series or a table is matched by name.

        Returns
        -------
        score : float
            It is above 1 for an alarm.
        """
        with self._lock:
            if self._runner.step(reading, None) is None:
                row = as_named_row(reading, self._options.names)
                values = self._options.read(row if np.ndim(row) > 1 else [np.ravel(row)])[0]
                if len(values) != 1:
                    raise ValueError(f"step takes one row, but got {len(values)}; use run")
                return float(self.run(values)[0])
            self._latest = self._trajectory.watch[None]
            return float(self._latest[0, SCORE])

    def run(self, X: Any) -> Array:
        """Take one step per row.

        Parameters
        ----------
        X : array-like or table of shape (n_rows,) or (n_rows, n_columns)
            The next readings, oldest first, with NaN for each one that is missing.

        Returns
        -------
        scores : ndarray of shape (n_rows,)
        """
        values = self._options.read(X)[0]
        with self._lock:
            width = core.STATE + values.shape[1]
            self._latest = recorded(self._runner, self._trajectory, values, width)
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
