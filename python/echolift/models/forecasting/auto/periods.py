"""Which seasons a series has: those of its calendar, and any that its spectrum shows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import fft, ndimage

from ...._engine.folds import thinned
from ...._utils.params import check_int
from ...._utils.typing import Array
from ..panel import Panel

LONGEST_SEASON = 2016
_MOST_COLUMNS, _MOST_ROWS, _MOST_VALUES = 64, 8192, 40_000
_MULTIPLE_ODDS, _RIVAL_ODDS = 5.0, 25.0  # the further evidence that a second season needs
# A series without dates that has one of these seasons is taken to have that calendar's others.
_COMPANIONS = {7: (365,), 24: (168,), 48: (336,), 96: (672,), 144: (1008,), 288: (2016,)}
_HARMONICS = np.arange(1, 13)
# How likely each period is before any row is seen. Any other has 1 / (30 p^2), if it fits 6 times.
_USUAL = {4: 0.1, 7: 0.1, 12: 0.2, 24: 0.1, 5: 0.005, 48: 0.02, 52: 0.03, 96: 0.02, 144: 0.02}
_USUAL |= {168: 0.05, 288: 0.02, 336: 0.01, 365: 0.02}


def check_periods(season: Any) -> list[int] | None:
    """Return the periods above 1 that `season` names, or None for "auto"."""
    if isinstance(season, str) and season == "auto":
        return None
    several = isinstance(season, list | tuple | set | range) or np.ndim(season) == 1
    given = list(season) if several else [season]
    return sorted({check_int("season", period, at_least=1) for period in given} - {1})


def find_periods(rows: Panel, calendar: Sequence[int]) -> list[int]:
    """Return the calendar's periods, or else the likeliest one, and one more if the evidence lasts.

    A calendar's period needs no evidence, as a window shrinks a season that is not there.
    """
    changes, n_rows = _changes(rows), int(rows.lengths.max())
    candidates = np.arange(2, min(changes.shape[1] // 2, LONGEST_SEASON) + 1)
    beliefs = np.log([_USUAL.get(p, 1 / (30 * p * p)) for p in candidates.tolist()])
    beliefs[(beliefs < -6) & ((6 * candidates > changes.shape[1]) | (candidates > 400))] = -np.inf
    beliefs[(candidates > 24) & (3 * candidates > changes.shape[1] + 1)] = -np.inf

    def evidence_beside(taken: list[int]) -> Array:
        evidence = beliefs + _evidence(_without(changes, taken), candidates, taken)
        if taken:  # Beside a season, one that is no multiple of it is the exception.
            evidence -= np.where(candidates % taken[0], _RIVAL_ODDS, _MULTIPLE_ODDS)
        return evidence

    def first_season() -> list[int]:
        evidence = evidence_beside([])
        if not evidence.max() > -1:  # A season that is not there costs less than a missed one.
            return []
        best = int(candidates[evidence.argmax()])
        # A multiple of a season has its harmonics too, so it must prove itself beside that season.
        inner = (best % candidates == 0) & (candidates > 6) & (beliefs > -6) & (evidence > -1)
        for period in candidates[inner & (candidates < best)].tolist():
            companion = best in _COMPANIONS.get(period, ()) and evidence[period - 2] > 10
            if companion or not evidence_beside([period])[best - 2] > 0:
                best = period
                break
        return [best, *_COMPANIONS.get(best, ())]

    def shown(periods: Sequence[int]) -> list[int]:
        return [p for p in periods if p == periods[0] or 3 * p <= 2 * min(n_rows, _MOST_ROWS)]

    periods = shown(calendar or (first_season() if len(candidates) else []))
    if not (periods and len(candidates)):
        return periods
    # Taking out a season of few cycles leaves a comb in the spectrum. Over many columns, its teeth
    # add up to evidence for periods that are not there.
    if len(changes) > 4 and 6 * max(periods) > changes.shape[1] + 1 and len(periods) > 1:
        return periods
    if not (evidence := evidence_beside(periods)).max() > 0:
        return periods
    other = int(candidates[evidence.argmax()])
    # A short season, or one that fits only a few times, is just a harmonic of its multiple.
    kept = [p for p in periods if other % p or p in calendar or (p > 6 and other > 4 * p)]
    return sorted([*kept, other])


def _changes(rows: Panel) -> Array:
    """Return some columns' last changes from row to row, of unit size and without wild ones."""
    n_rows = min(int(rows.lengths.max()), _MOST_ROWS)
    width = rows.values.shape[1]
    count = int(np.clip(_MOST_VALUES // n_rows, 4, _MOST_COLUMNS))
    series, columns = np.divmod(thinned(len(rows.lengths) * width, count), width)
    places = rows.offsets[series + 1, None] - np.arange(n_rows, 0, -1)
    values = rows.values[np.maximum(places, 0), columns[:, None]]
    values[places < rows.offsets[series, None]] = np.nan
    values /= np.fmax(np.fmax.reduce(np.abs(values), axis=1, keepdims=True), 1e-300)
    changes = np.diff(values, axis=1)
    known = ~np.isnan(changes)
    counts = np.maximum(known.sum(axis=1, keepdims=True), 1)
    # The square of the mean root is hardly moved by a few wild changes.
    size = np.square(np.nansum(np.sqrt(np.abs(changes)), axis=1, keepdims=True) / counts)
    varies = (size[:, 0] > 1e-13) & (counts[:, 0] > 6)
    return np.clip(changes[varies] / size[varies], -8, 8) if varies.any() else np.empty((0, 0))


def _without(changes: Array, periods: list[int]) -> Array:
    """Take out the mean, and the mean at each phase of the periods that repeat."""
    n = changes.shape[1]
    for period in (1, *(p for p in periods if 3 * p <= 2 * n)):
        cycles = np.full((len(changes), -(-n // period) * period), np.nan)
        cycles[:, :n] = changes
        cycles = cycles.reshape(len(changes), -1, period)
        counts = np.maximum((~np.isnan(cycles)).sum(axis=1, keepdims=True), 1)
        cycles -= np.nansum(cycles, axis=1, keepdims=True) / counts
        changes = cycles.reshape(len(changes), -1)[:, :n]
    return changes


def _evidence(changes: Array, candidates: Array, taken: list[int]) -> Array:
    """Return the log odds that some of the columns have power at the harmonics of each period."""
    counts, n = (~np.isnan(changes)).sum(axis=1), changes.shape[1]
    size = 2 * fft.next_fast_len(2 * n, real=True)
    power = np.abs(fft.rfft(np.nan_to_num(changes), size)) ** 2
    # Against the median power nearby, that of noise is exponential with mean 1. Changes have less
    # power at low frequencies, so the median is taken of a flatter spectrum.
    shape = 0.02 + np.sin(np.pi * np.arange(power.shape[1]) / size)
    power /= shape
    nearby = ndimage.median_filter(power[:, ::4], size=(1, 25), mode="mirror") / np.log(2)
    nearby = np.maximum(nearby, 1e-6 * power.mean(axis=1, keepdims=True) + 1e-12)
    ratios = power / nearby.repeat(4, axis=1)[:, : power.shape[1]]
    places = np.rint(np.minimum(_HARMONICS / candidates[:, None], 0.5) * size).astype(np.intp)
    counted = 2 * candidates[:, None] >= 4 * _HARMONICS
    for period in taken:
        counted &= _HARMONICS * period % candidates[:, None] != 0
    # A harmonic has no season, or one with about 6 or 200 times the noise's power.
    strong, weak = 0.3 / _HARMONICS, 0.6 / np.sqrt(_HARMONICS)
    found = ratios[:, places]
    odds = np.logaddexp(found * 6 / 7 + np.log(weak / 7), found * 200 / 201 + np.log(strong / 201))
    sparse = (np.logaddexp(odds, np.log(1 - strong - weak)) * counted).sum(axis=2)
    # A jagged pattern spreads a little power over all of them.
    jagged = ((found * 3 / 4 - np.log(4)) * counted).sum(axis=2)
    odds = np.logaddexp(sparse, jagged) - np.log(2)
    odds *= 2 * candidates <= counts[:, None] + 1
    # Among many columns, half may lack a season that the others have.
    mixed = odds if len(odds) == 1 else np.logaddexp(odds, 0) - np.log(2)
    return mixed.sum(axis=0) / np.sqrt(max(len(odds), 1))  # Columns are seldom unrelated.
