"""Chaotic maps, a delay equation and the NARMA task. Rows are time.

Without a `random_state`, a chaotic series is always the same one; a seed moves its start.
"""

import numpy as np

from .._core import series as core
from .._utils.docstrings import USUAL, documented_like
from .._utils.params import check_choice, check_int, check_real, draw_seed, make_rng
from .._utils.runtime import require_memory
from .._utils.typing import Array, Seed


def _rows(n_steps: int, discard: int, *columns: int) -> Array:
    total = check_int("n_steps", n_steps, at_least=1) + check_int("discard", discard)
    require_memory(8 * total * max(columns, default=2), f"n_steps={n_steps:,}", "ask for fewer")
    return np.empty((total, *columns))


def _start(point: list[float], spread: float, random_state: Seed) -> Array:
    if random_state is None:
        return np.array(point)
    return point + make_rng(random_state).uniform(-spread, spread, len(point))


def _bounded(rows: Array, **parameters: float) -> Array:
    if not np.isfinite(rows[-1]).all():
        raise ValueError(f"the series diverges with {parameters}")
    return rows


def mackey_glass(
    n_steps: int,
    *,
    tau: float = 17,
    method: str = "trapezoid",
    discard: int = 1000,
    random_state: Seed = None,
) -> Array:
    """Return the Mackey-Glass series, with one row per time unit.

        dx/dt = 0.2 x(t-tau) / (1 + x(t-tau)^10) - 0.1 x

    Parameters
    ----------
    n_steps : int
        The number of rows to return.
    tau : float, default=17
        The delay, which is rounded to the integration step of 0.1.
    method : {"trapezoid", "euler"}, default="trapezoid"
        The integration rule. "euler" is the coarser one of Jaeger's 2001 report.
    discard : int, default=1000
        The number of first rows to drop, while the orbit settles on its attractor.
    random_state : int, Generator, RandomState or None, default=None
        Moves the starting point. None always gives the same series.

    Returns
    -------
    series : ndarray of shape (n_steps, 1)
        The values of x.
    """
    delay = round(10 * check_real("tau", tau, at_least=0.1, at_most=1e5))
    euler = check_choice("method", method, ["trapezoid", "euler"]) == "euler"
    out = _rows(n_steps, discard, 1)
    core.mackey_glass(
        np.repeat(_start([1.2], 0.15, random_state), delay + 1), 10, euler, out[:, 0], None
    )
    return out[discard:]


@documented_like(mackey_glass)
def henon(
    n_steps: int, *, a: float = 1.4, b: float = 0.3, discard: int = 100, random_state: Seed = None
) -> Array:
    """Return an orbit of the Hénon map, `x, y = 1 - a x^2 + y, b x`.

    Parameters
    ----------
    a : float, default=1.4
        The strength of the fold.
    b : float, default=0.3
        The factor by which a step shrinks areas.
    discard : int, default=100
        The number of first rows to drop, while the orbit settles on its attractor.

    Returns
    -------
    series : ndarray of shape (n_steps, 2)
        The columns are x and y.
    """
    out = _rows(n_steps, discard, 2)
    out[0] = _start([0.0, 0.0], 0.1, random_state)
    core.henon(check_real("a", a), check_real("b", b), out, None)
    return _bounded(out[discard:], a=a, b=b)


@documented_like(USUAL)
def narma(n_steps: int, *, order: int = 10, random_state: Seed = None) -> tuple[Array, Array]:
    """Return the inputs and targets of the NARMA task, which needs memory and nonlinearity.

        y(t+1) = 0.3 y(t) + 0.05 y(t) (y(t) + ... + y(t-order+1)) + 1.5 u(t-order+1) u(t) + 0.1

    The rare inputs that would make it diverge are drawn again. Above order 10 it always would, so
    there the right-hand side passes through tanh.

    Parameters
    ----------
    n_steps : int
        The number of rows to return.
    order : int, default=10
        The number of past steps that a target depends on directly.

    Returns
    -------
    X : ndarray of shape (n_steps, 1)
        Row t is u(t), uniform on (0, 0.5).
    y : ndarray of shape (n_steps,)
        Row t is y(t+1).
    """
    u, y = _rows(n_steps, 0), _rows(n_steps, 0)
    core.narma(check_int("order", order, at_least=1), draw_seed(make_rng(random_state)), u, y, None)
    return u[:, None], y
