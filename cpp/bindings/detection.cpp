#include "echolift/models/temporal/detection.hpp"

#include "common.hpp"
#include "detection_source.hpp"

namespace echolift::bindings::detection {

const Topic topic("detection", [](py::module_& m) {
  using namespace echolift::detection;
  m.def("watch", [](ConstVectorView<double> model) -> std::unique_ptr<LiveWatch> {
    return std::make_unique<Detection>(model);
  });
  m.def("score_recording", score_recording, ReleaseGil());
  m.attr("SOURCE") = kDetectionSource;
  m.attr("STATE") = int(DETECT_STATE);
});

}  // namespace echolift::bindings::detection
