// Distances to centres, and the seeding of k-means.
#include "common.hpp"
#include "echolift/models/prototypes/kmeans_seeding.hpp"
#include "echolift/models/prototypes/nearest_centers.hpp"

namespace echolift::bindings::kmeans {

void plus_plus(ConstMatrixView<double> points, ConstVectorView<double> weights,
               ConstMatrixView<double> uniforms, VectorView<Index> chosen, Progress& progress) {
  KMeansPlusPlus(points, weights).choose(uniforms, chosen, progress);
}

const Topic topic("kmeans", [](py::module_& m) {
  m.def("nearest", &nearest_centers<double>, ReleaseGil());
  m.def("nearest", &nearest_centers<float>, ReleaseGil());
  m.def("squared_distances", &squared_distances, ReleaseGil());
  m.def("plus_plus", &plus_plus, ReleaseGil());
});

}  // namespace echolift::bindings::kmeans
