"""Many small reservoirs, each of which sees the input at a time scale of its own."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from .._core import dynamics as core
from .._core import expansions as compiled
from .._utils.params import check_dtype, check_int, check_real
from .._utils.runtime import require_memory
from .._utils.typing import Array, Seed
from ..base import Expansion
from ..base.expansion import Traits
from .reservoir.matrices import compile_reservoir

_MOST_DILATION = 4096
_DIFFERENCED = 3 / 4  # of the members
_LEAKY = 1 / 6


class ReservoirBank(Expansion):
    """Small ring reservoirs side by side, over a range of time scales.

    A member with a dilation d reads every d-th step, in all d phases. Three members in four read
    the change of the input over those d steps, and the rest the input itself. One in six has no
    dilation, and leaks instead. Each reads a random subset of the channels.

    Parameters
    ----------
    n_units : int, default=1536
        The units of all members together. A member has about 32, or 16 in a bank of under 1,024.
    max_dilation : int, default=16
        The dilations are spread geometrically from 1 to this, which is at most 4,096. An eighth of
        a typical sequence's length suits.
    leak_rate : float in (0, 1], default=0.01
        The leaky members' rates are spread geometrically from 1 down to this.
    spectral_radius : float, default=0.9
        The weight of each link in a ring.
    input_scaling : float, default=None
        The scale of the input weights. None is 0.7, and lets an `ESNRegressor` standardise the
        inputs.
    bias_scaling : float, default=0.3
        The scale of the biases.
    dtype : {"float32", "float64"}, default="float32"
        The precision of the weights and states.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the random draws. An integer gives the same result at every call.

    Attributes
    ----------
    weights_ : sparse array of shape (n_units, n_units)
        The rings, as blocks on the diagonal.
    input_weights_ : ndarray of shape (n_units, n_inputs)
        The input weights.
    bias_ : ndarray of shape (n_units,)
        The biases.
    sizes_, dilations_, leak_rates_, differenced_ : ndarray of shape (n_members,)
        Each member's number of units, dilation and leak rate, and whether it reads changes.

    Examples
    --------
    >>> import numpy as np
    >>> import echolift as el
    >>> bank = el.ReservoirBank(64, max_dilation=8, random_state=0)
    >>> bank.fit_transform(np.sin(np.arange(100.0))[:, None]).shape
    (100, 64)
    >>> bank.dilations_.tolist()
    [3, 1, 3, 6]
    """

    _shapes = {
        "weights_": ("units", "units"),
        "input_weights_": ("units", "inputs"),
        "bias_": ("units",),
        **dict.fromkeys(["sizes_", "dilations_", "leak_rates_", "differenced_"], ("members",)),
        "n_features_in_": "inputs",
        "n_features_out_": "units",
    }

    usual_input_scaling = 0.7

    def __init__(
        self,
        n_units: int = 1536,
        *,
        max_dilation: int = 16,
        leak_rate: float = 0.01,
        spectral_radius: float = 0.9,
        input_scaling: float | None = None,
        bias_scaling: float = 0.3,
        dtype: Any = "float32",
        random_state: Seed = None,
    ) -> None:
        self._keep_parameters(locals())

    @classmethod
    def for_length(cls, length: float, n_units: int = 1536) -> ReservoirBank:
        """Return a bank whose time scales fit into sequences of this typical length.

        Parameters
        ----------
        length : float
            The number of steps.
        n_units : int, default=1536
            The units of all members together.

        Returns
        -------
        ReservoirBank
            An unfitted bank.
        """
        length = check_real("length", length, at_least=1)
        dilation = min(max(round(length / 8), 1), _MOST_DILATION)
        leak, scale = max(0.01, 1 / length), cls.usual_input_scaling
        return cls(n_units, max_dilation=dilation, leak_rate=leak, input_scaling=scale)

    def count_features(self, n_inputs: int) -> int:
        return check_int("n_units", self.n_units, at_least=1)

    def build(self, n_inputs: int, rng: np.random.Generator) -> None:
        n, dtype = self.count_features(n_inputs), check_dtype(self.dtype)
        widest = check_int("max_dilation", self.max_dilation, at_least=1, at_most=_MOST_DILATION)
        slowest = check_real("leak_rate", self.leak_rate, above=0, at_most=1)
        given = self.usual_input_scaling if self.input_scaling is None else self.input_scaling
        input_scale = check_real("input_scaling", given, at_least=0, at_most=1e30)
        radius = check_real("spectral_radius", self.spectral_radius, at_least=0, at_most=1e30)
        bias_scale = check_real("bias_scaling", self.bias_scaling, at_least=0, at_most=1e30)
        require_memory(32 * n * (n_inputs + 4 * widest), f"a bank of {n:,} units", "lower n_units")
        count = -(-n // (32 if n >= 1024 else 16))
        ends = np.arange(1, count + 1) * n // count
        self.sizes_ = np.diff(ends, prepend=0)
        self.differenced_ = np.arange(count) >= count - round(count * _DIFFERENCED)
        self.dilations_, self.leak_rates_ = np.hstack(
            [_time_scales(k, widest, slowest) for k in np.bincount(self.differenced_)]
        )
        self.dilations_ = self.dilations_.astype(np.int64)

        sources = np.arange(n) - 1
        sources[ends - self.sizes_] = ends - 1
        links = np.full(n, radius, dtype), sources, np.arange(n + 1)
        self.weights_ = sparse.csr_array(links, shape=(n, n))
        n_read = ((n_inputs + 1) ** rng.random((count, 1))).astype(int)
        reads = rng.permuted(np.arange(n_inputs) < n_read, axis=1) / np.sqrt(n_read)
        drawn = rng.uniform(-input_scale, input_scale, (n, n_inputs))
        self.input_weights_ = (drawn * reads.repeat(self.sizes_, axis=0)).astype(dtype)
        self.bias_ = rng.uniform(-bias_scale, bias_scale, n).astype(dtype)

    def traits(self) -> Traits:
        return Traits(expects_unit_size=self.input_scaling is None)

    def compile_apart(self) -> list[core.Dynamics]:
        members, ends = [], np.cumsum(self.sizes_).tolist()
        scales = zip(self.dilations_.tolist(), self.leak_rates_, self.differenced_, strict=True)
        for start, stop, (dilation, leak, differenced) in zip([0, *ends], ends, scales):  # noqa: B905
            inputs, bias = self.input_weights_[start:stop], self.bias_[start:stop]
            ring = compile_reservoir(_block(self.weights_, start, stop), inputs, bias, "tanh", leak)
            members.append(compiled.strided(ring, dilation, bool(differenced)))
        return members

    def compile(self, feedback_weights: Array | None = None) -> core.Dynamics:
        layers = [(member, False, True, False) for member in self.compile_apart()]
        return compiled.layered(self.n_features_in_, layers)

    def _check_state(self) -> None:
        in_range = (self.dilations_ >= 1) & (self.dilations_ <= _MOST_DILATION) & (self.sizes_ > 0)
        if self.sizes_.sum() != self.n_features_out_ or not in_range.all():
            raise ValueError("the members' sizes and dilations do not suit the bank")


def _time_scales(count: int, widest: int, slowest: float) -> Array:
    """Return the dilations of `count` members above their leak rates."""
    n_leaky = round(count * _LEAKY)
    spread = (np.arange(count - n_leaky) + 0.5) / max(count - n_leaky, 1)
    dilations = np.r_[np.ones(n_leaky), np.round(widest**spread)]
    return np.array([dilations, np.r_[np.geomspace(1, slowest, n_leaky), np.ones(len(spread))]])


def _block(weights: Any, start: int, stop: int) -> core.Weights:
    """Cut a block from the diagonal of compressed rows, without SciPy's cost per slice."""
    starts = weights.indptr[start : stop + 1].astype(np.intp)
    entries = slice(starts[0], starts[-1])
    columns = weights.indices[entries].astype(np.intp)
    return starts - starts[0], columns - start, weights.data[entries]
