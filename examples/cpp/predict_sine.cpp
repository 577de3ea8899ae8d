// Trains an echo state network to look ten steps ahead, with the C++ core alone.
#include <Eigen/Cholesky>
#include <cstdio>

#include "echolift/models/expansions/reservoir.hpp"
#include "echolift/models/readouts/gram.hpp"
#include "echolift/models/temporal/drive.hpp"

int main() {
  using namespace echolift;
  constexpr Index kUnits = 50, kSteps = 5000, kWashout = 100, kAhead = 10;

  const Eigen::ArrayXd t = Eigen::ArrayXd::LinSpaced(kSteps + kAhead, 0, 1000);
  const Vector<double> series = t.sin() * (0.3 * t).cos();
  const Matrix<double> inputs = series.head(kSteps), targets = series.tail(kSteps);

  // Uniform weights of this size have a spectral radius near 0.9.
  const Matrix<double> weights =
      Matrix<double>::Random(kUnits, kUnits) * 0.9 * std::sqrt(3.0 / kUnits);
  const Matrix<double> input_weights = Matrix<double>::Random(kUnits, 1) * 0.3;
  const Vector<double> bias = Vector<double>::Random(kUnits) * 0.2;
  const Reservoir<double> reservoir(const_view(weights), const_view(input_weights),
                                    const_view(bias), {});

  // One sequence, from rest, with no final state wanted.
  const Vector<Index> offsets = Eigen::Matrix<Index, 2, 1>(0, kSteps);
  Matrix<double> no_states(0, kUnits), states(kSteps, kUnits);
  const Batch<double> batch{const_view(inputs), const_view(offsets), const_view(no_states),
                            view(no_states)};
  const FeatureLayout layout{kUnits};
  Progress progress;
  drive(reservoir, batch, FeatureRows<double>(layout, view(states)), progress);

  // The Gram matrix of [1, state, target] holds the normal equations.
  const Vector<double> shift = Vector<double>::Zero(kUnits + 1);
  const DesignRows<double> rows({row_of(states, kWashout), kSteps - kWashout, kUnits},
                                {row_of(targets, kWashout), kSteps - kWashout, 1}, {},
                                const_view(shift));
  Matrix<double> gram = Matrix<double>::Identity(kUnits + 2, kUnits + 2) * 1e-8;
  add_gram(rows, view(gram), progress);
  const Vector<double> solution = gram.topLeftCorner(kUnits + 1, kUnits + 1)
                                      .selfadjointView<Eigen::Upper>()
                                      .llt()
                                      .solve(gram.col(kUnits + 1).head(kUnits + 1));

  const LinearReadout<double> readout{
      layout, {solution.data() + 1, 1, kUnits}, {solution.data(), 1}};
  Matrix<double> outputs(kSteps, 1);
  drive(reservoir, batch, OutputRows<double>(readout, view(outputs)), progress);
  const double error = (outputs - targets).bottomRows(kSteps - kWashout).cwiseAbs().maxCoeff();
  std::printf("largest error: %.1e\n", error);
  return error < 1e-2 ? 0 : 1;
}
