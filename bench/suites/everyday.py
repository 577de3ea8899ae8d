"""Echo state networks at the sizes that people run every day, beside peers."""

import subprocess
import sys
from functools import partial

import numpy as np
import sklearn.linear_model

import echolift
from bench.measure import best_times, row, table
from bench.networks import LIBRARIES, Design, Echolift, one_step_task
from bench.suites.esn import fit, fit_against_syrk, generate, predict

SIZES = (100, 500), (100, 2000), (300, 5000), (1000, 10_000)


def ratio(work: str, first: object, second: object, repeats: int = 3) -> None:
    assert callable(first) and callable(second)
    seconds = best_times({"first": first, "second": second}, repeats)
    row(work, seconds["first"] / seconds["second"])


def automatic_alpha() -> None:
    for units, steps in SIZES:
        given = partial(Echolift, Design(units), *one_step_task(steps))
        work = f"alpha='auto' over a given alpha, {units} units, {steps:,} steps"
        ratio(work, partial(given, alpha="auto"), given, 9)


def growth() -> None:
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(12_000, 10)), rng.normal(size=(12_000, 2000))
    many, few = (partial(echolift.Ridge(1.0).fit, X, y) for y in (Y, Y[:, :200].copy()))
    ratio("Ridge, 2,000 outputs over 200", many, few)
    ratio("the same over scikit-learn's", many, partial(sklearn.linear_model.Ridge().fit, X, Y))
    classes = rng.integers(500, size=5000)
    X = rng.normal(size=(500, 10))[classes] + 0.3 * rng.normal(size=(5000, 10))
    elm = (echolift.ELMClassifier(100, input_scaling=scale) for scale in ("auto", 1.0))
    ratio("ELM, 500 classes: over a given scale", *(partial(m.fit, X, classes) for m in elm))
    drawn = (echolift.Reservoir(units, random_state=0) for units in (50_000, 5000))
    ratio("drawing 50,000 units over 5,000", *(partial(r.fit, X[:1, :1]) for r in drawn), 2)


def start_up() -> None:
    def python(*arguments: str) -> object:
        return partial(subprocess.run, [sys.executable, *arguments], capture_output=True)

    work = "echolift --help over import sklearn.base"
    ratio(work, python("-m", "echolift", "--help"), python("-c", "import sklearn.base"))


def run() -> None:
    table("Everyday sizes: microseconds per step", "Work", *LIBRARIES, "Ratio")
    for units, steps in SIZES:
        fit(f"{units} units, {steps:,} steps", Design(units), steps)
    for units, steps in SIZES:
        predict(f"{units} units, {steps:,} steps", Design(units), steps)
    predict("300 units, 5,000 steps, bundled", Design(300, topology="bundled"), 5000)
    predict("1000 units, 64 inputs and 64 outputs", Design(1000), 20_000, 64)
    for design in Design(100), Design(1000), Design(1000, topology="bundled"):
        generate(design)
    table("Everyday sizes: ratios of times", "Work", "Ratio")
    fit_against_syrk(10_000)
    automatic_alpha()
    growth()
    start_up()
