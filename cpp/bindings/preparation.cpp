// What ESNForecaster does to its series before the network sees them.
#include "common.hpp"
#include "echolift/models/forecasting/esn/guarding.hpp"
#include "echolift/models/forecasting/esn/scaling.hpp"

namespace echolift::bindings::preparation {

namespace esn = esn_forecasting;
using In = ConstMatrixView<double>;
using Out = MatrixView<double>;
using Indices = ConstVectorView<Index>;
using Limits = std::tuple<Out, MatrixView<Index>, Out>;

template <class Struct, class Tuple>
Struct unpacked(const Tuple& parts) {
  return std::apply([](const auto&... part) { return Struct{part...}; }, parts);
}

void measure_limits(In values, Indices offsets, In exog, Index season, std::optional<bool> log,
                    const Limits& out) {
  esn::measure_limits({values, offsets}, exog, season, log, unpacked<esn::GuardLimits>(out));
}

void guard(In values, Indices offsets, In exog, Indices n_past, const Limits& limits,
           const std::tuple<Out, Out, VectorView<Index>>& states,
           const std::tuple<Out, Out, MatrixView<Index>>& out) {
  esn::guard({values, offsets}, exog, n_past, unpacked<esn::GuardLimits>(limits),
             unpacked<esn::GuardStates>(states), unpacked<esn::Repairs>(out));
}

void measure_scaling(In values, Indices offsets, Indices n_rows, bool log, Index level_rows,
                     Index season, Out out) {
  esn::measure_scaling({values, offsets}, n_rows, {log, level_rows, season}, out);
}

void apply_scaling(In values, Indices offsets, Indices clocks, In table, Out out) {
  esn::apply_scaling({values, offsets}, clocks, table, out);
}

void follow_lines(In values, Indices offsets, Indices n_fitted, Out lines, Out out) {
  esn::follow_lines({values, offsets}, n_fitted, lines, out);
}

const Topic topic("preparation", [](py::module_& m) {
  m.def("measure_limits", measure_limits, ReleaseGil());
  m.def("guard", guard, ReleaseGil());
  m.def("fresh_guard_state", kernels::ColumnGuard::fresh_state);
  m.def("measure_scaling", measure_scaling, ReleaseGil());
  m.def("apply_scaling", apply_scaling, ReleaseGil());
  m.def("invert_scaling", esn::invert_scaling, ReleaseGil());
  m.def("follow_lines", follow_lines, ReleaseGil());
  m.attr("explained_rows") = esn::kExplainedRows;
  m.attr("step_run") = kernels::ColumnGuard::kStepRun;
});

}  // namespace echolift::bindings::preparation
