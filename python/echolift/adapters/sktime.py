"""A sktime forecaster."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .._utils.extras import import_extra
from ..expansions import Reservoir
from ..models.forecasting import ESNForecaster
from ..models.forecasting.panel import Grid
from ..models.forecasting.panel.reading import read_raw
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
        self._find_grids()
        self._learn(fh)
        return self

    def _update(
        self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True
    ) -> SktimeForecaster:
        new = _split(y.set_axis(self._columns, axis=1))
        self._history = _merged(self._history, new)
        self._history |= {key: self._history[key].loc[: new[key].index[-1]] for key in new}
        self._inputs = _merged(self._inputs, _split(X)) if self._inputs else {}
        self._find_grids()
        self._moved = True
        if update_params:
            self._learn(self._fh)
        return self

    def _find_grids(self) -> None:
        """Find the evenly spaced times of each series, as the forecaster will."""
        panel = read_raw(_one_or_many(self._history))
        calendar = panel.calendar.covering(panel.lengths)
        times = enumerate(calendar.indexes(panel.lengths))
        grids = [Grid(own, calendar.grid_of(k).step).with_frequency() for k, own in times]
        self._grids = dict(zip(self._history, grids, strict=True))
        # sktime finds no frequency in a MultiIndex or across gaps, and then cannot read its own fh.
        found: set[Any] = {getattr(grid.times, "freq", None) for grid in grids}
        if isinstance(self.cutoff, pd.DatetimeIndex) and not self.cutoff.freq and len(found) == 1:
            self._set_cutoff(pd.DatetimeIndex(self.cutoff, freq=found.pop()))

    def _learn(self, fh: Any) -> None:
        exog = {
            k: self._inputs[k].reindex(y.index) for k, y in self._history.items() if self._inputs
        }
        horizon = None if fh is None else max(1, self._horizon(self._times(fh)))
        self.model_ = fresh_copy(self.forecaster, horizon)
        self.model_.fit(_one_or_many(self._history), _one_or_many(exog))
        self._learnt, self._moved = list(self._history), False

    def _predict(self, fh: Any, X: pd.DataFrame | None = None) -> pd.DataFrame:
        result = self._ahead(self.model_.forecast, fh, X, self._columns)
        if not result.isna().any(axis=None):
            return result
        past = dict(zip(self._learnt, _listed(self.model_.fitted_values()), strict=True))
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
        """Return a row for each time of `fh` in each series, with NaN for those in the past.

        A time between two rows, as on an index with a step of 5, is interpolated.
        """
        wanted = self._times(fh)
        parts = {key: pd.DataFrame(np.nan, times, columns) for key, times in wanted.items()}
        if (horizon := self._horizon(wanted)) > 0:
            history = _one_or_many(self._history) if self._moved else None
            exog = _one_or_many(self._future_inputs(X, horizon)) if self._inputs else None
            results = _listed(forecast(horizon, history=history, exog=exog))
            for (key, grid), result in zip(self._grids.items(), results, strict=True):
                last = self._history[key].ffill().to_numpy(float)[-1]
                rows = np.vstack([last.repeat(len(columns) // len(last)), result])
                known = grid.moments(grid.times[-1:].append(result.index))
                asked = grid.moments(wanted[key])
                asked = np.where(asked > known[0], asked, np.nan)
                parts[key][:] = np.column_stack([np.interp(asked, known, own) for own in rows.T])
        return self._joined(parts)

    def _future_inputs(self, X: pd.DataFrame | None, horizon: int) -> Parts:
        """Return the inputs of the next rows, after those of the history if it has moved."""
        inputs, parts = _merged(self._inputs, _split(X)), {}
        for key, grid in self._grids.items():
            times = grid.until(len(grid.times) + horizon).times
            if len(absent := times[-horizon:].difference(inputs[key].index)):
                raise ValueError(
                    f"X has no row for {(*key, absent[0]) if key else absent[0]}; "
                    "it needs one for every step up to the last of fh"
                )
            parts[key] = inputs[key].reindex(times if self._moved else times[-horizon:])
        return parts

    def _times(self, fh: Any) -> dict[tuple[Any, ...], Any]:
        """Return the times of `fh` for each series. It counts steps of the index, and not rows."""
        steps, freq = fh.to_pandas(), getattr(self.cutoff, "freq", None)
        found = dict.fromkeys(self._grids, steps)
        for key, grid in self._grids.items() if fh.is_relative else ():
            last, size = grid.times[-1:], len(grid.times)
            dated = last.dtype.kind == "M" and steps.dtype.kind != "m"
            if dated and freq:
                found[key] = fh.to_absolute_index(pd.DatetimeIndex(last, freq=freq))
            elif dated or getattr(grid.step, "packing", None):  # Only we know these calendars.
                if steps.min() <= -size:
                    raise ValueError(f"fh reaches {-steps.min()} steps back, before the first row")
                found[key] = grid.until(size + steps.max()).times[size - 1 + steps]
            else:
                found[key] = last.repeat(len(steps)) + steps
        return found

    def _horizon(self, times: dict[tuple[Any, ...], Any]) -> int:
        """Count the rows that reach the last of these times."""
        return max(
            grid.count_until(grid.moments(times[key]).max(), "left") + 1 - len(grid.times)
            for key, grid in self._grids.items()
        )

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


def _one_or_many(parts: Parts) -> Any:
    frames = list(parts.values())
    return frames[0] if len(frames) == 1 else frames or None


def _listed(result: Any) -> list[Any]:
    return result if isinstance(result, list) else [result]
