// The layers of RBF networks and extreme learning machines.
#include "echolift/models/expansions/hidden_layer.hpp"

#include <memory>

#include "common.hpp"

namespace echolift::bindings::hidden_layer {

using Owned = std::unique_ptr<HiddenLayer>;
using Rows = ConstMatrixView<double>;
using Values = ConstVectorView<double>;

Owned make_radial(Rows centers, Values widths, const std::string& kernel, bool normalize) {
  return std::make_unique<RadialLayer>(centers, widths, radial::kernel_named(kernel), normalize);
}

Owned make_projection(Rows weights, Values bias, const std::string& activation,
                      bool include_input) {
  return std::make_unique<ProjectionLayer>(weights, bias, activation_named(activation),
                                           include_input);
}

void expand(const HiddenLayer& layer, Rows X, Values mean, Values scale, Index first_row,
            MatrixView<double> out, Progress& progress) {
  layer.expand({X, mean, scale, first_row}, out, progress);
}

void predict(const HiddenLayer& layer, Rows X, Values mean, Values scale, Index first_row,
             Rows coef, Values intercept, MatrixView<double> out, Progress& progress) {
  layer.predict({X, mean, scale, first_row}, coef, intercept, out, progress);
}

const Topic topic("hidden_layer", [](py::module_& m) {
  py::class_<HiddenLayer>(m, "Layer", py::module_local())
      .def_property_readonly("n_features", &HiddenLayer::n_features)
      .def("expand", &expand, ReleaseGil())
      .def("predict", &predict, ReleaseGil());
  m.def("radial", &make_radial);
  m.def("projection", &make_projection);
});

}  // namespace echolift::bindings::hidden_layer
