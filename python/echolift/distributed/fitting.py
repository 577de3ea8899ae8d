"""Building the task graph of a fit, and finishing it on the client."""

import copy
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone, is_classifier

from .._utils.classification import encode_labels
from .._utils.extras import import_extra
from .._utils.validation import check_columns, require_finite
from ..base import Readout
from ..models.esn import ESNRegressor
from ..models.esn.training import Position, require_longer_than_washout
from ..models.tabular.base import LayerModel
from ..readouts.ridge import Ridge
from ..readouts.ridge.statistics import Statistics
from . import tasks
from .pieces import Pieces, cut

Model = TypeVar("Model")
Compute = Callable[..., Any]

_HEAD_ROWS = 1000


def fit(model: Model, X: Any, y: Any, *, client: Any = None) -> Model:
    """Fit `model` from nothing on Dask, and return it. A failure leaves it as it was.

    Each task reduces a piece of the data to sufficient statistics, which merge in a tree. The
    result equals `model.fit(X, y)` up to rounding.

    Parameters
    ----------
    model : Ridge, or an ESN, RBF or ELM model whose readout is Ridge
    X, y : arrays, usually Dask's, or lists of sequences
    client : distributed.Client or None
        None uses Dask's current scheduler, which is the latest client if there is one.
    """
    dask = import_extra("dask", "dask")
    compute = functools.partial(dask.compute, scheduler=client)
    working: Any = copy.copy(model)
    if isinstance(model, ESNRegressor):
        _fit_sequences(working, X, y, compute)
    elif isinstance(model, Ridge):
        _fit_ridge(working, X, y, compute)
    elif isinstance(model, LayerModel):
        with dask.config.set({"scheduler": client} if client else {}):
            _fit_layer(working, X, y, compute)
    else:
        raise ValueError(
            "distributed.fit takes a Ridge, an ESNRegressor, or an RBF or ELM model; "
            f"got {type(model).__name__}"
        )
    model.__dict__ = vars(working)
    return model


def _delayed(value: Any) -> Any:
    return import_extra("dask", "dask").delayed(value, pure=False, traverse=False)


def _ridge(readout: Readout | None) -> Ridge:
    if not isinstance(readout, Ridge) or readout.solver == "cg":
        raise ValueError(
            "distributed.fit needs a Ridge readout with a direct solver, whose statistics can be "
            f"merged; got {readout!r}"
        )
    return readout


def _merged(parts: list[Any], readout: Ridge, n_features: int) -> Any:
    precise = readout._direct_solver(n_features) == "qr"
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=False)
        parts = [_delayed(tasks.merge)(precise, *pair) for pair in pairs] + parts[
            len(parts) // 2 * 2 :
        ]
    return parts[0]


def _finish(readout: Ridge, statistics: Statistics, target_shape: tuple[int, ...]) -> None:
    readout._solve(statistics, target_shape)
    readout.n_features_in_ = statistics.n_features


def _learn_rows(
    model: Any, readout: Ridge, pieces: Pieces, n_features: int, compute: Compute
) -> Any:
    readout.check_size(len(pieces.X), n_features)
    shared = _delayed(model)
    parts = [_delayed(tasks.learn_rows)(shared, *part) for part in pieces.parts]
    return compute(_merged(parts, readout, n_features))[0]


def _cut_rows(model: Any, X: Any, y: Any) -> Pieces:
    pieces = cut(X, y)
    if pieces.many:
        raise ValueError(f"{type(model).__name__} takes rows, not many sequences")
    check_columns(model, X, pieces.X, reset=True)
    return pieces


def _fit_ridge(model: Ridge, X: Any, y: Any, compute: Compute) -> None:
    pieces = _cut_rows(model, X, y)
    statistics = _learn_rows(clone(model), _ridge(model), pieces, pieces.X.shape[1], compute)
    _finish(model, statistics, pieces.y.shape[1:])


def _fit_layer(model: LayerModel, X: Any, y: Any, compute: Compute) -> None:
    """Place the units from the client, as a local fit would, and leave the workers the readout."""
    _ridge(Ridge() if model.readout is None else model.readout)
    pieces = _cut_rows(model, X, y)
    rows, y = pieces.X, pieces.y
    require_finite(rows, "X")
    if is_classifier(model):
        y = encode_labels(model, np.asarray(y), len(rows))
        pieces = cut(rows, y)
    require_finite(y, "y")
    model._start(rows, y, None, model._seed())
    readout, shared = _ridge(model.readout_), copy.deepcopy(model)
    shared.verbose = False
    statistics = _learn_rows(shared, readout, pieces, model.features_._n_features_out, compute)
    _finish(readout, statistics, model._targets(y).shape[1:])
    model._finish_fit(rows, y, None)


def _fit_sequences(model: ESNRegressor, X: Any, y: Any, compute: Compute) -> None:
    pieces = cut(X, y)
    first = (pieces.X[0], pieces.y[0]) if pieces.many else (pieces.X, pieces.y)
    head = compute(*(values[:_HEAD_ROWS] for values in first))
    _, targets = model._start(*([[values] for values in head] if pieces.many else head))
    check_columns(model, X[0] if isinstance(X, list | tuple) else X, head[0], reset=True)
    require_longer_than_washout(np.array(pieces.lengths), model.washout, many=pieces.many)
    readout = _ridge(model.readout_)
    n_features = model._layout().width(model.reservoir_.n_features_out_)
    readout.check_size(sum(pieces.lengths), n_features)
    shared = _delayed(copy.deepcopy(model))

    def learn(starts: list[Any]) -> tuple[Statistics, list[Position], list[Any]]:
        results = [
            _delayed(tasks.learn_sequence)(shared, *part, start)
            for part, start in zip(pieces.parts, starts, strict=True)
        ]
        total = _merged([result[0] for result in results], readout, n_features)
        return compute(total, [result[1] for result in results], starts)

    def end_of(part: tuple[Any, ...], start: Any) -> Any:
        return None if pieces.many else _delayed(tasks.run_through)(shared, *part, start)

    # Each chunk starts where the one before would end from rest. If every chunk then ends where it
    # was assumed to, all the starts were right. Otherwise the states are found in order.
    statistics, ends, starts = learn([None] + [end_of(part, None) for part in pieces.parts[:-1]])
    if not pieces.many:
        proved = [end.agrees_with(start) for end, start in zip(ends, starts[1:], strict=False)]
        if not all(proved):
            starts = [None, *ends[: proved.index(False) + 1]]
            for part in pieces.parts[len(starts) - 1 : -1]:
                starts.append(end_of(part, starts[-1]))
            statistics, ends, _ = learn(starts)
    _finish(readout, statistics, targets.row_shape)
    model.position_ = ends[-1]
