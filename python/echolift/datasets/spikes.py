"""Spike trains. Times are in ms, and a row counts the spikes of each channel."""

import math

import numpy as np

from .._utils.docstrings import USUAL, documented_like
from .._utils.params import check_int, check_real, make_rng
from .._utils.runtime import require_memory
from .._utils.typing import Array, Seed


@documented_like(USUAL)
def jittered_spikes(
    n_samples: int = 200,
    *,
    n_classes: int = 2,
    n_channels: int = 4,
    duration: int = 500,
    rate: float = 20.0,
    jitter: float = 4.0,
    random_state: Seed = None,
) -> tuple[Array, Array]:
    """Return noisy copies of one random spike train per class, and their labels.

    All channels of all samples have equally many spikes, so only the timing tells the classes
    apart. The seed also fixes the templates: split one call's result into training and test
    samples.

    Parameters
    ----------
    n_samples : int, default=200
        The number of spike trains.
    n_classes : int, default=2
        The number of templates, whose spikes are at uniformly random times.
    n_channels : int, default=4
        The number of channels.
    duration : int, default=500
        The length of a sample, in ms.
    rate : float, default=20.0
        The spikes per second on each channel.
    jitter : float, default=4.0
        The standard deviation, in ms, of the Gaussian shift of each spike. Shifts are reflected at
        the ends.

    Returns
    -------
    X : ndarray of shape (n_samples, duration, n_channels)
        The spike counts, with one row per ms.
    y : ndarray of shape (n_samples,)
        The class of each sample.
    """
    n_samples = check_int("n_samples", n_samples, at_least=1)
    n_classes = check_int("n_classes", n_classes, at_least=1)
    n_channels = check_int("n_channels", n_channels, at_least=1)
    duration = check_int("duration", duration, at_least=1)
    jitter = check_real("jitter", jitter, at_least=0, at_most=1e9)
    n_spikes = math.ceil(check_real("rate", rate, above=0, at_most=1e6) * duration / 1000)
    require_memory(
        8 * n_channels * (n_samples * (duration + 4 * n_spikes) + n_classes * n_spikes),
        f"n_samples={n_samples:,} of duration={duration:,}",
        "ask for fewer or shorter samples",
    )
    rng = make_rng(random_state)
    templates = rng.uniform(0, duration, (n_classes, n_spikes, n_channels))
    labels = rng.permutation(np.arange(n_samples) % n_classes)
    times = rng.normal(templates[labels], jitter) % (2 * duration)
    rows = np.minimum(duration - np.abs(times - duration), duration - 1).astype(np.intp)
    counts = np.zeros((n_samples, duration, n_channels))
    np.add.at(counts, (np.arange(n_samples)[:, None, None], rows, np.arange(n_channels)), 1)
    return counts, labels
