// The sufficient statistics of least squares, from rows Z = sqrt(w) [1, x - shift, y - shift].
#pragma once

#include <cmath>
#include <optional>

#include "echolift/core/blas.hpp"
#include "echolift/core/progress.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/kernels/gram_tiles.hpp"

namespace echolift {

/// A block of training rows. A shift near their mean keeps large offsets from cancelling later.
template <class T>
class DesignRows {
 public:
  DesignRows(ConstMatrixView<T> x, ConstMatrixView<double> y,
             std::optional<ConstVectorView<double>> weights, ConstVectorView<double> shift)
      : x_(x), y_(y), weights_(weights ? weights->data() : nullptr), shift_(shift) {
    require(y.rows() == x.rows() && (!weights || weights->size() == x.rows()),
            "features, targets and weights must have the same rows");
    require(shift.size() == x.cols() + y.cols(), "the shift must have one value per column");
  }

  Index rows() const { return x_.rows(); }
  Index width() const { return 1 + shift_.size(); }

  /// Writes rows [begin, end) of Z, one after another.
  void pack(Index begin, Index end, double* out) const {
    for (Index i = begin; i < end; ++i, out += width()) {
      const double scale = weights_ ? std::sqrt(weights_[i]) : 1.0;
      VectorView<double> z(out, width());
      z[0] = scale;
      z.segment(1, x_.cols()) =
          scale * (x_.row(i).transpose().template cast<double>() - shift_.head(x_.cols()));
      z.tail(y_.cols()) = scale * (y_.row(i).transpose() - shift_.tail(y_.cols()));
    }
  }

  /// Adds the sum of squares of each of Z's target columns.
  void add_target_squares(VectorView<double> sums) const {
    const Index m = y_.cols();
    require(sums.size() == m, "one sum is needed per target");
    const double* shift = shift_.data() + x_.cols();
    for (Index i = 0; i < rows(); ++i) {
      const double weight = weights_ ? weights_[i] : 1, *y = row_of(y_, i);
      for (Index k = 0; k < m; ++k) sums[k] += weight * (y[k] - shift[k]) * (y[k] - shift[k]);
    }
  }

 private:
  ConstMatrixView<T> x_;
  ConstMatrixView<double> y_;
  const double* weights_;
  ConstVectorView<double> shift_;
};

/// Rows of Z that have been written out already, or any rows with the same inner products.
class PackedRows {
 public:
  explicit PackedRows(ConstMatrixView<double> z) : z_(z) {}

  Index rows() const { return z_.rows(); }
  Index width() const { return z_.cols(); }
  void pack(Index begin, Index end, double* out) const {
    std::copy(row_of(z_, begin), row_of(z_, end), out);
  }

 private:
  ConstMatrixView<double> z_;
};

/// A shift for `DesignRows`: the weighted mean of up to 64 rows, or zero if no row has a weight.
template <class T>
Vector<double> shift_near_mean(ConstMatrixView<T> x, ConstMatrixView<double> y,
                               std::optional<ConstVectorView<double>> weights) {
  constexpr Index kSample = 64;
  require(y.rows() == x.rows() && (!weights || weights->size() == x.rows()),
          "features, targets and weights must have the same rows");
  const Index used = weights ? (weights->array() != 0).count() : x.rows();
  Vector<double> sum = Vector<double>::Zero(x.cols() + y.cols()), first = sum, row = sum;
  double total = 0;
  for (Index i = 0, seen = 0; i < x.rows(); ++i) {
    const double weight = weights ? (*weights)[i] : 1;
    if (weight == 0 || seen++ % ceil_div(used, kSample)) continue;
    row << x.row(i).transpose().template cast<double>(), y.row(i).transpose();
    // Going through the first row makes a constant column exactly zero.
    if (total == 0) first = row;
    sum += weight * (row - first);
    total += weight;
  }
  return total > 0 ? first + sum / total : sum;
}

namespace detail {

/// A few hundred rows of Z, packed for BLAS.
class BlasChunk {
 public:
  static constexpr Index kRows = 384;

  BlasChunk(const Blas& blas, Index rows, Index width) : blas_(blas), packed_(rows, width) {}

  /// Fills rows [begin, end) of a chunk that starts at row `first` of Z.
  template <class Rows>
  void pack(const Rows& z, Index first, Index begin, Index end) {
    z.pack(first + begin, first + end, row_of(packed_, begin));
  }

  /// Adds one of `parts` equal areas of the triangle that the first `count` rows give.
  void add_to(MatrixView<double> gram, Index count, Index part, Index parts) const {
    const Index width = packed_.cols();
    const double area = 1 - std::pow(1 - double(gram.rows()) / double(width), 2);
    const auto edge = [&](Index i) {
      const double share = 1 - std::sqrt(1 - area * double(i) / double(parts));
      return i == parts ? gram.rows() : static_cast<Index>(double(width) * share);
    };
    const Index left = edge(part), right = edge(part + 1);
    const double* a = packed_.data();
    double* sum = row_of(gram, left);
    blas_.syrk(right - left, count, 1, a + left, width, 1, sum + left, width);
    blas_.gemm('N', 'T', width - right, right - left, count, 1.0, a + right, width, a + left, width,
               1.0, sum + right, width);
  }

 private:
  const Blas& blas_;
  Matrix<double> packed_;
};

/// The same on our own kernel, which packs once where BLAS packs again.
class TiledChunk {
  using Panels = kernels::GramPanels;

 public:
  static constexpr Index kRows = 256;

  // The spare row keeps the panels out of each other's cache sets.
  TiledChunk(const Blas&, Index rows, Index width)
      : width_(width),
        stride_((rows + 1) * Panels::kWidth),
        packed_(round_up(ceil_div(width, Panels::kWidth), Panels::kAcross) * stride_) {}

  template <class Rows>
  void pack(const Rows& z, Index first, Index begin, Index end) {
    Buffer<double> row(round_up(width_, Panels::kWidth));
    for (Index k = begin; k < end; ++k) {
      z.pack(first + k, first + k + 1, row.data());
      double* to = packed_.data() + k * Panels::kWidth;
      for (Index j = 0; j < width_; j += Panels::kWidth, to += stride_) {
        simd::store(to, simd::load(row.data() + j));
      }
    }
  }

  void add_to(MatrixView<double> gram, Index count, Index part, Index parts) const {
    kernels::add_gram_tiles({packed_.data(), stride_, count, width_, gram.rows()}, part, parts,
                            gram.data());
  }

 private:
  Index width_, stride_;
  Buffer<double> packed_;
};

// OpenBLAS runs its AVX2 kernels, at half the speed, on AVX-512 CPUs that it does not recognise.
using GramChunk = std::conditional_t<simd::kWidth<double> == 8, TiledChunk, BlasChunk>;

/// Each thread sums its own rows into its own matrix, and none waits for another.
template <class Rows>
void add_gram_by_rows(const Blas& blas, const Rows& z, MatrixView<double> gram, int parts,
                      Progress& progress) {
  std::vector<Matrix<double>> partial(parts - 1);
  parallel_for(parts, [&](Index part) {
    const Index begin = z.rows() * part / parts, end = z.rows() * (part + 1) / parts;
    if (part > 0) partial[part - 1].setZero(gram.rows(), gram.cols());
    GramChunk chunk(blas, std::min(GramChunk::kRows, end - begin), z.width());
    for (Index first = begin; first < end; first += GramChunk::kRows) {
      const Index count = std::min(GramChunk::kRows, end - first);
      chunk.pack(z, first, 0, count);
      chunk.add_to(part > 0 ? view(partial[part - 1]) : gram, count, 0, 1);
      progress.advance(count);
    }
  });
  for (const auto& sum : partial) gram += sum;
}

/// The threads share each chunk and divide the one triangle, so memory does not grow with them.
template <class Rows>
void add_gram_by_areas(const Blas& blas, const Rows& z, MatrixView<double> gram, int parts,
                       Progress& progress) {
  GramChunk chunk(blas, std::min(GramChunk::kRows, z.rows()), z.width());
  for (Index first = 0; first < z.rows(); first += GramChunk::kRows) {
    const Index count = std::min(GramChunk::kRows, z.rows() - first);
    parallel_ranges(count, parts,
                    [&](Index begin, Index end) { chunk.pack(z, first, begin, end); });
    parallel_for(parts, [&](Index part) { chunk.add_to(gram, count, part, parts); });
    progress.advance(count);
  }
}

}  // namespace detail

/// Adds Z'Z to the upper triangle of `gram`, which may hold only the first rows. Without those of
/// the targets, the cost is linear in their number.
template <class Rows>
void add_gram(const Blas& blas, const Rows& z, MatrixView<double> gram, Progress& progress) {
  require(gram.rows() <= z.width() && gram.cols() == z.width(), "the Gram matrix has a wrong size");
  constexpr Index kPrivateValues = 1 << 19, kRowsPerThread = 256;
  const int parts = threads_for(double(z.rows()) * double(gram.size()) / 32);
  if ((parts - 1) * gram.size() <= kPrivateValues && z.rows() >= parts * kRowsPerThread) {
    detail::add_gram_by_rows(blas, z, gram, parts, progress);
  } else {
    detail::add_gram_by_areas(blas, z, gram, parts, progress);
  }
}

/// Writes the whole symmetric Gram matrix of the features about their `means`, from `add_gram`'s.
inline void centre_gram(ConstMatrixView<double> gram, ConstVectorView<double> means,
                        MatrixView<double> out) {
  constexpr Index kTile = 16;
  const Index n = out.rows();
  require(out.cols() == n && gram.rows() > n && gram.cols() > n && means.size() >= n,
          "the Gram matrix has a wrong size");
  for (Index left = 0; left < n; left += kTile) {
    for (Index i = 0; i < std::min(n, left + kTile); ++i) {
      for (Index j = std::max(i, left); j < std::min(n, left + kTile); ++j) {
        out(i, j) = out(j, i) = gram(i + 1, j + 1) - gram(0, i + 1) * means[j];
      }
    }
  }
}

}  // namespace echolift
