"""A sktime forecaster."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .._utils.extras import import_extra
from .._utils.typing import Array
from ..expansions import Reservoir
from ..models.forecasting import ESNForecaster
from .copies import fresh_copy

_base: Any = import_extra("sktime.forecasting.base", "sktime")
_FORMS = ["pd.DataFrame", "pd-multiindex", "pd_multiindex_hier"]

Parts = dict[tuple[Any, ...], pd.DataFrame]


class SktimeForecaster(_base.BaseForecaster):
    """Runs a forecaster inside sktime. A panel or a hierarchy shares one model.

    `update` fits again on all the rows, or with `update_params=False` only forecasts from them.

    Parameters
    ----------
    forecaster : AutoForecaster, ESNForecaster or None, default=None
        The model, which is copied before fitting. None is a seeded `AutoForecaster`.

    Attributes
    ----------
    model_ : estimator
        The fitted copy.

    Examples
    --------
    >>> from sktime.datasets import load_airline
    >>> from echolift.adapters import SktimeForecaster
    >>> SktimeForecaster().fit(load_airline()).predict(fh=[1, 2, 3]).shape
    (3,)
    """

    _tags = {
        "authors": "echolift developers",
        "maintainers": "echolift developers",
        "y_inner_mtype": _FORMS,
        "X_inner_mtype": _FORMS,
        "requires-fh-in-fit": False,
        "capability:multivariate": True,
        "capability:exogenous": True,
        "capability:categorical_in_X": True,
        "capability:non_contiguous_X": False,
        "capability:missing_values": True,
        "capability:pred_int": True,
        "capability:pred_int:insample": False,
        "capability:update": True,
    }

    def __init__(self, forecaster: Any = None) -> None:
        self.forecaster = forecaster
        super().__init__()

    def _fit(self, y: pd.DataFrame, X: pd.DataFrame | None, fh: Any) -> SktimeForecaster:
        self._names, self._columns = y.index.names, y.columns
        self._history, self._inputs = _split(y), _split(X)
        self._learn(fh)
        return self

    def _update(
        self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True
    ) -> SktimeForecaster:
        new = _split(y.set_axis(self._columns, axis=1))
        self._history = _merged(self._history, new)
        self._history |= {key: self._history[key].loc[: new[key].index[-1]] for key in new}
        self._inputs = _merged(self._inputs, _split(X)) if self._inputs else {}
        if update_params:
            self._learn(self._fh)
        else:
            self._moved = True
        return self

    def _learn(self, fh: Any) -> None:
        horizon = None if fh is None else max(1, *(s.max() for s in self._steps(fh).values()))
        exog = None
        if self._inputs:
            exog = [_plain(self._inputs[key].reindex(y.index)) for key, y in self._history.items()]
        self.model_ = fresh_copy(self.forecaster, horizon and int(horizon))
        self.model_.fit(_one_or_many(list(map(_plain, self._history.values()))), _one_or_many(exog))
        self._learnt = {key: y.index for key, y in self._history.items()}
        self._moved = False

    def _predict(self, fh: Any, X: pd.DataFrame | None = None) -> pd.DataFrame:
        result = self._ahead(self.model_.forecast, fh, X, self._columns)
        if min(steps.min() for steps in self._steps(fh).values()) > 0:
            return result
        fitted = zip(self._learnt.items(), _listed(self.model_.fitted_values()), strict=True)
        past = {key: values.set_axis(index) for (key, index), values in fitted}
        return result.fillna(self._joined(past).reindex(result.index))

    def _predict_quantiles(self, fh: Any, X: pd.DataFrame | None, alpha: list[float]) -> Any:
        def forecast(horizon: int, **given: Any) -> Any:
            # sktime may ask for the levels 0 and 1, at which the tails have no end.
            levels = np.clip(alpha, 1e-9, 1 - 1e-9)
            return self.model_.forecast_quantiles(horizon, levels, **given)

        return self._ahead(forecast, fh, X, pd.MultiIndex.from_product([self._columns, alpha]))

    def _ahead(
        self, forecast: Callable[..., Any], fh: Any, X: pd.DataFrame | None, columns: Any
    ) -> pd.DataFrame:
        """Return a row for each time of `fh` in each series, with NaN for those in the past."""
        steps = self._steps(fh)
        horizon = int(max(own.max() for own in steps.values()))
        results: list[Any] = [np.empty((0, len(columns)))] * len(steps)
        if horizon > 0:
            history = list(map(_plain, self._history.values())) if self._moved else None
            exog = self._future_inputs(X, horizon) if self._inputs else None
            given = {"history": _one_or_many(history), "exog": _one_or_many(exog)}
            results = _listed(forecast(horizon, **given))
        parts = {}
        for (key, own), result in zip(steps.items(), results, strict=True):
            rows = np.vstack([np.full(len(columns), np.nan), result])[np.maximum(own, 0)]
            parts[key] = pd.DataFrame(rows, fh.to_absolute_index(self._cutoff_of(key)), columns)
        return self._joined(parts)

    def _future_inputs(self, X: pd.DataFrame | None, horizon: int) -> list[pd.DataFrame]:
        """Return the inputs of the next rows, after those of the history if it has moved."""
        inputs = _merged(self._inputs, _split(X))
        ahead = _base.ForecastingHorizon(np.arange(1, horizon + 1))
        parts = []
        for key, y in self._history.items():
            times = ahead.to_absolute_index(self._cutoff_of(key))
            if len(absent := times.difference(inputs[key].index)):
                raise ValueError(
                    f"X has no row for {(*key, absent[0]) if key else absent[0]}; "
                    "it needs one for every step up to the last of fh"
                )
            rows = _plain(inputs[key].reindex(y.index.append(times)))
            parts.append(rows if self._moved else rows.iloc[len(y) :])
        return parts

    def _cutoff_of(self, key: tuple[Any, ...]) -> Any:
        """Return the last time of one series, with the frequency that sktime found for all."""
        last: Any = self._history[key].index[-1:]
        if isinstance(last, pd.DatetimeIndex) and last.freq is None:
            return pd.DatetimeIndex(last, freq=self.cutoff.freq)
        return last

    def _steps(self, fh: Any) -> dict[tuple[Any, ...], Array]:
        return {key: fh.to_relative(self._cutoff_of(key)).to_numpy() for key in self._history}

    def _joined(self, parts: Parts) -> pd.DataFrame:
        frame = parts[()] if () in parts else pd.concat(parts)
        return frame.rename_axis(self._names)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Return the settings on which sktime runs its checks.

        Parameters
        ----------
        parameter_set : str, default="default"
            Ignored, as there is one set.

        Returns
        -------
        params : list of dict
            One for each forecaster.
        """
        network = ESNForecaster(Reservoir(10), lags=2, trend="local", log=False, random_state=0)
        return [{}, {"forecaster": network}]


def _split(frame: pd.DataFrame | None) -> Parts:
    """Return each series under the labels above its times."""
    if frame is None or frame.index.nlevels == 1:
        return {} if frame is None else {(): frame}
    levels: list[Any] = list(range(frame.index.nlevels - 1))
    keys = [frame.index.get_level_values(level) for level in levels]
    return {key: part.droplevel(levels) for key, part in frame.groupby(keys, observed=True)}


def _merged(old: Parts, new: Parts) -> Parts:
    """Add new rows to the old ones, which they replace at the same time."""
    both = {key: pd.concat([old[key], new[key]]) for key in new if key in old}
    kept = {key: part[~part.index.duplicated("last")].sort_index() for key, part in both.items()}
    return old | new | kept


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """Keep a calendar. Whole numbers only count rows in sktime, however far apart they are."""
    return frame.reset_index(drop=True) if frame.index.dtype.kind in "iu" else frame


def _one_or_many(parts: list[Any] | None) -> Any:
    return parts[0] if parts and len(parts) == 1 else parts


def _listed(result: Any) -> list[Any]:
    return result if isinstance(result, list) else [result]
