"""Draws the pictures of docs/simulation.md into a folder. It needs the plot and tune extras."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import echolift as el

LYAPUNOV_TIMES_PER_STEP = 0.15 * 0.071


def roessler() -> plt.Figure:
    recorded = el.datasets.roessler(9000)
    series = (recorded - recorded[:3000].mean(axis=0)) / recorded[:3000].std(axis=0)
    X, y, future = series[:2999], series[1:3000], series[3000:]
    model = el.ESNRegressor(el.Reservoir(200), washout=100)
    result = el.tune(model, X, y, objective="free_run", horizon=400, n_trials=8, random_state=0)
    run = result.best_estimator.generate(len(future))

    figure, (left, right) = plt.subplots(
        1, 2, figsize=(10, 3), width_ratios=[2.4, 1], layout="constrained"
    )
    valid = el.valid_time(run, future)
    shown = np.arange(int(1.4 * valid))
    left.plot(shown * LYAPUNOV_TIMES_PER_STEP, future[shown, 0], color="0.75", linewidth=2.5)
    left.plot(shown * LYAPUNOV_TIMES_PER_STEP, run[shown, 0], linewidth=0.8)
    left.axvline(valid * LYAPUNOV_TIMES_PER_STEP, color="black", linestyle="--", linewidth=1)
    left.set(xlabel="Lyapunov times", ylabel="x", title="A free run of the Rössler system")
    el.plot.phase(run[:3000], future, columns=(0, 1), ax=right).set(xlabel="x", ylabel="y")
    return figure


def field() -> plt.Figure:
    values = el.datasets.kuramoto_sivashinsky(2000, length=50, n_sites=64)
    model = el.LocalESN(n_groups=16, overlap=6, random_state=0).fit(values[:1500])
    return el.plot.space_time(model.generate(500), values[1500:], dt=0.25)[0].figure


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else ".")
    roessler().savefig(folder / "free-run.png", dpi=100)
    field().savefig(folder / "field.png", dpi=90)
