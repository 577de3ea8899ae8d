"""The arrays of a running stream, and the compiled engine that changes them in place."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core import stream as core
from ..._engine.passes import Pass, choose_start, overflow_error
from ..._engine.sequences import Sequences
from ..._utils.estimator import Saveable
from ..._utils.runtime import Progress, block_rows, progress_bar, require_memory, row_slices
from ..._utils.typing import Array
from .network import EchoStateNetwork
from .watch import WatchOptions

# Shorter runs are over before a run in parallel over time has warmed up.
_LEAST_PARALLEL_ROWS = 2000


@dataclass
class Trajectory(Saveable):
    """Where a stream has got to. cpp/echolift/models/temporal/stream.hpp describes the arrays."""

    state: Array
    fed_back: Array
    history: Array
    clock: Array
    watch: Array

    @classmethod
    def start(
        cls,
        model: EchoStateNetwork,
        initial_state: Any,
        delay: int,
        options: WatchOptions | None = None,
    ) -> Trajectory:
        """Begin where `model.predict` would."""
        position = model.position_
        state, fed_back = np.zeros_like(position.state), np.zeros_like(position.target)
        washout = model.washout
        given, warm = choose_start(initial_state, position.state, 1)
        if warm:
            state[:], fed_back[:] = position.state, position.target
            washout = max(washout - position.step, 0)
        elif given is not None:
            state[:], washout = given[0], 0
        readout = model.readout_
        shape = (delay + 1 + readout.batch_rows, readout.n_features_in_)
        require_memory(16 * shape[0] * shape[1], f"delay={delay:,}", "use a shorter delay")
        clock = np.array([0, min(washout, 2**61)], np.intp)
        watch = np.zeros(0 if options is None else options.compile(model).size())
        return cls(state, fed_back, np.zeros(shape), clock, watch)

    def arrays(self) -> list[Array]:
        return [self.state, self.fed_back, self.history, self.clock, self.watch]


class Runner:
    """Runs a model along a trajectory, and changes the arrays of both in place."""

    def __init__(
        self, model: EchoStateNetwork, trajectory: Trajectory, delay: int, options: WatchOptions
    ) -> None:
        self._options, self.watch = options, options.compile(model)
        self.marks: Array | None = None  # the score and alarm of each row of the latest run
        self._model, self._trajectory, self._delay = model, trajectory, delay
        # Loaded arrays may be read-only, or shared with another object.
        for name, values in vars(trajectory).items():
            setattr(trajectory, name, np.array(values, order="C"))
        readout = model.readout_ = copy.copy(model.readout_)
        # The engine points into the learnt arrays, the learner and the dynamics.
        self._learnt, self._learner = readout.go_live()
        self._coef, self._intercept = self._learnt[:2]
        self._dynamics = model._dynamics()
        self.flat = not readout.target_shape
        self.engine = core.engine(
            self._dynamics,
            self._learner,
            model._layout(),
            model.output_activation_,
            model.feedback_weights_ is not None,
            delay,
            self.watch if options.acts or readout.learns_online else None,
            *trajectory.arrays(),
        )
        self.step = self.engine.step  # looking it up would be a tenth of a small step

    def publish(self) -> None:
        """Bring the weights of the model's readout up to date."""
        if (readout := self._model.readout_).learns_online:
            readout.set_weights(self._coef.copy(), self._intercept.copy(), readout.target_shape)

    @contextmanager
    def _undone_on_failure(self, arrays: list[Array]) -> Iterator[None]:
        copies = [values.copy() for values in arrays]
        try:
            yield
        except BaseException:
            for values, before in zip(arrays, copies, strict=True):
                values[...] = before
            self.engine.reload()
            raise

    def run(self, inputs: Sequences, labels: Sequences | None) -> Array:
        """Take all the steps, or none. The rows must have been checked."""
        n_rows = inputs.n_rows
        out = np.empty((n_rows, len(self._intercept)), self._dynamics.dtype)
        marks = np.empty((n_rows * self._options.acts, 2))
        changing = self._trajectory.arrays() + ([] if labels is None else self._learnt)
        with (
            self._undone_on_failure(changing if n_rows > 1 else []),
            progress_bar(self._model.verbose and n_rows > 1, n_rows, "stream") as progress,
        ):
            first = 0
            if labels is None and self._model.feedback_weights_ is None and not self._options.acts:
                first = self._run_in_parallel(inputs, out, progress)
            for rows in row_slices(n_rows - first, block_rows(inputs.n_columns + out.shape[1])):
                start, stop = first + rows.start, first + rows.stop
                y = None if labels is None else labels.rows(start, stop)
                with progress.part(stop - start) as report:
                    done, refused = self.engine.run(
                        inputs.rows(start, stop), y, out[start:stop], marks[start:stop], report
                    )
                if start + done < stop:
                    if y is not None and refused:
                        raise self.refusal(start + done, y[done])
                    raise overflow_error("states or outputs", start + done)
        self.marks = marks
        return out[:, 0] if self.flat else out

    def _run_in_parallel(self, inputs: Sequences, out: Array, progress: Progress) -> int:
        """Do the rows whose features no late label can ask for, and return their number."""
        count = inputs.n_rows - self._delay - 1
        if count < (_LEAST_PARALLEL_ROWS if self._model.readout_.is_linear else 1):
            return 0
        self.publish()
        projection, trajectory = self._model._projection(out.dtype), self._trajectory
        run = Pass(self._dynamics, trajectory.state[None], progress)
        head = copy.copy(inputs)
        head.offsets = np.array([0, count])
        run.all_outputs(head, projection, out[:count])
        trajectory.state[:] = run.state
        trajectory.clock[0] += count
        self.engine.reload()
        return count

    def refusal(self, row: int, label: Array) -> ValueError:
        """Say why the readout would not learn this label."""
        readout: Any = self._model.readout_
        return readout.refusal(row, targets=label)
