// Fitting and scoring one readout per delay, for the memory capacity. The targets are read straight
// from the signal, and stay out of the QR, whose cost would grow with the square of their number.
#pragma once

#include "echolift/core/progress.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/kernels/householder.hpp"
#include "echolift/kernels/layer_product.hpp"

namespace echolift {

/// Readouts see [1, (features - shift) * scale]. A row's targets are the rows of the signal before
/// it, the oldest first, so the signal starts as many rows earlier as there are delays.
struct RecallRows {
  ConstMatrixView<double> features;
  ConstVectorView<double> shift, scale;
  ConstMatrixView<double> signal;

  Index width() const { return features.cols() + 1; }
  Index n_targets() const { return (signal.rows() - features.rows()) * signal.cols(); }

  /// Calls body(tile, count, targets) for one part's rows, in tiles as `fold_tile` takes them.
  template <class Body>
  void for_each_tile(Index part, Index parts, Progress& progress, Body&& body) const {
    using kernels::kFoldRows, kernels::kFoldStride;
    require(shift.size() == features.cols() && scale.size() == features.cols() && n_targets() > 0,
            "the scaling or the signal does not suit the features");
    [[maybe_unused]] const simd::FlushSubnormals flush;
    Buffer<double> tile(width() * kFoldStride);
    const Index last = features.rows() * (part + 1) / parts;
    for (Index row = features.rows() * part / parts; row < last; row += kFoldRows) {
      const Index count = std::min<Index>(kFoldRows, last - row);
      if (count < kFoldRows) std::fill(tile.begin(), tile.end(), 0.0);
      std::fill_n(tile.begin(), count, 1.0);
      for (Index j = 0; j < features.cols(); ++j) {
        VectorView<double>(tile.data() + (j + 1) * kFoldStride, count).array() =
            (features.col(j).segment(row, count).array() - shift[j]) * scale[j];
      }
      body(tile.data(), count, neural::Strided{row_of(signal, row), signal.cols(), 1});
      progress.advance(count);
    }
  }
};

/// Adds the rows to triangular factors and to the products of features and targets. Both hold one
/// matrix per thread, stacked.
inline void learn_recall(const RecallRows& rows, MatrixView<double> factors,
                         MatrixView<double> products, Progress& progress) {
  const Index width = rows.width(), n_targets = rows.n_targets(), parts = factors.rows() / width;
  require(parts > 0 && factors.rows() == parts * width && factors.cols() == width &&
              products.rows() == factors.rows() && products.cols() == n_targets,
          "the factors or the products have a wrong shape");
  parallel_for(parts, [&](Index part) {
    rows.for_each_tile(part, parts, progress, [&](double* tile, Index count, neural::Strided y) {
      neural::product(width, n_targets, count, {tile, kernels::kFoldStride, 1}, y,
                      row_of(products, part * width), n_targets, true);
      kernels::fold_tile(row_of(factors, part * width), width, tile);
    });
  });
}

/// With g the readouts' guesses and y the targets, adds g, y, g g, y y and g y to the rows of
/// `sums`.
inline void score_recall(const RecallRows& rows, ConstMatrixView<double> readouts,
                         MatrixView<double> sums, Progress& progress) {
  const Index n = rows.n_targets();
  require(readouts.rows() == rows.width() && readouts.cols() == n && sums.rows() == 5 &&
              sums.cols() == n,
          "the readouts or the sums have a wrong shape");
  const double n_rows = double(rows.features.rows());
  const Index parts =
      parts_for(n_rows * double(readouts.size()), n_rows / (4 * kernels::kFoldRows));
  std::vector<Matrix<double>> partial(parts, Matrix<double>::Zero(5, n));
  parallel_for(parts, [&](Index part) {
    Matrix<double> guesses(kernels::kFoldRows, n);
    auto totals = partial[part].array();
    rows.for_each_tile(part, parts, progress, [&](double* tile, Index count, neural::Strided past) {
      neural::product(count, n, rows.width(), {tile, 1, kernels::kFoldStride},
                      {readouts.data(), n, 1}, guesses.data(), n, false);
      for (Index t = 0; t < count; ++t) {
        const auto g = guesses.row(t).array();
        const Eigen::Map<const Eigen::Array<double, 1, Eigen::Dynamic>> y(past.from(t, 0).data, n);
        totals.row(0) += g;
        totals.row(1) += y;
        totals.row(2) += g * g;
        totals.row(3) += y * y;
        totals.row(4) += g * y;
      }
    });
  });
  for (const Matrix<double>& part : partial) sums += part;
}

}  // namespace echolift
