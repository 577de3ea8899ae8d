"""Plain versions of the forecaster's compiled loops."""

import numpy as np


def fill_gaps(values, first, season):
    out = values.copy()
    for i in range(first, len(out)):
        guess = out[i - 1]
        if season:
            guess = out[i - season] + 0.9 * (out[i - 1] - out[i - 1 - season])
        out[i] = np.where(np.isnan(out[i]), guess, out[i])
    return out


def forecast(reservoir, windows, past, exog, state, weights, intercept, horizon):
    """`exog` has a row for each row of `past`, and then one for each step."""
    lags, level_rows, exog_lags, span = windows
    W = reservoir.weights_
    rows, leak = list(past), reservoir.leak_rate

    def level(i):
        return np.mean(rows[i - level_rows : i], axis=0) if level_rows else 0

    for i in range(len(past), len(past) + horizon):
        u = np.r_[rows[i - 1] - level(i - 1), exog[i]]
        drive = W @ state + reservoir.input_weights_ @ u + reservoir.bias_
        state = (1 - leak) * state + leak * np.tanh(drive)
        if i == len(rows):
            inputs = exog[np.minimum(np.arange(i - exog_lags, i + span), len(exog) - 1)]
            recent = np.array(rows)[i - lags : i] - level(i)
            out = weights @ np.r_[state, recent.ravel(), inputs.ravel()] + intercept
            rows += list(out.reshape(span, -1) + level(i))
    return np.array(rows[len(past) : len(past) + horizon])


def filtered(values, explained, season, limit, relative):
    """Return each value's repaired form, gain, shift and place in a run of outliers."""
    gain, shift, raised, gap, run = 1.0, 0.0, 0.0, 0, []
    trail, accepted, last, out = [np.nan] * season, [np.nan, np.nan], np.nan, []
    for value, excused in zip(values, explained, strict=True):
        given = (value - shift) / gain
        with np.errstate(divide="ignore"):
            x = np.log(np.maximum(given, 0)) if relative else given
        before = trail[-season] if season else 0
        guesses = np.array([before + accepted[-1], before + accepted[-2], last])
        miss = np.nan if excused else abs(x - np.clip(x, guesses.min(), guesses.max())) / (1 + gap)
        side, allowed = np.sign(x - guesses[0]), max(limit, raised)
        if miss > allowed / (2 if side in run else 1):
            raised = 1.5 * allowed if -side in run or run == [side] * 2 else raised
            run = [*run, side] if side in run else [side]
            last, count = guesses[0], len(run)
            repaired = np.exp(last) if relative else last
            if count == 3:
                by_ratio = relative and given > 0 and shift == 0
                shift += 0 if by_ratio else gain * (given - repaired)
                gain, gap, run = gain * given / repaired if by_ratio else gain, 0, []
            trail.append(last)
            out.append([repaired, gain, shift, count])
            continue
        if np.isfinite(x):
            raised = np.fmax(1.5 * allowed if run else 0.98 * raised, 2 * miss)
            accepted.append(x - before)
            trail.append(x)
            last, gap, run = x, 0, []
        else:
            trail.append(before if np.isnan(guesses[0]) else guesses[0])
            gap += 1
        out.append([given, gain, shift, 0])
    return np.array(out)


def follow_line(values, n_fitted, slope, band, memory):
    """Return the line's offset and rate after each value."""
    mean, offset, rate, out = 0.0, 0.0, 0.0, []
    for i, value in enumerate(values):
        offset += rate
        if not np.isnan(value) and slope:
            lag = 0 if i < n_fitted else (value - mean) * (1 - 1 / memory)
            lag = np.clip(lag, *sorted([-1.25 * memory * slope, 2 * memory * slope]))
            mean, rate = value - lag, np.interp(lag / memory / slope, [-1, -0.2], [-slope, 0])
        elif not np.isnan(value):
            mean += (value - mean) / memory
            offset = mean * np.interp(abs(mean), [band, 2 * band], [0, 1])
        out.append([offset, rate])
    return np.array(out)


def scale(values, log, level_rows, season):
    """Return a column in the network's units, if its trend has not ended."""
    x = np.log(values) if log else values
    known, times = ~np.isnan(x), np.arange(len(x))
    if not level_rows:
        return (x - np.nanmean(x)) / np.nanstd(x)
    slope = np.polyfit(times[known], x[known], 1)[0]
    x = x - slope * np.corrcoef(times[known], x[known])[0, 1] ** 2 * times
    x -= np.nanmean(x)
    context = max(level_rows, season) + 1
    whole = fill_gaps(np.r_[np.full(context, x[known][0]), x][:, None], context, season)[:, 0]
    levels = [whole[t - level_rows : t].mean() for t in context + times]
    return x / np.sqrt(np.nanmean((x - levels) ** 2))


def track(values, exog, design):
    """Return, by row: the reservoir's inputs, the readout's other features and its targets, whether
    it is a training row, and the gap and the volatility before it."""
    context, span, known = design.context, design.span, ~np.isnan(values)

    def filled(x):
        first = x[(~np.isnan(x)).argmax(axis=0), np.arange(x.shape[1])]
        whole = np.vstack([np.tile(first, (context, 1)), x, np.zeros((span, x.shape[1]))])
        return fill_gaps(whole, context, design.season)

    y, u, short, out = filled(values), filled(exog), max(design.calm_rows // 8, 1), []

    def mean(i, count):
        return y[i - count : i].mean(axis=0) if count else 0

    def volatility(i):
        rows = range(i - design.calm_rows + short, i)
        return np.mean([np.abs(y[row] - mean(row, short)) for row in rows], axis=0)

    for t, i in enumerate(context + np.arange(len(values))):
        level = mean(i, design.level_rows)
        direct = y[i - design.lags : i] - level, u[i - design.exog_lags : i + span]
        inside = known.any(axis=1).argmax() + design.first_origin <= t <= len(values) - span
        gaps = np.vstack([known[:t][::-1], np.ones(values.shape[1], bool)]).argmax(axis=0)
        out.append(
            (
                np.r_[y[i - 1] - mean(i - 1, design.level_rows), u[i]],
                np.concatenate(direct, axis=None),
                (y[i : i + span] - level).ravel(),
                inside and known[t : t + span].mean() >= design.least_known,
                gaps,
                [volatility(i - gap)[j] for j, gap in enumerate(gaps)],
            )
        )
    return list(map(np.array, zip(*out, strict=True)))


def bounds(past, season, horizon, lower):
    """Return the (step, 2) least and greatest forecasts that these values allow."""
    out, known = np.tile([-np.inf, np.inf], (horizon, 1)), ~np.isnan(past)
    closed = {}
    for side in (0, 1) if lower else (1,):
        extreme = (np.max if side else np.min)(past[known]) if known.any() else np.nan
        at = past == extreme
        if (at[1:] & ~at[:-1] & known[:-1]).sum() < 10 or at[known].mean() < 0.02:
            continue
        out[:, side] = extreme
        for step in range(horizon):
            own = known & (np.arange(len(past)) % season == (len(past) + step) % season)
            if at[own].all() and at[known].mean() ** own.sum() < 1e-6:
                closed[step] = extreme
    for step, value in closed.items():
        out[step] = value
    return out


def plausible_range(values):
    """Return the limits beyond which a value is a mistake: far outside nearly all the others.

    The commonest value counts once, so that a rare promotion is not judged by the zeros around it.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 3 or counts.sum() < 20:
        return -np.inf, np.inf
    counts[counts.argmax()] = 1
    rest = distinct.repeat(counts)
    low, high = rest[[(cut := int(np.ceil(0.02 * len(rest)))), -1 - cut]].tolist()
    usual = float(np.median(values[~np.isnan(values)]))
    low, high = min(low, usual), max(high, usual)
    reach = 30 * (high - low) if high > low and len(rest) > 3 else np.inf
    return low - reach, high + reach
