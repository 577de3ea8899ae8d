"""Forecasters on a long Dask table whose partitions hold whole series."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._utils.columns import is_dask_frame
from .._utils.extras import import_extra
from .._utils.params import check_int, check_real
from .._utils.runtime import warn
from ..models.forecasting import AutoForecaster
from ..models.forecasting.auto import training_sample
from ..models.forecasting.base import Forecaster
from ..models.forecasting.panel.form import TableForm
from ..models.forecasting.panel.roles import ID, as_list
from ..models.forecasting.panel.sheets import Sheet
from .pieces import delayed


def fit_forecaster(model: Any, table: Any, y: Any, client: Any, roles: dict[str, Any]) -> Any:
    """Fetch the series that a local fit would learn from, and fit on those."""
    if not isinstance(model, AutoForecaster):
        raise ValueError(
            f"distributed.fit takes an AutoForecaster; fit an {type(model).__name__} on some "
            "series locally, and give it to distributed.forecast"
        )
    if y is not None:
        raise ValueError("a forecaster takes one long table, and no y; name columns as target_col")
    dask = import_extra("dask", "dask")
    id_cols = as_list(roles.get("id_col")) or [ID]
    parts, ids = _partitions(table, id_cols, "the table", client)
    _require_whole_series(ids, id_cols)
    keys = Sheet.of(ids, "the table").keyed(id_cols, None)
    chosen = ids[np.isin(keys.owners, training_sample(len(keys.ids)))]
    tasks = [delayed(_rows_of)(parts[n], id_cols, own) for n, own in chosen.groupby(level=0)]
    model.fit(_joined(dask.compute(*tasks, scheduler=client)), **roles)
    if len(chosen) < len(ids):
        warn(
            f"the model holds the {len(chosen):,} series that it learnt from, of {len(ids):,}; "
            "to forecast them all, call distributed.forecast(model, horizon, table)"
        )
    return model


def forecast(
    model: Any,
    horizon: int,
    history: Any,
    *,
    exog: Any = None,
    level: float | None = None,
    client: Any = None,
) -> Any:
    """Forecast every series of a long Dask table, on the workers that hold it.

    The ids are read at once, to check that none spans two partitions. The rest is lazy.

    Parameters
    ----------
    model : AutoForecaster or ESNForecaster
        A model that was fitted on a long table, here or by `distributed.fit`.
    horizon : int
        The number of rows to forecast.
    history : dask.dataframe.DataFrame
        The series, with the columns that the model was fitted on.
    exog : pandas or Dask DataFrame, default=None
        The inputs for the rows to forecast, with their ids and times, in any partitions.
    level : float, default=None
        Add columns such as y_lower and y_upper, which hold this share of future values.
    client : distributed.Client, default=None
        The cluster that reads the ids. None uses Dask's current scheduler.

    Returns
    -------
    forecast : dask.dataframe.DataFrame
        What `model.forecast(horizon, history=history)` returns, in the partitions of `history`.
    """
    dask, frames = import_extra("dask", "dask"), import_extra("dask.dataframe", "dask")
    horizon = check_int("horizon", horizon, at_least=1)
    level = None if level is None else check_real("level", level, above=0, below=1)
    fitted = isinstance(model, Forecaster) and model.__sklearn_is_fitted__()
    form = model.rows_.head.form.table if fitted else None
    if form is None or not form.id_cols:
        raise ValueError("model must be a forecaster that was fitted on a long table with ids")
    id_cols = form.id_cols
    parts, ids = _partitions(history, id_cols, "history", client)
    _require_whole_series(ids, id_cols)
    owned = ids.index.unique().tolist()
    futures: dict[int, Any] = dict.fromkeys(owned)
    if exog is not None:
        exog = exog if is_dask_frame(exog) else frames.from_pandas(exog, 1, sort=False)
        pieces, held = _partitions(exog, id_cols, "exog", client)
        places = pd.Series(ids.index, pd.MultiIndex.from_frame(ids))
        wanted = places.reindex(pd.MultiIndex.from_frame(held)).to_numpy()
        needs = pd.Series(held.index).groupby(wanted).unique()
        # With no piece of its own, a partition still gets the error that names a missing id.
        futures = {number: [pieces[n] for n in needs.get(number, [0])] for number in owned}

    end = None
    if model.rows_.zero and form.time_col is not None:
        lasts = [delayed(_last_time)(parts[number], form.time_col) for number in owned]
        end = max(dask.compute(*lasts, scheduler=client))
    quiet = copy.copy(model).set_params(verbose=False)
    # Each partition has its own categories of ids, but the result must have one type.
    types = {c: kind for c, kind in ids.dtypes.items() if isinstance(kind, pd.CategoricalDtype)}
    shared = delayed((quiet, horizon, level, types))

    def task(rows: Any, number: int) -> Any:
        rows = rows if end is None else delayed(_ending_at)(rows, end, form)
        return delayed(_forecast)(shared, rows, futures[number])

    example = task(delayed(_rows_of)(parts[owned[0]], id_cols, ids[:1]), owned[0])
    meta = example.compute(scheduler=client).iloc[:0]
    return frames.from_delayed([task(parts[n], n) for n in owned], meta, verify_meta=False)


def _partitions(table: Any, id_cols: list[Any], name: str, client: Any) -> tuple[list[Any], Any]:
    """Return the partitions, and the distinct ids of each with its number as the index."""
    if not is_dask_frame(table) or table.ndim != 2:
        raise ValueError(f"{name} must be a long Dask DataFrame; got a {type(table).__name__}")
    parts = list(table.to_delayed())
    tasks = [delayed(_id_columns)(part, id_cols, name).drop_duplicates() for part in parts]
    found = import_extra("dask", "dask").compute(*tasks, scheduler=client)
    if not any(sizes := list(map(len, found))):
        raise ValueError(f"{name} has no rows")
    return parts, _joined(found).set_axis(np.arange(len(found)).repeat(sizes))


def _joined(parts: Sequence[pd.DataFrame]) -> Any:
    """Concatenate partitions. Their categories may differ, which would make pandas drop them."""
    return import_extra("dask.dataframe.dispatch", "dask").concat([p for p in parts if len(p)])


def _require_whole_series(ids: pd.DataFrame, id_cols: list[Any]) -> None:
    if (twice := ids.duplicated()).any():
        key = ids[twice].iloc[0]
        numbers = ids.index[(ids == key).all(axis=1)]
        raise ValueError(
            f"id {', '.join(map(repr, key.tolist()))} spans partitions {numbers[0]} and "
            f"{numbers[1]}; bring each series together with .shuffle(on={id_cols!r})"
        )


def _id_columns(rows: pd.DataFrame, id_cols: list[Any], name: str) -> pd.DataFrame:
    sheet = Sheet.of(rows, name)
    sheet.require(id_cols, "which tells the series apart as id_col")
    return pd.DataFrame({label: sheet.columns[label].array for label in id_cols}, copy=False)


def _rows_of(rows: pd.DataFrame, id_cols: list[Any], ids: pd.DataFrame) -> pd.DataFrame:
    own = pd.MultiIndex.from_frame(_id_columns(rows, id_cols, "the table"))
    return rows[own.isin(pd.MultiIndex.from_frame(ids))]


def _last_time(rows: pd.DataFrame, time_col: Any) -> Any:
    return Sheet.of(rows, "history").columns[time_col].max()


def _ending_at(rows: pd.DataFrame, end: Any, form: TableForm) -> pd.DataFrame:
    """Add a row without sales at the table's last time, so that all partitions have one origin."""
    times = Sheet.of(rows, "history").columns[form.time_col]
    last = rows.iloc[[int((times == times.max()).to_numpy().argmax())]].copy()
    last[form.targets] = 0
    if form.time_col in last.columns:
        last[form.time_col] = pd.array([end], times.dtype)
    else:
        last.index = pd.Index([end], times.dtype, name=rows.index.name)
    return rows if times.max() == end else pd.concat([rows, last])


def _forecast(shared: tuple[Any, ...], rows: Any, futures: list[Any] | None) -> Any:
    model, horizon, level, types = shared
    given = {"history": rows, "exog": pd.concat(futures) if futures else None}
    result = model.forecast(horizon, **given)
    if level is not None:
        lower, upper = model.forecast_interval(horizon, level=level, **given)
        for target in model.rows_.head.form.table.targets:
            result[f"{target}_lower"] = lower[target].to_numpy()
            result[f"{target}_upper"] = upper[target].to_numpy()
    for label, kind in types.items():
        if label in result:
            result[label] = result[label].cat.set_categories(kind.categories)
        elif result.index.nlevels == 1:
            result.index = result.index.set_categories(kind.categories)
    return result
