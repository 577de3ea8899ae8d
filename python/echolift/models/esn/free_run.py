"""Free runs: a network's outputs become its next inputs, beside any inputs that are known."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..._core import runtime
from ..._engine.passes import Pass, Projection, feedback_route
from ..._engine.sequences import Sequences, collect_parts
from ..._utils.columns import column_names, match_columns, n_axes
from ..._utils.params import check_int
from ..._utils.runtime import progress_bar, require_memory
from ..._utils.typing import Array
from ..._utils.validation import (
    as_block,
    as_numeric,
    input_names,
    require_finite,
    require_outputs_as_inputs,
)
from .divergence import TargetSummary, report_autonomous, report_divergence
from .network import EchoStateNetwork


class Starts(NamedTuple):
    """Where some free runs begin, one per row."""

    states: Array
    outputs: Array  # the first to be fed back


class ClosedLoop:
    """A trained network, and which of its inputs are its own outputs."""

    def __init__(self, model: EchoStateNetwork, *, has_inputs: bool) -> None:
        self.model, self.dynamics = model, model._dynamics()
        n_inputs, self.n_outputs = model.n_features_in_, len(model.position_.target)
        self.fed = _fed_columns(model, has_inputs=has_inputs)  # the input of each output, or none
        self.known, self._route = _routes(
            n_inputs, self.dynamics.n_inputs, self.n_outputs, *self.fed.tolist()
        )

    def after(self, histories: list[Array]) -> Starts:
        """Return where each series ends. Its last row holds the first values to feed back."""
        rows = [history[:-1] for history in histories]
        if self.model._feeds_back:
            rows = [np.hstack([part, part[:, self.fed]]) for part in rows]
            for part in rows:
                part[0, -self.n_outputs :] = self.model._rest().target
        states = Pass(self.dynamics).final_states(Sequences(rows))
        return Starts(states, np.array([history[-1, self.fed] for history in histories], float))

    def continued(
        self, parts: list[Any], inputs: list[Array], *, many: bool
    ) -> tuple[list[Array], Array]:
        """Return the fed-back columns of the user's histories, and the runs that follow them.

        Whole rows bring the known inputs of one more step.
        """
        histories, whole = self._read_histories(parts, inputs, many=many)
        starts, pasts = self.after(histories), [history[:, self.fed] for history in histories]
        if not len(self.known):
            return pasts, self.run(starts, inputs)
        n_steps = len(inputs[0])
        joined = [
            np.vstack([history[-1:, self.known], known] if more else [known, known[-1:]])
            for history, known, more in zip(histories, inputs, whole, strict=True)
        ]
        runs = zip(self.run(starts, joined), whole, strict=True)
        return pasts, np.array([run[int(more) :][:n_steps] for run, more in runs])

    def run(
        self, starts: Starts, inputs: list[Array], projection: Projection | None = None
    ) -> Array:
        """Return (n_runs, n_steps, n_outputs) values, which are not finite after an overflow."""
        model, known, dtype = self.model, Sequences(inputs), self.dynamics.dtype
        out = np.empty((known.n_rows, self.n_outputs), dtype)
        with progress_bar(model.verbose, known.n_rows, "generate") as progress:
            Pass(self.dynamics, starts.states, progress).all_outputs(
                known, projection or model._projection(dtype), out, starts.outputs, self._route
            )
        return out.reshape(len(inputs), -1, self.n_outputs)

    def read_inputs(self, inputs: Any, n_steps: int, n_runs: int) -> list[Array]:
        """Return the known inputs of each run, checked."""
        n_steps = check_int("n_steps", n_steps, at_least=1)
        size = 8 * n_steps * n_runs * self.n_outputs
        require_memory(size, f"n_steps={n_steps:,}", "ask for fewer steps")
        if inputs is None:
            return [np.empty((n_steps, 0))] * n_runs
        parts, many = _as_list(inputs, self.known.size)
        if many and len(parts) != n_runs:
            raise ValueError(f"inputs holds {len(parts)} series, but there are {n_runs} histories")
        checked = []
        for i, part in enumerate(parts):
            name = f"inputs[{i}]" if many else "inputs"
            values = self._columns(part, name, self.known)
            if values.shape != (n_steps, len(self.known)):
                raise ValueError(
                    f"{name} has {len(values)} rows of {values.shape[1]} columns, but n_steps="
                    f"{n_steps} needs {n_steps} rows of the {len(self.known)} that are not fed back"
                )
            checked.append(values)
        return checked if many else checked * n_runs

    def _read_histories(
        self, parts: list[Any], inputs: list[Array], *, many: bool
    ) -> tuple[list[Array], list[bool]]:
        """Return rows of X, and which came whole. Lacking columns keep their first new value."""
        n_inputs, checked, whole = self.model.n_features_in_, [], []
        if not len(self.fed):
            raise ValueError("history needs a model whose outputs are among its inputs")
        for i, (part, known) in enumerate(zip(parts, inputs, strict=True)):
            name = f"history[{i}]" if many else "history"
            short = len(self.known) and (*np.shape(part), 1)[1] == len(self.fed)
            values = self._columns(part, name, self.fed if short else np.arange(n_inputs))
            if short:
                given, values = values, np.empty((len(values), n_inputs))
                values[:, self.fed], values[:, self.known] = given, known[0]
            if values.shape[1] != n_inputs:
                raise ValueError(
                    f"{name} has {values.shape[1]} features, but the model is expecting {n_inputs}"
                )
            if len(values) < 2:
                raise ValueError(f"{name} needs at least 2 rows")
            checked.append(values)
            whole.append(not short)
        return checked, whole

    def _columns(self, part: Any, name: str, columns: Array) -> Array:
        if (names := input_names(self.model)) is not None and column_names(part) is not None:
            part = match_columns(part, [names[j] for j in columns], name)
        values = as_numeric(part, name, ensure_2d=False)
        require_finite(values, name, dtype=self.dynamics.dtype)
        return as_block(values).reshape(len(values), -1)


@functools.lru_cache(maxsize=16)
def _routes(n_inputs: int, n_read: int, n_outputs: int, *fed: int) -> tuple[Array, Array]:
    """Return the columns of X that are not `fed`, and the route of the dynamics' inputs."""
    known = np.delete(np.arange(n_inputs), fed)
    route = feedback_route(n_inputs, n_read, n_outputs)
    route[known], route[list(fed)] = range(len(known)), -1 - np.arange(len(fed))
    return known, route


def generate(model: EchoStateNetwork, n_steps: int, history: Any, inputs: Any) -> Any:
    """Do the work of `ESNRegressor.generate`."""
    loop = ClosedLoop(model, has_inputs=inputs is not None)
    parts, many = _as_list(history, model.n_features_in_)
    known = loop.read_inputs(inputs, n_steps, len(parts))
    if history is None:
        pasts = [last_output(model)[None]]
        runs = loop.run(Starts(model.state_[None], pasts[0]), known)
    else:
        pasts, runs = loop.continued(parts, known, many=many)
    if inputs is None:
        report_autonomous(runs, TargetSummary.of(model), pasts)
    else:
        report_divergence(runs, model.target_range_, np.array([past[-1] for past in pasts]))
    runs = runs if model.readout_.target_shape else runs[..., 0]
    if not many:
        return runs[0]
    return list(runs) if isinstance(history, list | tuple) else runs


def _fed_columns(model: EchoStateNetwork, *, has_inputs: bool) -> Array:
    n_inputs, n_outputs = model.n_features_in_, len(model.position_.target)
    if has_inputs and model._feeds_back and model.predicted_columns_ is None:
        return np.empty(0, np.intp)
    if n_inputs < n_outputs or (n_inputs > n_outputs) != has_inputs:
        extra = n_inputs - n_outputs
        spare = f"give the other {extra} as inputs=, or " if extra > 0 else ""
        raise ValueError(
            f"generate turns outputs into inputs, but the model has {n_outputs} outputs and "
            f"{n_inputs} inputs; {spare}use predict(X, initial_state='last') to give inputs"
        )
    if not has_inputs:
        require_outputs_as_inputs(model)
    if model.predicted_columns_ is not None:
        return model.predicted_columns_
    inputs, outputs = input_names(model), getattr(model, "target_names_in_", None)
    if inputs is not None and outputs is not None and set(outputs) <= set(inputs):
        return np.array([list(inputs).index(name) for name in outputs])
    return np.arange(n_outputs)


def _as_list(data: Any, n_columns: int) -> tuple[list[Any], bool]:
    """Return the series in `data`, and whether it is a collection of them."""
    if data is None:
        return [None], False
    data = collect_parts(data)
    if isinstance(data, list | tuple) and data and (depth := n_axes(data[0])):
        if depth > 1 or (n_columns == 1 and np.size(data[0]) > 1):
            return list(data), True
    elif len(getattr(data, "shape", ())) == 3 and len(data):
        return list(data), True
    return [data], False


def last_output(model: EchoStateNetwork) -> Array:
    """Return the last training row's target or, if it had none, the prediction of it."""
    if (features := model.position_.features) is None:
        return model.position_.target
    output = as_block(model.readout_.predict_block(features)[0])
    runtime.activate(model.output_activation_, output)
    return output
