// Ridge weights for any penalty, and the choice among penalties, from one set of statistics.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>

#include "echolift/models/readouts/decomposition.hpp"
#include "echolift/models/readouts/time_folds.hpp"

namespace echolift {

struct RidgeRule {
  SumsRule sums;
  std::optional<Vector<double>> factors;  ///< of each feature's penalty
  std::function<void(double)> lost;  ///< is told of an alpha that the normal equations have lost
};

struct AlphaChoice {
  Vector<double> alpha;  ///< one for all the targets, or one for each
  /// The candidates, and their scores averaged over the targets. Empty if nothing was chosen.
  Vector<double> alphas, scores;
};

/// A solution minimises |X w + c - y|^2 + alpha sum(factors * w^2), with the rows weighted. The
/// factorisations are made when first needed, so a path is for one thread at a time.
class RidgePath {
  using Alphas = ConstVectorView<double>;

 public:
  RidgePath(Gathered rows, RidgeRule rule) : rows_(std::move(rows)), rule_(std::move(rule)) {}
  RidgePath(const RidgePath&) = delete;

  const Gathered& rows() const { return rows_; }
  const RidgeRule& rule() const { return rule_; }

  CentredSums& centred() {
    if (!centred_) {
      const auto factors = rule_.factors ? std::optional(const_view(*rule_.factors)) : std::nullopt;
      centred_ = std::make_unique<CentredSums>(rows_.statistics, factors);
    }
    return *centred_;
  }

  Decomposition& decomposition() {
    if (!decomposition_) decomposition_ = std::make_unique<Decomposition>(centred(), rule_.sums);
    return *decomposition_;
  }

  /// Two alphas per decade, over the whole range in which they have an effect.
  Vector<double> candidates(Progress& progress) {
    return reduction(progress) ? reduction_->candidates() : decomposition().candidates();
  }

  /// Solves for one alpha, or for one per target. `spectral` factors for all alphas, which costs
  /// several solves once and then nothing.
  Fits solve(Alphas alpha, bool spectral, Progress& progress) {
    const Statistics& statistics = rows_.statistics;
    const Index n = statistics.n_features(), m = statistics.n_targets();
    require(alpha.size() == 1 || alpha.size() == m, "give one alpha, or one per target");
    spectral = spectral || alpha.size() > 1;
    if (!spectral && statistics.form == SumsForm::gram && statistics.n_rows && alpha[0] > 0) {
      const Vector<double> penalties = alpha[0] * rule_.factors.value_or(Vector<double>::Ones(n));
      if (auto fit = statistics.sums().solve(const_view(penalties), progress))
        return std::move(*fit);
    }
    if (!spectral && statistics.form == SumsForm::rows && !rule_.sums.precise && alpha[0] > 0) {
      if (auto found = centred().solve_dual(alpha[0], progress))
        return centred().exact_fits(std::move(*found));
    }
    if (!spectral)
      return centred().exact_fits(decomposition().solve_once(alpha[0], rule_.lost, progress));
    if (!resolves(alpha, progress).all()) return centred().exact_fits(decomposition().solve(alpha));
    const Vector<double> each = alpha.replicate(m / alpha.size(), 1);
    return centred().exact_fits(reduction_->solve(const_view(each), progress));
  }

  /// Solves for each alpha, at little more than the cost of one solve. One that is lost in rounding
  /// gives NaN, unless the fits are to be `exact`.
  Fits solve_each(Alphas alphas, bool exact, Progress& progress) {
    const Vector<bool> resolved = resolves(alphas, progress);
    Matrix<double> solutions = (exact ? resolved.all() : resolved.any())
                                   ? reduction_->solve_each(alphas, progress)
                                   : decomposition().solve_each(alphas);
    return exact ? centred().exact_fits(std::move(solutions))
                 : centred().fits(std::move(solutions));
  }

  /// Estimates that take the rows to be independent, as in validation.hpp.
  Matrix<double> scores(Alphas alphas, bool automatic, bool leave_out, Progress& progress) {
    const bool reduced = resolves(alphas, progress).all();
    if (!leave_out || !centred().leaves_out()) {
      return reduced ? reduction_->scores(alphas, centred().free_rows(), automatic)
                     : decomposition().scores(alphas, automatic);
    }
    // No other rows could predict a start from rest, and its misses would drown all the others.
    const auto& folds = rows_.folds;
    const Index height = rows_.statistics.height;
    Index first = folds && !folds->is_short() ? std::min(folds->parts[0].height, height) : 0;
    if (centred().distinct_among(first) == centred().distinct_among(height)) first = 0;
    return double(height) / double(height - first) *
           (reduced ? reduction_->left_out_scores(alphas, centred().distinct_among(first), progress)
                    : decomposition().left_out_scores(alphas, first, progress));
  }

  /// Each target's best alpha. Targets that add up to a constant, as one-hot labels do, share one,
  /// so that the outputs add up too.
  AlphaChoice best(Alphas alphas, ConstMatrixView<double> scores) {
    const Vector<bool> varying = centred().shares().array() > 0;
    require(alphas.size() > 0 && scores.rows() == alphas.size() && scores.cols() == varying.size(),
            "the scores need a row per alpha and a column per target");
    // Of scores that differ by rounding alone, the largest alpha is the safest.
    const auto least = [&](const auto& column) {
      const Index at = std::min_element(column.begin(), column.end()) - column.begin();
      return (column.array() < column[at] * (1 + 1e-12)).select(alphas, alphas[at]).maxCoeff();
    };
    Vector<double> mean = scores.col(0);
    for (Index a = 0; a < mean.size() && varying.any(); ++a) {
      mean[a] = varying.select(scores.row(a).transpose(), 0).sum() / double(varying.count());
    }
    const bool shared = varying.size() == 1 || rows_.statistics.sums().targets_add_up();
    Vector<double> alpha = Vector<double>::Constant(shared ? 1 : varying.size(), least(mean));
    for (Index t = 0; t < varying.size() && !shared; ++t) {
      if (varying[t]) alpha[t] = least(scores.col(t));
    }
    return {std::move(alpha), alphas, std::move(mean)};
  }

  /// Picks among the given alphas, or among all, without the rows. If not `automatic`, the estimate
  /// is plain generalised cross-validation.
  AlphaChoice choose(std::optional<Alphas> given, bool automatic, Progress& progress) {
    if (given && given->size() == 1) return {*given, {}, {}};
    const Vector<double> alphas = given ? Vector<double>(*given) : candidates(progress);
    Matrix<double> found = scores(const_view(alphas), automatic, automatic, progress);
    if (rows_.folds && rows_.folds->is_short()) {
      const double cautious = std::min(kCautiousShare * centred().size(), alphas.maxCoeff());
      for (Index a = 0; a < alphas.size(); ++a) {
        if (alphas[a] < cautious) found.row(a).fill(HUGE_VAL);
      }
    } else if (rows_.folds) {
      found = held_out_scores(alphas, found, progress);
    }
    return best(const_view(alphas), const_view(found));
  }

 private:
  bool reduction(Progress& progress) {
    if (!reduced_) reduction_ = centred().reduction(rule_.sums.precise, progress);
    reduced_ = true;
    return bool(reduction_);
  }

  /// Whether the reduction serves each alpha.
  Vector<bool> resolves(Alphas alphas, Progress& progress) {
    require(alphas.size() > 0, "an alpha is needed");
    return reduction(progress) ? reduction_->resolves(alphas)
                               : Vector<bool>::Zero(alphas.size()).eval();
  }

  /// Each of the two later parts is predicted from the first part and the other.
  Matrix<double> held_out_scores(const Vector<double>& alphas, const Matrix<double>& single,
                                 Progress& progress) {
    constexpr Index kMostValues = 4 << 20;  // of the fits that are held at once
    const Statistics& whole = rows_.statistics;
    const auto& parts = rows_.folds->parts;
    const Index n = whole.n_features(), m = whole.n_targets(), count = alphas.size();
    const Index together = std::max<Index>(1, kMostValues / (n * m));
    const Vector<double> factors = rule_.factors.value_or(Vector<double>::Ones(n));
    // In the form of the whole, a half is solved as quickly and as precisely.
    const Statistics first =
        Summation(parts[0], whole.n_rows - parts[0].n_rows, rule_.sums, progress).finish();
    Matrix<double> errors = Matrix<double>::Zero(count, m), gains = errors;
    for (const int learnt : {1, 2}) {
      RidgePath half({merged(first, parts[learnt], rule_.sums, progress), std::nullopt}, rule_);
      for (Index a = 0; a < count; a += together) {
        const Index size = std::min(together, count - a);
        const Fits fits = half.solve_each({alphas.data() + a, size}, false, progress);
        errors.middleRows(a, size) += parts[3 - learnt].sums().squared_errors(fits);
        for (Index i = 0; i < size * m; ++i) {
          gains(a + i / m, i % m) += fits.weights.row(i).cwiseAbs2().dot(factors) / 2;
        }
      }
    }
    const Vector<double> shares = centred().shares(), weighted = shares * whole.weight();
    const double n_rows = double(parts[0].n_rows + parts[1].n_rows + parts[2].n_rows);
    errors *= (weighted / (parts[1].weight() + parts[2].weight())).asDiagonal();
    gains *= (shares * centred().size() / double(n)).asDiagonal();
    const Vector<double> steps = rows_.folds->steps.cwiseProduct(weighted) / (2 * n_rows);
    return scores_in_time(const_view(errors), const_view(single), const_view(gains),
                          const_view(steps));
  }

  Gathered rows_;
  RidgeRule rule_;
  std::unique_ptr<CentredSums> centred_;
  std::unique_ptr<Reduction> reduction_;
  bool reduced_ = false;
  std::unique_ptr<Decomposition> decomposition_;
};

/// All that a ridge readout learns.
struct RidgeFit {
  Gathered rows;
  AlphaChoice choice;
  Fits fit;
};

/// Adds the blocks to the path's rows, chooses alpha, and solves.
inline RidgeFit learn(const RidgePath& known, const ReadBlocks& read, Index n_rows,
                      std::optional<ConstVectorView<double>> alphas, bool automatic,
                      Progress& progress) {
  RidgePath path(extended(known.rows(), read, n_rows, known.rule().sums, progress), known.rule());
  AlphaChoice choice = path.choose(alphas, automatic, progress);
  Fits fit = path.solve(const_view(choice.alpha), choice.scores.size() > 0, progress);
  return {path.rows(), std::move(choice), std::move(fit)};
}

}  // namespace echolift
