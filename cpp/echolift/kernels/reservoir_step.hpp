// One reservoir step, x <- (1 - leak) x + leak f(A [x; u] + b), for one trajectory or for a cache
// line of them. With L trajectories, entry j of [x; u] for lane l is z[j * L + l].
//
// Both kernels add a row's terms in the same order, so they give the same bits, and even a chaotic
// reservoir does not depend on how its work was divided.
#pragma once

#include <cstdint>

#include "echolift/core/activation.hpp"

namespace echolift::kernels {

/// In place of a column per row: row r of the slice reads the unit r places after this byte offset.
/// One trajectory then loads a packet of units at once, with no gather.
struct Run {
  std::uint32_t offset;
};

template <class T, class I>
inline constexpr int kColumnsPerLink = std::is_same_v<I, Run> ? 1 : simd::kLine<T>;

/// Rows of A = [W, W_in], in slices of one cache line of rows. Within a slice the rows are
/// interleaved and equally long: first `lengths[s]` weights per row that have a column, then one
/// for each of the columns [dense_begin, dense_end). A dense W has only the second kind.
template <class T, class I>
struct Slices {
  Index count;
  const std::int32_t* lengths;
  const I* columns;  // as byte offsets, j * sizeof(T)
  const T* weights;
  const T* bias;
  const std::int32_t* units;  // the unit that each row belongs to
  bool in_order;              // whether `units` counts up by one
  Index dense_begin, dense_end;
};

namespace detail {

/// The units that a link's rows read, from `row` on, for one trajectory.
template <class T, class I>
ECHOLIFT_INLINE simd::Packet<T> sources(const T* z, const I* column, int row) {
  if constexpr (std::is_same_v<I, Run>) {
    return simd::load(simd::at_byte(z, column->offset) + row);
  } else {
    return simd::gather(z, column + row);
  }
}

/// Calls `use(r, lanes)` with the unit that each of `N` of a link's rows reads, from `row` on.
template <int N, class T, class I, class Use>
ECHOLIFT_INLINE void for_source_lines(const T* z, const I* column, int row, const Use& use) {
  constexpr int kLanes = simd::kLine<T>;
  if constexpr (std::is_same_v<I, Run>) {
    const T* first = simd::at_byte(z, std::size_t{column->offset} * kLanes);
    ECHOLIFT_EACH(N) use(i, first + (row + i) * kLanes);
  } else {
    const auto offsets = simd::read_offsets<N>(column + row);
    ECHOLIFT_EACH(N) use(i, simd::at_byte(z, offsets[i] * kLanes));
  }
}

template <class T, class I>
ECHOLIFT_INLINE void store_rows(const Slices<T, I>& a, Index row, simd::Packet<T> sum, T* out) {
  if (a.in_order) return simd::store(out + a.units[row], sum);
  T values[simd::kWidth<T>];
  simd::store(values, sum);
  for (int i = 0; i < simd::kWidth<T>; ++i) out[a.units[row + i]] = values[i];
}

/// Several dense slices at once, since one would wait on the latency of its own sum.
template <int Count, class T, class I>
ECHOLIFT_INLINE void multiply_dense(const Slices<T, I>& a, Index slice, const T* z, T* out) {
  using namespace simd;
  constexpr int kPackets = kPacketsPerLine<T>;
  const Index stride = a.dense_end * kLine<T>, row = slice * kLine<T>;
  const T* weight = a.weights + slice * stride;
  Packet<T> sum[Count * kPackets];
  ECHOLIFT_UNROLL
  for (int i = 0; i < Count * kPackets; ++i) sum[i] = load(a.bias + row + i * kWidth<T>);
  for (Index j = 0; j < a.dense_end; ++j, weight += kLine<T>) {
    ECHOLIFT_UNROLL
    for (int i = 0; i < Count * kPackets; ++i) {
      const T* at = weight + i / kPackets * stride + i % kPackets * kWidth<T>;
      sum[i] = pmadd(load(at), broadcast(z[j]), sum[i]);
    }
  }
  ECHOLIFT_UNROLL
  for (int i = 0; i < Count * kPackets; ++i) store_rows(a, row + i * kWidth<T>, sum[i], out);
}

}  // namespace detail

/// out = A z + b for one trajectory: the rows of a slice fill the packets.
template <class T, class I>
void multiply_one(const Slices<T, I> a, const T* z, T* out) {
  using namespace simd;
  constexpr int kHeight = kLine<T>, kPackets = kPacketsPerLine<T>, kW = kWidth<T>;
  constexpr int kColumns = kColumnsPerLink<T, I>;
  Index s = 0;
  if (a.dense_begin == 0) {
    constexpr int kTogether = kPackets > 2 ? 2 : 4;
    for (; s + kTogether <= a.count; s += kTogether)
      detail::multiply_dense<kTogether>(a, s, z, out);
  }
  const I* column = a.columns;
  const T* weight = a.weights + s * a.dense_end * kHeight;
  for (; s < a.count; ++s) {
    Packet<T> sum[kPackets];
    ECHOLIFT_UNROLL
    for (int p = 0; p < kPackets; ++p) sum[p] = load(a.bias + s * kHeight + p * kW);
    for (std::int32_t k = a.lengths[s]; k > 0; --k, column += kColumns, weight += kHeight) {
      ECHOLIFT_UNROLL
      for (int p = 0; p < kPackets; ++p) {
        sum[p] = pmadd(load(weight + p * kW), detail::sources(z, column, p * kW), sum[p]);
      }
    }
    for (Index j = a.dense_begin; j < a.dense_end; ++j, weight += kHeight) {
      ECHOLIFT_UNROLL
      for (int p = 0; p < kPackets; ++p) {
        sum[p] = pmadd(load(weight + p * kW), broadcast(z[j]), sum[p]);
      }
    }
    ECHOLIFT_UNROLL
    for (int p = 0; p < kPackets; ++p) detail::store_rows(a, s * kHeight + p * kW, sum[p], out);
  }
}

/// The same for a line of trajectories: each weight is one broadcast and aligned multiply-adds.
template <class T, class I>
void multiply_lanes(const Slices<T, I> a, const T* z, T* out) {
  using namespace simd;
  constexpr int kHeight = kLine<T>, kLanes = kLine<T>, kPackets = kPacketsPerLine<T>;
  constexpr int kRows = 8 / kPackets;  // eight independent sums fill the multiply-add pipes
  constexpr int kColumns = kColumnsPerLink<T, I>;
  const I* slice_columns = a.columns;
  const T* slice_weights = a.weights;
  for (Index s = 0; s < a.count; ++s) {
    const std::int32_t length = a.lengths[s];
    for (int first = 0; first < kHeight; first += kRows) {
      const Index row = s * kHeight + first;
      const I* column = slice_columns;
      const T* weight = slice_weights + first;
      Packet<T> sum[kRows * kPackets];
      ECHOLIFT_UNROLL
      for (int i = 0; i < kRows * kPackets; ++i) sum[i] = broadcast(a.bias[row + i / kPackets]);
      const auto add = [&](int r, const T* line) __attribute__((always_inline)) {
        ECHOLIFT_UNROLL
        for (int p = 0; p < kPackets; ++p) {
          Packet<T>& into = sum[r * kPackets + p];
          into = pmadd(broadcast(weight[r]), load(line + p * kWidth<T>), into);
        }
      };
      for (std::int32_t k = length; k > 0; --k, column += kColumns, weight += kHeight) {
        detail::for_source_lines<kRows>(z, column, first, add);
      }
      for (Index j = a.dense_begin; j < a.dense_end; ++j, weight += kHeight) {
        ECHOLIFT_UNROLL
        for (int r = 0; r < kRows; ++r) add(r, z + j * kLanes);
      }
      ECHOLIFT_UNROLL
      for (int i = 0; i < kRows * kPackets; ++i) {
        store(out + Index{a.units[row + i / kPackets]} * kLanes + i % kPackets * kWidth<T>, sum[i]);
      }
    }
    slice_columns += Index{length} * kColumns;
    slice_weights += (length + a.dense_end - a.dense_begin) * kHeight;
  }
}

/// next <- (1 - leak) state + leak f(next), on whole packets. `leaks`, unless null, has a leak for
/// each value. A NaN in the state stays for good.
template <class T>
void leak_into(Activation activation, T leak, const T* leaks, const T* state, T* next, Index n) {
  using namespace simd;
  // Unless this is inlined, every store makes the loops read their pointers again.
  with_activation<T>(activation, [=](auto f) __attribute__((always_inline)) {
    Index at = 0;
    const auto in_groups = [&](auto count, auto mix) __attribute__((always_inline)) {
      constexpr int kCount = decltype(count)::value;
      for (; at + kCount * kWidth<T> <= n; at += kCount * kWidth<T>) {
        Packet<T> x[kCount];
        ECHOLIFT_EACH(kCount) x[i] = load(next + at + i * kWidth<T>);
        f(x);
        ECHOLIFT_EACH(kCount) store(next + at + i * kWidth<T>, mix(x[i], at + i * kWidth<T>));
      }
    };
    const Packet<T> zero = broadcast(T(0)), one = broadcast(T(1)), rate = broadcast(leak);
    const auto whole = [=](Packet<T> x, Index j) { return pmadd(zero, load(state + j), x); };
    const auto leaky = [=](Packet<T> x, Index j) {
      const Packet<T> take = leaks ? load(leaks + j) : rate;
      return pmadd(take, x, pmul(psub(one, take), load(state + j)));
    };
    if (leak == 1 && !leaks) in_groups(std::integral_constant<int, 4>(), whole);
    in_groups(std::integral_constant<int, 2>(), leaky);
    in_groups(std::integral_constant<int, 1>(), leaky);
  });
}

}  // namespace echolift::kernels
