// The windows of AutoForecaster, and the search for outliers.
#include "echolift/models/forecasting/windows.hpp"

#include "common.hpp"

namespace echolift::bindings::windows {

using Indices = ConstVectorView<Index>;
using Rows = MatrixView<double>;

void describe(ConstVectorView<double> values, Indices begins, Indices ends, Index reach,
              const std::vector<Index>& periods, ConstVectorView<bool> logs, Indices steps,
              Rows inputs, Rows frames, Rows seasons, Rows lags, Progress& progress) {
  describe_windows(
      {values, begins, ends, reach, periods, logs, steps, inputs, frames, seasons, lags}, progress);
}

const Topic topic("windows", [](py::module_& m) {
  m.def("describe", &describe, ReleaseGil());
  m.def("find_outliers", &find_outliers, ReleaseGil());
  m.attr("n_lags") = Summary::kLagEnds.size();
  m.attr("n_signals") = int(Summary::kSignals);
  m.attr("n_inputs") = Index(WindowTask::kInputs);
  m.attr("frame_size") = Index(Frame::kSize);
});

}  // namespace echolift::bindings::windows
