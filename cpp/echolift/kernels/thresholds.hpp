// Counts how often values pass their thresholds.
#pragma once

#include "echolift/core/simd.hpp"

namespace echolift::kernels {

inline constexpr int kThresholds = 4;

/// A word of the size of a value, whose low bytes are one counter per threshold. One load and one
/// store then serve them all. They must be emptied every 255 steps.
template <class T>
using Counters = std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>;

/// Counts each value[j][lane] that is above thresholds[j][k]. The words lie in `counters`.
template <class T>
void count_above(const T* values, const T* thresholds, Index n, int lanes, T* counters) {
  typedef T Values __attribute__((vector_size(sizeof(simd::Packet<T>))));
  typedef std::make_unsigned_t<Counters<T>> Word;
  typedef Word Words __attribute__((vector_size(sizeof(Values))));
  for (Index j = 0; lanes == 1 && j < n; ++j) {
    Word word;
    std::memcpy(&word, counters + j, sizeof word);
    ECHOLIFT_UNROLL
    for (int k = 0; k < kThresholds; ++k) {
      word += Word(values[j] > thresholds[j * kThresholds + k]) << 8 * k;
    }
    std::memcpy(counters + j, &word, sizeof word);
  }
  for (Index j = 0; lanes > 1 && j < n; ++j) {
    T levels[kThresholds];
    std::memcpy(levels, thresholds + j * kThresholds, sizeof levels);
    ECHOLIFT_UNROLL
    for (int p = 0; p < simd::kPacketsPerLine<T>; ++p) {
      const Index at = j * simd::kLine<T> + p * simd::kWidth<T>;
      Values x;
      Words words;
      std::memcpy(&x, values + at, sizeof x);
      std::memcpy(&words, counters + at, sizeof words);
      ECHOLIFT_UNROLL
      for (int k = 0; k < kThresholds; ++k) {
        words = x > levels[k] ? words + (Word{1} << 8 * k) : words;
      }
      std::memcpy(counters + at, &words, sizeof words);
    }
  }
}

/// Adds the counts of one word to `totals`, and empties it.
template <class T>
ECHOLIFT_INLINE void take_counts(T* counters, double* totals) {
  Counters<T> word;
  std::memcpy(&word, counters, sizeof word);
  ECHOLIFT_UNROLL
  for (int k = 0; k < kThresholds; ++k) totals[k] += int(word >> 8 * k & 255);
  *counters = 0;
}

/// Turns each count into sqrt(p) - sqrt(1 - p), where p is its share of `length`. Chance moves that
/// about equally at any p, so a rare event weighs as much as it tells.
inline void even_out_shares(double* counts, Index n, Index length) {
  constexpr Index kChunk = 128;  // Single precision is ample, and its roots are far cheaper.
  const float weight = 1 / float(length);
  for (Index first = 0; first < n; first += kChunk) {
    const Index size = std::min(kChunk, n - first);
    Eigen::Array<float, Eigen::Dynamic, 1, 0, kChunk> above(size), below(size);
    for (Index j = 0; j < size; ++j) {
      above[j] = weight * float(counts[first + j]);
      below[j] = weight * float(double(length) - counts[first + j]);
    }
    above = above.sqrt() - below.sqrt();
    for (Index j = 0; j < size; ++j) counts[first + j] = above[j];
  }
}

}  // namespace echolift::kernels
