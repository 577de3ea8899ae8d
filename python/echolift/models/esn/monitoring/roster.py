"""What fleets share: streams that join and leave, and take each step together."""

from __future__ import annotations

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np

from ...._core import fleet as core
from ...._utils.docstrings import documented_like
from ...._utils.estimator import all_or_nothing
from ...._utils.params import check_int
from ...._utils.runtime import aligned_zeros, require_memory, warn
from ...._utils.typing import Array
from ...._utils.validation import as_block, as_numeric
from ....base.readout import LiveReadout, Readout
from .trajectory import LiveModel, Trajectory, compile_settling
from .watch import read_rows

_FAULTS = {
    1: "had a reading that is missing or too large, and gave no output (see bridge=True)",
    2: "had a label that is infinite or out of range, and did not learn it",
    3: "overflowed, and skipped the tick",
    4: "had a label that the readout could not learn",
}


class Roster(LiveModel):
    """Streams that may join and leave, with the arrays that one compiled engine steps."""

    _saved = (*LiveModel._saved, "_trajectory", "_ids", "_next_id", "_readouts", "_may_learn")
    _may_learn = False
    _live: list[LiveReadout]

    def _begin(self, n_streams: int, *, own_readouts: bool, dormant: bool) -> None:
        self._readouts: list[Readout] | None = [] if own_readouts else None
        self._ids, self._next_id = np.arange(0), 0
        self._compile(dormant=dormant)
        self._adopt(self._newcomers(0, None))
        start = self._initial_state
        self.add(check_int("n_streams", n_streams), start if np.ndim(start) == 2 else None)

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
    def n_steps_(self) -> Array:
        """The steps that each stream has taken since it joined or was reset."""
        return self._trajectory.clock[:, 0].copy()

    def add(self, count: int = 1, initial_state: Any = None) -> Array:
        """Let new streams join, in new rows at the end.

        Parameters
        ----------
        count : int, default=1
            How many.
        initial_state : {"auto", "zero", "last"} or array-like, default=None
            Where they start, with one state for all or for each. None is the fleet's own choice,
            or zero if the fleet began with one state for each.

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
    def reset(self, ids: Any = None, initial_state: Any = None) -> Roster:
        """Start streams again, and forget their readings. Readouts keep what they have learnt.

        Parameters
        ----------
        ids : int, array-like of int, or a mask over the rows, default=None
            The streams. None is all of them.

        Returns
        -------
        self : object
            The fleet.
        """
        with self._lock:
            rows = np.arange(len(self)) if ids is None else self._rows_of(ids)
            states, *others = self._newcomers(len(rows), initial_state).arrays()
            self._blocks[rows // self._lanes, :, rows % self._lanes] = states
            for values, new in zip(self._trajectory.arrays()[1:], others, strict=True):
                values[rows] = new
            return self

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,} streams of {self._model!r}>"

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
                warn(f"{which} {', '.join(map(str, ids[:5]))}{more} {what}")
        return out if model.readout_.target_shape else out[:, 0]

    @all_or_nothing
    def _grow(self, *, learns: bool) -> None:
        """Give each stream a whole guard and, if it `learns`, a copy of the shared readout."""
        old, self._readouts = self._by_rows(), [] if learns else None
        self._compile(dormant=False)
        new = self._newcomers(len(self), None)
        new.watch[:, -old.watch.shape[1] :] = old.watch
        self._join_readouts(len(self))
        self._adopt(replace(old, history=new.history, watch=new.watch))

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
        size = count * (24 * values + (_size_of(model.readout_) if own else 0))
        require_memory(size, f"a fleet of {count:,} streams", "use fewer, or fewer units")
        new = Trajectory.start(model, start, count, n_kept, watch)
        return new if model._feeds_back else replace(new, fed_back=new.fed_back[:, :0])

    def _join_readouts(self, count: int) -> None:
        if self._readouts is not None:
            new = [copy.copy(self._model.readout_) for _ in range(count)]
            self._live = self._live + [readout.go_live(batched=False) for readout in new]
            self._readouts = self._readouts + new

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

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            state = super().__getstate__() | {"_trajectory": self._by_rows()}
            if self._readouts is not None:
                state["_readouts"] = list(map(LiveReadout.publish, self._live, self._readouts))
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
