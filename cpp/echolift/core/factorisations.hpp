// Factorisations by LAPACK. It reads the rows of our matrices as its columns.
#pragma once

#include <algorithm>
#include <vector>

#include "echolift/core/lapack.hpp"

namespace echolift {

/// Makes a factor the first rows of the R of itself stacked on some rows, which are used up. Both
/// are given transposed. `triangular` rows take half the work.
inline void fold_rows(const Lapack& lapack, Matrix<double>& factor, Matrix<double>& rows,
                      bool triangular = false) {
  constexpr Index kWorthThreads = 1500;
  const Index k = factor.cols(), count = rows.cols(), others = factor.rows() - k;
  require(rows.rows() == factor.rows() && others >= 0 && k > 0 && count > 0,
          "the rows do not match the factor");
  const Int n(k), m(count), slope(triangular ? count : 0);
  const Index panel = std::min(k, std::clamp<Index>(k / 16, 4, 32));
  lapack.run(k < kWorthThreads, [&] {
    std::vector<double> blocks(panel * k), work(panel * factor.rows());
    int info = 0;
    lapack.dtpqrt(m, n, slope, Int(panel), factor.data(), n, rows.data(), m, blocks.data(),
                  Int(panel), work.data(), &info);
    const auto reflect = [&](const char* op, Index columns, double* top, double* bottom) {
      lapack.dtpmqrt("L", op, m, Int(columns), n, slope, Int(panel), rows.data(), m, blocks.data(),
                     Int(panel), top, n, bottom, m, work.data(), &info);
    };
    if (others > 3 * k) {  // For many targets, forming Q's columns turns the rest into products.
      Matrix<double> top = Matrix<double>::Identity(k, k), bottom = Matrix<double>::Zero(k, count);
      reflect("N", k, top.data(), bottom.data());
      const Matrix<double> before = factor.bottomRows(others);
      multiply_into(lapack.blas, 'N', before, 'T', top, factor.bottomRows(others));
      lapack.blas.gemm('T', 'N', k, others, count, 1.0, bottom.data(), count, row_of(rows, k),
                       count, 1.0, row_of(factor, k), k);
    } else if (others) {
      reflect("T", others, row_of(factor, k), row_of(rows, k));
    }
  });
}

/// X = U diag(values) V', with the vectors as rows. A symmetric X has the `right` ones alone.
struct Factors {
  Vector<double> values;
  Matrix<double> left, right;
};

namespace detail {

inline constexpr char kNoConvergence[] = "a factorisation did not converge";

/// Calls routine(work, size, info) to ask for the size of its workspace, and then in earnest.
template <class Routine>
void with_workspace(Routine routine) {
  double size = 0;
  int info = 0;
  routine(&size, Int(-1), &info);
  require(size > 0 && size < 2e9, "the matrix is too large for LAPACK");
  const Scratch<double> work{Index(size)};
  routine(work.data(), Int(Index(size)), &info);
  require(info == 0, kNoConvergence);
}

}  // namespace detail

/// The rising eigenvalues of the symmetric matrix in an upper triangle, and their vectors.
inline Factors eigenpairs(const Lapack& lapack, Matrix<double> upper) {
  const Index n = upper.rows();
  auto work = [dsyevd = lapack.dsyevd, n, a = std::move(upper)]() mutable {
    Vector<double> values(n);
    std::vector<int> places(3 + 5 * n);
    detail::with_workspace([&](double* space, const int* size, int* info) {
      dsyevd("V", "L", Int(n), a.data(), Int(n), values.data(), space, size, places.data(),
             Int(size_of(places)), info);
    });
    return Factors{std::move(values), {}, std::move(a)};
  };
  return lapack.factorise(10 * std::pow(double(n), 3), std::move(work));
}

/// The largest modulus among the eigenvalues of a square matrix.
inline double largest_modulus(const Lapack& lapack, const Matrix<double>& square) {
  const Index n = square.rows();
  // Some versions of LAPACK scale an extreme matrix, and fail to scale the eigenvalues back.
  int exponent = 0;
  std::frexp(square.cwiseAbs().maxCoeff(), &exponent);
  const double unit = std::ldexp(1.0, exponent - std::clamp(exponent, -400, 400));
  auto work = [dgeev = lapack.dgeev, n, a = Matrix<double>(square.transpose() / unit)]() mutable {
    Vector<double> real(n), imaginary(n);
    detail::with_workspace([&](double* space, const int* size, int* info) {
      dgeev("N", "N", Int(n), a.data(), Int(n), real.data(), imaginary.data(), nullptr, Int(1),
            nullptr, Int(1), space, size, info);
    });
    return real.binaryExpr(imaginary, [](double x, double y) { return std::hypot(x, y); })
        .maxCoeff();
  };
  return unit * lapack.factorise(25 * std::pow(double(n), 3), std::move(work));
}

/// The singular values and vectors.
inline Factors singular_factors(const Lapack& lapack, const Matrix<double>& x) {
  const Index m = x.rows(), n = x.cols(), k = std::min(m, n);
  auto work = [dgesdd = lapack.dgesdd, m, n, k, a = Matrix<double>(x.transpose())]() mutable {
    Vector<double> values(k);
    Matrix<double> left(k, m), right(n, k);
    std::vector<int> places(8 * k);
    detail::with_workspace([&](double* space, const int* size, int* info) {
      dgesdd("S", Int(m), Int(n), a.data(), Int(m), values.data(), left.data(), Int(m),
             right.data(), Int(k), space, size, places.data(), info);
    });
    return Factors{std::move(values), std::move(left), right.transpose()};
  };
  return lapack.factorise(20 * double(x.size()) * double(std::max<Index>(k, 32)), std::move(work));
}

/// The same by Jacobi's method, which is slower but finds small values whatever the columns' units.
inline Factors graded_singular_factors(const Lapack& lapack, const Matrix<double>& x) {
  const Index rows = x.rows(), n = x.cols(), m = std::max(rows, n);
  if (n > std::max<Index>(2 * rows, 500)) {
    Factors found = graded_singular_factors(lapack, x.transpose());
    found.left.swap(found.right);
    return found;
  }
  // It takes no wide matrix. Padding keeps more digits than transposing, where it is affordable.
  Matrix<double> tall = Matrix<double>::Zero(n, m);
  tall.leftCols(rows) = x.transpose();
  auto work = [dgejsv = lapack.dgejsv, rows, m, n, a = std::move(tall)]() mutable {
    Vector<double> values(n);
    Matrix<double> left(n, m), right(n, n);
    std::vector<double> space(2 * (m + n * (n + 3)) + 7);
    std::vector<int> places(m + 3 * n);
    int info = 0;
    dgejsv("F", "U", "V", "N", "N", "N", Int(m), Int(n), a.data(), Int(m), values.data(),
           left.data(), Int(m), right.data(), Int(n), space.data(), Int(size_of(space)),
           places.data(), &info);
    require(info >= 0, detail::kNoConvergence);
    return Factors{values * (space[0] / space[1]), left.leftCols(rows), std::move(right)};
  };
  return lapack.factorise(20 * double(m) * double(n * n), std::move(work));
}

/// The rows of the triangular R with R'R = a(order, order), as far as rounding allows, and `order`.
inline std::pair<Matrix<double>, std::vector<int>> pivoted_root(const Lapack& lapack,
                                                                Matrix<double> a) {
  const Index n = a.rows();
  auto work = [dpstrf = lapack.dpstrf, n, a = std::move(a)]() mutable {
    std::vector<int> order(n);
    std::vector<double> space(2 * n);
    const double usual_tolerance = -1;
    int rank = 0, info = 0;
    dpstrf("L", Int(n), a.data(), Int(n), order.data(), &rank, &usual_tolerance, space.data(),
           &info);
    for (int& place : order) --place;
    return std::pair(Matrix<double>(a.topRows(rank).triangularView<Eigen::Upper>()), order);
  };
  return lapack.factorise(std::pow(double(n), 3), std::move(work));
}

/// An estimate of 1 / |inverse| for an upper triangular matrix, which is its own LU factorisation.
inline double distance_from_singular(const Lapack& lapack, const Matrix<double>& upper) {
  const Index n = upper.rows();
  Matrix<double> a = upper.transpose().triangularView<Eigen::Lower>();
  std::vector<double> space(4 * n);
  std::vector<int> places(n);
  double norm = 1, found = 0;
  int info = 0;
  lapack.run(true, [&] {
    lapack.dgecon("1", Int(n), a.data(), Int(n), &norm, &found, space.data(), places.data(), &info);
  });
  return found;
}

}  // namespace echolift
