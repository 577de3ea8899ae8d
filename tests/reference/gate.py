"""The gate's layers, the mixing of its candidates, and the features of its correction."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from .gate_facts import knot_facts, step_facts
from .gate_origin import KNOTS, Step, between
from .gate_states import EIGHTH, LAST, LATEST, QUARTER, SLOW


class Mixture(NamedTuple):
    """Distances from the origin's base, in units of its one-step error."""

    quantiles: np.ndarray
    mean: float
    width: float
    level: float
    season: float
    seasons: np.ndarray  # what each adds to the plain view
    views: tuple


def decide(layers, origin, step):
    """Return the last hidden layer and the outputs."""

    def layer(number, inputs):
        return np.r_[inputs, 1] @ layers[number]

    def code(knot):
        first = layer(0, knot_facts(origin, knot)).clip(0)
        return layer(2, first + layer(1, first).clip(0))

    codes = (1 - step.share) * code(step.knot) + step.share * code(step.next_knot)
    hidden = layer(4, (codes + layer(3, step_facts(origin, step))).clip(0)).clip(0)
    return hidden, layer(5, hidden).clip(-15, 15)


def _mix_view(origin, step, k, outputs):
    """Return the view's forecast, its seasons, and what it would be from each level alone."""
    view, (by_level, by_profile, by_drift, nudge) = origin.views[k], np.split(outputs, [8, 32, 43])
    by_level, by_drift = softmax(by_level), softmax(by_drift)[:-1]
    by_profile = softmax(by_profile.reshape(3, 8), axis=1)[:, :-1]
    seasons = (by_profile * step.profiles[k]).sum(axis=1)
    ahead = step.step + by_level @ origin.states.ages[-1]
    drift = 1.25 * by_drift @ (ahead * view.slopes / np.hypot(1, ahead / (3 * view.spans)))
    each = view.levels - np.tensordot(by_profile, view.season_levels) + seasons.sum() + drift
    return by_level @ each + np.tanh(nudge[0] / 2) * step.spreads[k], seasons, each


def _expanded(origin, z):
    """Return a compressed candidate as a plain one, and its slope over that at 0."""
    t = np.clip(origin.steepness * z, -20 if origin.is_log else -2, 5)
    ratio, slope = (np.exp(t), np.exp(t)) if origin.is_log else ((1 + t / 2) ** 2, 1 + t / 2)
    return origin.offset + origin.gain * (ratio - 1) / origin.steepness, slope


def mix(origin, step, outputs):
    first, second, shares, widths, by_level, of_mean, _ = np.split(
        outputs, [44, 88, 92, 100, 108, 110]
    )
    by_view, by_excess, by_cycle_excess, by_scale = expit(shares)
    plain, seasons, each = _mix_view(origin, step, 0, first)
    centre, other, level, scale = plain, plain, plain - seasons.sum(), step.spreads[0]
    if origin.is_compressed:
        z, other_seasons, _ = _mix_view(origin, step, 1, second)
        other, slope = _expanded(origin, z)
        centre += by_view * (other - plain)
        level += by_view * (_expanded(origin, z - other_seasons.sum())[0] - level)
        scale += by_scale * (step.spreads[1] * origin.gain * slope - scale)
    median = centre + by_excess * origin.excesses[-1] + by_cycle_excess * step.excess
    below, above = scale * np.minimum(np.exp(widths), 100).reshape(2, 4).cumsum(axis=1)
    quantiles = median + np.r_[-below[::-1], 0, above]
    lower, middle, upper = quantiles[[2, 4, 6]].clip(origin.low, origin.high)
    pull, skew = expit(of_mean)
    mean = middle + pull * (softmax(by_level) @ each - middle) + (skew - 0.5) * (upper - lower)
    return Mixture(quantiles, mean, upper - lower, level, centre - level, seasons, (plain, other))


def _features_of_origin(origin):
    states, end, means = origin.states, origin.n, []
    for _ in range(16):
        begin = max(end - max((origin.n - end) // 2, 1), 0)
        rows = states.adjusted[begin:end] - states.adjusted_levels[-1, QUARTER]
        means.append(rows.mean() / origin.unit if len(rows) else 0)
        end = begin
    levels = origin.views[0].season_levels[..., [LATEST, EIGHTH]]
    return np.r_[means, (levels[:, LAST] - levels[:, SLOW]).ravel()]


def correction_features(origin, step, mixture, hidden, horizon, extras):
    """`extras` are the twelve latest rows of one past input, newest first, and then others."""
    past, extras = np.r_[np.zeros(step.step - 1), extras[:12]][:12], extras[12:]
    states, view, median = origin.states, origin.views[0], mixture.quantiles[4]
    values, adjusted = (origin.relative(x + view.first) for x in (states.values, states.adjusted))
    season = step.profiles[0, 0, SLOW]
    shared = [mixture.views[1] - mixture.views[0], mixture.mean - median]
    shared += [view.levels - view.season_levels[0, SLOW] + season - median]
    for q, count in enumerate([7, 4, 2]):
        like = values[step.like[q][:count]] - median
        shared += [step.profiles[0, q] - mixture.seasons[q], like, np.zeros(count - len(like))]
    shared += [view.slopes * np.minimum(step.step, 3 * view.spans) / 2]
    near = step.target - np.arange(1, 13)
    shared += [adjusted[t] + season - median if 0 <= t < origin.n else 0 for t in near]

    # The features of the origin are shared out between the two knots around the step.
    knots = np.log(KNOTS[: between(horizon)[1] + 1])
    shares = [np.interp(np.log(step.step), knots, own) for own in np.eye(len(knots))]
    own = np.outer(shares, np.r_[1, _features_of_origin(origin) / step.spreads[0], extras])
    return np.r_[hidden, np.hstack(shared) / step.spreads[0], past, own.ravel()].clip(-8, 8)


def _within_reach(origin, step, mixture):
    low, high = origin.tally.low, origin.tally.high
    beyond = (high - low) * (0.5 + 3 * step.step / origin.n)
    limits = (np.array([low - beyond, high + beyond]) - origin.base) / origin.unit
    move = np.clip(mixture.quantiles[4], *limits) - mixture.quantiles[4]
    moved = {"quantiles": mixture.quantiles + move, "level": mixture.level + move}
    return mixture._replace(mean=np.clip(mixture.mean, *limits), **moved)


def forecast(layers, origin, ahead, horizon, extras, weights):
    """Return the nine quantiles, the mean, spread, level and season; and the features.

    `weights` are those of the correction, for ordinary and for intermittent series.
    """
    step, intermittent = Step(origin, ahead), origin.tally.intermittent
    hidden, outputs = decide(layers, origin, step)
    mixture = _within_reach(origin, step, mix(origin, step, outputs))
    features = correction_features(origin, step, mixture, hidden, horizon, extras)
    spread = step.spreads[0] if intermittent else min(step.spreads[0], mixture.width / 2)
    *own, limit = weights[int(intermittent)]
    correction = np.clip(own @ features, -limit, limit) * spread * min(1, horizon / ahead)
    median = mixture.quantiles[4]
    quantiles = median + max(1, ahead / KNOTS[-1]) ** 0.5 * (mixture.quantiles - median)
    quantiles += 0 if intermittent else correction
    row = (
        origin.unit
        * np.r_[quantiles, mixture.mean + correction, spread, mixture.level, mixture.season]
    )
    return row + origin.base * np.r_[np.ones(10), 0, 1, 0], features
