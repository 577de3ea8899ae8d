"""Recursive least squares."""

from typing import Any

import numpy as np

from .._core import online
from .._utils.docstrings import documented_like, for_models
from .._utils.params import check_bool, check_real
from .._utils.runtime import aligned_zeros, require_memory
from .._utils.typing import Array
from ..base import Readout
from .online import OnlineReadout
from .ridge import Ridge, RidgePath

# The layout of P, which cpp/echolift/models/readouts/rls_covariance.hpp describes.
_SIDE = 8
_PENDING, _SCALE, _SWEEP = 2, 3, 4
# Below these, P overflows.
_LEAST_ALPHA, _LEAST_FORGETTING = 1e-100, 1e-6


def _layout(n_features: int, n_targets: int) -> dict[str, tuple[int, ...]]:
    panels = -(-n_features // _SIDE)
    # Each pending update adds 2 n operations to a sample, and saves a pass over n * n / 2 entries.
    capacity = 8 if n_features < 128 else 16 if n_features < 384 else 32
    return {
        "_means": (2, n_features + n_targets),
        "_tiles": (panels * (panels + 1) // 2, _SIDE * _SIDE),
        "_diagonal": (n_features,),
        "_pending": (panels, capacity * _SIDE),
        "_counters": (5,),
    }


@documented_like(OnlineReadout, extend=True)
class RLS(OnlineReadout):
    """Recursive least squares: ridge regression that is brought up to date after every row.

        k = P x / (forgetting + x' P x)
        w <- w + k (y - w' x)
        P <- (P - k x' P) / forgetting

    All outputs share P. It is kept bounded through stretches that excite nothing, and positive
    definite against rounding; on data that need neither, the recursion is the one above.

    Parameters
    ----------
    alpha : float, default=0.01
        The ridge penalty: P starts as I / alpha. With forgetting, it also sets the bound on P.
    forgetting : float in (0, 1], default=1.0
        A row counts this much less with each later row, so the model remembers about 1 / (1 -
        forgetting) of them. With 1 the result is that of `Ridge(alpha)`.

    Attributes
    ----------
    P_ : ndarray of shape (n_features, n_features)
        The inverse of the penalised, weighted scatter of the features.

    Examples
    --------
    >>> import numpy as np
    >>> import echolift as el
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> y = X @ [2.0, -1.0]
    >>> el.RLS().fit(X[:100], y[:100]).partial_fit(X[100:], y[100:]).coef_.round(2)
    array([ 2., -1.])
    """

    _arrays = ("_means", "_tiles", "_diagonal", "_pending", "_counters")
    batch_rows = 32
    _means: Array
    _tiles: Array
    _diagonal: Array
    _pending: Array

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        forgetting: float = 1.0,
        fit_intercept: bool = True,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @documented_like(Readout.partial_fit)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> "RLS":
        """Learn from more rows. If one is refused, none is learnt."""
        if sample_weight is not None or self._learn_one(X, y) is None:
            super().partial_fit(X, y, sample_weight)
        return self

    @property
    def P_(self) -> Array:
        """A dense copy of P, the inverse of the penalised, weighted scatter of the features."""
        self._require_fitted()
        n, panels = self.n_features_in_, len(self._pending)
        grid = np.empty((panels, panels, _SIDE, _SIDE))
        rows, columns = np.tril_indices(panels)
        tiles = self._tiles.reshape(-1, _SIDE, _SIDE)
        grid[columns, rows] = tiles.transpose(0, 2, 1)
        grid[rows, columns] = tiles
        dense = grid.transpose(0, 2, 1, 3).reshape(panels * _SIDE, -1)[:n, :n]
        np.fill_diagonal(dense, self._diagonal)
        pending = self._pending.reshape(panels, -1, _SIDE).transpose(0, 2, 1)
        factor = pending.reshape(panels * _SIDE, -1)[:n, : int(self._counters[_PENDING])]
        return self._counters[_SCALE] * (dense - factor @ factor.T)

    @for_models
    def take_over(self, other: Readout) -> None:
        """Go on from an `RLS` or a `Ridge`, with its alpha and all that it knows of its rows."""
        self.check_params()
        if isinstance(other, RLS):
            self.set_params(alpha=other.alpha, fit_intercept=other.fit_intercept)
            return self._adopt(other._copied_state(), other.target_shape)
        plain = isinstance(other, Ridge) and other.penalty_factors is None
        if not plain or other.statistics_ is None:
            raise ValueError(
                "RLS can go on only from an RLS, or from a Ridge with the squared loss, a direct "
                "solver and no penalty_factors; LMS can go on from any linear readout"
            )
        X, Y, weight = RidgePath(other.statistics_).equivalent_rows(other.alpha_)
        alpha = max(float(np.min(other.alpha_)), _LEAST_ALPHA)
        settings: dict[str, Any] = {"alpha": alpha, "fit_intercept": other.fit_intercept}
        exact = RLS(**settings).fit(X, Y.reshape(len(Y), *other.target_shape), weight)
        self.set_params(**settings)._adopt(exact._copied_state(), other.target_shape)

    def _settings(self) -> tuple[float, float, bool]:
        alpha, forgetting, fit_intercept = self.alpha, self.forgetting, self.fit_intercept
        # This runs for every single row, so plain values skip the general checks.
        plain = type(alpha) is type(forgetting) is float and type(fit_intercept) is bool
        if plain and _LEAST_ALPHA <= alpha < np.inf and _LEAST_FORGETTING <= forgetting <= 1:
            return alpha, forgetting, fit_intercept
        return (
            check_real("alpha", alpha, at_least=_LEAST_ALPHA),
            check_real("forgetting", forgetting, at_least=_LEAST_FORGETTING, at_most=1),
            check_bool("fit_intercept", fit_intercept),
        )

    def candidate_alphas(self) -> Array | None:
        return np.array([self._settings()[0]])

    def check_size(self, n_rows: int, n_features: int, n_targets: int = 1) -> None:
        # One triangle, and the copy that lets a failed batch leave the model as it was.
        require_memory(
            8 * n_features**2, f"RLS on {n_features:,} features", "use fewer features, or LMS"
        )

    def _new_arrays(self, n_features: int, n_targets: int) -> list[Array]:
        alpha = self._settings()[0]
        self.check_size(0, n_features)
        layout = _layout(n_features, n_targets)
        arrays = {name: aligned_zeros(*size) for name, size in layout.items()}
        arrays["_diagonal"][:] = 1 / alpha
        arrays["_counters"][_SCALE] = 1
        return [arrays[name] for name in self._arrays]

    def _learner(self, arrays: list[Array], *, batched: bool) -> online.Learner:
        return online.rls(*self._settings(), batched, *arrays)

    def _failure(self, row: int) -> str:
        return (
            f"RLS overflowed at row {row} with alpha={self.alpha!r}; "
            "scale the data and the sample weights, or raise alpha"
        )

    def _check_state(self) -> None:
        super()._check_state()
        for name, shape in _layout(self.n_features_in_, len(self.linear_weights()[1])).items():
            if (found := getattr(self, name).shape) != shape:
                raise ValueError(f"{name} has shape {found}, but the weights need {shape}")
        counters = self._counters
        if not (
            counters.min() >= 0
            and counters[_PENDING] <= self._pending.shape[1] // _SIDE - 1
            and 1 <= counters[_SCALE] < 4
            and counters[_SWEEP] < self.n_features_in_
            and self._diagonal.min() > 0
        ):
            raise ValueError("_counters or _diagonal is out of range")
