"""The state of an `ESNForecaster` in files of format version 1, brought up to version 2."""

from typing import Any

import numpy as np

from .marks import MARK_ROWS, Marks
from .outliers import Flagged
from .rows import Forms, Seen


def upgrade_forecaster(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of version 2. The objects among them are already restored."""
    if "encoder_" not in state:
        return state
    state = dict(state)
    # Such a file tells only whether a column rested on zero, and every column had its model.
    negative = vars(state["encoder_"].scaling).pop("floor") < 0
    n_rows = np.array([ending.end for ending in state["endings_"]])
    enough = np.full(negative.shape, np.iinfo(np.int32).max, np.intp)
    forms = Forms.of(state.pop("labels_"))
    marks = _marks(state)
    return state | {
        "seen_": Seen(n_rows, enough, np.zeros(negative.shape), negative),
        "marks_": marks,
        "forms_": forms,
        "training_": None,
        "training_forms_": forms,
        "flagged_": Flagged.none(),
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
