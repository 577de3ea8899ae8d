import datetime
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from echolift.tables import read_series, write_table

DAYS = pd.date_range("2024-01-30", periods=3)
WIDE = pd.DataFrame({"date": DAYS, "a": [1.5, np.nan, 0.1], "shop": "x", "b": [-2, 3, 4]})
IDS = ["007", "=1+1", "NA", "7"]
LONG = pd.DataFrame(
    {"unique_id": np.repeat(IDS, 3), "ds": np.tile(DAYS, 4), "y": np.arange(12.0)}
).assign(promo=["None", "tv", "web"] * 4)


def saved(frame, path):
    if path.suffix == ".parquet":
        pytest.importorskip("pyarrow")
        frame.to_parquet(path)
    elif path.suffix == ".xlsx":
        pytest.importorskip("openpyxl")
        with pd.ExcelWriter(path, engine="openpyxl") as writer:
            frame.to_excel(writer, index=False, startrow=2)
            sheet = writer.book.active
            sheet["A1"] = "Sales by day"
            for cell in sheet["A"]:
                cell.data_type = "s" if cell.data_type == "f" else cell.data_type
    else:
        frame.to_csv(path, index=False)
    return path


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "in.csv").write_text(text)
        return read_series(tmp_path / "in.csv", **options)

    return read


@pytest.mark.parametrize("ending", ["csv.gz", "csv.bz2", "csv.xz", "zip", "parquet", "xlsx"])
def test_every_format_gives_the_same_table(tmp_path, ending):
    path = saved(WIDE, tmp_path / f"in.{ending}")
    table = read_series(path)
    assert list(table.frame.index) == list(DAYS)
    assert_array_equal(table.frame, WIDE[["a", "b"]])
    assert (table.time, table.ignored, table.resolution) == (("date",), ("shop",), "day")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="not a readable"):
        read_series(path)


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_long_files_keep_ids_and_categories_as_text(tmp_path, ending):
    shuffled = LONG.sort_values("ds", ascending=False, kind="stable")
    table = read_series(saved(shuffled, tmp_path / f"in.{ending}"), inputs="promo")
    assert (table.id, table.time) == ("unique_id", ("ds",))
    assert table.frame.reset_index().to_dict("list") == LONG.to_dict("list")


@pytest.mark.parametrize(
    "frame",
    [
        WIDE.set_index("date"),
        WIDE.set_index("date").rename_axis(None),
        WIDE.assign(date=DAYS.date),
        WIDE.assign(date=DAYS.strftime("%d/%m/%Y")),
        WIDE.assign(date=[20240130, 20240131, 20240201], b=["-2", "3", "4"]),
        WIDE.assign(year=2024, month=DAYS.month, day=DAYS.day).drop(columns="date"),
        WIDE.convert_dtypes().set_axis([5, 1, 9]),
    ],
)
def test_parquet_columns_of_any_type(tmp_path, frame):
    table = read_series(saved(frame, tmp_path / "in.parquet"))
    assert list(table.frame.index) == list(DAYS)
    assert_array_equal(table.frame, WIDE[["a", "b"]])


def test_sheets_and_times_of_day(tmp_path):
    pytest.importorskip("openpyxl")
    frame = pd.DataFrame({"date": DAYS[0], "time": [datetime.time(8), datetime.time(9)]})
    with pd.ExcelWriter(path := tmp_path / "in.xlsx") as writer:
        frame.assign(y=[1, "oops"]).to_excel(writer, sheet_name="old", index=False)
        frame.assign(y=[1.234, "2,5"]).to_excel(writer, sheet_name="new", index=False)
    series = read_series(path, sheet="new", decimal=",").frame.y
    assert dict(zip(series.index.hour, series, strict=True)) == {8: 1.234, 9: 2.5}
    with pytest.raises(ValueError, match="row 3: 'oops'"):
        read_series(path, columns="y")
    with pytest.raises(ValueError, match="'old', 'new'"):
        read_series(path, sheet="other")


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("in.parquet", "pyarrow.parquet", "parquet"), ("in.xlsx", "openpyxl", "excel")],
)
def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch, name, module, extra):
    (tmp_path / name).write_text("x")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install 'echolift\[{extra}\]'"):
        read_series(tmp_path / name)


def test_long_tables_are_written_with_their_ids_as_text(tmp_path):
    pytest.importorskip("pyarrow")
    frame = LONG.set_index(["unique_id", "ds"])
    write_table(frame, tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet").to_dict("list") == LONG.to_dict("list")
    write_table(frame, tmp_path / "out.csv.gz")
    text = pd.read_csv(tmp_path / "out.csv.gz", dtype=str, keep_default_na=False)
    assert list(text.unique_id[::3]) == ["007", "'=1+1", "NA", "7"]
    assert text.ds[0] == "2024-01-30"
    write_table(pd.DataFrame({"y": [1, 2]}, ["-1", "-1+1"]), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "step,y\n-1,1\n'-1+1,2\n"
    with pytest.raises(ValueError, match=r"\.parquet"):
        write_table(frame, tmp_path / "out.xlsx")


@pytest.mark.parametrize(
    ("text", "options", "index"),
    [
        ("shop,week,y\na,2,5\nb,1,6\na,1,4\n", {"id": "SHOP"}, [("a", 1), ("a", 2), ("b", 1)]),
        ("shop,y\na,4\nb,6\na,5\n", {"id": "shop"}, [("a", 0), ("a", 1), ("b", 0)]),
        ("unique_id,ds,y\na,1,4\na,2,5\nTotal,1,6\n", {}, [("a", 1), ("a", 2), ("Total", 1)]),
        ("unique_id,ds,y\na,1,4\nb,2,5\nc,3,6\n", {}, [1, 2, 3]),
        ("unique_id,ds,y\na,1,4\na,2,5\na,3,6\n", {"id": "none"}, [1, 2, 3]),
    ],
)
def test_ids_and_times_of_long_files(read, text, options, index):
    assert read(text, **options).frame.y.to_dict() == dict(zip(index, [4, 5, 6], strict=True))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LONG.rename(columns={"unique_id": "shop"}).to_csv(index=False), {}, "give id='shop'"),
        ("shop,week,y\n1,202101,5\n1,202102,5\n2,202101,5\n", {}, "give id='shop'"),
        ("unique_id,ds,y\n007,1,4\n007,1,5\n", {}, "lines 2 and 3.*id, '007'.*time, 1"),
        ("unique_id,ds,y\na,1,4\na,2,4\n,1,5\n", {}, "line 4: the id"),
        ("unique_id,ds,y\na,1,4\na,2,4\nTotal,,8\n", {}, "line 4 is a row of totals"),
        ("week,y\n202152,1\n202153,2\n", {}, "line 3: '202153'.*ISO"),
        ("period,y\n202112,1\n202113,2\n202201,3\n", {}, "line 3: '202113'.*month"),
        ("y,price\n1,2\n2,3\n3,oops\n", {"inputs": "price"}, "line 4: 'oops'"),
        ("t,y\n2024-03-31 02:30,1\n", {"timezone": "Europe/Berlin"}, "line 2.*skipped"),
        ("t,y\n1,1\n2,2\n", {"timezone": "Europe/Berlin"}, "needs a column of dates"),
        ("t,y\n1,1\n2,2\n", {"timezone": "Berlin"}, "timezone='Berlin'"),
    ],
)
def test_errors_name_keywords(read, text, options, message):
    with pytest.raises(ValueError, match=message) as caught:
        read(text, **options)
    assert " --" not in str(caught.value)


def test_inputs_are_numbers_or_categories(read):
    frame = read("y,a,b,c\n1,0,true,1.5\n2,x,,NA\n3,z,False,2\n", inputs="a,b,c").frame
    np.testing.assert_equal(
        frame.to_dict("list"),
        {"y": [1, 2, 3], "a": ["0", "x", "z"], "b": [1, np.nan, 0], "c": [1.5, np.nan, 2]},
    )


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("ids", [[""], ["a,", "b,"]])
def test_the_repeated_autumn_hour(read, step, ids):
    times = pd.date_range("2024-10-26", periods=100, freq="30min", tz="Europe/Berlin")
    rows = [f"{key}{time:%Y-%m-%d %H:%M},{i}\n" for i, time in enumerate(times) for key in ids]
    text = "unique_id," * (len(ids) > 1) + "ds,y\n" + "".join(rows[::step])
    with pytest.raises(ValueError, match="timezone="):
        read(text)
    frame = read(text, timezone="Europe/Berlin").frame
    assert list(frame.index.get_level_values("ds")) == list(times) * len(ids)
    assert list(frame.y) == list(range(100)) * len(ids)


@pytest.mark.parametrize(
    ("name", "packed", "last", "written"),
    [
        ("week", [202052, 202053, 202101], "2021-01-04", "2021-W01"),
        ("t", [202251, 202252, 202301], "2023-01-02", "2023-W01"),
        ("t", [202211, 202212, 202301], "2023-01-01", "2023-01"),
        ("quarter", [20221, 20222, 20223], "2022-07-01", "2022-07"),
        ("quarter", [202203, 202204, 202301], "2023-01-01", "2023-01"),
        ("day", [2024365, 2024366, 2025001], "2025-01-01", "2025-01-01"),
        ("step", [202199, 202200, 202201], "202201", "202201"),
    ],
)
def test_a_calendar_packed_in_an_integer(read, capsys, name, packed, last, written):
    table = read(f"{name},y\n" + "".join(f"{time},1\n" for time in packed))
    assert str(table.frame.index[-1]).startswith(last)
    write_table(table.frame, resolution=table.resolution)
    assert capsys.readouterr().out.endswith(f"\n{written},1.0\n")


@pytest.mark.parametrize("times", [DAYS.date, [2001, 2002, 2003]])
def test_units_that_are_only_signs(read, times):
    rows = "".join(f"{time},north,{i},2\n" for i, time in enumerate(times))
    frame = read("date,store,sales,visits\n,,-,-\n" + rows).frame
    assert frame.to_dict("list") == {"sales": [0, 1, 2], "visits": [2, 2, 2]}


def test_a_composed_time_is_called_time(read):
    assert read("No,year,month,day,y\n1,2010,1,1,5\n2,2010,1,2,6\n").frame.index.name == "time"
    assert read("year,week,y\n2020,53,5\n2021,1,6\n").frame.index[1] == pd.Timestamp("2021-01-04")
