// A = Q T Q' with T tridiagonal. T + alpha I is tridiagonal too, so that after one reduction a
// ridge solution and its cross-validation score cost a few operations per feature and alpha.
#pragma once

#include <cmath>
#include <utility>

#include "echolift/core/progress.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/kernels/reflection.hpp"

namespace echolift {

class Tridiagonal {
  static constexpr int kBlock = kernels::kSymmetricBlock;

 public:
  /// Reduces `scale` times the symmetric `a`. The squares of those entries must not overflow.
  Tridiagonal(ConstMatrixView<double> a, double scale, Progress& progress)
      : n_(a.rows()),
        // An odd number of lines keeps the rows out of each other's cache sets.
        stride_((ceil_div(n_, kBlock) | 1) * kBlock),
        storage_(round_up(n_, kBlock) * stride_),
        rows_(storage_.data()),
        diagonal_(n_),
        beside_(n_) {
    require(n_ > 0 && a.cols() == n_, "the matrix must be square");
    for (Index i = 0; i < round_up(n_, kBlock); ++i) {
      const Index end = round_up(i + 1, kBlock), given = i < n_ ? std::min(end, n_) : 0;
      for (Index j = 0; j < given; ++j) row(i)[j] = scale * a(i, j);
      std::fill(row(i) + given, row(i) + end, 0.0);
    }
    reduce(progress);
  }

  /// Replaces each row x by Q'x, or by Q x if `back`.
  void rotate(MatrixView<double> vectors, bool back, Progress& progress) const {
    constexpr int kTogether = 4;
    require(vectors.cols() == n_, "the vectors do not match the matrix");
    const Index groups = ceil_div(vectors.rows(), kTogether);
    const double work = double(vectors.size() * n_) / 8;
    parallel_ranges(
        groups, {std::min<Index>(groups, threads_for(work)), work}, [&](Index begin, Index end) {
          Buffer<double> x(kTogether * stride_);
          for (Index first = begin * kTogether; first < end * kTogether; first += kTogether) {
            const Index count = std::min<Index>(kTogether, vectors.rows() - first);
            for (Index c = 0; c < count; ++c)
              std::copy_n(row_of(vectors, first + c), n_, &x[c * stride_]);
            const auto reflect =
                count == 1 ? kernels::reflect_vectors<1> : kernels::reflect_vectors<4>;
            for (Index k = 2; k < n_; ++k) {
              const Index i = back ? k : n_ + 1 - k;
              reflect(row(i), round_up(i, kBlock), x.data(), stride_);
            }
            for (Index c = 0; c < count; ++c)
              std::copy_n(&x[c * stride_], n_, row_of(vectors, first + c));
            progress.advance(count);
          }
        });
  }

  /// For each alpha, writes a row of `sums`: the number of eigenvalues below -alpha, the trace of
  /// alpha (T + alpha I)^-1, and the logarithm of its determinant.
  void survey(ConstVectorView<double> alphas, MatrixView<double> sums) const {
    const Index k = alphas.size();
    require(sums.rows() == k && sums.cols() == 3, "the sums need three columns per alpha");
    // The pivots of LDL' multiply to the determinant, whose logarithm's slope is the trace.
    std::vector<double> inverse(k), slope(k), below(k), trace(k), product(k, 1.0), logs(k);
    for (Index i = 0; i < n_; ++i) {
      const double square = beside_[i] * beside_[i];
      for (Index a = 0; a < k; ++a) {
        const double pivot = diagonal_[i] + alphas[a] - square * inverse[a];
        slope[a] = 1 + square * inverse[a] * inverse[a] * slope[a];
        inverse[a] = 1 / pivot;
        below[a] += pivot < 0;
        trace[a] += alphas[a] * inverse[a] * slope[a];
        product[a] *= alphas[a] * inverse[a];
      }
      if (i % 16 < 15 && i + 1 < n_) continue;
      for (Index a = 0; a < k; ++a) logs[a] += std::log(std::exchange(product[a], 1.0));
    }
    for (Index a = 0; a < k; ++a) sums.row(a) << below[a], trace[a], logs[a];
  }

  /// Writes (T + alpha I)^-1 b to `out`, whose rows are the `targets` b for each alpha in turn.
  void solve(ConstVectorView<double> alphas, ConstMatrixView<double> targets,
             MatrixView<double> out) const {
    const Index k = alphas.size(), m = targets.rows();
    require(targets.cols() == n_ && out.cols() == n_ && out.rows() == k * m,
            "the solutions need a row per alpha and target");
    // The alphas run side by side, as each alone would wait on its own division.
    std::vector<double> inverses((n_ + 1) * k), x((n_ + 2) * k);
    for (Index i = 0; i < n_; ++i) {
      const double square = beside_[i] * beside_[i];
      for (Index a = 0, at = i * k; a < k; ++a, ++at) {
        inverses[at + k] = 1 / (diagonal_[i] + alphas[a] - square * inverses[at]);
      }
    }
    for (Index t = 0; t < m; ++t) {
      for (Index i = 0; i < n_; ++i) {
        const double b = targets(t, i), link = beside_[i];
        for (Index at = i * k; at < (i + 1) * k; ++at) x[at + k] = b - link * inverses[at] * x[at];
      }
      for (Index i = n_; i > 0; --i) {
        const double link = i < n_ ? beside_[i] : 0;
        for (Index at = i * k; at < (i + 1) * k; ++at) {
          x[at] = (x[at] - link * x[at + k]) * inverses[at];
        }
      }
      for (Index a = 0; a < k; ++a) {
        for (Index i = 0; i < n_; ++i) out(a * m + t, i) = x[(i + 1) * k + a];
      }
    }
  }

 private:
  double* row(Index i) const { return rows_ + i * stride_; }

  /// Turns the first `size` entries of v into the reflection that clears all but their last, with a
  /// squared length of 2, and returns what that last one becomes.
  static double make_reflection(double* v, Index size) {
    VectorView<double> x(v, size);
    const double last = x[size - 1], rest = x.head(size - 1).squaredNorm();
    if (rest < 1e-280) return x.setZero(), last;
    const double reached = -std::copysign(std::sqrt(rest + last * last), last);
    x[size - 1] -= reached;
    x *= 1 / std::sqrt(reached * (reached - last));
    return reached;
  }

  /// Works from the last row up. Row i's reflection takes its place once its block is finished.
  void reduce(Progress& progress) {
    constexpr Index kLeastShared = 256, kParts = 2;
    // The parts depend on the size alone, so the number of threads cannot change a sum.
    const Index most_parts = n_ < 2048 ? kParts : 4 * kParts;
    Buffer<double> pending(2 * stride_), finished(kBlock * stride_), sums(most_parts * stride_);
    double *u = pending.data(), *w = u + stride_;
    for (Index i = n_ - 1; i >= 0; --i) {
      double* v = finished.data() + i % kBlock * stride_;
      const Index end = round_up(i + 1, kBlock), blocks = ceil_div(i, kBlock);
      for (Index j = 0; j <= i; ++j) v[j] = row(i)[j] - u[i] * w[j] - w[i] * u[j];
      diagonal_[i] = v[i];
      std::fill(v + i, v + end, 0.0);
      if (i > 0) beside_[i] = make_reflection(v, i);

      const Index parts = i < kLeastShared ? 1 : most_parts;
      parallel_for({parts, double(i * i)}, [&](Index part) {
        [[maybe_unused]] const simd::FlushSubnormals flush;
        double* p = sums.data() + part * stride_;
        std::fill_n(p, end, 0.0);
        // Going back and forth starts each pass on the rows that the last one left in the cache.
        const Index count = ceil_div(blocks - part, parts);
        for (Index b = 0; b < count; ++b) {
          const Index top = (part + parts * (i % 2 ? b : count - 1 - b)) * kBlock;
          kernels::update_and_multiply(rows_, stride_, top, u, w, v, p);
        }
      });
      VectorView<double> p(sums.data(), i), reflection(v, i);
      for (Index part = 1; part < parts; ++part) p += VectorView<double>(&sums[part * stride_], i);
      VectorView<double>(w, i) = p - p.dot(reflection) / 2 * reflection;
      w[i] = 0;
      std::copy_n(v, end, u);
      for (Index r = 0; i % kBlock == 0 && r < kBlock; ++r) {
        std::copy_n(finished.data() + r * stride_, end, row(i + r));
      }
      progress.advance(1);
    }
  }

  Index n_, stride_;
  Scratch<double> storage_;  // the upper triangle is never touched, so it takes no memory
  double* rows_;
  std::vector<double> diagonal_, beside_;  // beside_[i] joins i - 1 and i
};

}  // namespace echolift
