// The BLAS routines that models call, as a table that the host fills: Python takes them from SciPy,
// and a C++ program from its own BLAS or from blas_eigen.hpp. Matrices here are column-major.
#pragma once

#include <type_traits>

#include "echolift/core/types.hpp"

namespace echolift {

/// A size, which Fortran takes in 32 bits and by address.
struct Int {
  int value;
  explicit Int(Index n) : value(static_cast<int>(n)) {}
  operator const int*() const { return &value; }
};

/// Models call these inside their own parallel regions, so hold the BLAS to one thread.
struct Blas {
  template <class T>
  using Gemm = void(const char*, const char*, const int*, const int*, const int*, const T*,
                    const T*, const int*, const T*, const int*, const T*, T*, const int*);

  Gemm<float>* sgemm = nullptr;
  Gemm<double>* dgemm = nullptr;

  /// c (m x n) = alpha op(a) op(b) + beta c, where op is 'N' or 'T' and k is the inner size.
  template <class T>
  void gemm(char op_a, char op_b, Index m, Index n, Index k, T alpha, const T* a, Index lda,
            const T* b, Index ldb, T beta, T* c, Index ldc) const {
    if (m == 0 || n == 0) return;
    Gemm<T>* routine;
    if constexpr (std::is_same_v<T, float>) {
      routine = sgemm;
    } else {
      routine = dgemm;
    }
    routine(&op_a, &op_b, Int(m), Int(n), Int(k), &alpha, a, Int(lda), b, Int(ldb), &beta, c,
            Int(ldc));
  }
};

}  // namespace echolift
