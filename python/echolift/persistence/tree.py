"""Turns a model into a tree of JSON values and a set of arrays, and back."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._utils.estimator import SAVEABLE, Saveable
from .._utils.typing import Array
from .codecs import CODECS
from .labels import LABEL_CODECS
from .objects import restore, state_of

_CODECS = CODECS | LABEL_CODECS
# What changes in place or is large keeps its identity: two parts may draw from one generator.
_SHARED = (Saveable, np.ndarray, np.random.Generator, np.random.RandomState)


def _describe(values: Array) -> dict[str, Any]:
    """What the document records of an array, so that a member swapped for another is noticed."""
    finite = values.dtype.kind != "f" or values.size == 0
    finite = finite or bool(np.isfinite(values.min()) and np.isfinite(values.max()))
    return {"dtype": values.dtype.str[1:], "shape": list(values.shape), "finite": finite}


class TreeEncoder:
    """Builds the tree, and collects in `arrays` the members that it names."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        # Holding each value keeps its id from being used again.
        self._seen: dict[int, tuple[Any, dict[str, Any]]] = {}
        self._open: set[int] = set()
        self._n_shared = 0

    def encode(self, value: Any, where: str) -> Any:
        """Return the node for `value`, which errors call `where`."""
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if id(value) in self._seen:
            first = self._seen[id(value)][1]
            if "id" not in first:
                first["id"] = self._n_shared
                self._n_shared += 1
            return {"type": "same", "as": first["id"]}
        if id(value) in self._open:
            raise TypeError(f"cannot save {where}: it contains itself")
        self._open.add(id(value))
        node = self._node(value, where)
        self._open.remove(id(value))
        if isinstance(value, _SHARED):
            self._seen[id(value)] = value, node
        return node

    def _node(self, value: Any, where: str) -> Any:
        kind = type(value)
        if kind is list:
            return [self.encode(item, f"{where}[{i}]") for i, item in enumerate(value)]
        if kind is dict:
            items = [
                [self.encode(key, f"a key of {where}"), self.encode(item, f"{where}[{key!r}]")]
                for key, item in value.items()
            ]
            return {"type": "dict", "items": items}
        if kind in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            name = f"arrays/{len(self.arrays)}.npy"
            self.arrays[name] = value
            return {"type": "array", "file": name, **_describe(value)}
        if SAVEABLE.get(kind.__name__) is kind:
            state = {k: self.encode(v, f"{where}.{k}") for k, v in state_of(value).items()}
            return {"type": "object", "class": kind.__name__, "state": state}
        for tag, codec in _CODECS.items():
            if codec.accepts(value):
                fields = codec.split(value)
                return {"type": tag, **{k: self.encode(v, where) for k, v in fields.items()}}
        raise TypeError(
            f"cannot save {where}: a saved file holds only data and echolift's own classes, and "
            f"this is a {kind.__module__}.{kind.__qualname__}; use pickle or joblib for this model"
        )


class TreeDecoder:
    """Rebuilds values from a tree of the given format version."""

    def __init__(self, read_array: Callable[[str], Array], version: int) -> None:
        self._read_array = read_array
        self._version = version
        self._shared: dict[int, Any] = {}
        self._files: set[str] = set()

    def decode(self, node: Any, where: str) -> Any:
        """Return the value of `node`, which errors call `where`."""
        if isinstance(node, list):
            return [self.decode(item, where) for item in node]
        if not isinstance(node, dict):
            return node
        value = self._value(node, where)
        if "id" in node:
            self._shared[node["id"]] = value
        return value

    def _value(self, node: dict[str, Any], where: str) -> Any:
        tag = node["type"]
        if tag == "same":
            return self._shared[node["as"]]
        if tag == "dict":
            return dict(self.decode(node["items"], where))
        if tag == "object":
            fields = {k: self.decode(v, f"{where}.{k}") for k, v in node["state"].items()}
        else:
            fields = {k: self.decode(v, where) for k, v in node.items() if k not in ("type", "id")}
        try:
            if tag == "object":
                return restore(node["class"], fields, self._version)
            if tag == "array":
                return self._array(**fields)
            if tag not in _CODECS:
                raise ValueError(f"the type {tag!r} is unknown")
            return _CODECS[tag].join(**fields)
        except (ValueError, TypeError, AttributeError, LookupError) as error:
            raise ValueError(f"in {where}, {error}") from error

    def _array(self, file: str, **recorded: Any) -> Array:
        if file in self._files:
            raise ValueError(f"{file} is named twice")
        self._files.add(file)
        values = self._read_array(file)
        found = _describe(values)
        for key in ("dtype", "shape"):
            if found[key] != recorded[key]:
                raise ValueError(
                    f"{file} has {key} {found[key]}, but was saved with {recorded[key]}"
                )
        if recorded["finite"] and not found["finite"]:
            raise ValueError(f"{file} holds NaN or infinity, but was finite when saved")
        return values
