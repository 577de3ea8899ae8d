#include <array>

#include "dynamics.hpp"
#include "echolift/models/expansions/hosted.hpp"
#include "echolift/models/expansions/layered.hpp"
#include "echolift/models/expansions/liquid.hpp"
#include "echolift/models/expansions/nvar.hpp"
#include "echolift/models/expansions/strided.hpp"
#include "echolift/models/temporal/bpdc.hpp"

namespace echolift::bindings::expansions {

using Indices = ConstVectorView<Index>;
using Values = ConstVectorView<double>;
using Pair = std::array<double, 2>;

template <class T>
SharedDynamics<T> nvar(Index n_inputs, Index n_lags, Index stride,
                       const std::vector<Index>& degrees) {
  return std::make_shared<Nvar<T>>(n_inputs, n_lags, stride, degrees);
}

template <class T>
SharedDynamics<T> hosted(Index n_inputs, Index n_features, Index state_size, py::function run) {
  return std::make_shared<Hosted<T>>(n_inputs, n_features, state_size, Callback(run));
}

template <class T>
SharedDynamics<T> layered(
    Index n_inputs, const std::vector<std::tuple<SharedDynamics<T>, bool, bool, bool>>& given) {
  std::vector<typename Layered<T>::Layer> layers;
  for (const auto& [dynamics, stacked, shown, noisy] : given) {
    layers.push_back({dynamics, stacked, shown, noisy});
  }
  return std::make_shared<Layered<T>>(n_inputs, std::move(layers));
}

template <class T>
SharedDynamics<T> strided(SharedDynamics<T> inner, Index dilation, bool differenced) {
  if (differenced) inner = std::make_shared<Differenced<T>>(inner);
  return dilation > 1 ? std::make_shared<Dilated<T>>(inner, dilation) : inner;
}

SharedDynamics<double> liquid(
    Indices kinds, ConstMatrixView<double> input_weights,
    const std::tuple<Indices, Indices, Indices, Values, Values, Values, Values>& synapses,
    Index ticks_per_row, bool spiking_inputs, double threshold, double background,
    double membrane_tau, double filter_tau, Pair current_taus, Pair refractory) {
  return std::make_shared<Liquid>(
      LiquidNeurons{kinds, input_weights},
      std::apply([](const auto&... arrays) { return LiquidSynapses{arrays...}; }, synapses),
      LiquidSettings{ticks_per_row,
                     spiking_inputs,
                     threshold,
                     background,
                     membrane_tau,
                     filter_tau,
                     {current_taus[0], current_taus[1]},
                     {refractory[0], refractory[1]}});
}

template <class Kind>
const Kind& as(const Dynamics<double>& dynamics) {
  const Kind* kind = dynamic_cast<const Kind*>(&dynamics);
  require(kind, "the dynamics are of another kind");
  return *kind;
}

py::array_t<Index> spikes(const Dynamics<double>& dynamics, ConstMatrixView<double> inputs,
                          VectorView<double> state, Progress& progress) {
  std::vector<Index> found;
  {
    const py::gil_scoped_release released;
    as<Liquid>(dynamics).record(inputs, state, progress, [&](Index tick, Index neuron) {
      found.insert(found.end(), {tick, neuron});
    });
  }
  return py::array_t<Index>({size_of(found) / 2, Index{2}}, found.data());
}

SharedDynamics<double> bpdc_network(SharedDynamics<double> hidden, ConstMatrixView<double> weights,
                                    const std::string& activation, double dt) {
  return std::make_shared<BpdcNetwork>(hidden, weights, activation_named(activation), dt);
}

Index bpdc_learn(const Dynamics<double>& dynamics, std::tuple<double, double, bool, bool> rule,
                 MatrixView<double> weights, VectorView<double> state, VectorView<double> errors,
                 const Watch* watch, VectorView<double> watched, Index age,
                 ConstMatrixView<double> inputs, ConstMatrixView<double> targets, Indices restarts,
                 MatrixView<double> outputs, Progress& progress) {
  const auto [rate, epsilon, learns_inputs, learns_intercept] = rule;
  return as<BpdcNetwork>(dynamics).learn({rate, epsilon, learns_inputs, learns_intercept},
                                         {weights, state, errors, watch, watched, age}, inputs,
                                         targets, restarts, outputs, progress);
}

const Topic topic("expansions", [](py::module_& m) {
  m.def("nvar", nvar<double>, ReleaseGil());
  m.def("nvar32", nvar<float>, ReleaseGil());
  m.def("hosted", hosted<double>);
  m.def("hosted32", hosted<float>);
  m.def("layered", layered<double>);
  m.def("layered", layered<float>);
  m.def("strided", strided<double>);
  m.def("strided", strided<float>);
  m.def("liquid", liquid, ReleaseGil());
  m.def("spikes", spikes);
  m.def("bpdc_network", bpdc_network);
  m.def("bpdc_learn", bpdc_learn, ReleaseGil());
});

}  // namespace echolift::bindings::expansions
