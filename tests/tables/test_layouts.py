"""Layouts that people have, and those that are unclear."""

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
    assert DAYS[9] not in read(log, every="D", absent="missing").frame.index


def test_a_part_of_a_period_is_no_slump(read):
    days = pd.date_range("2024-01-04", "2024-02-13")
    with pytest.warns(UserWarning, match="only part"):
        frame = read(
            pd.DataFrame({"date": days, "y": 1, "price": 2}), every="W", inputs="price"
        ).frame
    assert_allclose(frame, [[7, 2]] * 5)
