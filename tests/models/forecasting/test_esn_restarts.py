"""ESNForecaster takes new series and corrected rows by going through those series again."""

import numpy as np
import pytest

from echolift import load, save
from echolift.models.forecasting.panel import RowLog, read_panel
from saved_forecasters import CASES, FOLDER

close = np.testing.assert_allclose


@pytest.fixture
def shops(rng):
    season = np.sin(np.arange(200) * np.pi / 6)
    return {
        name: size * (10 + season + rng.normal(0, 0.1, 200)) for size, name in enumerate("abc", 1)
    }


def restart(model, rows, kept):
    places = np.arange(len(rows))
    sources = np.where(places < len(model.labels_), places, -1)
    model.rows_ = RowLog(read_panel(rows), zero=False).but(sources=sources)
    model._restart(np.array(kept))
    return model


@pytest.mark.parametrize("strategy", ["direct", "recursive"])
def test_a_new_series_is_forecast_as_its_history_is(small, shops, strategy):
    old = {name: shops[name] for name in "ab"}
    model = small(horizon=4, strategy=strategy).fit(old)
    before, new = (model.forecast_interval(6, history=own) for own in (None, shops))
    for side, got in enumerate(restart(model, shops, [0, 1, -1]).forecast_interval(6)):
        close(
            [got["a"], got["b"], got["c"]], [before[side]["a"], before[side]["b"], new[side]["c"]]
        )


def test_the_first_row_of_a_new_series_does_not_settle_its_scaling(small, shops):
    old = {name: shops[name] for name in "ab"}
    model = restart(small(horizon=4).fit(old), old | {"c": shops["c"][:1]}, [0, 1, -1])
    for part in np.split(shops["c"][1:60], 59):
        model.update({"c": part})
    close(model.forecast(6)["c"], shops["c"][60:66], atol=1.5)
    assert np.ptp(model.forecast(12)["c"]) > 4


def test_a_corrected_row_is_as_if_it_had_been_right(small, shops, tmp_path):
    shops["a"][50] = shops["b"][60] = -40
    wrong = shops | {"b": np.where(np.arange(200) == 195, 900, shops["b"])}
    first = {name: y[:150] for name, y in shops.items()}
    model, right = (
        small(horizon=4).fit(first).update({name: y[150:] for name, y in rows.items()})
        for rows in (wrong, shops)
    )
    assert list(model.outliers_["row"]) == [50, 60, 195]
    save(restart(model, shops, [0, -1, 2]), tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.outliers_.equals(right.outliers_)
    for got, wanted in zip(model.forecast_interval(6), right.forecast_interval(6), strict=True):
        close(list(got.values()), list(wanted.values()))


def test_an_old_file_that_lacks_rows_refuses_a_correction():
    model, rows = load(FOLDER / "ESNForecaster-list.echolift"), CASES["list"].rows(0, 100)
    with pytest.raises(ValueError, match="fit it again"):
        restart(model, rows, [-1, *range(1, len(rows))])
