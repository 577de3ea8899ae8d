// The hash by which NumPy's SeedSequence turns a seed into the state of a generator. It is here
// because NumPy takes longer over it than a small reservoir takes to draw.
#pragma once

#include <array>
#include <cstdint>

#include "echolift/core/types.hpp"

namespace echolift {

/// `words` are the seed, padded with zeros to at least four words, and then a child's numbers.
inline Vector<std::uint32_t> seeded_state(ConstVectorView<std::uint32_t> words, Index size) {
  using Word = std::uint32_t;
  constexpr Index kPool = 4;
  require(words.size() >= kPool && size >= 0, "a seed has at least four words");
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
  for (Index i = 0; i < kPool; ++i) pool[i] = hash_in(words[i]);
  for (Index from = 0; from < words.size(); ++from) {
    const Word word = from < kPool ? pool[from] : words[from];
    for (Index to = 0; to < kPool; ++to) {
      if (to != from) pool[to] = folded(0xca01f9dd * pool[to] - 0x4973f715 * hash_in(word));
    }
  }
  Vector<Word> state(size);
  for (Index i = 0; i < size; ++i) state[i] = hash_out(pool[i % kPool]);
  return state;
}

}  // namespace echolift
