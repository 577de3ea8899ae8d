import pickle
import tracemalloc
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import echolift as el

N = 21
RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 2))
Y = np.tanh(X * np.roll(X, 1, axis=0)) / 2
U, LABELS = RNG.normal(size=(60, N, 2)), RNG.uniform(-0.5, 0.5, (60, N, 2))
WATCHED = {"standardize": True, "guard": True, "false_alarm_rate": 0.05}


def fitted(reservoir=None, readout=None, **settings):
    model = el.ESNRegressor(reservoir or el.Reservoir(20), readout, random_state=0, **settings)
    return model.fit(X, Y)


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("model", "tolerance"),
    [
        (fitted(initial_state="last", square_states=True), 1e-11),
        (fitted(feedback_scaling=0.3, output_activation="tanh"), 1e-11),
        (fitted(el.Reservoir(40, dtype="float32"), el.Ridge(1.0)), 1e-5),
        (fitted(el.DeepReservoir([el.NVAR(), el.Reservoir(9)])), 1e-9),
        (fitted(el.Reservoir(9, activation=np.sin)), 1e-11),
    ],
)
def test_each_stream_gets_what_predict_gives(model, tolerance):
    fleet = model.fleet(N)
    found = np.array([fleet.step(rows) for rows in U])
    assert_allclose(found.swapaxes(0, 1), model.predict(U.swapaxes(0, 1)), atol=tolerance)


@pytest.mark.kernel
@pytest.mark.parametrize("options", [{}, {"delay": 2}, WATCHED, WATCHED | {"delay": 1}])
@pytest.mark.parametrize("readout", [el.RLS(forgetting=0.99), el.LMS()])
def test_each_stream_learns_as_it_would_alone(readout, options):
    model = fitted(readout=readout, feedback_scaling=0.1, washout=5)
    labels, readings = LABELS.copy(), U.copy()
    labels[::7, ::2] = np.nan
    if options.get("guard"):
        readings[45, 3], labels[50, 3], readings[40, 3, 0] = -9999, 1e6, np.nan
    fleet = model.fleet(N, **options)
    found = np.array([fleet.learn(*tick) for tick in zip(readings, labels, strict=True)])
    for i in (0, 3, N - 1):
        stream = model.stream(**options)
        assert_allclose(found[:, i], stream.learn(readings[:, i], labels[:, i]), atol=1e-8)
        assert_allclose(fleet.readout_of(i).coef_, stream.readout_.coef_, atol=1e-7)
        if options.get("guard"):
            assert fleet.scores_[i] == pytest.approx(stream.scores_[-1])
            assert fleet.thresholds_[i] == pytest.approx(stream.threshold_)


def test_own_readouts_go_on_from_a_ridge():
    model = fitted(readout=el.Ridge(0.1), initial_state="last")
    fleet = model.fleet(N, readout=el.RLS())
    assert_allclose(
        model.fleet(N, readout=el.LMS()).step(U[0]), model.fleet(N).step(U[0]), atol=1e-12
    )
    for tick in zip(U, LABELS, strict=True):
        fleet.learn(*tick)
    model.partial_fit(U[:, 4], LABELS[:, 4])
    assert_allclose(fleet.readout_of(4).coef_, model.readout_.coef_, atol=1e-8)
    with pytest.raises(ValueError, match=r"readout=RLS\(\)"):
        model.fleet(N).learn(U[0], LABELS[0])
    with pytest.raises(ValueError, match="not Ridge"):
        model.fleet(N, readout="own")


@pytest.mark.parametrize("readout", ["shared", "own"])
def test_streams_join_leave_reset_and_skip(readout, rng):
    model = fitted(readout=el.RLS())
    fleet, alone = model.fleet(0, readout=readout), {}
    for _ in range(40):
        alone |= {i: model.stream() for i in fleet.add(rng.integers(3))}
        if len(fleet) > 2:
            gone, again = rng.choice(fleet.ids_, 2, replace=False)
            fleet.remove(gone if rng.random() < 0.4 else [])
            fleet.reset([again])
            alone[again].reset()
        rows, active = rng.normal(size=(len(fleet), 2)), rng.random(len(fleet)) < 0.7
        rows[~active] = np.inf
        found = fleet.step(rows, active)
        assert np.isnan(found[~active]).all()
        for i, row, output in zip(fleet.ids_[active], rows[active], found[active], strict=True):
            assert_allclose(output, alone[i].step(row), atol=1e-11)
    assert fleet.n_steps_.tolist() == [alone[i].n_steps_ for i in fleet.ids_] and len(fleet) > 16
    assert_allclose(fleet.states_, [alone[i].state_ for i in fleet.ids_], atol=1e-12)
    with pytest.raises(ValueError, match="no stream 999"):
        fleet.remove([fleet.ids_[0], 999])


@pytest.mark.filterwarnings("ignore:.*gave no output")
def test_a_nan_does_not_shift_a_stream_in_time():
    x = np.sin(np.arange(2300) * np.pi / 24)[:, None]
    model = el.ESNRegressor(el.Reservoir(100), washout=100, random_state=0)
    fleet, rows = model.fit(x[:1999], x[1:2000]).fleet(2), np.stack([x[2000:]] * 2, axis=1)
    rows[200, 1] = np.nan
    found = np.array([fleet.step(row) for row in rows])
    assert_allclose(found[201:, 1], found[201:, 0], atol=0.001)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1.7e308])
def test_one_streams_bad_value_touches_no_other(bad):
    model = fitted(readout=el.RLS())
    clean, fleet, rows = model.fleet(N), model.fleet(N), U[0].copy()
    rows[9, 1] = bad
    with pytest.warns(UserWarning, match="stream 9 .*gave no output"):
        found = fleet.learn(rows, LABELS[0])
    assert_array_equal(found, clean.learn(U[0], LABELS[0], np.arange(N) != 9))
    later = [np.delete(each.learn(U[1], LABELS[1]), 9, axis=0) for each in (fleet, clean)]
    assert_array_equal(*later)
    assert (fleet.n_steps_ == 2).all()
    rows[9, 1] = -9999
    fleet.learn(rows, LABELS[2])
    assert np.flatnonzero(fleet.n_glitches_).tolist() == [9]
    with pytest.raises(ValueError, match=r"each of the 21 streams; got shape \(20, 2\)"):
        fleet.step(rows[1:])


@pytest.mark.parametrize("options", [{"readout": "shared"}, {}, WATCHED | {"delay": 3}])
def test_a_fleet_resumes_exactly(options, tmp_path):
    fleet = fitted(readout=el.RLS(), feedback_scaling=0.1).fleet(N + 1, **options)
    fleet.remove(5)

    def run(fleet, ticks):
        if options.get("readout"):
            return [fleet.step(U[t]) for t in ticks]
        return [fleet.learn(U[t], LABELS[t]) for t in ticks]

    run(fleet, range(37))
    el.save(fleet, tmp_path / "fleet")
    twins = [el.load(tmp_path / "fleet"), fleet.copy(), pickle.loads(pickle.dumps(fleet))]
    expected = run(fleet, range(37, 60))
    for twin in twins:
        with threadpool_limits(1):
            assert_array_equal(run(twin, range(37, 60)), expected)
        assert twin.add().tolist() == [N + 1]


def test_a_stream_costs_little_more_than_its_state():
    model = fitted(el.Reservoir(100), el.RLS())
    tracemalloc.start()
    fleet = model.fleet(20_000)
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert np.isfinite(fleet.step(np.ones((20_000, 2)))).all() and held < 20_000 * 880
    assert peak < 1.25 * held
    with pytest.raises(ValueError, match="GB of memory"):
        model.fleet(10**11)
