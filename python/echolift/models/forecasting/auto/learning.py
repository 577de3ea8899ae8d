"""Moves the readout from the prior, as far as forecasts of held-out rows justify."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...._utils.runtime import block_rows, row_slices
from ...._utils.typing import Array
from ..cleaning import window_rows
from .model import FlatSeries, Outlook, View, WindowModel, fit_scaler
from .prior import INTERMITTENT, KINDS, Prior
from .readouts import HeldRows, huber_threshold
from .validation import HeldOut, Tests, evidence, trust
from .windows import Origins, values_ahead

_ALPHAS = np.array([1000.0, 150, 20, 2])  # The first serves unless a weaker one is clearly better.
# These bound the cost of a fit, whatever the size of the data.
_MOST_ORIGINS, _MOST_WINDOW_ROWS, _MOST_LAGS = 24_000, 16_000_000, 336
# Fewer unrelated tests, or fewer rows, could not show that a correction helps.
_FEWEST_GROUPS, _FEWEST_ROWS = 4, 30


class Tested(NamedTuple):
    """Forecasts of the held-out rows, by a model that had not learnt them."""

    tests: Tests
    truth: Array
    outlook: Outlook


class _Errors(NamedTuple):
    """The prior's errors at the training origins."""

    rows: HeldRows
    kinds: Array
    early: Array  # whether all of a row's targets lie before the held-out rows


def learn(
    prior: Prior, source: FlatSeries, held: HeldOut, periods: list[int], *, trusted: bool = True
) -> tuple[WindowModel, Tested]:
    """Return the model, and its test. A prior that is not `trusted` is always corrected."""
    horizon, steps = held.horizon, np.arange(1, held.horizon + 1)
    tests = held.tests()
    truth = values_ahead(source.values, tests.origins, held.stops[tests.columns], steps)
    model = WindowModel(prior, periods, horizon)
    if trusted and tests.n_groups < _FEWEST_GROUPS:
        return model, Tested(tests, truth, model.blend(model.views(source, tests.origins, horizon)))

    lengths = held.stops - held.begins
    affordable = _MOST_WINDOW_ROWS // min(window_rows(periods), int(lengths.mean()) + 1)
    most = min(_MOST_ORIGINS, affordable, max(1000, int(lengths.sum()) // 4, 20 * len(lengths)))
    origins, owners = held.training_origins(most)
    n_lags = min(
        _MOST_LAGS, max(2 * max(periods, default=0), 8 * horizon), int(np.median(lengths)) // 3
    )
    model = replace(model, n_lags=n_lags, scaler=fit_scaler(source, origins))
    views = model.views(source, tests.origins, horizon)
    errors = _errors(model, source, origins, held.cuts[owners], held.stops[owners])
    early, final = zip(
        *(_corrections(prior, errors, kind, views, truth, tests, trusted) for kind in KINDS),
        strict=True,
    )
    outlook = replace(model, corrections=list(early)).blend(views)
    if all(weights is None for weights in final):
        model = WindowModel(prior, periods, horizon)
    return replace(model, corrections=list(final)), Tested(tests, truth, outlook)


def _errors(
    model: WindowModel, source: FlatSeries, origins: Origins, cuts: Array, stops: Array
) -> _Errors | None:
    """Origins take turns at the two views, which share one readout."""
    steps, parts = np.arange(1, model.horizon + 1), []
    size = block_rows(model.prior.lift.n_features + model.n_lags + 4 * model.horizon)
    for part in row_slices(len(cuts), size):
        own = origins.pick(part)
        view = model.view(source, own, model.horizon, np.arange(part.start, part.stop) % 2 == 0)
        frames = view.frames
        misses = frames.apply(values_ahead(source.values, own, stops[part], steps)) - view.means
        useful = (np.isnan(misses).mean(axis=1) <= 0.5) & ((frames.scale > 0) & (frames.gap == 0))[
            :, 0
        ]
        early = own.ends + model.horizon <= cuts[part]
        # A step that is not known asks for no correction.
        misses = np.nan_to_num(misses).clip(-1e6, 1e6)
        columns = (view.features, misses, view.kinds, early, frames.log_worth[:, 0], own.begins)
        parts.append([column[useful] for column in columns])
    if not parts:
        return None
    features, misses, kinds, early, worth, begins = map(np.concatenate, zip(*parts, strict=True))
    if not len(kinds):
        return None
    # Each series counts alike, and within it a row counts by what its errors are worth.
    _, owners, counts = np.unique(begins, return_inverse=True, return_counts=True)
    worth -= (np.bincount(owners, worth) / counts)[owners]
    weights = np.exp(np.clip(worth, -1.5, 1.1)) / np.maximum(counts, np.median(counts) / 2)[owners]
    return _Errors(HeldRows(features, misses, weights / weights.mean()), kinds, early)


def _corrections(
    prior: Prior,
    errors: _Errors | None,
    kind: int,
    views: View,
    truth: Array,
    tests: Tests,
    trusted: bool,
) -> tuple[Array | None, Array | None]:
    """Return the weights for one kind of window, from the early rows and from all the rows."""
    if errors is None:
        return None, None
    own = errors.kinds == kind
    if (own & errors.early).sum() < _FEWEST_ROWS or not (tested := views.kinds[::2] == kind).any():
        return None, None
    rows = errors.rows if own.all() else errors.rows.pick(own)
    threshold = huber_threshold(rows.targets, kind)
    early = errors.early[own]
    if trusted:
        rows = _anchored(rows, prior, kind)
        early = np.r_[early, np.ones(len(rows.targets) - len(early), bool)]
    # Clipped targets stand in for the Huber loss while alpha is chosen, as one solve serves all.
    clipped = rows.clipped(4 * threshold)
    path = clipped.pick(early).path()
    solver, n_features = path.by_column(), rows.features.shape[1]
    solutions = (solver.solve(np.full(n_features, alpha)) for alpha in _ALPHAS)
    candidates = np.stack([solution[0] for solution in solutions if solution], axis=1)

    both = tested.repeat(2)
    misses = (views.frames.apply(truth.repeat(2, axis=0)) - views.means)[both, None]
    changes = np.tensordot(views.features[both], candidates, 1)
    sizes = np.abs(np.concatenate([misses, misses - changes], axis=1))
    if kind == INTERMITTENT:
        losses = np.sqrt(np.nansum(np.minimum(sizes, threshold) ** 2, axis=2))
    else:
        losses = np.nansum(np.minimum(sizes, 1e3 * threshold), axis=2)
    losses = losses[::2] + losses[1::2]
    tests, best = tests.pick(tested), 0
    for other in range(1, candidates.shape[1]):
        if evidence(losses[:, 1 + other], losses[:, 1 + best], tests) > 1:
            best = other
    share = trust(losses[:, 1 + best], losses[:, 0], tests) if trusted else 1.0
    if share < 0.02:
        return None, None
    path = clipped.pick(~early).path(path) if not early.all() else path
    solution = path.solve_huber(rows.blocks(), _ALPHAS[best], threshold, n_passes=5, tol=1e-3)
    return share * candidates[:, best], share * solution.weights


def _anchored(rows: HeldRows, prior: Prior, kind: int) -> HeldRows:
    """Add synthetic windows that ask for no correction.

    A penalty on the weights alone would let what holds in the given rows, such as a steady drift,
    spread to windows that are nothing like them.
    """
    anchors = prior.lift(prior.anchors[kind]).astype(np.float32)
    more = [(0, len(anchors)), (0, 0)]
    features, targets = np.pad(rows.features, more), np.pad(rows.targets, more)
    features[-len(anchors) :, : anchors.shape[1]] = anchors
    return HeldRows(features, targets, np.r_[rows.weights, np.ones(len(anchors))])
