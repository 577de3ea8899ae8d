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


def penalised(X, y, penalties, weights=None, fit_intercept=True, prior=0.0):
    """Return (n_features, n_targets) weights and the intercepts, for one penalty per column."""
    weights = np.ones(len(X)) if weights is None else weights
    Z = np.column_stack([X, np.ones(len(X))]) if fit_intercept else X
    root, rest = np.sqrt(weights)[:, None], np.sqrt(penalties)[:, None]
    A = np.vstack([root * Z, rest * np.eye(X.shape[1], Z.shape[1])])
    b = np.vstack([root * y, rest * prior * np.ones(y.shape[1])])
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


def huber_objective(X, y, w, c, penalties, delta, weights, prior=0.0):
    size = np.abs(y - X @ w - c)
    loss = np.where(size <= delta, size**2, 2 * delta * size - delta**2)
    return weights @ loss + penalties @ (w - prior) ** 2


def huber(X, y, penalties, delta, weights, fit_intercept=True, prior=0.0):
    """Minimise `huber_objective` by reweighted least squares, one target at a time."""
    W, c = penalised(X, y, penalties, weights, fit_intercept, prior)
    prior, delta = np.broadcast_to(prior, W.shape), np.broadcast_to(delta, c.shape)
    for j in range(y.shape[1]):
        for _ in range(2000):
            trust = delta[j] / np.maximum(np.abs(y[:, j] - X @ W[:, j] - c[j]), delta[j])
            w, b = penalised(X, y[:, [j]], penalties, weights * trust, fit_intercept, prior[:, [j]])
            change = np.abs(w[:, 0] - W[:, j]).max()
            W[:, j], c[j] = w[:, 0], b[0]
            if change < 1e-11:
                break
    return W, c
