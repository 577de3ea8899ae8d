"""Many live streams on one model, which take each step together."""

from __future__ import annotations

import copy
import threading
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from ..._core import fleet as core
from ..._engine.passes import check_initial_state
from ..._utils.docstrings import documented_like
from ..._utils.estimator import Saveable
from ..._utils.params import check_int
from ..._utils.runtime import aligned_zeros, require_memory
from ..._utils.typing import Array
from ..._utils.validation import as_block, as_numeric, match_targets
from ...base import Readout
from ...base.readout import LiveReadout
from .network import EchoStateNetwork
from .stream import Stream, own_copy
from .trajectory import Trajectory
from .watch import ALARM, SCORE, THRESHOLD, WILD, WatchOptions, read_rows

_FAULTS = {
    1: "had a reading that is missing or too large, and skipped the tick (see bridge=True)",
    2: "had a label that is infinite or out of range, and did not learn it",
    3: "overflowed, and skipped the tick",
    4: "had a label that the readout could not learn",
}


@dataclass
class Roster(Saveable):
    """One row per stream. cpp/echolift/models/temporal/fleet.hpp describes the arrays."""

    ids: Array
    states: Array
    fed_back: Array
    history: Array
    clocks: Array
    watches: Array

    def taken(self, rows: Array) -> Roster:
        return Roster(*(values[rows] for values in vars(self).values()))

    def joined(self, other: Roster) -> Roster:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Roster(*map(np.concatenate, pairs))


@documented_like(Stream)
class Fleet(Saveable):
    """Many streams on one set of weights, all stepped by one call. `ESNRegressor.fleet` makes one.

    Row i of every argument and result belongs to the stream `ids_[i]`. A stream whose reading is
    missing or too large skips the tick, with a warning and a row of NaN. The others are unaffected.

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
    n_steps_ : ndarray of shape (n_streams,)
        The steps that each stream has taken since it joined or was reset.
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
        guard: bool = False,
        false_alarm_rate: float | None = None,
        predicts_input: bool | None = None,
    ) -> None:
        if not isinstance(model, EchoStateNetwork):
            raise TypeError(f"model must be an ESNRegressor; got a {type(model).__name__}")
        model._require_trained()
        self._model, self._delay = own_copy(model), check_int("delay", delay)
        self._options = WatchOptions(standardize, bridge, guard, false_alarm_rate, predicts_input)
        start = model.initial_state if initial_state is None else initial_state
        self._initial_state = start if isinstance(start, str) else np.array(start)
        self._may_learn = _prepare_readout(self._model, readout)
        # With late labels, the features of earlier steps must be kept from the start.
        own = self._may_learn and not (isinstance(readout, str) and readout == "auto" and not delay)
        self._readouts: list[Readout] | None = [] if own else None
        self._live: list[LiveReadout] = []
        self._next_id, self._lock = 0, threading.RLock()
        self._compile()
        self._adopt(self._newcomers(0, None))
        self.add(check_int("n_streams", n_streams), initial_state if np.ndim(start) == 2 else None)

    def __len__(self) -> int:
        return len(self._roster.ids)

    @property
    def n_streams(self) -> int:
        """The number of streams."""
        return len(self)

    @property
    def ids_(self) -> Array:
        """The streams' numbers, in the order of the rows."""
        return self._roster.ids.copy()

    @property
    def states_(self) -> Array:
        """A copy of the reservoirs' states."""
        with self._lock:
            return self._by_rows().states

    @property
    def n_steps_(self) -> Array:
        """The steps that each stream has taken since it joined or was reset."""
        return self._roster.clocks[:, 0].copy()

    @property
    def scores_(self) -> Array:
        """Each stream's latest anomaly score."""
        return self._mark(SCORE)

    @property
    def alarms_(self) -> Array:
        """Whether each stream's latest score passed its threshold."""
        return self._mark(ALARM) > 0

    @property
    def thresholds_(self) -> Array:
        """The score above which each stream will raise an alarm, or 0 while it warms up."""
        return self._mark(THRESHOLD)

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
            The outputs, which are NaN for a stream that skipped the tick.
        """
        with self._lock:
            return self._tick(U, None, active)

    def learn(self, U: Any, y: Any, active: Any = None) -> Array:
        """Take one step and predict, and only then give each stream its label.

        A fixed readout learns nothing, but its errors are scored if there is a `false_alarm_rate`.

        Parameters
        ----------
        U : array-like of shape (n_streams, n_inputs)
            One row of readings per stream.
        y : array-like of shape (n_streams,) or (n_streams, n_targets)
            The labels of the step `delay` earlier. A label with a NaN teaches nothing.
        active : array-like of bool with shape (n_streams,), default=None
            The streams that take this tick.

        Returns
        -------
        predictions : ndarray of shape (n_streams,) or (n_streams, n_targets)
            The outputs, which are NaN for a stream that skipped the tick.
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
        initial_state : {"zero", "last"} or array-like, default=None
            Where they start, with one state for all or for each. None is the fleet's own choice.

        Returns
        -------
        ids : ndarray of shape (count,)
            Their numbers.
        """
        with self._lock:
            new = self._newcomers(check_int("count", count), initial_state)
            self._join_readouts(count)
            self._adopt(self._by_rows().joined(new) if len(self) else new)
            self._next_id += count
            return new.ids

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

    def reset(self, ids: Any = None, initial_state: Any = None) -> Fleet:
        """Start streams again, and forget their readings. Readouts keep what they have learnt.

        Parameters
        ----------
        ids : int, array-like of int, or a mask over the rows, default=None
            The streams. None is all of them.
        initial_state : {"zero", "last"} or array-like, default=None
            Where they start, with one state for all or for each. None is the fleet's own choice.

        Returns
        -------
        self : Fleet
            The fleet.
        """
        with self._lock:
            rows = np.arange(len(self)) if ids is None else self._rows_of(ids)
            new, roster = self._newcomers(len(rows), initial_state), self._roster
            roster.states.reshape(len(roster.states), new.states.shape[1], self._lanes)[
                rows // self._lanes, :, rows % self._lanes
            ] = new.states
            for name in ("fed_back", "history", "clocks", "watches"):
                getattr(roster, name)[rows] = getattr(new, name)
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

    def copy(self) -> Fleet:
        """Return an independent fleet that goes on from the same point.

        Returns
        -------
        fleet : Fleet
            The copy.
        """
        twin = object.__new__(type(self))
        with self._lock:
            twin.__setstate__(self.__getstate__())
        return twin

    __copy__ = copy

    def __repr__(self) -> str:
        return f"<Fleet of {len(self):,} streams of {self._model!r}>"

    def _tick(self, U: Any, labels: Array | None, active: Any) -> Array:
        model, n = self._model, len(self)
        if type(U) is not np.ndarray and len(getattr(U, "shape", ())) == 2:
            U = read_rows(model, U, "U", gaps=True)
        inputs = self._rows(U, "U", model.n_features_in_)
        if active is not None and ((active := np.asarray(active)).shape, active.dtype) != (
            (n,),
            bool,
        ):
            raise ValueError(
                f"active must be {n} booleans; got {active.dtype} values of shape {active.shape}"
            )
        if labels is not None and self._may_learn and self._readouts is None:
            self._split_readout()
        out = np.empty((n, len(model.position_.target)), self._dynamics.dtype)
        mask = None if active is None else np.ascontiguousarray(active)
        if self._engine.tick(inputs, labels, mask, out, self._faults):
            for fault, what in _FAULTS.items():
                self._warn(self._faults == fault, what)
        if labels is not None and self._may_learn and (wild := self._roster.watches[:, WILD]).any():
            spoiled = wild > 0
            wild[:] = 0
            self._warn(spoiled, "learnt from a value far outside the usual range (see guard=True)")
        return out if model.readout_.target_shape else out[:, 0]

    def _warn(self, which: Array, what: str) -> None:
        if len(ids := self._roster.ids[which]):
            more = f" and {len(ids) - 5:,} more" if len(ids) > 5 else ""
            listed = ", ".join(map(str, ids[:5]))
            warnings.warn(f"stream{'s' * (len(ids) > 1)} {listed}{more} {what}", stacklevel=4)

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
        ids, known = np.atleast_1d(ids), self._roster.ids
        if ids.dtype == bool and ids.shape == known.shape:
            return np.flatnonzero(ids)
        if ids.ndim > 1 or (ids.size and ids.dtype.kind not in "iu"):
            raise ValueError(
                f"ids must be stream numbers, or {len(known)} booleans; got {ids!r:.80}"
            )
        if (absent := ~np.isin(ids, known)).any():
            raise ValueError(f"the fleet has no stream {ids[absent][0]}")
        return np.searchsorted(known, ids)

    def _mark(self, column: int) -> Array:
        self._options.require_scores()
        return self._roster.watches[:, column].copy()

    def _compile(self) -> None:
        """Make what the engine points into, which must therefore be kept."""
        self._dynamics = self._model._dynamics()
        self._projection = self._model._projection(self._dynamics.dtype)
        self._lanes = core.lanes(self._dynamics)
        watched = self._options.acts or self._readouts is not None
        self._watch = self._options.compile(self._model) if watched else None
        self._live = [readout.go_live(batched=False) for readout in self._readouts or []]

    def _newcomers(self, count: int, initial_state: Any) -> Roster:
        model, own = self._model, self._readouts is not None
        start = self._initial_state if initial_state is None else initial_state
        each = np.ndim(start) == 2 and len(start) > 1
        if each and initial_state is None:  # The fleet began with one state per stream.
            start, each = "zero", False
        first = Trajectory.start(model, start[0] if each else start, 0)
        widths = (
            len(first.fed_back) * (model.feedback_weights_ is not None),
            (self._delay + 1) * model.readout_.n_features_in_ * own,
            0 if self._watch is None else self._watch.size(),
        )
        size = 3 * (first.state.nbytes + 8 * sum(widths)) + own * _size_of(model.readout_)
        require_memory(count * size, f"a fleet of {count:,} streams", "use fewer, or fewer units")
        states = check_initial_state(
            start if each else first.state, count, len(first.state), first.state.dtype
        )
        return Roster(
            self._next_id + np.arange(count),
            np.asarray(states, first.state.dtype),
            np.tile(first.fed_back[: widths[0]], (count, 1)),
            np.zeros((count, widths[1])),
            np.tile(first.clock, (count, 1)),
            np.zeros((count, widths[2])),
        )

    def _join_readouts(self, count: int) -> None:
        if self._readouts is not None:
            new = [copy.copy(self._model.readout_) for _ in range(count)]
            self._live = self._live + [readout.go_live(batched=False) for readout in new]
            self._readouts = self._readouts + new

    def _split_readout(self) -> None:
        """Give each stream its own copy of the readout that they have shared so far."""
        size = len(self) * _size_of(self._model.readout_)
        require_memory(
            size, f"a readout for each of {len(self):,} streams", "use LMS, or fewer units"
        )
        roster, self._readouts = self._by_rows(), []
        self._compile()
        self._join_readouts(len(self))
        roster.history = np.zeros((len(self), self._model.readout_.n_features_in_))
        if not self._options.acts and self._watch is not None:
            roster.watches = np.zeros((len(self), self._watch.size()))
        self._adopt(roster)

    def _by_rows(self) -> Roster:
        """Return the roster with one state per row, as it is saved on any CPU."""
        blocks, size = self._roster.states, self._dynamics.state_size
        states = blocks.reshape(len(blocks), size, self._lanes).swapaxes(1, 2).copy()
        return replace(
            self._roster, states=states.reshape(len(blocks) * self._lanes, size)[: len(self)]
        )

    def _adopt(self, roster: Roster) -> None:
        """Start an engine on copies of these rows, with the states in blocks of lanes."""
        (n, size), lanes = roster.states.shape, self._lanes
        count = -(-n // lanes)
        blocks = aligned_zeros(count * size * lanes, dtype=roster.states.dtype).reshape(
            count, size, lanes
        )
        blocks[np.arange(n) // lanes, :, np.arange(n) % lanes] = roster.states
        arrays = (
            np.array(values, order="C")
            for values in vars(replace(roster, states=blocks[:0])).values()
        )
        roster = replace(Roster(*arrays), states=blocks.reshape(count, size * lanes))
        self._engine = core.engine(
            self._dynamics,
            self._projection,
            [live.learner for live in self._live],
            self._watch,
            self._model.feedback_weights_ is not None,
            self._delay,
            *list(vars(roster).values())[1:],
        )
        self._roster, self._faults = roster, np.zeros(n, np.int8)

    def _published(self, row: int) -> Readout:
        assert self._readouts is not None
        readout, (coef, intercept, *_) = self._readouts[row], self._live[row].arrays
        readout.set_weights(coef.copy(), intercept.copy(), readout.target_shape)
        return readout

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            state = {name: getattr(self, name) for name in _SAVED} | {"_roster": self._by_rows()}
            if self._readouts is not None:
                state["_readouts"] = [self._published(row) for row in range(len(self))]
            return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if missing := set(_SAVED) - set(state):
            raise ValueError(f"the attribute {min(missing)} is missing")
        vars(self).update({name: state[name] for name in _SAVED})
        self._lock, roster = threading.RLock(), self._roster
        kinds = (self._model, EchoStateNetwork), (roster, Roster), (self._options, WatchOptions)
        if not all(isinstance(*pair) for pair in kinds):
            raise ValueError("a fleet needs an ESNRegressor, a roster and its options")
        if self._readouts is not None:
            self._readouts = [copy.copy(readout) for readout in self._readouts]
        self._compile()
        for name, like in vars(self._newcomers(0, None)).items():
            found = np.asarray(getattr(roster, name))
            shape = (len(roster.ids), *like.shape[1:])
            if (found.shape, found.dtype) != (shape, like.dtype) or not np.isfinite(found).all():
                raise ValueError(f"{name} must be finite {like.dtype} values of shape {shape}")
        self._adopt(roster)


_SAVED = (
    "_model",
    "_roster",
    "_readouts",
    "_may_learn",
    "_options",
    "_initial_state",
    "_delay",
    "_next_id",
)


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
