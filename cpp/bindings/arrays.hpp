// Arguments that may be converted, and results that are new arrays.
#pragma once

#include <functional>
#include <numeric>

#include "common.hpp"

namespace echolift::bindings {

/// An array that is only read. It is converted if its type or order differs.
using Given = py::array_t<double, py::array::c_style | py::array::forcecast>;

inline ConstVectorView<double> flat(const Given& values) { return {values.data(), values.size()}; }

/// All but the last axis are the rows.
inline ConstMatrixView<double> rows_in(const Given& values) {
  require(values.ndim() >= 2, "a matrix is needed");
  const auto* last = values.shape() + values.ndim() - 1;
  return {values.data(), std::accumulate(values.shape(), last, Index(1), std::multiplies<>()),
          *last};
}

/// A vector or a matrix as an array.
template <class Plain>
py::array copied(const Plain& values) {
  using Result = py::array_t<typename Plain::Scalar>;
  if (Plain::ColsAtCompileTime == 1) return Result(values.size(), values.data());
  return Result({values.rows(), values.cols()}, values.data());
}

/// Runs `work` without the GIL, and returns its vector or matrix as an array.
template <class Work>
py::array computed(Work work) {
  return copied([&] {
    const py::gil_scoped_release released;
    return work();
  }());
}

}  // namespace echolift::bindings
