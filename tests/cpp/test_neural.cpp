#include "check.hpp"
#include "echolift/models/neural/committee.hpp"
#include "echolift/models/neural/descent.hpp"
#include "echolift/models/neural/hopfield.hpp"

using namespace echolift;
using namespace echolift::neural;

namespace {

VectorView<double> all_of(Vector<double>& v) { return {v.data(), v.size()}; }

void products_of_every_size() {
  for (const Index m : {1, 5, 13, 70}) {
    for (const Index n : {1, 9, 17, 32, 131}) {
      for (const Index depth : {1, 130}) {
        const Matrix<double> a = Matrix<double>::Random(m, depth), at = a.transpose();
        const Matrix<double> b = Matrix<double>::Random(depth, n), bt = b.transpose();
        Matrix<double> c(m, n);
        multiply(m, n, depth, {a.data(), depth, 1}, {b.data(), n, 1}, c.data(), false);
        multiply(m, n, depth, {at.data(), 1, m}, {bt.data(), 1, depth}, c.data(), true);
        CHECK((c - 2 * a.lazyProduct(b)).cwiseAbs().maxCoeff() < 1e-12);
      }
    }
  }
}

void descent_through_every_layer() {
  Network network({5, 3, 2});
  network.add_convolution(3, 2, 7);
  network.add_activation("erf", 1);
  network.add_pooling(2, 2, true);
  network.add_convolution(5, 3, 3);
  network.add_pooling(2, 9, false);
  network.add_dropout(0.1);
  network.add_dense(3);
  const Index n = network.n_weights(), rows = 300;
  const Matrix<double> inputs = Matrix<double>::Random(rows, 30);
  Matrix<double> labels = (inputs.col(0).array() > 0).cast<double>() * 2;
  const Vector<double> shares = Vector<double>::Ones(rows), direction = Vector<double>::Random(n);
  const Examples data{const_view(inputs), const_view(labels), const_view(shares)};
  Vector<double> weights = Vector<double>::Random(n) / 4;
  Vector<double> first = Vector<double>::Zero(n), second = first, average = first;

  DescentSettings settings;
  settings.adam = false;
  settings.rate = settings.damping = 0.05;
  settings.batch_size = 23;
  settings.max_epochs = 8;
  settings.average_from = 2;
  DescentClock clock;
  Progress progress;
  Descent descent(network, settings,
                  {all_of(weights), all_of(first), all_of(second), all_of(average), clock});
  const DescentResult result = descent.run(data, data, {{true}, 1e-3}, progress);
  CHECK(!result.diverged && clock.steps == 8 * 14 && result.losses.back() < result.losses.front());

  const auto along = [&](double step) {
    const Vector<double> moved = weights + step * direction;
    network.evaluate(moved.data(), data, {rows}, {{true}},
                     {first.data(), nullptr, direction.data(), second.data()}, progress);
    return first.dot(direction);
  };
  const double numeric = (along(1e-8) - along(-1e-8)) / 2e-8;
  CHECK(std::abs(numeric - second.dot(direction)) < 1e-4);

  labels(7, 0) = 3;
  CHECK(refuses([&] { descent.run(data, {}, {}, progress); }));
  CHECK(refuses([&] { network.add_dense(0); }));
}

void threshold_networks() {
  Progress progress;
  const Matrix<double> inputs = Matrix<double>::Random(70, 3);
  const Vector<double> targets = inputs.col(0).array().sign();
  for (const Vote vote : {Vote::majority, Vote::parity, Vote::soft}) {
    Matrix<double> weights = Matrix<double>::Random(3, 4);
    MachineSettings settings;
    settings.vote = vote;
    settings.rate = 0.1;
    settings.max_epochs = 100;
    const auto result =
        train_machine(settings, view(weights), const_view(inputs), const_view(targets), progress);
    CHECK(*std::min_element(result.losses.begin(), result.losses.end()) < 0.15);
  }

  const Matrix<double> pattern = targets.transpose();
  Matrix<double> couplings = targets * pattern / 70, state = pattern, energies(1, 3);
  couplings.diagonal().setZero();
  state.leftCols(9) *= -1;
  CHECK(hopfield_recall(const_view(couplings), view(state), view(energies), 10, 0, progress) == 0);
  CHECK(state == pattern && std::abs(energies(0, 2) + 34.5) < 1e-10);

  // Students with nothing outside the teachers' span have a singular factor.
  Matrix<double> along = Matrix<double>::Zero(2, 1), rest = Matrix<double>::Zero(2, 2);
  const Matrix<double> draws = Matrix<double>::Random(50, 4).cwiseAbs();
  train_students(view(along), view(rest), const_view(draws), 0.01, progress);
  CHECK(rest.allFinite() && along.minCoeff() > 0);
}

}  // namespace

int main() {
  products_of_every_size();
  descent_through_every_layer();
  threshold_networks();
}
