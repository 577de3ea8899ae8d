// Forecasts of the user's own rows, and the shares of a correction or a network that they bear out.
#pragma once

#include "echolift/models/forecasting/holdout.hpp"

namespace echolift::panels {

/// Knots are the steps 1, 3, 9 and so on, numbered from 0. The first row ahead is step 1.
inline double knot_place(Index step) {
  require(step > 0, "steps count from 1");
  return std::log(double(step)) / std::log(3.0);
}
inline Index nearest_knot(Index step) { return Index(std::rint(knot_place(step))); }

/// Interpolates values at the knots. The last one holds from there on.
inline double at_step(const Numbers<1>& at_knots, Index step) {
  const double place = knot_place(step);
  const Index knot = Index(place), last = at_knots.size() - 1;
  if (knot >= last) return at_knots(last);
  return at_knots(knot) + (place - double(knot)) * (at_knots(knot + 1) - at_knots(knot));
}

/// Origins, each with a few of the steps up to the horizon. The later ones are held out.
struct Trial {
  Integers<2> cuts;
  Integers<1> series, rows;
  Integers<2> steps;
  Index horizon;

  Index size() const { return rows.size(); }
  Index n_steps() const { return steps.size(1); }
  bool is_held_out(Index origin) const { return rows(origin) >= cuts(series(origin), 0); }
  Index row_forecast(Index origin, Index s) const { return rows(origin) + steps(origin, s) - 1; }
};

/// Returns the (origin, step, column) values that are forecast, or NaN beyond a series' end.
inline Array<double, 3> trial_truth(const Trial& trial, const Panel& panel) {
  Array<double, 3> truth({trial.size(), trial.n_steps(), panel.width()}, kNan);
  for (Index i = 0; i < trial.size(); ++i) {
    for (Index s = 0; s < trial.n_steps(); ++s) {
      const Index row = panel.first(trial.series(i)) + trial.row_forecast(i, s);
      if (row >= panel.stop(trial.series(i))) continue;
      for (Index j = 0; j < panel.width(); ++j) truth(i, s, j) = panel.values(row, j);
    }
  }
  return truth;
}

/// Returns, by (origin, step), the number of folds that must not learn the value forecast.
inline Array<Index, 2> trial_stages(const Trial& trial) {
  Array<Index, 2> stages(trial.steps.shape());
  for (Index i = 0; i < trial.size(); ++i) {
    for (Index s = 0; s < trial.n_steps(); ++s) {
      stages(i, s) = folds_begun_by(trial.cuts, trial.series(i), trial.row_forecast(i, s));
    }
  }
  return stages;
}

inline double share_borne_out(const ClusteredRatio& best_factor) {
  constexpr double kUsualShare = 0.5;
  return clip(best_factor.estimate().shrunk(kUsualShare), 0, 1);
}

/// Returns the share of some corrections, each of an error from one of the `origins`, that the
/// held-out ones bear out under a Huber loss with the threshold `delta`.
inline double correction_share(const Trial& trial, const Integers<1>& origins,
                               const Numbers<1>& errors, const Numbers<1>& corrections,
                               double delta) {
  const Stretches stretches(trial.cuts, trial.horizon);
  ClusteredRatio best_factor;
  for (Index e = 0; e < origins.size(); ++e) {
    const Index i = origins(e);
    if (!trial.is_held_out(i)) continue;
    // The loss's slope along the correction, before and after it, gives its best size.
    const double move = corrections(e);
    const double before = clip(errors(e), -delta, delta);
    const double after = clip(errors(e) - move, -delta, delta);
    const Group group = stretches.group_of(trial.series(i), trial.rows(i));
    best_factor.add(group, before * move, (before - after) * move);
  }
  return share_borne_out(best_factor);
}

/// Returns the share of some (origin, step, column) moves that least squares bears out, around each
/// knot. Only held-out origins have moves. `units` is (series, column).
inline Array<double, 1> network_shares(const Trial& trial, const Numbers<3>& errors,
                                       const Numbers<3>& moves, const Numbers<2>& units) {
  const Stretches stretches(trial.cuts, trial.horizon);
  std::vector<ClusteredRatio> best_factors;
  for (Index i = 0; i < trial.size(); ++i) {
    const Index k = trial.series(i);
    for (Index s = 0; s < trial.n_steps(); ++s) {
      const Index knot = nearest_knot(trial.steps(i, s));
      if (knot >= size_of(best_factors)) best_factors.resize(knot + 1);
      for (Index j = 0; j < units.size(1); ++j) {
        const double error = errors(i, s, j) / units(k, j), move = moves(i, s, j) / units(k, j);
        if (!std::isfinite(error + move)) continue;
        best_factors[knot].add(stretches.group_of(k, trial.rows(i)), move * error, move * move);
      }
    }
  }
  Array<double, 1> shares({size_of(best_factors)});
  for (Index knot = 0; knot < shares.size(); ++knot) {
    shares(knot) = share_borne_out(best_factors[knot]);
  }
  return shares;
}

}  // namespace echolift::panels
