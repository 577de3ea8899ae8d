"""The compiled parts of the inputs' effects, against NumPy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echolift._core import panels as core
from echolift.models.forecasting.auto.effects.regression import Regression
from echolift.models.forecasting.auto.effects.signals import Signals
from panels import parts_of, random_panel
from reference import effects as reference
from reference.holdout import shrunk

pytestmark = pytest.mark.kernel


@pytest.fixture
def panel(rng):
    panel, n = random_panel(rng, [120, 2, 30]), 152
    graded, rare = np.exp(rng.normal(size=n) / 4), rng.random(n) < 0.2
    columns = [graded, rng.normal(size=n), rare, np.arange(n) % 2, np.where(rare, graded, 1)]
    columns += [np.where(rare, 3, np.nan), np.full(n, 2), np.full(n, np.nan)]
    exog = np.column_stack(columns)
    exog[::17, :3], exog[5, 0] = np.nan, 1e9
    return replace(panel, exog=exog)


@pytest.fixture
def known(panel):
    series, rows = panel.row_places()
    return rows < np.array([100, 2, 20])[series]


def regression(rng, n_series, n_stretches, length=46):
    series = np.arange(n_series).repeat(length)
    features, slopes = rng.normal(size=(len(series), 3)), rng.normal(size=n_series)
    targets = features[:, 0] * slopes[series] + 0.5 * features[:, 1] + rng.normal(size=len(series))
    weights = rng.random(len(series)) * (rng.random(len(series)) < 0.9)
    stretches = np.tile(np.arange(length) * n_stretches // length, n_series)
    return Regression(features, targets, weights, series, stretches)


@pytest.mark.parametrize("per_series", [False, True])
def test_signals(panel, known, per_series):
    signals = replace(Signals.of(panel), per_series=per_series)
    exog = np.where(signals.is_outlying(panel.exog), np.nan, panel.exog)
    usual, scale, is_event, logged = np.array([reference.describe(own) for own in exog.T]).T
    assert_allclose([signals.usual, signals.scale, signals.is_event], [usual, scale, is_event])
    assert_array_equal(signals.logged, np.flatnonzero(logged))
    logs = pd.DataFrame(np.log(exog[:, signals.logged]))
    logs = (logs - logs.groupby(panel.row_places()[0]).transform("mean")).abs().fillna(0)
    assert_allclose(signals.log_scale, np.sqrt((logs**2).mean()) + 1e-3)
    assert_allclose(signals.log_reach, logs.max() + np.log(2))

    parts = zip(parts_of(panel, panel.exog), parts_of(panel, known), strict=True)
    expected = np.vstack([reference.signals_at(signals, *own) for own in parts])
    assert expected.shape[1] == len(signals.owners)
    assert_allclose(core.signals_at(signals, panel, known), expected, atol=1e-12)
    with pytest.raises(ValueError, match="do not suit"):
        core.signals_at(replace(signals, logged=signals.logged + 8), panel, known)


def test_seasons(panel, known):
    target = panel.values[:, 0]
    parts = zip(parts_of(panel, target), parts_of(panel, known), strict=True)
    periods, *expected = zip(*(reference.row_seasons(3, *own) for own in parts), strict=True)
    assert_array_equal(core.series_periods([3, 21], panel, known), periods)
    for found, own in zip(core.row_seasons([3, 21], panel, target, known), expected, strict=True):
        assert_allclose(found, np.concatenate(own), atol=1e-12)


@pytest.mark.parametrize("size", [np.nan, 2.0])
@pytest.mark.parametrize("link", ["adds", "multiplies", "scales the rate"])
def test_links(rng, panel, known, link, size):
    def by_series(values, how):
        return pd.Series(values).where(known).groupby(panel.row_places()[0]).transform(how).values

    values, (effect, season) = panel.values[:, 1], rng.normal(size=(2, len(known)))
    sizes = by_series(np.abs(values), "mean") if np.isnan(size) else size
    target, factor, amount = values / sizes, 1, 0
    if link == "adds":
        amount = effect * sizes
    elif link == "multiplies":
        offset, factor = np.fmax(0.1 - by_series(target, "min"), 0), np.exp(effect)
        target, amount = np.log(np.maximum(target + offset, 0.01)), sizes * offset * (factor - 1)
    else:
        rate = np.maximum(1 + season - by_series(effect, "mean"), 0.25)
        factor = np.maximum(1 + effect / rate, 0)
    found, *scaling = core.linked_column(panel, 1, known, link, size)
    assert_allclose(found, target)
    shift = core.effect_shift(panel, known, link, effect, season, *scaling)
    assert_allclose(shift[0], factor)
    assert_allclose(shift[1], amount)


@pytest.mark.parametrize("huber", [np.inf, 1.0])
def test_robust_weights(rng, huber):
    rows = regression(rng, 6, 8)
    errors = rows.targets * 3.0**rows.series
    found = core.robust_weights(rows, errors, huber)
    for own, expected in zip(found, reference.robust_weights(rows, errors, huber), strict=True):
        assert_allclose(own, expected)


@pytest.mark.parametrize("sizes", [(1, 1), (1, 2), (1, 3), (1, 8), (7, 9), (25, 20), (40, 20)])
def test_shares_with_few_groups_and_many(rng, sizes):
    rows = regression(rng, *sizes)
    for effects in (rows.features * [0.1, 0.8, 0.1]).T:
        size, error = reference.slope(rows, effects, rows.targets)
        assert_allclose(
            core.kept_share(rows, effects), np.clip(1 + shrunk(size - 1, error, 1), 0, 1)
        )
        expected = reference.proven_share(rows, effects, rows.targets)
        assert_allclose(core.proven_share(rows, effects, rows.targets), expected)


@pytest.mark.parametrize("length", [1, 10, 46, 230, 460])
def test_errors_move_within_their_series(rng, length):
    rows = regression(rng, 2, 1, length)
    expected = reference.moved_in_time(rows, rows.targets)
    assert_array_equal(core.moved_in_time(rows, rows.targets), expected)


def test_departures_of_the_series(rng):
    rows = regression(rng, 30, 8)
    variances = core.variances_between_series(rows)
    assert_allclose(variances, reference.variances_between_series(rows))
    assert variances[0] > 0 == variances[2]
    assert_allclose(core.departures(rows, variances), reference.departures(rows, variances))
    with pytest.raises(ValueError, match="no stretch"):
        core.kept_share(rows._replace(stretches=rows.stretches - 1), rows.targets)
