"""A convolutional network for sequences and small images."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.columns import collect
from .._utils.docstrings import documented_like
from .._utils.params import check_choice
from .._utils.typing import Array, Seed
from .._utils.validation import check_rows
from .base import LayeredClassifier, check_sizes
from .mlp import MLPClassifier
from .stack import Layers


@documented_like(MLPClassifier)
class ConvNetClassifier(LayeredClassifier):
    """Convolution and pooling layers in front of a multilayer perceptron.

    `X` has the shape (n_samples, n_steps), (n_samples, n_steps, n_channels) or (n_samples, height,
    width, n_channels).

    Parameters
    ----------
    filters : int or sequence of int, default=(16, 32)
        The feature maps of each convolution, which is zero-padded and has stride 1.
    kernel_size : int or (int, int), default=3
        The height and width of each convolution's kernel.
    pool_size : int or (int, int), default=2
        The height and width of each pooling tile.
    pooling : {"max", "average"}, default="max"
        How a tile becomes one value.
    image_shape : (height, width) or (height, width, n_channels), default=None
        Reads each sample, flat or not, as an image of this shape. None goes by the shape of `X`.
    hidden_layer_sizes : int or sequence of int, default=(64,)
        The units in each dense layer after the convolutions.
    batch_size : int, "auto" or "full", default=32
        The samples per step. "auto" is 200.
    standardize : bool, default=True
        Whether to scale each channel, as a whole, to zero mean and unit variance.

    Examples
    --------
    >>> import numpy as np
    >>> import echolift as el
    >>> y = np.arange(60) % 2
    >>> X = np.sin(np.outer(0.4 + y, np.arange(16)) + np.arange(60)[:, None])  # slow and fast waves
    >>> model = el.ConvNetClassifier((4,), learning_rate_init=0.01, tol=0.01, random_state=0)
    >>> model.fit(X, y).score(X, y)
    1.0
    """

    def __init__(
        self,
        filters: Sequence[int] | int = (16, 32),
        *,
        kernel_size: Sequence[int] | int = 3,
        pool_size: Sequence[int] | int = 2,
        pooling: str = "max",
        image_shape: Sequence[int] | None = None,
        hidden_layer_sizes: Sequence[int] | int = (64,),
        activation: str = "relu",
        loss: str = "log_loss",
        gain: float = 1.0,
        sign_ramp: int = 50,
        solver: str = "adam",
        alpha: float = 1e-4,
        dropout: float = 0.0,
        batch_size: int | str = 32,
        learning_rate: str = "constant",
        learning_rate_init: float = 1e-3,
        decay_steps: float = 1000,
        rate_scaling: str | None = None,
        damping: float = 0.01,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        average: bool | int = False,
        max_iter: int = 200,
        tol: float = 1e-4,
        n_iter_no_change: int = 10,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        shuffle: bool = True,
        standardize: bool = True,
        warm_start: bool = False,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _rows(self, X: Any, *, reset: bool) -> tuple[Array, tuple[int, ...]]:
        X = collect(X)
        if isinstance(X, list | tuple) and len({np.shape(sample) for sample in X}) > 1:
            raise ValueError("the samples in X differ in shape; pad them, or use ESNClassifier")
        shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
        if len(shape) > 4:
            raise ValueError(f"X must have 2, 3 or 4 dimensions; got the shape {shape}")
        flat = np.reshape(X, (shape[0], math.prod(shape[1:]))) if len(shape) > 2 else X
        rows = check_rows(self, flat, reset=reset)
        extent = self._extent(shape[1:]) if reset else self.layers_[0][1:]
        # The same number of values in another arrangement would be read as nonsense.
        if len(shape) > 2 and [n for n in shape[1:] if n > 1] != [n for n in extent if n > 1]:
            raise ValueError(
                f"each sample has the shape {shape[1:]}, but the network takes {extent} as "
                "(height, width, channels)"
            )
        return rows, extent

    def _extent(self, sample: tuple[int, ...]) -> tuple[int, ...]:
        if self.image_shape is None:
            return sample if len(sample) == 3 else (1, *sample, 1)[:3]
        image = check_sizes("image_shape", self.image_shape)
        if len(image) not in (2, 3) or math.prod(image) != math.prod(sample):
            raise ValueError(
                f"image_shape={self.image_shape!r} must be (height, width) or (height, width, "
                f"channels) for the {math.prod(sample)} values of a sample"
            )
        return (*image, 1)[:3]

    def _window(self, name: str, extent: tuple[int, ...]) -> tuple[int, int]:
        sizes = check_sizes(name, getattr(self, name))
        if len(sizes) not in (1, 2):
            raise ValueError(f"{name} must be one or two integers; got {name}={sizes!r}")
        return sizes[0] if extent[0] > 1 else 1, sizes[-1] if extent[1] > 1 else 1

    def _front_layers(self, extent: tuple[int, ...]) -> Layers:
        kernel, tile = self._window("kernel_size", extent), self._window("pool_size", extent)
        maximum = check_choice("pooling", self.pooling, ("max", "average")) == "max"
        after = [self._activation(), ("pooling", *tile, maximum)]
        # Every activation is monotonic, so it commutes with the maximum and has less to do after.
        after = after[::-1] if maximum else after
        layers: Layers = []
        for filters in check_sizes("filters", self.filters):
            layers += [("convolution", filters, *kernel), *after]
        return layers
