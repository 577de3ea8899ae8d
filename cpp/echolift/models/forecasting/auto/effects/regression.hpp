// The weights of a regression's rows, and the tests of its effects on held-out blocks of time.
#pragma once

#include "echolift/models/forecasting/holdout.hpp"

namespace echolift::panels {

inline constexpr Index kRegressionFolds = 4;
inline constexpr double kProof = 2.5;  // standard errors

/// The rows of one series.
struct SeriesSpan {
  Index series, first, stop;

  Index length() const { return stop - first; }
};

/// Whitened rows, sorted by series.
struct Regression {
  Numbers<2> features;
  Numbers<1> targets, weights;
  Integers<1> series;
  Integers<1> stretches;  ///< of time, which are dealt out to the folds in turn

  Index n_rows() const { return series.size(); }
  Index n_terms() const { return features.size(1); }
  Index fold(Index t) const { return stretches(t) % kRegressionFolds; }
  Group group(Index t) const { return {series(t), stretches(t)}; }

  std::vector<SeriesSpan> spans() const {
    std::vector<SeriesSpan> found;
    for (Index t = 0; t < n_rows(); ++t) {
      if (t == 0 || series(t) != series(t - 1)) found.push_back({series(t), t, t});
      ++found.back().stop;
    }
    return found;
  }

  /// Returns the weighted mean of `value(row)` over a series.
  template <class Value>
  double mean(const SeriesSpan& span, Value value) const {
    double sum = 0, count = 0;
    for (Index t = span.first; t < span.stop; ++t) {
      sum += weights(t) * value(t);
      count += weights(t);
    }
    return sum / std::max(count, 1e-9);
  }
};

/// Returns weights under which the noise has unit size, and the mean log of its size now. An error
/// of more than `huber` times the usual one loses weight.
inline auto robust_weights(const Regression& rows, const Numbers<1>& errors, double huber) {
  const std::vector<SeriesSpan> spans = rows.spans();
  std::vector<double> sizes, of_used_rows;
  for (const SeriesSpan& span : spans) {
    // A few outliers hardly move the mean root.
    const double root = rows.mean(span, [&](Index t) { return std::sqrt(std::abs(errors(t))); });
    sizes.push_back(1.5 * square(root));
    for (Index t = span.first; t < span.stop; ++t) {
      if (rows.weights(t) > 0) of_used_rows.push_back(sizes.back());
    }
  }
  const double least = 0.3 * median_of(std::move(of_used_rows)) + 1e-9;
  Array<double, 1> weights({rows.n_rows()});
  double logs = 0, total = 0;
  for (Index k = 0; k < size_of(spans); ++k) {
    const double size = std::max(sizes[k], least), log = std::log(size);
    for (Index t = spans[k].first; t < spans[k].stop; ++t) {
      const double excess = std::max(std::abs(errors(t)) / size / huber, 1.0);
      weights(t) = rows.weights(t) / square(size) / excess;
      logs += rows.weights(t) * log;
      total += rows.weights(t);
    }
  }
  return std::tuple(std::move(weights), logs / total);
}

/// Returns the best factor on some held-out effects.
inline Estimate slope_of(const Regression& rows, const Numbers<1>& effects,
                         const Numbers<1>& errors) {
  ClusteredRatio slope;
  for (Index t = 0; t < rows.n_rows(); ++t) {
    const double weighted = rows.weights(t) * effects(t);
    slope.add(rows.group(t), weighted * errors(t), weighted * effects(t));
  }
  return slope.estimate();
}

/// Returns the share of some held-out effects to use, which is all unless the rows speak against
/// it.
inline double kept_share(const Regression& rows, const Numbers<1>& effects) {
  const Estimate slope = slope_of(rows, effects, rows.targets);
  return clip(1 + Estimate{slope.value - 1, slope.error}.shrunk(1), 0, 1);
}

/// Returns the share of some held-out effects to use, if they clearly hold.
///
/// Two slow swings often go together by chance. So the proof must also hold without what each
/// row's error repeats of the row before.
inline double proven_share(const Regression& rows, const Numbers<1>& effects,
                           const Numbers<1>& errors) {
  const auto is_proven = [](Estimate slope) { return slope.value > kProof * slope.error; };
  const Estimate slope = slope_of(rows, effects, errors);
  if (!is_proven(slope)) return 0;

  const auto before = [&](Index t) { return (t > 0 ? t : rows.n_rows()) - 1; };
  const auto weight = [&](Index t) { return rows.weights(before(t)) > 0 ? rows.weights(t) : 0; };
  const auto left = [&](Index t) { return errors(t) - effects(t); };
  double products = 0, squares = 0;
  for (Index t = 0; t < rows.n_rows(); ++t) {
    products += weight(t) * left(before(t)) * left(t);
    squares += weight(t) * square(left(before(t)));
  }
  const double repeated = clip(products / (squares + 1e-300), 0, 1);
  ClusteredRatio slope_of_news;
  for (Index t = 0; t < rows.n_rows(); ++t) {
    const double effect = effects(t) - repeated * effects(before(t));
    const double error = errors(t) - repeated * errors(before(t));
    slope_of_news.add(rows.group(t), weight(t) * effect * error, weight(t) * effect * effect);
  }
  return is_proven(slope_of_news.estimate()) ? std::min(slope.shrunk(0.5), 1.0) : 0;
}

inline constexpr int kShifts = 24;

/// Returns copies of the errors that are moved in time within each series, and so go with a term
/// only by chance. The result is (row, copy).
inline Array<double, 2> moved_in_time(const Regression& rows, const Numbers<1>& errors) {
  // As constants, the shares of a series' length round alike on every processor.
  static constexpr std::array<double, kShifts> kShares = [] {
    std::array<double, kShifts> shares{};
    for (int i = 0; i < kShifts; ++i) {
      const double beyond_first = i * (0.8 / (kShifts - 1));
      shares[i] = i < kShifts - 1 ? 0.1 + beyond_first : 0.9;
    }
    return shares;
  }();
  Array<double, 2> moved({rows.n_rows(), kShifts});
  for (const SeriesSpan& span : rows.spans()) {
    for (Index t = span.first; t < span.stop; ++t) {
      for (int i = 0; i < kShifts; ++i) {
        const Index source = t + Index(kShares[i] * double(span.length()));
        moved(t, i) = errors(source < span.stop ? source : source - span.length());
      }
    }
  }
  return moved;
}

}  // namespace echolift::panels
