#include "echolift/models/temporal/pooling.hpp"

#include "dynamics.hpp"

namespace echolift::bindings::pooling {

template <class T>
void bind(py::module_& m) {
  m.def(
      "pool",
      [](const Dynamics<T>& dynamics, const BatchTuple<T>& rows,
         std::optional<std::tuple<std::uint64_t, Index, Index>> noise, MatrixView<double> sums,
         MatrixView<double> lasts, Progress& progress) {
        Batch<T> batch = to_batch(rows);
        if (noise) batch.noise = {std::get<0>(*noise), std::get<1>(*noise), std::get<2>(*noise)};
        pool_sequences(dynamics, batch, sums, lasts, progress);
      },
      ReleaseGil());
}

const Topic topic("pooling", [](py::module_& m) {
  bind<double>(m);
  bind<float>(m);
});

}  // namespace echolift::bindings::pooling
