// A reservoir's recurrent weights: their compressed rows and their spectral radius.
#include "echolift/models/analysis/radius.hpp"
#include "lapack.hpp"

namespace echolift::bindings::wiring {

/// Returns the radius and its `Radius::change`.
std::pair<double, double> radius(ConstVectorView<Index> starts, ConstVectorView<Index> columns,
                                 ConstVectorView<double> values, const Lapack& lapack,
                                 Progress& progress) {
  const Radius found = spectral_radius({starts, columns, values}, lapack, progress);
  return {found.value, found.change};
}

/// Returns the values, columns and starts of compressed rows that have the first `counts` columns
/// in each row of `table`. The `given` values lie end to end, and are sorted with their columns.
auto compress_rows(ConstMatrixView<Index> table, ConstVectorView<Index> counts,
                   ConstVectorView<double> given) {
  require(counts.size() == table.rows() && given.size() == counts.sum() &&
              (counts.array() >= 0 && counts.array() <= table.cols()).all(),
          "the counts do not match the links");
  Vector<Index> starts(counts.size() + 1), columns(given.size());
  Vector<double> values(given.size());
  std::vector<std::pair<Index, double>> row;
  for (Index i = starts[0] = 0; i < counts.size(); ++i) {
    row.clear();
    for (Index k = 0; k < counts[i]; ++k) row.emplace_back(table(i, k), given[starts[i] + k]);
    std::sort(row.begin(), row.end());
    Index& end = starts[i + 1] = starts[i];
    for (const auto& [column, value] : row) columns[end] = column, values[end++] = value;
  }
  return std::tuple(std::move(values), std::move(columns), std::move(starts));
}

const Topic topic("wiring", [](py::module_& m) {
  m.def("radius", routine(radius));
  m.def("compress_rows", routine(compress_rows));
  m.attr("DENSE_ABOVE") = kDenseAbove;
});

}  // namespace echolift::bindings::wiring
