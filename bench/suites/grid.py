"""The lead over the fastest peer at every everyday size, and a picture of it.

To save the picture too: python -m bench.suites.grid docs/img/grid.png
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from bench.measure import best_times, row, table
from bench.networks import LIBRARIES, Design, Echolift, one_step_task

UNITS, STEPS = (50, 100, 200, 500, 1000), (500, 1000, 2000, 5000, 10_000)
JOBS = ("fit", "predict", "generate")
_FAR_BEHIND = 1.5  # A peer that is this much slower than another in one turn gets no more turns.


def lead(calls: dict[str, Callable[[], object]]) -> float:
    first = best_times(calls, 1)
    fastest = min(seconds for name, seconds in first.items() if name != "echolift")
    rivals = {name: calls[name] for name in calls if first[name] < _FAR_BEHIND * fastest}
    turns = 21 if fastest < 0.003 else 7 if fastest < 0.02 else 2  # Short calls vary most.
    seconds = best_times(rivals | {"echolift": calls["echolift"]}, turns)
    ours = seconds.pop("echolift")
    return min(seconds.values()) / ours


def leads(units: int, steps: int) -> list[float]:
    X, y = one_step_task(steps)
    fits = {name: partial(build, Design(units), X, y) for name, build in LIBRARIES.items()}
    models = {name: fit() for name, fit in fits.items()}
    predictions = {name: partial(model.predict, X) for name, model in models.items()}
    runs = {n: partial(m.generate, steps) for n, m in models.items() if hasattr(m, "generate")}
    return [lead(calls) for calls in (fits, predictions, runs)]


def after_a_product(units: int, steps: int) -> list[float]:
    """Return the median time of each call while NumPy's threads still spin, over that at rest."""
    X, y = one_step_task(steps)
    model, square = Echolift(Design(units), X, y), np.ones((300, 300))
    ratios = []
    for call in partial(Echolift, Design(units), X, y), partial(model.predict, X):
        seconds = np.empty((9, 2))
        for turn, busy in np.ndindex(seconds.shape):
            time.sleep(0.2)
            if busy:
                square @ square
            start = time.perf_counter()
            call()
            seconds[turn, busy] = time.perf_counter() - start
        at_rest, disturbed = np.median(seconds, axis=0)
        ratios.append(float(disturbed / at_rest))
    return ratios


def draw(found: np.ndarray, path: str) -> None:
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, len(JOBS), figsize=(10, 3.2), layout="constrained")
    for panel, job, values in zip(panels, JOBS, np.moveaxis(found, 2, 0), strict=True):
        panel.imshow(np.log(values), cmap="Greens", vmin=0, vmax=np.log(30), origin="lower")
        for (i, j), value in np.ndenumerate(values):
            weight = "bold" if value == values.min() else None
            panel.text(j, i, f"{value:.1f}", ha="center", va="center", weight=weight)
        panel.set(title=f"{job}: least lead {values.min():.1f}x", xlabel="steps", ylabel="units")
        panel.set_xticks(range(len(STEPS)), [f"{steps:,}" for steps in STEPS], size=8)
        panel.set_yticks(range(len(UNITS)), [f"{units:,}" for units in UNITS], size=8)
    figure.savefig(path, dpi=90)


def run(picture: str | None = None) -> None:
    table("Times as fast as the fastest peer", "Units", "Steps", *JOBS)
    found = np.empty((len(UNITS), len(STEPS), len(JOBS)))
    for i, j in np.ndindex(found.shape[:2]):
        found[i, j] = leads(UNITS[i], STEPS[j])
        row(UNITS[i], STEPS[j], *found[i, j].tolist())
    row("least", "", *found.min(axis=(0, 1)).tolist())
    row("median", "", *np.median(found, axis=(0, 1)).tolist())
    table("Time just after a matrix product, over that at rest", "Units", "Steps", "fit", "predict")
    for size in (100, 500), (100, 2000), (200, 2000):
        row(*size, *after_a_product(*size))
    if picture:
        draw(found, picture)


if __name__ == "__main__":
    run(*sys.argv[1:])
