"""Robust readouts on the ridge path, from rows that are held in memory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...._engine.blocks import Block, Blocks
from ...._utils.typing import Array
from ....readouts.ridge import RidgePath
from .prior import INTERMITTENT


class HeldRows(NamedTuple):
    """Training rows of one kind of window."""

    features: Array  # float32, which halves the cost of each pass
    targets: Array
    weights: Array | None = None

    def pick(self, chosen: Array | slice) -> HeldRows:
        weights = None if self.weights is None else self.weights[chosen]
        return HeldRows(self.features[chosen], self.targets[chosen], weights)

    def clipped(self, limit: Array | float) -> HeldRows:
        return self._replace(targets=np.clip(self.targets, -limit, limit))

    def blocks(self) -> Blocks:
        def read() -> Iterator[Block]:
            yield Block(self.features, np.ascontiguousarray(self.targets), self.weights)

        n_rows, n_features = self.features.shape
        return Blocks(read, n_rows, n_features, self.targets.shape[1:])

    def path(self, earlier: RidgePath | None = None) -> RidgePath:
        empty = RidgePath.empty(self.features.shape[1], self.targets.shape[1], intercept=False)
        return (earlier or empty).extended(self.blocks())


def huber_threshold(errors: Array, kind: int) -> Array:
    """Return, for each step, the error beyond which the loss is linear.

    Most series are forecast by about their median. That of intermittent demand is zero, so it is
    forecast by its mean, and only wild errors are held back.
    """
    sizes = np.abs(errors)
    some = np.maximum((sizes > 0).sum(axis=0), 1)
    usual = np.square(np.sqrt(sizes).sum(axis=0) / some)  # which a few wild errors hardly move
    return np.maximum(usual, 1e-9) * (12 if kind == INTERMITTENT else 0.5)
