// The linear reservoir and the gate of AutoForecaster.
#include "common.hpp"
#include "echolift/models/forecasting/auto/forecaster.hpp"
#include "echolift/models/forecasting/auto/whitening.hpp"

namespace echolift::bindings::gate {

using namespace echolift::forecasting;
using Indices = ConstVectorView<Index>;
using Table = std::tuple<ConstMatrixView<double>, Indices, std::array<Index, kCycles>,
                         ConstMatrixView<Index>, Indices>;
using Origins = std::tuple<Indices, Indices, ConstMatrixView<Index>>;

SeriesTable table_of(const Table& parts) {
  return std::apply([](const auto&... part) { return SeriesTable{part...}; }, parts);
}

Requests requests_of(const Origins& parts) {
  return std::apply([](const auto&... part) { return Requests{part...}; }, parts);
}

void forecast(const Gate& gate, const Table& table, const Origins& origins, bool floors_at_zero,
              ConstMatrixView<double> extras, Index past_inputs, ConstMatrixView<double> weights,
              Index horizon, MatrixView<double> forecasts, MatrixView<float> features,
              MatrixView<double> traits, Progress& progress) {
  echolift::forecasting::forecast(
      table_of(table), requests_of(origins),
      {gate, floors_at_zero, extras, past_inputs, weights, horizon, forecasts, features, traits},
      progress);
}

void describe(const Table& table, const Origins& origins, MatrixView<float> knot_facts,
              MatrixView<float> candidates, MatrixView<float> step_facts,
              MatrixView<float> step_candidates, MatrixView<double> frames, Progress& progress) {
  echolift::forecasting::describe(table_of(table), requests_of(origins),
                                  {knot_facts, candidates, step_facts, step_candidates, frames},
                                  progress);
}

void find_outliers(const Table& table, MatrixView<double> expected, Progress& progress) {
  echolift::forecasting::find_outliers(table_of(table), expected, progress);
}

void whiten(MatrixView<double> values, VectorView<double> weights, Indices offsets, Indices periods,
            const std::array<double, 4>& rates) {
  echolift::forecasting::whiten(values, weights, offsets, periods,
                                {rates[0], rates[1], rates[2], rates[3]});
}

const Topic topic("gate", [](py::module_& m) {
  py::class_<Gate>(m, "Gate", py::module_local())
      .def(py::init<const std::vector<ConstMatrixView<float>>&>())
      .def("forecast", &forecast, ReleaseGil())
      .def("count_features", [](const Gate& gate, Index horizon, Index extras, Index past_inputs) {
        return CorrectionFeatures(gate.hidden_size(), horizon, extras, past_inputs).size();
      });
  m.def("describe", &describe, ReleaseGil());
  m.def("find_outliers", &find_outliers, ReleaseGil());
  m.def("leaky_means", &leaky_means, ReleaseGil());
  m.def("whiten", &whiten, ReleaseGil());
  m.attr("neutral_outputs") = neutral_outputs();
  m.attr("n_past_lags") = CorrectionFeatures::kNearLags;
  m.attr("n_knot_facts") = kKnotFacts;
  m.attr("n_step_facts") = kStepFacts;
  m.attr("n_candidates") = kCandidates;
  m.attr("n_step_candidates") = kStepCandidates;
});

}  // namespace echolift::bindings::gate
