"""RBF networks: radial features and a linear readout."""

import copy
from typing import Any

import numpy as np

from ..._utils.docstrings import documented_like
from ..._utils.params import check_choice, check_int, check_real
from ..._utils.runtime import block_rows, progress_bar
from ..._utils.typing import Array, Seed
from ..._utils.validation import as_columns
from ...base import Readout
from ...expansions.rbf.features import KERNELS, RBFFeatures, check_n_centers
from ...readouts.ridge import Ridge
from .base import LayerClassifier, LayerModel, LayerRegressor
from .breadth import TRIAL_ROWS, draw_sample
from .interpolation import interpolating_widths
from .refinement import refine
from .validation import breadth_range, size_range

_DISTURBANCE = 0.1
_PROBE_ROWS = 256
_MOST_SHORTENINGS = 5


class _RBF(LayerModel):
    _features_class = RBFFeatures
    features_: RBFFeatures

    def __init__(
        self,
        n_centers: int | None = None,
        *,
        centers: Any = "kmeans",
        width: Any = "auto",
        kernel: str = "gaussian",
        normalize: bool = False,
        refine_steps: int = 0,
        readout: Any = None,
        standardize: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def centers_(self) -> Array:
        """The centres, in the units of `X`."""
        self._require_fitted()
        return self.scaler_.invert(self.features_.centers_)

    @property
    def widths_(self) -> Array:
        """The widths, in standard deviations if `standardize`."""
        self._require_fitted()
        return self.features_.widths_

    def _takes_all(self) -> bool:
        return isinstance(self.centers, str) and self.centers == "all"

    def _default_readout(self) -> Readout:
        return Ridge(0.0) if self._takes_all() else Ridge()

    def _most_units(self, n_rows: int) -> int:
        return min(check_n_centers(self.n_centers), n_rows)

    def _search_space(self, n_rows: int) -> dict[str, Any]:
        kernels = [check_choice("kernel", self.kernel, KERNELS), "gaussian", "inverse_multiquadric"]
        space: dict[str, Any] = {"kernel": list(dict.fromkeys(kernels)), "normalize": [False, True]}
        # Other centres bring their own number, and so does an array of widths.
        if isinstance(self.centers, str) and not self._takes_all() and np.isscalar(self.width):
            n = self._most_units(n_rows)
            fewer = [None, *(n // k for k in (2, 4, 8) if n >= k)]
            space["n_centers"] = fewer if self.n_centers is None else size_range(n, n_rows)
        return space | breadth_range("width", self.width)

    def _place(self, X: Any, y: Array, weights: Array | None, rng: np.random.Generator) -> None:
        steps = check_int("refine_steps", self.refine_steps)
        alphas = self.readout_.candidate_alphas()
        exact = self._takes_all() and alphas is not None and len(alphas) == 1 and alphas[0] <= 1e-9
        features, targets = self.features_, self._targets(y)
        features.place(X, y, weights, self.scaler_, exact=exact)
        if isinstance(self.width, str) and self.width == "auto":
            if exact:
                sample = draw_sample(X, targets, weights, self.scaler_, X.shape[0], rng)
                features.widths_ = interpolating_widths(features, sample)
            else:
                self._tune(X, y, weights, rng)
        if steps:
            limit = max(TRIAL_ROWS, block_rows(max(features.n_features_out_, X.shape[1])))
            sample = draw_sample(X, targets, weights, self.scaler_, limit, rng)
            with progress_bar(self.verbose, steps, "refining", "step") as progress:
                refine(features, sample, "auto" if alphas is None else alphas, steps, progress)

    def _grow(self, X: Any, y: Array, weights: Array | None, n_units: int) -> None:
        if self.n_centers is None and isinstance(self.centers, str) and not self._takes_all():
            self.features_.set_params(n_centers=n_units)
            self.features_.place(X, y, weights, self.scaler_, exact=False)
            self.features_.set_params(n_centers=None)  # Fewer distinct rows are no cause to warn.

    def _follow(self, X: Any, y: Array, weights: Array | None) -> None:
        old, new = self.features_, copy.copy(self.features_)
        forgetting = check_real("forgetting", getattr(self.readout_, "forgetting", 1), at_most=1)
        new.follow(X, y, weights, self.scaler_, forgetting, resize=False)
        if new.centers_ is old.centers_:
            return
        if forgetting == 1 and not self.readout_.follows_gradient:
            self._hold_back(old, new, X, y)
        self.features_ = new

    def _hold_back(self, old: RBFFeatures, new: RBFFeatures, X: Any, y: Array) -> None:
        """Shorten the move from `old` to `new` until it disturbs the outputs little.

        A readout that never forgets keeps sums of the features as they once were. Each batch may
        shift the outputs by a part of the present error, in proportion to its share of the rows,
        so the shift that those sums lag behind stays a fixed part of the error.
        """
        count = min(X.shape[0], _PROBE_ROWS)
        probes = np.vstack([X[:count], self.centers_[:: 1 + old.n_features_out_ // _PROBE_ROWS]])
        before = self._outputs(probes)
        error = np.abs(before[:count] - as_columns(self._targets(y)[:count])).mean()
        allowed = _DISTURBANCE * error * X.shape[0] / (X.shape[0] + self.n_samples_seen_)
        for _ in range(_MOST_SHORTENINGS):
            shift = np.abs(self._outputs(probes, new) - before).mean()
            if shift <= allowed:
                return
            share = 0.8 * allowed / shift
            new.centers_ = old.centers_ + share * (new.centers_ - old.centers_)
            new.widths_ = old.widths_ + share * (new.widths_ - old.widths_)
        new.centers_, new.widths_ = old.centers_, old.widths_

    def _finish_fit(self, X: Any, y: Array, weights: Array | None) -> None:
        super()._finish_fit(X, y, weights)
        self.features_.warn_if_short()


@documented_like(RBFFeatures)
class RBFRegressor(_RBF, LayerRegressor):
    """A radial basis function network for one or many outputs.

    Parameters
    ----------
    n_centers : int or None, default=None
        For "kmeans" and "random". None is 500 or all the distinct rows, whichever is less, or up to
        3,000 for a table of over 4,000 rows that 500 would serve badly. It grows only with a ridge
        readout and `width="auto"`.
    centers : {"kmeans", "random", "all"}, array-like or estimator, default="kmeans"
        "all" takes every distinct row. An array has one row per centre, in the units of `X`. An
        estimator is cloned and fitted, and gives its `cluster_centers_`.
    width : {"auto", "dmax", "nearest", "graph"}, float or array-like, default="auto"
        Sigma, as in `RBFFeatures`, but "auto" is then scaled by cross-validation on the training
        rows. Numbers are in standard deviations if `standardize`.
    refine_steps : int, default=0
        Steps of gradient descent (L-BFGS) on the centres and widths, against the training error.
    readout : Readout or scikit-learn estimator, default=None
        None is `Ridge()`, or `Ridge(0)` with `centers="all"`, which then interpolates exactly.

    Attributes
    ----------
    centers_ : ndarray of shape (n_centers, n_features)
        The centres, in the units of `X`.
    widths_ : ndarray of shape (n_centers,)
        The sigma of each centre, in standard deviations if `standardize`.
    features_ : RBFFeatures
        The fitted layer, which takes standardised rows.
    readout_ : Readout
        The fitted readout.

    Examples
    --------
    >>> import numpy as np
    >>> import echolift as el
    >>> X = np.linspace(-3, 3, 100)[:, None]
    >>> y = np.sin(X[:, 0])
    >>> el.RBFRegressor(10, random_state=0).fit(X, y).score(X, y) > 0.99
    True
    """


@documented_like(RBFRegressor)
class RBFClassifier(_RBF, LayerClassifier):
    """A radial basis function network with one output per class.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.double_moon(300, random_state=0)
    >>> el.RBFClassifier(20, random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """
