// Whole numerical routines, for prototypes, robust and iterative readouts, and trained networks.
#include <algorithm>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <tuple>

#include "echolift/models/analysis/orthogonal.hpp"
#include "echolift/models/analysis/run_errors.hpp"
#include "echolift/models/calibration.hpp"
#include "echolift/models/expansions/radial_gradient.hpp"
#include "echolift/models/expansions/radial_widths.hpp"
#include "echolift/models/neural/resumed_descent.hpp"
#include "echolift/models/prototypes/distinct_points.hpp"
#include "echolift/models/prototypes/lattice.hpp"
#include "echolift/models/prototypes/measures.hpp"
#include "echolift/models/readouts/huber.hpp"
#include "echolift/models/readouts/sampled_ridge.hpp"
#include "routines.hpp"

namespace echolift::bindings {

/// An array, or a pair: the number of rows, and a function that returns an iterator over blocks.
template <>
struct Argument<RowSource> {
  explicit Argument(py::handle source) {
    if (!py::isinstance<py::tuple>(source)) {
      rows.emplace(whole.emplace(source).get());
      return;
    }
    Index count;
    std::tie(count, read) = source.cast<std::pair<Index, py::object>>();
    rows.emplace(count, [read = py::handle(read)](const RowSource::Take& take) {
      const py::gil_scoped_acquire gil;
      for (const py::handle item : read()) {
        Argument<RowBlock> block(item);
        const py::gil_scoped_release released;
        take(block.get());
      }
    });
  }
  const RowSource& get() { return *rows; }
  py::object read;
  std::optional<Argument<RowBlock>> whole;
  std::optional<RowSource> rows;
};

/// The `Centred` of readouts/ridge.
template <>
struct Argument<Centring> {
  explicit Argument(py::handle source) {
    const auto values = [&](const char* name) -> Vector<double> {
      return GivenValues(py::getattr(source, name)).view();
    };
    centring.feature_means = values("feature_means");
    centring.target_means = values("target_means");
    centring.sizes = values("sizes");
    centring.mean_share = source.attr("mean_share").cast<double>();
    centring.scale = values("scale");
  }
  const Centring& get() { return centring; }
  Centring centring;
};

template <>
py::object returned(WeightedCenters r) {
  return returned_all(r.centers, r.masses);
}
template <>
py::object returned(Orthogonalized r) {
  return returned_all(r.weights, r.steps, r.stretch);
}
template <>
py::object returned(Clustering r) {
  return returned_all(r.centers, r.labels, r.inertia, r.masses, r.steps);
}

/// A function from a matrix to one of the same shape. It gets a copy, as a traceback may keep its
/// argument for ever. The caller keeps the function alive.
template <>
struct Argument<MatrixFunction> {
  explicit Argument(py::handle source) : function(source) {}
  MatrixFunction get() {
    return [function = function](ConstMatrixView<double> in, MatrixView<double> out) {
      const py::gil_scoped_acquire gil;
      const GivenRows result(function(returned(Matrix<double>(in))));
      require(result.view().rows() == out.rows() && result.view().cols() == out.cols(),
              "a callback returned the wrong shape");
      out = result.view();
    };
  }
  py::handle function;
};

}  // namespace echolift::bindings

namespace echolift::bindings::numerics {

void bind_prototypes(py::module_& m) {
  m.def("lloyd", routine(lloyd));
  m.def("running_means", routine(running_means));
  m.def("mini_batch_step", routine(mini_batch_step));
  m.def("merge_equal_rows", routine(merge_equal_rows));
  m.def("lattice_pairs", routine(lattice_pairs));
  m.def("lattice_means", blas_routine(lattice_means));
  m.def("learn_map_in_batches", blas_routine(learn_map_in_batches));
  m.def("mean_edge_lengths", routine(mean_edge_lengths));
  m.def("topographic_errors", routine(topographic_errors));
  m.def("relative_distances", routine(relative_distances));
  m.def("radial_widths", routine(radial_widths));
  m.def("radial_gradient", blas_routine(radial_gradient));
}

void bind_measures(py::module_& m) {
  m.def("fit_sharpness", routine(fit_sharpness), "scores"_a, "codes"_a, "weights"_a = py::none());
  m.def("held_out_measures", [](py::handle scores, py::handle codes) {
    const py::tuple found = routine(held_out_measures)(scores, codes, py::none());
    return py::dict("error"_a = found[0], "accuracy"_a = found[1]);
  });
  m.def("column_deviations", routine(column_deviations));
  m.def("step_errors", [](const py::array& run, py::handle truth, py::handle units) {
    const py::object errors = routine(step_errors)(run, truth, units);
    return errors.attr("reshape")(std::vector<Index>(run.shape(), run.shape() + run.ndim() - 1));
  });
  m.def("orthogonalize", blas_routine(orthogonalize));
}

void bind_ridge(py::module_& m) {
  m.def("centred_rows", routine(centred_rows));

  py::class_<ClippedSums>(m, "ClippedSums", py::module_local())
      .def_property_readonly("pull", [](const ClippedSums& self) { return returned(self.pull); })
      .def_property_readonly("squares",
                             [](const ClippedSums& self) { return returned(self.squares); })
      .def_property_readonly("inside",
                             [](const ClippedSums& self) { return returned(self.inside); })
      .def("half_gradient", routine(half_gradient));
  m.def("clipped_sums", blas_routine(clipped_sums));
  m.def("descend_huber", blas_routine(descend_huber));
  m.def("median_spreads", routine(median_spreads));
  m.def("huber_thresholds", routine(huber_thresholds));

  py::class_<SampledRidge>(m, "SampledRidge", py::module_local())
      .def(py::init([](ConstMatrixView<double> sums, py::handle squares, py::handle shift,
                       py::handle penalties, py::handle precondition, double tol) {
             return std::make_unique<SampledRidge>(
                 sums, GivenValues(squares).view(), GivenValues(shift).view(),
                 GivenRows(penalties).view(), Argument<MatrixFunction>(precondition).get(), tol);
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 6>())
      .def("suits_single_precision", &SampledRidge::suits_single_precision)
      .def("approach",
           [](SampledRidge& self, py::handle pass, double slack) {
             return self.approach(Argument<MatrixFunction>(pass).get(), slack);
           })
      .def("solve",
           [](SampledRidge& self, py::handle pass, Index max_steps) {
             return returned(self.solve(Argument<MatrixFunction>(pass).get(), max_steps));
           })
      .def("equivalent_targets", [](const SampledRidge& self) {
        return returned(without_gil([&] { return self.equivalent_targets(blas()); }));
      });
}

/// A network's objective on some examples, as a function of the weights.
struct NetworkObjective {
  py::object network, examples;
  neural::Objective objective;

  neural::Examples data() const {
    py::detail::make_caster<ConstMatrixView<double>> inputs, targets;
    py::detail::make_caster<ConstVectorView<double>> weights;
    const py::tuple parts = py::reinterpret_borrow<py::tuple>(examples);
    require(parts.size() == 3 && inputs.load(parts[0], false) && targets.load(parts[1], false) &&
                weights.load(parts[2], false),
            "examples must be inputs, targets and weights, in C-ordered float64");
    return {*inputs.view, *targets.view, *weights.view};
  }

  Vector<double> per_weight() const {
    return Vector<double>(network.cast<neural::Network&>().n_weights());
  }

  double evaluate(py::handle weights, const neural::Derivatives& wanted) const {
    auto& layers = network.cast<neural::Network&>();
    const neural::Examples rows = data();
    const GivenValues values(weights);
    Argument<Progress> progress{py::none()};
    const py::gil_scoped_release released;
    layers.check(rows);
    require(values.view().size() == layers.n_weights(), "a wrong number of values");
    return layers.evaluate(values.view().data(), rows, {rows.rows()}, objective, wanted,
                           progress.get());
  }
};

neural::DescentSettings descent_settings(const py::dict& from) {
  neural::DescentSettings s;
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
  s.ceiling = std::min(s.ceiling, std::numeric_limits<double>::max());
  return s;
}

/// From the `DescentMemory` of neural/solvers.py.
neural::DescentMemory descent_memory(py::handle from) {
  const auto count = [&](const char* name) { return from.attr(name).cast<Index>(); };
  neural::DescentMemory memory{GivenRows(py::getattr(from, "moments")).view(),
                               std::nullopt,
                               {count("epochs"), count("steps"), count("averaged")}};
  if (const py::object iterate = from.attr("iterate"); !iterate.is_none()) {
    memory.iterate = GivenValues(iterate).view();
  }
  return memory;
}

py::tuple descend(const NetworkObjective& self, const NetworkObjective* validation,
                  py::handle weights, py::handle earlier, const py::dict& options,
                  Progress& progress) {
  auto& network = self.network.cast<neural::Network&>();
  const neural::Examples data = self.data();
  const auto held_out = validation ? std::optional(validation->data()) : std::nullopt;
  const GivenValues start(weights);
  neural::DescentMemory memory = descent_memory(earlier);
  const neural::DescentSettings settings = descent_settings(options);
  auto [found, r, next] = without_gil([&] {
    return neural::resume_descent(network, self.objective, data, held_out, start.view(),
                                  std::move(memory), settings, progress);
  });
  py::object iterate = py::none();
  if (next.iterate) iterate = returned(std::move(*next.iterate));
  return py::make_tuple(
      returned_all(found, r.converged, r.diverged, r.final_loss, r.losses, r.validation_losses),
      returned_all(next.moments, iterate, next.clock.epochs, next.clock.steps,
                   next.clock.averaged));
}

void bind_objective(py::module_& m) {
  using Self = NetworkObjective;
  py::class_<Self>(m, "Objective", py::module_local())
      .def(py::init([](py::object network, py::tuple examples, bool cross_entropy, double alpha,
                       double gamma) {
             return Self{network, examples, {{cross_entropy, gamma}, alpha}};
           }),
           "network"_a, "examples"_a, "cross_entropy"_a, "alpha"_a = 0.0, "gamma"_a = 1.0)
      .def_readonly("network", &Self::network)
      .def_readonly("examples", &Self::examples)
      .def_property_readonly("alpha", [](const Self& self) { return self.objective.alpha; })
      .def(
          "replace",
          [](Self copy, std::optional<py::tuple> examples, std::optional<double> alpha,
             std::optional<double> gamma) {
            if (examples) copy.examples = *examples;
            if (alpha) copy.objective.alpha = *alpha;
            if (gamma) copy.objective.cost.gamma = *gamma;
            return copy;
          },
          py::kw_only(), "examples"_a = py::none(), "alpha"_a = py::none(), "gamma"_a = py::none())
      .def("value", [](const Self& self, py::handle weights) { return self.evaluate(weights, {}); })
      .def("value_and_gradient",
           [](const Self& self, py::handle weights) {
             Vector<double> gradient = self.per_weight();
             double value = self.evaluate(weights, {gradient.data()});
             return returned_all(value, gradient);
           })
      .def("hessian_diagonal",
           [](const Self& self, py::handle weights) {
             Vector<double> diagonal = self.per_weight();
             self.evaluate(weights, {nullptr, diagonal.data()});
             return returned(std::move(diagonal));
           })
      .def("hessian_product",
           [](const Self& self, py::handle weights, py::handle direction) {
             Vector<double> product = self.per_weight();
             const GivenValues along(direction);
             require(along.view().size() == product.size(), "a wrong number of values");
             self.evaluate(weights, {nullptr, nullptr, along.view().data(), product.data()});
             return returned(std::move(product));
           })
      .def("descend", &descend);
}

const Topic topic("numerics", [](py::module_& m) {
  bind_prototypes(m);
  bind_measures(m);
  bind_ridge(m);
  bind_objective(m);
});

}  // namespace echolift::bindings::numerics
