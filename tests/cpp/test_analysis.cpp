#include "check.hpp"
#include "echolift/models/analysis/lyapunov.hpp"
#include "echolift/models/analysis/recall.hpp"
#include "echolift/models/expansions/reservoir.hpp"

using namespace echolift;

namespace {

void a_diagonal_map_has_the_logs_of_its_entries(Index k) {
  const Index n = 11, steps = 300;
  const Vector<double> rates = Vector<double>::LinSpaced(n, 1.2, 0.2), bias = 0 * rates;
  const Matrix<double> w = rates.asDiagonal(), none(n, 0), inputs(steps, 0);
  const Reservoir<double> map(const_view(w), const_view(none), const_view(bias),
                              {Activation::identity});
  Vector<double> point = bias, sizes = Vector<double>::Ones(2), growth(k);
  Matrix<double> directions = Matrix<double>::Zero(k, n);
  TwinOrbits<double> orbits(
      map, {}, {{point.data(), n}, view(directions), {sizes.data(), 2}, {growth.data(), k}});
  Progress silent;
  for (int run = 0; run < 2; ++run) {
    growth.setZero();
    CHECK(orbits.run(const_view(inputs), silent) == steps);
  }
  CHECK((growth.array() / steps - rates.head(k).array().log()).abs().maxCoeff() < 1e-6);
  CHECK(refuses([&] { orbits.run(const_view(w), silent); }));
}

void recall_gathers_the_plain_products(Index n_rows, Index n, Index delays) {
  const Matrix<double> features = Matrix<double>::Random(n_rows, n);
  const Matrix<double> signal = Matrix<double>::Random(n_rows + delays, 2);
  const Vector<double> shift = Vector<double>::Zero(n), scale = Vector<double>::Ones(n);
  const RecallRows rows{const_view(features), const_view(shift), const_view(scale),
                        const_view(signal)};
  Matrix<double> x(n_rows, n + 1), y(n_rows, 2 * delays);
  x << Vector<double>::Ones(n_rows), features;
  for (Index t = 0; t < n_rows; ++t) std::copy_n(row_of(signal, t), y.cols(), row_of(y, t));

  const Matrix<double> eye = Matrix<double>::Identity(n + 1, n + 1);
  Matrix<double> factor = eye, products = Matrix<double>::Zero(n + 1, y.cols());
  Matrix<double> sums = Matrix<double>::Zero(5, y.cols());
  Progress silent;
  learn_recall(rows, view(factor), view(products), silent);
  CHECK(factor.transpose().lazyProduct(factor).isApprox(eye + x.transpose().lazyProduct(x)));
  CHECK(products.isApprox(x.transpose().lazyProduct(y)));
  score_recall(rows, const_view(products), view(sums), silent);
  const Matrix<double> guesses = x.lazyProduct(products);
  CHECK(sums.row(4).isApprox(guesses.cwiseProduct(y).colwise().sum()));
  CHECK(refuses([&] { learn_recall(rows, view(factor), view(sums), silent); }));
}

}  // namespace

int main() {
  for (const Index k : {1, 3, 11}) a_diagonal_map_has_the_logs_of_its_entries(k);
  recall_gathers_the_plain_products(1, 1, 1);
  recall_gathers_the_plain_products(150, 37, 21);
}
