"""The compiled folds, tests on held-out rows and calibration, against NumPy."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echolift._core import panels as core
from echolift.models.forecasting.auto.calibration import QuantileScaling
from echolift.models.forecasting.auto.trial import Trial
from echolift.models.forecasting.esn.calibration import Calibration
from echolift.models.forecasting.intervals import SCORES, ErrorShape
from panels import parts_of, random_panel
from reference import holdout as reference

pytestmark = pytest.mark.kernel


@pytest.fixture
def panel(rng):
    return random_panel(rng, [150, 1, 90, 6, 45], empty=3)


@pytest.fixture
def trial(panel):
    return Trial.of(panel, 9)


def groups_of(trial):
    return reference.groups_of(trial.cuts, trial.series, trial.rows, trial.horizon)


def random_outlook(rng, shape):
    each = shape[0], 1, shape[2]
    return SimpleNamespace(
        quantiles=np.sort(rng.normal(size=(*shape, 9))) / 2,
        low=np.where(rng.random(each) < 0.2, -0.3, -np.inf),
        high=np.where(rng.random(each) < 0.2, 0.3, np.inf),
        intermittent=rng.random(each) < 0.2,
    )


@pytest.mark.parametrize(("earliest", "latest"), [(1, None), (40, None), (1, 30)])
def test_fold_cuts(panel, earliest, latest):
    expected = [reference.fold_cuts(own, earliest, latest) for own in parts_of(panel)]
    assert_array_equal(core.fold_cuts(panel, earliest, latest), expected)


def test_the_values_folds_and_groups_of_a_trial(panel, trial):
    rows, cuts = trial.rows[:, None] + trial.steps - 1, trial.cuts[trial.series, :-1]
    padded = [np.vstack([own, np.full((20, 2), np.nan)]) for own in parts_of(panel)]
    truth = [padded[k][own] for k, own in zip(trial.series, rows, strict=True)]
    assert_array_equal(core.trial_truth(trial, panel), truth)
    assert_array_equal(core.trial_stages(trial), (rows[..., None] >= cuts[:, None]).sum(axis=2))
    assert_array_equal(trial.folds, (trial.rows[:, None] >= cuts).sum(axis=1))
    held = trial.folds > 0
    numbers = core.group_numbers(trial.cuts, trial.series[held], trial.rows[held], trial.horizon)
    assert_array_equal(numbers, reference.group_numbers(groups_of(trial)[held]))


def test_the_share_of_a_correction(rng, trial):
    origins = rng.integers(len(trial.rows), size=500)
    moves = rng.normal(size=500)
    errors, held = 0.6 * moves + rng.normal(size=500), trial.folds[origins] > 0
    before, after = errors.clip(-1, 1), (errors - moves).clip(-1, 1)
    sums = (before * moves)[held], ((before - after) * moves)[held]
    expected = reference.shrunk(*reference.ratio(groups_of(trial)[origins[held]], *sums), 0.5)
    assert 0 < expected < 1
    assert_allclose(core.correction_share(trial, origins, errors, moves, 1), expected)


def test_the_shares_of_a_network(rng, panel, trial):
    moves, units = rng.normal(size=(*trial.steps.shape, 2)), rng.uniform(1, 2, (5, 2))
    errors = 0.6 * moves + core.trial_truth(trial, panel)
    moves[trial.folds == 0] = np.nan
    origins, steps, _ = known = np.nonzero(np.isfinite(errors + moves))
    error, move = ((own / units[trial.series, None])[known] for own in (errors, moves))
    knots = reference.knots(trial.steps)[origins, steps]
    for knot, share in enumerate(core.network_shares(trial, errors, moves, units)):
        own = knots == knot
        found = reference.ratio(groups_of(trial)[origins[own]], (move * error)[own], move[own] ** 2)
        assert_allclose(share, np.clip(reference.shrunk(*found, 0.5), 0, 1))


def test_the_fit_of_the_gates_quantiles(rng, panel, trial):
    truth = core.trial_truth(trial, panel)
    outlook = random_outlook(rng, truth.shape)
    quantiles = outlook.quantiles
    known = (quantiles[..., 2] > outlook.low) & (quantiles[..., -3] < outlook.high)
    known &= ~np.isnan(truth) & ~outlook.intermittent & (trial.folds > 0)[:, None, None]
    origins, steps, _ = np.nonzero(known)
    logs, shape = reference.fit_quantile_scaling(
        groups_of(trial)[origins], trial.steps[origins, steps], quantiles[known], truth[known]
    )
    found = QuantileScaling.of(trial, outlook, truth)
    assert_allclose(found.log_factors, logs)
    assert_allclose(found.shape.quantiles, shape, atol=1e-12)
    untested = QuantileScaling.of(trial, outlook, truth * np.nan)
    assert_array_equal(untested.log_factors, [0])
    assert_array_equal(untested.shape.quantiles, SCORES)


def test_values_at_scores(rng):
    shape, at_knots = ErrorShape(np.sort(rng.normal(size=23)), 0.5), np.array([0.3, -0.4, -0.2])
    outlook, scores = random_outlook(rng, (5, 12, 2)), 3 * rng.normal(size=(2, 5, 12, 2))
    errors = reference.extrapolated(scores, SCORES, shape.quantiles, 4)
    assert_allclose(shape.at(scores), errors)
    logs = reference.by_step(at_knots, steps := np.arange(1, 13))
    assert_allclose(core.by_step(at_knots, steps), logs)
    factors = np.exp(np.where(logs < 0, logs * np.minimum(6 / steps, 1), logs))
    found = core.scaled_quantiles(QuantileScaling(at_knots, shape), outlook, 6, scores)
    for i, step, j in np.ndindex(5, 12, 2):
        own, plain = outlook.quantiles[i, step, j], outlook.intermittent[i, 0, j]
        z = (scores if plain else errors)[:, i, step, j]
        offsets = reference.extrapolated(z, reference.GATE_SCORES, own - own[4])
        values = own[4] + (1 if plain else factors[step]) * offsets
        bounded = values.clip(outlook.low[i, 0, j], outlook.high[i, 0, j])
        assert_allclose(found[:, i, step, j], bounded)


def test_the_calibration_of_a_network(rng):
    series, (early, late) = np.repeat([0, 1, 3], 20), rng.uniform(1, 2, (2, 4, 2))
    observed, forecasts = rng.normal(size=(2, 60, 9, 2)).cumsum(axis=2)
    observed[rng.random(observed.shape) < 0.1], late[1, 0] = np.nan, 0
    volatility = rng.random((60, 2))
    arguments = series, observed, forecasts, volatility, early, late, 14
    found = core.calibrate_network(*arguments)
    for own, expected in zip(found, reference.calibrate_network(*arguments), strict=True):
        assert_allclose(own, expected)

    sizes, gaps = found[0], rng.integers(0, 4, (60, 2))
    steps = np.arange(12)[:, None] + gaps[:, None]
    expected = sizes[np.minimum(steps, 8), series[:, None, None], np.arange(2)]
    expected *= np.maximum((steps + 1) / 9, 1) ** 0.7 * (volatility + 0.1)[:, None]
    calibration = Calibration(sizes, ErrorShape.normal(0.5), 0.1, 0.7)
    assert_allclose(core.error_spreads(calibration, 12, series, gaps, volatility), expected)
    with pytest.raises(ValueError, match="do not suit"):
        core.error_spreads(calibration, 12, series + 1, gaps, volatility)


def test_the_rules_of_the_search(rng):
    cycles = [[], [4], [7, 365], [12], [24, 168], [5, 11, 52]]
    for case in product(cycles, [1, 7, 12, 18, 24, 96], [1, 9, 40, 750], [100, 5000]):
        assert core.lag_options(*case) == reference.lag_options(*case)
    for count, n_held, caution, _ in product([1, 3, 20], [0, 30, 900], [0, 1, 3], range(10)):
        case = rng.random(count) * rng.random(), rng.random(count), n_held, caution
        assert core.is_clearly_lower(*case) == reference.is_clearly_lower(*case)
