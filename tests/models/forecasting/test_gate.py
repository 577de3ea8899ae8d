"""The compiled reservoir and gate, against NumPy. No test depends on the trained values."""

import datetime as dt
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from echolift._core import gate as core
from echolift.models.forecasting.auto.cycles import Cycles
from echolift.models.forecasting.auto.gate import NO_WEIGHTS, Gate, Requests, shipped_gate
from echolift.models.forecasting.panel.roles import Named
from panels import read_panel
from reference import gate as reference
from reference import gate_filters
from reference.gate_facts import knot_facts, step_facts
from reference.gate_origin import Origin, Step
from reference.gate_screen import Cycle, screen

pytestmark = pytest.mark.kernel

STEPS, HORIZON = np.array([1, 2, 9, 14, 100, 2500]), 12
ROOM = 7000  # rows of the calendar


class Case(NamedTuple):
    values: np.ndarray
    periods: tuple = (0, 0, 0)  # the shortest, the longest and the other
    dated: bool = False

    @property
    def lags(self):
        """Cycles of the second and third season are a row longer now and then, if it is dated."""
        lags = np.repeat(np.array(self.periods, np.intp)[:, None], ROOM, axis=1)
        lags[1:] += (np.arange(ROOM) // [[45], [17]] % 2) * (self.dated & (lags[1:] > 0))
        return lags

    @property
    def cycles(self):
        return [Cycle(*pair) for pair in zip(self.periods, self.lags, strict=True)]

    def table(self, series=None, places=None):
        series = [self.values] if series is None else series
        offsets = np.cumsum([0, *map(len, series)], dtype=np.intp)
        values = np.concatenate(series).reshape(offsets[-1], -1)
        places = np.zeros(len(series), np.intp) if places is None else np.array(places, np.intp)
        return values, offsets, list(self.periods), self.lags * self.dated, places


def make_cases():
    rng = np.random.default_rng(0)

    def seasonal(n, *periods):
        seasons = sum(rng.normal(0, 2, period)[np.arange(n) % period] for period in periods)
        return 40 + rng.normal(0.02, 0.2, n).cumsum() + seasons + rng.normal(0, 0.5, n)

    def changed(x, rows, values):
        x[rows] = values
        return x

    holes = np.r_[0:3, 20:31, rng.choice(140, 25), 137:140]
    spikes = changed(seasonal(130, 12), [0, 40, 64, 76, 120, 129], [300, 2, 90, 91, 150, 250])
    return {
        "one row": Case(np.array([3.0]), (12, 0, 0)),
        "two rows": Case(np.array([-3.0, 1.0])),
        "three rows with a zero": Case(np.array([2.0, 0.0, 7.0]), (2, 0, 0)),
        "no season": Case(np.exp(rng.normal(0.05, 0.1, 45).cumsum())),
        "under one cycle": Case(seasonal(11, 12), (12, 0, 0)),
        "under two cycles": Case(seasonal(19, 12), (12, 0, 0)),
        "negative": Case(seasonal(70, 4) - 42, (4, 0, 0)),
        "gaps": Case(changed(seasonal(140, 7), holes, np.nan), (7, 0, 0)),
        "outliers": Case(spikes, (12, 0, 0)),
        "steps": Case(seasonal(90, 3) + 60 * (np.arange(90) >= [[50], [88]]).sum(0), (3, 0, 0)),
        "intermittent": Case(rng.poisson(0.4, 80) * rng.uniform(1, 9, 80), (12, 0, 0)),
        "bounded": Case((seasonal(160, 6) - 40).clip(0, 3), (6, 0, 0)),
        "three seasons": Case(seasonal(260, 5, 90, 22), (5, 90, 22)),
        "calendar": Case(changed(seasonal(230, 7, 60), holes, np.nan), (7, 60, 15), dated=True),
        "beyond the window": Case(changed(seasonal(3100, 24), 1024, np.nan) - 60, (24, 168, 0)),
    }


CASES = make_cases()
each_case = pytest.mark.parametrize("name", CASES)


@cache
def origin_of(name):
    return Origin(CASES[name].values, CASES[name].cycles)


@cache
def random_gate():
    rng = np.random.default_rng(1)
    shapes = [layer.shape for layer in shipped_gate().layers]
    return Gate([rng.normal(0, shape[0] ** -0.5, shape).astype(np.float32) for shape in shapes])


@pytest.fixture(params=["random", "shipped", "untrained"])
def gate(request):
    gates = {"random": random_gate(), "shipped": shipped_gate()}
    return gates.get(request.param) or random_gate().untrained()


def forecast(table, series, rows, steps=STEPS, *, gate=None, weights=None, extras=()):
    extras = np.tile(np.array(extras, float), (len(rows), 1))
    requests = Requests(
        np.array(series), np.array(rows), np.atleast_2d(steps), extras, extras.shape[1] // 12
    )
    return (gate or random_gate()).forecast(table, requests, True, HORIZON, weights)


def fields(outlook):
    """Return (origin, step, column, field), in the order of the reference."""
    return np.concatenate([outlook.quantiles, np.stack(outlook[1:5], axis=-1)], axis=-1)


def correction_weights(n_extras=0):
    width = random_gate()._compiled.count_features(HORIZON, n_extras, n_extras // 12)
    return np.c_[np.random.default_rng(2).normal(0, 0.02, (2, width)), [0.8, 0.8]]


def describe(table, row, step):
    widths = 2 * core.n_knot_facts, core.n_candidates, core.n_step_facts, core.n_step_candidates
    arrays = [*(np.zeros((1, width), np.float32) for width in widths), np.zeros((1, 2))]
    origins = tuple(np.array(part, np.intp) for part in ([0], [row], [[step]]))
    core.describe(table, origins, *arrays, None)
    return [array[0] for array in arrays]


@each_case
def test_outliers_match_numpy(name):
    case = CASES[name]
    first = np.isnan(case.values).argmin()
    screened = screen(case.values[first:], [cycle.since(first) for cycle in case.cycles])
    found = np.full((len(case.values), 1), np.nan)
    core.find_outliers(case.table(), found, None)
    assert_allclose(found[first:, 0], np.where(screened.excess, screened.filled, np.nan), 1e-10)


def test_the_cases_reach_the_rarer_rules():
    spikes, steps = origin_of("outliers").screened, origin_of("steps").screened
    assert set(np.flatnonzero(spikes.excess)) == {0, 40, 120, 129}
    assert (spikes.confirmed, steps.confirmed, steps.pending) == (1, 2, 2)
    assert origin_of("intermittent").tally.intermittent
    assert origin_of("bounded").tally.bounds() == (0, 3)
    assert origin_of("beyond the window").n == 3100 - 1025


@each_case
def test_facts_and_candidates_match_numpy(name):
    case, origin = CASES[name], origin_of(name)
    for ahead in STEPS:
        step = Step(origin, ahead + len(case.values) - origin.end)
        knots, candidates, facts, of_step, frame = describe(case.table(), len(case.values), ahead)
        assert_allclose(frame, [origin.base, origin.unit], 1e-5)
        assert_allclose(candidates, origin.candidates(), 1e-5, 1e-5)
        assert_allclose(of_step, step.candidates(), 1e-5, 1e-5)
        assert_allclose(facts, step_facts(origin, step), 1e-4, 1e-4)
        expected = [knot_facts(origin, min(step.knot + later, 7)) for later in (0, 1)]
        # The first facts are square roots, which magnify float32's rounding near zero.
        limits = np.where(np.arange(core.n_knot_facts) < 240, 5e-3, 1e-4)
        assert_allclose((knots.reshape(2, -1) - expected) / limits, 0, atol=1)


@each_case
def test_forecasts_and_features_match_numpy(name):
    case, origin = CASES[name], origin_of(name)
    n, extras, weights = len(case.values), [*np.arange(12) / 3, 0.5, -20.0], correction_weights(14)
    features = forecast(case.table(), [0], [n], extras=extras).features[0, :, 0]
    outlook = forecast(case.table(), [0], [n], extras=extras, weights=weights)
    traits = [outlook.low.item(), outlook.high.item(), outlook.intermittent.item()]
    assert traits == [*origin.tally.bounds(), origin.tally.intermittent]
    for ahead, row, own in zip(STEPS, fields(outlook)[0, :, 0], features, strict=True):
        expected, expected_features = reference.forecast(
            random_gate().layers, origin, ahead + n - origin.end, HORIZON, extras, weights
        )
        assert_allclose(row, expected, atol=1e-3 * np.ptp(expected[:9]))
        assert_allclose(own, expected_features, atol=5e-3)


def test_the_untrained_gate_has_gaussian_quantiles():
    case = CASES["negative"]
    outlook = forecast(case.table(), [0], [70], [1, 5], gate=random_gate().untrained())
    scores = (outlook.quantiles - outlook.median[..., None]) / outlook.spread[..., None]
    expected = np.array([-2.576, -1.96, -1.282, -0.524, 0, 0.524, 1.282, 1.96, 2.576])
    assert_allclose(scores[0, :, 0], [expected * np.sqrt(np.pi / 2)] * 2, atol=3e-3)


@each_case
def test_an_origin_sees_only_the_rows_before_it(name):
    """Rows that revise a verdict, start a cycle or move the window are all among these origins."""
    case, weights = CASES[name], correction_weights()
    n = len(case.values)
    rows = np.arange(n + 1) if n < 1000 else np.r_[1:n:500, 3070:3076, n]
    together = forecast(case.table(), 0 * rows, rows, STEPS[:4], weights=weights)
    for k, row in enumerate(rows):
        table = case.table([np.r_[case.values[:row], -1e6]])
        alone = forecast(table, [0], [row], STEPS[:4], weights=weights)
        assert_array_equal(fields(alone)[0], fields(together)[k], f"origin {row}")
        assert_array_equal([own[0] for own in alone[5:8]], [own[k] for own in together[5:8]])


def test_a_step_does_not_depend_on_the_other_steps():
    case, steps = CASES["calendar"], np.arange(1, 111)
    whole = fields(forecast(case.table(), [0], [230], steps))[0]
    for chosen in [0], [109, 3, 3], range(40, 47):
        own = forecast(case.table(), [0], [230], steps[chosen])
        assert_array_equal(fields(own)[0], whole[chosen])
    per_origin = forecast(case.table(), [0, 0], [230, 230], [[1, 50], [7, 2]])
    assert_array_equal(fields(per_origin), whole[[[0, 49], [6, 1]]])


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_series_columns_and_threads_do_not_matter(threads):
    calendar, weights = CASES["calendar"], correction_weights()
    columns = [case.values[:260] for case in CASES.values()] + [np.full(9, np.nan), np.ones(20)]
    series = [np.c_[x, -x[::-1]] for x in columns]
    rows = np.array([[len(x) // 2, len(x) - 1, len(x)] for x in series])
    places = 11 * np.arange(len(series))
    with threadpool_limits(threads, "openmp"):
        table, everyone = calendar.table(series, places), np.arange(len(series))
        together = fields(forecast(table, everyone.repeat(3), rows.ravel(), weights=weights))
        outliers = np.zeros_like(table[0])
        core.find_outliers(table, outliers, None)
    for k, j in np.ndindex(len(series), 2):
        values, offsets, periods, lags, first = calendar.table([series[k][:, j]])
        own = values, offsets, periods, lags[:, places[k] :].copy(), first
        alone = fields(forecast(own, [0, 0, 0], rows[k], weights=weights))
        assert_array_equal(alone[:, :, 0], together[3 * k : 3 * k + 3, :, j])
        core.find_outliers(own, found := np.zeros_like(values), None)
        assert_array_equal(found[:, 0], outliers[table[1][k] : table[1][k + 1], j])


@each_case
def test_scaling_a_series_scales_its_forecast(name):
    case = CASES[name]

    def scaled(factor):
        table = case.table([factor * case.values])
        return fields(forecast(table, [0], [len(case.values)]))[0, :, 0] / factor

    expected = scaled(1.0)
    widths = np.ptp(expected[:, :9], axis=1, keepdims=True)
    for factor in 1e-280, 1e-9, 0.37, 1e7, 1e280:
        assert_allclose((scaled(factor) - expected) / widths, 0, atol=1e-3)


def awkward_series():
    rng = np.random.default_rng(3)
    noise, mostly = rng.normal(size=90), np.where(rng.random(90) < 0.9, np.nan, 1)
    return {
        "constant": np.full(90, 7.0),
        "zeros": np.zeros(90),
        "huge": 1e300 * noise,
        "huge and positive": 1e300 * np.exp(noise),
        "the largest": np.finfo(float).max * np.sign(noise),
        "tiny": 1e-300 * np.exp(noise),
        "subnormal": 1e-320 * np.exp(noise),
        "of every size": 10 ** rng.uniform(-300, 300, 90),
        "one huge value": np.r_[noise[:40], 1e300, noise[41:]],
        "barely varying": 1e15 + (noise > 1),
        "dying out": np.r_[5 + noise[:10], np.zeros(80)],
        "a line": np.arange(90.0),
        "mostly missing": np.r_[2, noise[1:] * mostly[1:]],
        "one negative value": np.r_[-2, np.full(89, np.nan)],
        "one value": np.r_[2, np.full(89, np.nan)],
    }


@pytest.mark.parametrize("periods", [(0, 0, 0), (2, 30, 7)])
@pytest.mark.parametrize("name", awkward_series())
def test_quantiles_are_finite_and_ordered(name, periods, gate):
    rows, table = np.arange(1, 91), Case(awkward_series()[name], periods).table()
    outlook = forecast(table, 0 * rows, rows, gate=gate)
    assert np.isfinite(fields(outlook)).all() and np.isfinite(outlook.features).all()
    assert (outlook.quantiles[..., 1:] >= outlook.quantiles[..., :-1]).all()
    assert (outlook.spread >= 0).all() and (outlook.low <= outlook.high).all()


def test_a_constant_goes_on_and_nothing_gives_nan(gate):
    table = Case(np.c_[np.full(6, -2.5), np.full(6, np.nan)], (2, 0, 0)).table()
    outlook = forecast(table, [0], [6], gate=gate)
    assert (outlook.quantiles[:, :, 0] == -2.5).all() and np.isnan(fields(outlook)[:, :, 1]).all()


@pytest.mark.parametrize(
    ("place", "part", "message"),
    [
        (1, [0, 231], "do not fit"),
        (1, [-1, 230], "do not fit"),
        (2, [1, 60, 15], "at least 2"),
        (3, np.full((2, ROOM), 40), "do not fit"),
        (3, np.full((3, ROOM), 30), "cycle is too short"),
        (3, np.full((3, 232), 40), "calendar is too short"),
        (4, [-1], "outside"),
        (4, [0, 0], "do not fit"),
    ],
)
def test_a_wrong_table_is_refused(place, part, message):
    table = list(CASES["calendar"].table())
    table[place] = np.array(part, np.intp)
    with pytest.raises(ValueError, match=message):
        forecast(tuple(table), [0], [230], [3])


@pytest.mark.parametrize(
    ("series", "rows", "steps", "message"),
    [
        ([1], [5], [1], "outside"),
        ([0], [71], [1], "outside"),
        ([0], [-1], [1], "outside"),
        ([0, 0], [9, 8], [1], "sorted"),
        ([0], [5], [0], "positive steps"),
        ([0], [5], [[1], [2]], "positive steps"),
        ([0], [5, 6], [1], "do not fit"),
    ],
)
def test_wrong_origins_are_refused(series, rows, steps, message):
    with pytest.raises(ValueError, match=message):
        forecast(CASES["negative"].table(), series, rows, steps, weights=NO_WEIGHTS)


def test_wrong_shapes_are_refused():
    table, layers = CASES["negative"].table(), random_gate().layers
    for weights in correction_weights()[:1], correction_weights(1):
        with pytest.raises(ValueError, match="do not fit"):
            forecast(table, [0], [5], weights=weights)
    for wrong in layers[:5], layers[::-1], [layers[0][1:], *layers[1:]], [a[:, 1:] for a in layers]:
        with pytest.raises(ValueError, match="layer"):
            Gate(wrong)._check_state()
    with pytest.raises(ValueError, match="does not fit"):
        core.find_outliers(table, np.zeros((69, 1)), None)
    with pytest.raises(ValueError, match="do not fit"):
        describe(Case(np.ones((9, 2))).table(), 9, 1)
    values, rates = np.ones((9, 2)), [0.1] * 4
    for offsets in [0, 10], [-1, 9], [0, 5, 4]:
        with pytest.raises(ValueError, match="offsets"):
            core.leaky_means(values, np.array(offsets, np.intp), 0.1)
    for n_weights, periods in (8, [2]), (9, [0]), (9, [2, 2]):
        with pytest.raises(ValueError, match="needs a weight"):
            core.whiten(values, np.ones(n_weights), np.array([0, 9]), np.array(periods), rates)


OFFSETS = np.array([0, 1, 1, 6, 66, 200], np.intp)


@pytest.mark.parametrize("rate", [0, 0.1, 1])
def test_leaky_means_match_numpy(rng, rate):
    values = rng.normal(size=(200, 3))
    parts = [part for part in np.split(values, OFFSETS) if len(part)]
    expected = np.concatenate([gate_filters.leaky_means(part, rate) for part in parts])
    core.leaky_means(values, OFFSETS, rate)
    assert_allclose(values, expected, atol=1e-13)


@pytest.mark.parametrize("period", [1, 7, 24])
def test_whitening_matches_numpy_and_keeps_linear_relations(rng, period):
    inputs, rates = rng.normal(size=(200, 2)).cumsum(axis=0), (0.02, 0.2, 0.7, 0.3)
    values, weights = np.c_[inputs, inputs @ [2, -1]], rng.choice([0, 0.5, 1, 1], 200)
    values[weights == 0] = np.nan
    pairs = zip(np.split(values, OFFSETS), np.split(weights, OFFSETS), strict=True)
    expected = zip(*(gate_filters.whiten(*pair, period, *rates) for pair in pairs), strict=True)
    core.whiten(values, weights, OFFSETS, np.full(5, period), rates)
    for found, parts in zip((values, weights), expected, strict=True):
        assert_allclose(found, np.concatenate(parts), atol=1e-12)
    assert_allclose(values[:, 2], values[:, :2] @ [2, -1], atol=1e-12)


def links(freq, periods, period, follows_months=False):
    """Return (date, the date of its phase one cycle earlier) for two series and their forecasts."""
    starts, n, horizon = ("2014-03-05", "2015-12-20"), 420 if freq[0] == "W" else 2300, 30
    indexes = [pd.date_range(start, periods=n + horizon, freq=freq) for start in starts]
    panel = read_panel(
        [pd.Series(1.0, index[:n]) for index in indexes], None, None, Named(None, None, None)
    )
    *_, slots, lags, places = Cycles(periods, follows_months).table(panel, horizon)
    found = []
    for index, place in zip(indexes, places, strict=True):
        days, own = index.date, lags[slots.index(period), place : place + len(index)]
        assert len(own) == len(index) and own.min() > period / 2
        found += [(days[t], days[t - lag]) for t, lag in enumerate(own) if t >= lag]
    assert len(found) > n
    return found


@pytest.mark.parametrize("freq", ["W-MON", "W-FRI", "W-SUN"])
def test_weeks_follow_the_iso_week(freq):
    for day, earlier in links(freq, [52], 52):
        year, week, weekday = day.isocalendar()
        assert earlier == dt.date.fromisocalendar(year - 1, min(week, 52), weekday)


@pytest.mark.parametrize(("freq", "periods"), [("D", [7, 365]), ("B", [5, 261])])
def test_days_follow_the_date(freq, periods):
    for day, earlier in links(freq, periods, periods[1]):
        like = dt.date(day.year - 1, day.month, min(day.day, 28) if day.month == 2 else day.day)
        while freq == "B" and like.weekday() > 4:
            like += dt.timedelta(1)
        assert earlier == like


@pytest.mark.parametrize(("freq", "week", "month"), [("D", 7, 30), ("B", 5, 22)])
def test_days_follow_their_place_in_the_month(freq, week, month):
    @cache
    def rows_of(first):
        days = (first + dt.timedelta(k) for k in range(31))
        return [day for day in days if day.month == first.month and day.weekday() < week]

    for day, earlier in links(freq, [week], month, follows_months=True):
        own = rows_of(day.replace(day=1))
        before = rows_of((day.replace(day=1) - dt.timedelta(1)).replace(day=1))
        # The last three rows count from the end, and no other row takes one of them.
        place = own.index(day)
        assert (
            earlier == before[place - len(own) if day in own[-3:] else min(place, len(before) - 4)]
        )


def test_undated_series_count_rows():
    panel = read_panel(np.ones(800), None, None, Named(None, None, None))
    _, _, slots, lags, _ = Cycles([7, 30, 365], True).table(panel, 5)
    assert slots == [7, 365, 30] and not lags.size
