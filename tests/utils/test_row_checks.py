"""The compiled checks of a fit's rows, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from echolift._core import checks, scaling
from echolift._utils.scaling import ColumnScaler


def test_a_range_leaves_out_nan(rng):
    rows = np.where(rng.random((40, 3)) < 0.3, np.nan, rng.normal(size=(40, 3)))
    expected = [np.nanmin(rows, axis=0), np.nanmax(rows, axis=0)]
    assert_array_equal(checks.range_of([rows[:7], rows[7:]]), expected)
    rows[:, 1] = np.nan
    assert checks.range_of([rows]) is None
    with pytest.raises(ValueError, match="differ in their columns"):
        checks.range_of([rows, rows[:, :2]])


@pytest.mark.parametrize("columns", [[0, 1, 2, 3], [0, 1], [3, 0], [2]])
def test_targets_are_found_among_the_next_inputs(rng, columns):
    series = rng.normal(size=(13, 4))
    X, y = series[:-1], np.ascontiguousarray(series[1:, columns].astype(np.float32), float)
    y[3, 0] = np.nan
    assert_array_equal(checks.next_value_columns(X, y), columns)
    assert checks.next_value_columns(X, np.hstack([y, y]).copy()) is None
    assert checks.next_value_columns(X, np.full_like(y, np.nan)) is None
    y[5, -1] += 1e-3
    assert checks.next_value_columns(X, y) is None


def test_the_share_of_large_drives(rng):
    rows, weights, bias = rng.normal(size=(30, 3)), rng.normal(size=(8, 3)), rng.normal(size=8)
    expected = np.mean(np.abs(rows @ weights.T + bias) > 1.5)
    assert 0.1 < expected == checks.share_beyond(rows, weights, bias, 1.5)


def test_which_columns_are_of_about_unit_size(rng):
    noise, spikes = rng.normal(size=2000), 1.0 * (np.arange(2000) % 500 == 0)
    kept = [noise, 0.6 * noise + 1, spikes, np.ones(2000)]
    changed = [3 * noise, noise + 2, 0.01 * noise, 0.3 * noise, np.zeros(2000)]
    fed_back = 0.3 * noise  # which need not keep up with the largest input
    table = (
        ColumnScaler(10).updated(np.column_stack([*kept, *changed, fed_back]), screen=False).table
    )
    assert_array_equal(scaling.about_unit_size(table, 9), [True] * 4 + [False] * 5 + [True])
