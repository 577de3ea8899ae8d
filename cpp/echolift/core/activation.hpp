// Vector activation functions, good to a few ulp everywhere. NaN in gives NaN out.
#pragma once

#include <algorithm>
#include <limits>
#include <string_view>

#include "echolift/core/simd.hpp"

namespace echolift {

enum class Activation { identity, tanh, relu, sigmoid };

inline Activation activation_named(std::string_view name) {
  if (name == "identity") return Activation::identity;
  if (name == "tanh") return Activation::tanh;
  if (name == "relu") return Activation::relu;
  require(name == "sigmoid", "unknown activation");
  return Activation::sigmoid;
}

namespace simd {

/// exp(2x) = 2 half (even + odd) / (even - odd), for `N` packets. Left as a ratio, it lets tanh and
/// the sigmoid finish with one division and no cancellation near zero. Each line goes through all
/// the packets, since one alone would wait on its own long chain.
template <class T, int N = 1>
struct ExpRatio {
  Packet<T> half[N], even[N], odd[N];

  /// `x` must be small enough that `half` is a normal number.
  ECHOLIFT_INLINE explicit ExpRatio(const Packet<T>* x) {
    using Limits = std::numeric_limits<T>;
    constexpr int kFractionBits = Limits::digits - 1;
    constexpr T kHalfLn2 = T(0.34657359027997264);
    // Adding this rounds to an integer n and leaves the exponent field of 2^n / 2 in the low bits.
    constexpr T kRound = T(3ull << (kFractionBits - 1)) + T(Limits::max_exponent - 2);
    const Packet<T> one = broadcast(T(1));
    Packet<T> r[N], z[N];
    ECHOLIFT_EACH(N) half[i] = pmadd(x[i], broadcast(1 / kHalfLn2), broadcast(kRound));
    ECHOLIFT_EACH(N) r[i] = psub(half[i], broadcast(kRound));
    ECHOLIFT_EACH(N) r[i] = pmadd(r[i], broadcast(-kHalfLn2), x[i]);
    ECHOLIFT_EACH(N) half[i] = shift_bits_left<T, kFractionBits>(half[i]);
    ECHOLIFT_EACH(N) z[i] = pmul(r[i], r[i]);
    // odd / even is a rational fit of tanh(r) on |r| <= ln(2) / 4.
    if constexpr (sizeof(T) == 8) {
      ECHOLIFT_EACH(N)
      odd[i] = pmadd(z[i], broadcast(0.0010574175273433482), broadcast(0.11109934965554692));
      ECHOLIFT_EACH(N)
      even[i] = pmadd(z[i], broadcast(0.015868311858848717), broadcast(0.44443268298887445));
    } else {
      ECHOLIFT_EACH(N) odd[i] = broadcast(1.f / 15), even[i] = broadcast(0.4f);
    }
    ECHOLIFT_EACH(N) odd[i] = pmadd(odd[i], z[i], one), even[i] = pmadd(even[i], z[i], one);
    ECHOLIFT_EACH(N) odd[i] = pmul(r[i], odd[i]);
  }
};

template <class T>
ECHOLIFT_INLINE Packet<T> clamped(Packet<T> x, T limit) {
  return pmax(pmin(x, broadcast(limit)), broadcast(-limit));
}

template <class T, int N>
ECHOLIFT_INLINE void tanh(Packet<T> (&x)[N]) {
  Packet<T> sizes[N], excess[N], sum[N];
  ECHOLIFT_EACH(N) sizes[i] = pmin(pabs(x[i]), broadcast(T(20)));
  const ExpRatio<T, N> e(sizes);
  ECHOLIFT_EACH(N) excess[i] = psub(e.half[i], broadcast(T(0.5)));
  ECHOLIFT_EACH(N) sum[i] = padd(e.even[i], e.odd[i]);
  ECHOLIFT_EACH(N)
  x[i] = por(pdiv(pmadd(excess[i], sum[i], e.odd[i]), pmadd(excess[i], sum[i], e.even[i])),
             pand(x[i], broadcast(T(-0.0))));
}

template <class T, int N>
ECHOLIFT_INLINE void sigmoid(Packet<T> (&x)[N]) {
  constexpr T kLimit = sizeof(T) == 8 ? 350 : 42;
  ECHOLIFT_EACH(N) x[i] = clamped(pmul(x[i], broadcast(T(0.5))), kLimit);
  const ExpRatio<T, N> e(x);
  ECHOLIFT_EACH(N) x[i] = pmul(e.half[i], padd(e.even[i], e.odd[i]));
  ECHOLIFT_EACH(N) x[i] = pdiv(x[i], pmadd(psub(e.even[i], e.odd[i]), broadcast(T(0.5)), x[i]));
}

/// An activation as a function object, on one packet or in place on an array of them.
template <class T, Activation Kind>
struct Activate {
  template <int N>
  ECHOLIFT_INLINE void operator()(Packet<T> (&x)[N]) const {
    if constexpr (Kind == Activation::tanh) tanh<T>(x);
    if constexpr (Kind == Activation::sigmoid) sigmoid<T>(x);
    if constexpr (Kind == Activation::relu) {
      ECHOLIFT_EACH(N) x[i] = pmax(x[i], broadcast(T(0)));
    }
  }
  ECHOLIFT_INLINE Packet<T> operator()(Packet<T> value) const {
    Packet<T> x[1] = {value};
    return (*this)(x), x[0];
  }
};

template <class T>
ECHOLIFT_INLINE Packet<T> tanh(Packet<T> x) {
  return Activate<T, Activation::tanh>()(x);
}

}  // namespace simd

/// Calls `body` with `kind` as a function object on packets, so that the choice is made once,
/// outside the loop in `body`.
template <class T, class Body>
ECHOLIFT_INLINE void with_activation(Activation kind, Body&& body) {
  switch (kind) {
    case Activation::identity:
      return body(simd::Activate<T, Activation::identity>());
    case Activation::tanh:
      return body(simd::Activate<T, Activation::tanh>());
    case Activation::relu:
      return body(simd::Activate<T, Activation::relu>());
    case Activation::sigmoid:
      return body(simd::Activate<T, Activation::sigmoid>());
  }
}

/// Applies the activation in place to `n` values, at any alignment.
template <class T>
void activate(Activation kind, T* values, Index n) {
  constexpr int kWidth = simd::kWidth<T>;
  if (kind == Activation::identity) return;
  with_activation<T>(kind, [&](auto f) {
    Index i = 0;
    for (; i + kWidth <= n; i += kWidth) simd::store(values + i, f(simd::load(values + i)));
    if (i == n) return;
    T tail[kWidth] = {};
    std::copy(values + i, values + n, tail);
    simd::store(tail, f(simd::load(tail)));
    std::copy_n(tail, n - i, values + i);
  });
}

}  // namespace echolift
