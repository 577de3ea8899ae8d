// The widths of radial units, from the spacing of their centres.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>
#include <vector>

#include "echolift/core/median.hpp"
#include "echolift/models/prototypes/nearest_centers.hpp"

namespace echolift {

struct CenterSurvey {
  Vector<double> spacings;  ///< each centre's RMS distance to its two nearest distinct neighbours
  double diameter = 0;
};

inline CenterSurvey survey_centers(ConstMatrixView<double> centers, Progress& progress) {
  constexpr Index kBlockValues = 1 << 22;
  constexpr double kNone = std::numeric_limits<double>::infinity();
  const Index k = centers.rows();
  require(centers.size() > 0, "at least one centre is needed");
  const Index block = std::max<Index>(1, kBlockValues / k);
  CenterSurvey survey{Vector<double>(k)};
  Matrix<double> squared;
  for (Index first = 0; first < k; first += block) {
    squared.resize(std::min(block, k - first), k);
    squared_distances({row_of(centers, first), squared.rows(), centers.cols()}, centers,
                      view(squared), progress);
    const double largest = squared.maxCoeff();
    require(std::isfinite(largest),
            "X is too large: its squared distances overflow float64; scale it down");
    survey.diameter = std::max(survey.diameter, std::sqrt(largest));
    for (Index i = 0; i < squared.rows(); ++i) {
      double nearest = kNone, second = kNone;
      for (const double value : squared.row(i)) {
        if (value >= second || value == 0) continue;
        second = std::max(nearest, value);
        nearest = std::min(nearest, value);
      }
      const double mean = second < kNone ? (nearest + second) / 2 : nearest;
      survey.spacings[first + i] = mean < kNone ? std::sqrt(mean) : 0;
    }
  }
  return survey;
}

/// The median spacing of the centres, unless most of them lie in tight clusters.
///
/// Even along a line, k centres that cover the data are over `spread / k` apart. Units must span
/// the gaps between the others, however many centres are closer than that.
inline double usual_spacing(const Vector<double>& spacings, double spread) {
  const Index k = spacings.size();
  const auto apart = spacings.array() * double(k) >= spread;
  const Index count = apart.count();
  if (0 < count && 2 * count < k) return apart.select(spacings.array(), 0.0).sum() / double(count);
  return median_value({spacings.data(), spacings.data() + k});
}

/// One width per centre, by the rule "nearest", "dmax" or "auto". `spread` is the RMS distance of
/// the data from its mean. Equal centres may be left with a width of 0.
inline Vector<double> radial_widths(std::string_view rule, ConstMatrixView<double> centers,
                                    double spread, Progress& progress) {
  require(rule == "nearest" || rule == "dmax" || rule == "auto", "unknown rule");
  const Index k = centers.rows();
  const auto [spacings, diameter] = survey_centers(centers, progress);
  if (rule == "nearest") return spacings;
  if (rule == "dmax") return Vector<double>::Constant(k, diameter / std::sqrt(2.0 * double(k)));
  return Vector<double>::Constant(
      k, std::sqrt(2 * usual_spacing(spacings, spread)) * std::sqrt(spread));
}

}  // namespace echolift
