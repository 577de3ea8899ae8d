"""What every forecaster gets from the shared front end."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from echolift import AutoForecaster, load, save

close = np.testing.assert_allclose
LEVELS = [0.05, 0.5, 0.95]


def test_quantiles_agree_with_intervals_in_every_form(small, monthly):
    model = small().fit(monthly)
    table = model.forecast_quantiles(4, LEVELS)
    assert list(table.columns) == LEVELS
    assert table.index.equals(model.forecast(4).index)
    close(table[[0.05, 0.95]].T, model.forecast_interval(4))
    frame = pd.DataFrame({"a": monthly, "b": monthly**2})
    model = small().fit(frame)
    table = model.forecast_quantiles(4, LEVELS)
    close(table.xs(0.95, axis=1, level="quantile"), model.forecast_interval(4)[1])
    (array,) = model.forecast_quantiles(4, LEVELS, history=[frame.to_numpy()])
    close(array[:, :, 1], table["b"].T)
    assert (np.diff(array, axis=0) > 0).all()


def test_quantiles_of_a_polars_frame_are_named(small, monthly):
    pl = pytest.importorskip("polars")
    model = small().fit(pl.DataFrame({"a": monthly.to_numpy(), "b": -monthly.to_numpy()}))
    table = model.forecast_quantiles(2, [0.05, 0.95])
    assert table.columns == ["a_0.05", "a_0.95", "b_0.05", "b_0.95"]
    close(table["b_0.05"], model.forecast_interval(2)[0]["b"])


@pytest.mark.parametrize("quantiles", [[], [0.5, 0.5], [0, 0.5], [50], "median", [[0.1, 0.2]]])
def test_bad_quantiles_are_named(small, monthly, quantiles):
    with pytest.raises(ValueError, match="quantiles"):
        small(reservoir="none").fit(monthly[:60]).forecast_quantiles(2, quantiles)


def test_paths_have_the_forecast_quantiles(small, monthly):
    model = small().fit(monthly.to_numpy())
    paths = model.sample(5, 4000, random_state=0)
    below = paths[None] < model.forecast_quantiles(5, LEVELS)[:, None]
    close(below.mean(axis=1).T, np.tile(LEVELS, (5, 1)), atol=0.03)
    close(model.sample(5, 4000, random_state=0), paths)
    assert model.sample(5, 3, history=monthly).shape == (5, 3)
    with pytest.raises(ValueError, match=r"paths needs .* GB"):
        model.sample(5, 10**12)


def test_fitted_values_are_one_step_forecasts(small, monthly, tmp_path):
    save(small().fit(monthly), tmp_path / "model")
    model = load(tmp_path / "model")
    fitted = model.fitted_values()
    assert fitted.index.equals(monthly.index)
    assert fitted[:12].isna().all()
    close(fitted.iloc[100], model.forecast(1, history=monthly[:100]).iloc[0])
    pd.testing.assert_series_equal(model.residuals(), monthly - fitted, check_freq=False)
    lengths = [len(part) for part in small().fit([monthly, monthly[:7]]).residuals()]
    assert lengths == [240, 7]


def test_a_file_of_version_1_has_no_training_rows():
    model = load(Path(__file__).parents[2] / "persistence/fixtures/v1/ESNForecaster.echolift")
    assert model.outliers_.empty
    with pytest.raises(ValueError, match=r"version 1.*fit it again"):
        model.residuals()


def test_an_empty_column_is_forecast_as_nan(small, monthly):
    with pytest.warns(UserWarning, match="no values in column 'b'") as caught:
        model = small().fit(pd.DataFrame({"a": monthly, "b": np.nan}))
    assert caught[0].filename == __file__
    for table in (model.forecast(3), *model.forecast_interval(3), model.fitted_values()[20:]):
        assert table["a"].notna().all()
        assert table["b"].isna().all()
    assert (model.update(np.array([[15.0, 7.0]])).forecast(2)["b"] == 7).all()
    with pytest.raises(ValueError, match="has no values"):
        small().fit(np.full(50, np.nan))


def test_the_floor_can_be_forced_or_lifted(small):
    falling = np.linspace(60, 1, 60)
    assert small().fit(falling).forecast(5)[-1] == 0
    close(small(nonnegative=False).fit(falling).forecast(5)[-1], -4, atol=0.1)
    assert small().fit(falling).forecast(5, history=falling - 2)[-1] < -5
    assert (small(nonnegative=True).fit(falling - 2).forecast(5) == 0).all()
    with pytest.raises(ValueError, match="nonnegative='yes'"):
        small(nonnegative="yes").fit(falling)


@pytest.mark.filterwarnings("ignore:there are fewer", "error::RuntimeWarning")
def test_short_series_near_the_largest_float_are_finished_in_silence():
    y = [np.array([1.7e308, -1.7e308, 1e308]), np.array([1e308, 1.5e308])]
    lower, upper = AutoForecaster().fit(y).forecast_interval(3)
    assert (lower[0] <= 1e308).all() and (upper[0] >= 1e308).all()
