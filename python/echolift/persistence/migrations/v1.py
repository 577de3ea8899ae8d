"""From format version 1 to 2."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..._utils.estimator import Saveable
from ..._utils.typing import Array
from ...models.esn.monitoring.watch import WatchOptions
from .records import Record, State

_MARK_ROWS = 16
_LEVELS = np.linspace(0, 0.995, 200)


@dataclass(frozen=True)
class SymmetricErrors(Saveable):
    """Stands in for an `ErrorShape`, which could not give exactly the bounds of such a file."""

    quantiles: Array  # of the absolute errors, at `_LEVELS`
    n_independent: float
    persistence: float = 1.0

    _shapes = {"quantiles": (len(_LEVELS),)}

    def at(self, scores: Array | float) -> Array:
        level = 2 * special.ndtr(np.abs(scores)) - 1
        counted = np.minimum(level, _LEVELS[-1])
        quantile = np.sign(scores) * np.interp(counted, _LEVELS, self.quantiles)
        student = special.stdtrit(self.n_independent, (1 + level) / 2)
        return quantile * student / np.maximum(special.ndtri((1 + counted) / 2), 1e-300)


def migrate(name: str, state: State) -> tuple[str, State]:
    changes = {
        "Calibration": _calibration,
        "ESNForecaster": _esn_forecaster,
        "Labels": _labels,
        "Statistics": _statistics,
        "Stream": _stream,
        "Trajectory": _trajectory,
    }
    return name, changes[name](dict(state)) if name in changes else state


def _statistics(state: State) -> State:
    """Version 1 kept the targets' rows too."""
    matrix, k = state["matrix"], 1 + state["n_features"]
    squares = matrix.diagonal()[k:] if state["form"] == "gram" else (matrix[:, k:] ** 2).sum(axis=0)
    kept = matrix if state["form"] == "rows" else matrix[:k]
    return state | {"matrix": kept, "squares": squares.copy()}


def _trajectory(state: State) -> State:
    return state | {"watch": np.empty(0)}


def _stream(state: State) -> State:
    """Streams had no watch."""
    return state | {"_options": WatchOptions(guard=False)}


def _calibration(state: State) -> State:
    shape = SymmetricErrors(state.pop("quantiles"), state.pop("n_independent"))
    return state | {"shape": shape}


def _labels(state: State) -> State:
    times = state.pop("index", None)
    return state | {"times": times, "span": (0, 0 if times is None else len(times))}


def _esn_forecaster(state: State) -> State:
    if "encoder_" not in state:
        return state
    # Such a file tells only whether a column rested on zero, and every column had its model.
    negative = state["encoder_"].state["scaling"].state["floor"] < 0
    shape, n_series, n_exog = negative.shape, len(negative), state["n_exog_"]
    seen = {
        "n_rows": np.array(
            [own.state["clock"] + len(own.state["known"]) for own in state["endings_"]]
        ),
        "n_values": np.full(shape, np.iinfo(np.int32).max, np.intp),
        "last": np.zeros(shape),
        "negative": negative,
    }
    framing = {"n_exog": n_exog, "usual_past": np.empty(0), "static": np.empty((n_series, 0))}
    flagged = dict.fromkeys(["series", "column", "row"], np.empty(0, np.intp))
    # A guard with no limits, and lines that stay where they are.
    guard = {
        "limits": np.full(shape, np.inf),
        "relative": np.zeros(shape, bool),
        "states": np.tile([1, 0, np.nan, np.nan, np.nan, 0, 0, 0, 0], (*shape, 1)),
        "input_limits": np.full((n_series, n_exog), np.inf),
        "last_inputs": np.full((n_series, n_exog), np.nan),
        "since_jump": np.full(n_series, 8),
    }
    followers = np.tile([0, np.inf, 12, 0, 0, 0], (*shape, 1))
    forms, marks = _forms(state), _marks(state)
    return state | {
        "seen_": Record("Seen", seen),
        "marks_": marks,
        "framing_": Record("Framing", framing | {"holidays": None, "tails": None}),
        "forms_": forms,
        "training_": None,
        "training_forms_": forms,
        "flagged_": Record("Flagged", flagged | dict.fromkeys(["value", "expected"], np.empty(0))),
        "guard_": Record("SeriesGuard", guard),
        "lines_": Record(
            "Lines", {"followers": followers, "n_fitted": np.zeros(n_series, np.intp)}
        ),
        "exog_ranges_": np.full((2, n_exog), np.nan),
    }


def _forms(state: State) -> Record:
    among = "list" if state["many_"] else None
    labels = [Record("Labels", own.state | {"among": among}) for own in state.pop("labels_")]
    spans = np.array([own.state["span"] for own in labels])
    choices = np.arange(len(labels))
    return Record("Forms", {"distinct": labels, "choices": choices, "spans": spans, "ids": None})


def _marks(state: State) -> Record:
    firsts, lasts, middles = (state.pop(f"{part}_rows_") for part in ("first", "last", "middle"))
    ends = np.subtract(state.pop("n_rows_learnt_"), list(map(len, lasts)))
    runs = [*firsts, *lasts, *(run for own in middles for run in own)]
    series = np.arange(len(firsts))
    marks = {
        "runs": np.array([np.pad(run, ((0, _MARK_ROWS - len(run)), (0, 0))) for run in runs]),
        "lengths": np.array(list(map(len, runs))),
        "owners": np.concatenate([series, series, series.repeat(list(map(len, middles)))]),
        "places": np.concatenate([0 * series, ends, *state.pop("middle_places_")]),
    }
    return Record("Marks", marks)
