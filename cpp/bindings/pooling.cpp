#include "echolift/models/temporal/pooling.hpp"

#include <array>

#include "dynamics.hpp"

namespace echolift::bindings::pooling {

template <class T>
void pool(const std::vector<const Dynamics<T>*>& members, const BatchTuple<T>& rows,
          const NoiseTuple& noise, ConstMatrixView<T> thresholds, std::array<Index, 3> at,
          MatrixView<double> out, Progress& progress) {
  pool_sequences(members, with_noise(to_batch(rows), noise), thresholds, {at[0], at[1], at[2]}, out,
                 progress);
}

const Topic topic("pooling", [](py::module_& m) {
  m.def("pool", pool<double>, ReleaseGil());
  m.def("pool", pool<float>, ReleaseGil());
});

}  // namespace echolift::bindings::pooling
