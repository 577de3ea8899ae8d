// RLS without Python: rows given one at a time, and as a batch.
#include <benchmark/benchmark.h>

#include "echolift/models/readouts/rls.hpp"

namespace {

using namespace echolift;

void rls(benchmark::State& state) {
  constexpr Index kRows = 512;
  const Index n = state.range(0), step = state.range(1);
  const Matrix<double> X = Matrix<double>::Random(kRows, n), y = Matrix<double>::Random(kRows, 1);
  const RlsSettings settings{1.0, 0.999, true};
  RlsStorage storage(n, 1, settings.alpha);
  Rls learner(settings, storage.state());
  Matrix<double> predictions(step, 1);
  Progress silent;
  for (auto _ : state) {
    for (Index row = 0; row < kRows; row += step) {
      benchmark::DoNotOptimize(learn_rows(learner, {row_of(X, row), step, n},
                                          {row_of(y, row), step, 1}, std::nullopt,
                                          view(predictions), silent));
    }
  }
  state.SetItemsProcessed(state.iterations() * kRows);
}

BENCHMARK(rls)
    ->ArgNames({"features", "rows_a_call"})
    ->ArgsProduct({{100, 500, 1000}, {1, 512}})
    ->Unit(benchmark::kMillisecond)
    ->UseRealTime();

}  // namespace
