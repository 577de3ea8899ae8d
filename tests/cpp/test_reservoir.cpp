// The reservoir, the time loop and the Gram sums, against plain Eigen.
#include "check.hpp"
#include "echolift/models/expansions/reservoir.hpp"
#include "echolift/models/temporal/drive.hpp"
#include "echolift/models/temporal/gram_product.hpp"

using namespace echolift;

template <class T>
void check_states(Index units, T leak, bool sparse, double tolerance) {
  // Rows of very uneven length, some of them empty.
  Matrix<T> w = Matrix<T>::Zero(units, units);
  Vector<Index> starts(units + 1), columns(units * units);
  Vector<T> values = Vector<T>::Random(units * units) / T(std::sqrt(units));
  starts[0] = 0;
  for (Index i = 0, at = 0; i < units; starts[++i] = at) {
    for (Index j = 0; j < units && i % 5 != 1; j += i % 7 == 0 ? 1 : 9, ++at) {
      w(i, columns[at] = j) = values[at];
    }
  }
  const Matrix<T> input_weights = Matrix<T>::Random(units, 2);
  const Vector<T> bias = Vector<T>::Random(units);
  const SparseRows<T> rows{
      const_view(starts), {columns.data(), starts[units]}, {values.data(), starts[units]}};
  const ReservoirSettings<T> settings{Activation::tanh, leak};
  const auto reservoir =
      sparse ? Reservoir<T>(rows, const_view(input_weights), const_view(bias), settings)
             : Reservoir<T>(const_view(w), const_view(input_weights), const_view(bias), settings);

  const Vector<Index> offsets = Eigen::Matrix<Index, 4, 1>(0, 1, 40, 2000);
  const Matrix<T> inputs = Matrix<T>::Random(2000, 2), first = Matrix<T>::Random(2, units);
  Matrix<T> expected(2000, units), found(2000, units), finals(2, units);
  for (Index s = 0; s < 3; ++s) {
    Vector<T> x = Vector<T>::Zero(units);
    if (s < 2) x = first.row(s);
    for (Index t = offsets[s]; t < offsets[s + 1]; ++t) {
      const Vector<T> sum = w * x + input_weights * inputs.row(t).transpose() + bias;
      expected.row(t) = x = (1 - leak) * x + leak * sum.array().tanh().matrix();
    }
  }
  Batch<T> batch{const_view(inputs), const_view(offsets), const_view(first), view(finals)};
  Progress progress;
  const FeatureRows<T> sink({units}, view(found));
  drive(reservoir, batch, sink, progress);
  CHECK((found - expected).cwiseAbs().maxCoeff() < tolerance);
  CHECK(finals.row(0) == found.row(39) && (finals.row(1) - found.row(1999)).norm() < tolerance);

  // From waypoints, the fused product equals that with the Gram matrix of the stored rows.
  const Vector<Index> known = Vector<Index>::LinSpaced(19, 100, 1900);
  const Matrix<T> states = found(known.array() - 1, Eigen::all);
  batch.waypoints.emplace(Waypoints<T>{const_view(known), const_view(states)});
  const Matrix<double> targets = Matrix<double>::Random(2000, 1);
  const Matrix<double> vectors = Matrix<double>::Random(2, units + 2);
  const Vector<double> weights = Vector<double>::Random(2000).cwiseMax(0);
  const Vector<double> shift = Vector<double>::Random(units + 1);
  Matrix<double> gram = Matrix<double>::Zero(units + 2, units + 2), result = 0 * vectors;
  add_gram(
      DesignRows<T>(const_view(found), const_view(targets), const_view(weights), const_view(shift)),
      view(gram), progress);
  GramProduct product(const_view(vectors), const_view(shift));
  drive(reservoir, batch,
        GramProductSink<T>({units}, const_view(targets), const_view(weights), product), progress);
  product.add_to(view(result));
  const Matrix<double> full = gram.selfadjointView<Eigen::Upper>();
  CHECK(result.isApprox(vectors * full, tolerance));

  columns[0] = units;
  CHECK(refuses([&] { Reservoir<T>(rows, const_view(input_weights), const_view(bias), {}); }));
  const Batch<T> cut_short{
      {inputs.data(), 50, 2}, const_view(offsets), const_view(first), view(finals)};
  CHECK(refuses([&] { drive(reservoir, cut_short, sink, progress); }));
}

int main() {
  for (const Index units : {1, 17, 75}) {
    for (const bool sparse : {true, false}) {
      check_states<double>(units, 0.8, sparse, 1e-11);
      check_states<double>(units, 0.02, sparse, 1e-11);
      check_states<float>(units, 0.8f, sparse, 1e-4);
    }
  }
}
