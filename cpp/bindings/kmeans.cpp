// Distances to centres, and the steps of k-means.
#include "echolift/models/prototypes/kmeans.hpp"

#include "common.hpp"
#include "echolift/models/prototypes/kmeans_seeding.hpp"

namespace echolift::bindings::kmeans {

using Values = ConstVectorView<double>;

template <class T>
std::pair<double, Index> assign(bool whole, ConstMatrixView<T> X, std::optional<Values> weights,
                                ConstMatrixView<double> centers, VectorView<Label> labels,
                                VectorView<double> upper, VectorView<double> lower, Values own,
                                Values others, Values gaps, MatrixView<double> offsets,
                                VectorView<double> masses, Progress& progress) {
  const LloydStep step =
      lloyd_assign(whole ? LloydPass::whole : LloydPass::changes, X, weights, centers,
                   {labels, upper, lower}, {own, others, gaps}, {offsets, masses}, progress);
  return {step.inertia, step.changed};
}

void plus_plus(ConstMatrixView<double> points, ConstVectorView<double> weights,
               ConstMatrixView<double> uniforms, VectorView<Index> chosen, Progress& progress) {
  KMeansPlusPlus(points, weights).choose(uniforms, chosen, progress);
}

const Topic topic("kmeans", [](py::module_& m) {
  m.def("nearest", &nearest_centers<double>, ReleaseGil());
  m.def("nearest", &nearest_centers<float>, ReleaseGil());
  m.def("squared_distances", &squared_distances, ReleaseGil());
  m.def("center_gaps", &center_gaps, ReleaseGil());
  m.def("assign", &assign<double>, ReleaseGil());
  m.def("assign", &assign<float>, ReleaseGil());
  m.def("plus_plus", &plus_plus, ReleaseGil());
});

}  // namespace echolift::bindings::kmeans
