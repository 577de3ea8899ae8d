"""How Python, NumPy and SciPy values are written. The tags and field names are the file format."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._utils.typing import Array


class Codec(NamedTuple):
    """Splits a value into named simpler ones, which `join` takes as keywords."""

    accepts: Callable[[Any], bool]
    split: Callable[[Any], dict[str, Any]]
    join: Callable[..., Any]


def exactly(*kinds: type) -> Callable[[Any], bool]:
    """Accept these types but not their subclasses, which would come back as something else."""
    return lambda value: type(value) in kinds


def by_attributes(kind: type, *names: str) -> Codec:
    """The codec of a type whose constructor takes its attributes."""
    return Codec(exactly(kind), lambda value: {n: getattr(value, n) for n in names}, kind)


def _collection(kind: type) -> Codec:
    return Codec(exactly(kind), lambda value: {"items": list(value)}, lambda items: kind(items))


def _span(kind: type) -> Codec:
    codec = by_attributes(kind, "start", "stop", "step")
    return codec._replace(join=lambda start, stop, step: kind(start, stop, step))


def _is_scalar_type(value: Any) -> bool:
    return isinstance(value, type) and value in np.sctypeDict.values()


def _split_scalar(value: Any) -> dict[str, Any]:
    plain = value.dtype.kind in "biufU" and value.dtype.char != "g"
    return {"dtype": value.dtype.str[1:], "value": value.item() if plain else np.asarray(value)}


def is_sparse(value: Any) -> bool:
    return sparse.issparse(value)


def _split_sparse(matrix: Any) -> dict[str, Any]:
    packed = matrix if matrix.format == "csc" else matrix.tocsr()
    return {
        "format": matrix.format,
        "matrix": sparse.isspmatrix(matrix),
        "shape": [int(size) for size in matrix.shape],
        "data": packed.data[: packed.nnz],
        "indices": packed.indices[: packed.nnz],
        "indptr": packed.indptr,
    }


def _join_sparse(
    format: str, matrix: bool, shape: list[int], data: Array, indices: Array, indptr: Array
) -> Any:
    # SciPy's own compiled code trusts these, so they are checked before it sees them.
    n_lines, line_length = shape[::-1] if format == "csc" else shape
    if indices.dtype.kind != "i" or indptr.dtype.kind != "i":
        raise ValueError("the sparse indices are not integers")
    if data.ndim != 1 or indices.shape != data.shape or indptr.shape != (n_lines + 1,):
        raise ValueError(f"the sparse arrays do not fit each other and the shape {tuple(shape)}")
    if indptr[0] != 0 or indptr[-1] != len(data) or (indptr[1:] < indptr[:-1]).any():
        raise ValueError("the sparse index pointers do not rise from 0 to the number of values")
    if len(indices) and not 0 <= indices.min() <= indices.max() < line_length:
        raise ValueError(f"a sparse index is out of range for the shape {tuple(shape)}")
    kind = getattr(
        sparse, f"{'csc' if format == 'csc' else 'csr'}_{'matrix' if matrix else 'array'}"
    )
    return kind((data, indices, indptr), shape=tuple(shape)).asformat(format)


_BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
}


def _bit_generator(state: dict[str, Any], seed: Any = None) -> Any:
    # NumPy indexes its buffers with these positions unchecked.
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("the position of the random stream is out of range")
    bits = _BIT_GENERATORS[state["bit_generator"]](seed)
    bits.state = state
    return bits


def _join_random_state(state: dict[str, Any]) -> np.random.RandomState:
    stream = np.random.RandomState(_bit_generator(state))
    stream.set_state(state)
    return stream


CODECS = {
    "float": Codec(exactly(float), lambda v: {"value": repr(v)}, lambda value: float(value)),
    "tuple": _collection(tuple),
    "set": _collection(set),
    "range": _span(range),
    "slice": _span(slice),
    "bytes": Codec(exactly(bytes), lambda v: {"hex": v.hex()}, lambda hex: bytes.fromhex(hex)),
    "scalar": Codec(
        lambda v: isinstance(v, np.generic) and not isinstance(v, np.void),
        _split_scalar,
        lambda dtype, value: np.dtype(dtype).type(value[()] if hasattr(value, "shape") else value),
    ),
    "dtype": Codec(
        lambda v: isinstance(v, np.dtype) and v.kind in "biufcmMOSU",
        lambda v: {"name": v.str},
        lambda name: np.dtype(name),
    ),
    "scalar type": Codec(
        _is_scalar_type, lambda v: {"name": np.dtype(v).str}, lambda name: np.dtype(name).type
    ),
    "builtin type": Codec(
        lambda v: v is float or v is int,
        lambda v: {"name": v.__name__},
        lambda name: {"float": float, "int": int}[name],
    ),
    "objects": Codec(
        lambda v: type(v) is np.ndarray and v.dtype.kind == "O",
        lambda v: {"shape": list(v.shape), "items": list(v.flat)},
        lambda shape, items: np.fromiter(items, dtype=object, count=len(items)).reshape(shape),
    ),
    "sparse": Codec(lambda v: is_sparse(v) and v.ndim == 2, _split_sparse, _join_sparse),
    "seed sequence": by_attributes(
        np.random.SeedSequence, "entropy", "spawn_key", "pool_size", "n_children_spawned"
    ),
    "generator": Codec(
        lambda v: (
            type(v) is np.random.Generator and type(v.bit_generator) in _BIT_GENERATORS.values()
        ),
        # The seed sequence decides what `spawn` gives next.
        lambda v: {"state": v.bit_generator.state, "seed": v.bit_generator.seed_seq},
        lambda state, seed: np.random.Generator(_bit_generator(state, seed)),
    ),
    "random state": Codec(
        exactly(np.random.RandomState),
        lambda v: {"state": v.get_state(legacy=False)},
        _join_random_state,
    ),
}
