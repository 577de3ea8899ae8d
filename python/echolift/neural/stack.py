"""A compiled stack of layers, from its description, and its weights."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._core.neural import Network
from .._utils.params import check_choice
from .._utils.runtime import require_memory
from .._utils.typing import Array

# ("input", height, width, channels) and then the likes of ("dense", 64) and ("dropout", 0.5).
Layers: TypeAlias = list[tuple[Any, ...]]

_KINDS = ("dense", "convolution", "pooling", "activation", "dropout")


def build(layers: Layers) -> Network:
    """Return a new network. Each call makes its own, as the workspace serves one thread."""
    network = Network(*layers[0][1:])
    for kind, *arguments in layers[1:]:
        getattr(network, f"add_{check_choice('layer', kind, _KINDS)}")(*arguments)
    return network


def require_room(network: Network, copies: int) -> None:
    """Refuse a network whose training holds `copies` of the weights, if they do not fit."""
    n_weights = sum((fan_in + 1) * fan_out for fan_in, fan_out in network.shapes())
    require_memory(
        8 * (copies * n_weights + 5 * network.row_values()),
        f"training a network of {n_weights:,} weights",
        "use smaller layers",
    )


def initial_weights(network: Network, rng: np.random.Generator) -> Array:
    """Draw uniform weights that keep the variance of signals and gradients about level."""
    bounds = [(np.sqrt(6 / (n + m)), (n + 1) * m) for n, m in network.shapes()]
    return np.concatenate([rng.uniform(-bound, bound, size) for bound, size in bounds])


def split_weights(network: Network, weights: Array) -> tuple[list[Array], list[Array]]:
    """Return each layer's (fan_in, fan_out) weights, and each layer's biases."""
    shapes = network.shapes()
    parts = np.split(weights, np.cumsum([(n + 1) * m for n, m in shapes])[:-1])
    blocks = [part.reshape(-1, m) for part, (_, m) in zip(parts, shapes, strict=True)]
    return [block[:-1] for block in blocks], [block[-1] for block in blocks]


class TrainingRows(NamedTuple):
    """Rows as the network takes them. One column of targets for many outputs holds classes."""

    inputs: Array
    targets: Array
    weights: Array
