"""The echo state network as an anomaly detector."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...._core import detection as core
from ...._utils.columns import column_names
from ...._utils.docstrings import documented_like
from ...._utils.estimator import Estimator, all_or_nothing
from ...._utils.params import check_int, check_real
from ...._utils.runtime import one_blas_thread
from ...._utils.typing import Array, Seed
from ...._utils.validation import as_columns, as_numeric, check_columns
from ....expansions.reservoir import Reservoir
from ...forecasting.seasons import find_seasons
from ..regressor import ESNRegressor
from .detection import ALARM, BLAME, Detection, on_grid, without_times
from .learning import learn, without_glitches
from .live import DetectorFleet, DetectorStream

_LEAST_ROWS, _LEAST_CYCLES = 200, 3
_MOST_ROWS, _MOST_VALUES = 200_000, 2_000_000  # the latest of which are learnt
_LEAK_RATES, _UNITS_PER_RATE = (1.0, 0.4, 0.15, 0.05), 12
_LEAST_LOG_ODDS = 5  # of a column's season; one column in fifty has a weaker one by chance
_LONGEST_LULL = 10  # rows without an alarm, within one event


class _Recording(NamedTuple):
    """Rows on their grid of times."""

    scores: Array
    alarms: Array
    blame: Array
    places: Array  # of the user's rows
    labels: pd.Index[Any]  # of the user's rows


class ESNDetector(Estimator):
    """Finds anomalies in readings of any units, after learning some that are mostly normal.

    A row is strange if the reservoir's state is unlike those of training, or if the reading is much
    further from its prediction than usual, or much nearer. Readings may have gaps, as NaN.

    Parameters
    ----------
    reservoir : Expansion, default=None
        None is a `Reservoir` of 48 units with four leak rates. It sees inputs of about unit size.
    false_alarm_rate : float in (0, 0.5], default=0.001
        The share of normal rows that should raise an alarm.
    season : int or "auto", default="auto"
        The rows in a cycle, or 1 for none. "auto" finds one that shows three times over.
    random_state : int, Generator, RandomState or None, default=None
        Seeds a reservoir that has no seed of its own. None is 0, so that fits repeat.

    Attributes
    ----------
    season_ : int
        The rows in a cycle, or 1.
    n_features_in_ : int
        The number of columns.

    Examples
    --------
    >>> import numpy as np
    >>> import echolift as el
    >>> readings = np.sin(np.arange(3000) * np.pi / 24)
    >>> readings += np.random.default_rng(0).normal(0, 0.05, 3000)
    >>> readings[2500] += 1
    >>> events = el.ESNDetector().fit(readings[:2000]).events(readings)
    >>> int(events.loc[events["peak_score"].idxmax(), "start"])
    2500
    """

    _shapes = {"n_features_in_": "columns", "detection_.units": ("columns", 3)}

    def __init__(
        self,
        reservoir: Any = None,
        *,
        false_alarm_rate: float = 0.001,
        season: int | str = "auto",
        random_state: Seed = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def season_(self) -> int:
        """The rows in a cycle, or 1."""
        return self.detection_.season.shape[1]

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> ESNDetector:
        """Learn what is normal. Glitches, and faults in up to a tenth of the rows, are left out.

        Parameters
        ----------
        X : array-like or table of shape (n_rows,) or (n_rows, n_columns)
            Readings at even intervals. A table's times are its index, or its one column of them.
        y : None, default=None
            Ignored.

        Returns
        -------
        self : object
            The fitted detector.
        """
        rate = check_real("false_alarm_rate", self.false_alarm_rate, at_least=1e-9, at_most=0.5)
        auto = isinstance(self.season, str) and self.season == "auto"
        period = 1 if auto else check_int("season", self.season, at_least=1)
        X, labels = without_times(X)
        values = as_columns(as_numeric(X, "X", ensure_2d=False, estimator=self))
        check_columns(self, X if np.ndim(X) == 2 else values, values, reset=True)
        names, most = column_names(X), min(_MOST_ROWS, _MOST_VALUES // values.shape[1])
        values, _, step = on_grid(values, labels, None)
        values = values[-max(most, 10 * _LEAST_ROWS, 4 * period) :]
        counts, needed = np.isfinite(values).sum(axis=0), max(_LEAST_ROWS, _LEAST_CYCLES * period)
        if counts.max() < needed:
            cause = f" with season={period}" if needed > _LEAST_ROWS else ""
            raise ValueError(
                f"X has {counts.max()} rows with readings, but at least {needed} are needed{cause}"
            )
        if not counts.all():
            raise ValueError(f"column {(names or range(len(counts)))[counts.argmin()]!r} is empty")
        network = ESNRegressor(
            self.reservoir or _default_reservoir(values),
            standardize=False,
            random_state=self.random_state or 0,
        )
        with one_blas_thread():
            period = _season(values) if auto else period
            self.network_, detection = learn(network, values, period, rate)
        self.detection_: Detection = replace(detection, names=names, step=step)
        return self

    @documented_like(fit)
    def anomaly_scores(self, X: Any) -> Array:
        """Score each row of a recording, in the light of the rows before and after it.

        Returns
        -------
        scores : ndarray of shape (n_rows,)
            Higher is stranger. The rows that raise an alarm are those above 1.
        """
        recording = self._record(X)
        return recording.scores[recording.places]

    @documented_like(fit)
    def alarms(self, X: Any) -> Array:
        """Tell which rows of a recording raise an alarm. They are those that would in a stream.

        Returns
        -------
        alarms : ndarray of bool with shape (n_rows,)
        """
        recording = self._record(X)
        return recording.alarms[recording.places]

    @documented_like(fit)
    def events(self, X: Any) -> pd.DataFrame:
        """List a recording's events, each of which is some alarms that lie close together.

        Returns
        -------
        events : DataFrame
            A row per event. `start` and `end` are the times, labels or numbers of its first and
            last row, `peak_score` is its highest score, and `columns` lists those to blame.
        """
        scores, alarms, blame, places, labels = self._record(X)
        order = places.argsort(kind="stable")
        rows = order[alarms[places[order]]]
        breaks = np.flatnonzero(np.diff(places[rows], prepend=-np.inf) > _LONGEST_LULL + 1)
        names = np.array(self.detection_.names or range(blame.shape[1]), object)
        # A column's fault also upsets the predictions of the others, but less.
        evidence = blame[places[rows]]
        excess = (evidence - 1).clip(0) * (3 * evidence >= evidence.max(axis=1, keepdims=True))
        # Without any excess, the evidence itself names one column.
        totals = np.add.reduceat(excess + 1e-9 * evidence, breaks)
        blamed = [names[np.argsort(-own)[: max((own > 1).sum(), 1)]].tolist() for own in totals]
        return pd.DataFrame(
            {
                "start": labels[rows[breaks]],
                "end": labels[rows[np.roll(breaks, -1) - 1]],
                "peak_score": np.maximum.reduceat(scores[places[rows]], breaks),
                "columns": pd.Series(blamed, dtype=object),
            }
        )

    def stream(self) -> DetectorStream:
        """Return a stream, which scores live readings from the past alone.

        Returns
        -------
        stream : DetectorStream
        """
        self._require_fitted()
        return DetectorStream(self)

    def fleet(self, n_streams: int) -> DetectorFleet:
        """Return many streams, which take each step together.

        Parameters
        ----------
        n_streams : int
            The number of streams to start with.

        Returns
        -------
        fleet : DetectorFleet
        """
        self._require_fitted()
        return DetectorFleet(self, n_streams)

    def _record(self, X: Any) -> _Recording:
        self._require_fitted()
        detection, network = self.detection_, self.network_
        values, labels = detection.read(X)
        values, places, _ = on_grid(values, labels, detection.step)
        states = detection.record(network, values, BLAME, detection.start(network))
        scores, alarms = np.empty(len(states)), states[:, ALARM] > 0
        core.score_recording(states, scores)
        labels = pd.RangeIndex(len(places)) if labels is None else labels
        return _Recording(scores, alarms, detection.by_column(states, BLAME), places, labels)

    def _check_state(self) -> None:
        self.stream()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.one_d_array = True
        return tags


def _default_reservoir(values: Array) -> Reservoir:
    leaks = np.repeat(_LEAK_RATES, _UNITS_PER_RATE)
    varying = int(np.sum(np.fmax.reduce(values) > np.fmin.reduce(values)))
    scale = 0.3 / np.sqrt(max(varying, 1))
    return Reservoir(len(leaks), leak_rate=leaks, spectral_radius=0.8, input_scaling=scale)


def _season(values: Array) -> int:
    """Return the period that holds the seasons of the most columns, and of those the longest."""
    usual = without_glitches(values, 1)
    low, high = np.fmin.reduce(usual), np.fmax.reduce(usual)
    # An outlier is clipped and not dropped, since it may be the season's own.
    values, offsets = values.clip(2 * low - high, 2 * high - low), np.array([0, len(values)])
    found = []
    for column in np.ascontiguousarray(values.T[high > low]):
        odds = find_seasons(column[:, None], offsets).log_odds
        found += [core.pulse_period(column), *(p for p in odds if odds[p] > _LEAST_LOG_ODDS)]
    periods = [period for period in found if _LEAST_CYCLES * period <= len(values)]
    return max(periods, key=lambda own: (sum(own % p == 0 for p in periods), own), default=1)
