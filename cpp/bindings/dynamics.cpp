#include "dynamics.hpp"

#include "echolift/models/expansions/deferred.hpp"
#include "echolift/models/expansions/plastic.hpp"
#include "echolift/models/expansions/reservoir.hpp"
#include "echolift/models/temporal/drive.hpp"
#include "echolift/models/temporal/teaching.hpp"
#include "wiring.hpp"

namespace echolift::bindings::dynamics {

/// Compressed sparse rows or, with no starts, all the values of a dense matrix.
template <class T>
using WeightsTuple = std::tuple<ConstVectorView<Index>, ConstVectorView<Index>, ConstVectorView<T>>;

template <class T>
Links<T> to_links(const WeightsTuple<T>& weights, ConstMatrixView<T> input_weights,
                  ConstVectorView<T> bias, bool find_runs = true) {
  const auto& [starts, columns, values] = weights;
  const Index n = bias.size();
  if (starts.size()) {
    return Links<T>::fastest({starts, columns, values}, input_weights, bias, find_runs);
  }
  require(values.size() == n * n, "the weights have a wrong shape");
  return {ConstMatrixView<T>(values.data(), n, n), input_weights, bias};
}

/// A `scaling` that is not None has yet to give the weights their values.
template <class T>
SharedDynamics<T> reservoir(const WeightsTuple<T>& weights, ConstMatrixView<T> input_weights,
                            ConstVectorView<T> bias, const std::string& activation,
                            ConstVectorView<T> leaks, T noise, py::handle host,
                            const std::optional<WeightsTuple<T>>& carried, py::handle scaling) {
  const auto scale = scaling.is_none() ? nullptr : to_scaling<T>(scaling);
  const py::gil_scoped_release released;
  require(leaks.size() > 0, "a leak is needed");
  ReservoirSettings<T> settings{activation_named(activation), leaks[0], noise,
                                optional_callback<std::function<void(VectorView<T>)>>(host)};
  if (leaks.size() > 1) settings.leaks.assign(leaks.data(), leaks.data() + leaks.size());
  std::optional<Links<T>> carry;
  if (carried) {
    const Vector<T> zeros = Vector<T>::Zero(bias.size());
    carry = to_links<T>(*carried, {nullptr, bias.size(), 0}, const_view(zeros), false);
  }
  const auto with = [settings, carry](Links<T> links) {
    return std::make_shared<Reservoir<T>>(std::move(links), settings, carry);
  };
  const auto draft = with(to_links(weights, input_weights, bias));
  if (!scale) return draft;
  return std::make_shared<Deferred<T>>(
      *draft, [=, inputs = Matrix<T>(input_weights), biases = Vector<T>(bias)] {
        return with(Links<T>::fastest(scale(), const_view(inputs), const_view(biases)));
      });
}

SharedDynamics<double> plastic(const WeightsTuple<double>& weights,
                               ConstMatrixView<double> input_weights, ConstVectorView<double> bias,
                               const std::string& activation, ConstMatrixView<double> units) {
  return std::make_shared<Plastic>(to_links(weights, input_weights, bias),
                                   activation_named(activation), units);
}

void adapt(const Dynamics<double>& dynamics, std::tuple<double, double, double> rule,
           MatrixView<double> units, const BatchTuple<double>& rows, Progress& progress) {
  const auto* network = dynamic_cast<const Plastic*>(&dynamics);
  require(network, "the dynamics are not plastic");
  const auto [rate, mean, deviation] = rule;
  network->adapt({rate, mean, deviation}, units, to_batch(rows), progress);
}

template <class T>
void features(const Dynamics<T>& dynamics, const BatchTuple<T>& rows, const LayoutTuple& layout,
              const NoiseTuple& noise, std::optional<ConstVectorView<Index>> places,
              MatrixView<T> out, Progress& progress) {
  const Batch<T> batch = with_noise(to_batch(rows), noise);
  require((places ? places->size() : out.rows()) == batch.inputs.rows() &&
              (!places || (places->array() < out.rows()).all()),
          "the output needs a row for each step that is kept");
  const FeatureRows<T> sink(to_layout(dynamics, layout), out, places ? places->data() : nullptr);
  drive(dynamics, batch, sink, progress);
}

template <class T>
void bind(py::module_& m, const char* name) {
  py::class_<Dynamics<T>, SharedDynamics<T>>(m, name)
      .def_readonly("n_inputs", &Dynamics<T>::n_inputs)
      .def_readonly("n_features", &Dynamics<T>::n_features)
      .def_readonly("state_size", &Dynamics<T>::state_size)
      .def_readonly("work", &Dynamics<T>::work)
      .def_readonly("calls_python", &Dynamics<T>::one_thread)
      .def("complete", &Dynamics<T>::complete, ReleaseGil())
      .def("set_units",
           [](Dynamics<T>& self, ConstVectorView<double> offsets, ConstVectorView<double> scales) {
             require(offsets.size() == self.n_inputs && scales.size() == self.n_inputs,
                     "each input needs an offset and a scale");
             if (offsets.isZero(0) && scales.isOnes(0)) return;
             self.offsets = offsets;
             self.scales = scales;
           })
      .def_property_readonly("dtype", [](const Dynamics<T>&) { return py::dtype::of<T>(); });
  m.def("reservoir", reservoir<T>);
  m.def("states_agree", [](ConstVectorView<T> a, ConstVectorView<T> b) {
    require(a.size() == b.size(), "the states differ in size");
    return Seams<T>::gap_between(a.data(), b.data(), a.data(), a.size()) <= Seams<T>::kTolerance;
  });

  m.def("features", features<T>, ReleaseGil());
}

const Topic topic("dynamics", [](py::module_& m) {
  using Values = ConstVectorView<double>;
  py::class_<Settling>(m, "Settling", py::module_local())
      .def(py::init([](Index steps, Values low, Values high, Values tolerance,
                       ConstMatrixView<double> weights, Values intercept, const std::string& name) {
        return Settling{steps, low, high, tolerance, weights, intercept, activation_named(name)};
      }))
      .def_readonly("steps", &Settling::steps);
  bind<double>(m, "Dynamics");
  bind<float>(m, "Dynamics32");
  m.def("plastic", plastic, ReleaseGil());
  m.def("adapt", adapt, ReleaseGil());
  m.def("hold_last", [](ConstMatrixView<double> targets, ConstVectorView<Index> offsets,
                        Values rest, VectorView<double> latest, MatrixView<double> fed) {
    StepTargets(targets, offsets).hold_last(rest, latest, fed);
  });
});

}  // namespace echolift::bindings::dynamics
