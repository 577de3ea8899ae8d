"""Cutting a pass into windows changes nothing but the memory that it needs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import echolift as el
from echolift._engine.passes import read_windows
from echolift._engine.sequences import Sequences
from echolift._utils import runtime


@pytest.mark.parametrize("max_rows", [1, 3, 10, 1000])
def test_windows_place_every_row_in_its_sequence(rng, max_rows):
    lengths = rng.integers(1, 9, 12)
    parts = [np.c_[np.full(n, i), np.arange(n)] for i, n in enumerate(lengths)]
    found = []
    for window, rows in read_windows(Sequences(parts), max_rows):
        assert 0 < window.size == len(rows) <= max_rows
        assert (window.sequence, window.step) == tuple(rows[0])
        assert_array_equal(window.offsets[1:-1], 1 + np.flatnonzero(np.diff(rows[:, 0])))
        found.append(rows)
    assert_array_equal(np.vstack(found), np.vstack(parts))


@pytest.mark.parametrize("settings", [{}, {"feedback_scaling": 0.1}, {"lags": 2}])
@pytest.mark.parametrize("start", ["auto", "zero", "last", "own"])
def test_outputs_do_not_depend_on_the_windows(rng, monkeypatch, settings, start):
    X, y = el.datasets.narma(400, order=2, random_state=0)
    model = el.ESNRegressor(el.Reservoir(20), el.Ridge(1e-3), random_state=0, **settings).fit(X, y)
    parts = np.split(X, [1, 50, 53, 200])
    if start == "own":
        start = model.state_ + 0.01 * rng.normal(size=(len(parts), len(model.state_)))
    whole = np.concatenate(model.predict(parts, start))
    monkeypatch.setattr(runtime, "BLOCK_BYTES", 7 * 16)
    assert_allclose(np.concatenate(model.predict(parts, start)), whole, atol=1e-12)
