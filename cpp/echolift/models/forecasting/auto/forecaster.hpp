// Forecasts from many origins of many series, which are spread over the threads.
#pragma once

#include <memory>

#include "echolift/core/progress.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/models/forecasting/auto/correction.hpp"

namespace echolift::forecasting {

/// Series `k` has the rows from `offsets[k]` to `offsets[k + 1]`. Each column is forecast alone.
struct SeriesTable {
  ConstMatrixView<double> values;
  ConstVectorView<Index> offsets;
  std::array<Index, kCycles> periods;
  /// A row of `lags` that begins with a positive number gives a season's phases, from a calendar.
  /// Series `k` begins at column `places[k]`, and needs columns up to the last row to forecast.
  ConstMatrixView<Index> lags;
  ConstVectorView<Index> places;

  Index size() const { return offsets.size() - 1; }
  Index length(Index series) const { return offsets[series + 1] - offsets[series]; }

  void check() const {
    require(size() >= 0 && places.size() == size() && lags.rows() == kCycles && offsets[0] >= 0 &&
                offsets[size()] <= values.rows(),
            "the series do not fit their values");
    for (Index k = 0; k < size(); ++k) {
      require(length(k) >= 0 && places[k] >= 0, "a series lies outside its values");
    }
    for (int q = 0; q < kCycles; ++q) {
      require(periods[q] == 0 || periods[q] > 1, "a period must be at least 2");
      require(!dated(q) || lags.row(q).minCoeff() > periods[q] / 2, "a cycle is too short");
    }
  }

  /// `reach` is the number of rows that will be read or forecast.
  Column column(Index series, Index j, Index reach) const {
    Column out{row_of(values, offsets[series]) + j, values.cols(), {}};
    for (int q = 0; q < kCycles; ++q) {
      require(!dated(q) || places[series] + reach <= lags.cols(), "the calendar is too short");
      out.cycles[q] = {periods[q], dated(q) ? row_of(lags, q) + places[series] : nullptr};
    }
    return out;
  }

 private:
  bool dated(int q) const { return lags.cols() > 0 && lags(q, 0) > 0; }
};

/// Origins, sorted by series and then by row, each with the steps to forecast from it. A single
/// row of `steps` serves all.
struct Requests {
  ConstVectorView<Index> series, rows;
  ConstMatrixView<Index> steps;

  Index size() const { return series.size(); }
  Index width() const { return steps.cols(); }
  const Index* steps_of(Index origin) const { return row_of(steps, steps.rows() > 1 ? origin : 0); }

  void check(const SeriesTable& table) const {
    table.check();
    require(rows.size() == size() && (steps.rows() == 1 || steps.rows() == size()) && width() > 0 &&
                (steps.array() > 0).all(),
            "each origin needs a row and positive steps");
    for (Index i = 0; i < size(); ++i) {
      require(series[i] >= 0 && series[i] < table.size() && rows[i] >= 0 &&
                  rows[i] <= table.length(series[i]),
              "an origin lies outside its series");
      require(
          !i || series[i - 1] < series[i] || (series[i - 1] == series[i] && rows[i - 1] <= rows[i]),
          "the origins must be sorted");
    }
  }
};

/// Calls `body(worker, origin, slot, column, gap)` for each column at each origin that has a value
/// before it. `slot` is the place of the request, and `gap` counts the missing rows just before it.
template <class MakeWorker, class Body>
void for_each_origin(const SeriesTable& table, const Requests& requests, Progress& progress,
                     MakeWorker make_worker, Body body) {
  requests.check(table);
  if (!requests.size()) return;
  const Index columns = table.values.cols(), tasks = requests.size() * columns;
  const Index furthest = requests.steps.maxCoeff();
  const double work = double(tasks) * (2e5 + 2e4 * double(requests.width()));
  const int threads = threads_for(work / 100);
  // Neighbouring origins share a pass, so they are dealt out in runs.
  const Index run = std::min<Index>(ceil_div(tasks, 4 * threads), 4096);
  std::atomic<Index> dealt{0};
  parallel_for(threads, [&](Index) {
    const simd::FlushSubnormals flush;
    const auto history = std::make_unique<History>();
    const auto origin = std::make_unique<Origin>();
    auto worker = make_worker();
    Index last = -2;
    for (Index first; (first = dealt.fetch_add(run)) < tasks;) {
      for (Index task = first; task < std::min(first + run, tasks); last = task++) {
        const Index slot = task % requests.size(), j = task / requests.size();
        const Index series = requests.series[slot], row = requests.rows[slot];
        const Column column = table.column(series, j, row + furthest);
        if (task != last + 1 || !slot || requests.series[slot - 1] != series) history->open(column);
        if (history->move_to(row)) {
          origin->read(*history);
          body(worker, *origin, slot, j, row - history->end());
        }
        progress.advance(1);
      }
    }
  });
}

/// The places in a row of forecasts, after its quantiles. None is held within the series' bounds.
enum Field { kMean = kQuantiles, kSpread, kLevel, kSeason, kFields };
/// The places in a row that describes a series at an origin.
enum Trait { kLowerBound, kUpperBound, kIntermittent, kTraits };

struct ForecastTask {
  const Gate& gate;
  bool floors_at_zero;  ///< a series that has never been negative
  /// A row per origin, of further features for the correction. It begins with the latest rows of
  /// each past input, newest first.
  ConstMatrixView<double> extras;
  Index past_inputs;
  /// The correction for ordinary and for intermittent series. It may have no rows. Each row ends
  /// with the largest size that the correction may have, in spreads.
  ConstMatrixView<double> weights;
  /// The steps that the correction has learnt. It fades beyond them.
  Index horizon;
  /// Both have a row per (origin, step, column). `features` may have none.
  MatrixView<double> forecasts;
  MatrixView<float> features;
  /// A row per (origin, column).
  MatrixView<double> traits;

  CorrectionFeatures make_features() const {
    return {gate.hidden_size(), horizon, extras.cols(), past_inputs};
  }
};

class GateWorker {
 public:
  GateWorker(ForecastTask task, const Requests& requests, Index columns, Progress& progress)
      : task_(task),
        requests_(requests),
        columns_(columns),
        progress_(progress),
        features_(task.make_features()) {
    row_.resize(features_.size());
  }

  void forecast(Origin& origin, Index slot, Index column, Index gap) {
    const Index* steps = requests_.steps_of(slot);
    const Index width = requests_.width(), first = slot * width * columns_ + column;
    const Tally& tally = origin.history().tally();
    task_.traits.row(slot * columns_ + column) << tally.lower_bound(task_.floors_at_zero),
        tally.upper_bound(), tally.intermittent();
    if (origin.still()) {
      for (Index i = 0; i < width; ++i) {
        double* out = row_of(task_.forecasts, first + i * columns_);
        std::fill_n(out, kFields, tally.low);
        out[kSpread] = out[kSeason] = 0;
      }
      return;
    }
    const int knots = Between(double(*std::max_element(steps, steps + width) + gap)).next() + 1;
    for (int k = 0; k < knots; ++k) origin.write_knot(k, knot_facts_[k]);
    task_.gate.encode(knot_facts_[0], knots, work_);
    if (corrects()) features_.read(origin, row_of(task_.extras, slot));
    for (Index done = 0; done < width; done += kBatch) {
      const Index count = std::min(kBatch, width - done);
      for (Index i = 0; i < count; ++i) {
        origin.write_step(steps[done + i] + gap, steps_[i], step_facts_[i]);
      }
      progress_.advance(0);  // so that Ctrl-C ends one very long forecast too
      task_.gate.decide(step_facts_[0], steps_, count, work_);
      for (Index i = 0; i < count; ++i) finish(origin, i, first + (done + i) * columns_);
    }
  }

 private:
  static constexpr Index kBatch = 48;

  bool corrects() const { return task_.weights.rows() || task_.features.rows(); }

  void finish(const Origin& origin, Index i, Index row) {
    const StepCandidates& step = steps_[i];
    Mixture mixture = mix(origin.candidates, step, row_of(work_.outputs, i));
    const auto [least, most] = origin.reach(step.step);
    mixture.keep_within(least, most);
    const bool intermittent = origin.history().tally().intermittent();

    // The correction's unit is the typical error, or less where the gate is sure of a value.
    const float median = mixture.quantiles[kMiddle], typical = step.spreads[kPlain];
    const float spread = intermittent ? typical : std::min(typical, mixture.width / 2);
    double correction = 0;
    if (corrects()) {
      float* features = task_.features.rows() ? row_of(task_.features, row) : row_.data();
      features_.write(origin, step, mixture, row_of(work_.hidden, i), features);
      if (task_.weights.rows()) {
        const double* weights = row_of(task_.weights, intermittent);
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (Index k = 0; k < features_.size(); ++k) sum += weights[k] * features[k];
        const double limit = weights[features_.size()];
        correction = std::max(std::min(sum, limit), -limit) * spread *
                     std::min(1.0, double(task_.horizon) / step.step);
      }
    }
    // The gate was not trained on steps beyond its last knot.
    const double widening = std::sqrt(std::max(1.0, step.step / kKnotSteps[kKnots - 1]));
    double* out = row_of(task_.forecasts, row);
    for (int k = 0; k < kQuantiles; ++k) {
      out[k] = origin.restored(median + widening * (mixture.quantiles[k] - median) +
                               (intermittent ? 0 : correction));
    }
    out[kMean] = origin.restored(mixture.mean + correction);
    out[kLevel] = origin.restored(mixture.level);
    out[kSpread] = origin.distance(spread), out[kSeason] = origin.distance(mixture.season);
  }

  ForecastTask task_;
  const Requests& requests_;
  Index columns_;
  Progress& progress_;
  CorrectionFeatures features_;
  Gate::Workspace work_;
  std::vector<float> row_;
  // Aligned, since a vector loop rounds otherwise in the part before its first boundary.
  alignas(64) float knot_facts_[kKnots][kKnotFacts], step_facts_[kBatch][kStepFacts];
  StepCandidates steps_[kBatch];
};

/// Writes the forecasts. Those of a column with no value before its origin are left as they are.
inline void forecast(const SeriesTable& table, const Requests& requests, const ForecastTask& task,
                     Progress& progress) {
  require(task.horizon > 0, "the horizon must be positive");
  const Index rows = requests.size() * requests.width() * table.values.cols();
  const Index width = task.make_features().size();
  require(task.forecasts.rows() == rows && task.forecasts.cols() == kFields &&
              task.traits.size() == rows / requests.width() * kTraits &&
              task.traits.cols() == kTraits && task.extras.rows() == requests.size() &&
              (!task.weights.rows() ||
               (task.weights.rows() == 2 && task.weights.cols() == width + 1)) &&
              (!task.features.rows() ||
               (task.features.rows() == rows && task.features.cols() == width)),
          "the arrays do not fit the origins");
  for_each_origin(
      table, requests, progress,
      [&] { return GateWorker(task, requests, table.values.cols(), progress); },
      [](GateWorker& worker, Origin& origin, Index slot, Index column, Index gap) {
        worker.forecast(origin, slot, column, gap);
      });
}

/// What the gate is trained on. Each array has a row per origin of a table with one column.
struct GateInputs {
  MatrixView<float> knot_facts;  ///< of the knot at or before the first step, and of the next
  MatrixView<float> candidates, step_facts, step_candidates;
  MatrixView<double> frames;  ///< the value of the candidate 0, and the size of 1
};

inline constexpr Index kCandidates = sizeof(Candidates) / sizeof(float);
inline constexpr Index kStepCandidates = sizeof(StepCandidates) / sizeof(float);

inline void describe(const SeriesTable& table, const Requests& requests, GateInputs out,
                     Progress& progress) {
  const auto fits = [&](const auto& array, Index width) {
    return array.rows() == requests.size() && array.cols() == width;
  };
  require(table.values.cols() == 1 && fits(out.knot_facts, 2 * kKnotFacts) &&
              fits(out.candidates, kCandidates) && fits(out.frames, 2) &&
              fits(out.step_facts, requests.width() * kStepFacts) &&
              fits(out.step_candidates, requests.width() * kStepCandidates),
          "the arrays do not fit the origins");
  for_each_origin(
      table, requests, progress, [] { return 0; },
      [&](int, Origin& origin, Index slot, Index, Index gap) {
        const Index* steps = requests.steps_of(slot);
        const int knot = Between(double(steps[0] + gap)).knot;
        origin.write_knot(knot, row_of(out.knot_facts, slot));
        origin.write_knot(std::min(knot + 1, kKnots - 1),
                          row_of(out.knot_facts, slot) + kKnotFacts);
        std::memcpy(row_of(out.candidates, slot), &origin.candidates, sizeof(Candidates));
        for (Index i = 0; i < requests.width(); ++i) {
          StepCandidates step;
          origin.write_step(steps[i] + gap, step, row_of(out.step_facts, slot) + i * kStepFacts);
          std::memcpy(row_of(out.step_candidates, slot) + i * kStepCandidates, &step, sizeof step);
        }
        out.frames(slot, 0) = origin.restored(0);
        out.frames(slot, 1) = origin.still() ? 0 : origin.distance(1);
      });
}

/// Writes to `expected` what stands in for each value that is set aside, and leaves the other rows.
inline void find_outliers(const SeriesTable& table, MatrixView<double> expected,
                          Progress& progress) {
  table.check();
  const Index columns = table.values.cols(), tasks = table.size() * columns;
  require(expected.rows() == table.values.rows() && expected.cols() == columns,
          "the result does not fit the values");
  const Index parts = std::min<Index>(tasks, threads_for(double(table.values.size())));
  parallel_ranges(tasks, parts, [&](Index begin, Index end) {
    Screen screen;
    for (Index task = begin; task < end; ++task) {
      const Index series = task / columns, j = task % columns, n = table.length(series);
      const Column column = table.column(series, j, n);
      Index first = 0;
      while (first < n && std::isnan(column[first])) ++first;
      screen.start(column.from(first), n - first);
      while (screen.size() < n - first) screen.advance();
      for (Index t = 0; t < n - first; ++t) {
        if (screen.excess(t) != 0)
          expected(table.offsets[series] + first + t, j) = screen.expected(t);
      }
      progress.advance(1);
    }
  });
}

}  // namespace echolift::forecasting
