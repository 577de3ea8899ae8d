// Row orders and dropout masks. The standard library's distributions differ between platforms.
#pragma once

#include <cstdint>
#include <numeric>
#include <utility>

#include "echolift/core/hash.hpp"
#include "echolift/core/types.hpp"

namespace echolift::neural {

/// SplitMix64, with a stream for each epoch so that training can resume from a seed and a count.
class Shuffler {
 public:
  explicit Shuffler(std::uint64_t seed = 0, Index epoch = 0) : state_(seed) {
    state_ = next() + static_cast<std::uint64_t>(epoch);
    state_ = next();
  }

  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }

  /// Writes 0 ... n - 1, in a random order if `shuffle`.
  void order(Index* indices, Index n, bool shuffle) {
    std::iota(indices, indices + n, Index{0});
    for (Index i = n - 1; shuffle && i > 0; --i) {
      std::swap(indices[i], indices[next() % static_cast<std::uint64_t>(i + 1)]);
    }
  }

 private:
  std::uint64_t next() { return mix(std::exchange(state_, state_ + kMixStep), 0); }

  std::uint64_t state_;
};

}  // namespace echolift::neural
