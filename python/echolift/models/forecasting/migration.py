"""The state of an `ESNForecaster` in files of format version 1, brought up to version 2."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ..._utils.estimator import Saveable
from ..._utils.typing import Array
from .esn.guard import SeriesGuard
from .esn.lines import Lines
from .framing import Framing
from .marks import MARK_ROWS, Marks
from .outliers import Flagged
from .rows import Forms, Seen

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


def upgrade_calibration(state: dict[str, Any]) -> dict[str, Any]:
    state = dict(state)
    shape = SymmetricErrors(state.pop("quantiles"), state.pop("n_independent"))
    return state | {"shape": shape}


def upgrade_labels(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of a series' `Labels` in version 2."""
    state = dict(state)
    times = state.pop("index", None)
    return state | {"times": times, "span": (0, 0 if times is None else len(times))}


def upgrade_forecaster(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of version 2. The objects among them are already restored."""
    if "encoder_" not in state:
        return state
    state = dict(state)
    # Such a file tells only whether a column rested on zero, and every column had its model.
    negative = vars(state["encoder_"].scaling).pop("floor") < 0
    n_rows = np.array([ending.end for ending in state["endings_"]])
    enough = np.full(negative.shape, np.iinfo(np.int32).max, np.intp)
    among = "list" if state["many_"] else None
    forms = Forms.of([labels.but(among=among) for labels in state.pop("labels_")])
    marks, n_exog = _marks(state), state["n_exog_"]
    no_limits = np.full(negative.shape, np.inf), np.full((len(negative), n_exog), np.inf)
    return state | {
        "seen_": Seen(n_rows, enough, np.zeros(negative.shape), negative),
        "marks_": marks,
        "framing_": Framing(state["n_exog_"], np.empty(0), np.empty((len(n_rows), 0))),
        "forms_": forms,
        "training_": None,
        "training_forms_": forms,
        "flagged_": Flagged.none(),
        "guard_": SeriesGuard.fresh(no_limits[0], np.zeros_like(negative), no_limits[1], 0),
        "lines_": Lines.fixed(negative.shape),
        "exog_ranges_": np.full((2, n_exog), np.nan),
    }


def _marks(state: dict[str, Any]) -> Marks:
    firsts, lasts, middles = (state.pop(f"{part}_rows_") for part in ("first", "last", "middle"))
    ends = np.subtract(state.pop("n_rows_learnt_"), list(map(len, lasts)))
    runs = [*firsts, *lasts, *(run for own in middles for run in own)]
    series = np.arange(len(firsts))
    return Marks(
        np.array([np.pad(run, ((0, MARK_ROWS - len(run)), (0, 0))) for run in runs]),
        np.array(list(map(len, runs))),
        np.concatenate([series, series, series.repeat(list(map(len, middles)))]),
        np.concatenate([0 * series, ends, *state.pop("middle_places_")]),
    )
