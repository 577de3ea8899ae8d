import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import echolift as el
from reference.detection import scores as reference_scores

TRAIN = 3000


def wave(rng, n, period=48):
    return 100 + 10 * np.sin(2 * np.pi * np.arange(n) / period) + rng.normal(0, 0.5, n)


def alarms_after_training(x, **settings):
    """Return the alarms of a recording, which a stream must give too."""
    detector = el.ESNDetector(**settings).fit(x[:TRAIN])
    alarms, stream = detector.alarms(x[TRAIN:]), detector.stream()
    stream.run(x[TRAIN:])
    assert_array_equal(stream.alarms_, alarms)
    assert_array_equal(detector.anomaly_scores(x[TRAIN:]) > 1, alarms)
    return np.r_[np.zeros(TRAIN, bool), alarms]


@pytest.fixture
def plant(rng):
    times = pd.date_range("2025-03-01", periods=6000, freq="10min", tz="Europe/Berlin")
    columns = {
        "flow": wave(rng, 6000, 144),
        "heat": 1e6 + 50 * lfilter([1], [1, -0.8], rng.normal(size=6000)),
        "tiny": 1e-9 * rng.normal(size=6000),
        "mode": 3.0,
    }
    frame = pd.DataFrame(columns, times).mask(rng.random((6000, 4)) < 0.02)
    frame.iloc[4000:4100, 1] += 700
    frame.iloc[5000:5200, 0] = 100
    return frame


@pytest.mark.kernel
def test_the_scores_agree_with_numpy(plant):
    detector = el.ESNDetector().fit(plant[:TRAIN])
    X = plant[3500:].to_numpy(copy=True)
    X[200:205, 0], X[900:, 2] = [np.inf, -9999, 0, 130, 1e300], X[900:, 2] + 1e-8
    X[300:500, 1] = np.nan
    assert_allclose(detector.stream().run(X), reference_scores(detector, X), 1e-6, 1e-8)


def test_events_have_their_times_and_columns(plant):
    events = el.ESNDetector().fit(plant[:TRAIN]).events(plant)
    assert list(events) == ["start", "end", "peak_score", "columns"]
    first, second = events[events["end"] - events["start"] > "5h"].itertuples()
    assert (first.columns, second.columns) == (["heat"], ["flow"])
    assert plant.index[4000] <= first.start <= plant.index[4002]
    assert plant.index[4099] <= first.end <= plant.index[4099 + 150]
    assert plant.index[5000] <= second.start <= plant.index[5030]
    assert plant.index[5199] <= second.end <= plant.index[5199 + 150]


def test_columns_are_matched_by_name_and_times_are_taken_in_any_form(plant):
    detector = el.ESNDetector().fit(plant[:TRAIN].reset_index(names="when"))
    scores = detector.anomaly_scores(plant)
    assert_array_equal(detector.anomaly_scores(plant.iloc[::-1, ::-1]), scores[::-1])
    assert_array_equal(detector.anomaly_scores(plant.to_numpy()), scores)
    holed = plant.copy()
    holed.iloc[3500:3570] = np.nan
    kept = holed.notna().any(axis=1)
    assert_array_equal(detector.alarms(holed[kept]), detector.alarms(holed)[kept])
    for wrong in plant.drop(columns="heat"), plant.rename(columns={"heat": "cold"}):
        with pytest.raises(ValueError, match="'heat'"):
            detector.events(wrong)
    polars = pytest.importorskip("polars")
    table = polars.from_pandas(plant.reset_index(names="when"))
    assert list(detector.events(table)["start"]) == list(detector.events(plant)["start"])


@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (-1e9, 1e12)])
def test_units_do_not_matter(rng, unit, offset):
    x = wave(rng, 6000)
    x[4000] += 8
    alarms = alarms_after_training(offset + unit * x)
    assert alarms[4000] and alarms.sum() < 10


def test_spikes_are_found_after_a_fault(rng):
    x, spikes = wave(rng, 23_000), np.arange(4500, 23_000, 1000)
    x[3500:3800] = -9999
    x[spikes] += 8
    alarms = alarms_after_training(x)
    assert alarms[3500:3800].all() and alarms[spikes].all() and len(spikes) == 19
    assert alarms[3850:].sum() < 19 + 1.5 * 19


@pytest.mark.parametrize("step", [3, 20, 5000])
def test_a_lasting_step_is_reported_and_then_accepted(rng, step):
    x = wave(rng, 8000)
    x[4000:] += step
    x[6000] += 8
    alarms = alarms_after_training(x)
    assert alarms[4020:4400].all() and alarms[6000]
    assert alarms[5200:].sum() < 10


@pytest.mark.parametrize("length", [600, 4000])
def test_a_stuck_sensor_is_never_learnt(rng, length):
    x = wave(rng, 10_000, 288)
    x[4000 : 4000 + length] = x[3999]
    alarms = alarms_after_training(x)
    assert alarms[4030 : 4000 + length].all()
    assert alarms[4300 + length :].mean() < 0.005


def test_an_error_that_is_too_small_is_strange(rng):
    x = wave(rng, 6000)
    x[4000:4300] = 100 + 10 * np.sin(2 * np.pi * np.arange(4000, 4300) / 48)
    assert alarms_after_training(x)[4060:4300].mean() > 0.9


@pytest.mark.parametrize("height", [10, 300])
@pytest.mark.parametrize("lost", [0, 77])
def test_a_nightly_job_raises_an_alarm_only_when_it_is_skipped(rng, height, lost):
    x, jobs = rng.normal(size=9000), np.arange(100, 9000, 288)
    x[np.delete(jobs, 25)] += height
    x, jobs = np.delete(x, range(TRAIN, TRAIN + lost)), jobs - lost
    alarms = alarms_after_training(x)
    assert jobs[alarms[jobs]].tolist() == [jobs[25]]


def test_slow_drift_is_followed(rng):
    x = wave(rng, 33_000) + np.maximum(np.arange(33_000) - TRAIN, 0) / 1000
    x[30_000] += 8
    alarms = alarms_after_training(x)
    assert alarms[30_000] and alarms[TRAIN:].mean() < 0.003


def test_bad_readings_poison_nothing(rng):
    x = wave(rng, 8000)
    bad = x.copy()
    bad[4000:4600], bad[[4700, 4800, 4900]] = np.nan, [np.inf, -9999, -1e308]
    detector = el.ESNDetector().fit(x[:TRAIN])
    clean, stream = detector.stream(), detector.stream()
    clean.run(x[TRAIN:])
    scores = stream.run(bad[TRAIN:])
    assert np.isfinite(scores).all() and (scores[[1700, 1800, 1900]] > 1).all()
    assert (scores[1000:1700] > 1).sum() <= 2
    assert np.corrcoef(stream.blame_[3000:, 0], clean.blame_[3000:, 0])[0, 1] > 0.99
    x[4000:4600] = np.nan  # The threshold, and so an alarm at its edge, rests on the rows it saw.
    assert np.corrcoef(scores[3000:], detector.stream().run(x[TRAIN:])[3000:])[0, 1] > 0.99


def test_faults_in_training_are_left_out(rng):
    x = wave(rng, 6000)
    x[500:600] += 15
    x[1500:1600], x[2000] = x[1499], -9999
    x[4000:4100] += 3
    x[5000:5100] = x[4999]
    alarms = alarms_after_training(x)
    assert alarms[4020:4100].all() and alarms[5030:5100].all()


@pytest.mark.parametrize("codes", [[-9999], [0], [-9999, 9999]])
@pytest.mark.parametrize("rows", [range(500, 700), np.random.default_rng(0).choice(TRAIN, 200)])
def test_codes_in_training_are_left_out(rng, codes, rows):
    x = wave(rng, 9000)
    x[rows] = np.resize(codes, len(rows))
    x[4000::500] += 8
    assert alarms_after_training(x)[4000::500].all()


@pytest.mark.parametrize("every", [50, 200])
def test_a_fault_that_recurs_is_never_learnt(rng, every):
    x, spikes = wave(rng, 33_000), np.arange(4000, 33_000, every)
    x[spikes := spikes + rng.integers(0, 20, len(spikes))] += 5
    assert alarms_after_training(x)[spikes].all()


@pytest.mark.parametrize("value", [-9999, 100])
def test_a_missing_sensor_raises_no_alarm_whatever_came_before(rng, value):
    x = np.c_[wave(rng, 7000), wave(rng, 7000)]
    x[4000:4100, 0], x[4100:6000, 0] = value, np.nan
    alarms = alarms_after_training(x)
    assert alarms[4050:4100].all() and alarms[4100:].sum() < 10


def test_a_long_gap_changes_nothing(rng):
    x = wave(rng, 29_000)
    x[5000:28_000] = np.nan
    assert alarms_after_training(x).sum() < 10


def test_a_sensor_that_seldom_reports_keeps_the_rate_and_shows_spikes(rng):
    x = wave(rng, 200_000)
    x[TRAIN:][np.arange(200_000 - TRAIN) % 10 > 0] = np.nan
    x[199_000] += 4
    alarms = alarms_after_training(x)
    assert alarms[199_000] and alarms[TRAIN::10].mean() < 0.0015


def test_each_faulty_column_is_blamed_and_no_other(rng):
    x = np.c_[wave(rng, 6000), wave(rng, 6000), wave(rng, 6000)]
    x[4000:4100, 0] += 6
    x[4050, 1] = -9999
    events = el.ESNDetector().fit(x[:TRAIN]).events(x)
    (event,) = events[events["peak_score"] > 2].itertuples()
    assert sorted(event.columns) == [0, 1] and event.end <= 4099 + 150


@pytest.mark.parametrize("step", [3, 10])
@pytest.mark.parametrize("seed", [0, 4])
def test_a_step_in_one_column_leaves_the_season_of_another_alone(step, seed):
    rng = np.random.default_rng(seed)
    x = np.c_[wave(rng, 9000, 288), rng.normal(size=9000)]
    x[5000:, 1] += step
    events = el.ESNDetector().fit(x[:TRAIN]).events(x)
    assert events["columns"][events["end"] - events["start"] > 3].tolist() == [[1]]


def test_each_column_accepts_its_own_level(rng):
    x = np.c_[rng.normal(size=(9000, 2)), np.ones(9000)]
    stream = el.ESNDetector().fit(x[:TRAIN]).stream()
    x[4000:, 0], x[4000:, 2] = 0, -9999
    x[5000:, 1] += 10
    stream.run(x)
    blamed = (stream.blame_[6000:] > 1).mean(axis=0)
    assert blamed[0] == blamed[2] == 1 and blamed[1] < 0.005


def test_the_peak_score_tells_a_spike_from_a_false_alarm(rng):
    x = wave(rng, 20_000)
    x[5000] += 10
    x[7000], x[9000:9100] = -9999, -9999
    x[8912] = 102.2 + 10 * np.sin(2 * np.pi * 8912 / 48)  # a slight alarm, near a grave one
    peaks = el.ESNDetector().fit(x[:TRAIN]).events(x).set_index("start")["peak_score"]
    assert peaks.drop([5000, 7000, 9000]).max() + 0.5 < peaks[5000] < peaks[7000] - 1


@pytest.mark.parametrize("other", [12, 48, 50])
def test_the_season_holds_those_of_the_columns(rng, other):
    short, job = wave(rng, TRAIN, other), rng.normal(size=TRAIN)
    job[100::288] += 20
    for x in np.c_[wave(rng, TRAIN, 288), short], np.c_[job, short], job[:900]:
        assert el.ESNDetector().fit(x).season_ == 288


def test_a_chance_season_in_one_column_does_not_win():
    rng = np.random.default_rng(0)
    x = np.c_[wave(rng, 12_000, 288), rng.normal(size=12_000)]
    assert el.ESNDetector().fit(x[:TRAIN]).season_ == 288


@pytest.mark.parametrize("kind", ["rare counts", "rounded", "slow"])
def test_long_calm_spells_are_no_faults(kind):
    for rng in map(np.random.default_rng, range(6)):
        x = {
            "rare counts": rng.poisson(0.05, 33_000),
            "rounded": np.round(20 + lfilter([0.1], [1, -0.98], rng.normal(size=33_000))),
            "slow": lfilter([1], [1, -0.99], rng.normal(size=33_000)),
        }[kind]
        assert el.ESNDetector().fit(x[:TRAIN]).alarms(x[TRAIN:]).mean() < 0.002


@pytest.fixture
def daily(rng):
    return pd.DataFrame({"a": wave(rng, 3000, 24)}, pd.date_range("2000", periods=3000, name="day"))


def test_absent_times_are_gaps_in_a_stream_too(daily, tmp_path):
    detector = el.ESNDetector().fit(daily[:2000])
    rows, stream = daily[2000:].drop(daily.index[2300:2311]), detector.stream()
    whole = detector.stream().run(rows.asfreq("D").to_numpy())
    whole = np.delete(whole, range(300, 311))
    assert_array_equal(detector.stream().run(rows), whole)
    stream.run(rows[:300])
    el.save(stream, tmp_path / "stream")
    stream = el.load(tmp_path / "stream")
    with pytest.raises(ValueError, match="the stream is at 2006-04-18"):
        stream.run(rows[299:])
    assert_array_equal([stream.step(rows.iloc[300]), *stream.run(rows[301:])], whole[300:])
    polars = pytest.importorskip("polars")
    table = polars.from_pandas(rows.reset_index()).cast({"day": polars.Date})
    assert_array_equal(detector.anomaly_scores(table), detector.anomaly_scores(rows))


def test_times_are_put_on_the_step_of_training_or_refused(daily):
    detector = el.ESNDetector().fit(daily[:2000])
    assert detector.alarms(daily[2000::2]).sum() < 5
    assert_array_equal(detector.alarms(daily.to_period()), detector.alarms(daily))
    with pytest.raises(ValueError, match="is repeated"):
        detector.alarms(pd.concat([daily, daily[-1:]]))
    with pytest.raises(ValueError, match="1 day"):
        detector.alarms(daily.set_axis(pd.date_range("2000", periods=3000, freq="h")))


def test_series_and_dicts_go_by_their_names(daily):
    daily.iloc[2500] += 20
    detector = el.ESNDetector().fit(daily["a"][:2000])
    assert detector.events(daily)["columns"].iloc[-1] == ["a"]
    assert detector.stream().step({"a": 100}) == detector.stream().step(100)
    with pytest.raises(ValueError, match="'b'"):
        detector.events(daily["a"].rename("b"))
    with pytest.raises(ValueError, match="'b'"):
        detector.stream().step({"b": 100})
    assert repr(detector.fleet(2)) == "<DetectorFleet of 2 streams>"


def test_a_plot_needs_no_events_and_no_times(daily):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    detector = el.ESNDetector().fit(daily)
    daily.iloc[2500] += 20
    assert detector.events(daily[:5]).empty
    for rows in daily[:5], daily.set_axis([f"r{i}" for i in range(3000)]):
        (figure := el.plot.events(detector, rows)[0].figure).canvas.draw()
        pyplot.close(figure)


@pytest.mark.parametrize("rate", [0.01, 0.001])
@pytest.mark.parametrize(
    "kind", ["seasonal", "autocorrelated", "heavy-tailed", "counts", "columns"]
)
def test_the_rate_of_false_alarms(rng, kind, rate):
    n = 110_000
    x = {
        "seasonal": lambda: wave(rng, n, 288),
        "autocorrelated": lambda: lfilter([1], [1, -0.95], rng.normal(size=n)),
        "heavy-tailed": lambda: rng.standard_t(3, n),
        "counts": lambda: rng.poisson(2, n),
        "columns": lambda: rng.normal(size=(n, 6)) @ rng.normal(size=(6, 6)),
    }[kind]()
    found = el.ESNDetector(false_alarm_rate=rate).fit(x[:10_000]).alarms(x[10_000:]).mean()
    assert rate / 1.5 < found < rate * 1.5


@pytest.mark.kernel
def test_each_stream_of_a_fleet_equals_a_lone_one(plant, tmp_path):
    detector, X = el.ESNDetector().fit(plant[:TRAIN]), plant.to_numpy()
    starts, fleet, found = np.arange(3300, 5400, 190), detector.fleet(12), []
    for t in range(600):
        found.append(fleet.step(X[starts + t]))
        if t == 300:
            el.save(fleet, tmp_path / "fleet")
            fleet = el.load(tmp_path / "fleet")
    assert_allclose(np.transpose(found), [detector.stream().run(X[i:][:600]) for i in starts], 1e-6)
    fleet.remove([0, 1]), fleet.add(1)
    assert fleet.step(plant[:11].iloc[:, ::-1])[-1] == pytest.approx(detector.stream().step(X[10]))
    assert fleet.blame_.shape == (11, 4)


def test_a_fleet_does_not_grow_with_time(rng):
    x = wave(rng, TRAIN)
    fleet = el.ESNDetector().fit(x).fleet(1000)
    tracemalloc.start()
    for t in range(100):
        fleet.step(x[t : t + 1000])
    assert tracemalloc.get_traced_memory()[0] < 50_000
    tracemalloc.stop()


def test_steps_runs_copies_and_files_agree(plant, tmp_path):
    detector = el.ESNDetector().fit(plant[:TRAIN])
    whole, stream = detector.stream().run(plant[TRAIN:]), detector.stream()
    first = [stream.step(plant.iloc[TRAIN, ::-1]), stream.step(plant.to_numpy()[TRAIN + 1].copy())]
    assert_array_equal([*first, *stream.run(plant[TRAIN + 2 : 4050])], whole[:1050])
    el.save(stream, tmp_path / "stream")
    for twin in stream.copy(), pickle.loads(pickle.dumps(stream)), el.load(tmp_path / "stream"):
        assert_array_equal(twin.run(plant[4050:]), whole[1050:])


@pytest.mark.parametrize("reservoir", [el.Reservoir(30, dtype="float32"), el.NVAR()])
def test_other_reservoirs(rng, reservoir):
    x = wave(rng, 5000)
    x[4000] += 8
    assert alarms_after_training(x, reservoir=reservoir)[4000]


def test_constant_readings():
    detector = el.ESNDetector().fit(np.full(300, 7.0))
    assert detector.events(np.full(2000, 7.0)).empty
    assert detector.events([7, 7, 8, 7])[["start", "end"]].to_numpy().tolist() == [[2, 2]]


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({}, np.ones(199), "199 rows with readings, but at least 200"),
        ({"season": 100}, np.ones(250), "at least 300 are needed with season=100"),
        ({}, pd.DataFrame({"a": np.ones(300), "b": np.nan}), "column 'b' is empty"),
        ({}, pd.DataFrame({"a": np.ones(300), "b": "on"}), "column 'b'"),
        ({"false_alarm_rate": 0}, np.ones(300), "false_alarm_rate=0"),
        ({"season": "daily"}, np.ones(300), "season='daily'"),
    ],
)
def test_refusals(settings, X, message):
    detector = el.ESNDetector(**settings)
    with pytest.raises(ValueError, match=message):
        detector.fit(X)
    assert not detector.__sklearn_is_fitted__()
