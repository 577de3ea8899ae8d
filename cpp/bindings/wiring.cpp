// A reservoir's random weights: their seeds, their links and their spectral radius.
#include "wiring.hpp"

#include "echolift/core/seeding.hpp"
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
    const auto& [starts, columns, drawn, scaled, target, measure, run, complain] = fields;
    Argument<Progress> uncounted(Py_None);
    const Radius found = scale_to_radius({starts, columns, drawn}, target, RadiusMeasure(measure),
                                         scaled, lapack, uncounted.get());
    if (found.value == 0 || found.change != 0 || !scaled.allFinite()) {
      const py::gil_scoped_acquire gil;
      complain(found.value, found.change);
    }
    return SparseRows<T>{starts, columns, {scaled.data(), scaled.size()}};
  };
}

template std::function<SparseRows<double>()> to_scaling(py::handle);
template std::function<SparseRows<float>()> to_scaling(py::handle);

}  // namespace echolift::bindings

namespace echolift::bindings::wiring {

/// What the capsule of a NumPy bit generator holds, as numpy/random/bitgen.h declares it.
struct BitGenerator {
  void* state;
  std::uint64_t (*next_uint64)(void*);
  std::uint32_t (*next_uint32)(void*);
};

/// No other thread may use the generator meanwhile.
py::object sources(const py::capsule& generator, Index n, Index rows, Index count,
                   Progress& progress) {
  const auto* own = generator.get_pointer<const BitGenerator>();
  const auto bits = [own] { return own->next_uint32(own->state); };
  return returned(without_gil([&] { return draw_sources(bits, n, rows, count, progress); }));
}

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
  m.def("seeded_state", [](const std::vector<std::uint32_t>& words, Index size) {
    return returned(seeded_state({words.data(), size_of(words)}, size));
  });
  m.def("sources", sources);
  m.def("compress_rows", routine(compress_rows));
  m.def("radius", routine(radius));
  m.def("scale_to_radius", scale);
  m.attr("DENSE_ABOVE") = kDenseAbove;
});

}  // namespace echolift::bindings::wiring
