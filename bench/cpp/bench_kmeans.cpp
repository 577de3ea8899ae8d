// The assignment step of k-means with no bounds to help it, in multiply-adds a second.
#include <benchmark/benchmark.h>

#include "echolift/models/prototypes/kmeans.hpp"

using namespace echolift;

template <class T>
void assignment(benchmark::State& state) {
  const Index n = state.range(0), dims = state.range(1), k = state.range(2);
  const Matrix<T> X = Matrix<T>::Random(n, dims);
  const Matrix<double> centers = Matrix<double>::Random(k, dims);
  const Vector<double> zeros = Vector<double>::Zero(k);
  Matrix<double> offsets = Matrix<double>::Zero(k, dims);
  Vector<double> masses = zeros, upper(n), lower(n);
  Vector<Label> labels(n);
  Progress progress;
  for (auto _ : state) {
    labels.setConstant(-1);
    const LloydBounds bounds{{labels.data(), n}, {upper.data(), n}, {lower.data(), n}};
    const LloydMoves moves{const_view(zeros), const_view(zeros), const_view(zeros)};
    benchmark::DoNotOptimize(lloyd_assign(LloydPass::whole, const_view(X), std::nullopt,
                                          const_view(centers), bounds, moves,
                                          {view(offsets), {masses.data(), k}}, progress));
  }
  state.SetItemsProcessed(state.iterations() * n * dims * k);
}

void shapes(benchmark::internal::Benchmark* bench) {
  bench->ArgNames({"rows", "dims", "k"})->Unit(benchmark::kMillisecond)->UseRealTime();
  bench->Args({200'000, 4, 256})->Args({200'000, 16, 256})->Args({50'000, 128, 512});
}

BENCHMARK_TEMPLATE(assignment, double)->Apply(shapes);
BENCHMARK_TEMPLATE(assignment, float)->Apply(shapes);
