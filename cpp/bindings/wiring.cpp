// A reservoir's random weights: drawing them, and their spectral radius.
#include "wiring.hpp"

#include "echolift/models/expansions/wiring.hpp"
#include "lapack.hpp"

namespace echolift::bindings {

template <class T>
std::function<SparseRows<T>()> to_scaling(py::handle scaling) {
  using Indices = ConstVectorView<Index>;
  using Fields = std::tuple<Indices, Indices, ConstVectorView<double>, VectorView<T>, double, int,
                            py::handle, py::handle>;
  const auto fields = scaling.cast<Fields>();
  return [fields, owner = shared(scaling), lapack = Argument<Lapack>(std::get<6>(fields)).get()] {
    const auto& [starts, columns, drawn, scaled, target, measure, run, review] = fields;
    Argument<Progress> uncounted(Py_None);
    const Radius found = scale_to_radius({starts, columns, drawn}, target, RadiusMeasure(measure),
                                         scaled, lapack, uncounted.get());
    if (found.value == 0 || found.change != 0 || !scaled.allFinite()) {
      const py::gil_scoped_acquire gil;
      review(found.value, found.change);
    }
    return SparseRows<T>{starts, columns, {scaled.data(), scaled.size()}};
  };
}

template std::function<SparseRows<double>()> to_scaling(py::handle);
template std::function<SparseRows<float>()> to_scaling(py::handle);

/// Takes None, or a function that is given a generator's state and increment, each with its high
/// half first, and an array to fill. It leaves the new state in place of the old.
template <>
struct Argument<WeightLaw> {
  explicit Argument(py::handle source) {
    if (source.is_none()) return;
    law = [fill = Callback(source)](Random& random, VectorView<double> weights) {
      using Half = std::uint64_t;
      Half halves[] = {Half(random.state >> 64), Half(random.state), Half(random.increment >> 64),
                       Half(random.increment)};
      fill(VectorView<Half>(halves, 4), weights);
      random.state = Random::Wide(halves[0]) << 64 | halves[1];
    };
  }
  const WeightLaw& get() { return law; }
  WeightLaw law;
};

template <>
py::object returned(DrawnLinks links) {
  return returned_all(links.starts, links.columns, links.values);
}

}  // namespace echolift::bindings

namespace echolift::bindings::wiring {

/// Returns the radius and its `Radius::change`.
std::pair<double, double> radius(ConstVectorView<Index> starts, ConstVectorView<Index> columns,
                                 ConstVectorView<double> values, const Lapack& lapack,
                                 Progress& progress) {
  const Radius found = spectral_radius({starts, columns, values}, lapack, progress);
  return {found.value, found.change};
}

void scale(py::handle scaling) {
  const auto run = [](const auto& work) { without_gil(std::cref(work)); };
  py::array_t<float>::check_(py::getattr(scaling, "scaled")) ? run(to_scaling<float>(scaling))
                                                             : run(to_scaling<double>(scaling));
}

const Topic topic("wiring", [](py::module_& m) {
  m.def("first_below",
        [](const SeedWords& seed, Index count) { return Random(seed).below(count); });
  m.def("draw_rows", routine(draw_rows));
  m.def("draw_links", routine(draw_links));
  m.def("radius", routine(radius));
  m.def("scale_to_radius", scale);
  m.attr("DENSE_ABOVE") = kDenseAbove;
});

}  // namespace echolift::bindings::wiring
