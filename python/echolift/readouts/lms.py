"""Least mean squares: the delta rule."""

from typing import Any

import numpy as np

from .._core import online
from .._utils.docstrings import documented_like
from .._utils.estimator import all_or_nothing
from .._utils.params import check_bool, check_real
from .._utils.typing import Array
from .online import OnlineReadout


@documented_like(OnlineReadout)
class LMS(OnlineReadout):
    """The delta rule: one gradient step on each row's squared error, in the order given.

        w <- w + rate (y - w' x) x                  plain
        w <- w + rate (y - w' x) x / (x' x)         normalised

    The intercept is the weight of a constant feature 1, which counts in x' x.

    Parameters
    ----------
    learning_rate : float, default=0.5
        The rate. Normalised, it is the share of a row's error that its update removes, and must be
        below 2. Plain, it must be below about 2 / mean(x' x).
    normalized : bool, default=True
        Whether to divide each step by x' x.
    rate_offset : float, default=None
        If given, the row that follows t others has the rate `learning_rate / (rate_offset + t)`,
        which converges on a fixed law but stops tracking a changing one.
    floor : float in [0, 1], default=0.01
        A normalised step is divided by no less than this share of the mean x' x, so that the noise
        of a quiet passage cannot ruin the weights. With 0 the rule is exactly the one above.


    Examples
    --------
    >>> import numpy as np
    >>> import echolift as el
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> y = X @ [2.0, -1.0]
    >>> el.LMS().fit(X, y).coef_.round(2)
    array([ 2., -1.])
    """

    follows_gradient = True
    _arrays = ("_counters",)
    _shapes = {"_counters": (5,)}

    def __init__(
        self,
        learning_rate: float = 0.5,
        *,
        normalized: bool = True,
        rate_offset: float | None = None,
        floor: float = 0.01,
        fit_intercept: bool = True,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @documented_like(OnlineReadout.fit)
    @all_or_nothing
    def fit(self, X: Any, y: Any) -> "LMS":  # type: ignore[override]
        """Start from zero weights, and make one pass over the rows."""
        self._fit_rows(X, y, None, resume=False)
        return self

    @documented_like(OnlineReadout.partial_fit)
    def partial_fit(self, X: Any, y: Any) -> "LMS":  # type: ignore[override]
        """Learn from more rows. If one is refused, none is learnt."""
        self.learn(X, y)
        return self

    def _new_arrays(self, n_features: int, n_targets: int) -> list[Array]:
        return [np.zeros(5)]

    def _learner(self, arrays: list[Array], *, batched: bool) -> online.Learner:
        rate = check_real("learning_rate", self.learning_rate, above=0)
        normalized = check_bool("normalized", self.normalized)
        offset = self.rate_offset
        if offset is not None:
            offset = check_real("rate_offset", offset, above=0)
        elif normalized and rate >= 2:
            raise ValueError(
                "normalised LMS diverges unless learning_rate is below 2; "
                f"got learning_rate={self.learning_rate!r}"
            )
        fit_intercept = check_bool("fit_intercept", self.fit_intercept)
        floor = check_real("floor", self.floor, at_least=0, at_most=1)
        return online.lms(rate, offset, normalized, fit_intercept, floor, *arrays)

    def _failure(self, row: int) -> str:
        advice = "raise rate_offset" if self.normalized else "use normalized=True"
        return (
            f"LMS diverged at row {row} with learning_rate={self.learning_rate!r}; "
            f"lower the rate, or {advice}"
        )
