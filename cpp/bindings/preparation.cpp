// What ESNForecaster does to its series before the network sees them, and to its forecasts after.
//
// The functions take a `Panel` and a `Design` as they are, and change no argument: a state that
// moves on is returned as a new array.
#include "common.hpp"
#include "echolift/models/forecasting/esn/bounds.hpp"
#include "echolift/models/forecasting/esn/filtering.hpp"
#include "echolift/models/forecasting/esn/inputs.hpp"
#include "echolift/models/forecasting/esn/origins.hpp"

namespace echolift::bindings::preparation {

namespace esn = esn_forecasting;
using esn::ForecastOrigins;
using esn::Tracks;

template <class T>
using Block = py::array_t<T, py::array::c_style | py::array::forcecast>;
using Numbers = Block<double>;
using Integers = Block<Index>;
using Shape = std::vector<Index>;

Shape shape_of(const py::array& array) { return {array.shape(), array.shape() + array.ndim()}; }

/// The rows and columns of a matrix that has the first `n_axes` as its rows.
std::pair<Index, Index> matrix_shape(const py::array& array, Index n_axes) {
  require(n_axes >= 0 && array.ndim() >= n_axes, "an array has too few axes");
  Index sizes[2] = {1, 1};
  for (Index axis = 0; axis < array.ndim(); ++axis) sizes[axis >= n_axes] *= array.shape(axis);
  return {sizes[0], sizes[1]};
}

ConstMatrixView<double> in(const Numbers& array, Index n_axes = 1) {
  const auto [rows, columns] = matrix_shape(array, n_axes);
  return {array.data(), rows, columns};
}
ConstVectorView<Index> in(const Integers& array) { return {array.data(), array.size()}; }

template <class T>
MatrixView<T> out(Block<T>& array, Index n_axes = 1) {
  const auto [rows, columns] = matrix_shape(array, n_axes);
  return {array.mutable_data(), rows, columns};
}

Numbers copy_of(const Numbers& array) { return Numbers(shape_of(array), array.data()); }

template <class Value>
Integers tabulated(Index count, Value value) {
  Integers result(count);
  for (Index i = 0; i < count; ++i) result.mutable_data()[i] = value(i);
  return result;
}

/// Calls a function of the core without the GIL. Its arguments are made before that is let go.
template <class Function, class... Arguments>
auto released(Function function, Arguments&&... arguments) {
  const py::gil_scoped_release release;
  return std::invoke(function, std::forward<Arguments>(arguments)...);
}

/// Holds some columns of a panel, and its offsets.
struct PanelRows {
  Numbers values;
  Integers offsets;

  explicit PanelRows(py::handle panel, const char* name = "values")
      : values(panel.attr(name)), offsets(panel.attr("offsets")) {
    require(values.ndim() == 2 && offsets.size() > 0, "a panel needs rows and offsets");
  }
  esn::SeriesRows rows() const { return {in(values), in(offsets)}; }
  Index size() const { return offsets.size() - 1; }
  Index width() const { return values.shape(1); }
};

Numbers measure_filters(py::handle panel, Index season, std::optional<bool> log) {
  const PanelRows given(panel), exog(panel, "exog");
  require(season >= 0, "a season cannot be negative");
  Numbers filters(
      Shape{given.size(), esn::FilterLayout{exog.width(), given.width(), season}.size()});
  released(esn::measure_filters, given.rows(), in(exog.values), log, out(filters));
  return filters;
}

py::tuple run_filters(py::handle panel, const Numbers& before, const Integers& n_past) {
  const PanelRows given(panel), exog(panel, "exog");
  const Shape shape = shape_of(given.values);
  Numbers filters = copy_of(before), values(shape), maps(Shape{shape[0], shape[1], 2});
  Integers runs(shape);
  released(esn::run_filters, given.rows(), in(exog.values), in(n_past), out(filters),
           esn::Repairs{out(values), out(maps), out(runs)});
  return py::make_tuple(values, maps, runs, filters);
}

Numbers measure_columns(py::handle panel, const Integers& n_rows, py::handle design,
                        const std::string& yielding) {
  using esn::Yielding;
  const PanelRows given(panel);
  const Yielding part = yielding == "level"   ? Yielding::level
                        : yielding == "slope" ? Yielding::slope
                                              : Yielding::nothing;
  const esn::ScalingSettings settings{design.attr("log").cast<bool>(),
                                      design.attr("level_rows").cast<Index>(),
                                      design.attr("season").cast<Index>(), part};
  Numbers columns(Shape{given.size(), given.width(), esn::kSizeOf<esn::Column>});
  released(esn::measure_columns, given.rows(), in(n_rows), settings, out(columns, 2));
  return columns;
}

Numbers aligned_columns(const Numbers& before, const Integers& n_rows) {
  Numbers columns = copy_of(before);
  released(esn::align_columns, in(n_rows), out(columns, 2));
  return columns;
}

Numbers scaled_units(const Numbers& columns) {
  const auto table = in(columns, 2);
  Numbers units(Shape{columns.shape(0), columns.shape(1)});
  released(esn::scaled_units, table, VectorView<double>(units.mutable_data(), units.size()));
  return units;
}

Numbers deviations(py::handle panel) {
  const PanelRows given(panel);
  Numbers result(Shape{given.size(), given.width()});
  released(esn::deviations, given.rows(), out(result));
  return result;
}

Numbers apply_scaling(py::handle panel, const Integers& n_seen, const Numbers& columns) {
  const PanelRows given(panel);
  Numbers scaled(shape_of(given.values));
  released(esn::apply_scaling, given.rows(), in(n_seen), in(columns, 2), out(scaled));
  return scaled;
}

py::tuple follow_bounds(py::handle panel, const Integers& n_seen, const Numbers& before,
                        const Integers& series, const Integers& times, Index horizon, bool lower) {
  const PanelRows given(panel);
  const Shape shape{series.size(), horizon, given.width()};
  Numbers states = copy_of(before), low(shape), high(shape);
  released(esn::follow_bounds, given.rows(), in(n_seen), out(states, 2),
           esn::BoundsWanted{in(series), in(times), lower, out(low), out(high)});
  return py::make_tuple(states, low, high);
}

Numbers plausible_ranges(const Numbers& inputs) {
  const auto values = in(inputs);
  Numbers ranges(Shape{2, values.cols()});
  for (Index j = 0; j < values.cols(); ++j) {
    std::tie(out(ranges)(0, j), out(ranges)(1, j)) = released(esn::plausible_range, values.col(j));
  }
  return ranges;
}

py::tuple delay_past(py::handle panel, const Numbers& before) {
  const PanelRows past(panel, "past");
  Numbers waiting = copy_of(before), delayed(shape_of(past.values));
  released(esn::delay_rows, past.rows(), out(waiting), out(delayed));
  return py::make_tuple(delayed, waiting);
}

Numbers hide_later_inputs(const Numbers& given, Index span, Index n_inputs,
                          const Numbers& correlations) {
  Numbers weights = copy_of(given);
  released(esn::hide_later_inputs, out(weights), span, n_inputs, in(correlations));
  return weights;
}

esn::TrackSettings settings_of(py::handle design) {
  const auto rows = [&](const char* name) { return design.attr(name).cast<Index>(); };
  const bool seasonal = design.attr("trend").cast<std::string>() == "seasonal";
  return {rows("lags"),
          rows("span"),
          rows("level_rows"),
          rows("exog_lags"),
          rows("season"),
          rows("calm_rows"),
          seasonal ? rows("period") : 0,
          rows("context"),
          rows("first_origin"),
          design.attr("joint").cast<bool>(),
          design.attr("least_known").cast<double>()};
}

/// Scales the rows that follow a `SeriesState`, or the first rows if that is None.
Tracks make_tracks(py::handle panel, py::handle design, py::handle scaler, const Numbers& columns,
                   py::handle state) {
  const PanelRows given(panel), exog(panel, "exog");
  const Numbers mean(scaler.attr("mean")), scale(scaler.attr("scale")), none(Shape{0, 0});
  require(mean.size() == exog.width() && scale.size() == exog.width(),
          "the scaler does not suit the inputs");
  const bool fresh = state.is_none();
  const Integers n_seen =
      fresh ? tabulated(given.size(), [](Index) { return 0; }) : Integers(state.attr("n_seen"));
  const Numbers tails = fresh ? none : Numbers(state.attr("tails"));
  const Numbers known = fresh ? none : Numbers(state.attr("known"));
  const Numbers scaled = apply_scaling(panel, n_seen, columns);
  const Matrix<double> inputs = (in(exog.values).rowwise() - in(mean, 0).row(0)).array().rowwise() /
                                in(scale, 0).row(0).array();
  exog.rows().check();
  esn::require_moderate(exog.rows(), const_view(inputs), "exog");
  return released([](const auto&... parts) { return Tracks(parts...); }, settings_of(design),
                  esn::SeriesRows{in(scaled), in(given.offsets)}, const_view(inputs), in(n_seen),
                  in(columns, 2), esn::Tails<ConstMatrixView<double>>{in(tails), in(known)});
}

Numbers inputs_of(const Tracks& tracks, const Integers& rows) {
  Numbers inputs(Shape{rows.size(), tracks.width() + tracks.exog().cols()});
  released(&Tracks::write_inputs, tracks, in(rows), out(inputs));
  return inputs;
}

/// A getter for a matrix of the tracks, which shares its memory.
auto shared(const Matrix<double>& (Tracks::*getter)() const) {
  return [getter](py::object self) {
    const Matrix<double>& matrix = (self.cast<const Tracks&>().*getter)();
    return Numbers(Shape{matrix.rows(), matrix.cols()}, matrix.data(), self);
  };
}

/// A getter for an array with a number per track.
auto per_track(Index (Tracks::*number)(Index) const) {
  return [number](const Tracks& self) {
    return tabulated(self.n_tracks(), [&](Index track) { return (self.*number)(track); });
  };
}

void bind_tracks(py::module_& m) {
  py::class_<Tracks>(m, "Tracks", py::module_local())
      .def(py::init(&make_tracks))
      .def_property_readonly("width", &Tracks::width)
      .def_property_readonly("n_direct", &Tracks::n_direct)
      .def_property_readonly("windows",
                             [](const Tracks& self) {
                               const esn::TrackSettings& s = self.settings();
                               return py::make_tuple(s.lags, s.level_rows, s.exog_lags, s.span);
                             })
      .def_property_readonly("n_columns",
                             [](const Tracks& self) { return self.width() + self.exog().cols(); })
      .def_property_readonly("values", shared(&Tracks::values))
      .def_property_readonly("exog", shared(&Tracks::exog))
      .def_property_readonly("lengths", per_track(&Tracks::length))
      .def_property_readonly("clocks", per_track(&Tracks::clock))
      .def_property_readonly("n_passed", per_track(&Tracks::n_passed))
      .def_property_readonly("offsets",
                             [](py::object self) {
                               const auto& offsets = self.cast<const Tracks&>().offsets();
                               return Integers(offsets.size(), offsets.data(), self);
                             })
      .def("locate",
           [](const Tracks& self, const Integers& given) {
             const auto rows = in(given);
             const auto series = [&](Index i) {
               return self.track_of(rows[i]) / self.per_series();
             };
             const auto time = [&](Index i) {
               const Index track = self.track_of(rows[i]);
               return rows[i] - self.offsets()[track] + self.clock(track);
             };
             return py::make_tuple(tabulated(rows.size(), series), tabulated(rows.size(), time));
           })
      .def("inputs", inputs_of)
      .def(
          "rows",
          [](const Tracks& self, Index start, Index stop, py::object dtype) {
            const auto row = [&](Index i) { return start + i; };
            return inputs_of(self, tabulated(stop - start, row))
                .attr("astype")(dtype, "copy"_a = false);
          },
          "start"_a, "stop"_a, "dtype"_a = "float64")
      .def("anchor",
           [](const Tracks& self) -> std::optional<Numbers> {
             const Matrix<double> weights = self.anchor();
             if (weights.size() == 0) return std::nullopt;
             return Numbers(Shape{weights.rows(), weights.cols()}, weights.data());
           })
      .def("examples",
           [](const Tracks& self, const Integers& origins, MatrixView<double> features) {
             Numbers targets(Shape{origins.size(), self.settings().span * self.width()});
             released(&Tracks::write_examples, self, in(origins), features, out(targets));
             return targets;
           })
      .def("training_origins",
           [](const Tracks& self) {
             const std::vector<Index> origins = released(&Tracks::training_origins, self);
             return Integers(size_of(origins), origins.data());
           })
      .def("ending", [](const Tracks& self) {
        const Index n = self.n_series(), width = self.n_columns(), span = self.settings().span;
        Numbers columns(Shape{n, width, esn::kSizeOf<esn::Column>}), known(Shape{n, span, width});
        Numbers tails(Shape{n, self.settings().context + span, width + self.exog().cols()});
        released(&Tracks::write_ending, self, out(columns, 2),
                 esn::Tails<MatrixView<double>>{out(tails), out(known)});
        return py::make_tuple(columns, tails, known);
      });
}

/// A getter for an array with a number per row that the network forecasts from.
template <class Number>
auto per_row(Number number) {
  return [number](const ForecastOrigins& self) {
    return tabulated(size_of(self.rows()), [&](Index i) { return number(self, self.rows()[i]); });
  };
}

void bind_origins(py::module_& m) {
  using Origins = ForecastOrigins;
  py::class_<Origins>(m, "ForecastOrigins", py::module_local())
      .def(py::init([](const Tracks& tracks, const Integers& series, const Integers& times,
                       const std::optional<Numbers>& maps) {
             return Origins(tracks, in(series), in(times),
                            maps ? std::optional(in(*maps)) : std::nullopt);
           }),
           py::keep_alive<1, 2>())
      .def_property_readonly("rows", per_row([](const Origins&, auto at) { return at.row; }))
      .def_property_readonly("owners", per_row([](const Origins&, auto at) { return at.origin; }))
      .def_property_readonly("places", per_row([](const Origins& self, auto at) {
                               return self.tracks().place(at.track, at.row);
                             }))
      .def("arrange",
           [](const Origins& self, const Numbers& by_track) {
             const Index horizon = in(by_track).cols() / self.tracks().width();
             Numbers scaled(Shape{self.size(), horizon, self.n_columns()});
             released(&Origins::arrange, self, in(by_track), out(scaled));
             return scaled;
           })
      .def("observed",
           [](const Origins& self, Index horizon) {
             Numbers scaled(Shape{self.size(), horizon, self.n_columns()});
             released(&Origins::write_observed, self, out(scaled));
             return scaled;
           })
      .def("gaps",
           [](const Origins& self) {
             Integers lengths(Shape{self.size(), self.n_columns()});
             Numbers volatility(shape_of(lengths));
             released(&Origins::write_gaps, self, out(lengths), out(volatility));
             return py::make_tuple(lengths, volatility);
           })
      .def("restore",
           [](const Origins& self, const Numbers& scaled) {
             Numbers values(shape_of(scaled));
             const Index n_axes = scaled.ndim() - 2;
             released(&Origins::restore, self, in(scaled, n_axes), out(values, n_axes));
             return values;
           })
      .def("without_escapes",
           [](const Origins& self, const Numbers& given) {
             Numbers scaled = copy_of(given);
             const Index step = released(&Origins::replace_escaped, self, out(scaled));
             return py::make_tuple(scaled, step);
           })
      .def("first_runaway", [](const Origins& self, const Numbers& scaled) {
        return released(&Origins::first_runaway, self, in(scaled));
      });
}

const Topic topic("preparation", [](py::module_& m) {
  m.def("measure_filters", measure_filters);
  m.def("run_filters", run_filters);
  m.def("measure_columns", measure_columns);
  m.def("aligned_columns", aligned_columns);
  m.def("scaled_units", scaled_units);
  m.def("deviations", deviations);
  m.def("mean_distance", [](py::handle panel, Index lag) {
    return released(esn::mean_distance, PanelRows(panel).rows(), lag);
  });
  m.def("apply_scaling", apply_scaling);
  m.def("bounds_size", [](Index season) { return season ? esn::ColumnBounds::size(season) : 0; });
  m.def("follow_bounds", follow_bounds);
  m.def("plausible_ranges", plausible_ranges);
  m.def("delay_past", delay_past);
  m.def("hide_later_inputs", hide_later_inputs);
  m.attr("step_run") = kernels::ColumnFilter::kStepRun;
  m.attr("runaway_factor") = ForecastOrigins::kRunaway;
  bind_tracks(m);
  bind_origins(m);
});

}  // namespace echolift::bindings::preparation
