#include "common.hpp"
#include "echolift/models/readouts/row_sums.hpp"
#include "echolift/models/readouts/tridiagonal.hpp"
#include "echolift/models/temporal/gram_product.hpp"

namespace echolift::bindings::ridge {

using Weights = std::optional<ConstVectorView<double>>;

template <class T>
void bind(py::module_& m) {
  m.def(
      "pack",
      [](ConstMatrixView<T> x, ConstMatrixView<double> y, Weights weights,
         ConstVectorView<double> shift, MatrixView<double> out) {
        const DesignRows<T> z(x, y, weights, shift);
        require(out.rows() == z.rows() && out.cols() == z.width(), "the output has a wrong size");
        z.pack(0, z.rows(), out.data());
      },
      ReleaseGil());
  m.def(
      "add_gram",
      [](ConstMatrixView<T> x, ConstMatrixView<double> y, Weights weights,
         ConstVectorView<double> shift, MatrixView<double> gram, VectorView<double> squares,
         Progress& progress) {
        const DesignRows<T> z(x, y, weights, shift);
        z.add_target_squares(squares);
        add_gram(blas(), z, gram, progress);
      },
      ReleaseGil());
  m.def(
      "add_product",
      [](ConstMatrixView<T> x, ConstMatrixView<double> y, Weights weights,
         ConstVectorView<double> shift, ConstMatrixView<double> vectors, MatrixView<double> out) {
        const DesignRows<T> z(x, y, weights, shift);
        GramProduct product(vectors, shift);
        const Index n = z.rows(), parts = threads_for(double(n) * double(vectors.size()));
        parallel_for(parts, [&](Index part) {
          product.add_rows(part, z, n * part / parts, n * (part + 1) / parts);
        });
        product.add_to(out);
      },
      ReleaseGil());
}

const Topic topic("ridge", [](py::module_& m) {
  bind<double>(m);
  bind<float>(m);
  m.def("centre_gram", centre_gram, ReleaseGil());
  py::class_<RowSums>(m, "RowSums", py::module_local())
      .def(py::init<ConstMatrixView<double>, bool, bool, ConstVectorView<double>,
                    ConstVectorView<double>>(),
           py::keep_alive<1, 2>(), py::keep_alive<1, 5>(), py::keep_alive<1, 6>())
      .def("solve_cautiously", solve_cautiously, ReleaseGil());
  py::class_<Tridiagonal>(m, "Tridiagonal", py::module_local())
      .def("rotate", &Tridiagonal::rotate, ReleaseGil())
      .def("survey", &Tridiagonal::survey)
      .def("solve", &Tridiagonal::solve, ReleaseGil());
  m.def(
      "reduce",
      [](ConstMatrixView<double> a, double scale, Progress& progress) {
        return std::make_unique<Tridiagonal>(a, scale, progress);
      },
      ReleaseGil());
});

}  // namespace echolift::bindings::ridge
