// The later rows of each series, on which a forecaster tests itself, and what such a test shows.
//
// `cuts` has, for each series, the row at which each fold begins and then the last fold's end.
#pragma once

#include "echolift/models/forecasting/panel/panel.hpp"

namespace echolift::panels {

inline constexpr Index kFolds = 3, kMostStretches = 21;

/// Returns cuts whose folds have equal shares of the known rows among each series' `latest`. None
/// begins within `earliest` rows of the first of those. Each fold is forecast by a model of the
/// rows before it.
inline Array<Index, 2> fold_cuts(const Panel& panel, Index earliest, std::optional<Index> latest) {
  constexpr double kFirstCut = 0.6;  // of the known rows lie before the first fold
  Array<Index, 2> cuts({panel.size(), kFolds + 1});
  std::vector<Index> known;
  for (Index k = 0; k < panel.size(); ++k) {
    const Index length = panel.length(k);
    known.clear();
    for (Index row = length - std::clamp<Index>(latest.value_or(length), 0, length); row < length;
         ++row) {
      if (panel.has_value(panel.first(k) + row)) known.push_back(row);
    }
    const Index count = size_of(known), end = count > 0 ? known.back() + 1 : length;
    Index n_early = 0;
    while (n_early < count && known[n_early] - known[0] < earliest) ++n_early;
    const double first = std::max(kFirstCut * double(count), double(n_early));
    const double fold_size = (double(count) - first) / kFolds;
    for (Index fold = 0; fold <= kFolds; ++fold) {
      const Index place = fold < kFolds ? Index(first + double(fold) * fold_size) : count;
      cuts(k, fold) = std::max<Index>(place < count ? known[place] : end, 1);
    }
  }
  return cuts;
}

/// Counts the folds that have begun by a row of a series. A row before the first has 0.
inline Index folds_begun_by(const Integers<2>& cuts, Index series, Index row) {
  Index count = 0;
  for (Index fold = 0; fold < kFolds; ++fold) count += row >= cuts(series, fold);
  return count;
}

inline Array<Index, 1> folds_begun(const Integers<2>& cuts, const Integers<1>& series,
                                   const Integers<1>& rows) {
  Array<Index, 1> counts(rows.shape());
  for (Index i = 0; i < rows.size(); ++i) counts(i) = folds_begun_by(cuts, series(i), rows(i));
  return counts;
}

/// Errors are related within a series for a horizon, and across the series at one time.
struct Group {
  Index series;
  Index stretch;  ///< of time

  Index number() const {
    require(series >= 0 && series < (Index{1} << 40) && stretch >= 0 && stretch < kMostStretches,
            "a row lies in no stretch of a series");
    return series * kMostStretches + stretch;
  }
};

/// Divides the held-out rows into stretches, each a horizon long if the folds are long enough.
class Stretches {
 public:
  Stretches(const Integers<2>& cuts, Index horizon) : cuts_(cuts) {
    require(horizon > 0 && cuts.size() > 0, "a holdout needs a horizon and a series");
    std::vector<double> lengths;
    for (Index k = 0; k < cuts.size(); ++k) lengths.push_back(double(length(k)));
    count_ = std::clamp(Index(median_of(lengths)) / horizon, kFolds, kMostStretches);
  }

  Group group_of(Index series, Index row) const {
    return {series, (row - cuts_(series, 0)) * count_ / length(series)};
  }

 private:
  Index length(Index k) const { return std::max<Index>(cuts_(k, kFolds) - cuts_(k, 0), 1); }

  Integers<2> cuts_;
  Index count_;
};

/// Numbers the groups of some held-out origins, which are sorted by series and row.
inline Array<Index, 1> group_numbers(const Integers<2>& cuts, const Integers<1>& series,
                                     const Integers<1>& rows, Index horizon) {
  const Stretches stretches(cuts, horizon);
  const auto group = [&](Index i) { return stretches.group_of(series(i), rows(i)).number(); };
  Array<Index, 1> numbers(rows.shape());
  for (Index i = 1; i < rows.size(); ++i) numbers(i) = numbers(i - 1) + (group(i) != group(i - 1));
  return numbers;
}

struct Estimate {
  double value, error;

  /// Shrinks a value whose size is usually about `usual`, but may be far more, towards zero.
  double shrunk(double usual) const {
    const double variance = square(usual) + std::max(square(value) - 4 * square(error), 0.0);
    return value * variance / (variance + square(error));
  }
};

/// The ratio of two sums, and its standard error. The error is clustered (Cameron and Miller 2015)
/// in whichever way makes it the larger.
class ClusteredRatio {
 public:
  void add(Group group, double above, double below) {
    const Index number = group.number();
    if (number >= size_of(groups_)) groups_.resize(2 * number + 1);
    groups_[number].add({above, below, 1});
  }

  Estimate estimate() const {
    Sums total;
    std::vector<Sums> stretches(kMostStretches);
    Index n_groups = 0;
    for (Index number = 0; number < size_of(groups_); ++number) {
      if (groups_[number].count == 0) continue;
      total.add(groups_[number]);
      stretches[number % kMostStretches].add(groups_[number]);
      ++n_groups;
    }
    if (!(total.below > 0)) return {0, kInfinity};
    const double variance = std::max(variance_of(groups_, total), variance_of(stretches, total));
    // An error that comes from few groups may itself be far too small.
    const double widening = student_95(std::max<Index>(n_groups - 1, 1)) / kNormal95;
    return {total.above / total.below, widening * std::sqrt(variance)};
  }

 private:
  struct Sums {
    double above = 0, below = 0;
    Index count = 0;

    void add(const Sums& other) {
      above += other.above;
      below += other.below;
      count += other.count;
    }
  };

  /// Leaving out each cluster in turn is not misled by one that outweighs the others.
  static double variance_of(const std::vector<Sums>& clusters, const Sums& total) {
    const double ratio = total.above / total.below;
    double variance = 0;
    for (const Sums& own : clusters) {
      if (own.count == 0) continue;
      const double share = own.below / total.below;
      if (share > 0.99) return kInfinity;
      variance += square((own.above - ratio * own.below) / total.below / (1 - share));
    }
    return variance;
  }

  std::vector<Sums> groups_;
};

}  // namespace echolift::panels
