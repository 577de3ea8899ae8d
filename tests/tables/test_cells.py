"""The compiled readers of cells and of steps, against Python and NumPy."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echolift._core import tables as core
from reference import times as reference

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("form", ["{:.2f}", "{:,.4f}", "{:+.9e}", "{!r}", "${:,.2f}", "{:.1f} %"])
@pytest.mark.parametrize("marks", [",.", ".,", "\u202f,", "'."])
def test_numbers_read_back(rng, form, marks):
    texts = [
        form.format(x) for x in (rng.normal(size=300) * 10 ** rng.uniform(-3, 9, 300)).tolist()
    ]
    cells = [text.translate(str.maketrans(",.", marks)) for text in texts]
    expected = [float(text.strip("$ %").replace(",", "")) for text in texts]
    assert_array_equal(core.parse_numbers(cells, marks[1]), expected)
    points, commas, *_ = core.count_marks(cells)
    assert (points > 0, commas > 0) == (marks[1] == ".", marks[1] == ",")


def test_what_is_no_number_is_nan():
    cells = [
        "",
        ".",
        "1_2",
        "1,2",
        "0,123",
        "1.2.3",
        "(5)",
        "--1",
        "$5%",
        "1e",
        "\ud800",
        True,
        b"1",
    ]
    assert np.isnan(core.parse_numbers(cells, ".")).all()
    cells = ["１２", "1,00,000", ".5", "5.", "-inf", "1e999"]
    assert list(core.parse_numbers(cells, ".")) == [12, 1e5, 0.5, 5, -np.inf, np.inf]


def test_random_text_is_read_as_python_reads_it_or_not_at_all(rng):
    cells = ["".join(rng.choice(list("0123.-+e"), rng.integers(7))) for _ in range(3000)]
    for cell, value in zip(cells, core.parse_numbers(cells, "."), strict=True):
        try:
            expected = float(cell)
        except ValueError:
            expected = np.nan
        assert_array_equal(value, expected, cell)


@pytest.mark.parametrize("form", ["%H:%M:%S.%f%z", "%I.%M.%S,%f %p %z"])
def test_clocks_read_back(rng, form):
    seconds, offsets = rng.uniform(0, 86400, 200).round(6), rng.integers(-40, 40, 200) * 900.0
    zones = [datetime.timezone(datetime.timedelta(seconds=offset)) for offset in offsets]
    starts = [datetime.datetime(2024, 1, 1, tzinfo=zone) for zone in zones]
    times = [t + datetime.timedelta(seconds=s) for t, s in zip(starts, seconds, strict=True)]
    found = core.parse_clocks([f"{time:{form}}" for time in times])
    assert_allclose(found[:2], [seconds, offsets], rtol=0, atol=1e-9)
    assert np.isnan(core.parse_clocks(["24:01", "13:00 pm", "1:60", "noon"])[0]).all()


@pytest.fixture
def times(rng):
    return pd.to_datetime(rng.integers(-(10**9), 2 * 10**9, 2000), unit="s").as_unit("s")


@pytest.mark.parametrize(
    ("form", "spelling"),
    [
        ("Ymd", "%Y-%m-%dT%H:%M:%S"),
        ("Ymd", "%Y%m%dT%H%M%SZ"),
        ("Ymd", "%Y年%m月%d日 %H:%M:%S"),
        ("dmy", "%d.%m.%y %H.%M.%S"),
        ("bdY", "%A, %B %dth, %Y, %I:%M:%S %p"),
        ("Ywu", "%G-W%V-%u_%H:%M:%S"),
    ],
)
def test_dates_read_back(times, form, spelling):
    column = core.DateColumn([f"{time:{spelling}}" for time in times], 2035)
    assert column.fits(form) and not column.fits("Ym")
    assert_array_equal(column.read(form) + column.clocks[0], times.asi8)


@pytest.mark.parametrize(
    "cell", ["", "2023-02-29", "2024-13-01", "24-01-01", "2024-1-1.5", "2024-01-001", "2024-q1-1"]
)
def test_what_is_no_date_fits_no_form(cell):
    assert not core.DateColumn(["2024-02-29", cell], 2035).fits("Ymd")


@pytest.mark.parametrize(
    ("form", "spelling", "period"),
    [("YYYYww", "%G%V", "W"), ("YYYYjjj", "%Y%j", "D"), ("YYYYmmddHHMMSS", "%Y%m%d%H%M%S", "s")],
)
def test_packed_times(times, form, spelling, period):
    packed = core.pack_times(times.asi8, form)
    assert_array_equal(packed, times.strftime(spelling).astype("int64"))
    starts = times.to_period(period).start_time.as_unit("s")
    assert_array_equal(core.unpack_times(packed, form), starts.asi8)


@pytest.mark.parametrize(
    ("packed", "form"),
    [(202153, "YYYYww"), (2023366, "YYYYjjj"), (20245, "YYYYq"), (1202401, "YYYYmm")],
)
def test_periods_that_do_not_exist(packed, form):
    assert np.isnat(core.unpack_times(np.array([packed]), form).view("M8[s]"))


@pytest.mark.parametrize(
    ("freq", "fields"),
    [
        ("B", ("business day", 1, "")),
        ("ME", ("month", 31, "")),
        ("BMS", ("month", 1, "BMS")),
        ("BME", ("month", 31, "BME")),
        ("SMS-16", ("half month", 1, "SMS-16")),
        ("SME-15", ("half month", 1, "SME-15")),
    ],
)
def test_calendar_days(freq, fields):
    days = pd.date_range("1965", "1975", freq=freq).to_numpy().astype("M8[D]").view("int64")
    calendar = core.CalendarDays(*fields)
    places, fits = calendar.places(days)
    assert fits.all() and (np.diff(places) == 1).all()
    assert_array_equal(calendar.day_after(days[9], np.arange(len(days)) - 9), days)


@pytest.mark.parametrize("jitter", [0, 3, 30])
def test_spacing(rng, jitter):
    for _ in range(30):
        gaps = 100 * rng.geometric(rng.uniform(0.1, 1), 40) + rng.integers(-jitter, jitter + 1, 40)
        assert core.exact_spacing(gaps) == reference.exact_spacing(gaps)
        expected = reference.rough_spacing(gaps, [60, 10, 1])
        assert_allclose(core.rough_spacing(1.0 * gaps, [60, 10, 1]), expected)


@pytest.mark.parametrize("per_day", [1, 4, 24])
def test_opening_hours(rng, per_day):
    for _ in range(50):
        week = (rng.random((7, 1)) < 0.8) & (rng.random(per_day) < 0.8)
        week[0, 0], strict = True, bool(rng.integers(2))
        ticks = np.arange(-20 * per_day, rng.integers(1, 40) * per_day) * 5
        slots = reference.slots_of(ticks, 5, per_day)
        kept = week.ravel()[slots % week.size] & (rng.random(len(ticks)) < 0.95)
        edges = core.find_opening_hours(ticks[kept], 5, per_day, strict)
        assert tuple(edges) == (reference.find_edges(slots[kept], per_day, strict=strict) or ())
        if edges:
            hours = core.OpeningHours(edges, 5, per_day)
            places, is_open = hours.places(ticks)
            assert_array_equal(is_open, np.isin(slots % week.size, reference.open_slots(edges)))
            assert_array_equal(np.diff(places), is_open[:-1])
            steps = hours.slots_until(ticks[0], np.arange(1, is_open[1:].sum() + 1))
            assert_array_equal(steps, np.flatnonzero(is_open[1:]) + 1)
