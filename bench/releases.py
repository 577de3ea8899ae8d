"""Time a typical call of each suite under two installations, which take turns.

Usage: python -m bench.releases OTHER_PYTHON
"""

import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

import echolift as el


def workloads() -> dict[str, Callable[[], object]]:
    """These use only what every release has."""
    rng = np.random.default_rng(0)
    u, v = el.datasets.narma(100_000, random_state=0)
    X = rng.normal(size=(50_000, 16))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
    wide, signal = rng.normal(size=(4000, 300)), np.sin(np.arange(3001) / 5)[:, None]
    sequences, labels = list(rng.normal(size=(1000, 50, 4))), np.arange(1000) % 3
    hours = np.sin(np.arange(2000) * np.pi / 12) + rng.normal(0, 0.3, 2000)

    def esn(n_units: int, *readout: object) -> el.ESNRegressor:
        return el.ESNRegressor(el.Reservoir(n_units), *readout, random_state=0)

    fitted, free = esn(500).fit(u[:5000], v[:5000]), esn(300).fit(signal[:-1], signal[1:])
    stream, rbf = esn(100, el.RLS()).stream(), el.RBFRegressor(256, random_state=0).fit(X, y)
    stream.learn(u[:10], v[:10])
    return {
        "esn: fit": lambda: esn(500).fit(u[:50_000], v[:50_000]),
        "esn: short fit": lambda: [esn(100).fit(u[:2000], v[:2000]) for _ in range(20)],
        "esn: predict": partial(fitted.predict, u),
        "esn: generate": partial(free.generate, 50_000),
        "wide": lambda: esn(2000).fit(u[:5000], v[:5000]),
        "wide: conjugate gradients": lambda: esn(1000, el.Ridge(1e-4, solver="cg")).fit(u, v),
        "ridge: many outputs": lambda: el.Ridge().fit(wide, wide[:, :30] ** 2),
        "ridge: Huber": lambda: el.Ridge(1.0, loss="huber").fit(wide, y[:4000]),
        "streaming: RLS": lambda: el.RLS().fit(wide, y[:4000]),
        "streaming: step": lambda: [stream.step(u[t]) for t in range(10_000)],
        "forecast": lambda: el.ESNForecaster(horizon=24, random_state=0).fit(hours).forecast(24),
        "classification": lambda: el.ESNClassifier(random_state=0).fit(sequences, labels),
        "tuning": lambda: el.tune(esn(100), u[:4000], v[:4000], n_trials=20, random_state=0),
        "analysis": lambda: el.memory_capacity(el.Reservoir(200, random_state=0), random_state=0),
        "expansions": lambda: el.NVAR().fit_transform(X[:, :6]),
        "kmeans": lambda: el.KMeans(64, max_iter=30, random_state=0).fit(X),
        "rbf: fit": lambda: el.RBFRegressor(256, random_state=0).fit(X, y),
        "rbf: predict": partial(rbf.predict, X),
        "comparison: ELM": lambda: el.ELMRegressor(300, random_state=0).fit(X, y),
        "growing": lambda: el.GrowingNeuralGas(random_state=0).fit(X[:10_000]),
        "neural": lambda: el.MLPRegressor((64,), max_iter=3, random_state=0).fit(X, y),
    }


def serve() -> None:
    """Answer each name on the standard input with its seconds."""
    warnings.simplefilter("ignore")
    work = workloads()
    print(*work, sep="\t", flush=True)
    for name in sys.stdin:
        time.sleep(0.15)  # lets the other installation's idle threads stop spinning
        begun = time.perf_counter()
        work[name.strip()]()
        print(time.perf_counter() - begun, flush=True)


def compare(other: str) -> None:
    from bench.measure import row, table

    def start(python: str, environment: dict[str, str]) -> subprocess.Popen[str]:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen(
            [python, "-m", "bench.releases"], env=environment, text=True, **pipes
        )

    def seconds(worker: subprocess.Popen[str], name: str) -> float:
        print(name, file=worker.stdin, flush=True)
        return float(worker.stdout.readline())

    with (
        start(other, {**os.environ, "PYTHONPATH": ""}) as before,
        start(sys.executable, dict(os.environ)) as after,
    ):
        names, _ = (worker.stdout.readline().strip().split("\t") for worker in (before, after))
        table("Best of 4 turns", "Work", "Other, s", "This, s", "Ratio")
        for name in names:
            old, new = np.min([[seconds(w, name) for w in (before, after)] for _ in range(4)], 0)
            row(name, old, new, new / old)


if __name__ == "__main__":
    compare(sys.argv[1]) if sys.argv[1:] else serve()
