"""Streams on raw readings: standardising, bridging, guarding and scoring."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import echolift as el

SERIES = el.datasets.mackey_glass(9000)
SERIES = (SERIES - SERIES.mean()) / SERIES.std()
NOISY = SERIES + np.random.default_rng(0).normal(0, 0.02, SERIES.shape)


def esn(readout=None):
    return el.ESNRegressor(el.Reservoir(60), readout or el.RLS(), washout=50, random_state=0)


def rmse(a, b):
    return np.sqrt(np.mean((np.ravel(a) - np.ravel(b)) ** 2))


@pytest.mark.parametrize("by_row", [False, True])
@pytest.mark.parametrize("in_label", [False, True])
def test_a_glitch_is_set_aside_by_default(by_row, in_label):
    X, y, stream = SERIES[:300].copy(), SERIES[1:301].copy(), esn().stream()
    (y if in_label else X)[200] = -9999
    for rows in np.split(np.arange(300), 300 if by_row else 1):
        stream.learn(X[rows], y[rows])
    assert stream.n_glitches_ == 1
    assert rmse(stream.run(SERIES[300:400]), SERIES[301:401]) < 0.02


@pytest.mark.parametrize("series", [SERIES, NOISY])
@pytest.mark.parametrize("readout", [el.RLS(), el.RLS(1e-6, forgetting=0.999), el.LMS()])
def test_a_guarded_stream_recovers_from_glitches_and_gaps(series, readout, rng):
    spoiled = series[:6001].copy()
    spoiled[100:4000][rng.random(3900) < 0.05] = np.nan
    spoiled[[500, 1500, 1501, 1502, 2500, 3000, 3999], 0] = [-9999, 1e30, 1e30, np.inf, 4, -3, 50]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        clean = esn(readout).stream().learn(series[:6000], series[1:6001])
        found = esn(readout).stream(guard=True).learn(spoiled[:-1], spoiled[1:])
    assert rmse(found[5000:], series[5001:6001]) < 1.1 * rmse(clean[5000:], series[5001:6001])


def test_a_guard_serves_a_model_of_something_else():
    X, y = el.datasets.narma(5000, order=2, random_state=0)
    clean = esn().stream().learn(X, y)
    spoiled, labels = X.copy(), y.copy()
    spoiled[100:3000:20], spoiled[1001], labels[2002] = np.nan, -9999, -9999
    found = esn().stream(guard=True).learn(spoiled, labels)
    assert rmse(found[4000:], y[4000:]) < 1.1 * rmse(clean[4000:], y[4000:])


def test_a_guard_follows_a_lasting_change():
    series = 0.2 * NOISY[:6001] + 3 * (np.arange(6001) >= 3000)[:, None]
    found = esn(el.RLS(forgetting=0.995)).stream(guard=True).learn(series[:-1], series[1:])
    assert rmse(found[3200:3400], series[3201:3401]) < 0.03


def test_a_gap_is_bridged_by_the_prediction_or_the_last_value():
    model, holed = esn().fit(SERIES[:999], SERIES[1:1000]), SERIES[1000:1200].copy()
    holed[150] = np.nan
    for predicts in (None, False):
        found, filled = model.stream(bridge=True, predicts_input=predicts).run(holed), holed.copy()
        filled[150] = holed[149] if predicts is False else found[149]
        assert_allclose(found, model.stream().run(filled), atol=1e-12)
    stream = model.stream(bridge=True)
    assert np.isfinite([stream.step(np.nan), stream.step([np.nan])]).all()
    with pytest.raises(ValueError, match="NaN"):
        model.stream(standardize=True).step(np.nan)


def test_raw_readings_are_standardised_as_they_come():
    model, raw = esn(el.Ridge(1e-3)).fit(NOISY[:1999], NOISY[1:2000]), 1e5 + 300 * NOISY[2000:4000]
    stream = model.stream(standardize=True)
    found = stream.run(raw)
    count = np.arange(1, 2001)[:, None]
    mean = np.cumsum(raw - 1e5, axis=0) / count
    deviation = np.sqrt(np.cumsum((raw - 1e5) ** 2, axis=0) / count - mean**2)[1:]
    seen = np.vstack([[0], (raw - 1e5 - mean)[1:] / deviation])
    assert_allclose(found[1:], 1e5 + mean[1:] + deviation * model.predict(seen)[1:], rtol=1e-9)
    assert rmse(found[1000:-1], raw[1001:]) < 300 * 0.05
    assert rmse(stream.generate(10), 1e5 + 300 * SERIES[4001:4011]) < 300 * 0.15


def test_a_column_that_wakes_up_has_no_unit(rng):
    X = np.c_[rng.normal(size=4000), (np.arange(4000) >= 2000) & (rng.random(4000) < 0.5)]
    y = X[:, 0] + X[:, 1] + rng.normal(0, 0.1, 4000)
    found = [
        esn(el.RLS(forgetting=0.99)).stream(standardize=True, guard=True).learn(X * [1, unit], y)
        for unit in (1, 1000)
    ]
    assert_allclose(*found, atol=1e-6)
    assert rmse(found[1][3500:], y[3500:]) < 0.15


@pytest.mark.parametrize("rate", [0.05, 0.002])
@pytest.mark.parametrize("tails", [3, 1000])
def test_false_alarms_come_at_the_rate_asked_for(rate, tails, rng):
    series = np.sin(np.arange(31_000) / 5)[:, None] + 0.03 * rng.standard_t(tails, (31_000, 1))
    stream = esn(el.Ridge()).fit(series[:999], series[1:1000]).stream(false_alarm_rate=rate)
    stream.run(series[1000:])
    assert rate / 1.5 < stream.alarms_.mean() < 1.5 * rate
    before = stream.threshold_
    stream.step(9.0)
    assert stream.alarms_.tolist() == [True] and stream.scores_[0] > 10 * before
    assert stream.threshold_ <= before


def test_labels_are_scored_where_outputs_are_not_inputs():
    X, y = el.datasets.narma(2000, order=2, random_state=0)
    stream = esn(el.Ridge()).fit(X[:1000], y[:1000]).stream("last", false_alarm_rate=0.01)
    stream.learn(X[1000:], y[1000:] + 0.1 * (np.arange(1000) == 700))
    assert stream.scores_.argmax() == 700 and stream.alarms_[700]


def test_a_watched_stream_is_the_same_in_pieces_and_after_saving(tmp_path):
    options = {"standardize": True, "guard": True, "false_alarm_rate": 0.01, "delay": 1}
    model, raw = esn().fit(NOISY[:499], NOISY[1:500]), 50 + NOISY[500:900]
    raw[[100, 250]] = [[np.nan], [-9999]]
    whole, stream = model.stream(**options), model.stream(**options)
    expected, found = whole.learn(raw, raw), [stream.learn(raw[:200], raw[:200])]
    el.save(stream, tmp_path / "stream")
    stream = el.load(tmp_path / "stream")
    found += [stream.learn(row[None], row[None]) for row in raw[200:]]
    assert_array_equal(np.concatenate(found), expected)
    assert stream.scores_ == whole.scores_[-1:] and whole.alarms_[250]
    with pytest.raises(ValueError, match="false_alarm_rate=2"):
        model.stream(false_alarm_rate=2)


@pytest.mark.parametrize("fault", ["stuck", "step"])
def test_a_stream_is_not_blind_after_a_long_fault(fault, rng):
    readings = (5 * np.sin(np.arange(12_000) * np.pi / 24) + rng.normal(0, 0.5, 12_000))[:, None]
    model = esn(el.Ridge()).fit(readings[:1999], readings[1:2000])
    live, spikes = readings[2000:].copy(), np.arange(3000, 10_000, 1000)
    if fault == "stuck":
        live[1000:1300] = -9999
    else:
        live[1000:] += 20
    live[spikes] += 8
    stream = model.stream(guard=True, false_alarm_rate=0.001)
    stream.run(live)
    assert stream.alarms_[1000] and stream.alarms_[spikes].all()
