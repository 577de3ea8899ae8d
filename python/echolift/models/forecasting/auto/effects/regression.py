"""Ridge regression on whitened rows, tested on held-out blocks of time."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from ....._core import panels as core
from ....._engine.blocks import Blocks
from ....._utils.typing import Array
from .....readouts.ridge import ColumnSolver, RidgePath

_HUBER = 3.0  # usual errors
_CAUTIONS = (2.0, 8.0)  # factors on the noise that a plain term must stand out from
_UNIT_ALPHAS = (3e4, 3e3, 300, 30)  # in units of the noise's variance


class Regression(NamedTuple):
    """Whitened rows, sorted by series. Any units of an ELM come last among the features."""

    features: Array
    targets: Array
    weights: Array
    series: Array
    stretches: Array  # of time, which are dealt out to the folds in turn

    def reweighted(self, *, robust: bool) -> tuple[Array, float]:
        """Return weights under which the noise has unit size, and the mean log of its size now."""
        errors = self.targets
        for huber in (np.inf, _HUBER, _HUBER) if robust else (np.inf,):
            weighted = self._replace(weights=core.robust_weights(self, errors, huber)[0])
            errors = self.targets - self.features @ weighted._path().solve(1.0)[0][:, 0]
        return core.robust_weights(self, errors, huber)

    def solve(self, is_event: Array) -> Array:
        """Return the weights: of events, then of the other plain terms, then of the ELM's units.

        Each kind adds the share that held-out rows bear out. `is_event` has the plain terms.
        """
        n_folds = core.n_regression_folds
        folds = [np.flatnonzero(self.stretches % n_folds == k) for k in range(n_folds)]
        parts = [self._path(rows) for rows in folds]
        others = ([part for part in parts if part is not own] for own in (*parts, None))
        paths, width = [reduce(RidgePath.merged, own) for own in others], self.features.shape[1]
        if not all(path.n_rows for path in paths):
            return np.zeros(width)
        solvers, plain = [path.by_column() for path in paths], np.arange(width) < len(is_event)

        def best_of(trials: list[list[Array]]) -> tuple[list[Array], Array, Array]:
            """Of some penalties for each solver, return the best, its weights and its effects."""
            effects = np.zeros((len(self.targets), len(trials)))
            for k, rows in enumerate(folds):
                weights = np.column_stack([_solve(solvers[k], trial[k]) for trial in trials])
                used = np.flatnonzero(weights.any(axis=1)).max(initial=0) + 1
                effects[rows] = self.features[rows, :used] @ weights[:used]
            best = (self.weights @ np.square(self.targets[:, None] - effects)).argmin()
            return trials[best], _solve(solvers[-1], trials[best][-1]), effects[:, best]

        def relevant(noise: Array) -> list[list[Array]]:
            return [[_relevance(own, factor * noise) for own in solvers] for factor in _CAUTIONS]

        noise = np.where(plain, 1.0, np.inf)
        for _ in range(2):
            clear = _solve(solvers[-1], _relevance(solvers[-1], _CAUTIONS[-1] * noise))
            noise[plain] = self._noise(clear[plain])
        # An event has stood out from the noise, and may lie in one fold alone. So it counts in full
        # unless the held-out rows speak against it.
        _, weights, effects = best_of(relevant(np.where(np.resize(is_event, width), noise, np.inf)))
        kept = core.kept_share(self, effects)
        weights, effects = kept * weights, kept * effects

        alphas, *with_plain = best_of(relevant(noise))
        trials = [[np.where(plain, own, alpha) for own in alphas] for alpha in _UNIT_ALPHAS]
        for new_weights, new_effects in with_plain, best_of(trials)[1:]:
            added = core.proven_share(self, new_effects - effects, self.targets - effects)
            weights += added * (new_weights - weights)
            effects += added * (new_effects - effects)
        return weights

    def _path(self, rows: Array | slice = slice(None)) -> RidgePath:
        blocks = Blocks.of(self.features[rows], self.targets[rows], self.weights[rows])
        return RidgePath.empty(self.features.shape[1], 1, intercept=False).extended(blocks)

    def _noise(self, solution: Array) -> Array:
        """Return the variance of the noise as each of the first terms meets it.

        It is above 1 where a term and the errors both persist, or are both shared between series.
        """
        roots, features = np.sqrt(self.weights), self.features[:, : len(solution)]
        errors = roots * (self.targets - features @ solution)
        moved = roots[:, None] * core.moved_in_time(self, errors)
        squares = np.einsum("i,ij,ij->j", self.weights, features, features)
        return np.maximum(np.square(features.T @ moved).mean(axis=1) / (squares + 1e-300), 1)


def _solve(solver: ColumnSolver, alphas: Array) -> Array:
    solution = solver.solve(alphas)
    return np.zeros(len(alphas)) if solution is None else solution[0][:, 0]


def _relevance(solver: ColumnSolver, noise: Array) -> Array:
    """Return penalties under which each weight's prior variance is its own square.

    That leaves a clear effect whole, and takes one that chance could explain to zero.
    """
    alphas = noise
    for _ in range(8):
        alphas = noise / (_solve(solver, alphas) ** 2 + 1e-30)
    return np.where(alphas > 1e15, np.inf, alphas)
