"""Scores an `ESNRegressor` by free runs from many origins in its held-out rows."""

import copy
from collections.abc import Collection
from typing import Any

import numpy as np

from ..._core.numerics import column_deviations, step_errors
from ..._engine.folds import ModelForm, thinned
from ..._engine.sequences import Sequences
from ..._utils.attractors import Cloud
from ..._utils.params import check_int
from ..._utils.runtime import one_blas_thread, require_memory
from ..._utils.typing import Array
from ...readouts.ridge import alpha_grid
from .divergence import MARGIN
from .free_run import ClosedLoop, Starts
from .network import EchoStateNetwork
from .trainer import GivenRows, NetworkTrainer, predicted_columns
from .validation import NetworkFolds, each_readout

_HELD_OUT = 0.3  # of each sequence, at its end
_ORIGINS, _WARM_UP = 32, 500
_VALID_ERROR = 0.3
# The long runs that must stay on the attractor, in a trial and for the refitted model.
_LONG_RUNS, _TRIAL_STEPS, _FINAL_STEPS = 16, 1500, 12_000
_LONG_RUN_ALPHAS = 4


class FreeRunFolds(NetworkFolds):
    """The error is from 0 to 1 for a model that keeps the attractor, and from 1 to 2 if not."""

    metric = "free-run error"
    default_alphas = np.r_[alpha_grid(-20, -10)[::4], alpha_grid(-8, 1)[::2]]

    def __init__(self, model: EchoStateNetwork, X: Any, y: Any, horizon: int | None) -> None:
        super().__init__(model, X, y)
        inputs, targets = self.inputs, self.targets
        self.rows, self.values = inputs[:], targets[:]
        self.inputs, self.targets = Sequences([self.rows]), Sequences([self.values])
        if np.isnan(self.values).any() or predicted_columns(inputs, targets) is None:
            raise ValueError(
                "objective='free_run' needs each row of y to be the next row of X, or of some of "
                "its columns, with no NaN: pass X=series[:-1] and y=series[1:]"
            )
        firsts, self.stops = inputs.offsets[:-1], inputs.offsets[1:]
        held = (_HELD_OUT * np.diff(inputs.offsets)).astype(np.intp)
        if held.max() < 10:
            raise ValueError(f"objective='free_run' needs a sequence of {10 / _HELD_OUT:.0f} rows")
        cuts = self.stops - held
        self.training = [
            [values[first:cut] for first, cut in zip(firsts, cuts, strict=True)]
            for values in (self.rows, self.values)
        ]
        self.horizon = min(1000, int(held.max()) // 2)
        if horizon is not None:  # A longer run could not be compared with anything.
            self.horizon = min(check_int("horizon", horizon, at_least=1), int(held.max()))
        spans = zip(cuts, self.stops - np.minimum(self.horizon // 3, held // 2), strict=True)
        origins = np.concatenate([np.arange(*span) for span in spans])
        self.origins = origins[thinned(len(origins), _ORIGINS)]
        owners = np.searchsorted(self.stops, self.origins, side="right")
        self.firsts, self.stops = firsts[owners, None], self.stops[owners, None]
        size = 40 * _LONG_RUNS * max(_FINAL_STEPS, 2 * self.horizon) * self.rows.shape[1]
        require_memory(size, f"free runs of {self.rows.shape[1]:,} columns", "use LocalESN")
        self._describe_attractor()

    def _describe_attractor(self) -> None:
        values, half = self.values, len(self.values) // 2
        self.units, self.cloud = column_deviations(values), Cloud(values)
        self.tolerance = 0.05 + 1.5 * Cloud(values[:half]).distance(values[half:])
        margin = MARGIN * np.maximum(np.ptp(values, axis=0), self.units)
        self.low, self.high = values.min(axis=0) - margin, values.max(axis=0) + margin
        # A run that has died down moves far less than any stretch of the data.
        self.stretch = min(_TRIAL_STEPS // 2, len(values) // 4)
        stretches = values[: len(values) // self.stretch * self.stretch]
        stretches = stretches.reshape(-1, self.stretch, len(self.units))
        self.least_motion = self._motion(stretches).min() / 3

    def _motion(self, runs: Array) -> Array:
        return (runs[:, -self.stretch :].std(axis=1) / self.units).mean(axis=1)

    def defaults(self, model: EchoStateNetwork, searched: Collection[str] = ()) -> dict[str, Any]:
        pinned = super().defaults(model, searched)
        return pinned | ({"reservoir__topology": "bundled"} if model.reservoir is None else {})

    def forms(self, model: EchoStateNetwork, space: dict[str, Any]) -> list[ModelForm]:
        """A flow that is seen whole needs almost no memory, and a noisy or partial view some."""
        size = float(self.rows.std(axis=0).mean()) or 1.0
        units = NetworkTrainer(model).units(self.inputs)
        seen = float((self.rows.std(axis=0) / units.scale).mean()) or 1.0
        scale = 1 / (seen * np.sqrt(self.rows.shape[1] / 3))
        scalings = scale * np.r_[0.3, 0.15, 0.5, 0.5, 1.5]
        noises = size * np.r_[1e-12, 1e-12, 1e-3, 1e-2, 1e-4]
        ranges = {
            "spectral_radius": ((0.01, 1.3, "log"), [0.02, 0.2, 0.3, 0.7, 0.03]),
            "leak_rate": ((0.1, 1.0), [1.0, 1.0, 0.7, 0.4, 1.0]),
            "input_scaling": ((0.02 * scale, 3 * scale, "log"), scalings),
            "bias_scaling": ((0.0, 2.0), [1.0] * 5),
            "input_noise": ((1e-12 * size, 0.1 * size, "log"), noises),
        }
        names = {name: name.rpartition("__")[2] for name in [*space, "input_noise"]}
        found = {name: ranges[setting] for name, setting in names.items() if setting in ranges}
        guesses = [{name: float(own[1][i]) for name, own in found.items()} for i in range(5)]
        return [ModelForm(space | {name: own[0] for name, own in found.items()}, guesses, {})]

    def errors(self, model: EchoStateNetwork, alphas: Array | None) -> dict[str, Array]:
        trainer = NetworkTrainer(model)
        inputs, targets = self._start(trainer, *self.training)
        trainer.require_lengths(np.diff(inputs.offsets), many=len(inputs) > 1)
        readouts = self._readouts(trainer, inputs, targets, alphas)
        loop, starts = self._starts(model)
        steps = self.origins[:, None] + np.arange(self.horizon)
        seen, truth = steps < self.stops, self.values[np.minimum(steps, self.stops - 1)]
        known, dtype = self._known(loop, self.horizon), loop.dynamics.dtype
        projections = [model._projection(dtype, readout) for readout in readouts]
        measures = "error", "valid_steps", "distance"
        found = {name: np.full(len(readouts), np.nan) for name in measures}
        for i, projection in enumerate(projections):
            if np.isfinite(projection.weights).all():
                errors = step_errors(loop.run(starts, known, projection), truth, self.units)
                worst = np.maximum.accumulate(np.minimum(errors, 1), axis=1)
                # The root gives a say to the small errors of runs that outlast the horizon.
                means = (np.sqrt(worst) * seen).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
                found["error"][i] = 1 + means.mean()
                found["valid_steps"][i] = np.median((seen & (worst <= _VALID_ERROR)).sum(axis=1))
        for i in np.argsort(found["error"])[:_LONG_RUN_ALPHAS]:
            found["distance"][i] = self._distance(loop, starts, _TRIAL_STEPS, projections[i])
            if found["distance"][i] <= self.tolerance:
                found["error"][i] -= 1
                break
        return found

    def _readouts(
        self, trainer: NetworkTrainer, inputs: Sequences, targets: Sequences, alphas: Array | None
    ) -> list[Any]:
        if alphas is None:
            trainer.learn(GivenRows(inputs, targets), whole=True)
            return [trainer.readout]
        path = trainer.readout.new_path(trainer.n_features, targets.n_columns, alphas)
        with path.threads():
            path = path.extended(trainer.source(inputs, targets, None).blocks())
            return each_readout(trainer.readout, path, alphas)

    def _starts(self, model: EchoStateNetwork) -> tuple[ClosedLoop, Starts]:
        loop = ClosedLoop(model, has_inputs=self.rows.shape[1] > self.values.shape[1])
        begins = np.maximum(self.firsts[:, 0], self.origins - max(_WARM_UP, 2 * model.washout))
        spans = zip(begins, self.origins + 1, strict=True)
        return loop, loop.after([self.rows[begin:stop] for begin, stop in spans])

    def _known(self, loop: ClosedLoop, n_steps: int) -> list[Array]:
        """Return each run's known inputs, which go round their sequence again after its end."""
        steps = self.origins[:, None] + np.arange(n_steps) - self.firsts
        return list(self.rows[:, loop.known][self.firsts + steps % (self.stops - self.firsts)])

    def _distance(self, loop: ClosedLoop, starts: Starts, n_steps: int, projection: Any) -> float:
        """Return the long runs' distance from the attractor, or infinity if one leaves or dies."""
        some = thinned(len(self.origins), _LONG_RUNS)
        known = self._known(loop, n_steps)
        begun = Starts(starts.states[some], starts.outputs[some])
        runs = loop.run(begun, [known[i] for i in some], projection)
        inside = ((runs >= self.low) & (runs <= self.high)).all()
        if not inside or self._motion(runs).min() < self.least_motion:
            return np.inf
        with one_blas_thread():
            return self.cloud.distance(runs)

    def fault(self, model: Any, error: float) -> str | None:
        quiet = copy.copy(model).set_params(verbose=False)
        if self._distance(*self._starts(quiet), _FINAL_STEPS, None) <= self.tolerance:
            return None
        return (
            "no setting kept its long free runs on the attractor; try more trials, more units or "
            "more rows"
        )
