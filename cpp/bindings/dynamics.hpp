// The Python forms of a batch and a readout, for every topic that runs a Dynamics.
#pragma once

#include <string>
#include <tuple>

#include "callback.hpp"
#include "common.hpp"
#include "echolift/models/temporal/batch.hpp"
#include "echolift/models/temporal/sinks.hpp"

namespace echolift::bindings {

/// Functions that build an expansion return this, which Python sees as `dynamics.Dynamics`.
template <class T>
using SharedDynamics = std::shared_ptr<Dynamics<T>>;

/// echolift._engine.passes.Batch
template <class T>
using BatchTuple =
    std::tuple<ConstMatrixView<T>, ConstVectorView<Index>, ConstMatrixView<T>, MatrixView<T>>;

template <class T>
Batch<T> to_batch(const BatchTuple<T>& batch) {
  return {std::get<0>(batch), std::get<1>(batch), std::get<2>(batch), std::get<3>(batch)};
}

/// A seed, and the first sequence and step of the batch.
using NoiseTuple = std::optional<std::tuple<std::uint64_t, Index, Index>>;

template <class T>
Batch<T> with_noise(Batch<T> batch, const NoiseTuple& noise) {
  if (noise) batch.noise = {std::get<0>(*noise), std::get<1>(*noise), std::get<2>(*noise)};
  return batch;
}

/// echolift._engine.passes.Layout
using LayoutTuple = std::tuple<bool, Index>;

template <class T>
FeatureLayout to_layout(const Dynamics<T>& dynamics, const LayoutTuple& layout) {
  const FeatureLayout result{dynamics.n_features, std::get<0>(layout), std::get<1>(layout)};
  require(result.suits(dynamics), "the readout takes more inputs than there are");
  return result;
}

/// echolift._engine.passes.Projection
template <class T>
using ProjectionTuple =
    std::tuple<LayoutTuple, ConstMatrixView<T>, ConstVectorView<T>, std::string, py::handle>;

template <class T>
LinearReadout<T> to_readout(const Dynamics<T>& dynamics, const ProjectionTuple<T>& projection) {
  const auto& [layout, weights, intercept, activation, host] = projection;
  const LinearReadout<T> readout{to_layout(dynamics, layout), weights, intercept,
                                 activation_named(activation),
                                 optional_callback<HostReadout<T>>(host)};
  require(readout.is_consistent(), "the readout's weights have a wrong shape");
  return readout;
}

}  // namespace echolift::bindings
