"""What the hardware allows."""

from functools import cache

import numpy as np
from scipy.linalg.blas import dsyrk


@cache
def _rows(n_features: int) -> np.ndarray:
    return np.full((4000, n_features), 0.5).T


def syrk_alone(n_rows: int, n_features: int) -> None:
    """Accumulate the Gram matrix of ready-made rows, with SciPy's BLAS on its own threads."""
    block = _rows(n_features)
    gram = np.zeros((n_features, n_features), order="F")
    for start in range(0, n_rows, 4000):
        dsyrk(1.0, block[:, : n_rows - start], beta=1.0, c=gram, lower=True, overwrite_c=True)
