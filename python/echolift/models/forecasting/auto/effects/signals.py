"""Inputs as signals of about unit size, each of which is zero at the input's usual value."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ....._core import panels as core
from ....._core import preparation
from ....._utils.estimator import Saveable
from ....._utils.typing import Array
from ....._utils.validation import as_block
from ...panel import Panel


@dataclass(frozen=True)
class Signals(Saveable):
    """Each array has a value per input, but for `logged`, which lists the positive, graded ones."""

    limits: Array  # as two rows; a value beyond them in training is taken for missing
    usual: Array
    scale: Array  # infinite if the input never varied
    is_event: Array  # whether it is mostly at its usual value, and is so when it is missing
    logged: Array
    log_scale: Array
    log_reach: Array  # twice or half the furthest that each has been from its mean
    per_series: bool  # whether logarithms count from each series' own mean
    reach: float  # of any signal

    _shapes = {"limits": (2, "exog"), "logged": ("logs",), "log_scale": ("logs",)}
    _shapes |= {"log_reach": ("logs",)}
    _shapes |= dict.fromkeys(["usual", "scale", "is_event"], ("exog",))

    @classmethod
    def of(cls, panel: Panel) -> Signals:
        limits = preparation.plausible_ranges(as_block(panel.exog))
        # Beyond the root of the rows, an effect's error would be more than the noise.
        reach = float(np.sqrt(len(panel.exog)))
        return cls(limits, *core.describe_inputs(panel, limits), len(panel) > 1, reach)

    @property
    def owners(self) -> Array:
        """The input of each signal. Those of a row itself come before those of earlier rows."""
        inputs = np.arange(len(self.usual))
        copies = core.count_earlier_signals(len(inputs))
        return np.concatenate([inputs, self.logged, np.tile(inputs, copies)])

    def _check_state(self) -> None:
        if not np.isin(self.logged, np.arange(len(self.usual))).all():
            raise ValueError("a logarithm belongs to no input")

    def is_outlying(self, exog: Array) -> Array:
        return (exog < self.limits[0]) | (exog > self.limits[1])
