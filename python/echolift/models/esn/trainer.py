"""The steps of an echo state network's fit, which streams, `tune` and Dask take too."""

import copy
import warnings
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ..._engine.passes import STARTS
from ..._engine.sequences import Sequences, check_sequences, check_step_targets
from ..._utils.params import check_bool, check_choice, check_int, check_real
from ..._utils.runtime import Progress, block_rows, progress_bar
from ..._utils.typing import Array
from ...base import Expansion, Readout
from ...base.expansion import Examples
from ...expansions.outside import new_expansion
from ...expansions.reservoir import Reservoir
from ...readouts.outside import new_readout
from .iterative import TrainingPasses
from .network import EchoStateNetwork
from .training import OUTPUT_ACTIVATIONS, Position, Training


@dataclass(frozen=True)
class NetworkTrainer:
    """A `SequenceTrainer`. It sets the attributes of `model`."""

    model: EchoStateNetwork
    has_state: ClassVar[bool] = True

    @property
    def readout(self) -> Readout:
        return self.model.readout_

    @property
    def n_features(self) -> int:
        return self.model._layout().width(self.model.reservoir_.n_features_out_)

    @property
    def dtype(self) -> Any:
        return self.model.state_.dtype

    def start(
        self,
        X: Any,
        y: Any,
        *,
        whole: bool = True,
        incremental: bool = False,
        draws: dict[str, Any] | None = None,
        names: Any = None,
    ) -> tuple[Sequences, Sequences]:
        """Check everything, and set up an untrained model.

        A search passes its cache of `draws`, and the `names` of columns that it has read already.
        """
        model = self.model
        check_int("washout", model.washout)
        check_choice("initial_state", model.initial_state, STARTS)
        activation = check_choice("output_activation", model.output_activation, OUTPUT_ACTIVATIONS)
        scaling = check_real("feedback_scaling", model.feedback_scaling, at_least=0)
        reservoir = new_expansion(model.reservoir, Reservoir(), model.random_state)
        if not whole and reservoir.traits().learns_from_data:
            raise ValueError(
                "a scikit-learn transformer must see all the rows at once, so this model cannot be "
                "fitted in pieces"
            )
        inputs = check_sequences(model, X, reset=True)
        targets = check_step_targets(model, y, inputs)
        model.output_activation_ = activation
        model.squared_ = check_bool("square_states", model.square_states)
        model.n_direct_ = inputs.n_columns * check_bool("include_input", model.include_input)
        least = model._layout().width(reservoir.count_features(inputs.n_columns))
        new_readout(model.readout, incremental=incremental).check_size(inputs.n_rows, least)
        if draws is not None:
            reservoir.share_draws(draws)
        names = getattr(model, "feature_names_in_", names)
        reservoir.prepare(
            inputs.n_columns, lambda: Examples(inputs, targets.rows(0, targets.n_rows), names)
        )
        model.reservoir_ = reservoir
        model.readout_ = new_readout(model.readout, incremental=incremental, seed=reservoir.seed_)
        model.feedback_weights_ = _feedback_weights(reservoir, targets.n_columns, scaling)
        dynamics = model._dynamics()
        rest = np.zeros(dynamics.state_size, dynamics.dtype)
        model.position_ = Position(rest, np.zeros(targets.n_columns))
        if rest.dtype == np.float32:
            check_sequences(model, X, reset=False, dtype=rest.dtype)
        _warn_of_saturation(reservoir, inputs)
        return inputs, targets

    def require_lengths(self, lengths: Array, *, many: bool) -> None:
        if lengths.min() <= (washout := self.model.washout):
            name = f"X[{lengths.argmin()}]" if many else "X"
            raise ValueError(
                f"washout={washout} leaves nothing to learn from {name}, which has "
                f"{lengths.min()} rows"
            )

    def source(
        self,
        inputs: Sequences,
        targets: Sequences,
        start: Position | None,
        place: tuple[int, int] | None = None,
    ) -> Training:
        model = self.model
        start = start or model.position_.at_rest()
        if place is not None:
            start = replace(start, sequence=place[0], step=place[1])
        return Training(
            model._dynamics(),
            model._layout(),
            inputs,
            targets,
            start,
            check_int("washout", model.washout),
            model.output_activation_,
            model.reservoir_.seed_,
            Progress(),
            first_row=0 if place is None else place[1],
        )

    def following(self, inputs: Sequences, targets: Sequences) -> Training:
        """Return rows that go on from the model's last one, or many sequences that start anew."""
        start = self.model.position_
        if targets.n_columns != len(start.target):
            raise ValueError(
                f"y has {targets.n_columns} columns, but the model was fitted with "
                f"{len(start.target)}"
            )
        if inputs.form != "single":
            self.require_lengths(np.diff(inputs.offsets), many=True)
            start = replace(start.at_rest(), sequence=start.sequence + (start.step > 0))
        return self.source(inputs, targets, start)

    def learn(self, inputs: Sequences, targets: Sequences, *, whole: bool = False) -> None:
        """Teach the readout the following rows. If they are the `whole` data, it may iterate."""
        model, training = self.model, self.following(inputs, targets)
        with progress_bar(model.verbose, inputs.n_rows, "fit") as training.progress:
            passes = TrainingPasses(training)
            blocks = replace(
                training.blocks(), passes=passes, row_cost=passes.row_cost if whole else None
            )
            if blocks.n_rows:
                model.readout_ = readout = copy.copy(model.readout_)
                readout.fit_blocks(blocks, resume=readout.__sklearn_is_fitted__())
            self.finish(training.reach_end())

    def finish(self, end: Position) -> None:
        self.model.position_ = end


def _feedback_weights(reservoir: Expansion, n_targets: int, scaling: float) -> Array | None:
    if not scaling:
        return None
    if not reservoir.feedback_units():
        name = type(getattr(reservoir, "estimator", reservoir)).__name__
        raise ValueError(f"{name} takes no feedback; got feedback_scaling={scaling}")
    shape = (reservoir.feedback_units(), n_targets)
    return np.random.default_rng(reservoir.seed_).uniform(-1, 1, shape) * scaling


def _warn_of_saturation(reservoir: Expansion, inputs: Sequences) -> None:
    rows = inputs.rows(0, min(inputs.n_rows, block_rows(64 * inputs.n_columns)))
    share = reservoir.saturation(rows[:: -(-len(rows) // 128)])
    if share > 0.5:
        warnings.warn(
            f"the input saturates {share:.0%} of the reservoir's units, which then carry "
            "little information; standardise X or lower input_scaling",
            stacklevel=5,
        )
