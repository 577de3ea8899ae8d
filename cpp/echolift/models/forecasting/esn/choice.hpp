// Rules for the search among the network's designs.
#pragma once

#include <functional>
#include <set>

#include "echolift/models/forecasting/statistics.hpp"

namespace echolift::panels {

/// Returns a few numbers of lags up to `most`, with the likeliest first. They are whole `cycles`,
/// if there are any, of which the shortest comes first.
inline std::vector<Index> lag_options(const std::vector<Index>& cycles, Index horizon, Index most,
                                      Index n_rows) {
  require(most > 0 && std::all_of(cycles.begin(), cycles.end(), [](Index n) { return n > 0; }),
          "lags and cycles must be positive");
  Index wanted = std::max<Index>(2 * std::min(horizon, most), 12);
  std::set<Index, std::greater<>> lengths;
  const auto add = [&](Index length) { lengths.insert(std::min(length, most)); };
  add(3);
  if (cycles.empty()) add(12);
  for (const Index length : {wanted, 2 * wanted}) {
    add(cycles.empty() ? length : round_up(length, cycles[0]));
  }
  for (const Index period : cycles) {
    for (const Index count : {1, 2, 3}) add(count * period);
    // Two cycles average out the accidents of one, where there are rows enough to pay for them.
    wanted = std::max(wanted, 20 * period < n_rows ? 2 * period : period);
  }
  wanted = std::min(wanted, most);

  // Lengths within a third of each other give much the same forecasts.
  std::vector<Index> kept;
  for (const Index n : lengths) {
    const auto spans = [&](Index period) { return n == period || n == 2 * period; };
    const bool distinct = kept.empty() || double(n) < 0.7 * double(kept.back());
    if (distinct || std::any_of(cycles.begin(), cycles.end(), spans)) kept.push_back(n);
  }
  const auto distance = [&](Index n) { return std::abs(std::log(double(n) / double(wanted))); };
  std::stable_sort(kept.begin(), kept.end(),
                   [&](Index a, Index b) { return distance(a) < distance(b); });
  return kept;
}

/// Tells whether `errors` are lower than `others` by more than `caution` times what chance would
/// give. Both are sums over the same groups of `n_held` held-out rows.
inline bool is_clearly_lower(const Numbers<1>& errors, const Numbers<1>& others, Index n_held,
                             double caution) {
  constexpr double kLeastGain = 0.003;  // a share of the error
  constexpr double kStandardErrors = 0.7, kChanceRows = 10;
  const double count = double(errors.size());
  double total = 0, gain = 0, squares = 0;
  for (Index i = 0; i < errors.size(); ++i) {
    total += others(i);
    gain += others(i) - errors(i);
  }
  for (Index i = 0; i < errors.size(); ++i) squares += square(others(i) - errors(i) - gain / count);
  const double noise = count > 1 ? std::sqrt(count * squares / (count - 1)) : 0;
  // Few rows also make the standard error unreliable, hence a margin that shrinks with them.
  const double margin = kChanceRows / double(std::max<Index>(n_held, 1)) * total;
  const double chance = std::max(kStandardErrors * noise, margin);
  // One bad stretch can swamp the standard error, so a very large gain needs no test.
  const double decisive = 1 - std::min(double(n_held) / 500, 0.2);
  return gain > clip(caution * chance, kLeastGain * total, decisive * total) + 1e-22;
}

}  // namespace echolift::panels
