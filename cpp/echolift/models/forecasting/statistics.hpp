// Small statistics of numbers in which NaN is unknown.
#pragma once

#include <cmath>

#include "echolift/models/forecasting/arrays.hpp"

namespace echolift::panels {

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kLargest = std::numeric_limits<double>::max();
inline constexpr double kPi = 3.141592653589793;

inline double square(double x) { return x * x; }
inline double zero_if_nan(double x) { return std::isnan(x) ? 0 : x; }
/// NaN stays NaN.
inline double clip(double x, double low, double high) { return std::min(std::max(x, low), high); }

inline double normal_cdf(double score) { return std::erfc(-score / std::sqrt(2.0)) / 2; }

/// The least and the greatest of some values, or NaN if there are none.
struct Extremes {
  double low = kNan, high = kNan;

  void add(double x) {
    if (x < low || std::isnan(low)) low = x;
    if (x > high || std::isnan(high)) high = x;
  }
};

/// The mean of some values, or NaN if there are none.
class Mean {
 public:
  void add(double x) {
    if (std::isnan(x)) return;
    sum_ += x;
    ++count_;
  }
  double value() const { return sum_ / double(count_); }
  Index count() const { return count_; }

 private:
  double sum_ = 0;
  Index count_ = 0;
};

/// Puts the values of some rising ranks in their sorted places, all within `[first, stop)`.
inline void place_ranks(std::vector<double>& values, Index first, Index stop, const Index* ranks,
                        Index n_ranks) {
  if (n_ranks == 0) return;
  const Index middle = n_ranks / 2, rank = ranks[middle];
  const auto begin = values.begin();
  if (rank == first) {
    std::iter_swap(begin + first, std::min_element(begin + first, begin + stop));
  } else if (rank == stop - 1) {
    std::iter_swap(begin + rank, std::max_element(begin + first, begin + stop));
  } else {
    std::nth_element(begin + first, begin + rank, begin + stop);
  }
  place_ranks(values, first, rank, ranks, middle);
  place_ranks(values, rank + 1, stop, ranks + middle + 1, n_ranks - middle - 1);
}

/// Returns the quantiles at levels from 0 to 1, interpolated as NumPy's are; NaN for no values.
inline std::vector<double> quantiles_of(std::vector<double> values,
                                        const std::vector<double>& levels) {
  const auto is_nan = [](double x) { return std::isnan(x); };
  values.erase(std::remove_if(values.begin(), values.end(), is_nan), values.end());
  if (values.empty()) return std::vector<double>(levels.size(), kNan);
  const Index last = size_of(values) - 1;
  std::vector<Index> ranks;
  for (const double level : levels) {
    ranks.push_back(Index(level * double(last)));
    ranks.push_back(std::min(ranks.back() + 1, last));
  }
  std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  place_ranks(values, 0, last + 1, ranks.data(), size_of(ranks));

  std::vector<double> found;
  for (const double level : levels) {
    const double place = level * double(last);
    const Index rank = Index(place);
    const double below = values[rank], above = values[std::min(rank + 1, last)];
    found.push_back(below + (place - double(rank)) * (above - below));
  }
  return found;
}

inline double median_of(std::vector<double> values) {
  return quantiles_of(std::move(values), {0.5})[0];
}

inline constexpr double kNormal95 = 1.6448536269514722;

/// Returns the 95% quantile of Student's t. The formulas are those of section 26.7 in Abramowitz
/// and Stegun's Handbook of Mathematical Functions.
inline double student_95(Index degrees) {
  constexpr Index kManyDegrees = 500;  // from which the expansion is exact to rounding
  const double n = double(degrees), z = kNormal95, s = z * z;
  if (degrees >= kManyDegrees) {
    const double first = (s + 1) / 4, second = ((5 * s + 16) * s + 3) / 96;
    const double third = (((3 * s + 19) * s + 17) * s - 15) / 384;
    const double fourth = ((((79 * s + 776) * s + 1482) * s - 1920) * s - 945) / 92160;
    return z * (1 + (first + (second + (third + fourth / n) / n) / n) / n);
  }
  // With t = sqrt(n) tan(angle), the share within t of zero is a finite sum, and is concave in the
  // angle. So Newton's method rises to the root from the normal quantile.
  double angle = std::atan(z / std::sqrt(n));
  for (int round = 0; round < 8; ++round) {
    const double cosine = std::cos(angle);
    const bool odd = degrees % 2 == 1;
    double sum = 0, term = odd ? cosine : 1;
    for (Index power = odd; power < degrees; power += 2) {
      sum += term;
      term *= cosine * cosine * double(power + 1) / double(power + 2);
    }
    const double scale = odd ? 2 / kPi : 1;
    const double share = scale * ((odd ? angle : 0) + std::sin(angle) * sum);
    angle += (0.9 - share) / (scale * n * term / cosine);
  }
  return std::sqrt(n) * std::tan(angle);
}

}  // namespace echolift::panels
