// K-means and the hidden layers, on sizes that leave every tile and packet partly filled.
#include <cmath>

#include "check.hpp"
#include "echolift/models/expansions/hidden_layer.hpp"
#include "echolift/models/prototypes/kmeans.hpp"
#include "echolift/models/prototypes/kmeans_seeding.hpp"

using namespace echolift;
using Rows = Matrix<double>;
using Values = Vector<double>;

Values distances_to(const Rows& centers, const Rows& X, Index i) {
  return (centers.rowwise() - X.row(i)).rowwise().squaredNorm();
}

template <class T>
void check_assignment(Index n, Index dims, Index k) {
  const Matrix<T> X = Matrix<T>::Random(n, dims);
  const Rows exact = X.template cast<double>();
  Rows centers = Rows::Random(k, dims), offsets = Rows::Zero(k, dims);
  const Values zeros = Values::Zero(k), moved = Values::Constant(k, 0.01 * std::sqrt(dims));
  Values upper(n), lower(n), masses = zeros;
  Vector<Label> labels = Vector<Label>::Constant(n, -1);
  const LloydBounds bounds{{labels.data(), n}, {upper.data(), n}, {lower.data(), n}};
  const LloydMoves moves{const_view(moved), const_view(moved), const_view(zeros)};
  Progress progress;
  const auto assign = [&](LloydPass pass) {
    return lloyd_assign(pass, const_view(X), std::nullopt, const_view(centers), bounds, moves,
                        {view(offsets), {masses.data(), k}}, progress);
  };
  CHECK(refuses([&] { assign(LloydPass::changes); }));
  for (const auto pass : {LloydPass::whole, LloydPass::changes, LloydPass::changes}) {
    centers += 0.01 * Rows::Random(k, dims);
    const Vector<Label> before = labels;
    const Index changed = assign(pass).changed;
    CHECK(changed == (labels.array() != before.array()).count());
    for (Label c = 0; c < k; ++c) CHECK(masses[c] == (labels.array() == c).count());
    for (Index i = 0; i < n; ++i) {
      Values squared = distances_to(centers, exact, i);
      CHECK(squared[labels[i]] == squared.minCoeff());
      CHECK(upper[i] >= std::sqrt(squared.minCoeff()) * (1 - 1e-12));
      squared[labels[i]] = INFINITY;
      CHECK(lower[i] <= std::sqrt(squared.minCoeff()) * (1 + 1e-12));
    }
  }
}

void check_seeding(Index n, Index dims) {
  const Rows points = Rows::Random(n, dims), uniforms = Rows::Random(n, 5).cwiseAbs() * 0.999;
  const Values weights = Values::Ones(n);
  std::vector<Index> chosen(n);
  Progress progress;
  KMeansPlusPlus(const_view(points), const_view(weights))
      .choose(const_view(uniforms), {chosen.data(), n}, progress);
  std::sort(chosen.begin(), chosen.end());
  for (Index i = 0; i < n; ++i) CHECK(chosen[i] == i);
}

void check_layer(const HiddenLayer& layer, const Rows& X, const Rows& expected) {
  const Values mean = Values::Zero(X.cols()), scale = Values::Ones(X.cols());
  const Values intercept = Values::Random(5);
  const Rows coef = Rows::Random(5, expected.cols());
  const ScaledRows rows{const_view(X), const_view(mean), const_view(scale)};
  Rows features(X.rows(), expected.cols()), out(X.rows(), 5);
  Progress progress;
  layer.expand(rows, view(features), progress);
  layer.predict(rows, const_view(coef), const_view(intercept), view(out), progress);
  CHECK((features - expected).cwiseAbs().maxCoeff() < 1e-12);
  out.rowwise() -= intercept.transpose();
  CHECK((out - expected.lazyProduct(coef.transpose())).cwiseAbs().maxCoeff() < 1e-11);
  Rows wrong(X.rows() + 1, expected.cols());
  CHECK(refuses([&] { layer.expand(rows, view(wrong), progress); }));
}

void check_layers(Index n, Index dims, Index k) {
  const Rows X = Rows::Random(n, dims), units = Rows::Random(k, dims);
  for (const double width : {2.0, 0.01}) {
    const Values widths = Values::Constant(k, width);
    Rows expected(n, k);
    for (Index i = 0; i < n; ++i) {
      expected.row(i) = (distances_to(units, X, i) / (-2 * width * width)).array().exp();
    }
    check_layer(RadialLayer(const_view(units), const_view(widths), radial::Kernel::gaussian, false),
                X, expected);
  }
  const Values bias = Values::Random(k);
  Rows expected(n, k + dims);
  expected << (X.lazyProduct(units.transpose()).rowwise() + bias.transpose()).array().tanh(), X;
  check_layer(ProjectionLayer(const_view(units), const_view(bias), Activation::tanh, true), X,
              expected);
}

int main() {
  for (const Index dims : {1, 8, 19}) {
    check_seeding(37, dims);
    for (const Index k : {1, 7, 33}) {
      for (const Index n : {1, 67, 2100}) {
        check_assignment<double>(n, dims, k);
        check_assignment<float>(n, dims, k);
        check_layers(n, dims, k);
      }
    }
  }
  check_assignment<float>(70, 259, 9);
  check_layers(50, 200, 170);
}
