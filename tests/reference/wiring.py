"""A reservoir's random matrices before W is scaled, drawn by NumPy."""

import numpy as np
from scipy import sparse


def weights(rng, distribution, shape):
    return rng.uniform(-1, 1, shape) if distribution == "uniform" else rng.normal(size=shape)


def columns(rng, distribution, n, scales, reached):
    drawn = weights(rng, distribution, (len(scales), n)).T * scales
    return drawn * rng.permuted(np.arange(n)[:, None] < np.full(len(scales), reached), axis=0)


def links(rng, distribution, n, bundle, total):
    rows = -(-n // bundle)
    counts, most = np.full(rows, total // rows), -(-total // rows)
    if total % rows:
        counts[rng.choice(rows, total % rows, replace=False)] += 1
    if most > n // 8:
        firsts = rng.permuted(np.tile(np.arange(n), (rows, 1)), axis=1)[:, :most]
    else:
        firsts = np.sort(rng.integers(n - most + 1, size=(rows, most)), axis=1) + np.arange(most)
        firsts = rng.permuted((firsts + rng.integers(n, size=(rows, 1))) % n, axis=1)
    owner, within = np.divmod(np.arange(n), bundle)
    used = np.arange(most) < counts[owner, None]
    sources = ((firsts[owner] + within[:, None]) % n)[used]
    values = weights(rng, distribution, len(sources))
    return sparse.csr_array((values, (used.nonzero()[0], sources)), shape=(n, n)).sorted_indices()
