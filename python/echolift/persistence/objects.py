"""The state of echolift's own objects, and the checks that a loaded one must pass."""

import dataclasses
import importlib
import inspect
import numbers
import re
from typing import Any

import numpy as np
from sklearn import config_context

from .._utils.estimator import SAVEABLE, Estimator, Saveable, check_state
from .codecs import is_sparse
from .migrations import LEARN_AGAIN, MIGRATIONS, RETIRED, VERSION, Record

_ROUTING = "_metadata_request"
_ROUTED_METHODS = ("fit", "partial_fit", "predict", "transform", "score")
# Other fitted arrays may hold labels, gaps or infinite scores.
_WEIGHTS = re.compile(r"(\w+_)?(coefs?|intercepts?|weights|bias|centers|widths)_|state_")


def _own_hook(cls: type, name: str) -> Any:
    """Return a pickling method if echolift defines it. scikit-learn's stamp their version."""
    hook = getattr(cls, name, None)
    return hook if getattr(hook, "__module__", "").startswith("echolift.") else None


def state_of(value: Saveable) -> dict[str, Any]:
    """Return the attributes to save."""
    hook = _own_hook(type(value), "__getstate__")
    state = hook(value) if hook else vars(value)
    state = {name: item for name, item in state.items() if name != "_sklearn_version"}
    if _ROUTING in state:  # which `set_fit_request` and the like have put there
        found = state[_ROUTING]
        methods = (method for method in _ROUTED_METHODS if hasattr(value, f"set_{method}_request"))
        state[_ROUTING] = {method: dict(getattr(found, method).requests) for method in methods}
    return state


def restore(name: str, state: dict[str, Any], version: int) -> Saveable | Record:
    """Build and check an object of the class called `name`, without calling its constructor.

    One of a class that has been retired since `version` stays a record, for its owner's migration.
    """
    for old in range(version, VERSION):
        if name in RETIRED.get(old, ()):
            return Record(name, state)
        name, state = MIGRATIONS[old](name, state)
        for key, item in state.items():
            if isinstance(item, Record):  # A migration may give an object new parts.
                state[key] = _restore_part(item, old + 1)
    learn_again = version < VERSION and state.pop(LEARN_AGAIN, False)
    if name not in SAVEABLE:
        # A class is known from the time that it is imported, which the package leaves until needed.
        package = importlib.import_module("echolift")
        for export in package.__all__:
            getattr(package, export)
    if name not in SAVEABLE:
        raise ValueError(f"the class {name!r} is unknown to this release of echolift")
    cls = SAVEABLE[name]
    if issubclass(cls, Estimator) or dataclasses.is_dataclass(cls):
        _add_defaults(cls, state)
    for key, item in state.items():
        if _WEIGHTS.fullmatch(key):
            _check_weights(key, item)

    value, routing = object.__new__(cls), state.pop(_ROUTING, {})
    if hook := _own_hook(cls, "__setstate__"):
        hook(value, state)
    else:
        for key in state:
            if key == "_shapes" or inspect.isfunction(getattr(cls, key, None)):
                raise ValueError(f"{key} is part of the class {name}, not an attribute")
        vars(value).update(state)
    for method in _ROUTED_METHODS:
        if method in routing:
            with config_context(enable_metadata_routing=True):
                getattr(value, f"set_{method}_request")(**routing[method])
    if learn_again:
        value.__echolift_learn_again__()  # type: ignore[attr-defined]
    # An object that is not an estimator has no unfitted stage.
    if not isinstance(value, Estimator) or value.__sklearn_is_fitted__():
        _check_shapes(value)
        check_state(value)
    return value


def _restore_part(record: Record, version: int) -> Saveable | Record:
    """Build an object that a migration has described, and any that it has within it."""
    if any(record.name in RETIRED.get(old, ()) for old in range(version, VERSION)):
        return record
    parts = {k: _restore_part(v, version) for k, v in record.state.items() if isinstance(v, Record)}
    return restore(record.name, record.state | parts, version)


def _add_defaults(cls: type, state: dict[str, Any]) -> None:
    """Give their defaults to parameters that are newer than the file."""
    for name, parameter in inspect.signature(cls).parameters.items():
        if name not in state:
            if parameter.default is parameter.empty:
                raise ValueError(f"the parameter {name} is missing")
            state[name] = parameter.default


def _check_weights(name: str, value: Any) -> None:
    if value is None or isinstance(value, Saveable | dict):
        return
    if isinstance(value, list | tuple):
        for item in value:
            _check_weights(name, item)
        return
    values = np.asarray(value.tocoo().data if is_sparse(value) else value)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{name} holds {values.dtype} values, not numbers")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} holds NaN or infinity")


def _follow(value: Any, path: str) -> Any:
    for name in path.split("."):
        if value is None:
            break
        if not hasattr(value, name):
            raise ValueError(f"the attribute {path} is missing")
        value = getattr(value, name)
    return value


def _check_shapes(value: Saveable) -> None:
    declared: dict[str, tuple[str | int, ...] | str] = {}
    for base in reversed(type(value).__mro__):
        declared |= vars(base).get("_shapes", {})

    sizes: dict[str, tuple[int, str]] = {}
    for path, axes in declared.items():
        item = _follow(value, path)
        if item is None:
            continue
        if isinstance(axes, str):
            if not isinstance(item, numbers.Integral):
                raise ValueError(f"{path} must be an integer; got {item!r}")
            axes, shape, fact = (axes,), (int(item),), f"{path} is {item}"
        else:
            if not hasattr(item, "shape"):
                raise ValueError(f"{path} must be an array; got a {type(item).__name__}")
            shape, fact = item.shape, f"{path} has shape {item.shape}"
        if len(shape) != len(axes):
            raise ValueError(f"{fact}, but must be {len(axes)}-dimensional")
        for axis, size in zip(axes, shape, strict=True):
            if isinstance(axis, int):
                expected, other = axis, f"one of its axes must be {axis} long"
            else:
                expected, other = sizes.setdefault(axis, (size, fact))
            if size != expected:
                raise ValueError(f"{fact}, but {'must be square' if other == fact else other}")
