// Gaussian units fused with a readout, in activations a second.
#include <benchmark/benchmark.h>

#include "echolift/models/expansions/hidden_layer.hpp"

using namespace echolift;

/// Narrow units take their distances from differences, and broad ones from products.
void predict(benchmark::State& state, double width) {
  const Index n = state.range(0), dims = state.range(1), k = state.range(2), m = state.range(3);
  const Matrix<double> X = Matrix<double>::Random(n, dims), coef = Matrix<double>::Random(m, k);
  const Matrix<double> centers = Matrix<double>::Random(k, dims);
  const Vector<double> widths = Vector<double>::Constant(k, width), intercept = coef.col(0);
  const Vector<double> mean = Vector<double>::Zero(dims), scale = Vector<double>::Ones(dims);
  const RadialLayer layer(const_view(centers), const_view(widths), radial::Kernel::gaussian, false);
  Matrix<double> out(n, m);
  Progress progress;
  for (auto _ : state) {
    layer.predict({const_view(X), const_view(mean), const_view(scale)}, const_view(coef),
                  const_view(intercept), view(out), progress);
    benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * n * k);
}

void shapes(benchmark::internal::Benchmark* bench) {
  bench->ArgNames({"rows", "dims", "centres", "outputs"});
  bench->Unit(benchmark::kMillisecond)->UseRealTime();
  bench->Args({200'000, 16, 256, 1})->Args({200'000, 16, 256, 10})->Args({10'000, 784, 1000, 10});
}

BENCHMARK_CAPTURE(predict, broad, 4.0)->Apply(shapes);
BENCHMARK_CAPTURE(predict, narrow, 0.05)->Apply(shapes);
