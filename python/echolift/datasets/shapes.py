"""Two classes in the plane that no line separates. Each function returns `X` and labels 0 and 1."""

import numpy as np

from .._utils.docstrings import USUAL, documented_like
from .._utils.params import check_int, check_real, make_rng
from .._utils.runtime import require_memory
from .._utils.typing import Array, Seed


def _check_size(n_samples: int) -> int:
    n = check_int("n_samples", n_samples, at_least=1)
    require_memory(64 * n, f"n_samples={n}", "ask for fewer")
    return n


def _jitter(X: Array, noise: float, random_state: Seed) -> Array:
    return X + make_rng(random_state).normal(0, check_real("noise", noise, at_least=0), X.shape)


@documented_like(USUAL)
def double_moon(
    n_samples: int = 1000,
    *,
    distance: float = 1.0,
    radius: float = 10.0,
    width: float = 6.0,
    random_state: Seed = None,
) -> tuple[Array, Array]:
    """Return two half rings that face each other, with the classes in turn.

    Class 0 is the upper half of a ring about the origin. Class 1 is its mirror image, moved right
    by `radius` and down by `distance`.

    Parameters
    ----------
    n_samples : int, default=1000
        The number of points, over both classes.
    distance : float, default=1.0
        The vertical gap between the halves. A negative one makes them interlock.
    radius : float, default=10.0
        The radius of the ring's centre line.
    width : float, default=6.0
        The ring's thickness.

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
        The points.
    y : ndarray of shape (n_samples,)
        Their labels, 0 or 1.
    """
    y = np.arange(_check_size(n_samples)) % 2
    distance = check_real("distance", distance)
    radius = check_real("radius", radius, above=0)
    width = check_real("width", width, at_least=0, at_most=2 * radius)
    rng = make_rng(random_state)
    r = rng.uniform(radius - width / 2, radius + width / 2, len(y))
    angle = rng.uniform(0, np.pi, len(y))
    across, up = r * np.cos(angle), r * np.sin(angle)
    return np.column_stack([across + radius * y, np.where(y, -up - distance, up)]), y


@documented_like(double_moon)
def two_spirals(
    n_samples: int = 194, *, noise: float = 0.0, random_state: Seed = None
) -> tuple[Array, Array]:
    """Return two spirals of three turns, from radius 6.5 in to 0.5, with the classes in turn.

    Parameters
    ----------
    n_samples : int, default=194
        The default is the classic benchmark of 97 points per spiral. 770 gives those and the 576
        points between them.
    noise : float, default=0.0
        The standard deviation of Gaussian noise on each coordinate.
    """
    n = _check_size(n_samples)
    y = np.arange(n) % 2
    step = np.linspace(0, 96, (n + 1) // 2).repeat(2)[:n]
    angle, r = step * np.pi / 16, (1 - 2 * y) * 6.5 * (104 - step) / 104
    return _jitter(np.column_stack([r * np.sin(angle), r * np.cos(angle)]), noise, random_state), y


@documented_like(two_spirals)
def xor(
    n_samples: int = 4, *, noise: float = 0.0, random_state: Seed = None
) -> tuple[Array, Array]:
    """Return the corners of the unit square in turn, labelled 1 where the coordinates differ.

    Parameters
    ----------
    n_samples : int, default=4
        The number of points, over both classes.
    """
    first, second = np.divmod(np.arange(_check_size(n_samples)) % 4, 2)
    return _jitter(np.column_stack([first, second]), noise, random_state), first ^ second
