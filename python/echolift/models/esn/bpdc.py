"""Backpropagation-decorrelation."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from ..._core import dynamics as core
from ..._core import expansions as compiled
from ..._core.stream import Watch
from ..._engine.passes import STARTS, Pass, choose_start, read_windows
from ..._engine.sequences import Sequences, check_sequences, check_step_targets, score_steps
from ..._utils.docstrings import documented_like
from ..._utils.estimator import all_or_nothing
from ..._utils.params import check_bool, check_choice, check_real
from ..._utils.runtime import block_rows, progress_bar, require_memory
from ..._utils.typing import Array, Seed
from ..._utils.validation import as_block, require_same_targets
from ...expansions.outside import new_expansion
from ...expansions.reservoir import Reservoir
from ...expansions.reservoir.matrices import compile_reservoir
from ..parts import Composite
from .regressor import ESNRegressor


@documented_like(ESNRegressor)
class BPDC(MultiOutputMixin, RegressorMixin, Composite):
    """A recurrent network whose output units learn online, by the rule of Steil (2004).

    The outputs are units like the others, with x the state before the activation f. With
    `z = [f(x); u; 1]`, errors `e = x - y` at the outputs, and dt the reservoir's leak rate:

        x(k+1)       = (1 - dt) x(k) + dt W z(k)
        gamma_i(k+1) = sum_s [(1 - dt) delta_is + dt w_is f'(x_s(k))] e_s(k) - e_i(k+1)
        dw_ij(k+1)   = (learning_rate / dt) z_j(k) gamma_i(k+1) / (z(k)' z(k) + epsilon)

    Only the outputs' rows of W change. Rows of X are time, and inputs and targets are taken as
    given, so scale both to about unit size. A NaN target is not learnt.

    Parameters
    ----------
    reservoir : Reservoir, default=None
        Gives the hidden units' weights, f and dt. None is `Reservoir(200, bias_scaling=0.1)`.
    learning_rate : float in (0, 2), default=0.2
        The size of each update.
    epsilon : float, default=0.002
        Limits the step when the network is quiet.
    feedback_scaling : float, default=0.0
        The scale of the fixed weights from the outputs to the hidden units.
    include_input : bool, default=True
        Whether the outputs have weights from u.
    fit_intercept : bool, default=True
        Whether they have weights from the constant.
    initial_state : {"auto", "zero", "last"}, default="auto"
        Where `predict` starts by default. "auto" and "last" go on from the end of training.
    guard : bool, default=True
        Whether to keep glitches out of learning, as a `Stream` does by default.

    Attributes
    ----------
    reservoir_ : Reservoir
        The fitted reservoir.
    output_weights_ : ndarray of shape (n_targets, n_units + n_targets + n_inputs + 1)
        The learnt weights, in the order of z.
    feedback_weights_ : ndarray of shape (n_units, n_targets)
        The fixed weights from the outputs to the hidden units.
    state_, errors_ : ndarray
        x and e at the end of training.

    References
    ----------
    Steil (2004), the backpropagation-decorrelation rule.

    Examples
    --------
    >>> import numpy as np
    >>> import echolift as el
    >>> t = 0.2 * np.arange(2000)
    >>> X, y = np.sin(t)[:, None], np.cos(t)
    >>> outputs = el.BPDC(el.Reservoir(50), random_state=0).learn(X, y)
    >>> float(np.abs(outputs - y)[-100:].mean()) < 0.1
    True
    """

    _shapes = {
        "n_features_in_": "inputs",
        "reservoir_.n_features_in_": "inputs",
        "reservoir_.n_features_out_": "units",
        "feedback_weights_": ("units", "targets"),
        "output_weights_": ("targets", "sources"),
        "state_": ("state",),
        "errors_": ("targets",),
        "watch_": ("watch",),
    }

    def __init__(
        self,
        reservoir: Reservoir | None = None,
        *,
        learning_rate: float = 0.2,
        epsilon: float = 0.002,
        feedback_scaling: float = 0.0,
        include_input: bool = True,
        fit_intercept: bool = True,
        initial_state: str = "auto",
        guard: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @documented_like(ESNRegressor.fit)
    @all_or_nothing
    def fit(self, X: Any, y: Any) -> BPDC:
        """Start from zero output weights, and make one pass over the rows."""
        inputs, targets = self._start(X, y)
        if all(np.isnan(part).all() for part in targets.parts):
            raise ValueError("y is NaN in every row")
        self._learn(inputs, targets)
        return self

    @documented_like(ESNRegressor.partial_fit)
    def partial_fit(self, X: Any, y: Any) -> BPDC:
        """Learn more. A 2-D `X` goes on from the last row; many sequences each start from zero."""
        self.learn(X, y)
        return self

    @documented_like(ESNRegressor.fit)
    @all_or_nothing
    def learn(self, X: Any, y: Any) -> Any:
        """Like `partial_fit`, but return each row's output from before its target was seen.

        Returns
        -------
        y : ndarray of shape (n_steps,) or (n_steps, n_targets), or one per sequence
            The outputs, in the form of `X`.
        """
        if not self.__sklearn_is_fitted__():
            return self._learn(*self._start(X, y))
        inputs = check_sequences(self, X, reset=False)
        targets = check_step_targets(self, y, inputs)
        require_same_targets(targets.n_columns, len(self.errors_))
        return self._learn(inputs, targets)

    @documented_like(ESNRegressor.predict)
    def predict(self, X: Any, initial_state: Any = None) -> Any:
        """Return the outputs with the weights held fixed.

        Parameters
        ----------
        initial_state : {"auto", "zero", "last"} or array-like, default=None
            Where to start: at rest, at the end of training, or in a given state. None takes the
            constructor's choice.
        """
        inputs, outputs = self._predict(X, initial_state)
        return inputs.like_input(self._shaped(outputs))

    @documented_like(ESNRegressor.score)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R-squared over all the steps that have a target."""
        inputs, outputs = self._predict(X, None)
        return score_steps(self, inputs, y, outputs, sample_weight)

    def _default_reservoir(self, params: dict[str, Any]) -> Reservoir:
        # Many units or a large bias swell z'z, which shrinks every step that the rule takes.
        return Reservoir(200, bias_scaling=0.1)

    def _start(self, X: Any, y: Any) -> tuple[Sequences, Sequences]:
        """Check everything, and set up an untrained model for this data."""
        self._rule()
        check_choice("initial_state", self.initial_state, STARTS)
        scaling = check_real("feedback_scaling", self.feedback_scaling, at_least=0)
        reservoir = new_expansion(self.reservoir, self._default_reservoir({}), self.random_state)
        if not isinstance(reservoir, Reservoir):
            raise ValueError(f"BPDC needs a plain Reservoir; got reservoir={self.reservoir!r}")
        inputs = check_sequences(self, X, reset=True)
        targets = check_step_targets(self, y, inputs)
        reservoir.prepare(inputs.n_columns)
        if reservoir.noise or reservoir.bias_.dtype != np.float64:
            raise ValueError(
                f"BPDC needs a float64 reservoir without noise; got reservoir={self.reservoir!r}"
            )
        n, m = reservoir.n_features_out_, targets.n_columns
        width = n + m + inputs.n_columns + 1
        require_memory(40 * m * width, f"a network with {m:,} outputs", "use fewer targets")
        self.reservoir_ = reservoir
        rng = np.random.default_rng(reservoir.seed_)
        self.feedback_weights_ = rng.uniform(-1, 1, (n, m)) * scaling
        self.output_weights_: Array = np.zeros((m, width))
        self.state_: Array = np.zeros(n + m)
        self.errors_: Array = np.zeros(m)
        self.watch_, self.n_samples_seen_ = Watch(inputs.n_columns, m).start(), 0
        self.flat_ = not targets.row_shape
        return inputs, targets

    def _rule(self) -> tuple[float, float, bool, bool]:
        return (
            check_real("learning_rate", self.learning_rate, above=0, below=2),
            check_real("epsilon", self.epsilon, above=0),
            check_bool("include_input", self.include_input),
            check_bool("fit_intercept", self.fit_intercept),
        )

    def _dynamics(self) -> core.Dynamics:
        reservoir = self.reservoir_
        if (recurrence := reservoir.recurrence()) is None:
            raise ValueError(
                "BPDC needs a Reservoir with a named activation and a single leak rate"
            )
        weights, activation, dt = recurrence
        inputs = np.hstack([self.feedback_weights_, reservoir.input_weights_])
        hidden = compile_reservoir(weights, inputs, reservoir.bias_, "identity")
        return compiled.bpdc_network(hidden, as_block(self.output_weights_), activation, dt)

    def _learn(self, inputs: Sequences, targets: Sequences) -> Any:
        rule, network = self._rule(), self._dynamics()
        learnt = self.output_weights_, self.state_, self.errors_, self.watch_
        weights, state, errors, watched = (as_block(part).copy() for part in learnt)
        watch = Watch(inputs.n_columns, len(errors)) if check_bool("guard", self.guard) else None
        out = np.empty((inputs.n_rows, len(errors)))
        with progress_bar(self.verbose, inputs.n_rows, "BPDC") as progress:
            for window, given in read_windows(inputs, block_rows(inputs.n_columns + len(errors))):
                start, stop = window.rows.start, window.rows.stop
                continues = int(window.step > 0 or inputs.form == "single")
                memory = weights, state, errors, watch, watched, self.n_samples_seen_ + start
                rows = given, targets.rows(start, stop)
                rest = *rows, window.offsets[continues:-1], out[window.rows]
                with progress.part(window.size) as report:
                    done = compiled.bpdc_learn(network, rule, *memory, *rest, report)
                if done < window.size or not all(np.isfinite(a).all() for a in (weights, state)):
                    raise ValueError(
                        f"BPDC diverged at row {min(start + done, stop - 1)} with learning_rate="
                        f"{self.learning_rate!r}; lower the rate, or scale X and y to unit size"
                    )
        self.output_weights_, self.state_, self.errors_ = weights, state, errors
        self.watch_, self.n_samples_seen_ = watched, self.n_samples_seen_ + inputs.n_rows
        return inputs.like_input(self._shaped(out))

    def _predict(self, X: Any, initial_state: Any) -> tuple[Sequences, Array]:
        self._require_fitted()
        inputs = check_sequences(self, X, reset=False)
        choice = self.initial_state if initial_state is None else initial_state
        initial, _ = choose_start(choice, self.state_, len(inputs))
        with progress_bar(self.verbose, inputs.n_rows, "predict") as progress:
            return inputs, Pass(self._dynamics(), initial, progress).all_features(inputs)

    def _shaped(self, outputs: Array) -> Array:
        return outputs[:, 0] if self.flat_ else outputs

    def _check_state(self) -> None:
        if self.state_.shape != (self._dynamics().state_size,):
            raise ValueError(f"the state, of shape {self.state_.shape}, does not suit the network")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
