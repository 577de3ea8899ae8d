// How an effect acts on a column: it "adds", "multiplies" or "scales the rate".
#pragma once

#include <string>

#include "echolift/models/forecasting/panel/panel.hpp"

namespace echolift::panels {

enum class Link { adds, multiplies, scales_rate };

inline Link link_named(const std::string& name) {
  if (name == "adds") return Link::adds;
  if (name == "multiplies") return Link::multiplies;
  require(name == "scales the rate", "the link of an effect is unknown");
  return Link::scales_rate;
}

/// Returns a column as the regression sees it, and each series' size and offset. The offset keeps a
/// logarithm finite, in units of the size. A `size` of NaN gives each series its own.
inline auto linked_column(const Panel& panel, Index column, const Flags<1>& known,
                          const std::string& link, double size) {
  const bool takes_logs = link_named(link) == Link::multiplies;
  Array<double, 2> magnitudes({panel.n_rows(), 1});
  for (Index t = 0; t < panel.n_rows(); ++t) magnitudes(t, 0) = std::abs(panel.values(t, column));
  const Array<double, 2> means = series_means(magnitudes, panel, known);
  Array<double, 1> target({panel.n_rows()}), sizes({panel.size()}), offsets({panel.size()});
  for (Index k = 0; k < panel.size(); ++k) {
    const Index first = panel.first(k), stop = panel.stop(k);
    sizes(k) = !std::isnan(size) ? size : means(k, 0) > 0 ? means(k, 0) : 1;
    for (Index t = first; t < stop; ++t) target(t) = panel.values(t, column) / sizes(k);
    if (!takes_logs) continue;
    for (Index t = first; t < stop; ++t) {
      if (known(t)) offsets(k) = std::max(offsets(k), 0.1 - target(t));
    }
    for (Index t = first; t < stop; ++t) {
      target(t) = std::log(std::max(target(t) + offsets(k), 0.01));
    }
  }
  return std::tuple(std::move(target), std::move(sizes), std::move(offsets));
}

/// Returns the factor and the amount that an effect on such a column comes to at each row: a series
/// is its adjusted self times the factor, plus the amount.
inline auto effect_shift(const Panel& panel, const Flags<1>& known, const std::string& name,
                         const Numbers<1>& effect, const Numbers<1>& season,
                         const Numbers<1>& sizes, const Numbers<1>& offsets) {
  const Link link = link_named(name);
  Array<double, 1> factor({panel.n_rows()}, 1), amount({panel.n_rows()});
  for (Index k = 0; k < panel.size(); ++k) {
    const Index first = panel.first(k), stop = panel.stop(k);
    if (link == Link::adds) {
      for (Index t = first; t < stop; ++t) amount(t) = effect(t) * sizes(k);
    } else if (link == Link::multiplies) {
      for (Index t = first; t < stop; ++t) {
        factor(t) = std::exp(clip(effect(t), -8, 8));
        amount(t) = sizes(k) * offsets(k) * (factor(t) - 1);
      }
    } else {
      Mean mean;
      for (Index t = first; t < stop; ++t) mean.add(known(t) ? effect(t) : kNan);
      for (Index t = first; t < stop; ++t) {
        // What the row would be at the usual inputs, in units of its series' size
        const double rate = 1 + season(t) - mean.value();
        factor(t) = std::max(1 + effect(t) / std::max(rate, 0.25), 0.0);
      }
    }
  }
  return std::tuple(std::move(factor), std::move(amount));
}

}  // namespace echolift::panels
