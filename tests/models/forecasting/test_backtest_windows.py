import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echolift import AutoForecaster, backtest
from echolift._core.panels import naive_forecasts
from panels import read_panel


def test_the_last_windows_end_on_the_last_row(small, monthly):
    y = monthly.to_numpy()
    model = small().fit(y[:200])

    def origins(**options):
        return list(backtest(model, y, horizon=6, **options).origins)

    assert origins(n_windows=3) == [222, 228, 234]
    assert origins(n_windows=3, stride=1) == [232, 233, 234]
    assert origins(n_windows=9, start=225) == [228, 234]
    assert origins(start=232) == [232, 233, 234]


def test_refitting_for_each_window(small, monthly):
    y = [monthly.to_numpy(), 3 * monthly.to_numpy()[:100]]
    result = backtest(small(), y, horizon=4, n_windows=2, refit="each", quantiles=0.3)
    for window, cut in enumerate([-8, -4]):
        model = small(horizon=4).fit([series[:cut] for series in y])
        assert_allclose(result.predictions[window::2], model.forecast(4))
        assert_allclose(
            result.quantiles[0.3][window::2], np.vstack(model.forecast_quantiles(4, 0.3))
        )
    assert_allclose(result.forecaster.forecast(4), model.forecast(4))


def test_scale_free_scores_follow_their_definitions(small, monthly):
    y = [monthly.to_numpy(), 1e6 * monthly.to_numpy()[:150] ** 2]
    y[1][[20, -2]] = np.nan
    result = backtest(small(season=12), y, horizon=5, n_windows=2, level=0.8)
    for k, series in enumerate(y):
        own = slice(2 * k, 2 * k + 2)
        truth, point = series[-10:].reshape(2, 5), result.predictions[own]
        errors, changes = np.abs(truth - point), series[12:-10] - series[:-22]
        below, above = truth - result.lower[own], truth - result.upper[own]
        pinball = np.maximum(0.1 * below, -0.9 * below) + np.maximum(0.9 * above, -0.1 * above)
        expected = {
            "mase": np.nanmean(errors) / np.nanmean(np.abs(changes)),
            "rmsse": np.sqrt(np.nanmean(errors**2) / np.nanmean(changes**2)),
            "smape": np.nanmean(200 * errors / (truth + point)),
            "pinball": np.nanmean(pinball) / 2,
            "seasonal_mase": np.nanmean(np.abs(series[-10:] - series[-22:-12]))
            / np.nanmean(np.abs(changes)),
        }
        assert_allclose(result.by_series.loc[k, list(expected)], list(expected.values()))
    assert_allclose([result.mase, result.rmsse], result.by_series[["mase", "rmsse"]].mean())
    same = backtest(small(season=12), y, horizon=5, n_windows=2, quantiles=[0.1, 0.9])
    assert_allclose(same.pinball, result.pinball)
    assert list(same.to_frame())[-2:] == ["q0.1", "q0.9"]


def test_a_series_that_never_changed_has_no_scaled_score(small, monthly):
    result = backtest(small(), [monthly, 0 * monthly], horizon=3, n_windows=1)
    assert np.isnan(result.by_series.mase[1])
    assert (result.mase, result.by_series.smape[1]) == (result.by_series.mase[0], 0)
    assert result.pinball is None


@pytest.mark.parametrize("options", [{"n_windows": 2}, {"start": "2019-01"}])
def test_one_series_does_not_sink_the_others(small, monthly, options):
    y = [monthly[-3:], monthly, monthly * np.nan]
    with pytest.warns(UserWarning, match="series 0, 2 left out"):
        result = backtest(small(), y, horizon=3, **options)
    assert list(result.by_series.index) == [1]
    assert_allclose(result.mase, backtest(small(), monthly, horizon=3, **options).mase)
    assert_array_equal(result.observed(1).sales, monthly)


@pytest.mark.parametrize("season", [1, 4])
def test_baselines_never_reach_into_another_series(rng, season):
    values = np.where(rng.random((40, 2)) < 0.4, np.nan, rng.normal(size=(40, 2)))
    origins = np.arange(14, 40)
    panel = read_panel([values[:13], values[13:]])
    found = naive_forecasts(panel, np.ones(26, int), origins - 13, 6, season)
    for (i, step, column), value in np.ndenumerate(found):
        past = pd.Series(values[:, column])[13 : origins[i]].dropna()
        alike = past[past.index % season == (origins[i] + step) % season]
        assert_array_equal(value, [np.nan, *past, *alike][-1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give start.*or n_windows"),
        ({"n_windows": 0}, "n_windows=0"),
        ({"n_windows": 200}, "needs more than 400 rows, but y has 240"),
        ({"n_windows": 1, "refit": "always"}, "refit='always'"),
        ({"n_windows": 1, "quantiles": [0.5, 90]}, "quantiles=90"),
        ({"n_windows": 1, "season": 0}, "season=0"),
    ],
)
def test_mistakes_are_named(small, monthly, options, message):
    with pytest.raises(ValueError, match=message):
        backtest(small(), monthly, horizon=2, **options)


@pytest.mark.parametrize("form", ["pandas", "polars", "dict", "named", "index"])
def test_scores_come_under_the_names_of_the_series(monthly, form):
    parts = {"007": monthly[:90], "=1+1": 5 * monthly[30:100]}
    stacked = pd.concat(parts, names=["shop", "month"])
    table, columns = stacked.reset_index()[::-1], {}
    y = {"dict": parts, "named": [s.rename(key) for key, s in parts.items()], "index": stacked}
    if form not in y:
        columns = {"id_col": "shop", "time_col": "month", "target_col": "sales"}
        y[form] = table if form == "pandas" else pytest.importorskip(form).from_pandas(table)
    model, options = AutoForecaster(random_state=0), {"horizon": 3, "start": "2007-01"}
    result = backtest(model, y[form], **options, **columns)
    expected = backtest(model, list(parts.values()), **options)
    assert list(result.by_series.index) == list(parts)
    assert_allclose(result.by_series, expected.by_series)
    rows = result.to_frame()
    assert_array_equal(rows.actual, stacked[list(zip(rows.series, rows.time, strict=True))])


@pytest.mark.parametrize("refit", [True, "each"])
@pytest.mark.parametrize("auto", [True, False])
def test_no_forecast_sees_values_or_past_inputs_after_its_origin(small, monthly, rng, auto, refit):
    table = monthly.rename("y").rename_axis("ds").reset_index().assign(wind=rng.normal(size=240))
    table["y"] += table.wind.shift(1, fill_value=0)
    later = table.copy()
    later.loc[236:, ["y", "wind"]] += 3
    model = AutoForecaster(random_state=0) if auto else small()
    first, second = (
        backtest(model, rows, horizon=4, n_windows=2, past="wind", refit=refit).predictions
        for rows in (table, later)
    )
    assert_allclose(first, second)
