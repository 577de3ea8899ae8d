import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import echolift
from panels import read_panel

pl = pytest.importorskip("polars")

DAYS = pd.date_range("2024-01-01", periods=210)
KEYS = ["unique_id", "ds"]
LIFTS = {"none": 0, "flyer": 6, "tv": 15}


def sales():
    rng, parts = np.random.default_rng(0), []
    for i, key in enumerate(["a", "b", "c"]):
        promo = rng.choice(list(LIFTS), len(DAYS), p=[0.6, 0.2, 0.2])
        price, rain = rng.normal(5, 1, len(DAYS)), rng.normal(size=len(DAYS))
        y = 50 + i - 3 * price + [LIFTS[p] for p in promo] + rng.normal(0, 0.3, len(DAYS))
        columns = {"y": y, "price": price, "promo": promo, "rain": rain}
        constants = {"size": 10.0 * i, "region": "north" if i else "south"}
        parts.append(pd.DataFrame({"unique_id": key, "ds": DAYS, **columns, **constants}))
    return pd.concat(parts, ignore_index=True)


ALL = sales()
TRAIN, TEST = ALL[ALL["ds"] < DAYS[200]], ALL[ALL["ds"] >= DAYS[200]].reset_index(drop=True)
FUTURE = TEST[[*KEYS, "price", "promo"]]


def shuffled(frame):
    return frame.sample(frac=1, random_state=1)


def by_id(frame, columns):
    return {key: rows.set_index("ds")[columns] for key, rows in frame.groupby("unique_id")}


def test_further_columns_get_their_roles():
    panel = read_panel(shuffled(TRAIN), past=["rain"]).pick(np.array([1]))
    rows, names = TRAIN[TRAIN["unique_id"] == "b"], panel.form.input_names
    assert (list(panel.keys), names("past")) == (["b"], ["rain"])
    assert sorted(names("exog")) == ["price", "promo=flyer", "promo=none", "promo=tv"]
    exog = pd.DataFrame(panel.exog, rows.index, names("exog"))
    np.testing.assert_array_equal(exog["promo=tv"], rows["promo"] == "tv")
    np.testing.assert_array_equal(panel.past[:, 0], rows["rain"])
    constants = dict(zip(names("static"), panel.static[0], strict=True))
    assert constants == {"size": 10, "region=north": 1, "region=south": 0}
    part = panel.pick(np.array([0]), stops=np.array([8]), starts=5)
    assert part.past.shape == (3, 1)
    assert list(part.calendar.indexes(part.lengths)[0]) == list(DAYS[5:8])


@pytest.mark.parametrize(
    "arguments",
    [
        lambda t: (pl.from_pandas(t), None, "rain"),
        lambda t: (t.astype({"promo": "category", "price": "Float64"}), None, ["rain"]),
        lambda t: (t.assign(note="x"), ["price", "promo", "size", "region"], ["rain"]),
        lambda t: (t[[*KEYS, "y"]], shuffled(ALL.drop(columns="rain")), ALL[[*KEYS, "rain"]]),
        lambda t: (t[[*KEYS, "y"]], pl.from_pandas(ALL), pl.from_pandas(ALL[[*KEYS, "rain"]])),
        lambda t: (t[[*KEYS, "y"]], shuffled(t.iloc[:, 3:]), t[["rain"]]),
        lambda t: (t.iloc[:, :6], t[["unique_id", "size", "region"]].drop_duplicates(), "rain"),
        lambda t: (t.set_index(KEYS)["y"], ALL.set_index(KEYS), ALL.set_index(KEYS)["rain"]),
        lambda t: (by_id(t, "y"), ALL, ALL[[*KEYS, "rain"]]),
        lambda t: (by_id(t, list(t)[2:]), None, ["rain"]),
    ],
)
def test_every_form_of_inputs_reads_the_same(arguments):
    y, exog, past = arguments(shuffled(TRAIN))
    panel, expected = read_panel(y, exog, past), read_panel(TRAIN, past="rain")
    for field in ("values", "exog", "past", "static", "offsets"):
        np.testing.assert_array_equal(getattr(panel, field), getattr(expected, field))


def test_an_input_by_time_alone_serves_every_series():
    weather = pd.DataFrame({"heat": np.arange(210.0)}, DAYS)
    for y in (TRAIN[[*KEYS, "y"]], by_id(TRAIN, "y")):
        panel = read_panel(y, weather)
        np.testing.assert_array_equal(panel.exog[:, 0], np.tile(np.arange(200), len(panel)))


def test_future_inputs_are_matched_by_id_and_time(make, tmp_path):
    model = make().fit(TRAIN, past=["rain"])
    expected = model.forecast(10, exog=FUTURE)
    assert (expected["y"] - TEST["y"]).abs().mean() < 1
    echolift.save(model, tmp_path / "model")
    model = echolift.load(tmp_path / "model")
    for exog in (
        shuffled(ALL),
        pl.from_pandas(FUTURE).cast({"ds": pl.Date, "promo": pl.Categorical}),
        FUTURE.set_index(KEYS)[["promo", "price"]],
        FUTURE.drop(columns="ds"),
        by_id(FUTURE, ["price", "promo"]),
    ):
        assert_frame_equal(model.forecast(10, exog=exog), expected)


def test_updates_and_histories_take_the_same_inputs(make):
    early, late = TRAIN[TRAIN["ds"] < DAYS[190]], TRAIN[TRAIN["ds"] >= DAYS[190]]
    whole = make().fit(early, past="rain").update(shuffled(late), learn=False)
    model = make().fit(early, past="rain")
    for _, day in late.groupby("ds"):
        model.update(day[[*KEYS, "y"]], ALL, past=ALL, learn=False)
    expected = whole.forecast(10, exog=FUTURE)
    assert_frame_equal(model.forecast(10, exog=FUTURE), expected)
    together = model.forecast(10, history=TRAIN, exog=FUTURE)
    apart = model.forecast(10, history=TRAIN[[*KEYS, "y"]], exog=ALL, past=ALL[[*KEYS, "rain"]])
    assert_frame_equal(together, apart)
    assert_frame_equal(together, expected, atol=1)


@pytest.mark.parametrize("as_array", [False, True])
def test_text_beside_a_plain_series(make, as_array):
    rows = ALL[:210].set_index("ds")
    y, exog = rows["y"], rows[["price", "promo"]]
    y, exog = (y.to_numpy(), exog.to_numpy()) if as_array else (y, exog)
    model = make().fit(y[:199], exog[:199]).update(rows["y"].iloc[199], np.asarray(exog)[199])
    np.testing.assert_allclose(model.forecast(10, exog=exog[200:]), y[200:], atol=2.5)
    np.testing.assert_allclose(model.forecast(10, history=y[:200], exog=exog), y[200:], atol=2.5)


def test_columns_of_a_dated_frame_can_be_named_as_inputs(make):
    rows = ALL[:210].set_index("ds")[["y", "price", "rain"]].rename(columns={"y": "sales"})
    named = make().fit(rows[:200], ["price"], past=["rain"]).forecast(5, exog=rows)
    model = make().fit(rows["sales"][:200], rows[["price"]], past=rows[["rain"]][:200])
    assert_series_equal(named["sales"], model.forecast(5, exog=rows[["price"]]), check_freq=False)


def test_inputs_of_a_series_may_have_their_times_in_a_column(make):
    rows = ALL[:210].set_index("ds")
    model, exog = make().fit(rows["y"][:200], rows[["price"]]), ALL[:210][["ds", "price"]][::-1]
    expected = model.forecast(5, exog=rows[["price"]])
    for fitted in (model, make().fit(rows["y"][:200], exog)):
        assert_series_equal(fitted.forecast(5, exog=exog), expected, check_freq=False)


def test_rows_without_times_simply_come_next(make):
    rows = ALL[:210][["y", "price"]]
    model = make().fit(rows[:200], ["price"]).update(rows[200:205].reset_index(drop=True))
    assert list(model.forecast(5, exog=rows[205:]).index) == list(range(205, 210))


def test_an_unseen_category_is_reported_and_counts_as_the_average(make):
    model = make().fit(TRAIN, past="rain")
    with pytest.warns(UserWarning, match="'promo' of exog has categories .* 'radio'"):
        unseen = model.forecast(1, exog=FUTURE.assign(promo="radio"))["y"]
    none, tv = (model.forecast(1, exog=FUTURE.assign(promo=p))["y"] for p in ("none", "tv"))
    np.testing.assert_allclose((unseen - none) / (tv - none), (0.2 * 6 + 0.2 * 15) / 15, atol=0.07)


def test_missing_text_is_a_category_of_its_own(make):
    def blank(frame):
        return frame.assign(promo=frame["promo"].mask(frame["promo"] == "none"))

    forecast = make().fit(blank(TRAIN), past="rain").forecast(10, exog=blank(FUTURE))
    assert (forecast["y"] - TEST["y"]).abs().mean() < 1


def test_rare_categories_are_pooled():
    frame = TRAIN.assign(promo=[f"p{i % 100}" for i in range(len(TRAIN))])
    with pytest.warns(UserWarning, match="'promo' of exog has 100 categories"):
        assert read_panel(frame, ["promo"]).pick(np.array([0])).exog.shape == (200, 32)


def test_an_update_with_inputs_may_leave_series_out(make):
    model = make().fit(TRAIN, past="rain")
    before = model.forecast(2, exog=ALL)
    after = model.update(TEST[:3], learn=False).forecast(2, exog=ALL)
    assert list(after["ds"][:2]) == list(DAYS[203:205])
    assert_frame_equal(after[2:], before[2:])


def test_a_constant_that_changes_is_reported(make):
    model = make().fit(TRAIN, past="rain")
    with pytest.warns(UserWarning, match="'size' never varied .* id 'a' at 2024-07-19"):
        model.forecast(2, exog=FUTURE.assign(size=7))
    with pytest.warns(UserWarning, match="'region' never varied .* id 'a'"):
        model.update(TEST.assign(region="north"))


@pytest.mark.parametrize(
    ("exog", "message"),
    [
        (None, "columns 'unique_id', 'ds', 'price', 'promo'; .* past"),
        (FUTURE.drop(index=13), "no row for id 'b' at 2024-07-22"),
        (FUTURE[:20], "no row for id 'c' at 2024-07-19"),
        (pd.concat([FUTURE, FUTURE[13:14]]), "more than one row for id 'b' at 2024-07-22"),
        (
            FUTURE.assign(price=FUTURE["price"].drop(13)),
            "'price' .* no value for id 'b' at 2024-07-22",
        ),
        (
            FUTURE.assign(promo=FUTURE["promo"].drop(13)),
            "'promo' .* no value for id 'b' at 2024-07-22",
        ),
        (FUTURE.assign(price="cheap"), "column 'price' of exog must hold only numbers"),
        (FUTURE.drop(columns="promo"), "no column 'promo', which the model was fitted with"),
        (FUTURE.drop(columns="ds")[:-1], "9 rows for id 'c' and no times, but needs 10"),
        (FUTURE[["price", "promo"]], "3 series, so exog must be a table with their ids"),
        (FUTURE.assign(ds=FUTURE["ds"].dt.tz_localize("UTC")), "no row for id 'a'"),
    ],
)
def test_a_bad_future_table_is_refused_by_name(make, exog, message):
    with pytest.raises(ValueError, match=message):
        make().fit(TRAIN[TRAIN["ds"] > DAYS[150]], past="rain").forecast(10, exog=exog)


def test_inputs_that_are_left_out_are_named(make):
    model = make().fit(TRAIN, past="rain")
    with pytest.raises(ValueError, match="past column 'rain', which is neither in y nor in past"):
        model.update(TEST.drop(columns="rain"))
    with pytest.raises(ValueError, match="constant column 'size', which is neither in history"):
        model.forecast(2, history=TRAIN.drop(columns="size"), exog=FUTURE)
    with pytest.raises(ValueError, match="exog has no row for id 'a' at 2024-01-01"):
        make().fit(TRAIN[[*KEYS, "y"]], FUTURE)
    with pytest.warns(UserWarning, match="input 'rain' has no values, so the model goes without"):
        make().fit(TRAIN.assign(rain=np.nan), past="rain")
    with pytest.raises(ValueError, match="fitted with no exog columns"):
        make().fit(TRAIN[[*KEYS, "y"]]).forecast(2, exog=FUTURE)


def leading(n_rows=600):
    """Return a series, and an input that shows its noise three rows early."""
    noise = np.random.default_rng(0).normal(size=n_rows + 3)
    return 20 + 2 * noise[:-3], noise[3:]


def test_a_past_input_that_leads_is_used(make):
    y, lead = leading()
    model, errors = make(horizon=3).fit(y[:570], past=lead[:570]), []
    for start in range(570, 600, 3):
        errors.append(model.forecast(3) - y[start : start + 3])
        model.update(y[start : start + 3], past=lead[start : start + 3], learn=False)
    assert np.std(errors) < 0.6 * y.std()
    with pytest.raises(ValueError, match="fitted with 1 past column, but got none"):
        model.update(y[:3])


@pytest.mark.parametrize("horizon", [3, 6])
def test_a_backtest_never_sees_past_inputs_after_its_origin(make, horizon):
    y, lead = leading(200)
    model, origins = make(horizon=3).fit(y[:150], past=lead[:150]), np.array([160, 170])

    def forecasts(past):
        panel = read_panel(y, past=past)
        return model._backtest(panel, 0 * origins, origins, horizon, own=True).quantile(0.7)[..., 0]

    spoilt = np.where(np.arange(200) < 170, lead, 9.0)
    np.testing.assert_allclose(forecasts(spoilt), forecasts(lead))
    model_at_170 = make(horizon=3).fit(y[:150], past=lead[:150])
    model_at_170.update(y[150:170], past=lead[150:170], learn=False)
    expected = model_at_170.forecast_quantiles(horizon, 0.7)[0]
    np.testing.assert_allclose(forecasts(lead)[1], expected, rtol=1e-3)


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("off", [0, np.nan])
def test_a_flag_may_be_blank_when_it_is_off(make, rng, long, off):
    on = rng.random(200) < 0.15
    rows = pd.DataFrame(
        {"y": 100 + 50 * on + rng.normal(size=200), "flag": np.where(on, 1, np.nan)}
    )
    rows, future = rows.set_axis(DAYS[:200]), pd.DataFrame({"flag": [off, off, 1]}, DAYS[200:203])
    if long:
        model = make().fit(rows.assign(unique_id="a").rename_axis("ds").reset_index())
    else:
        model = make().fit(rows[["y"]], rows[["flag"]])
    np.testing.assert_allclose(model.forecast(3, exog=future)["y"], [100, 100, 150], atol=2)


@pytest.mark.parametrize("key", ["a", "b"])
def test_a_series_that_lacks_an_input_goes_without_it(make, key):
    table = ALL[[*KEYS, "y", "price"]].assign(y=50 - 3 * ALL["price"] + 0.3 * ALL["rain"])
    table.loc[table["unique_id"] == key, "price"] = np.nan
    result = make().fit(table.loc[TRAIN.index]).forecast(10, exog=table)
    errors = (result["y"] - table["y"].drop(TRAIN.index).to_numpy()).abs()
    lacks = result["unique_id"] == key
    assert errors[~lacks].mean() < 1
    np.testing.assert_allclose(result["y"][lacks], 35, atol=3)


@pytest.mark.parametrize(
    ("future", "message"),
    [
        (lambda x: None, "give it for the 5 future rows.* needs 'heat' from 2024-07-19 on"),
        (lambda x: x.rename("price"), r"\['price'\], but .* needs 'heat' from 2024-07-19 on"),
        (lambda x: x.to_frame("Heat"), r"\['Heat'\], but .* needs 'heat' from 2024-07-19 on"),
        (lambda x: pl.Series("price", x.to_numpy()), r"\['price'\], but .* needs 'heat'"),
        (lambda x: x[:3], "no row for 2024-07-22, .* needs 'heat'"),
        (lambda x: x.to_numpy()[:3], "3 rows .* none for 2024-07-22; .* needs 'heat'"),
        (lambda x: x.mask(x.index == DAYS[202]), "'heat' of exog has no value for 2024-07-21"),
    ],
)
def test_bad_future_inputs_are_refused_by_column_and_date(make, future, message):
    rows = ALL[:210].set_index("ds").rename(columns={"rain": "heat"})
    model = make().fit(rows["y"][:200], rows["heat"])
    with pytest.raises(ValueError, match=message):
        model.forecast(5, exog=future(rows["heat"][200:]))
    assert_series_equal(
        *(model.forecast(5, exog=x) for x in (rows["heat"], rows["heat"].rename(None)))
    )


@pytest.mark.filterwarnings("ignore:.*categories")
@pytest.mark.parametrize("exog", [None, []])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_totals_go_by_the_labels_of_any_constant(exog, convert, tmp_path):
    ids = np.arange(80).repeat(20)
    table = pd.DataFrame({"unique_id": ids, "ds": np.tile(DAYS[:20], 80), "y": 1.0 + ids})
    table["store"], table["big"] = (ids // 2).astype("int16"), ids > 9
    table["town"] = pd.Series(ids // 2).map("t{:02}".format).mask(ids > 77)
    table["kind"] = pd.Categorical.from_codes(ids // 2, [f"k{i:02}" for i in range(40)])
    echolift.save(echolift.AutoForecaster(1).fit(convert(table), exog), tmp_path / "model")
    model = echolift.load(tmp_path / "model")
    for by in ("store", "town", "kind", "big"):
        result, column = model.forecast_totals(1, by=by), convert(table)[by]
        assert result[by].dtype == column.dtype
        wanted = table[::20].groupby(by, dropna=False, observed=True)["y"].sum()
        found = (result if convert is pd.DataFrame else result.to_pandas()).sort_values("y")
        assert found[by].isna().tolist() == wanted.index.isna().tolist()
        assert list(map(str, found[by].dropna())) == list(map(str, wanted.index.dropna()))
        np.testing.assert_allclose(found["y"], wanted, rtol=1e-3)


@pytest.fixture
def departments(rng):
    keys = [[1, 2], [1, 2], pd.date_range("2024", periods=60)]
    table = pd.MultiIndex.from_product(keys, names=["shop", "dept", "ds"]).to_frame(index=False)
    heat = rng.normal(size=(2, 1, 60)).repeat(2, axis=1).ravel()
    table = table.assign(heat=heat, y=50 + 5 * heat + rng.normal(size=240))
    return table[table["ds"] < "2024-02-25"], table[table["ds"] >= "2024-02-25"]


def test_inputs_match_on_the_id_columns_that_they_have(make, departments):
    (train, test), ids = departments, ["shop", "dept"]
    weather = pd.concat(departments)[["shop", "ds", "heat"]].drop_duplicates()
    found = make().fit(train.drop(columns="heat"), weather, id_col=ids).forecast(5, exog=weather)
    pd.testing.assert_frame_equal(found, make().fit(train, id_col=ids).forecast(5, exog=test))


@pytest.mark.parametrize("unused", ["constant", "never given"])
def test_future_rows_that_would_not_be_used_may_be_left_out(make, departments, unused):
    train, test = (
        own.assign(heat=0.0 if unused == "constant" else own["heat"].where(own["shop"] == 1))
        for own in departments
    )
    model = make().fit(train, id_col=["shop", "dept"])
    found = model.forecast(5, exog=test[test["shop"] == 1])
    pd.testing.assert_frame_equal(found, model.forecast(5, exog=test))
