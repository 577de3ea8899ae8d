"""Ridge regression on whitened rows, tested on held-out blocks of time."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np

from ....._engine.blocks import Blocks
from ....._utils.typing import Array
from .....readouts.ridge import ColumnSolver, RidgePath
from ...holdout import Groups, believed

_N_FOLDS, _N_STRETCHES, _N_SHIFTS = 4, 20, 24
_HUBER = 3.0  # usual errors
_CAUTIONS = (2.0, 8.0)  # factors on the noise that a plain term must stand out from
_UNIT_ALPHAS = (3e4, 3e3, 300, 30)  # in units of the noise's variance


class Regression(NamedTuple):
    """Whitened rows, sorted by series. Any units of an ELM come last among the features."""

    features: Array
    targets: Array
    weights: Array
    series: Array
    times: Array  # as a share of the series

    def reweighted(self, *, robust: bool) -> tuple[Array, float]:
        """Return weights under which the noise has unit size, and the mean log of its size now."""
        errors = self.targets
        for huber in (np.inf, _HUBER, _HUBER) if robust else (np.inf,):
            weighted = self._replace(weights=self._weights(errors, huber))
            errors = self.targets - self.features @ weighted._path().solve(1.0)[0][:, 0]
        misfit = np.average(np.log(self._usual_sizes(errors)), weights=self.weights)
        return self._weights(errors, huber), float(misfit)

    def solve(self, n_plain: int) -> Array:
        """Return the weights, shrunk to the share of them that held-out rows bear out."""
        stretches = (self.times * _N_STRETCHES).astype(np.intp)
        folds = [np.flatnonzero(stretches % _N_FOLDS == k) for k in range(_N_FOLDS)]
        parts = [self._path(rows) for rows in folds]
        others = ([part for part in parts if part is not own] for own in (*parts, None))
        paths = [reduce(RidgePath.merged, own) for own in others]
        if not all(path.n_rows for path in paths):
            return np.zeros(self.features.shape[1])
        solvers, groups = [path.by_column() for path in paths], Groups(self.series, stretches)

        def best_of(trials: list[list[Array]]) -> tuple[list[Array], Array, Array]:
            """Of some penalties for each solver, return the best, its weights and its effects."""
            effects = np.zeros((len(self.targets), len(trials)))
            for k, rows in enumerate(folds):
                weights = np.column_stack([_solve(solvers[k], trial[k]) for trial in trials])
                used = np.flatnonzero(weights.any(axis=1)).max(initial=0) + 1
                effects[rows] = self.features[rows, :used] @ weights[:used]
            best = (self.weights @ np.square(self.targets[:, None] - effects)).argmin()
            return trials[best], _solve(solvers[-1], trials[best][-1]), effects[:, best]

        def share(effects: Array, errors: Array) -> tuple[float, float]:
            return groups.ratio(self.weights * effects * errors, self.weights * effects**2)

        plain = np.arange(self.features.shape[1]) < n_plain
        noise = np.where(plain, 1.0, np.inf)
        for _ in range(2):
            clear = _solve(solvers[-1], _relevance(solvers[-1], _CAUTIONS[-1] * noise))
            noise[plain] = self._noise(clear[plain])
        trials = [
            [_relevance(solver, factor * noise) for solver in solvers] for factor in _CAUTIONS
        ]
        alphas, weights, effects = best_of(trials)
        # A plain term has stood out from the noise, and a rare event may be in one fold alone. So
        # it counts in full unless the held-out rows speak against it.
        size, error = share(effects, self.targets)
        kept = np.clip(1 + believed(size - 1, error, 1.0), 0, 1)
        trials = [[np.where(plain, own, alpha) for own in alphas] for alpha in _UNIT_ALPHAS]
        _, lifted, all_effects = best_of(trials)
        size, error = share(all_effects - kept * effects, self.targets - kept * effects)
        added = np.clip(believed(size, error, 0.5), 0, 1) if size > 2.5 * error else 0
        return (1 - added) * kept * weights + added * lifted

    def variances(self) -> Array:
        """Return how much each weight varies between series, over the noise that it meets.

        The targets are the errors of the common weights. Series differ as far as their errors go
        with a term more than chance would have it.
        """
        weights, errors = self._tamed()
        weighted, moved = weights[:, None] * self.features, self._moved(errors)
        squares, pulls = (
            self._sums(weighted * self.features),
            self._sums(weighted * errors[:, None]),
        )
        chance = np.mean([self._sums(weighted * own[:, None]) ** 2 for own in moved.T], axis=0)
        # No series counts for more than a typical one, however small its errors.
        shares = 1 / np.maximum(squares, squares.mean(axis=0) + 1e-9) ** 2
        excess = (shares * (pulls**2 - chance)).sum(axis=0)
        clear = excess > 3 * np.sqrt(2 * np.square(shares * chance).sum(axis=0))
        noise = np.maximum(
            (shares * chance).sum(axis=0) / ((shares * squares).sum(axis=0) + 1e-300), 1
        )
        return np.where(clear, excess / ((shares * squares**2).sum(axis=0) + 1e-300) / noise, 0)

    def departures(self, variances: Array) -> Array:
        """Return each series' own change to each weight, by a few sweeps over the terms."""
        own, problem = np.zeros((self.series[-1] + 1, len(variances))), self
        for j in np.tile(np.flatnonzero(variances), 3):
            (weights, errors), term = problem._tamed(), self.features[:, j]
            pulls, squares = (np.bincount(self.series, weights * term * x) for x in (errors, term))
            change = (pulls - own[:, j] / variances[j]) / (squares + 1 / variances[j])
            own[:, j] += change
            problem = problem._replace(targets=problem.targets - change[self.series] * term)
        return own

    def _path(self, rows: Array | slice = slice(None)) -> RidgePath:
        blocks = Blocks.of(self.features[rows], self.targets[rows], self.weights[rows])
        return RidgePath.empty(self.features.shape[1], 1, intercept=False).extended(blocks)

    def _sums(self, values: Array) -> Array:
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.series, prepend=-1)))

    def _mean(self, values: Array) -> Array:
        """Return the weighted mean over each row's series."""
        sums, counts = (np.bincount(self.series, self.weights * own) for own in (values, 1))
        return (sums / np.maximum(counts, 1e-9))[self.series]

    def _usual_sizes(self, errors: Array) -> Array:
        """Return the usual error of each row's series, which a few wild ones hardly move."""
        sizes = 1.5 * np.square(self._mean(np.sqrt(np.abs(errors))))
        return np.maximum(sizes, 0.3 * np.median(sizes[self.weights > 0]) + 1e-9)

    def _weights(self, errors: Array, huber: float) -> Array:
        sizes = self._usual_sizes(errors)
        return self.weights / sizes**2 / np.maximum(np.abs(errors) / sizes / huber, 1)

    def _tamed(self) -> tuple[Array, Array]:
        """Return weights that depend on a row's own series alone, and targets with no wild ones."""
        sizes = 1.25 * self._mean(np.abs(self.targets)) + 1e-9
        return self.weights / sizes**2, self.targets.clip(-6 * sizes, 6 * sizes)

    def _moved(self, errors: Array) -> Array:
        """Return copies of the errors that are moved in time, and go with a term only by chance."""
        counts = np.bincount(self.series)
        times = (self.times[:, None] + np.linspace(0.1, 0.9, _N_SHIFTS)) % 1
        rows = (times * counts[self.series, None]).astype(np.intp)
        return errors[(counts.cumsum() - counts)[self.series, None] + rows]

    def _noise(self, solution: Array) -> Array:
        """Return the variance of the noise as each of the first terms meets it.

        It is above 1 where a term and the errors both persist, or are both shared between series.
        """
        roots, features = np.sqrt(self.weights), self.features[:, : len(solution)]
        moved = roots[:, None] * self._moved(roots * (self.targets - features @ solution))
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
