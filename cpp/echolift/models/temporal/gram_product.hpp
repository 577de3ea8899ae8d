// Z'Z times a few vectors, without Z'Z: the inner step of conjugate gradients. Z is as in gram.hpp.
#pragma once

#include "echolift/models/readouts/gram.hpp"
#include "echolift/models/temporal/sinks.hpp"

namespace echolift {

/// A sum for each thread, added in a fixed order at the end. Vectors and results are rows.
class GramProduct {
 public:
  GramProduct(ConstMatrixView<double> vectors, ConstVectorView<double> shift)
      : vectors_(vectors),
        shift_(shift),
        sums_(max_threads(), Matrix<double>::Zero(vectors.rows() + 1, vectors.cols())) {
    require(vectors.cols() == 1 + shift.size(), "the vectors need one value per column of Z");
  }

  template <class T>
  void add_rows(Index part, const DesignRows<T>& z, Index begin, Index end) {
    Matrix<double>& sum = sums_[part];
    auto row = sum.row(vectors_.rows());  // spare, and in cache
    for (Index i = begin; i < end; ++i) {
      z.pack(i, i + 1, row.data());
      for (Index m = 0; m < vectors_.rows(); ++m) sum.row(m) += row.dot(vectors_.row(m)) * row;
    }
  }

  void add_to(MatrixView<double> out) const {
    require(out.rows() == vectors_.rows() && out.cols() == vectors_.cols(),
            "the product has the shape of the vectors");
    for (const auto& sum : sums_) out += sum.topRows(out.rows());
  }

  ConstVectorView<double> shift() const { return shift_; }

 private:
  ConstMatrixView<double> vectors_;
  ConstVectorView<double> shift_;
  std::vector<Matrix<double>> sums_;
};

/// Feeds each step's features to a product while they are still in cache.
template <class T>
class GramProductSink final : public Sink<T> {
 public:
  /// Rows of zero weight are skipped, whatever their targets.
  GramProductSink(FeatureLayout layout, ConstMatrixView<double> targets,
                  ConstVectorView<double> weights, GramProduct& product)
      : layout_(layout), targets_(targets), weights_(weights), product_(product) {
    require(weights.size() == targets.rows() &&
                product.shift().size() == layout.width() + targets.cols(),
            "the targets, weights and shift do not match");
    this->overwrites = false;
    this->scratch_size = stride();
  }

  void take(const LaneStep<T>& step) const override {
    T* rows[simd::kLine<T>] = {};
    for (int lane = 0; lane < step.lanes; ++lane) {
      const bool counts = step.rows[lane] >= 0 && weights_[step.rows[lane]] > 0;
      rows[lane] = counts ? step.scratch + lane * stride() : nullptr;
    }
    layout_.write_rows(step, rows);
    for (int lane = 0; lane < step.lanes; ++lane) {
      if (!rows[lane]) continue;
      const Index row = step.rows[lane];
      const DesignRows<T> z({rows[lane], 1, layout_.width()},
                            {row_of(targets_, row), 1, targets_.cols()},
                            ConstVectorView<double>(weights_.data() + row, 1), product_.shift());
      product_.add_rows(step.part, z, 0, 1);
    }
  }

 private:
  Index stride() const { return round_up(layout_.width(), simd::kLine<T>); }

  FeatureLayout layout_;
  ConstMatrixView<double> targets_;
  ConstVectorView<double> weights_;
  GramProduct& product_;
};

}  // namespace echolift
