"""Reservoirs that are drawn like `Reservoir`, and take another kind of step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core import dynamics as core
from ..._engine.passes import Pass
from ..._utils.docstrings import documented_like
from ..._utils.params import check_choice, check_int, check_real
from ..._utils.runtime import block_rows, progress_bar
from ..._utils.seeds import spawned_words
from ..._utils.typing import Array, Seed
from ..._utils.validation import as_block
from ...base.expansion import Examples, Traits
from .estimator import Reservoir
from .matrices import check_square, pack_weights, tidied
from .topologies import Wiring, orthogonal


@documented_like(Reservoir, extend=True)
class ES2N(Reservoir):
    """The edge-of-stability network: `x(t) = (1 - b) O x(t-1) + b f(W x(t-1) + W_in u(t) + bias)`.

    O is orthogonal, so a small `b` keeps the dynamics near the edge of chaos, with a memory of
    nearly as many steps as there are units (Ceni and Gallicchio, 2024).

    Parameters
    ----------
    proximity : float in (0, 1], default=0.05
        The share `b` of the nonlinear step.
    topology : str, default="bundled"
        How W is wired, as in `Reservoir`.
    orthogonal_weights : dense or sparse matrix of shape (n_units, n_units), default=None
        O, used as given. None draws a sparse one.

    Attributes
    ----------
    orthogonal_weights_ : sparse array or ndarray of shape (n_units, n_units)
        The orthogonal matrix O.

    Examples
    --------
    >>> import echolift as el
    >>> edge, plain = el.ES2N(50, input_scaling=0.1, bias_scaling=0), el.Reservoir(50)
    >>> capacities = [el.memory_capacity(r, random_state=0).total for r in (edge, plain)]
    >>> capacities[0] > 2 * capacities[1]
    True
    """

    _shapes = {"orthogonal_weights_": ("units", "units")}

    def __init__(
        self,
        n_units: int = 500,
        *,
        proximity: float = 0.05,
        spectral_radius: float = 0.9,
        input_scaling: Any = None,
        bias_scaling: float = 0.5,
        density: float | None = None,
        input_density: float = 1.0,
        activation: str | Callable[[Array], Array] = "tanh",
        topology: str = "bundled",
        distribution: str = "uniform",
        noise: float = 0.0,
        weights: Any = None,
        orthogonal_weights: Any = None,
        input_weights: Any = None,
        bias: Any = None,
        dtype: Any = "float64",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _leak(self) -> float | Array:
        return check_real("proximity", self.proximity, above=0, at_most=1)

    def build(self, n_inputs: int, rng: np.random.Generator) -> None:
        super().build(n_inputs, rng)
        n, dtype, name = len(self.bias_), self.bias_.dtype, "orthogonal_weights"
        if self.orthogonal_weights is None:
            drawn = orthogonal(Wiring(n, 1.0, None, None, spawned_words(rng, 1)[0]))
            self.orthogonal_weights_ = tidied(drawn, name, dtype)
        else:
            self.orthogonal_weights_ = check_square(self.orthogonal_weights, name, dtype)
        if (shape := self.orthogonal_weights_.shape) != (n, n):
            raise ValueError(f"{name} has shape {shape}, but there are {n} units")

    def compile(self, feedback_weights: Array | None = None) -> core.Dynamics:
        carried = self.orthogonal_weights_
        return self._compile_with(self._step_settings(), feedback_weights, carried=carried)

    def recurrence(self) -> None:
        return None


@documented_like(Reservoir, extend=True)
class IPReservoir(Reservoir):
    """A reservoir whose units tune their gains and offsets to its input, by intrinsic plasticity.

        r(t) = (1 - a) r(t-1) + a (W x(t-1) + W_in u(t) + b)
        x(t) = f(gain r(t) + offset)

    `fit` draws each unit's outputs towards a Gaussian law for "tanh", or an exponential one for
    "sigmoid" (Schrauwen, Wardermann, Verstraeten, Steil and Stroobandt, 2008). A model does that
    on its training inputs, before it fits its readout. The state is x, then r.

    Parameters
    ----------
    mean : float or None, default=None
        The mean of the law. None is 0 for "tanh" and 0.2 for "sigmoid".
    deviation : float, default=0.2
        The standard deviation of the Gaussian law.
    learning_rate : float, default=5e-4
        The size of the gradient step that follows each row.
    n_epochs : int, default=1
        The passes over the input. Those over a single sequence follow on from each other.
    activation : {"tanh", "sigmoid"}, default="tanh"
        The function f.
    topology : str, default="bundled"
        How W is wired, as in `Reservoir`.
    verbose : bool, default=False
        Whether `fit` and `transform` show a progress bar.

    Attributes
    ----------
    gains_, offsets_ : ndarray of shape (n_units,)
        What the units have learnt.

    Examples
    --------
    >>> import numpy as np
    >>> import echolift as el
    >>> X = np.random.default_rng(0).normal(size=(5000, 1))
    >>> states = el.IPReservoir(50, deviation=0.1, random_state=0).fit_transform(X)
    >>> round(float(states.std()), 1)
    0.1
    """

    _shapes = {"gains_": ("units",), "offsets_": ("units",)}
    dtype, noise = "float64", 0.0

    def __init__(
        self,
        n_units: int = 500,
        *,
        mean: float | None = None,
        deviation: float = 0.2,
        learning_rate: float = 5e-4,
        n_epochs: int = 1,
        spectral_radius: float = 0.9,
        leak_rate: Any = 1.0,
        input_scaling: Any = None,
        bias_scaling: float = 0.5,
        density: float | None = None,
        input_density: float = 1.0,
        activation: str = "tanh",
        topology: str = "bundled",
        distribution: str = "uniform",
        weights: Any = None,
        input_weights: Any = None,
        bias: Any = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _draw(
        self, n_inputs: int, rng: np.random.Generator, examples: Callable[[], Examples] | None
    ) -> int:
        rule, n_epochs = self._rule(), check_int("n_epochs", self.n_epochs)
        if examples is None:
            raise ValueError("an IPReservoir learns from its input, so fit it first")
        n, inputs = super()._draw(n_inputs, rng, examples), examples().inputs
        self.gains_, self.offsets_ = np.ones(n), np.zeros(n)
        units, dynamics, state = self._units(), self.compile(), None
        with progress_bar(self.verbose, n_epochs * inputs.n_rows, "plasticity") as progress:
            for _ in range(n_epochs):
                run = Pass(dynamics, state)
                for window, rows in run.over(inputs, block_rows(n_inputs)):
                    with progress.part(window.size) as report:
                        core.adapt(dynamics, rule, units, run.batch(window, rows), report)
                state = run.state[None] if len(inputs) == 1 else None
        if not np.isfinite(units).all():
            raise ValueError(
                f"intrinsic plasticity diverged with learning_rate={rule[0]!r}; lower it, or scale "
                "the input down"
            )
        _, self.gains_, self.offsets_ = units
        return n

    def _rule(self) -> tuple[float, float, float]:
        tanh = check_choice("activation", self.activation, ["tanh", "sigmoid"]) == "tanh"
        mean = (0.0 if tanh else 0.2) if self.mean is None else self.mean
        return (
            check_real("learning_rate", self.learning_rate, at_least=0),
            check_real("mean", mean, above=-1 if tanh else 0, at_most=1),
            check_real("deviation", self.deviation, at_least=1e-6),
        )

    def _units(self) -> Array:
        return np.array(np.broadcast_arrays(self._leak(), self.gains_, self.offsets_), float)

    def compile(self, feedback_weights: Array | None = None) -> core.Dynamics:
        weights = pack_weights(self.weights_, np.float64)
        inputs = as_block(self._all_input_weights(feedback_weights))
        return core.plastic(
            weights, inputs, as_block(self.bias_), str(self.activation), self._units()
        )

    def traits(self) -> Traits:
        return super().traits()._replace(learns_from_data=True, state_is_features=False)

    def recurrence(self) -> None:
        return None
