#include "check.hpp"
#include "echolift/models/expansions/reservoir.hpp"
#include "echolift/models/expansions/strided.hpp"
#include "echolift/models/temporal/pooling.hpp"

using namespace echolift;

int main() {
  constexpr Index kUnits = 11, kInputs = 2, kDilation = 5;
  const Matrix<double> w = 0.3 * Matrix<double>::Random(kUnits, kUnits);
  const Matrix<double> w_in = Matrix<double>::Random(kUnits, kInputs);
  const Vector<double> bias = Vector<double>::Random(kUnits);
  const Reservoir<double> reservoir(const_view(w), const_view(w_in), const_view(bias), {});
  const Dilated<double> dilated(
      std::make_shared<Differenced<double>>(std::make_shared<Reservoir<double>>(reservoir)),
      kDilation);
  Matrix<double> none(0, kUnits);
  Progress progress;

  // One sequence takes the narrow cursor; many refill the lanes and leave some idle at the end.
  for (const Index count : {1, 45}) {
    Vector<Index> offsets = Vector<Index>::Zero(count + 1);
    for (Index i = 0; i < count; ++i) offsets[i + 1] = offsets[i] + 1 + (i * 37 + 255) % 300;
    const Matrix<double> inputs = Matrix<double>::Random(offsets[count], kInputs);
    const Batch<double> batch{const_view(inputs), const_view(offsets), const_view(none),
                              view(none)};
    const Matrix<double> thresholds = Matrix<double>::Random(2 * kUnits, 4);
    const std::vector<const Dynamics<double>*> members{&reservoir, &dilated};
    const PooledColumns at{0, 2 * kUnits, 4 * kUnits};
    Matrix<double> out = Matrix<double>::Zero(count, 12 * kUnits);
    pool_sequences(members, batch, const_view(thresholds), at, view(out), progress);

    for (Index i = 0; i < count; ++i) {
      const Index length = offsets[i + 1] - offsets[i];
      Matrix<double> x = Matrix<double>::Zero(kDilation + length, 2 * kUnits);
      for (Index t = 0; t < length; ++t) {
        const auto next = [&](const auto& state, const auto& u) -> Vector<double> {
          return (w * state.transpose() + w_in * u.transpose() + bias).array().tanh();
        };
        const Index row = offsets[i] + t, now = kDilation + t;
        const auto change = inputs.row(row) - inputs.row(t < kDilation ? row : row - kDilation);
        x.row(now).head(kUnits) = next(x.row(now - 1).head(kUnits), inputs.row(row));
        x.row(now).tail(kUnits) = next(x.row(t).tail(kUnits), change);
      }
      const auto states = x.bottomRows(length);
      CHECK((out.row(i).head(2 * kUnits) - states.colwise().mean()).norm() < 1e-10);
      CHECK((out.row(i).segment(at.lasts, 2 * kUnits) - states.bottomRows(1)).norm() < 1e-10);
      for (Index k = 0; k < thresholds.size(); ++k) {
        const auto above = states.col(k / 4).array() > thresholds(k / 4, k % 4);
        const double p = double(above.count()) / double(length);
        CHECK(std::abs(out(i, at.shares + k) - std::sqrt(p) + std::sqrt(1 - p)) < 1e-5);
      }
    }
    CHECK(refuses(
        [&] { pool_sequences(members, batch, const_view(none), at, view(out), progress); }));
  }
}
