#include "dynamics.hpp"

#include "echolift/models/expansions/reservoir.hpp"
#include "echolift/models/temporal/drive.hpp"
#include "echolift/models/temporal/gram_product.hpp"

namespace echolift::bindings::dynamics {

using NoiseTuple = std::optional<std::tuple<std::uint64_t, Index, Index>>;

template <class T>
Batch<T> with_noise(Batch<T> batch, const NoiseTuple& noise) {
  if (noise) batch.noise = {std::get<0>(*noise), std::get<1>(*noise), std::get<2>(*noise)};
  return batch;
}

template <class T>
ReservoirSettings<T> settings(const std::string& activation, T leak, T noise, py::handle host) {
  return {activation_named(activation), leak, noise,
          optional_callback<std::function<void(VectorView<T>)>>(host)};
}

template <class T>
void bind_reservoir(py::module_& m) {
  m.def(
      "sparse_reservoir",
      [](ConstVectorView<Index> starts, ConstVectorView<Index> columns, ConstVectorView<T> values,
         ConstMatrixView<T> input_weights, ConstVectorView<T> bias, const std::string& activation,
         T leak, T noise, py::handle host) -> SharedDynamics<T> {
        return std::make_shared<Reservoir<T>>(SparseRows<T>{starts, columns, values}, input_weights,
                                              bias, settings(activation, leak, noise, host));
      },
      ReleaseGil());
  m.def(
      "dense_reservoir",
      [](ConstMatrixView<T> weights, ConstMatrixView<T> input_weights, ConstVectorView<T> bias,
         const std::string& activation, T leak, T noise, py::handle host) -> SharedDynamics<T> {
        return std::make_shared<Reservoir<T>>(weights, input_weights, bias,
                                              settings(activation, leak, noise, host));
      },
      ReleaseGil());
}

template <class T>
void bind(py::module_& m, const char* name) {
  py::class_<Dynamics<T>, SharedDynamics<T>>(m, name)
      .def_readonly("n_inputs", &Dynamics<T>::n_inputs)
      .def_readonly("n_features", &Dynamics<T>::n_features)
      .def_readonly("state_size", &Dynamics<T>::state_size)
      .def_readonly("work", &Dynamics<T>::work)
      .def_property_readonly("dtype", [](const Dynamics<T>&) { return py::dtype::of<T>(); });
  bind_reservoir<T>(m);
  m.def("states_agree", [](ConstVectorView<T> a, ConstVectorView<T> b) {
    require(a.size() == b.size(), "the states differ in size");
    return Seams<T>::gap_between(a.data(), b.data(), a.data(), a.size()) <= Seams<T>::kTolerance;
  });

  m.def(
      "features",
      [](const Dynamics<T>& dynamics, const BatchTuple<T>& rows, const LayoutTuple& layout,
         const NoiseTuple& noise, std::optional<ConstVectorView<Index>> places, MatrixView<T> out,
         Progress& progress) {
        const Batch<T> batch = with_noise(to_batch(rows), noise);
        require((places ? places->size() : out.rows()) == batch.inputs.rows() &&
                    (!places || (places->array() < out.rows()).all()),
                "the output needs a row for each step that is kept");
        const FeatureRows<T> sink(to_layout(dynamics, layout), out,
                                  places ? places->data() : nullptr);
        drive(dynamics, batch, sink, progress);
      },
      ReleaseGil());
  m.def(
      "gram_product",
      [](const Dynamics<T>& dynamics, const BatchTuple<T>& rows, const LayoutTuple& layout,
         const NoiseTuple& noise, ConstVectorView<Index> known_rows,
         ConstMatrixView<T> known_states, ConstMatrixView<double> targets,
         ConstVectorView<double> weights, ConstVectorView<double> shift,
         ConstMatrixView<double> vectors, MatrixView<double> out, Progress& progress) {
        Batch<T> batch = with_noise(to_batch(rows), noise);
        batch.waypoints.emplace(Waypoints<T>{known_rows, known_states});
        require(targets.rows() == batch.inputs.rows(), "the targets need one row per step");
        GramProduct product(vectors, shift);
        const GramProductSink<T> sink(to_layout(dynamics, layout), targets, weights, product);
        drive(dynamics, batch, sink, progress);
        product.add_to(out);
      },
      ReleaseGil());
  m.def(
      "outputs",
      [](const Dynamics<T>& dynamics, const BatchTuple<T>& rows,
         const ProjectionTuple<T>& projection,
         std::optional<std::tuple<ConstVectorView<Index>, ConstMatrixView<T>>> feedback,
         MatrixView<T> out, Progress& progress) {
        Batch<T> batch = to_batch(rows);
        require(out.rows() == batch.inputs.rows(), "the output needs one row per step");
        if (feedback) {
          const auto& [route, previous] = *feedback;
          batch.feedback.emplace(
              Feedback<T>{route, {out.data(), out.rows(), out.cols()}, previous});
        }
        drive(dynamics, batch, OutputRows<T>(to_readout(dynamics, projection), out), progress);
      },
      ReleaseGil());
}

const Topic topic("dynamics", [](py::module_& m) {
  bind<double>(m, "Dynamics");
  bind<float>(m, "Dynamics32");
  m.def(
      "iterate",
      [](const Dynamics<double>& dynamics, VectorView<double> state, Index steps,
         Progress& progress) {
        require(dynamics.n_inputs == 0 && state.size() == dynamics.state_size,
                "iterate needs dynamics without inputs, and a state of their size");
        [[maybe_unused]] const simd::FlushSubnormals flush;
        const auto cursor = dynamics.cursor(false);
        const Index between_reports = Progress::interval(dynamics.work);
        const double no_inputs = 0;  // never read, but a cursor's inputs may not be null
        cursor->load(0, state.data());
        for (Index i = 1; i <= steps; ++i) {
          cursor->step(&no_inputs);
          if (i % between_reports == 0) progress.advance(between_reports);
        }
        cursor->save(0, state.data());
      },
      ReleaseGil());
});

}  // namespace echolift::bindings::dynamics
