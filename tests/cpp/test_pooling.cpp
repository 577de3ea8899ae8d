#include "check.hpp"
#include "echolift/models/expansions/reservoir.hpp"
#include "echolift/models/temporal/pooling.hpp"

using namespace echolift;

int main() {
  constexpr Index kUnits = 11, kInputs = 2;
  const Matrix<double> w = 0.3 * Matrix<double>::Random(kUnits, kUnits);
  const Matrix<double> w_in = Matrix<double>::Random(kUnits, kInputs);
  const Vector<double> bias = Vector<double>::Random(kUnits);
  const Reservoir<double> reservoir(const_view(w), const_view(w_in), const_view(bias), {});
  Matrix<double> none(0, kUnits);
  Progress progress;

  // One sequence takes the narrow cursor; many refill the lanes and leave some idle at the end.
  for (const Index count : {1, 45}) {
    Vector<Index> offsets = Vector<Index>::Zero(count + 1);
    for (Index i = 0; i < count; ++i) offsets[i + 1] = offsets[i] + 1 + (i * 37 + 255) % 300;
    const Matrix<double> inputs = Matrix<double>::Random(offsets[count], kInputs);
    const Batch<double> batch{const_view(inputs), const_view(offsets), const_view(none),
                              view(none)};
    Matrix<double> sums = Matrix<double>::Zero(count, kUnits), lasts = sums;
    pool_sequences(reservoir, batch, view(sums), view(lasts), progress);

    for (Index i = 0; i < count; ++i) {
      Vector<double> x = Vector<double>::Zero(kUnits), sum = x;
      for (Index t = offsets[i]; t < offsets[i + 1]; ++t) {
        x = (w * x + w_in * inputs.row(t).transpose() + bias).array().tanh();
        sum += x;
      }
      CHECK((sums.row(i).transpose() - sum).norm() < 1e-9);
      CHECK((lasts.row(i).transpose() - x).norm() < 1e-11);
    }
    CHECK(refuses([&] { pool_sequences(reservoir, batch, view(none), view(lasts), progress); }));
  }
}
