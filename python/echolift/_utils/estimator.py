"""What every model inherits: a place in saved files, and fits that happen whole or not at all."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, cast

from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError

from .columns import pairs_rows
from .typing import Array
from .validation import check_rows

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Any])

# The only classes that `load` will build, by name.
SAVEABLE: dict[str, type["Saveable"]] = {}
_IMMUTABLE = {int, float, bool, str, type(None)}
# A public method that takes two of these gets them computed together, if they are lazy.
# `fit_transform` leaves that to `fit`, as scikit-learn has a wrapper of its own around it.
_ROWS = {"X", "U", "y", "sample_weight", "history", "inputs", "exog", "past"}
_PARAMETER_NAMES: dict[type, list[str]] = {}


class Saveable:
    """An object whose attributes `save` writes and `load` restores.

    The attributes may be numbers, strings, arrays, sparse matrices, random generators, pandas
    labels, containers of these, and other saveable objects.
    """

    # The fitted attributes that must agree, merged over base classes. A tuple gives an array's
    # axes, and a string names the size that an integer holds: {"centers_": ("k", "d"),
    # "n_features_in_": "d"}. A key may be a dotted path, and an attribute may be None.
    _shapes: ClassVar[dict[str, tuple[str | int, ...] | str]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("echolift."):
            SAVEABLE[cls.__name__] = cls
            for name, method in list(vars(cls).items()):
                public = name[0] != "_" and name != "fit_transform" and inspect.isfunction(method)
                if public and len(_ROWS & {*inspect.signature(method).parameters}) > 1:
                    setattr(cls, name, pairs_rows(method))

    def _check_state(self) -> None:
        """Raise ValueError if loaded, fitted attributes disagree in a way `_shapes` cannot say."""


def shallow_copy(original: T) -> T:
    """Do what `copy.copy` does by way of pickling, in a tenth of its time."""
    new = object.__new__(type(original))
    vars(new).update(vars(original))
    return new


def check_state(loaded: Saveable) -> None:
    """Run a loaded object's own check of its attributes."""
    loaded._check_state()


class Estimator(Saveable, BaseEstimator):
    """A scikit-learn estimator that can be saved."""

    __copy__ = shallow_copy

    @classmethod
    def _get_param_names(cls) -> list[str]:
        # Reading the signature anew for every clone would be a tenth of a short fit.
        if cls not in _PARAMETER_NAMES:
            _PARAMETER_NAMES[cls] = super()._get_param_names()
        return list(_PARAMETER_NAMES[cls])

    def __sklearn_clone__(self) -> Any:
        # Plain values need no copy, and copying them is a tenth of a short fit.
        params = vars(self)
        plain = _IMMUTABLE.issuperset(map(type, params.values()))
        if plain and sorted(params) == self._get_param_names():
            return shallow_copy(self)
        return super().__sklearn_clone__()

    def __sklearn_is_fitted__(self) -> bool:
        # The parameters were set first.
        for name in reversed(vars(self)):  # noqa: SIM110 (a generator takes three times as long)
            if name[-1] == "_" and name[:2] != "__":
                return True
        return False

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn asks."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")

    def _checked_rows(self, X: Any) -> Array:
        """Check that the model is fitted, and return `X` as rows with the columns that it knows."""
        self._require_fitted()
        return check_rows(self, X, reset=False)


class Adapter:
    """Holds an outside `estimator`, and shows the fitted attributes of its copy as its own."""

    estimator: Any
    estimator_: Any

    def __getattr__(self, name: str) -> Any:
        # An adapter is given arrays, whatever it passes on.
        fitted = name.endswith("_") and not name.startswith("_") and name != "feature_names_in_"
        if fitted and "estimator_" in vars(self):
            return getattr(self.estimator_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_clone__(self) -> Any:
        # The estimator is never changed, and need not be one that scikit-learn can clone.
        return type(self)(**BaseEstimator.get_params(self, deep=False))


def seeded_copy(estimator: Any, seed: int) -> Any:
    """Return an unfitted copy of an outside estimator, with `seed` wherever it has none."""
    own = clone(estimator, safe=False)
    if own is not estimator and hasattr(own, "get_params"):  # A frozen one is its own clone.
        params = own.get_params()
        names = [n for n in params if n.split("__")[-1] == "random_state" and params[n] is None]
        own.set_params(**{name: seed + i for i, name in enumerate(names)})
    return own


def all_or_nothing(method: Method) -> Method:
    """Put the attributes back if `method` fails or is interrupted.

    The method must replace attributes, not change their contents.
    """

    @functools.wraps(method)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return method(self, *args, **kwargs)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return cast(Method, guarded)
