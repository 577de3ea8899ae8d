"""What streams and fleets share: a model on live signals, and the arrays that it changes."""

from __future__ import annotations

import copy
import threading
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from ...._core import dynamics as core
from ...._utils.estimator import Saveable
from ...._utils.params import check_int
from ...._utils.typing import Array
from ..network import EchoStateNetwork
from .watch import ALARM, SCORE

Live = TypeVar("Live", bound="LiveModel")


@dataclass
class Trajectory(Saveable):
    """Where a stream has got to, as in cpp/echolift/models/temporal/live_step.hpp.

    In a fleet, each array has one row per stream.
    """

    state: Array
    fed_back: Array
    history: Array
    clock: Array
    watch: Array

    @classmethod
    def start(
        cls, model: EchoStateNetwork, choice: Any, count: int, n_kept: int, watch: Array
    ) -> Trajectory:
        """Begin `count` streams where `model.predict` would, with room for `n_kept` steps.

        The states are a view, so that a large fleet does not hold them twice. `taken` copies them.
        """
        start, washout = model._start(choice, count), model._washout
        if not isinstance(choice, str):
            washout = 0
        elif choice == "last":
            washout = max(washout - model.position_.step, 0)
        clock = [0, min(washout, 2**61), start.watched]
        states = np.asarray(0 if start.states is None else start.states, model.state_.dtype)
        return cls(
            np.broadcast_to(states, (count, len(model.state_))),
            np.tile(start.outputs, (count, 1)),
            np.zeros((count, n_kept, model.readout_.n_features_in_ + 1)),
            np.tile(np.array(clock, np.intp), (count, 1)),
            np.tile(watch, (count, 1)),
        )

    def arrays(self) -> list[Array]:
        return [self.state, self.fed_back, self.history, self.clock, self.watch]

    def taken(self, rows: Any) -> Trajectory:
        """Return a copy of these rows, which may be written to."""
        return Trajectory(*(np.array(values[rows], order="C") for values in self.arrays()))

    def require_like(self, other: Trajectory) -> None:
        """Refuse loaded arrays that are not finite, or differ from the other's in shape or type."""
        for name, like in vars(other).items():
            found = np.asarray(getattr(self, name))
            alike = (found.shape, found.dtype) == (like.shape, like.dtype)
            if not alike or not np.isfinite(found).all():
                raise ValueError(f"{name} must be finite {like.dtype} values of shape {like.shape}")


class LiveModel(Saveable):
    """It has its own copy of the model, and calls from several threads take turns."""

    _options: Any  # which compile the watch
    _saved: ClassVar[tuple[str, ...]] = ("_model", "_initial_state", "_delay", "_options")

    def __init__(
        self, model: EchoStateNetwork, initial_state: Any, delay: int, options: Any
    ) -> None:
        if not isinstance(model, EchoStateNetwork):
            raise TypeError(f"model must be an ESNRegressor; got a {type(model).__name__}")
        start = model.initial_state if initial_state is None else initial_state
        self._initial_state = start if isinstance(start, str) else np.array(start)
        self._delay, self._options = check_int("delay", delay), options
        self._model, self._lock = own_copy(model), threading.RLock()

    @property
    def delay(self) -> int:
        """How many steps late the labels arrive."""
        return self._delay

    @property
    def scores_(self) -> Array:
        """The anomaly scores of the latest call."""
        return self._latest_scores()[:, SCORE].copy()

    @property
    def alarms_(self) -> Array:
        """Whether each of those scores raised an alarm."""
        return self._latest_scores()[:, ALARM] > 0

    def _latest_scores(self) -> Array:
        """Return a row per score, which begins as a watch does."""
        raise NotImplementedError

    def copy(self: Live) -> Live:
        """Return an independent copy that goes on from the same point.

        Returns
        -------
        twin : object
            The copy, with its own states and readouts.
        """
        twin = object.__new__(type(self))
        with self._lock:
            twin.__setstate__(self.__getstate__() | {"_model": own_copy(self._model)})
        return twin

    __copy__ = copy

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._saved}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if missing := set(self._saved) - set(state):
            raise ValueError(f"the attribute {min(missing)} is missing")
        vars(self).update({name: state[name] for name in self._saved}, _lock=threading.RLock())
        check_int("delay", self._delay)
        if not isinstance(self._model, EchoStateNetwork) or not hasattr(self._options, "compile"):
            raise ValueError("a stream or a fleet needs an ESNRegressor and its options")


def compile_settling(model: EchoStateNetwork) -> core.Settling | None:
    """Each stream's clock tells whether this applies to it."""
    settling = model._settling()
    return core.Settling(*settling) if settling else None


def own_copy(model: EchoStateNetwork) -> EchoStateNetwork:
    """Copy a model, sharing the statistics of a Ridge, which are large and never change."""
    readout = getattr(model, "readout_", None)
    shared = {} if getattr(readout, "learns_online", False) else {id(readout): copy.copy(readout)}
    # Only `partial_fit` needs these training rows, so the copy has None in their place.
    rows = getattr(model, "kept_", None), getattr(model, "latest_rows_", None)
    return copy.deepcopy(model, shared | dict.fromkeys(map(id, rows)))
