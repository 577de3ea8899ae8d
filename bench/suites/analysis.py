"""Memory, stability and accuracy of reservoirs against theory and published figures."""

from functools import partial

import numpy as np
from reservoirpy import nodes, observables

from echolift import (
    ESNRegressor,
    Reservoir,
    Ridge,
    echo_state_report,
    lyapunov_exponent,
    memory_capacity,
    orthogonalize,
)
from echolift._utils.typing import Array
from echolift.datasets import lorenz, narma

from ..measure import best_times, row, table
from ..valid_time import LORENZ_EXPONENT, lorenz_valid_times

DT = 0.02
# Lorenz's variables are brought to about unit size. A power of two adds no rounding.
CENTRE, SCALE = np.array([0, 0, 24]), 8


def spread(values: object, digits: int = 3) -> str:
    median, low, high = (f"{value:.{digits}g}" for value in np.quantile(values, [0.5, 0, 1]))
    return f"{median} ({low} to {high})"


def capacities() -> None:
    table("Memory capacity at N = 100, 20 draws", "weights", "median (range)", "target")
    quiet = partial(Reservoir, input_scaling=0.01, bias_scaling=0)
    drawn = [np.random.default_rng(seed).normal(0, 0.092, (100, 100)) for seed in range(20)]
    for name, change, target in [
        ("as drawn", np.asarray, "about 50"),
        ("after OG", orthogonalize, "at least 95"),
        ("after ON", partial(orthogonalize, method="on"), "over 90"),
    ]:
        reservoirs = (quiet(weights=change(W)) for W in drawn)
        totals = [
            memory_capacity(reservoir, max_delay=150, random_state=seed).total
            for seed, reservoir in enumerate(reservoirs)
        ]
        row(name, spread(totals), target)

    table("A linear ring of 100", "weight", "total", "closed form", "largest error at a delay")
    for r in (0.9, 0.99):
        ring = Reservoir(100, spectral_radius=r, topology="ring", activation="identity")
        found = memory_capacity(ring, random_state=0)
        exact = (1 - r**200) * r ** (200 * (found.delays // 100))
        row(r, found.total, exact.sum(), np.abs(found.per_delay - exact).max())


def capacity_speed(n_steps: int, max_delay: int) -> None:
    ours = Reservoir(100, input_scaling=0.1, bias_scaling=0, random_state=0).fit([[0.0]])
    theirs = nodes.Reservoir(W=ours.weights_, Win=ours.input_weights_) >> nodes.Ridge(1e-10)
    # The peer drops the first `max_delay` values before it runs, and gets the same test rows.
    series = np.random.default_rng(0).uniform(-1, 1, (n_steps + max_delay, 1))
    n_test = (n_steps - n_steps // 20 - max_delay) // 2
    work = {
        "ours": lambda: memory_capacity(ours, max_delay=max_delay, n_steps=n_steps).total,
        "peer": lambda: observables.memory_capacity(
            theirs, max_delay, series=series, test_size=n_test
        ),
    }
    times = best_times(work, 5)
    totals = (float(function()) for function in work.values())
    row(f"{n_steps:,}", max_delay, *times.values(), times["peer"] / times["ours"], 10, *totals)


def lorenz_model(history: Array, reservoir: Reservoir, alpha: float, seed: int) -> ESNRegressor:
    scaled = (history - CENTRE) / SCALE
    model = ESNRegressor(reservoir, Ridge(alpha, solver="qr"), washout=50, random_state=seed)
    return model.fit(scaled[:-1], scaled[1:])


def stability() -> None:
    table("Lyapunov exponents", "system", "found", "target")
    noise = np.random.default_rng(0).uniform(-1, 1, (10_000, 1))
    for radius in (0.5, 0.9, 1.2):
        linear = Reservoir(100, spectral_radius=radius, activation="identity", random_state=0)
        found = lyapunov_exponent(linear, noise)
        row(f"linear, radius {radius}", f"{found:.5f}", f"{np.log(radius):.5f}")
    reservoir = Reservoir(200, spectral_radius=0.3)
    models = (lorenz_model(lorenz(5000, random_state=s), reservoir, 1e-10, s) for s in range(5))
    spectra = np.array([lyapunov_exponent(model, k=3, dt=DT) for model in models])
    for i, target in enumerate([f"{LORENZ_EXPONENT} within 5%", "0", "-14.57"]):
        row(f"trained on Lorenz, exponent {i + 1}", spread(spectra[:, i]), target)
    print(f"\n{echo_state_report([[0, 10], [-0.012, 1.1]], np.zeros(1000), random_state=0)}")


def lorenz_forecast(history: Array, n_steps: int, seed: int) -> Array:
    """The settings had the best median on the tuning seeds."""
    reservoir = Reservoir(1000, spectral_radius=1e-3, input_scaling=0.25, bias_scaling=1.5)
    return lorenz_model(history, reservoir, 1e-28, seed).generate(n_steps) * SCALE + CENTRE


def narma_error(seed: int, *, squared: bool) -> float:
    """The settings were chosen on seeds 100 and 101."""
    u, y = narma(12_200, random_state=seed)
    u = 4 * u - 1
    reservoir = Reservoir(400, input_scaling=0.02, bias_scaling=0.1)
    model = ESNRegressor(
        reservoir, Ridge(1e-10), washout=200, square_states=squared, random_state=seed
    )
    predictions = model.fit(u[:10_200], y[:10_200]).predict(u[10_200:], "last")
    return float(np.mean((predictions - y[10_200:]) ** 2) / y[10_200:].var())


def accuracy() -> None:
    table("Accuracy, 20 series", "task", "median (range)", "target")
    row("Lorenz valid time", spread(lorenz_valid_times(lorenz_forecast, 5000, DT)), 30)
    for squared in (True, False):
        errors = [narma_error(seed, squared=squared) for seed in range(20)]
        row(f"NARMA-10 NMSE, square_states={squared}", spread(errors, 2), "at most 0.012")


def speed() -> None:
    columns = "echolift s", "reservoirpy s", "ratio", "target", "our total", "their total"
    table("Time for the memory capacity at N = 100", "steps", "delays", *columns)
    capacity_speed(2000, 200)
    capacity_speed(10_000, 150)
    capacity_speed(40_000, 200)


def run() -> None:
    capacities()
    stability()
    accuracy()
    speed()
