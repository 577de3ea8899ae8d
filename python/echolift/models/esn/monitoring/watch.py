"""The options with which streams and fleets take raw readings."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtri

from ...._core import stream as core
from ...._utils.estimator import Saveable
from ...._utils.params import check_bool, check_choice, check_real
from ...._utils.typing import Array
from ...._utils.validation import as_block, as_numeric, check_columns
from ..network import EchoStateNetwork

# The first values of a stream's watch, as in cpp/echolift/models/temporal/watch.hpp.
SCORE, ALARM, THRESHOLD, GLITCHES = range(4)
_LEAST_ROWS = 30  # of training, for its range to say what a glitch is
_LARGEST = 1e100


@dataclass(frozen=True)
class WatchOptions(Saveable):
    """They are described in `Stream`."""

    standardize: bool = False
    bridge: bool = False
    guard: bool | str = "auto"
    false_alarm_rate: float | None = None
    predicts_input: bool | None = None

    def __post_init__(self) -> None:
        self._check_state()

    def _check_state(self) -> None:
        check_bool("standardize", self.standardize)
        check_bool("bridge", self.bridge)
        if isinstance(self.guard, str):
            check_choice("guard", self.guard, ["auto"])
        else:
            check_bool("guard", self.guard)
        if self.false_alarm_rate is not None:
            check_real("false_alarm_rate", self.false_alarm_rate, at_least=1e-12, at_most=0.5)
        if self.predicts_input is not None:
            check_bool("predicts_input", self.predicts_input)

    @property
    def strict(self) -> bool:
        return bool(self.guard) and self.guard != "auto"

    @property
    def takes_gaps(self) -> bool:
        return self.bridge or self.strict

    @property
    def monitors(self) -> bool:
        """Whether each reading is compared with its prediction."""
        return self.standardize or self.strict or self.false_alarm_rate is not None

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

    def compile(self, model: EchoStateNetwork, *, dormant: bool = False) -> core.Watch:
        n_outputs, rate, end = len(model.position_.target), self.false_alarm_rate, model.position_
        # Gaussian errors give the first threshold. It then follows the errors' own law.
        threshold = np.sqrt(chdtri(n_outputs, rate) / n_outputs) if rate else 0.0
        known = [found for found in (model.input_range_, model.target_range_) if found is not None]
        trusted = len(known) == 2 and (end.sequence or end.step >= _LEAST_ROWS)
        units = np.column_stack([model.scaler_.mean, model.scaler_.scale])[: model.n_features_in_]
        return core.Watch(
            model.n_features_in_,
            n_outputs,
            "strict" if self.strict else "gross" if self.guard else "none",
            bool(self.standardize),
            bool(self.bridge),
            rate or 0.0,
            threshold,
            self.predicted(model),
            np.hstack(known).T.ravel().tolist() if trusted else [],
            units.ravel().tolist(),
            min(_LARGEST, float(np.finfo(model.state_.dtype).max)),
            dormant,
        )

    def require_scores(self) -> None:
        if self.false_alarm_rate is None:
            raise AttributeError("anomaly scores need a false_alarm_rate; it is None")


def read_rows(model: EchoStateNetwork, X: Any, name: str, *, reset: bool = False) -> Array:
    """Return readings as a block, which may hold NaN and infinity."""
    values = as_numeric(X, name, estimator=model)
    check_columns(model, X, values, reset=reset)
    return as_block(values)
