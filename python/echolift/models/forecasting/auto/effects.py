"""The effect of inputs that are known ahead, which is taken out before a series is forecast.

It is a regression on the inputs, their last two rows and bends at their terciles. Both sides
first lose their seasons, their line and what the row before foretells. All series share the
coefficients, and each departs from them as far as its own rows justify.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...._utils.estimator import Saveable
from ...._utils.runtime import block_rows, require_memory, row_slices
from ...._utils.scaling import ColumnScaler
from ...._utils.typing import Array
from ..cleaning import window_rows
from ..panel import Panel

LAGS = 2
_MOST_ROWS, _MOST_VALUES = 20_000, 4_000_000  # of one series; of the filtered terms
_MOST_ENRICHED = 12  # With more inputs, each has only its own row as a term.
_LEAST_T = 3.0  # for a lag or a bend to be kept


class Shift(NamedTuple):
    """By (row, column): a series is its adjusted self times `factor`, plus `amount`."""

    factor: Array
    amount: Array

    def removed(self, values: Array) -> Array:
        return (values - self.amount) / self.factor

    def restored(self, values: Array) -> Array:
        return values * self.factor + self.amount


@dataclass(frozen=True)
class Terms(Saveable):
    """Term j is an input x, `lags[j]` rows back, or `max(x - bends[j], 0)` if that is not NaN."""

    inputs: Array
    lags: Array
    bends: Array
    scaler: ColumnScaler
    reach: Array  # how many deviations from its mean an input may lie

    _shapes = dict.fromkeys(["inputs", "lags", "bends"], ("terms",)) | {
        "scaler.mean": ("exog",),
        "reach": ("exog",),
    }

    @classmethod
    def of(cls, exog: Array) -> Terms:
        n = exog.shape[1]
        known = ~np.isnan(exog)
        counts = np.maximum(known.sum(axis=0), 1)
        filled = np.where(known, exog, np.nansum(exog / counts, axis=0))
        scaler = ColumnScaler(n).updated(filled)
        scaled = np.sort(scaler.apply(filled), axis=0)
        # Beyond the root of the rows, an effect's error would be more than the noise.
        reach = np.sqrt(len(exog)) * (scaled[-1] > scaled[0])
        terms = [(j, 0, np.nan) for j in range(n)]
        if n <= _MOST_ENRICHED:
            terms += [(j, lag, np.nan) for j in range(n) for lag in range(1, LAGS + 1)]
            graded = np.flatnonzero((np.diff(scaled, axis=0) > 0).sum(axis=0) > 4)
            terms += [(int(j), 0, scaled[len(scaled) * k // 3, j]) for j in graded for k in (1, 2)]
        inputs, lags, bends = map(np.array, zip(*terms, strict=True))
        return cls(inputs, lags, bends, scaler, reach)

    def at(self, exog: Array, rows: Array, starts: Array) -> Array:
        """Return the terms at (series, row) places, for series that begin at `starts`."""
        j = self.inputs
        x = exog[np.maximum(rows[..., None] - self.lags, starts[:, None, None]), j]
        with np.errstate(over="ignore"):
            x = np.clip(
                (x - self.scaler.mean[j]) / self.scaler.scale[j], -self.reach[j], self.reach[j]
            )
        return np.where(np.isnan(self.bends), x, np.maximum(x - np.nan_to_num(self.bends), 0))


@dataclass(frozen=True)
class Effects(Saveable):
    """Arrays have one row per column of the series."""

    terms: Terms
    periods: list[int]
    multiplies: Array  # whether the effect is on the logarithm
    carry: Array  # the share of a row's error that the next repeats
    coef: Array
    spread: Array  # the variance of a series' own coefficients, over that of the noise
    unit: Array  # of an added effect, if there was one series; otherwise each has its own

    _shapes = {
        "terms.inputs": ("terms",),
        "coef": ("columns", "terms"),
        "spread": ("columns", "terms"),
    } | dict.fromkeys(["multiplies", "carry", "unit"], ("columns",))

    @classmethod
    def fit(cls, rows: Panel, periods: list[int]) -> Effects:
        terms = Terms.of(rows.exog)
        k = len(terms.inputs)
        require_memory(64.0 * k * k, f"a regression on {k:,} inputs", "use fewer exog columns")
        length = int(min(rows.lengths.max(), _MOST_ROWS))
        every = -(-len(rows.lengths) * length * k // _MOST_VALUES)
        starts, stops = rows.offsets[:-1:every], rows.offsets[1::every]
        x, y = _last_rows(rows, terms, starts, stops, length)
        fits = [_fit_column(x, y[..., j], terms, periods) for j in range(y.shape[2])]
        multiplies, carry, coef, spread, unit = map(np.array, zip(*fits, strict=True))
        unit = unit if len(rows.lengths) == 1 else np.full_like(unit, np.nan)
        return cls(terms, periods, multiplies, carry, coef, spread, unit)

    def shift(self, rows: Panel, stops: Array) -> Shift:
        """Return the effect at every row, from what each series shows before its stop."""
        effect, starts = np.empty(rows.values.shape), rows.offsets[:-1]
        length = int(np.clip((stops - starts).max(), 1, window_rows(self.periods)))
        for part in row_slices(len(starts), block_rows(8 * length * self.coef.shape[1])):
            x, y = _last_rows(rows, self.terms, starts[part], stops[part], length)
            centres = _mean(x, axis=1)[:, 0] * np.isnan(self.unit[0])
            coefs = np.stack([self._own(x, y[..., j], j) for j in range(y.shape[2])], axis=2)
            for span, owners in _spans(rows.offsets, part, block_rows(4 * coefs[0].size)):
                terms = self.terms.at(rows.exog, span[:, None], starts[owners + part.start])[:, 0]
                terms = np.nan_to_num(terms - centres[owners])  # A missing input has no effect.
                effect[span] = np.einsum("ik,ikj->ij", terms, coefs[owners])
        factor = np.exp(np.clip(effect * self.multiplies, -8, 8))
        return Shift(factor, effect * ~self.multiplies)

    def _own(self, x: Array, y: Array, column: int) -> Array:
        """Return each series' coefficients, in its own units."""
        multiplies, coef, spread = self.multiplies[column], self.coef[column], self.spread[column]
        target, unit = _linked(y, multiplies, self.unit[column])
        coefs = np.tile(coef, (len(y), 1))
        if (free := spread > 0).any():
            misses = (target - x @ coef)[..., None]
            data = _filtered(
                np.concatenate([x[..., free], misses], axis=2), self.carry[column], self.periods
            )
            terms, errors = data[..., :-1], _tamed(data[..., -1:])
            gram = np.swapaxes(terms, 1, 2) @ terms + np.diag(1 / spread[free])
            coefs[:, free] += np.linalg.solve(gram, np.swapaxes(terms, 1, 2) @ errors)[..., 0]
        return coefs if multiplies else coefs * unit


def _spans(offsets: Array, series: slice, most: int) -> Iterator[tuple[Array, Array]]:
    """Yield the rows of these series in parts, with each one's series counted from the first."""
    first, stop = offsets[series.start], offsets[series.stop]
    for part in row_slices(stop - first, most):
        rows = np.arange(first + part.start, first + part.stop)
        yield rows, offsets.searchsorted(rows, "right") - 1 - series.start


def _last_rows(
    rows: Panel, terms: Terms, starts: Array, stops: Array, length: int
) -> tuple[Array, Array]:
    """Return (series, row, term) terms and (series, row, column) values, NaN before a series."""
    places = stops[:, None] - np.arange(length, 0, -1)
    outside, places = places < starts[:, None], np.maximum(places, 0)
    x, y = terms.at(rows.exog, places, starts), rows.values[places]
    x[outside], y[outside] = np.nan, np.nan
    return x, y


def _mean(values: Array, axis: int | tuple[int, ...]) -> Array:
    counts = np.maximum((~np.isnan(values)).sum(axis=axis, keepdims=True), 1)
    return np.nansum(values / counts, axis=axis, keepdims=True)


def _linked(y: Array, multiplies: bool, unit: float) -> tuple[Array, Array]:
    """Return (series, row) values as the regression sees them, and each series' unit."""
    size = _mean(np.abs(y), axis=1)
    size = np.where(size > 0, size, 1)
    if not multiplies:
        size = size if np.isnan(unit) else np.full_like(size, unit)
        return y / size, size
    least = np.fmin.reduce(y, axis=1, keepdims=True)
    lifted = y / size + np.maximum(0.1 - least / size, 0)
    return np.log(np.where(least < 0, np.nan, lifted)), size


def _filtered(data: Array, carry: float, periods: list[int]) -> Array:
    """Return what is new in each row of (series, row, k) data, or zeros if any of it is missing."""
    data = data[:, 1:] - carry * data[:, :-1]
    n_series, n, k = data.shape
    times = np.broadcast_to(np.arange(n)[:, None], (n_series, n, 1))
    data = np.concatenate([data, times], axis=2)
    data[np.isnan(data).any(axis=2)] = np.nan
    data -= _mean(data, axis=1)
    for period in (p for p in periods if 3 * p <= n + 1):
        lead = -n % period
        cycles = np.pad(data, [(0, 0), (lead, 0), (0, 0)], constant_values=np.nan)
        cycles = cycles.reshape(n_series, -1, period, k + 1)
        enough = (~np.isnan(cycles[..., :1])).sum(axis=(1, 2), keepdims=True) + 1 >= 3 * period
        cycles -= _mean(cycles, axis=1) * enough
        data = cycles.reshape(n_series, -1, k + 1)[:, lead:]
    data = np.nan_to_num(data)
    data, line = data[..., :k], data[..., k:]
    squares = np.maximum(np.square(line).sum(axis=1, keepdims=True), 1e-9)
    return data - line * ((line * data).sum(axis=1, keepdims=True) / squares)


def _usual(errors: Array) -> Array:
    """Return each series' usual error, which a few wild ones hardly move."""
    counts = np.maximum(np.count_nonzero(errors, axis=1, keepdims=True), 1)
    return 1.5 * np.square(np.sqrt(np.abs(errors)).sum(axis=1, keepdims=True) / counts) + 1e-9


def _tamed(errors: Array) -> Array:
    limit = 5 * _usual(errors)
    return np.clip(errors, -limit, limit)


class _Regression(NamedTuple):
    x: Array  # (series, row, term), filtered and weighted
    y: Array
    coef: Array
    misfit: float  # the mean log error of a series, in the units of its values

    @property
    def errors(self) -> Array:
        return self.y - self.x @ self.coef


def _regress(x: Array, target: Array, carry: float, periods: list[int]) -> _Regression:
    """Fit all terms, giving less weight to noisy series and then to wild rows."""
    data = _filtered(np.concatenate([x, target[..., None]], axis=2), carry, periods)
    weighted, errors = data, data[..., -1]
    for wild in (np.inf, 4, 4):
        usual = _usual(errors)
        weights = np.minimum(1, wild * usual / (np.abs(errors) + 1e-300)) / np.maximum(
            usual, 0.1 * np.median(usual)
        )
        weighted = data * (weights / weights.mean())[..., None]
        flat = weighted.reshape(-1, data.shape[2])
        gram = flat.T @ flat
        coef = np.linalg.solve(_damped(gram[:-1, :-1]), gram[:-1, -1])
        errors = data[..., -1] - data[..., :-1] @ coef
    return _Regression(
        weighted[..., :-1], weighted[..., -1], coef, float(np.log(_usual(errors)).mean())
    )


def _damped(gram: Array) -> Array:
    """Terms may repeat each other, or the season."""
    return gram + np.diag(1e-6 * gram.diagonal() + 1e-3)


def _fit_column(
    x: Array, y: Array, terms: Terms, periods: list[int]
) -> tuple[bool, float, Array, Array, float]:
    """Return the fields of `Effects` for one column of (series, row) values."""
    options = []
    for multiplies in (False, True)[: 1 + (not (y < 0).any())]:
        target, unit = _linked(y, multiplies, np.nan)
        # An error in logarithms is a share of the value, not of the unit.
        stretch = float(_mean(target, axis=1).mean()) * multiplies
        for carry in (0.0, 0.5, 0.8, 1.0):
            misfit = _regress(x, target, carry, periods).misfit + stretch
            options.append((misfit, multiplies, carry, target))
    _, multiplies, carry, target = min(options, key=lambda option: option[0])
    fit = _regress(x, target, carry, periods)
    flat = fit.x.reshape(-1, x.shape[2])
    gram, products = _damped(flat.T @ flat), flat.T @ fit.y.ravel()
    spare = np.count_nonzero(fit.y) * (
        1 - sum(p for p in periods if 3 * p <= y.shape[1]) / y.shape[1]
    )
    noise = np.square(fit.errors).sum() / max(spare - len(gram) - 2 * len(y), 1) + 1e-300
    coef = _significant(gram, products, noise, optional=(terms.lags > 0) | ~np.isnan(terms.bends))
    # Series differ as far as their own errors go with a term more than chance would have it.
    errors = _tamed(fit._replace(coef=coef).errors)
    scores, sizes = np.einsum("srk,sr->sk", fit.x, errors), np.square(fit.x).sum(axis=1)
    excess = (scores**2 / noise - sizes).sum(axis=0) / np.maximum((sizes**2).sum(axis=0), 1e-300)
    plain = (terms.lags == 0) & np.isnan(terms.bends)
    spread = np.where(plain & (len(y) > 1), np.maximum(excess, 0), 0)
    return multiplies, carry, coef, spread, float(unit[0, 0])


def _significant(gram: Array, products: Array, noise: float, optional: Array) -> Array:
    """Drop the optional terms that chance could explain, and shrink all by their uncertainty."""
    kept = np.arange(len(gram))
    while True:
        inverse = np.linalg.inv(gram[np.ix_(kept, kept)])
        coef = inverse @ products[kept]
        squares = np.where(optional[kept], coef**2 / (noise * inverse.diagonal()), np.inf)
        if squares.min() >= _LEAST_T**2:
            break
        kept = np.delete(kept, squares.argmin())
    # Each coefficient's prior variance is its own square, which needs no luck to be large.
    gram = gram[np.ix_(kept, kept)]
    for _ in range(3):
        coef = np.linalg.solve(gram + np.diag(noise / (coef**2 + 1e-12 * noise)), products[kept])
    out = np.zeros(len(products))
    out[kept] = coef
    return out
