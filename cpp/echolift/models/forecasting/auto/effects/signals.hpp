// Inputs as signals of about unit size, each of which is zero at the input's usual value.
#pragma once

#include "echolift/models/forecasting/auto/whitening.hpp"
#include "echolift/models/forecasting/panel/panel.hpp"

namespace echolift::panels {

inline constexpr std::array<Index, 2> kSignalLags{1, 2}, kSignalMemories{6, 36};  // in rows

/// Counts the signals that each of so many inputs gets from its earlier rows.
inline Index count_earlier_signals(Index n_inputs) {
  constexpr Index kMostEnriched = 12;
  return n_inputs <= kMostEnriched ? size_of(kSignalLags) + size_of(kSignalMemories) : 0;
}

/// Each array has a value per input, but for `logged`, which lists the positive, graded ones.
struct Signals {
  Numbers<2> limits;  ///< as two rows; a value beyond them in training is taken for missing
  Numbers<1> usual, scale;
  Flags<1> is_event;
  Integers<1> logged;
  Numbers<1> log_scale, log_reach;
  bool per_series;  ///< whether logarithms count from each series' own mean
  double reach;     ///< of any signal
};

/// Returns the inputs, with NaN for those in `known` rows that lie beyond their limits.
inline Array<double, 2> screened_inputs(const Panel& panel, const Numbers<2>& limits,
                                        const Flags<1>& known) {
  Array<double, 2> exog(panel.exog.shape());
  for (Index t = 0; t < exog.size(0); ++t) {
    for (Index j = 0; j < exog.size(1); ++j) {
      const double x = panel.exog(t, j);
      exog(t, j) = known(t) && (x < limits(0, j) || x > limits(1, j)) ? kNan : x;
    }
  }
  return exog;
}

/// Returns the value that more than half of these have, if there is one (Boyer and Moore's vote).
inline std::optional<double> majority_of(const std::vector<double>& values) {
  double leader = kNan;
  Index lead = 0;
  for (const double x : values) {
    if (lead == 0) leader = x;
    lead += x == leader ? 1 : -1;
  }
  if (2 * std::count(values.begin(), values.end(), leader) > size_of(values)) return leader;
  return std::nullopt;
}

struct InputKind {
  double usual;
  double scale;    ///< infinite if the input never varied
  bool is_event;   ///< whether it is mostly at its usual value
  bool is_logged;  ///< whether it is positive, and has more than two values

  static InputKind of(const Numbers<2>& exog, Index column) {
    std::vector<double> known;
    Extremes range;
    for (const double x : exog.column(column, 0, exog.size(0))) {
      if (!std::isnan(x)) known.push_back(x);
      range.add(x);
    }
    if (known.empty()) return {0, kInfinity, true, false};
    if (range.low == range.high) {
      if (size_of(known) == exog.size(0)) return {range.low, kInfinity, true, false};
      // A flag that is blank when it is off
      return {0, range.low != 0 ? std::abs(range.low) : kInfinity, true, false};
    }
    const auto is_inside = [&](double x) { return x > range.low && x < range.high; };
    const bool is_graded = std::any_of(known.begin(), known.end(), is_inside);
    const std::optional<double> majority = majority_of(known);
    const bool is_event = majority || !is_graded;
    double usual = is_event ? majority.value_or(range.low) : 0;
    if (!is_event) {
      for (const double x : known) usual += x / double(known.size());
    }
    // Halves, and shares of the furthest, keep huge values finite.
    const double furthest = std::max(range.high / 2 - usual / 2, usual / 2 - range.low / 2);
    Mean squares;
    for (const double x : known) {
      if (x != usual) squares.add(square((x / 2 - usual / 2) / furthest));
    }
    return {usual, 2 * furthest * std::sqrt(squares.value()), is_event, is_graded && range.low > 0};
  }
};

/// Returns the arrays of `Signals` from `usual` to `log_reach`.
inline auto describe_inputs(const Panel& panel, const Numbers<2>& limits) {
  const Array<bool, 1> every_row({panel.n_rows()}, true);
  const Array<double, 2> exog = screened_inputs(panel, limits, every_row);
  Array<double, 1> usual({exog.size(1)}), scale(usual.shape());
  Array<bool, 1> is_event(usual.shape());
  std::vector<Index> logged;
  std::vector<double> log_scale, log_reach;
  Array<double, 2> logs({panel.n_rows(), 1});
  for (Index j = 0; j < exog.size(1); ++j) {
    const InputKind kind = InputKind::of(exog, j);
    usual(j) = kind.usual;
    scale(j) = kind.scale;
    is_event(j) = kind.is_event;
    if (!kind.is_logged) continue;

    for (Index t = 0; t < panel.n_rows(); ++t) logs(t, 0) = std::log(exog(t, j));
    const Array<double, 2> means = series_means(logs, panel, every_row);
    Mean squares;
    double furthest = 0;
    for (Index k = 0; k < panel.size(); ++k) {
      for (Index t = panel.first(k); t < panel.stop(k); ++t) {
        const double distance = std::abs(zero_if_nan(logs(t, 0) - means(k, 0)));
        squares.add(square(distance));
        furthest = std::max(furthest, distance);
      }
    }
    logged.push_back(j);
    log_scale.push_back(std::sqrt(squares.value()) + 1e-3);
    log_reach.push_back(furthest + std::log(2.0));
  }
  return std::tuple(std::move(usual), std::move(scale), std::move(is_event), to_array(logged),
                    to_array(log_scale), to_array(log_reach));
}

/// Writes the lags and the leaky means of the first `n_inputs` signals, from column `place` on.
inline void add_earlier_signals(const Panel& panel, Index n_inputs, Index place,
                                Array<double, 2>& signals) {
  for (const Index lag : kSignalLags) {
    for (Index k = 0; k < panel.size(); ++k) {
      for (Index first = panel.first(k), t = first; t < panel.stop(k); ++t) {
        const Index earlier = std::max(t - lag, first);
        for (Index j = 0; j < n_inputs; ++j) signals(t, place + j) = signals(earlier, j);
      }
    }
    place += n_inputs;
  }
  Vector<Index> offsets(panel.offsets.size());
  for (Index k = 0; k < offsets.size(); ++k) offsets[k] = panel.offsets(k);
  Matrix<double> means(panel.n_rows(), n_inputs);
  for (const Index memory : kSignalMemories) {
    for (Index t = 0; t < means.rows(); ++t) {
      for (Index j = 0; j < n_inputs; ++j) means(t, j) = signals(t, j);
    }
    forecasting::leaky_means(view(means), const_view(offsets), 1 / double(memory));
    for (Index t = 0; t < means.rows(); ++t) {
      for (Index j = 0; j < n_inputs; ++j) signals(t, place + j) = means(t, j);
    }
    place += n_inputs;
  }
}

/// Returns (row, signal): the inputs, their logarithms, and those from earlier rows. Only the
/// `known` rows tell what is usual for their series.
inline Array<double, 2> signals_at(const Signals& signals, const Panel& panel,
                                   const Flags<1>& known) {
  const Index n_inputs = panel.exog.size(1), n_logs = signals.logged.size();
  const Index n_earlier = n_inputs * count_earlier_signals(n_inputs);
  const Array<double, 2> exog = screened_inputs(panel, signals.limits, known);
  Array<double, 2> means = series_means(exog, panel, known);
  Array<double, 2> result({panel.n_rows(), n_inputs + n_logs + n_earlier});
  const auto bounded = [&](double x) {
    return clip(zero_if_nan(x), -signals.reach, signals.reach);
  };
  for (Index k = 0; k < panel.size(); ++k) {
    for (Index j = 0; j < n_inputs; ++j) {
      if (signals.is_event(j) || std::isnan(means(k, j))) means(k, j) = signals.usual(j);
    }
    for (Index t = panel.first(k); t < panel.stop(k); ++t) {
      const auto input = [&](Index j) { return std::isnan(exog(t, j)) ? means(k, j) : exog(t, j); };
      for (Index j = 0; j < n_inputs; ++j) {
        result(t, j) = bounded((input(j) - signals.usual(j)) / signals.scale(j));
      }
      for (Index i = 0; i < n_logs; ++i) {
        const Index j = signals.logged(i);
        const double centre = signals.per_series ? means(k, j) : signals.usual(j);
        const double log = std::log(std::max(input(j) / centre, 0.0)), most = signals.log_reach(i);
        result(t, n_inputs + i) = bounded(clip(log, -most, most) / signals.log_scale(i));
      }
    }
  }
  if (n_earlier > 0) add_earlier_signals(panel, n_inputs, n_inputs + n_logs, result);
  return result;
}

}  // namespace echolift::panels
