"""The optimisers: descent in C++, and SciPy's line-search methods on the C++ gradient."""

import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator, eigsh

from .._core.numerics import Objective
from .._utils.estimator import Saveable
from .._utils.params import check_bool, check_choice, check_int, check_real
from .._utils.runtime import Progress, one_blas_thread
from .._utils.typing import Array, Report

DESCENT_SOLVERS = ("adam", "sgd")
SCIPY_SOLVERS = {"lbfgs": "L-BFGS-B", "cg": "CG", "newton-cg": "Newton-CG"}


def _count(name: str, value: object, at_least: int) -> int:
    """Check an integer, and cap it where no run could tell, so that it fits compiled code."""
    return min(check_int(name, value, at_least=at_least), 2**40)


def check_settings(model: Any, n_rows: int) -> dict[str, Any]:
    """Return a model's training parameters, checked, under the names of C++'s DescentSettings."""
    solver = check_choice("solver", model.solver, (*DESCENT_SOLVERS, *SCIPY_SOLVERS))
    schedule = check_choice(
        "learning_rate", model.learning_rate, ("constant", "inverse", "adaptive")
    )
    if (scaling := model.rate_scaling) is not None:
        check_choice("rate_scaling", scaling, ("fan_in", "hessian"))
    if scaling == "hessian" and solver != "sgd":
        raise ValueError(f"rate_scaling='hessian' needs solver='sgd'; got solver={solver!r}")
    if model.dropout and solver in SCIPY_SOLVERS:
        raise ValueError(
            f"dropout={model.dropout!r} needs solver='adam' or 'sgd', since a line search must see "
            f"one fixed function; got solver={solver!r}"
        )
    if isinstance(model.batch_size, str):
        whole = check_choice("batch_size", model.batch_size, ("auto", "full")) == "full"
        batch_size = n_rows if whole else 200
    else:
        batch_size = _count("batch_size", model.batch_size, 1)
    if isinstance(model.average, bool | np.bool_):
        average_from = 0 if model.average else -1
    else:
        average_from = _count("average", model.average, 1) - 1
    decay_steps = check_real("decay_steps", model.decay_steps, above=0)
    damping = check_real("damping", model.damping, above=0)
    sign_ramp = _count("sign_ramp", model.sign_ramp, 0)
    return {
        "adam": solver == "adam",
        "rate": check_real("learning_rate_init", model.learning_rate_init, above=0),
        "decay_steps": decay_steps if schedule == "inverse" else 0.0,
        "adaptive": schedule == "adaptive",
        "by_fan_in": scaling == "fan_in",
        "damping": damping if scaling == "hessian" else 0.0,
        "momentum": check_real("momentum", model.momentum, at_least=0, below=1),
        "nesterov": check_bool("nesterovs_momentum", model.nesterovs_momentum),
        "beta_1": check_real("beta_1", model.beta_1, at_least=0, below=1),
        "beta_2": check_real("beta_2", model.beta_2, at_least=0, below=1),
        "epsilon": check_real("epsilon", model.epsilon, above=0),
        "batch_size": batch_size,
        "shuffle": check_bool("shuffle", model.shuffle),
        "max_epochs": _count("max_iter", model.max_iter, 1),
        "average_from": average_from,
        "sign_ramp": sign_ramp if model.loss == "sign_weighted" else 0,
        "tol": check_real("tol", model.tol, at_least=0),
        "patience": _count("n_iter_no_change", model.n_iter_no_change, 1),
    }


@dataclass(frozen=True)
class DescentMemory(Saveable):
    """What descent needs, beside the model's weights, to go on where it stopped."""

    _shapes = {"moments": (2, "n"), "iterate": ("n",)}

    adam: bool
    moments: Array
    iterate: Array | None = None
    """The last step's weights, while the model's own are an average."""
    epochs: int = 0
    steps: int = 0
    averaged: int = 0

    def _check_state(self) -> None:
        for name in ("epochs", "steps", "averaged"):
            check_int(name, getattr(self, name))


@dataclass
class Outcome:
    """How one run of an optimiser ended."""

    weights: Array
    converged: bool = False
    diverged: bool = False
    final_loss: float = 0.0
    losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)
    memory: DescentMemory | None = None
    remark: str = ""


def descend(
    objective: Objective,
    validation: Objective | None,
    weights: Array,
    memory: DescentMemory | None,
    settings: dict[str, Any],
    report: Report,
) -> Outcome:
    """Run the epochs on copies of the weights and of `memory`."""
    if memory is None or memory.adam != settings["adam"]:
        epochs = memory.epochs if memory else 0
        memory = DescentMemory(settings["adam"], np.zeros((2, len(weights))), epochs=epochs)
    ending, state = objective.descend(validation, weights, memory, settings, report)
    return Outcome(*ending, DescentMemory(memory.adam, *state))


def search_lines(
    objective: Objective,
    validation: Objective | None,
    weights: Array,
    solver: str,
    settings: dict[str, Any],
    progress: Progress,
) -> Outcome:
    """Minimise with SciPy. An iteration counts as an epoch."""
    outcome = Outcome(weights)
    tol, limit, ramp = settings["tol"], settings["max_epochs"], settings["sign_ramp"]
    best, stalled = np.inf, 0

    def record(intermediate_result: Any) -> None:
        nonlocal best, stalled
        outcome.losses.append(float(intermediate_result.fun))
        progress.advance(len(objective.examples.inputs))
        if validation is None:
            return
        loss = validation.value(intermediate_result.x)
        outcome.validation_losses.append(loss)
        stalled = 0 if loss < best - tol else stalled + 1
        if loss < best:
            best, outcome.weights = loss, intermediate_result.x.copy()
        if stalled > settings["patience"]:
            raise StopIteration

    # A line search needs a fixed function, so gamma rises in stages.
    stages = [(gamma, min(ramp, limit - 1) // 3) for gamma in (0.1, 0.4, 0.7)] + [(1.0, limit)]
    for gamma, iterations in stages:
        if not iterations:
            continue
        stage = objective.replace(gamma=gamma)
        options = {"maxiter": min(iterations, limit - len(outcome.losses))}
        options["xtol" if solver == "newton-cg" else "gtol"] = tol
        if solver == "lbfgs":
            # Its second test, on the fall of the loss, must not cut a tight tol short.
            options |= {"maxfun": sys.maxsize, "ftol": min(tol * tol, 1e-9)}
        # An overflow in a trial step only makes the search take a shorter one.
        with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
            result = minimize(  # type: ignore[call-overload]
                stage.value_and_gradient,
                weights,
                method=SCIPY_SOLVERS[solver],
                jac=True,
                hessp=stage.hessian_product if solver == "newton-cg" else None,
                callback=record,
                options=options,
            )
        if np.isfinite(result.x).all() and np.isfinite(result.fun):
            weights = result.x

    if best == np.inf:
        outcome.weights = weights
    outcome.converged = bool(result.success) or stalled > settings["patience"]
    outcome.remark = "" if result.status == 1 else str(result.message)
    outcome.final_loss = objective.replace(alpha=0.0).value(outcome.weights)
    return outcome


def largest_curvature(objective: Objective, weights: Array) -> float:
    """Return the largest eigenvalue of the Hessian, by Lanczos iteration on its products."""
    n = len(weights)
    start = np.random.default_rng(0).normal(size=n)
    first = objective.hessian_product(weights, start)
    if not np.isfinite(first).all():
        raise ValueError("the curvature overflows: X or y holds values that are too large")
    if not first.any():
        return 0.0
    hessian = LinearOperator(
        (n, n), matvec=lambda v: objective.hessian_product(weights, v), dtype=np.float64
    )
    with one_blas_thread():
        return float(eigsh(hessian, 1, which="LA", v0=start, tol=1e-8)[0][0])
