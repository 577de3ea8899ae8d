"""Chooses whatever was left as "auto", by forecasting the end of the training data."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from ...._core import panels
from ...._core import preparation as core
from ...._engine.contracts import ContractError
from ...._engine.folds import thinned
from ...._engine.sequences import Sequences
from ...._utils.runtime import Progress, require_memory
from ....base import Expansion, Readout
from ....base.expansion import Examples
from ..panel import Panel
from .design import Design
from .inputs import InputScaling
from .penalties import ScoredFit, fit_readout, searches_alpha
from .trial import LEAST_TRAINING_ROWS, Holdout, ReadoutTrial

# These bound the cost of a choice, whatever the size of the data.
_MOST_ROWS = 30_000  # of one series
_MOST_VALUES = 100_000
_MOST_COLUMNS = 16
_MOST_ERRORS = 1_000_000  # that calibrate the intervals
_MOST_TRAINING_ROWS = 12_000
_MOST_ORIGINS, _MOST_FORECAST_VALUES = 2000, 100_000
# A fixed level fails badly once the series wanders off, so it needs this much more evidence.
_FOR_FIXED_LEVEL = 3
_MOST_JOINT_LAGS = 512  # over all columns
ROUNDS = ("joint", "trend", "lags", "span", "log", "reservoir", "trend")


class Candidate(NamedTuple):
    design: Design
    reservoir: int  # its place among the options


@dataclass(frozen=True)
class Options:
    """The values to try for each field of the design. The first ones are the starting point."""

    start: Design
    values: dict[str, list[Any]]
    reservoirs: list[Expansion]  # not fitted
    readout: Readout
    use_states: bool
    horizon: int

    @property
    def earliest_cut(self) -> int:
        lags = max(*self.values["lags"], self.start.washout, 1)
        return lags + max(self.values["span"]) + LEAST_TRAINING_ROWS - 1


class Choice(NamedTuple):
    design: Design
    reservoir: Expansion  # fitted
    fitted: ScoredFit
    n_rows: int  # that the penalty was chosen for


def _recent(panel: Panel, options: Options) -> Panel:
    """Return the last rows of each series, not counting those where nothing was observed."""
    columns = min(panel.values.shape[1], _MOST_COLUMNS)
    most = max(min(_MOST_ROWS, _MOST_VALUES // columns), 3 * options.earliest_cut)
    return panel.pick(np.arange(len(panel)), *panels.latest_known_rows(panel, most))


def _sample(panel: Panel, options: Options) -> Panel:
    """Return few enough series and columns to try many designs on."""
    series = np.flatnonzero(panels.count_known_rows(panel))
    lengths, n_columns = panel.lengths[series], panel.values.shape[1]
    columns = thinned(n_columns, n_columns if any(options.values["joint"]) else _MOST_COLUMNS)
    most = int(np.clip(_MOST_VALUES // (lengths.mean() * len(columns)), 4, 100))
    panel = panel.pick(series[np.union1d(thinned(len(series), most), lengths.argmax())])
    return replace(panel, values=panel.values.take(columns, axis=1))


def _is_better(new: Choice, old: Choice) -> bool:
    fixes = new.design.trend == "none" and old.design.trend != "none"
    return new.fitted.beats(old.fitted, _FOR_FIXED_LEVEL if fixes else 1)


class Search:
    """Changes one setting at a time, and keeps a change that clearly lowers the error."""

    def __init__(self, panel: Panel, options: Options, inputs: InputScaling) -> None:
        self.options, self.inputs = options, inputs
        self.recent = _recent(panel, options)
        self.panel = _sample(self.recent, options)
        self.cuts = panels.fold_cuts(self.panel, options.earliest_cut, None)
        self.units = core.deviations(self.panel)
        self.searches_alpha = searches_alpha(options.readout)
        self.horizon = int(np.clip(np.ptp(self.cuts, axis=1).max(), 1, options.horizon))
        self._reservoirs: dict[tuple[int, Design | int], Expansion] = {}
        self._failure: ValueError | None = None

    def run(self, progress: Progress) -> Choice:
        values = {**self.options.values, "reservoir": list(range(len(self.options.reservoirs)))}
        best = Candidate(self.options.start, 0)
        choice: Choice | None = None
        tried = set()

        def consider(candidate: Candidate) -> None:
            nonlocal best, choice
            design = candidate.design
            lacks_season = design.trend == "seasonal" and design.lags < design.period
            if candidate not in tried and not lacks_season:
                tried.add(candidate)
                other = self._try(candidate, choice.fitted if choice else None)
                if other and (not choice or _is_better(other, choice)):
                    best, choice = candidate, other

        consider(best)
        # A deterministic system wants all of these at once, and gains little from any one alone.
        design = replace(best.design, lags=min(values["lags"]), span=min(values["span"]))
        design = replace(design, joint=max(values["joint"]), trend=values["trend"][-1])
        if design.trend == "none":
            consider(Candidate(design, values["reservoir"][-1]))
        for name in ROUNDS:
            base = best
            for value in values[name]:
                consider(self._changed(base, name, value))
            progress.advance(1)
        if choice is None:
            raise self._failure or ValueError(
                "too few consecutive rows have values to learn from; fill the gaps or lower lags"
            )
        return choice

    def _changed(self, base: Candidate, name: str, value: Any) -> Candidate:
        if name == "reservoir":
            return Candidate(base.design, value)
        design = replace(base.design, **{name: value})
        # A joint readout sees every column's lags, so it takes the longest that stay affordable.
        width = design.width(self.panel.values.shape[1])
        if design.joint and design.lags * width > _MOST_JOINT_LAGS:
            lags = self.options.values["lags"]
            affordable = (n for n in lags if n * width <= _MOST_JOINT_LAGS)
            design = replace(design, lags=max([min(lags), *affordable]))
        return Candidate(design, base.reservoir)

    def _reservoir(self, candidate: Candidate) -> Expansion:
        design, n_exog = candidate.design, self.panel.exog.shape[1]
        n_columns = design.width(self.panel.values.shape[1])
        n_inputs, n_outputs = n_columns + n_exog, design.span * n_columns
        learns = self.options.reservoirs[candidate.reservoir].traits().learns_from_data
        key = (candidate.reservoir, design if learns else n_inputs)
        reservoir = self._reservoirs.get(key) or clone(self.options.reservoirs[key[0]])
        n_features = reservoir.count_features(n_inputs) + design.lags * n_columns
        n_features += (design.exog_lags + design.span) * n_exog
        n_rows, width = self.panel.values.size // n_columns, n_features + n_outputs
        self.options.readout.check_size(n_rows, n_features)
        require_memory(
            8 * width * (min(n_rows, _MOST_TRAINING_ROWS) + 8 * n_features * self.searches_alpha),
            f"a readout from {n_features:,} features to {n_outputs:,} outputs",
            "use fewer units or lags, or strategy='recursive'",
        )
        if key not in self._reservoirs:
            reservoir.prepare(n_inputs, lambda: self._examples(design))
            self._reservoirs[key] = reservoir
        return reservoir

    def _examples(self, design: Design) -> Examples:
        """Return what the reservoir takes in before the first fold, with the next values."""
        past = self.panel.cut(self.cuts[:, 0])
        columns = core.measure_columns(past, past.lengths, design, "nothing")
        tracks = core.Tracks(past, design, self.inputs.scaler, columns, None)
        rows = tracks.rows(0, tracks.offsets[-1])
        following = np.roll(rows[:, : tracks.width], -1, axis=0)
        following[tracks.offsets[1:] - 1] = np.nan
        return Examples(Sequences(np.split(rows, tracks.offsets[1:-1]), "list"), following)

    def _try(self, candidate: Candidate, hint: ScoredFit | None) -> Choice | None:
        """Return the candidate's best readout, or None if it cannot work on this data.

        The user's reservoir may suit only one way of treating columns, and the user's readout may
        diverge on only one scaling, so an error counts only if every candidate fails.
        """
        try:
            reservoir = self._reservoir(candidate)
            most = min(_MOST_ORIGINS, _MOST_FORECAST_VALUES // self.horizon)
            parts = candidate.design, self.inputs, reservoir
            holdout = Holdout(self.panel, self.cuts, parts, self.horizon, most)
            trial = ReadoutTrial(holdout, self.units, _MOST_TRAINING_ROWS)
            if not trial.can_learn:
                return None
            fitted = fit_readout(trial, self.options.readout, hint, self.options.use_states)
        except ContractError:
            raise
        except ValueError as error:
            self._failure = self._failure or error
            return None
        return Choice(candidate.design, reservoir, fitted, trial.n_rows) if fitted else None

    def whole_holdout(self, choice: Choice, horizon: int) -> Holdout:
        """Return the holdout of all the series, as far ahead as its rows can tell."""
        panel, cuts = self.recent, panels.fold_cuts(self.recent, self.options.earliest_cut, None)
        reach = max(min(horizon, int(np.ptp(cuts, axis=1).max()) // 2, 2000), 1)
        most = max(_MOST_ERRORS // reach, 16 * len(panel) * panel.values.shape[1])
        return Holdout(panel, cuts, (choice.design, self.inputs, choice.reservoir), reach, most)

    def readout_for(self, choice: Choice, n_rows: int) -> Readout:
        """Return the unfitted readout for the final fit, on `n_rows` rows."""
        readout: Readout = clone(self.options.readout)
        if not self.searches_alpha:
            return readout
        alpha = choice.fitted.alpha * choice.n_rows
        if (alphas := readout.candidate_alphas()) is not None:
            return readout.set_params(alpha=float(alphas[np.abs(alphas - alpha).argmin()]))
        return readout.set_params(alpha=float(max(alpha, 1e-12 * n_rows)))  # or rounding loses it
