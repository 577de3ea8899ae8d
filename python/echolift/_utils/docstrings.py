"""Lets a parameter or a remark be written once, while `help` shows it wherever it applies."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

from sklearn.base import ClassifierMixin

Hook = TypeVar("Hook", bound=Callable[..., Any])

FOR_MODELS = "Models call this. A user need neither call nor override it."

# For `documented_like`: the usual parameters of a model of tables, and of its methods.
USUAL = """
Parameters
----------
standardize : bool, default=True
    Whether to scale each column of `X` to zero mean and unit variance.
random_state : int, Generator, RandomState or None, default=None
    Seeds the random draws. An integer gives the same result at every call.
verbose : bool, default=False
    Whether to show a progress bar.
"""
_ROWS = """
Parameters
----------
X : array-like of shape (n_samples, n_features)
    The input rows.
y : {y}
classes : array-like of shape (n_classes,), default=None
    All class labels. The first call needs them if its `y` lacks any.
sample_weight : array-like of shape (n_samples,), default=None
    The weight of each row. None weights all rows equally.

Returns
-------
self : object
    The fitted estimator.
"""
ROWS = _ROWS.format(y="None, default=None\n    Ignored.")
ROWS_AND_LABELS = _ROWS.format(y="array-like of shape (n_samples,)\n    The class labels.")
ROWS_AND_TARGETS = _ROWS.format(
    y="array-like of shape (n_samples,) or (n_samples, n_targets)\n    The targets."
)
ROWS_AND_EITHER = _ROWS.format(
    y="array-like of shape (n_samples,) or (n_samples, n_targets)\n"
    "    A regressor's targets, or a classifier's one column of labels."
)
PREDICTIONS = ROWS.replace(
    "self : object\n    The fitted estimator.",
    "y : ndarray of shape (n_samples,) or (n_samples, n_targets)\n"
    "    The predictions, with as many dimensions as the targets in `fit`.",
)
_CLASSES = {"classes_": " : ndarray of shape (n_classes,)\n    The sorted class labels."}


def for_models(method: Hook) -> Hook:
    """Mark a method that is public only so that other packages of the library can call it."""
    method.__doc__ = f"{inspect.cleandoc(method.__doc__ or '')}\n\n{FOR_MODELS}"
    return method


def sections(docstring: str | None) -> dict[str, str]:
    """Return the sections of a numpydoc docstring by title. The opening text has the title ""."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(docstring or ""), flags=re.M)
    return dict(zip(["", *parts[1::2]], (part.strip("\n") for part in parts[::2]), strict=True))


def entries(section: str) -> dict[str, str]:
    """Return what follows each name in a section such as Parameters: its type and its meaning."""
    found = re.findall(r"^([\w*][\w*, ]*?)( :.*(?:\n+ +.*)*)", section, flags=re.M)
    return {name.strip("* "): text for names, text in found for name in names.split(",")}


def _with_default(entry: str, parameter: inspect.Parameter) -> str:
    header, _, meaning = entry.partition("\n")
    if parameter.default is parameter.empty or "default=" in header or header.endswith("optional"):
        return entry
    return f"{header}, default={parameter.default!r}\n{meaning}"


def documented_like(
    sibling: Callable[..., Any] | str, *, extend: bool = False
) -> Callable[[Hook], Hook]:
    """Return a decorator that completes the docstring of a class or method from `sibling`'s.

    Each parameter that it does not describe gets the sibling's entry, or else the usual one. An
    entry that states no default gets that of the signature. A docstring that has no Returns or
    Attributes section gets the sibling's. With `extend`, it gets each attribute that it lacks. A
    classifier gets `classes_`. The sibling may be a docstring itself.
    """

    def complete(subject: Hook) -> Hook:
        own = sections(subject.__doc__)
        other = sections(sibling if isinstance(sibling, str) else sibling.__doc__)
        described = [USUAL, other.get("Parameters", ""), own.pop("Parameters", "")]
        known = entries("\n".join(described))
        parameters = inspect.signature(subject).parameters.values()
        taken = [p.name + _with_default(known[p.name], p) for p in parameters if p.name in known]
        attributes = own.pop("Attributes", "")
        offered = entries(other.get("Attributes", "")) if extend or not attributes else {}
        if isinstance(subject, type) and issubclass(subject, ClassifierMixin):
            offered = _CLASSES | offered
        lacking = [name + text for name, text in offered.items() if name not in entries(attributes)]
        merged = {
            "Parameters": "\n".join(taken),
            "Attributes": "\n".join([attributes, *lacking]).strip(),
            "Returns": other.get("Returns", ""),
        }
        opening = own.pop("")
        titled = (f"{k}\n{'-' * len(k)}\n{text}" for k, text in (merged | own).items() if text)
        subject.__doc__ = "\n\n".join([opening, *titled])
        return subject

    return complete
