"""The decomposition and the summary of one window, written with whole arrays."""

import numpy as np


def quantile(values, share):
    return np.sort(values)[min(int(share * len(values)), len(values) - 1)]


def circular_mean(values, width):
    return np.mean([np.roll(values, k) for k in range(-(width // 2), width // 2 + 1)], axis=0)


def bridged(values, known):
    return np.interp(np.arange(len(values)), np.flatnonzero(known), values[known])


def season(x, known, p, steady, caution):
    """Return the pattern, whose first entry is for the row after the last."""
    n, times = len(x), np.arange(len(x))
    weights = np.convolve(np.ones(p), [1] if p % 2 else [0.5, 0.5]) / p
    inner = np.clip(times, p // 2, n - 1 - p // 2)
    slope = quantile(x[p:] - x[:-p], 0.5) / p
    d = x - np.convolve(x, weights, "valid")[inner - p // 2] - slope * (times - inner)
    if n >= 3 * p:
        count = 5 if n >= 5 * p else 3
        usual = np.empty(n)
        for t in times:
            cycles = d[t % p :: p]
            first = np.clip(t // p - count // 2, 0, len(cycles) - count)
            usual[t] = np.median(cycles[first : first + count])
        limit = 4 * quantile(np.abs(d - usual), 0.7)
        d = np.clip(d, usual - limit, usual + limit)

    rates = np.array([0.97, 0.85, 0.65, 0.35])[: 1 if steady else 4, None]
    sums, masses = np.zeros((2, len(rates), p))
    errors, scored = np.zeros((2, len(rates)))
    for row, seen in zip(*(np.pad(a, (-n % p, 0)).reshape(-1, p) for a in (d, known)), strict=True):
        counted = seen & (masses > 1.01)
        misses = np.abs(row - sums / np.maximum(masses, 1))
        errors, scored = 0.9 * errors + (misses * counted).sum(1), 0.9 * scored + counted.sum(1)
        sums, masses = np.where(seen, [rates * sums + row, rates * masses + 1], [sums, masses])
    mix = np.array([1, 1, 0.5, 0.15])[: len(rates)]
    if errors.min() > 0:
        mix = mix * np.exp(-min(0.3 * scored[-1], 40) * (errors / errors.min() - 1))
    mix /= mix.sum()
    rest = mix @ (sums / np.maximum(masses, 1))
    faded = rates ** (n / p)
    left = caution * mix @ ((1 - rates) * (1 + faded) / ((1 + rates) * (1 - faded)))[:, 0]

    pairs = known[p:] & known[:-p]
    rest, noise, pattern, width = rest - rest.mean(), (d[p:] - d[:-p]) * pairs, 0, 3
    while True:
        last = 3 * width > p or width > n - p
        smooth, smooth_noise = (0 * a if last else circular_mean(a, width) for a in (rest, noise))
        chance = np.sum((noise - smooth_noise) ** 2) * left * p / (2 * max(pairs.sum(), 1))
        signal = np.sum((rest - smooth) ** 2)
        pattern += (rest - smooth) * (1 - chance / signal if signal > chance else 0)
        if last:
            return pattern
        rest, noise, width = smooth, smooth_noise, 3 * width


def seasons(x, known, periods, caution, steps):
    """Return the seasons over the window and at the steps after it."""
    n = len(x)
    periods = [p for p in periods if n >= p + max(3, p // 4)]
    times, parts = np.r_[np.arange(-n, 0), steps - 1], {}
    order = [(p, p != periods[-1]) for p in periods] + [(p, False) for p in periods[-2::-1]]
    for p, steady in order:
        others = sum(part[:n] for q, part in parts.items() if q != p)
        parts[p] = season(x - others, known, p, steady, caution)[times % p]
    return np.split(sum(parts.values(), np.zeros(len(times))), [n])


def disturbances(a, known):
    """Return which rows are outliers, and by how much level shifts move each row."""
    n, steps = len(a), np.abs(np.diff(a))
    real = steps[known[1:] & known[:-1]]
    if len(real) < 7:
        return np.zeros(n, bool), 0
    typical = max(quantile(real, 0.7), 0.1 * real.mean())
    halves = np.minimum(np.minimum(np.arange(n), np.arange(n)[::-1]), 2)
    usual = np.array([np.median(a[t - k : t + k + 1]) for t, k in enumerate(halves)])
    usual[0] = np.median([a[0], usual[1], 3 * usual[1] - 2 * usual[2]])
    usual[-1] = np.median([a[-1], a[-2], np.median(a[-4:-1])])
    ends = np.minimum(n, np.maximum(np.arange(n) + 8, 16))
    sizes = np.maximum(typical, [quantile(steps[max(end - 17, 0) : end - 1], 0.6) for end in ends])
    jumps = np.r_[0, 0, np.diff(usual)[1:-1], 0]
    jumps *= np.abs(jumps) > (5 + 150 / n) * sizes
    jumps *= np.count_nonzero(jumps) <= 2 + n // 100
    return known & (np.abs(a - usual) > 4.5 * sizes), jumps.sum() - jumps.cumsum()


def decompose(x, periods, steps, lumpy=False):
    """Return the adjusted rows, and the seasons at the steps after them."""
    known, caution = ~np.isnan(x), 4 if lumpy else 1
    filled = bridged(x, known)
    within, ahead = seasons(filled, known, periods, caution, steps)
    outliers, shifts = (False, 0) if lumpy else disturbances(filled - within, known)
    if known.all() and not np.any(outliers) and not np.any(shifts):
        return filled - within, ahead
    known = known & ~np.asarray(outliers)
    filled = bridged(filled - within + shifts, known) + within
    within, ahead = seasons(filled, known, periods, caution, steps)
    return bridged(filled - within, known), ahead


def discounted(values, rate):
    return np.average(values, weights=rate ** np.arange(len(values))[::-1])


def summary(a):
    """Return the level, the scale, the signals and the facts of adjusted rows that vary."""
    n, changes, times = len(a), np.diff(a), np.arange(len(a))
    scale, drift = discounted(np.abs(changes), 0.98), changes.mean()
    recent = [discounted(changes, rate) for rate in (0.7, 0.88, 0.96)]
    recent_size, centred = discounted(np.abs(changes), 0.88), changes - drift
    alike = [centred[k:] @ centred[:-k] / (centred @ centred) * n / (n + 10) for k in (1, 2)]
    slope, start = np.polyfit(times, a, 1)
    misses = a - start - slope * times
    seen = misses[1:] @ misses[:-1] / (misses @ misses)
    kept = np.clip(seen + (2 + 4 * seen) / n, 0, 1)

    rates = np.array([2, 6, 12, 22, 36, 55, 78, 100, 10, 25, 25, 50, 50, 90, 90, 100]) / 100
    gains = np.array([0] * 8 + [3, 5, 40, 10, 100, 30, 200, 550]) / 1000
    levels, slopes, errors = np.full(16, a[0]), (gains > 0) * slope / 2, []
    for t in times[1:]:
        miss = a[t] - levels - slopes
        levels = levels + slopes + np.maximum(rates, 1 / (t + 1)) * miss
        slopes = (1 - gains / 4) * slopes + gains * miss
        errors.append(np.abs(miss))
    errors = np.array([discounted(column, 0.98) for column in np.transpose(errors)]) + scale / 1000
    halves = errors.reshape(2, 8)
    mix = np.exp(-0.3 * (0.98 ** times[:-1]).sum() * (halves / halves.min(1)[:, None] - 1))
    level, own_slope, rate, error = (
        np.average(values.reshape(2, 8), 1, mix) for values in (levels, slopes, rates, errors)
    )

    ends = np.array([1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 18, 24, 32, 48, 72, 108, 162, 256])
    back = np.pad(a[::-1], (0, 256), "edge")[:256]
    lags = np.array([part.mean() for part in np.split(back, ends[:-1])]) - level[0]
    trust = slope**2 / (slope**2 + (1.25 * error[1] * rate[1]) ** 2 / (n - 1))
    to_mean, to_line = a.mean() - level[0], start + slope * (n - 1) - level[0]
    spread, steady = np.sqrt(1 + misses.std() / scale), abs(recent[1]) / recent_size
    signals = np.r_[
        lags / np.sqrt(np.minimum(ends, n)),
        3 * np.array([drift, slope, slope * trust, own_slope[1]]),
        level[1] - level[0],
        3 * np.array(recent),
        [to_line / spread, to_mean / (1 + a.std() / scale)],
        [to_line * (1 - kept), to_line * (1 - kept**6) / spread, to_mean * (1 - trust) / spread],
        [3 * slope * (1 - kept), alike[0] * centred[-1], 3 * recent[0] * steady],
    ]
    facts = np.r_[
        [np.log(n / 40), 4 / np.sqrt(n) - 0.7],
        3 * np.array([*alike, rate[0] - 0.5, trust - 0.5, kept - 0.5]),
        [np.log(0.2 + misses.std() / scale), 2 * np.log(0.2 + recent_size / scale)],
        [3 * (steady - 0.3), 2 * np.log(0.2 + error[0] / scale)],
        3 * np.log(np.clip(error[0] / error[1], 0.5, 2)),
    ]
    return level[0], scale, signals / scale, facts
