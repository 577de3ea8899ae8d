"""Forecasters of format version 2 open with all that they held."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import echolift as el
from saved_forecasters import CASES, FOLDER, HORIZON, numbers, outputs, unfitted


@pytest.fixture(params=CASES)
def name(request):
    if request.param in ("polars", "holidays"):
        pytest.importorskip(request.param)
    return request.param


def assert_same_labels(found, wanted):
    """Compare the types, ids, times and names of two results."""
    assert type(found) is type(wanted)
    if isinstance(found, dict):
        assert list(found) == list(wanted)
        found, wanted = list(found.values()), list(wanted.values())
    if isinstance(found, list):
        for pair in zip(found, wanted, strict=True):
            assert_same_labels(*pair)
    elif isinstance(found, pd.Series):
        pd.testing.assert_series_equal(found.isna(), wanted.isna(), check_freq=False)
    elif isinstance(found, pd.DataFrame):
        pd.testing.assert_frame_equal(found.assign(y=0), wanted.assign(y=0))
    elif isinstance(found, np.ndarray):
        assert found.shape == wanted.shape
    else:
        assert found.schema == wanted.schema and found.drop("y").equals(wanted.drop("y"))


@pytest.mark.parametrize("saved_again", [False, True])
def test_an_esn_forecaster_gives_what_it_gave(name, saved_again, path):
    model, case = el.load(FOLDER / f"ESNForecaster-{name}.echolift"), CASES[name]
    if saved_again:
        el.save(model, path)
        model = el.load(path)
    fresh = unfitted("AutoForecaster", case).fit(case.rows(0, case.cuts[-2]), **case.keywords)
    assert_same_labels(*(own.forecast(HORIZON, exog=case.future) for own in (model, fresh)))
    with np.load(FOLDER / "outputs.npz") as expected:
        assert_allclose(outputs(model, case), expected[name], atol=1e-6)


def test_an_esn_forecaster_knows_which_rows_it_learnt():
    model, y = el.load(FOLDER / "ESNForecaster-spring.echolift"), CASES["spring"].rows(0, 170)
    assert el.backtest(model, y, horizon=3, start=120).forecaster is model
    assert el.backtest(model, y, horizon=3, start=119).forecaster is not model


def test_an_auto_forecaster_learns_again_from_all_its_rows(name, path, recwarn):
    with pytest.warns(UserWarning, match="version 2, which has learnt its weights again") as caught:
        model = el.load(FOLDER / f"AutoForecaster-{name}.echolift")
    assert [warning.filename for warning in caught] == [__file__]
    case = CASES[name]
    unsaved = unfitted("AutoForecaster", case).fit(case.rows(0, case.cuts[0]), **case.keywords)
    unsaved.update(case.rows(case.cuts[0], case.cuts[-2]))
    assert model.get_params() == unsaved.get_params()
    rows, wanted = model._all_rows(), unsaved._all_rows()
    for field in ("values", "exog", "past", "static", "offsets"):
        assert_array_equal(getattr(rows, field), getattr(wanted, field))
    assert_same_labels(model.fitted_values(), unsaved.fitted_values())

    unsaved.__echolift_learn_again__()
    assert_same_labels(*(own.forecast(HORIZON, exog=case.future) for own in (model, unsaved)))
    el.save(model, path)
    assert_allclose(outputs(el.load(path), case), outputs(unsaved, case), rtol=1e-9)
    assert not [warning for warning in recwarn if "ended before" not in str(warning.message)]


@pytest.mark.filterwarnings("ignore:.*learnt its weights again")
def test_learning_again_is_an_ordinary_fit():
    model, case = el.load(FOLDER / "AutoForecaster-dict.echolift"), CASES["dict"]
    fresh = unfitted("AutoForecaster", case).fit(case.rows(0, case.cuts[-2]))
    assert_array_equal(numbers(model.forecast(HORIZON)), numbers(fresh.forecast(HORIZON)))
