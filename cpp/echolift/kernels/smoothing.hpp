// Running means and medians of one series.
#pragma once

#include <algorithm>
#include <cmath>

#include "echolift/core/types.hpp"

namespace echolift::kernels {

inline double median3(double a, double b, double c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

inline double median5(double a, double b, double c, double d, double e) {
  return median3(std::max(std::min(a, b), std::min(c, d)), std::min(std::max(a, b), std::max(c, d)),
                 e);
}

/// The value that a `share` of the n lie below. It reorders them.
inline double quantile(double* values, Index n, double share) {
  double* place = values + std::min(Index(share * double(n)), n - 1);
  std::nth_element(values, place, values + n);
  return *place;
}

/// The mean of `width` values around each of the n, with half weights at both ends of an even
/// width. Near the ends the window stays inside, so that it still spans a whole cycle, and its mean
/// is carried outwards along `slope`. `sums` has room for n + 1 values, and n > width.
inline void centred_means(const double* x, Index n, Index width, double slope, double* sums,
                          double* out) {
  sums[0] = 0;
  for (Index t = 0; t < n; ++t) sums[t + 1] = sums[t] + x[t];
  const Index half = width / 2, odd = width % 2;
  const double share = 0.5 / double(width);
  for (Index t = half; t < n - half; ++t) {
    out[t] = share * (sums[t + half + 1] - sums[t - half + 1 - odd] + sums[t + half + odd] -
                      sums[t - half]);
  }
  for (Index t = 0; t < half; ++t) {
    out[t] = out[half] - slope * double(half - t);
    out[n - 1 - t] = out[n - 1 - half] + slope * double(half - t);
  }
}

/// The mean of an odd `width` of values around each of n that lie on a circle.
inline void circular_means(const double* x, Index n, Index width, double* out) {
  const Index half = width / 2;
  double sum = 0;
  for (Index t = -half; t <= half; ++t) sum += x[(t + n) % n];
  for (Index t = 0, in = half + 1, gone = n - half; t < n; ++t, ++in, ++gone) {
    out[t] = sum / double(width);
    sum += x[in < n ? in : in - n] - x[gone < n ? gone : gone - n];
  }
}

/// Draws straight lines across runs of NaN. The first and last values must be known.
inline void bridge_gaps(double* x, Index n) {
  for (Index t = 1, last = 0; t < n; ++t) {
    if (std::isnan(x[t])) continue;
    for (Index i = last + 1; i < t; ++i) {
      x[i] = x[last] + (x[t] - x[last]) * double(i - last) / double(t - last);
    }
    last = t;
  }
}

}  // namespace echolift::kernels
