// Holds a network's first outputs in range, while its state forgets a start that did not suit the
// inputs.
#pragma once

#include <algorithm>
#include <cmath>

#include "echolift/core/activation.hpp"

namespace echolift {

/// A readout with a small alpha magnifies any state that training did not reach. A cautious one,
/// with a large alpha, does not. So an output that leaves the targets' range and is far from the
/// cautious one shows that the start was wrong. From then until the steps are over, the cautious
/// output stands in wherever the two differ, and all are clipped to the range.
struct Settling {
  Index steps;
  Vector<double> low, high, tolerance;
  Matrix<double> weights;  // with no columns, the clipped output serves as the cautious one
  Vector<double> intercept;
  Activation activation;

  bool suits(Index n_features, Index n_outputs) const {
    return low.size() == n_outputs && high.size() == n_outputs && tolerance.size() == n_outputs &&
           weights.rows() == n_outputs && intercept.size() == n_outputs &&
           (weights.cols() == 0 || weights.cols() == n_features);
  }

  /// Corrects one step's outputs, given the readout's features. `left` is a trajectory's count of
  /// the steps to go: it begins at `steps`, and is negative once the start has proved wrong.
  template <class Feature, class T>
  void apply(Index& left, const Feature* features, T* out) const {
    for (Index k = 0; left > 0 && k < low.size(); ++k) {
      const bool inside = out[k] >= low[k] && out[k] <= high[k];
      const double allowed = left == steps ? first_tolerance(k) : tolerance[k];
      if (!inside && std::abs(out[k] - cautious(k, features, out[k])) > allowed) left = -left;
    }
    for (Index k = 0; left < 0 && k < low.size(); ++k) {
      const double other = cautious(k, features, out[k]);
      out[k] = T(clipped(k, differs(k, out[k], other) ? other : out[k]));
    }
    left -= (left > 0) - (left < 0);
  }

 private:
  double clipped(Index k, double value) const { return std::min(std::max(value, low[k]), high[k]); }
  /// A wrong start shows first, and a vague cautious output cannot vouch for that.
  double first_tolerance(Index k) const { return std::min(tolerance[k], (high[k] - low[k]) / 20); }
  bool differs(Index k, double a, double b) const { return std::abs(a - b) > tolerance[k]; }

  template <class Feature>
  double cautious(Index k, const Feature* features, double output) const {
    if (weights.cols() == 0) return clipped(k, output);
    const ConstVectorView<Feature> row(features, weights.cols());
    double value = intercept[k] + weights.row(k).dot(row.template cast<double>());
    activate(activation, &value, 1);
    return value;
  }
};

}  // namespace echolift
