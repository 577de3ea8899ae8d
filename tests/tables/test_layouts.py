"""Layouts that people have, and those that are unclear."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echolift import AutoForecaster
from echolift.tables import find_step, future_index, read_series

DAYS = pd.date_range("2024-01-01", periods=28)
SALES = np.arange(36.0).reshape(3, 12) ** 1.5 // 1


@pytest.fixture
def read(tmp_path):
    def read(table, **options):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (tmp_path / "in.csv").write_text(text)
        return read_series(tmp_path / "in.csv", **options)

    return read


@pytest.mark.parametrize("name", ["MarkDown1", "margin2024", "decile1", "May2024", "2024-05"])
def test_a_name_like_a_date_is_a_name(read, name):
    frame = read(pd.DataFrame({"date": DAYS, "y": 1.5, name: range(28)})).frame
    assert (list(frame), len(frame)) == (["y", name], 28)


@pytest.mark.parametrize("order", [["Time", "y", "Date"], ["Date", "Time", "y"]])
def test_full_times_beside_a_column_of_dates(read, order):
    times = pd.date_range("2024-01-01 13:00", periods=100, freq="30min", tz="UTC")
    local = times.tz_convert("Australia/Melbourne").date
    table = read(pd.DataFrame({"Time": times.strftime("%FT%TZ"), "y": 1, "Date": local})[order])
    assert list(table.frame.index) == list(times)


def test_a_date_of_export_is_not_the_time(read):
    assert read(pd.DataFrame({"saved": DAYS[-1], "sold": DAYS, "y": 1})).time == ("sold",)


def test_several_id_columns(read):
    keys = pd.MultiIndex.from_product([["2", "1"], ["a", "b"], DAYS], names=["Store", "Dept", "ds"])
    rows = pd.DataFrame({"y": np.arange(112.0)}, keys)
    table = read(rows.reset_index(), id="store,dept")
    assert (table.id, table.frame.y.to_dict()) == ("Store,Dept", rows.y.to_dict())
    with pytest.raises(ValueError, match="give id='Store,Dept'"):
        read(rows.reset_index())


def test_ids_that_differ_by_a_space_are_one(read):
    rows = pd.DataFrame({"unique_id": ["a"] * 25 + ["a ", " a", "a\u00a0"], "ds": DAYS, "y": 1})
    assert set(read(rows).frame.index.get_level_values(0)) == {"a"}


@pytest.mark.parametrize("products", [["P1", "NA", "P3"], ["1", "02", "3"]])
@pytest.mark.parametrize(
    ("names", "times"),
    [
        ([f"W{j}" for j in range(12)], range(12)),
        ([f"week {j}" for j in range(1, 13)], range(1, 13)),
        (range(2001, 2013), range(2001, 2013)),
        (range(202401, 202413), pd.date_range("2024", periods=12, freq="MS")),
        (DAYS[12:24].strftime("%d/%m/%Y"), DAYS[12:24]),
        (pd.date_range("2024", periods=12, freq="MS").strftime("%b"), range(1, 13)),
    ],
)
def test_periods_across(read, products, names, times):
    table = pd.DataFrame(SALES, products, names).rename_axis("product").reset_index()
    with pytest.raises(ValueError, match="across=True"):
        read(table)
    text = "Sales,2024\n\n" + table.assign(Total=SALES.sum(axis=1)).to_csv(index=False)
    y = read(text, across=True, date_order="ym").frame.y
    assert list(y.index) == [(product, time) for product in products for time in times]
    assert_array_equal(y, SALES.ravel())


def test_years_down_and_months_across_are_one_series(read):
    months = pd.date_range("2021", periods=36, freq="MS")
    table = pd.DataFrame(SALES, [2021, 2022, 2023], months[:12].strftime("%B"))
    y = read(table.rename_axis("Year").reset_index(), across=True).frame.y
    assert y.to_dict() == dict(zip(months, SALES.ravel(), strict=True))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("when,y\n3. Woche 24,9\n1. Woche 24,8\n2. Woche 24,7\n", "'when' labels.*time='none'"),
        ("day,y\n" + "".join(f"{d % 9} févr. 24,1\n" for d in range(27)), "'day' labels"),
        ("order_date,y\n45300,9\n45298,8\n45300,7\n", "'order_date' labels"),
        ("unique_id,y\na,1\na,2\n\na,4\nb,1\nb,2\n", "line 4 is blank"),
        (
            "shop,date,updated,y\na,2024-01-01,2024-02-01 1:05,1\n"
            "b,2024-01-01,2024-02-01 1:06,1\nb,2024-01-02,2024-02-01 1:07,1\n",
            "id='shop'",
        ),
        ("week,y\n3,9\n1,8\n2,7\n", "'week' labels.*time="),
        ("y\n10\n20\n\n40\n10\n", "line 4 is blank.*time='none'"),
        ("ds,y\n" + "".join(f"2024{m:02},1\n" for m in range(1, 13)), "months or weeks.*'yw'"),
        ("sold,sent,y\n" + "2024-01-01,2024-01-05,1\n" * 3, "'sold', 'sent' all hold dates"),
        ("date,y\n" + "2024-01-01,1\n" * 3, "every='D'"),
        ("t,y\n1,$5\n2,€6\n3,$7\n", "line 3: '€6'"),
        ("t,y\n1,5%\n2,0.06\n3,7%\n", "line 3: '0.06'"),
    ],
)
def test_what_is_unclear_is_asked(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("text", ["y\n1\n\n2\n\n3\n\n", "y,wind\n1,NW\n2,SE\n3,NW\n", "1\n2\n3\n"])
def test_plain_numbers_are_steps(read, text):
    assert read(text).frame.iloc[:, 0].to_dict() == {0: 1, 1: 2, 2: 3}


@pytest.mark.parametrize(("order", "last"), [("ym", "2024-12-01"), ("yw", "2024-03-18")])
def test_months_or_weeks_can_be_stated(read, order, last):
    rows = pd.DataFrame({"ds": range(202401, 202413), "y": 1.0})
    assert read(rows, date_order=order).frame.index[-1] == pd.Timestamp(last)
    with pytest.raises(ValueError, match="months or weeks"):
        AutoForecaster().fit(rows)


@pytest.mark.parametrize(
    ("form", "freq"),
    [("%G%V", "W-MON"), ("%Y%m", "MS"), ("%Y%j", "D"), ("%Y%m%d", "D"), ("%Y%m%d%H", "h")],
)
def test_files_and_frames_read_packed_times_alike(read, form, freq):
    times = pd.date_range("2023-10-23", periods=80, freq=freq)
    packed = pd.Index(times.strftime(form).astype("int64"), name="ds")
    assert list(read(pd.DataFrame({"ds": packed, "y": 1})).frame.index) == list(times)
    assert list(future_index(packed[:75], 5)) == list(packed[75:])


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%d %b %Y", "%Y-%m-%d"])
def test_frames_read_text_dates_as_files_do(form):
    rows = pd.DataFrame({"ds": DAYS.strftime(form), "y": 1.0})
    assert AutoForecaster().fit(rows).forecast(1).ds[0] == pd.Timestamp("2024-01-29")


def test_one_absent_weekend_is_no_closure():
    days = pd.DatetimeIndex(DAYS[DAYS.day_of_week < 5], freq=None)
    assert future_index(days[:10], 1)[0].day_name() == "Saturday"
    assert find_step(days).describe() == "1 business day"


@pytest.mark.parametrize(
    ("cells", "sep"),
    [
        (["$5", "-$2.50", "$1,200", "($3)"], ","),
        (["5 €", "-2,50 €", "1.200,00 €", "-3 €"], ";"),
        (["5%", "-2.5%", "1200%", "-3 %"], ","),
        (["5,0%", "-2,5%", "1200%", "-3%"], ","),
        (["EUR 5", "EUR -2.5", "1200", "EUR -3"], "\t"),
    ],
)
def test_amounts_are_numbers(read, cells, sep):
    text = pd.DataFrame({"date": DAYS[:4], "y": cells}).to_csv(index=False, sep=sep)
    assert list(read(text).frame.y) == [5, -2.5, 1200, -3]


@pytest.fixture
def log(rng):
    times = DAYS[0] + pd.to_timedelta(rng.integers(0, 70 * 1440, 3000), unit="min")
    rows = pd.DataFrame({"shop": rng.choice(["a", "b"], 3000), "at": times})
    return rows.assign(y=rng.integers(1, 9, 3000))[times.normalize() != DAYS[9]]


@pytest.mark.parametrize(("every", "rule"), [("D", "D"), ("week", "W-MON"), ("6h", "6h")])
def test_a_log_is_summed(read, log, every, rule):
    sums = log.set_index("at").groupby("shop").y.resample(rule, closed="left", label="left").sum()
    assert read(log, id="shop", every=every).frame.y.to_dict() == sums.to_dict()


def test_a_period_without_rows_can_be_missing(read, log):
    assert read(log, every="D").frame.y[DAYS[9]] == 0
    assert np.isnan(read(log, every="D", absent="missing").frame.y[DAYS[9]])


def test_a_part_of_a_period_is_no_slump(read):
    days = pd.date_range("2024-01-04", "2024-02-13")
    with pytest.warns(UserWarning, match="only part"):
        frame = read(
            pd.DataFrame({"date": days, "y": 1, "price": 2}), every="W", inputs="price"
        ).frame
    assert_allclose(frame, [[7, 2]] * 5)


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("W1,W2,W3,Total", [1, 2, 3]),
        ("W51,W52,W1,W2", [51, 52, 53, 54]),
        ("Q3,Q4,Q1,Q3", [3, 4, 5, 7]),
        ("Nov,Dec,Feb,Nov", [11, 12, 14, 23]),
    ],
)
def test_periods_keep_their_order_above_whole_numbers(read, header, times):
    table = read(f"product,{header}\n1001,5,6,7,8\n1002,1,2,3,4\n", across=True)
    assert table.frame.y["1001"].to_dict() == dict(zip(times, [5, 6, 7, 8], strict=False))
    assert table.ignored == (("Total",) if len(times) == 3 else ())


@pytest.mark.parametrize("header", ["2019,2020,2021*", "Feb,Mär,Apr", "M-3,M-2,M-1"])
def test_no_period_is_dropped_or_reversed_in_silence(read, header):
    with pytest.raises(ValueError, match=r"rename it|count down"):
        read(f"product,{header}\na,5,6,7\n", across=True)


@pytest.mark.parametrize(
    ("text", "first", "freq"),
    [
        ("Year,Q3,Q4,Q1,Q2\n2020,0,1,2,3\n2021,4,5,6,7\n", "2020-07", "QS"),
        ("day,0:00,6:00,12:00,18:00\n2024-01-01,0,1,2,3\n2024-01-02,4,5,6,7\n", "2024", "6h"),
    ],
)
def test_times_both_down_and_across(read, text, first, freq):
    y = read(text, across=True).frame.y
    assert y.to_dict() == dict(
        zip(pd.date_range(first, periods=8, freq=freq), range(8), strict=True)
    )


@pytest.mark.parametrize(("form", "order"), [("%y%m%d", "ymd"), ("%d%m%Y", None)])
def test_dates_without_separators(read, form, order):
    rows = pd.DataFrame({"date": DAYS.strftime(form), "y": 1})
    assert list(read(rows, date_order=order).frame.index) == list(DAYS)


def test_a_dollar_sign_does_not_decide_the_decimal_mark(read):
    assert list(read("t;p;q;r\n1;$5,259;1,250;2,5\n2;$5,35;3,125;3\n").frame.q) == [1.25, 3.125]


def test_the_periods_of_a_log_do_not_depend_on_the_file(read, log):
    whole = read(log, every="2D", columns="y").frame.index
    for day in DAYS[2:4]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            assert {*read(log[log["at"] >= day], every="2D").frame.index} <= {*whole}
    with pytest.raises(ValueError, match="15min"):
        read(log, every="15m")


def test_a_batch_with_part_of_a_week_gives_no_sum(read):
    rows = pd.DataFrame({"date": DAYS, "y": 1})
    assert list(read(rows[:5], every="W").frame.y) == [5]
    with pytest.warns(UserWarning, match="only part"), pytest.raises(ValueError, match="no rows"):
        read(rows[4:7], every="W")
