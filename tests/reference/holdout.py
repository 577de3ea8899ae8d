"""Folds, clustered ratios and the calibration of intervals, in NumPy."""

import numpy as np
from scipy import special

SCORES = np.linspace(-2.75, 2.75, 23)
GATE_SCORES = special.ndtri([0.005, 0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975, 0.995])


def fold_cuts(values, earliest, latest):
    """The cuts of one series."""
    known = np.flatnonzero(~np.isnan(values).all(axis=1))
    known = known[known >= len(values) - (latest or len(values))]
    if not len(known):
        return np.full(4, len(values))
    first = max(0.6 * len(known), known.searchsorted(known[0] + earliest))
    return np.r_[known, known[-1] + 1][np.linspace(first, len(known), 4).astype(int)]


def groups_of(cuts, series, rows, horizon):
    """The (series, stretch) of each origin."""
    lengths = np.maximum(cuts[:, -1] - cuts[:, 0], 1)
    count = int(np.clip(np.median(lengths) // horizon, 3, 21))
    return np.column_stack([series, (rows - cuts[series, 0]) * count // lengths[series]])


def group_numbers(groups):
    return np.unique(groups, axis=0, return_inverse=True)[1].ravel()


def ratio(groups, above, below):
    if not (total := below.sum()) > 0:
        return 0.0, np.inf
    found, numbers, variances = above.sum() / total, group_numbers(groups), []
    for clusters in numbers, groups[:, 1]:
        shares = np.bincount(clusters, below) / total
        sums = np.bincount(clusters, above - found * below) / total
        variances.append(np.inf if shares.max() > 0.99 else np.square(sums / (1 - shares)).sum())
    widening = special.stdtrit(max(numbers.max(), 1), 0.95) / special.ndtri(0.95)
    return found, widening * np.sqrt(max(variances))


def shrunk(estimate, error, usual):
    variance = usual**2 + max(estimate**2 - 4 * error**2, 0)
    return estimate * variance / (variance + error**2)


def knots(steps):
    return np.rint(np.log(steps) / np.log(3)).astype(int)


def by_step(at_knots, steps):
    return np.interp(np.log(steps) / np.log(3), np.arange(len(at_knots)), at_knots)


def extrapolated(x, xs, ys, reach=1):
    """Interpolate, going on beyond each end with the slope of `reach` intervals."""
    below = np.minimum(x - xs[0], 0) * (ys[reach] - ys[0]) / (xs[reach] - xs[0])
    above = np.maximum(x - xs[-1], 0) * (ys[-1] - ys[-1 - reach]) / (xs[-1] - xs[-1 - reach])
    return np.interp(x, xs, ys) + below + above


def learnt_quantiles(quantiles, errors, n_independent, weight):
    levels = special.ndtr(SCORES)
    trust = 1 - weight / (n_independent * 2 * np.minimum(levels, 1 - levels) + weight)
    return np.sort(quantiles + trust * (np.nanquantile(errors, levels) - quantiles))


def persistence(errors):
    before, after = np.tanh(errors[:, :-1] / 2), np.tanh(errors[:, 1:] / 2)
    pairs = ~np.isnan(before + after)
    steps = np.nonzero(pairs)[1] + 1
    alike = np.mean((before * after)[pairs]) / np.mean((before**2 + after**2)[pairs] / 2)
    return np.clip(alike / np.sqrt(steps / (steps + 1)).mean(), 0, 1)


def calibrate_network(series, observed, forecasts, volatility, early, late, n_independent):
    to_late = np.divide(early, late, out=np.zeros_like(late), where=late > 0)[series, None]
    volatility = volatility[:, None] * to_late
    calm = 0.25 * volatility.mean()
    errors = (observed - forecasts) * to_late / (volatility + calm)
    known = ~np.isnan(errors) & (late > 0)[series, None]
    sums, counts = np.zeros((2, len(late), *errors.shape[1:]))
    np.add.at(sums, series, np.where(known, np.abs(errors), 0))
    np.add.at(counts, series, known)
    usual = sums.sum(axis=(0, 2), keepdims=True) / counts.sum(axis=(0, 2), keepdims=True)
    sizes = np.maximum.accumulate((sums + 10 * usual) / (counts + 10), axis=1) * (late > 0)[:, None]
    relative = np.divide(errors, sizes[series], out=np.full(errors.shape, np.nan), where=known)
    relative = relative.swapaxes(1, 2).reshape(-1, errors.shape[1])
    quantiles = learnt_quantiles(SCORES * np.sqrt(np.pi / 2), relative, n_independent, 20)
    carried = 0.5 + n_independent / (n_independent + 20) * (persistence(relative) - 0.5)
    typical, middle = sizes.mean(axis=(0, 2)), errors.shape[1] // 4
    growth = np.log(typical[-1] / typical[middle - 1]) / np.log(len(typical) / middle)
    return sizes.swapaxes(0, 1), quantiles, carried, calm, growth


def fit_quantile_scaling(groups, steps, quantiles, truth):
    """Each argument has an entry per value that is tested."""

    def scores_under(factors):
        medians = quantiles[:, 4]
        values = medians + (truth - medians) / factors
        pairs = zip(values, quantiles, strict=True)
        return np.array([extrapolated(value, own, GATE_SCORES) for value, own in pairs])

    roots = np.sqrt(np.abs(scores_under(1)).clip(1e-8, 30)) / 0.8222

    def log_size(chosen, usual, expected):
        size, error = ratio(groups[chosen], roots[chosen], np.ones(chosen.sum()))
        return expected + shrunk(2 * np.log(size) - expected, 2 * error / size, usual)

    overall, nearest = log_size(steps > 0, 0.15, 0), knots(steps)
    logs = [log_size(nearest == knot, 0.1, overall) for knot in range(nearest.max() + 1)]
    scores = scores_under(np.exp(by_step(logs, steps))).clip(-30, 30)
    scores[::2] -= 2 * np.median(scores)
    size, error = ratio(groups, roots, np.ones(len(roots)))
    shape = learnt_quantiles(SCORES, scores, (0.425 * size / max(error, 1e-3)) ** 2, 30)
    return logs, shape - shape[11]


def is_clearly_lower(errors, others, n_held, caution):
    gains, total = others - errors, others.sum()
    noise = np.sqrt(len(gains)) * gains.std(ddof=1) if len(gains) > 1 else 0
    chance = max(0.7 * noise, 10 / max(n_held, 1) * total)
    most = (1 - min(n_held / 500, 0.2)) * total
    return gains.sum() > np.clip(caution * chance, 0.003 * total, most) + 1e-22


def lag_options(cycles, horizon, most, n_rows):
    wanted = max(2 * horizon, 12)
    lengths = {12, wanted, 2 * wanted}
    if cycles:
        lengths = {n * period for period in cycles for n in (1, 2, 3)}
        lengths |= {cycles[0] * -(-n // cycles[0]) for n in (wanted, 2 * wanted)}
    kept = []
    for n in sorted({min(n, most) for n in lengths | {3}}, reverse=True):
        if not kept or n < 0.7 * kept[-1] or any(n in (p, 2 * p) for p in cycles):
            kept.append(n)
    wanted = min(max([wanted, *(p * (2 if 20 * p < n_rows else 1) for p in cycles)]), most)
    return sorted(kept, key=lambda n: abs(np.log(n / wanted)))
