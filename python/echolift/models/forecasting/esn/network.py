"""A reservoir on tracks: the rows that a readout learns from, and the forecasts that it makes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...._core import dynamics as driving
from ...._core import forecast as core
from ...._engine.blocks import Block, Blocks
from ...._engine.passes import (
    Batch,
    HostReadout,
    Layout,
    Pass,
    Window,
    first_bad_row,
    overflow_error,
)
from ...._utils.runtime import Progress, block_rows, row_slices
from ...._utils.typing import Array
from ...._utils.validation import as_block
from ....base import Expansion, Readout
from ..panel import ranges
from .tracks import Tracks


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


class TrackNetwork:
    def __init__(self, reservoir: Expansion, tracks: Tracks) -> None:
        self.tracks = tracks
        self.dynamics = reservoir.compile()
        self._seed = reservoir.seed_
        traits = reservoir.traits()
        plain, self.noisy = traits.state_is_features, traits.noisy
        self._recorder = self.dynamics if plain else core.states_of(self.dynamics)
        n_direct = tracks.design.n_direct(tracks.width, tracks.exog.shape[1])
        self.n_features = self.dynamics.n_features + n_direct
        self.n_outputs = tracks.design.span * tracks.width
        self._anchor = tracks.design.anchor(tracks.width)
        first = self.dynamics.n_features
        self._lags = slice(first, first + tracks.design.lags * tracks.width)

    def _pick(
        self, source: driving.Dynamics, rows: Array, most: int, *, noisy: bool = False
    ) -> Iterator[tuple[slice, Array]]:
        """Run once through the tracks, and yield the features of these rising rows in parts."""
        tracks = self.tracks
        size = block_rows(max(source.n_features, source.state_size, 4 * source.n_inputs))
        buffer = np.empty((min(size, len(rows)), source.n_features), source.dtype)

        def key(window: Window) -> tuple[int, int, int]:
            return self._seed, window.sequence, window.step + int(tracks.clocks[window.sequence])

        run = Pass(source, tracks.starts)
        for first, picked in run.pick(tracks, rows, size, buffer, key if noisy else None):
            if not np.isfinite(picked).all():
                row = rows[[first + first_bad_row(picked)]]
                raise overflow_error("states", int(tracks.times(row)[0]))
            for part in row_slices(len(picked), most):
                yield slice(first + part.start, first + part.stop), picked[part]

    def blocks(self, origins: Array, gain: float, progress: Progress | None = None) -> Blocks:
        """Return the training rows at these origins, with the features multiplied by `gain`."""

        def read() -> Iterator[Block]:
            most = block_rows(4 * (self.n_features + self.n_outputs))
            buffer = np.empty((min(most, len(origins)), self.n_features))
            for part, features in self._pick(self.dynamics, origins, most, noisy=True):
                yield self._block(origins[part], features, gain, buffer[: len(features)])
                if progress:
                    progress.advance(len(features))

        return Blocks(read, len(origins), self.n_features, (self.n_outputs,))

    def blocks_by_time(self, origins: Array, gain: float, progress: Progress) -> Blocks:
        """Like `blocks`, but with the tracks interleaved, for readouts that heed the order."""
        tracks = self.tracks
        if len(tracks.lengths) == 1:
            return self.blocks(origins, gain, progress)
        size = max(block_rows(4 * (self.n_features + self.n_outputs)) // len(tracks.lengths), 1)

        def read() -> Iterator[Block]:
            states = self._starts()
            chosen = np.zeros(tracks.offsets[-1], bool)
            chosen[origins] = True
            for first in range(0, tracks.lengths.max(), size):
                active = np.flatnonzero(tracks.lengths > first)
                counts = np.minimum(tracks.lengths[active] - first, size)
                rows, features = self._train(states, active, first, counts)
                order = np.argsort(tracks.times(rows), kind="stable")
                if len(order := order[chosen[rows[order]]]):
                    out = np.empty((len(order), self.n_features))
                    yield self._block(rows[order], features[order], gain, out)
                    progress.advance(len(order))

        return Blocks(read, len(origins), self.n_features, (self.n_outputs,))

    def _starts(self) -> Array:
        states = np.zeros((len(self.tracks.lengths), self.dynamics.state_size), self.dynamics.dtype)
        if self.tracks.starts is not None:
            states[:] = self.tracks.starts
        return states

    def _train(
        self, states: Array, active: Array, first: int, counts: Array
    ) -> tuple[Array, Array]:
        """Advance the states of some tracks from their row `first`; return rows and features."""
        tracks, dynamics = self.tracks, self.dynamics
        begins = tracks.offsets[active] + first
        rows = ranges(begins, begins + counts)
        inputs, edges = tracks.inputs(rows, dynamics.dtype), np.cumsum([0, *counts])
        features = np.empty((len(rows), dynamics.n_features), dynamics.dtype)
        # Noise depends on a track's number and its clock, which a batch holds for one track only.
        for part in row_slices(len(active), 1 if self.noisy else len(active)):
            own, span = active[part], slice(edges[part.start], edges[part.stop])
            offsets = as_block(edges[part.start : part.stop + 1] - span.start, np.intp)
            batch = Batch(inputs[span], offsets, states[own], finals := states[own])
            key = self._seed, int(own[0]), int(tracks.clocks[own[0]]) + first
            driving.features(dynamics, batch, Layout(), key, None, features[span], None)
            states[own] = finals
        return rows, features

    def noisy_endings(self) -> Array:
        """Return the states of `endings` as training has them, with its noise."""
        tracks, states = self.tracks, self._starts()
        passed = np.maximum(tracks.lengths - tracks.design.span, 0)
        size = max(block_rows(self.dynamics.n_features) // len(passed), 1)
        for first in range(0, passed.max(), size):
            active = np.flatnonzero(passed > first)
            self._train(states, active, first, np.minimum(passed[active] - first, size))
        return states

    def _block(self, origins: Array, features: Array, gain: float, out: Array) -> Block:
        n = self.dynamics.n_features
        np.multiply(features, gain, out=out[:, :n])
        self.tracks.write_direct(origins, out[:, n:])
        targets = self.tracks.targets(origins)
        if self._anchor is not None:
            targets -= out[:, self._lags] @ self._anchor.T
        return Block(out, targets)

    def states(self, origins: Array, most: int) -> Iterator[tuple[slice, Array]]:
        """Yield the state before each origin, none of which may be a track's first row."""
        return self._pick(self._recorder, origins - 1, most)

    def all_states(self, origins: Array) -> Array:
        out = np.empty((len(origins), self.dynamics.state_size), self.dynamics.dtype)
        for part, states in self.states(origins, max(len(origins), 1)):
            out[part] = states
        return out

    def forecast(self, weights: Weights, origins: Array, states: Array, horizon: int) -> Array:
        """Return scaled (origin, step, column) forecasts, which the caller must check."""
        tracks, design, dtype = self.tracks, self.tracks.design, self.dynamics.dtype
        places = as_block(tracks.places(origins), np.intp)
        out = np.empty((len(origins), horizon, tracks.width))
        weights = self._causal(weights)
        with np.errstate(over="ignore"):
            coef, intercept = (np.array(array, dtype, order="C") for array in weights[:2])
        if self._anchor is not None:
            coef[:, self._lags] += self._anchor
        host = None
        if (predict := weights.predict) is not None:
            host = HostReadout(Layout(), lambda rows: predict(rows) + rows @ coef.T).__call__
        core.forecast(
            self.dynamics,
            (design.lags, design.level_rows, design.exog_lags, design.span),
            tracks.values,
            tracks.exog,
            places,
            states,
            coef,
            intercept,
            host,
            out.reshape(len(origins), horizon * tracks.width),
            None,
        )
        if not tracks.scaling["extent"].all():
            # A column that never varied has shown nothing to learn, so it repeats its last value.
            constant = tracks.scaling_at(origins)["extent"] == 0
            np.copyto(out, tracks.values[places - 1, None], where=constant)
        return out

    def _causal(self, weights: Weights) -> Weights:
        """Return weights under which no step sees the inputs of a later one.

        Each later input is replaced by what its autocorrelation expects from the step's own.
        """
        span, n_inputs = self.tracks.design.span, self.tracks.exog.shape[1]
        if (correlations := self.tracks.input_scaling.autocorrelations) is None or span == 1:
            return weights
        first, n_ahead = self.n_features - span * n_inputs, correlations.shape[1]
        if (predict := weights.predict) is None:
            coef, steps = weights.coef.copy(), np.arange(span)
            ahead = coef[:, first:].reshape(span, -1, span, n_inputs)[..., :n_ahead]
            lags = (steps - steps[:, None])[:, None, :, None]
            expected = np.where(lags > 0, ahead * correlations[lags[..., 0]], 0).sum(axis=2)
            ahead *= lags <= 0
            ahead[steps, :, steps] += expected
            return weights._replace(coef=coef)

        def predict_each_step(rows: Array) -> Array:
            rows, outputs = rows.copy(), []
            ahead = rows[:, first:].reshape(len(rows), span, n_inputs)[..., :n_ahead]
            for step in reversed(range(span)):
                ahead[:, step + 1 :] = ahead[:, step, None] * correlations[1 : span - step]
                outputs.append(predict(rows).reshape(len(rows), span, -1)[:, step])
            return np.hstack(outputs[::-1])

        return weights._replace(predict=predict_each_step)

    def endings(self) -> Tracks:
        """Return what must be kept of each track to forecast from its end and to learn more."""
        tracks = self.tracks
        kept = np.minimum(tracks.lengths, tracks.design.span)
        states = self._starts()
        moved = kept < tracks.lengths
        states[moved] = self.all_states((tracks.offsets[1:] - kept)[moved])
        return tracks.last(kept, states)
