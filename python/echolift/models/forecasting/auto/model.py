"""The window model: the prior's readout, and a correction to it from the user's own rows."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import special

from ...._utils.estimator import Saveable
from ...._utils.runtime import Progress, block_rows, row_slices
from ...._utils.scaling import ColumnScaler
from ...._utils.typing import Array
from .prior import KINDS, Prior
from .windows import LARGEST_INPUT, Frames, Origins, describe

# A past input is seen as its means over this many of the latest rows.
_PAST_SPANS = (1, 3, 12)
_LONGEST_DRIFT = 36  # A series that stopped long ago drifts on for this many rows.
# Views count alike until the logarithms of their one-step errors differ by this much.
_VIEW_TIE, _VIEW_SHARPNESS = 0.4, 4.0


class FlatSeries(NamedTuple):
    """Series for the window model. Column j of row i is `values[j * n_rows + i]`."""

    values: Array
    offsets: Array  # of the series among the rows
    past: Array  # (row, input)
    static: Array  # (series, constant)

    def beside(self, origins: Origins) -> Array:
        """Return the past inputs' latest means and the constants at each origin, NaN if unknown."""
        firsts = origins.begins % self.offsets[-1]
        back = np.arange(1, _PAST_SPANS[-1] + 1)
        rows = (firsts + origins.ends - origins.begins)[:, None] - back
        latest = np.where(
            (rows >= firsts[:, None])[..., None], self.past[np.maximum(rows, 0)], np.nan
        )
        places = np.array(_PAST_SPANS) - 1
        counts = (~np.isnan(latest)).cumsum(axis=1)[:, places]
        means = np.nancumsum(latest, axis=1)[:, places] / np.where(counts, counts, np.nan)
        static = self.static[self.offsets.searchsorted(firsts, "right") - 1]
        return np.hstack([means.reshape(len(firsts), -1), static])


def fit_scaler(source: FlatSeries, origins: Origins) -> ColumnScaler | None:
    """Return the scaler of past inputs and constants, if there are any."""
    if not (source.past.size or source.static.size) or not len(origins.ends):
        return None
    values = source.beside(origins)
    counts = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    filled = np.where(np.isnan(values), np.nansum(values / counts, axis=0), values)
    return ColumnScaler(values.shape[1]).updated(filled)


class View(NamedTuple):
    """Some windows, and the prior's forecasts in their units."""

    features: Array
    kinds: Array
    means: Array
    sizes: Array  # of the errors
    frames: Frames


class Outlook(NamedTuple):
    """Forecasts in the units of the series, and the units in which their errors are measured."""

    point: Array
    sizes: Array
    disturbed: Array  # whether the window has an outlier or a shift that is large beside its range
    frames: Frames


@dataclass(frozen=True)
class WindowModel(Saveable):
    prior: Prior
    periods: list[int]
    horizon: int  # the steps that have a correction of their own
    n_lags: int = 0  # adjusted values, and steps of the season, that only a correction sees
    scaler: ColumnScaler | None = None  # of past inputs and constants, which only it sees too
    corrections: list[Array | None] = field(default_factory=lambda: [None] * len(KINDS))

    def view(self, source: FlatSeries, origins: Origins, n_steps: int, logs: Array) -> View:
        n_seasons = min(self.n_lags, self.horizon) * bool(self.periods)
        steps = np.arange(1, max(n_steps, n_seasons) + 1)
        inputs, lags, frames = describe(
            source.values, origins, self.periods, steps, logs=logs, n_lags=self.n_lags
        )
        features, kinds = self.prior.lift(inputs), frames.intermittent[:, 0]
        # Rows that are missing before an origin make each of its steps a later one.
        wanted = steps[None, :n_steps] + np.minimum(frames.gap, _LONGEST_DRIFT)
        means, sizes = self.prior.outputs(features, kinds, wanted, frames.has_logs)
        sizes *= np.sqrt((steps[:n_steps] + frames.gap) / wanted)
        if self.prior.has_forecasts:
            means += frames.theta_share * (frames.theta_slope * wanted - means)
        seasons = frames.seasons[:, :n_seasons] / np.where(frames.scale > 0, frames.scale, np.inf)
        own = [0.5 * lags, 0.3 * seasons]
        if self.scaler is not None:
            own.append(2 * np.nan_to_num(self.scaler.apply(source.beside(origins))))
        whole = np.empty(
            (len(features), features.shape[1] + sum(a.shape[1] for a in own)), np.float32
        )
        whole[:, : features.shape[1]] = features
        whole[:, features.shape[1] :] = np.clip(np.hstack(own), -LARGEST_INPUT, LARGEST_INPUT)
        return View(
            whole, kinds, means, sizes, frames._replace(seasons=frames.seasons[:, :n_steps])
        )

    def views(self, source: FlatSeries, origins: Origins, n_steps: int) -> View:
        """Return each origin's window with logarithms, if it can take them, and then without."""
        twice = Origins(origins.begins.repeat(2), origins.ends.repeat(2))
        return self.view(source, twice, n_steps, np.arange(len(twice.ends)) % 2 == 0)

    def corrected(self, view: View) -> Array:
        """Return the forecasts in the windows' units."""
        means = view.means.copy()
        for kind, weights in enumerate(self.corrections):
            if weights is not None and (chosen := view.kinds == kind).any():
                steps = np.arange(means.shape[1]) + view.frames.gap[chosen].astype(np.intp)
                # In float64, so that a forecast does not depend on the windows beside it.
                changes = view.features[chosen] @ weights
                means[chosen] += np.take_along_axis(changes, self._own_steps(steps), 1)
        return means

    def _own_steps(self, steps: Array) -> Array:
        """Past the horizon, counting from 0, repeat the last cycle of corrections."""
        cycle = max((period for period in self.periods if period <= self.horizon), default=1)
        return np.where(
            steps < self.horizon, steps, self.horizon - cycle + (steps - self.horizon) % cycle
        )

    def blend(self, views: View) -> Outlook:
        """Average each pair of views, leaning to one that has lately forecast much better."""
        frames, first, second = views.frames, slice(0, None, 2), slice(1, None, 2)
        points = frames.invert(self.corrected(views))
        lead = frames.misfit[first] - frames.misfit[second]
        share = special.expit(_VIEW_SHARPNESS * (lead - lead.clip(-_VIEW_TIE, _VIEW_TIE)))
        point = (1 - share) * points[first] + share * points[second]
        disturbed = np.maximum(frames.disturbance[first], frames.disturbance[second]) > 0.5
        return Outlook(point, views.sizes[first], disturbed, frames.pick(first))

    def forecast(
        self, source: FlatSeries, origins: Origins, n_steps: int, progress: Progress
    ) -> Outlook:
        parts = []
        size = block_rows(2 * (self.prior.lift.n_features + self.n_lags) + 8 * n_steps)
        for part in row_slices(len(origins.ends), size):
            parts.append(self.blend(self.views(source, origins.pick(part), n_steps)))
            progress.advance(part.stop - part.start)
        if len(parts) == 1:
            return parts[0]
        points, sizes, disturbed, frames = zip(*parts, strict=True)
        joined = Frames(*map(np.concatenate, zip(*frames, strict=True)))
        return Outlook(
            np.concatenate(points), np.concatenate(sizes), np.concatenate(disturbed), joined
        )

    def _check_state(self) -> None:
        n_seasons = min(self.n_lags, self.horizon) * bool(self.periods)
        n_beside = 0 if self.scaler is None else len(self.scaler.mean)
        shape = (self.prior.lift.n_features + self.n_lags + n_seasons + n_beside, self.horizon)
        if len(self.corrections) != len(KINDS) or not all(
            weights is None or (weights.shape == shape and np.isfinite(weights).all())
            for weights in self.corrections
        ):
            raise ValueError(f"each correction must be finite, with the shape {shape}")
