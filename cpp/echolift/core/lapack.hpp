// The LAPACK routines that models call, as a table that the host fills, like that of blas.hpp.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "echolift/core/products.hpp"

namespace echolift {

struct Lapack {
  using Op = const char*;
  using Size = const int*;
  using Values = double*;

  Blas blas;
  void (*dtpqrt)(Size, Size, Size, Size, Values, Size, Values, Size, Values, Size, Values, int*);
  void (*dtpmqrt)(Op, Op, Size, Size, Size, Size, Size, Values, Size, Values, Size, Values, Size,
                  Values, Size, Values, int*);
  void (*dsyevd)(Op, Op, Size, Values, Size, Values, Values, Size, int*, Size, int*);
  void (*dgeev)(Op, Op, Size, Values, Size, Values, Values, Values, Size, Values, Size, Values,
                Size, int*);
  void (*dgesdd)(Op, Size, Size, Values, Size, Values, Values, Size, Values, Size, Values, Size,
                 int*, int*);
  void (*dgejsv)(Op, Op, Op, Op, Op, Op, Size, Size, Values, Size, Values, Values, Size, Values,
                 Size, Values, Size, int*, int*);
  void (*dpstrf)(Op, Size, Values, Size, int*, int*, const double*, Values, int*);
  void (*dgecon)(Op, Size, Values, Size, const double*, Values, Values, int*, int*);

  /// Runs all work, if given. With `alone` it holds the BLAS to one thread: OpenBLAS wakes others
  /// even for a few dozen columns, and they change the rounding and spin afterwards. If `flops` is
  /// large, it may throw on Ctrl-C and let the work go on in the background.
  std::function<void(std::function<void()> work, bool alone, double flops)> host;

  /// Runs `work` on this thread.
  void run(bool alone, const std::function<void()>& work) const {
    is_hosted() ? host(work, alone, 0) : work();
  }

  /// Returns the result of a factorisation, which must own all that it touches.
  template <class Work>
  auto factorise(double flops, Work work) const {
    constexpr double kWorthThreads = 5e10;
    if (!is_hosted()) return work();
    const auto task = std::make_shared<std::pair<Work, std::optional<decltype(work())>>>(
        std::move(work), std::nullopt);
    host([task] { task->second = task->first(); }, flops < kWorthThreads, flops);
    return std::move(*task->second);
  }

 private:
  bool is_hosted() const {
    require(dtpqrt && blas.dgemm, "this problem needs LAPACK, and none was given");
    return bool(host);
  }
};

}  // namespace echolift
