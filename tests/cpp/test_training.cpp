// A pass over training rows, against a plain loop over time.
#include "check.hpp"
#include "echolift/models/expansions/reservoir.hpp"
#include "echolift/models/temporal/training_pass.hpp"

using namespace echolift;

namespace {

/// Three sequences with feedback, a washout and gaps in the targets, the last row's among them.
void windows_of_any_size_teach_the_same_rows(Index most) {
  constexpr Index kUnits = 11, kRows = 700, kWashout = 3;
  const Matrix<double> w = Matrix<double>::Random(kUnits, kUnits) / 5;
  const Matrix<double> input_weights = Matrix<double>::Random(kUnits, 2);
  const Matrix<double> u = Matrix<double>::Random(kRows, 1);
  const Vector<double> bias = Vector<double>::Random(kUnits), rest = Vector<double>::Ones(1);
  Matrix<double> y = Matrix<double>::Random(kRows, 1);
  y(20, 0) = y(kRows - 1, 0) = std::nan("");
  TrainingRows<double> rows{};
  rows.dynamics = std::make_shared<Reservoir<double>>(const_view(w), const_view(input_weights),
                                                      const_view(bias),
                                                      ReservoirSettings<double>{Activation::tanh});
  rows.layout = {kUnits};
  rows.offsets = Eigen::Matrix<Index, 4, 1>(0, 5, 40, kRows);
  rows.inputs = [&](Index begin, Index end) { return u.middleRows(begin, end - begin).eval(); };
  rows.targets = [&](Index begin, Index end) { return y.middleRows(begin, end - begin).eval(); };
  rows.washout = kWashout, rows.rest = rest;
  rows.start = {Vector<double>::Zero(kUnits), rest, {}};

  Matrix<double> expected(kRows, kUnits), found(kRows, kUnits), buffer(most, kUnits);
  Vector<double> x;
  Index n_expected = 0, n_found = 0;
  for (Index s = 0; s < 3; ++s) {
    x.setZero(kUnits);
    double fed = rest[0];
    for (Index i = rows.offsets[s]; i < rows.offsets[s + 1]; ++i) {
      x = (w * x + input_weights * Eigen::Vector2d(u(i, 0), fed) + bias).array().tanh().eval();
      if (std::isnan(y(i, 0))) continue;
      fed = y(i, 0);
      if (i - rows.offsets[s] >= kWashout) expected.row(n_expected++) = x;
    }
  }
  Progress silent;
  TrainingPass<double> pass(rows, most, silent);
  while (pass.next()) {
    pass.teach(view(buffer), [&](const TrainingBlock& block) {
      const auto features = std::get<ConstMatrixView<double>>(block.features);
      found.middleRows(n_found, features.rows()) = features;
      n_found += features.rows();
    });
  }
  CHECK(n_found == n_expected && rows.count(most) == n_expected);
  CHECK(found.topRows(n_expected).isApprox(expected.topRows(n_expected), 1e-10));
  CHECK(pass.place().state.isApprox(x, 1e-10));
  CHECK(pass.place().features.isApprox(x.transpose(), 1e-10));
}

}  // namespace

int main() {
  for (const Index most : {1, 7, 350, 700}) windows_of_any_size_teach_the_same_rows(most);
}
