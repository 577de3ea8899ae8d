// One pass over training rows. If they are time, they are also summed up in parts, so that whole
// blocks of it can be held out.
#pragma once

#include <array>
#include <limits>
#include <optional>

#include "echolift/models/readouts/statistics.hpp"

namespace echolift {

/// The block of time that a row lies in. Rows are numbered from 0 in the order of their arrival.
///
/// Part 0 is the first rows, which may hold a start from rest. No other rows could predict that, so
/// they are never held out. The later blocks go to parts 1 and 2 in turn, and each ends half as
/// late again as it starts, so that blocks are long at every length of the series.
struct TimeBlock {
  static constexpr Index kFirstRows = 32;

  explicit TimeBlock(Index row) {
    require(row >= 0 && row < std::numeric_limits<Index>::max() / 2, "the row is out of range");
    for (; end <= row; end += end / 2) part = 1 + part % 2;
  }

  int part = 0;
  Index end = kFirstRows;
};

/// Calls visit(part, first, count) for each stretch of `n` rows, from number `row` on, that lies in
/// one block of time.
template <class Visit>
void for_each_stretch(Index row, Index n, Visit visit) {
  for (Index done = 0; done < n;) {
    const TimeBlock block(row + done);
    const Index end = std::min(block.end - row, n);
    visit(block.part, done, end - done);
    done = end;
  }
}

/// A row's number alone decides its part, so it does not matter in what chunks the rows come.
struct TimeFolds {
  std::array<Statistics, 3> parts;
  Index next_row = 0;
  Matrix<double> ends;   ///< the first and the last row of targets, if there are any
  Vector<double> steps;  ///< each target's sum of squared changes from row to row

  /// Folds of no rows, whose first row will have the number `row`.
  static TimeFolds after(const Statistics& empty, Index row) {
    const Index m = empty.n_targets();
    return {{empty, empty, empty}, row, Matrix<double>(0, m), Vector<double>::Zero(m)};
  }

  /// Whether there are too few rows to hold any out.
  bool is_short() const {
    constexpr Index kLeastRows = 16;
    return std::min(parts[1].n_rows, parts[2].n_rows) < kLeastRows;
  }

  /// Brings `ends` and `steps` up to date with some more rows of targets.
  void follow(ConstMatrixView<double> targets) {
    require(targets.cols() == steps.size(), "the rows differ in their targets");
    if (!targets.rows()) return;
    if (!ends.rows()) ends = targets.row(0).replicate(2, 1);
    const double* before = row_of(ends, 1);
    for (Index i = 0; i < targets.rows(); before = row_of(targets, i++)) {
      for (Index t = 0; t < steps.size(); ++t) steps[t] += std::pow(targets(i, t) - before[t], 2);
    }
    ends.row(1) = targets.bottomRows(1);
  }
};

/// The folds of some rows and of those that come just after them.
inline TimeFolds merged(TimeFolds folds, const TimeFolds& later, const SumsRule& rule,
                        Progress& progress) {
  require(folds.steps.size() == later.steps.size(), "the folds differ in their targets");
  for (int k = 0; k < 3; ++k)
    folds.parts[k] = merged(folds.parts[k], later.parts[k], rule, progress);
  folds.next_row = later.next_row;
  folds.steps += later.steps;
  if (later.ends.rows()) {
    folds.follow({later.ends.data(), 1, later.ends.cols()});
    folds.ends.row(1) = later.ends.row(1);
  }
  return folds;
}

/// What a ridge readout keeps of its rows.
struct Gathered {
  Statistics statistics;
  std::optional<TimeFolds> folds;  ///< the same rows, if alpha is chosen on held-out blocks of time
};

inline Gathered merged(const Gathered& one, const Gathered& later, const SumsRule& rule,
                       Progress& progress) {
  Gathered both{merged(one.statistics, later.statistics, rule, progress), std::nullopt};
  if (one.folds && later.folds) both.folds = merged(*one.folds, *later.folds, rule, progress);
  return both;
}

namespace detail {

/// The folds of the blocks alone. They share the shift of the `known` rows.
inline TimeFolds following(const Statistics& known, Index row, const ReadBlocks& read, Index n_rows,
                           const SumsRule& rule, Progress& progress) {
  Statistics empty = Statistics::empty(known.n_features(), known.n_targets(), known.centred);
  empty.shift = known.shift;
  TimeFolds folds = TimeFolds::after(empty, row);
  Index counts[3] = {};
  for_each_stretch(row, n_rows, [&](int part, Index, Index count) { counts[part] += count; });
  Summation parts[] = {{empty, counts[0], rule, progress},
                       {empty, counts[1], rule, progress},
                       {empty, counts[2], rule, progress}};
  read([&](const TrainingBlock& block) {
    block.check();
    if (known.n_rows + parts[0].n_rows() + parts[1].n_rows() + parts[2].n_rows() == 0) {
      for (Summation& part : parts) part.shift_to(block);
    }
    for_each_stretch(folds.next_row, block.targets.rows(), [&](int part, Index first, Index count) {
      parts[part].add(block.rows(first, count));
    });
    folds.follow(block.targets);
    folds.next_row += block.targets.rows();
  });
  for (int k = 0; k < 3; ++k) folds.parts[k] = parts[k].finish();
  return folds;
}

}  // namespace detail

/// Adds the blocks, which have `n_rows` rows or stand for as many, in one pass.
inline Gathered extended(Gathered known, const ReadBlocks& read, Index n_rows, const SumsRule& rule,
                         Progress& progress) {
  Statistics& whole = known.statistics;
  if (known.folds) {
    const TimeFolds later =
        detail::following(whole, known.folds->next_row, read, n_rows, rule, progress);
    for (const Statistics& part : later.parts) whole = merged(whole, part, rule, progress);
    known.folds = merged(*known.folds, later, rule, progress);
    return known;
  }
  Summation sum(whole, n_rows, rule, progress);
  read([&](const TrainingBlock& block) {
    if (!sum.n_rows()) sum.shift_to(block);
    sum.add(block);
  });
  return {sum.finish(), std::nullopt};
}

}  // namespace echolift
