"""The terms of the inputs' effects, and the tests of their regression, in NumPy."""

import numpy as np

from .gate_filters import leaky_means
from .holdout import ratio, shrunk


def describe(column):
    """An input's usual value and its scale, and whether it is an event and has a logarithm."""
    known = column[~np.isnan(column)]
    distinct, counts = np.unique(known, return_counts=True)
    if len(distinct) == 1 and len(known) < len(column):
        return 0.0, abs(distinct[0]) or np.inf, True, False
    if len(distinct) < 2:
        return distinct.sum(), np.inf, True, False
    is_event = len(distinct) == 2 or 2 * counts.max() > len(known)
    usual = distinct[counts.argmax()] if is_event else known.mean()
    scale = np.sqrt(np.square(known[known != usual] - usual).mean())
    return usual, scale, is_event, len(distinct) > 2 and distinct[0] > 0


def signals_at(signals, exog, known):
    """The signals of one series."""
    exog = np.where(signals.is_outlying(exog) & known[:, None], np.nan, exog)
    means = np.ma.masked_invalid(exog[known]).mean(axis=0).filled(np.nan)
    means = np.where(signals.is_event | np.isnan(means), signals.usual, means)
    exog = np.where(np.isnan(exog), means, exog)
    centres = (means if signals.per_series else signals.usual)[signals.logged]
    logs = np.log(exog[:, signals.logged] / centres).clip(-signals.log_reach, signals.log_reach)
    own = ((exog - signals.usual) / signals.scale).clip(-signals.reach, signals.reach)
    lags = [own[np.maximum(np.arange(len(own)) - lag, 0)] for lag in (1, 2)]
    memories = [leaky_means(own, 1 / rows) for rows in (6, 36)]
    logs = (logs / signals.log_scale).clip(-signals.reach, signals.reach)
    return np.hstack([own, logs, *lags, *memories])


def row_seasons(day, target, known):
    """The period, the season and the quiet of one series, whose seasons are a day and a week."""
    period = 7 * day if known.sum() >= 28 * day else day if known.sum() >= 1.9 * day else 1
    used, phases = known & ~np.isnan(target), np.arange(len(target)) % period
    centred = target[used] - target[used].sum() / max(used.sum(), 1)
    counts = np.maximum(np.bincount(phases[used], minlength=period), 1)
    season = np.bincount(phases[used], centred, period) / counts
    if period < 7 * day:
        return period, season[phases], 0 * phases
    return period, season[phases], season.reshape(7, day).min(axis=0)[phases % day] - season[phases]


def series_mean(rows, values):
    sums, counts = (np.bincount(rows.series, rows.weights * own) for own in (values, 1))
    return (sums / np.maximum(counts, 1e-9))[rows.series]


def robust_weights(rows, errors, huber):
    sizes = 1.5 * np.square(series_mean(rows, np.sqrt(np.abs(errors))))
    sizes = np.maximum(sizes, 0.3 * np.median(sizes[rows.weights > 0]) + 1e-9)
    weights = rows.weights / sizes**2 / np.maximum(np.abs(errors) / sizes / huber, 1)
    return weights, np.average(np.log(sizes), weights=rows.weights)


def slope(rows, effects, errors):
    weighted = rows.weights * effects
    groups = np.column_stack([rows.series, rows.stretches])
    return ratio(groups, weighted * errors, weighted * effects)


def proven_share(rows, effects, errors):
    left, linked = errors - effects, rows.weights * np.roll(rows.weights > 0, 1)
    before = linked * np.roll(left, 1)
    repeated = np.clip(before @ left / (before @ np.roll(left, 1) + 1e-300), 0, 1)
    news = (own - repeated * np.roll(own, 1) for own in (effects, errors))
    tests = slope(rows, effects, errors), slope(rows._replace(weights=linked), *news)
    proven = all(size > 2.5 * error for size, error in tests)
    return min(shrunk(*tests[0], 0.5), 1) if proven else 0


def moved_in_time(rows, errors):
    shares, parts = np.linspace(0.1, 0.9, 24), []
    for k in np.unique(rows.series):
        own = errors[rows.series == k]
        parts.append(np.column_stack([np.roll(own, -int(share * len(own))) for share in shares]))
    return np.vstack(parts)


def clipped(rows):
    sizes = 1.25 * series_mean(rows, np.abs(rows.targets)) + 1e-9
    return rows.weights / sizes**2, rows.targets.clip(-6 * sizes, 6 * sizes)


def departures(rows, variances):
    own = np.zeros((rows.series[-1] + 1, len(variances)))
    for j in np.tile(np.flatnonzero(variances), 3):
        (weights, errors), term = clipped(rows), rows.features[:, j]
        pulls, squares = (np.bincount(rows.series, weights * term * x) for x in (errors, term))
        change = (pulls - own[:, j] / variances[j]) / (squares + 1 / variances[j])
        own[:, j] += change
        rows = rows._replace(targets=rows.targets - change[rows.series] * term)
    return own


def variances_between_series(rows):
    weights, errors = clipped(rows)

    def sums(values):
        starts = np.flatnonzero(np.diff(rows.series, prepend=-1))
        return np.add.reduceat(weights[:, None] * rows.features * values, starts)

    squares, pulls = sums(rows.features), sums(errors[:, None])
    chance = np.mean([sums(own[:, None]) ** 2 for own in moved_in_time(rows, errors).T], axis=0)
    influence = 1 / np.maximum(squares, squares.mean(axis=0) + 1e-9) ** 2

    def total(values):
        return (influence * values).sum(axis=0) + 1e-300

    excess, noise = total(pulls**2 - chance), np.maximum(total(chance) / total(squares), 1)
    clear = excess > 2.5 * np.sqrt(2 * total(influence * chance**2))
    variances, effects = clear * excess / total(squares**2) / noise, np.zeros_like(rows.features)
    for fold in range(4):
        held = rows.stretches % 4 == fold
        own = departures(rows._replace(weights=rows.weights * ~held), variances)
        effects[held] = (own[rows.series] * rows.features)[held]
    robust = rows._replace(weights=weights)
    return variances * [proven_share(robust, own, errors) > 0 for own in effects.T]
