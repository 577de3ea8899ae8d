"""Many live streams on one model, which take each step together."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from sklearn.base import clone

from ...._utils.docstrings import documented_like
from ...._utils.params import check_int
from ...._utils.typing import Array
from ...._utils.validation import match_targets
from ....base import Readout
from ..network import EchoStateNetwork
from .roster import Roster
from .stream import Stream
from .watch import GLITCHES, THRESHOLD, WatchOptions


@documented_like(Stream)
class Fleet(Roster):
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
        model's `RLS` or `LMS`, which `learn` trains. An `RLS` or `LMS` given here does that too,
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

    _options: WatchOptions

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
        dormant = not (own or options.monitors or options.bridge)
        self._begin(n_streams, own_readouts=own, dormant=dormant)

    @property
    def states_(self) -> Array:
        """A copy of the reservoirs' states."""
        with self._lock:
            return self._by_rows().state

    @property
    def n_glitches_(self) -> Array:
        """The readings and labels that each stream's guard has set aside in those steps."""
        watches = self._trajectory.watch
        return np.zeros(len(self), int) if self._dormant else watches[:, GLITCHES].astype(int)

    @property
    def thresholds_(self) -> Array:
        """The score above which each stream will raise an alarm, or 0 while it warms up."""
        return self._latest_scores()[:, THRESHOLD].copy()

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
            The labels of the step `delay` earlier. A label with a NaN is not learnt.
        """
        with self._lock:
            if not self._may_learn and (self._options.false_alarm_rate is None or self._delay):
                raise ValueError(
                    "this fleet's readout is fixed; to learn, make the fleet with readout=RLS() or "
                    "readout=LMS(), or from a model that has one"
                )
            labels = y if type(y) is np.ndarray else match_targets(self._model, y)
            return self._tick(U, self._rows(labels, "y", len(self._model.position_.target)), active)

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
            return copy.deepcopy(self._live[row].publish(self._readouts[row]))

    def _latest_scores(self) -> Array:
        self._options.require_scores()
        return self._trajectory.watch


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
