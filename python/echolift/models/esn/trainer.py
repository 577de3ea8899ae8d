"""The steps of an echo state network's fit, which streams, `tune` and Dask take too."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import clone

from ..._core import checks
from ..._engine.passes import STARTS
from ..._engine.sequences import Sequences, check_sequences, check_step_targets, require_in_range
from ..._utils.params import check_bool, check_choice, check_int, check_real
from ..._utils.runtime import Progress, block_rows, progress_bar, warn
from ..._utils.scaling import ColumnScaler
from ..._utils.typing import Array
from ..._utils.validation import require_same_targets
from ...base import Expansion, Readout
from ...base.expansion import Examples
from ...expansions.outside import new_expansion
from ...expansions.reservoir import Reservoir
from ...expansions.reservoir.matrices import check_given
from ...readouts.outside import new_readout
from .iterative import TrainingPasses
from .network import EchoStateNetwork
from .steadiness import latest_rows, steadied
from .training import OUTPUT_ACTIVATIONS, Position, Training
from .units import FIRST_ROWS, are_given, followed, same_units, units_for

_RANGE_VALUES = 2**17
_DEFAULT_RESERVOIR = Reservoir()


class GivenRows(NamedTuple):
    """The checked rows of one call."""

    inputs: Sequences
    targets: Sequences
    weights: Array | None = None

    @classmethod
    def of(cls, inputs: list[Array], targets: list[Array], form: str, weights: Any) -> "GivenRows":
        return cls(Sequences(inputs, form), Sequences(targets, form), weights)

    def copied(self) -> list[Any]:
        """Return the arguments of `of`, in memory of their own."""
        inputs, targets = ([np.array(part[:]) for part in data.parts] for data in self[:2])
        return [inputs, targets, self.inputs.form, copy.copy(self.weights)]


@dataclass
class NetworkTrainer:
    """A `SequenceTrainer`. It sets the attributes of `model`."""

    model: EchoStateNetwork
    has_state: ClassVar[bool] = True
    _compiled: tuple[ColumnScaler, Any] | None = None  # `start`'s dynamics, and their units

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)

    @property
    def readout(self) -> Readout:
        return self.model.readout_

    @property
    def n_features(self) -> int:
        return self.model._layout().width(self.model.reservoir_.n_features_out_ + self._n_lagged)

    @property
    def _n_lagged(self) -> int:
        return self.model.lags_ * len(self.model.scaler_.mean)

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
        learns_next: bool = False,
        draws: dict[str, Any] | None = None,
        names: Any = None,
    ) -> tuple[Sequences, Sequences]:
        """Check everything, and set up an untrained model.

        If it `learns_next`, the call that runs the states first finds the reservoir's radius.
        A search passes its cache of `draws`, and the `names` of columns that it has read already.
        """
        model = self.model
        check_int("washout", model.washout)
        check_choice("initial_state", model.initial_state, STARTS)
        activation = check_choice("output_activation", model.output_activation, OUTPUT_ACTIVATIONS)
        reservoir = new_expansion(model.reservoir, _DEFAULT_RESERVOIR, model.random_state)
        if not whole and reservoir.traits().learns_from_data:
            raise ValueError(
                "a reservoir that learns from data, such as a scikit-learn transformer, must see "
                "all the rows at once, so this model cannot be fitted in pieces"
            )
        inputs = check_sequences(model, X, reset=True)
        targets = check_step_targets(model, y, inputs)
        model.output_activation_ = activation
        model.squared_ = check_bool("square_states", model.square_states)
        model.lags_ = lags = check_int("lags", model.lags)
        direct = check_bool("include_input", model.include_input) and not lags
        model.n_direct_ = inputs.n_columns if direct else 0
        feedback = has_feedback(model)
        if lags and (feedback or reservoir.traits().learns_from_data):
            raise ValueError(
                f"lags={lags} feeds the outputs back by itself, and goes neither with "
                "feedback_scaling or feedback_weights nor with a reservoir that learns from data"
            )
        model.reservoir_ = reservoir
        model.scaler_ = self.units(inputs, targets if lags or feedback else None)
        n_read = (n_lagged := self._n_lagged) or inputs.n_columns
        least = model._layout().width(reservoir.count_features(n_read) + n_lagged)
        readout = new_readout(model.readout, incremental=incremental)
        readout.check_size(inputs.n_rows, least)
        if draws is not None:
            reservoir.share_draws(draws)
        names = getattr(model, "feature_names_in_", names)
        compile_reservoir = reservoir.prepare_to_train(
            n_read, lambda: Examples(self._scaled(inputs), targets.rows(0, targets.n_rows), names)
        )
        if not isinstance(model.readout, Readout | None):  # An outside one may need a seed.
            readout = new_readout(model.readout, incremental=incremental, seed=reservoir.seed_)
        model.readout_ = readout
        model.feedback_weights_ = _feedback_weights(model, targets.n_columns) if feedback else None
        self._compiled = model.scaler_, (dynamics := model._dynamics_of(compile_reservoir))
        if not learns_next:
            dynamics.complete()
        rest = np.zeros(dynamics.state_size, dynamics.dtype)
        model.position_, model.kept_ = Position(rest, model._rest_target(targets.n_columns)), None
        if rest.dtype == np.float32:
            require_in_range(inputs, rest.dtype)
            model.scaler_.require_single_precision()
        model.input_range_ = model.target_range_ = model.drift_sums_ = model.latest_rows_ = None
        model.predicted_columns_ = predicted_columns(inputs, targets)
        if whole:
            self.note_ranges(inputs, targets)
        if not lags and not self._standardizes:
            _warn_of_saturation(reservoir, inputs, model.input_range_)
        return inputs, targets

    @cached_property
    def _standardizes(self) -> bool:
        model, choice = self.model, self.model.standardize
        if isinstance(choice, str) and check_choice("standardize", choice, ["auto"]):
            reservoir = getattr(model, "reservoir_", None)
            reservoir = reservoir or new_expansion(model.reservoir, _DEFAULT_RESERVOIR, 0)
            return reservoir.traits().expects_unit_size
        return check_bool("standardize", choice)

    def units(self, inputs: Sequences, fed: Sequences | None = None) -> ColumnScaler:
        """Return the scaler that a fit would take from its inputs and the targets fed back."""
        n_columns = inputs.n_columns + (0 if fed is None else fed.n_columns)
        if not self._standardizes:
            return ColumnScaler(n_columns)
        as_given = np.zeros(n_columns, bool)
        as_given[inputs.n_columns :] = self.model.feedback_weights is not None
        return units_for([inputs] if fed is None else [inputs, fed], as_given)

    def _scaled(self, inputs: Sequences) -> Sequences:
        if are_given(scaler := self.model.scaler_):
            return inputs
        mean, scale = scaler.mean[: inputs.n_columns], scaler.scale[: inputs.n_columns]
        return Sequences([(part[:] - mean) / scale for part in inputs.parts], inputs.form)

    def add(self, batch: GivenRows, *, whole: bool = False) -> None:
        """Learn the user's next rows, and the first ones again if the units have now changed."""
        model, (inputs, targets, _) = self.model, batch
        first, again = not (model.position_.sequence or model.position_.step), [batch]
        if not first:
            require_same_targets(targets.n_columns, len(model.position_.target))
            self.note_ranges(inputs, targets)
        kept = [] if first else model.kept_
        if self._standardizes and kept is not None:
            batches = [*(GivenRows.of(*parts) for parts in kept), batch]
            if kept and not same_units(units := self._first_units(batches), model.scaler_):
                model.scaler_, model.readout_ = units, clone(model.readout_)
                model.position_, again = model._rest(), batches
            short = sum(part.inputs.n_rows for part in batches) < FIRST_ROWS
            model.kept_ = [*kept, batch.copied()] if short else None
        elif self._standardizes:
            data = [inputs, targets] if model._feeds_back else [inputs]
            model.scaler_ = followed(model.scaler_, data)
        for part in again:
            self.learn(part, whole=whole)
        if self.readout.__sklearn_is_fitted__():
            self.finish(model.position_)

    def _first_units(self, batches: list[GivenRows]) -> ColumnScaler:
        inputs = _joined([batch.inputs for batch in batches])
        targets = _joined([batch.targets for batch in batches])
        return self.units(inputs, targets if self.model._feeds_back else None)

    def take_units(self, inputs: Sequences, targets: Sequences) -> None:
        """Give a model that was set up on a part of the data the units of the whole."""
        self.model.scaler_ = self.units(inputs, targets if self.model._feeds_back else None)
        self.model.position_ = self.model._rest()

    def survey(self, inputs: Sequences, targets: Sequences) -> None:
        self.take_units(inputs, targets)
        self.note_ranges(inputs, targets)

    def note_ranges(self, inputs: Sequences, targets: Sequences) -> None:
        """Widen the ranges against which free runs and live readings are judged."""
        model = self.model
        model.input_range_ = _widened(model.input_range_, _ends(inputs))
        model.target_range_ = _widened(model.target_range_, ends := _ends(targets))
        earlier = model.drift_sums_
        if targets.form != "single":  # Runs go on from the last sequence, with its trend.
            earlier, ends = None, _ends(targets.take(np.array([len(targets) - 1])))
        model.drift_sums_ = checks.drift_sums(earlier, ends)
        model.latest_rows_ = latest_rows(model, inputs, targets)

    def _input_noise(self, n_fed: int) -> Array | None:
        given, n = self.model.input_noise, self.model.n_features_in_
        if isinstance(given, float | str) or not np.iterable(given):
            deviation = check_real("input_noise", given, at_least=0)
            return np.full(n + n_fed, deviation) if deviation else None
        if len(given := list(given)) != n:
            raise ValueError(f"input_noise has {len(given)} values, but X has {n} columns")
        return np.array([check_real("input_noise", v, at_least=0) for v in given] + [0.0] * n_fed)

    def require_lengths(self, lengths: Array, *, many: bool) -> None:
        if lengths[shortest := lengths.argmin()] <= (washout := self.model._washout):
            name = f"X[{shortest}]" if many else "X"
            raise ValueError(
                f"washout={washout} leaves nothing to learn from {name}, which has "
                f"{lengths[shortest]} rows"
            )

    def source(
        self,
        inputs: Sequences,
        targets: Sequences,
        start: Position | None,
        place: tuple[int, int] | None = None,
    ) -> Training:
        model = self.model
        start = start or model._rest()
        if place is not None:
            start = replace(start, sequence=place[0], step=place[1])
        units, dynamics = self._compiled or (None, None)
        dynamics = dynamics if dynamics and units is model.scaler_ else model._dynamics()
        return Training(
            dynamics,
            model._layout(),
            inputs,
            targets,
            start,
            model._rest_target(targets.n_columns),
            model._washout,
            model.output_activation_,
            model.reservoir_.seed_,
            Progress(),
            first_row=0 if place is None else place[1],
            input_noise=self._input_noise(dynamics.n_inputs - model.n_features_in_),
        )

    def following(self, inputs: Sequences, targets: Sequences) -> Training:
        """Return rows that go on from the model's last one, or many sequences that start anew."""
        start = self.model.position_
        if inputs.form != "single":
            self.require_lengths(inputs.lengths, many=True)
            start = replace(self.model._rest(), sequence=start.sequence + (start.step > 0))
        return self.source(inputs, targets, start)

    def learn(self, rows: GivenRows, *, whole: bool = False) -> None:
        """Train the readout on the following rows. If they are the `whole` data, it may iterate."""
        model, training = self.model, self.following(rows.inputs, rows.targets)
        training.weights = rows.weights
        with progress_bar(model.verbose, rows.inputs.n_rows, "fit") as training.progress:
            passes = TrainingPasses(training, model._rough_dynamics)
            blocks = training.blocks(passes, passes.row_cost if whole else None)
            if blocks.n_rows:
                model.readout_ = readout = copy.copy(model.readout_)
                readout.fit_blocks(blocks, resume=readout.__sklearn_is_fitted__())
            model.position_ = training.reach_end()

    def finish(self, end: Position) -> None:
        self.model.position_ = end
        self.model.readout_ = steadied(self.model)


def _joined(batches: list[Sequences]) -> Sequences:
    """Return the first rows of some calls, as the sequences that they were."""
    if all(data.form == "single" for data in batches):
        return Sequences([np.vstack([data[:FIRST_ROWS] for data in batches])])
    return Sequences([part for data in batches for part in data.parts], "list")


def predicted_columns(inputs: Sequences, targets: Sequences) -> Array | None:
    """Return the column of X whose next value each target is, if the first rows show that."""
    n = min(int(inputs.offsets[1]), 32)
    if n < 4 or not targets.n_columns <= inputs.n_columns <= 2048:
        return None
    return checks.next_value_columns(inputs.rows(0, n), targets.rows(0, n))


def _ends(data: Sequences) -> list[Array]:
    """The two ends of a long series stand for all of it."""
    n, most = data.n_rows, max(_RANGE_VALUES // data.n_columns, 1)
    spans = [(0, n)] if n <= 2 * most else [(0, most), (n - most, n)]
    return [data.rows(*span) for span in spans]


def _widened(known: Array | None, parts: list[Array]) -> Array | None:
    return checks.range_of(parts if known is None else [known, *parts])


def has_feedback(model: EchoStateNetwork) -> bool:
    scaling = check_real("feedback_scaling", model.feedback_scaling, at_least=0)
    return bool(scaling) or model.feedback_weights is not None


def _feedback_weights(model: EchoStateNetwork, n_targets: int) -> Array:
    reservoir, given, scaling = model.reservoir_, model.feedback_weights, model.feedback_scaling
    if not reservoir.feedback_units():
        name = type(getattr(reservoir, "estimator", reservoir)).__name__
        asked = f"feedback_scaling={scaling}" if given is None else "feedback_weights"
        raise ValueError(f"{name} takes no feedback; got {asked}")
    shape = (reservoir.feedback_units(), n_targets)
    if given is None:
        return np.random.default_rng(reservoir.seed_).uniform(-1, 1, shape) * scaling
    if scaling:
        warn(f"feedback_weights is used as given, so feedback_scaling={scaling} has no effect")
    return check_given(given, "feedback_weights", shape, np.float64)


def _warn_of_saturation(reservoir: Expansion, inputs: Sequences, extremes: Array | None) -> None:
    # The extremes are two rows, and usually show that the others need no look.
    if extremes is not None and inputs.n_columns == 1 and not reservoir.saturation(extremes):
        return
    rows = inputs.rows(0, min(inputs.n_rows, block_rows(64 * inputs.n_columns)))
    share = reservoir.saturation(rows[:: -(-len(rows) // 128)])
    if share > 0.5:
        warn(
            f"the input saturates {share:.0%} of the reservoir's units, which then carry "
            "little information; use standardize=True, or lower input_scaling"
        )
