// A pass over sequences takes their rows in windows, so that its memory is bounded.
#pragma once

#include <algorithm>

#include "echolift/core/types.hpp"

namespace echolift {

/// Consecutive rows of sequences that lie end to end. Only its first may have begun earlier.
struct Window {
  /// `all` has each sequence's first row, and then the number of rows.
  Window(ConstVectorView<Index> all, Index begin, Index end) {
    require(all.size() > 1 && all[0] <= begin && begin < end && end <= all[all.size() - 1],
            "a window must lie within the rows");
    const auto holder = [&](Index row) {
      return std::upper_bound(all.begin(), all.end(), row) - all.begin() - 1;
    };
    sequence = holder(begin);
    step = begin - all[sequence];
    const auto within = all.segment(sequence, holder(end - 1) - sequence + 2).array();
    offsets = within.max(begin).min(end) - begin;
  }

  Index n_sequences() const { return offsets.size() - 1; }

  Vector<Index> offsets;  // of the sequences within it
  Index sequence;         // the first of them
  Index step;             // how many steps that one has already taken
};

}  // namespace echolift
