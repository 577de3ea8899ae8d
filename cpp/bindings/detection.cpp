#include "echolift/models/temporal/detection.hpp"

#include "common.hpp"
#include "detection_source.hpp"
#include "echolift/models/temporal/detection_fit.hpp"

namespace echolift::bindings::detection {

const Topic topic("detection", [](py::module_& m) {
  using namespace echolift::detection;
  m.def("watch", [](ConstVectorView<double> model) -> std::unique_ptr<LiveWatch> {
    return std::make_unique<Detection>(model);
  });
  m.def("score_recording", score_recording, ReleaseGil());
  m.def("median_season", [](ConstMatrixView<double> values, Index period, Index start, Index stop) {
    const Matrix<double> season = median_season(values, period, start, stop);
    return py::array_t<double>({season.rows(), season.cols()}, season.data());
  });
  m.def("pulse_period", pulse_period, ReleaseGil());
  m.def("tail_quantile", [](ConstVectorView<double> values, double share) {
    return tail_quantile(values, share, 1);
  });
  m.def("evidence_range", evidence_range, ReleaseGil());
  m.def("find_faults",
        [](ConstMatrixView<double> logs, ConstVectorView<double> used, double share) {
          const Vector<double> faults = find_faults(logs, used, share);
          return py::array_t<double>(faults.size(), faults.data());
        });
  m.attr("SOURCE") = kDetectionSource;
  m.attr("STATE") = int(DETECT_STATE);
});

}  // namespace echolift::bindings::detection
