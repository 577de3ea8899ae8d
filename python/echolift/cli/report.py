"""What the commands say on standard error."""

import sys
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..models.forecasting import Backtest, ESNForecaster
from ..tables.writing import format_dates
from .sources import Source

_MOST_NAMES = 20
_TRENDS = {
    "none": "fixed level",
    "local": "local level",
    "difference": "differences",
    "seasonal": "seasonal level",
}


def say(*lines: str) -> None:
    """Print lines in which no text from a file can move the cursor or start another line."""
    for line in lines:
        if sys.stderr is not None:
            print("".join(c if c.isprintable() else " " for c in line), file=sys.stderr)


def describe_source(source: Source) -> list[str]:
    y, table = source.y, source.table
    ends = y.index[[0, -1]]
    if isinstance(ends, pd.DatetimeIndex):
        ends = format_dates(ends, table.resolution)
    time = "none; rows are taken as they come"
    if table.time:
        time = f"{_listed(table.time)}, every {source.step.describe()}, {ends[0]} to {ends[1]}"
    lines = {"data": f"{source.name}, {len(y):,} rows", "time": time, "target": _listed(y.columns)}
    if source.exog is not None:
        lines["exog"] = _listed(source.exog.columns)
    if table.ignored:
        lines["ignored"] = f"{_listed(table.ignored)} (text, row numbers or empty)"
    missing = y.isna().mean()
    if missing.any():
        absent = len(y if source.exog is None else source.exog) - len(table.frame)
        text = f"{int(y.isna().sum().sum()):,} of {y.size:,} values"
        text += f", with {absent:,} absent row{'s' * (absent > 1)}" * (absent > 0)
        sparse = [f"{name} {share:.0%}" for name, share in missing.items() if share > 0.5]
        lines["missing"] = text + (f"; mostly missing: {_listed(sparse)}" if sparse else "")
        ages = y.notna().to_numpy()[::-1].argmax(axis=0)
        if (stale := ages > max(len(y) // 10, 10)).any():
            ended = (
                f"{n} ({age:,} rows ago)"
                for n, age in zip(y.columns[stale], ages[stale], strict=True)
            )
            lines["stale"] = f"{_listed(ended)}; forecasts rest on those old values"
    return [_line(label, text) for label, text in lines.items()]


def describe_model(model: ESNForecaster) -> str:
    parts = [f"{model.reservoir_.n_features_out_} units"] * (model.gain_ > 0)
    parts += [f"{model.lags_} lags", model.strategy_, _TRENDS[model.trend_]]
    parts += ["logarithms"] * model.log_
    parts += [f"{model.channels_} columns"] * (model.n_features_in_ > 1)
    return _line("model", ", ".join(parts))


def describe_backtest(result: Backtest) -> list[str]:
    """Return each column's errors beside the baselines', and a verdict."""
    scores = result.by_column.dropna(subset="mse")
    rivals = {"naive (last value)": "naive_mse"}
    if result.season > 1:
        rivals[f"seasonal naive ({result.season})"] = "seasonal_mse"
    errors = scores[["mse", *rivals.values()]].to_numpy() ** 0.5
    rows = [["RMSE", "model", *rivals]]
    rows += [
        [str(name)[:40], *(f"{error:.4g}" for error in own)]
        for name, own in zip(scores.index[:_MOST_NAMES], errors, strict=False)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    count = len(result.origins)
    lines = [
        _line(
            "backtest",
            f"{count:,} forecast{'s' * (count > 1)} of {result.horizon} "
            f"step{'s' * (result.horizon > 1)}, on rows that the model had not learnt",
        ),
        _line("", f"from {_first_origin(result)} on"),
    ]
    for name, *cells in rows:
        aligned = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        lines.append(_line("", "  ".join([name.ljust(widths[0]), *aligned])))
    if len(scores) > _MOST_NAMES:
        lines.append(_line("", f"and {len(scores) - _MOST_NAMES} more columns"))
    if result.coverage is not None and result.level is not None:
        held = f"the {100 * result.level:g}% intervals held {result.coverage:.0%} of the values"
        lines.append(_line("", held))
    return [*lines, _line("verdict", _verdict(errors[:, 0], errors[:, 1:].min(axis=1)))]


def _first_origin(result: Backtest) -> str:
    first = result.origins[:1]
    return str((format_dates(first) if isinstance(first, pd.DatetimeIndex) else first)[0])


def _verdict(own: np.ndarray, rival: np.ndarray) -> str:
    if not np.isfinite(rival).all():
        return "none, as the squared errors overflow"
    if len(own) > 1:
        wins, losses = int((own < rival).sum()), int((own > rival).sum())
        text = f"beats the best naive baseline on {wins} of {len(own)} columns"
        return text + f", and LOSES to it on {losses}" * (losses > 0)
    if rival[0] == 0:
        return "a naive baseline is exact on these rows"
    change = own[0] / rival[0] - 1
    if abs(change) < 0.005:
        return "no better and no worse than the best naive baseline"
    if change < 0:
        return f"beats the best naive baseline, with {-change:.0%} less error"
    return f"LOSES to the best naive baseline, with {change:.0%} more error"


def skipped_backtest(reason: str) -> str:
    return _line("backtest", f"none against the naive baselines: {reason}")


def _line(label: str, text: str) -> str:
    return f"{label + ':' * bool(label):10}{text}"


def _listed(names: Iterable[object]) -> str:
    texts = [str(name)[:60] for name in names]
    more = f" and {len(texts) - _MOST_NAMES} more" if len(texts) > _MOST_NAMES else ""
    return ", ".join(texts[:_MOST_NAMES]) + more
