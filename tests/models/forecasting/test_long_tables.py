import datetime as dt

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import echolift
from echolift.models.forecasting.panel import placing

pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")

DAYS = pd.date_range("2024-01-01", periods=120)
SPANS = {"007": (0, 80), "=1+1": (10, 84), "s2": (0, 75), "s10": (30, 80)}


def values(key, times):
    level = 20 + 10 * list(SPANS).index(key)
    noise = np.random.default_rng(level).normal(0, 0.3, len(DAYS))
    return (level + 3 * np.sin(2 * np.pi * np.arange(len(DAYS)) / 7) + noise)[times]


def table(spans=SPANS):
    parts = [
        pd.DataFrame({"unique_id": key, "ds": DAYS[a:b], "y": values(key, slice(a, b))})
        for key, (a, b) in spans.items()
    ]
    return pd.concat(parts, ignore_index=True)


def following(n_rows, ids=SPANS):
    return table({key: (SPANS[key][1], SPANS[key][1] + n_rows) for key in ids})


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)


def test_a_long_table_gives_the_numbers_of_its_series(make):
    dated = [part.set_index("ds")["y"] for _, part in table().groupby("unique_id", sort=False)]
    expected = following(5).assign(y=np.concatenate(make().fit(dated).forecast(5)))
    for frame in (table(), shuffled(table()), table()[::-1]):
        assert_frame_equal(make().fit(frame).forecast(5), expected)
    np.testing.assert_allclose(expected["y"], following(5)["y"], atol=2)


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda f: pl.from_pandas(f).cast({"ds": pl.Date, "unique_id": pl.Categorical}),
        lambda f: pl.from_pandas(f).cast({"unique_id": pl.Enum(list(SPANS))}),
        lambda f: pl.from_pandas(f.assign(ds=f["ds"].dt.tz_localize("Europe/Berlin"))),
        lambda f: pl.from_pandas(f.assign(ds=f["ds"].dt.day_of_year.astype("int16"))),
        lambda f: pa.table(
            {"unique_id": list(f["unique_id"]), "ds": list(f["ds"].dt.date), "y": f["y"]}
        ),
        lambda f: f.astype({"unique_id": pd.CategoricalDtype([*SPANS, "unused"])}),
        lambda f: f.assign(unique_id=f["unique_id"].map(list(SPANS).index).astype("int8")),
        lambda f: f.assign(
            unique_id=f["unique_id"].map(dict(zip(SPANS, [1, "=", "a", "b"], strict=True)))
        ),
        lambda f: f.assign(ds=f["ds"].dt.date),
        lambda f: f.assign(ds=f["ds"].dt.to_period("D")),
        lambda f: f.assign(ds=f["ds"].dt.strftime("%Y%m%d").astype("int32")),
        lambda f: f.astype({"ds": "date32[pyarrow]", "unique_id": "string"}),
        lambda f: f[["y", "ds", "unique_id"]],
        lambda f: f.set_index("ds"),
        lambda f: f.set_index("unique_id"),
        lambda f: f.set_index(["unique_id", "ds"]),
        lambda f: f.set_index(["ds", "unique_id"])["y"],
        lambda f: f.set_index(["unique_id", "ds"])["y"].rename(None).rename_axis([None, None]),
    ],
)
def test_the_result_has_the_form_of_the_table(make, convert, tmp_path):
    model = make(season=7).fit(convert(shuffled(table())))
    reference = make(season=7).fit(table())
    model.update(convert(following(3)))
    reference.update(following(3))
    echolift.save(model, tmp_path / "model")
    result, wanted = echolift.load(tmp_path / "model").forecast(4), convert(reference.forecast(4))
    assert type(result) is type(wanted)
    if isinstance(wanted, pd.Series):
        assert_series_equal(result, wanted, rtol=0.03)
    elif isinstance(wanted, pd.DataFrame):
        assert_frame_equal(result, wanted, rtol=0.03, check_freq=False)
    else:
        assert result.schema == wanted.schema
        result, wanted = (pl.DataFrame(frame) for frame in (result, wanted))
        assert result.drop("y").equals(wanted.drop("y"))
        np.testing.assert_allclose(result["y"], wanted["y"], rtol=0.03)


def test_columns_can_be_named(make):
    def convert(frame):
        frame = frame.rename(columns={"unique_id": "item", "ds": "day", "y": "sales"})
        return frame.assign(store=frame["item"].str.startswith("s").astype(int))

    names = {"id_col": ["store", "item"], "time_col": "day", "target_col": "sales"}
    model, expected = make().fit(convert(table()), **names), make().fit(table()).forecast(3)
    assert_frame_equal(model.forecast(3), convert(expected))
    assert [labels.id for labels in model.labels_][::3] == [(0, "007"), (1, "s10")]
    assert list(model.forecast(3, history=convert(table()))) == list(convert(expected))


def test_several_targets(make):
    frame = table().assign(visits=lambda f: 2 * f["y"])
    result = make().fit(frame, target_col=["y", "visits"]).forecast(3)
    np.testing.assert_allclose(result["visits"], 2 * result["y"], rtol=0.05)


def test_text_times_come_back_as_dates(make):
    frame = table().assign(ds=lambda f: f["ds"].dt.strftime("%Y-%m-%d"))
    assert list(make().fit(frame).forecast(2)["ds"]) == list(following(2)["ds"])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("names", [{}, {"ds": "date", "y": "sales"}])
def test_one_series_with_a_column_of_times(make, convert, names):
    frame = table({"s2": (0, 80)}).drop(columns="unique_id")
    expected = make().fit(frame.set_index("ds")).forecast(4).reset_index().rename(columns=names)
    result = make().fit(convert(frame[::-1].rename(columns=names))).forecast(4)
    assert_frame_equal(result if convert is pd.DataFrame else result.to_pandas(), expected)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame])
def test_a_column_of_packed_weeks_is_the_time(make, convert):
    weeks = [100 * year + week for year in (2022, 2023) for week in range(1, 53)]
    frame = convert({"week": weeks, "sales": values("s2", slice(104))})
    assert list(make().fit(frame).forecast(2)["week"]) == [202401, 202402]


def test_times_that_pass_for_values_are_reported(make):
    frame = pd.DataFrame({"store": np.arange(80) % 2, "week": np.arange(80) // 2})
    with pytest.warns(UserWarning, match="column 'week' of y .* time_col"):
        make().fit(frame.assign(sales=values("s2", slice(80))))


def test_integer_ids_in_an_arrow_dictionary_stay_integers(make):
    frame = table().assign(unique_id=lambda f: pd.Categorical(f["unique_id"].map(len) // 3))
    frame = frame.drop_duplicates(["unique_id", "ds"])
    assert make().fit(pa.table(frame)).forecast(1)["unique_id"].to_pylist() == [0, 1]


def test_a_wide_frame_with_a_column_called_y_is_still_forecast_whole(make):
    frame = pd.DataFrame({key: values("s2", slice(80)) for key in "xyz"}, DAYS[:80])
    assert list(make().fit(frame).forecast(2)) == ["x", "y", "z"]


@pytest.mark.parametrize("part", [lambda f: f.set_index("ds")["y"], lambda f: f[["ds", "y"]]])
def test_a_dict_gives_a_dict(make, part):
    def by_id(frame):
        return {key: part(rows) for key, rows in frame.groupby("unique_id", sort=False)}

    model, reference = make().fit(by_id(table())), make().fit(table())
    model.update(by_id(following(2, ["s10", "007"])))
    reference.update(following(2, ["s10", "007"]))
    result, expected = model.forecast(3), by_id(reference.forecast(3))
    assert list(result) == list(SPANS)
    for key in SPANS:
        assert_frame_equal(
            pd.DataFrame(result[key]).reset_index(drop=result[key].ndim == 2),
            pd.DataFrame(expected[key]).reset_index(drop=result[key].ndim == 2),
        )


def test_absent_rows_are_missing_values(make):
    frame = table()
    absent = frame.index.isin([3, 4, 100, 170])
    model = make().fit(shuffled(frame[~absent]))
    reference = make().fit(frame.assign(y=frame["y"].mask(absent)))
    assert_frame_equal(model.forecast(3), reference.forecast(3))
    assert_frame_equal(model.fitted_values().drop(columns="y"), frame.drop(columns="y"))
    assert model.residuals()["y"][absent].isna().all()


def test_series_may_have_their_own_steps(make):
    times = {
        "daily": DAYS[:40],
        "mondays": pd.date_range("2023-01-02", periods=40, freq="7D"),
        "monthly": pd.date_range("2021-01-01", periods=40, freq="MS"),
        "thursdays": pd.date_range("2023-01-05", periods=40, freq="7D"),
    }

    def rows(part, ids):
        y = values("s2", part)
        return pd.concat(pd.DataFrame({"unique_id": k, "ds": times[k][part], "y": y}) for k in ids)

    for ids in (list(times), ["mondays", "thursdays"]):
        model = make().fit(rows(slice(33), ids)).update(rows(slice(33, 37), ids))
        assert list(model.forecast(3)["ds"]) == list(rows(slice(37, 40), ids)["ds"])


def test_an_update_may_leave_series_out(make):
    at_once = make().fit(table()).update(following(4), learn=False)
    model = make().fit(table())
    before = model.forecast(3)
    model.update(following(4, ["s2"]), learn=False)
    others = before["unique_id"] != "s2"
    assert_frame_equal(model.forecast(3)[others], before[others])
    model.update(shuffled(following(4, ["007", "=1+1", "s10"])), learn=False)
    assert_frame_equal(model.forecast(3), at_once.forecast(3))


def test_a_history_may_bring_new_ids(make):
    model, history = make().fit(table()), table().replace({"unique_id": {"s10": "s11"}})
    expected = following(3).replace({"unique_id": {"s10": "s11"}})
    assert_frame_equal(model.forecast(3, history=shuffled(history)), expected, atol=2)
    assert isinstance(model.forecast(3, history=pl.from_pandas(history).lazy()), pl.DataFrame)
    assert model.forecast(3, history=values("s2", slice(60))).shape == (3,)


def test_intervals_quantiles_and_paths_are_long_too(make):
    model = make().fit(table())
    (lower, upper), keys = model.forecast_interval(3, level=0.8), following(3).drop(columns="y")
    quantiles = model.forecast_quantiles(3, [0.1, 0.9])
    assert_frame_equal(quantiles, keys.assign(**{"y_0.1": lower["y"], "y_0.9": upper["y"]}))
    assert list(model.sample(3, 2, random_state=0)) == ["unique_id", "ds", "y_0", "y_1"]


def test_thin_series_are_named_by_id(make):
    with pytest.warns(UserWarning, match="values in series 's10' of y"):
        model = make().fit(table(SPANS | {"s10": (50, 51)}))
    assert list(model.forecast(2)["ds"][-2:]) == list(DAYS[51:53])


def with_cell(column, value):
    frame = table()
    return frame.assign(**{column: frame[column].mask(frame.index == 81, value)})


@pytest.mark.parametrize(
    ("frame", "names", "message"),
    [
        (with_cell("ds", DAYS[10]), {}, r"repeated rows for id '=1\+1' at 2024-01-11"),
        (with_cell("ds", pd.NaT), {}, "row 81 of y has no time in column 'ds'"),
        (with_cell("unique_id", None), {}, "row 81 of y has no id in column 'unique_id'"),
        (with_cell("y", np.inf), {}, r"is infinite for id '=1\+1' at 2024-01-12"),
        (with_cell("ds", DAYS[11] + dt.timedelta(hours=11)), {}, r"series '=1\+1' of y, .* evenly"),
        (table().rename(columns={"unique_id": "shop"}), {}, "give id_col='shop'"),
        (table().assign(unique_id="a", item=table()["unique_id"]), {}, r"\['unique_id', 'item'\]"),
        (table().set_index("ds").set_axis(["shop", "y"], axis=1), {}, "id_col"),
        (table(), {"id_col": "shop"}, "no column 'shop', which id_col names; it has 'unique_id'"),
        (table(), {"past": ["rain"]}, "no column 'rain', which past names"),
        (table(), {"past": "y", "target_col": "y"}, "'y' can be only one of"),
        (table().rename(columns={"y": "a"}).assign(b=1), {}, "as target_col, among 'a', 'b'"),
        (table().assign(ds="soon"), {}, "in y, 'soon' in column 'ds' is not a date"),
        (table().drop(columns="ds").assign(week=1), {}, "name the times as time_col"),
        (table().assign(y="many"), {}, "column 'y' of y must hold only numbers"),
        (table().assign(paid=table()["ds"]), {}, "column 'paid' of exog must hold only numbers"),
        (table().set_axis(["shop", "date", "sales"], axis=1), {}, "give id_col='shop'"),
        (table().set_index(["unique_id", "ds"]).rename_axis(["year", "month"]), {}, "into dates"),
        (table()[:0], {}, "at least one row"),
        (np.ones(50), {"id_col": "a"}, "id_col names a column, but y is not a table"),
    ],
)
def test_a_bad_table_is_refused_by_name(make, frame, names, message):
    with pytest.raises(ValueError, match=message) as caught:
        make().fit(frame, **names)
    assert "--" not in str(caught.value)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (following(2, ["s2"]).assign(unique_id=7), "new id 7, which is of another type"),
        (
            following(2, ["s2"]).assign(unique_id="n").drop(columns="ds"),
            "'n' of y is new, so it needs",
        ),
        (following(1, ["s2"]).assign(ds=DAYS[9] + dt.timedelta(hours=11)), "'s2' of y, .* evenly"),
        (
            pd.concat([following(2), following(1, ["s2"]).assign(y=1.0)]),
            "series 's2' of y has two different rows for 2024-03-16",
        ),
        (following(2, ["s2"]).drop(columns="unique_id"), "give their ids in 'unique_id'"),
        (following(2).rename(columns={"y": "z"}), "no column 'y', which the model forecasts"),
    ],
)
def test_a_bad_update_leaves_the_model_as_it_was(make, rows, message):
    model = make().fit(table())
    before = model.forecast(2)
    with pytest.raises(ValueError, match=message):
        model.update(rows)
    assert_frame_equal(model.forecast(2), before)


@pytest.mark.parametrize("as_list", [False, True])
def test_a_shared_calendar_is_analysed_and_saved_once(make, monkeypatch, as_list):
    y = {i: pd.Series(values("s2", slice(40)), DAYS[i : i + 40]) for i in range(30)}
    calls, regularize = [], placing.regularize
    monkeypatch.setattr(placing, "regularize", lambda *args: calls.append(1) or regularize(*args))
    model = make().fit(list(y.values()) if as_list else pd.concat(y))
    assert len(calls) == len(model.rows_.joined.calendar.grids) == 1
    forecast = model.forecast(2)
    last = forecast[29] if as_list else forecast.loc[29]
    assert list(last.index) == list(DAYS[69:71])
