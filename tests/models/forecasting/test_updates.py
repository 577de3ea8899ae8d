"""`update` is an upsert."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.base import clone

from echolift import AutoForecaster, load, save

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DAYS = pd.date_range("2024-01-01", periods=100)
KEYS = ["unique_id", "ds"]


def sales(ids=("s2", "s7", "s10"), times=DAYS):
    rng, parts = np.random.default_rng(0), []
    for k, key in enumerate(ids):
        promo = rng.choice(["none", "tv"], len(times), p=[0.8, 0.2])
        y = 20 + k + 8 * (promo == "tv") + rng.normal(size=len(times))
        columns = {"y": y, "promo": promo, "region": "ab"[k % 2], "size": 10 * k}
        parts.append(pd.DataFrame({"unique_id": key, "ds": times} | columns))
    return pd.concat(parts, ignore_index=True)


ALL = sales()
TRAIN = ALL[ALL["ds"] < DAYS[80]]


def assert_same_rows(model, table):
    """Compare ids, times and values."""
    found, wanted = (
        own.rows_.joined for own in (model, AutoForecaster(1, absent="missing").fit(table))
    )
    assert list(found.keys) == list(wanted.keys)
    assert_array_equal(found.values, wanted.values)
    assert_array_equal(found.row_moments(), wanted.row_moments())


@pytest.mark.parametrize("absent", ["missing", "zero"])
@pytest.mark.parametrize("seed", range(6))
def test_rows_in_any_order_and_pieces_equal_a_fresh_fit(seed, absent):
    rng = np.random.default_rng(seed)
    times = [DAYS, pd.date_range("2024-10-25", periods=100, freq="h", tz="Europe/Berlin"),
             pd.date_range("2015", periods=100, freq="ME")][seed % 3]  # fmt: skip
    table = sales(["s10", "s2", "s7", "a", "s3"], times)
    first = table["unique_id"].isin(["s2", "s7"]) & table["ds"].between(times[30], times[60])
    table = table[first | (rng.random(len(table)) < (0.98 if absent == "zero" else 0.9))]
    model = AutoForecaster(3, absent=absent).fit(table[first].assign(y=lambda f: f["y"].round()))
    for _, rows in table.groupby(rng.integers(12, size=len(table))):
        model.update(pd.concat([rows, rows[:2]]).sample(frac=1, random_state=0))
        if rng.random() < 0.3:
            model = pickle.loads(pickle.dumps(model)) if rng.random() < 0.5 else model
            model.rows_.joined  # noqa: B018
    fresh = AutoForecaster(3, absent=absent).fit(table)
    future = [pd.DataFrame({"promo": ["none", "tv", "none"]})] * 5
    model.update(table[:0], learn=True)
    assert_frame_equal(model.forecast(3, exog=future), fresh.forecast(3, exog=future))
    assert_frame_equal(model.fitted_values(), fresh.fitted_values())
    assert_frame_equal(*(own.forecast_totals(3, by="size", exog=future) for own in (model, fresh)))


BATCHES = {
    "a new id": sales(["s5"])[40:80],
    "a corrected row": TRAIN[79:80].assign(y=35.0),
    "a late row in a gap": ALL[78:79],
    "rows before the start": ALL[:3],
    "the next rows": ALL[ALL["ds"] == DAYS[80]],
}


@pytest.mark.parametrize("name", BATCHES)
def test_a_nightly_batch_is_taken_once_or_twice(make, name):
    train, batch = TRAIN[TRAIN["ds"] > DAYS[4]].drop(index=78), BATCHES[name]
    future = sales(["s2", "s5", "s7", "s10"]).drop(columns=["region", "size"])
    whole = pd.concat([train, batch]).drop_duplicates(KEYS, keep="last")
    model = make().fit(train)
    before, once = model.forecast(3, exog=future), model.update(batch).forecast(3, exog=future)
    assert_same_rows(model, whole)
    assert list(once["unique_id"].unique()) == [
        k for k in future["unique_id"].unique() if k in {*whole["unique_id"]}
    ]
    assert not once.equals(before) and once["y"].between(15, 40).all()
    for again in batch, batch[:0], [], {}, np.empty(0):
        assert_frame_equal(model.update(again).forecast(3, exog=future), once)
    if name != "the next rows":
        learnt = make().fit(train).update(batch, learn=True)
        assert_frame_equal(*(own.forecast(3, exog=future) for own in (learnt, make().fit(whole))))


@pytest.mark.parametrize("before", ["none", np.nan, 0.0])
@pytest.mark.parametrize("plain", [False, True])
def test_an_input_that_starts_late_is_learnt_as_in_a_fresh_fit(make, before, plain):
    table = ALL.drop(columns="promo").assign(y=20 + np.random.default_rng(0).normal(size=300))
    on = (table["ds"] >= DAYS[70]) & (table["ds"].dt.day % 3 == 0)
    table["promo"] = on * 1.0 if before == 0 else on.map({True: "tv", False: before})
    table["y"] += 10 * on
    if plain:
        table = table[:100].set_index("ds")

    def given(start, stop):
        if plain:
            return table["y"][start:stop], table["promo"][start:stop].infer_objects()
        return [table[table["ds"].between(DAYS[start], DAYS[stop - 1])].infer_objects()]

    model, fresh = make().fit(*given(0, 70)), make().fit(*given(0, 94))
    model.update(*given(70, 80), learn=False).update(*given(80, 94), learn=True)
    found, wanted = (
        own.forecast(6, exog=table["promo"] if plain else table) for own in (model, fresh)
    )
    assert found.equals(wanted)
    if isinstance(model, AutoForecaster):
        assert np.ptp(found if plain else found["y"]) > 6


def test_a_new_id_among_the_others_does_not_disturb_them(make):
    train = TRAIN[[*KEYS, "y"]].assign(
        y=lambda f: f["y"] * f["unique_id"].map({"s2": 1, "s7": 50, "s10": 900})
    )
    train.loc[260, "y"] *= 20
    correction, new = train[159:160].assign(y=1300.0), sales(["s1"])[[*KEYS, "y"]][:80]
    alone, together = make().fit(train).update(correction), make().fit(train)
    together.update(pd.concat([correction, new]))
    found = together.forecast_quantiles(3, [0.1, 0.9])[3:].reset_index(drop=True)
    assert_frame_equal(found, alone.forecast_quantiles(3, [0.1, 0.9]))
    assert "s10" in set(together.outliers_.query("value > 1e5")["series"])


def test_a_batch_may_leave_out_the_constants():
    model = AutoForecaster(3).fit(TRAIN[TRAIN["ds"] > DAYS[4]])
    model.update(ALL[ALL["ds"] < DAYS[90]].drop(columns=["region", "size"]), learn=True)
    fresh = AutoForecaster(3).fit(ALL[ALL["ds"] < DAYS[90]])
    assert_frame_equal(model.forecast(3, exog=ALL), fresh.forecast(3, exog=ALL))


def test_a_series_is_corrected_by_its_dates(make, monthly):
    wrong = monthly.mask(monthly.index == monthly.index[-2], 30)
    model = make().fit(wrong[5:]).update(monthly.iloc[[0, 1, 2, 3, 4, -2]], learn=True)
    assert_series_equal(model.forecast(3), make().fit(monthly).forecast(3))


def test_a_dict_gains_keys_and_a_list_may_have_empty_parts(make, monthly):
    weekly = pd.Series(
        monthly.to_numpy()[:60], pd.date_range("2019", periods=60, freq="W"), name="w"
    )
    model = make().fit({"b": monthly[:100], "c": monthly[:100].rename("c")})
    result = model.update({"a": weekly, "b": monthly[:0]}).forecast(2)
    assert [(key, own.name) for key, own in result.items()] == [
        ("b", "sales"),
        ("c", "c"),
        ("a", "w"),
    ]
    assert result["a"].index[1] == weekly.index[-1] + pd.Timedelta(weeks=2)
    model = make().fit([monthly[:100]] * 2).update([monthly[:0], monthly[100:102]])
    assert [own.index[0] for own in model.forecast(1)] == list(monthly.index[[100, 102]])
    with pytest.raises(ValueError, match="the model's series have none"):
        model.update({"x": monthly})


@pytest.mark.parametrize("kind", ["category", "int8", "Enum", "String", "two"])
def test_new_ids_widen_the_type_of_their_column(kind, tmp_path):
    def convert(table):
        table = table[[*KEYS, "y"]]
        if kind in ("Enum", "String"):
            pl = pytest.importorskip("polars")
            own = pl.Enum(table["unique_id"].unique().tolist()) if kind == "Enum" else pl.String
            return pl.from_pandas(table).cast({"unique_id": own})
        if kind == "int8":
            ids = pd.to_numeric(table["unique_id"].str[1:], downcast="integer")
            return table.assign(unique_id=ids)
        return table.assign(shop=1) if kind == "two" else table.astype({"unique_id": kind})

    model = AutoForecaster(2).fit(
        convert(TRAIN), id_col=["shop", "unique_id"] if kind == "two" else None
    )
    save(model.update(convert(sales(["s300", "s3"]))), tmp_path / "model")
    ids = [str(key).lstrip("s") for key in load(tmp_path / "model").forecast(1)["unique_id"]]
    assert ids == (["2", "7", "10", "3", "300"] if kind == "Enum" else ["2", "3", "7", "10", "300"])


def test_threads_lose_no_rows(make):
    table = sales([f"s{k}" for k in range(6)])[[*KEYS, "y"]]
    model = make().fit(table[table["ds"] < DAYS[93]])

    def work(rows):
        for day in range(93, 100):
            model.update(rows[day : day + 1]).forecast(1)
            with pytest.raises(ValueError, match="infinite"):
                model.update(rows[:1].assign(y=np.inf))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(work, (rows for _, rows in table.groupby("unique_id"))))
    finally:
        sys.setswitchinterval(interval)
    assert_same_rows(model, table)
    for other in pickle.loads(pickle.dumps(model)), copy.deepcopy(model), copy.copy(model):
        assert_frame_equal(other.forecast(2), model.forecast(2))
    assert not hasattr(clone(model), "rows_")
