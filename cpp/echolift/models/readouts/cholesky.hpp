// Cholesky's method on the Gram kernel, which does nearly all of its work.
#pragma once

#include "echolift/models/readouts/gram.hpp"

namespace echolift {

namespace detail {

/// Factors the few rows from `begin` to `end`, whose sums over all earlier rows are complete.
inline bool factor_rows(MatrixView<double> a, Index begin, Index end) {
  for (Index i = begin; i < end; ++i) {
    auto row = a.row(i).tail(a.cols() - i);
    for (Index k = begin; k < i; ++k) row -= a(k, i) * a.row(k).tail(row.size());
    if (!(row[0] > 0)) return false;
    row *= 1 / std::sqrt(row[0]);
  }
  return true;
}

/// Factors the first half of the rows, takes its products from the second, and factors that.
inline bool factor_halves(MatrixView<double> a, Index begin, Index end, Progress& progress) {
  constexpr Index kFewRows = 16;
  if (end - begin <= kFewRows) return factor_rows(a, begin, end);
  const Index middle = begin + round_up((end - begin) / 2, kFewRows);
  if (!factor_halves(a, begin, middle, progress)) return false;
  const PackedRows known(row_of(a, begin) + middle, middle - begin, a.cols() - middle, a.cols());
  add_products(known, -1, {row_of(a, middle) + middle, a.cols(), end - middle}, progress);
  return factor_halves(a, middle, end, progress);
}

}  // namespace detail

/// Turns [A, B] into [R, R'^-1 B], where R is upper triangular and R'R = A. Only A's upper triangle
/// is read and written. Returns false if A is not positive definite within rounding.
inline bool factor_in_place(MatrixView<double> a, Progress& progress) {
  require(a.rows() <= a.cols(), "the matrix needs a column per row");
  return detail::factor_halves(a, 0, a.rows(), progress);
}

/// Returns R^-1 B, for the R in an upper triangle.
inline Eigen::MatrixXd solve_upper(const Eigen::Ref<const Matrix<double>>& r, Eigen::MatrixXd b) {
  const auto factor = r.triangularView<Eigen::Upper>();
  if (b.cols() == 1) {
    factor.solveInPlace(b.col(0));
  } else {
    factor.solveInPlace(b);
  }
  return b;
}

/// Returns A^-1 B, and leaves [A, B] as `factor_in_place` does. It has no rows if that fails.
inline Matrix<double> solve_in_place(MatrixView<double> a, Progress& progress) {
  if (!factor_in_place(a, progress)) return {};
  return solve_upper(a.leftCols(a.rows()), a.rightCols(a.cols() - a.rows()));
}

}  // namespace echolift
