// What every prototype learner works on: a set of units that can grow, a graph, and a clock.
#pragma once

#include <cmath>

#include "echolift/core/progress.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/kernels/competition.hpp"
#include "echolift/models/prototypes/unit_graph.hpp"

namespace echolift {

/// A value that goes geometrically from `first` to `last` in `steps` steps, and then stays.
class Schedule {
 public:
  Schedule(double first, double last, Index steps)
      : first_(first), last_(last), steps_(steps), slope_(std::log(last) - std::log(first)) {
    require(steps > 0 && std::isfinite(first), "a schedule needs a length and a finite start");
    require(first == last ? first >= 0 : std::isfinite(slope_), "a schedule must be positive");
  }

  double at(Index step) const {
    if (step >= steps_ || first_ == last_) return last_;
    return first_ * std::exp(slope_ * (double(step) / double(steps_)));
  }
  double peak() const { return std::max(first_, last_); }

 private:
  double first_, last_;
  Index steps_;
  double slope_;
};

/// The two units nearest to a sample, and their squared distances. Ties go to the lower index.
struct Winners {
  Index first, second;
  double first_squared, second_squared;
};

/// A unit has a centre, and some values whose meaning is up to the learner.
class Units {
 public:
  static constexpr int kLanes = competition::kLanes;
  /// Coordinates below this cannot overflow a sum of squared distances.
  static constexpr double kLargest = 1e120;

  /// Each row of `edges` holds two units and an age. `step` counts the samples learnt so far.
  Units(ConstMatrixView<double> centers, ConstMatrixView<double> values,
        ConstMatrixView<std::int64_t> edges, Index step)
      : graph(centers.rows()), step(step), dims_(centers.cols()), values_(values.cols()) {
    require(centers.size() > 0 && values.rows() == count(), "every unit needs a centre and values");
    require(in_range(centers) && values.allFinite(), "the units must be finite");
    require(edges.cols() == 3 && in_range(step), "edges need three columns, and steps a count");
    make_room();
    for (Index i = 0; i < count(); ++i) {
      for (Index j = 0; j < dims_; ++j) at(i, j) = centers(i, j);
      for (Index v = 0; v < n_values(); ++v) values_[v][i] = values(i, v);
    }
    for (Index e = 0; e < edges.rows(); ++e) {
      const Index a = edges(e, 0), b = edges(e, 1);
      require(0 <= a && a < b && b < count() && in_range(edges(e, 2)), "an edge is out of range");
      graph.join(a, b, edges(e, 2));
    }
  }

  static bool in_range(ConstMatrixView<double> m) { return (m.array().abs() < kLargest).all(); }
  static bool in_range(Index steps) { return 0 <= steps && steps < Index(1) << 62; }

  Index count() const { return graph.units(); }
  Index dims() const { return dims_; }
  Index n_values() const { return size_of(values_); }
  /// The number of units, with the unused lanes of the last panel.
  Index padded() const { return round_up(count(), kLanes); }

  double& at(Index unit, Index dim) { return centers_[offset(unit) + dim * kLanes]; }
  double at(Index unit, Index dim) const { return centers_[offset(unit) + dim * kLanes]; }
  /// One value of every unit. Adding or removing a unit ends the view.
  VectorView<double> values(Index which) { return {values_[which].data(), count()}; }

  /// Makes `out` the squared distance from `x` to each unit, padded with infinities.
  void measure(const double* x, Buffer<double>& out) const {
    out.resize(padded());
    for (Index begin = 0; begin < count(); begin += kLanes) {
      pairwise::Tile<double, 1> tile;
      tile.add<pairwise::Term::squared_difference>(&centers_[begin * dims_], x, 0, dims_);
      tile.store(&out[begin], 0);
    }
    std::fill(out.begin() + count(), out.end(), competition::kFar);
  }

  /// Measures, and finds the two nearest units. A single unit is both.
  Winners compete(const double* x, Buffer<double>& squared) const {
    measure(x, squared);
    const Index first = competition::lowest(squared.data(), count());
    const double least = std::exchange(squared[first], competition::kFar);
    const Index second = competition::lowest(squared.data(), count());
    squared[first] = least;
    return {first, second, least, squared[second]};
  }

  /// Moves a unit `share` of the way to `x`.
  void pull(Index unit, const double* x, double share) {
    double* center = &at(unit, 0);
    for (Index j = 0; j < dims_; ++j) center[j * kLanes] += share * (x[j] - center[j * kLanes]);
  }

  /// Moves each unit of the panel that starts at unit `begin` by its own share.
  void pull_panel(Index begin, const double* x, const double* shares) {
    competition::pull_panel(&centers_[begin * dims_], shares, x, dims_);
  }

  double distance(Index a, Index b) const {
    const double *from = &centers_[offset(a)], *to = &centers_[offset(b)];
    double sum = 0;
    for (Index j = 0; j < dims_ * kLanes; j += kLanes) sum += (to[j] - from[j]) * (to[j] - from[j]);
    return std::sqrt(sum);
  }

  /// Adds a unit with no edges, `share` of the way from `a` to `b` in its centre and its values.
  Index add_between(Index a, Index b, double share) {
    const Index unit = count();
    graph.add_unit();
    make_room();
    for (Index j = 0; j < dims_; ++j) at(unit, j) = at(a, j) + share * (at(b, j) - at(a, j));
    for (auto& value : values_) value[unit] = value[a] + share * (value[b] - value[a]);
    return unit;
  }

  /// Removes a unit. The last unit takes its number.
  void remove(Index unit) {
    const Index last = count() - 1;
    for (Index j = 0; j < dims_; ++j) at(unit, j) = at(last, j);
    for (auto& value : values_) value[unit] = value[last];
    graph.remove_unit(unit);
  }

  /// Removes the units that have no edge. Some unit must have one.
  void remove_lone() {
    for (Index unit = count(); unit-- > 0;) {
      if (graph.lone(unit)) remove(unit);
    }
  }

  /// The edges, as the constructor takes them.
  std::vector<std::int64_t> edge_list() const {
    std::vector<std::int64_t> edges;
    for (Index a = 0; a < count(); ++a) {
      for (const auto& link : graph.links(a)) {
        if (a < link.to) edges.insert(edges.end(), {a, link.to, link.age});
      }
    }
    return edges;
  }

  UnitGraph graph;
  Index step;

 private:
  Index offset(Index unit) const { return unit / kLanes * kLanes * dims_ + unit % kLanes; }

  void make_room() {
    centers_.resize(padded() * dims_);
    for (auto& value : values_) value.resize(padded());
  }

  Index dims_;
  // Laid out as the pairwise kernels take them.
  Buffer<double> centers_;
  std::vector<Buffer<double>> values_;
};

/// Calls learn(i) for each row in turn, and advances the clock.
template <class Learn>
void present_rows(Units& units, ConstMatrixView<double> X, Progress& progress, Learn&& learn) {
  require(X.cols() == units.dims(), "the rows and the centres differ in length");
  require(Units::in_range(X), "the rows are too large");
  // Errors and utilities decay through the subnormal range.
  [[maybe_unused]] const simd::FlushSubnormals flush;
  for (Index begin = 0; begin < X.rows();) {
    const Index work = units.padded() * (units.dims() + units.n_values() + 32);
    const Index end = std::min(X.rows(), begin + std::min<Index>(Progress::interval(work), 256));
    for (Index i = begin; i < end; ++i, ++units.step) learn(i);
    progress.advance(end - begin);
    begin = end;
  }
}

/// Writes the nearest and the second nearest unit to each row.
inline void two_nearest(const Units& units, ConstMatrixView<double> X, MatrixView<Index> out,
                        Progress& progress) {
  require(X.cols() == units.dims(), "the rows and the centres differ in length");
  require(out.rows() == X.rows() && out.cols() == 2, "two results are needed a row");
  const Index work = units.padded() * units.dims(), interval = Progress::interval(work);
  parallel_ranges(X.rows(), threads_for(double(work) * X.rows()), [&](Index begin, Index end) {
    Buffer<double> squared;
    for (Index i = begin; i < end; ++i) {
      const Winners winners = units.compete(row_of(X, i), squared);
      out.row(i) << winners.first, winners.second;
      if ((i + 1) % interval == 0) progress.advance(interval);
    }
  });
}

}  // namespace echolift
