"""The options with which streams and fleets take raw readings."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import chdtri

from ..._core import stream as core
from ..._utils.estimator import Saveable
from ..._utils.params import check_bool, check_real
from ..._utils.typing import Array
from ..._utils.validation import as_block, as_numeric, check_columns, require_finite
from .network import EchoStateNetwork

# The first values of a stream's watch, as in cpp/echolift/models/temporal/watch.hpp.
SCORE, ALARM, THRESHOLD, WILD = range(4)
_LEAST_ROWS = 30  # of training, for its range to say what a wild value is


@dataclass(frozen=True)
class WatchOptions(Saveable):
    """They are described in `Stream`."""

    standardize: bool = False
    bridge: bool = False
    guard: bool = False
    false_alarm_rate: float | None = None
    predicts_input: bool | None = None

    def __post_init__(self) -> None:
        self._check_state()

    def _check_state(self) -> None:
        for name in ("standardize", "bridge", "guard"):
            check_bool(name, getattr(self, name))
        if self.false_alarm_rate is not None:
            check_real("false_alarm_rate", self.false_alarm_rate, at_least=1e-12, at_most=0.5)
        if self.predicts_input is not None:
            check_bool("predicts_input", self.predicts_input)

    @property
    def acts(self) -> bool:
        """Whether any option is on."""
        return replace(self, predicts_input=None) != WatchOptions()

    @property
    def takes_gaps(self) -> bool:
        return self.bridge or self.guard

    def predicted(self, model: EchoStateNetwork) -> list[int]:
        """Return the input whose next value each output is, if that is what the outputs are."""
        found, n_outputs = model.predicted_columns_, len(model.position_.target)
        if self.predicts_input and n_outputs > model.n_features_in_:
            raise ValueError(
                f"predicts_input=True needs an input for each output, but the model has "
                f"{model.n_features_in_} inputs and {n_outputs} outputs"
            )
        if found is None:
            return list(range(n_outputs)) if self.predicts_input else []
        return found.tolist() if self.predicts_input in (None, True) else []

    def compile(self, model: EchoStateNetwork) -> core.Watch:
        n_outputs, rate, end = len(model.position_.target), self.false_alarm_rate, model.position_
        # Gaussian errors give the first threshold. It then follows the errors' own law.
        threshold = np.sqrt(chdtri(n_outputs, rate) / n_outputs) if rate else 0.0
        known = [found for found in (model.input_range_, model.target_range_) if found is not None]
        trusted = len(known) == 2 and (end.sequence or end.step >= _LEAST_ROWS)
        ranges = np.hstack(known).T.ravel().tolist() if trusted and not self.standardize else []
        switches = bool(self.standardize), bool(self.bridge), bool(self.guard)
        return core.Watch(
            model.n_features_in_,
            n_outputs,
            *switches,
            rate or 0.0,
            threshold,
            self.predicted(model),
            ranges,
        )

    def require_scores(self) -> None:
        if self.false_alarm_rate is None:
            raise AttributeError("anomaly scores need a false_alarm_rate; it is None")


def read_rows(
    model: EchoStateNetwork, X: Any, name: str, *, gaps: bool, reset: bool = False
) -> Array:
    """Return readings as a block, in which NaN and infinity are allowed if `gaps`."""
    values = as_numeric(X, name, estimator=model)
    check_columns(model, X, values, reset=reset)
    if not gaps:
        require_finite(values, name)
    return as_block(values)
