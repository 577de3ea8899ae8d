// The scores of a backtest: by step, by column, by series and over all.
#pragma once

#include <string>

#include "echolift/models/forecasting/backtest/baselines.hpp"

namespace echolift::panels {

/// Sums of losses over some forecast values.
struct Losses {
  enum Kind {
    kSquared,
    kAbsolute,
    kNaiveSquared,
    kNaiveAbsolute,
    kSeasonalSquared,
    kSeasonalAbsolute,
    kCovered,
    kPercentage,
    kPinball,
    kKinds
  };

  std::array<double, kKinds> sums{};
  double count = 0;

  void add(const Losses& other) {
    for (int kind = 0; kind < kKinds; ++kind) sums[kind] += other.sums[kind];
    count += other.count;
  }
  double mean(Kind kind) const { return sums[kind] / count; }
};

/// One row of a table. Its scaled scores are means over the columns of series.
class Scores {
 public:
  static constexpr std::array kNames{
      "mse",  "mae",   "naive_mse", "naive_mae", "seasonal_mse", "seasonal_mae", "coverage",
      "mase", "rmsse", "smape",     "pinball",   "naive_mase",   "seasonal_mase"};

  /// Adds the losses of one column of one series.
  void add(const Losses& losses, const ErrorScales& scales) {
    all_.add(losses);
    mase_.add(losses.mean(Losses::kAbsolute) / scales.absolute);
    rmsse_.add(std::sqrt(losses.mean(Losses::kSquared) / scales.squared));
    naive_mase_.add(losses.mean(Losses::kNaiveAbsolute) / scales.absolute);
    seasonal_mase_.add(losses.mean(Losses::kSeasonalAbsolute) / scales.absolute);
  }

  Index count() const { return Index(all_.count); }

  /// In the order of `kNames`.
  std::array<double, kNames.size()> values() const {
    return {all_.mean(Losses::kSquared),
            all_.mean(Losses::kAbsolute),
            all_.mean(Losses::kNaiveSquared),
            all_.mean(Losses::kNaiveAbsolute),
            all_.mean(Losses::kSeasonalSquared),
            all_.mean(Losses::kSeasonalAbsolute),
            all_.mean(Losses::kCovered),
            mase_.value(),
            rmsse_.value(),
            all_.mean(Losses::kPercentage),
            all_.mean(Losses::kPinball),
            naive_mase_.value(),
            seasonal_mase_.value()};
  }

 private:
  Losses all_;
  Mean mase_, rmsse_, naive_mase_, seasonal_mase_;
};

/// What a backtest has forecast, by (origin, step, column).
class TestedForecasts {
 public:
  /// `arrays` has the points, two bounds if there is a `coverage`, and the quantiles at `levels`.
  TestedForecasts(const std::vector<Numbers<3>>& arrays, std::optional<double> coverage,
                  const std::vector<double>& levels)
      : arrays_(arrays), has_bounds_(coverage), levels_(levels), first_quantile_(coverage ? 3 : 1) {
    require(size_of(arrays) == first_quantile_ + size_of(levels), kMismatch);
    if (coverage && levels.empty()) {  // The bounds stand in for quantiles.
      levels_ = {(1 - *coverage) / 2, (1 + *coverage) / 2};
      first_quantile_ = 1;
    }
  }

  Index horizon() const { return arrays_[0].size(1); }

  bool has_score(const std::string& name) const {
    return name == "coverage" ? has_bounds_ : name != "pinball" || !levels_.empty();
  }

  /// Adds the losses of one forecast, unless it or the `actual` value is missing.
  void score(Index origin, Index step, Index column, double actual, double naive, double seasonal,
             Losses& losses) const {
    const auto forecast = [&](Index array) { return arrays_[array](origin, step, column); };
    const double point = forecast(0), size = std::abs(point) + std::abs(actual);
    if (std::isnan(size)) return;
    auto& sums = losses.sums;
    sums[Losses::kSquared] += square(point - actual);
    sums[Losses::kAbsolute] += std::abs(point - actual);
    sums[Losses::kNaiveSquared] += square(naive - actual);
    sums[Losses::kNaiveAbsolute] += std::abs(naive - actual);
    sums[Losses::kSeasonalSquared] += square(seasonal - actual);
    sums[Losses::kSeasonalAbsolute] += std::abs(seasonal - actual);
    if (size > 0) sums[Losses::kPercentage] += 200 * (std::abs(point - actual) / size);
    if (has_bounds_) sums[Losses::kCovered] += forecast(1) <= actual && actual <= forecast(2);
    for (Index i = 0; i < size_of(levels_); ++i) {
      const double miss = actual - forecast(first_quantile_ + i);
      sums[Losses::kPinball] += miss * (levels_[i] - (miss < 0)) / double(levels_.size());
    }
    ++losses.count;
  }

 private:
  std::vector<Numbers<3>> arrays_;
  bool has_bounds_;
  std::vector<double> levels_;
  Index first_quantile_;
};

/// Returns the names of the scores, and their tables by step, by column, by series and over all.
/// The origins are sorted by series and row. Those of each series begin at its `edges`.
inline auto backtest_scores(const Panel& panel, const Integers<1>& edges, const Integers<1>& rows,
                            const std::vector<Numbers<3>>& arrays, Index season,
                            std::optional<double> coverage, const std::vector<double>& levels) {
  const TestedForecasts forecasts(arrays, coverage, levels);
  const Index horizon = forecasts.horizon();
  std::vector<Scores> by_step(horizon), by_column(panel.width()), by_series(panel.size());
  std::vector<Scores> overall(1);
  std::vector<Losses> step_losses;
  for (Index k = 0; k < panel.size(); ++k) {
    for (Index j = 0; j < panel.width() && edges(k) < edges(k + 1); ++j) {
      Naive naive(panel, k, j, 1), seasonal(panel, k, j, season);
      step_losses.assign(horizon, Losses());
      for (Index i = edges(k); i < edges(k + 1); ++i) {
        naive.move_to(rows(i));
        seasonal.move_to(rows(i));
        const Index origin = panel.first(k) + rows(i);
        for (Index step = 0; step < horizon; ++step) {
          forecasts.score(i, step, j, panel.values(origin + step, j), naive.forecast(step),
                          seasonal.forecast(step), step_losses[step]);
        }
      }
      const ErrorScales scales = error_scales(panel, k, j, rows(edges(k)), season);
      Losses all_steps;
      for (Index step = 0; step < horizon; ++step) {
        by_step[step].add(step_losses[step], scales);
        all_steps.add(step_losses[step]);
      }
      for (Scores* own : {&by_column[j], &by_series[k], &overall[0]}) own->add(all_steps, scales);
    }
  }
  require(overall[0].count() > 0,
          "every value from start on is missing, so there is nothing to score");

  std::vector<std::string> names;
  std::vector<Index> places;
  for (Index place = 0; place < size_of(Scores::kNames); ++place) {
    if (!forecasts.has_score(Scores::kNames[place])) continue;
    names.push_back(Scores::kNames[place]);
    places.push_back(place);
  }
  const auto table_of = [&](const std::vector<Scores>& scores) {
    Array<double, 2> table({size_of(scores), size_of(places)});
    for (Index i = 0; i < table.size(0); ++i) {
      const auto values = scores[i].values();
      for (Index j = 0; j < table.size(1); ++j) table(i, j) = values[places[j]];
    }
    return table;
  };
  return std::tuple(names, table_of(by_step), table_of(by_column), table_of(by_series),
                    table_of(overall));
}

}  // namespace echolift::panels
