#include "check.hpp"
#include "echolift/models/expansions/reservoir.hpp"
#include "echolift/models/readouts/rls.hpp"
#include "echolift/models/temporal/field.hpp"
#include "echolift/models/temporal/fleet.hpp"
#include "echolift/models/temporal/stream.hpp"

using namespace echolift;

int main() {
  constexpr Index kUnits = 5, kStreams = 11, kTicks = 80;
  const Matrix<double> w = 0.3 * Matrix<double>::Random(kUnits, kUnits);
  const Matrix<double> w_in = Matrix<double>::Random(kUnits, 1),
                       coef = Matrix<double>::Random(1, kUnits);
  const Vector<double> bias = Vector<double>::Random(kUnits), intercept = Vector<double>::Zero(1);
  const Reservoir<double> reservoir(const_view(w), const_view(w_in), const_view(bias), {});
  const LinearReadout<double> readout{{kUnits}, const_view(coef), const_view(intercept)};
  const Watch watch({1, 1, Guard::strict, true, true, 0.1, 1.6, {0}});
  const StreamSettings settings{{kUnits}, Activation::identity, false, 0, &watch};
  Progress progress;

  // The last stream of a fleet, with gaps and a glitch, does what it would alone.
  Matrix<double> inputs = Matrix<double>::Random(kTicks + 1, kStreams);
  inputs(40, kStreams - 1) = std::nan(""), inputs(60, kStreams - 1) = -9999;
  std::vector<RlsStorage> storage(kStreams + 1, RlsStorage(kUnits, 1, 0.1));
  std::vector<std::unique_ptr<Rls>> owned;
  std::vector<OnlineLearner*> learners;
  for (auto& own : storage) owned.push_back(std::make_unique<Rls>(RlsSettings{0.1}, own.state()));
  for (Index i = 0; i < kStreams; ++i) learners.push_back(owned[i].get());
  const Index lanes = Fleet<double>::lanes_of(reservoir);
  const auto zeros = [](Index rows, Index columns) -> Matrix<double> {
    return Matrix<double>::Zero(rows, columns);
  };
  Matrix<double> states = zeros(ceil_div(kStreams, lanes), kUnits * lanes), none(kStreams, 0);
  Matrix<double> history = zeros(kStreams, kUnits + 1), watches = zeros(kStreams, watch.size());
  Matrix<Index> clocks = Matrix<Index>::Zero(kStreams, kClockSize);
  Fleet<double> fleet(reservoir, readout, learners, settings,
                      {view(states), view(none), view(history), view(clocks), view(watches)});
  Matrix<double> own = zeros(3, watch.size()), kept = zeros(2, kUnits + 1);
  Index clock[kClockSize] = {};
  Stream<double> alone(reservoir, *owned.back(), settings,
                       {{row_of(own, 0), kUnits},
                        {row_of(own, 1), 1},
                        view(kept),
                        {clock, kClockSize},
                        {row_of(own, 2), watch.size()}});
  for (Index t = 0; t < kTicks; ++t) {
    double out[kStreams], expected;
    std::int8_t faults[kStreams];
    CHECK(fleet.tick(row_of(inputs, t), row_of(inputs, t + 1), nullptr, out, faults) == 0);
    alone.run(&inputs(t, kStreams - 1), &inputs(t + 1, kStreams - 1), 1, &expected, progress);
    CHECK(std::abs(out[kStreams - 1] - expected) < 1e-9 && std::abs(expected) < 10);
  }

  // In a ring whose every site reads its left neighbour, each step is a shifted map of the last.
  Matrix<Index> reads(kStreams, 1), writes(kStreams, 1);
  for (Index i = 0; i < kStreams; ++i) reads(i, 0) = i, writes(i, 0) = (i + 1) % kStreams;
  Matrix<double> field = Matrix<double>::Random(2, kStreams);
  const Matrix<double> rest = zeros(kStreams, kUnits);
  run_field<double>({{&reservoir, readout}}, const_view(reads), const_view(writes),
                    const_view(rest), view(field), progress);
  for (Index i = 0; i < kStreams; ++i) {
    const Vector<double> x = (w_in * field(0, i) + bias).array().tanh();
    CHECK(std::abs(field(1, writes(i, 0)) - coef.row(0).dot(x)) < 1e-12);
  }
}
