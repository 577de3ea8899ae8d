"""A detector's stream, with NumPy's vectors over the columns."""

import numpy as np


def share(x, ranges):
    return (x - ranges[..., 0]) / (ranges[..., 1] - ranges[..., 0])


def followed(mean, x, rows, ranges):
    return np.minimum(mean + (x - mean) / rows, ranges[..., 1] + np.ptp(ranges, axis=-1) / 4)


def scores(detector, X):
    known, network = detector.detection_, detector.network_
    (centre, scale, graded), (level, lowest, highest) = known.units.T, known.levels.T
    errors, briefs, longs, quiets = known.ranges.swapaxes(0, 1)
    (d, period), limit, reservoir = known.season.shape, errors[:, 1], network.reservoir_
    state, leak = network.state_, np.asarray(reservoir.leak_rate)
    brief, long, activity = briefs[:, 0], longs[:, 0], np.exp(-quiets[:, 0])
    quiet, slope, predicted, latest, recent, surprised = np.zeros((6, d))
    doubt, costs, long_novel = np.full(d, 1e6), np.zeros(period), known.novelty[1, 0]
    threshold, blind, age, lasted, counted, offset, disturbed, found = 1, 128, 0, 0, 0, 0, False, []
    context, was_far = 0, np.zeros(d, bool)
    for tick, reading in enumerate(X, known.first_phase):
        with np.errstate(over="ignore"):
            x = ((reading - centre) / scale).clip(-1e9, 1e9)
        if not disturbed or age < period:
            usable = np.abs(x - level) < 8
            misses = (x - level)[usable, None] - np.roll(known.season[usable], -tick, axis=1)
            costs = (costs + (misses**2).sum(axis=0)) * (1 - 1 / (4 * period + 64))
            offset = costs.argmin() if costs.min() < costs[offset] else offset
        left = x - level - known.season[:, (tick + offset) % period]
        there, far = ~np.isnan(x), np.abs(left) >= 8
        miss, change = np.abs(np.arcsinh(left) - predicted), np.abs(x - latest)
        error = np.where(there, miss / np.sqrt(1 + doubt * ~far), 0)
        taken = there & ~far & ((error <= 2 * limit) | (surprised > 0))
        seen = np.where(taken, np.arcsinh(left), predicted.clip(-1, 1))
        held, jumped = np.minimum(error, limit), np.where(change < 8, left, recent)
        news = (
            error > 2 * limit,
            followed(brief, held, 8, briefs),
            followed(long, held, 64, longs),
            active := activity + (np.min([miss, change, limit], axis=0) - activity) / 16,
            -np.log(active + 1e-12),
            np.where(np.abs(left - recent) < 8, recent + (left - recent) / 64, jumped),
            x,
        )
        olds = surprised, brief, long, activity, quiet, recent, latest
        surprised, brief, long, activity, quiet, recent, latest = np.where(there, news, olds)
        doubt = np.where(taken, doubt / 4, np.minimum(doubt + 1, 1e6))
        blind = np.clip(blind + (2 if (far | ~there).any() else -1), 0, 128)

        drive = reservoir.weights_ @ state + reservoir.input_weights_ @ seen + reservoir.bias_
        state = (1 - leak) * state + leak * np.tanh(drive)
        outputs = network.readout_.coef_ @ np.r_[state, seen] + network.readout_.intercept_
        predicted, novel = outputs[:d], np.log((outputs[d:] ** 2).sum())
        sudden, still = (error / limit).max() / threshold, share(quiet, quiets).clip(0)
        evidence = [sudden, *share(brief, briefs), *share(long, longs), *np.sqrt(still)]
        if blind < 8:
            long_novel = followed(long_novel, min(novel, known.novelty[0, 1]), 64, known.novelty[1])
            evidence += [share(novel, known.novelty[0]), share(long_novel, known.novelty[1])]
        alarm, disturbed = max(evidence) > 1, max(sudden / 2, still.max()) > 1
        worst, novelty = (
            (error * graded / limit).max() / threshold,
            np.exp(novel - known.novelty[0, 1]),
        )
        strangeness = min(worst, 4) ** 2 + np.clip(still.max() - 0.5, 0, 2.5) ** 2 / 8 + 0.1
        strangeness *= min(novelty, 0.3) if age < 64 else novelty
        context += (strangeness + 30 * (far & was_far).any() - context) / 64
        was_far = np.where(there, far, was_far)
        found.append(
            1 + np.log(1.001 + context * max(worst, 1)) if alarm else context / (1 + context)
        )
        if lasted < 32 and sudden < 4:
            counted += alarm + known.rate
            step = max(1 / (2 * known.known_alarms + counted + 8), 0.01)
            threshold *= np.exp(step * (alarm - known.rate))

        lasted, left = max(lasted + (2 if alarm else -1), 0), np.where(taken, left, 0)
        lasted = 64 if still.max() > 1 else lasted
        accepted = np.full(d, lasted >= 1000)
        young = (age < 128) & (level >= lowest) & (level <= highest)
        steeper = slope * (1 - 1 / 500) if alarm else slope + left / (4 * 128**2)
        most = np.inf if not alarm else briefs[:, 0] * (not disturbed)
        drifted = level + left.clip(-most, most) / 128 + steeper
        first = (level + left / (age + 2)).clip(lowest, highest)
        level = np.select([accepted, young], [level + recent, first], drifted)
        slope = np.select([accepted, young], [0, slope], steeper)
        recent, doubt = recent * ~accepted, np.where(accepted, 1e6, doubt)
        brief, long = np.where(accepted, [briefs[:, 0], longs[:, 0]], [brief, long])
        age += 1
        if lasted >= 1000:
            lasted, blind, age, costs, long_novel = 0, 128, 0, 0 * costs, known.novelty[1, 0]
    return np.array(found)
