// Tells whether series look like sales whose zeros were dropped.
//
// Such a series has multiples of its least value or of a few prices, is often at that value or
// absent, and has many separate gaps.
#pragma once

#include "echolift/models/forecasting/panel/panel.hpp"

namespace echolift::panels {

/// Tells whether nearly all the large amounts are a few times one of the others.
inline bool have_prices(const std::vector<double>& amounts) {
  const auto rounded = [](double amount) { return std::rint(amount * 1e5); };
  std::vector<double> seen;
  for (const double amount : amounts) seen.push_back(rounded(amount));
  std::sort(seen.begin(), seen.end());
  const auto is_multiple = [&](double amount) {
    for (int count = 2; count <= 8; ++count) {
      if (std::binary_search(seen.begin(), seen.end(), rounded(amount / count))) return true;
    }
    return false;
  };
  const std::vector<double> usual = quantiles_of(amounts, {0.5, 0.8});
  const double limit = std::max(1.5 * usual[0], usual[1]);
  double n_large = 0, n_multiples = 0;
  for (const double amount : amounts) {
    if (amount <= limit) continue;
    ++n_large;
    n_multiples += is_multiple(amount);
  }
  return n_multiples >= 3 && n_multiples >= 0.9 * n_large;
}

/// Tells whether the first column of series `k`, with so many rows and gaps, is like sales.
inline bool is_like_sales(const Panel& panel, Index k, double n_given, double n_gaps) {
  constexpr double kLeastSlowShare = 0.2;  // of the rows with no sale or a single one
  constexpr double kMostReturns = 0.15;    // of the rows
  if (n_gaps == 0) return false;
  const auto values = panel.values.column(0, panel.first(k), panel.stop(k));
  Extremes sizes;
  for (const double value : values) sizes.add(std::abs(value));
  if (!(sizes.low > 0)) return false;

  std::vector<double> amounts;  // in units of the least
  double n_ones = 0, n_returns = 0;
  bool all_whole = true;
  for (const double value : values) {
    const double amount = std::abs(value) / sizes.low;
    n_ones += amount == 1;
    n_returns += value < 0;
    if (std::abs(amount - std::rint(amount)) > 1e-6) all_whole = false;
    if (amount < 1e9) amounts.push_back(amount);
  }
  const bool slow = n_gaps / (n_given + n_gaps) + n_ones / n_given >= kLeastSlowShare;
  return slow && n_returns <= kMostReturns * n_given && (all_whole || have_prices(amounts));
}

/// If the panel looks like a log of sales, returns the first series that does and its number of
/// `gaps`. Those are the `absent` rows that no closed day explains.
inline std::optional<std::pair<Index, Index>> find_sales_log(const Panel& panel,
                                                             const Flags<1>& absent,
                                                             const Flags<1>& gaps) {
  constexpr double kFewestRuns = 10, kFewestRunsPerRow = 0.01;  // as opposed to some outages
  std::optional<std::pair<Index, Index>> found;
  Index all_given = 0, all_runs = 0;
  for (Index k = 0; k < panel.size(); ++k) {
    Index n_given = 0, n_gaps = 0, n_runs = 0;
    for (Index first = panel.first(k), t = first; t < panel.stop(k); ++t) {
      n_given += !absent(t);
      n_gaps += gaps(t);
      n_runs += gaps(t) && (t == first || !gaps(t - 1));
    }
    all_given += n_given;
    if (!is_like_sales(panel, k, double(n_given), double(n_gaps))) continue;
    all_runs += n_runs;
    if (!found) found = std::pair(k, n_gaps);
  }
  const double fewest = std::max(kFewestRuns, kFewestRunsPerRow * double(all_given));
  return double(all_runs) >= fewest ? found : std::nullopt;
}

}  // namespace echolift::panels
