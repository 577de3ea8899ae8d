// The median of a few values.
#pragma once

#include <algorithm>
#include <vector>

#include "echolift/core/types.hpp"

namespace echolift {

/// The middle value, or the mean of the middle two. No value may be NaN.
inline double median_value(std::vector<double> values) {
  require(!values.empty(), "a median needs a value");
  const auto middle = values.begin() + size_of(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  if (values.size() % 2) return *middle;
  return (*std::max_element(values.begin(), middle) + *middle) / 2;
}

}  // namespace echolift
