"""The parts that a model has by default."""

from collections.abc import Callable
from typing import Any

from ..expansions.reservoir import Reservoir
from ..readouts.ridge import Ridge


def with_default_parts(
    model: Any, params: dict[str, Any], reservoir: Callable[[], Any] = Reservoir
) -> dict[str, Any]:
    """Return `params`, with a default part added wherever they reach into one that is None."""
    for name, default in (("reservoir", reservoir), ("readout", Ridge)):
        nested = any(key.startswith(f"{name}__") for key in params)
        if nested and params.get(name, getattr(model, name, False)) is None:
            params = {**params, name: default()}
    return params
