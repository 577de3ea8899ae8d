// RLS and LMS. A learner works on the arrays it was given, which its caller keeps alive.
#include <memory>

#include "callback.hpp"
#include "common.hpp"
#include "echolift/models/readouts/lms.hpp"
#include "echolift/models/readouts/rls.hpp"

namespace echolift::bindings::online {

using Rows = MatrixView<double>;
using Values = VectorView<double>;
using Learner = std::unique_ptr<OnlineLearner>;

Learner rls(double alpha, double forgetting, bool fit_intercept, bool batched, Rows coef,
            Values intercept, Rows means, Rows tiles, Values diagonal, Rows pending,
            Values counters) {
  return std::make_unique<Rls>(RlsSettings{alpha, forgetting, fit_intercept},
                               RlsState{coef, intercept, means, tiles, diagonal, pending, counters},
                               batched);
}

Learner lms(double learning_rate, std::optional<double> rate_offset, bool normalized,
            bool fit_intercept, double floor, Rows coef, Values intercept, Values counters) {
  return std::make_unique<Lms>(
      LmsSettings{learning_rate, rate_offset, normalized, fit_intercept, floor}, coef, intercept,
      counters);
}

/// Keeps the GIL, so that threads which share a model cannot interleave inside an update in place.
bool learn_row(OnlineLearner& learner, ConstMatrixView<double> features,
               ConstMatrixView<double> targets, Rows prediction) {
  Progress silent;
  return learn_rows(learner, features, targets, std::nullopt, prediction, silent) == 1;
}

Index learn(OnlineLearner& learner, ConstMatrixView<double> features,
            ConstMatrixView<double> targets, const py::object& weights,
            const py::object& predictions, Progress& progress) {
  std::optional<ConstVectorView<double>> weight_view;
  std::optional<Rows> prediction_view;
  if (!weights.is_none()) weight_view.emplace(weights.cast<ConstVectorView<double>>());
  if (!predictions.is_none()) prediction_view.emplace(predictions.cast<Rows>());
  const py::gil_scoped_release released;
  return learn_rows(learner, features, targets, weight_view, prediction_view, progress);
}

const Topic topic("online", [](py::module_& m) {
  py::class_<OnlineLearner>(m, "Learner", py::module_local())
      .def("learn_row", &learn_row)
      .def("learn", &learn);
  m.def("rls", &rls);
  m.def("lms", &lms);
  m.def("fixed", [](Rows coef, Values intercept, py::handle host) -> Learner {
    return std::make_unique<FixedReadout>(coef, intercept,
                                          optional_callback<FixedReadout::Host>(host));
  });
  m.attr("largest") = OnlineLearner::kLargest;
});

}  // namespace echolift::bindings::online
