#include <Eigen/Cholesky>

#include "check.hpp"
#include "echolift/core/blas_eigen.hpp"
#include "echolift/models/readouts/gram.hpp"
#include "echolift/models/readouts/left_out.hpp"
#include "echolift/models/readouts/ridge_path.hpp"

using namespace echolift;

namespace {

Matrix<double> ridge(const Matrix<double>& X, const Matrix<double>& y, double alpha) {
  Matrix<double> gram = X.transpose() * X;
  gram.diagonal().array() += alpha;
  return gram.llt().solve(X.transpose() * y).transpose();
}

/// Goes from rows to the errors of a path of fits, by the Gram matrix and by the rows themselves.
void sums_give_fits_and_their_errors(Index n) {
  constexpr Index kRows = 50, m = 2;
  const Matrix<double> X = Matrix<double>::Random(kRows, n), y = Matrix<double>::Random(kRows, m);
  const Vector<double> shift = Vector<double>::Zero(n + m), total = y.colwise().squaredNorm();
  Matrix<double> z(kRows, 1 + n + m), gram = Matrix<double>::Zero(1 + n, 1 + n + m);
  DesignRows<double>(const_view(X), const_view(y), std::nullopt, const_view(shift))
      .pack(0, kRows, z.data());
  Progress silent;
  add_gram(PackedRows(const_view(z)), view(gram), silent);

  const Matrix<double> xx = X.transpose() * X, xy = X.transpose() * y;
  const Reduction reduction(const_view(xx), const_view(xy), const_view(total), 1, silent);
  const Vector<double> alphas = reduction.candidates();
  const Matrix<double> coefs = reduction.solve_each(const_view(alphas), silent);
  const Matrix<double> last = ridge(X, y, alphas[alphas.size() - 1]);
  const Fits fits{coefs, Vector<double>::Zero(coefs.rows())};
  CHECK(coefs.bottomRows(m).isApprox(last));
  CHECK(reduction.scores(const_view(alphas), kRows, true).allFinite());

  for (const bool summed : {false, true}) {
    const RowSums sums(const_view(summed ? gram : z), summed ? SumsForm::gram : SumsForm::rows,
                       false, const_view(shift), const_view(total));
    const Matrix<double> errors = sums.squared_errors(fits);
    CHECK(errors.bottomRows(1).isApprox((X * last.transpose() - y).colwise().squaredNorm()));
    Matrix<double> coef(m, n);
    Vector<double> intercept(m), residuals(m);
    solve_cautiously(sums, view(coef), {intercept.data(), m}, {residuals.data(), m});
    CHECK(coef.isApprox(ridge(X, y, kCautiousShare * X.squaredNorm()), 1e-3));
    CHECK(!sums.targets_add_up());
    CHECK(refuses([&] { sums.squared_errors({X, y.row(0)}); }));
  }
}

/// The fit is the same whether its rows come in one block or in three calls.
void a_path_learns_from_blocks_of_time(Index n) {
  constexpr Index kRows = 300, m = 2;
  const Matrix<double> X = Matrix<double>::Random(kRows, n);
  const Matrix<double> y = X.leftCols(m) + 0.1 * Matrix<double>::Random(kRows, m);
  const TrainingBlock all{const_view(X), const_view(y), std::nullopt};
  const Statistics empty = Statistics::empty(n, m, false);
  Progress silent;
  const auto after = [&](const Gathered& known, Index first, Index count) {
    const ReadBlocks read = [&](const TakeBlock& take) { take(all.rows(first, count)); };
    return learn(RidgePath(known, {}), read, count, std::nullopt, true, silent);
  };
  const Gathered none{empty, TimeFolds::after(empty, 0)};
  const RidgeFit once = after(none, 0, kRows);
  const RidgeFit parts = after(after(after(none, 0, 200).rows, 200, 1).rows, 201, 99);
  for (Index t = 0; t < m; ++t) {
    CHECK(once.fit.weights.row(t).isApprox(ridge(X, y, once.choice.alpha[t]).row(t)));
  }
  CHECK(parts.choice.scores.isApprox(once.choice.scores, 1e-8));
  CHECK(parts.rows.folds->steps.isApprox(once.rows.folds->steps));
}

/// The sizes end in every kind of partial tile.
void cholesky_solves(Index n, Index m) {
  const Matrix<double> X = Matrix<double>::Random(300, n), y = Matrix<double>::Random(300, m);
  Matrix<double> both = Matrix<double>::Zero(n, n + m), z(300, n + m);
  z << X, y;
  Progress silent;
  add_gram(PackedRows(const_view(z)), view(both), silent);
  both.diagonal().array() += 0.5;
  Matrix<double> indefinite = both, products = Matrix<double>::Zero(300, 300);
  CHECK(solve_in_place(view(both), silent).transpose().isApprox(ridge(X, y, 0.5)));
  indefinite(n - 1, n - 1) = -1;
  CHECK(!factor_in_place(view(indefinite), silent));
  add_gram(TransposedRows(z.data(), 300, n, n + m), view(products), silent);
  CHECK(products.isApprox(Matrix<double>((X * X.transpose()).triangularView<Eigen::Upper>())));
}

void blocks_of_time_take_turns_and_grow() {
  CHECK(TimeBlock(31).part == 0 && TimeBlock(32).part == 1 && TimeBlock(48).part == 2);
  CHECK(TimeBlock(72).part == 1 && TimeBlock(72).end == 108);
  CHECK(refuses([] { TimeBlock(-1); }));
}

/// One feature without an intercept, whose singular vector is itself.
void copies_are_left_out_together() {
  Matrix<double> rows(4, 3);
  rows << 1, 1, 2, 1, 2, 3, 1, 1, 2, 1, 3, 7;
  const Matrix<double> basis = rows.col(1).normalized(), loadings = basis.transpose() * rows.col(2);
  const Vector<double> values = Vector<double>::Constant(1, 15), total = Vector<double>::Ones(1);
  const Blas blas = eigen_blas();
  const KeptRows kept(blas, const_view(rows), false, const_view(basis), const_view(values),
                      const_view(loadings), const_view(total));
  CHECK(Copies(const_view(rows)).distinct.size() == 3);
  CHECK(std::abs(kept.misses(1)(0, 0) - (2 - 27.0 / 14)) < 1e-12);
}

void huber_descent_minimises_a_quadratic() {
  const Matrix<double> goal = Matrix<double>::Random(6, 2);
  Matrix<double> point = Matrix<double>::Zero(6, 2);
  const DescentEnd end = HuberDescent::run(
      view(point),
      [&](ConstMatrixView<double> at, MatrixView<double> gradient, MatrixView<double> facts) {
        gradient = at - goal;
        facts.setOnes();
        facts.row(0) = gradient.colwise().squaredNorm();
      },
      [](ConstMatrixView<double> columns, MatrixView<double> out) { out = columns / 5; }, 1e-20,
      30);
  CHECK(end.steps < 30 && point.isApprox(goal, 1e-8));
}

}  // namespace

int main() {
  for (const Index n : {1, 7, 33, 170}) cholesky_solves(n, 1), cholesky_solves(n, 5);
  for (const Index n : {3, 17, 40}) sums_give_fits_and_their_errors(n);
  blocks_of_time_take_turns_and_grow();
  for (const Index n : {3, 40, 400}) a_path_learns_from_blocks_of_time(n);
  copies_are_left_out_together();
  huber_descent_minimises_a_quadratic();
}
