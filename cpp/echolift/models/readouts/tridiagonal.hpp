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
  /// Reduces `scale` times the symmetric matrix in the upper triangle of `a`. The squares of those
  /// entries must not overflow.
  Tridiagonal(const Eigen::Ref<const Matrix<double>>& a, double scale, Progress& progress)
      : n_(a.rows()),
        // An odd number of lines keeps the rows out of each other's cache sets.
        stride_((ceil_div(n_, kBlock) | 1) * kBlock),
        storage_(round_up(n_, kBlock) * stride_),
        rows_(storage_.data()),
        diagonal_(n_),
        beside_(n_) {
    require(n_ > 0 && a.cols() == n_, "the matrix must be square");
    for (Index top = 0; top < n_; top += kBlock) {
      for (Index j = 0; j < top + kBlock; ++j) {
        for (Index i = top; i < top + kBlock; ++i) {
          row(i)[j] = std::max(i, j) < n_ ? scale * a(std::min(i, j), std::max(i, j)) : 0;
        }
      }
    }
    reduce(progress);
  }

  /// Replaces each row x by Q'x, or by Q x if `back`.
  void rotate(Eigen::Ref<Matrix<double>> vectors, bool back, Progress& progress) const {
    constexpr int kTogether = 4;
    require(vectors.cols() == n_, "the vectors do not match the matrix");
    const Index groups = ceil_div(vectors.rows(), kTogether);
    const double work = double(vectors.size() * n_) / 8;
    const Index parts = std::min<Index>(groups, threads_for(work));
    parallel_for({parts, work}, [&](Index part) {
      [[maybe_unused]] const simd::FlushSubnormals flush;
      Buffer<double> x(kTogether * stride_);
      for (Index first = part * kTogether; first < vectors.rows(); first += parts * kTogether) {
        auto group = vectors.middleRows(first, std::min<Index>(kTogether, vectors.rows() - first));
        MatrixView<double> padded(x.data(), group.rows(), stride_);
        padded.leftCols(n_) = group;
        const auto reflect =
            group.rows() == 1 ? kernels::reflect_vectors<1> : kernels::reflect_vectors<4>;
        Index zeros = 1;  // The short reflections come first, and leave leading zeros alone.
        while (back && zeros < n_ && group.leftCols(zeros + 1).rightCols(2).isZero(0)) ++zeros;
        double dots[kTogether] = {};
        const Index step = back ? 1 : -1, last = back ? n_ - 1 : 2;
        for (Index i = back ? zeros : n_; zeros + 1 < n_ && i != last + step; i += step) {
          const Index own = std::min(i, n_ - 1), next = i == last ? i : i + step;
          reflect(row(own), row(next), round_up(std::max(own, next), kBlock), x.data(), stride_,
                  dots);
        }
        group = padded.leftCols(n_);
        progress.advance(group.rows());
      }
    });
  }

  /// Q', after some columns of zeros.
  Matrix<double> basis(Index zeros, Progress& progress) const {
    Matrix<double> found = Matrix<double>::Zero(n_, zeros + n_);
    found.diagonal(zeros).setOnes();
    rotate(found.rightCols(n_), true, progress);
    return found;
  }

  /// For each alpha, writes a row of `sums`: the number of eigenvalues below -alpha, the trace of
  /// alpha (T + alpha I)^-1, the logarithm of its determinant, and the trace of its square.
  void survey(ConstVectorView<double> alphas, MatrixView<double> sums) const {
    const Index k = alphas.size();
    require(sums.rows() == k && sums.cols() == 4, "the sums need four columns per alpha");
    // The pivots of LDL' multiply to the determinant, whose logarithm's derivatives are the traces.
    // `slope` and `curvature` are a pivot's first two derivatives, each over the pivot.
    std::vector<double> inverse(k), slope(k), curvature(k), below(k), trace(k), squares(k), logs(k);
    std::vector<double> product(k, 1.0);
    for (Index i = 0; i < n_; ++i) {
      const double square = beside_[i] * beside_[i];
      for (Index a = 0; a < k; ++a) {
        const double taken = square * inverse[a], pivot = diagonal_[i] + alphas[a] - taken;
        inverse[a] = 1 / pivot;
        curvature[a] = taken * (curvature[a] - 2 * slope[a] * slope[a]) * inverse[a];
        slope[a] = (1 + taken * slope[a]) * inverse[a];
        below[a] += pivot < 0;
        trace[a] += alphas[a] * slope[a];
        squares[a] += alphas[a] * alphas[a] * (slope[a] * slope[a] - curvature[a]);
        product[a] *= alphas[a] * inverse[a];
      }
      if (i % 16 < 15 && i + 1 < n_) continue;
      for (Index a = 0; a < k; ++a) logs[a] += std::log(std::exchange(product[a], 1.0));
    }
    for (Index a = 0; a < k; ++a) sums.row(a) << below[a], trace[a], logs[a], squares[a];
  }

  /// Returns b' (T + alpha I)^-1 b, with a row per alpha and a column for each column b.
  Matrix<double> inverse_diagonals(ConstVectorView<double> alphas, const Matrix<double>& b) const {
    constexpr Index kStrip = 16;
    using Strip = Eigen::Array<double, 1, kStrip>;
    require(b.rows() == n_, "the columns do not match the matrix");
    const Index k = alphas.size(), strips = ceil_div(b.cols(), kStrip);
    const std::vector<double> inverses = inverse_pivots(alphas);
    const double work = double(b.size() * k) / 4;
    Matrix<double> out(k, b.cols());
    const Index parts = std::min<Index>(strips, threads_for(work));
    parallel_ranges(strips, {parts, work}, [&](Index begin, Index end) {
      [[maybe_unused]] const simd::FlushSubnormals flush;
      Matrix<double> packed = Matrix<double>::Zero(n_, kStrip);
      for (Index left = begin * kStrip; left < end * kStrip; left += kStrip) {
        const Index width = std::min(kStrip, b.cols() - left);
        packed.leftCols(width) = b.middleCols(left, width);
        for (Index a = 0; a < k; ++a) {
          Strip x = Strip::Zero(), sum = x;
          for (Index i = 0; i < n_; ++i) {
            x = Strip::Map(row_of(packed, i)) - beside_[i] * inverses[i * k + a] * x;
            sum += inverses[(i + 1) * k + a] * x.square();
          }
          out.row(a).segment(left, width) = Strip(sum).head(width);
        }
      }
    });
    return out;
  }

  /// Writes (T + alpha I)^-1 b to `out`, whose rows are the `targets` b for each alpha in turn.
  void solve(ConstVectorView<double> alphas, ConstMatrixView<double> targets,
             MatrixView<double> out) const {
    const Index k = alphas.size(), m = targets.rows();
    require(targets.cols() == n_ && out.cols() == n_ && out.rows() == k * m,
            "the solutions need a row per alpha and target");
    const std::vector<double> inverses = inverse_pivots(alphas);
    std::vector<double> x((n_ + 2) * k);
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

  /// A row of zeros, and then one over each pivot of T + alpha I = L D L', with a column per alpha.
  /// The alphas run side by side, as each alone would wait on its own division.
  std::vector<double> inverse_pivots(ConstVectorView<double> alphas) const {
    const Index k = alphas.size();
    std::vector<double> inverses((n_ + 1) * k);
    for (Index i = 0; i < n_; ++i) {
      const double square = beside_[i] * beside_[i];
      for (Index a = 0, at = i * k; a < k; ++a, ++at) {
        inverses[at + k] = 1 / (diagonal_[i] + alphas[a] - square * inverses[at]);
      }
    }
    return inverses;
  }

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
