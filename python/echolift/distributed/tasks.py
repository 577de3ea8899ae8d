"""What runs on the workers. Every task is a pure function, so a lost one is simply run again."""

from typing import Any

import numpy as np

from .._engine.trainers import RowTrainer, SequenceSource, SequenceTrainer
from ..readouts.ridge import RidgePath
from .pieces import Place


def _source(trainer: SequenceTrainer, X: Any, y: Any, place: Place, start: Any) -> SequenceSource:
    inputs, targets = place.checked(X, y, trainer.dtype, gaps=True)
    where = (place.index, 0) if place.many else (0, place.index)
    return trainer.source(inputs, targets, start, where)


def run_through(trainer: SequenceTrainer, X: Any, y: Any, place: Place, start: Any) -> Any:
    """Return the position where a piece ends, from `start` or from rest."""
    return _source(trainer, X, y, place, start).reach_end()


def count_rows(trainer: SequenceTrainer, X: Any, y: Any, place: Place) -> int:
    """Return the number of rows that a piece teaches."""
    return _source(trainer, X, y, place, None).blocks().n_rows


def learn_sequence(
    trainer: SequenceTrainer, X: Any, y: Any, place: Place, start: Any, first_row: int
) -> tuple[RidgePath, Any]:
    source = _source(trainer, X, y, place, start)
    return trainer.readout.gather(source.blocks(), first_row), source.reach_end()


def learn_rows(trainer: RowTrainer, X: Any, y: Any, place: Place) -> RidgePath:
    (X,), (y,) = (part.parts for part in place.checked(X, y, np.float64, gaps=False))
    return trainer.readout.gather(trainer.blocks(X, y, None, place.index))
