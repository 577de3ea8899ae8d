// The features of an origin that come from the past inputs and the constants.
#pragma once

#include "echolift/models/forecasting/auto/correction.hpp"
#include "echolift/models/forecasting/panel/panel.hpp"

namespace echolift::panels {

/// Returns, for each origin, the latest rows of each past input, then the means of the past inputs
/// over a few spans, and then the constants. A series' first row stands in for earlier ones.
inline Array<double, 2> extra_features(const Panel& panel, const Integers<1>& series,
                                       const Integers<1>& rows) {
  constexpr Index kLags = forecasting::CorrectionFeatures::kNearLags;
  constexpr std::array<Index, 3> kSpans{1, 4, kLags};
  const Index n_past = panel.past.size(1), n_constants = panel.constants.size(1);
  Array<double, 2> features({series.size(), n_past * (kLags + size_of(kSpans)) + n_constants});
  for (Index i = 0; i < series.size(); ++i) {
    Index place = 0;
    for (Index j = 0; j < n_past; ++j) {
      for (Index lag = 1; lag <= kLags; ++lag) {
        const Index row = std::max<Index>(rows(i) - lag, 0);
        features(i, place++) = panel.past(panel.first(series(i)) + row, j);
      }
    }
    for (const Index span : kSpans) {
      for (Index j = 0; j < n_past; ++j) {
        Mean mean;
        for (Index back = 0; back < span; ++back) mean.add(features(i, j * kLags + back));
        features(i, place++) = mean.value();
      }
    }
    for (Index j = 0; j < n_constants; ++j) features(i, place++) = panel.constants(series(i), j);
  }
  return features;
}

}  // namespace echolift::panels
