"""The plain numbers of a model that can be exported, which every format is written from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from .._engine.passes import Settling
from .._utils.params import check_choice
from .._utils.runtime import warn
from .._utils.typing import Array
from .._utils.validation import input_names
from ..expansions import ELMFeatures, Reservoir
from ..models.esn import ESNRegressor
from ..models.tabular import ELMClassifier, ELMRegressor, RBFClassifier, RBFRegressor

_EXPORTABLE = ESNRegressor, RBFRegressor, RBFClassifier, ELMRegressor, ELMClassifier
_DTYPES = {"float": "float32", "double": "float64", "float32": "float32", "float64": "float64"}


@dataclass
class Recurrent:
    """`x <- (1 - leak) x + leak f(W x + W_in z + b)`, for z = ([u, y] - offset) / scale.

    With `lags`, z holds that many rows, newest first, and the readout sees it before x. Then come
    the squares if `squared`, and the scaled u if `direct`.
    """

    offset: Array
    scale: Array
    lags: int
    weights: Any  # in compressed rows
    input_weights: Array
    bias: Array
    leaks: Array
    activation: str
    squared: bool
    direct: bool
    start: dict[str, Array]  # of x, the earlier rows of z, and the outputs that are fed back
    settling: Settling | None
    held: Array  # what stands in for a first reading that is missing
    bridging: dict[str, Array]  # the inputs that the outputs predict, and their ranges, if they do


@dataclass
class Projected:
    """`f(W z + b)`, and then z itself if `direct`, for z = (u - offset) / scale."""

    offset: Array
    scale: Array
    weights: Array
    bias: Array
    activation: str
    direct: bool


@dataclass
class Radial:
    """A kernel of `factors * |z - centre|^2`, for z = (u - offset) / scale."""

    offset: Array
    scale: Array
    centers: Array
    factors: Array
    kernel: str
    normalize: bool


@dataclass
class Description:
    kind: str
    dtype: np.dtype
    n_inputs: int
    features: Recurrent | Projected | Radial
    coef: Array
    intercept: Array
    output_activation: str
    classes: Array | None
    names: dict[str, list[str]]  # of the inputs, outputs and classes, as far as there are any

    def numbers(self, values: Any) -> Array:
        """Return values in the exported precision, which must hold them."""
        with np.errstate(over="ignore"):
            cast = np.asarray(values).astype(self.dtype)
        if not np.isfinite(cast).all():
            raise ValueError(
                f"the model has a value too large for {self.dtype}; use dtype='float64'"
            )
        return cast


def describe(model: Any, dtype: Any) -> Description:
    """Take a fitted model apart, or say which part of it cannot be exported."""
    kind = type(model).__name__
    if not isinstance(model, _EXPORTABLE):
        raise ValueError(
            f"{kind} cannot be exported; only an ESNRegressor or an RBF or ELM model can, "
            "and an ESNDetector as C"
        )
    check_is_fitted(model)
    check_is_fitted(readout := model.readout_)
    if not readout.is_linear:
        name = type(getattr(readout, "estimator", readout)).__name__
        raise ValueError(f"the readout {name} cannot be exported, as it is not linear")
    features = _recurrent(model) if isinstance(model, ESNRegressor) else _layer(model)
    if dtype is None:
        dtype = model.state_.dtype if isinstance(model, ESNRegressor) else "float64"
    name = np.dtype(dtype).name if isinstance(dtype, type | np.dtype) else dtype
    dtype = np.dtype(_DTYPES[check_choice("dtype", name, _DTYPES)])
    classes = getattr(model, "classes_", None)
    labels = {
        "inputs": input_names(model),
        "outputs": getattr(model, "target_names_in_", None),
        "classes": classes,
    }
    coef, intercept = readout.linear_weights()
    if dtype == np.float32:
        model.scaler_.require_single_precision()
    _warn_of_rounding(model, coef, dtype)
    names = {role: list(map(str, own)) for role, own in labels.items() if own is not None}
    activation, n_inputs = getattr(model, "output_activation_", "identity"), model.n_features_in_
    return Description(kind, dtype, n_inputs, features, coef, intercept, activation, classes, names)


def _recurrent(model: ESNRegressor) -> Recurrent:
    reservoir = model.reservoir_
    if type(reservoir) is not Reservoir:
        name = type(getattr(reservoir, "estimator", reservoir)).__name__
        raise ValueError(f"{name} cannot be exported; the model's reservoir must be a Reservoir")
    if callable(reservoir.activation):
        raise ValueError("a Reservoir whose activation is a Python function cannot be exported")
    inputs, n = reservoir.input_weights_, len(reservoir.bias_)
    if model.feedback_weights_ is not None:
        inputs = np.hstack([inputs, model.feedback_weights_])
    state, fed, settling = model.__echolift_start__()
    known, predicted, bridging = model.input_range_, model.predicted_columns_, {}
    held = np.zeros(model.n_features_in_) if known is None else known.mean(axis=0)
    if known is not None and predicted is not None:
        least, most = known[:, predicted]
        bridging = {"predicted": predicted, "least": least, "most": most}
    return Recurrent(
        model.scaler_.mean,
        model.scaler_.scale,
        model.lags_,
        sparse.csr_array(reservoir.weights_),
        inputs,
        reservoir.bias_,
        np.broadcast_to(np.ravel(reservoir.leak_rate), reservoir.bias_.shape),
        reservoir.activation,
        model.squared_,
        model.n_direct_ > 0,
        {"x": state[-n:], "past": state[: -n - 1], "fed": fed},
        settling,
        held,
        bridging,
    )


def _layer(model: Any) -> Projected | Radial:
    layer, scaling = model.features_, (model.scaler_.mean, model.scaler_.scale)
    if isinstance(layer, ELMFeatures):
        direct = bool(layer.include_input)
        return Projected(*scaling, layer.input_weights_, layer.bias_, layer.activation, direct)
    factors = (0.5 if layer.kernel == "gaussian" else 1) / layer.widths_**2
    return Radial(*scaling, layer.centers_, factors, layer.kernel, bool(layer.normalize))


def _warn_of_rounding(model: Any, coef: Array, dtype: np.dtype) -> None:
    """Large weights that cancel magnify the rounding of the features."""
    known = getattr(model, "target_range_", None)
    if dtype == np.float32 and known is not None and (spans := known[1] - known[0]).all():
        share = (np.finfo(dtype).eps * np.linalg.norm(coef, axis=1) / spans).max()
        if share > 1e-3:
            warn(
                f"the readout's weights are so large that float32 will err by about {share:.1%} of "
                "the targets' range; raise alpha, or export with dtype='float64'"
            )
