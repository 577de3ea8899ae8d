"""What the commands say on standard error."""

import unicodedata
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..models.forecasting import AutoForecaster, ESNForecaster
from ..models.forecasting.backtest import Backtest
from ..models.forecasting.base import Forecaster
from ..models.forecasting.panel import Panel
from ..tables.files.writing import format_dates
from .flags import with_flags
from .sources import LoadedFile

_MOST_NAMES, _MOST_OUTLIERS = 20, 3
_TRENDS = {
    "none": "fixed level",
    "local": "local level",
    "difference": "differences",
    "seasonal": "seasonal level",
}


def describe_source(source: LoadedFile | None) -> list[str]:
    if source is None:
        return []
    rows, table = source.rows, source.table
    sheet = f", sheet {table.sheet!r}" if table.sheet else ""
    lines = {"data": f"{source.name}{sheet}, {len(rows):,} rows"}
    if source.keys:
        lines["data"] += f" of {len(source.lengths):,} series, told apart by {table.id}"
    lines["time"] = "none; rows are taken as they come"
    if table.time:
        times = rows[source.keys[-1]] if source.keys else rows.index
        first, last = _spelled(pd.Index([times.min(), times.max()]), table.resolution)
        every = f", every {source.step.describe()}" if source.step else ""
        lines["time"] = f"{_listed(table.time)}{every}, {first} to {last}"
    for role, names in ("target", source.targets), ("exog", source.exog), ("past", source.past):
        if names:
            lines[role] = _listed(_with_categories(rows[name]) for name in names)
    used = source.targets + source.exog + source.past
    ignored = []
    if table.ignored:
        ignored.append(f"{_listed(table.ignored)} (text, row numbers, empty or no period)")
    if unused := [name for name in table.frame.columns if name not in used]:
        ignored.append(f"{_listed(unused)} (not in --target, --exog or --past)")
    if ignored:
        lines["ignored"] = "; ".join(ignored)
    return [_line(label, text) for label, text in (lines | _gaps(source)).items()]


def _with_categories(column: "pd.Series[Any]") -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return f"{column.name} ({len(column.cat.categories):,} categories)"
    return str(column.name)


def _gaps(source: LoadedFile) -> dict[str, str]:
    y, lines = source.rows[source.targets], {}
    missing = y.isna().mean()
    if missing.any():
        later = 0 if source.future is None else len(source.future)
        absent = len(y) + later - len(source.table.frame)
        text = f"{int(y.isna().sum().sum()):,} of {y.size:,} values"
        if absent > 0:
            text += f", with {counted(absent, 'absent row')}"
        sparse = [f"{name} {share:.0%}" for name, share in missing.items() if share > 0.5]
        lines["missing"] = text + (f"; mostly missing: {_listed(sparse)}" if sparse else "")
        ages = y.notna().to_numpy()[::-1].argmax(axis=0)
        if (stale := ages > max(len(y) // 10, 10)).any() and not source.keys:
            ended = (
                f"{y.columns[j]} ({ages[j]:,} rows ago)" for j in np.flatnonzero(stale).tolist()
            )
            lines["stale"] = f"{_listed(ended)}; forecasts rest on those old values"
    return lines


def describe_model(model: Forecaster) -> list[str]:
    """Return the model's name and settings, and what it set aside."""
    parts = [type(model).__name__]
    if isinstance(model, ESNForecaster):
        if model.gain_ > 0:
            parts.append(f"{model.reservoir_.n_features_out_} units")
        parts += [f"{model.lags_} lags", model.strategy_, _TRENDS[model.trend_]]
        if model.log_:
            parts.append("logarithms")
        if model.n_features_in_ > 1:
            parts.append(f"{model.channels_} columns")
    elif isinstance(model, AutoForecaster):
        seasons = " and ".join(_listed(model.seasons_).rsplit(", ", 1))
        parts.append(f"seasons of {seasons} rows" if seasons else "no season")
    if model.holidays is not None:
        parts.append(f"holidays of {model.holidays}")
    lines = [_line("model", ", ".join(parts))]
    if count := len(found := model.outliers_):
        some = ", such as" if count > _MOST_OUTLIERS else ""
        lines.append(_line("outliers", f"{count:,} set aside{some}"))
        lines += [_line("", text) for text in _largest_outliers(model, found)]
    return lines


def _largest_outliers(model: Forecaster, found: pd.DataFrame) -> Iterable[str]:
    sizes = (found.value - found.expected).abs() / found.expected.abs().clip(lower=1e-300)
    found = found.loc[sizes.nlargest(_MOST_OUTLIERS).index]
    times = _spelled(pd.Index(found["time"])) if "time" in found else found.row.map("row {}".format)
    for time, row in zip(times, found.itertuples(), strict=True):
        names = [row.series] if model.many_ else []
        if model.n_features_in_ > 1:
            names.append(row.column)
        place = ", ".join(str(part)[:60] for part in (*names, time))
        yield f"{place}: {row.value:.6g}, where about {row.expected:.4g} was expected"


def describe_update(before: Panel, after: Panel) -> str:
    rows, series = len(after.values), len(after)
    text = f"now {rows:,} rows ({rows - len(before.values):,} new) of {series:,} series"
    return _line("model", f"{text} ({series - len(before):,} new)")


def warn_of_similar_ids(before: Panel, after: Panel) -> None:
    """A slip in an id would otherwise start a new series in silence."""
    if len(after) > len(before):
        seen, known = dict[str, Any](), set(before.keys)
        for key in [*before.keys, *(key for key in after.keys if key not in known)]:
            plain = unicodedata.normalize("NFKC", str(key)).casefold().strip().rstrip(".")
            if (other := seen.setdefault(plain, key)) is not key and key not in known:
                warnings.warn(f"id {key!r} is taken as a new series beside {other!r}", stacklevel=1)


def describe_backtest(result: Backtest, source: LoadedFile) -> list[str]:
    """Return the errors beside the baselines', and a verdict."""
    text = f"{counted(len(result.origins), 'forecast')} of {counted(result.horizon, 'step')}, "
    text += "on rows that the model had not learnt"
    where = f"from {_spelled(result.origins.sort_values()[:1], source.table.resolution)[0]} on"
    if source.keys:
        where += f", in {len(result.by_series):,} of {len(source.lengths):,} series"
    rules = {"model": "", "naive (last value)": "naive_"}
    if result.season > 1:
        rules[f"seasonal naive ({result.season})"] = "seasonal_"
    prefixes, scores = rules.values(), result.by_series.dropna(subset="mse")
    errors = scores[[f"{rule}mse" for rule in prefixes]].to_numpy() ** 0.5
    scaled = scores[[f"{rule}mase" for rule in prefixes]].dropna().to_numpy()
    shown = 0 if source.keys and len(scores) > _MOST_NAMES else _MOST_NAMES
    rows = [["RMSE" if shown else "", *rules]]
    rows += [
        [str(name)[:40], *(f"{error:.4g}" for error in own)]
        for name, own in zip(scores.index[:shown], errors, strict=False)
    ]
    if len(scores) > 1 and len(scaled):
        rows.append(["mean MASE", *(f"{score:.3f}" for score in scaled.mean(axis=0))])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [where]
    for name, *cells in rows:
        aligned = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        lines.append("  ".join([name.ljust(widths[0]), *aligned]))
    if len(scores) > shown > 0:
        lines.append(f"and {len(scores) - shown} more columns")
    if result.coverage is not None and result.level is not None:
        level = f"{100 * result.level:g}%"
        lines.append(f"the {level} intervals held {result.coverage:.0%} of the values")
    if len(scores) > 1 and len(scaled):
        verdict = _verdict(scaled.mean(axis=0), "mean scaled error")
        wins = int((scaled[:, 0] < scaled[:, 1:].min(axis=1)).sum())
        what = "series" if source.keys else "columns"
        verdict += f"; better on {wins:,} of {len(scaled):,} {what}"
    else:
        verdict = _verdict(errors.mean(axis=0), "error")
    details = [_line("", line) for line in lines]
    return [_line("backtest", text), *details, _line("verdict", verdict)]


def _verdict(errors: np.ndarray, what: str) -> str:
    """Compare the model's error, which is the first, with the least of the others."""
    own, rival = errors[0], errors[1:].min()
    if not np.isfinite(rival):
        return "none, as the squared errors overflow"
    if rival == 0:
        return "a naive baseline is exact on these rows"
    change = own / rival - 1
    if abs(change) < 0.005:
        return "no better and no worse than the best naive baseline"
    if change < 0:
        return f"beats the best naive baseline, with {-change:.0%} less {what}"
    return f"LOSES to the best naive baseline, with {change:.0%} more {what}"


def _spelled(times: "pd.Index[Any]", resolution: str | None = None) -> "pd.Index[Any]":
    return format_dates(times, resolution) if isinstance(times, pd.DatetimeIndex) else times


def skipped_backtest(reason: str) -> str:
    return _line("backtest", f"none against the naive baselines: {with_flags(reason)}")


def _line(label: str, text: str) -> str:
    heading = f"{label}:" if label else ""
    return f"{heading:10}{text}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _listed(names: Iterable[object]) -> str:
    texts = [str(name)[:60] for name in names]
    more = f" and {len(texts) - _MOST_NAMES} more" if len(texts) > _MOST_NAMES else ""
    return ", ".join(texts[:_MOST_NAMES]) + more
