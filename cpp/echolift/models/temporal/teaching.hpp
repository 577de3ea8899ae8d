// Which rows of some sequences teach a readout, and what a teacher feeds back at each.
#pragma once

#include <cmath>
#include <optional>

#include "echolift/models/readouts/training_block.hpp"

namespace echolift {

/// The targets of sequences that lie end to end. A target may be NaN.
class StepTargets {
 public:
  StepTargets(ConstMatrixView<double> values, ConstVectorView<Index> offsets)
      : values_(values), offsets_(offsets) {
    const Index count = offsets.size() - 1;
    require(count > 0 && offsets[0] == 0 && offsets[count] == values.rows() &&
                (offsets.tail(count).array() > offsets.head(count).array()).all(),
            "the offsets must cut the rows into sequences that are not empty");
  }

  /// Marks the rows that are past the washout, and have all their targets and a weight. The first
  /// sequence has taken `first_step` steps before. Returns their number.
  Index mark(Index first_step, Index washout, std::optional<ConstVectorView<double>> weights,
             VectorView<bool> teaches) const {
    require(teaches.size() == values_.rows() && (!weights || weights->size() == values_.rows()),
            "each row needs a mark and a weight");
    Index count = 0;
    for (Index s = 0; s + 1 < offsets_.size(); ++s) {
      for (Index i = offsets_[s]; i < offsets_[s + 1]; ++i) {
        teaches[i] = i - offsets_[s] + (s ? 0 : first_step) >= washout &&
                     !values_.row(i).hasNaN() && (!weights || (*weights)[i] > 0);
        count += teaches[i];
      }
    }
    return count;
  }

  /// Writes the latest known target before each row to `fed`, unless that is empty. `latest` goes
  /// from the one before the first row to the one after the last. Later sequences start from
  /// `rest`.
  void hold_last(ConstVectorView<double> rest, VectorView<double> latest,
                 MatrixView<double> fed) const {
    const Index m = values_.cols();
    require(rest.size() == m && latest.size() == m && fed.cols() == m &&
                (!fed.rows() || fed.rows() == values_.rows()),
            "what is fed back must match the targets");
    for (Index s = 0; s + 1 < offsets_.size(); ++s) {
      if (s) latest = rest;
      for (Index i = offsets_[s]; i < offsets_[s + 1]; ++i) {
        for (Index k = 0; k < m; ++k) {
          if (fed.rows()) fed(i, k) = latest[k];
          if (!std::isnan(values_(i, k))) latest[k] = values_(i, k);
        }
      }
    }
  }

 private:
  ConstMatrixView<double> values_;
  ConstVectorView<Index> offsets_;
};

/// Hands `take` the rows that teach, as one block. It may move them to the front of `features`.
template <class T>
void take_marked(ConstVectorView<bool> teaches, MatrixView<T> features,
                 ConstMatrixView<double> targets, std::optional<ConstVectorView<double>> weights,
                 const TakeBlock& take) {
  const Index n = features.rows(), count = teaches.count();
  const TrainingBlock all{ConstMatrixView<T>(features.data(), n, features.cols()), targets,
                          weights};
  all.check();
  require(teaches.size() == n, "each row needs a mark");
  if (!count) return;
  if (teaches.tail(count).all()) return take(all.rows(n - count, count));
  Matrix<double> kept(count, targets.cols());
  Vector<double> shares(count);
  for (Index i = 0, at = 0; i < n; ++i) {
    if (!teaches[i]) continue;
    features.row(at) = features.row(i), kept.row(at) = targets.row(i);
    shares[at++] = weights ? (*weights)[i] : 1;
  }
  take({all.rows(0, count).features, const_view(kept),
        weights ? std::optional(const_view(shares)) : std::nullopt});
}

}  // namespace echolift
