"""Free runs of chaotic systems: valid times after tuning, staying on the attractor, and speed."""

import time
import warnings
from typing import Any

import numpy as np

from echolift import (
    ESNRegressor,
    LocalESN,
    attractor_distance,
    datasets,
    tune,
    valid_time,
)
from echolift._utils.typing import Array

from ..measure import best_times, row, table

SEEDS, TRAINING, TRIALS, LONG = 5, 5000, 30, 20_000
# The generator, the sample step, the largest Lyapunov exponent, and the horizon to tune for.
SYSTEMS: dict[str, tuple[Any, float, float, int]] = {
    "Lorenz": (datasets.lorenz, 0.02, 0.906, 1000),
    "Rössler": (datasets.roessler, 0.15, 0.0714, 1000),
    "Chen": (datasets.chen, 0.015, 2.03, 600),
    "Chua": (datasets.chua, 0.04, 0.43, 400),
    "Lorenz-96": (datasets.lorenz96, 0.03, 1.17, 150),
}


def standardised(name: str, seed: int) -> Array:
    series = SYSTEMS[name][0](TRAINING + 30_000, dt=SYSTEMS[name][1], random_state=seed)
    return (series - series[:TRAINING].mean(axis=0)) / series[:TRAINING].std(axis=0)


def tuned(series: Array, horizon: int, seed: int) -> Any:
    X, y = series[: TRAINING - 1], series[1:TRAINING]
    model = ESNRegressor(washout=100)
    return tune(
        model, X, y, objective="free_run", horizon=horizon, n_trials=TRIALS, random_state=seed
    )


def later_valid_steps(model: Any, series: Array, first: int, n_steps: int) -> float:
    """Return the median over 10 origins after the training rows."""
    origins = first + 500 + (len(series) - first - 500 - n_steps) // 10 * np.arange(10)
    runs = [model.generate(n_steps, history=series[t - 500 : t]) for t in origins]
    truths = [series[t : t + n_steps] for t in origins]
    return float(np.median(valid_time(np.array(runs), np.array(truths), scale=1)))


def stays(model: Any, series: Array) -> bool:
    run = model.generate(LONG)
    near = np.abs(run).max() < 1.5 * np.abs(series).max()
    return bool(near and attractor_distance(run[LONG // 2 :], series) < 0.2)


def one_seed(name: str, seed: int) -> tuple[float, bool, bool, float]:
    _, dt, exponent, horizon = SYSTEMS[name]
    series, start = standardised(name, seed), time.perf_counter()
    model = tuned(series, horizon, seed).best_estimator
    seconds = time.perf_counter() - start
    noisy = series + 0.01 * np.random.default_rng(seed).normal(size=series.shape)
    rough = tuned(noisy, horizon // 2, seed).best_estimator
    steps = later_valid_steps(model, series, TRAINING, 3000)
    return steps * dt * exponent, stays(model, series), stays(rough, series), seconds


def systems() -> None:
    columns = "Lyapunov times", "least", "stays on the attractor", "with 1% noise", "seconds"
    table(f"Free runs after {TRIALS} trials; medians of {SEEDS} seeds", "system", *columns)
    for name in SYSTEMS:
        times, clean, noisy, seconds = np.array([one_seed(name, s) for s in range(SEEDS)]).T
        counts = (f"{found.sum():.0f} of {SEEDS}" for found in (clean, noisy))
        row(name, np.median(times), times.min(), *counts, np.median(seconds))


def reservoirpy_trial(series: Array, params: Any, horizon: int) -> None:
    """The same work as one trial, with the states shared among the alphas, but no long runs."""
    from reservoirpy.nodes import Reservoir as Peer

    peer = Peer(
        500,
        sr=params["reservoir__spectral_radius"],
        lr=params["reservoir__leak_rate"],
        input_scaling=params["reservoir__input_scaling"],
        rc_connectivity=0.02,
        input_connectivity=1.0,
        seed=0,
    )
    states, n = peer.run(series[:TRAINING]), int(0.7 * TRAINING)
    U, values, Vt = np.linalg.svd(states[100:n], full_matrices=False)
    loadings = U.T @ series[101 : n + 1]
    for alpha in 10.0 ** np.arange(-14, 2):
        weights = Vt.T @ ((values / (values**2 + alpha))[:, None] * loadings)
        for origin in np.linspace(n, TRAINING - horizon // 3, 32).astype(int):
            peer.state = {"out": states[origin]}
            for _ in range(horizon):
                peer.step(peer.state["out"] @ weights)


def search_speed() -> None:
    series, start = standardised("Lorenz", 0), time.perf_counter()
    result = tuned(series, 1000, 0)
    ours, start = time.perf_counter() - start, time.perf_counter()
    reservoirpy_trial(series, result.best_params, 1000)
    theirs = TRIALS * (time.perf_counter() - start)
    table(
        f"{TRIALS} trials on Lorenz, in seconds", "echolift", "reservoirpy, from one trial", "ratio"
    )
    row(ours, theirs, theirs / ours)


def fields() -> None:
    times = []
    for seed in range(SEEDS):
        field = datasets.kuramoto_sivashinsky(10_000, random_state=seed)
        field /= field[:2500].std()
        model = LocalESN(n_groups=32, overlap=6, random_state=seed).fit(field[:2500])
        times.append(later_valid_steps(model, field, 2500, 800) * 0.25 * 0.09)
    seconds = best_times(
        {"closed": lambda: model.generate(2000), "open": lambda: model.predict(field[:2000])}
    )
    columns = "Lyapunov times", "least", "µs per closed step", "closed over open"
    table(f"Kuramoto-Sivashinsky, L = 100; median of {SEEDS} seeds", *columns)
    row(
        np.median(times),
        min(times),
        seconds["closed"] / 2000 * 1e6,
        seconds["closed"] / seconds["open"],
    )


def run() -> None:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        systems()
        search_speed()
        fields()
