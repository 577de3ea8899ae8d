// How much better a column's next row is predicted once its phase in a cycle is known.
#pragma once

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "echolift/core/types.hpp"

namespace echolift {

/// What one period adds to the regression of one column.
struct PhaseFit {
  double evidence = 0;   ///< the log Bayes factor
  double explained = 0;  ///< the share of the squared errors that goes away
  Index harmonics = 0;   ///< of the best profile; 0 if the rows cannot test the period
  double wave = 0;       ///< the evidence for the simplest profile
  double size = 0;       ///< the share of the variance around the line that the profile has
};

/// Regresses each row on a line and on leaky means of the rows before it, which stand for trends,
/// wandering levels and irregular swings. A season must predict what these do not.
class PhaseRegression {
 public:
  /// `x` has NaN for gaps, but not at its ends.
  explicit PhaseRegression(Vector<double> x) : values_(std::move(x)) {
    if (calm()) lay_out_regressors();
  }

  /// False for a constant or a line.
  bool varies() const { return known_.size() > 0; }
  Index size() const { return values_.size(); }
  /// The rows less their line and the seasons taken, and 0 in gaps.
  Vector<double> levels() const {
    const Index q = rows_.cols() - 1, time = q - 1;
    return rows_.col(q) - gram_(q, time) / gram_(time, time) * rows_.col(time);
  }
  /// The errors without a further season. They are 0 in gaps, and have a mean square of 1.
  const Vector<double>& errors() const { return errors_; }

  /// The correlation of the changes from row to row with those `lag` rows earlier.
  double correlation(Index lag) const {
    const Index n = std::max<Index>(size() - lag, 0);
    return changes_.head(n).dot(changes_.tail(n)) / changes_.squaredNorm();
  }

  /// Tries profiles of 1, 2, 4 and 8 harmonics, and one with a free value at each phase.
  PhaseFit weigh(Index period) const {
    if (2 * period > size()) return {};
    const Folded folded = fold(period);
    const Index n_phases = (folded.counts.array() > 0).count();
    PhaseFit best{-std::numeric_limits<double>::infinity(), 0, 0};
    int n_profiles = 0;
    const auto consider = [&](Index harmonics, const Matrix<double>& projections) {
      const Index terms = std::min(new_terms(period, harmonics), n_phases - 1);
      if (terms < 1 || terms >= freedom_) return;
      const Matrix<double> left = gram_ - projections.transpose() * projections;
      const double explained = std::max(1 - squared_error(left) / squared_error_, 0.0);
      const double evidence = log_bayes_factor(explained, double(terms));
      if (n_profiles++ == 0) best.wave = evidence;
      if (!(evidence > best.evidence)) return;
      const double size = 1 - squared_error(left.bottomRightCorner(2, 2)) /
                                  squared_error(gram_.bottomRightCorner(2, 2));
      best = {evidence, explained, harmonics, best.wave, size};
    };
    Index most = 0;
    for (Index k = 1; k <= kMostHarmonics && 4 * k <= period; k *= 2) most = k;
    if (most > 0) {
      const Matrix<double> waves = harmonic_basis(period, most);
      const Matrix<double> projections =
          factorize(waves, folded.counts).matrixL().solve(waves * folded.sums);
      for (Index k = 1; k <= most; k *= 2) consider(k, projections.topRows(2 * k + 1));
    }
    consider(period / 2,
             folded.counts.cwiseMax(1).cwiseSqrt().cwiseInverse().asDiagonal() * folded.sums);
    if (n_profiles > 0) best.evidence -= std::log(double(n_profiles));
    if (n_profiles == 0) best = {};
    const double exact = taken_.empty() ? kExactRow * double(exact_repeats(period)) : 0;
    return exact > std::max(best.evidence, 0.0) ? PhaseFit{exact, 1, period / 2, exact, 1} : best;
  }

  /// The share of `levels()` that is left by a line and one wave of this period.
  double left_by_wave(Index period) const {
    const Folded folded = fold(period);
    const Matrix<double> waves = harmonic_basis(period, 1);
    const Matrix<double> projections =
        factorize(waves, folded.counts).matrixL().solve(waves * folded.sums.rightCols(2));
    const Matrix<double> line = gram_.bottomRightCorner(2, 2);
    return squared_error(line - projections.transpose() * projections) / squared_error(line);
  }

  /// Makes the period part of the regression, so that others are weighed beside it.
  void take(Index period) {
    const bool frequent = size() >= kFrequent * period;
    const Index harmonics = frequent ? period / 2 : weigh(period).harmonics;
    if (harmonics == 0) return;
    freedom_ -= new_terms(period, harmonics);
    taken_.push_back({period, harmonics});
    // Profiles overlap where the rows end within a cycle, so all are fitted again.
    for (auto season = taken_.rbegin(); season != taken_.rend(); ++season) subtract(*season);
    solve();
    if (!frequent) return;
    // A season that changes would pass for its own multiples and neighbours, were it not followed
    // by the errors of earlier cycles.
    Matrix<double> wider = Matrix<double>::Zero(size(), rows_.cols() + 2);
    wider.rightCols(rows_.cols()) = rows_;
    for (Index t = period; t < size(); ++t) {
      wider(t, 0) = errors_[t - period];
      wider(t, 1) = wider(t - period, 1) + (errors_[t - period] - wider(t - period, 1)) / kSpacing;
    }
    rows_ = known_.asDiagonal() * wider;
    freedom_ -= 2;
    subtract(taken_.back());
    solve();
  }

 private:
  struct Folded {
    Matrix<double> sums;  // (phase, column of `rows_`)
    Vector<double> counts;
  };
  struct Profile {
    Index period, harmonics;
  };

  // In upper quartiles of the changes. Gaussian ones pass it once in 200,000 rows.
  static constexpr double kChangeLimit = 4;
  // Relative differences below this are rounding errors.
  static constexpr double kRounding = 1e-12;
  // The variance of a noise, 1% of a change, that every row is taken to have. Without it, a clean
  // wave would be predicted as well from its last two rows as from its phase.
  static constexpr double kLeastNoise = 1e-4;
  // Each leaky mean remembers this many times as long as the one before.
  static constexpr Index kSpacing = 4;
  // A regressor needs this many rows per row of its memory.
  static constexpr Index kRowsPerMemory = 12;
  // Finer shapes than these are left to the free profile, as the cost grows with their square.
  static constexpr Index kMostHarmonics = 8;
  // With fewer cycles, a free profile would swallow much of any other season.
  static constexpr Index kFrequent = 5;
  // A new value that repeats by chance is as rare as a guessed digit: log(10).
  static constexpr double kExactRow = 2.302585092994046;

  static double quantile(std::vector<double>& values, double level) {
    const auto place = values.begin() + Index(level * double(values.size() - 1));
    std::nth_element(values.begin(), place, values.end());
    return *place;
  }

  /// Each known row's change since the last known one, less the median change per row.
  static Vector<double> changes_of(const Vector<double>& x) {
    Vector<double> changes = Vector<double>::Zero(x.size());
    std::vector<double> slopes;
    for (Index t = 1, last = 0; t < x.size(); ++t) {
      if (std::isnan(x[t])) continue;
      slopes.push_back((x[t] - x[last]) / double(t - last));
      last = t;
    }
    const double slope = slopes.empty() ? 0 : quantile(slopes, 0.5);
    for (Index t = 1, last = 0; t < x.size(); ++t) {
      if (std::isnan(x[t])) continue;
      const double change = x[t] - x[last] - slope * double(t - last);
      if (std::abs(change) > kRounding * std::max(std::abs(x[t]), std::abs(x[last]))) {
        changes[t] = change;
      }
      last = t;
    }
    return changes;
  }

  /// Sets `changes_`, with outliers and steps cut down to size, and `known_`.
  bool calm() {
    const Index n = size();
    const auto present = values_.array() == values_.array();
    // No change across a gap, and no sum of changes, can overflow at this scale.
    const double scale = 0.125 / double(n);
    changes_ = changes_of(scale * values_);
    if (!(values_.array() <= 0).any()) {
      // Logarithms, if they give the changes a higher Laplace likelihood (Box and Cox, 1964).
      const Vector<double> logs = values_.unaryExpr([](double v) { return std::log(v); });
      const Vector<double> ratios = changes_of(logs);
      const double typical = std::exp(present.select(logs, 0).sum() / double(present.count()));
      if (scale * typical * ratios.lpNorm<1>() < changes_.lpNorm<1>()) changes_ = ratios;
    }
    // Changes of zero do not count, or every sale of a rare item would be an outlier.
    std::vector<double> sizes;
    for (const double change : changes_) {
      if (change != 0) sizes.push_back(std::abs(change));
    }
    if (sizes.empty()) return false;
    const double quartile = quantile(sizes, 0.75);
    known_.setZero(n);
    for (Index t = 1, last = 0; t < n; ++t) {
      if (!present[t]) continue;
      const double limit = kChangeLimit * double(t - last);
      changes_[t] = std::clamp(changes_[t] / quartile, -limit, limit);
      // After a longer gap the regressors are stale.
      known_[t] = t - last <= kSpacing;
      last = t;
    }
    changes_ = present.select(changes_.array() - changes_.sum() / double(present.count()), 0);
    changes_ /= std::sqrt(changes_.squaredNorm() / double(present.count()));
    return true;
  }

  /// Sets `rows_` to the regressors, which end with the time, and then the row itself.
  void lay_out_regressors() {
    const Index n = size(), n_known = Index(known_.sum());
    Vector<double> levels(n), last = Vector<double>::Zero(n);
    std::partial_sum(changes_.begin(), changes_.end(), levels.begin());
    levels.array() -= levels[0];
    last.tail(n - 1) = levels.head(n - 1);
    std::vector<Vector<double>> columns{last};
    if (n_known >= 2 * kRowsPerMemory) {
      columns.emplace_back(n);
      columns.back() << 0, last.head(n - 1);
    }
    for (Index memory = kSpacing; kRowsPerMemory * memory <= n_known; memory *= kSpacing) {
      // A plain mean at first, so that the first row does not linger.
      Vector<double> mean = last;
      for (Index t = 1; t < n; ++t) {
        mean[t] = mean[t - 1] + 1 / double(std::min(t, memory)) * (last[t] - mean[t - 1]);
      }
      columns.push_back(std::move(mean));
    }
    columns.push_back(Vector<double>::LinSpaced(n, 0, double(n - 1)));
    columns.push_back(std::move(levels));
    const Index width = size_of(columns);
    rows_.resize(n, width);
    for (Index j = 0; j < width; ++j) rows_.col(j) = columns[j];
    rows_ = known_.asDiagonal() * rows_;
    freedom_ = n_known - width;
    subtract({1, 0});
    solve();
  }

  void solve() {
    const Index q = rows_.cols() - 1;
    const double n_known = std::max(known_.sum(), 1.0);
    gram_ = rows_.transpose() * rows_;
    gram_.diagonal().array() += kLeastNoise * n_known;
    squared_error_ = squared_error(gram_);
    const Vector<double> weights = gram_.topLeftCorner(q, q).llt().solve(gram_.col(q).head(q));
    errors_ = rows_.col(q) - rows_.leftCols(q) * weights;
    // Rounding errors stay small, instead of being scaled up into a signal.
    errors_ /= std::sqrt(errors_.squaredNorm() / n_known + kRounding);
    kurtosis_ = std::max(errors_.array().square().square().sum() / n_known - 3, 0.0);
  }

  /// Of the last column's regression on the others.
  static double squared_error(const Matrix<double>& gram) {
    const double pivot = gram.llt().matrixLLT()(gram.rows() - 1, gram.rows() - 1);
    return pivot * pivot;
  }

  /// Zellner's g-prior, with the likeliest g (Liang and others, 2008) among those that can be told
  /// from noise: three standard deviations of the F ratio, or more.
  double log_bayes_factor(double explained, double terms) const {
    const double n = double(freedom_);
    const double ratio = explained / terms / ((1 - explained) / (n - terms));
    const double g = std::max(ratio - 1, 3 * std::sqrt(2 / terms));
    const double gaussian = -(terms * std::log1p(g) + n * std::log1p(-explained * g / (1 + g))) / 2;
    // Where a few rows make most of the errors, a chance meeting of two at one phase proves little.
    return gaussian / (1 + kurtosis_ * terms / n);
  }

  /// The sines and cosines that no period taken so far has.
  Index new_terms(Index period, Index harmonics) const {
    Index terms = 0;
    for (Index k = 1; k <= harmonics; ++k) {
      const auto has = [&](const Profile& other) {
        return k * other.period % period == 0 && k * other.period / period <= other.harmonics;
      };
      if (std::none_of(taken_.begin(), taken_.end(), has)) terms += 2 * k == period ? 1 : 2;
    }
    return terms;
  }

  /// The rows that change to just the value of a period before, or 0 if any row differs from it.
  Index exact_repeats(Index period) const {
    Index count = 0;
    for (Index t = period; t < size(); ++t) {
      const double now = values_[t], then = values_[t - period];
      const double tolerance = kRounding * std::abs(now);
      if (std::abs(now - then) > tolerance) return 0;
      count += !std::isnan(then) && std::abs(now - values_[t - 1]) > tolerance;
    }
    return count;
  }

  Folded fold(Index period) const {
    Folded folded{Matrix<double>::Zero(period, rows_.cols()), Vector<double>::Zero(period)};
    for (Index start = 0; start < size(); start += period) {
      const Index count = std::min(period, size() - start), cells = count * rows_.cols();
      VectorView<double>(folded.sums.data(), cells) +=
          ConstVectorView<double>(row_of(rows_, start), cells);
      folded.counts.head(count) += known_.segment(start, count);
    }
    return folded;
  }

  /// (term, phase): a constant, then the cosine and the sine of each harmonic.
  static Matrix<double> harmonic_basis(Index period, Index harmonics) {
    Matrix<double> waves = Matrix<double>::Ones(2 * harmonics + 1, period);
    const std::complex<double> turn = std::polar(1.0, 2 * double(EIGEN_PI) / double(period));
    std::complex<double> point = 1;
    for (Index phase = 0; phase < period; ++phase, point *= turn) {
      waves(1, phase) = point.real();
      waves(2, phase) = point.imag();
    }
    const auto row = [&](Index i) { return waves.row(i).array(); };
    for (Index i = 3; i < waves.rows(); i += 2) {
      waves.row(i) = row(i - 2) * row(1) - row(i - 1) * row(2);
      waves.row(i + 1) = row(i - 1) * row(1) + row(i - 2) * row(2);
    }
    return waves;
  }

  static Eigen::LLT<Matrix<double>> factorize(const Matrix<double>& waves,
                                              const Vector<double>& counts) {
    Matrix<double> gram = waves * counts.asDiagonal() * waves.transpose();
    // Gaps may leave fewer phases than terms.
    gram.diagonal().array() += kRounding * (counts.sum() + 1);
    return gram.llt();
  }

  void subtract(Profile season) {
    auto [profile, counts] = fold(season.period);
    if (season.harmonics == season.period / 2) {
      profile = counts.cwiseMax(1).cwiseInverse().asDiagonal() * profile;
    } else {
      const Matrix<double> waves = harmonic_basis(season.period, season.harmonics);
      profile = waves.transpose() * factorize(waves, counts).solve(waves * profile).eval();
    }
    for (Index t = 0; t < size(); ++t) rows_.row(t) -= known_[t] * profile.row(t % season.period);
  }

  Vector<double> values_, changes_, known_, errors_;
  Matrix<double> rows_, gram_;
  std::vector<Profile> taken_;
  Index freedom_ = 0;
  double squared_error_ = 0, kurtosis_ = 0;
};

}  // namespace echolift
