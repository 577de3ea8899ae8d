// Z'Z times a few vectors, without Z'Z: the inner step of conjugate gradients. Z is as in gram.hpp.
#pragma once

#include "echolift/models/readouts/gram.hpp"
#include "echolift/models/temporal/sinks.hpp"

namespace echolift {

/// A sum for each part of the work, added in a fixed order at the end. Vectors and results are
/// rows.
class GramProduct {
 public:
  GramProduct(ConstMatrixView<double> vectors, ConstVectorView<double> shift)
      : vectors_(vectors), shift_(shift), sums_(kMostParts) {
    require(vectors.cols() == 1 + shift.size(), "the vectors need one value per column of Z");
  }

  template <class T>
  void add_rows(Index part, const DesignRows<T>& z, Index begin, Index end) {
    Matrix<double>& sum = sums_of(part);
    auto row = sum.row(vectors_.rows());  // spare, and in cache
    for (Index i = begin; i < end; ++i) {
      z.pack(i, i + 1, row.data());
      for (Index m = 0; m < vectors_.rows(); ++m) sum.row(m) += row.dot(vectors_.row(m)) * row;
    }
  }

  void add_to(MatrixView<double> out) const {
    require(out.rows() == vectors_.rows() && out.cols() == vectors_.cols(),
            "the product has the shape of the vectors");
    for (const auto& sum : sums_) {
      if (sum.size()) out += sum.topRows(out.rows());
    }
  }

  ConstVectorView<double> shift() const { return shift_; }
  ConstMatrixView<double> vectors() const { return vectors_; }
  Matrix<double>& sums_of(Index part) {
    if (!sums_[part].size()) sums_[part].setZero(vectors_.rows() + 1, vectors_.cols());
    return sums_[part];
  }

 private:
  ConstMatrixView<double> vectors_;
  ConstVectorView<double> shift_;
  std::vector<Matrix<double>> sums_;
};

/// Feeds each step's features to a product while they are still in cache. Lanes stay lanes: each
/// has its own sums in the scratch, which join the product's in double now and then.
template <class T>
class GramProductSink final : public Sink<T> {
  static constexpr int kLanes = simd::kLine<T>;
  static constexpr int kStepsBetweenFlushes = sizeof(T) == 8 ? 1024 : 64;

 public:
  /// Rows of zero weight are skipped, whatever their targets.
  GramProductSink(FeatureLayout layout, ConstMatrixView<double> targets,
                  ConstVectorView<double> weights, GramProduct& product)
      : layout_(layout),
        targets_(targets),
        weights_(weights),
        product_(product),
        vectors_(product.vectors().cast<T>()),
        shift_(product.shift().cast<T>()) {
    require(weights.size() == targets.rows() && shift_.size() == layout.width() + targets.cols(),
            "the targets, weights and shift do not match");
    this->overwrites = false;
    // A line that counts the steps, the rest of a row of Z, and the sums.
    this->scratch_size = 1 + vectors_.cols() + vectors_.size();
  }

  void take(const LaneStep<T>& step) const override {
    if (step.lanes == 1) return take_row(step);
    const Index n = layout_.n_features, m = targets_.cols(), rest = shift_.size() - n;
    T *const others = step.scratch + kLanes, *sums = others + vectors_.cols() * kLanes;
    T* at = others;
    for (Index j = 0; layout_.squared && j < n * kLanes; ++j) {
      *at++ = step.features[j] * step.features[j];
    }
    at = std::copy_n(step.inputs, layout_.n_direct * kLanes, at);
    T weights[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      const Index row = step.rows[lane];
      weights[lane] = row < 0 ? 0 : T(weights_[row]);
      for (Index k = 0; k < m; ++k) at[k * kLanes + lane] = weights[lane] ? T(targets_(row, k)) : 0;
    }
    for (Index k = 0; k < vectors_.rows(); ++k, sums += vectors_.cols() * kLanes) {
      const T *v = row_of(vectors_, k), *shift = shift_.data();
      T dots[kLanes];
      std::fill_n(dots, kLanes, v[0]);
      kernels::add_shifted_products(v + 1, step.features, shift, n, dots);
      kernels::add_shifted_products(v + 1 + n, others, shift + n, rest, dots);
      for (int lane = 0; lane < kLanes; ++lane) sums[lane] += dots[lane] *= weights[lane];
      kernels::add_shifted_multiples(dots, step.features, shift, n, sums + kLanes);
      kernels::add_shifted_multiples(dots, others, shift + n, rest, sums + (1 + n) * kLanes);
    }
    if (++step.scratch[0] == kStepsBetweenFlushes) finish(kLanes, step.scratch, step.part);
  }

  void finish(int lanes, T* scratch, Index part) const override {
    if (lanes == 1) return;
    scratch[0] = 0;
    T* line = scratch + (1 + vectors_.cols()) * kLanes;
    double* total = product_.sums_of(part).data();
    for (Index j = 0; j < vectors_.size(); ++j, line += kLanes) {
      for (int p = 0; p < kLanes; p += simd::kWidth<T>) {
        total[j] += simd::predux(simd::load(line + p));
      }
      std::fill_n(line, kLanes, T(0));
    }
  }

 private:
  void take_row(const LaneStep<T>& step) const {
    const Index row = step.rows[0];
    if (!(weights_[row] > 0)) return;
    layout_.write_rows(step, &step.scratch);
    const DesignRows<T> z({step.scratch, 1, layout_.width()},
                          {row_of(targets_, row), 1, targets_.cols()},
                          ConstVectorView<double>(weights_.data() + row, 1), product_.shift());
    product_.add_rows(step.part, z, 0, 1);
  }

  FeatureLayout layout_;
  ConstMatrixView<double> targets_;
  ConstVectorView<double> weights_;
  GramProduct& product_;
  Matrix<T> vectors_;
  Vector<T> shift_;
};

}  // namespace echolift
