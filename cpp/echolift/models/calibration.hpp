// The factor that turns a classifier's scores into logits, and the log loss that it gives.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "echolift/core/progress.hpp"

namespace echolift {

/// softmax(factor * scores) on some labelled rows, as a function of the factor.
class Softmax {
  using Values = Eigen::Array<double, 1, Eigen::Dynamic>;  // one per row

 public:
  /// `scores` has a row per class and a column per sample.
  Softmax(Matrix<double> scores, ConstVectorView<Index> codes)
      : gaps_(std::move(scores)), own_(gaps_.cols()) {
    require(gaps_.size() > 0 && codes.size() == gaps_.cols(), "one label is needed per row");
    require((codes.array() >= 0 && codes.array() < gaps_.rows()).all(), "there is no such class");
    const Eigen::RowVectorXd highest = gaps_.colwise().maxCoeff();
    gaps_.rowwise() -= highest;
    gaps_ = gaps_.cwiseMax(std::numeric_limits<double>::lowest());
    for (Index i = 0; i < codes.size(); ++i) own_[i] = gaps_(codes[i], i);
  }

  double log_loss(double factor) const {
    Values total = Values::Zero(gaps_.cols());
    for (Index c = 0; c < gaps_.rows(); ++c) total += odds(factor, c);
    return (total.log() - factor * own_).mean();
  }

  /// The factor that fits the labels best. One imagined row of each class is spread over the
  /// labels, as in Platt scaling, so that scores without a mistake give a confidence that grows
  /// with the number of rows and stays finite.
  double best_factor(const Values& weights) const {
    constexpr int kMostSteps = 200;
    require(weights.size() == gaps_.cols(), "one weight is needed per row");
    const double n_classes = double(gaps_.rows());
    const double smoothing = n_classes / (weights.sum() + n_classes);
    const Values wanted = (1 - smoothing) * own_ + smoothing * gaps_.colwise().mean().array();
    const Values shares = weights / weights.sum();

    double low = 0.1, high = 100;
    if (!(derivatives(low, wanted, shares).first < 0)) return low;
    if (derivatives(high, wanted, shares).first <= 0) return high;
    // The loss is convex. Newton's steps are taken while they stay within the bracket.
    double factor = std::sqrt(low * high);
    for (int step = 0; step < kMostSteps && high - low > 1e-14 * high; ++step) {
      const auto [slope, curvature] = derivatives(factor, wanted, shares);
      (slope < 0 ? low : high) = factor;
      const double next = factor - slope / curvature;
      if (std::isfinite(curvature) && std::abs(next - factor) <= 1e-12 * factor) return next;
      factor = low < next && next < high ? next : std::sqrt(low * high);
    }
    return factor;
  }

 private:
  /// Relative to each row's likeliest class. Those that are next to nothing are 0.
  Values odds(double factor, Index c) const {
    const Values values = (factor * gaps_.row(c).array()).max(-600.0).exp();
    return (values < 1e-250).select(0.0, values);
  }

  /// The slope and the curvature of the loss, from the mean and the variance of each row's gap.
  std::pair<double, double> derivatives(double factor, const Values& wanted,
                                        const Values& shares) const {
    Values total = Values::Zero(gaps_.cols()), sum = total, squares = total;
    for (Index c = 0; c < gaps_.rows(); ++c) {
      const Values own = odds(factor, c);
      const auto gaps = gaps_.row(c).array();
      total += own;
      sum += own * gaps;
      squares += own * gaps * gaps;
    }
    const Values mean = sum / total;
    return {(shares * (mean - wanted)).sum(), (shares * (squares / total - mean.square())).sum()};
  }

  Matrix<double> gaps_;  // each score less the highest of its row
  Values own_;           // the gap of the true class
};

/// The factor, from 0.1 to 100, that makes softmax(factor * scores) fit the labels best.
inline double fit_sharpness(ConstMatrixView<double> scores, ConstVectorView<Index> codes,
                            std::optional<ConstVectorView<double>> weights) {
  require(scores.allFinite(), "the scores of the classes are not finite");
  const Softmax softmax(scores.transpose(), codes);
  if (weights) return softmax.best_factor(weights->transpose());
  return softmax.best_factor(Eigen::RowVectorXd::Ones(codes.size()));
}

/// The calibrated log loss and the accuracy of each of several settings. `scores` holds the rows of
/// all settings for the first sample, then for the second, and the samples are in random order.
inline std::pair<Vector<double>, Vector<double>> held_out_measures(ConstMatrixView<double> scores,
                                                                   ConstVectorView<Index> codes,
                                                                   Progress& progress) {
  constexpr Index kCalibrationRows = 1000;
  const Index n = codes.size(), n_classes = scores.cols();
  require(n > 0 && n_classes > 0 && scores.rows() % n == 0, "one label is needed per row");
  const Index n_settings = scores.rows() / n, sample = std::min(n, kCalibrationRows);
  Vector<double> losses(n_settings), accuracies(n_settings);
  Matrix<double> own(n, n_classes);
  for (Index setting = 0; setting < n_settings; ++setting) {
    Index right = 0;
    for (Index i = 0; i < n; ++i) {
      own.row(i) = scores.row(i * n_settings + setting);
      Index best = 0;
      for (Index c = 1; c < n_classes && !std::isnan(own(i, best)); ++c) {
        if (!(own(i, c) <= own(i, best))) best = c;
      }
      right += best == codes[i];
    }
    accuracies[setting] = double(right) / double(n);
    losses[setting] = std::numeric_limits<double>::infinity();
    if (own.allFinite()) {
      const double factor =
          fit_sharpness({own.data(), sample, n_classes}, {codes.data(), sample}, std::nullopt);
      losses[setting] = Softmax(own.transpose(), codes).log_loss(factor);
    }
    progress.advance(1);
  }
  return {losses, accuracies};
}

}  // namespace echolift
