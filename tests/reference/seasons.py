"""The evidence for a first season in one column, by plain least squares on every row."""

import numpy as np


def _quantile(values, level):
    return np.sort(values)[int(level * (len(values) - 1))]


def _changes(x):
    """Return each value's change since the last one, less the median change per row."""
    rows, changes = np.flatnonzero(~np.isnan(x)), np.zeros(len(x))
    steps, gaps = np.diff(x[rows]), np.diff(rows)
    changes[rows[1:]] = steps - _quantile(steps / gaps, 0.5) * gaps
    return np.where(np.abs(changes) > 1e-12 * np.abs(np.nan_to_num(x)), changes, 0)


def _regression(x):
    """Return the numbers of the rows that count, and their regressors followed by their level."""
    rows, changes = np.flatnonzero(~np.isnan(x)), _changes(x)
    if np.nanmin(x) > 0:
        ratios = _changes(np.log(x))
        if np.exp(np.nanmean(np.log(x))) * np.abs(ratios).sum() < np.abs(changes).sum():
            changes = ratios
    limits = 4 * np.diff(rows, prepend=-1)
    changes /= _quantile(np.abs(changes[changes != 0]), 0.75)
    changes[rows] = changes[rows].clip(-limits, limits)
    changes[rows] = (changes[rows] - changes[rows].mean()) / changes[rows].std()
    levels, rows = changes.cumsum() - changes[0], rows[1:][np.diff(rows) <= 4]

    last = np.r_[0, levels[:-1]]
    columns = [last, np.r_[0, last[:-1]]] if len(rows) >= 24 else [last]
    for memory in (4**k for k in range(1, 9) if 12 * 4**k <= len(rows)):
        means = [0.0]
        for t in range(1, len(x)):
            means.append(means[-1] + (last[t] - means[-1]) / min(t, memory))
        columns.append(means)
    return rows, np.column_stack([*columns, np.arange(len(x)), levels])[rows]


def _errors(table, profile):
    """Regress the last column on the others and the profile. Every value has 1% of noise."""
    table = table - profile @ np.linalg.lstsq(profile, table, rcond=None)[0]
    noisy = np.vstack([table, np.sqrt(1e-4 * len(table)) * np.eye(table.shape[1])])
    return (
        noisy[:, -1] - noisy[:, :-1] @ np.linalg.lstsq(noisy[:, :-1], noisy[:, -1], rcond=None)[0]
    )


def evidence(x, period):
    """Return the log Bayes factor of the best profile, less the price of having tried several."""
    rows, table = _regression(x)
    plain, freedom = _errors(table, np.ones((len(rows), 1))), len(rows) - table.shape[1]
    errors = plain[: len(rows)]
    kurtosis = max(np.mean(errors**4) / np.mean(errors**2) ** 2 - 3, 0)

    angles = 2 * np.pi * np.outer(rows, np.arange(1, 9)) / period
    profiles = [
        np.c_[np.ones(len(rows)), np.cos(angles[:, :k]), np.sin(angles[:, :k])]
        for k in (1, 2, 4, 8)
        if 4 * k <= period
    ]
    profiles.append(1.0 * (rows[:, None] % period == np.unique(rows % period)))
    factors = []
    for profile in profiles:
        terms = profile.shape[1] - 1
        explained = 1 - np.sum(_errors(table, profile) ** 2) / np.sum(plain**2)
        f_ratio = explained / terms / ((1 - explained) / (freedom - terms))
        g = max(f_ratio - 1, 3 * np.sqrt(2 / terms))
        factor = -(terms * np.log1p(g) + freedom * np.log1p(-explained * g / (1 + g))) / 2
        factors.append(factor / (1 + kurtosis * terms / freedom))
    return max(factors) - np.log(len(factors))
