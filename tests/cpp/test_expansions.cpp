#include "check.hpp"
#include "echolift/models/expansions/layered.hpp"
#include "echolift/models/expansions/liquid.hpp"
#include "echolift/models/expansions/nvar.hpp"
#include "echolift/models/expansions/reservoir.hpp"
#include "echolift/models/temporal/bpdc.hpp"
#include "echolift/models/temporal/drive.hpp"

using namespace echolift;

namespace {

using Shared = std::shared_ptr<const Dynamics<double>>;

Shared reservoir(Index n, Index n_inputs, Activation activation) {
  const Matrix<double> w = Matrix<double>::Random(n, n) / n,
                       in = Matrix<double>::Random(n, n_inputs);
  const Vector<double> bias = Vector<double>::Random(n);
  return std::make_shared<Reservoir<double>>(const_view(w), const_view(in), const_view(bias),
                                             ReservoirSettings<double>{activation});
}

/// A ring in which each neuron excites or inhibits the one `hop` further on.
Shared liquid(Index n, Index hop) {
  using Indices = Vector<Index>;
  const Indices sources = Indices::LinSpaced(n, 0, n - 1);
  const Indices kinds = sources.unaryExpr([](Index i) { return i % 2; });
  const Indices targets = sources.unaryExpr([&](Index i) { return (i + hop) % (n + hop - 1); });
  const Indices delays = sources.array() + 1;
  const Vector<double> weights = 30 - 50 * kinds.cast<double>().array();
  const Vector<double> use = Vector<double>::Constant(n, 0.4), tau = 100 * use;
  const Matrix<double> in = 40 * Matrix<double>::Random(n, 2);
  return std::make_shared<Liquid>(
      LiquidNeurons{const_view(kinds), const_view(in)},
      LiquidSynapses{const_view(sources), const_view(targets), const_view(delays),
                     const_view(weights), const_view(use), const_view(tau), const_view(tau)},
      LiquidSettings{7, true, 1.5, 0, 60, 60, {6, 12}, {6, 4}});
}

/// All threads and lanes must give what one cursor does, even if it is saved and loaded each step.
void runs_alike_however_it_is_cut(const Dynamics<double>& dynamics) {
  constexpr Index kRows = 1000;
  const Matrix<double> X = Matrix<double>::Random(kRows, dynamics.n_inputs);
  const Vector<Index> offsets{{0, kRows}};
  Matrix<double> out(kRows, dynamics.n_features), last(1, dynamics.state_size);
  Matrix<double> state = 50 * Matrix<double>::Random(1, dynamics.state_size);
  Progress silent;
  drive(dynamics, {const_view(X), const_view(offsets), const_view(state), view(last)},
        FeatureRows<double>({dynamics.n_features}, view(out)), silent);
  CHECK(out.allFinite() && out.row(kRows - 1).norm() > 0);
  for (Index row = 0; row < kRows; ++row) {
    const auto cursor = dynamics.cursor(false);
    cursor->load(0, state.data());
    const ConstMatrixView<double> features(cursor->step(row_of(X, row)), 1, out.cols());
    CHECK((features - out.row(row)).norm() <= 1e-9 * out.row(row).norm());
    cursor->save(0, state.data());
  }
  CHECK((state - last).norm() <= 1e-9 * last.norm());
}

void bpdc_learns_a_linear_map() {
  Matrix<double> weights = Matrix<double>::Zero(2, 9 + 2 + 3 + 1), out(2000, 2);
  const BpdcNetwork network(reservoir(9, 5, Activation::identity), const_view(weights),
                            Activation::tanh, 1);
  const Matrix<double> X = Matrix<double>::Random(2000, 3), y = X.leftCols(2) / 2;
  Vector<double> state = Vector<double>::Zero(11), errors = Vector<double>::Zero(2);
  const Vector<Index> restarts{{0, 700}};
  Progress silent;
  CHECK(network.learn(
            {0.5, 0.002, true, true},
            {view(weights), {state.data(), 11}, {errors.data(), 2}, nullptr, {nullptr, 0}, 0},
            const_view(X), const_view(y), const_view(restarts), view(out), silent) == 2000);
  CHECK((out - y).bottomRows(100).norm() < 0.1 * y.bottomRows(100).norm());
  runs_alike_however_it_is_cut(BpdcNetwork(reservoir(9, 5, Activation::identity),
                                           const_view(weights), Activation::tanh, 0.5));
}

}  // namespace

int main() {
  const Shared nvar = std::make_shared<Nvar<double>>(2, 2, 5, std::vector<Index>{1, 3});
  const Shared above = reservoir(11, nvar->n_features + 2, Activation::tanh);
  runs_alike_however_it_is_cut(*nvar);
  runs_alike_however_it_is_cut(*liquid(53, 1));
  runs_alike_however_it_is_cut(Layered<double>(2, {{nvar, false, false}, {above, true}}));
  runs_alike_however_it_is_cut(Layered<double>(2, {{liquid(3, 1)}, {nvar}}));
  bpdc_learns_a_linear_map();

  CHECK(refuses([] { Nvar<double>(2, 2, 1, {2, 2}); }));
  CHECK(refuses([] { Nvar<double>(1000, 1, 1, {9}); }));
  CHECK(refuses([] { liquid(5, 2); }));  // its last synapse ends past the neurons
  CHECK(refuses([&] { Layered<double>(2, {{above, true}}); }));
  CHECK(refuses([&] { Layered<double>(1, {{nvar}}); }));
}
