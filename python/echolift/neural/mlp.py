"""Multilayer perceptrons."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from .._utils.scaling import ColumnScaler
from .._utils.typing import Array, Seed
from .._utils.validation import as_columns, check_targets
from .base import LayeredClassifier, LayeredNetwork, only_for_descent, require_no_overflow
from .stack import Examples, Layers


class MLPRegressor(MultiOutputMixin, RegressorMixin, LayeredNetwork):
    """A feed-forward network for one or many targets, trained by backpropagation.

    Parameters that scikit-learn's `MLPRegressor` also has mean the same here. The others are:

    loss : "squared_error" or "sign_weighted"
        The second multiplies the square by gamma where output and target agree in sign, and
        gamma rises to 1 over `sign_ramp` epochs.
    activation, output_activation : "relu", "tanh", "logistic", "erf" or "identity"
        Each is applied to `gain` times the unit's field. With `hidden_layer_sizes=()` the
        network is one continuous unit.
    solver : "adam", "sgd", "lbfgs", "cg" or "newton-cg"
    batch_size : int, "auto" (200) or "full"
    learning_rate : "constant", "inverse" or "adaptive"
        "inverse" is `learning_rate_init * b / (b + t)` at step t, where b is `decay_steps`.
    rate_scaling : None, "fan_in" or "hessian"
        Divides the rate by a layer's inputs, or by `damping` plus the Hessian's diagonal.
    average : bool or int
        Answer with the mean weights of all steps, or of those from this epoch on.
    dropout : float
        The chance that a hidden unit is silenced for one training row.
    standardize : bool
        Scale the columns of X and, under an identity output, of y. `coefs_`, `intercepts_` and
        `loss_curve_` are in the scaled units.
    """

    _losses = ("squared_error", "sign_weighted")

    target_scaler_: ColumnScaler
    target_shape_: tuple[int, ...]

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int = (100,),
        activation: str = "relu",
        *,
        output_activation: str = "identity",
        loss: str = "squared_error",
        gain: float = 1.0,
        sign_ramp: int = 50,
        solver: str = "adam",
        alpha: float = 1e-4,
        dropout: float = 0.0,
        batch_size: int | str = "auto",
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

    @only_for_descent  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Train for one epoch."""
        self._train(X, y, sample_weight, None, one_epoch=True)
        return self

    def predict(self, X: Any) -> Array:
        """Return the network's outputs, in the units of y."""
        self._require_fitted()
        with np.errstate(over="ignore"):
            outputs = self.target_scaler_.invert(self._outputs(X, self.layers_))
        require_no_overflow(outputs)
        return outputs.reshape(-1, *self.target_shape_)

    def _targets(self, y: Any, n_rows: int, *, resume: bool, classes: Any = None) -> Array:
        values = check_targets(self, y, n_rows)
        targets = as_columns(values)
        if not resume:
            self.target_shape_ = values.shape[1:]
        elif targets.shape[1] != (width := len(self.intercepts_[-1])):
            raise ValueError(
                f"y has {targets.shape[1]} columns, but the model was fitted with {width}"
            )
        return targets

    def _output_layers(self, targets: Array) -> Layers:
        activation = self._activation("output_activation")
        return [("dense", targets.shape[1]), *([] if activation[1] == "identity" else [activation])]

    def _learn_target_scale(self, targets: Array, weights: Array | None, *, resume: bool) -> None:
        scaler = self.target_scaler_ if resume else ColumnScaler(targets.shape[1])
        if self.standardize and self.output_activation == "identity":
            scaler = scaler.updated(targets, weights)
            if self.cost_ == "sign_weighted":
                # Centring would change signs. With their mirror image the targets have mean zero.
                scaler = scaler.updated(-targets, weights)
                scaler.mean = np.zeros_like(scaler.mean)
        self.target_scaler_ = scaler

    def _scaled(self, targets: Array) -> Array:
        return self.target_scaler_.apply(targets)

    def _blind_loss(self, examples: Examples) -> float:
        _, targets, weights = examples
        return float(np.einsum("i,ij,ij->", weights, targets, targets)) / (2 * len(targets))

    def _check_state(self) -> None:
        super()._check_state()
        shape = self.intercepts_[-1].shape
        if not self.target_scaler_.mean.shape == (self.target_shape_ or (1,)) == shape:
            raise ValueError("target_scaler_ or target_shape_ does not fit the output layer")


class MLPClassifier(LayeredClassifier):
    """A feed-forward network for classes, trained by backpropagation.

    `loss` is "log_loss" (cross-entropy), or "squared_error" or "sign_weighted" on tanh outputs
    with targets of +1 and -1. The other parameters are those of `MLPRegressor`.
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int = (100,),
        activation: str = "relu",
        *,
        loss: str = "log_loss",
        gain: float = 1.0,
        sign_ramp: int = 50,
        solver: str = "adam",
        alpha: float = 1e-4,
        dropout: float = 0.0,
        batch_size: int | str = "auto",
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
