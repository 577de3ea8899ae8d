"""Published benchmarks for echo state networks and least squares."""

import itertools
import re

import numpy as np
from reservoirpy import nodes

from bench.measure import DATA, row, table
from echolift import ESNRegressor, Reservoir, Ridge, datasets
from echolift._utils.typing import Array


def nrmse84(
    seed: int, input_scaling: float, radius: float, trials: int, topology: str = "random"
) -> float:
    """Train on 3000 points, then run freely for 84 steps after each 1000 of another series."""
    train = np.tanh(datasets.mackey_glass(3001, method="euler", random_state=seed) - 1)
    raw = datasets.mackey_glass(1084 * trials, method="euler", random_state=seed + 1000)
    reservoir = Reservoir(
        1000, spectral_radius=radius, input_scaling=input_scaling, noise=1e-10, topology=topology
    )
    model = ESNRegressor(reservoir, Ridge(0), washout=1000, random_state=seed)
    model.fit(train[:-1], train[1:])
    errors = [
        np.arctanh(model.generate(84, history=np.tanh(piece[:1000] - 1))[-1]) + 1 - piece[-1]
        for piece in raw.reshape(trials, 1084, 1)
    ]
    return float(np.sqrt(np.mean(np.square(errors))) / raw.std())


def mackey_glass() -> None:
    grid = itertools.product([0.5, 1.0, 2.0], [0.8, 1.0, 1.2])
    best = min(grid, key=lambda s: np.median([nrmse84(seed, *s, 20) for seed in (100, 101, 102)]))
    error = np.median([nrmse84(seed, *best, 100) for seed in range(10)])
    row(f"Mackey-Glass log10 NRMSE84 (input scale, radius = {best})", np.log10(error), "-4.2")


def laser_error(
    series: Array, split: int, seed: int, input_scaling: float, topology: str = "random"
) -> float:
    series = (series - series[:split].mean()) / series[:split].std()
    reservoir = Reservoir(500, input_scaling=input_scaling, topology=topology)
    model = ESNRegressor(reservoir, washout=100, initial_state="last", random_state=seed)
    model.fit(series[: split - 1], series[1:split])
    return 1 - model.score(series[split - 1 : -1], series[split:])


def laser() -> None:
    series = np.load(DATA / "santafe_laser.npy")
    error = np.median([laser_error(series, 5000, seed, 0.3) for seed in range(10)])
    row("Santa Fe laser NMSE, defaults", error, "0.004")


def nist(name: str, degree: int, target: int) -> None:
    path = DATA / f"{name}.dat"
    certified = np.array(re.findall(r"^\s+B\d+\s+(\S+)", path.read_text(), re.M), dtype=float)
    data = np.loadtxt(path, skiprows=60)
    model = Ridge(0).fit(data[:, 1:] ** np.arange(1, degree + 1), data[:, 0])
    error = np.abs(np.r_[model.intercept_, model.coef_] / certified - 1).max()
    row(f"NIST {name}, correct digits", -np.log10(error), target)


def against_reservoirpy() -> None:
    X = np.random.default_rng(0).normal(size=(20_000, 1))
    cases = {
        "quickly": Reservoir(300, input_scaling=1, random_state=0),
        "slowly": Reservoir(
            300,
            spectral_radius=0.99,
            leak_rate=0.1,
            input_scaling=0.1,
            bias_scaling=0,
            random_state=0,
        ),
        "never": Reservoir(weights=1.5 * np.eye(300), input_scaling=0.05, random_state=0),
    }
    for name, ours in cases.items():
        ours.fit(X)
        peer = nodes.Reservoir(
            W=ours.weights_, Win=ours.input_weights_, bias=ours.bias_, lr=ours.leak_rate
        )
        gap = np.abs(ours.transform(X) - peer.run(X)).max()
        row(f"states less reservoirpy's, forgetting {name}", gap, "1e-10")


def run() -> None:
    table("Echo state networks: accuracy", "Work", "Result", "Target")
    against_reservoirpy()
    mackey_glass()
    if not DATA.is_dir():
        print("The laser and NIST rows need the data in ../shared/data.")
        return
    laser()
    nist("Longley", 1, 10)
    nist("Wampler1", 5, 8)
