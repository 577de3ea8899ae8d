"""Trains the prior. To replace the shipped one, run this module with the path of `prior.npz`."""

from __future__ import annotations

import argparse

import numpy as np

from ...._utils.atomic import atomic_write
from ...._utils.typing import Array
from ....readouts.ridge import RidgePath
from ..intervals import ErrorShape
from .prior import INTERMITTENT, KINDS, KNOTS, Lift, Prior
from .readouts import HeldRows, huber_threshold
from .synthetic import synthetic_series
from .windows import Origins, describe

_ALPHA = 300.0
_ANCHORS = 500  # of each kind


def synthetic_windows(n_series: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Return the inputs, the targets at the knots and the kind of one window per series."""
    parts = []
    for values, periods, origin, lengths in synthetic_series(n_series, rng):
        ends = np.arange(len(values)) * values.shape[1] + origin
        logs = np.arange(len(ends)) % 2 == 0
        origins = Origins(ends - lengths, ends)
        inputs, _, frames = describe(values.ravel(), origins, periods, KNOTS, logs=logs)
        targets, varies = frames.apply(values[:, origin + KNOTS - 1]), frames.scale[:, 0] > 0
        parts.append((inputs[varies], targets[varies], frames.intermittent[varies, 0]))
    inputs, targets, kinds = map(np.concatenate, zip(*parts, strict=True))
    return inputs, targets, kinds


def _log_sizes(path: RidgePath, features: Array, errors: Array) -> Array:
    """Return the weights that foretell the logarithms of the errors' sizes."""
    sizes = np.abs(errors)
    logs = HeldRows(features, np.log(sizes + 0.02 * np.median(sizes, axis=0) + 1e-9))
    start = np.zeros((features.shape[1], len(KNOTS))), np.zeros(len(KNOTS))
    return path.solve_huber(logs.blocks(), _ALPHA / 3, 1.0, start=start, n_passes=6).weights


def train_readout(features: Array, targets: Array, kind: int) -> tuple[Array, ErrorShape]:
    """Return the weights for the forecasts and the log sizes of their errors, and their shape."""
    rows, threshold = HeldRows(features, targets), huber_threshold(targets, kind)
    path = rows.clipped(4 * threshold).path()
    means = path.solve_huber(rows.blocks(), _ALPHA, threshold, n_passes=8).weights
    if kind != INTERMITTENT:
        # A window that can be forecast far ahead deserves the precision that it allows.
        far = _log_sizes(path, features, targets - features @ means.astype(np.float32))[:, -4]
        weights = np.exp(-1.2 * (features @ far.astype(np.float32))).astype(np.float64)
        rows = rows._replace(weights=np.clip(weights / np.median(weights), 0.1, 8))
        weighted = rows.clipped(4 * threshold).path()
        start = means, np.zeros(len(KNOTS))
        means = weighted.solve_huber(
            rows.blocks(), _ALPHA, 0.35 * threshold, start=start, n_passes=20
        ).weights
    errors = targets - features @ means.astype(np.float32)
    sizes = np.abs(errors)
    if kind == INTERMITTENT:  # One error says little: it is either the level or a lump.
        sizes = np.sqrt(np.square(errors).mean(axis=1, keepdims=True)) + 0 * sizes
    log_sizes = _log_sizes(path, features, sizes)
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
    anchors = [for_series.choice(inputs[kinds == kind], _ANCHORS) for kind in KINDS]
    return Prior(lift, np.array(weights), list(shapes), np.array(anchors))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the .npz file to write")
    with atomic_write(parser.parse_args().path) as file:
        train_prior().write(file)
