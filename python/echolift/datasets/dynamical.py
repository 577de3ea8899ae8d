"""Chaotic maps and differential equations, and the NARMA task. Rows are time.

Without a `random_state`, a chaotic series is always the same one; a seed moves its start.
"""

import numpy as np
from scipy import fft

from .._core import series as core
from .._utils.docstrings import USUAL, documented_like
from .._utils.params import check_choice, check_int, check_real, make_rng
from .._utils.runtime import require_memory
from .._utils.seeds import first_seed
from .._utils.typing import Array, Seed

_FLOWS = ["lorenz", "roessler", "chen", "chua", "lorenz96"]  # in the order of kernels/series.hpp
_ORBIT = """
Parameters
----------
n_steps : int
    The number of rows to return.
dt : float
    The time between rows.
discard : int
    The number of first rows to drop, while the orbit settles on its attractor.
random_state : int, Generator, RandomState or None
    Moves the starting point. None always gives the same series.

Returns
-------
series : ndarray of shape (n_steps, 3)
    The columns are x, y and z.
"""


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


@documented_like(_ORBIT)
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
    tau : float, default=17
        The delay, which is rounded to the integration step of 0.1.
    method : {"trapezoid", "euler"}, default="trapezoid"
        The integration rule. "euler" is the coarser one of Jaeger's 2001 report.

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


@documented_like(_ORBIT)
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
    core.narma(check_int("order", order, at_least=1), first_seed(random_state), u, y, None)
    return u[:, None], y


def _orbit(
    flow: str, n_steps: int, dt: float, discard: int, start: Array, step: float, **constants: float
) -> Array:
    """Integrate by fourth-order Runge-Kutta, with equal steps of at most `step`."""
    values = [check_real(name, value) for name, value in constants.items()]
    dt = check_real("dt", dt, above=0, at_most=1000)
    out = _rows(n_steps, discard, len(start))
    out[0] = start
    substeps = int(np.ceil(dt / step))
    core.integrate(_FLOWS.index(flow), [*values, 0, 0, 0][:4], dt, substeps, out, None)
    return _bounded(out[discard:], **constants)


@documented_like(_ORBIT)
def lorenz(
    n_steps: int,
    *,
    dt: float = 0.02,
    sigma: float = 10.0,
    rho: float = 28.0,
    beta: float = 8 / 3,
    discard: int = 1000,
    random_state: Seed = None,
) -> Array:
    """Return an orbit of the Lorenz-63 system.

    The solver is fourth-order Runge-Kutta with equal steps of at most 0.005.

    Parameters
    ----------
    sigma : float, default=10.0
        The constant in dx/dt = sigma (y - x).
    rho : float, default=28.0
        The constant in dy/dt = x (rho - z) - y.
    beta : float, default=8 / 3
        The constant in dz/dt = x y - beta z.
    """
    start = _start([1.0, 1.0, 20.0], 5, random_state)
    return _orbit("lorenz", n_steps, dt, discard, start, 0.005, sigma=sigma, rho=rho, beta=beta)


@documented_like(_ORBIT)
def roessler(
    n_steps: int,
    *,
    dt: float = 0.15,
    a: float = 0.2,
    b: float = 0.2,
    c: float = 5.7,
    discard: int = 1000,
    random_state: Seed = None,
) -> Array:
    """Return an orbit of the Rössler system, whose largest Lyapunov exponent is about 0.071.

        dx/dt = -y - z,  dy/dt = x + a y,  dz/dt = b + z (x - c)

    Parameters
    ----------
    a, b, c : float
        A constant of the equations.
    """
    start = _start([1.0] * 3, 0.5, random_state) * [1, -5, 0.1]
    return _orbit("roessler", n_steps, dt, discard, start, 0.03, a=a, b=b, c=c)


@documented_like(_ORBIT)
def chen(
    n_steps: int,
    *,
    dt: float = 0.015,
    a: float = 35.0,
    b: float = 3.0,
    c: float = 28.0,
    discard: int = 1000,
    random_state: Seed = None,
) -> Array:
    """Return an orbit of the Chen system, whose largest Lyapunov exponent is about 2.03.

        dx/dt = a (y - x),  dy/dt = (c - a) x - x z + c y,  dz/dt = x y - b z

    Parameters
    ----------
    a, b, c : float
        A constant of the equations.
    """
    start = _start([-3.0, 2.0, 20.0], 2, random_state)
    return _orbit("chen", n_steps, dt, discard, start, 0.003, a=a, b=b, c=c)


@documented_like(_ORBIT)
def chua(
    n_steps: int,
    *,
    dt: float = 0.04,
    alpha: float = 15.6,
    beta: float = 28.0,
    m0: float = -8 / 7,
    m1: float = -5 / 7,
    discard: int = 1000,
    random_state: Seed = None,
) -> Array:
    """Return an orbit of Chua's circuit, whose largest Lyapunov exponent is about 0.43.

        dx/dt = alpha (y - x - g(x)),  dy/dt = x - y + z,  dz/dt = -beta y

    Parameters
    ----------
    alpha, beta : float
        A constant of the equations.
    m0 : float, default=-8 / 7
        The slope of g between -1 and 1.
    m1 : float, default=-5 / 7
        The slope of g beyond that.
    """
    start = _start([0.7, 0.0, 0.0], 0.05, random_state)
    return _orbit("chua", n_steps, dt, discard, start, 0.008, alpha=alpha, beta=beta, m0=m0, m1=m1)


@documented_like(_ORBIT)
def lorenz96(
    n_steps: int,
    *,
    dt: float = 0.03,
    n_sites: int = 10,
    forcing: float = 8.0,
    discard: int = 1000,
    random_state: Seed = None,
) -> Array:
    """Return an orbit of the Lorenz-96 ring. At 10 sites, its largest Lyapunov exponent is 1.17.

        dx[i]/dt = (x[i+1] - x[i-2]) x[i-1] - x[i] + forcing

    Parameters
    ----------
    n_sites : int, default=10
        The number of sites, at least 4.
    forcing : float, default=8.0
        The constant drive.

    Returns
    -------
    series : ndarray of shape (n_steps, n_sites)
        One column per site.
    """
    n_sites = check_int("n_sites", n_sites, at_least=4, at_most=10**6)
    start = _start(np.sin(np.arange(n_sites) ** 2).tolist(), 1, random_state)
    return _orbit("lorenz96", n_steps, dt, discard, start, 0.006, forcing=forcing)


@documented_like(lorenz96)
def kuramoto_sivashinsky(
    n_steps: int,
    *,
    dt: float = 0.25,
    length: float = 100.0,
    n_sites: int = 128,
    discard: int = 1000,
    random_state: Seed = None,
) -> Array:
    """Return a solution of the Kuramoto-Sivashinsky equation on a ring.

        du/dt = -u u_x - u_xx - u_xxxx

    The solver is spectral ETDRK4 (Kassam and Trefethen, 2005), with equal steps of at most 0.25.
    The largest Lyapunov exponent is about 0.09 at the default length.

    Parameters
    ----------
    dt : float, default=0.25
        The time between rows.
    length : float, default=100.0
        The length of the ring. It is chaotic from about 22.
    n_sites : int, default=128
        The number of evenly spaced points. Take at least one per unit of length.
    """
    dt, length = check_real("dt", dt, above=0, at_most=1000), check_real("length", length, above=0)
    n = check_int("n_sites", n_sites, at_least=4)
    out, substeps = _rows(n_steps, discard, n), int(np.ceil(dt / 0.25))
    h, k = dt / substeps, 2 * np.pi / length * np.arange(n // 2 + 1)
    linear = h * (k**2 - k**4)
    # The weights are means round a circle, as their formulas cancel where `linear` is near zero.
    z = linear[:, None] + np.exp(1j * np.pi * (np.arange(16) + 0.5) / 16)
    half, first, middle, last = h * np.real(
        [
            np.expm1(z / 2) / z,
            (-4 - z + np.exp(z) * (4 - 3 * z + z**2)) / z**3,
            (2 + z + np.exp(z) * (z - 2)) / z**3,
            (-4 - 3 * z - z**2 + np.exp(z) * (4 - z)) / z**3,
        ]
    ).mean(axis=2)
    whole_decay, decay, slope = np.exp(linear), np.exp(linear / 2), -0.5j * k

    def advection(modes: Array) -> Array:
        return slope * fft.rfft(fft.irfft(modes, n) ** 2)

    start = make_rng(0 if random_state is None else random_state).normal(0, 0.5, n)
    v = fft.rfft(start - start.mean())
    with np.errstate(over="ignore", invalid="ignore"):
        for row in out:
            row[:] = fft.irfft(v, n)
            for _ in range(substeps):
                at_v = advection(v)
                at_a = advection(a := decay * v + half * at_v)
                at_b = advection(decay * v + half * at_a)
                at_c = advection(decay * a + half * (2 * at_b - at_v))
                v = whole_decay * v + first * at_v + 2 * middle * (at_a + at_b) + last * at_c
    return _bounded(out[discard:], length=length, n_sites=n)
