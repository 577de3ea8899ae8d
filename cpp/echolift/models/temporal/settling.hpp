// Holds a network's first outputs in range, while its state forgets a start that did not suit the
// inputs.
#pragma once

#include <algorithm>
#include <cmath>

#include "echolift/core/activation.hpp"

namespace echolift {

/// A readout with a small alpha magnifies any state that training did not reach. A cautious one,
/// with a large alpha, does not. A wrong start shows at once, and grossly, which tells it from a
/// sound extrapolation. So it takes an early output that is out of the targets' range and far from
/// the cautious one. The other early outputs then give way to the cautious ones wherever they
/// differ by over `tolerance`, and are clipped to the range. Later ones give way only if grossly
/// off.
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
    const bool early = 3 * std::abs(left) > 2 * steps;
    for (Index k = 0; early && left > 0 && k < low.size(); ++k) {
      const bool inside = out[k] >= low[k] && out[k] <= high[k];
      const double allowed = left == steps ? (high[k] - low[k]) / 20 : gross(k);
      if (!inside && std::abs(out[k] - cautious(k, features, out[k])) > allowed) left = -left;
    }
    for (Index k = 0; left < 0 && k < low.size(); ++k) {
      const double other = cautious(k, features, out[k]);
      const bool differs = std::abs(out[k] - other) > (early ? tolerance[k] : gross(k));
      if (early || differs) out[k] = T(clipped(k, differs ? other : out[k]));
    }
    left -= (left > 0) - (left < 0);
  }

 private:
  double clipped(Index k, double value) const { return std::min(std::max(value, low[k]), high[k]); }
  double gross(Index k) const { return std::max(tolerance[k], (high[k] - low[k]) / 4); }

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
