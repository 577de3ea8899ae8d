"""Ridge regression on whitened rows, tested on held-out blocks of time."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from ....._engine.blocks import Blocks
from ....._utils.typing import Array
from .....readouts.ridge import ColumnSolver, RidgePath
from ...holdout import Groups, shrunk

_N_FOLDS, _N_SHIFTS = 4, 24
_PROOF = 2.5  # standard errors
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
            weighted = self._replace(weights=self._weights(errors, huber))
            errors = self.targets - self.features @ weighted._path().solve(1.0)[0][:, 0]
        misfit = np.average(np.log(self._usual_sizes(errors)), weights=self.weights)
        return self._weights(errors, huber), float(misfit)

    def solve(self, is_event: Array) -> Array:
        """Return the weights: of events, then of the other plain terms, then of the ELM's units.

        Each kind adds the share that held-out rows bear out. `is_event` has the plain terms.
        """
        folds = [np.flatnonzero(self._folds == k) for k in range(_N_FOLDS)]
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
        size, error = self._slope(effects, self.targets)
        kept = np.clip(1 + shrunk(size - 1, error, 1.0), 0, 1)
        weights, effects = kept * weights, kept * effects

        alphas, *with_plain = best_of(relevant(noise))
        trials = [[np.where(plain, own, alpha) for own in alphas] for alpha in _UNIT_ALPHAS]
        for new_weights, new_effects in with_plain, best_of(trials)[1:]:
            added = self._proven_share(new_effects - effects, self.targets - effects)
            weights += added * (new_weights - weights)
            effects += added * (new_effects - effects)
        return weights

    def variances(self) -> Array:
        """Return how much each weight varies between series, over the noise that it meets.

        The targets are the errors of the common weights. Series differ as far as their errors go
        with a term more than chance would have it, if that also holds on held-out rows.
        """
        weights, errors = self._clipped()
        weighted, moved = weights[:, None] * self.features, self._moved(errors)
        squares = self._sums(weighted * self.features)
        pulls = self._sums(weighted * errors[:, None])
        chance = np.mean([self._sums(weighted * own[:, None]) ** 2 for own in moved.T], axis=0)
        # No series counts for more than a typical one, however small its errors.
        influence = 1 / np.maximum(squares, squares.mean(axis=0) + 1e-9) ** 2

        def total(values: Array) -> Array:
            return (influence * values).sum(axis=0) + 1e-300

        excess, noise = total(pulls**2 - chance), np.maximum(total(chance) / total(squares), 1)
        clear = excess > _PROOF * np.sqrt(2 * total(influence * chance**2))
        variances, effects = clear * excess / total(squares**2) / noise, np.zeros_like(weighted)
        for k in range(_N_FOLDS) if clear.any() else ():
            held = self._folds == k
            own = self._replace(weights=self.weights * ~held).departures(variances)
            effects[held] = (own[self.series] * self.features)[held]
        robust = self._replace(weights=weights)
        return variances * [robust._proven_share(own, errors) > 0 for own in effects.T]

    def departures(self, variances: Array) -> Array:
        """Return each series' own change to each weight, by a few sweeps over the terms."""
        own, problem = np.zeros((self.series[-1] + 1, len(variances))), self
        for j in np.tile(np.flatnonzero(variances), 3):
            (weights, errors), term = problem._clipped(), self.features[:, j]
            pulls, squares = (np.bincount(self.series, weights * term * x) for x in (errors, term))
            change = (pulls - own[:, j] / variances[j]) / (squares + 1 / variances[j])
            own[:, j] += change
            problem = problem._replace(targets=problem.targets - change[self.series] * term)
        return own

    @property
    def _folds(self) -> Array:
        return self.stretches % _N_FOLDS

    def _slope(self, effects: Array, errors: Array) -> tuple[float, float]:
        """Return the best factor on some held-out effects, and its standard error."""
        weighted = self.weights * effects
        return Groups(self.series, self.stretches).ratio(weighted * errors, weighted * effects)

    def _proven_share(self, effects: Array, errors: Array) -> float:
        """Return the share of some held-out effects to use, if they clearly hold.

        Two slow swings often go together by chance. So the proof must also hold without what each
        row's error repeats of the row before.
        """
        left, linked = errors - effects, self.weights * np.roll(self.weights > 0, 1)
        before = linked * np.roll(left, 1)
        repeated = np.clip(before @ left / (before @ np.roll(left, 1) + 1e-300), 0, 1)
        news = (own - repeated * np.roll(own, 1) for own in (effects, errors))
        tests = (
            self._slope(effects, errors),
            self._replace(weights=linked)._slope(*news),
        )
        proven = all(size > _PROOF * error for size, error in tests)
        return min(shrunk(*tests[0], 0.5), 1) if proven else 0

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
        """Return the usual error of each row's series, which a few outliers hardly move."""
        sizes = 1.5 * np.square(self._mean(np.sqrt(np.abs(errors))))
        return np.maximum(sizes, 0.3 * np.median(sizes[self.weights > 0]) + 1e-9)

    def _weights(self, errors: Array, huber: float) -> Array:
        sizes = self._usual_sizes(errors)
        return self.weights / sizes**2 / np.maximum(np.abs(errors) / sizes / huber, 1)

    def _clipped(self) -> tuple[Array, Array]:
        """Return weights that depend on a row's own series alone, and clipped targets."""
        sizes = 1.25 * self._mean(np.abs(self.targets)) + 1e-9
        return self.weights / sizes**2, self.targets.clip(-6 * sizes, 6 * sizes)

    def _moved(self, errors: Array) -> Array:
        """Return copies of the errors that are moved in time, and go with a term only by chance."""
        counts = np.bincount(self.series)
        starts, counts = (own[self.series, None] for own in (counts.cumsum() - counts, counts))
        shifts = (np.linspace(0.1, 0.9, _N_SHIFTS) * counts).astype(np.intp)
        return errors[starts + (np.arange(len(errors))[:, None] - starts + shifts) % counts]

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
