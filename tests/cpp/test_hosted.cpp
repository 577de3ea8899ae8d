// Dynamics and a readout that the host computes, against plain loops.
#include "check.hpp"
#include "echolift/models/expansions/hosted.hpp"
#include "echolift/models/temporal/drive.hpp"

using namespace echolift;

int main() {
  // The state is a leaky sum of the input, and the features are that sum and its sine.
  Index calls = 0;
  const Hosted<double> hosted(
      1, 2, 1, [&](ConstMatrixView<double> u, VectorView<double> x, MatrixView<double> out) {
        ++calls;
        for (Index t = 0; t < u.rows(); ++t) {
          x[0] = 0.9 * x[0] + u(t, 0);
          out.row(t) << x[0], std::sin(x[0]);
        }
      });

  const Index n = 3000;
  const Vector<Index> offsets = Eigen::Matrix<Index, 4, 1>(0, 1, 40, n);
  const Matrix<double> inputs = Matrix<double>::Random(n, 1), first = Matrix<double>::Random(2, 1);
  Matrix<double> expected(n, 2), found(n, 2), finals(3, 1), outputs(n, 1);
  for (Index s = 0; s < 3; ++s) {
    double x = s < 2 ? first(s, 0) : 0;
    for (Index t = offsets[s]; t < offsets[s + 1]; ++t) {
      x = 0.9 * x + inputs(t, 0);
      expected.row(t) << x, std::sin(x);
    }
  }
  const Batch<double> batch{const_view(inputs), const_view(offsets), const_view(first),
                            view(finals)};
  Progress progress;
  drive(hosted, batch, FeatureRows<double>({2}, view(found)), progress);
  CHECK(found.isApprox(expected, 1e-12));
  for (Index s = 0; s < 3; ++s) CHECK(finals(s, 0) == found(offsets[s + 1] - 1, 0));
  CHECK(calls < n / 20);  // Inputs that are known ahead go to the host in runs.

  // The readout multiplies the second feature by the input, and its activation comes after that.
  const Matrix<double> no_weights(1, 0);
  const Vector<double> intercept = Vector<double>::Zero(1);
  LinearReadout<double> readout{
      {2, false, 1}, const_view(no_weights), const_view(intercept), Activation::tanh};
  CHECK(refuses([&] { OutputRows<double>(readout, view(outputs)); }));
  readout.host = [](ConstMatrixView<double> features, ConstMatrixView<double> direct,
                    MatrixView<double> out) { out = features.row(1).cwiseProduct(direct); };
  drive(hosted, batch, OutputRows<double>(readout, view(outputs)), progress);
  CHECK(outputs.isApprox(expected.col(1).cwiseProduct(inputs).array().tanh().matrix(), 1e-12));

  // What the host throws reaches the caller.
  const auto fail = [](auto...) { throw std::invalid_argument("from the host"); };
  const Hosted<double> failing(1, 2, 1, fail);
  CHECK(refuses([&] { drive(failing, batch, FeatureRows<double>({2}, view(found)), progress); }));
  readout.host = fail;
  CHECK(
      refuses([&] { drive(hosted, batch, OutputRows<double>(readout, view(outputs)), progress); }));
  CHECK(refuses([&] { Hosted<double>(1, 2, 1, nullptr); }));
}
