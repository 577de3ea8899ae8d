#include "echolift/models/analysis/lyapunov.hpp"

#include "dynamics.hpp"

namespace echolift::bindings::lyapunov {

template <class T>
Index follow(const Dynamics<T>& dynamics, ConstMatrixView<T> inputs,
             const std::optional<std::tuple<ProjectionTuple<T>, ConstVectorView<Index>>>& feedback,
             VectorView<T> point, MatrixView<double> directions, VectorView<double> sizes,
             VectorView<double> log_growth, Progress& progress) {
  std::optional<ClosedLoop<T>> loop;
  if (feedback) {
    const auto& [projection, route] = *feedback;
    loop.emplace(ClosedLoop<T>{to_readout(dynamics, projection), route});
  }
  return TwinOrbits<T>(dynamics, loop, {point, directions, sizes, log_growth})
      .run(inputs, progress);
}

const Topic topic("lyapunov", [](py::module_& m) {
  m.def("follow", &follow<double>, ReleaseGil());
  m.def("follow", &follow<float>, ReleaseGil());
});

}  // namespace echolift::bindings::lyapunov
