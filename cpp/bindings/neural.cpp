// Layered networks, and the classical threshold networks.
#include <string>
#include <tuple>

#include "common.hpp"
#include "echolift/models/neural/committee.hpp"
#include "echolift/models/neural/hopfield.hpp"
#include "echolift/models/neural/network.hpp"

namespace echolift::bindings::neural_topic {

using namespace echolift::neural;
using Weights = ConstVectorView<double>;
using Rows = ConstMatrixView<double>;
using Output = VectorView<double>;

Vote vote_named(const std::string& name) {
  require(name == "majority" || name == "parity" || name == "soft", "unknown vote");
  return name == "majority" ? Vote::majority : name == "parity" ? Vote::parity : Vote::soft;
}

void scores(const std::string& vote, Rows weights, Rows inputs, Output out, Progress& progress) {
  machine_scores(vote_named(vote), weights, inputs, out, progress);
}

auto train(const std::string& vote, MatrixView<double> weights, Rows inputs, Weights targets,
           double rate, bool fit_intercept, bool shuffle, std::uint64_t seed, Index first_epoch,
           Index max_epochs, bool keep_best, double tol, Progress& progress) {
  const MachineResult r = train_machine({vote_named(vote), rate, fit_intercept, shuffle, seed,
                                         first_epoch, max_epochs, keep_best, tol},
                                        weights, inputs, targets, progress);
  return std::tuple(r.converged, r.diverged, r.losses);
}

const Topic topic("neural", [](py::module_& m) {
  py::class_<Network>(m, "Network", py::module_local())
      .def(py::init([](Index height, Index width, Index channels) {
        return Network({height, width, channels});
      }))
      .def("add_dense", &Network::add_dense)
      .def("add_convolution", &Network::add_convolution)
      .def("add_pooling", &Network::add_pooling)
      .def("add_activation", &Network::add_activation)
      .def("add_dropout", &Network::add_dropout)
      .def("row_values", &Network::row_values)
      .def("shapes",
           [](const Network& network) {
             py::list shapes;
             for (const auto& b : network.blocks())
               shapes.append(py::make_tuple(b.fan_in, b.fan_out));
             return shapes;
           })
      .def("predict", &Network::predict, ReleaseGil());
  m.def("machine_scores", &scores, ReleaseGil());
  m.def("train_machine", &train, ReleaseGil());
  m.def("train_students", &train_students, ReleaseGil());
  m.def("hopfield_recall", &hopfield_recall, ReleaseGil());
});

}  // namespace echolift::bindings::neural_topic
