// Learners of a set number of prototypes: the self-organising map, neural gas and LVQ.
#pragma once

#include "echolift/kernels/radial.hpp"
#include "echolift/models/prototypes/units.hpp"

namespace echolift {

/// Kohonen's rule. `places` holds the units' two lattice coordinates, a row each. The units' values
/// follow `targets` as their centres follow `X`, but have no say in who wins.
inline void learn_map(Units& units, ConstMatrixView<double> X, ConstMatrixView<double> targets,
                      ConstMatrixView<double> places, Schedule rate, Schedule radius,
                      Progress& progress) {
  using namespace simd;
  // The neighbourhood ends at six radii, where it is 1.5e-8. A narrow one then skips most panels.
  constexpr double kReach = 36;
  constexpr int kLanes = Units::kLanes, kStep = kWidth<double>;
  require(places.rows() == 2 && places.cols() == units.count(), "every unit needs a place");
  require(targets.rows() == X.rows() && targets.cols() == units.n_values(), "wrong targets");
  require(rate.peak() <= 1, "the rate must be at most 1");
  Matrix<double> lattice = Matrix<double>::Constant(2, units.padded(), competition::kFar);
  lattice.leftCols(units.count()) = places;
  Buffer<double> squared;
  present_rows(units, X, progress, [&](Index i) {
    units.measure(row_of(X, i), squared);
    const Index winner = competition::lowest(squared.data(), units.count());
    const double sigma = std::max(radius.at(units.step), 1e-3);
    const auto scale = broadcast(1 / (sigma * sigma)), peak = broadcast(rate.at(units.step));
    for (Index begin = 0; begin < units.count(); begin += kLanes) {
      alignas(kCacheLine) double shares[kLanes];
      auto nearest = broadcast(kReach);
      for (int l = 0; l < kLanes; l += kStep) {
        const auto dx = psub(load(&lattice(0, begin + l)), broadcast(lattice(0, winner)));
        const auto dy = psub(load(&lattice(1, begin + l)), broadcast(lattice(1, winner)));
        const auto u = pmin(pmul(pmadd(dx, dx, pmul(dy, dy)), scale), broadcast(kReach));
        store(shares + l, u);
        nearest = pmin(nearest, u);
      }
      if (Eigen::internal::predux_min(nearest) >= kReach) continue;
      radial::map(shares, kLanes, [&](auto u) {
        return u < broadcast(kReach) ? pmul(peak, radial::gaussian(u)) : broadcast(0.0);
      });
      units.pull_panel(begin, row_of(X, i), shares);
      const Index live = std::min<Index>(kLanes, units.count() - begin);
      for (Index v = 0; v < units.n_values(); ++v) {
        auto values = units.values(v).segment(begin, live).array();
        values += ConstVectorView<double>(shares, live).array() * (targets(i, v) - values);
      }
    }
  });
}

/// Neural gas, with the graph of a topology representing network.
inline void learn_gas(Units& units, ConstMatrixView<double> X, Schedule rate, Schedule reach,
                      Schedule max_age, Progress& progress) {
  // Ranks past 18 times the reach would move by less than 1.5e-8 of the rate, and are not sorted.
  constexpr double kReaches = 18;
  require(rate.peak() <= 1, "the rate must be at most 1");
  Buffer<double> squared, shares(units.padded());
  std::vector<std::pair<double, Index>> order(units.count());
  present_rows(units, X, progress, [&](Index i) {
    const double* x = row_of(X, i);
    const Winners winners = units.compete(x, squared);
    if (units.count() > 1) {
      units.graph.refresh(winners.first, winners.second, max_age.at(units.step));
    }
    const double lambda = reach.at(units.step), ratio = std::exp(-1 / lambda);
    const Index moved = Index(std::min(kReaches * lambda + 1, double(units.count())));
    double share = rate.at(units.step);
    // A few vector scans are cheaper than a sort.
    if (moved <= 32) {
      for (Index rank = 0; rank < moved; ++rank, share *= ratio) {
        const Index unit = competition::lowest(squared.data(), units.count());
        squared[unit] = competition::kFar;
        units.pull(unit, x, share);
      }
      return;
    }
    for (Index unit = 0; unit < units.count(); ++unit) order[unit] = {squared[unit], unit};
    std::nth_element(order.begin(), order.begin() + moved, order.end());
    std::sort(order.begin(), order.begin() + moved);
    std::fill(shares.begin(), shares.end(), 0.0);
    for (Index rank = 0; rank < moved; ++rank, share *= ratio) shares[order[rank].second] = share;
    for (Index begin = 0; begin < units.count(); begin += Units::kLanes) {
      units.pull_panel(begin, x, &shares[begin]);
    }
  });
}

struct LvqSettings {
  enum class Rule { lvq1, lvq21, glvq } rule;
  Schedule rate;
  /// LVQ2.1 learns where the ratio of the two distances is above (1 - window) / (1 + window).
  double window;
  /// The slope of GLVQ's sigmoid.
  double steepness;
  /// No row pushes a prototype that is further away. Where classes overlap, pushes outweigh pulls.
  double reach;
  /// A class with fewer prototypes takes its next distinct rows as new ones.
  Index per_class;
};

/// Learning vector quantisation. A unit's one value is its class, as is a row's one target.
inline void learn_lvq(Units& units, ConstMatrixView<double> X, ConstMatrixView<double> labels,
                      const LvqSettings& settings, Progress& progress) {
  using Rule = LvqSettings::Rule;
  require(units.n_values() == 1 && labels.cols() == 1 && labels.rows() == X.rows(),
          "every unit and every row needs one label");
  require(labels.allFinite() && settings.per_class > 0, "labels must be finite, and have units");
  require(settings.rate.peak() <= 1, "the rate must be at most 1");
  const double ratio = (1 - settings.window) / (1 + settings.window);
  Buffer<double> squared, own, other;
  present_rows(units, X, progress, [&](Index i) {
    const double *x = row_of(X, i), label = labels(i, 0), rate = settings.rate.at(units.step);
    const Winners winners = units.compete(x, squared);
    const double* classes = units.values(0).data();
    own.assign(squared.size(), competition::kFar);
    other = squared;
    Index members = 0;
    for (Index unit = 0; unit < units.count(); ++unit) {
      const bool same = classes[unit] == label;
      own[unit] = same ? squared[unit] : competition::kFar;
      other[unit] = same ? competition::kFar : squared[unit];
      members += same;
    }
    const Index right = competition::lowest(own.data(), units.count());
    const Index wrong = competition::lowest(other.data(), units.count());
    const double near = own[right], far = other[wrong];
    if (members < settings.per_class && near > 0) {
      const Index unit = units.add_between(0, 0, 0);
      for (Index j = 0; j < units.dims(); ++j) units.at(unit, j) = x[j];
      units.values(0)[unit] = label;
      return;
    }

    double pull = 0, push = 0;
    if (settings.rule == Rule::lvq1 || members == units.count()) {
      (classes[winners.first] == label ? pull : push) = rate;
    } else if (settings.rule == Rule::lvq21) {
      const bool split = (classes[winners.first] == label) != (classes[winners.second] == label);
      if (split && winners.first_squared > ratio * ratio * winners.second_squared) {
        pull = push = rate;
      }
    } else if (near + far > 0) {
      // The gradient times (near + far), which frees the rate from the scale of the data.
      const double slope = std::tanh(settings.steepness * (near - far) / (near + far) / 2);
      const double gain = rate * (1 - slope * slope);
      pull = gain * (far / (near + far));
      push = gain * (near / (near + far));
    }
    if (pull > 0) units.pull(right, x, pull);
    if (push > 0 && far <= settings.reach * settings.reach) units.pull(wrong, x, -push);
  });
}

}  // namespace echolift
