"""An associative memory."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from .._core import neural
from .._utils.docstrings import ROWS, USUAL, documented_like
from .._utils.estimator import Estimator, all_or_nothing
from .._utils.params import check_int, check_real
from .._utils.runtime import (
    block_rows,
    interruptible,
    progress_bar,
    require_memory,
    row_slices,
    warn,
)
from .._utils.seeds import first_seed
from .._utils.typing import Array, Seed
from .._utils.validation import as_block, check_rows


@documented_like(USUAL)
class Hopfield(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """N threshold units that store patterns by Hebb's rule, w_ij = sum of x_i x_j / N for i != j.

    Each row is a pattern. Recall updates one unit at a time, in a random order, with sign(0) = +1.
    The network holds about 0.14 N random patterns.

    Parameters
    ----------
    max_sweeps : int, default=100
        The most updates of each unit in one recall.
    threshold : float, default=0.0
        Values above it are +1 and the others -1, so 0/1 and boolean rows serve too.

    Attributes
    ----------
    weights_ : ndarray of shape (n_features, n_features)
        The symmetric weights, with a zero diagonal.
    n_patterns_ : int
        The number of patterns stored.

    Examples
    --------
    >>> import echolift as el
    >>> memory = el.Hopfield(random_state=0).fit([[1, 1, 1, -1, -1, -1]])
    >>> memory.recall([[1, -1, 1, -1, -1, -1]])
    array([[ 1.,  1.,  1., -1., -1., -1.]])
    """

    _shapes = {"weights_": ("n", "n"), "n_features_in_": "n", "seed_": "seed"}

    weights_: Array
    n_patterns_: int

    def __init__(
        self,
        *,
        max_sweeps: int = 100,
        threshold: float = 0.0,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self._keep_parameters(locals())

    @documented_like(ROWS)
    def fit(self, X: Any, y: Any = None) -> "Hopfield":
        """Store the rows of `X`, and nothing else.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The patterns, one per row.
        """
        return self._store(X, resume=False)

    @documented_like(fit)
    def partial_fit(self, X: Any, y: Any = None) -> "Hopfield":
        """Store the rows of `X` beside the patterns already held."""
        return self._store(X, resume=self.__sklearn_is_fitted__())

    def _signs(self, rows: Any) -> Array:
        return np.where(as_block(rows) > check_real("threshold", self.threshold), 1.0, -1.0)

    @all_or_nothing
    def _store(self, X: Any, *, resume: bool) -> "Hopfield":
        check_int("max_sweeps", self.max_sweeps, at_least=1)
        rows = check_rows(self, X, reset=not resume)
        n = rows.shape[1]
        require_memory(24 * n * n, f"a Hopfield network of {n:,} units", "use shorter patterns")
        if not resume:
            self.seed_, self.n_patterns_ = first_seed(self.random_state), 0
        # Whole numbers add up exactly, however the patterns are divided between calls.
        counts = np.rint(self.weights_ * n) if resume else np.zeros((n, n))
        for part in row_slices(rows.shape[0], block_rows(n)):
            signs = self._signs(rows[part])
            counts += interruptible(partial(np.matmul, signs.T, signs), flops=signs.size * n)
        np.fill_diagonal(counts, 0)
        self.weights_ = counts / n
        self.n_patterns_ += rows.shape[0]
        return self

    @documented_like(fit)
    def recall(self, X: Any, *, return_energy: bool = False) -> Any:
        """Return the state of +1 and -1 that each row settles in.

        Parameters
        ----------
        return_energy : bool, default=False
            Whether to return the energies too.

        Returns
        -------
        states : ndarray of shape (n_samples, n_features)
            The recalled patterns.
        energies : ndarray of shape (n_samples, max_sweeps + 1)
            Each row's energy at the start and after every sweep. Only with `return_energy`.
        """
        states = self._signs(self._checked_rows(X))
        sweeps = min(check_int("max_sweeps", self.max_sweeps, at_least=1), 2**40)
        width = sweeps + 1 if return_energy else 0
        require_memory(8 * len(states) * width, "the record of energies", "lower max_sweeps")
        energies = np.empty((len(states), width))
        with (
            progress_bar(self.verbose, len(states), "Hopfield") as progress,
            progress.part(len(states)) as report,
        ):
            unsettled = neural.hopfield_recall(
                as_block(self.weights_), states, energies, sweeps, self.seed_, report
            )
        if unsettled:
            message = f"{unsettled} of {len(states)} rows were still changing"
            warn(f"{message} after max_sweeps={sweeps}", ConvergenceWarning)
        return (states, energies) if return_energy else states

    @documented_like(fit)
    def transform(self, X: Any) -> Array:
        """Return the state that each row settles in, as `recall` does.

        Returns
        -------
        states : ndarray of shape (n_samples, n_features)
            The recalled patterns.
        """
        return self.recall(X)

    @documented_like(fit)
    def energy(self, X: Any) -> Array:
        """Return -x' W x / 2 for each row.

        Returns
        -------
        energies : ndarray of shape (n_samples,)
            The energy of each row after thresholding. Recall never raises it.
        """
        states = self._signs(self._checked_rows(X))
        fields = interruptible(lambda: states @ self.weights_, flops=states.size * states.shape[1])
        return np.einsum("ij,ij->i", fields, states) / -2

    def _check_state(self) -> None:
        if self.weights_.diagonal().any() or not np.array_equal(self.weights_, self.weights_.T):
            raise ValueError("weights_ must be symmetric, with a zero diagonal")
