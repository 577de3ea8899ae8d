// Products of row-major matrices, by the host's BLAS or by a function.
#pragma once

#include <functional>

#include "echolift/core/blas.hpp"

namespace echolift {

/// A product that the caller makes: it writes, for its first argument, a matrix of the same shape.
using MatrixFunction = std::function<void(ConstMatrixView<double>, MatrixView<double>)>;

/// Writes op(a) op(b) to `out`, where op is 'N' or 'T'. Each matrix may be a block of a larger one.
template <class A, class B, class Out>
void multiply_into(const Blas& blas, char op_a, const A& a, char op_b, const B& b, Out&& out) {
  using T = typename A::Scalar;
  const bool plain_a = op_a == 'N', plain_b = op_b == 'N';
  const Index inner = plain_a ? a.cols() : a.rows();
  require(inner > 0 && inner == (plain_b ? b.rows() : b.cols()) &&
              out.rows() == (plain_a ? a.rows() : a.cols()) &&
              out.cols() == (plain_b ? b.cols() : b.rows()),
          "the matrices of a product do not fit");
  blas.gemm(op_b, op_a, out.cols(), out.rows(), inner, T(1), b.data(), b.outerStride(), a.data(),
            a.outerStride(), T(0), out.data(), out.outerStride());
}

}  // namespace echolift
