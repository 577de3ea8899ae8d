// Ridge's iterative solvers. Each minimises for every target at once, with separate steps, so that
// one pass over the rows serves them all. The passes are the caller's.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <utility>
#include <vector>

#include "echolift/core/types.hpp"

namespace echolift {

/// Where a descent has stopped.
struct DescentEnd {
  Index steps;
  double excess;  // of the objective over its least, relative; an estimate for the worst target
};

/// Preconditioned conjugate gradients on a quadratic objective. `weights` and half the objective's
/// `gradient` have a row per target, and are kept up to date along with `objective`. An objective
/// below `floor` counts as that. `multiply(rows, out)` applies half the Hessian, and
/// `precondition(rows, out)` about its inverse.
template <class Multiply, class Precondition>
DescentEnd conjugate_gradients(MatrixView<double> weights, MatrixView<double> gradient,
                               VectorView<double> objective, ConstVectorView<double> floor,
                               Multiply&& multiply, Precondition&& precondition, double tol,
                               Index max_steps) {
  const Index m = weights.rows(), n = weights.cols();
  require(m > 0 && gradient.rows() == m && gradient.cols() == n && objective.size() == m &&
              floor.size() == m,
          "the gradient and the objective must match the weights");
  // A target that is already fitted exactly gives 0 / 0, and takes no step.
  const auto ratio = [](double a, double b) { return b > 0 ? a / b : 0; };
  Matrix<double> direction = Matrix<double>::Zero(m, n), step = direction, change = direction;
  Vector<double> previous = Vector<double>::Ones(m);
  for (Index steps = 0;; ++steps) {
    precondition(ConstMatrixView<double>(gradient.data(), m, n), view(step));
    const Vector<double> gap = step.cwiseProduct(gradient).rowwise().sum();
    // The gap would be the excess if the inverse were exact. Doubling it covers its error.
    const double excess = (2 * gap.array() / objective.cwiseMax(floor).array()).maxCoeff();
    if (excess <= tol || steps >= max_steps) return {steps, excess};
    for (Index t = 0; t < m; ++t) {
      direction.row(t) = ratio(gap[t], previous[t]) * direction.row(t) - step.row(t);
    }
    multiply(const_view(direction), view(change));
    for (Index t = 0; t < m; ++t) {
      const double length = ratio(gap[t], direction.row(t).dot(change.row(t)));
      weights.row(t) += length * direction.row(t);
      gradient.row(t) += length * change.row(t);
      objective[t] -= length * gap[t];
    }
    previous = gap;
  }
}

/// Each column's weighted median, from which the Huber loss takes its scale. `weights` has as many
/// columns as `values`, or one for all.
inline Vector<double> weighted_medians(ConstMatrixView<double> values,
                                       ConstMatrixView<double> weights) {
  const Index n = values.rows(), m = values.cols();
  require(n > 0 && weights.rows() == n && (weights.cols() == 1 || weights.cols() == m),
          "a weight is needed per value");
  require(!values.hasNaN(), "the residuals overflow; scale X and y");
  Vector<double> medians(m);
  std::vector<std::pair<double, double>> sorted(n);
  std::vector<double> below(n);
  for (Index t = 0; t < m; ++t) {
    for (Index i = 0; i < n; ++i) sorted[i] = {values(i, t), weights(i, t % weights.cols())};
    std::sort(sorted.begin(), sorted.end());
    double sum = 0;
    for (Index i = 0; i < n; ++i) below[i] = sum += sorted[i].second;
    const auto lower = std::lower_bound(below.begin(), below.end() - 1, sum / 2) - below.begin();
    const auto upper = std::upper_bound(below.begin(), below.end() - 1, sum / 2) - below.begin();
    medians[t] = (sorted[lower].first + sorted[upper].first) / 2;
  }
  return medians;
}

/// L-BFGS for the Huber loss, on top of a preconditioner whose own steps always descend. Matrices
/// have a column per target.
class HuberDescent {
  using Values = Eigen::Array<double, 1, Eigen::Dynamic>;  // one per target
  // The rows of what `evaluate` reports: the objective, the size against which an excess is
  // measured, and the share of the weight on rows that are not clipped.
  enum Fact { kObjective, kSize, kInside, kFacts };

 public:
  /// Moves `point` to near the minimum. `evaluate(point, gradient, facts)` makes one pass, and
  /// writes half the gradient. `precondition(columns, out)` applies the inverse ridge matrix.
  template <class Evaluate, class Precondition>
  static DescentEnd run(MatrixView<double> point, Evaluate&& evaluate, Precondition&& precondition,
                        double tol, Index max_passes) {
    constexpr Index kMemory = 12;
    constexpr double kStillSteep =
        0.9;  // A step that leaves this share of the slope was too short.
    constexpr double kLeastInside = 0.1,
                     kRoundedRise = 1e3 * std::numeric_limits<double>::epsilon();
    const Index n = point.rows(), m = point.cols();
    require(m > 0, "a target is needed");
    const auto inverse = [&](const Matrix<double>& columns) {
      Matrix<double> out = Matrix<double>::Zero(n, m);
      precondition(const_view(columns), view(out));
      return out;
    };
    const auto measure = [&](const Matrix<double>& at) {
      std::pair<Matrix<double>, Matrix<double>> found(Matrix<double>::Zero(n, m),
                                                      Matrix<double>::Zero(kFacts, m));
      evaluate(const_view(at), view(found.first), view(found.second));
      return found;
    };
    auto [gradient, facts] = measure(point);
    // Only rows that are not clipped add curvature.
    Values stretch = facts.row(kInside).array().max(kLeastInside).inverse(),
           reach = Values::Ones(m);
    std::deque<Pair> history;
    for (Index passes = 1;; ++passes) {
      const Matrix<double> plain = inverse(gradient);
      const Values size = facts.row(kInside).array().max(kLeastInside) * facts.row(kSize).array();
      const double excess = (dots(plain, gradient) / size).maxCoeff();
      if (excess <= tol || passes >= max_passes) {
        point -= plain;  // This step cannot rise, so it needs no pass to check it.
        return {passes, excess};
      }
      const Matrix<double> step = times(quasi_newton(gradient, history, inverse, stretch), -reach);
      const auto [new_gradient, new_facts] = measure(point + step);
      Pair pair{step, new_gradient - gradient, Values::Zero(m)};
      const Values slope = dots(step, gradient), new_slope = dots(step, new_gradient);
      const Values length = dots(pair.change, inverse(pair.change));
      for (Index t = 0; t < m; ++t) {
        const double curvature = new_slope[t] - slope[t];
        const bool curved = new_slope[t] > kStillSteep * slope[t] && curvature > 0 && length[t] > 0;
        if (curved) {
          pair.inverse[t] = 1 / curvature;
          stretch[t] = std::max(curvature / length[t], 1.0);
        }
        // Far outliers can round the objective's change away. The slopes then estimate it.
        double rise = new_facts(kObjective, t) - facts(kObjective, t);
        if (!(std::abs(rise) > kRoundedRise * facts(kObjective, t))) rise = slope[t] + new_slope[t];
        // The objective is convex, so a slope that is still downhill proves a descent.
        if (rise <= 0 || new_slope[t] <= 0) {
          reach[t] = curved ? 1 : std::min(4 * reach[t], 1e12);
          point.col(t) += step.col(t);
          gradient.col(t) = new_gradient.col(t);
          facts.col(t) = new_facts.col(t);
        } else {
          reach[t] /= 4;
        }
      }
      history.push_back(std::move(pair));
      if (size_of(history) > kMemory) history.pop_front();
    }
  }

 private:
  /// A step, the gradient's change along it, and one over their product, or 0 to ignore them.
  struct Pair {
    Matrix<double> step, change;
    Values inverse;
  };

  static Values dots(const Matrix<double>& a, const Matrix<double>& b) {
    return a.cwiseProduct(b).colwise().sum();
  }

  static Matrix<double> times(const Matrix<double>& columns, const Values& factors) {
    return columns.array().rowwise() * factors;
  }

  /// The estimate of the inverse Hessian times the gradient.
  template <class Inverse>
  static Matrix<double> quasi_newton(Matrix<double> gradient, const std::deque<Pair>& history,
                                     const Inverse& inverse, const Values& stretch) {
    std::vector<Values> shares(history.size());
    for (Index i = size_of(history) - 1; i >= 0; --i) {
      shares[i] = history[i].inverse * dots(history[i].step, gradient);
      gradient -= times(history[i].change, shares[i]);
    }
    Matrix<double> direction = times(inverse(gradient), stretch);
    for (Index i = 0; i < size_of(history); ++i) {
      const Pair& pair = history[i];
      direction += times(pair.step, shares[i] - pair.inverse * dots(pair.change, direction));
    }
    return direction;
  }
};

}  // namespace echolift
