"""A member for long series: one direct readout on a stateful reservoir and many lags.

Unlike a window it keeps one scale per series and minimises squared errors, which suits a series
that stays within a range and has enough rows to teach every weight.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...._engine.passes import Pass
from ...._engine.sequences import Sequences
from ...._utils.estimator import Saveable
from ...._utils.runtime import block_rows, row_slices
from ...._utils.scaling import ColumnScaler
from ...._utils.typing import Array
from ....expansions.reservoir import Reservoir
from ..cleaning import window_rows
from ..gaps import filled
from .model import FlatSeries, fit_scaler
from .readouts import HeldRows
from .validation import HeldOut, Tests, evidence
from .windows import Origins, values_ahead

_UNITS, _MOST_LAGS, _MOST_ROWS = 100, 336, 30_000
_PHASES = 24  # at which a season that is longer than the lags is seen
_ALPHAS = 10.0 ** np.array([-10, -7, -5, -3.5, -2.5, -1.75, -1, -0.25, 0.5])  # per row


@dataclass(frozen=True)
class SequenceMember(Saveable):
    """All features, and the targets, are distances from the mean of the lags."""

    reservoir: Reservoir | None
    periods: list[int]
    n_lags: int
    units: Array | None  # of each column, if there was one series; otherwise each has its own
    scaler: ColumnScaler | None  # of past inputs and constants
    weights: Array  # (feature, step)

    is_robust = False

    @property
    def name(self) -> str:
        return "lags" if self.reservoir is None else "reservoir"

    @property
    def least_rows(self) -> int:
        """The rows that fill its lags, and after which its reservoir has forgotten its start."""
        return self.n_lags + 200

    def forecast(self, source: FlatSeries, origins: Origins, n_steps: int) -> Array:
        """Return forecasts in the units of the series, or NaN where it has none."""
        out = np.full((len(origins.ends), n_steps), np.nan)
        n_steps = min(n_steps, self.weights.shape[1])
        columns = _Columns(self, source, origins)
        for part in row_slices(len(out), block_rows(2 * len(self.weights))):
            features, level, unit = columns.features(part)
            out[part, :n_steps] = (features @ self.weights[:, :n_steps] + level) * unit
        out[origins.ends - origins.begins < self.n_lags] = np.nan
        return out

    def _check_state(self) -> None:
        if self.weights.ndim != 2 or not np.isfinite(self.weights).all():
            raise ValueError("the member's weights must be a finite matrix")


class _Columns:
    """The columns that some origins lie in, without gaps, each after `lead` copies of its start."""

    def __init__(self, member: SequenceMember, source: FlatSeries, origins: Origins) -> None:
        self.member, self.source, self.origins = member, source, origins
        self.reach = window_rows(member.periods)
        lead = member.n_lags + 1
        begins, owners = np.unique(origins.begins, return_inverse=True)
        firsts, stops = np.full(len(begins), len(source.values)), begins.copy()
        np.minimum.at(firsts, owners, origins.ends)
        np.maximum.at(stops, owners, origins.ends)
        season = min((p for p in member.periods if p < lead), default=0)
        parts = [
            filled(np.r_[source.values[begin:stop], np.nan][:, None], lead, season)[:, 0]
            for begin, stop in zip(begins, stops, strict=True)
        ]
        if member.units is None:
            units = np.array(
                [
                    unit_of(p[: lead + n][-self.reach :])
                    for p, n in zip(parts, firsts - begins, strict=True)
                ]
            )
        else:
            units = member.units[begins // source.offsets[-1]]
        offsets = np.cumsum([0, *map(len, parts)])
        self.values = np.concatenate(
            [(part - part[0]) / unit for part, unit in zip(parts, units, strict=True)]
        )
        self.zero = (np.array([part[0] for part in parts]) / units)[owners, None]
        self.unit, self.starts = units[owners, None], offsets[owners] + lead
        self.ends = self.starts + origins.ends - origins.begins
        self.sums = np.r_[0, np.cumsum(self.values)]
        self.states = np.empty((len(self.ends), 0))
        if member.reservoir is not None:
            self.states = self._states(member.reservoir, offsets, lead)

    def _states(self, reservoir: Reservoir, offsets: Array, lead: int) -> Array:
        """Drive the reservoir with each value's distance from the mean of the lags up to it."""
        n, drive = self.member.n_lags, np.zeros(len(self.values))
        drive[n - 1 :] = self.values[n - 1 :] - (self.sums[n:] - self.sums[:-n]) / n
        drive[(offsets[:-1, None] + np.arange(lead)).ravel()] = 0
        inputs = Sequences(np.split(np.clip(drive, -30, 30)[:, None], offsets[1:-1]), "list")
        rows, places = np.unique(self.ends - 1, return_inverse=True)
        return Pass(reservoir.compile()).features_at(inputs, rows)[places]

    def features(self, part: slice | Array) -> tuple[Array, Array, Array]:
        """Return the features at some origins, their levels and their units."""
        member, ends, starts = self.member, self.ends[part, None], self.starts[part, None]
        lags = sliding_window_view(self.values, member.n_lags)[ends[:, 0] - member.n_lags]
        level = lags.mean(axis=1, keepdims=True)
        first = np.maximum(starts, ends - self.reach)

        def means(begins: Array, stops: Array) -> tuple[Array, Array]:
            begins, stops = (np.clip(rows, first, ends) for rows in (begins, stops))
            return self.sums[stops] - self.sums[begins] - level * (stops - begins), stops - begins

        sums, counts = means(ends - self.reach // np.array([1, 2, 4]), ends)
        columns = [self.states[part], lags - level, 3 * sums / np.maximum(counts, 1)]
        if (period := max(member.periods, default=0)) > member.n_lags // 2:
            edges = np.linspace(0, period, min(_PHASES, period) + 1).astype(np.intp)
            cycles = [ends - back + edges for back in range(period, self.reach + 1, period)]
            sums, counts = np.sum([means(rows[:, :-1], rows[:, 1:]) for rows in cycles], axis=0)
            columns.append(3 * sums / np.maximum(counts, 1))
        if member.scaler is not None:
            beside = self.source.beside(self.origins.pick(part))
            columns.append(np.nan_to_num(member.scaler.apply(beside)).clip(-10, 10))
        return np.hstack(columns), level + self.zero[part], self.unit[part]


def unit_of(values: Array) -> float:
    """Return the deviation of the known values, or 1 if they never vary."""
    known = values[~np.isnan(values)]
    size = np.abs(known).max(initial=0)
    return float(size * np.std(known / size) or size) if size else 1.0


def fit_sequence_member(
    source: FlatSeries, held: HeldOut, tests: Tests, periods: list[int], seed: int
) -> tuple[SequenceMember, SequenceMember, float] | None:
    """Return the member from the early rows, that from all, and how nonlinear the series is.

    That is the share of the held-out error that the reservoir removes, or nearly 1 without noise.
    """
    horizon, steps = held.horizon, np.arange(1, held.horizon + 1)
    wanted = max(
        4 * horizon,
        2 * min(periods, default=0),
        max((2 * p for p in periods if p <= 168), default=0),
        24,
    )
    n_lags = min(wanted, _MOST_LAGS, int(np.median(held.cuts - held.begins)) // 6)
    reservoir = Reservoir(
        _UNITS, leak_rate=0.6, input_scaling=0.7, topology="bundled", random_state=seed
    )
    reservoir.prepare(1)
    units = None
    if len(source.offsets) == 2:
        units = np.array(
            [unit_of(column) for column in source.values.reshape(-1, source.offsets[-1])]
        )
    origins, owners = held.training_origins(_MOST_ROWS, least=n_lags, whole=True)
    both = Origins(*map(np.concatenate, zip(origins, tests.origins, strict=True)))
    member = SequenceMember(
        reservoir, periods, n_lags, units, fit_scaler(source, origins), np.empty(0)
    )
    features, level, unit = _Columns(member, source, both).features(slice(None))
    stops = held.stops[np.r_[owners, tests.columns]]
    targets = values_ahead(source.values, both, stops, steps) / unit - level
    truth, tested = targets[len(owners) :], features[len(owners) :]
    known = np.flatnonzero(np.isnan(targets[: len(owners)]).mean(axis=1) <= 0.25)
    early = (origins.ends + horizon <= held.cuts[owners])[known]
    if early.sum() < 50:
        return None
    # A missing target is bridged by the mean of the others in its row.
    targets = targets[known]
    targets = np.where(np.isnan(targets), np.nanmean(targets, axis=1, keepdims=True), targets)
    rows = HeldRows(features[known], targets)
    path = rows.pick(early).path()
    solver, trials = path.by_column(), []
    for factor in (np.inf, 1.0):
        for alpha in _ALPHAS * early.sum():
            alphas = np.where(np.arange(features.shape[1]) < _UNITS, 0.1 * factor * alpha, alpha)
            if (solution := solver.solve(alphas)) is not None:
                errors = np.square(np.nan_to_num(tested @ solution[0] - truth))
                trials.append((factor == 1, alphas, solution[0], errors))
    linear, driven = ([trial for trial in trials if trial[0] == kind] for kind in (False, True))
    if not linear or not driven:
        return None
    plain, lifted = (min(kind, key=lambda trial: trial[3].sum()) for kind in (linear, driven))
    uses_states = evidence(lifted[3].sum(axis=1), plain[3].sum(axis=1), tests) > 1
    _, alphas, weights, _ = lifted if uses_states else plain
    first, other = (min(trial[3][:, 0].sum() for trial in kind) for kind in (linear, driven))
    # Lags foretell the next row of a smooth system so well that a gain shows only later, if at all.
    left = min(
        other / (first + 1e-300),
        lifted[3].sum() / (plain[3].sum() + 1e-300),
        1e3 * first / len(truth),
    )
    final = rows.pick(~early).path(path).by_column().solve(alphas) or (weights,)
    kept = slice(0 if uses_states else _UNITS, None)
    member = replace(member, reservoir=reservoir if uses_states else None)
    return replace(member, weights=weights[kept]), replace(member, weights=final[0][kept]), 1 - left
