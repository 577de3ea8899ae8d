// Random numbers that are a function of a counter, so that they do not depend on the order of work.
#pragma once

#include <cmath>
#include <cstdint>

namespace echolift {

inline constexpr std::uint64_t kMixStep = 0x9e3779b97f4a7c15;

/// Output `counter` of the SplitMix64 generator that starts at `key`.
constexpr std::uint64_t mix(std::uint64_t key, std::uint64_t counter) {
  std::uint64_t z = key + (counter + 1) * kMixStep;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

/// Uniform on [-1, 1).
constexpr double signed_uniform(std::uint64_t key, std::uint64_t counter) {
  return static_cast<double>(static_cast<std::int64_t>(mix(key, counter))) * 0x1p-63;
}

/// By the method of Box and Muller.
inline double standard_normal(std::uint64_t key, std::uint64_t counter) {
  const double share = (double(mix(key, 2 * counter) >> 11) + 1) * 0x1p-53;
  return std::sqrt(-2 * std::log(share)) *
         std::cos(3.141592653589793 * signed_uniform(key, 2 * counter + 1));
}

}  // namespace echolift
