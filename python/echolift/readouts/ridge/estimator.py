"""Ridge regression on streamed blocks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._engine.blocks import Blocks
from ..._utils.estimator import all_or_nothing
from ..._utils.params import check_bool, check_choice, check_int, check_real
from ..._utils.runtime import TooLargeError, require_memory
from ..._utils.typing import Array
from ...base import Readout
from .alphas import check_alphas
from .iterative import is_faster, is_long_enough, solve_iteratively
from .problem import Centred, Problem, Spectrum, centre
from .ridge_path import RidgePath
from .statistics import Statistics

MAX_FEATURES = 250_000
# "auto" takes QR where it costs little, and where the normal equations would lose alpha.
_QR_FEATURES = 32
_QR_ALPHA = 1e-9
_check_alphas = check_alphas


class Ridge(Readout):
    """Minimises `|X w + c - y|^2 + alpha |w|^2` in memory independent of the rows.

    Parameters
    ----------
    alpha : float, list of floats or "auto"
        0 gives the pseudoinverse. From a list, or from the whole useful range with "auto",
        generalised cross-validation picks one.
    solver : {"auto", "cholesky", "qr", "cg"}
        "cholesky" and "qr" make one pass; QR is slower and keeps twice the digits. "cg" makes
        several cheap passes, and leaves nothing for `partial_fit` or `path`. "auto" takes QR for
        up to 32 features or an alpha below 1e-9, and "cg" for a long `fit` that it would halve.
    fit_intercept : bool
        The intercept is not penalised.
    tol, max_iter : float, int
        For "cg": the objective's relative excess at which to stop, and the most iterations.

    Attributes
    ----------
    coef_, intercept_ : shaped as in scikit-learn
    alpha_ : the alpha in use
    alphas_, scores_ : the candidates and their errors (lower is better), or None for one alpha
    solver_ : the solver in use
    n_iter_ : the passes made over the data
    residual_ : after "cg", the estimate of the objective's relative excess; otherwise 0
    """

    def __init__(
        self,
        alpha: float | Sequence[float] | Array | str = "auto",
        *,
        solver: str = "auto",
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 50,
    ) -> None:
        self.alpha = alpha
        self.solver = solver
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter

    _shapes = {"statistics_.n_features": "features", "n_features_in_": "features"}

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Ridge":
        """Fit from nothing."""
        self._fit_rows(X, y, sample_weight, resume=False, whole=True)
        return self

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Ridge":
        """Add rows and solve again. The result equals one `fit` on all the rows so far."""
        self._fit_rows(X, y, sample_weight, resume=self.__sklearn_is_fitted__())
        return self

    def path(self, alphas: Sequence[float] | Array) -> tuple[Array, Array]:
        """Return `coef_` and `intercept_` for each alpha, stacked, from the kept statistics."""
        self._require_fitted()
        values = check_alphas(alphas, "alphas")
        centred = centre(self._kept("path"), precise=self.solver_ == "qr")
        spectrum = centred.problem.spectrum()
        weights = [centred.with_intercept(spectrum.solve(alpha)) for alpha in values]
        coefs, intercepts = map(np.array, zip(*weights, strict=True))
        return (coefs, intercepts) if self.coef_.ndim == 2 else (coefs[:, 0], intercepts[:, 0])

    has_path = True

    @property
    def can_merge(self) -> bool:
        """Whether paths gathered apart can be merged and given to `fit_path`."""
        return self.solver != "cg"

    def new_path(self, n_features: int, n_targets: int, alphas: Array | None = None) -> RidgePath:
        """Return an empty path, precise enough for `alphas` and for this readout's own."""
        precise = self._direct_solver(n_features) == "qr"
        if alphas is not None and self.solver != "cholesky":
            precise = precise or bool(np.min(alphas) < _QR_ALPHA)
        centred = check_bool("fit_intercept", self.fit_intercept)
        return RidgePath(Statistics(n_features, n_targets, centred=centred), precise)

    def fit_path(self, path: RidgePath, target_shape: tuple[int, ...]) -> None:
        """Solve on the rows of `path`, and set the fitted attributes."""
        self._solve(path.statistics, target_shape)
        self.n_features_in_ = path.statistics.n_features

    def check_params(self) -> None:
        """Refuse a bad parameter."""
        self._direct_solver(1)
        check_bool("fit_intercept", self.fit_intercept)
        check_real("tol", self.tol, above=0)
        check_int("max_iter", self.max_iter, at_least=1)

    def _alphas(self) -> Array | None:
        return self.candidate_alphas()

    def candidate_alphas(self) -> Array | None:
        """Return the alphas to choose from, or None for "auto"."""
        if isinstance(self.alpha, str):
            check_choice("alpha", self.alpha, ["auto"])
            return None
        return check_alphas(self.alpha)

    def _direct_solver(self, n_features: int) -> str:
        solver = check_choice("solver", self.solver, ["auto", "cholesky", "qr", "cg"])
        alphas = self._alphas()
        if solver in ("cholesky", "qr"):
            return solver
        tiny = alphas is not None and alphas.min() < _QR_ALPHA
        return "qr" if tiny or n_features <= _QR_FEATURES else "cholesky"

    def check_size(self, n_rows: int, n_features: int, n_targets: int = 1) -> None:
        what = f"a ridge readout on {n_features:,} features"
        if n_features > MAX_FEATURES:
            raise TooLargeError(
                f"{what} is past the limit of {MAX_FEATURES:,}: its Gram matrix needs "
                f"{8 * n_features**2 / 1e9:,.0f} GB of memory; use fewer units, or LMS"
            )
        # The statistics, their centred copy, and the factorisation's input and output.
        width = n_features + n_targets
        require_memory(4 * 8 * min(n_rows, width) * width, what, "use fewer units, or LMS")

    def _kept(self, method: str) -> Statistics:
        if self.statistics_ is None:
            raise ValueError(
                f"{method} needs the Gram matrix, which conjugate gradients did not form; "
                "fit again with Ridge(solver='cholesky')"
            )
        return self.statistics_

    def _gather(self, blocks: Blocks, known: Statistics | None = None) -> Statistics:
        centred = check_bool("fit_intercept", self.fit_intercept)
        precise = self._direct_solver(blocks.n_features) == "qr"
        known = known or Statistics(blocks.n_features, blocks.n_targets, centred=centred)
        if known.centred != centred:
            raise ValueError("fit_intercept has changed since the last fit; call fit again")
        self.check_size(known.n_rows + blocks.n_rows, blocks.n_features, blocks.n_targets)
        return known.extended(blocks, precise=precise)

    def learn_blocks(self, blocks: Blocks, *, resume: bool) -> None:
        check_real("tol", self.tol, above=0)
        check_int("max_iter", self.max_iter, at_least=1)
        if not resume and self._iterates(blocks):
            return self._solve_iteratively(blocks)
        known = self._kept("partial_fit") if resume else None
        self._solve(self._gather(blocks, known), blocks.target_shape)

    def _iterates(self, blocks: Blocks) -> bool:
        direct, alphas = self._direct_solver(blocks.n_features), self._alphas()
        if self.solver != "cg":
            return self.solver == "auto" and direct == "cholesky" and is_faster(blocks)
        if alphas is not None and alphas.min() == 0:
            raise ValueError(f"solver='cg' needs an alpha above 0; got alpha={self.alpha!r}")
        return blocks.row_cost is not None and is_long_enough(blocks)

    def _solve_iteratively(self, blocks: Blocks) -> None:
        self.check_size(blocks.n_rows, blocks.n_features, blocks.n_targets)
        result = solve_iteratively(
            blocks,
            lambda sample: self._choose_alpha(centre(sample, precise=False))[0],
            centred=check_bool("fit_intercept", self.fit_intercept),
            tol=self.tol,
            max_iter=self.max_iter,
        )
        self.set_weights(result.coef, result.intercept, blocks.target_shape)
        self.solver_, self.alpha_ = "cg", result.alpha
        self.n_iter_, self.residual_ = result.passes, result.excess
        self.statistics_: Statistics | None = None

    def _choose_alpha(self, centred: Centred) -> tuple[float, Problem | Spectrum]:
        """Return the alpha to use, and the quickest way to its solution."""
        alphas = self._alphas()
        self.alphas_: Array | None = None
        self.scores_: Array | None = None
        if alphas is not None and len(alphas) == 1:
            return float(alphas[0]), centred.problem
        spectrum = centred.problem.spectrum()
        self.alphas_ = spectrum.candidates() if alphas is None else alphas
        self.scores_ = spectrum.scores(self.alphas_, centred.n_rows)
        return float(self.alphas_[np.argmin(self.scores_)]), spectrum

    def _solve(self, statistics: Statistics, target_shape: tuple[int, ...]) -> None:
        if statistics.n_rows == 0:
            raise ValueError("no row has both a target and a positive weight")
        solvers = {"gram": "cholesky", "factor": "qr"}
        self.solver_ = solvers.get(statistics.form) or self._direct_solver(statistics.n_features)
        centred = centre(statistics, precise=self.solver_ == "qr")
        self.alpha_, problem = self._choose_alpha(centred)
        self.set_weights(*centred.with_intercept(problem.solve(self.alpha_)), target_shape)
        self.n_iter_, self.residual_, self.statistics_ = 1, 0.0, statistics
