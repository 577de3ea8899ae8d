"""A model as an ONNX graph of one step."""

import json
import os
from itertools import pairwise
from typing import Any

import numpy as np

from .._engine.passes import Settling
from .._utils.atomic import atomic_write
from .._utils.docstrings import documented_like
from .._utils.extras import import_extra
from .._utils.typing import Array
from .c_file import to_c
from .description import Description, Projected, Radial, Recurrent, describe

_OPSET, _IR_VERSION = 17, 8
_ACTIVATIONS = {"identity": "Identity", "tanh": "Tanh", "relu": "Relu", "sigmoid": "Sigmoid"}
_MOST_BYTES = 2**31 - 2**20  # of a protocol buffer


@documented_like(to_c)
def to_onnx(model: Any, path: str | os.PathLike[str], *, dtype: Any = None) -> None:
    """Write a fitted model as an ONNX graph. It needs the `onnx` extra.

    The graph maps raw rows `u` of shape (batch, n_inputs) to `y` of shape (batch, n_outputs). For
    an `ESNRegressor` it takes one step in each row, with a further input `state` and output
    `next_state`. The first state is the metadata's `initial_state`. With the default start, an
    optional input `settling` goes round in the same way, and keeps the first outputs in range. A
    classifier gives a score per class as `y`, and the position of the best in `classes_` as
    `label`.

    Parameters
    ----------
    model : ESNRegressor, RBFRegressor, RBFClassifier, ELMRegressor or ELMClassifier
        Its readout must be linear, and a reservoir must be a `Reservoir` with a named activation.
    """
    parts, onnx = describe(model, dtype), import_extra("onnx", "onnx")
    graph, layer, helper = _Graph(parts, onnx), parts.features, onnx.helper
    inputs, outputs = [graph.port("u", parts.n_inputs)], [graph.port("y", len(parts.coef))]
    notes = {role: json.dumps(names) for role, names in parts.names.items()}
    if isinstance(layer, Recurrent):
        _step(graph, parts, layer)
        start = np.concatenate(list(layer.start.values()))
        inputs.append(graph.port("state", len(start)))
        outputs.append(graph.port("next_state", len(start)))
        if layer.settling:
            inputs.append(graph.port("settling", 1, rows=None))
            outputs.append(graph.port("next_settling", 1))
            graph.constant([[0.0]], "settling")  # A default makes the input optional.
            notes["initial_settling"] = json.dumps([layer.settling.steps])
        notes["initial_state"] = json.dumps(start.tolist())
    else:
        z = graph("Div", graph("Sub", "u", layer.offset), layer.scale)
        if isinstance(layer, Radial):
            features = _radial(graph, layer, z)
        else:
            features = _projected(graph, layer, z)
        graph("Identity", graph.affine(features, parts.coef, parts.intercept), name="y")
    if parts.classes is not None:
        graph("ArgMax", "y", axis=1, keepdims=0, name="label")
        outputs.append(helper.make_tensor_value_info("label", onnx.TensorProto.INT64, ["batch"]))
    result = helper.make_model(
        helper.make_graph(graph.nodes, parts.kind, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="echolift",
    )
    helper.set_model_props(result, notes)
    with atomic_write(path) as file:
        file.write(result.SerializeToString())


class _Graph:
    """Collects nodes. An array among a node's inputs becomes a constant."""

    def __init__(self, model: Description, onnx: Any) -> None:
        self._model, self._onnx, self._bytes = model, onnx, 0
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        name = name or f"{operator}_{len(self.nodes)}"
        self.nodes.append(self._onnx.helper.make_node(operator, names, [name], **attributes))
        return name

    def constant(self, values: Any, name: str = "") -> str:
        values, name = np.asarray(values), name or f"constant_{len(self.constants)}"
        values = (
            values.astype(np.int64) if values.dtype.kind in "iu" else self._model.numbers(values)
        )
        self._bytes += values.nbytes
        if self._bytes > _MOST_BYTES:
            raise ValueError("the model cannot be exported, as an ONNX file holds at most 2 GB")
        self.constants.append(self._onnx.numpy_helper.from_array(values, name))
        return name

    def affine(self, rows: str, weights: Array, bias: Array) -> str:
        return self("Add", self("MatMul", rows, weights.T), bias)

    def layer(self, rows: str, weights: Array, bias: Array, activation: str) -> str:
        return self(_ACTIVATIONS[activation], self.affine(rows, weights, bias))

    def columns(self, rows: str, start: int, stop: int) -> str:
        return self("Slice", rows, [start], [stop], [1])

    def port(self, name: str, width: int, rows: str | None = "batch") -> Any:
        kind = self._onnx.helper.np_dtype_to_tensor_dtype(self._model.dtype)
        return self._onnx.helper.make_tensor_value_info(name, kind, [rows, width])


def _step(graph: _Graph, model: Description, layer: Recurrent) -> None:
    """Make `y` and what the next step takes."""
    edges = np.cumsum([0, *map(len, layer.start.values())])
    x, past, fed = (graph.columns("state", *span) for span in pairwise(edges))
    row = graph("Concat", "u", fed, axis=1)
    z = graph("Concat", graph("Div", graph("Sub", row, layer.offset), layer.scale), past, axis=1)
    x = _recurrent(graph, layer, x, z)
    shown = graph("Concat", z, x, axis=1) if layer.lags else x
    squares = [graph("Mul", shown, shown)] if layer.squared else []
    direct = [graph.columns(z, 0, model.n_inputs)] if layer.direct else []
    features = graph("Concat", shown, *squares, *direct, axis=1)
    y = graph.layer(features, model.coef, model.intercept, model.output_activation)
    if layer.settling:
        y, left = _settled(graph, layer.settling, features, y, "settling")
        graph("Identity", left, name="next_settling")
    graph("Identity", y, name="y")
    kept = [graph.columns(v, 0, len(layer.start[name])) for v, name in [(z, "past"), (y, "fed")]]
    graph("Concat", x, *kept, axis=1, name="next_state")


def _settled(graph: _Graph, rule: Settling, features: str, y: str, left: str) -> tuple[str, str]:
    """Return the outputs and the next count, as settling.hpp gives them."""

    def clipped(values: str) -> str:
        return graph("Min", graph("Max", values, rule.low), rule.high)

    other = clipped(y)
    if rule.weights.size:
        other = graph.layer(features, rule.weights, rule.intercept, rule.activation)
    gap = graph("Abs", graph("Sub", y, other))
    span = rule.high - rule.low
    gross = np.maximum(rule.tolerance, span / 4)
    early = graph("Greater", graph("Abs", left), 2 * rule.steps // 3 + 0.5)
    allowed = graph("Where", graph("Greater", left, rule.steps - 0.5), span / 20, gross)
    suspect = graph("And", early, graph("Greater", gap, allowed))
    outside = graph("Where", suspect, graph("Abs", graph("Sub", y, clipped(y))), 0.0)
    wrong = graph("Greater", graph("ReduceMax", outside, axes=[1]), 0.0)
    left = graph("Where", wrong, graph("Neg", graph("Abs", left)), left)
    differs = graph("Greater", gap, graph("Where", early, rule.tolerance, gross))
    held = graph("And", graph("Less", left, 0.0), graph("Or", early, differs))
    y = graph("Where", held, clipped(graph("Where", differs, other, y)), y)
    return y, graph("Sub", left, graph("Sign", left))


def _recurrent(graph: _Graph, layer: Recurrent, x: str, read: str) -> str:
    """Return the new state of the units."""
    n, weights = len(layer.bias), layer.weights
    counts = np.diff(weights.indptr)
    if 8 * counts.max() > n:
        recurrent = graph("MatMul", x, weights.toarray().T)
    else:  # Few runtimes multiply sparse matrices, so each unit gathers a padded row of sources.
        used = np.arange(max(counts.max(), 1)) < counts[:, None]
        columns, values = np.zeros(used.shape, np.int64), np.zeros(used.shape)
        columns[used], values[used] = weights.indices, weights.data
        terms = graph("Mul", graph("Gather", x, columns, axis=1), values)
        recurrent = graph("ReduceSum", terms, [2], keepdims=0)
    drive = graph("Add", recurrent, graph.affine(read, layer.input_weights, layer.bias))
    leaks, target = layer.leaks.astype(float), graph(_ACTIVATIONS[layer.activation], drive)
    return graph("Add", graph("Mul", x, 1 - leaks), graph("Mul", target, leaks))


def _projected(graph: _Graph, layer: Projected, z: str) -> str:
    units = graph.layer(z, layer.weights, layer.bias, layer.activation)
    return graph("Concat", units, z, axis=1) if layer.direct else units


def _radial(graph: _Graph, layer: Radial, z: str) -> str:
    gaps = graph("Sub", graph("Unsqueeze", z, [1]), layer.centers)
    squares = graph("ReduceSum", graph("Mul", gaps, gaps), [2], keepdims=0)
    if layer.kernel == "gaussian":
        exponents = graph("Mul", squares, -layer.factors)
        return graph("Softmax", exponents, axis=1) if layer.normalize else graph("Exp", exponents)
    units = graph("Sqrt", graph("Add", graph("Mul", squares, layer.factors), 1.0))
    if layer.kernel == "inverse_multiquadric":
        units = graph("Div", 1.0, units)
    return graph("Div", units, graph("ReduceSum", units, [1])) if layer.normalize else units
