"""What counts as public: the exported names, and the members of the exported classes."""

import inspect
import re

import echolift

MODULES = (
    echolift,
    echolift.base,
    echolift.datasets,
    echolift.plot,
    echolift.tables,
    echolift.distributed,
)
# scikit-learn generates these from the signatures of other methods.
_GENERATED = re.compile(r"set_\w+_request")


def exports():
    """Return each exported object by its dotted name, such as "plot.forecast"."""
    modules = {
        *MODULES,
        *filter(inspect.ismodule, (getattr(echolift, name) for name in echolift.__all__)),
    }
    return {
        f"{module.__name__}.{name}".removeprefix("echolift."): getattr(module, name)
        for module in sorted(modules, key=lambda module: module.__name__)
        for name in module.__all__
    }


def members(cls):
    """Return the class that defines each public method, property and field of `cls`."""
    return {
        name: owner
        for owner in reversed(cls.__mro__)
        if owner.__module__.startswith(("echolift.", "sklearn."))
        for name in (*vars(owner), *vars(owner).get("__dataclass_fields__", ()))
        if not name.startswith("_") and not _GENERATED.fullmatch(name)
    }


def is_ours(owner):
    return owner.__module__.startswith("echolift.")


def parameters(function):
    """Return the parameters that a caller of a function, method or class passes."""
    return [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
