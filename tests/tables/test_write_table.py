import os

import pandas as pd
import pytest

from echolift._utils.atomic import atomic_write
from echolift.tables import write_table

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.mark.parametrize(
    ("date", "resolution", "written"),
    [
        ("2024-02-01", "month", "2024-02"),
        ("2024-02-01", None, "2024-02-01"),
        ("2024-02-01", "second", "2024-02-01 00:00:00"),
        ("2024-02-15 06:30", "month", "2024-02-15 06:30"),
        ("2024-02-15 06:30:00.25", "second", "2024-02-15 06:30:00.250"),
        ("2024-02-15 06:30+01:00", "minute", "2024-02-15 06:30:00+01:00"),
    ],
)
def test_dates_come_first_and_lose_nothing(capsys, date, resolution, written):
    write_table(pd.DataFrame({"y": [0.1]}, pd.to_datetime([date])), resolution=resolution)
    assert capsys.readouterr().out == f"date,y\n{written},0.1\n"


def test_names_never_become_formulas(tmp_path):
    frame = pd.DataFrame([[-1, 2, 3, 4]], columns=["=1+1", " @a", "-b", "é,c"]).rename_axis("+t")
    write_table(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8") == "'+t,'=1+1,' @a,'-b,\"é,c\"\n0,-1,2,3,4\n"


def test_a_failure_leaves_the_old_file(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_missing_folder_is_reported_under_the_given_name(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"out\.csv"):
        write_table(pd.DataFrame({"y": [1]}), tmp_path / "absent" / "out.csv")


@posix
def test_links_permissions_and_umask(tmp_path):
    path, link = tmp_path / "out", tmp_path / "link"
    link.symlink_to(path)
    previous = os.umask(0o027)
    try:
        for mode in 0o640, 0o604:
            with atomic_write(link) as file:
                file.write(b"%o" % mode)
            assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"%o" % mode, mode)
            path.chmod(0o604)
    finally:
        os.umask(previous)
    assert link.is_symlink()


@posix
def test_a_pipe_is_written_directly(tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_write(path) as file:
            file.write(b"through")
        assert reader.read() == b"through"
    assert path.is_fifo()


def test_no_formula_starts_where_a_spreadsheet_may_split_a_name(capsys):
    write_table(pd.DataFrame({"a;=1+1": [1], "b\t@c": [2], "d;e-f": [3]}))
    assert capsys.readouterr().out.startswith("step,a;'=1+1,b\t'@c,d;e-f\n")
