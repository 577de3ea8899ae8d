import io
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from echolift.tables import read_series

CLEAN = "date,a,b\n2024-01-30,1.5,-2\n2024-01-31,1250.25,3\n2024-02-01,0.5,4\n"
DAYS = pd.date_range("2024-01-30", periods=3)
VALUES = [[1.5, -2], [1250.25, 3], [0.5, 4]]
HEADER, *ROWS = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "series.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_series(path, **options)

    return read


SAVED_AS = {
    "clean": CLEAN,
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1250", "1.250"),
    "thousands spaces": EUROPEAN.replace("1250", "1\u00a0250"),
    "thousands commas": CLEAN.replace("1250.25", '"1,250.25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "padding": CLEAN.replace(",", " , "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,\n \n"),
    "blank columns": CLEAN.replace(",", ",,").replace("\n", ",\n"),
    "title": "Sales, by day\nExported,2024-03-01\nStation,12\n\n" + CLEAN,
    "a year for a title": "2024\n" + CLEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "units": "\n".join([HEADER, ",kg,m", *ROWS]),
    "newest first": "\n".join([HEADER, *ROWS[::-1]]),
    "minus sign": CLEAN.replace(",-2", ",−2"),
    "pandas index": "\n".join(["," + HEADER, *(f"{i},{row}" for i, row in enumerate(ROWS))]),
    "text": "\n".join([HEADER + ",shop", *(row + ',"No; 1,\nx"' for row in ROWS)]),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_files_as_people_save_them(read, how):
    table = read(SAVED_AS[how])
    assert list(table.frame.index) == list(DAYS)
    assert list(table.frame) == ["a", "b"]
    assert_array_equal(table.frame, VALUES)
    assert (table.time, table.resolution) == (("date",), "day")
    assert table.ignored == (("shop",) if how == "text" else ())


@pytest.mark.parametrize(
    ("spelling", "freq", "resolution"),
    [
        *((f, "D", "day") for f in ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%Y%m%d"]),
        *((f, "D", "day") for f in ["%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%a, %d %b %Y"]),
        *((f, "MS", "month") for f in ["%Y-%m", "%m/%Y", "%b %Y", "%b-%y", "%Y%m", "%YM%m"]),
        ("%Y.%m", "MS", "month"),
        ("%G-W%V", "W-MON", "day"),
        ("%Y-%m-%dT%H:%M", "h", "minute"),
        ("%m/%d/%Y %I:%M %p", "h", "minute"),
        ("%d.%m.%Y %H.%M.%S", "h", "second"),
        ("%Y%m%dT%H%M%S", "h", "second"),
        ("%Y-%m-%d %H:%M:%S.%f", "250ms", "second"),
    ],
)
def test_date_spellings(read, spelling, freq, resolution):
    dates = pd.date_range("2019-01-25", periods=40, freq=freq)
    table = read("date,y\n" + "".join(f'"{d:{spelling}}",{i}\n' for i, d in enumerate(dates)))
    assert list(table.frame.index) == list(dates)
    assert table.resolution == resolution


@pytest.mark.parametrize(
    ("header", "first", "second", "expected"),
    [
        ("Date,Time", "13/03/2004,23.00.00", "14/03/2004,00.00.00", "2004-03-14"),
        ("date,hour", "2024-01-01,23", "2024-01-01,24", "2024-01-02"),
        ("Year,Month,Day,Hour", "2023,12,31,23", "2024,1,1,0", "2024-01-01"),
        ("year,month", "2023,Dec", "2024,Jan", "2024-01-01"),
        ("year,quarter", "2023,2", "2023,3", "2023-07-01"),
        ("when", "2023Q4", "2024Q1", "2024-01-01"),
        ("when", "Q1 2023", "Q2 2023", "2023-04-01"),
        ("month", "Dec-68", "Jan-69", "1969-01-01"),
        ("time", "45292.0416666667", "45292.0833333333", "2024-01-01 02:00"),
        ("date", "45291", "45292", "2024-01-01"),
        ("timestamp", "1704067140", "1704067200", "2024-01-01 00:00Z"),
        ("timestamp", "1704067140000", "1704067200000", "2024-01-01 00:00Z"),
        ("t", "2024-01-01T00:00Z", "2024-01-01T01:00Z", "2024-01-01 01:00Z"),
        ("t", "2024-10-27 02:00+02:00", "2024-10-27 02:00+01:00", "2024-10-27 01:00Z"),
        ("t", "2024-10-27 00:00-04:00", "2024-11-27 00:00-05:00", "2024-11-27"),
        ("Year", "1999", "2000", 2000),
        ("time (s)", "0.25", "0.5", 0.5),
        ("clock", "10:00", "10:01", 36060),
        ("", "7", "8", 8),
    ],
)
def test_time_columns(read, header, first, second, expected):
    frame = read(f"{header},y\n{first},5.5\n{second},3.5\n").frame
    assert frame.index[1] == (pd.Timestamp(expected) if isinstance(expected, str) else expected)
    assert frame.to_dict("list") == {"y": [5.5, 3.5]}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1.5\n2\n", {}, {"column1": [1.5, 2]}),
        ("2024-01-01,1\n2024-01-02,2\n", {}, {"column2": [1, 2]}),
        ("y\n1,5\n2,25\n", {}, {"y": [1.5, 2.25]}),
        ("a,b\n1,5\n2,25\n", {}, {"a": [1, 2], "b": [5, 25]}),
        ("1,5\n2,25\n", {"decimal": ","}, {"column1": [1.5, 2.25]}),
        ("# a b\n1.0e+00 2.0e+00\n3.0e+00 4.0e+00\n", {}, {"a": [1, 3], "b": [2, 4]}),
        ('y\n1\n\nNA\n""\n2\n', {"time": "none"}, {"y": [1, np.nan, np.nan, 2]}),
        (",0\n0,1.5\n1,2.5\n", {}, {"0": [1.5, 2.5]}),
        ("date,2020\n2024-01-01,1\n2024-01-02,2\n", {}, {"2020": [1, 2]}),
        ("rain,T\n3,1\n1,2\n2,3\n", {}, {"rain": [3, 1, 2], "T": [1, 2, 3]}),
        ("t;y\n0;1.234\n1;5\n", {"decimal": ","}, {"y": [1234, 5]}),
        ("t;y\n0;-9,0\n1;?\n2;5\n", {"na_values": ["-9", "?"]}, {"y": [np.nan, np.nan, 5]}),
        ("t,y\n0,0\n1,5\n", {"na_values": ["0"]}, {"y": [np.nan, 5]}),
        ("t,y\n1,3\n1,5\n", {"time": "none"}, {"t": [1, 1], "y": [3, 5]}),
        ("k,y\n2,3\n1,5\n", {"time": "K"}, {"y": [5, 3]}),
        ("a,B,c\n1,2,3\n4,5,x\n", {"columns": ["b", "a"]}, {"B": [2, 5], "a": [1, 4]}),
        ("y,on\n1,True\n2,False\n", {"columns": "on"}, {"on": [1, 0]}),
        ("d,y\n01/02/2024,1\n02/01/2024,2\n", {"date_order": "dmy"}, {"y": [2, 1]}),
        ("é\n1\n2\n".encode("cp1252"), {"encoding": "cp1252"}, {"é": [1, 2]}),
    ],
)
def test_columns_and_options(read, text, options, expected):
    np.testing.assert_equal(read(text, **options).frame.to_dict("list"), expected)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "empty"),
        ("date,y\n", {}, "no rows"),
        ("d,y\n01/02/2024,1\n02/02/2024,2\n", {}, "line 2: '01/02/2024'.*date_order="),
        ('t,y\n0,5\n1,"1,234"\n', {}, "line 3: '1,234'.*decimal="),
        ("t;y\n0;5\n1;1.234\n", {}, "line 3: '1.234'.*decimal="),
        ("t;y\n0;1,5\n1;2,5\n2;3.5\n", {}, "line 4: '3.5'.*decimal="),
        ("1,5\n2,5\n", {}, "decimal=.,. or sep=.,."),
        (CLEAN + "2024-01-31,1,1\n", {}, "lines 3 and 5 have the same time.*time="),
        (CLEAN.replace("1.5", "oops"), {}, "line 2: 'oops' in column 'a'.*na_values="),
        (CLEAN.replace("1.5", "1_5"), {}, "line 2: '1_5'"),
        ("y\n#DIV/0!\n1\n2\n", {}, "line 2: '#DIV/0!'"),
        ("a,b\noops,1\n2,3\n4,5\n", {}, "line 2: 'oops'"),
        ("2024-01-01,oops\n2024-01-02,1\n2024-01-03,2\n", {}, "line 1: 'oops'"),
        ("t,y\n0,1\n1,2\n2,off\n3,off\n4,off\n", {}, "line 4: 'off'"),
        ('y,note\n1,"a\nb"\n\n2,c\nx,d\n3,e\n', {}, "line 6: 'x'"),
        (CLEAN.replace("0.5", "inf"), {}, "line 4: inf"),
        (CLEAN.replace("01-31", "02-31"), {}, "line 3: '2024-02-31'"),
        (CLEAN.replace("2024-01-30", "soon"), {}, "line 2: 'soon'"),
        (CLEAN.replace("2024-01-31", ""), {}, "line 3: column 'date' is empty"),
        (CLEAN.replace("1.5", "1,5"), {}, "line 2 has more"),
        ("a,b\n" + "1.0,2\n" * 500 + "1,0,2\n", {}, "line 502 has more"),
        (CLEAN + "Total,1,1\n", {}, "line 5 is a row of totals"),
        ("t,y\n2024-01-01 00:00Z,1\n2024-01-01 01:00,2\n", {}, "line 3.*no offset"),
        (SAVED_AS["text"], {"columns": ["shop"]}, "line 2: 'No"),
        (CLEAN, {"columns": ["c"]}, "no column 'c'.*'date', 'a', 'b'"),
        ("Ab,aB\n1.0,2\n", {"columns": ["ab"]}, "letter case"),
        (CLEAN.encode("utf-16"), {}, "encoding="),
        (CLEAN, {"encoding": "nonesuch"}, "encoding="),
    ],
)
def test_errors_name_the_cause(read, text, options, message):
    with pytest.raises(ValueError, match=message) as caught:
        read(text, **options)
    assert "\n" not in str(caught.value)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert_array_equal(read_series("-").frame, VALUES)


def test_npy(tmp_path):
    path = tmp_path / "series.npy"
    np.save(path, np.array([3, -1, 5]))
    assert_array_equal(read_series(path, na_values=["-1"]).frame["column1"], [3, np.nan, 5])
    np.save(path, np.array([{}], dtype=object))
    with pytest.raises(ValueError, match="file of numbers"):
        read_series(path)


@pytest.mark.parametrize(
    ("name", "shape", "last"),
    [
        ("AirQualityUCI.csv", (9357, 13), "2005-04-04 14:00:00"),
        ("daily-min-temperatures.csv", (3650, 1), "1990-12-31 00:00:00"),
        ("monthly-sunspots.csv", (2820, 1), "1983-12-01 00:00:00"),
        ("ETTh1.csv", (17420, 7), "2018-06-26 19:00:00"),
        ("santafe_laser.npy", (10093, 1), "10092"),
    ],
)
def test_real_files(shared_data, name, shape, last):
    frame = read_series(shared_data / name, na_values=["-200"]).frame
    assert (frame.shape, str(frame.index[-1])) == (shape, last)
    assert frame.min().min() > -200


@pytest.mark.parametrize("separator", [" ", ","])
@pytest.mark.parametrize("last", [11, 23])
@pytest.mark.parametrize("form", ["{:02}-{:02}", "{:02}:00-{:02}:00"])
def test_a_span_of_hours_is_no_offset_from_utc(tmp_path, separator, last, form):
    spans = [form.format(hour, hour + 1) for hour in range(8, last + 1)]
    rows = [f"2024-01-{day:02}{separator}{span},1" for day in range(1, 15) for span in spans]
    header = "date,y" if separator == " " else "date,time,y"
    (path := tmp_path / "hours.csv").write_text("\n".join([header, *rows]))
    with pytest.raises(ValueError, match=r"line \d+.*(not a time of day|span of time)"):
        read_series(path)


def test_uneven_spans_are_refused_and_early_times_in_the_west_are_not(tmp_path):
    path = tmp_path / "hours.csv"
    rows = [f"2024-01-0{day} {span},1" for day in "123" for span in ("08:00-10:00", "10:00-11:00")]
    path.write_text("\n".join(["date,y", *rows, "2024-01-04 11:00-12:00,1"]))
    with pytest.raises(ValueError, match="span of time"):
        read_series(path)
    path.write_text("date,y\n2024-03-09 01:05-05:00,1\n2024-03-11 01:07-04:00,2")
    assert list(read_series(path).frame.index.tz_convert("UTC").hour) == [6, 5]
