"""RBF networks and extreme learning machines: speed, memory and accuracy."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets as tables
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from echolift import RLS, ELMClassifier, ELMRegressor, RBFClassifier, RBFRegressor, datasets

from ..measure import DATA, best_times, cost_of, in_fresh_process, row, table

FOLDS = KFold(5, shuffle=True, random_state=0)


def smooth_rows(n: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 16))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.1, n)


def speed() -> None:
    X, y = smooth_rows(200_000)
    model = RBFRegressor(centers=X[:256], width=4.0, standardize=False).fit(X[:5000], y[:5000])
    w, c = model.readout_.coef_, model.readout_.intercept_

    def peer() -> Any:
        return rbf_kernel(X, X[:256], gamma=1 / 32) @ w + c

    np.testing.assert_allclose(model.predict(X), peer(), atol=1e-8)
    times = best_times({"ours": partial(model.predict, X), "peer": peer})
    table("RBF predict", "work", "echolift s", "rbf_kernel s", "ratio", "target")
    row("200,000 x 16, 256 centres", *times.values(), times["peer"] / times["ours"], 5)


def large_fit(Model: Any) -> tuple[float, float]:
    return cost_of(partial(Model(1000, random_state=0).fit, *smooth_rows(2_000_000)))


def memory() -> None:
    table("Fit on 2,000,000 x 16 with 1000 units", "model", "s", "MB beyond the data", "target")
    for Model in (RBFRegressor, ELMRegressor):
        row(Model.__name__, *in_fresh_process(large_fit, Model), "under 300")


def moon_errors(distance: float, width: float, seed: int) -> int:
    X, y = datasets.double_moon(3000, distance=distance, random_state=seed)
    model = RBFClassifier(20, width=width, readout=RLS(), standardize=False, random_state=seed)
    return int((model.fit(X[:1000], y[:1000]).predict(X[1000:]) != y[1000:]).sum())


def sinc_error(seed: int) -> float:
    rng = np.random.default_rng(seed)
    X, new = rng.uniform(-10, 10, (2, 5000, 1))
    y = np.sinc(X[:, 0] / np.pi) + rng.uniform(-0.2, 0.2, 5000)
    model = ELMRegressor(20, activation="sigmoid", random_state=seed).fit(X, y)
    return float(np.sqrt(np.mean((model.predict(new) - np.sinc(new[:, 0] / np.pi)) ** 2)))


def accuracy() -> None:
    table("Accuracy", "work", "measure", "mean", "worst", "target")
    for distance, width, target in ((-5, 2.6, 1.2), (-6, 2.4, 9.4)):
        errors = [moon_errors(distance, width, seed) for seed in range(20)]
        work = f"double moon at {distance}, 20 centres, RLS"
        row(work, "errors in 2000", np.mean(errors), max(errors), target)
    misses = [sinc_error(seed) for seed in range(20)]
    row("sinc, 20 sigmoid units", "RMSE", np.mean(misses), max(misses), 0.0073)
    if not DATA.is_dir():
        return
    train, test = (np.loadtxt(DATA / f"pendigits.{e}", delimiter=",") for e in ("tra", "tes"))
    fits = (RBFClassifier(500, random_state=s).fit(train[:, :-1], train[:, -1]) for s in range(5))
    scores = [fit.score(test[:, :-1], test[:, -1]) for fit in fits]
    row("pendigits, 500 centres", "test accuracy", np.mean(scores), min(scores), 0.975)
    mixes = np.loadtxt(DATA / "concrete.csv", delimiter=";", skiprows=1)
    models = (RBFRegressor(300, random_state=seed) for seed in range(5))
    scores = [cross_val_score(m, mixes[:, :-1], mixes[:, -1], cv=FOLDS).mean() for m in models]
    row("concrete, 300 centres", "R-squared", np.mean(scores), min(scores), 0.85)


def small_tables() -> Iterator[tuple[str, bool, tuple[Any, Any]]]:
    for name in ("iris", "wine", "breast_cancer", "digits"):
        yield name.replace("_", " "), True, getattr(tables, f"load_{name}")(return_X_y=True)
    yield "noisy spirals", True, datasets.two_spirals(600, noise=0.1, random_state=0)
    yield "diabetes", False, tables.load_diabetes(return_X_y=True)
    for number, noise in ((1, 1), (2, 100), (3, 0.1)):
        make = getattr(tables, f"make_friedman{number}")
        yield f"Friedman {number}", False, make(400, noise=noise, random_state=0)


def defaults() -> None:
    table("Defaults on small raw tables", "table", "measure", "RBF", "ELM", "SVC or SVR")
    svr = TransformedTargetRegressor(SVR(), transformer=StandardScaler())
    for name, labels, data in small_tables():
        kinds = (RBFClassifier, ELMClassifier) if labels else (RBFRegressor, ELMRegressor)
        models = [kind(random_state=0) for kind in kinds]
        models.append(make_pipeline(StandardScaler(), SVC() if labels else svr))
        scores = (cross_val_score(model, *data, cv=FOLDS).mean() for model in models)
        row(name, "accuracy" if labels else "R-squared", *scores)


def large_tables() -> Iterator[tuple[str, int, Any, Any]]:
    """Yield each table with the number of its first rows that are for training."""
    digits = np.vstack([np.loadtxt(DATA / f"pendigits.{e}", delimiter=",") for e in ("tra", "tes")])
    yield "pendigits", 7494, digits[:, :-1], digits[:, -1]
    air = pd.read_csv(DATA / "pollution.csv").dropna().sample(20_000, random_state=0)
    yield "Beijing wind direction", 15_000, air.drop(columns=["No", "cbwd"]).values, air["cbwd"]
    loads = pd.read_csv(DATA / "ETTh1.csv", parse_dates=["date"]).sample(frac=1, random_state=0)
    yield "ETTh1 month", 13_000, loads.drop(columns="date").values, loads["date"].dt.month


def large() -> None:
    names = ["RBF", "ELM", "SVC"]
    title = "Defaults on large tables: accuracy, and seconds to fit and predict; medians of 5 seeds"
    table(title, "table", "training rows", *names, *(f"{name}, s" for name in names))
    for name, n, X, labels in large_tables():
        y, runs = np.asarray(labels), np.empty((5, 2, 3))
        for seed, run in enumerate(runs):
            models = [kind(random_state=seed) for kind in (RBFClassifier, ELMClassifier)]
            for i, model in enumerate([*models, make_pipeline(StandardScaler(), SVC())]):
                start = time.perf_counter()
                run[:, i] = model.fit(X[:n], y[:n]).score(X[n:], y[n:]), time.perf_counter() - start
        scores, seconds = np.median(runs, axis=0)
        row(name, f"{n:,}", *(f"{score:.4f}" for score in scores), *seconds)


def run() -> None:
    speed()
    accuracy()
    defaults()
    if DATA.is_dir():
        large()
    memory()
