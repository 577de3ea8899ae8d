"""A layer of radial units."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ..._core import hidden_layer, numerics
from ..._utils.classification import label_array, require_labels
from ..._utils.docstrings import ROWS, USUAL, documented_like, for_models
from ..._utils.estimator import all_or_nothing
from ..._utils.params import check_bool, check_choice, check_int, draw_seed, make_rng
from ..._utils.runtime import block_rows, require_memory, row_slices, warn
from ..._utils.scaling import ColumnScaler
from ..._utils.typing import Array, Seed
from ..._utils.validation import as_block, check_rows, check_weights, require_finite
from ...prototypes.kmeans.distances import squared_distances
from ...prototypes.kmeans.seeding import (
    Points,
    check_centers,
    distinct_points,
    draw_centers,
    sample_indices,
    take_rows,
)
from ..layer import DEFAULT_UNITS, LayerFeatures
from .widths import NARROWEST, check_width, choose_widths

KERNELS = ("gaussian", "multiquadric", "inverse_multiquadric")
# Centres need only cover the data, so a sample and a few steps of k-means are as good as more.
_ROWS_PER_CENTER = 100
_LEAST_ROWS = 20_000
_KMEANS_STEPS = 30
_FORGOTTEN = 0.01


def _train(learner: Any, method: str, rows: Array, y: Any, weights: Array | None) -> None:
    targets = [y] if get_tags(learner).target_tags.required else []
    weighted = weights is not None and has_fit_parameter(learner, "sample_weight")
    getattr(learner, method)(rows, *targets, **({"sample_weight": weights} if weighted else {}))


def _train_further(learner: Any, rows: Array, y: Any, weights: Array | None) -> None:
    # A class that the first rows lacked has no units to move, and the learner would refuse it.
    if y is not None and hasattr(learner, "classes_"):
        known = np.isin(require_labels(y, "y").ravel(), learner.classes_)
        rows, y, weights = rows[known], y[known], None if weights is None else weights[known]
    if len(rows):
        _train(learner, "partial_fit", rows, y, weights)


def _batches(X: Any, y: Any, weights: Any, scaler: ColumnScaler) -> Iterator[Any]:
    for rows in row_slices(X.shape[0], block_rows(X.shape[1])):
        yield scaler.apply(X[rows]), *(None if v is None else v[rows] for v in (y, weights))


def check_n_centers(n_centers: int | None) -> int:
    """Return the number of centres that this parameter asks for."""
    return DEFAULT_UNITS if n_centers is None else check_int("n_centers", n_centers, at_least=1)


@documented_like(USUAL)
class RBFFeatures(LayerFeatures):
    """Radial basis functions of the distance r from each row to each centre.

        gaussian               exp(-r^2 / (2 sigma^2))
        multiquadric           sqrt(1 + r^2 / sigma^2)
        inverse_multiquadric   1 / sqrt(1 + r^2 / sigma^2)

    Parameters
    ----------
    n_centers : int, default=None
        For "kmeans" and "random". None is 500, or the number of distinct rows if that is less.
    centers : {"kmeans", "random", "all"}, array-like or estimator, default="kmeans"
        "all" takes every distinct row. An array has one row per centre. An estimator is cloned and
        fitted, and gives its `cluster_centers_`.
    width : {"auto", "dmax", "nearest", "graph"}, float or array-like, default="auto"
        Sigma, for all centres or for each. "auto" lies between the spacing of the centres and the
        spread of the data. "dmax" is the largest distance between centres over sqrt(2 n_centers).
        "nearest" is each centre's distance to its two nearest neighbours. "graph" takes the
        `widths_` of the estimator.
    kernel : {"gaussian", "multiquadric", "inverse_multiquadric"}, default="gaussian"
        The function of the distance.
    normalize : bool, default=False
        Whether to divide each row's activations by their sum.

    Attributes
    ----------
    centers_ : ndarray of shape (n_centers, n_features)
        The centres.
    widths_ : ndarray of shape (n_centers,)
        The sigma of each centre.
    counts_ : ndarray of shape (n_centers,) or None
        The weight of the rows behind each k-means centre.
    learner_ : estimator or None
        The fitted clone of an estimator given as `centers`.

    Examples
    --------
    >>> import echolift as el
    >>> features = el.RBFFeatures(centers=[[0.0], [1.0]], width=1.0)
    >>> features.fit_transform([[0.0], [2.0]]).round(3)
    array([[1.   , 0.607],
           [0.135, 0.607]])
    """

    _shapes = {"centers_": ("k", "d"), "widths_": ("k",), "counts_": ("k",), "n_features_in_": "d"}

    def __init__(
        self,
        n_centers: int | None = None,
        *,
        centers: Any = "kmeans",
        width: Any = "auto",
        kernel: str = "gaussian",
        normalize: bool = False,
        random_state: Seed = None,
    ) -> None:
        self._keep_parameters(locals())

    def _source(self) -> str:
        if isinstance(self.centers, str):
            return check_choice("centers", self.centers, ("kmeans", "random", "all"))
        return "learner" if hasattr(self.centers, "fit") else "given"

    def _learnt_centers(self) -> Array:
        if not hasattr(self.learner_, "cluster_centers_"):
            raise ValueError(f"centers={self.centers!r} has no cluster_centers_ when it is fitted")
        centers = np.array(self.learner_.cluster_centers_, dtype=np.float64, order="C")
        require_finite(centers, "cluster_centers_")
        return centers

    @for_models
    def place(
        self, X: Any, y: Any, weights: Array | None, scaler: ColumnScaler, *, exact: bool = True
    ) -> None:
        """Find the centres and widths for checked rows, in the units that `scaler` takes them to.

        `exact` says that the readout may have no penalty, so "all" needs a well-conditioned layer.
        """
        source, k, width = self._source(), check_n_centers(self.n_centers), check_width(self.width)
        check_choice("kernel", self.kernel, KERNELS)
        check_bool("normalize", self.normalize)
        (n, d), rng = X.shape, make_rng(self.random_state)
        limit = max(min(max(_ROWS_PER_CENTER * k, _LEAST_ROWS), block_rows(d)), 4 * k)
        if source == "all":
            require_memory(8 * n * (n + 3 * d), f"centers='all' on {n:,} rows", "use 'kmeans'")
        picks = sample_indices(n, weights, n if source == "all" else limit, rng)
        rows = scaler.apply(take_rows(X, picks))
        row_weights = None if weights is None else weights[picks]
        points = distinct_points(rows, row_weights)

        self.counts_: Array | None = None
        self.learner_: Any = None
        if source == "given":
            others = "'kmeans', 'random', 'all', an estimator"
            centers = scaler.apply(check_centers("centers", self.centers, others, (None, d)))
        elif source == "all":
            centers = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]
        elif source == "learner":
            self.learner_ = clone(self.centers)
            if self.learner_.get_params().get("random_state", 0) is None:
                self.learner_.set_params(random_state=draw_seed(rng))
            labels = None if y is None else label_array(y)[picks]
            _train(self.learner_, "fit", rows, labels, row_weights)
            centers = self._learnt_centers()
        else:
            k = min(k, len(points.rows))
            centers = draw_centers(points, k, "random" if source == "random" else "k-means++", rng)
            if source == "kmeans":
                centers, _, _, masses, _ = numerics.lloyd(
                    *points, centers, _KMEANS_STEPS, 1e-4, False, None
                )
                self.counts_ = masses * ((n if weights is None else weights.sum()) / masses.sum())
        if not np.abs(centers).max() <= 1 / NARROWEST:
            name = "centers" if source == "given" else "X"
            raise ValueError(f"{name} is too large: its squares overflow float64; scale it down")
        self.centers_ = centers
        self.widths_ = choose_widths(
            width, centers, points, self.learner_, interpolate=exact and source == "all"
        )

    def warn_if_short(self) -> None:
        """Warn if there were too few distinct rows for `n_centers`."""
        if self._source() in ("kmeans", "random") and self.n_placed < (self.n_centers or 0):
            warn(
                f"n_centers={self.n_centers}, but X has only {self.n_placed} distinct rows, "
                "so each of them is a centre"
            )

    @for_models
    def follow(
        self,
        X: Any,
        y: Any,
        weights: Array | None,
        scaler: ColumnScaler,
        forgetting: float = 1.0,
        *,
        resize: bool = True,
    ) -> None:
        """Move the centres towards more rows, if they came from k-means or an online learner.

        `forgetting` is the factor on the weight of earlier rows, per new row. With `resize` the
        units may change in number and order, which a readout cannot follow.
        """
        batches = _batches(X, y, weights, scaler)
        if self.counts_ is not None:
            for rows, _, own in batches:
                counts = self.counts_ * forgetting ** len(rows)
                if forgetting < 1:
                    # A centre whose rows are forgotten is free to go where it is needed.
                    counts[counts < _FORGOTTEN * counts.mean()] = 0
                moved = numerics.running_means(rows, own, self.centers_, counts, None)
                self.centers_, self.counts_ = moved
        elif hasattr(self.learner_, "partial_fit"):
            self.learner_ = copy.deepcopy(self.learner_)
            for batch in batches:
                _train_further(self.learner_, *batch)
            self._adopt(self._learnt_centers(), resize=resize)

    def _adopt(self, centers: Array, *, resize: bool) -> None:
        """Take the learner's new centres, and new widths if they depend on them."""
        width, same_count = check_width(self.width), len(centers) == self.n_placed
        renew = (isinstance(width, str) and width == "graph") or (resize and not same_count)
        widths = self.widths_
        if renew:
            points = Points(centers, np.ones(len(centers)))
            widths = choose_widths(width, centers, points, self.learner_, interpolate=False)
        # A growing learner renumbers its units even when it ends with as many as before.
        if resize or (same_count and not hasattr(self.learner_, "max_units")):
            self.centers_, self.widths_ = centers, widths
            return
        ours, theirs = linear_sum_assignment(squared_distances(self.centers_, centers))
        self.centers_, self.widths_ = self.centers_.copy(), self.widths_.copy()
        self.centers_[ours] = centers[theirs]
        if renew:
            self.widths_[ours] = widths[theirs]

    @all_or_nothing
    @documented_like(ROWS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "RBFFeatures":
        """Find the centres and widths.

        Parameters
        ----------
        y : array-like of shape (n_samples,), default=None
            Only a supervised learner of centres uses it.
        """
        rows = check_rows(self, X, reset=True)
        weights = check_weights(sample_weight, rows.shape[0])
        self.place(rows, y, weights, ColumnScaler(rows.shape[1]))
        self.warn_if_short()
        return self

    @documented_like(fit)
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "RBFFeatures":
        """Fit on the first call. Later calls move centres that are learnt, and leave others."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        rows = check_rows(self, X, reset=False)
        weights = check_weights(sample_weight, rows.shape[0])
        labels = None if y is None else label_array(y)
        all_or_nothing(RBFFeatures.follow)(self, rows, labels, weights, ColumnScaler(rows.shape[1]))
        return self

    @property
    def n_placed(self) -> int:
        return len(self.centers_)

    def broaden(self, factor: float) -> None:
        self.widths_ = self.widths_ * factor

    def compile(
        self, factor: float = 1.0, units: slice | Array = slice(None)
    ) -> hidden_layer.Layer:
        centers, widths = as_block(self.centers_[units]), as_block(self.widths_[units] * factor)
        return hidden_layer.radial(centers, widths, self.kernel, bool(self.normalize))
