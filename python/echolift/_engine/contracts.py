"""Checks of what a user's own part returns. Each error names the class and the method."""

from typing import Any

import numpy as np

from .._core import checks
from .._utils.typing import Array


class ContractError(TypeError, ValueError):
    """A part that does not do what `Expansion` or `Readout` requires."""


def name_of(part: object, method: str) -> str:
    return f"{type(part).__name__}.{method}"


def require_methods(part: object, role: str, *methods: str) -> None:
    for method in methods:
        if not callable(getattr(part, method, None)):
            raise ContractError(f"{name_of(part, method)} is missing, and {role} needs it")


def checked_result(values: Any, shape: tuple[int, ...], source: str) -> Array:
    """Return finite float64 `values` of this shape, in which -1 stands for any positive length."""
    try:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
        if values is None or array.dtype.kind not in "biufO":
            raise TypeError
        array = array.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        raise ContractError(f"{source} must return real numbers; got {values!r:.80}") from None
    fits = array.shape == shape or (
        array.ndim == len(shape)
        and all(n == m or (m < 0 < n) for n, m in zip(array.shape, shape, strict=True))
    )
    if not fits:
        wanted = str(shape).replace("-1", "n")
        raise ContractError(f"{source} returned the shape {array.shape}, but must return {wanted}")
    if not checks.all_finite(array) and not np.isfinite(array).all():
        raise ContractError(f"{source} returned NaN or infinity")
    return array
