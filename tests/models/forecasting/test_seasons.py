"""The one search for seasons."""

import numpy as np
import pytest

from echolift._core import seasons as core
from echolift.models.forecasting.seasons import check_periods, find_cycle, find_seasons
from panels import read_panel
from reference import seasons as reference


@pytest.fixture(params=range(5))
def rng(request):
    return np.random.default_rng(request.param)


def search(y, *arguments):
    panel = read_panel(y)
    return find_seasons(panel.values, panel.offsets, *arguments)


def wave(n_rows, period, phase=0):
    return np.sin(2 * np.pi * (np.arange(n_rows) + phase) / period)


@pytest.mark.kernel
@pytest.mark.parametrize("n_rows", [22, 100, 900])
@pytest.mark.parametrize("kind", ["additive", "multiplicative", "gaps and a spike"])
def test_the_evidence_matches_numpy(rng, n_rows, kind):
    x = 2 * wave(n_rows, 7) + rng.normal(size=n_rows) + 0.3 * rng.normal(size=n_rows).cumsum()
    if kind == "multiplicative":
        x = np.exp(0.2 * x + 3 * np.arange(n_rows) / n_rows)
    elif kind == "gaps and a spike":
        x[[3, *range(n_rows // 2, n_rows // 2 + n_rows // 15)]], x[6] = np.nan, 100
    found = core.SeasonSearch(x[:, None], np.array([0, n_rows], np.intp))
    for period in (p for p in (2, 7, 10, 35) if 2 * p <= n_rows):
        assert found.evidence(period) == pytest.approx(reference.evidence(x, period), abs=1e-5)


def test_three_exact_cycles_are_enough():
    assert search(np.tile([10, 20, 30, 40], 3)).periods == [4]


def test_a_day_is_found_in_a_week_of_minutes(rng):
    assert search(100 + 50 * wave(10_080, 1440) + rng.normal(0, 5, 10_080)).periods == [1440]


def test_the_day_and_the_week_are_found_together(rng):
    weekend = np.arange(1500) % 168 >= 120
    seasons = search(20 + 4 * wave(1500, 24) - 3 * weekend + rng.normal(size=1500))
    assert seasons.periods == seasons.evident == [24, 168]


def test_the_year_is_found_in_a_panel_of_weeks_with_trends(rng):
    panel = []
    for n_rows in rng.integers(60, 400, 40):
        trend = rng.normal(0, 0.1) * np.arange(n_rows) + rng.normal(0, 0.3, n_rows).cumsum()
        season = rng.uniform(1, 4) * wave(n_rows, 52, rng.integers(52))
        panel.append(10 ** rng.uniform(0, 4) * (100 + trend + season + rng.normal(size=n_rows)))
    assert search(panel).periods == [52]


def test_a_year_of_weeks_is_not_taken_for_the_six_that_make_whole_rows(rng):
    days = 7 * np.arange(1500) + rng.integers(365, size=(10, 1))
    y = 5 * np.exp(8 * np.cos(2 * np.pi * days / 365.25) - 8) + rng.normal(size=days.shape)
    assert search(list(y)).periods == [52]


def test_a_few_odd_series_add_no_season_to_a_panel(rng):
    y = 4 * wave(700, 24) + rng.normal(size=(30, 700))
    y[:3] += 4 * wave(700, 17)
    assert search(list(y)).periods == [24]
    assert search(y[0]).periods == [17, 24]


@pytest.mark.parametrize("n_rows", [30, 100, 2000])
@pytest.mark.parametrize("walk", [False, True])
def test_noise_and_random_walks_have_no_season(n_rows, walk):
    y = np.random.default_rng(0).normal(size=(100, n_rows))
    y = list(y.cumsum(axis=1) if walk else y)
    assert search(y).periods == []
    assert sum(bool(search(alone).periods) for alone in y) <= 5


def test_swings_that_keep_no_time_have_a_length(rng):
    y = np.sin(np.cumsum(2 * np.pi / 40 + rng.normal(0, 0.15, 3000))) + rng.normal(0, 0.2, 3000)
    offsets = np.array([0, 3000])
    assert abs(find_cycle(y[:, None], offsets) - 40) < 5
    assert find_cycle(rng.normal(size=(3000, 1)), offsets) == 0


def test_one_event_is_no_season(rng):
    y = rng.normal(size=640)
    y[285:318] -= 30
    seasons = search(y, (7, 365))
    assert (seasons.periods, seasons.evident) == ([7, 365], [])


@pytest.mark.parametrize("factor", [1e-300, 1e300])
def test_units_gaps_and_a_bad_reading_hide_no_season(rng, factor):
    y = 3 * wave(200, 12) + rng.normal(size=200)
    y[rng.random(200) < 0.2], y[77] = np.nan, -9999
    assert search(factor * y).evident == [12]


@pytest.mark.parametrize("y", [[1.0], [np.nan] * 9, [3.0] * 50, list(range(50))])
def test_a_series_without_changes_has_no_season(y):
    assert search(np.array(y)).periods == []


def test_given_periods_need_no_evidence(rng):
    seasons = search(rng.normal(size=50), (12,), check_periods([7, 1, 5, 7]))
    assert seasons.periods == seasons.evident == [5, 7]
    assert check_periods("auto") is None
    with pytest.raises(ValueError, match="season=0"):
        check_periods(0)


@pytest.mark.parametrize("n_rows", [48, 72])
def test_a_wandering_level_does_not_double_a_period(rng, n_rows):
    noise = rng.normal(size=(20, n_rows)) + 0.3 * rng.normal(size=(20, n_rows)).cumsum(axis=1)
    assert sum(search(3 * wave(n_rows, 12) + own).periods == [12] for own in noise) >= 19


def test_a_weak_fundamental_is_still_the_period(rng):
    assert search(2 * wave(240, 24) + 3 * wave(240, 12, 3) + rng.normal(size=240)).periods == [24]


def test_a_smooth_day_that_rests_at_weekends_is_a_season(rng):
    y = 20 * wave(700, 24) * (np.arange(700) % 168 < 120) + rng.normal(0, 2, 700)
    assert search(y).periods == [24, 168]


@pytest.mark.parametrize("calendar", [(), (7, 365)])
def test_a_year_of_days_brings_no_multiple_or_fraction_of_itself(rng, calendar):
    days = np.datetime64("2000-01-01") + np.arange(6000)
    dates = (days - days.astype("M8[Y]")).astype(int)
    events = rng.normal(0, 6, 366) * (rng.random(366) < 0.03)
    y = rng.normal(0, 2, 7)[np.arange(6000) % 7] + 3 * wave(6000, 365.25) + events[dates]
    assert search(y + rng.normal(size=6000), calendar).periods == [7, 365]


def test_holidays_that_keep_their_weekday_add_a_year_of_whole_weeks(rng):
    rows, events = np.arange(2500), 8 * rng.permutation(np.arange(364) < 12)
    y = rng.normal(0, 2, 7)[rows % 7] + 4 * wave(2500, 365.25) + events[rows % 364]
    assert search(y + rng.normal(size=2500), (7, 365)).periods == [7, 364, 365]


def test_a_few_loose_swings_add_no_season_to_the_calendars(rng):
    swings = np.sin(np.cumsum(2 * np.pi / 90 + rng.normal(0, 0.05, (10, 500)), axis=1))
    y = 4 * wave(500, 52.18) + 6 * swings + rng.normal(size=swings.shape)
    assert sum(search(own, (52,)).periods == [52] for own in y) >= 9


def test_the_month_in_weeks_is_not_taken_for_the_many_that_make_whole_rows(rng):
    y = wave(2000, 52.18) + 3 * wave(2000, 52.18 / 12) + rng.normal(size=2000)
    assert search(y, (52,)).periods == [52]
