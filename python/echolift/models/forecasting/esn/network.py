"""A reservoir on tracks: the rows that a readout learns from, and the forecasts that it makes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...._core import dynamics as driving
from ...._core import forecast as core
from ...._core import preparation
from ...._engine import passes
from ...._engine.blocks import Block, Blocks
from ...._utils.runtime import Progress, block_rows, row_slices
from ...._utils.typing import Array
from ....base import Expansion, Readout
from ..panel import offsets_of, ranges
from .inputs import InputScaling


class Weights(NamedTuple):
    coef: Array  # (outputs, features)
    intercept: Array
    predict: Callable[[Array], Array] | None = None  # of a readout that is not linear

    @classmethod
    def of(cls, readout: Readout, n_states: int, gain: float) -> Weights:
        """Return those of a readout that has learnt the first features multiplied by `gain`."""
        gains = np.where(np.arange(readout.n_features_in_) < n_states, gain, 1)
        if readout.is_linear:
            coef, intercept = readout.linear_weights()
            return cls(coef * gains, intercept)
        zeros = np.zeros((readout.n_targets, len(gains)))
        return cls(zeros, zeros[:, 0], lambda rows: readout.predict_block(rows * gains))

    def causal(self, span: int, n_inputs: int, correlations: Array) -> Weights:
        """Return weights under which no step sees the inputs of a later one.

        Each later input is replaced by what its autocorrelation expects from the step's own.
        """
        if (predict := self.predict) is None:
            coef = preparation.hide_later_inputs(self.coef, span, n_inputs, correlations)
            return self._replace(coef=coef)

        def predict_each_step(rows: Array) -> Array:
            rows, outputs = rows.copy(), []
            inputs = rows[:, -span * n_inputs :].reshape(len(rows), span, n_inputs)
            ahead = inputs[..., : correlations.shape[1]]
            for step in reversed(range(span)):
                ahead[:, step + 1 :] = ahead[:, step, None] * correlations[1 : span - step]
                outputs.append(predict(rows).reshape(len(rows), span, -1)[:, step])
            return np.hstack(outputs[::-1])

        return self._replace(predict=predict_each_step)


class TrackNetwork:
    """A track goes through the reservoir as one sequence: a column, or a series if it is joint."""

    def __init__(
        self, reservoir: Expansion, tracks: preparation.Tracks, inputs: InputScaling, states: Array
    ) -> None:
        """`states` are those before the tracks' first rows, and are empty for rest."""
        self.tracks, self.inputs, self.dynamics = tracks, inputs, reservoir.compile()
        traits, first = reservoir.traits(), self.dynamics.n_features
        self._seed, self.noisy, plain = reservoir.seed_, traits.noisy, traits.state_is_features
        self._recorder = self.dynamics if plain else core.states_of(self.dynamics)
        lags, _, _, self.span = tracks.windows
        self.n_features, self.n_outputs = first + tracks.n_direct, self.span * tracks.width
        self._anchor, self._lags = tracks.anchor(), slice(first, first + lags * tracks.width)
        self._block_rows = block_rows(4 * (self.n_features + self.n_outputs))
        self.initial = states.reshape(len(tracks.lengths), -1) if states.size else None

    def _pick(
        self, source: driving.Dynamics, rows: Array, most: int, *, noisy: bool = False
    ) -> Iterator[tuple[slice, Array]]:
        """Run once through the tracks, and yield the features of these rising rows in parts."""
        size = block_rows(max(source.n_features, source.state_size, 4 * source.n_inputs))
        buffer = np.empty((min(size, len(rows)), source.n_features), source.dtype)
        run, clocks = passes.Pass(source, self.initial), self.tracks.clocks

        def key(window: passes.Window) -> tuple[int, int, int]:
            return self._seed, window.sequence, window.step + int(clocks[window.sequence])

        for first, picked in run.pick(self.tracks, rows, size, buffer, key if noisy else None):
            if not np.isfinite(picked).all():
                row = rows[[first + passes.first_bad_row(picked)]]
                raise passes.overflow_error("states", int(self.tracks.locate(row)[1][0]))
            for part in row_slices(len(picked), most):
                yield slice(first + part.start, first + part.stop), picked[part]

    def blocks(self, origins: Array, gain: float, progress: Progress, *, by_time: bool) -> Blocks:
        """Return the training rows at these origins, with the features multiplied by `gain`.

        With `by_time` the tracks are interleaved, for readouts that heed the order.
        """

        def read() -> Iterator[Block]:
            if by_time and len(self.tracks.lengths) > 1:
                parts = self._interleaved(origins)
            else:
                picked = self._pick(self.dynamics, origins, self._block_rows, noisy=True)
                parts = ((origins[part], features) for part, features in picked)
            buffer = np.empty((0, self.n_features))
            for rows, features in parts:
                if len(buffer) < len(rows):
                    buffer = np.empty((len(rows), self.n_features))
                out = buffer[: len(rows)]
                np.multiply(features, gain, out=out[:, : self.dynamics.n_features])
                targets = self.tracks.examples(rows, out)
                if self._anchor is not None:
                    targets -= out[:, self._lags] @ self._anchor.T
                yield Block(out, targets)
                progress.advance(len(rows))

        return Blocks(read, len(origins), self.n_features, (self.n_outputs,))

    def _interleaved(self, origins: Array) -> Iterator[tuple[Array, Array]]:
        chosen = np.bincount(origins, minlength=self.tracks.offsets[-1]) > 0
        for rows, features in self._in_step(self._first_states(), self.tracks.lengths):
            order = np.argsort(self.tracks.locate(rows)[1], kind="stable")
            if len(order := order[chosen[rows[order]]]):
                yield rows[order], features[order]

    def _first_states(self) -> Array:
        states = np.zeros((len(self.tracks.lengths), self.dynamics.state_size), self.dynamics.dtype)
        states[:] = 0 if self.initial is None else self.initial
        return states

    def _in_step(self, states: Array, lengths: Array) -> Iterator[tuple[Array, Array]]:
        """Advance the states together over so many rows of training; yield rows and features."""
        tracks, dynamics, clocks = self.tracks, self.dynamics, self.tracks.clocks
        size = max(self._block_rows // len(lengths), 1)
        for first in range(0, lengths.max(), size):
            active = np.flatnonzero(lengths > first)
            begins, counts = tracks.offsets[active] + first, (lengths[active] - first).clip(0, size)
            rows, edges = ranges(begins, begins + counts), offsets_of(counts)
            inputs = tracks.inputs(rows).astype(dynamics.dtype, copy=False)
            features = np.empty((len(rows), dynamics.n_features), dynamics.dtype)
            # Noise depends on a track's number and clock, which a batch holds for one track only.
            for part in row_slices(len(active), 1 if self.noisy else len(active)):
                own, span = active[part], slice(edges[part.start], edges[part.stop])
                offsets, starts = offsets_of(counts[part]), states[own]
                batch = passes.Batch(inputs[span], offsets, starts, np.empty_like(starts))
                key = self._seed, int(own[0]), int(clocks[own[0]]) + first
                driving.features(dynamics, batch, passes.Layout(), key, None, features[span], None)
                states[own] = batch.finals
            yield rows, features

    def ending_states(self, *, noisy: bool = False) -> Array:
        """Return the states that the next tracks start from, with or without training's noise."""
        states, n_passed = self._first_states(), self.tracks.n_passed
        if noisy:
            for _ in self._in_step(states, n_passed):
                pass
        else:
            moved = np.flatnonzero(n_passed)
            for part, found in self.states(self.tracks.offsets[moved] + n_passed[moved]):
                states[moved[part]] = found
        return states

    def states(self, origins: Array, horizon: int = 1) -> Iterator[tuple[slice, Array]]:
        """Yield the state before each of these rows, in parts that leave room for forecasts."""
        return self._pick(self._recorder, origins - 1, block_rows(8 * horizon * self.tracks.width))

    def forecast(
        self,
        weights: list[Weights],
        origins: preparation.ForecastOrigins,
        horizon: int,
        folds: Array | None = None,
        states: Iterable[tuple[slice, Array]] | None = None,
        progress: Progress | None = None,
    ) -> Array:
        """Return scaled (origin, step, column) forecasts, which the caller must check.

        `folds` tells whose weights each origin takes. `states` saves the pass of the reservoir.
        """
        places = origins.places
        folds = 0 * places if folds is None else folds[origins.owners]
        out = np.empty((len(places), horizon * self.tracks.width))
        for part, found in states or self.states(origins.rows, horizon):
            for fold, own in enumerate(weights):
                if (chosen := folds[part] == fold).any():
                    starts = places[part][chosen], found[chosen]
                    out[part][chosen] = self._roll(own, *starts, horizon)
            if progress:
                progress.advance(len(found))
        return origins.arrange(out)

    def _roll(self, weights: Weights, places: Array, states: Array, horizon: int) -> Array:
        tracks, delayed = self.tracks, self.inputs.delayed(horizon)
        if self.inputs.autocorrelations is not None and self.span > 1:
            weights = weights.causal(self.span, tracks.exog.shape[1], self.inputs.autocorrelations)
        with np.errstate(over="ignore"):
            coef, intercept = (np.array(own, self.dynamics.dtype, order="C") for own in weights[:2])
        if self._anchor is not None:
            coef[:, self._lags] += self._anchor
        host = None
        if (predict := weights.predict) is not None:
            host = passes.HostReadout(
                passes.Layout(), lambda rows: predict(rows) + rows @ coef.T
            ).__call__
        out = np.empty((len(places), horizon * tracks.width))
        arrays = tracks.values, tracks.exog, places, states, coef, intercept
        core.forecast(self.dynamics, tracks.windows, delayed, *arrays, host, out, None)
        return out
