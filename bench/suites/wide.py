"""Wide reservoirs by conjugate gradients, and a very long series from disk."""

from functools import partial

import numpy as np

from bench.floors import syrk_alone
from bench.measure import best_times, row, table
from bench.networks import ALPHA, Design, Echolift, one_step_task
from bench.suites.esn import long_fit


def against_syrk(units: int, steps: int) -> None:
    X, y = one_step_task(steps)
    fitted = []
    calls = {
        "cg": lambda: fitted.append(Echolift(Design(units), X, y, "cg")),
        # Its cost is the same for every block of rows, so a tenth of them is timed.
        "syrk": partial(syrk_alone, steps // 10, units),
    }
    seconds = best_times(calls, 1)
    passes = fitted[0].model.readout_.n_iter_
    work = f"{units} units, {steps:,} steps ({seconds['cg']:.1f} s, {passes} passes)"
    row(f"{work}: times faster than dsyrk alone", 10 * seconds["syrk"] / seconds["cg"])


def excess(units: int, steps: int) -> None:
    X, y = one_step_task(steps)
    objectives = []
    for solver in "cg", "cholesky":
        model = Echolift(Design(units), X, y, solver).model
        objectives.append(
            np.sum((model.predict(X, "zero") - y) ** 2) + ALPHA * np.sum(model.readout_.coef_**2)
        )
    work = f"{units} units, {steps:,} steps: relative excess of the objective"
    row(work, objectives[0] / objectives[1] - 1)


def run() -> None:
    table("Wide reservoirs and long series", "Work", "Result")
    against_syrk(1100, 200_000)
    against_syrk(1100, 1_000_000)
    against_syrk(4000, 400_000)
    excess(1000, 200_000)
    long_fit(100, 100_000_000)
