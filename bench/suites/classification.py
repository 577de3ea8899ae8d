"""ESNClassifier beside aeon's MiniRocket and MultiRocket. It needs `pip install aeon`."""

import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from echolift import ESNClassifier

from ..measure import DATA, best_times, cost_of, in_fresh_process, row, table, threads

SEEDS = 5


def read_ts(name: str) -> tuple[list[Any], Any]:
    lines = (DATA / f"{name}.ts").read_text().split("@data")[1].split()
    records = [line.split(":") for line in lines]
    X = [np.array([channel.split(",") for channel in r[:-1]], dtype=float).T for r in records]
    return X, np.array([record[-1] for record in records])


def contenders() -> dict[str, Callable[..., Any]]:
    found: dict[str, Callable[..., Any]] = {
        "echolift": partial(ESNClassifier, layout="channels_first")
    }
    if find_spec("aeon"):
        from aeon.classification import convolution_based as peers

        found["MiniRocket"] = partial(peers.MiniRocketClassifier, n_jobs=threads())
        found["MultiRocket"] = partial(peers.MultiRocketClassifier, n_jobs=threads())
    return found


def trial(model: Any, data: Any) -> tuple[float, float]:
    """Return the accuracy, and the seconds to fit and predict."""
    train, test = (data[f"X_{part}"].transpose(0, 2, 1).copy() for part in ("train", "test"))
    time.sleep(0.15)  # lets the previous contender's idle threads stop spinning
    start = time.perf_counter()
    predicted = model.fit(train, data["y_train"]).predict(test)
    return float((predicted == data["y_test"]).mean()), time.perf_counter() - start


def archive() -> None:
    sets = {path.stem: dict(np.load(path)) for path in sorted((DATA / "ucr").glob("*.npz"))}
    makers = contenders()
    for make in makers.values():  # This leaves numba's compilation out, for one channel and many.
        trial(make(), sets["ECG200"])
        trial(make(), sets["Epilepsy"])
    columns = [f"{name}{unit}" for unit in ("", ", s") for name in makers]
    table(f"Accuracy, and seconds to fit and predict; medians of {SEEDS} seeds", "set", *columns)
    results = []
    for name, data in sets.items():
        runs = [[trial(m(random_state=s), data) for m in makers.values()] for s in range(SEEDS)]
        results.append(np.median(runs, axis=0).T)
        row(name, *results[-1].ravel())
    accuracies, seconds = np.sum(results, axis=0)
    row("mean and total", *(f"{value:.4f}" for value in accuracies / len(sets)), *seconds)


def accuracy(name: str) -> None:
    train, test = read_ts(f"{name}_TRAIN"), read_ts(f"{name}_TEST")
    scores = [ESNClassifier(random_state=seed).fit(*train).score(*test) for seed in range(SEEDS)]
    row(name, *(f"{value:.4f}" for value in np.percentile(scores, [50, 0, 100])))


def many(n: int) -> tuple[float, float]:
    rng = np.random.default_rng(0)
    y = np.arange(n) % 5
    X = np.sin((0.2 + 0.05 * y[:, None]) * np.arange(200)) + rng.normal(size=(n, 200))
    return cost_of(lambda: ESNClassifier(random_state=0).fit(X, y).predict(X))


def growth() -> None:
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=5000)
    X = np.sin((0.3 + 0.012 * y[:, None]) * np.arange(100)) + rng.normal(size=(5000, 100))
    model = ESNClassifier(random_state=0)
    seconds = best_times({str(n): partial(model.fit, X[:n], y[:n]) for n in (500, 2000, 5000)}, 2)
    for n in "2000", "5000":
        row(n, seconds[n] / seconds["500"])


def run() -> None:
    if DATA.is_dir():
        archive()
        table(f"Accuracy over {SEEDS} seeds", "set", "median", "least", "most")
        accuracy("JapaneseVowels")
        accuracy("ItalyPowerDemand")
    table("Time to fit more sequences, over that for 500", "sequences", "ratio")
    growth()
    table("Fit and predict, 200 steps per sequence", "sequences", "seconds", "MB beyond the data")
    for n in (10_000, 100_000):
        row(f"{n:,}", *in_fresh_process(many, n))
