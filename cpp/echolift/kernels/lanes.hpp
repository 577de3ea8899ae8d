// Reading features that are stored [feature][lane], with one lane or a cache line of them.
#pragma once

#include "echolift/core/simd.hpp"

namespace echolift::kernels {

/// Copies each lane's `n` values to rows[lane], skipping lanes whose row is null.
template <class T>
void lanes_to_rows(const T* values, Index n, T* const* rows) {
  using namespace simd;
  constexpr int kW = kWidth<T>, kLanes = kLine<T>;
  Index j = 0;
  for (; j + kW <= n; j += kW) {
    for (int first = 0; first < kLanes; first += kW) {
      Square<T> square;
      ECHOLIFT_UNROLL
      for (int i = 0; i < kW; ++i) square.packet[i] = load(values + (j + i) * kLanes + first);
      ptranspose(square);
      ECHOLIFT_UNROLL
      for (int i = 0; i < kW; ++i) {
        if (rows[first + i]) store(rows[first + i] + j, square.packet[i]);
      }
    }
  }
  for (; j < n; ++j) {
    for (int lane = 0; lane < kLanes; ++lane) {
      if (rows[lane]) rows[lane][j] = values[j * kLanes + lane];
    }
  }
}

/// The sum of weights[j] values[j] for one lane, or with the values' squares.
template <bool Squared, class T>
ECHOLIFT_INLINE T dot(const T* weights, const T* values, Index n) {
  using namespace simd;
  constexpr int kW = kWidth<T>, kSums = 4;
  Index j = 0;
  T total = 0;
  if (n >= kW) {
    Packet<T> sum[kSums];
    ECHOLIFT_EACH(kSums) sum[i] = broadcast(T(0));
    const auto add = [&](Packet<T>& into) __attribute__((always_inline)) {
      const Packet<T> x = load(values + j);
      into = pmadd(load(weights + j), Squared ? pmul(x, x) : x, into), j += kW;
    };
    while (j + kSums * kW <= n) {
      ECHOLIFT_EACH(kSums) add(sum[i]);
    }
    while (j + kW <= n) add(sum[0]);
    total = predux(padd(padd(sum[0], sum[1]), padd(sum[2], sum[3])));
  }
#pragma GCC unroll 1
  for (int left = int(n - j) % kW; left > 0; --left, ++j) {
    total += weights[j] * (Squared ? values[j] * values[j] : values[j]);
  }
  return total;
}

namespace detail {

/// A tile of `Rows` outputs. With few of them, several features go at once to fill the pipes.
template <int Rows, bool Squared, class T>
ECHOLIFT_INLINE void add_lane_tile(const T* weights, Index stride, const T* values, Index n,
                                   T* sums) {
  using namespace simd;
  constexpr int kPackets = kPacketsPerLine<T>, kTogether = 8 / kPackets / Rows;
  constexpr int kSums = Rows * kPackets;
  Packet<T> sum[kTogether * kSums];
  ECHOLIFT_UNROLL
  for (int i = 0; i < kTogether * kSums; ++i) {
    sum[i] = i < kSums ? load(sums + i * kWidth<T>) : broadcast(T(0));
  }
  const auto add = [&](Index j, int first) __attribute__((always_inline)) {
    ECHOLIFT_UNROLL
    for (int i = 0; i < kSums; ++i) {
      const Packet<T> x = load(values + j * kLine<T> + i % kPackets * kWidth<T>);
      const Packet<T> weight = broadcast(weights[i / kPackets * stride + j]);
      sum[first + i] = pmadd(weight, Squared ? pmul(x, x) : x, sum[first + i]);
    }
  };
  Index j = 0;
  for (; j + kTogether <= n; j += kTogether) {
    ECHOLIFT_UNROLL
    for (int k = 0; k < kTogether; ++k) add(j + k, k * kSums);
  }
  for (; j < n; ++j) add(j, 0);
  ECHOLIFT_UNROLL
  for (int i = kSums; i < kTogether * kSums; ++i) sum[i % kSums] = padd(sum[i % kSums], sum[i]);
  ECHOLIFT_UNROLL
  for (int i = 0; i < kSums; ++i) store(sums + i * kWidth<T>, sum[i]);
}

}  // namespace detail

/// The matrix product sums[m][lane] += weights[m][j] values[j][lane], or with the values' squares.
/// The `rows` of weights are `stride` apart. A tile of them shares each load of the values.
template <bool Squared, class T>
void add_lane_products(const T* weights, Index rows, Index stride, const T* values, Index n,
                       T* sums) {
  constexpr int kTile = 8 / simd::kPacketsPerLine<T>, kLanes = simd::kLine<T>;
  Index m = 0;
  for (; m + kTile <= rows; m += kTile) {
    detail::add_lane_tile<kTile, Squared>(weights + m * stride, stride, values, n,
                                          sums + m * kLanes);
  }
  for (; m < rows; ++m) {
    detail::add_lane_tile<1, Squared>(weights + m * stride, stride, values, n, sums + m * kLanes);
  }
}

/// sums[lane] += weights[j] (values[j][lane] - shift[j]), over j.
template <class T>
void add_shifted_products(const T* weights, const T* values, const T* shift, Index n, T* sums) {
  using namespace simd;
  constexpr int kPackets = kPacketsPerLine<T>, kTogether = 4 / kPackets;
  Packet<T> sum[kTogether * kPackets];
  ECHOLIFT_UNROLL
  for (int i = 0; i < kTogether * kPackets; ++i) sum[i] = broadcast(T(0));
  const auto add = [&](Index j, int i) __attribute__((always_inline)) {
    const Packet<T> x = load(values + j * kLine<T> + i * kWidth<T>);
    const Index at = j + i / kPackets;
    sum[i] = pmadd(broadcast(weights[at]), psub(x, broadcast(shift[at])), sum[i]);
  };
  Index j = 0;
  for (; j + kTogether <= n; j += kTogether) {
    ECHOLIFT_UNROLL
    for (int i = 0; i < kTogether * kPackets; ++i) add(j, i);
  }
  for (; j < n; ++j) {
    ECHOLIFT_UNROLL
    for (int p = 0; p < kPackets; ++p) add(j, p);
  }
  ECHOLIFT_UNROLL
  for (int i = 0; i < kTogether * kPackets; ++i) {
    T* at = sums + i % kPackets * kWidth<T>;
    store(at, padd(load(at), sum[i]));
  }
}

/// sums[j][lane] += factors[lane] (values[j][lane] - shift[j])
template <class T>
void add_shifted_multiples(const T* factors, const T* values, const T* shift, Index n, T* sums) {
  using namespace simd;
  Packet<T> factor[kPacketsPerLine<T>];
  ECHOLIFT_UNROLL
  for (int p = 0; p < kPacketsPerLine<T>; ++p) factor[p] = load(factors + p * kWidth<T>);
  for (Index j = 0; j < n; ++j) {
    const Packet<T> middle = broadcast(shift[j]);
    ECHOLIFT_UNROLL
    for (int p = 0; p < kPacketsPerLine<T>; ++p) {
      const Index at = j * kLine<T> + p * kWidth<T>;
      store(sums + at, pmadd(factor[p], psub(load(values + at), middle), load(sums + at)));
    }
  }
}

}  // namespace echolift::kernels
