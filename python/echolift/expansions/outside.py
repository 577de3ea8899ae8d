"""Scikit-learn's transformers as expansions, and the copies of expansions that models make."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._core import dynamics as core
from .._core import expansions as compiled
from .._engine.contracts import ContractError, checked_result, name_of, require_methods
from .._engine.folds import thinned
from .._utils.estimator import Adapter, seeded_copy
from .._utils.params import check_int, draw_seed
from .._utils.runtime import require_memory
from .._utils.seeds import first_seed
from .._utils.typing import Array, Seed
from ..base import Expansion
from ..base.expansion import Examples, Traits

_PROBE_ROWS = 8


class TransformerExpansion(Adapter, Expansion):
    """An expansion without a state. The transformer is fitted on all the training rows at once."""

    def __init__(self, estimator: Any, *, random_state: Seed = None) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def traits(self) -> Traits:
        return Traits(learns_from_data=True, finite_memory=True)

    def compile(self, feedback_weights: Array | None = None) -> core.Dynamics:
        return compiled.hosted(self.n_features_in_, self.n_features_out_, 0, self._run_steps)

    def _draw(
        self, n_inputs: int, rng: np.random.Generator, examples: Callable[[], Examples] | None
    ) -> int:
        name = type(self.estimator).__name__
        if examples is None:
            raise ValueError(
                f"{name} learns from data, so fit it in a model or a DeepReservoir first, and pass "
                "that model's reservoir_ or the DeepReservoir"
            )
        inputs, targets, self.columns_ = examples()
        require_memory(
            16 * inputs.n_rows * n_inputs,
            f"fitting {name} on {inputs.n_rows:,} rows of {n_inputs:,} columns",
            "fit it on fewer rows, and pass it in sklearn.frozen.FrozenEstimator",
        )
        rows = inputs.rows(0, inputs.n_rows).copy()  # A transformer may work in place.
        probes = rows[thinned(len(rows), _PROBE_ROWS)]
        self.estimator_ = seeded_copy(self.estimator, draw_seed(rng))
        targets = np.reshape(np.nan * rows[:, 0] if targets is None else targets, (len(rows), -1))
        if not (known := ~pd.isna(targets).any(axis=1)).any():
            self.estimator_.fit(self._as_given(rows))
        else:
            targets = targets[known, 0] if targets.shape[1] == 1 else targets[known]
            self.estimator_.fit(self._as_given(rows[known]), targets)
        return self._checked_width(probes)

    def _checked_width(self, probes: Array) -> int:
        """Return the number of features, which must not depend on how rows are cut into blocks."""
        together = self._transformed(probes.copy(), -1)
        if len(probes) == 1:
            return together.shape[1]
        # Leaving out a row and reversing the rest gives each row another past and other company.
        apart = self._transformed(probes[:0:-1].copy(), together.shape[1])
        moved = np.abs(together[:0:-1] - apart) > 1e-3 * np.abs(together).max()
        # Rounding may carry the odd row across the edge of a bin.
        if moved.any(axis=1).sum() > len(moved) / 2:
            raise ContractError(
                f"{name_of(self.estimator_, 'transform')} must treat each row by itself, but its "
                "result depends on the other rows; a part with a memory must be an Expansion, and "
                "a chain of parts a DeepReservoir"
            )
        return together.shape[1]

    def _as_given(self, rows: Array) -> Any:
        return rows if self.columns_ is None else pd.DataFrame(rows, columns=self.columns_)

    def _transformed(self, rows: Array, width: int) -> Array:
        result = self.estimator_.transform(self._as_given(rows))
        return checked_result(result, (len(rows), width), name_of(self.estimator_, "transform"))

    def _run_steps(self, inputs: Array, state: Array, features: Array) -> None:
        # Inputs are not finite only where a closed loop has diverged, which its owner reports.
        finite = np.isfinite(inputs).all()
        features[:] = self._transformed(inputs, features.shape[1]) if finite else np.nan


def as_expansion(part: object, name: str = "reservoir") -> Expansion:
    """Return an expansion itself, or a transformer in its adapter."""
    if isinstance(part, Expansion):
        return part
    if isinstance(part, type) or not any(hasattr(part, m) for m in ("fit", "transform", "step")):
        raise ValueError(
            f"{name} must be a Reservoir or the like, or a scikit-learn transformer; "
            f"got {name}={part!r:.80}"
        )
    if hasattr(part, "step") and not hasattr(part, "transform"):
        raise ContractError(
            f"{name_of(part, 'step')} makes it an expansion only if the class derives from "
            "echolift.base.Expansion"
        )
    require_methods(part, "an expansion", "fit", "transform")
    return TransformerExpansion(part)


def new_expansion(reservoir: object, default: Expansion | None, seed: Seed) -> Expansion:
    """Return an unfitted copy of a model's `reservoir`, with the model's seed if it has none."""
    expansion: Expansion = clone(as_expansion(default if reservoir is None else reservoir))
    if isinstance(seed, int | np.integer):
        check_int("random_state", seed)
    else:
        seed = first_seed(seed)
    if getattr(expansion, "random_state", 0) is None:
        expansion.__dict__["random_state"] = seed
    return expansion


def unseeded(expansion: Expansion) -> Expansion:
    """Return an unfitted copy without any seed, so that one new seed redraws every layer."""
    seeds = [name for name in expansion.get_params() if name.split("__")[-1] == "random_state"]
    return clone(expansion).set_params(**dict.fromkeys(seeds))
