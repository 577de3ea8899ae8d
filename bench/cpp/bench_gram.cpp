// The Gram matrix of a block of features, beside the most multiply-adds a second that the CPU does.
#include <benchmark/benchmark.h>

#include "echolift/models/readouts/cholesky.hpp"
#include "echolift/models/readouts/dual.hpp"

using namespace echolift;

void gram(benchmark::State& state) {
  const Index n = 4096, features = state.range(0), width = features + 2;
  const Matrix<double> X = Matrix<double>::Random(n, features), y = Matrix<double>::Random(n, 1);
  const Vector<double> shift = Vector<double>::Zero(features + 1);
  const DesignRows<double> rows(const_view(X), const_view(y), std::nullopt, const_view(shift));
  Matrix<double> sum = Matrix<double>::Zero(width, width);
  Progress progress;
  for (auto _ : state) {
    add_gram(rows, view(sum), progress);
    benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * n * width * (width + 1) / 2);
}

void cholesky(benchmark::State& state) {
  const Index n = state.range(0);
  const Matrix<double> a = Matrix<double>::Ones(n, n) + Matrix<double>::Identity(n, n);
  Progress progress;
  for (auto _ : state) {
    Matrix<double> work = a;
    benchmark::DoNotOptimize(factor_in_place(view(work), progress));
  }
  state.SetItemsProcessed(state.iterations() * n * n * n / 6);
}

void dual_solve(benchmark::State& state) {
  const Index n = state.range(0);
  Matrix<double> z = Matrix<double>::Random(n, n + 2);
  z.col(0).setOnes();
  const Vector<double> scale = Vector<double>::Ones(n);
  Progress progress;
  for (auto _ : state) {
    const DualProblem problem(const_view(z), true, const_view(scale));
    benchmark::DoNotOptimize(problem.solve(1, progress));
  }
  state.SetItemsProcessed(state.iterations() * n * n * n * 2 / 3);
}

/// The leave-one-out errors of every candidate alpha, from as many rows as features.
void dual_choice(benchmark::State& state) {
  const Index n = state.range(0);
  Matrix<double> z = Matrix<double>::Random(n, n + 2);
  z.col(0).setOnes();
  const Vector<double> scale = Vector<double>::Ones(n), total = Vector<double>::Ones(1);
  Progress progress;
  for (auto _ : state) {
    const DualProblem problem(const_view(z), true, const_view(scale));
    const DualReduction reduction(problem, problem.equations(progress), n, const_view(total), 1,
                                  progress);
    const Vector<double> alphas = reduction.candidates();
    benchmark::DoNotOptimize(reduction.left_out_scores(const_view(alphas), 0, progress));
  }
}

/// Independent sums in registers, enough of them to hide the instruction's latency.
void multiply_adds_alone(benchmark::State& state) {
  constexpr int kSums = 12, kRounds = 1 << 20;
  for (auto _ : state) {
    parallel_for(max_threads(), [](Index part) {
      const auto factor = simd::broadcast(1 / double(part + 2));
      simd::Packet<double> sums[kSums];
      for (int i = 0; i < kSums; ++i) sums[i] = simd::broadcast(double(i));
      for (int round = 0; round < kRounds; ++round) {
        ECHOLIFT_UNROLL
        for (int i = 0; i < kSums; ++i) sums[i] = simd::pmadd(factor, factor, sums[i]);
      }
      double out[kSums][simd::kWidth<double>];
      for (int i = 0; i < kSums; ++i) simd::store(out[i], sums[i]);
      benchmark::DoNotOptimize(out);
    });
  }
  state.SetItemsProcessed(state.iterations() * max_threads() * kRounds * kSums *
                          simd::kWidth<double>);
}

BENCHMARK(gram)->Arg(100)->Arg(1000)->Arg(2000)->Unit(benchmark::kMillisecond)->UseRealTime();
BENCHMARK(cholesky)->Arg(100)->Arg(1000)->Arg(4000)->Unit(benchmark::kMillisecond)->UseRealTime();
BENCHMARK(dual_solve)->Arg(100)->Arg(1000)->Unit(benchmark::kMillisecond)->UseRealTime();
BENCHMARK(dual_choice)->Arg(100)->Arg(1000)->Unit(benchmark::kMillisecond)->UseRealTime();
BENCHMARK(multiply_adds_alone)->Unit(benchmark::kMillisecond)->UseRealTime();
