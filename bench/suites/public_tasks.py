"""AutoForecaster on 23 tasks rebuilt from GIFT-Eval and fev-bench, beside pretrained models.

To choose among them: python -m bench.suites.public_tasks [PART_OF_A_NAME...] [--models NAME...]
It uses only public calls, so the Python of another installation can run it too.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bench import pretrained
from bench.measure import DATA, row, table
from bench.tasks import Task
from echolift import AutoForecaster, backtest

FOLDER = DATA / "benchmarks"
MODELS = ("AutoForecaster", *pretrained.MODELS)


def ours(task: Task) -> list[np.ndarray]:
    """Fit once, before the first window, and return each window's forecasts."""
    h, model = task.horizon, AutoForecaster(task.horizon)
    whole = [pd.Series(*pair) for pair in zip(task.series, task.dates, strict=True)]
    if task.n_windows > 1 and all(dates.equals(task.dates[0]) for dates in task.dates):
        exog = None if task.inputs is None else [task.inputs]
        result = backtest(
            model, whole, horizon=h, n_windows=task.n_windows, exog=exog, season=task.season
        )
        return list(result.predictions.reshape(len(whole), -1, h).swapaxes(0, 1))
    # These windows count from each series' own end, and those of a backtest from the panel's.
    forecasts: list[np.ndarray] = []
    for window in task.windows():
        pairs = zip(window.members, window.histories, strict=True)
        history = [whole[k].iloc[: len(y)] for k, y in pairs]
        found = model.forecast(h, history=history) if forecasts else model.fit(history).forecast(h)
        forecasts.append(np.array(found))
    return forecasts


def contenders(names: Sequence[str]) -> dict[str, Callable[[Task], list[np.ndarray]]]:
    found = {}
    for name in names:
        try:
            found[name] = pretrained.load(name) if name in pretrained.MODELS else ours
        except (ImportError, OSError) as error:
            reason = str(error).partition("\n")[0]
            print(f"\n{name} was not run, so any score of it is the published one: {reason}")
    return found


def run(parts: Sequence[str] = (), models: Sequence[str] = MODELS) -> None:
    if not FOLDER.is_dir():
        return
    published = pd.read_csv(FOLDER / "scores.csv", index_col="task")["chronos_2"]
    names = [name for name in published.index if any(part in name for part in parts or [""])]
    work, results = contenders(models), []
    columns = [f"{model}{what}" for model in work for what in ("", ", CPU s")]
    table("MASE over seasonal naive's, on one thread", "Task", "Chronos-2, published", *columns)
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore")
        for name in names:
            task, cells = Task.read(FOLDER / f"{name}.npz"), [float(published[name])]
            naive = task.mase([window.seasonal_naive() for window in task.windows()])
            for forecast in work.values():
                begun = time.process_time()
                forecasts = forecast(task)
                seconds = time.process_time() - begun
                cells += [task.mase(forecasts) / naive, seconds]
            row(name, *cells)
            results.append(cells)
    is_time = [False] + [False, True] * len(work)
    summary = np.where(is_time, np.sum(results, axis=0), np.exp(np.log(results).mean(axis=0)))
    row(f"geometric mean of {len(names)}, and total time", *summary.tolist())
    row("worst", *np.max(results, axis=0).tolist())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART_OF_A_NAME")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    run(**vars(parser.parse_args()))
