"""Joint paths, totals, and forecasts that add up."""

import numpy as np
import pandas as pd
import pytest

from echolift import AutoForecaster

close = np.testing.assert_allclose


def long_table(values):
    count, n = values.shape
    table = pd.DataFrame({"unique_id": np.arange(count).repeat(n), "y": values.ravel()})
    return table.assign(ds=np.tile(pd.date_range("2023", periods=n), count))


@pytest.mark.parametrize("shared", [0, 5])
def test_the_band_of_a_total_allows_for_shared_shocks(rng, make, shared):
    y = 100 + shared * rng.normal(size=600) + 5 * rng.normal(size=(100, 600))
    model = make(horizon=4).fit(list(y[:, :300]))
    totals = np.sum(model.sample(4, 1000, random_state=0), axis=0)
    band = model.forecast_totals(4, quantiles=[0.05, 0.95]).iloc[:, 1:].to_numpy().T
    for lower, upper in np.quantile(totals, [0.05, 0.95], axis=0), band:
        later = y[:, 300:].sum(axis=0)[:, None]
        assert 0.8 < np.mean((lower < later) & (later < upper)) < 0.97


@pytest.mark.parametrize(("walks", "deviation"), [(False, 12**0.5), (True, 650**0.5)])
def test_a_sum_over_steps_has_the_right_spread(rng, walks, deviation):
    y = rng.normal(size=(12, 600))
    table = long_table(100 + (y.cumsum(axis=1) if walks else y))
    sums = (
        AutoForecaster(12)
        .fit(table)
        .forecast_totals(12, by="unique_id", quantiles=[0.16, 0.84], cumulative=True)
    )
    close((sums["y_0.84"] - sums["y_0.16"])[11::12].mean() / 2, deviation, rtol=0.2)


def test_means_add_up(rng):
    y = rng.lognormal(2, 0.8, (20, 200))
    means = np.mean(AutoForecaster(point="mean").fit([*y, y.sum(axis=0)]).forecast(5), axis=1)
    close([means[:20].sum(), means[20]], 20 * np.exp(2.32), rtol=0.05)
    close(
        np.sum(AutoForecaster(point="median").fit(list(y)).forecast(5), axis=0),
        20 * np.exp(2),
        rtol=0.08,
    )


def test_the_median_of_rare_demand_is_zero(rng):
    y = list(rng.poisson(0.15, (30, 200)))
    assert np.max(AutoForecaster(point="median").fit(y).forecast(5)) == 0
    close(np.mean(AutoForecaster().fit(y).forecast(5)), 0.15, rtol=0.15)


@pytest.fixture
def shops(rng):
    table = long_table(rng.lognormal(3, 0.3, (4, 80)))
    return table.assign(region=table.unique_id.map({0: "west", 1: "east", 2: "west", 3: "east"}))


@pytest.mark.parametrize("by", [None, "region", ["region", "unique_id"]])
@pytest.mark.parametrize("cumulative", [False, True])
def test_totals_are_sums_of_means(shops, by, cumulative):
    model = AutoForecaster(point="mean").fit(shops)
    keys = [] if by is None else np.ravel(by).tolist()
    each = model.forecast(3).merge(shops[["unique_id", "region"]].drop_duplicates())
    expected = each.groupby([*keys, "ds"], as_index=False).y.sum()
    if cumulative:
        expected["y"] = expected.y.to_numpy().reshape(-1, 3).cumsum(axis=1).ravel()
    found = model.forecast_totals(3, by=by, quantiles=[0.1, 0.9], cumulative=cumulative)
    pd.testing.assert_frame_equal(found.iloc[:, :-2], expected)
    assert (found["y_0.1"] < found.y).all() and (found.y < found["y_0.9"]).all()


def test_a_dict_gives_the_groups(rng):
    model = AutoForecaster(point="mean").fit(
        dict(zip("abc", rng.normal(9, 1, (3, 50)), strict=True))
    )
    each, totals = model.forecast(2), model.forecast_totals(2, by={"a": "x", "b": "y", "c": "x"})
    close(totals.loc["x", "y"], each["a"] + each["c"])
    with pytest.raises(ValueError, match="no group for series 'c'"):
        model.forecast_totals(2, by={"a": "x", "b": "y"})


def test_totals_are_by_date_where_series_end_apart(shops):
    last = shops.unique_id.map({0: 79, 1: 78, 2: 79, 3: 20})
    model = AutoForecaster(point="mean").fit(shops[shops.index % 80 <= last])
    with pytest.warns(UserWarning, match="series 3 "):
        totals, each = model.forecast_totals(3), model.forecast(4)
    assert totals.ds.tolist() == pd.date_range("2023-03-22", periods=3).tolist()
    close(totals.y, each.groupby("ds").y.sum()[totals.ds])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"by": "state"}, "by='state' is not an id or a constant column .* 'region'"),
        ({"quantiles": [0.5, 2]}, "quantiles=2"),
        ({"cumulative": "yes"}, "cumulative='yes'"),
    ],
)
def test_bad_totals_are_refused(shops, settings, message):
    with pytest.raises(ValueError, match=message):
        AutoForecaster().fit(shops).forecast_totals(3, **settings)


@pytest.mark.parametrize("given_from", [69, 70])
def test_late_and_ended_series_need_no_inputs(make, rng, given_from):
    table = long_table(rng.normal(100, 1, (5, 80))).assign(x=rng.normal(size=400))
    rows = table.index % 80
    model = make().fit(table[rows < table.unique_id.map({0: 70, 1: 69, 2: 70, 3: 20, 4: 70})])
    future = table[(rows >= given_from) & (rows < 73) & (table.unique_id != 3)]
    with pytest.warns(UserWarning, match="series 3 ended"):
        close(model.forecast_totals(3, exog=future).y, 400, rtol=0.02)
    with pytest.warns(UserWarning, match="series 1, 3 ended"):
        close(model.forecast(3, exog=future).y, 100, rtol=0.03)
    with pytest.raises(ValueError, match="no row for id 4 at 2023-03-12.* from 2023-03-12 on"):
        model.forecast(3, exog=future[future.unique_id != 4])


def test_totals_begin_where_most_series_end(make, rng):
    table = long_table(rng.normal(100, 1, (4, 81)))
    totals = (
        make()
        .fit(table[(table.index % 81 < 70) | (table.index == 80)])
        .forecast_totals(3, quantiles=0.9)
    )
    assert totals.ds[0] == table.ds[70]
    close(totals[["y", "y_0.9"]], 400, rtol=0.02)


@pytest.mark.filterwarnings("ignore:column .region.")
@pytest.mark.parametrize("learn", [None, True])
def test_an_update_regroups_the_series(make, shops, learn):
    model = make().fit(shops).update(shops[:160].assign(region="north"), learn=learn)
    assert model.forecast_totals(1, by="region").region.tolist() == ["east", "north", "west"]
    model.update(shops.assign(region="all"), learn=learn)
    assert model.forecast_totals(1, by="region").region.tolist() == ["all"]


@pytest.mark.parametrize("role", ["id_col", "time_col"])
def test_no_column_of_a_result_is_lost_to_another(shops, role):
    def fitted(name):
        own = "unique_id" if role == "id_col" else "ds"
        return AutoForecaster().fit(shops.rename(columns={own: name}), **{role: name})

    with pytest.raises(ValueError, match="two columns 'level'"):
        fitted("level").explain(2)
    with pytest.raises(ValueError, match="two columns 'y_0.9'"):
        fitted("y_0.9").forecast_totals(2, by="y_0.9" if role == "id_col" else None, quantiles=0.9)
