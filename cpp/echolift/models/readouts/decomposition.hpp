// The centred ridge problem by its singular values. That serves triangular factors, columns of very
// different sizes, an alpha that is lost in rounding, and whatever else a `Reduction` does not
// suit.
#pragma once

#include <optional>

#include "echolift/kernels/layer_product.hpp"
#include "echolift/models/readouts/centred_sums.hpp"
#include "echolift/models/readouts/left_out.hpp"

namespace echolift {

/// X = U S V', without the singular values that are lost in rounding.
struct Spectrum {
  Vector<double> values;    ///< S squared
  Matrix<double> left;      ///< U', unless only the normal equations were known
  Matrix<double> right;     ///< V', unless it has to be made from U and X
  Matrix<double> loadings;  ///< U'Y
  double precision;         ///< the smallest alpha that means anything, over the largest value
};

/// Solutions have a row per target, for each alpha in turn. The sums must outlive it.
class Decomposition {
  using Alphas = ConstVectorView<double>;

 public:
  Decomposition(const CentredSums& sums, const SumsRule& rule)
      : sums_(sums), statistics_(sums.statistics()), lapack_(rule.lapack) {
    if (statistics_.form == SumsForm::gram) return;
    const Index n = statistics_.n_features(), m = statistics_.n_targets();
    const Matrix<double> rows = centred_rows();
    x_ = rows.leftCols(n) * sums.scale().asDiagonal(), y_ = rows.rightCols(m);
    dual_ = statistics_.form == SumsForm::rows && !rule.precise && sums.suits_dual();
  }

  const Spectrum& spectrum() {
    if (spectrum_) return *spectrum_;
    if (dual_) {
      Matrix<double> kernel = Matrix<double>::Zero(x_.rows(), x_.rows());
      Progress unwatched;
      add_gram(TransposedRows(x_.data(), x_.rows(), x_.cols(), x_.cols()), view(kernel), unwatched);
      auto [values, vectors] = above_rounding(std::move(kernel));
      Matrix<double> loadings = product(vectors, y_);
      return spectrum_.emplace(Spectrum{values, std::move(vectors), {}, loadings, 1e-14});
    }
    if (statistics_.form == SumsForm::gram) {
      auto [xx, xy] = sums_.normal_equations();
      if (!is_graded(const_view(Vector<double>(xx.diagonal())))) {
        auto [values, vectors] = above_rounding(std::move(xx));
        const Matrix<double> loadings =
            values.cwiseSqrt().cwiseInverse().asDiagonal() * product(vectors, xy);
        return spectrum_.emplace(Spectrum{values, {}, std::move(vectors), loadings, 1e-14});
      }
      take_root(xx, xy);
    }
    return spectrum_.emplace(singular_spectrum());
  }

  /// V'. For a wide X it costs more than all the rest, and a solution does not need it.
  Matrix<double> directions() {
    const Spectrum& found = spectrum();
    if (!dual_) return found.right;
    return found.values.cwiseSqrt().cwiseInverse().asDiagonal() * product(found.left, x_);
  }

  /// The whole symmetric X'X, and X'Y.
  std::pair<Matrix<double>, Matrix<double>> normal_equations(Progress& progress) const {
    if (statistics_.form == SumsForm::gram) return sums_.normal_equations();
    Matrix<double> upper = Matrix<double>::Zero(x_.cols(), x_.cols());
    add_gram(PackedRows(const_view(x_)), view(upper), progress);
    return {upper.selfadjointView<Eigen::Upper>(), product(y_.transpose(), x_).transpose()};
  }

  Vector<double> candidates() {
    const Spectrum& found = spectrum();
    const double unit = sums_.unit();
    if (!found.values.size()) return Vector<double>::Constant(1, unit);
    return candidate_alphas(found.values.minCoeff(), found.values.maxCoeff(), found.precision,
                            unit);
  }

  Matrix<double> scores(Alphas alphas, bool blend) {
    const Spectrum& found = spectrum();
    return spectral_scores(const_view(found.values), const_view(found.loadings),
                           const_view(sums_.moments().total), alphas, sums_.free_rows(), blend);
  }

  /// As `KeptRows::scores`.
  Matrix<double> left_out_scores(Alphas alphas, Index first, Progress& progress) {
    Matrix<double> errors;
    with_kept_rows([&](const KeptRows& rows) { errors = rows.scores(alphas, first, progress); });
    return errors;
  }

  /// Each row's targets less their predictions from the other rows, which must have been kept.
  Matrix<double> misses(double alpha) {
    Matrix<double> found;
    with_kept_rows([&](const KeptRows& rows) { found = rows.misses(alpha); });
    return found;
  }

  Matrix<double> solve_each(Alphas alphas) {
    const Index m = statistics_.n_targets();
    return solutions(spectrum(), alphas.transpose().replicate(m, 1).reshaped());
  }

  /// Solves for one alpha, or for one per target.
  Matrix<double> solve(Alphas alpha) {
    return solutions(spectrum(), alpha.replicate(statistics_.n_targets() / alpha.size(), 1));
  }

  /// Solves for one alpha by the cheapest method that keeps its digits. Tells `lost` if the normal
  /// equations have none to keep.
  Matrix<double> solve_once(double alpha, const std::function<void(double)>& lost,
                            Progress& progress) {
    const Index n = statistics_.n_features(), m = statistics_.n_targets();
    if (statistics_.form == SumsForm::gram) {
      const auto [xx, xy] = sums_.normal_equations();
      if (alpha > 0) {
        Matrix<double> both(n, n + m);
        both << xx, xy;
        both.diagonal().array() += alpha;
        const Matrix<double> found = solve_in_place(view(both), progress);
        if (found.rows()) return found.transpose();
        if (lost) lost(alpha);
      }
      take_root(xx, xy);
    } else if (statistics_.form == SumsForm::factor && alpha > 0) {
      Matrix<double> factor(n + m, n), penalty = std::sqrt(alpha) * factor.Identity(n + m, n);
      factor << x_.transpose(), y_.transpose();
      fold_rows(lapack_, factor, penalty, true);
      return solve_upper(factor.topRows(n).transpose(), factor.bottomRows(m).transpose())
          .transpose();
    } else if (statistics_.form == SumsForm::factor && has_full_rank()) {
      return solve_upper(x_, y_).transpose();
    }
    return solutions(singular_spectrum(), Vector<double>::Constant(m, alpha));
  }

 private:
  /// Any [X, Y] with the inner products of the centred rows, before they are scaled.
  Matrix<double> centred_rows() const {
    const ConstMatrixView<double> z = statistics_.matrix();
    const Index height = z.rows(), width = z.cols() - 1;
    if (statistics_.form == SumsForm::factor) {
      // The first row of R holds the means, and the rest is the factor of the centred rows.
      if (statistics_.centred) return z.bottomRightCorner(height - 1, width);
      Matrix<double> factor = z.bottomRightCorner(height - 1, width).transpose();
      Matrix<double> first = z.topRightCorner(1, width).transpose();
      fold_rows(lapack_, factor, first);
      return factor.transpose();
    }
    if (!statistics_.centred) return z.rightCols(width);
    if (height == 1) return Matrix<double>::Zero(1, width);
    return reflect_rows(const_view(Vector<double>(z.col(0))), z)
        .bottomRightCorner(height - 1, width);
  }

  /// Makes X and Y from the normal equations, as far as rounding allows, whatever their units.
  void take_root(const Matrix<double>& xx, const Matrix<double>& xy) {
    const Vector<double> norms = (xx.diagonal().array() > 0).select(xx.diagonal().cwiseSqrt(), 1);
    const Vector<double> to_unit = norms.cwiseInverse();
    auto [factor, order] = pivoted_root(lapack_, to_unit.asDiagonal() * xx * to_unit.asDiagonal());
    const Index rank = factor.rows();
    x_.resize(rank, xx.cols()), y_.resize(rank, xy.cols());
    for (Index j = 0; j < xx.cols(); ++j) x_.col(order[j]) = factor.col(j) *= norms[order[j]];
    // R'Y = X'Y is an upper triangular system once its rows and columns are reversed.
    for (Index i = 0; i < rank; ++i) y_.row(rank - 1 - i) = xy.row(order[i]);
    y_ = solve_upper(factor.leftCols(rank).transpose().reverse(), y_).colwise().reverse();
  }

  /// The BLAS gets only what is worth its threads, which go on spinning afterwards.
  Matrix<double> product(const Matrix<double>& a, const Matrix<double>& b) const {
    constexpr double kWorthThreads = 2e9;
    Matrix<double> out = Matrix<double>::Zero(a.rows(), b.cols());
    if (double(a.size()) * double(b.cols()) > kWorthThreads) {
      multiply_into(lapack_.blas, 'N', a, 'N', b, out);
    } else {
      neural::product(a.rows(), b.cols(), a.cols(), {a.data(), a.cols(), 1},
                      {b.data(), b.cols(), 1}, out.data(), b.cols(), false);
    }
    return out;
  }

  Vector<double> sizes() const { return sums_.moments().sizes.cwiseProduct(sums_.scale()); }

  /// Substitution ignores the columns' units, where singular values do not.
  bool has_full_rank() const {
    const Vector<double> norms = sizes();
    return (norms.array() > 0).all() &&
           distance_from_singular(lapack_, x_ * norms.cwiseInverse().asDiagonal()) > 64 * kRounding;
  }

  std::pair<Vector<double>, Matrix<double>> above_rounding(Matrix<double> upper) const {
    const Factors found = eigenpairs(lapack_, std::move(upper));
    const double least = std::max(8 * kRounding * found.values.maxCoeff(), 1e-280);
    const Index rank = (found.values.array() > least).count();
    return {found.values.tail(rank), found.right.bottomRows(rank)};
  }

  Spectrum singular_spectrum() const {
    if (!x_.rows()) return {{}, {}, Matrix<double>(0, x_.cols()), y_, 1e-24};
    const bool graded = is_graded(const_view(Vector<double>(x_.colwise().squaredNorm())));
    const auto [values, left, right] =
        graded ? graded_singular_factors(lapack_, x_) : singular_factors(lapack_, x_);
    // Each column's norm before centring sets its rounding error.
    const Vector<double> norms = sizes();
    const double shared = graded ? 0 : values.maxCoeff();
    std::vector<Index> kept;
    for (Index k = 0; k < values.size(); ++k) {
      const double rounding = right.row(k).cwiseProduct(norms.transpose()).norm() + shared;
      if (values[k] > 32 * kRounding * rounding && values[k] > 1e-140) kept.push_back(k);
    }
    Spectrum found{values(kept).cwiseAbs2(),
                   left(kept, Eigen::all),
                   right(kept, Eigen::all),
                   {},
                   graded ? 1e-300 : 1e-24};
    found.loadings = product(found.left, y_);
    return found;
  }

  /// `alphas` has one value for each row of the result.
  Matrix<double> solutions(const Spectrum& found, const Vector<double>& alphas) const {
    const bool wide = found.right.cols() == 0;
    const Eigen::ArrayXd gains = wide ? Eigen::ArrayXd::Ones(found.values.size()).eval()
                                      : found.values.array().sqrt().eval();
    Matrix<double> amounts(alphas.size(), gains.size());
    for (Index i = 0; i < alphas.size(); ++i) {
      amounts.row(i) = gains / (found.values.array() + alphas[i]) *
                       found.loadings.col(i % found.loadings.cols()).array();
    }
    if (!wide) return product(amounts, found.right);
    return product(product(amounts, found.left), x_);
  }

  void with_kept_rows(const std::function<void(const KeptRows&)>& use) {
    const Spectrum& found = spectrum();
    const ConstMatrixView<double> z = statistics_.matrix();
    Matrix<double> basis = Matrix<double>::Zero(z.rows(), found.values.size());
    basis.bottomRows(found.left.cols()) = found.left.transpose();
    if (statistics_.centred)
      basis = reflect_rows(const_view(Vector<double>(z.col(0))), const_view(basis));
    lapack_.run(true, [&] {
      use(KeptRows(lapack_.blas, z, statistics_.centred, const_view(basis),
                   const_view(found.values), const_view(found.loadings),
                   const_view(sums_.moments().total)));
    });
  }

  const CentredSums& sums_;
  const Statistics& statistics_;
  const Lapack& lapack_;
  Matrix<double> x_, y_;  // with the problem's inner products; for a Gram matrix, made when needed
  bool dual_ = false;     // whether XX' will do for the spectrum
  std::optional<Spectrum> spectrum_;
};

}  // namespace echolift
