// The kernels behind the ridge solvers that Python steers.
#include "echolift/models/readouts/cholesky.hpp"
#include "echolift/models/readouts/left_out.hpp"
#include "echolift/models/readouts/reduction.hpp"
#include "echolift/models/temporal/gram_product.hpp"
#include "routines.hpp"

namespace echolift::bindings::ridge {

template <class T>
void add_product(ConstMatrixView<T> x, ConstMatrixView<double> y, OptionalValues weights,
                 ConstVectorView<double> shift, ConstMatrixView<double> vectors,
                 MatrixView<double> out) {
  const DesignRows<T> z(x, y, weights, shift);
  GramProduct product(vectors, shift);
  const Index n = z.rows(), parts = threads_for(double(n) * double(vectors.size()));
  parallel_for(parts, [&](Index part) {
    product.add_rows(part, z, n * part / parts, n * (part + 1) / parts);
  });
  product.add_to(out);
}

void add_gram_of_rows(ConstMatrixView<double> z, MatrixView<double> gram, Progress& progress) {
  add_gram(PackedRows(z), gram, progress);
}

void add_row_products(py::array_t<double> x, MatrixView<double> out, Progress& progress) {
  require(x.ndim() == 2, "a matrix is needed");
  if (x.strides(1) != sizeof(double) || x.strides(0) % sizeof(double)) {
    x = py::array_t<double, py::array::c_style>(x);
  }
  const TransposedRows z(x.data(), x.shape(0), x.shape(1), x.strides(0) / Index(sizeof(double)));
  const py::gil_scoped_release released;
  add_gram(z, out, progress);
}

std::unique_ptr<KeptRows> kept_rows(ConstMatrixView<double> z, bool centred,
                                    ConstMatrixView<double> basis, ConstVectorView<double> values,
                                    ConstMatrixView<double> loadings,
                                    ConstVectorView<double> total) {
  return std::make_unique<KeptRows>(blas(), z, centred, basis, values, loadings, total);
}

const Topic topic("ridge", [](py::module_& m) {
  m.def("add_product", add_product<double>, ReleaseGil());
  m.def("add_product", add_product<float>, ReleaseGil());
  m.def("add_gram_of_rows", add_gram_of_rows, ReleaseGil());
  m.def("add_row_products", add_row_products);
  m.def("factor_in_place", factor_in_place, ReleaseGil());
  m.def("solve_in_place", routine(solve_in_place));
  m.def("candidate_alphas", routine(candidate_alphas));
  m.def("spectral_scores", routine(spectral_scores));
  m.def("scores_in_time", routine(scores_in_time));
  m.attr("LEAST_SLACK") = kLeastSlack;
  m.def("squared_misses", blas_routine(squared_misses));
  py::class_<KeptRows>(m, "KeptRows", py::module_local())
      .def_property_readonly("n_distinct", &KeptRows::n_distinct)
      .def("scores", routine(&KeptRows::scores))
      .def("misses", routine(&KeptRows::misses));
  m.def("kept_rows", routine(kept_rows));
});

}  // namespace echolift::bindings::ridge
