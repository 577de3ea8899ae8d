"""One Optuna search, through `tune` and on reservoirpy."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import optuna
from reservoirpy import mat_gen, nodes
from sklearn.model_selection import TimeSeriesSplit
from threadpoolctl import threadpool_limits

from echolift import ESNRegressor, Reservoir, tune
from echolift.datasets import narma

from ..measure import best_times, row, table

TRIALS, FOLDS, ROWS, WASHOUT = 200, 3, 5000, 100
ALPHAS = 10.0 ** np.arange(-8, 2)
RANGES = {
    "spectral_radius": (0.1, 1.5),
    "leak_rate": (0.01, 1.0, "log"),
    "input_scaling": (0.01, 3.0, "log"),
    "bias_scaling": (0.0, 1.5),
}


def with_ridge_nodes(states: Any, y: Any) -> float:
    """Return the best alpha's error, with the peer's own readout."""
    errors = np.zeros(len(ALPHAS))
    for train, test in TimeSeriesSplit(FOLDS).split(states):
        known, new = slice(WASHOUT, len(train)), slice(test[0], test[-1] + 1)
        for i, alpha in enumerate(ALPHAS):
            readout = nodes.Ridge(alpha).fit(states[known], y[known])
            errors[i] += np.mean((readout.run(states[new]) - y[new]) ** 2) / FOLDS
    return float(errors.min())


def with_numpy_path(states: Any, y: Any) -> float:
    """The same, as an expert might write it: a running Gram matrix, and all alphas at once."""
    errors, done = np.zeros(len(ALPHAS)), WASHOUT
    gram, cross = 0.0, 0.0
    for train, test in TimeSeriesSplit(FOLDS).split(states):
        end, new = len(train), slice(test[0], test[-1] + 1)
        gram = gram + states[done:end].T @ states[done:end]
        cross = cross + states[done:end].T @ y[done:end]
        done, n, mean, level = (
            end,
            end - WASHOUT,
            states[WASHOUT:end].mean(0),
            y[WASHOUT:end].mean(),
        )
        values, V = np.linalg.eigh(gram - n * np.outer(mean, mean))
        weights = V @ (V.T @ (cross - n * level * mean[:, None]) / (values[:, None] + ALPHAS))
        misses = states[new] @ weights + (level - mean @ weights) - y[new]
        errors += np.mean(misses**2, axis=0) / FOLDS
    return float(errors.min())


def peer(n_units: int, X: Any, y: Any, score: Callable[[Any, Any], float], trials: int) -> float:
    def objective(trial: optuna.Trial) -> float:
        drawn = {k: trial.suggest_float(k, *r[:2], log=len(r) == 3) for k, r in RANGES.items()}
        reservoir = nodes.Reservoir(
            n_units,
            sr=drawn["spectral_radius"],
            lr=drawn["leak_rate"],
            input_scaling=drawn["input_scaling"],
            bias=np.random.default_rng(0).uniform(-1, 1, n_units) * drawn["bias_scaling"],
            W=mat_gen.uniform,
            Win=mat_gen.uniform,
            rc_connectivity=10 / n_units,
            input_connectivity=1.0,
            seed=0,
        )
        return score(reservoir.run(X), y)

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    usual = Reservoir(input_scaling=Reservoir.usual_input_scaling)
    study.enqueue_trial({name: getattr(usual, name) for name in RANGES})
    study.optimize(objective, trials)
    return float(study.best_value)


def ours(n_units: int, X: Any, y: Any) -> float:
    return tune(
        ESNRegressor(Reservoir(n_units), washout=WASHOUT, include_input=False, random_state=0),
        X,
        y,
        n_trials=TRIALS,
        space={f"reservoir__{name}": span for name, span in RANGES.items()},
        alphas=ALPHAS,
        n_folds=FOLDS,
        sampler=optuna.samplers.TPESampler(seed=0),
    ).best_error


def on_threads(limit: int | None, work: Callable[[], float]) -> float:
    with threadpool_limits(limit):
        return work()


def compare(n_units: int, peer_trials: int) -> None:
    X, y = (np.reshape(part, (ROWS, 1)) for part in narma(ROWS, random_state=0))
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    start = time.perf_counter()
    error = ours(n_units, X, y) / y.var()
    seconds = time.perf_counter() - start
    row(n_units, "echolift", TRIALS, seconds, "", float(error))
    for name, score in [
        ("reservoirpy", with_ridge_nodes),
        ("reservoirpy, NumPy readout", with_numpy_path),
    ]:
        # NumPy and SciPy each have a pool of BLAS threads, and the two can slow each other down.
        search = partial(peer, n_units, X, y, score)
        probes = {n: partial(on_threads, n, partial(search, 1)) for n in (1, None)}
        threads = min((times := best_times(probes, 1)), key=times.get)
        start = time.perf_counter()
        error = on_threads(threads, partial(search, peer_trials)) / y.var()
        theirs = (time.perf_counter() - start) * TRIALS / peer_trials
        best = float(error) if peer_trials == TRIALS else ""
        row(n_units, name, peer_trials, theirs, theirs / seconds, best)


def run() -> None:
    columns = "trials run", f"s for {TRIALS}", "ratio", "best NMSE"
    table(f"{TRIALS} tuning trials on NARMA-10", "units", "search", *columns)
    compare(100, 40)
    compare(500, 10)
