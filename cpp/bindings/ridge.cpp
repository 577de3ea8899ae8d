// The kernels behind the ridge solvers that Python steers.
#include "echolift/models/readouts/cholesky.hpp"
#include "echolift/models/readouts/left_out.hpp"
#include "echolift/models/temporal/gram_product.hpp"
#include "routines.hpp"

namespace echolift::bindings::ridge {

template <class T>
void add_product(ConstMatrixView<T> x, ConstMatrixView<double> y, OptionalValues weights,
                 ConstVectorView<double> shift, ConstMatrixView<double> vectors,
                 MatrixView<double> out) {
  const DesignRows<T> z(x, y, weights, shift);
  GramProduct product(vectors, shift);
  const Index n = z.rows(), parts = parts_for(double(n) * double(vectors.size()), double(n) / 128);
  parallel_for(parts, [&](Index part) {
    product.add_rows(part, z, n * part / parts, n * (part + 1) / parts);
  });
  product.add_to(out);
}

void add_gram_of_rows(ConstMatrixView<double> z, MatrixView<double> gram, Progress& progress) {
  add_gram(PackedRows(z), gram, progress);
}

const Topic topic("ridge", [](py::module_& m) {
  m.def("add_product", add_product<double>, ReleaseGil());
  m.def("add_product", add_product<float>, ReleaseGil());
  m.def("add_gram_of_rows", add_gram_of_rows, ReleaseGil());
  m.def("factor_in_place", factor_in_place, ReleaseGil());
  m.def("solve_in_place", routine(solve_in_place));
  m.def("spectral_scores", routine(spectral_scores));
  m.def("scores_in_time", routine(scores_in_time));
  m.attr("LEAST_SLACK") = kLeastSlack;
  m.def("squared_misses", blas_routine(squared_misses));
});

}  // namespace echolift::bindings::ridge
