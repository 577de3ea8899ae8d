"""The speed, memory and accuracy of echo state networks, on long series, beside peers."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import echolift
from bench import esn_accuracy
from bench.floors import syrk_alone
from bench.measure import best_times, cost_of, in_fresh_process, row, table
from bench.networks import LIBRARIES, Design, Echolift, one_step_task

STEPS = 200_000


def report(work: str, per_step: dict[str, float]) -> None:
    ours, *peers = per_step.values()
    cells = (per_step[name] * 1e6 if name in per_step else "" for name in LIBRARIES)
    row(work, *cells, min(peers) / ours)


def compare(work: str, calls: Any, steps: int, repeats: int) -> None:
    """Time `calls(n_steps)`. On a long series, each peer gets the length that suits it best."""
    if steps < STEPS:
        return report(work, {k: t / steps for k, t in best_times(calls(steps), repeats).items()})
    best = {"echolift": best_times({"": calls(steps)["echolift"]}, repeats)[""] / steps}
    for length in 5000, 40_000:
        peers = {name: call for name, call in calls(length).items() if name != "echolift"}
        for name, seconds in best_times(peers, 1 + (length < 10_000)).items():
            best[name] = min(best.get(name, np.inf), seconds / length)
    report(work, best)


def predict(work: str, design: Design, steps: int, columns: int = 1) -> None:
    X, y = one_step_task(steps, design.dtype)
    if columns > 1:
        X, y = np.random.default_rng(0).uniform(-0.2, 0.2, (2, steps, columns))
    models = {name: build(design, X[:1500], y[:1500]) for name, build in LIBRARIES.items()}

    def calls(n: int) -> Any:
        return {name: partial(model.predict, X[:n]) for name, model in models.items()}

    compare(f"predict, {work}", calls, steps, 7 if steps <= 5000 else 2)


def fit(work: str, design: Design, steps: int) -> None:
    X, y = one_step_task(steps, design.dtype)

    def calls(n: int) -> Any:
        return {name: partial(build, design, X[:n], y[:n]) for name, build in LIBRARIES.items()}

    compare(f"fit, {work}", calls, steps, 7 if steps <= 5000 else 2)


def generate(design: Design) -> None:
    X, y = one_step_task(3000)
    able = {name: build for name, build in LIBRARIES.items() if hasattr(build, "generate")}
    models = {name: build(design, X, y) for name, build in able.items()}

    def calls(n: int) -> Any:
        return {name: partial(model.generate, n) for name, model in models.items()}

    compare(f"generate, {design.units} units, {design.topology}", calls, 10_000, 3)


def fit_against_syrk(steps: int) -> None:
    X, y = one_step_task(steps)
    calls = {"fit": partial(Echolift, Design(1000), X, y), "syrk": partial(syrk_alone, steps, 1000)}
    seconds = best_times(calls, 2 if steps >= STEPS else 7)
    row(f"fit, 1000 units, {steps:,} steps: time over dsyrk's", seconds["fit"] / seconds["syrk"])


def automatic_alpha(units: int) -> None:
    given = partial(Echolift, Design(units), *one_step_task(STEPS))
    seconds = best_times({"auto": partial(given, alpha="auto"), "given": given}, 2)
    work = f"fit, {units} units, {STEPS:,} steps: time with alpha='auto' over a given alpha"
    row(work, seconds["auto"] / seconds["given"])


def fit_from_disk(path: Path, units: int, steps: int) -> tuple[float, float]:
    series = np.load(path, mmap_mode="r")
    return cost_of(partial(Echolift, Design(units), series[:steps], series[1 : steps + 1]))


def long_fit(units: int, steps: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "series.npy"
        np.save(path, np.random.default_rng(0).uniform(-1, 1, (steps + 1, 1)))
        short, _ = in_fresh_process(fit_from_disk, path, units, steps // 10)
        seconds, memory = in_fresh_process(fit_from_disk, path, units, steps)
    work = f"fit from disk, {units} units, {steps:,} steps"
    row(f"{work}: seconds", seconds)
    row(f"{work}: MB allocated", memory)
    row(f"{work}: time over that of a tenth", seconds / short)


def build() -> None:
    for units in 1000, 100_000:
        reservoir = echolift.Reservoir(units, random_state=0)
        seconds = best_times({"": partial(reservoir.fit, np.zeros((1, 1)))}, 2)[""]
        row(f"build {units:,} units: seconds", seconds)


def other_conditions() -> None:
    predict("1000 units, float32", Design(1000, dtype="float32"), STEPS)
    with threadpool_limits(1):
        predict("1000 units, one thread", Design(1000), 20_000)
        fit("1000 units, one thread", Design(1000), 20_000)
    chaotic = Design(1000, radius=2.5, input_scaling=0.1)
    predict("1000 units that never forget", chaotic, 20_000)
    fit("1000 units that never forget", chaotic, 20_000)


def run() -> None:
    table("Long series: microseconds per step", "Work", *LIBRARIES, "Ratio")
    for units in 100, 500, 1000:
        predict(f"{units} units", Design(units), STEPS)
    fit("1000 units", Design(1000), STEPS)
    other_conditions()
    table("Long series: scale", "Work", "Result")
    fit_against_syrk(STEPS)
    for units in 100, 500, 1000:
        automatic_alpha(units)
    long_fit(500, 4_000_000)
    build()
    esn_accuracy.run()
