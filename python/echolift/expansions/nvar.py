"""Nonlinear vector autoregression."""

from __future__ import annotations

import copy
import itertools
import math
from collections import Counter
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from .._core import dynamics as core
from .._core import expansions as compiled
from .._utils.params import check_dtype, check_int
from .._utils.runtime import TooLargeError, require_memory
from .._utils.typing import Array
from ..base import Expansion
from ..base.expansion import Traits

MAX_DEGREE = 32
# A run holds each value in a cache line of lanes, on each thread and where segments meet.
_BYTES_PER_VALUE = 256


class NVAR(Expansion):
    """The latest inputs and their products, also called a next-generation reservoir.

    The variables are `u(t), u(t - stride), ...`, and the features are their monomials, by degree
    and then in lexicographic order. There is no constant, as readouts have an intercept. Inputs
    from before the start are zero, so a model does not learn from the first rows, which hold them.

    Parameters
    ----------
    n_lags : int, default=2
        The number of rows that the features see, the current one included.
    degree : int or list of int, default=2
        The highest degree, or the degrees to keep: `[1, 3]` suits an odd-symmetric system.
    stride : int, default=1
        The steps from one of those rows to the next.
    dtype : {"float64", "float32"}, default="float64"
        The precision of the features.
    verbose : bool, default=False
        Whether `transform` shows a progress bar.

    Attributes
    ----------
    n_features_out_ : int
        The number of features.

    Examples
    --------
    >>> import echolift as el
    >>> el.NVAR(n_lags=2, degree=2).fit_transform([[2.0], [3.0]])
    array([[2., 0., 4., 0., 0.],
           [3., 2., 9., 6., 4.]])
    """

    def __init__(
        self,
        n_lags: int = 2,
        *,
        degree: Any = 2,
        stride: int = 1,
        dtype: Any = "float64",
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return names such as "x0[t] x1[t-1]^2", with which a readout's weights can be read.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the inputs. None takes those seen in `fit`, or "x0", "x1" and so on.

        Returns
        -------
        names : ndarray of str, of shape (n_features_out_,)
            One name per feature.
        """
        columns = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        times = ["t", *(f"t-{lag * self.stride_}" for lag in range(1, self.n_lags_))]
        variables = [f"{column}[{time}]" for time in times for column in columns]
        names = [
            " ".join(f"{name}^{n}" if n > 1 else name for name, n in Counter(factors).items())
            for degree in self.degrees_
            for factors in itertools.combinations_with_replacement(variables, degree)
        ]
        return np.array(names, dtype=object)

    def _settings(self) -> tuple[int, int, list[int]]:
        listed = isinstance(self.degree, list | tuple | range) or np.ndim(self.degree) == 1
        given = self.degree if listed else [self.degree]
        degrees = sorted({check_int("degree", degree, at_least=1) for degree in given})
        if not degrees or degrees[-1] > MAX_DEGREE:
            raise ValueError(f"degree must be from 1 to {MAX_DEGREE}; got degree={self.degree!r}")
        return (
            check_int("n_lags", self.n_lags, at_least=1),
            check_int("stride", self.stride, at_least=1),
            degrees if listed else list(range(1, degrees[0] + 1)),
        )

    def count_features(self, n_inputs: int) -> int:
        return _checked_count(n_inputs, *self._settings())

    def build(self, n_inputs: int, rng: np.random.Generator) -> None:
        self.n_lags_, self.stride_, self.degrees_ = self._settings()
        self.dtype_ = check_dtype(self.dtype).name

    def compile(self, feedback_weights: Array | None = None) -> core.Dynamics:
        build = compiled.nvar if self.dtype_ == "float64" else compiled.nvar32
        return build(self.n_features_in_, self.n_lags_, self.stride_, self.degrees_)

    def traits(self) -> Traits:
        n_lags, stride, degrees = self._settings()
        # With a degree left out, an offset would change what the features can express.
        whole = len(degrees) == degrees[-1]
        return Traits(
            finite_memory=True, padded_rows=(n_lags - 1) * stride, expects_unit_size=whole
        )

    def for_perturbations(self, *, open_loop: bool) -> Expansion:
        wide = copy.copy(self)
        wide.dtype_ = "float64"
        return wide

    def _check_state(self) -> None:
        shape = (self.n_features_in_, self.n_lags_, self.stride_, self.degrees_)
        if max(self.degrees_) > MAX_DEGREE or _checked_count(*shape) != self.n_features_out_:
            raise ValueError("the lags and degrees do not give n_features_out_ features")


def _checked_count(n_inputs: int, n_lags: int, stride: int, degrees: list[int]) -> int:
    """Return the number of features, if they fit in memory."""
    n = n_inputs * n_lags
    # Degrees that are not kept are still computed, on the way to higher ones.
    held = math.comb(n + max(degrees), n) + n * stride
    what = f"an NVAR of degree {max(degrees)} on {n_inputs:,} inputs and {n_lags:,} lags"
    advice = "lower degree, n_lags or stride"
    if held > 1e15:
        raise TooLargeError(f"{what} needs petabytes of memory; {advice}")
    count = sum(math.comb(n + degree - 1, degree) for degree in degrees)
    require_memory(_BYTES_PER_VALUE * held, f"{what} has {count:,} features and", advice)
    return count
