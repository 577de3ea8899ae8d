"""Plain NumPy versions of the compiled routines that no other reference covers."""

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import softmax


def sharpness(scores, codes, weights):
    smoothing = scores.shape[1] / (weights.sum() + scores.shape[1])
    own = scores[np.arange(len(codes)), codes]
    wanted = (1 - smoothing) * own + smoothing * scores.mean(axis=1)

    def slope(factor):
        return weights @ ((softmax(factor * scores, axis=1) * scores).sum(axis=1) - wanted)

    if slope(0.1) >= 0:
        return 0.1
    return 100 if slope(100) <= 0 else brentq(slope, 0.1, 100)


def lattice_means(places, sums, counts, radius):
    weights = np.exp(-cdist(places, places, "sqeuclidean") / (2 * radius**2))
    return weights @ sums / (weights @ counts)[:, None]


def radial_widths(rule, centers, spread):
    k, distances = len(centers), cdist(centers, centers)
    spacings = np.array([np.sqrt(np.mean(np.sort(row[row > 0])[:2] ** 2)) for row in distances])
    if rule == "nearest":
        return spacings
    if rule == "dmax":
        return np.full(k, distances.max() / np.sqrt(2 * k))
    apart = spacings[spacings * k >= spread]
    usual = apart.mean() if 0 < 2 * len(apart) < k else np.median(spacings)
    return np.full(k, np.sqrt(2 * usual * spread))


def og_step(W, rate):
    lengths = np.linalg.norm(W, axis=0)
    M = W / lengths
    pull = M @ M.T @ M
    along = (M * pull).sum(axis=0)
    rates = 0.04 * lengths * np.minimum(1, 3 / along) ** 2 if rate is None else rate / lengths
    return W - 4 * rates * (pull - M * along)


def on_step(W, rate, step):
    return W - 4 * (rate or 0.07) * 0.9**step * (W @ W.T @ W - W)


def clipped_sums(centred, X, Y, weights, point, delta):
    """Return the pull, the squares and the share inside."""
    design = np.column_stack([np.ones(len(X)), (X - centred.feature_means) * centred.scale])
    residuals = Y - centred.target_means - design @ point
    clipped = residuals.clip(-delta, delta)
    inside = np.average(clipped == residuals, axis=0, weights=weights)
    return design.T @ (weights[:, None] * clipped), weights @ clipped**2, inside
