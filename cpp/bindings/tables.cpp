#include "common.hpp"
#include "echolift/tables/dates.hpp"
#include "echolift/tables/numerals.hpp"
#include "echolift/tables/steps.hpp"

namespace echolift::bindings::tables {

/// Returns the text of a cell, which is empty if it has none that is valid.
std::string_view text_of(py::handle cell) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_Check(cell.ptr()) ? PyUnicode_AsUTF8AndSize(cell.ptr(), &size) : "";
  if (text) return {text, std::size_t(size)};
  PyErr_Clear();
  return {};
}

/// A typed number stays as it is. Of the currencies in a column, only the first is taken.
py::array_t<double> parse_numbers(const py::list& cells, char decimal) {
  const py::object exact = py::module_::import("decimal").attr("Decimal");
  const py::object real = py::module_::import("numbers").attr("Real");
  py::array_t<double> values(cells.size());
  double* out = values.mutable_data();
  std::string_view unit;
  std::vector<double*> bare;
  for (const py::handle cell : cells) {
    double& value = *out++ = NAN;
    if (!PyUnicode_Check(cell.ptr())) {
      const bool typed = py::isinstance(cell, real) || py::isinstance(cell, exact);
      if (typed && !PyBool_Check(cell.ptr())) value = py::float_(py::cast<py::object>(cell));
      if (value != 0) bare.push_back(&value);
    } else if (const auto numeral = Numeral::of(text_of(cell))) {
      const auto plain = numeral->plain(decimal);
      if (plain && unit.empty()) unit = numeral->unit();
      if (!plain || !(numeral->unit().empty() || numeral->unit() == unit)) continue;
      value = PyOS_string_to_double(plain->c_str(), nullptr, nullptr);
      if (PyErr_Occurred()) throw py::error_already_set();
      if (numeral->unit().empty() && value != 0) bare.push_back(&value);
    }
  }
  // Beside 5%, 0.05 may be the same or a hundred times less.
  if (unit == "%") std::for_each(bare.begin(), bare.end(), [](double* value) { *value = NAN; });
  return values;
}

/// Returns how many cells prove a decimal point and a decimal comma, and the place of the first
/// cell such as 1.234 and of the first such as 1,234, or -1.
std::array<Index, 4> count_marks(const py::list& cells) {
  Index points = 0, commas = 0, unclear[] = {-1, -1}, place = 0;
  for (const py::handle cell : cells) {
    const auto numeral = Numeral::of(text_of(cell));
    const char mark = numeral ? numeral->evident_mark() : '\0';
    points += mark == '.';
    commas += mark == ',';
    if (mark == '?' && unclear[numeral->has_comma()] < 0) unclear[numeral->has_comma()] = place;
    ++place;
  }
  return {points, commas, unclear[0], unclear[1]};
}

/// Returns the seconds since midnight, the offsets from UTC, the rows that name another zone than
/// the first, and whether the last row spells its seconds.
template <class ClockAt>
py::tuple read_clocks(std::size_t size, ClockAt clock_at) {
  py::array_t<double> seconds(size), offsets(size);
  py::array_t<bool> other_zone(size);
  std::string first_zone;
  bool has_seconds = false;
  for (std::size_t i = 0; i < size; ++i) {
    const TimeOfDay clock = clock_at(i).value_or(TimeOfDay{NAN, NAN, first_zone});
    if (i == 0) first_zone = clock.zone;
    seconds.mutable_data()[i] = clock.seconds;
    offsets.mutable_data()[i] = clock.offset;
    other_zone.mutable_data()[i] = clock.zone != first_zone;
    has_seconds = clock.has_seconds;
  }
  return py::make_tuple(seconds, offsets, other_zone, has_seconds);
}

py::tuple parse_clocks(const py::list& cells) {
  return read_clocks(cells.size(), [&](std::size_t i) { return TimeOfDay::of(text_of(cells[i])); });
}

/// A column of dates, scanned once and then read in any form.
struct DateColumn {
  DateColumn(const py::list& cells, Tick latest_year) : latest_year(latest_year) {
    dates.reserve(cells.size());
    bool timed = false;
    clocks = read_clocks(cells.size(), [&](std::size_t i) {
      const auto [date, clock] = WrittenDate::of(text_of(cells[i]));
      dates.push_back(date);
      timed = timed || !clock.empty();
      return clock.empty() ? std::optional(TimeOfDay{}) : TimeOfDay::of(clock);
    });
    if (!timed) clocks = py::none();
  }

  bool fits(std::string_view form) const {
    return std::all_of(dates.begin(), dates.end(), [&](const WrittenDate& date) {
      return date.read(form, latest_year) != kNoTime;
    });
  }

  py::array_t<Tick> read(std::string_view form) const {
    py::array_t<Tick> seconds(dates.size());
    std::transform(dates.begin(), dates.end(), seconds.mutable_data(),
                   [&](const WrittenDate& date) { return date.read(form, latest_year); });
    return seconds;
  }

  Tick latest_year;
  std::vector<WrittenDate> dates;
  py::object clocks;
};

template <Tick (*convert)(Tick, std::string_view)>
py::array_t<Tick> in_form(ConstVectorView<Tick> values, std::string_view form) {
  require(form.size() <= 14, "a packed time has at most 14 digits");
  py::array_t<Tick> converted(values.size());
  std::transform(values.begin(), values.end(), converted.mutable_data(),
                 [&](Tick value) { return convert(value, form); });
  return converted;
}

/// Returns the place of each time on a calendar, and whether the calendar has that time.
template <class Calendar>
py::tuple places_on(const Calendar& calendar, ConstVectorView<Tick> times) {
  py::array_t<Tick> places(times.size());
  py::array_t<bool> fits(times.size());
  for (Index i = 0; i < times.size(); ++i) {
    std::tie(places.mutable_at(i), fits.mutable_at(i)) = calendar.place(times[i]);
  }
  return py::make_tuple(places, fits);
}

py::tuple fields_of(const TimeStep& step) {
  return py::make_tuple(step.unit, step.size, step.day, step.freq, step.local, step.hours);
}

const Topic topic("tables", [](py::module_& m) {
  m.def("is_numeral", [](py::handle cell) { return Numeral::of(text_of(cell)).has_value(); });
  m.def("is_clock", [](py::handle cell) { return TimeOfDay::of(text_of(cell)).has_value(); });
  m.def("parse_numbers", &parse_numbers);
  m.def("count_marks", &count_marks);
  m.def("parse_clocks", &parse_clocks);
  py::class_<DateColumn>(m, "DateColumn", py::module_local())
      .def(py::init<const py::list&, Tick>())
      .def("fits", &DateColumn::fits)
      .def("read", &DateColumn::read)
      .def_readonly("clocks", &DateColumn::clocks);
  m.def("unpack_times", &in_form<unpack_time>);
  m.def("pack_times", &in_form<pack_time>);

  m.attr("JITTER") = kJitter;
  m.def("exact_spacing", [](ConstVectorView<Tick> gaps) { return exact_spacing(gaps); });
  m.def("rough_spacing", [](ConstVectorView<double> gaps, const std::vector<double>& units) {
    return rough_spacing({gaps.begin(), gaps.end()}, units);
  });
  m.def("step_of_dates",
        [](ConstVectorView<Tick> ticks, ConstVectorView<Tick> wall, bool zoned, Tick per_day) {
          return fields_of(find_step_of_dates(ticks, wall, zoned, per_day));
        });
  m.def("step_of_durations",
        [](ConstVectorView<Tick> gaps, Tick per_day) { return fixed_step(gaps, per_day).size; });
  m.def("steady_tick", [](ConstVectorView<Tick> ticks, Tick size, Tick day) {
    return steady_tick(ticks, size, day);
  });
  m.def("find_opening_hours",
        [](ConstVectorView<Tick> ticks, Tick size, Tick per_day, bool strict) {
          return find_opening_hours(ticks, {size, per_day}, strict);
        });
  py::class_<OpeningHours>(m, "OpeningHours", py::module_local())
      .def(py::init([](const std::vector<Tick>& edges, Tick size, Tick per_day) {
        return OpeningHours(edges, {size, per_day});
      }))
      .def("places", &places_on<OpeningHours>)
      .def("slots_until", py::vectorize(&OpeningHours::slots_until))
      .def("cycles", &OpeningHours::cycles);
  py::class_<CalendarDays>(m, "CalendarDays", py::module_local())
      .def(py::init<std::string_view, Tick, std::string_view>())
      .def("places", &places_on<CalendarDays>)
      .def("day_after", py::vectorize(&CalendarDays::day_after));
});

}  // namespace echolift::bindings::tables
