// Networks that insert units where the error is: growing neural gas, growing and dynamic cell
// structures, and the RBF network that any of them can carry.
#pragma once

#include "echolift/kernels/radial.hpp"
#include "echolift/models/prototypes/units.hpp"

namespace echolift {

struct GrowthSettings {
  enum class Structure { gas, cells, dynamic } structure;
  Schedule winner_rate, neighbor_rate;
  Index max_units;
  /// Samples between insertions.
  Index interval;
  /// What every error and utility is multiplied by after each sample.
  double decay;
  /// Gas: the wins of its ends that an edge outlives. Dynamic: the samples that it outlives.
  double max_age;
  /// Gas and cells: the least useful unit goes when the largest error is this many times its
  /// utility. Zero keeps every unit.
  double utility_ratio;
  /// Cells: the dimension of the simplices.
  Index dimension;
};

/// One step of growth. In a dynamic structure all edges age together, so each holds the step of its
/// renewal in place of an age, and is cut when it is next looked at.
class Growth {
  using Structure = GrowthSettings::Structure;
  using Link = UnitGraph::Link;

 public:
  /// The units' first values.
  static constexpr Index kError = 0, kUtility = 1, kValues = 2;

  Growth(Units& units, const GrowthSettings& settings) : units_(units), settings_(settings) {
    require(units.n_values() >= kValues, "every unit needs an error and a utility");
    require(units.count() >= 2 && settings.interval > 0, "growth needs two units and an interval");
    require(settings.winner_rate.peak() <= 1 && settings.neighbor_rate.peak() <= 1,
            "the rates must be at most 1");
    require(settings.max_age >= 1, "an edge must outlive the step that makes it");
  }

  /// Adds `error` to the winner, moves it and its neighbours, and renews the graph. Tells whether
  /// units may have been added or renumbered.
  bool adapt(const double* x, const Winners& winners, double error) {
    UnitGraph& graph = units_.graph;
    const Index winner = winners.first;
    units_.values(kError)[winner] += error;
    units_.values(kUtility)[winner] += winners.second_squared - winners.first_squared;
    if (is(Structure::dynamic)) {
      graph.join(winner, winners.second, units_.step);
      expire(winner, units_.step);
    }
    units_.pull(winner, x, settings_.winner_rate.at(units_.step));
    const double share = settings_.neighbor_rate.at(units_.step);
    for (const Link& link : graph.links(winner)) units_.pull(link.to, x, share);
    const bool cut = is(Structure::gas) && graph.refresh(winner, winners.second, settings_.max_age);
    if (cut) units_.remove_lone();

    const bool due = (units_.step + 1) % settings_.interval == 0;
    if (due) {
      prune();
      if (units_.count() < settings_.max_units) insert();
    }
    units_.values(kError) *= settings_.decay;
    units_.values(kUtility) *= settings_.decay;
    return cut || due;
  }

  /// Cuts the edges that had expired by step `now` and were not looked at since.
  void expire_all(Index now) {
    if (!is(Structure::dynamic)) return;
    for (Index unit = 0; unit < units_.count(); ++unit) expire(unit, now);
  }

 private:
  bool is(Structure structure) const { return settings_.structure == structure; }

  void expire(Index unit, Index now) {
    units_.graph.cut_if(
        unit, [&](const Link& link) { return double(now - link.age) > settings_.max_age; });
  }

  Index common_neighbors(const UnitGraph& graph, Index a, Index b) const {
    const auto& links = graph.links(a);
    return std::count_if(links.begin(), links.end(),
                         [&](const Link& link) { return graph.joined(link.to, b); });
  }

  void prune() {
    if (is(Structure::dynamic)) {
      expire_all(units_.step);
      return units_.remove_lone();
    }
    if (settings_.utility_ratio == 0) return;
    const auto utilities = units_.values(kUtility);
    const Index idle = std::min_element(utilities.begin(), utilities.end()) - utilities.begin();
    const double useful = units_.values(kError).maxCoeff() / settings_.utility_ratio;
    if (!(utilities[idle] < useful)) return;
    UnitGraph graph = without(idle, idle);
    // An idle cell can be the hub of a fan of useful ones. Its nearest neighbour then takes over.
    const auto& links = units_.graph.links(idle);
    const auto stranded = [&](Link link) {
      return graph.lone(link.to) && utilities[link.to] >= useful;
    };
    if (is(Structure::cells) && std::any_of(links.begin(), links.end(), stranded)) {
      graph = without(idle, std::min_element(links.begin(), links.end(), [&](Link a, Link b) {
                              return units_.distance(idle, a.to) < units_.distance(idle, b.to);
                            })->to);
    }
    // A removal that would leave nothing does not happen.
    for (Index unit = 0; unit < graph.units(); ++unit) {
      if (graph.lone(unit)) continue;
      units_.graph = std::move(graph);
      return units_.remove_lone();
    }
  }

  /// The graph when the edges of `unit` have passed to `heir`, or gone if that is the unit itself.
  /// Cells also lose the edges that are then in too few triangles.
  UnitGraph without(Index unit, Index heir) const {
    UnitGraph graph = units_.graph;
    for (const Link& link : units_.graph.links(unit)) {
      if (link.to != heir) graph.join(heir, link.to, link.age);
    }
    graph.isolate(unit);
    for (bool cut = is(Structure::cells); cut;) {
      cut = false;
      for (Index a = 0; a < graph.units(); ++a) {
        cut |= graph.cut_if(a, [&](const Link& link) {
          return a < link.to && common_neighbors(graph, a, link.to) < settings_.dimension - 1;
        });
      }
    }
    return graph;
  }

  void insert() {
    UnitGraph& graph = units_.graph;
    const auto errors = units_.values(kError);
    const Index worst = std::max_element(errors.begin(), errors.end()) - errors.begin();
    if (graph.lone(worst) || !(errors[worst] > 0)) return;
    const std::vector<Link> links = graph.links(worst);
    const Index partner = std::max_element(links.begin(), links.end(), [&](Link a, Link b) {
                            return errors[a.to] < errors[b.to];
                          })->to;
    const double a = errors[worst], b = errors[partner];
    const double share = is(Structure::dynamic) ? b / (a + b) : 0.5;
    const Index unit = units_.add_between(worst, partner, share);

    // The gas halves both errors. In the others the new unit takes what the two give up.
    const double from_a = is(Structure::gas) ? a / 2 : (1 - share) * a / 2;
    const double from_b = is(Structure::gas) ? b / 2 : share * b / 2;
    auto shared = units_.values(kError);
    shared[worst] = a - from_a;
    shared[partner] = b - from_b;
    shared[unit] = is(Structure::gas) ? shared[worst] : from_a + from_b;

    const std::int64_t age = is(Structure::dynamic) ? units_.step : 0;
    for (const Link& link : links) {
      if (is(Structure::cells) && graph.joined(link.to, partner)) graph.join(unit, link.to, age);
    }
    graph.cut(worst, partner);
    graph.join(unit, worst, age);
    graph.join(unit, partner, age);
  }

  Units& units_;
  GrowthSettings settings_;
};

/// Grows the units where the squared distance to the winner is largest.
inline void learn_growing(Units& units, ConstMatrixView<double> X, const GrowthSettings& settings,
                          Progress& progress) {
  Growth growth(units, settings);
  Buffer<double> squared;
  present_rows(units, X, progress, [&](Index i) {
    const Winners winners = units.compete(row_of(X, i), squared);
    growth.adapt(row_of(X, i), winners, winners.first_squared);
  });
  growth.expire_all(units.step - 1);
}

/// Grows normalised Gaussian units where the squared output error is largest, while their output
/// weights follow the normalised delta rule. After Growth's values, a unit has its width and then
/// one weight per target.
inline void learn_growing_rbf(Units& units, ConstMatrixView<double> X,
                              ConstMatrixView<double> targets, const GrowthSettings& settings,
                              Schedule output_rate, double overlap, Progress& progress) {
  constexpr Index kWidth = Growth::kValues, kWeights = kWidth + 1;
  constexpr double kNarrowest = 1e-120;
  require(targets.rows() == X.rows() && targets.cols() == units.n_values() - kWeights,
          "every unit needs a width, and a weight for each target");
  Growth growth(units, settings);
  require(Units::in_range(targets), "the targets are too large");
  require(units.values(kWidth).minCoeff() > kNarrowest / 2, "the widths must be positive");
  require(output_rate.peak() <= 1, "the output rate must be at most 1");

  const auto fit_width = [&](Index unit) {
    const auto& links = units.graph.links(unit);
    double sum = 0;
    for (const auto& link : links) sum += units.distance(unit, link.to);
    if (sum > 0) units.values(kWidth)[unit] = std::max(overlap * sum / size_of(links), kNarrowest);
  };
  Buffer<double> row;
  present_rows(units, X, progress, [&](Index i) {
    const Winners winners = units.compete(row_of(X, i), row);
    VectorView<double> active(row.data(), units.count());
    active = (active.array() / units.values(kWidth).array().square()).min(1e300);
    radial::activate(radial::Kernel::gaussian, true, row.data(), units.count());
    const double gain = output_rate.at(units.step) / active.squaredNorm();
    double error = 0;
    for (Index t = 0; t < targets.cols(); ++t) {
      auto weights = units.values(kWeights + t);
      // The activations sum to 1, so this is the residual, and no offset of the targets enters it.
      const double residual = (active.array() * (targets(i, t) - weights.array())).sum();
      weights += gain * residual * active;
      error += residual * residual;
    }
    if (growth.adapt(row_of(X, i), winners, error)) {
      for (Index unit = 0; unit < units.count(); ++unit) fit_width(unit);
    } else {
      fit_width(winners.first);
    }
  });
  growth.expire_all(units.step - 1);
}

}  // namespace echolift
