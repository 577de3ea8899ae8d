// Lloyd's algorithm and its mini-batch form. Each step reads the rows once, a block at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "echolift/core/row_source.hpp"
#include "echolift/models/prototypes/kmeans.hpp"

namespace echolift {

using RowWeights = std::optional<ConstVectorView<double>>;

struct WeightedCenters {
  Matrix<double> centers;
  Vector<double> masses;
};

struct Clustering {
  Matrix<double> centers;
  Vector<Label> labels;
  double inertia;
  Vector<double> masses;
  Index steps;
};

/// The rows' nearest centres and the sums for each centre, kept up as the centres move.
class Assignment {
 public:
  Assignment(const RowSource& rows, RowWeights weights, ConstMatrixView<double> centers,
             Progress& progress)
      : rows_(rows),
        weights_(weights),
        progress_(progress),
        centers_(centers),
        labels_(Vector<Label>::Constant(rows.count(), -1)),
        upper_(Vector<double>::Zero(rows.count())),
        lower_(upper_) {
    require(centers.size() > 0, "at least one centre is needed");
    require(!weights || weights->size() == rows.count(), "one weight is needed per row");
    const Vector<double> still = Vector<double>::Zero(centers.rows());
    assign(LloydPass::whole, {const_view(still), const_view(still), const_view(still)});
  }

  const Matrix<double>& centers() const { return centers_; }
  const Matrix<double>& offsets() const { return offsets_; }
  const Vector<double>& masses() const { return masses_; }
  Index changed() const { return step_.changed; }
  bool knows_inertia() const { return pass_ == LloydPass::whole; }

  /// Assigns the rows to new centres, searching only where the nearest may have changed.
  void move_to(const Matrix<double>& centers, LloydPass pass) {
    // The gaps between centres cost as much as that many more rows, so few rows do without them.
    constexpr Index kRowsPerGap = 30;
    const Index k = centers.rows();
    const Matrix<double> moves = centers - centers_;
    const Vector<double> own = moves.rowwise().norm(), before = masses_;
    const Vector<double> others = longest_of_others(own);
    Vector<double> gaps = Vector<double>::Zero(k);
    if (rows_.count() > kRowsPerGap * k) {
      center_gaps(const_view(centers), {gaps.data(), k}, progress_);
    }
    centers_ = centers;
    if (pass == LloydPass::changes) offsets_ -= before.asDiagonal() * moves;
    assign(pass, {const_view(own), const_view(others), const_view(gaps)});
    // A sum that has lost most of its terms would be mostly their rounding errors.
    if (pass == LloydPass::changes && (masses_.array() <= before.array() / 2).any()) {
      const Index changed = step_.changed;
      move_to(centers, LloydPass::whole);
      step_.changed = changed;
    }
  }

  /// The mean variance of the columns, which the sums and the inertia give without another pass.
  double variance() const {
    const double total = masses_.sum();
    Index heaviest;
    masses_.maxCoeff(&heaviest);
    double between = 0;
    for (Index j = 0; j < centers_.cols(); ++j) {
      const auto spoke = [&](Index c) { return centers_(c, j) - centers_(heaviest, j); };
      double mean = 0;
      for (Index c = 0; c < centers_.rows(); ++c) {
        mean += masses_[c] / total * spoke(c) + offsets_(c, j) / total;
      }
      for (Index c = 0; c < centers_.rows(); ++c) {
        const double away = spoke(c) - mean;
        between += away * (masses_[c] / total * away + 2 * (offsets_(c, j) / total));
      }
    }
    return (step_.inertia / total + between) / double(centers_.cols());
  }

  /// The new centres and their masses, counting `earlier` mass at the old centres. A centre with no
  /// mass takes one of the rows that are farthest from their own centres.
  WeightedCenters means(ConstVectorView<double> earlier) const {
    require(earlier.size() == masses_.size(), "one mass is needed per centre");
    WeightedCenters next{centers_, masses_ + earlier};
    Matrix<double> offsets = offsets_;
    if ((next.masses.array() == 0).any()) fill_empty(next, offsets);
    for (Index c = 0; c < centers_.rows(); ++c) {
      if (next.masses[c] > 0) next.centers.row(c) += offsets.row(c) / next.masses[c];
    }
    return next;
  }

  /// Moves to `centers` as they will be stored, so that a later search gives the same labels.
  Clustering finish(Matrix<double> centers, bool single_precision, Index steps) && {
    if (single_precision) {
      const Matrix<float> rounded = centers.cast<float>();
      centers = rounded.cast<double>();
    }
    if (!knows_inertia() || centers != centers_) move_to(centers, LloydPass::whole);
    return {std::move(centers), std::move(labels_), step_.inertia, std::move(masses_), steps};
  }

 private:
  static Vector<double> longest_of_others(Vector<double> lengths) {
    Index longest;
    Vector<double> others = Vector<double>::Constant(lengths.size(), lengths.maxCoeff(&longest));
    lengths[longest] = 0;
    others[longest] = lengths.maxCoeff();
    return others;
  }

  double weight(Index row) const { return weights_ ? (*weights_)[row] : 1; }

  void assign(LloydPass pass, const LloydMoves& moves) {
    const Index k = centers_.rows();
    if (pass == LloydPass::whole) {
      offsets_.setZero(k, centers_.cols());
      masses_.setZero(k);
    }
    pass_ = pass;
    step_ = {};
    rows_.each_block(centers_.cols(), [&](Index first, auto X) {
      const Index n = X.rows();
      RowWeights weights;
      if (weights_) weights.emplace(weights_->data() + first, n);
      const LloydBounds bounds{
          {labels_.data() + first, n}, {upper_.data() + first, n}, {lower_.data() + first, n}};
      const LloydStep part = lloyd_assign(pass, X, weights, const_view(centers_), bounds, moves,
                                          {view(offsets_), {masses_.data(), k}}, progress_);
      step_.inertia += part.inertia;
      step_.changed += part.changed;
    });
    require(std::isfinite(step_.inertia),
            "X is too large: its squared distances overflow float64; scale it down");
  }

  /// At most `count` rows of positive weight that are farthest from any centre, in their order.
  std::vector<Index> farthest_rows(Index count) const {
    Vector<double> squared(rows_.count());
    Vector<Label> labels(rows_.count());
    rows_.each_block(centers_.cols(), [&](Index first, auto X) {
      nearest_centers(X, const_view(centers_), {labels.data() + first, X.rows()},
                      {squared.data() + first, X.rows()}, progress_);
    });
    require(squared.allFinite(),
            "X is too large: its squared distances overflow float64; scale it down");
    std::vector<Index> far;
    for (Index i = 0; i < rows_.count(); ++i) {
      if (squared[i] > 0 && weight(i) != 0) far.push_back(i);
    }
    if (count < size_of(far)) {
      std::nth_element(far.begin(), far.begin() + count, far.end(), [&](Index a, Index b) {
        return squared[a] != squared[b] ? squared[a] > squared[b] : a < b;
      });
      far.resize(count);
      std::sort(far.begin(), far.end());
    }
    return far;
  }

  void fill_empty(WeightedCenters& next, Matrix<double>& offsets) const {
    std::vector<Index> empty;
    for (Index c = 0; c < centers_.rows(); ++c) {
      if (next.masses[c] == 0) empty.push_back(c);
    }
    const std::vector<Index> far = farthest_rows(size_of(empty));
    Index taken = 0;
    rows_.each_block(centers_.cols(), [&](Index first, auto X) {
      for (; taken < size_of(far) && far[taken] < first + X.rows(); ++taken) {
        next.centers.row(empty[taken]) = X.row(far[taken] - first).template cast<double>();
      }
    });
    for (Index i = 0; i < size_of(far); ++i) {
      const Label donor = labels_[far[i]];
      offsets.row(donor) -= weight(far[i]) * (next.centers.row(empty[i]) - centers_.row(donor));
      next.masses[donor] -= weight(far[i]);
    }
    for (Index c = 0; c < centers_.rows(); ++c) {
      // A donor that gave all it had is left with rounding error alone.
      if (next.masses[c] < 1e-9 * masses_[c]) next.masses[c] = 0;
    }
    for (Index i = 0; i < size_of(far); ++i) next.masses[empty[i]] = weight(far[i]);
  }

  const RowSource& rows_;
  RowWeights weights_;
  Progress& progress_;
  Matrix<double> centers_, offsets_;
  Vector<Label> labels_;
  Vector<double> upper_, lower_, masses_;
  LloydPass pass_ = LloydPass::whole;
  LloydStep step_;
};

/// Iterates until no label changes, or the squared moves sum to `tol` column variances. `progress`
/// counts steps.
inline Clustering lloyd(const RowSource& rows, RowWeights weights, ConstMatrixView<double> start,
                        Index max_steps, double tol, bool single_precision, Progress& progress) {
  // Once fewer than this share of the rows change in a step, it pays to correct the sums.
  constexpr double kFewChanges = 0.05;
  Progress within_step([&](Index) { progress.advance(0); });
  Assignment state(rows, weights, start, within_step);
  const Vector<double> no_mass = Vector<double>::Zero(start.rows());
  double variance = 0;
  for (Index step = 1;; ++step) {
    const bool full = (state.masses().array() != 0).all();
    if (full && state.changed() == 0) {
      return std::move(state).finish(state.centers(), single_precision, step);
    }
    const Matrix<double> centers = state.means(const_view(no_mass)).centers;
    if (tol > 0 && state.knows_inertia()) variance = state.variance();
    const double moved = (centers - state.centers()).squaredNorm();
    if (step >= max_steps || moved <= (full ? tol * variance : 0)) {
      return std::move(state).finish(centers, single_precision, step);
    }
    const bool few = full && double(state.changed()) <= kFewChanges * double(rows.count());
    state.move_to(centers, few ? LloydPass::changes : LloydPass::whole);
    progress.advance(1);
  }
}

/// Moves each centre to the mean of its new rows and of the `masses` that it has taken before.
inline WeightedCenters running_means(const RowSource& rows, RowWeights weights,
                                     ConstMatrixView<double> centers,
                                     ConstVectorView<double> masses, Progress& progress) {
  return Assignment(rows, weights, centers, progress).means(masses);
}

/// The same, with the rows' labels and inertia at the new centres.
inline Clustering mini_batch_step(const RowSource& rows, RowWeights weights,
                                  ConstMatrixView<double> centers, ConstVectorView<double> masses,
                                  bool single_precision, Progress& progress) {
  Assignment state(rows, weights, centers, progress);
  const WeightedCenters next = state.means(masses);
  Clustering result = std::move(state).finish(next.centers, single_precision, 1);
  result.masses = next.masses;
  return result;
}

}  // namespace echolift
