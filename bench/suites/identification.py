"""System identification: simulation errors on public records, and free runs with no tuning."""

import time
import warnings

import numpy as np
import pandas as pd

from bench.measure import DATA, row, table
from bench.suites.chaos import SEEDS, SYSTEMS, TRAINING, standardised, stays
from echolift import DivergenceWarning, ESNRegressor, tune

# The unit of the error, its size in the record's own, and the first rows that are not scored.
RECORDS = {
    "silverbox": ("mV", 1e-3, 50),
    "boucwen": ("1e-5 m", 1e-5, 50),
    "emps": ("mm", 1e-3, 20),
    "tanks": ("V", 1.0, 50),
}


def parts(name: str) -> dict[str, np.ndarray]:
    """Return the training rows and each test, as columns of input and output."""
    if name != "tanks":
        return dict(np.load(DATA / "identification" / f"{name}.npz"))
    data = pd.read_csv(DATA / "cascaded_tanks.csv")
    return {"train": data[["uEst", "yEst"]].to_numpy(), "test": data[["uVal", "yVal"]].to_numpy()}


def form(model: ESNRegressor) -> str:
    return "lags" if model.lags else "feedback" if model.feedback_scaling else "plain"


def record(name: str) -> None:
    (unit, size, skipped), tests = RECORDS[name], parts(name)
    train = tests.pop("train")
    u, y, begun = train[:, :1], train[:, 1], time.perf_counter()
    tuned = [tune(ESNRegressor(), u, y, random_state=seed).best_estimator for seed in range(SEEDS)]
    seconds = (time.perf_counter() - begun) / SEEDS
    untuned = [ESNRegressor(random_state=seed).fit(u, y) for seed in range(SEEDS)]
    for part, test in tests.items():
        outputs = [model.predict(test[:, :1]) for model in tuned + untuned] + [
            0 * test[:, 1] + y.mean()
        ]
        errors = np.sqrt(np.mean((outputs - test[:, 1])[:, skipped:] ** 2, axis=1)) / size
        own, plain = errors[:SEEDS], errors[SEEDS:-1]
        forms = ", ".join(sorted(set(map(form, tuned))))
        row(
            f"{name} {part}, {unit}",
            np.median(own),
            own.max(),
            forms,
            seconds,
            plain.max(),
            errors[-1],
        )


def free_runs() -> None:
    table(f"Untuned free runs, {SEEDS} seeds", "System", "Stay", "Leave and are reported", "Others")
    for name in SYSTEMS:
        outcomes = []
        for seed in range(SEEDS):
            series = standardised(name, seed)
            model = ESNRegressor(random_state=seed).fit(series[: TRAINING - 1], series[1:TRAINING])
            with warnings.catch_warnings(record=True) as reports:
                warnings.simplefilter("always", DivergenceWarning)
                outcomes.append(0 if stays(model, series) else 1 if reports else 2)
        row(name, *np.bincount(outcomes, minlength=3).tolist())


def run() -> None:
    if DATA.is_dir():
        columns = "Tuned, median", "worst", "Forms", "Seconds", "Untuned, worst", "The mean"
        table(f"RMS error of a simulation, {SEEDS} seeds", "Test", *columns)
        for name in RECORDS:
            record(name)
    free_runs()
