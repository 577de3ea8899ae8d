"""The k-means estimator."""

from typing import Any

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning

from ..._core import numerics
from ..._utils.docstrings import ROWS, USUAL, documented_like
from ..._utils.estimator import Estimator, all_or_nothing
from ..._utils.params import check_choice, check_int, check_real, make_rng
from ..._utils.runtime import block_rows, progress_bar, require_memory, warn
from ..._utils.typing import Array, Seed
from ..._utils.validation import as_block, check_rows, check_weights
from .distances import NearestCenter, nearest_centers, row_source, working_dtype
from .seeding import check_centers, distinct_points, draw_centers, sample_indices, take_rows

# Rows in another dtype or order are converted once if they fill at most this many blocks, and
# otherwise at each step.
_COPIED_BLOCKS = 8


@documented_like(USUAL)
class KMeans(NearestCenter, ClusterMixin, Estimator):
    """K-means clustering by Lloyd's algorithm, with the same result on any number of threads.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centres.
    init : {"k-means++", "random"} or array-like, default="k-means++"
        The first centres: by greedy k-means++, at random distinct rows, or an array of shape
        (n_clusters, n_features).
    n_init : int, default=1
        Starts to try. The one that ends with the least inertia is kept.
    max_iter : int, default=300
        The most steps from one start.
    tol : float, default=1e-4
        Stop when the squared moves of the centres sum to this share of the mean column variance.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres.
    labels_ : ndarray of shape (n_samples,)
        The nearest centre to each of the latest rows.
    inertia_ : float
        The weighted sum of squared distances from those rows to their centres.
    counts_ : ndarray of shape (n_clusters,)
        The weight of all the rows that each centre has taken.
    n_iter_ : int
        The number of steps taken.

    Examples
    --------
    >>> import echolift as el
    >>> model = el.KMeans(2, random_state=0).fit([[0.0], [1.0], [10.0], [11.0]])
    >>> sorted(model.cluster_centers_.ravel().round(3).tolist())
    [0.5, 10.5]
    """

    _shapes = {"cluster_centers_": ("k", "d"), "counts_": ("k",), "n_features_in_": "d"}

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int = 1,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _starts(self, rows: Array, weights: Array | None, count: int) -> list[Array]:
        k, d = check_int("n_clusters", self.n_clusters, at_least=1), rows.shape[1]
        require_memory(8 * k * (d + 8) * (count + 16), f"n_clusters={k}", "ask for fewer")
        if isinstance(self.init, str):
            method = check_choice("init", self.init, ("k-means++", "random"))
            rng = make_rng(self.random_state)
            limit = max(2 * block_rows(max(d, 16)), 16 * k)
            picks = sample_indices(rows.shape[0], weights, limit, rng)
            picked = None if weights is None else weights[picks]
            points = distinct_points(take_rows(rows, picks), picked)
            return [draw_centers(points, k, method, rng) for _ in range(count)]
        others = "'k-means++', 'random'"
        return [check_centers("init", self.init, others, (k, d), working_dtype(rows))]

    @all_or_nothing
    @documented_like(ROWS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "KMeans":
        """Find the centres."""
        n_init = check_int("n_init", self.n_init, at_least=1)
        max_iter = check_int("max_iter", self.max_iter, at_least=1)
        tol = check_real("tol", self.tol, at_least=0)
        rows = check_rows(self, X, reset=True)
        weights = check_weights(sample_weight, rows.shape[0])
        if isinstance(rows, np.ndarray) and len(rows) <= _COPIED_BLOCKS * block_rows(rows.shape[1]):
            rows = as_block(rows, working_dtype(rows))
        starts, dtype = self._starts(rows, weights, n_init), working_dtype(rows)

        def run(start: Array) -> tuple[Array, Array, float, Array, int]:
            with progress.part(max_iter) as report:
                limits = max_iter, tol, dtype == np.float32
                return numerics.lloyd(row_source(rows), weights, start, *limits, report)

        with progress_bar(self.verbose, len(starts) * max_iter, "k-means", "step") as progress:
            best = min(map(run, starts), key=lambda found: found[2])
        centers, self.labels_, self.inertia_, self.counts_, self.n_iter_ = best
        if 0 < np.ptp(centers, axis=0).max() < 1e-150:
            raise ValueError("X is too small: its squared distances underflow float64; scale it up")
        if not self.counts_.all():
            warn(
                f"only {np.count_nonzero(self.counts_)} of n_clusters={self.n_clusters} clusters "
                "have rows; X may have too few distinct points",
                ConvergenceWarning,
            )
        self.cluster_centers_ = centers.astype(dtype)
        return self

    @all_or_nothing
    @documented_like(ROWS)
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "KMeans":
        """Take one mini-batch step: each centre becomes the mean of all the rows it has taken."""
        resume = self.__sklearn_is_fitted__()
        rows = check_rows(self, X, reset=not resume)
        weights = check_weights(sample_weight, rows.shape[0])
        start = self.cluster_centers_ if resume else self._starts(rows, weights, 1)[0]
        counts = self.counts_ if resume else np.zeros(len(start))
        dtype = working_dtype(start if resume else rows)
        centers, self.labels_, self.inertia_, self.counts_, _ = numerics.mini_batch_step(
            row_source(rows), weights, start, counts, dtype == np.float32, None
        )
        self.cluster_centers_ = centers.astype(dtype)
        self.n_iter_ = self.n_iter_ + 1 if resume else 1
        return self

    def _distance_dtype(self, rows: Array) -> Any:
        return working_dtype(rows)

    @documented_like(ROWS)
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the weighted sum of squared distances to the nearest centres.

        Returns
        -------
        score : float
            At most 0; higher is better.
        """
        squared = nearest_centers(self._checked_rows(X), self.cluster_centers_)[1]
        weights = check_weights(sample_weight, len(squared))
        return -float((squared if weights is None else squared * weights).sum())
