"""ESNForecaster takes new series and corrected rows by going through those series again."""

import numpy as np
import pandas as pd
import pytest

from echolift import load, save
from saved_forecasters import CASES, FOLDER

close = np.testing.assert_allclose


@pytest.fixture
def shops(rng):
    season = np.sin(np.arange(200) * np.pi / 6)
    return {
        name: size * (10 + season + rng.normal(0, 0.1, 200)) for size, name in enumerate("abc", 1)
    }


@pytest.mark.parametrize("strategy", ["direct", "recursive"])
def test_a_new_series_is_forecast_as_its_history_is(small, shops, strategy):
    old = {name: shops[name] for name in "ab"}
    model = small(horizon=4, strategy=strategy).fit(old)
    before, new = (model.forecast_interval(6, history=own) for own in (None, shops))
    for side, got in enumerate(model.update({"c": shops["c"]}).forecast_interval(6)):
        close(
            [got["a"], got["b"], got["c"]], [before[side]["a"], before[side]["b"], new[side]["c"]]
        )


def test_the_first_row_of_a_new_series_does_not_settle_its_scaling(small, shops):
    old = {name: shops[name] for name in "ab"}
    model = small(horizon=4).fit(old).update({"c": shops["c"][:1]})
    for part in np.split(shops["c"][1:60], 59):
        model.update({"c": part})
    close(model.forecast(6)["c"], shops["c"][60:66], atol=1.5)
    assert np.ptp(model.forecast(12)["c"]) > 4


def table(shops, rows=slice(None)):
    months = pd.date_range("2000", periods=200, freq="MS")[rows]
    parts = (pd.DataFrame({"unique_id": k, "ds": months, "y": y[rows]}) for k, y in shops.items())
    return pd.concat(parts, ignore_index=True)


def test_a_new_series_between_others_leaves_them_as_they_were(small, shops):
    shops["a"][50] = shops["b"][55] = shops["c"][60] = -40
    model = small(horizon=4).fit(table({name: shops[name] for name in "ac"}))
    before = model.forecast_interval(6)[1]
    after = model.update(table({"b": shops["b"]})).forecast_interval(6)[1]
    close(after["y"][after["unique_id"] != "b"], before["y"])
    close(after["y"][6:12], model.forecast_interval(6, history=table(shops))[1]["y"][6:12])
    assert model.outliers_[["series", "row"]].values.tolist() == [["a", 50], ["b", 55], ["c", 60]]


@pytest.mark.parametrize("given", [900, np.nan], ids=["corrected", "late"])
def test_a_changed_row_is_as_if_it_had_been_right(small, shops, given, tmp_path):
    shops["a"][50] = shops["b"][60] = -40
    wrong = shops | {"b": np.where(np.arange(200) == 195, given, shops["b"])}
    model, right = (
        small(horizon=4)
        .fit(table(shops, slice(150)))
        .update(table(rows, slice(150, None)).dropna())
        for rows in (wrong, shops)
    )
    assert not np.allclose(model.forecast(6)["y"], right.forecast(6)["y"])
    save(model.update(table({"b": shops["b"]}, slice(195, 196))), tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.outliers_.equals(right.outliers_)
    for got, wanted in zip(model.forecast_interval(6), right.forecast_interval(6), strict=True):
        pd.testing.assert_frame_equal(got, wanted)


def test_a_corrected_training_row_is_nearly_as_if_it_had_been_right(small, shops):
    wrong = shops | {"b": np.where(np.arange(200) == 198, 25, shops["b"])}
    model, right = (small(horizon=4, trend="local").fit(table(rows)) for rows in (wrong, shops))
    model.update(table({"b": shops["b"]}, slice(198, 199)))
    close(model.forecast(6)["y"], right.forecast(6)["y"], atol=0.1)


@pytest.mark.filterwarnings("ignore:.*ended before the others")
def test_an_old_file_that_lacks_rows_refuses_a_correction():
    model, case = load(FOLDER / "ESNForecaster-table.echolift"), CASES["table"]
    before, rows = model.forecast(3, exog=case.future), case.rows(10, 11)
    with pytest.raises(ValueError, match="cannot be corrected.* fit it again"):
        model.update(rows.assign(y=rows["y"] + 1))
    pd.testing.assert_frame_equal(model.forecast(3, exog=case.future), before)
