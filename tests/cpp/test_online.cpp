#include <limits>

#include "check.hpp"
#include "echolift/models/readouts/lms.hpp"
#include "echolift/models/readouts/rls.hpp"

using namespace echolift;

namespace {

/// Gives the rows to the learner `step` at a time, and returns its predictions.
Matrix<double> learn(OnlineLearner& learner, const Matrix<double>& X, const Matrix<double>& y,
                     Index step) {
  Matrix<double> out(y.rows(), y.cols());
  Progress silent;
  for (Index row = 0; row < X.rows(); row += step) {
    const Index count = std::min(step, X.rows() - row);
    CHECK(learn_rows(learner, {row_of(X, row), count, X.cols()}, {row_of(y, row), count, y.cols()},
                     std::nullopt, MatrixView<double>(row_of(out, row), count, y.cols()),
                     silent) == count);
  }
  return out;
}

void rls_is_ridge(Index n) {
  const Matrix<double> X = Matrix<double>::Random(45, n), y = Matrix<double>::Random(45, 2);
  RlsStorage storage(n, 2, 0.5);
  Rls learner({0.5, 1, false}, storage.state());
  learn(learner, X, y, 45);
  const Matrix<double> weights = storage.state().coef.transpose();
  CHECK((X.transpose() * (y - X * weights) - 0.5 * weights).norm() < 1e-10);
}

void rls_rows_equal_batches(Index n) {
  Matrix<double> X = Matrix<double>::Random(90, n);
  const Matrix<double> y = Matrix<double>::Random(90, 2);
  X.middleRows(10, 70).setZero();
  RlsStorage one(n, 2, 1), many(n, 2, 1);
  Rls by_row({1, 0.9, true}, one.state(), false), by_batch({1, 0.9, true}, many.state());
  CHECK((learn(by_row, X, y, 1) - learn(by_batch, X, y, 90)).norm() < 1e-8);
}

void damaged_state_is_refused() {
  RlsStorage storage(9, 1, 1);
  storage.state().counters[Rls::kCovariance] = 32;
  CHECK(refuses([&] { Rls({}, storage.state()); }));
}

void lms_converges_and_stops_at_nan() {
  Matrix<double> X = Matrix<double>::Random(400, 3), coef = Matrix<double>::Zero(1, 3);
  const Matrix<double> y = X.rowwise().sum();
  double intercept = 0, counters[Lms::kCounters] = {};
  Lms learner({}, view(coef), {&intercept, 1}, {counters, Lms::kCounters});
  X(390, 1) = std::numeric_limits<double>::quiet_NaN();
  Progress silent;
  CHECK(learn_rows(learner, const_view(X), const_view(y), std::nullopt, std::nullopt, silent) ==
        390);
  CHECK((coef.array() - 1).abs().maxCoeff() < 1e-6);
}

}  // namespace

int main() {
  for (const Index n : {1, 9, 131, 390}) {
    rls_is_ridge(n);
    rls_rows_equal_batches(n);
  }
  damaged_state_is_refused();
  lms_converges_and_stops_at_nan();
}
