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
    (spread, most_variance), origin, next_origin = known.noise.T, centre, centre
    fresh = np.array([briefs[:, 0], longs[:, 0], np.exp(-quiets[:, 0]), np.zeros(d), np.zeros(d)])
    brief, long, activity, readings, lasted = fresh
    quiet, slope, predicted, latest, recent, surprised, unchanged, missing = np.zeros((8, d))
    variance, costs, long_novel = np.full(d, 1e6), np.zeros(period), known.novelty[1, 0]
    threshold, blind, age, counted, offset, context, novel, found = 1, 128, 0, 0, 0, 0, 0, []
    (was_far, disturbed), seen = np.zeros((2, d), bool), np.zeros(d)
    for tick, reading in enumerate(X, known.first_phase):
        with np.errstate(over="ignore"):
            x, from_next = ((reading - [origin, next_origin]) / scale).clip(-1e9, 1e9)
        usable = (np.abs(x - level) < 8) & (~disturbed | (readings < period))
        if usable.any():
            misses = (x - level)[usable, None] - np.roll(known.season[usable], -tick, axis=1)
            costs = costs + spread[usable] ** -2 @ misses**2
            costs = (costs - costs[offset]) * (1 - 1 / (4 * period + 64))
            offset = costs.argmin() if costs.min() < 0 else offset
        expected, there = level + known.season[:, (tick + offset) % period], ~np.isnan(x)
        kept = brief, long, activity, readings, lasted
        brief, long, activity, readings, lasted = np.where(there & (missing >= 128), fresh, kept)
        left, beyond = x - expected, from_next - expected - recent
        far, miss, change = np.abs(left) >= 8, np.abs(np.arcsinh(left) - predicted), abs(x - latest)
        misled = (novel > known.novelty[0, 1]) & ((lasted < kept[-1].max()) | (age < 128))
        alone = np.abs(np.arcsinh(left) - np.sqrt(1 - 2 / (1 + most_variance)) * seen)
        error = np.where(misled, np.minimum(miss, alone), miss)
        error = np.where(there, error / np.sqrt(1 + variance * ~far), 0)
        taken = there & ~far & ((error <= 2 * limit) | (surprised > 0))
        seen = np.where(taken, np.arcsinh(left), predicted.clip(-1, 1))
        held, near = np.minimum(error, limit), np.abs(beyond) < 8
        jumped = there & ~near & (change < 8) & (np.abs(x) < 1e9)
        next_origin = np.where(jumped, reading, next_origin)
        recent = np.select([near, jumped], [recent + beyond / 64, -expected], recent)
        news = (
            error > 2 * limit,
            followed(brief, held, 8, briefs),
            followed(long, held, 64, longs),
            active := activity + (np.min([miss, change, limit], axis=0) - activity) / 16,
            -np.log(active + 1e-12),
            (unchanged + 1) * (change == 0),
            x,
        )
        olds = surprised, brief, long, activity, quiet, unchanged, latest
        surprised, brief, long, activity, quiet, unchanged, latest = np.where(there, news, olds)
        grown = np.clip(most_variance, variance, variance + 1)
        variance, missing = np.where(taken, variance / 4, grown), (missing + 1) * ~there
        upset = (far | ~there | (error > 2 * limit)).any()
        recovery = 0.5 if novel > known.novelty[0, 1] else 1
        blind = np.clip(blind + (2 if upset else -recovery), 0, 128)

        drive = reservoir.weights_ @ state + reservoir.input_weights_ @ seen + reservoir.bias_
        state = (1 - leak) * state + leak * np.tanh(drive)
        outputs = network.readout_.coef_ @ np.r_[state, seen] + network.readout_.intercept_
        predicted, novel = outputs[:d], np.log((outputs[d:] ** 2).sum())
        sudden, still = error / limit / threshold, share(quiet, quiets).clip(0) * there
        evidence = [sudden, share(brief, briefs), share(long, longs), np.sqrt(still)]
        blamed, is_novel = there & (np.max(evidence, axis=0) > 1), False
        if blind < 8:
            long_novel = followed(long_novel, min(novel, known.novelty[0, 1]), 64, known.novelty[1])
            is_novel = novel > known.novelty[0, 1] or long_novel > known.novelty[1, 1]
        else:
            long_novel += (known.novelty[1, 0] - long_novel) / 16
        alarm = blamed.any() or (is_novel and there.any())
        disturbed = np.where(there, (sudden > 2) | (still > 1), disturbed)
        worst, novelty = (sudden * graded).max(), np.exp(novel - known.novelty[0, 1])
        strangeness = min(worst, 4) ** 2 + np.clip(still.max() - 0.5, 0, 2.5) ** 2 / 8 + 0.1
        strangeness *= min(novelty, 0.3) if age < 64 else novelty
        strangeness += 30 * (far & was_far).any()
        context += (strangeness - context) / 64
        was_far, age = np.where(there, far, was_far), age + 1
        credit = np.maximum(np.max(evidence, axis=0) - 1, lasted / 16)
        credit = credit.max(where=blamed if blamed.any() else there, initial=0)
        support = 4 * strangeness * min(credit, 1)
        loudness = 1.001 + max(worst, 1) * min(context, support) + max(worst - 2, 0)
        found.append(1 + np.log(loudness) if alarm else context / (1 + context))
        if there.any() and ((lasted < 32) & (surprised == 0))[there].all():
            counted += alarm + known.rate
            step = max(1 / (2 * known.known_alarms + counted + 8), 0.01)
            threshold = np.clip(threshold * np.exp(step * (alarm - known.rate)), 0.625, 1.6)

        involved, left = blamed if blamed.any() else np.full(d, alarm), np.where(taken, left, 0)
        stuck = (still > 1) | (far & (unchanged >= 250))
        lasted = np.select([~there, stuck, involved], [lasted, 64, lasted + 2], lasted - 1).clip(0)
        accepted = lasted >= 1000
        young = (readings < 128) & (origin == centre) & (level >= lowest) & (level <= highest)
        steeper = np.where(involved, slope * (1 - 1 / 500), slope + left / (4 * 128**2))
        most = np.where(involved, briefs[:, 0] * ~disturbed, np.inf)
        drifted = level + left.clip(-most, most) / 128 + steeper
        first = (level + left / (readings + 2)).clip(lowest, highest)
        level = np.select([~there, accepted, young], [level, level + recent, first], drifted)
        slope = np.select([~there, accepted, young], [slope, 0, slope], steeper)
        latest = latest - accepted * (next_origin - origin) / scale
        origin, recent = np.where(accepted, next_origin, origin), recent * ~accepted
        variance, kept = (
            np.where(accepted, 1e6, variance),
            (brief, long, activity, readings + there, lasted),
        )
        brief, long, activity, readings, lasted = np.where(accepted, fresh, kept)
        if accepted.any():
            blind, age, costs = 128, 0, np.minimum(costs, 64)
    return np.array(found)
