"""The echo state reservoir."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import joblib
import numpy as np
from scipy import sparse

from ..._core import checks
from ..._core import dynamics as core
from ..._core.wiring import draw_rows, scale_to_radius
from ..._utils.params import check_choice, check_dtype, check_int, check_real
from ..._utils.runtime import require_memory, warn
from ..._utils.seeds import Words, first_seed_of, seed_words, spawned_words
from ..._utils.typing import Array, Seed
from ...base import Expansion
from ...base.expansion import Compile, Examples, Recurrence, Traits
from .matrices import check_given, check_square, compile_reservoir, tidied
from .radius import RadiusScaling, plan_scaling
from .topologies import LAWS, TOPOLOGIES, Wiring

ACTIVATIONS = ("tanh", "identity", "relu", "sigmoid")
_WIRING = ("n_units", "density", "topology", "distribution", "random_state")
_SET_ASIDE_BY = {
    "weights": ("spectral_radius", "density", "topology"),
    "input_weights": ("input_scaling", "input_density"),
    "bias": ("bias_scaling",),
}
# For each of those settings, the matrix that leaves it without effect.
OVERRIDDEN_BY = {name: matrix for matrix, names in _SET_ASIDE_BY.items() for name in names}
# Past these drives, an activation's slope is below 1% of its peak.
_FLAT_BEYOND = {"tanh": 3.0, "sigmoid": 6.0}


class Reservoir(Expansion):
    """A fixed recurrent network: `x(t) = (1 - a) x(t-1) + a f(W x(t-1) + W_in u(t) + b)`.

    Parameters
    ----------
    n_units : int, default=500
        The number of units.
    spectral_radius : float, default=0.9
        The spectral radius of W. Nearer to 1, the memory is longer.
    leak_rate : float in (0, 1], or array-like of shape (n_units,), default=1.0
        The rate `a`, for all units or for each. Lower it for inputs that change slowly.
    input_scaling : float or array-like of shape (n_inputs,), default=None
        The scale of W_in. None is 0.3, and lets an `ESNRegressor` standardise the inputs.
    bias_scaling : float, default=0.5
        The scale of b, without which a tanh reservoir computes only odd functions.
    density : float in (0, 1], default=None
        The share of W that is not zero. None is 10 links per unit.
    input_density : float in (0, 1], default=1.0
        The share of the units that each input reaches.
    activation : {"tanh", "identity", "relu", "sigmoid"} or callable, default="tanh"
        The function f. A callable maps the units' drives, a 1-D array, to as many values. It runs
        once per step.
    topology : str, default="random"
        How W is wired: "random", "bundled", "yildiz", "orthogonal", "ring" or "delay_line".
        "bundled" is as good as "random" and faster, since adjacent units read adjacent units. For
        "yildiz", `spectral_radius` is that of |W|; for "ring" and "delay_line" it is each link's
        weight, and `density` is ignored.
    distribution : {"uniform", "gaussian"}, default="uniform"
        The law of the weights before scaling: uniform on (-1, 1), or standard normal.
    noise : float, default=0.0
        While a model trains, and only then, uniform noise of this size is added to the state.
    weights : dense or sparse matrix of shape (n_units, n_units), default=None
        W, used as given. It also sets the number of units. None draws it.
    input_weights : array-like of shape (n_units, n_inputs), default=None
        W_in, used as given. None draws it.
    bias : array-like of shape (n_units,), default=None
        b, used as given. None draws it.
    dtype : {"float64", "float32"}, default="float64"
        The precision of the weights and states.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the random draws. An integer gives the same result at every call.
    verbose : bool, default=False
        Whether `transform` shows a progress bar.

    Attributes
    ----------
    weights_ : sparse array or ndarray of shape (n_units, n_units)
        The recurrent weights W.
    input_weights_ : ndarray of shape (n_units, n_inputs)
        The input weights W_in.
    bias_ : ndarray of shape (n_units,)
        The biases b.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.narma(1000, order=2, random_state=0)
    >>> reservoir = el.Reservoir(50, spectral_radius=0.8, random_state=0)
    >>> reservoir.fit_transform(X).shape
    (1000, 50)
    >>> round(el.spectral_radius(reservoir.weights_), 3)
    0.8
    """

    _shapes = {
        "weights_": ("units", "units"),
        "input_weights_": ("units", "inputs"),
        "bias_": ("units",),
        "n_features_in_": "inputs",
        "n_features_out_": "units",
    }
    weights: Any
    _shares_weights = False
    usual_input_scaling = 0.3

    def __init__(
        self,
        n_units: int = 500,
        *,
        spectral_radius: float = 0.9,
        leak_rate: Any = 1.0,
        input_scaling: Any = None,
        bias_scaling: float = 0.5,
        density: float | None = None,
        input_density: float = 1.0,
        activation: str | Callable[[Array], Array] = "tanh",
        topology: str = "random",
        distribution: str = "uniform",
        noise: float = 0.0,
        weights: Any = None,
        input_weights: Any = None,
        bias: Any = None,
        dtype: Any = "float64",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def count_features(self, n_inputs: int) -> int:
        if self.weights is not None and np.ndim(self.weights) == 2:
            return int(np.shape(self.weights)[0])
        return check_int("n_units", self.n_units, at_least=1)

    def _step_settings(self) -> tuple[str | Callable[[Array], Array], float | Array, float]:
        activation = self.activation
        if not callable(activation):
            check_choice("activation", activation, ACTIVATIONS)
        return activation, self._leak(), check_real("noise", self.noise, at_least=0)

    def _leak(self) -> float | Array:
        if not _is_many(self.leak_rate):
            return check_real("leak_rate", self.leak_rate, above=0, at_most=1)
        n = self.count_features(1)
        rates = check_given(self.leak_rate, "leak_rate", (n,), np.float64)
        for rate in (rates.min(), rates.max()):
            check_real("leak_rate", float(rate), above=0, at_most=1)
        return rates

    def _warn_of_ignored_settings(self) -> None:
        """A setting at its default cannot be told from one that was not given."""
        defaults = type(self).__init__.__kwdefaults__ or {}
        for matrix, settings in _SET_ASIDE_BY.items():
            if getattr(self, matrix) is None or (matrix == "weights" and self._shares_weights):
                continue
            changed = [s for s in settings if not np.array_equal(getattr(self, s), defaults[s])]
            if changed:
                given = " and ".join(f"{name}={getattr(self, name)!r}" for name in changed)
                warn(f"{matrix} is used as given, so {given} has no effect")

    def build(self, n_inputs: int, rng: np.random.Generator) -> None:
        self._step_settings()
        if scaling := self._draw_matrices(n_inputs, spawned_words(rng, 3)):
            scale_to_radius(scaling)

    def prepare_to_train(self, n_inputs: int, examples: Callable[[], Examples]) -> Compile:
        if type(self) is not Reservoir:  # A subclass may read the weights that it has built.
            return super().prepare_to_train(n_inputs, examples)
        words, settings = seed_words(self.random_state), self._step_settings()
        scaling = self._draw_matrices(n_inputs, [[*words, child] for child in range(3)])
        self.n_features_out_, self.n_features_in_ = len(self.bias_), n_inputs
        self.seed_ = first_seed_of(words)
        return partial(self._compile_with, settings, scaling=scaling)

    def _draw_matrices(self, n_inputs: int, seeds: list[Words]) -> RadiusScaling | None:
        """Set the three matrices, and return the scaling that W still needs."""
        self._warn_of_ignored_settings()
        dtype = check_dtype(self.dtype)
        n = self.count_features(n_inputs)
        require_memory(32 * n * (n_inputs + 1), f"a reservoir of {n:,} units", "lower n_units")
        topology, measure = TOPOLOGIES[check_choice("topology", self.topology, TOPOLOGIES)]
        law = LAWS[check_choice("distribution", self.distribution, LAWS)]
        radius = check_real("spectral_radius", self.spectral_radius, at_least=0)
        density = self.density
        if density is not None:
            density = check_real("density", density, above=0, at_most=1)
        # A stream for each matrix, so that changing one leaves the others alone.
        for_weights, for_inputs, for_bias = seeds

        input_weights, bias, weights = self.input_weights, self.bias, self.weights
        if weights is not None:
            weights = check_square(weights, "weights", dtype)
        if input_weights is None:
            scales = self._input_scales(n_inputs)
            share = check_real("input_density", self.input_density, above=0, at_most=1)
            reached = max(round(share * n), 1)
            input_weights = draw_rows(for_inputs, law, n, scales, reached, None).T
        if bias is None:
            scale = check_real("bias_scaling", self.bias_scaling, at_least=0)
            bias = draw_rows(for_bias, law, n, [scale], n, None)[0]
        elif np.ndim(bias) == 0:
            bias = np.full(n, check_real("bias", bias))
        self.input_weights_ = check_given(input_weights, "input_weights", (n, n_inputs), dtype)
        self.bias_ = check_given(bias, "bias", (n,), dtype)
        if weights is not None:
            self.weights_ = weights
            return None
        self.weights_ = weights = topology(Wiring(n, radius, density, law, for_weights))
        if measure is None:
            self.weights_ = tidied(weights, "weights", dtype)
        elif radius == 0:
            self.weights_ = sparse.csr_array(weights.shape, dtype=dtype)
        else:
            return plan_scaling(weights, radius, measure, dtype, density)
        return None

    def _input_scales(self, n_inputs: int) -> list[float]:
        scales: Any = self.usual_input_scaling if self.input_scaling is None else self.input_scaling
        if not _is_many(scales):
            return [check_real("input_scaling", scales, at_least=0)] * n_inputs
        if len(scales) != n_inputs:
            raise ValueError(
                f"input_scaling has {len(scales)} values, but X has {n_inputs} columns; "
                f"got input_scaling={self.input_scaling!r}"
            )
        return [check_real("input_scaling", scale, at_least=0) for scale in scales]

    def compile(self, feedback_weights: Array | None = None) -> core.Dynamics:
        return self._compile_with(self._step_settings(), feedback_weights)

    def _compile_with(
        self, settings: tuple[Any, ...], feedback_weights: Array | None, **parts: Any
    ) -> core.Dynamics:
        inputs = self._all_input_weights(feedback_weights)
        return compile_reservoir(self.weights_, inputs, self.bias_, *settings, **parts)

    def _all_input_weights(self, feedback_weights: Array | None) -> Array:
        own = self.input_weights_
        return own if feedback_weights is None else np.hstack([own, feedback_weights])

    def traits(self) -> Traits:
        given, scaling = self.input_weights, self.input_scaling
        n_inputs = len(scaling) if _is_many(scaling) else 1
        n_inputs = n_inputs if given is None else (*np.shape(given), 1, 1)[1]
        return Traits(
            noisy=bool(self.noise),
            state_is_features=True,
            expects_unit_size=given is None and scaling is None,
            n_inputs=int(n_inputs),
        )

    def recurrence(self) -> Recurrence | None:
        activation, leak, _ = self._step_settings()
        if callable(activation) or not isinstance(leak, float):
            return None
        return Recurrence(self.weights_, activation, leak)

    def for_perturbations(self, *, open_loop: bool) -> Expansion:
        wide = copy.copy(self)
        wide.bias_ = self.bias_.astype(np.float64)
        if open_loop and self.activation == "identity":
            # The input has no effect on a linear reservoir's exponents, and without it the state
            # stays at zero where an unstable one's would overflow.
            wide.input_weights_ = np.zeros_like(self.input_weights_)
            wide.bias_ = np.zeros_like(wide.bias_)
        return wide

    def in_single_precision(self) -> Expansion | None:
        if self.bias_.dtype == np.float32 or type(self).compile is not Reservoir.compile:
            return None
        narrow = copy.copy(self)
        narrow.bias_ = self.bias_.astype(np.float32)  # which decides the dtype of the dynamics
        return None if callable(self.activation) else narrow

    def share_draws(self, cache: dict[str, Any]) -> None:
        # Rescaling W saves finding its radius. Other topologies need not be proportional to it.
        if self.weights is not None or self.topology not in ("random", "bundled"):
            return
        radius = check_real("spectral_radius", self.spectral_radius, at_least=0)
        wiring = {name: getattr(self, name) for name in _WIRING}
        if (key := joblib.hash(wiring)) not in cache:
            unit = Reservoir(spectral_radius=1, **wiring)
            unit.prepare(1)
            cache.clear()
            cache[key] = unit.weights_
        self.weights, self._shares_weights = cache[key] * radius, True

    def feedback_units(self) -> int:
        return self.n_features_out_

    def saturation(self, inputs: Array) -> float:
        flat = _FLAT_BEYOND.get(str(self.activation), np.inf)
        return checks.share_beyond(inputs, self.input_weights_[:64], self.bias_[:64], flat)


def _is_many(value: Any) -> bool:
    if value is None or isinstance(value, float):
        return False
    return isinstance(value, list | tuple) or np.ndim(value) > 0
