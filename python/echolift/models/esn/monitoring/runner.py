"""The compiled engine of one stream."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from ...._core import stream as core
from ...._engine.passes import Pass, overflow_error
from ...._engine.sequences import Sequences
from ...._utils.runtime import Progress, block_rows, progress_bar
from ...._utils.typing import Array
from ..network import EchoStateNetwork
from .trajectory import Trajectory, compile_settling

# Shorter runs are over before a run in parallel over time has warmed up.
_LEAST_PARALLEL_ROWS = 2000


class Runner:
    """Runs a model along a trajectory, and changes the arrays of both in place."""

    def __init__(
        self, model: EchoStateNetwork, trajectory: Trajectory, delay: int, watch: Any
    ) -> None:
        self._model, self._trajectory, self._delay = model, trajectory, delay
        readout = model.readout_ = copy.copy(model.readout_)
        # The engine points into all of these.
        self._live = readout.go_live()
        self._dynamics, self._settling = model._dynamics(), compile_settling(model)
        self.watch, self.flat = watch, not readout.target_shape
        parts = self._dynamics, self._live.learner, model._layout(), model.output_activation_
        rules = model._feeds_back, delay, watch, self._settling
        self.engine = core.engine(*parts, *rules, *trajectory.arrays())
        # Looking it up would be a tenth of a small step.
        self.step: Callable[[Any, Any], Array | None] = self.engine.step

    def publish(self) -> None:
        """Bring the weights of the model's readout up to date."""
        if self._model.readout_.learns_online:
            self._live.publish(self._model.readout_)

    def run(
        self, inputs: Sequences, labels: Sequences | None, rows: range, out: Array, scores: Array
    ) -> None:
        """Take the steps of all these checked rows, or none, and fill in their results."""
        changing = self._trajectory.arrays() + ([] if labels is None else self._live.arrays)
        backups = [(values, values.copy()) for values in changing] if len(rows) > 1 else []
        start, size = rows.start, block_rows(inputs.n_columns + out.shape[1])
        may_split = labels is None and not self._model._feeds_back and not len(scores)
        try:
            with progress_bar(self._model.verbose and len(rows) > 1, len(rows), "stream") as bar:
                while start < rows.stop:
                    stop = min(start + size, rows.stop)
                    if may_split:
                        start += self._run_in_parallel(inputs.rows(start, stop), out[start:], bar)
                        settling = abs(int(self._trajectory.clock[2]))
                        stop = min(start + (settling or _LEAST_PARALLEL_ROWS), stop)
                    y = None if labels is None else labels.rows(start, stop)
                    with bar.part(stop - start) as report:
                        results = out[start:stop], scores[start:stop], report
                        done, refused = self.engine.run(inputs.rows(start, stop), y, *results)
                    if y is not None and refused:
                        raise self.refusal(start + done, y[done])
                    if start + done < stop:
                        raise overflow_error("states or outputs", start + done)
                    start = stop
        except BaseException:
            for values, before in backups:
                values[...] = before
            self.engine.reload()
            raise

    def _run_in_parallel(self, rows: Array, out: Array, progress: Progress) -> int:
        """Do the first rows that the guard leaves alone and no late label can ask for."""
        least = _LEAST_PARALLEL_ROWS if self._model.readout_.is_linear else 1
        spare = len(rows) - self._delay
        if spare <= least or not (count := self.engine.skip(rows[:spare])):
            return 0
        self.publish()
        run = Pass(self._dynamics, self._trajectory.state[None], progress)
        run.all_outputs(Sequences([rows[:count]]), self._model._projection(out.dtype), out[:count])
        self._trajectory.state[:] = run.state
        self.engine.reload()
        return count

    def refusal(self, row: int, label: Array) -> ValueError:
        """Say why the readout would not learn this label."""
        readout: Any = self._model.readout_
        return readout.refusal(row, targets=label)
