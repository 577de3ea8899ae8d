"""Models that are made of parts, and the parts that they have by default."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from .._utils.estimator import Estimator
from ..expansions.reservoir import Reservoir
from ..readouts.ridge import Ridge

Model = TypeVar("Model", bound="Composite")


def with_default_parts(
    model: Any, params: dict[str, Any], reservoir: Callable[[], Any] = Reservoir
) -> dict[str, Any]:
    """Return `params`, with a default part added wherever they reach into one that is None."""
    for name, default in (("reservoir", reservoir), ("readout", Ridge)):
        nested = any(key.startswith(f"{name}__") for key in params)
        if nested and params.get(name, getattr(model, name, False)) is None:
            params = {**params, name: default()}
    return params


class Composite(Estimator):
    """A model whose `reservoir` or `readout` is a default one where it is None."""

    def set_params(self: Model, **params: Any) -> Model:
        """Set parameters; `reservoir__leak_rate` and the like also work on the default parts.

        Parameters
        ----------
        **params : dict
            The new values, by name. A part's parameter is named like `readout__alpha`.

        Returns
        -------
        self : object
            The estimator.
        """
        default = partial(self._default_reservoir, params)
        return super().set_params(**with_default_parts(self, params, default))

    def _default_reservoir(self, params: dict[str, Any]) -> Any:
        """Return the reservoir that `set_params` starts from, when it is given `params`."""
        return Reservoir()
