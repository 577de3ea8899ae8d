// A BLAS table made of Eigen products, for C++ programs that link no BLAS.
#pragma once

#include "echolift/core/blas.hpp"

namespace echolift {

namespace detail {

template <class T>
auto column_major(T* data, int rows, int cols, int stride) {
  using Plain = Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic>;
  using Mapped = std::conditional_t<std::is_const_v<T>, const Plain, Plain>;
  return Eigen::Map<Mapped, 0, Eigen::OuterStride<>>(data, rows, cols, stride);
}

template <class T>
void eigen_gemm(const char* op_a, const char* op_b, const int* m, const int* n, const int* k,
                const T* alpha, const T* a, const int* lda, const T* b, const int* ldb,
                const T* beta, T* c, const int* ldc) {
  const auto operand = [](char op, const T* data, int rows, int cols, int stride) -> Matrix<T> {
    if (op == 'N') return column_major(data, rows, cols, stride);
    return column_major(data, cols, rows, stride).transpose();
  };
  auto out = column_major(c, *m, *n, *ldc);
  if (*beta == 0) out.setZero();
  out *= *beta;
  out.noalias() += *alpha * operand(*op_a, a, *m, *k, *lda) * operand(*op_b, b, *k, *n, *ldb);
}

}  // namespace detail

inline Blas eigen_blas() { return {detail::eigen_gemm<float>, detail::eigen_gemm<double>}; }

}  // namespace echolift
