// The random numbers of NumPy's `default_rng`, from which seeded reservoirs have their matrices.
// NumPy takes longer to start a generator than a small reservoir takes to draw, and does not
// promise to keep its numbers from one version to the next.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <vector>

#include "echolift/core/types.hpp"

namespace echolift {

/// A seed, padded with zeros to at least four words, and then the numbers of a spawned child.
using SeedWords = std::vector<std::uint32_t>;

/// O'Neill's PCG64, with the methods of a NumPy `Generator` that a reservoir needs.
class Random {
 public:
  using Wide = __uint128_t;

  explicit Random(const SeedWords& seed) {
    const std::array<std::uint32_t, 8> words = hashed(seed);
    const auto wide = [&](int at) {
      return Wide(words[at + 1]) << 96 | Wide(words[at]) << 64 | Wide(words[at + 3]) << 32 |
             words[at + 2];
    };
    increment = wide(4) << 1 | 1;
    state = increment + wide(0);
    long_bits();
  }

  /// Uniform on [-1, 1).
  double signed_uniform() { return double(long_bits() >> 11) * 0x1p-52 - 1; }

  /// As `integers(count)`, by Lemire's method. The count is at most 2^31.
  Index below(Index count) {
    if (count == 1) return 0;
    const auto size = std::uint32_t(count);
    for (;;) {
      const std::uint64_t product = std::uint64_t(short_bits()) * size;
      const auto low = std::uint32_t(product);
      if (low >= size || low >= -size % size) return Index(product >> 32);
    }
  }

  /// As `permuted`, which rejects draws past a power of two where `below` would multiply.
  template <class T>
  void shuffle(T* values, Index count) {
    for (Index last = count - 1; last > 0; --last) {
      const std::uint32_t mask = ~0u >> __builtin_clz(std::uint32_t(last));
      Index other = short_bits() & mask;
      while (other > last) other = short_bits() & mask;
      std::swap(values[last], values[other]);
    }
  }

  /// Marks those of `n` items that `choice(n, count, replace=False)` takes.
  std::vector<bool> choose(Index n, Index count) {
    std::vector<bool> chosen(n);
    if (n > 10'000 && count > n / 50) {
      std::vector<Index> all(n);
      std::iota(all.begin(), all.end(), 0);
      for (Index last = n - 1; last >= n - count; --last) {
        std::swap(all[last], all[below(last + 1)]);
        chosen[all[last]] = true;
      }
      return chosen;
    }
    for (Index last = n - count; last < n; ++last) {  // Floyd's method
      const Index item = below(last + 1);
      chosen[chosen[item] ? last : item] = true;
    }
    for (Index size = count; size > 1; --size) below(size);  // with which NumPy orders them
    return chosen;
  }

  Wide state, increment;

 private:
  std::uint64_t long_bits() {
    state = state * (Wide(0x2360ed051fc65da4) << 64 | 0x4385df649fccf645) + increment;
    const std::uint64_t folded = std::uint64_t(state >> 64) ^ std::uint64_t(state);
    const auto turn = unsigned(state >> 122);
    return folded >> turn | folded << (-turn & 63);
  }

  /// The low half of a long draw, and then its high half.
  std::uint32_t short_bits() {
    halves_ = has_half_ ? halves_ >> 32 : long_bits();
    has_half_ = !has_half_;
    return std::uint32_t(halves_);
  }

  /// What NumPy's `SeedSequence` makes of a seed.
  static std::array<std::uint32_t, 8> hashed(const SeedWords& seed) {
    using Word = std::uint32_t;
    constexpr Index kPool = 4;
    require(size_of(seed) >= kPool, "a seed has at least four words");
    const auto folded = [](Word word) { return word ^ (word >> 16); };
    // Each use of a hasher moves its key on.
    const auto hasher = [&](Word key, Word step) {
      return [=](Word word) mutable {
        word ^= key, key *= step;
        return folded(word * key);
      };
    };
    auto hash_in = hasher(0x43b0d7e5, 0x931e8875), hash_out = hasher(0x8b51f9dd, 0x58f38ded);

    std::array<Word, kPool> pool;
    for (Index i = 0; i < kPool; ++i) pool[i] = hash_in(seed[i]);
    for (Index from = 0; from < size_of(seed); ++from) {
      const Word word = from < kPool ? pool[from] : seed[from];
      for (Index to = 0; to < kPool; ++to) {
        if (to != from) pool[to] = folded(0xca01f9dd * pool[to] - 0x4973f715 * hash_in(word));
      }
    }
    std::array<Word, 8> words;
    for (Index i = 0; i < size_of(words); ++i) words[i] = hash_out(pool[i % kPool]);
    return words;
  }

  std::uint64_t halves_ = 0;
  bool has_half_ = false;
};

}  // namespace echolift
