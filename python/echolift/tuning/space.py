"""Search spaces: the default one, and the forms in which users write theirs."""

import inspect
import math
import numbers
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from .._utils.params import check_real
from ..expansions.reservoir.estimator import OVERRIDDEN_BY

# The scales of a reservoir's matrices, each with the parameter that leaves it without effect.
_SCALES = ("spectral_radius", "input_scaling", "bias_scaling")
_OVERRIDDEN_BY = {name: OVERRIDDEN_BY[name] for name in _SCALES}


def _own_value(params: Mapping[str, Any], name: str) -> Any:
    owner, _, setting = name.rpartition("__")
    if setting == "input_scaling" and params[name] is None:
        return getattr(params.get(owner), "usual_input_scaling", None)
    return params[name]


def default_space(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return ranges for those of a model's deep parameters that matter most in a reservoir."""
    space: dict[str, Any] = {}
    for name in params:
        (owner, _, setting), value = name.rpartition("__"), _own_value(params, name)
        overridden = params.get(f"{owner}__{_OVERRIDDEN_BY.get(setting)}") is not None
        if not owner.startswith("reservoir") or overridden or not isinstance(value, numbers.Real):
            continue
        if setting not in ("leak_rate", "proximity", *_OVERRIDDEN_BY):
            continue
        # The search replaces these values, so no trial would report a mistake in one.
        limits = {"above": 0, "at_most": 1} if setting not in _OVERRIDDEN_BY else {"at_least": 0}
        own = check_real(name, value, **limits)
        # Each range holds the model's own value. The input's is relative, as its units are unknown.
        ranges = {
            "spectral_radius": (min(own, 0.1), max(own, 1.5)),
            "leak_rate": (min(own, 0.01), 1.0, "log"),
            "proximity": (min(own, 0.01), 1.0, "log"),
            "input_scaling": (own / 30, own * 10, "log") if own else None,
            "bias_scaling": (0.0, max(own, 1.5)),
        }
        if ranges[setting]:
            space[name] = ranges[setting]
    return space


class Space:
    """Optuna's distributions for a model's parameters."""

    def __init__(self, space: Mapping[str, Any], model: Any, optuna: Any, sampler: Any) -> None:
        params = model.get_params()
        self._kinds = optuna.distributions
        # Optuna sees only positions in lists that are not all plain, unless the user names values.
        naming = optuna.samplers.GridSampler, optuna.samplers.PartialFixedSampler
        self._by_value = isinstance(sampler, naming)
        self._choices: dict[str, list[Any]] = {}
        self.distributions: dict[str, Any] = {}
        self.start: dict[str, Any] = {}  # the model's own values, where the space holds them
        for name, spec in space.items():
            if name not in params:
                like = [known for known in params if known.endswith(f"__{name}")]
                hint = f"did you mean {like[0]!r}?" if like else "see its get_params()"
                raise ValueError(
                    f"space names {name!r}, which is no parameter of {type(model).__name__}; {hint}"
                )
            owner, _, setting = name.rpartition("__")
            counts = _takes_integers(params[owner] if owner else model, setting, params[name], spec)
            self._add(name, spec, _own_value(params, name), counts)

    def _add(self, name: str, spec: Any, own: Any, counts: bool) -> None:
        if isinstance(spec, self._kinds.CategoricalDistribution):
            spec = list(spec.choices)
        if isinstance(spec, list | range | np.ndarray) and len(spec):
            values = spec.tolist() if hasattr(spec, "tolist") else spec
            values = seen = [v.item() if isinstance(v, np.generic) else v for v in values]
            plain = all(type(value) in (bool, int, float, str, type(None)) for value in values)
            if not self._by_value and (not plain or len(set(values)) < len(values)):
                self._choices[name], seen = values, list(range(len(values)))
            self.distributions[name] = self._kinds.CategoricalDistribution(seen)
            if same := [i for i, value in enumerate(values) if repr(value) == repr(own)]:
                self.start[name] = seen[same[0]]
            return
        if not isinstance(spec, self._kinds.BaseDistribution):
            spec = self._interval(name, spec, counts)
        self.distributions[name] = spec
        if (
            isinstance(own, numbers.Real)
            and spec.low <= own <= spec.high
            and not (spec.step and (own - spec.low) % spec.step)
        ):
            self.start[name] = own

    def _interval(self, name: str, spec: Any, counts: bool) -> Any:
        label = f"space[{name!r}]"
        is_range = isinstance(spec, tuple) and len(spec) > 1 and spec[2:] in [(), ("log",)]
        if not is_range or isinstance(spec[0], str | bool):
            raise ValueError(
                f"{label} must be (low, high), (low, high, 'log'), a list of choices or an Optuna "
                f"distribution; got {spec!r}"
            )
        log = len(spec) == 3
        low = check_real(f"{label}[0]", spec[0], above=0 if log else None)
        high = check_real(f"{label}[1]", spec[1], at_least=low)
        if counts:
            if np.ceil(low) > high:
                raise ValueError(f"{label} holds no whole number; got {spec!r}")
            return self._kinds.IntDistribution(int(np.ceil(low)), int(high), log=log)
        return self._kinds.FloatDistribution(low, high, log=log)

    def first_trials(self, most: int) -> list[dict[str, Any]]:
        """Return the `start`, or all the points with it first if they are no more than `most`.

        A sampler draws with replacement, and may never reach a point of even a tiny space.
        """
        values: list[Sequence[Any]] = []
        for kind in self.distributions.values():
            if isinstance(kind, self._kinds.FloatDistribution):
                return [self.start]
            whole = isinstance(kind, self._kinds.IntDistribution)
            values.append(range(kind.low, kind.high + 1, kind.step) if whole else kind.choices)
        if math.prod(len(own[: most + 1]) for own in values) > most:
            return [self.start]
        points = [dict(zip(self.distributions, own, strict=True)) for own in product(*values)]
        return sorted(points, key=lambda point: point | self.start != point)

    def suggest(self, trial: Any) -> dict[str, Any]:
        """Return the parameters that the sampler draws for a trial."""
        found = {}
        for name, kind in self.distributions.items():
            if isinstance(kind, self._kinds.CategoricalDistribution):
                drawn = trial.suggest_categorical(name, kind.choices)
            else:
                whole = isinstance(kind, self._kinds.IntDistribution)
                suggest = trial.suggest_int if whole else trial.suggest_float
                drawn = suggest(name, kind.low, kind.high, step=kind.step, log=kind.log)
            found[name] = self._choices[name][drawn] if name in self._choices else drawn
        return found


def _takes_integers(part: Any, setting: str, own: Any, spec: Any) -> bool:
    # The bounds cannot tell: (0, 2) is a natural way to write a range of spectral radii.
    parameter = inspect.signature(type(part)).parameters.get(setting)
    if parameter is None or parameter.annotation is parameter.empty:
        # An outside part may declare nothing. Then whole bounds count, unless its value is a float.
        bounds = spec[:2] if isinstance(spec, tuple) else ()
        whole = all(isinstance(bound, numbers.Integral) for bound in bounds)
        return whole and (own is None or isinstance(own, numbers.Integral))
    declared = str(parameter.annotation)
    return "int" in declared and "float" not in declared
