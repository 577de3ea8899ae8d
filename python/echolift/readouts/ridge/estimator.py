"""Ridge regression on streamed blocks."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..._core import ridge_path
from ..._engine.blocks import Blocks
from ..._utils.docstrings import documented_like, for_models
from ..._utils.estimator import all_or_nothing
from ..._utils.params import check_bool, check_choice, check_int, check_real
from ..._utils.runtime import TooLargeError, require_memory
from ..._utils.typing import Array
from ...base import Readout
from .alphas import check_alphas, check_factors, is_choice
from .iterative import is_faster, is_long_enough, solve_iteratively
from .leave_one_out import leave_one_out
from .path import AlphaChoice, RidgePath
from .robust import fit_robustly
from .statistics import Statistics, TimeFolds

MAX_FEATURES = 250_000
_SOLVERS = ("auto", "cholesky", "qr", "cg")
# "auto" takes QR where it costs little, and where the normal equations would lose alpha.
_QR_FEATURES = 32
_QR_ALPHA = 1e-9
# Solved when first needed. The statistics of a fit never change.
_CAUTIOUS: WeakKeyDictionary[Statistics, tuple[Array, Array, Array]] = WeakKeyDictionary()


class _Penalty(NamedTuple):
    """The checked `alpha`, which is None for "auto", and `penalty_factors`."""

    alphas: Array | None
    factors: Array | None


@documented_like(Readout, extend=True)
class Ridge(Readout):
    """Ridge regression in memory that does not depend on the number of rows.

    It minimises `|X w + c - y|^2 + alpha |w|^2`, and is the default readout of every model.

    Parameters
    ----------
    alpha : float, list of floats or "auto", default="auto"
        The penalty; 0 gives the pseudoinverse. From a list, or from the whole useful range with
        "auto", `criterion` picks one for each target.
    solver : {"auto", "cholesky", "qr", "cg"}, default="auto"
        "cholesky" and "qr" make one pass; QR is slower and keeps twice the digits. "cg" makes
        several cheap passes, and keeps a sample for `partial_fit` and `path`. "auto" takes QR for
        up to 32 features or an alpha below 1e-9, and "cg" for a long `fit` that it would halve.
    fit_intercept : bool, default=True
        Whether to fit `c`, which is not penalised.
    tol : float, default=1e-6
        For "cg" and the Huber loss: the objective's relative excess at which to stop.
    max_iter : int, default=50
        The most iterations of "cg", and of each of the two stages of a Huber fit.
    penalty_factors : array-like of shape (n_features,) or None, default=None
        Positive factors on alpha, which make the penalty `alpha * sum(penalty_factors * w**2)`.
    criterion : {"auto", "gcv", "loo"}, default="auto"
        How alpha is picked. "gcv" is generalised cross-validation. "loo" is exact leave-one-out,
        which takes a second pass and so rules out `partial_fit`. "auto" is exact leave-one-out in
        one pass for up to 64 more rows than features, and beyond that "gcv", steadied at first by
        the marginal likelihood. Where the rows are time, "auto" also holds out whole blocks.
    loss : {"squared", "huber"}, default="squared"
        "huber" counts a residual beyond `delta_` by its size and not its square, so that outlying
        targets have little effect. It takes several passes, and rules out `partial_fit` and `path`.
    epsilon : float, default=1.35
        For "huber": `delta_` in robust standard deviations of each target's residuals.

    Attributes
    ----------
    alpha_ : float or ndarray of shape (n_targets,)
        The alpha in use. Several targets each have their own if it was chosen, unless they add up
        to a constant, as one-hot labels do.
    alphas_, scores_ : ndarray of shape (n_alphas,) or None
        The candidates and their errors, averaged over the targets (lower is better), or
        None for one alpha.
    delta_ : float, ndarray of shape (n_targets,) or None
        The Huber loss's threshold, in the targets' units, or None for the squared loss.
    solver_ : str
        The solver in use.
    n_iter_ : int
        The passes made over the data.
    residual_ : float
        After "cg" or a Huber fit, the estimate of the objective's relative excess; otherwise 0.
    n_features_in_ : int
        The number of features.

    Examples
    --------
    >>> import numpy as np
    >>> from echolift import Ridge
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 2))
    >>> y = X @ [2.0, -1.0] + 0.05 * rng.normal(size=500)
    >>> Ridge().fit(X, y).coef_.round(1)
    array([ 2., -1.])
    >>> y[:20] = 1000
    >>> Ridge(loss="huber").fit(X, y).coef_.round(1)
    array([ 2., -1.])
    """

    def __init__(
        self,
        alpha: float | Sequence[float] | Array | str = "auto",
        *,
        solver: str = "auto",
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 50,
        penalty_factors: Sequence[float] | Array | None = None,
        criterion: str = "auto",
        loss: str = "squared",
        epsilon: float = 1.35,
    ) -> None:
        self._keep_parameters(locals())

    _shapes = {"statistics_.n_features": "features", "n_features_in_": "features"}
    alpha_: Any
    delta_: Any

    @property
    def has_path(self) -> bool:
        return self.loss != "huber"

    @property
    def can_resume(self) -> bool:
        return self._rereads() is None

    @property
    def can_merge(self) -> bool:
        return self.solver != "cg" and self.can_resume

    @all_or_nothing
    @documented_like(Readout.partial_fit)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Ridge":
        """Add rows and solve again. The result equals one `fit` on all the rows so far."""
        self._require_one_pass("partial_fit")
        self._fit_rows(X, y, sample_weight, resume=self.__sklearn_is_fitted__())
        return self

    def path(self, alphas: Sequence[float] | Array) -> tuple[Array, Array]:
        """Return the fit for each alpha, from the kept statistics and without the data.

        Parameters
        ----------
        alphas : array-like of shape (n_alphas,)
            The penalties.

        Returns
        -------
        coefs : ndarray of shape (n_alphas, *coef_.shape)
            `coef_` for each alpha.
        intercepts : ndarray of shape (n_alphas,) or (n_alphas, n_targets)
            `intercept_` for each alpha.
        """
        self._require_fitted()
        values = check_alphas(alphas, "alphas")
        weights, intercepts = self._kept("path").solve_each(values, exact=True)
        coefs = np.ascontiguousarray(weights.transpose(1, 2, 0))
        return (coefs, intercepts) if self.coef_.ndim == 2 else (coefs[:, 0], intercepts[:, 0])

    @for_models
    def with_alpha(self, alpha: float | Array) -> "Ridge":
        """Return a copy with the weights of another alpha, or one per target, and `alpha_` set."""
        other = self._solved_on(self._kept("with_alpha"), alpha)
        other.alpha_ = np.array(alpha, float) if np.ndim(alpha) else float(alpha)
        return other

    @for_models
    def ignoring(self, changes: Array) -> "Ridge":
        """Return a copy with the weights that it would have, were such changes in every row."""
        path = replace(self._kept("ignoring"), folds=None)
        centred, count = path.centred, 2 * len(changes)
        X = centred.feature_means + np.vstack([changes, -changes])
        y = np.tile(centred.target_means, (count, 1))
        path = path.extended(Blocks.of(X, y, np.full(count, path.statistics.weight / count)))
        return self._solved_on(path, self.shared_alpha())

    def _solved_on(self, path: RidgePath, alpha: float | Array) -> "Ridge":
        weights, intercepts = path.solve(alpha)
        other = copy.copy(self)
        other.set_weights(weights.T, intercepts, self.target_shape)
        return other

    @for_models
    def shared_alpha(self) -> float:
        """Return the one alpha that suits all the targets best."""
        if self.alphas_ is None or self.scores_ is None or not np.ndim(self.alpha_):
            return float(np.min(self.alpha_))
        return float(self.alphas_[self.scores_.argmin()])

    @for_models
    def cautious_weights(self) -> tuple[Array, Array, Array] | None:
        """Return the fit for an alpha of 1e-3 times the centred features' sum of squares."""
        if self.statistics_ is None:
            return None
        if (found := _CAUTIOUS.get(self.statistics_)) is None:
            found = _CAUTIOUS[self.statistics_] = ridge_path.cautious_fit(self.statistics_)
        return found

    @for_models
    def new_path(self, n_features: int, n_targets: int, alphas: Array | None = None) -> RidgePath:
        """Return a path of no rows, precise enough for `alphas` and for this readout's own."""
        if not self.has_path:
            self._require_one_pass("a path over alphas")
        path = self._empty_path(n_features, n_targets, self._penalty(n_features))
        tiny = alphas is not None and self.solver != "cholesky" and np.min(alphas) < _QR_ALPHA
        return replace(path, precise=True) if tiny else path

    @for_models
    def holds_out(self) -> bool:
        """Tell whether alpha is chosen on held-out blocks, if the rows are time."""
        return self._holds_out(self.candidate_alphas())

    def _holds_out(self, alphas: Array | None) -> bool:
        return self.criterion == "auto" and is_choice(alphas)

    @for_models
    def gather(self, blocks: Blocks, first_row: int = 0) -> RidgePath:
        """Return the path of a piece of the rows, which comes after `first_row` others."""
        return self._path_for(blocks, self._penalty(blocks.n_features), first_row).extended(blocks)

    @for_models
    @all_or_nothing
    def fit_path(
        self, path: RidgePath, target_shape: tuple[int, ...], sample: RidgePath | None = None
    ) -> None:
        """Solve on a path's rows, given the shape of one row of y. A `sample` chooses alpha."""
        self.check_params()
        self._require_one_pass("a fit from gathered statistics")
        choice = self._choose(sample or path)
        # A choice has factored its path for every alpha.
        fit = path.solve(choice.alpha, spectral=not sample and choice.scores is not None)
        self._keep_fit(path, choice, fit, target_shape)
        self.n_features_in_ = path.statistics.n_features

    def candidate_alphas(self) -> Array | None:
        if isinstance(self.alpha, str):
            check_choice("alpha", self.alpha, ["auto"])
            return None
        return check_alphas(self.alpha)

    def check_params(self) -> None:
        self._checked()

    def _penalty(self, n_features: int | None) -> _Penalty:
        """Check only what a path needs, since a search goes on to replace alpha."""
        alphas = self.candidate_alphas()
        check_choice("solver", self.solver, _SOLVERS)
        check_bool("fit_intercept", self.fit_intercept)
        return _Penalty(alphas, check_factors(self.penalty_factors, n_features))

    def _checked(self, n_features: int | None = None) -> _Penalty:
        """Check every parameter."""
        penalty = self._penalty(n_features)
        check_real("tol", self.tol, above=0)
        check_int("max_iter", self.max_iter, at_least=1)
        check_choice("criterion", self.criterion, ["auto", "gcv", "loo"])
        check_choice("loss", self.loss, ["squared", "huber"])
        check_real("epsilon", self.epsilon, above=0)
        if self.loss == "huber" and self.criterion == "loo":
            raise ValueError(
                "criterion='loo' is exact only for loss='squared'; use 'auto' or 'gcv'"
            )
        if self.solver == "cg" and (setting := self._rereads()):
            raise ValueError(
                f"{setting} needs the Gram matrix, which solver='cg' does not form; "
                "use solver='auto'"
            )
        if self.solver == "cg" and penalty.alphas is not None and penalty.alphas.min() == 0:
            raise ValueError(f"solver='cg' needs an alpha above 0; got alpha={self.alpha!r}")
        return penalty

    def check_size(self, n_rows: int, n_features: int, n_targets: int = 1) -> None:
        # The statistics, their centred copy, and the factorisation's input and output.
        _require_room(n_rows, n_features, n_targets, copies=4)

    def learn_blocks(self, blocks: Blocks, *, resume: bool) -> None:
        penalty = self._checked(blocks.n_features)
        if resume:
            self._require_one_pass("partial_fit")
        path = self._resumed(blocks, penalty) if resume else self._path_for(blocks, penalty)
        # Blocks of time add two parts of the statistics, and a half of them to solve on.
        copies = 8 if path.folds else 4
        _require_room(path.n_rows + blocks.n_rows, blocks.n_features, blocks.n_targets, copies)
        if not resume and self._iterates(path, blocks):
            self._fit_iteratively(path, blocks)
        elif self.loss == "huber":
            self._fit_huber(path, blocks, penalty.alphas)
        elif self.can_resume:
            found = path.learn(blocks, penalty.alphas, auto=self.criterion == "auto")
            self._keep_fit(*found, blocks.target_shape)
        else:
            self._fit_leaving_out(path.extended(blocks), blocks, penalty.alphas)

    def _rereads(self) -> str | None:
        """Return the setting that makes a fit read its rows again, if there is one."""
        if self.loss == "huber":
            return "loss='huber'"
        leaves_out = self.criterion == "loo" and is_choice(self.candidate_alphas())
        return "criterion='loo'" if leaves_out else None

    def _require_one_pass(self, what: str) -> None:
        if setting := self._rereads():
            raise ValueError(
                f"{what} is not possible with {setting}, which reads all the rows more than "
                "once; call fit with all of them"
            )

    def _kept(self, method: str) -> RidgePath:
        if self.statistics_ is None:
            setting = f"solver={self.solver_!r}" if self.delta_ is None else "loss='huber'"
            raise ValueError(
                f"{method} is not possible, as the fit with {setting} kept no statistics of its "
                "rows; call fit again"
            )
        factors = check_factors(self.penalty_factors, self.n_features_in_)
        return RidgePath(self.statistics_, self.solver_ == "qr", factors, self.folds_)

    def _needs_qr(self, n_features: int, penalty: _Penalty) -> bool:
        if self.solver in ("cholesky", "qr"):
            return self.solver == "qr"
        least = np.inf if penalty.alphas is None else penalty.alphas.min()
        if penalty.factors is not None:
            least *= penalty.factors.min()
        return bool(least < _QR_ALPHA or n_features <= _QR_FEATURES)

    def _empty_path(self, n_features: int, n_targets: int, penalty: _Penalty) -> RidgePath:
        statistics = Statistics.empty(n_features, n_targets, centred=bool(self.fit_intercept))
        return RidgePath(statistics, self._needs_qr(n_features, penalty), penalty.factors)

    def _path_for(self, blocks: Blocks, penalty: _Penalty, first_row: int = 0) -> RidgePath:
        path = self._empty_path(blocks.n_features, blocks.n_targets, penalty)
        if blocks.in_time and self._holds_out(penalty.alphas):
            return replace(path, folds=TimeFolds.after(path.statistics, first_row))
        return path

    def _resumed(self, blocks: Blocks, penalty: _Penalty) -> RidgePath:
        """Rows that were not summed up in folds cannot be held out later."""
        known = self._kept("partial_fit")
        path = self._empty_path(blocks.n_features, blocks.n_targets, penalty)
        if known.statistics.centred != path.statistics.centred:
            raise ValueError("fit_intercept has changed since the last fit; call fit again")
        folds = known.folds if self._holds_out(penalty.alphas) else None
        return replace(known, precise=path.precise, folds=folds)

    def _iterates(self, empty: RidgePath, blocks: Blocks) -> bool:
        if self.solver == "cg":
            return blocks.row_cost is not None and is_long_enough(blocks)
        return self.solver == "auto" and self.can_resume and not empty.precise and is_faster(blocks)

    def _choose(self, path: RidgePath) -> AlphaChoice:
        return path.choose(self.candidate_alphas(), auto=self.criterion == "auto")

    def _keep(self, choice: AlphaChoice, path: RidgePath | None) -> None:
        self.alpha_, self.alphas_, self.scores_ = choice
        self.statistics_: Statistics | None = path.statistics if path else None
        self.folds_: TimeFolds | None = path.folds if path else None
        self.delta_ = None

    def _keep_fit(
        self,
        path: RidgePath,
        choice: AlphaChoice,
        fit: tuple[Array, Array],
        target_shape: tuple[int, ...],
    ) -> None:
        weights, intercepts = fit
        self.set_weights(weights.T, intercepts, target_shape)
        self.solver_, self.n_iter_, self.residual_ = path.solver, 1 if self.can_resume else 2, 0.0
        self._keep(choice, path)

    def _fit_leaving_out(self, path: RidgePath, blocks: Blocks, alphas: Array | None) -> None:
        with path.threads():
            choice = leave_one_out(path, blocks, path.candidates() if alphas is None else alphas)
        self._keep_fit(path, choice, path.solve(choice.alpha, spectral=True), blocks.target_shape)

    def _fit_huber(self, empty: RidgePath, blocks: Blocks, alphas: Array | None) -> None:
        blend = self.criterion == "auto"
        solution, delta, choice, self.solver_ = fit_robustly(
            empty, blocks, alphas, self.epsilon, blend=blend, tol=self.tol, max_iter=self.max_iter
        )
        self.set_weights(solution.weights.T, solution.intercepts, blocks.target_shape)
        self.n_iter_, self.residual_ = solution.passes, solution.excess
        self._keep(choice, None)
        self.delta_ = delta if blocks.target_shape else float(delta[0])

    def _fit_iteratively(self, empty: RidgePath, blocks: Blocks) -> None:
        path = replace(empty, precise=False)
        result = solve_iteratively(path, blocks, self._choose, tol=self.tol, max_iter=self.max_iter)
        self.set_weights(result.coef, result.intercept, blocks.target_shape)
        self.solver_, self.n_iter_, self.residual_ = "cg", result.passes, result.excess
        self._keep(result.choice, result.path)


def _require_room(n_rows: int, n_features: int, n_targets: int, copies: int) -> None:
    what = f"a ridge readout on {n_features:,} features"
    if n_features > MAX_FEATURES:
        raise TooLargeError(
            f"{what} is past the limit of {MAX_FEATURES:,}: its Gram matrix needs "
            f"{8 * n_features**2 / 1e9:,.0f} GB of memory; use fewer units, or LMS"
        )
    values = copies * min(n_rows, 65 + n_features) * (n_features + n_targets)
    require_memory(8 * values, what, "use fewer units, or LMS")
