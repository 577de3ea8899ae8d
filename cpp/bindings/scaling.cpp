#include "echolift/models/scaling.hpp"

#include "routines.hpp"

namespace echolift::bindings::column_scaling {

/// Sets the limits of the chosen columns from a sample of the new rows.
void set_limits(ConstMatrixView<double> sample, const std::vector<Index>& columns, double stride,
                ConstMatrixView<double> past, MatrixView<double> limits) {
  require(limits.rows() == 2 && limits.cols() == sample.cols() && past.cols() == sample.cols(),
          "the limits do not suit the columns");
  for (const Index j : columns) {
    require(0 <= j && j < sample.cols(), "there is no such column");
    std::vector<double> values(sample.col(j).begin(), sample.col(j).end());
    std::tie(limits(0, j), limits(1, j)) =
        scaling::glitch_limits(std::move(values), stride, past, j);
  }
}

const Topic topic("scaling", [](py::module_& m) {
  m.def("add_rows", scaling::add_rows, ReleaseGil());
  m.def("set_scales", scaling::set_scales);
  m.def("suspects", scaling::suspects);
  m.def("about_unit_size", routine(scaling::about_unit_size));
  m.def("set_limits", set_limits, ReleaseGil());
});

}  // namespace echolift::bindings::column_scaling
