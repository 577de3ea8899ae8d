"""Several expansions that run as one."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from .._core import dynamics as core
from .._core import expansions as compiled
from .._engine.passes import Pass
from .._engine.sequences import Sequences
from .._utils.params import check_bool, check_choice, draw_seed
from .._utils.runtime import require_memory
from .._utils.typing import Array, Seed
from ..base import Expansion
from ..base.expansion import Examples, Traits
from .outside import as_expansion, new_expansion

_PREFIX = "reservoirs__"


class DeepReservoir(Expansion):
    """Reservoirs stacked, each driven by the one below, or side by side on the same input.

    `set_params` reaches one layer as `reservoirs__0__leak_rate`, and all of them as
    `reservoirs__leak_rate`.

    Parameters
    ----------
    reservoirs : list of expansions or scikit-learn transformers
        The layers, lowest first, all of one dtype. Those that run in Python are float64.
    mode : {"stacked", "parallel"}, default="stacked"
        Whether each layer is driven by the one below, or by the input.
    input_to_all : bool, default=False
        Whether stacked layers also see the input, after the features from below.
    features : {"all", "last"}, default="all"
        Whose features to give out. "last" is for stacks.
    random_state : int, Generator, RandomState or None, default=None
        Gives a different seed to each layer that has none of its own.
    verbose : bool, default=False
        Whether `transform` shows a progress bar.

    Attributes
    ----------
    reservoirs_ : list of Expansion
        The fitted layers.
    n_features_out_ : int
        The number of features.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.narma(1000, order=2, random_state=0)
    >>> layers = [el.Reservoir(30), el.Reservoir(20, leak_rate=0.3)]
    >>> el.DeepReservoir(layers, random_state=0).fit_transform(X).shape
    (1000, 50)
    """

    reservoirs: list[Any]

    def __init__(
        self,
        reservoirs: list[Any],
        *,
        mode: str = "stacked",
        input_to_all: bool = False,
        features: str = "all",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include the layers and their parameters.

        Returns
        -------
        params : dict
            The values by name, such as `reservoirs__0__leak_rate`.
        """
        params = super().get_params(deep=False)
        if deep and _is_layers(self.reservoirs):
            for i, layer in enumerate(self.reservoirs):
                params[f"{_PREFIX}{i}"] = layer
                own = layer.get_params() if hasattr(layer, "get_params") else {}
                params |= {f"{_PREFIX}{i}__{k}": v for k, v in own.items()}
        return params

    def set_params(self, **params: Any) -> DeepReservoir:
        """Set parameters. The list of layers, and those that change, are replaced by copies.

        Parameters
        ----------
        **params : dict
            The new values, by name. `reservoirs__0__leak_rate` reaches one layer, and
            `reservoirs__leak_rate` all of them.

        Returns
        -------
        self : object
            The estimator.
        """
        nested = {key: params.pop(key) for key in list(params) if key.startswith(_PREFIX)}
        super().set_params(**params)
        if not nested:
            return self
        self._layers()
        layers = list(self.reservoirs)
        # A whole layer is set before its parameters, and all layers before a single one.
        for key in sorted(nested, key=_precedence):
            place, _, name = key.removeprefix(_PREFIX).partition("__")
            if not place.isdecimal():
                change = {key.removeprefix(_PREFIX): nested[key]}
                layers = [clone(layer).set_params(**change) for layer in layers]
            elif (i := int(place)) >= len(layers):
                raise ValueError(f"{key} names layer {i}, but there are {len(layers)} layers")
            elif name:
                layers[i] = clone(layers[i]).set_params(**{name: nested[key]})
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
        return [as_expansion(layer, "reservoirs") for layer in self.reservoirs]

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

    def traits(self) -> Traits:
        layers = [layer.traits() for layer in self._layers()]
        fed = layers[: 1 if self._wiring()[0] else None]  # by the input and nothing else
        return Traits(
            noisy=any(layer.noisy for layer in layers),
            learns_from_data=any(layer.learns_from_data for layer in layers),
            takes_spikes=any(layer.takes_spikes for layer in fed),
            padded_rows=max(layer.padded_rows for layer in layers),
            expects_unit_size=all(layer.expects_unit_size for layer in fed),
            n_inputs=max(layer.n_inputs for layer in fed),
        )

    def parts(self) -> list[Expansion]:
        return self.reservoirs_

    def for_perturbations(self, *, open_loop: bool) -> Expansion:
        wide = copy.copy(self)
        wide.reservoirs_ = [layer.for_perturbations(open_loop=False) for layer in self.reservoirs_]
        return wide

    def _draw(
        self, n_inputs: int, rng: np.random.Generator, examples: Callable[[], Examples] | None
    ) -> int:
        self.stacked_, self.all_fed_, self.all_shown_ = self._wiring()
        self.reservoirs_: list[Expansion] = [
            new_expansion(layer, None, draw_seed(rng)) for layer in self._layers()
        ]
        layers, drawn = self.reservoirs_, set()
        if not self.traits().learns_from_data:
            # The largest goes first, so that one that cannot fit is refused before any is drawn.
            sizes = self._sizes(n_inputs)
            for i in sorted(range(len(layers)), key=lambda i: -math.prod(sizes[i])):
                layers[i].prepare(sizes[i][0])
                drawn.add((i, sizes[i][0]))
        # A layer that runs in Python knows its width only once it is built.
        width = n_inputs
        for i, layer in enumerate(layers):
            if (i, width) not in drawn:
                layer.prepare(width, examples and partial(self._examples_for, i, examples))
            width = layer.n_features_out_ * self.stacked_ + n_inputs * self.all_fed_
        dtypes = [layer.compile().dtype.name for layer in self.reservoirs_]
        if len(set(dtypes)) > 1:
            raise ValueError(f"all the reservoirs need the same dtype; got {', '.join(dtypes)}")
        return sum(layer.n_features_out_ for layer in layers[0 if self.all_shown_ else -1 :])

    def _examples_for(self, place: int, examples: Callable[[], Examples]) -> Examples:
        """Return what the layer at `place` sees of the examples, given the layers below it."""
        given = examples()
        if not (self.stacked_ and place):
            return given
        inputs = seen = given.inputs
        for layer in self.reservoirs_[:place]:
            require_memory(
                16 * inputs.n_rows * layer.n_features_out_,
                f"keeping {layer.n_features_out_:,} features of {inputs.n_rows:,} steps for a "
                "transformer",
                "fit on fewer rows",
            )
            rows = Pass(layer.compile()).all_features(seen)
            if self.all_fed_:
                rows = np.hstack([rows, inputs.rows(0, inputs.n_rows)])
            seen = Sequences(np.split(rows, inputs.offsets[1:-1]), "list")
        return Examples(seen, given.targets)

    def _feedback_rows(self) -> list[int]:
        """Outputs are fed back to the layers that see the input, if they can take them."""
        return [
            layer.feedback_units() if self.all_fed_ or i == 0 else 0
            for i, layer in enumerate(self.reservoirs_)
        ]

    def feedback_units(self) -> int:
        return sum(self._feedback_rows())

    def compile(self, feedback_weights: Array | None = None) -> core.Dynamics:
        n_inputs, last = self.n_features_in_, len(self.reservoirs_) - 1
        feedback: list[Array | None] = [None] * (last + 1)
        if feedback_weights is not None:
            n_inputs += feedback_weights.shape[1]
            parts = np.split(feedback_weights, np.cumsum(self._feedback_rows())[:-1])
            feedback = [part if len(part) else None for part in parts]
        layers = []
        for i, layer in enumerate(self.reservoirs_):
            stacked, shown = self.stacked_ and i > 0, self.all_shown_ or i == last
            layers.append((layer.compile(feedback[i]), stacked, shown, layer.traits().noisy))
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
        and all(hasattr(layer, "transform") or hasattr(layer, "step") for layer in value)
    )


def _precedence(key: str) -> int:
    place, _, name = key.removeprefix(_PREFIX).partition("__")
    return 1 if not place.isdecimal() else 2 if name else 0
