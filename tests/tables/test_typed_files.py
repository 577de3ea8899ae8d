"""Excel and Parquet values keep their types, and small files that expand are refused."""

import datetime
import gzip
import zipfile
from decimal import Decimal

import pandas as pd
import pytest

from echolift.tables import read_series
from echolift.tables.files import formats

openpyxl, pa = pytest.importorskip("openpyxl"), pytest.importorskip("pyarrow")
DAYS = list(pd.date_range("2024-01-01", periods=3).to_pydatetime())
HOUR = datetime.timedelta(hours=1)


@pytest.fixture
def read(tmp_path):
    def read(rows, prepare=lambda book: None, **options):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        prepare(book)
        book.save(tmp_path / "in.xlsx")
        return read_series(tmp_path / "in.xlsx", **options)

    return read


def table(times, values=(1, 2, 3)):
    return [("date", "y"), *zip(times, values, strict=True)]


@pytest.mark.parametrize("decimal", [None, ","])
def test_typed_numbers_beside_text(read, tmp_path, decimal):
    frame = read(table(DAYS, [1.101, "1,5", 2.202]), decimal=decimal).frame
    assert list(frame.y) == [1.101, 1.5, 2.202]
    rows = pd.DataFrame({"date": DAYS, "y": map(Decimal, ["1.101", "1.500", "2.202"])})
    rows.to_parquet(tmp_path / "in.parquet")
    assert list(read_series(tmp_path / "in.parquet", decimal=decimal).frame.y) == list(frame.y)


@pytest.mark.parametrize("epoch", [datetime.datetime(1899, 12, 30), datetime.datetime(1904, 1, 1)])
@pytest.mark.parametrize("form", ["h:mm", "[h]:mm"])
def test_midnight_at_the_end_of_a_day(read, form, epoch):
    def prepare(book):
        book.epoch = epoch
        for cell in book.active["B"][1:]:
            cell.number_format = form

    day = (DAYS[0] - epoch).days
    rows = [("date", "time", "y", "until")]
    rows += [(day, hour / 24, 1, datetime.datetime(9999, 12, 31)) for hour in (22, 23, 24)]
    found = read(rows, prepare, time="date,time").frame.index
    assert list(found) == [DAYS[0] + hour * HOUR for hour in (22, 23, 24)]


def test_an_unused_last_day_of_the_calendar(read):
    rows = [("until", "from", "y"), *((datetime.datetime(9999, 12, 31), day, 1) for day in DAYS)]
    assert list(read(rows).frame.index) == DAYS


@pytest.mark.parametrize(("step", "blur"), [(1.5, 0), (0.25, 0), (3600, 0.004)])
def test_short_steps_stay_and_blurred_ones_are_rounded(read, step, blur):
    def times(step):
        return [DAYS[0] + datetime.timedelta(seconds=step * k) for k in range(3)]

    assert list(read(table(times(step - blur))).frame.index) == times(step)


def test_text_among_typed_dates_is_named(read):
    with pytest.raises(ValueError, match="row 4: '13/01/2024'"):
        read(table([*DAYS[:2], "13/01/2024"]))


@pytest.mark.parametrize("cover", [[], ["Sales report"], ["Version", 3]])
def test_the_first_visible_sheet_is_read(read, cover):
    def add_cover(book, state="visible"):
        book.create_sheet("Cover", 0).append(cover)
        book["Cover"].sheet_state, book.active = state, 1

    assert read(table(DAYS), lambda book: add_cover(book, "hidden")).sheet == "Sheet"
    with pytest.raises(ValueError, match=r"sheet 'Cover'.*sheet=.*'Sheet'"):
        read(table(DAYS), add_cover)


@pytest.mark.parametrize("result", [b"<v />", b"<v>0</v>", b"<v>4</v>"])
def test_formulas_need_their_results(read, tmp_path, result):
    with pytest.raises(ValueError, match="never calculated"):
        read(table(DAYS, [1, "=B2*4", 3]))
    source, path = zipfile.ZipFile(tmp_path / "in.xlsx"), tmp_path / "saved.xlsx"
    with source, zipfile.ZipFile(path, "w") as saved:
        for name in source.namelist():
            text = source.read(name).replace(b"<v></v>", b"<v />").replace(b"<v/>", b"<v />")
            saved.writestr(name, text.replace(b"<v />", result))
    if b"4" in result:
        assert list(read_series(path).frame.y) == [1, 4, 3]
    else:
        with pytest.raises(ValueError, match="never calculated"):
            read_series(path)


def test_unused_formulas_and_formats_do_no_harm(read):
    def format_far_cell(book):
        book.active.cell(1_048_576, 60).number_format = "0.0"

    rows = [("date", "y", "double"), *((day, 1, "=B2*2") for day in DAYS)]
    assert list(read(rows, format_far_cell, columns="y").frame.y) == [1, 1, 1]


def test_a_typed_share_beside_a_percentage_is_asked(read):
    with pytest.raises(ValueError, match=r"'0\.05'.*percent sign"):
        read(table(DAYS, [0.05, "6%", 0.05]))


def test_a_parquet_folder_is_one_table(tmp_path):
    for shop in "007", "7":
        for part, day in zip((2, 9, 10), DAYS, strict=True):
            rows = pd.DataFrame({"date": [day], "y": part, "blob": b"\xff\xfe", "list": [[1, 2]]})
            rows = rows.assign(late=5.0) if part == 10 else rows
            (folder := tmp_path / "sales" / f"shop={shop}" / "year=2024").mkdir(
                parents=True, exist_ok=True
            )
            rows.rename_axis("__null_dask_index__").to_parquet(folder / f"{part}.pq", index=True)
    (tmp_path / "sales" / "_SUCCESS").touch()
    frame = read_series(tmp_path / "sales", id="shop").frame
    assert list(frame) == ["y", "late"]
    assert frame.y["007"].to_dict() == dict(zip(DAYS, [2, 9, 10], strict=True))
    assert list(read_series(folder, time="none").frame.y) == [2, 9, 10]
    assert list(read_series((folder / "2.pq").rename(tmp_path / "plain")).frame.y) == [2]


def test_a_sheet_with_its_last_cell_filled(read):
    with pytest.raises(ValueError, match=r"in\.xlsx.*1,048,576 rows.*limit of 50,000,000 cells"):
        read(table(DAYS), lambda book: book.active.cell(1_048_576, 16_384, 1))


def test_a_compressed_file_that_expands(tmp_path):
    (tmp_path / "in.csv.gz").write_bytes(gzip.compress(b"0\n" * 10**7) * 400)
    with pytest.raises(ValueError, match=r"in\.csv\.gz.*1\d\d MB or more.*limit"):
        read_series(tmp_path / "in.csv.gz")


def test_too_many_parquet_rows_are_refused_unread(tmp_path, monkeypatch):
    pd.DataFrame({"y": [0.0] * 10**6}).to_parquet(tmp_path / "0")
    for part in range(1, 600):
        (tmp_path / str(part)).hardlink_to(tmp_path / "0")
    monkeypatch.delattr(formats, "_with_index")
    with pytest.raises(ValueError, match=r"600,000,000 rows.*limit"):
        read_series(tmp_path)


def test_a_locked_workbook(tmp_path):
    (tmp_path / "in.xlsx").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600))
    with pytest.raises(ValueError, match=r"in\.xlsx: it is locked"):
        read_series(tmp_path / "in.xlsx")
