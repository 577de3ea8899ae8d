"""Many live streams on one model, which take each step together."""

from __future__ import annotations

import copy
import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from ...._core import fleet as core
from ...._utils.docstrings import documented_like
from ...._utils.estimator import all_or_nothing
from ...._utils.params import check_int
from ...._utils.runtime import aligned_zeros, require_memory
from ...._utils.typing import Array
from ...._utils.validation import as_block, as_numeric, match_targets
from ....base import Readout
from ..network import EchoStateNetwork
from .stream import Stream
from .trajectory import LiveModel, Trajectory, compile_settling
from .watch import ALARM, GLITCHES, SCORE, THRESHOLD, WatchOptions, read_rows

_FAULTS = {
    1: "had a reading that is missing or too large, and gave no output (see bridge=True)",
    2: "had a label that is infinite or out of range, and did not learn it",
    3: "overflowed, and skipped the tick",
    4: "had a label that the readout could not learn",
}


@documented_like(Stream)
class Fleet(LiveModel):
    """Many streams on one set of weights, all stepped by one call. `ESNRegressor.fleet` makes one.

    Row i of every argument and result belongs to the stream `ids_[i]`. A stream whose reading is
    missing or too large gives a warning and a row of NaN, but keeps time with the others.

    Parameters
    ----------
    model : ESNRegressor
        A fitted model, which is copied.
    n_streams : int
        The number of streams to start with.
    readout : {"auto", "shared", "own"}, RLS or LMS, default="auto"
        "shared" is the model's readout, which stays fixed. "own" gives each stream a copy of the
        model's `RLS` or `LMS`, which `learn` teaches. An `RLS` or `LMS` given here does that too,
        from the weights of any linear readout; an `RLS` needs a `Ridge` or an `RLS` to go on from,
        and takes its alpha. "auto" is "shared" until the first call of `learn` with labels that the
        model's readout can learn, and "own" from then on.

    Attributes
    ----------
    ids_ : ndarray of shape (n_streams,)
        The streams' numbers, which count up from 0 and are never used twice.
    states_ : ndarray of shape (n_streams, state_size)
        A copy of the reservoirs' states.
    n_steps_, n_glitches_ : ndarray of shape (n_streams,)
        Each stream's steps since it joined or was reset, and the values that its guard set aside.
    scores_, alarms_, thresholds_ : ndarray of shape (n_streams,)
        With a `false_alarm_rate`: each stream's latest anomaly score, whether it raised an alarm,
        and the threshold for its next.

    Examples
    --------
    >>> import numpy as np
    >>> import echolift as el
    >>> wave = np.sin(0.2 * np.arange(500))[:, None]
    >>> model = el.ESNRegressor(el.Reservoir(30), washout=50, random_state=0)
    >>> fleet = model.fit(wave[:-1], wave[1:]).fleet(3)
    >>> for t in range(100):
    ...     predictions = fleet.step(wave[[t, t + 5, t + 9]])
    >>> bool(np.abs(predictions - wave[[100, 105, 109]]).max() < 0.01)
    True
    """

    _saved = (*LiveModel._saved, "_trajectory", "_ids", "_next_id", "_readouts", "_may_learn")
    _live: list[Any]  # each readout's arrays, and the compiled learner that points into them

    def __init__(
        self,
        model: EchoStateNetwork,
        n_streams: int,
        *,
        readout: Any = "auto",
        initial_state: Any = None,
        delay: int = 0,
        standardize: bool = False,
        bridge: bool = False,
        guard: bool | str = "auto",
        false_alarm_rate: float | None = None,
        predicts_input: bool | None = None,
    ) -> None:
        options = WatchOptions(standardize, bridge, guard, false_alarm_rate, predicts_input)
        super().__init__(model, initial_state, delay, options)
        model._require_trained()
        self._may_learn = _prepare_readout(self._model, readout)
        # With late labels, the features of earlier steps must be kept from the start.
        own = self._may_learn and not (isinstance(readout, str) and readout == "auto" and not delay)
        self._readouts: list[Readout] | None = [] if own else None
        self._ids, self._next_id = np.arange(0), 0
        self._compile(dormant=not (own or options.monitors or options.bridge))
        self._adopt(self._newcomers(0, None))
        each = np.ndim(self._initial_state) == 2
        self.add(check_int("n_streams", n_streams), initial_state if each else None)

    def __len__(self) -> int:
        return len(self._ids)

    @property
    def n_streams(self) -> int:
        """The number of streams."""
        return len(self)

    @property
    def ids_(self) -> Array:
        """The streams' numbers, in the order of the rows."""
        return self._ids.copy()

    @property
    def states_(self) -> Array:
        """A copy of the reservoirs' states."""
        with self._lock:
            return self._by_rows().state

    @property
    def n_steps_(self) -> Array:
        """The steps that each stream has taken since it joined or was reset."""
        return self._trajectory.clock[:, 0].copy()

    @property
    def n_glitches_(self) -> Array:
        """The readings and labels that each stream's guard has set aside in those steps."""
        watches = self._trajectory.watch
        return np.zeros(len(self), int) if self._dormant else watches[:, GLITCHES].astype(int)

    @property
    def scores_(self) -> Array:
        """Each stream's latest anomaly score."""
        return self._scored(SCORE)

    @property
    def alarms_(self) -> Array:
        """Whether each stream's latest score passed its threshold."""
        return self._scored(ALARM) > 0

    @property
    def thresholds_(self) -> Array:
        """The score above which each stream will raise an alarm, or 0 while it warms up."""
        return self._scored(THRESHOLD)

    def step(self, U: Any, active: Any = None) -> Array:
        """Take one step in every stream.

        Parameters
        ----------
        U : array-like of shape (n_streams, n_inputs)
            One row of readings per stream. It may be 1-D if there is one input.
        active : array-like of bool with shape (n_streams,), default=None
            The streams that take this tick. The others stay as they are, whatever their rows hold.

        Returns
        -------
        y : ndarray of shape (n_streams,) or (n_streams, n_targets)
            The outputs, which are NaN for a stream that is idle or has a fault.
        """
        with self._lock:
            return self._tick(U, None, active)

    @documented_like(step)
    def learn(self, U: Any, y: Any, active: Any = None) -> Array:
        """Take one step and predict, and only then give each stream its label.

        A fixed readout learns nothing, but its errors are scored if there is a `false_alarm_rate`.

        Parameters
        ----------
        y : array-like of shape (n_streams,) or (n_streams, n_targets)
            The labels of the step `delay` earlier. A label with a NaN teaches nothing.
        """
        with self._lock:
            if not self._may_learn and (self._options.false_alarm_rate is None or self._delay):
                raise ValueError(
                    "this fleet's readout is fixed; to learn, make the fleet with readout=RLS() or "
                    "readout=LMS(), or from a model that has one"
                )
            labels = y if type(y) is np.ndarray else match_targets(self._model, y)
            return self._tick(U, self._rows(labels, "y", len(self._model.position_.target)), active)

    def add(self, count: int = 1, initial_state: Any = None) -> Array:
        """Let new streams join, in new rows at the end.

        Parameters
        ----------
        count : int, default=1
            How many.
        initial_state : {"auto", "zero", "last"} or array-like, default=None
            Where they start, with one state for all or for each. None is the fleet's own choice.

        Returns
        -------
        ids : ndarray of shape (count,)
            Their numbers.
        """
        with self._lock:
            new = self._newcomers(check_int("count", count), initial_state)
            if len(self):
                pairs = zip(self._by_rows().arrays(), new.arrays(), strict=True)
                new = Trajectory(*map(np.concatenate, pairs))
            ids = self._next_id + np.arange(count)
            self._join_readouts(count)
            self._adopt(new)
            self._ids, self._next_id = np.concatenate([self._ids, ids]), self._next_id + count
            return ids

    def remove(self, ids: Any) -> None:
        """Let streams leave. The rows of the later ones move up.

        Parameters
        ----------
        ids : int, array-like of int, or a mask over the rows
            The streams.
        """
        with self._lock:
            kept = np.setdiff1d(np.arange(len(self)), self._rows_of(ids))
            if self._readouts is not None:
                self._readouts = [self._readouts[i] for i in kept.tolist()]
                self._live = [self._live[i] for i in kept.tolist()]
            self._adopt(self._by_rows().taken(kept))
            self._ids = self._ids[kept]

    @documented_like(add)
    def reset(self, ids: Any = None, initial_state: Any = None) -> Fleet:
        """Start streams again, and forget their readings. Readouts keep what they have learnt.

        Parameters
        ----------
        ids : int, array-like of int, or a mask over the rows, default=None
            The streams. None is all of them.

        Returns
        -------
        self : Fleet
            The fleet.
        """
        with self._lock:
            rows = np.arange(len(self)) if ids is None else self._rows_of(ids)
            states, *others = self._newcomers(len(rows), initial_state).arrays()
            self._blocks[rows // self._lanes, :, rows % self._lanes] = states
            for values, new in zip(self._trajectory.arrays()[1:], others, strict=True):
                values[rows] = new
            return self

    def readout_of(self, stream: int) -> Readout:
        """Return a copy of one stream's readout, with all that it has learnt.

        Parameters
        ----------
        stream : int
            The stream's number.

        Returns
        -------
        readout : Readout
            Its own readout, or the shared one.
        """
        with self._lock:
            (row,) = self._rows_of(check_int("stream", stream))
            if self._readouts is None:
                return copy.deepcopy(self._model.readout_)
            return copy.deepcopy(self._published(row))

    def __repr__(self) -> str:
        return f"<Fleet of {len(self):,} streams of {self._model!r}>"

    def _tick(self, U: Any, labels: Array | None, active: Any) -> Array:
        model, n = self._model, len(self)
        if type(U) is not np.ndarray and len(getattr(U, "shape", ())) == 2:
            U = read_rows(model, U, "U")
        inputs = self._rows(U, "U", model.n_features_in_)
        if active is not None:
            if ((active := np.asarray(active)).shape, active.dtype) != ((n,), bool):
                found = f"{active.dtype} values of shape {active.shape}"
                raise ValueError(f"active must be {n} booleans; got {found}")
            active = np.ascontiguousarray(active)
        if labels is not None and self._may_learn and self._readouts is None:
            self._grow(learns=True)
        out = np.empty((n, len(model.position_.target)), self._dynamics.dtype)
        while (n_faults := self._engine.tick(inputs, labels, active, out, self._faults)) < 0:
            self._grow(learns=False)
        for fault, what in _FAULTS.items() if n_faults else ():
            if len(ids := self._ids[self._faults == fault]):
                more = f" and {len(ids) - 5:,} more" if len(ids) > 5 else ""
                which = "streams" if len(ids) > 1 else "stream"
                warnings.warn(f"{which} {', '.join(map(str, ids[:5]))}{more} {what}", stacklevel=3)
        return out if model.readout_.target_shape else out[:, 0]

    def _rows(self, values: Any, name: str, width: int) -> Array:
        if type(values) is not np.ndarray or values.dtype != np.float64:
            values = as_numeric(values, name, ensure_2d=False) if len(self) else np.empty(0)
        if values.shape != (len(self), width) and not (
            values.ndim == 1 and values.size == len(self) * width and (width == 1 or len(self) < 2)
        ):
            raise ValueError(
                f"{name} must have one row of {width} values for each of the {len(self)} streams; "
                f"got shape {values.shape}"
            )
        return as_block(values).reshape(len(self), width)

    def _rows_of(self, ids: Any) -> Array:
        ids, known = np.atleast_1d(ids), self._ids
        if ids.dtype == bool and ids.shape == known.shape:
            return np.flatnonzero(ids)
        if ids.ndim > 1 or (ids.size and ids.dtype.kind not in "iu"):
            raise ValueError(
                f"ids must be stream numbers, or {len(known)} booleans; got {ids!r:.80}"
            )
        if (absent := ~np.isin(ids, known)).any():
            raise ValueError(f"the fleet has no stream {ids[absent][0]}")
        return np.searchsorted(known, ids)

    def _scored(self, column: int) -> Array:
        self._options.require_scores()
        return self._trajectory.watch[:, column].copy()

    def _compile(self, *, dormant: bool) -> None:
        """Make what the engine points into. A `dormant` guard needs almost no memory per stream."""
        model, self._dormant = self._model, dormant
        self._dynamics, self._settling = model._dynamics(), compile_settling(model)
        self._projection = model._projection(self._dynamics.dtype)
        self._lanes = core.lanes(self._dynamics)
        self._watch = self._options.compile(model, dormant=dormant)
        self._live = [readout.go_live(batched=False) for readout in self._readouts or []]

    def _newcomers(self, count: int, initial_state: Any) -> Trajectory:
        model, own, watch = self._model, self._readouts is not None, self._watch.start()
        start = self._initial_state if initial_state is None else initial_state
        if initial_state is None and np.ndim(start) == 2 and len(start) > 1:
            start = "zero"  # The fleet began with one state per stream.
        n_kept = self._delay + 1 if own else 0
        values = len(model.state_) + n_kept * model.readout_.n_features_in_ + len(watch)
        size = count * (24 * values + own * _size_of(model.readout_))
        require_memory(size, f"a fleet of {count:,} streams", "use fewer, or fewer units")
        new = Trajectory.start(model, start, count, n_kept, watch)
        return new if model._feeds_back else replace(new, fed_back=new.fed_back[:, :0])

    def _join_readouts(self, count: int) -> None:
        if self._readouts is not None:
            new = [copy.copy(self._model.readout_) for _ in range(count)]
            self._live = self._live + [readout.go_live(batched=False) for readout in new]
            self._readouts = self._readouts + new

    @all_or_nothing
    def _grow(self, *, learns: bool) -> None:
        """Give each stream a whole guard and, if it `learns`, a copy of the shared readout."""
        old, self._readouts = self._by_rows(), [] if learns else None
        self._compile(dormant=False)
        new = self._newcomers(len(self), None)
        new.watch[:, -old.watch.shape[1] :] = old.watch
        self._join_readouts(len(self))
        self._adopt(replace(old, history=new.history, watch=new.watch))

    def _by_rows(self) -> Trajectory:
        """Return the arrays with one state per row, as they are saved on any CPU."""
        states = self._blocks.swapaxes(1, 2).copy().reshape(-1, self._dynamics.state_size)
        return replace(self._trajectory, state=states[: len(self)])

    def _adopt(self, rows: Trajectory) -> None:
        """Start an engine on copies of these rows, with the states in blocks of lanes."""
        (n, size), lanes = rows.state.shape, self._lanes
        count = -(-n // lanes)
        flat = aligned_zeros(count, size * lanes, dtype=rows.state.dtype)
        blocks = flat.reshape(count, size, lanes)
        blocks[np.arange(n) // lanes, :, np.arange(n) % lanes] = rows.state
        own = replace(rows, state=rows.state[:0]).taken(...)
        history = own.history.reshape(n, math.prod(own.history.shape[1:]))
        learners, arrays = [live.learner for live in self._live], (history, own.clock, own.watch)
        rules = self._model._feeds_back, self._delay, self._watch, self._settling
        self._engine = core.engine(
            self._dynamics, self._projection, learners, *rules, flat, own.fed_back, *arrays
        )
        self._trajectory, self._blocks, self._faults = own, blocks, np.zeros(n, np.int8)

    def _published(self, row: int) -> Readout:
        assert self._readouts is not None
        readout, (coef, intercept, *_) = self._readouts[row], self._live[row].arrays
        readout.set_weights(coef.copy(), intercept.copy(), readout.target_shape)
        return readout

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            state = super().__getstate__() | {"_trajectory": self._by_rows()}
            if self._readouts is not None:
                state["_readouts"] = [self._published(row) for row in range(len(self))]
            return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if not isinstance(rows := self._trajectory, Trajectory) or np.ndim(self._ids) != 1:
            raise ValueError("a fleet needs the ids and the arrays of its streams")
        if self._readouts is not None:
            self._readouts = [copy.copy(readout) for readout in self._readouts]
        self._compile(dormant=np.shape(rows.watch)[1:] == (self._model.n_features_in_,))
        rows.require_like(self._newcomers(len(self), None))
        self._adopt(rows)


def _size_of(readout: Readout) -> int:
    return 4096 + 2 * sum(getattr(values, "nbytes", 0) for values in vars(readout).values())


def _prepare_readout(model: EchoStateNetwork, choice: Any) -> bool:
    """Give the model the readout that its streams start from, and tell whether they may learn."""
    if getattr(choice, "learns_online", False) and not isinstance(choice, type):
        learner = clone(choice)
        learner.take_over(model.readout_)
        model.readout_ = learner
        return True
    if not isinstance(choice, str) or choice not in ("auto", "shared", "own"):
        raise ValueError(
            f"readout must be 'auto', 'shared', 'own', RLS or LMS; got readout={choice!r}"
        )
    if choice == "own" and not model.readout_.learns_online:
        raise ValueError(
            f"readout='own' needs a model with RLS or LMS, not {type(model.readout_).__name__}; "
            "pass readout=RLS() or readout=LMS() to go on from its weights"
        )
    return choice != "shared" and model.readout_.learns_online
