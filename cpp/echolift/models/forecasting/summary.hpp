// A fixed number of values that sum up a seasonally adjusted window of any length.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "echolift/core/types.hpp"

namespace echolift {

/// `signals` are distances and slopes in units of `scale`, so a forecast is about linear in them.
/// `facts` say what kind of series it is, and so which signals to trust.
struct Summary {
  static constexpr std::array<Index, 19> kLagEnds{1,  2,  3,  4,  5,  6,  7,   8,   10, 12,
                                                  15, 18, 24, 32, 48, 72, 108, 162, 256};
  static constexpr int kSignals = int(kLagEnds.size()) + 16, kFacts = 12;

  double level = 0, scale = 0;
  /// The Theta method goes on from the level with half the slope of the least-squares line. Its
  /// share in a forecast is less where the series is long, nearly exact, or noise around that line.
  double theta_slope = 0, theta_share = 0;
  double error = 0, recent_mean = 0;  // of one-step forecasts, and of the values that they were for
  std::array<double, kSignals> signals{};
  std::array<double, kFacts> facts{};

  /// Sums up n > 0 values. The scale is their usual step, and at least `least_scale`.
  /// The level of `lumpy` values is their discounted mean, which stands in for the Theta method.
  Summary(const double* a, Index n, double least_scale, bool lumpy) {
    level = a[n - 1];
    const Steps steps(a, n);
    scale = std::max(steps.size, least_scale);
    if (!(scale > 0)) return;
    const Line line(a, n);
    const Smoothers smoothers(a, n, line.slope, scale);
    level = lumpy ? steps.short_mean : smoothers.level;
    error = std::min(smoothers.error, smoothers.error / smoothers.trend_gain);
    recent_mean = steps.mean;
    theta_slope = line.slope / 2 / scale;
    theta_share = 0.35 * std::exp(-double(n) / 400) *
                  std::min(std::pow(4 * error / scale, 2), 1.0) *
                  std::min(0.2 + 2 * line.persistence, 1.0);
    if (lumpy) theta_slope = 0, theta_share = 0.4;
    double* out = signals.data();
    const auto put = [&](double value) { *out++ = value / scale; };
    Index lag = 0;
    for (const Index end : kLagEnds) {
      const Index count = end - lag;
      double sum = 0;  // A short window goes on with its first value.
      for (; lag < end; ++lag) sum += a[std::max<Index>(n - 1 - lag, 0)];
      put((sum / double(count) - level) / std::sqrt(double(std::min(end, n))));
    }
    // Each slope is also given shrunk by the chance of seeing it in a series without one.
    const double steps_seen = double(std::max<Index>(n - 1, 1));
    const double drift = (a[n - 1] - a[0]) / steps_seen;
    const double doubt = smoothers.wander * smoothers.wander / steps_seen;
    const double trust = line.slope * line.slope / (line.slope * line.slope + doubt + 1e-300);
    put(3 * drift), put(3 * line.slope), put(3 * line.slope * trust);
    put(3 * smoothers.slope), put(smoothers.trended_level - level);
    for (const double recent : steps.recent) put(3 * recent);
    const double to_mean = line.mean - level, to_line = line.last - level;
    const double spread = std::sqrt(1 + line.deviation / scale);
    put(to_line / spread), put(to_mean / (1 + line.total_deviation / scale));
    put(to_line * (1 - line.persistence)),
        put(to_line * (1 - std::pow(line.persistence, 6)) / spread);
    put(to_mean * (1 - trust) / spread), put(3 * line.slope * (1 - line.persistence));
    put(steps.likeness * (steps.last - drift)), put(3 * steps.recent[0] * steps.steadiness);

    facts = {std::log(double(n) / 40),
             4 / std::sqrt(double(n)) - 0.7,
             3 * steps.likeness,
             3 * steps.second_likeness,
             3 * (smoothers.rate - 0.5),
             3 * (trust - 0.5),
             3 * (line.persistence - 0.5),
             std::log(0.2 + line.deviation / scale),
             2 * std::log(0.2 + steps.recent_size / scale),
             3 * (steps.steadiness - 0.3),
             2 * std::log(0.2 + smoothers.error / scale),
             3 * std::log(smoothers.trend_gain)};
  }

 private:
  static constexpr double kFading = 0.98;  // how much less each row counts than the next

  /// The changes from row to row.
  struct Steps {
    double size = 0, recent_size = 0, last = 0, likeness = 0, second_likeness = 0, steadiness = 0;
    double mean = 0, short_mean = 0;  // of the values, discounted slowly and quickly
    std::array<double, 3> recent{};   // their discounted means

    Steps(const double* a, Index n) {
      short_mean = a[0];
      if (n < 2) return;
      constexpr std::array<double, 3> kDiscounts{0.7, 0.88, 0.96};
      const double drift = (a[n - 1] - a[0]) / double(n - 1);
      std::array<double, 3> weights{};
      double weight = 0, squares = 1e-300, before = 0, earlier = 0;
      for (Index t = 1; t < n; ++t) {
        last = a[t] - a[t - 1];
        size = kFading * size + std::abs(last), weight = kFading * weight + 1;
        mean += (a[t] - mean) / weight;
        recent_size = kDiscounts[1] * recent_size + std::abs(last);
        for (int k = 0; k < 3; ++k) {
          recent[k] = kDiscounts[k] * recent[k] + last, weights[k] = kDiscounts[k] * weights[k] + 1;
        }
        short_mean += (a[t] - short_mean) * std::max(0.1, 1 / double(t + 1));
        const double now = last - drift;
        squares += now * now, likeness += now * before, second_likeness += now * earlier;
        earlier = before, before = now;
      }
      steadiness = recent_size > 0 ? std::abs(recent[1]) / recent_size : 0;
      size /= weight, recent_size /= weights[1];
      for (int k = 0; k < 3; ++k) recent[k] /= weights[k];
      const double trust = double(n) / double(n + 10) / squares;
      likeness *= trust, second_likeness *= trust;
    }
  };

  /// The least-squares line, and how the series strays from it.
  struct Line {
    double mean = 0, slope = 0, last = 0, deviation = 0, total_deviation = 0, persistence = 0;

    Line(const double* a, Index n) {
      const double count = double(n), middle = (count - 1) / 2;
      for (Index t = 0; t < n; ++t)
        mean += a[t] - a[0], slope += (double(t) - middle) * (a[t] - a[0]);
      const double spread = count * (count * count - 1) / 12;
      mean = a[0] + mean / count, slope /= std::max(spread, 0.5), last = mean + slope * middle;
      double squares = 0, products = 0, before = 0;
      for (Index t = 0; t < n; ++t) {
        const double miss = a[t] - mean - slope * (double(t) - middle);
        squares += miss * miss, products += miss * before, before = miss;
      }
      deviation = std::sqrt(squares / count);
      total_deviation = std::sqrt((squares + slope * slope * spread) / count);
      // A line takes some of the persistence out of a short series, which this puts back.
      const double seen = squares > 0 ? products / squares : 0;
      persistence = std::clamp(seen + (2 + 4 * seen) / count, 0.0, 1.0);
    }
  };

  /// Exponential smoothers, without and with a damped trend, each kind averaged over its rates by
  /// how well they forecast the next row.
  struct Smoothers {
    static constexpr int kCount = 16, kPlain = 8;
    using Lanes = Eigen::Array<double, kCount, 1>;
    double level, trended_level, slope, rate, error, wander, trend_gain;

    Smoothers(const double* a, Index n, double line_slope, double scale) {
      static const Lanes rates = (Lanes() << 0.02, 0.06, 0.12, 0.22, 0.36, 0.55, 0.78, 1,  //
                                  0.1, 0.25, 0.25, 0.5, 0.5, 0.9, 0.9, 1)
                                     .finished();
      static const Lanes slope_rates = (Lanes() << 0, 0, 0, 0, 0, 0, 0, 0,  //
                                        0.003, 0.005, 0.04, 0.01, 0.1, 0.03, 0.2, 0.55)
                                           .finished();
      static const Lanes dampings = 1 - 0.25 * slope_rates;
      Lanes levels = Lanes::Zero(), slopes = Lanes::Zero(), errors = Lanes::Zero();
      slopes.tail<kCount - kPlain>() = 0.5 * line_slope;
      double count = 0;
      for (Index t = 1; t < n; ++t) {
        const Lanes miss = (a[t] - a[0]) - levels - slopes;
        // At the start a slow smoother is the mean so far.
        levels += slopes + rates.max(1 / double(t + 1)) * miss;
        slopes = dampings * slopes + slope_rates * miss;
        errors = kFading * errors + miss.abs(), count = kFading * count + 1;
      }
      errors = errors / std::max(count, 1.0) + 1e-3 * scale;
      const auto mix = [&](const auto& own) {
        const auto weights = (-0.3 * count * (own / own.minCoeff() - 1)).max(-50.0).exp().eval();
        return (weights / weights.sum()).eval();
      };
      const auto plain = mix(errors.head<kPlain>()), trended = mix(errors.tail<kCount - kPlain>());
      level = a[0] + (plain * levels.head<kPlain>()).sum();
      rate = (plain * rates.head<kPlain>()).sum();
      error = (plain * errors.head<kPlain>()).sum();
      trended_level = a[0] + (trended * levels.tail<kCount - kPlain>()).sum();
      slope = (trended * slopes.tail<kCount - kPlain>()).sum();
      const double trended_error = (trended * errors.tail<kCount - kPlain>()).sum();
      wander = 1.25 * trended_error * (trended * rates.tail<kCount - kPlain>()).sum();
      trend_gain = std::clamp(error / trended_error, 0.5, 2.0);
    }
  };
};

}  // namespace echolift
