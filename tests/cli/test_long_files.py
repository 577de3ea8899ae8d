import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from echolift import AutoForecaster, ESNForecaster, backtest, load, save
from echolift.cli import main
from echolift.cli.flags import with_flags

IDS = ["007", "8", "=1+1"]
DAYS = pd.date_range("2024-01-01", periods=84)


@pytest.fixture
def sales(rng):
    promo = rng.choice(["None", "tv"], (3, 84), p=[0.7, 0.3])
    y = (10 + 3 * (DAYS.day_of_week > 4) + 5 * (promo == "tv")) * np.c_[[1, 1000, 3]]
    y = (y * rng.normal(1, 0.01, y.shape)).round(2)
    ids = np.repeat(IDS, 84)
    return pd.DataFrame({"unique_id": ids, "ds": np.tile(DAYS, 3), "y": y.ravel()}).assign(
        promo=promo.ravel(), size=np.repeat([1, 2, 2], 84)
    )


@pytest.fixture
def run(sales, tmp_path, monkeypatch, capsys):
    """Runs a command beside in.csv, and returns its table, if it succeeds, and its messages."""
    monkeypatch.chdir(tmp_path)
    sales.sample(frac=1, random_state=0).to_csv("in.csv", index=False)

    def run(line):
        status = main(line.split())
        out, err = capsys.readouterr()
        assert bool(status) == ("error:" in err)
        return pd.read_csv(io.StringIO(out), dtype={"unique_id": str}) if out else None, err

    return run


def test_parquet_to_parquet_equals_a_list_of_arrays(run, sales):
    pytest.importorskip("pyarrow")
    sales.rename(columns={"unique_id": "shop", "ds": "day"}).to_parquet("in.parquet")
    assert "give --id shop for many series" in run("forecast in.parquet -H 7")[1]
    err = run("forecast in.parquet --id shop -H 7 --season 7 28 --level 80 -o out.parquet")[1]
    result = pd.read_parquet("out.parquet")
    assert list(result) == ["shop", "day", "y", "y_lower", "y_upper"]
    assert (list(result.shop[::7]), result.day[0]) == (IDS, pd.Timestamp("2024-03-25"))
    model = AutoForecaster(7, season=[7, 28], random_state=0)
    model.fit(list(sales.y.to_numpy().reshape(3, -1)))
    assert_allclose(result.y, np.concatenate(model.forecast(7)), rtol=1e-12)
    for fact in ("of 3 series", "AutoForecaster, seasons of 7 and 28", "size (not in", "mean MASE"):
        assert fact in err


@pytest.mark.parametrize("flags", ["", "--lags 7 --units 10 --no-log"])
def test_text_inputs_constants_and_saved_models(run, sales, flags):
    sales.assign(y=sales.y.where(sales.ds < DAYS[-5])).to_csv("in.csv", index=False)
    result, err = run(f"forecast in.csv -H 5 --exog promo,size --save m {flags}")
    assert list(result.unique_id[::5]) == ["007", "8", "'=1+1"]
    assert_allclose(result.y, sales.y[sales.ds >= DAYS[-5]], rtol=0.1)
    assert "promo (2 categories)" in err and "verdict:  beats" in err
    assert type(load("m")) is (ESNForecaster if flags else AutoForecaster)
    assert_allclose(run("forecast in.csv -H 5 --model m -q")[0].y, result.y, rtol=0.02)
    err = run("forecast in.csv -H 6 --model m")[1]
    assert "id '007' at 2024-03-25" in err and "last rows" in err


def test_a_model_from_python_forecasts_a_file_or_its_own_series(run, sales):
    table = sales[["unique_id", "ds", "y"]].set_axis(["shop", "day", "sold"], axis=1)
    model = AutoForecaster(3).fit(table, id_col="shop", target_col="sold")
    save(model, "m")
    table.rename(columns={"day": "date"}).to_csv("in.csv", index=False)
    for line, time in (
        ("forecast -H 3 --model m", "day"),
        ("forecast in.csv -H 3 --model m", "date"),
    ):
        result = run(line)[0]
        assert list(result) == ["shop", time, "sold"]
        assert_allclose(result.sold, model.forecast(3).sold)
    table[:84].drop(columns="shop").to_csv("in.csv", index=False)
    result = run("forecast in.csv -H 3 --model m --id none")[0]
    assert_allclose(result.sold, model.forecast(3).sold[:3])


def test_backtest_by_series(run, sales):
    pytest.importorskip("matplotlib")
    result, err = run(
        "backtest in.csv -H 7 --windows 2 --refit --by series --past promo --plot p.png"
    )
    table = sales.drop(columns="size")
    expected = backtest(
        AutoForecaster(random_state=0), table, horizon=7, n_windows=2, refit="each", past="promo"
    )
    assert_allclose(result.mase, expected.by_series.mase)
    assert list(result.unique_id) == ["007", "8", "'=1+1"]
    assert "6 forecasts of 7 steps" in err


def test_the_verdict_ignores_the_sizes_of_series(run, sales):
    verdicts = []
    for factor in 1, 1e-6:
        sales.assign(y=sales.y.mask(sales.unique_id == "8", factor * sales.y)).to_csv("in.csv")
        verdicts.append(run("backtest in.csv -H 7")[1].splitlines()[-1])
    assert verdicts[0] == verdicts[1]


def test_outliers_and_plain_rules_are_reported(run, sales):
    pytest.importorskip("matplotlib")
    sales.loc[84 + 40, "y"] = 5e6
    sales[:170].to_csv("in.csv", index=False)
    err = run("forecast in.csv -H 7 --plot p.png")[1]
    assert "8, 2024-02-10: 5e+06, where about" in err
    assert err.count("fewer than 4 values in series '=1+1'") == 1


def test_the_floor_can_be_lifted(run):
    np.save("fall.npy", np.arange(60.0, 0, -1))
    assert run("forecast fall.npy -H 9 -q")[0].column1.min() >= 0
    assert run("forecast fall.npy -H 9 -q --allow-negative")[0].column1.min() < 0


def test_local_hours_past_inputs_and_packed_weeks(run, rng):
    times = pd.date_range("2024-10-20", periods=200, freq="h", tz="Europe/Berlin", name="t")
    frame = pd.DataFrame({"y": rng.normal(size=200), "wind": rng.choice(["N", "S"], 200)}, times)
    frame.tz_localize(None).to_csv("in.csv")
    assert "give --timezone" in run("forecast in.csv -H 2")[1]
    result, err = run("forecast in.csv -H 2 --timezone Europe/Berlin --past wind")
    assert (result.t[0], "verdict" in err) == ("2024-10-28 07:00:00+01:00", True)
    weeks = [100 * year + week for year in (2022, 2023) for week in range(1, 53)]
    pd.DataFrame({"week": weeks, "y": rng.normal(size=104)}).to_csv("in.csv", index=False)
    assert list(run("forecast in.csv -H 2 -q")[0].week) == ["2024-W01", "2024-W02"]


def test_holidays(run, rng):
    days = pd.date_range("2021-01-01", "2023-12-20", name="day")
    closed = pytest.importorskip("holidays").US(years=[2021, 2022, 2023])
    y = np.where([day in closed for day in days], 20, 100) + rng.normal(size=len(days))
    pd.Series(y, days, name="y").to_csv("in.csv")
    result = run("forecast in.csv -H 7 --holidays US -q")[0].set_index("day").y
    assert result["2023-12-25"] < 40 < 90 < result["2023-12-22"]


def test_uneven_times_are_told_of_every(run, rng):
    times = DAYS[0] + pd.to_timedelta(rng.uniform(0, 50, 300), unit="D")
    pd.DataFrame({"ds": times, "y": 1}).to_csv("in.csv", index=False)
    err = run("forecast in.csv -H 2")[1]
    assert "not evenly spaced" in err and "with --every D or another step" in err


def test_only_keywords_become_flags():
    message = "a/id=3/b.csv: 'x time=1' has no time=; give date_order='dmy' or n_windows=3"
    assert with_flags(message) == (
        "a/id=3/b.csv: 'x time=1' has no --time; give --date-order dmy or --windows 3"
    )


@pytest.mark.parametrize("flags", ["", "--lags 7 --units 10 --no-log"])
def test_update_takes_a_nightly_file(run, sales, flags):
    early = sales[(sales.ds < DAYS[-1]) & (sales.unique_id != "8")]
    early.assign(y=early.y.mask(early.index == 80, 99)).to_csv("in.csv", index=False)
    run(f"forecast in.csv -H 2 -q --past promo --save m {flags}")
    sales[sales.ds == DAYS[-1]].to_csv("day.csv", index=False)
    assert "now 169 rows (3 new) of 3 series (1 new)" in run("update m day.csv")[1]
    once = run("forecast -H 2 --model m")[0]
    for text in Path("day.csv").read_text(), "unique_id,ds,y,promo\n", "":
        Path("again.csv").write_text(text)
        run("update m again.csv")
        assert run("forecast -H 2 --model m")[0].equals(once)
    sales[80:168].to_csv("late.csv", index=False)
    assert run("update m late.csv --learn -q") == (None, "")
    sales.to_csv("in.csv", index=False)
    wanted = run(f"forecast in.csv -H 2 -q --past promo {flags}")[0]
    assert_allclose(run("forecast -H 2 --model m")[0].y, wanted.y)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("unique_id,ds,y\n8,2024-03-25,1\n8,2024-03-25,2\n", "same id, '8', and the same time"),
        ("unique_id,ds,y\n8,2024-03-25 11:00,1\n", "in series '8' of y"),
        ("unique_id,ds,sold\n8,2024-03-25,1\n", "no column 'y'"),
        ("ds,y\n2024-03-25,1\n", "no column 'unique_id'"),
        ("some\nwords\n", "no rows of numbers"),
    ],
)
def test_a_bad_update_leaves_the_file_as_it_was(run, tmp_path, text, message):
    run("forecast in.csv -H 2 -q --save m")
    Path("day.csv").write_text(text)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in run("update m day.csv")[1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_update_finds_ids_that_are_numbers_and_counts_rows_without_times(run, sales):
    save(AutoForecaster(2).fit(sales[:168].iloc[:, :3].astype({"unique_id": int})), "m")
    Path("day.csv").write_text("unique_id,ds,y\n7,2024-03-25,9\n")
    assert "169 rows (1 new) of 2 series (0 new)" in run("update m day.csv")[1]
    sales[["unique_id", "y"]].to_csv("in.csv", index=False)
    run("forecast in.csv -H 2 -q --save m")
    Path("day.csv").write_text("unique_id,y\n8,9\n8,10\n")
    assert "254 rows (2 new) of 3 series" in run("update m day.csv")[1]


def test_update_of_a_wide_file_goes_by_its_dates(run, sales):
    sales[:80][["ds", "y"]].to_csv("in.csv", index=False)
    run("forecast in.csv -H 2 -q --save m")
    sales.iloc[[82]][["ds", "y"]].to_csv("day.csv", index=False)
    run("update m day.csv")
    assert run("forecast -H 1 --model m")[0].ds[0] == "2024-03-24"


@pytest.mark.parametrize("n_items", [1, 10])
def test_a_log_of_sales(run, rng, n_items):
    days = np.tile(pd.date_range("2023", periods=400), n_items)
    rows = pd.DataFrame({"unique_id": np.arange(n_items).repeat(400), "ds": days})
    rows = rows.assign(y=rng.poisson(0.3, len(rows))).query("y > 0")
    rows.iloc[:, 0 if n_items > 1 else 1 :].to_csv("in.csv", index=False)
    assert "give --absent zero if nothing was sold" in run("forecast in.csv -H 7")[1]
    result, err = run("forecast in.csv -H 7 --absent zero")
    assert (result.y.mean(), result.ds.nunique()) == (pytest.approx(0.3, abs=0.1), 7)
    assert "verdict" in err
    assert run("forecast in.csv -H 7 --absent missing -q")[0].y.mean() > 0.9


def test_a_saved_model_does_not_make_an_input_known_ahead(run, sales):
    sales = sales[["unique_id", "ds", "y"]].assign(revenue=2.5 * sales.y)
    sales.to_csv("in.csv", index=False)
    save(AutoForecaster(7).fit(sales[sales.ds < DAYS[60]]), "m")
    unnamed, err = run("backtest in.csv -H 7 --windows 2 --model m")
    assert "a copy was fitted" in err and "past:     revenue" in err
    named, err = run("backtest in.csv -H 7 --windows 2 --model m --exog revenue")
    assert "a copy was fitted" not in err and named.mase.mean() < unnamed.mase.mean()


def test_update_reads_a_header_in_any_case_and_names_ids_that_look_like_slips(run, sales):
    sales.replace({"unique_id": {"8": "north"}}).to_csv("in.csv", index=False)
    run("forecast in.csv -H 2 -q --past promo --save m")
    Path("day.csv").write_text(
        "UNIQUE_ID,DS,Y,Promo\nNorth ,2024-03-25,9,tv\n007,2024-03-25,9,tv\n"
    )
    assert "'North' is taken as a new series beside 'north'" in run("update m day.csv -q")[1]
    assert list(load("m").rows_.raw.lengths) == [85, 84, 1, 84]


@pytest.mark.parametrize("columns", [["unique_id", "ds", "y"], ["ds", "y"]])
def test_update_takes_a_row_that_is_repeated(run, sales, columns):
    sales[:80][columns].to_csv("in.csv", index=False)
    run("forecast in.csv -H 2 -q --save m")
    sales.iloc[[80, 81, 80]][columns].to_csv("day.csv", index=False)
    assert "82 rows (2 new)" in run("update m day.csv")[1]


def test_several_id_columns_through_every_command(run, sales):
    rows = sales.rename(columns={"unique_id": "shop"}).assign(dept=np.repeat([1, 1, 2], 84))
    rows[rows.ds < DAYS[-1]].to_csv("old.csv", index=False)
    rows[rows.ds == DAYS[-1]].to_csv("new.csv", index=False)
    table, _ = run("forecast old.csv -H 2 --id dept,shop --save m --level 0.8")
    assert list(table)[:4] == ["dept", "shop", "ds", "y"]
    assert "(3 new) of 3 series (0 new)" in run("update m new.csv")[1]
    assert set(run("forecast -H 1 --model m")[0].ds) == {"2024-03-25"}
    scores, _ = run("backtest old.csv -H 2 --id dept,shop --by series")
    assert (list(scores)[:2], list(scores.dept)) == (["dept", "shop"], [1, 1, 2])


def test_a_log_and_a_table_across_forecast_as_the_long_file_does(run, sales):
    plain = sales[["unique_id", "ds", "y"]]
    plain.to_csv("plain.csv", index=False)
    expected = run("forecast plain.csv -H 3 -q")[0]
    pd.concat([plain.assign(y=plain.y / 2)] * 2).to_csv("log.csv", index=False)
    assert "--every D" in run("forecast log.csv -H 3")[1]
    pd.testing.assert_frame_equal(run("forecast log.csv -H 3 -q --every D")[0], expected)
    plain.pivot(index="unique_id", columns="ds", values="y").to_csv("across.csv")
    assert "give --across if" in run("forecast across.csv -H 3")[1]
    assert_allclose(run("forecast across.csv -H 3 -q --across")[0].y, expected.y)


@pytest.mark.parametrize(("horizon", "cause"), [(10**8, "limit of 10,000,000"), (9 * 10**6, "GB")])
def test_a_horizon_past_a_limit_is_refused(run, horizon, cause):
    line = f"ulimit -v 4000000; {sys.executable} -m echolift forecast in.csv -H {horizon}"
    done = subprocess.run(["sh", "-c", line], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert f"--horizon {horizon}" in done.stderr
    assert cause in done.stderr
