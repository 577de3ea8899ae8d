// The sufficient statistics of least squares, from rows Z = sqrt(w) [1, x - shift, y - shift].
#pragma once

#include <cmath>
#include <optional>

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
    for (Index i = begin; i < end; ++i, out += width()) pack_row(i, 0, out);
  }

  /// Writes row `i` of Z from column `left` on.
  void pack_row(Index i, Index left, double* __restrict out) const {
    const double scale = weights_ ? std::sqrt(weights_[i]) : 1.0, *shift = shift_.data();
    const Index n = x_.cols();
    const T* x = row_of(x_, i);
    if (!left) *out++ = scale;
    for (Index j = std::max<Index>(left - 1, 0); j < n; ++j) *out++ = scale * (x[j] - shift[j]);
    for (Index k = std::max<Index>(left - 1 - n, 0); k < y_.cols(); ++k) {
      *out++ = scale * (y_(i, k) - shift[n + k]);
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
  PackedRows(const double* data, Index rows, Index width, Index stride)
      : data_(data), rows_(rows), width_(width), stride_(stride) {}
  explicit PackedRows(ConstMatrixView<double> z)
      : PackedRows(z.data(), z.rows(), z.cols(), z.cols()) {}

  Index rows() const { return rows_; }
  Index width() const { return width_; }
  void pack_row(Index i, Index left, double* out) const {
    std::copy_n(data_ + i * stride_ + left, width_ - left, out);
  }

 private:
  const double* data_;
  Index rows_, width_, stride_;
};

/// The columns of a matrix as rows, so that their Gram matrix holds the products of its rows.
class TransposedRows {
 public:
  TransposedRows(const double* data, Index rows, Index columns, Index stride)
      : data_(data), rows_(columns), width_(rows), stride_(stride) {}

  Index rows() const { return rows_; }
  Index width() const { return width_; }
  void pack_row(Index i, Index left, double* out) const {
    for (Index j = left; j < width_; ++j) *out++ = data_[j * stride_ + i];
  }

 private:
  const double* data_;
  Index rows_, width_, stride_;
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

/// Adds `sign` times the products of Z's columns from `left` on. `gram` begins at that column.
template <class Rows>
void add_corner(const Rows& z, Index left, double sign, kernels::UpperRows gram,
                Progress& progress) {
  constexpr Index kChunk = 256, kWidth = kernels::GramPanels::kWidth;
  // The spare row keeps the panels out of each other's cache sets.
  const Index width = z.width() - left, stride = (std::min(kChunk, z.rows()) + 1) * kWidth;
  const Scratch<double> packed(ceil_div(width, kWidth) * stride);
  Buffer<double> row(round_up(width, kWidth));
  for (Index first = 0; first < z.rows(); first += kChunk) {
    const Index count = std::min(kChunk, z.rows() - first);
    for (Index k = 0; k < count; ++k) {
      z.pack_row(first + k, left, row.data());
      for (Index j = 0, at = k * kWidth; j < width; j += kWidth, at += stride) {
        std::memcpy(packed.data() + at, row.data() + j, kWidth * sizeof(double));
      }
    }
    kernels::add_gram_tiles({packed.data(), stride, count, width}, sign, gram);
    progress.advance(left ? 0 : count);
  }
}

/// The threads take equal areas of the triangle, and each packs the columns that it needs. So none
/// waits for another, and their number changes no sum.
template <class Rows>
void add_products(const Rows& z, double sign, kernels::UpperRows gram, Progress& progress) {
  constexpr Index kWidth = kernels::GramPanels::kWidth;
  if (!gram.height) return;
  constexpr Index kLeastRows = 48;  // of a part, below which it would do little but pack
  const double width = double(z.width()), height = double(gram.height);
  const double area = height * (width - height / 2);
  const double work = double(z.rows()) * area / 80;
  const Index parts = std::min<Index>(threads_for(work), ceil_div(gram.height, kLeastRows));
  const auto edge = [&](Index i) {
    const double rows = width - std::sqrt(width * width - 2 * area * double(i) / double(parts));
    return i == parts ? gram.height : Index(rows) / kWidth * kWidth;
  };
  parallel_for({parts, work}, [&](Index part) {
    const Index top = edge(part), rows = edge(part + 1) - top;
    add_corner(z, top, sign, {gram.data + top * (gram.stride + 1), gram.stride, rows}, progress);
  });
}

}  // namespace detail

/// Adds Z'Z to the upper triangle of `gram`, which may hold only the first rows. Without those of
/// the targets, the cost is linear in their number.
template <class Rows>
void add_gram(const Rows& z, MatrixView<double> gram, Progress& progress) {
  require(gram.rows() <= z.width() && gram.cols() == z.width(), "the Gram matrix has a wrong size");
  detail::add_products(z, 1, {gram.data(), gram.cols(), gram.rows()}, progress);
}

}  // namespace echolift
