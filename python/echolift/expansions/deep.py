"""Several expansions that run as one."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np
from sklearn.base import clone

from .._core import dynamics as core
from .._core import expansions as compiled
from .._utils.params import check_bool, check_choice, draw_seed
from .._utils.typing import Array, Seed
from ..base import Expansion, new_expansion

_PREFIX = "reservoirs__"


class DeepReservoir(Expansion):
    """Reservoirs stacked, each driven by the one below, or side by side on the same input.

    `set_params` reaches one layer as `reservoirs__0__leak_rate`, and all of them as
    `reservoirs__leak_rate`.

    Parameters
    ----------
    reservoirs : list of Reservoir, NVAR, LiquidStateMachine or DeepReservoir
        The layers, lowest first, all of one dtype.
    mode : {"stacked", "parallel"}
    input_to_all : bool
        Whether stacked layers also see the input, after the features from below.
    features : {"all", "last"}
        Whose features to give out. "last" is for stacks.
    random_state : int, generator or None
        Gives a different seed to each layer that has none of its own.
    verbose : bool
        Show a progress bar in `transform`.

    Attributes
    ----------
    reservoirs_ : the fitted layers
    """

    def __init__(
        self,
        reservoirs: list[Expansion],
        *,
        mode: str = "stacked",
        input_to_all: bool = False,
        features: str = "all",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.reservoirs = reservoirs
        self.mode = mode
        self.input_to_all = input_to_all
        self.features = features
        self.random_state = random_state
        self.verbose = verbose

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, and if `deep` those of the layers."""
        params = super().get_params(deep=False)
        if deep and _is_layers(self.reservoirs):
            for i, layer in enumerate(self.reservoirs):
                params[f"{_PREFIX}{i}"] = layer
                params |= {f"{_PREFIX}{i}__{k}": v for k, v in layer.get_params().items()}
        return params

    def set_params(self, **params: Any) -> DeepReservoir:
        """Set parameters. The list of layers, and those that change, are replaced by copies."""
        nested = {key: params.pop(key) for key in list(params) if key.startswith(_PREFIX)}
        super().set_params(**params)
        if not nested:
            return self
        layers = list(self._layers())
        # A whole layer is set before its parameters, and all layers before a single one.
        for key in sorted(nested, key=_precedence):
            place, _, name = key.removeprefix(_PREFIX).partition("__")
            if not place.isdecimal():
                change = {key.removeprefix(_PREFIX): nested[key]}
                layers = [copy.copy(layer).set_params(**change) for layer in layers]
            elif (i := int(place)) >= len(layers):
                raise ValueError(f"{key} names layer {i}, but there are {len(layers)} layers")
            elif name:
                layers[i] = copy.copy(layers[i]).set_params(**{name: nested[key]})
            else:
                layers[i] = nested[key]
        self.reservoirs = layers
        return self

    def _layers(self) -> list[Expansion]:
        if not _is_layers(self.reservoirs):
            raise ValueError(
                "reservoirs must be a list of one or more Reservoir or the like; "
                f"got reservoirs={self.reservoirs!r}"
            )
        return self.reservoirs

    def _wiring(self) -> tuple[bool, bool, bool]:
        """Tell whether layers see the one below, all see the input, and all give out features."""
        stacked = check_choice("mode", self.mode, ["stacked", "parallel"]) == "stacked"
        all_shown = check_choice("features", self.features, ["all", "last"]) == "all"
        if not stacked and not all_shown:
            raise ValueError("features='last' would waste the other layers of mode='parallel'")
        return stacked, check_bool("input_to_all", self.input_to_all) or not stacked, all_shown

    def _sizes(self, n_inputs: int) -> list[tuple[int, int]]:
        """Return each layer's numbers of inputs and features."""
        stacked, all_fed, _ = self._wiring()
        sizes: list[tuple[int, int]] = []
        for layer in self._layers():
            width = sizes[-1][1] * stacked + n_inputs * all_fed if sizes else n_inputs
            sizes.append((width, layer.count_features(width)))
        return sizes

    def count_features(self, n_inputs: int) -> int:
        counts = [count for _, count in self._sizes(n_inputs)]
        return sum(counts) if self.features == "all" else counts[-1]

    def build(self, n_inputs: int, rng: np.random.Generator) -> None:
        self.stacked_, self.all_fed_, self.all_shown_ = self._wiring()
        self.reservoirs_ = [new_expansion(layer, layer, draw_seed(rng)) for layer in self._layers()]
        sized = zip(self.reservoirs_, self._sizes(n_inputs), strict=True)
        # The largest goes first, so that one that cannot fit is refused before others are drawn.
        for layer, (width, _) in sorted(sized, key=lambda pair: -math.prod(pair[1])):
            layer.prepare(width)
        dtypes = [layer.compile().dtype.name for layer in self.reservoirs_]
        if len(set(dtypes)) > 1:
            raise ValueError(f"all the reservoirs need the same dtype; got {', '.join(dtypes)}")

    def _feedback_shares(self) -> list[int]:
        """Outputs are fed back to the layers that see the input, if they can take them."""
        return [
            layer.feedback_units() if self.all_fed_ or i == 0 else 0
            for i, layer in enumerate(self.reservoirs_)
        ]

    def feedback_units(self) -> int:
        return sum(self._feedback_shares())

    def compile(self, feedback_weights: Array | None = None) -> core.Dynamics:
        n_inputs, last = self.n_features_in_, len(self.reservoirs_) - 1
        shares: list[Array | None] = [None] * (last + 1)
        if feedback_weights is not None:
            n_inputs += feedback_weights.shape[1]
            parts = np.split(feedback_weights, np.cumsum(self._feedback_shares())[:-1])
            shares = [part if len(part) else None for part in parts]
        layers = [
            (
                layer.compile(shares[i]),
                self.stacked_ and i > 0,
                self.all_shown_ or i == last,
                is_noisy(layer),
            )
            for i, layer in enumerate(self.reservoirs_)
        ]
        return compiled.layered(n_inputs, layers)

    def saturation(self, inputs: Array) -> float:
        layers = self.reservoirs_[: 1 if self.stacked_ else None]
        return max(layer.saturation(inputs) for layer in layers)

    def _check_state(self) -> None:
        if not _is_layers(self.reservoirs_) or self.compile().n_features != self.n_features_out_:
            raise ValueError("the layers do not give n_features_out_ features")


def _is_layers(value: object) -> bool:
    return (
        isinstance(value, list | tuple)
        and len(value) > 0
        and all(isinstance(layer, Expansion) for layer in value)
    )


def _precedence(key: str) -> int:
    place, _, name = key.removeprefix(_PREFIX).partition("__")
    return 1 if not place.isdecimal() else 2 if name else 0


def is_noisy(expansion: Expansion) -> bool:
    """Tell whether a fitted expansion's states differ between training and prediction."""
    if isinstance(expansion, DeepReservoir):
        return any(map(is_noisy, expansion.reservoirs_))
    return bool(getattr(expansion, "noise", 0))


def input_layers(expansion: object) -> list[Any]:
    """Return the parts that read the input and nothing else: the expansion itself, if not deep."""
    if not isinstance(expansion, DeepReservoir):
        return [expansion]
    stacked, _, _ = expansion._wiring()
    return [
        part for top in expansion._layers()[: 1 if stacked else None] for part in input_layers(top)
    ]


def unseeded(expansion: Expansion) -> Expansion:
    """Return an unfitted copy without any seed, so that one new seed redraws every layer."""
    seeds = [name for name in expansion.get_params() if name.split("__")[-1] == "random_state"]
    return clone(expansion).set_params(**dict.fromkeys(seeds))
