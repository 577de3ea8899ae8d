import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import echolift
from echolift.cli import commands, main

T = np.arange(66)
SALES = 20 + 5 * np.sin(T * np.pi / 6)


@pytest.fixture
def frame():
    index = pd.date_range("2015", periods=60, freq="MS", name="month")
    return pd.DataFrame({"sales": SALES[:60], "note": "ok"}, index)


@pytest.fixture
def run(frame, tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds in.csv, and returns its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    frame.to_csv("in.csv")

    def run(line):
        try:
            with threadpool_limits(1, "blas"):
                status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def table(text):
    return pd.read_csv(io.StringIO(text), index_col=0)


def test_forecast_writes_dates_and_says_what_it_did(run):
    status, out, err = run("forecast in.csv --horizon 6")
    assert status == 0
    assert out.startswith("month,sales\n2020-01-01,")
    np.testing.assert_allclose(table(out).sales, SALES[60:], atol=0.01)
    for fact in ("every 1 month", "target:   sales", "ignored:  note", "naive"):
        assert fact in err
    assert run("forecast in.csv --horizon 6 -q") == (0, out, "")


def test_standard_input_markers_and_hostile_names(run, frame, monkeypatch):
    frame.iloc[40, 0] = -200
    text = frame.rename(columns={"sales": "=1+1"}).to_csv(sep=";", decimal=",")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    _, out, err = run("forecast - -H 6 --na-values -200,0 --level 80 --no-check")
    result = table(out)
    assert list(result) == ["'=1+1", "'=1+1_lower", "'=1+1_upper"]
    np.testing.assert_allclose(result.iloc[:, 0], SALES[60:], atol=0.1)
    assert "1 of 60 values" in err


def test_a_saved_model_gives_the_same_forecast(run, tmp_path):
    pytest.importorskip("matplotlib")
    assert run("forecast in.csv -H 3 -q -o out.csv --save m --plot p.png") == (0, "", "")
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    expected = pd.read_csv("out.csv", index_col=0)
    for line in ("forecast in.csv -H 3 --model m", "forecast -H 3 --model m"):
        pd.testing.assert_frame_equal(table(run(line)[1]), expected)
    assert "a copy was fitted without them" in run("backtest in.csv -H 3 --model m")[2]


def test_exog_takes_its_future_from_the_last_rows(run, rng):
    price = rng.normal(size=103)
    pd.DataFrame({"y": np.r_[3 * price[:100], [np.nan] * 3], "price": price}).to_csv("x.csv")
    _, out, _ = run("forecast x.csv -H 3 --exog PRICE")
    np.testing.assert_allclose(table(out).y, 3 * price[100:], atol=0.05)
    assert "add them as last rows" in run("forecast x.csv -H 4 --exog price")[2]


def test_backtest_writes_errors_by_horizon(run):
    status, out, err = run("backtest in.csv -H 4 --start 2019-01 --level 0.9")
    errors = table(out)
    assert (status, list(errors.index)) == (0, [1, 2, 3, 4])
    assert (errors.mse < 0.01 * errors.naive_mse).all()
    assert "9 forecasts of 4 steps" in err


def test_a_loss_is_called_a_loss(run):
    np.save("turn.npy", np.r_[np.arange(80.0), np.full(20, 79)])
    assert "a naive baseline is exact" in run("forecast turn.npy -H 5")[2]
    np.save("turn.npy", np.r_[np.arange(80.0), 79 - 0.1 * np.arange(20)])
    assert "LOSES" in run("forecast turn.npy -H 5 --trend difference --lags 0 --units 1")[2]


def test_demo_needs_no_file(run):
    status, out, err = run("demo --no-log --units 20 --lags 168 --strategy direct --trend local")
    assert (status, table(out).shape) == (0, (24, 1))
    assert "beats the best naive baseline" in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.csv -H 3 -o old.csv", "absent.csv: No such file"),
        (". -H 3", "not a readable folder"),
        ("in.csv -H 0", "at least 1"),
        ("in.csv -H 999999999999", "past the limit"),
        ("in.csv -H 3 --target nothing -o old.csv", "no column 'nothing'"),
        ("in.csv -H 3 --lags 99 -o old.csv", "needs at least 106"),
        ("in.csv -H 3 -o ./in.csv", "is also the input file"),
        ("in.csv -H 3 -o old.csv --save old.csv", "is also --output"),
        ("in.csv -H 3 -o absent/out.csv", "cannot write here"),
        ("in.csv -H 3 --plot p.doc", "must end in"),
        ("in.csv -H 3 --model old.csv", "old.csv"),
        ("in.csv -H 3 --model m --lags 3", "cannot change a saved"),
        ("-H 3 --model m --target sales", "--target needs a FILE"),
    ],
)
def test_a_failure_is_one_line_and_harms_no_file(run, tmp_path, line, message):
    (tmp_path / "old.csv").write_text("old")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, out, err = run(f"forecast {line}")
    assert (status > 0, out, err.count("\n")) == (True, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_ctrl_c_gives_no_traceback(run, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(commands, "read_source", interrupt)
    assert run("forecast in.csv -H 3") == (130, "", "echolift: interrupted\n")


def test_version(run):
    assert run("--version") == (0, f"echolift {echolift.__version__}\n", "")


def test_a_closed_pipe_is_quiet(run):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "echolift", "forecast", "in.csv", "-H", "3", "-q"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_start_is_never_misread_in_silence(run):
    assert "from 2019-03-01 on" in run("backtest in.csv -H 3 --start 2019-03")[2]
    status, _, err = run("backtest in.csv -H 3 --start 01/03/2019")
    assert (status, "a date such as 2024-01-31" in err) == (2, True)
    assert "a position among the 60 rows" in run("backtest in.csv -H 3 --start 2019")[2]


def test_a_saved_model_refuses_a_horizon_that_cannot_be_written(run):
    run("forecast in.csv -H 3 -q --save m")
    assert (
        "--horizon 999999999999 is past the limit" in run("forecast -H 999999999999 --model m")[2]
    )


@pytest.fixture
def pump(rng):
    times = pd.date_range("2025-01-01", periods=2000, freq="h", name="time")
    rows = pd.DataFrame(rng.normal(size=(2000, 2)), times, ["=flow", "heat"])
    rows.iloc[1500:1550, 0] += 30
    return rows


def test_monitor_writes_events_and_a_picture(run, pump):
    pytest.importorskip("matplotlib")
    pump.drop(pump.index[1200:1210]).to_csv("pump.csv", sep=";", decimal=",")
    status, out, err = run("monitor pump.csv --train 1000 --plot events.png --save pump.model")
    worst = table(out).nlargest(1, "peak_score").iloc[0]
    assert (status, pd.Timestamp(worst.start), worst["columns"]) == (0, pump.index[1500], "'=flow")
    assert "Learnt 1,000 rows" in err and os.path.getsize("events.png") > 10_000
    assert echolift.load("pump.model").alarms(pump)[1500]


def test_monitor_takes_each_series_of_a_long_file(run, pump):
    pump.melt(var_name="sensor", ignore_index=False).to_csv("long.csv")
    worst = table(run("monitor long.csv --id sensor --train 1000")[1]).nlargest(1, "peak_score")
    assert (worst.index[0], pd.Timestamp(worst.start.iloc[0])) == ("'=flow", pump.index[1500])


@pytest.mark.parametrize(("rows", "cause"), [(50, "at least 200"), (61, "more than the 60 rows")])
def test_monitor_refuses_too_few_rows(run, rows, cause):
    status, out, err = run(f"monitor in.csv --train {rows}")
    assert (status, out) == (1, "") and cause in err
