#include "echolift/models/analysis/recall.hpp"

#include <tuple>

#include "common.hpp"

namespace echolift::bindings::recall {

using Rows = std::tuple<ConstMatrixView<double>, ConstVectorView<double>, ConstVectorView<double>,
                        ConstMatrixView<double>>;

RecallRows to_rows(const Rows& rows) {
  return {std::get<0>(rows), std::get<1>(rows), std::get<2>(rows), std::get<3>(rows)};
}

const Topic topic("recall", [](py::module_& m) {
  m.def(
      "learn",
      [](const Rows& rows, MatrixView<double> factors, MatrixView<double> products,
         Progress& progress) { learn_recall(to_rows(rows), factors, products, progress); },
      ReleaseGil());
  m.def(
      "score",
      [](const Rows& rows, ConstMatrixView<double> readouts, MatrixView<double> sums,
         Progress& progress) { score_recall(to_rows(rows), readouts, sums, progress); },
      ReleaseGil());
});

}  // namespace echolift::bindings::recall
