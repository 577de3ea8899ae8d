import numpy as np


def ridge(X, y, alpha, weights=None, fit_intercept=True):
    """Return (coef, intercept) by least squares on the rows stacked above sqrt(alpha) I."""
    weights = np.ones(len(X)) if weights is None else weights
    x_mean = np.average(X, axis=0, weights=weights) * fit_intercept
    y_mean = np.average(y, axis=0, weights=weights) * fit_intercept
    root = np.sqrt(weights)
    A = np.vstack([(X - x_mean) * root[:, None], np.sqrt(alpha) * np.eye(X.shape[1])])
    b = np.concatenate([((y - y_mean).T * root).T, np.zeros((X.shape[1], *y.shape[1:]))])
    coef = np.linalg.lstsq(A, b, rcond=1e-12)[0]
    return coef.T, y_mean - x_mean @ coef


def penalised(X, y, penalties, weights=None, fit_intercept=True):
    """Return (n_features, n_targets) weights and the intercepts, for one penalty per column."""
    weights = np.ones(len(X)) if weights is None else weights
    Z = np.column_stack([X, np.ones(len(X))]) if fit_intercept else X
    root, rest = np.sqrt(weights)[:, None], np.sqrt(penalties)[:, None]
    A = np.vstack([root * Z, rest * np.eye(X.shape[1], Z.shape[1])])
    b = np.vstack([root * y, np.zeros((X.shape[1], y.shape[1]))])
    solution = np.linalg.lstsq(A, b, rcond=None)[0]
    return solution[: X.shape[1]], solution[-1] * fit_intercept


def left_out_error(X, y, penalties, weights, fit_intercept=True):
    """Return the leave-one-out error as a share of each target's variance, by refitting."""
    misses = np.empty_like(y)
    for i in range(len(X)):
        others = np.arange(len(X)) != i
        w, c = penalised(X[others], y[others], penalties, weights[others], fit_intercept)
        misses[i] = X[i] @ w + c - y[i]
    centred = y - np.average(y, axis=0, weights=weights) * fit_intercept
    return np.mean(weights @ misses**2 / (weights @ centred**2))


def huber_objective(X, y, w, c, penalties, delta, weights):
    size = np.abs(y - X @ w - c)
    loss = np.where(size <= delta, size**2, 2 * delta * size - delta**2)
    return weights @ loss + penalties @ w**2


def huber(X, y, penalties, delta, weights, fit_intercept=True):
    """Minimise `huber_objective` by reweighted least squares, one target at a time."""
    W, c = penalised(X, y, penalties, weights, fit_intercept)
    delta = np.broadcast_to(delta, c.shape)
    for j in range(y.shape[1]):
        for _ in range(2000):
            trust = delta[j] / np.maximum(np.abs(y[:, j] - X @ W[:, j] - c[j]), delta[j])
            w, b = penalised(X, y[:, [j]], penalties, weights * trust, fit_intercept)
            change = np.abs(w[:, 0] - W[:, j]).max()
            W[:, j], c[j] = w[:, 0], b[0]
            if change < 1e-11:
                break
    return W, c


def time_parts(n_rows):
    """Return each row's part: 0 for the first 32, and then 1 and 2 in turn by growing blocks."""
    edges = [32]
    while edges[-1] < n_rows:
        edges.append(edges[-1] * 3 // 2)
    blocks = np.searchsorted(edges, np.arange(n_rows), side="right")
    return np.where(blocks == 0, 0, 2 - blocks % 2)


def scores_in_time(X, y, alphas, single, weights, factors, fit_intercept=True):
    """Return one target's scores by refitting, given `single`, which takes rows as independent."""
    parts, y = time_parts(len(X)), y[:, None]
    centred = [Z - np.average(Z, axis=0, weights=weights) * fit_intercept for Z in (X, y)]
    feature, variance = (np.average(Z**2, axis=0, weights=weights) for Z in centred)
    errors, gains = np.zeros((2, len(alphas)))
    for i, alpha in enumerate(alphas):
        for held in parts == 1, parts == 2:
            w, c = penalised(X[~held], y[~held], alpha * factors, weights[~held], fit_intercept)
            errors[i] += weights[held] @ (X[held] @ w + c - y[held])[:, 0] ** 2
            gains[i] += factors @ w[:, 0] ** 2 / 2 * np.mean(feature / factors) / variance[0]
    errors = np.maximum(errors / weights[parts > 0].sum() / variance[0], 1e-12)
    trust = np.minimum(errors, 1) ** (1 / 8)
    scores = errors**trust * single ** (1 - trust)
    steps = np.sum(np.diff(y[:, 0]) ** 2) / (2 * len(y)) / variance[0]
    return scores + 0.1 * max(min(scores.min(), 1) - 30 * steps, 0) ** 2 * gains
