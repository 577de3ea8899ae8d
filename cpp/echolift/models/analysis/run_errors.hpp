// How far a run of a dynamical system is from the true one, step by step.
#pragma once

#include <cmath>
#include <limits>

#include "echolift/core/types.hpp"

namespace echolift {

/// Each column's standard deviation, or 1 where it does not vary.
inline Vector<double> column_deviations(ConstMatrixView<double> rows) {
  const Index n = rows.rows(), d = rows.cols();
  require(n > 0, "at least one row is needed");
  Vector<double> means = Vector<double>::Zero(d), squares = means, varies = means;
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < d; ++j) means[j] += rows(i, j);
  }
  means /= double(n);
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < d; ++j) {
      squares[j] += (rows(i, j) - means[j]) * (rows(i, j) - means[j]);
      varies[j] += std::abs(rows(i, j) - rows(0, j));
    }
  }
  return (varies.array() > 0).select((squares / double(n)).array().sqrt(), 1.0);
}

/// Each row's root mean square error over the columns, which is infinite where it is not finite.
/// `units` has one value for each column, or one for all.
inline Vector<double> step_errors(ConstMatrixView<double> run, ConstMatrixView<double> truth,
                                  ConstVectorView<double> units) {
  const Index n = run.rows(), d = run.cols();
  require(truth.rows() == n && truth.cols() == d, "the run and the truth differ in shape");
  require(units.size() == 1 || units.size() == d, "one unit is needed per column");
  const Eigen::RowVectorXd each = units.transpose().replicate(1, units.size() == 1 ? d : 1);
  Vector<double> errors(n);
  for (Index i = 0; i < n; ++i) {
    const double squares = (run.row(i) - truth.row(i)).cwiseQuotient(each).squaredNorm();
    errors[i] = std::sqrt(squares / double(d));
    if (std::isnan(errors[i])) errors[i] = std::numeric_limits<double>::infinity();
  }
  return errors;
}

}  // namespace echolift
