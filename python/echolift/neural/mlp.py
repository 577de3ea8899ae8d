"""Multilayer perceptrons."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.columns import pairs_rows
from .._utils.docstrings import PREDICTIONS, ROWS_AND_TARGETS, USUAL, documented_like
from .._utils.regression import Regressor, read_targets, require_finite_outputs
from .._utils.scaling import ColumnScaler
from .._utils.typing import Array, Seed
from .._utils.validation import as_columns
from .base import LayeredClassifier, LayeredNetwork, only_for_descent
from .stack import Layers, TrainingRows


@documented_like(USUAL)
class MLPRegressor(Regressor, LayeredNetwork):
    """A feed-forward network for one or many targets, trained by backpropagation.

    Parameters that scikit-learn's `MLPRegressor` also has mean the same here.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(100,)
        The units in each hidden layer. With `()` there is no hidden layer.
    activation : {"relu", "tanh", "logistic", "erf", "identity"}, default="relu"
        The function of the hidden units.
    output_activation : {"relu", "tanh", "logistic", "erf", "identity"}, default="identity"
        The function of the output units.
    loss : {"squared_error", "sign_weighted"}, default="squared_error"
        The second multiplies the square by gamma where output and target agree in sign.
    gain : float, default=1.0
        Units compute f(gain * z) of their weighted input z.
    sign_ramp : int, default=50
        The epochs over which gamma of the "sign_weighted" loss rises to 1.
    solver : {"adam", "sgd", "lbfgs", "cg", "newton-cg"}, default="adam"
        The first two learn from batches. The others are SciPy's, on all rows at once.
    alpha : float, default=1e-4
        The weight decay: a batch of n rows adds alpha |W|^2 / 2n to the loss.
    dropout : float, default=0.0
        The chance that a hidden unit is silenced for one training row; "adam" and "sgd" only.
    batch_size : int, "auto" or "full", default="auto"
        The rows per step. "auto" is 200.
    learning_rate : {"constant", "inverse", "adaptive"}, default="constant"
        The schedule. "inverse" is `learning_rate_init * b / (b + t)` at step t, and "adaptive"
        divides the rate by 5 whenever the loss stalls.
    learning_rate_init : float, default=1e-3
        The first learning rate.
    decay_steps : float, default=1000
        b of the "inverse" schedule: the step at which the rate has halved.
    rate_scaling : {"fan_in", "hessian"}, default=None
        Divides the rate by a layer's number of inputs, or by `damping` plus the Hessian's diagonal
        ("sgd" only). None leaves it as it is.
    damping : float, default=0.01
        Bounds the rates of `rate_scaling="hessian"`.
    momentum : float, default=0.9
        The momentum of "sgd".
    nesterovs_momentum : bool, default=True
        Whether "sgd" uses Nesterov's form of momentum.
    beta_1 : float, default=0.9
        The decay of Adam's mean gradient.
    beta_2 : float, default=0.999
        The decay of Adam's mean squared gradient.
    epsilon : float, default=1e-8
        Keeps Adam's divisor above zero.
    average : bool or int, default=False
        Predict with the mean weights of all steps, or of those from this epoch on.
    max_iter : int, default=200
        The most epochs, or iterations of a SciPy solver.
    tol : float, default=1e-4
        The least fall in the loss that counts as progress. For "lbfgs" and "cg" it bounds the
        gradient, and for "newton-cg" the step.
    n_iter_no_change : int, default=10
        Stop after more than this many epochs without progress.
    early_stopping : bool, default=False
        Whether to judge progress on held-out rows, and keep the best weights.
    validation_fraction : float, default=0.1
        The share of rows that `early_stopping` holds out.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a new order.
    standardize : bool, default=True
        Whether to scale the columns of `X` and, in a regressor with an identity output, of `y`.
    warm_start : bool, default=False
        Whether `fit` goes on from the present weights.

    Attributes
    ----------
    coefs_ : list of ndarray of shape (fan_in, fan_out)
        The weights of each layer, in standardised units if `standardize`.
    intercepts_ : list of ndarray of shape (fan_out,)
        The biases of each layer.
    loss_ : float
        The latest training loss.
    loss_curve_ : list of float
        The training loss of each epoch.
    validation_loss_curve_ : list of float
        The loss on the held-out rows, with `early_stopping`.
    n_iter_ : int
        The number of epochs so far.

    Examples
    --------
    >>> import numpy as np
    >>> import echolift as el
    >>> X = np.linspace(-3, 3, 100)[:, None]
    >>> y = np.sin(X[:, 0])
    >>> model = el.MLPRegressor((10,), "tanh", solver="lbfgs", tol=1e-3, random_state=0)
    >>> model.fit(X, y).score(X, y) > 0.99
    True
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
    @pairs_rows
    @documented_like(ROWS_AND_TARGETS)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Train for one epoch. This needs the solver "adam" or "sgd"."""
        self._train(X, y, sample_weight, None, one_epoch=True)
        return self

    @documented_like(PREDICTIONS)
    def predict(self, X: Any) -> Array:
        """Return the network's outputs, in the units of y."""
        self._require_fitted()
        with np.errstate(over="ignore"):
            outputs = self.target_scaler_.invert(self._outputs(X, self.layers_))
        require_finite_outputs(outputs)
        return outputs.reshape(-1, *self.target_shape_)

    def _targets(self, y: Any, n_rows: int, *, resume: bool, classes: Any = None) -> Array:
        return as_columns(read_targets(self, y, n_rows, resume=resume))

    def _output_layers(self, targets: Array) -> Layers:
        activation = self._activation("output_activation")
        return [("dense", targets.shape[1]), *([] if activation[1] == "identity" else [activation])]

    def _learn_target_scale(self, targets: Array, weights: Array | None, *, resume: bool) -> None:
        scaler = self.target_scaler_ if resume else ColumnScaler(targets.shape[1])
        if self.standardize and self.output_activation == "identity":
            scaler = scaler.updated(targets, weights, screen=False)  # The loss counts them all.
            if self.cost_ == "sign_weighted":
                scaler = scaler.uncentred()
        self.target_scaler_ = scaler

    def _scaled(self, targets: Array) -> Array:
        return self.target_scaler_.apply(targets)

    def _blind_loss(self, examples: TrainingRows) -> float:
        _, targets, weights = examples
        return float(np.einsum("i,ij,ij->", weights, targets, targets)) / (2 * len(targets))

    def _check_state(self) -> None:
        super()._check_state()
        shape = self.intercepts_[-1].shape
        if not self.target_scaler_.mean.shape == (self.target_shape_ or (1,)) == shape:
            raise ValueError("target_scaler_ or target_shape_ does not fit the output layer")


@documented_like(MLPRegressor)
class MLPClassifier(LayeredClassifier):
    """A feed-forward network for classes, trained by backpropagation.

    Parameters
    ----------
    loss : {"log_loss", "squared_error", "sign_weighted"}, default="log_loss"
        Cross-entropy, or the square on tanh outputs with targets of +1 and -1. "sign_weighted"
        multiplies the square by gamma where output and target agree in sign.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.double_moon(300, random_state=0)
    >>> model = el.MLPClassifier((10,), solver="lbfgs", random_state=0)
    >>> model.fit(X, y).score(X, y) > 0.95
    True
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
