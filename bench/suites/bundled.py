"""Bundled reservoirs beside random ones, on the usual tasks."""

import numpy as np

from echolift import ESNRegressor, Reservoir, Ridge, datasets, memory_capacity, valid_time

from ..esn_accuracy import laser_error, nrmse84
from ..measure import DATA, row, table

SEEDS, TOPOLOGIES = 20, ("random", "bundled")


def capacity(seed: int, topology: str) -> float:
    reservoir = Reservoir(200, input_scaling=0.01, bias_scaling=0, topology=topology)
    return memory_capacity(reservoir, random_state=seed).total


def narma(seed: int, topology: str) -> float:
    X, y = datasets.narma(7000, random_state=seed)
    model = ESNRegressor(
        Reservoir(topology=topology), washout=100, initial_state="last", random_state=seed
    )
    return 1 - model.fit(X[:5000], y[:5000]).score(X[5000:], y[5000:])


def laser(seed: int, topology: str) -> float:
    return laser_error(np.load(DATA / "santafe_laser.npy"), 5000, seed, 0.3, topology)


def mackey_glass(seed: int, topology: str) -> float:
    with np.errstate(invalid="ignore"):
        error = nrmse84(seed, 1.0, 1.0, 20, topology)
    return float(np.log10(error)) if np.isfinite(error) else np.inf  # A run has left the range.


def lorenz(seed: int, topology: str) -> float:
    series = datasets.lorenz(7000, random_state=seed)
    series = (series - series[:5000].mean(axis=0)) / series[:5000].std(axis=0)
    reservoir = Reservoir(spectral_radius=0.3, bias_scaling=1.0, topology=topology)
    model = ESNRegressor(reservoir, Ridge(1e-14), washout=100, random_state=seed)
    run = model.fit(series[:4999], series[1:5000]).generate(2000)
    return valid_time(run, series[5000:], dt=0.02 * 0.906)


def run() -> None:
    tasks = {
        "memory capacity, 200 units": capacity,
        "NARMA-10 NMSE, 500 units": narma,
        "Mackey-Glass log10 NRMSE, 1000 units": mackey_glass,
        "Lorenz valid time, 500 units": lorenz,
    } | ({"laser NMSE, 500 units": laser} if DATA.is_dir() else {})
    table(f"Median (quartiles) of {SEEDS} seeds", "task", *TOPOLOGIES)
    for name, task in tasks.items():
        found = (
            np.percentile([task(s, t) for s in range(SEEDS)], [50, 25, 75]) for t in TOPOLOGIES
        )
        row(name, *("{:.3g} ({:.3g} to {:.3g})".format(*values) for values in found))
