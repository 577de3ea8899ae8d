import numpy as np
import pandas as pd
import pytest

from echolift import AutoForecaster, ESNForecaster, distributed
from echolift.models.forecasting.auto import forecaster

dd = pytest.importorskip("dask.dataframe")
KEYS = ["unique_id", "ds"]


@pytest.fixture
def table(rng):
    """Twelve series of 64 months, whose ids sort differently as text and as numbers."""
    ids, price = rng.permutation([f"s{i}" for i in range(12)]), rng.normal(size=(12, 64))
    y = (9 + np.sin(np.arange(64) * np.pi / 6) + price) * rng.uniform(1, 50, (12, 1))
    times = np.tile(pd.date_range("2015", periods=64, freq="MS"), 12)
    y += rng.normal(size=y.shape)
    columns = {"unique_id": ids.repeat(64), "ds": times, "y": y.ravel(), "price": price.ravel()}
    return pd.DataFrame(columns)


def model():
    return AutoForecaster(4, random_state=0)


def assert_same(lazy, local, keys=KEYS):
    found, wanted = (f.reset_index().set_index(keys).sort_index() for f in (lazy.compute(), local))
    assert list(found.index) == list(wanted.index)
    columns = wanted.columns.drop("index", errors="ignore")
    np.testing.assert_allclose(found[columns], wanted[columns], rtol=1e-6)


def test_workers_give_the_local_forecast_from_the_same_sample(table, monkeypatch):
    monkeypatch.setattr(forecaster, "_MOST_SERIES", 5)
    table = table.drop(columns="price")
    frame, local = dd.from_pandas(table, chunksize=3 * 64), model().fit(table)
    cluster = pytest.importorskip("dask.distributed")
    with cluster.Client(processes=False, n_workers=2, dashboard_address=None) as client:
        with pytest.warns(UserWarning, match="the 5 series that it learnt from, of 12"):
            fitted = distributed.fit(model(), frame, client=client)
        lower, upper = local.forecast_interval(4, level=0.8)
        expected = local.forecast(4).assign(y_lower=lower.y, y_upper=upper.y)
        assert_same(distributed.forecast(fitted, 4, frame, level=0.8), expected)


@pytest.mark.parametrize("lazy", [False, True])
def test_inputs_and_ids_in_the_index(table, lazy):
    table = table.rename(columns={"unique_id": "shop"})
    past, future = table[table.ds < "2020"], table[table.ds >= "2020"].drop(columns="y")
    frame = dd.from_pandas(past.set_index("shop"), 3)
    frame = frame[frame.index.to_series() > "s3"]  # This leaves a partition empty.
    local = model().fit(past[past.shop > "s3"], id_col="shop").forecast(4, exog=future)
    fitted = distributed.fit(model(), frame, id_col="shop")
    exog = dd.from_pandas(future, 5) if lazy else future
    assert_same(distributed.forecast(fitted, 4, frame, exog=exog), local, ["shop", "ds"])


def test_mistakes_are_named(table):
    frame, fitted = dd.from_pandas(table, chunksize=100), model().fit(table)
    message = f"id '{table.unique_id[100]}' spans partitions 0 and 1"
    with pytest.raises(ValueError, match=message):
        distributed.fit(fitted, frame)
    with pytest.raises(ValueError, match=message):
        distributed.forecast(fitted, 4, frame)
    with pytest.raises(ValueError, match="no column 'shop'"):
        distributed.fit(fitted, frame, id_col="shop")
    with pytest.raises(ValueError, match="takes an AutoForecaster"):
        distributed.fit(ESNForecaster(), frame)
    with pytest.raises(ValueError, match="fitted on a long table"):
        distributed.forecast(model(), 4, frame)


def test_the_partitions_of_a_sales_log_share_one_origin(table):
    table = table.drop(columns="price").drop(index=[62, 63, 127])
    fitted = model().set_params(absent="zero").fit(table)
    frame = dd.concat([dd.from_pandas(rows, 1) for rows in (table[:125], table[125:])])
    assert_same(distributed.forecast(fitted, 4, frame), fitted.forecast(4))


@pytest.mark.parametrize("indexed", [False, True])
def test_partitions_with_their_own_categories_give_one_type(rng, tmp_path, indexed):
    def part(ids, size):
        rows = pd.MultiIndex.from_product([ids, range(12)], names=KEYS).to_frame(index=False)
        rows = rows.assign(y=rng.normal(9, 1, len(rows)), size=size)
        rows = rows.astype({"unique_id": "category", "size": "category"})
        return rows.set_index("unique_id") if indexed else rows

    parts = [part(["a", "b"], 1), part([f"s{i}" for i in range(300)], 2)]
    frame = dd.from_map(lambda i: parts[i], [0, 1], meta=parts[0][:0], enforce_metadata=False)
    fitted = distributed.fit(model(), frame)
    assert fitted.rows_.codings["static"].categories == [["2", "1"]]
    distributed.forecast(fitted, 2, frame).to_parquet(tmp_path)
    found = pd.read_parquet(tmp_path).reset_index().unique_id
    assert list(found) == list(pd.concat(parts).reset_index().unique_id[::6])
