// Cutting sequences into segments that run side by side, and proving the seams between them.
//
// Every segment first runs from rest, leaving its state at a few marks. A segment whose start was
// wrong is then run again from its predecessor's last state, replacing its results, until it meets
// its own earlier trajectory at a mark: from there on the earlier results were right. If it never
// does, its last state has changed and its successor must run again too. So nothing is assumed
// about forgetting, and a reservoir that never forgets simply ends up running in order.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "echolift/models/temporal/batch.hpp"

namespace echolift {

struct Segment {
  Index sequence, begin, end;
  Index slot = -1;      // its place among the kept states, if its sequence was split
  bool stale = false;   // it last started from a state that is not its predecessor's last
  Index waypoint = -1;  // the known state that it starts from, if any
  double gap = 0;       // how far its last run moved its last state

  Index length() const { return end - begin; }
};

template <class T>
class Seams {
 public:
  /// States that agree to this share of their largest value differ only by rounding.
  static constexpr double kTolerance =
      (sizeof(T) == 8 ? 512 : 32) * double(std::numeric_limits<T>::epsilon());

  /// Returns how far apart two states are, from 0 to 1. Each value must also be close on its own
  /// scale, for which `sample` is another state: a small unit may matter as much as a large one.
  static double gap_between(const T* state, const T* other, const T* sample, Index n) {
    constexpr double kOwnTolerance = sizeof(T) == 8 ? 1e-10 : 1e-3;
    constexpr T kTiny = std::numeric_limits<T>::min();
    const ConstVectorView<T> a(state, n), b(other, n), c(sample, n);
    if (!a.allFinite() || !b.allFinite() || !c.allFinite()) return 1;
    if (n == 0) return 0;
    const auto difference = (a - b).array().abs();
    const double overall = difference.maxCoeff() / std::max(a.cwiseAbs().maxCoeff(), kTiny);
    const double own = (difference / a.array().abs().max(c.array().abs()).max(kTiny)).maxCoeff();
    return std::min(1.0, std::max(overall, own * kTolerance / kOwnTolerance));
  }

  /// Plans for `slots` segments at a time, which take as long as `round_cost` of them would in
  /// turn. One slot means no splitting.
  Seams(const Batch<T>& batch, Index slots, double round_cost)
      : batch_(batch), speedup_(double(slots) / round_cost) {
    // Shorter pieces would cost more to mend than they save.
    constexpr Index kShortestSplit = 384, kShortestSegment = 120;
    const Index share = std::max(kShortestSegment, ceil_div(batch.inputs.rows(), slots));
    Index longest = 0;
    if (batch.waypoints) {
      cut_at_waypoints();
      return;
    }
    for (Index s = 0; s < batch.n_sequences(); ++s) {
      const Index begin = batch.offsets[s], length = batch.offsets[s + 1] - begin;
      const Index pieces = length < kShortestSplit ? 1 : ceil_div(length, share);
      for (Index i = 0; i < pieces; ++i) {
        segments_.push_back({s, begin + length * i / pieces, begin + length * (i + 1) / pieces});
        if (pieces == 1) continue;
        segments_.back().slot = size_of(split_);
        split_.push_back(size_of(segments_) - 1);
        longest = std::max(longest, segments_.back().length());
      }
    }
    place_marks(longest);
    kept_.resize(size_of(split_) * (size_of(marks_) + 2), batch.starts.cols());
  }

  /// The segments to run next, or none when every seam has been proved.
  std::vector<Segment*> next_round() {
    std::vector<Segment*> round;
    if (++rounds_ == 1) {
      for (Segment& segment : segments_) round.push_back(&segment);
      return round;
    }
    bool settled = true;  // whether all before this segment in its sequence is final
    for (const Index i : split_) {
      Segment& segment = segments_[i];
      if (is_first(segment)) {
        settled = true;
        continue;
      }
      const Segment& before = segments_[i - 1];
      segment.stale |= rounds_ == 2 || !(before.gap <= kTolerance);
      if (segment.stale && (settled || rounds_ == 2 || worth_trying(before.gap))) {
        // A copy, because the predecessor may replace its last state during the round.
        std::copy_n(last_state(before), kept_.cols(), kept(segment, size_of(marks_) + 1));
        round.push_back(&segment);
      }
      settled &= !segment.stale;
    }
    for (const Index i : split_) segments_[i].gap = 0;
    for (Segment* segment : round) segment->stale = false;
    return round;
  }

  bool is_first_round() const { return rounds_ == 1; }

  const T* start_of(const Segment& segment) {
    if (is_first(segment)) return batch_.start_of(segment.sequence);
    if (segment.waypoint >= 0) return row_of(batch_.waypoints->states, segment.waypoint);
    return is_first_round() ? nullptr : kept(segment, size_of(marks_) + 1);
  }

  /// The row before which the segment reaches mark number `mark`. Its end is its last mark.
  Index mark_row(const Segment& segment, Index mark) const {
    if (segment.slot < 0 || mark >= size_of(marks_)) return segment.end;
    return std::min(segment.end, segment.begin + marks_[mark]);
  }

  /// Records a split segment's state at a mark, and tells whether it has met its earlier run.
  bool meets(Segment& segment, Index mark, const Vector<T>& state) {
    const bool at_end = mark_row(segment, mark) == segment.end;
    VectorView<T> earlier(at_end ? last_state(segment) : kept(segment, mark), state.size());
    if (!is_first_round()) {
      const double gap =
          gap_between(state.data(), earlier.data(), last_state(segment), state.size());
      if (gap <= kTolerance) return true;
      if (at_end) segment.gap = gap;
    }
    earlier = state;
    return false;
  }

  /// Hands each split sequence's last state to `use(sequence, state)`.
  template <class Use>
  void for_each_final(Use use) {
    for (const Index i : split_) {
      const Segment& segment = segments_[i];
      if (segment.end != batch_.offsets[segment.sequence + 1]) continue;
      use(segment.sequence, last_state(segment));
    }
  }

 private:
  void cut_at_waypoints() {
    const auto& rows = batch_.waypoints->rows;
    for (Index s = 0, i = 0; s < batch_.n_sequences(); ++s) {
      const Index end = batch_.offsets[s + 1];
      segments_.push_back({s, batch_.offsets[s], end});
      for (; i < rows.size() && rows[i] < end; ++i) {
        if (rows[i] <= segments_.back().begin) continue;
        segments_.back().end = rows[i];
        segments_.push_back({s, rows[i], end});
        segments_.back().waypoint = i;
      }
    }
  }

  /// Marks grow geometrically, so a mend overshoots by a quarter at most, unless memory is short.
  void place_marks(Index longest) {
    constexpr Index kKeptValues = 4 << 20;
    const Index most = kKeptValues / std::max<Index>(1, size_of(split_) * batch_.starts.cols());
    for (Index divisor = 1; divisor == 1 || size_of(marks_) > most; divisor *= 2) {
      marks_.clear();
      for (Index at = 32 * divisor; at < longest; at += at * divisor / 4) marks_.push_back(at);
    }
  }

  /// Whether gaps shrink fast enough that more rounds side by side will beat running in order.
  bool worth_trying(double gap) const {
    const double mends = double(rounds_ - 2), affordable = speedup_;
    return gap > 0 && mends < 2 * affordable && std::pow(gap, 1 + affordable / mends) < kTolerance;
  }

  bool is_first(const Segment& s) const { return s.begin == batch_.offsets[s.sequence]; }
  // A slot holds the state at each mark, then the last state, then the start.
  T* kept(const Segment& s, Index i) { return row_of(kept_, s.slot * (size_of(marks_) + 2) + i); }
  T* last_state(const Segment& s) { return kept(s, size_of(marks_)); }

  const Batch<T>& batch_;
  double speedup_;
  Index rounds_ = 0;
  std::vector<Segment> segments_;
  std::vector<Index> split_, marks_;
  Matrix<T> kept_;
};

}  // namespace echolift
