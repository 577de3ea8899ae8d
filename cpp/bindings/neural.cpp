// Layered networks, their optimisers, and the classical threshold networks.
#include <string>
#include <tuple>

#include "common.hpp"
#include "echolift/models/neural/committee.hpp"
#include "echolift/models/neural/descent.hpp"
#include "echolift/models/neural/hopfield.hpp"

namespace echolift::bindings::neural_topic {

using namespace echolift::neural;
using Weights = ConstVectorView<double>;
using Rows = ConstMatrixView<double>;
using Output = VectorView<double>;

Examples examples(const py::tuple& parts) {
  py::detail::make_caster<Rows> inputs, targets;
  py::detail::make_caster<Weights> weights;
  require(parts.size() == 3 && inputs.load(parts[0], false) && targets.load(parts[1], false) &&
              weights.load(parts[2], false),
          "examples must be inputs, targets and weights, in C-ordered float64");
  return {*inputs.view, *targets.view, *weights.view};
}

double evaluate(Network& network, Weights weights, const py::tuple& rows, bool cross_entropy,
                double gamma, double alpha, Output gradient, Output diagonal, Weights direction,
                Output product, Progress& progress) {
  const Examples data = examples(rows);
  const py::gil_scoped_release release;
  network.check(data);
  const auto given = [&](auto& values) {
    require(values.size() == 0 || values.size() == network.n_weights(), "a wrong number of values");
    return values.size() ? values.data() : nullptr;
  };
  require(weights.size() == network.n_weights() && direction.size() == product.size(),
          "a wrong number of values");
  return network.evaluate(weights.data(), data, {data.rows()}, {{cross_entropy, gamma}, alpha},
                          {given(gradient), given(diagonal), given(direction), given(product)},
                          progress);
}

DescentSettings descent_settings(const py::dict& from) {
  DescentSettings s;
  const auto read = [&](const char* name, auto& field) {
    field = from[name].cast<std::decay_t<decltype(field)>>();
  };
  read("adam", s.adam), read("rate", s.rate), read("decay_steps", s.decay_steps);
  read("by_fan_in", s.by_fan_in), read("damping", s.damping), read("momentum", s.momentum);
  read("nesterov", s.nesterov), read("beta_1", s.beta_1), read("beta_2", s.beta_2);
  read("epsilon", s.epsilon), read("batch_size", s.batch_size), read("shuffle", s.shuffle);
  read("seed", s.seed), read("max_epochs", s.max_epochs), read("average_from", s.average_from);
  read("sign_ramp", s.sign_ramp), read("tol", s.tol), read("patience", s.patience);
  read("adaptive", s.adaptive), read("ceiling", s.ceiling);
  return s;
}

auto descend(Network& network, const py::dict& settings, Output weights, Output first,
             Output second, Output average, std::tuple<Index, Index, Index> counts,
             const py::tuple& rows, const std::optional<py::tuple>& held_out, bool cross_entropy,
             double alpha, Progress& progress) {
  const Examples data = examples(rows);
  const auto validation = held_out ? std::optional(examples(*held_out)) : std::nullopt;
  const DescentSettings s = descent_settings(settings);
  const py::gil_scoped_release release;
  auto [epochs, steps, averaged] = counts;
  DescentClock clock{epochs, steps, averaged};
  const DescentResult r = Descent(network, s, {weights, first, second, average, clock})
                              .run(data, validation, {{cross_entropy}, alpha}, progress);
  return std::tuple(r.converged, r.diverged, r.final_loss, r.losses, r.validation_losses,
                    std::tuple(clock.epochs, clock.steps, clock.averaged));
}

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
      .def("predict", &Network::predict, ReleaseGil())
      .def("evaluate", &evaluate)
      .def("descend", &descend);
  m.def("machine_scores", &scores, ReleaseGil());
  m.def("train_machine", &train, ReleaseGil());
  m.def("train_students", &train_students, ReleaseGil());
  m.def("hopfield_recall", &hopfield_recall, ReleaseGil());
});

}  // namespace echolift::bindings::neural_topic
