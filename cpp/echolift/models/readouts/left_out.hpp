// The exact error of ridge on each row when it is fitted to all the others.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "echolift/core/blas.hpp"
#include "echolift/core/progress.hpp"
#include "echolift/models/readouts/copies.hpp"
#include "echolift/models/readouts/validation.hpp"

namespace echolift {

namespace detail {

/// out = a b.
inline void multiply_rows(const Blas& blas, ConstMatrixView<double> a, ConstMatrixView<double> b,
                          MatrixView<double> out) {
  if (a.cols() == 0) return void(out.setZero());
  blas.gemm('N', 'N', b.cols(), a.rows(), a.cols(), 1.0, b.data(), b.cols(), a.data(), a.cols(),
            0.0, out.data(), out.cols());
}

}  // namespace detail

/// Sums ((basis (gains * loadings) - targets) / slack)^2 over the rows, per alpha and target.
/// `gains` and `slack` have a column per alpha.
inline Matrix<double> squared_misses(const Blas& blas, ConstMatrixView<double> basis,
                                     ConstMatrixView<double> gains,
                                     ConstMatrixView<double> loadings,
                                     ConstMatrixView<double> slack, ConstMatrixView<double> targets,
                                     Progress& progress) {
  constexpr Index kColumns = 128;  // enough for a fast product
  const Index n = basis.rows(), rank = basis.cols(), n_alphas = gains.cols(), m = loadings.cols();
  require(gains.rows() == rank && loadings.rows() == rank && slack.rows() == n &&
              slack.cols() == n_alphas && targets.rows() == n && targets.cols() == m && m > 0,
          "the parts of the misses do not match");
  Matrix<double> sums = Matrix<double>::Zero(n_alphas, m);
  for (Index first = 0, step = ceil_div(kColumns, m); first < n_alphas; first += step) {
    const Index count = std::min(step, n_alphas - first);
    Matrix<double> amounts(rank, count * m), fitted(n, count * m);
    for (Index a = 0; a < count; ++a) {
      amounts.middleCols(a * m, m) = gains.col(first + a).asDiagonal() * loadings;
    }
    detail::multiply_rows(blas, basis, const_view(amounts), view(fitted));
    for (Index i = 0; i < n; ++i) {
      for (Index a = 0; a < count; ++a) {
        const double gain = 1 / slack(i, first + a), *y = row_of(targets, i);
        const double* own = row_of(fitted, i) + a * m;
        double* sum = row_of(sums, first + a);
        for (Index t = 0; t < m; ++t) sum[t] += std::pow(gain * (own[t] - y[t]), 2);
      }
    }
    progress.advance(count);
  }
  return sums;
}

/// Leave-one-out without a second pass, for statistics that still hold their rows.
class KeptRows {
 public:
  /// `rows` is sqrt(w) [1, x, y], whose centred x is U S V'. `basis` is U, `values` is S squared,
  /// `loadings` is U'Y and `total` is each target's sum of squares.
  KeptRows(const Blas& blas, ConstMatrixView<double> rows, bool centred,
           ConstMatrixView<double> basis, ConstVectorView<double> values,
           ConstMatrixView<double> loadings, ConstVectorView<double> total)
      : blas_(blas), basis_(basis), loadings_(loadings), values_(values), total_(total) {
    const Index n = rows.rows(), m = total.size(), rank = values.size();
    n_features_ = rows.cols() - 1 - m;
    require(n_features_ > 0 && basis.rows() == n && basis.cols() == rank &&
                loadings.rows() == rank && loadings.cols() == m,
            "the spectrum does not match the rows");
    roots_ = rows.col(0);
    const Copies copies(rows);
    copies_ = copies.counts, n_free_ = size_of(copies.distinct) - centred;
    // What no alpha can fit. Where there is none, computing it would give only rounding.
    overshoot_.setZero(n, m);
    slack_.setZero(n);
    if (rank >= n_free_) return;
    const Vector<double> level = roots_ * (centred / roots_.norm());
    detail::multiply_rows(blas, basis, loadings, view(overshoot_));
    const Vector<double> means = rows.rightCols(m).transpose() * level;
    overshoot_ += level * means.transpose() - rows.rightCols(m);
    const Vector<double> leverages = level.cwiseAbs2() + basis.rowwise().squaredNorm();
    slack_ = (1 - copies_.array() * leverages.array()).max(kLeastSlack);
  }

  /// The errors of the rows from `first` on, made larger by `doubt_of_luck`.
  Matrix<double> scores(ConstVectorView<double> alphas, Index first, Progress& progress) const {
    const Matrix<double> removed = removed_by(alphas);
    Matrix<double> slack = slack_of(removed);
    slack.topRows(first).fill(std::numeric_limits<double>::infinity());
    Matrix<double> sums =
        squared_misses(blas_, const_view(basis_), const_view(removed), const_view(loadings_),
                       const_view(slack), const_view(overshoot_), progress);
    for (Index t = 0; t < total_.size(); ++t) sums.col(t) *= total_[t] > 0 ? 1 / total_[t] : 0;
    const double spare = double(std::max<Index>(n_free_ - values_.size(), 0));
    for (Index a = 0; a < alphas.size(); ++a) {
      sums.row(a) *=
          doubt_of_luck(spare + removed.col(a).sum(), spare + removed.col(a).squaredNorm(),
                        values_.size(), n_features_);
    }
    return sums;
  }

  /// Each row's targets less their predictions from the other rows.
  Matrix<double> misses(double alpha) const {
    const Matrix<double> removed = removed_by({&alpha, 1}), slack = slack_of(removed);
    const Matrix<double> amounts = removed.col(0).asDiagonal() * loadings_;
    Matrix<double> out(basis_.rows(), total_.size());
    detail::multiply_rows(blas_, const_view(basis_), const_view(amounts), view(out));
    out -= overshoot_;
    for (Index i = 0; i < out.rows(); ++i) {
      out.row(i) /= slack(i, 0) * (roots_[i] > 0 ? roots_[i] : 1);
    }
    return out;
  }

 private:
  /// alpha / (value + alpha), with a column per alpha.
  Matrix<double> removed_by(ConstVectorView<double> alphas) const {
    const double least = values_.size() ? kRounding * kRounding * values_.maxCoeff() : 0;
    Matrix<double> removed(values_.size(), alphas.size());
    for (Index a = 0; a < alphas.size(); ++a) {
      const double alpha = std::max(alphas[a], least);
      removed.col(a) = alpha / (values_.array() + alpha);
    }
    return removed;
  }

  /// 1 - leverage, with a column per alpha. It is infinite for a row that does not count.
  Matrix<double> slack_of(const Matrix<double>& removed) const {
    const Matrix<double> squares = basis_.cwiseAbs2();
    Matrix<double> slack(basis_.rows(), removed.cols());
    detail::multiply_rows(blas_, const_view(squares), const_view(removed), view(slack));
    for (Index i = 0; i < slack.rows(); ++i) {
      for (Index a = 0; a < slack.cols(); ++a) {
        const double own = slack_[i] + copies_[i] * slack(i, a);
        slack(i, a) = own > 0 && roots_[i] > 0 ? own : std::numeric_limits<double>::infinity();
      }
    }
    return slack;
  }

  const Blas& blas_;
  Matrix<double> basis_, loadings_, overshoot_;  // the last is of least squares over the targets
  Vector<double> values_, total_, roots_, copies_, slack_;
  Index n_features_, n_free_;
};

}  // namespace echolift
