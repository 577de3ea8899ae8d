"""Leaky means, and the whitening filter of the regression on inputs."""

import numpy as np


def leaky_means(values, rate):
    """Return the mean up to each row. It is a plain mean until a row would weigh under `rate`."""
    means, mean = [], 0.0
    for count, row in enumerate(values, 1):
        mean = mean + np.maximum(rate, 1 / count) * (row - mean)
        means.append(mean)
    return np.array(means)


def whiten(values, weights, period, level_rate, season_rate, carry, carry_rate):
    """Return one series' centred surprises under a level and a season, and their weights."""
    surprises, shares = np.zeros_like(values), np.zeros(len(values))
    level, latest, season, counts = 0.0, 0.0, {}, np.zeros(period)
    earlier = [np.zeros(values.shape[1])] * 8  # The mean surprise starts as that of eight zeros.
    for t in np.flatnonzero(weights > 0):
        phase = t % period
        counts[phase] += 1
        if phase not in season:
            season[phase] = values[t] - level
            continue
        surprise = values[t] - level - season[phase]
        earlier.append(surprise - carry * latest)
        surprises[t] = earlier[-1] - np.mean(earlier[:-1], axis=0)
        shares[t] = 1 - 1 / counts[phase]
        rate = max(season_rate if period > 1 else 0, 1 / counts[phase])
        level = level + level_rate * surprise
        season[phase] = season[phase] + rate * (1 - level_rate) * surprise
        latest = latest + carry_rate * (surprise - latest)
    return surprises, weights * shares
