"""Models that are made of parts, and the parts that they have by default."""

from typing import Any, TypeVar

from .._utils.estimator import Estimator
from ..expansions.reservoir import Reservoir
from ..readouts.ridge import Ridge

Model = TypeVar("Model", bound="Composite")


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
        for name in ("reservoir", "readout"):
            nested = any(key.startswith(f"{name}__") for key in params)
            if nested and params.get(name, getattr(self, name, False)) is None:
                params[name] = Ridge() if name == "readout" else self._default_reservoir(params)
        return super().set_params(**params)

    def _default_reservoir(self, params: dict[str, Any]) -> Any:
        """Return the reservoir that `set_params` starts from, when it is given `params`."""
        return Reservoir()
