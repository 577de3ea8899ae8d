// Eigen's packet layer under short names: one kernel source serves SSE2, AVX2, AVX-512 and NEON.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "echolift/core/types.hpp"

#if defined(__SSE2__)
#include <xmmintrin.h>
#endif

#define ECHOLIFT_INLINE inline __attribute__((always_inline))
// Loops over arrays of packets must unroll fully, or the packets live in memory.
#define ECHOLIFT_UNROLL _Pragma("GCC unroll 16")
#define ECHOLIFT_EACH(count) ECHOLIFT_UNROLL for (int i = 0; i < (count); ++i)

namespace echolift::simd {

template <class T>
using Packet = typename Eigen::internal::packet_traits<T>::type;

/// Values in a packet, values in a cache line, and packets in a cache line.
template <class T>
inline constexpr int kWidth = Eigen::internal::packet_traits<T>::size;
template <class T>
inline constexpr int kLine = kCacheLine / sizeof(T);
template <class T>
inline constexpr int kPacketsPerLine = kLine<T> / kWidth<T>;

using Eigen::internal::pabs;
using Eigen::internal::padd;
using Eigen::internal::pand;
using Eigen::internal::pdiv;
using Eigen::internal::pmadd;
using Eigen::internal::pmax;
using Eigen::internal::pmin;
using Eigen::internal::pmul;
using Eigen::internal::por;
using Eigen::internal::predux;
using Eigen::internal::psub;
using Eigen::internal::ptranspose;

template <class T>
using Square = Eigen::internal::PacketBlock<Packet<T>, kWidth<T>>;

template <class T>
ECHOLIFT_INLINE Packet<T> broadcast(T value) {
  return Eigen::internal::pset1<Packet<T>>(value);
}
template <class T>
ECHOLIFT_INLINE Packet<T> load(const T* from) {
  return Eigen::internal::ploadu<Packet<T>>(from);
}
template <class T>
ECHOLIFT_INLINE void store(T* to, const Packet<T>& value) {
  Eigen::internal::pstoreu(to, value);
}

/// Shifts the bit pattern of every element left.
template <class T, int Bits>
ECHOLIFT_INLINE Packet<T> shift_bits_left(Packet<T> value) {
  using Word = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  typedef Word Words __attribute__((vector_size(sizeof(Packet<T>))));
  Words words;
  std::memcpy(&words, &value, sizeof words);
  words <<= Bits;
  std::memcpy(&value, &words, sizeof words);
  return value;
}

/// The address `bytes` past `base`.
template <class T>
ECHOLIFT_INLINE const T* at_byte(const T* base, std::size_t bytes) {
  return reinterpret_cast<const T*>(reinterpret_cast<const char*>(base) + bytes);
}

/// Reads `N` offsets, which is an even number.
template <std::size_t N, class I>
ECHOLIFT_INLINE std::array<std::size_t, N> read_offsets(const I* offsets) {
  std::array<std::size_t, N> found;
  if constexpr (sizeof(I) == 2 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) {
    // Loads are the bottleneck, so fetch up to four offsets in one. The empty asm stops the
    // compiler from splitting them again.
    constexpr std::size_t kEach = N < 4 ? 2 : 4;
    std::conditional_t<kEach == 4, std::uint64_t, std::uint32_t> word = 0;
    ECHOLIFT_UNROLL
    for (std::size_t k = 0; k < N; ++k) {
      if (k % kEach == 0) {
        std::memcpy(&word, offsets + k, sizeof word);
        asm("" : "+r"(word));
      }
      found[k] = k % kEach == 1 ? std::uint32_t(word) >> 16 : I(word >> (k % kEach * 16));
    }
  } else {
    ECHOLIFT_UNROLL
    for (std::size_t k = 0; k < N; ++k) found[k] = offsets[k];
  }
  return found;
}

template <class T, class I, std::size_t... K>
ECHOLIFT_INLINE Packet<T> gather(const T* values, const I* offsets, std::index_sequence<K...>) {
  const auto bytes = read_offsets<sizeof...(K)>(offsets);
  return Packet<T>{*at_byte(values, bytes[K])...};
}

/// The values at a packet's worth of byte offsets, by plain loads, which beat gather instructions.
template <class T, class I>
ECHOLIFT_INLINE Packet<T> gather(const T* values, const I* offsets) {
  return gather(values, offsets, std::make_index_sequence<kWidth<T>>{});
}

/// Rounds subnormal results to zero on this thread while it lives. A state that decays in a quiet
/// stretch passes through them, and x86 CPUs can take a hundred times longer on each.
class FlushSubnormals {
#if defined(__SSE2__)
 public:
  FlushSubnormals() : saved_(_MM_GET_FLUSH_ZERO_MODE()) {
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  }
  ~FlushSubnormals() { _MM_SET_FLUSH_ZERO_MODE(saved_); }

 private:
  unsigned saved_;
#endif
};

}  // namespace echolift::simd
