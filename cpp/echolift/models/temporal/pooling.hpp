// Reduces each sequence to the sum of its features and its last features, as they are made.
#pragma once

#include "echolift/models/temporal/drive.hpp"

namespace echolift {

namespace detail {

/// Sums run in the thread's scratch, all lanes in one vector addition, and leave it only now and
/// then. They leave as double, so a long float32 sequence loses no digits.
template <class T>
class PooledRows final : public Sink<T> {
  static constexpr Index kStepsBetweenFlushes = 128;

 public:
  PooledRows(const Index* offsets, MatrixView<double> sums, MatrixView<double> lasts)
      : offsets_(offsets), n_(sums.cols()), sums_(sums.data()), lasts_(lasts.data()) {
    this->scratch_size = n_;
    this->overwrites = false;
  }

  void take(const LaneStep<T>& step) const override {
    const Index size = n_ * step.lanes;
    VectorView<T>(step.scratch, size) += ConstVectorView<T>(step.features, size);
    for (int lane = 0; lane < step.lanes; ++lane) {
      if (step.rows[lane] < 0) continue;
      const Index sequence = step.sequences[lane], next = step.rows[lane] + 1;
      const bool ends = next == offsets_[sequence + 1];
      if (!ends && (next - offsets_[sequence]) % kStepsBetweenFlushes != 0) continue;
      double *sum = sums_ + sequence * n_, *last = lasts_ + sequence * n_;
      for (Index j = 0, at = lane; j < n_; ++j, at += step.lanes) {
        sum[j] += step.scratch[at];
        step.scratch[at] = 0;
        last[j] = step.features[at];
      }
    }
  }

 private:
  const Index* offsets_;
  Index n_;
  double *sums_, *lasts_;
};

}  // namespace detail

/// Adds each sequence's features to its row of `sums`, and writes its last ones to `lasts`.
template <class T>
void pool_sequences(const Dynamics<T>& dynamics, const Batch<T>& batch, MatrixView<double> sums,
                    MatrixView<double> lasts, Progress& progress) {
  require(sums.rows() == batch.n_sequences() && sums.cols() == dynamics.n_features &&
              lasts.rows() == sums.rows() && lasts.cols() == sums.cols(),
          "the outputs need one row per sequence and one column per feature");
  drive(dynamics, batch, detail::PooledRows<T>(batch.offsets.data(), sums, lasts), progress);
}

}  // namespace echolift
