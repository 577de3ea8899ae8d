"""Building the task graph of a fit, and finishing it on the client."""

import copy
import functools
import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .._engine.sequences import Sequences
from .._engine.trainers import RowTrainer, SequenceTrainer
from .._utils.columns import computed_together
from .._utils.extras import import_extra
from .._utils.validation import require_finite
from ..models.forecasting.base import Forecaster
from ..readouts.ridge import RidgePath
from .forecasting import fit_forecaster
from .pieces import cut, delayed

Model = TypeVar("Model")
Compute = Callable[..., Any]

_HEAD_ROWS = 1000


def fit(model: Model, X: Any, y: Any = None, *, client: Any = None, **columns: Any) -> Model:
    """Fit `model` on Dask, in place of any earlier fit. A failure leaves it as it was.

    Each task reduces a piece of the data to sufficient statistics, which merge in a tree. The
    result equals `model.fit(X, y)` up to rounding.

    An `AutoForecaster` learns from a bounded sample of the series, so only those are fetched and
    kept. `distributed.forecast` then forecasts all of them.

    Parameters
    ----------
    model : estimator
        A `Ridge`, or an ESN, RBF or ELM model whose readout is one, or an `AutoForecaster`.
    X : array, list of sequences or long table
        The inputs, usually as a Dask array. For a forecaster, a Dask DataFrame in which no id
        spans two partitions.
    y : array or list of sequences, default=None
        The targets or labels. A forecaster takes none.
    client : distributed.Client, default=None
        None uses Dask's current scheduler, which is the latest client if there is one.
    **columns : str or list of str
        For a forecaster, the `id_col`, `time_col`, `target_col`, `exog` and `past` of its `fit`.

    Returns
    -------
    model : estimator
        The same model, fitted.
    """
    dask = import_extra("dask", "dask")
    compute = functools.partial(dask.compute, scheduler=client)
    if isinstance(model, Forecaster):
        return fit_forecaster(model, X, y, client, columns)
    if columns:
        raise TypeError(f"{next(iter(columns))} is only for a forecaster")
    if not hasattr(model, "__echolift_trainer__"):
        raise ValueError(
            "distributed.fit takes a Ridge, an ESNRegressor, an RBF or ELM model, "
            "or an AutoForecaster; "
            f"got {type(model).__name__}"
        )
    working: Any = copy.copy(model)
    readout = getattr(working, "readout", working)
    if readout is not None and not getattr(readout, "can_merge", False):
        raise ValueError(
            "distributed.fit needs a Ridge readout that learns in one pass, which rules out "
            f"solver='cg', loss='huber' and criterion='loo'; got {readout!r}"
        )
    trainer = working.__echolift_trainer__()
    with dask.config.set({"scheduler": client} if client else {}):
        X, y = computed_together([X, y], persist=True)
        (_fit_sequences if trainer.has_state else _fit_rows)(working, trainer, X, y, compute)
    model.__dict__ = vars(working)
    return model


def _shared(model: Any) -> Any:
    """Return the trainer for the workers, on a copy of the model that draws no progress bars."""
    model = copy.deepcopy(model)
    if hasattr(model, "verbose"):
        model.verbose = False
    return delayed(model.__echolift_trainer__())


def _merged(parts: list[Any]) -> Any:
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=False)
        parts = [delayed(RidgePath.merged)(*pair) for pair in pairs] + parts[len(parts) // 2 * 2 :]
    return parts[0]


def _fit_rows(model: Any, trainer: RowTrainer, X: Any, y: Any, compute: Compute) -> None:
    """Set the model up from the client, as a local fit would, and leave the workers the readout."""
    pieces = cut(X, y)
    if pieces.many:
        raise ValueError(f"{type(model).__name__} takes rows, not many sequences")
    pieces.record_columns(model)
    rows, y = pieces.X, trainer.targets(pieces.y, len(pieces.X))
    if y is not pieces.y:
        pieces = cut(rows, y)
    if hasattr(model, "readout"):  # Its layer is placed here, before any worker checks a piece.
        require_finite(rows, "X")
    trainer.start(rows, y, None)
    trainer.readout.check_size(len(rows), trainer.n_features)
    shared = _shared(model)
    (path,) = compute(_merged([part.learn_rows(shared) for part in pieces.parts]))
    trainer.readout.fit_path(path, trainer.blocks(rows, y, None).target_shape)
    trainer.finish(rows, y, None)


def _fit_sequences(model: Any, trainer: SequenceTrainer, X: Any, y: Any, compute: Compute) -> None:
    pieces = cut(X, y)
    first = (pieces.X[0], pieces.y[0]) if pieces.many else (pieces.X, pieces.y)
    head = compute(*(values[:_HEAD_ROWS] for values in first))
    X_head, y_head = [[values] for values in head] if pieces.many else head
    _, targets = trainer.start(X_head, y_head, whole=False)
    pieces.record_columns(model)
    trainer.require_lengths(np.array(pieces.lengths), many=pieces.many)
    trainer.readout.check_size(sum(pieces.lengths), trainer.n_features)
    whole = (pieces.X, pieces.y) if pieces.many else ([pieces.X], [pieces.y])
    form = "list" if pieces.many else "single"
    trainer.survey(*(Sequences(list(parts), form) for parts in whole))
    shared = _shared(model)
    # A row's number among those that teach decides the block of time that it is held out with.
    counts = [part.count_rows(shared) for part in pieces.parts[:-1]]
    counted = counts if trainer.readout.holds_out() else [0] * len(counts)
    firsts = list(itertools.accumulate(counted, initial=0))

    def learn(starts: list[Any]) -> tuple[RidgePath, list[Any], list[Any]]:
        results = [
            part.learn_steps(shared, start, first)
            for part, start, first in zip(pieces.parts, starts, firsts, strict=True)
        ]
        total = _merged([result[0] for result in results])
        return compute(total, [result[1] for result in results], starts)

    # Each chunk starts where the one before would end from rest. If every chunk then ends where it
    # was assumed to, all the starts were right. Otherwise the states are found in order.
    guesses = [None if pieces.many else p.run_through(shared, None) for p in pieces.parts[:-1]]
    path, ends, starts = learn([None, *guesses])
    if not pieces.many:
        proved = [end.agrees_with(start) for end, start in zip(ends, starts[1:], strict=False)]
        if not all(proved):
            starts = [None, *ends[: proved.index(False) + 1]]
            for part in pieces.parts[len(starts) - 1 : -1]:
                starts.append(part.run_through(shared, starts[-1]))
            path, ends, _ = learn(starts)
    trainer.readout.fit_path(path, targets.row_shape)
    trainer.finish(ends[-1])
