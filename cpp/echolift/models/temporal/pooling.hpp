// Reduces each sequence to one row as its features are made: their means, their last values, and
// the share of steps that each spends above some thresholds, as `even_out_shares` gives it.
#pragma once

#include "echolift/kernels/thresholds.hpp"
#include "echolift/models/temporal/drive.hpp"

namespace echolift {

/// The column of a pooled row at which each kind of value begins, or -1 to leave it out.
struct PooledColumns {
  Index means = -1, lasts = -1;
  Index shares = -1;  // kThresholds per feature

  PooledColumns after(Index n_features) const {
    const auto moved = [](Index begin, Index by) { return begin < 0 ? begin : begin + by; };
    return {moved(means, n_features), moved(lasts, n_features),
            moved(shares, kernels::kThresholds * n_features)};
  }
};

namespace detail {

/// Sums run in the thread's scratch, all lanes in one vector addition, and leave it only now and
/// then. They leave as double, so a long float32 sequence loses no digits.
template <class T>
class PooledRows final : public Sink<T> {
  static constexpr Index kStepsBetweenFlushes = 128;

 public:
  PooledRows(const Index* offsets, Index n, const T* thresholds, PooledColumns columns,
             MatrixView<double> out)
      : offsets_(offsets), n_(n), thresholds_(thresholds), at_(columns), out_(out) {
    this->scratch_size = 2 * n_ + 1;
    this->overwrites = false;
  }

  void take(const LaneStep<T>& step) const override {
    const Index size = n_ * step.lanes;
    if (at_.means >= 0) {
      VectorView<T>(step.scratch, size) += ConstVectorView<T>(step.features, size);
    }
    if (at_.shares >= 0) {
      kernels::count_above(step.features, thresholds_, n_, step.lanes, step.scratch + size);
    }
    // Looking at every lane would be a tenth of a small reservoir's step. A lane takes a new
    // sequence only just after a flush.
    T& quiet_steps = step.scratch[2 * size];
    if (quiet_steps-- > 0) return;
    Index soonest = kStepsBetweenFlushes;
    for (int lane = 0; lane < step.lanes; ++lane) {
      if (step.rows[lane] < 0) continue;
      const Index* bounds = offsets_ + step.sequences[lane];
      const Index left = bounds[1] - 1 - step.rows[lane];
      if (left % kStepsBetweenFlushes == 0) flush(step, lane, left == 0, bounds[1] - bounds[0]);
      soonest = std::min(soonest, left % kStepsBetweenFlushes);
    }
    quiet_steps = T(soonest - 1);
  }

 private:
  void flush(const LaneStep<T>& step, int lane, bool last, Index length) const {
    constexpr int kEach = kernels::kThresholds;
    double* row = const_cast<double*>(row_of(out_, step.sequences[lane]));
    const double weight = 1 / double(length);
    const Index lanes = step.lanes;
    T *sums = step.scratch + lane, *counters = sums + n_ * lanes;
    for (Index j = 0; at_.means >= 0 && j < n_; ++j) {
      row[at_.means + j] += weight * std::exchange(sums[j * lanes], T(0));
    }
    for (Index j = 0; at_.lasts >= 0 && last && j < n_; ++j) {
      row[at_.lasts + j] = step.features[j * lanes + lane];
    }
    if (at_.shares < 0) return;
    double* counts = row + at_.shares;
    for (Index j = 0; j < n_; ++j) kernels::take_counts(counters + j * lanes, counts + j * kEach);
    if (!last) return;
    kernels::even_out_shares(counts, n_ * kEach, length);
    // A count alone would hide a state that has overflowed.
    T spoiled = 0;
    for (Index j = 0; j < n_; ++j) spoiled += 0 * step.features[j * lanes + lane];
    counts[0] += spoiled;
  }

  const Index* offsets_;
  Index n_;
  const T* thresholds_;
  PooledColumns at_;
  MatrixView<double> out_;
};

}  // namespace detail

/// Pools the features of `members`, side by side, into the zeros of `out`. Each runs through all
/// the sequences by itself, which keeps a small one in the fastest cache.
template <class T>
void pool_sequences(const std::vector<const Dynamics<T>*>& members, const Batch<T>& batch,
                    ConstMatrixView<T> thresholds, PooledColumns columns, MatrixView<double> out,
                    Progress& progress) {
  std::vector<Index> before(1, 0);
  double work = 0;
  bool apart = size_of(members) >= 2 * max_threads();
  for (const Dynamics<T>* member : members) {
    before.push_back(before.back() + member->n_features);
    work += double(member->work) * double(batch.inputs.rows());
    apart &= !member->one_thread;
  }
  const auto [means, lasts, shares] = columns.after(before.back());
  require(out.rows() == batch.n_sequences() && std::max({means, lasts, shares}) <= out.cols(),
          "the output needs one row per sequence, and room for the pooled values");
  require(shares < 0 ||
              (thresholds.rows() == before.back() && thresholds.cols() == kernels::kThresholds),
          "each feature needs four thresholds");
  std::atomic<Index> next{0};
  parallel_for({apart ? threads_for(work) : 1, work}, [&](Index) {
    for (Index i = next++; i < size_of(members); i = next++) {
      const Index size = members[i]->state_size;
      const Batch<T> own{
          batch.inputs, batch.offsets, {nullptr, 0, size}, {nullptr, 0, size}, batch.noise};
      const detail::PooledRows<T> sink(batch.offsets.data(), members[i]->n_features,
                                       columns.shares < 0 ? nullptr : row_of(thresholds, before[i]),
                                       columns.after(before[i]), out);
      drive(*members[i], own, sink, progress, apart);
    }
  });
}

}  // namespace echolift
