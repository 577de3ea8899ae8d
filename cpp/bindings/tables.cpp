#include "common.hpp"
#include "echolift/tables/clocks.hpp"
#include "echolift/tables/numerals.hpp"
#include "echolift/tables/opening_hours.hpp"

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

py::tuple parse_clocks(const py::list& cells) {
  py::array_t<double> seconds(cells.size()), offsets(cells.size());
  py::array_t<bool> other_zone(cells.size());
  std::string first_zone;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const TimeOfDay clock =
        TimeOfDay::of(text_of(cells[i])).value_or(TimeOfDay{NAN, NAN, first_zone});
    if (i == 0) first_zone = clock.zone;
    seconds.mutable_at(i) = clock.seconds;
    offsets.mutable_at(i) = clock.offset;
    other_zone.mutable_at(i) = clock.zone != first_zone;
  }
  return py::make_tuple(seconds, offsets, other_zone);
}

const Topic topic("tables", [](py::module_& m) {
  m.def("is_numeral", [](py::handle cell) { return Numeral::of(text_of(cell)).has_value(); });
  m.def("is_clock", [](py::handle cell) { return TimeOfDay::of(text_of(cell)).has_value(); });
  m.def("parse_numbers", &parse_numbers);
  m.def("count_marks", &count_marks);
  m.def("parse_clocks", &parse_clocks);

  m.attr("JITTER") = kJitter;
  m.def("exact_spacing", &exact_spacing);
  m.def("rough_spacing", [](ConstVectorView<double> gaps, const std::vector<double>& units) {
    return rough_spacing({gaps.begin(), gaps.end()}, units);
  });
  m.def("steady_tick", &steady_tick);
  m.def("find_opening_hours",
        [](ConstVectorView<Tick> ticks, Tick size, Tick per_day, bool strict) {
          return find_opening_hours(ticks, {size, per_day}, strict);
        });
  py::class_<OpeningHours>(m, "OpeningHours", py::module_local())
      .def(py::init([](const std::vector<Tick>& edges, Tick size, Tick per_day) {
        return OpeningHours(edges, {size, per_day});
      }))
      .def("places",
           [](const OpeningHours& hours, ConstVectorView<Tick> ticks) {
             py::array_t<Tick> places(ticks.size());
             py::array_t<bool> open(ticks.size());
             for (Index i = 0; i < ticks.size(); ++i) {
               std::tie(places.mutable_at(i), open.mutable_at(i)) = hours.place(ticks[i]);
             }
             return py::make_tuple(places, open);
           })
      .def("slots_until", py::vectorize(&OpeningHours::slots_until))
      .def("cycles", &OpeningHours::cycles);
});

}  // namespace echolift::bindings::tables
