"""Trains the prior. To replace the shipped one, run this module with the path of `prior.npz`."""

from __future__ import annotations

import argparse

import numpy as np

from ...._utils.atomic import atomic_write
from ...._utils.typing import Array
from ..intervals import ErrorShape
from .prior import INTERMITTENT, KINDS, KNOTS, Lift, Prior
from .readouts import HeldRows, huber_threshold
from .synthetic import synthetic_series
from .windows import Origins, describe

_ALPHA = 300.0


def synthetic_windows(n_series: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Return the inputs, the targets at the knots and the kind of one window per series."""
    parts = []
    for values, periods, origin, lengths in synthetic_series(n_series, rng):
        ends = np.arange(len(values)) * values.shape[1] + origin
        for half, logs in enumerate((False, True)):
            origins = Origins(ends - lengths, ends).pick(slice(half, None, 2))
            inputs, _, frames = describe(values.ravel(), origins, periods, KNOTS, logs=logs)
            targets = frames.apply(values[half::2, origin + KNOTS - 1])
            varies = frames.scale[:, 0] > 0
            parts.append((inputs[varies], targets[varies], frames.intermittent[varies, 0]))
    inputs, targets, kinds = map(np.concatenate, zip(*parts, strict=True))
    return inputs, targets, kinds


def train_readout(features: Array, targets: Array, kind: int) -> tuple[Array, ErrorShape]:
    """Return the weights for the forecasts and the log sizes of their errors, and their shape."""
    rows, threshold = HeldRows(features, targets), huber_threshold(targets, kind)
    path = rows.clipped(4 * threshold).path()
    means = path.solve_huber(rows.blocks(), _ALPHA, threshold, n_passes=25).weights
    errors = targets - features @ means.astype(np.float32)
    sizes = np.abs(errors)
    if kind == INTERMITTENT:  # One error says little: it is either the level or a lump.
        sizes = np.sqrt(np.square(errors).mean(axis=1, keepdims=True)) + 0 * sizes
    logs = HeldRows(features, np.log(sizes + 0.02 * np.median(sizes, axis=0) + 1e-9))
    start = np.zeros_like(means), np.zeros(len(KNOTS))
    log_sizes = path.solve_huber(logs.blocks(), _ALPHA / 3, 1.0, start=start).weights
    scaled = errors / np.exp(features @ log_sizes.astype(np.float32))
    # The first knots are consecutive steps, which the persistence needs; the rest add the tails.
    near = ErrorShape.normal().updated(scaled[:, :4], np.inf, 0)
    whole = ErrorShape.normal().updated(scaled[:, KNOTS <= 24], np.inf, 0)
    return np.hstack([means, log_sizes]), ErrorShape(whole.quantiles, near.persistence)


def train_prior(n_series: int = 400_000, n_units: int = 320, seed: int = 0) -> Prior:
    """Return a prior that has learnt about this many synthetic series."""
    for_units, for_series = np.random.default_rng(seed).spawn(2)
    lift = Lift.draw(n_units, for_units)
    inputs, targets, kinds = synthetic_windows(n_series, for_series)
    weights, shapes = zip(
        *(
            train_readout(
                lift(inputs[kinds == kind]).astype(np.float32), targets[kinds == kind], kind
            )
            for kind in KINDS
        ),
        strict=True,
    )
    return Prior(lift, np.array(weights), list(shapes))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the .npz file to write")
    with atomic_write(parser.parse_args().path) as file:
        train_prior().write(file)
