"""An echo state network that joins in on long series whose dynamics are nonlinear or coupled."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import clone

from ...._core import panels as core
from ...._engine.blocks import Blocks
from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ....expansions.reservoir import Reservoir
from ....readouts.ridge import RidgePath
from ..esn import ESNForecaster
from ..panel import Form, Panel
from .gate import Outlook
from .trial import Trial

_FEWEST_ROWS, _FEWEST_TESTS, _MOST_COLUMNS = 200, 20, 64
# A quick network must leave under this share of the error for a whole search to be worth its time.
_WORTH_A_SEARCH = 0.5
_PROBE_ROWS, _PROBE_UNITS, _PROBE_LAGS, _PROBE_COLUMNS = 3000, 60, 6, 16
_PROBE_ALPHAS = 10.0 ** np.arange(-7, 3)
_MOST_VALUES, _LEAST_ROWS = 20_000, 2000
_LEAST_LAGS, _MOST_LAGS = 3, 192  # the most is over all columns
_DESIGN = ("reservoir", "strategy", "trend", "channels")


@dataclass(frozen=True)
class BlendedNetwork(Saveable):
    """A forecaster, and how far it moves the forecast towards its own."""

    forecaster: ESNForecaster
    shares: Array  # at the steps 1, 3, 9 and so on

    _shapes = {"shares": ("knots",)}

    @classmethod
    def of(
        cls, panel: Panel, trial: Trial, outlook: Outlook, seed: int
    ) -> tuple[BlendedNetwork | None, Outlook]:
        """Return the network if it pays on the held-out rows, and the outlook with its part."""
        long = np.median(panel.lengths) >= _FEWEST_ROWS
        if not long or len(panel) * panel.values.shape[1] > _MOST_COLUMNS:
            return None, outlook
        truth, held, panel = core.trial_truth(trial, panel), trial.folds > 0, _bare(panel)
        with np.errstate(all="ignore"):
            errors = truth - outlook.clipped(outlook.centre)
            if not _is_promising(panel, trial, errors, seed):
                return None, outlook
        # Long seasons and growth are the gate's work, and would be most of the search's cost.
        lags = min(4 * trial.horizon, int(np.median(panel.lengths)) // 20, _MOST_LAGS)
        forecaster = ESNForecaster(
            horizon=trial.horizon,
            lags=max(lags // panel.values.shape[1], _LEAST_LAGS),
            log=False,
            nonnegative=False,
            random_state=seed,
        )
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # The user has been told all that concerns them.
                early = cls(forecaster._fit(_latest(panel.cut(trial.cuts[:, 0]))), np.ones(1))
                own = early._forecast(panel, trial.series[held], trial.rows[held], trial.horizon)
                moves = np.full_like(errors, np.nan)
                moves[held] = np.take_along_axis(own, trial.steps[held, :, None] - 1, axis=1)
                moves -= outlook.centre
                shares = core.network_shares(trial, errors, moves, core.half_ranges(panel))
                if not shares.any():
                    return None, outlook
                network = cls(_settled(forecaster)._fit(_latest(panel)), shares)
        except ValueError:  # The rows have too many gaps for a network.
            return None, outlook
        moves = np.nan_to_num(moves) * core.by_step(shares, trial.steps)[..., None]
        return network, outlook.moved(moves)

    def blended(self, panel: Panel, series: Array, rows: Array, outlook: Outlook) -> Outlook:
        horizon = outlook.mean.shape[1]
        moves = self._forecast(_bare(panel), series, rows, horizon) - outlook.centre
        shares = core.by_step(self.shares, np.arange(1, horizon + 1))
        return outlook.moved(np.nan_to_num(moves) * shares[:, None])

    def _forecast(self, panel: Panel, series: Array, rows: Array, horizon: int) -> Array:
        """Return forecasts within the range of the earlier values, or NaN where there are none."""
        out = np.full((len(rows), horizon, panel.values.shape[1]), np.nan)
        enough = rows > max(self.forecaster.lags_, 30)
        if enough.any():
            own, numbers = np.unique(series[enough], return_inverse=True)
            given = panel.pick(own).appended(np.arange(len(own))), numbers, rows[enough]
            try:
                with np.errstate(all="ignore"), warnings.catch_warnings():
                    warnings.simplefilter("error", RuntimeWarning)
                    out[enough] = self.forecaster._from_origins(*given, horizon, own=False).point
            except (ValueError, RuntimeWarning):  # It has diverged, so the gate stands alone.
                return out
        low, high = core.extremes_before(panel, series, rows)
        return out.clip(low[:, None], high[:, None])


def _bare(panel: Panel) -> Panel:
    return Panel.of(panel.values, panel.offsets, Form(False, None, None, "list"))


def _latest(panel: Panel) -> Panel:
    """Return the last rows of each series, which bounds the cost of a fit."""
    most = max(_MOST_VALUES // (len(panel) * panel.values.shape[1]), _LEAST_ROWS)
    return panel.pick(np.arange(len(panel)), starts=np.maximum(panel.lengths - most, 0))


def _settled(fitted: ESNForecaster) -> ESNForecaster:
    """Return a forecaster with the design that was tested, which searches only its penalties."""
    chosen = {name: getattr(fitted, f"{name}_") for name in _DESIGN}
    return clone(fitted).set_params(**chosen)


def _is_promising(panel: Panel, trial: Trial, errors: Array, seed: int) -> bool:
    """Tell whether one small network, on the longest series, beats the errors at a near step."""
    k, columns = int(panel.lengths.argmax()), slice(_PROBE_COLUMNS)
    (cut, *_, stop), unit = trial.cuts[k], core.half_ranges(panel)[k, columns]
    chosen = (trial.series == k) & (trial.rows >= cut) & (trial.rows < cut + _PROBE_ROWS)
    first, stop = max(cut - _PROBE_ROWS, 0), min(stop, cut + _PROBE_ROWS)
    values = panel.values[panel.offsets[k] + first : panel.offsets[k] + stop, columns] / unit
    if not chosen.any() or cut - first < _FEWEST_ROWS // 2:
        return False
    counts = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    inputs = np.nan_to_num(values - np.nansum(values, axis=0) / counts)
    reservoir = Reservoir(_PROBE_UNITS, leak_rate=0.6, topology="bundled", random_state=seed)
    padded = np.pad(inputs, [(_PROBE_LAGS - 1, 0), (0, 0)], "edge")
    lags = sliding_window_view(padded, _PROBE_LAGS, axis=0).reshape(len(inputs), -1)
    features = np.hstack([reservoir.fit_transform(2 * inputs / np.sqrt(len(unit))), lags])
    # Each origin is judged at its nearest step.
    steps, lasts = trial.steps[chosen, 0], trial.rows[chosen] - first - 1
    extended = np.pad(inputs, [(0, steps.max()), (0, 0)])
    targets = sliding_window_view(extended, steps.max(), axis=0)[1:]
    early = slice(20, max(cut - first - steps.max(), 22))
    rows = Blocks.of(features[early], targets[early].reshape(-1, targets[0].size))
    path = RidgePath.empty(features.shape[1], rows.n_targets).extended(rows)
    weights, intercepts = path.solve_each(_PROBE_ALPHAS)
    weights = np.vstack([weights, intercepts[None]])
    weights = weights.reshape(-1, len(_PROBE_ALPHAS), *targets[0].shape)
    with_ones = np.c_[features[lasts], np.ones(len(lasts))]
    own = np.einsum("of,faco->oac", with_ones, weights[..., steps - 1])
    theirs = errors[chosen, 0, columns] / unit
    misses = np.where(np.isnan(theirs)[:, None], 0, own - targets[lasts, :, steps - 1][:, None])
    left = np.fmin.reduce(np.square(misses).sum(axis=0)) / np.nansum(np.square(theirs), axis=0)
    return bool((left[(~np.isnan(theirs)).sum(axis=0) >= _FEWEST_TESTS] < _WORTH_A_SEARCH).any())
