// Reservoir steps with ten links a unit: in SIMD lanes, as one trajectory, and over a whole series.
#include <benchmark/benchmark.h>

#include "echolift/models/expansions/wiring.hpp"
#include "echolift/models/temporal/pooling.hpp"

namespace {

using namespace echolift;

template <class T>
Reservoir<T> make_reservoir(Index units, bool bundled = false, bool linear = false) {
  const Vector<Index> starts = Vector<Index>::LinSpaced(units + 1, 0, 10 * units);
  const Vector<Index> columns = Vector<Index>::NullaryExpr(10 * units, [&](Index i) {
    const Index within = bundled ? i / 10 % 16 : 0;
    return (Index(mix(0, i - 10 * within) % units) + within) % units;
  });
  const Vector<T> values = Vector<T>::Random(10 * units) * T(0.48),
                  bias = Vector<T>::Random(units) * T(!linear);
  const Matrix<T> input_weights = Matrix<T>::Random(units, !linear);
  const SparseRows<T> weights{const_view(starts), const_view(columns), const_view(values)};
  ReservoirSettings<T> settings;
  settings.activation = linear ? Activation::identity : Activation::tanh;
  return Reservoir<T>(weights, const_view(input_weights), const_view(bias), settings);
}

template <class T, bool Wide, bool Bundled = false>
void step(benchmark::State& state) {
  const auto reservoir = make_reservoir<T>(state.range(0), Bundled);
  const auto cursor = reservoir.cursor(Wide);
  const Vector<T> inputs = Vector<T>::Random(cursor->lanes);
  for (auto _ : state) benchmark::DoNotOptimize(cursor->step(inputs.data()));
  state.SetItemsProcessed(state.iterations() * cursor->lanes);
}

template <class T>
void predict(benchmark::State& state) {
  const Index units = state.range(0), steps = 50'000;
  const auto reservoir = make_reservoir<T>(units);
  const Matrix<T> inputs = Matrix<T>::Random(steps, 1), weights = Matrix<T>::Random(1, units);
  const Vector<T> intercept = Vector<T>::Zero(1);
  const Vector<Index> offsets = Eigen::Matrix<Index, 2, 1>(0, steps);
  Matrix<T> none(0, units), out(steps, 1);
  const OutputRows<T> sink({{units}, const_view(weights), const_view(intercept)}, view(out));
  Progress progress;
  for (auto _ : state) {
    drive<T>(reservoir, {const_view(inputs), const_view(offsets), const_view(none), view(none)},
             sink, progress);
  }
  state.SetItemsProcessed(state.iterations() * steps);
}

void radius_search(benchmark::State& state) {
  const auto map = make_reservoir<double>(state.range(0), false, true);
  Progress progress;
  for (auto _ : state) benchmark::DoNotOptimize(RadiusSearch(map, progress).run(1e11));
}

void draw(benchmark::State& state) {
  const Index units = state.range(0);
  Progress progress;
  for (auto _ : state) {
    benchmark::DoNotOptimize(draw_links({1, 0, 0, 0}, nullptr, units, 1, 10 * units, progress));
  }
}

/// One member of a bank, counted against its thresholds over many sequences.
void pool_shares(benchmark::State& state) {
  constexpr Index kUnits = 32, kSequences = 256, kSteps = 200;
  const auto reservoir = make_reservoir<float>(kUnits, true);
  const Matrix<float> inputs = Matrix<float>::Random(kSequences * kSteps, 1);
  const Matrix<float> thresholds = Matrix<float>::Random(kUnits, kernels::kThresholds);
  const Vector<Index> offsets = Vector<Index>::LinSpaced(kSequences + 1, 0, inputs.rows());
  Matrix<float> none(0, kUnits);
  Matrix<double> out(kSequences, thresholds.size());
  Progress progress;
  for (auto _ : state) {
    out.setZero();
    pool_sequences<float>({&reservoir},
                          {const_view(inputs), const_view(offsets), const_view(none), view(none)},
                          const_view(thresholds), {-1, -1, 0}, view(out), progress);
  }
  state.SetItemsProcessed(state.iterations() * inputs.rows() * kUnits);
}

template <class T>
void tanh_alone(benchmark::State& state) {
  Vector<T> values = Vector<T>::Random(2048);
  for (auto _ : state) {
    activate(Activation::tanh, values.data(), values.size());
    benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * values.size());
}

BENCHMARK(step<double, true>)->Arg(100)->Arg(1000)->Arg(4000);
BENCHMARK(step<double, false>)
    ->Arg(100)
    ->Arg(1000)
    ->Arg(4000)
    ->Arg(20'000)
    ->Arg(100'000)
    ->UseRealTime();
BENCHMARK(step<double, true, true>)->Arg(1000);
BENCHMARK(step<double, false, true>)->Arg(100)->Arg(1000);
BENCHMARK(radius_search)->Arg(100)->Arg(1000);
BENCHMARK(draw)->Arg(50)->Arg(1000);
BENCHMARK(pool_shares)->UseRealTime();
BENCHMARK(step<float, true>)->Arg(1000);
BENCHMARK(step<float, false>)->Arg(1000);
BENCHMARK(predict<double>)->Arg(1000)->UseRealTime();
BENCHMARK(predict<float>)->Arg(1000)->UseRealTime();
BENCHMARK(tanh_alone<double>);
BENCHMARK(tanh_alone<float>);

}  // namespace
