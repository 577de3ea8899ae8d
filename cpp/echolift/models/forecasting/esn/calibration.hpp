// The width of the network's intervals, from its errors on held-out rows.
//
// In scaled units, error = shape(score) * size(step) * (volatility + calm).
#pragma once

#include <tuple>

#include "echolift/models/forecasting/intervals.hpp"

namespace echolift::panels {

/// Returns the mean error by (step, series, column). Those with few errors lean on the others.
inline Array<double, 3> mean_error_sizes(const Numbers<3>& errors, const Integers<1>& series,
                                         const Numbers<2>& units) {
  constexpr double kPriorOrigins = 10;
  const Index horizon = errors.size(1), n_series = units.size(0), width = units.size(1);
  Array<double, 3> sums({horizon, n_series, width}), counts(sums.shape()), sizes(sums.shape());
  std::vector<Mean> by_step(horizon);
  for (Index i = 0; i < errors.size(0); ++i) {
    for (Index step = 0; step < horizon; ++step) {
      for (Index j = 0; j < width; ++j) {
        const double size = std::abs(errors(i, step, j));
        if (std::isnan(size)) continue;
        sums(step, series(i), j) += size;
        counts(step, series(i), j) += 1;
        by_step[step].add(size);
      }
    }
  }
  for (Index step = 0; step < horizon; ++step) {
    const double lean = by_step[step].count() > 0 ? kPriorOrigins : 0;
    const double prior = lean * zero_if_nan(by_step[step].value());
    for (Index k = 0; k < n_series; ++k) {
      for (Index j = 0; j < width; ++j) {
        if (!(units(k, j) > 0)) continue;
        const double mean = (sums(step, k, j) + prior) / std::max(counts(step, k, j) + lean, 1.0);
        // What is further off is not better known, and the last steps have the fewest errors.
        sizes(step, k, j) = std::max(mean, step > 0 ? sizes(step - 1, k, j) : 0);
      }
    }
  }
  return sizes;
}

/// Returns the power of the step with which the sizes grow.
inline double error_growth(const Numbers<3>& sizes) {
  const auto typical = [&](Index step) {
    Mean mean;
    for (Index k = 0; k < sizes.size(1); ++k) {
      for (Index j = 0; j < sizes.size(2); ++j) mean.add(sizes(step, k, j));
    }
    return mean.value();
  };
  const Index last = sizes.size(0), early = last / 4;
  if (early == 0 || !(typical(0) > 0)) return 0.5;
  return std::log(typical(last - 1) / typical(early - 1)) / std::log(double(last) / double(early));
}

/// Returns the sizes, the quantiles and the persistence of the shape, the calm and the growth.
///
/// The (origin, step, column) values and the (origin, column) volatility are in the `early` units
/// of each (series, column), and the results in the `late` ones.
inline auto calibrate_network(const Integers<1>& series, const Numbers<3>& observed,
                              const Numbers<3>& forecasts, const Numbers<2>& volatility,
                              const Numbers<2>& early, const Numbers<2>& late,
                              double n_independent) {
  constexpr double kHuge = 1e100;
  constexpr double kNormalWeight = 20;  // the unrelated errors that the normal law counts as
  const Index count = series.size(), horizon = observed.size(1), width = late.size(1);
  const auto ratio = [&](Index i, Index j) {
    return late(series(i), j) > 0 ? early(series(i), j) / late(series(i), j) : 0;
  };
  Mean usual;
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < width; ++j) usual.add(volatility(i, j) * ratio(i, j));
  }
  const double calm = usual.count() > 0 ? std::max(0.25 * usual.value(), 1e-12) : 1;

  Array<double, 3> errors({count, horizon, width}, kNan);
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < width; ++j) {
      if (!(late(series(i), j) > 0)) continue;
      const double to_late = ratio(i, j), unit = volatility(i, j) * to_late + calm;
      for (Index step = 0; step < horizon; ++step) {
        const double own = forecasts(i, step, j);
        const double forecast = std::isnan(own) ? kHuge : clip(own, -kHuge, kHuge);
        errors(i, step, j) = (observed(i, step, j) - forecast) * to_late / unit;
      }
    }
  }
  Array<double, 3> sizes = mean_error_sizes(errors, series, late);

  Array<double, 2> relative({count * width, horizon}, kNan);
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < width; ++j) {
      for (Index step = 0; step < horizon; ++step) {
        const double size = sizes(step, series(i), j);
        if (size > 0) relative(i * width + j, step) = errors(i, step, j) / size;
      }
    }
  }
  ErrorShape shape = ErrorShape::normal(std::sqrt(kPi / 2), 0.5);  // whose mean size is one
  shape.learn(relative, n_independent, kNormalWeight);
  const double growth = error_growth(sizes);
  return std::tuple(std::move(sizes), to_array(shape.quantiles), shape.persistence, calm, growth);
}

struct NetworkCalibration {
  Numbers<3> sizes;  ///< (step, series, column)
  double calm;
  double growth;  ///< sizes past the last step grow as this power of the step
};

/// Returns (origin, step, column) sizes. Steps count from the last value before any gap.
inline Array<double, 3> error_spreads(const NetworkCalibration& calibration, Index horizon,
                                      const Integers<1>& series, const Integers<2>& gaps,
                                      const Numbers<2>& volatility) {
  const Index n_steps = calibration.sizes.size(0);
  Array<double, 3> spreads({series.size(), horizon, gaps.size(1)});
  for (Index i = 0; i < series.size(); ++i) {
    for (Index step = 0; step < horizon; ++step) {
      for (Index j = 0; j < gaps.size(1); ++j) {
        const Index ahead = step + gaps(i, j) + 1;
        double size = calibration.sizes(std::min(ahead, n_steps) - 1, series(i), j);
        if (ahead > n_steps) size *= std::pow(double(ahead) / double(n_steps), calibration.growth);
        spreads(i, step, j) = size * (volatility(i, j) + calibration.calm);
      }
    }
  }
  return spreads;
}

}  // namespace echolift::panels
