"""Data frames of any library: their column names, their numbers, and matching them by name.

Narwhals reads every library but two. pandas is read directly, since its labels may repeat and need
not be strings, and a Dask frame is a pandas frame once it is computed.
"""

import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, cast

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.ma import MaskedArray

from .typing import Array

NEVER_FRAMES = (np.ndarray, list, tuple, float, int, np.generic, type(None))
_PANDAS = (pd.DataFrame, pd.Series)
_MOST_NAMES_SHOWN = 12
_PLAIN = {np.ndarray, type(None), float, int}
_NEVER_LAZY = (*NEVER_FRAMES, *_PANDAS, str)
# How Dask names the tasks of a shuffle or a join whose rows come in another order at each run.
_SHUFFLES = ("shuffle-partition", "shuffle-transfer", "hash-join-transfer")

Function = TypeVar("Function", bound=Callable[..., Any])


def is_a(data: Any, module: str, *classes: str) -> bool:
    """Test for classes of an optional library without importing it."""
    return isinstance(data, tuple(getattr(sys.modules.get(module), name, ()) for name in classes))


def is_dask_frame(data: Any) -> bool:
    """Tell whether `data` is a Dask DataFrame or Series."""
    return is_a(data, "dask.dataframe", "DataFrame", "Series")


def view_of(data: Any) -> Any:
    """Return the Narwhals view of a frame or series that is not pandas' or Dask's, or None."""
    if isinstance(data, NEVER_FRAMES + _PANDAS) or is_dask_frame(data):
        return None
    if is_a(data, "pyarrow", "RecordBatch"):
        data = sys.modules["pyarrow"].Table.from_batches([data])
    view = nw.from_native(data, allow_series=True, pass_through=True)
    return view if isinstance(view, nw.DataFrame | nw.LazyFrame | nw.Series) else None


def unmasked(data: Any) -> Any:
    """Return a masked array, or a list of them, with a missing value for each masked one."""
    if isinstance(data, list | tuple) and any(
        issubclass(kind, MaskedArray) for kind in {*map(type, data)}
    ):
        return [unmasked(part) for part in data]
    if not isinstance(data, MaskedArray):
        return data
    values, mask = np.asarray(data), np.ma.getmask(data)
    if not mask.any():
        return values
    fills = {"f": np.nan, "M": np.datetime64("NaT"), "m": np.timedelta64("NaT")}
    fill: Any = fills.get(values.dtype.kind, np.nan if values.dtype.kind in "biu" else None)
    return np.where(mask, fill, values)[()]


def collect(data: Any) -> Any:
    """Return a lazy frame computed, a Dask array with a known shape, or `unmasked(data)`."""
    if isinstance(data, NEVER_FRAMES):
        return unmasked(data)
    if is_dask_frame(data) or _shuffles(data):
        return data.compute()
    view = view_of(data)
    return view.collect().to_native() if isinstance(view, nw.LazyFrame) else with_known_shape(data)


def _shuffles(data: Any) -> frozenset[Any]:
    """Return the tasks that give the rows of a Dask frame or array a new order at each run."""
    lazy = is_dask_frame(data) or is_a(data, "dask.array", "Array")
    names = {key[0] for key in data.__dask_graph__() if type(key) is tuple} if lazy else ()
    return frozenset(name for name in names if str(name).startswith(_SHUFFLES))


def _members(data: Any) -> list[Any]:
    """Return what may be lazy in an argument: itself, or the series in a list or a dict."""
    parts = data.values() if isinstance(data, dict) else data
    parts = parts if isinstance(data, list | tuple | dict) else [data]
    return [part for part in parts if not isinstance(part, _NEVER_LAZY)]


def computed_together(arguments: Sequence[Any], *, persist: bool = False) -> list[Any]:
    """Compute the lazy arguments in one run, as each run may have its own order of rows.

    A Dask array stays lazy if its order is fixed. With `persist`, so does a Dask frame, and what
    is computed stays with Dask.
    """
    members = [_members(data) for data in arguments]
    parts = {id(part): part for own in members for part in own}
    queries = {key: part for key, part in parts.items() if is_a(part, "polars", "LazyFrame")}
    frames = {key for key, part in parts.items() if is_dask_frame(part) and not persist}
    shuffles = {key: own for key, part in parts.items() if (own := _shuffles(part))}
    graphs = {key: parts[key] for key in (*frames, *shuffles)}
    done: dict[int, Any] = {}
    if not all(map(is_dask_frame, graphs.values())):
        runs = {frozenset().union(*(shuffles.get(id(p), ()) for p in own)) for own in members}
        if len(runs - {frozenset()}) > 1:
            raise ValueError(
                "each of these Dask arrays shuffles its rows anew, so they would not match; pass "
                "the Dask frames that they were made from, or call persist() on those first"
            )
    if graphs:
        run = getattr(sys.modules["dask"], "persist" if persist else "compute")
        done.update(zip(graphs, run(*graphs.values()), strict=True))
    if queries:
        # One query with a cell for each frame, since an early collect_all shares no work.
        pl = sys.modules["polars"]
        cells = [q.select(pl.struct(pl.all()).implode().alias(str(k))) for k, q in queries.items()]
        row = pl.concat(cells, how="horizontal").collect()
        done.update({key: row[str(key)][0].struct.unnest() for key in queries})

    def replaced(data: Any) -> Any:
        if not any(id(part) in done for part in _members(data)):
            return data
        if isinstance(data, dict):
            return {key: done.get(id(part), part) for key, part in data.items()}
        return done[id(data)] if id(data) in done else [done.get(id(part), part) for part in data]

    return list(map(replaced, arguments))


def _require_pairs(rows: list[Any]) -> None:
    """Refuse lazy rows that change from run to run, unless one run can give all the `rows`."""
    queries = [data for data in rows if is_a(data, "polars", "LazyFrame")]
    shuffled = [data for data in rows if _shuffles(data)]
    if len(rows) in (len(queries), len(shuffled)):
        # polars draws unseeded random numbers anew for each use of a query that is not cached.
        plans = [query.explain(optimized=False) for query in queries]
        drawn = any(re.search(r"\.(shuffle|sample)\(", p) and "CACHE" not in p for p in plans)
        queries, shuffled = queries if drawn else [], []
    if shuffled or any(not query.collect().equals(query.collect()) for query in queries):
        raise ValueError(
            "a lazy argument gives its rows in another order at each run, so they would not match "
            "those of the others; collect() or compute() its table first"
        )


def pairs_rows(function: Function) -> Function:
    """Give `function` its lazy arguments `computed_together`."""
    names = list(inspect.signature(function).parameters)

    @functools.wraps(function)
    def paired(*args: Any, **kwargs: Any) -> Any:
        plain = not kwargs and _PLAIN.issuperset(map(type, args[1:]))
        if not plain and ("dask" in sys.modules or "polars" in sys.modules):
            given = dict(zip(names, args, strict=False)) | kwargs
            if given.get("X") is not None and given.get("y") is not None:
                _require_pairs([given["X"], given["y"]])
            ready = computed_together([*args, *kwargs.values()])
            args, named = tuple(ready[: len(args)]), ready[len(args) :]
            kwargs = dict(zip(kwargs, named, strict=True))
        return function(*args, **kwargs)

    return cast(Function, paired)


def n_axes(data: Any) -> int:
    """Like `np.ndim`, which would convert a whole polars or Arrow frame to find out."""
    return len(data.shape) if hasattr(data, "shape") else np.ndim(data)


def column_labels(data: Any) -> list[Any] | None:
    """Return the labels of a frame's columns without computing it, or None if it is no frame."""
    if isinstance(data, NEVER_FRAMES):
        return None
    if isinstance(data, _PANDAS) or is_dask_frame(data):
        return list(data.columns) if data.ndim == 2 else None
    view = view_of(data)
    return None if view is None or isinstance(view, nw.Series) else view.collect_schema().names()


def column_names(data: Any) -> list[str] | None:
    """Return a frame's labels as text, the form in which they are compared and saved."""
    labels = column_labels(data)
    return None if labels is None else [str(label) for label in labels]


def first_frame(parts: Iterable[Any]) -> Any:
    """Return the first frame that has names of its own, else the first frame, else None."""
    numbered = None
    for part in parts:
        if (names := column_names(part)) is not None:
            if not is_numbered(names):
                return part
            numbered = part if numbered is None else numbered
    return numbered


def is_numbered(names: Iterable[Any]) -> bool:
    """Recognise the labels that pandas and polars give to columns that have none."""
    return all(name is None or str(name) in (str(i), f"column_{i}") for i, name in enumerate(names))


def describe_mismatch(name: str, given: Sequence[Any], expected: Sequence[Any], owner: str) -> str:
    """Say how two lists of columns differ. Long lists are shown from their first difference."""
    pairs = enumerate(zip(given, expected, strict=False))
    first = next((i for i, (a, b) in pairs if a != b), min(len(given), len(expected)))
    start = first if first >= _MOST_NAMES_SHOWN else 0

    def shown(names: Sequence[Any]) -> str:
        stop = start + _MOST_NAMES_SHOWN
        before, after = ["..."] if start else [], ["..."] if len(names) > stop else []
        return f"[{', '.join([*before, *map(repr, names[start:stop]), *after])}]"

    return f"{name} has the columns {shown(given)}, but {owner} has {shown(expected)}"


def column_order(
    data: Any, expected: Any, name: str, owner: str = "the model", *, strict: bool = False
) -> list[int] | None:
    """Return where each expected column is in `data`, or None if no column needs to move.

    Other names are refused. Columns count by position if either side has no names or, unless
    `strict`, only the numbers that its library gave it.
    """
    if expected is None or (labels := column_labels(data)) is None:
        return None
    expected = list(expected)
    given, wanted = [str(label) for label in labels], [str(label) for label in expected]
    if given == wanted:
        return None
    places = {label: i for i, label in enumerate(given)}
    if len(places) == len(given) == len(wanted) and set(given) == set(wanted):
        return [places[label] for label in wanted]
    if not strict and (is_numbered(given) or is_numbered(wanted)):
        return None
    raise ValueError(describe_mismatch(name, labels, expected, owner))


def match_columns(
    data: Any, expected: Any, name: str, owner: str = "the model", *, strict: bool = False
) -> Any:
    """Return `data` with its columns in the expected order, by the rules of `column_order`."""
    order = column_order(data, expected, name, owner, strict=strict)
    if order is None:
        return data
    if (view := view_of(data)) is None:
        return data.iloc[:, order]
    names = view.collect_schema().names()
    return view.select([names[i] for i in order]).to_native()


def require_columns(data: Any, expected: Any, name: str, owner: str = "the model") -> None:
    """Like `match_columns`, but refuse another order too."""
    if column_order(data, expected, name, owner) is not None:
        mismatch = describe_mismatch(name, column_names(data) or [], list(expected), owner)
        raise ValueError(f"{mismatch}; they must be in the same order")


def as_named_row(values: Any, expected: Any) -> Any:
    """Return a pandas Series whose index names columns as a frame of one row."""
    if not isinstance(values, pd.Series) or expected is None or values.empty:
        return collect(values)
    named = isinstance(values.index[0], str) or {*map(str, values.index)} == {*map(str, expected)}
    return values.to_frame().T if named else values


def require_numbers(data: Any, name: str, advice: str = "") -> None:
    """Refuse, by its name, a column of dates, text or the like in a frame or series in memory."""

    def refusal(label: Any, reason: object) -> ValueError:
        where = name if label in (None, "") else f"column {label!r} of {name}"
        return ValueError(f"{where} must hold only numbers: {reason}{advice}")

    if isinstance(data, _PANDAS):
        frame = data.to_frame(data.name) if isinstance(data, pd.Series) else data
        for i, (label, dtype) in enumerate(frame.dtypes.items()):
            if dtype.kind in "mMc":
                raise refusal(label, f"it is {dtype}") from None
            if dtype.kind not in "biuf":
                try:
                    frame.iloc[:, i].to_numpy(dtype=np.float64, na_value=np.nan)
                except (TypeError, ValueError) as error:
                    raise refusal(label, error) from None
    elif (view := view_of(data)) is not None:
        table = view.to_frame() if isinstance(view, nw.Series) else view
        for label, dtype in table.schema.items():
            numeric = dtype.is_numeric() or dtype == nw.Boolean
            if not numeric and table[label].null_count() < len(table):
                raise refusal(label, f"it is {dtype}")


def unwrap_numbers(data: Any, name: str, advice: str = "") -> Any:
    """Return a polars or Arrow object as floats with NaN for null, and anything else as it is."""
    view = view_of(data)
    if view is None or (isinstance(view, nw.Series) and view.dtype.is_nested()):
        return data
    require_numbers(data, name, advice)
    if isinstance(view, nw.Series):
        return (view if view.dtype.is_float() else view.cast(nw.Float64)).to_numpy()
    if not view.columns:
        return np.empty((len(view), 0))
    single = all(dtype == nw.Float32 for dtype in view.schema.values())
    return (view if single else view.select(nw.all().cast(nw.Float64))).to_numpy()


def unwrap(data: Any) -> Any:
    """Return a polars or Arrow object as an array of whatever it holds, such as labels."""
    data = collect(data)
    return data if (view := view_of(data)) is None else view.to_numpy()


def unwrap_weights(weights: Any) -> Any:
    """Like `unwrap`. A frame of one column counts as a series, since polars has no lazy series."""
    values = unwrap(weights)
    return np.ravel(values) if len(column_labels(weights) or ()) == 1 else values


def as_pandas(data: Any, name: str) -> Any:
    """Return a frame or series of numbers as pandas' own, and anything else as it is."""
    data = collect(data)
    if (view := view_of(data)) is None:
        return data
    if isinstance(view, nw.Series):
        return pd.Series(unwrap_numbers(data, name), name=view.name or None)
    return pd.DataFrame(unwrap_numbers(data, name), columns=view.columns)


def library_of(data: Any) -> str | None:
    """Return the library of a frame or series, for `build_frame`. pandas and arrays give None."""
    view = view_of(data)
    return None if view is None else str(view.implementation.value)


def build_frame(values: Array, names: Sequence[Any], library: Any) -> Any:
    """Return 1-D values as a series of `library`, and 2-D values as a frame."""
    if values.ndim == 1:
        return nw.new_series(names[0] or "", values, backend=library).to_native()
    return nw.from_dict(dict(zip(names, values.T.copy(), strict=True)), backend=library).to_native()


def with_known_shape(data: Any) -> Any:
    """Return a Dask array with the sizes of its chunks found, or anything else as it is."""
    unknown = hasattr(type(data), "compute_chunk_sizes") and np.isnan(data.shape).any()
    return data.copy().compute_chunk_sizes() if unknown else data
