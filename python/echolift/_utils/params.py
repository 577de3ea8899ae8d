"""Checks of parameters. Each error names the parameter and its value."""

import math
import numbers
import secrets
from collections.abc import Collection
from typing import Any

import numpy as np

from .runtime import TooLargeError
from .typing import Seed

LONGEST_HORIZON = 10_000_000
SEED_LIMIT = 2**31

# The concrete types come first, as they are far quicker to test for.
_INTEGERS, _REALS = (int, numbers.Integral), (float, int, numbers.Real)


def check_int(name: str, value: object, *, at_least: int = 0, at_most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, _INTEGERS) or int(value) < at_least:
        raise ValueError(f"{name} must be an integer of at least {at_least}; got {name}={value!r}")
    if at_most is not None and int(value) > at_most:
        raise ValueError(f"{name} must be at most {at_most:,}; got {name}={value!r}")
    if int(value) >= 2**63 and name != "random_state":
        raise ValueError(f"{name} is too large; got {name}={value!r}")
    return int(value)


def check_real(
    name: str,
    value: object,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> float:
    real = isinstance(value, _REALS) and not isinstance(value, bool)
    number = float(value) if real else math.nan  # type: ignore[arg-type]
    if (
        math.isfinite(number)
        and (above is None or number > above)
        and (at_least is None or number >= at_least)
        and (below is None or number < below)
        and (at_most is None or number <= at_most)
    ):
        return number
    bounds = {"above": above, "at least": at_least, "below": below, "at most": at_most}
    limits = " and".join(f" {word} {bound}" for word, bound in bounds.items() if bound is not None)
    raise ValueError(f"{name} must be a finite number{limits}; got {name}={value!r}")


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}; got {name}={value!r}")
    return value


def check_bool(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {name}={value!r}")
    return bool(value)


def check_dtype(value: Any) -> np.dtype[Any]:
    for name, kind in ("float64", np.float64), ("float32", np.float32):
        if value in (name, kind):
            return np.dtype(name)
    raise ValueError(f"dtype must be 'float64' or 'float32'; got dtype={value!r}")


def as_seed(random_state: Seed) -> int:
    """Return the number given, or a draw from the generator given, or else fresh entropy."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(16), "little")
    if random_state is None:
        return secrets.randbits(128)
    return check_int("random_state", random_state)


def make_rng(random_state: Seed) -> np.random.Generator:
    """Return a new generator, seeded by a number or by a draw from the one given."""
    return np.random.default_rng(as_seed(random_state))


def draw_seed(rng: np.random.Generator) -> int:
    """Return a seed for a part of a model."""
    return int(rng.integers(SEED_LIMIT))


def check_horizon(horizon: Any) -> int:
    """Return the number of steps to forecast, which has a stated limit."""
    if (steps := check_int("horizon", horizon, at_least=1)) > LONGEST_HORIZON:
        raise TooLargeError(f"horizon={steps} is past the limit of {LONGEST_HORIZON:,} steps")
    return steps
