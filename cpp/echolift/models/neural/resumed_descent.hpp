// Descent that goes on where an earlier call stopped, and changes nothing that it is given.
#pragma once

#include <optional>
#include <utility>

#include "echolift/models/neural/descent.hpp"

namespace echolift::neural {

/// What descent needs, beside the model's weights, to go on.
struct DescentMemory {
  Matrix<double> moments;                 ///< `first` and `second` of DescentState, as two rows
  std::optional<Vector<double>> iterate;  ///< the last step's weights, if the model's are a mean
  DescentClock clock;
};

struct ResumedDescent {
  Vector<double> weights;
  DescentResult result;
  DescentMemory memory;
};

inline ResumedDescent resume_descent(Network& network, const Objective& objective,
                                     const Examples& data,
                                     const std::optional<Examples>& validation,
                                     ConstVectorView<double> weights, DescentMemory memory,
                                     const DescentSettings& settings, Progress& progress) {
  require(memory.moments.rows() == 2, "the optimiser's arrays do not fit the network");
  const bool averaging = settings.average_from >= 0;
  if (!averaging) memory.clock.averaged = 0;
  Vector<double> iterate = weights, average = Vector<double>::Zero(averaging ? weights.size() : 0);
  if (averaging && memory.iterate) iterate = *memory.iterate;
  if (memory.clock.averaged > 0) average = weights;

  const Index n = memory.moments.cols();
  const DescentState state{{iterate.data(), iterate.size()},
                           {row_of(memory.moments, 0), n},
                           {row_of(memory.moments, 1), n},
                           {average.data(), average.size()},
                           memory.clock};
  DescentResult result =
      Descent(network, settings, state).run(data, validation, objective, progress);
  memory.iterate.reset();
  if (memory.clock.averaged == 0) return {std::move(iterate), std::move(result), std::move(memory)};
  memory.iterate = std::move(iterate);
  return {std::move(average), std::move(result), std::move(memory)};
}

}  // namespace echolift::neural
