"""The effect of the inputs on each row: fitted on some series, and applied to any."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ....._core import gate, preparation
from ....._core import panels as core
from ....._engine.folds import thinned
from ....._utils.estimator import Saveable
from ....._utils.runtime import block_rows, require_memory, row_slices
from ....._utils.typing import Array
from ...holidays import Holidays
from ...panel import Panel
from .regression import Regression
from .terms import TermRows, Terms

_MOST_ROWS = 30_000
_LEAST_FACTOR = 0.1  # A row whose inputs leave less than this says little of its series.
_MOSTLY_ZERO = 0.24
_ROOM = 0.1  # beyond the effects in training, as a share of their range
_STRIDE = 11  # which is in step with no usual season
_STRETCHES = (8, 20)  # the fewest and the most; between those, each is two horizons long
_SEASON_RATE, _CARRY = 0.05, 0.7
ADDS, MULTIPLIES, SCALES_RATE = "adds", "multiplies", "scales the rate"


class Shift(NamedTuple):
    """By (row, column): a series is its adjusted self times `factor`, plus `amount`."""

    factor: Array
    amount: Array

    def removed(self, values: Array) -> Array:
        return (values - self.amount) / np.where(self.factor < _LEAST_FACTOR, np.nan, self.factor)

    def restored(self, values: Array) -> Array:
        return values * self.factor + self.amount


@dataclass(frozen=True)
class ColumnEffect(Saveable):
    link: str
    size: float  # if there was one series; otherwise NaN
    plain: Array  # the weights of the plain terms
    units: Array  # those of the ELM
    limits: Array  # the least and the greatest effect in training
    variances: Array  # between series, of the weight of each signal of a row's own inputs

    _shapes = {"limits": (2,)}

    def of(self, terms: Terms, rows: TermRows, own: Array) -> Array:
        """Return the effect at some rows, whose series have these departures from the weights."""
        effect = np.zeros((len(rows.season), 1))
        if self.units.any():
            lifted, layer = terms.lifted(rows), terms.layer.compile()
            unscaled = np.zeros(lifted.shape[1]), np.ones(lifted.shape[1])
            layer.predict(lifted, *unscaled, 0, self.units[None], np.zeros(1), effect, None)
        effect = effect[:, 0] + terms.plain(rows) @ self.plain
        if self.units.any():  # A curve says little of what lies beyond its ends, so it levels off.
            inside, room = effect.clip(*self.limits), _ROOM * np.ptp(self.limits) + 1e-12
            effect = inside + room * np.tanh((effect - inside) / room)
        return effect + (own * rows.signals[:, : own.shape[1]]).sum(axis=1)


class AppliedEffect(NamedTuple):
    """The effect on one column of a panel, and all that it was made from."""

    rows: TermRows
    series: Array  # of each row
    usual: Array  # the signals of each series at its usual inputs
    own: Array  # the departures of each row's series
    effect: Array
    shift: Shift


@dataclass(frozen=True)
class Effects(Saveable):
    terms: Terms
    horizon: int
    columns: list[ColumnEffect]

    @classmethod
    def fit(
        cls, panel: Panel, seasons: list[int], holidays: Holidays | None, horizon: int, seed: int
    ) -> Effects:
        panel = _sample(panel)
        require_memory(
            64.0 * panel.exog.shape[1] * (panel.exog.shape[1] + len(panel.exog)),
            f"a regression on {panel.exog.shape[1]:,} inputs",
            "use fewer exog columns",
        )
        effects = cls(Terms.of(panel, seasons, holidays, seed), horizon, [])
        rows = effects.terms.inputs(panel, np.ones(len(panel.values), bool))
        columns = [effects._fit_column(panel, rows, j) for j in range(panel.values.shape[1])]
        return replace(effects, columns=columns)

    def shift(self, panel: Panel, n_known: Array) -> Shift:
        """Return the effect at every row, as each series' first `n_known` rows show it."""
        shift = Shift(np.ones(panel.values.shape), np.zeros(panel.values.shape))
        for span, j, applied in self._in_parts(panel, n_known):
            shift.factor[span, j], shift.amount[span, j] = applied.shift
        return shift

    def shares(self, panel: Panel, n_known: Array, rows: Array, sources: list[Any]) -> Array:
        """Split the effect at some rows among the calendar and each of the inputs' sources.

        An input's part is the mean of what it adds first and last, so two share their interaction.
        The result has the axes of `rows`, and then the columns and the parts.
        """
        masks = [np.array([own == name for own in sources]) for name in dict.fromkeys(sources)]
        shares = np.zeros((*rows.shape, len(self.columns), 1 + len(masks)))
        for span, j, applied in self._in_parts(panel, n_known):
            chosen = (rows >= span.start) & (rows < span.stop)
            places, none = rows[chosen] - span.start, np.zeros(len(sources), bool)
            given, own = applied.rows.pick(places), applied.own[places]
            usual = applied.usual[applied.series[places]]
            neither, both, *others = (
                self.columns[j].of(self.terms, self.terms.only(given, mask, usual), own)
                for mask in (none, ~none, *masks, *(~mask for mask in masks))
            )
            first, last = np.reshape(others, (2, len(masks), -1))
            whole = applied.effect[places]
            parts = np.vstack([whole - both + neither, (first - neither + both - last) / 2])
            shares[chosen, j] = np.divide(parts, whole, np.zeros_like(parts), where=whole != 0).T
        return shares

    def _in_parts(self, panel: Panel, n_known: Array) -> Iterator[tuple[slice, int, AppliedEffect]]:
        """Yield the rows of a few series at a time, with each column and the effect on it."""
        width = 4 * len(self.columns[0].plain)
        n_series = max(block_rows(width) * len(panel) // len(panel.values), 1)
        for part in row_slices(len(panel), n_series):
            rows = slice(panel.offsets[part.start], panel.offsets[part.stop])
            applied = self._applied(panel.pick(np.arange(part.start, part.stop)), n_known[part])
            yield from ((rows, j, own) for j, own in enumerate(applied))

    def _applied(self, panel: Panel, n_known: Array) -> list[AppliedEffect]:
        series, places = panel.row_places()
        known, found = places < n_known[series], []
        inputs, signals = self.terms.inputs(panel, known), self.terms.signals
        usual = np.nan_to_num(core.series_means(inputs.signals, panel, known))
        usual[:, signals.is_event[signals.owners]] = 0
        for j, column in enumerate(self.columns):
            target, *scaling = core.linked_column(panel, j, known, column.link, column.size)
            rows = self.terms.with_season(inputs, panel, target, known)
            own = np.empty((len(known), 0))
            effect = column.of(self.terms, rows, own)
            if column.variances.any():
                latest = rows.signals[:, : len(column.variances)]
                problem = self._whitened(panel, latest, target - effect, known)
                own = core.departures(problem, column.variances)[series]
                effect = effect + (own * latest).sum(axis=1)
            # The effect counts from the usual inputs. A sample of the rows tells what those give.
            some, none = np.flatnonzero(places % _STRIDE == 0), np.zeros(panel.exog.shape[1], bool)
            at_usual = np.full((len(known), 1), np.nan)
            plain_rows = self.terms.only(rows.pick(some), none, usual[series[some]])
            at_usual[some, 0] = column.of(self.terms, plain_rows, own[some])
            effect -= np.nan_to_num(core.series_means(at_usual, panel, known))[series, 0]
            shift = core.effect_shift(panel, known, column.link, effect, rows.season, *scaling)
            found.append(AppliedEffect(rows, series, usual, own, effect, Shift(*shift)))
        return found

    def _whitened(self, panel: Panel, features: Array, target: Array, known: Array) -> Regression:
        series, places = panel.row_places()
        table = np.column_stack([features, np.nan_to_num(target)])
        weights = (known & ~np.isnan(target)).astype(float)
        periods = core.series_periods(self.terms.periods, panel, known)
        # The filter leaves what would surprise a forecast from about a horizon before.
        rate = 1 / max(self.horizon, 2)
        gate.whiten(table, weights, panel.offsets, periods, (rate / 10, _SEASON_RATE, _CARRY, rate))
        longest, back = panel.lengths.max(), panel.lengths[series] - 1 - places
        stretches = back * int(np.clip(longest * rate / 2, *_STRETCHES)) // longest
        return Regression(table[:, :-1], table[:, -1], weights, series, stretches)

    def _fit_column(self, panel: Panel, inputs: TermRows, column: int) -> ColumnEffect:
        values, terms = panel.values[:, column], self.terms
        everything, n_units = np.ones(len(values), bool), terms.layer.n_placed
        zeros = (values == 0).sum() > _MOSTLY_ZERO * (~np.isnan(values)).sum()
        links = [ADDS] if (values < 0).any() else [SCALES_RATE] if zeros else [ADDS, MULTIPLIES]
        options = []
        for link in links:
            target, sizes, _ = core.linked_column(panel, column, everything, link, np.nan)
            low, high = preparation.plausible_ranges(target[:, None])[:, 0]
            known = (target >= low) & (target <= high)
            rows = terms.with_season(inputs, panel, target, known)
            problem = self._whitened(panel, plain := terms.plain(rows), target, known)
            size = float(sizes[0]) if len(panel) == 1 else np.nan
            none = ColumnEffect(
                link, size, np.zeros(plain.shape[1]), np.zeros(n_units), np.zeros(2), np.zeros(0)
            )
            if not problem.weights.any():
                return none
            weights, misfit = problem.reweighted(robust=link != SCALES_RATE)
            if link == MULTIPLIES:  # An error in logarithms is relative to the value, not the size.
                misfit += np.average(np.nan_to_num(target), weights=problem.weights)
            options.append((misfit, none, rows, target, known, weights))
        _, none, rows, linked, known, weights = min(options, key=lambda option: option[0])
        features = np.hstack([terms.plain(rows), terms.layer.transform(terms.lifted(rows))])
        problem = self._whitened(panel, features, linked, known)
        solution = problem._replace(weights=weights).solve(terms.events(len(none.plain)))
        limits = np.quantile(features @ solution, [0, 1])
        fitted = replace(none, plain=solution[:-n_units], units=solution[-n_units:], limits=limits)
        if len(panel) == 1:
            return fitted
        count = len(terms.signals.usual) + len(terms.signals.logged)
        errors = problem.targets - problem.features @ solution
        own = problem._replace(features=problem.features[:, :count], targets=errors)
        return replace(fitted, variances=core.variances_between_series(own))


def _sample(panel: Panel) -> Panel:
    """Return the latest rows of some series, of those whose inputs vary if there are any."""
    exog, starts = np.nan_to_num(panel.exog), panel.offsets[:-1]
    low, high = np.minimum.reduceat(exog, starts), np.maximum.reduceat(exog, starts)
    useful = (high > low).any(axis=1) & (core.count_known_rows(panel) > 0)
    series = np.flatnonzero(useful | ~useful.any())
    longest = max(_MOST_ROWS // len(series), _MOST_ROWS // 8)
    lengths = np.minimum(panel.lengths[series], longest)
    chosen = thinned(len(series), max(int(_MOST_ROWS / lengths.mean()), 1))
    return panel.pick(series[chosen], starts=(panel.lengths[series] - lengths)[chosen])
