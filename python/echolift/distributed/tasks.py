"""What runs on the workers. Every task is a pure function, so a lost one is simply run again."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._engine.blocks import expanded_blocks
from .._utils.runtime import Progress
from .._utils.validation import as_block
from ..models.esn import ESNRegressor
from ..models.esn.training import Position, Training
from ..readouts.ridge import Ridge
from ..readouts.ridge.statistics import Statistics
from .pieces import Place


def _training(
    model: ESNRegressor, X: Any, y: Any, place: Place, start: Position | None
) -> Training:
    inputs, targets = place.checked(X, y, model.state_.dtype, gaps=True)
    where = (place.index, 0) if place.many else (0, place.index)
    start = replace(start or model.position_, sequence=where[0], step=where[1])
    return replace(model._training(inputs, targets, start, Progress()), first_row=where[1])


def run_through(
    model: ESNRegressor, X: Any, y: Any, place: Place, start: Position | None
) -> Position:
    """Return where a piece ends, from `start` or from rest."""
    return _training(model, X, y, place, start).skip()


def learn_sequence(
    model: ESNRegressor, X: Any, y: Any, place: Place, start: Position | None
) -> tuple[Statistics, Position]:
    training = _training(model, X, y, place, start)
    assert isinstance(model.readout_, Ridge)
    statistics = model.readout_._gather(training.blocks())
    assert training.end is not None
    return statistics, training.end


def learn_rows(model: Any, X: Any, y: Any, place: Place) -> Statistics:
    """Gather the statistics of a Ridge, or of a model whose layer has been placed."""
    if not isinstance(model, Ridge):
        return model.readout_._gather(model._blocks(X, y, None, place.index))
    (X,), (y,) = (part.parts for part in place.checked(X, y, np.float64, gaps=False))
    return model._gather(expanded_blocks(X, y, None, X.shape[1], as_block))


def merge(precise: bool, first: Statistics, second: Statistics) -> Statistics:
    return first.merged(second, precise=precise)
