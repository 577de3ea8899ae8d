import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from echolift import AutoForecaster, backtest, plot

IDS = ["$a_$", "007", "=1+1"]


@pytest.fixture(autouse=True)
def figures():
    pytest.importorskip("matplotlib").use("agg")
    yield
    pytest.importorskip("matplotlib.pyplot").close("all")


@pytest.fixture
def table(rng):
    times = np.tile(pd.date_range("2024", periods=50), 3)
    frame = pd.DataFrame({"shop": np.repeat(IDS, 50), "day": times, "y": rng.normal(9, 1, 150)})
    return frame.sample(frac=1, random_state=0)


def lines(panel, label):
    return [line for line in panel.lines if line.get_label() == label]


def test_a_grid_matches_series_by_id(table):
    past, future = table[table.day < "2024-02-15"], table[table.day >= "2024-02-15"]
    panels = plot.series_grid(past, future, future, future, id_col="shop", series=IDS[::-1])
    panels[0].figure.canvas.draw()
    assert [panel.get_title("left") for panel in panels] == ["=1+1", "007", r"\$a_\$"]
    drawn = np.concatenate([line.get_ydata() for line in panels[1].lines])
    assert_allclose(drawn, table[table.shop == "007"].sort_values("day").y)
    with pytest.raises(ValueError, match="among the names"):
        plot.series_grid(past, id_col="shop", series=["7"])


def test_a_grid_of_arrays_or_columns():
    panels = plot.series_grid([np.arange(9.0)] * 20, [np.ones(2)] * 20)
    assert (len(panels), list(panels[0].lines[1].get_xdata())) == (12, [9, 10])
    panels = plot.series_grid(pd.DataFrame({"a": [1, 2], "b": [3, 4]}))
    assert [panel.get_title("left") for panel in panels] == ["a", "b"]


def test_forecasts_against_actuals(table):
    result = backtest(AutoForecaster(), table, horizon=4, start=-9, level=0.8, id_col="shop")
    panels = plot.backtest_forecasts(result)
    panels[0].figure.canvas.draw()
    k = list(result.by_series.index).index("007")
    assert panels[k].get_title("left") == f"007 (MASE {result.by_series.mase['007']:.2f})"
    drawn = [line.get_ydata() for line in lines(panels[k], "forecast")]
    assert_allclose(drawn, result.predictions[6 * k : 6 * k + 6][[1, 5]])
    assert_allclose(
        plot.backtest(result, metric="mase").lines[0].get_ydata(), result.by_horizon.mase
    )
