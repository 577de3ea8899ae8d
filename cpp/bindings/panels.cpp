// The forecasters' arithmetic on panels. The functions change no argument, and return new arrays.
//
// An array argument may have any strides, and is converted if its dtype differs. A struct is read
// from the attributes of the Python object that it is named after.
#include "common.hpp"
#include "echolift/models/forecasting/auto/calendar.hpp"
#include "echolift/models/forecasting/auto/calibration.hpp"
#include "echolift/models/forecasting/auto/effects/departures.hpp"
#include "echolift/models/forecasting/auto/effects/links.hpp"
#include "echolift/models/forecasting/auto/effects/season.hpp"
#include "echolift/models/forecasting/auto/effects/signals.hpp"
#include "echolift/models/forecasting/auto/extras.hpp"
#include "echolift/models/forecasting/backtest/scores.hpp"
#include "echolift/models/forecasting/esn/calibration.hpp"
#include "echolift/models/forecasting/esn/choice.hpp"
#include "echolift/models/forecasting/panel/placing.hpp"
#include "echolift/models/forecasting/panel/sales_log.hpp"
#include "echolift/models/forecasting/panel/unstated.hpp"

namespace echolift::bindings::panels {

namespace core = echolift::panels;

template <class T, int Rank>
void read(py::handle source, core::View<T, Rank>& view) {
  using Converted = py::array_t<T, py::array::forcecast>;
  constexpr auto kSize = py::ssize_t(sizeof(T));
  Converted array(py::reinterpret_borrow<py::object>(source));
  require(array.ndim() == Rank, "an array has a wrong number of axes");
  bool is_usable = array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_;
  for (int axis = 0; axis < Rank; ++axis) {
    is_usable = is_usable && array.strides(axis) >= 0 && array.strides(axis) % kSize == 0;
  }
  if (!is_usable) array = Converted(array.attr("copy")());
  py::detail::loader_life_support::add_patient(array);  // until the call returns

  core::Shape<Rank> shape, strides;
  for (int axis = 0; axis < Rank; ++axis) {
    shape[axis] = array.shape(axis);
    strides[axis] = array.strides(axis) / kSize;
  }
  view = {array.data(), shape, strides};
}

void read(py::handle source, double& value) {
  value = py::float_(py::reinterpret_borrow<py::object>(source));
}

void read(py::handle source, core::Panel& panel) {
  read(source.attr("values"), panel.values);
  read(source.attr("exog"), panel.exog);
  read(source.attr("past"), panel.past);
  read(source.attr("static"), panel.constants);
  read(source.attr("offsets"), panel.offsets);
  panel.check();
}

void read(py::handle source, core::ErrorShape& shape) {
  core::Numbers<1> quantiles;
  read(source.attr("quantiles"), quantiles);
  for (int i = 0; i < core::ErrorShape::kSize; ++i) shape.quantiles[i] = quantiles(i);
  read(source.attr("persistence"), shape.persistence);
}

void read(py::handle source, core::NetworkCalibration& calibration) {
  read(source.attr("sizes"), calibration.sizes);
  read(source.attr("calm"), calibration.calm);
  read(source.attr("growth"), calibration.growth);
}

void read(py::handle source, core::Trial& trial) {
  read(source.attr("cuts"), trial.cuts);
  read(source.attr("series"), trial.series);
  read(source.attr("rows"), trial.rows);
  read(source.attr("steps"), trial.steps);
  trial.horizon = source.attr("horizon").cast<Index>();
}

void read(py::handle source, core::Outlook& outlook) {
  read(source.attr("quantiles"), outlook.quantiles);
  read(source.attr("low"), outlook.low);
  read(source.attr("high"), outlook.high);
  read(source.attr("intermittent"), outlook.intermittent);
}

void read(py::handle source, core::QuantileScaling& scaling) {
  read(source.attr("log_factors"), scaling.log_factors);
  read(source.attr("shape"), scaling.shape);
}

void read(py::handle source, core::Signals& signals) {
  read(source.attr("limits"), signals.limits);
  read(source.attr("usual"), signals.usual);
  read(source.attr("scale"), signals.scale);
  read(source.attr("is_event"), signals.is_event);
  read(source.attr("logged"), signals.logged);
  read(source.attr("log_scale"), signals.log_scale);
  read(source.attr("log_reach"), signals.log_reach);
  read(source.attr("reach"), signals.reach);
  signals.per_series = py::bool_(source.attr("per_series"));
}

void read(py::handle source, core::Regression& rows) {
  read(source.attr("features"), rows.features);
  read(source.attr("targets"), rows.targets);
  read(source.attr("weights"), rows.weights);
  read(source.attr("series"), rows.series);
  read(source.attr("stretches"), rows.stretches);
}

/// Lets a function take an argument that `read` fills in.
template <class Value>
struct Reader {
  PYBIND11_TYPE_CASTER(Value, py::detail::const_name("object"));

  bool load(py::handle source, bool) {
    read(source, value);
    return true;
  }
};

}  // namespace echolift::bindings::panels

namespace pybind11::detail {

#define ECHOLIFT_READ(Struct)                  \
  template <>                                  \
  struct type_caster<echolift::panels::Struct> \
      : echolift::bindings::panels::Reader<echolift::panels::Struct> {}
ECHOLIFT_READ(ErrorShape);
ECHOLIFT_READ(NetworkCalibration);
ECHOLIFT_READ(Outlook);
ECHOLIFT_READ(Panel);
ECHOLIFT_READ(QuantileScaling);
ECHOLIFT_READ(Regression);
ECHOLIFT_READ(Signals);
ECHOLIFT_READ(Trial);
#undef ECHOLIFT_READ

template <class T, int Rank>
struct type_caster<echolift::panels::View<T, Rank>>
    : echolift::bindings::panels::Reader<echolift::panels::View<T, Rank>> {};

/// NumPy takes over the values of a result.
template <class T, int Rank>
struct type_caster<echolift::panels::Array<T, Rank>> {
  static constexpr auto name = const_name("numpy.ndarray");

  static handle cast(echolift::panels::Array<T, Rank>&& result, return_value_policy, handle) {
    T* values = result.release();
    const capsule owner(values, [](void* own) { delete[] static_cast<T*>(own); });
    return array_t<T>(result.shape(), values, owner).release();
  }
};

}  // namespace pybind11::detail

namespace echolift::bindings::panels {

/// These two take a number or an array of any shape.
py::object errors_at(const core::ErrorShape& shape, const py::array_t<double>& scores) {
  return py::vectorize([&](double score) { return shape.at(score); })(scores);
}
py::object by_step(const core::Numbers<1>& at_knots, const py::array_t<Index>& steps) {
  return py::vectorize([&](Index step) { return core::at_step(at_knots, step); })(steps);
}

const Topic topic("panels", [](py::module_& m) {
  const auto def = [&](const char* name, auto function) { m.def(name, function, ReleaseGil()); };

  def("ranges", core::ranges);
  def("count_known_rows", core::count_known_rows);
  def("latest_known_rows", core::latest_known_rows);
  def("value_stats", core::value_stats);
  def("extremes_before", core::extremes_before);
  def("half_ranges", core::half_ranges);
  def("series_means", core::series_means);
  def("far_inputs", core::far_inputs);
  def("spacing", core::spacing);
  def("first_conflict", core::first_conflict);
  def("begin_alike", core::begin_alike);
  def("shared_inputs", core::shared_inputs);
  def("carried_inputs", core::carried_inputs);
  def("first_guessed", core::first_guessed);
  def("find_sales_log", core::find_sales_log);

  m.attr("n_folds") = core::kFolds;
  def("fold_cuts", core::fold_cuts);
  def("folds_begun", core::folds_begun);
  def("group_numbers", core::group_numbers);
  m.def("errors_at", errors_at);
  def("naive_forecasts", core::naive_forecasts);
  def("backtest_scores", core::backtest_scores);

  def("lag_options", core::lag_options);
  def("is_clearly_lower", core::is_clearly_lower);
  def("calibrate_network", core::calibrate_network);
  def("error_spreads", core::error_spreads);

  m.def("by_step", by_step);
  def("trial_truth", core::trial_truth);
  def("trial_stages", core::trial_stages);
  def("correction_share", core::correction_share);
  def("network_shares", core::network_shares);
  def("extra_features", core::extra_features);
  def("fit_quantile_scaling", core::fit_quantile_scaling);
  def("scaled_quantiles", core::scaled_quantiles);
  def("calendar_lags", core::calendar_lags);
  def("likeness", core::likeness);

  m.attr("n_clock_terms") = core::kClockTerms;
  m.attr("n_regression_folds") = core::kRegressionFolds;
  def("clock_terms", core::clock_terms);
  def("count_earlier_signals", core::count_earlier_signals);
  def("describe_inputs", core::describe_inputs);
  def("signals_at", core::signals_at);
  def("series_periods", core::series_periods);
  def("row_seasons", core::row_seasons);
  def("linked_column", core::linked_column);
  def("effect_shift", core::effect_shift);
  def("robust_weights", core::robust_weights);
  def("kept_share", core::kept_share);
  def("proven_share", core::proven_share);
  def("moved_in_time", core::moved_in_time);
  def("departures", core::departures);
  def("variances_between_series", core::variances_between_series);
});

}  // namespace echolift::bindings::panels
