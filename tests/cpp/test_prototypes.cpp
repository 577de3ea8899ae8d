#include "check.hpp"
#include "echolift/models/prototypes/growth.hpp"
#include "echolift/models/prototypes/prototypes.hpp"

using namespace echolift;

namespace {

using Edges = Matrix<std::int64_t>;
Progress silent;

/// Units at the first rows, all joined, whose values are all 1.
Units simplex(const Matrix<double>& X, Index count, Index n_values) {
  const Matrix<double> centers = X.topRows(count), values = Matrix<double>::Ones(count, n_values);
  Units units(const_view(centers), const_view(values), {nullptr, 0, 3}, 0);
  for (Index a = 0; a < count; ++a) {
    for (Index b = 0; b < a; ++b) units.graph.join(a, b, 0);
  }
  return units;
}

void check_sound(const Units& units, Index most) {
  CHECK(units.count() <= most);
  for (Index a = 0; a < units.count(); ++a) {
    for (Index j = 0; j < units.dims(); ++j) CHECK(std::abs(units.at(a, j)) < 20);
    for (const auto& link : units.graph.links(a)) {
      CHECK(link.to != a && link.to < units.count() && units.graph.joined(link.to, a));
    }
  }
}

void growth_survives_removals(const Matrix<double>& X, int structure, double ratio, Index every) {
  const Schedule rate(0.3, 0.1, 500), slow(0.01, 0.01, 1);
  const GrowthSettings settings{
      GrowthSettings::Structure(structure), rate, slow, 70, every, 0.95, 3, ratio, 2};
  Units plain = simplex(X, 3, 2), rbf = simplex(X, 3, 3 + X.cols());
  learn_growing(plain, const_view(X), settings, silent);
  learn_growing_rbf(rbf, const_view(X), const_view(X), settings, rate, 0.5, silent);
  check_sound(plain, 70);
  check_sound(rbf, 70);
}

void fixed_sizes(const Matrix<double>& X, Index count) {
  const Schedule rate(0.3, 0.1, 500), wide(10, 0.1, 500), age(1, 5, 500);
  const Matrix<double> places = Matrix<double>::Random(2, count) * 5;
  const Matrix<double> labels = (X.col(0) * 2).array().round();
  Units map = simplex(X, count, 1), gas = simplex(X, count, 0);
  learn_map(map, const_view(X), const_view(labels), const_view(places), rate, wide, silent);
  learn_gas(gas, const_view(X), rate, wide, age, silent);
  check_sound(map, count);
  check_sound(gas, count);
  for (int rule = 0; rule < 3; ++rule) {
    Units lvq = simplex(X, count, 1);
    learn_lvq(lvq, const_view(X), const_view(labels), {LvqSettings::Rule(rule), rate, 0.2, 5, 2, 5},
              silent);
    check_sound(lvq, count + 100);
  }
  Matrix<Index> pairs(X.rows(), 2);
  two_nearest(gas, const_view(X), view(pairs), silent);
  CHECK(pairs.minCoeff() >= 0 && pairs.maxCoeff() < count);
}

}  // namespace

int main() {
  for (const Index dims : {1, 3}) {
    Matrix<double> X = Matrix<double>::Random(600, dims);
    X.bottomRows(200).array() += 3;
    for (int structure = 0; structure < 3; ++structure) {
      for (const double ratio : {0.0, 0.01, 100.0}) {
        for (const Index every : {1, 4}) growth_survives_removals(X, structure, ratio, every);
      }
    }
    for (const Index count : {1, 2, 32, 37}) fixed_sizes(X, count);
  }
  const Matrix<double> two = Matrix<double>::Zero(2, 1);
  const Edges beyond = (Edges(1, 3) << 0, 2, 0).finished();
  CHECK(refuses([&] { Units(const_view(two), const_view(two), const_view(beyond), 0); }));
  CHECK(refuses([] { Schedule(1, 0, 10); }));
}
