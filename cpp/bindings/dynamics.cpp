#include "dynamics.hpp"

#include "echolift/models/analysis/krylov.hpp"
#include "echolift/models/expansions/plastic.hpp"
#include "echolift/models/expansions/reservoir.hpp"
#include "echolift/models/temporal/drive.hpp"
#include "echolift/models/temporal/gram_product.hpp"
#include "echolift/models/temporal/teaching.hpp"
#include "routines.hpp"

namespace echolift::bindings::dynamics {

/// Compressed sparse rows or, with no starts, all the values of a dense matrix.
template <class T>
using WeightsTuple = std::tuple<ConstVectorView<Index>, ConstVectorView<Index>, ConstVectorView<T>>;

template <class T>
Links<T> to_links(const WeightsTuple<T>& weights, ConstMatrixView<T> input_weights,
                  ConstVectorView<T> bias, bool find_runs = true) {
  const auto& [starts, columns, values] = weights;
  const Index n = bias.size();
  if (starts.size())
    return {SparseRows<T>{starts, columns, values}, input_weights, bias, find_runs};
  require(values.size() == n * n, "the weights have a wrong shape");
  return {ConstMatrixView<T>(values.data(), n, n), input_weights, bias};
}

template <class T>
SharedDynamics<T> reservoir(const WeightsTuple<T>& weights, ConstMatrixView<T> input_weights,
                            ConstVectorView<T> bias, const std::string& activation,
                            ConstVectorView<T> leaks, T noise, py::handle host,
                            const std::optional<WeightsTuple<T>>& carried) {
  require(leaks.size() > 0, "a leak is needed");
  ReservoirSettings<T> settings{activation_named(activation), leaks[0], noise,
                                optional_callback<std::function<void(VectorView<T>)>>(host)};
  if (leaks.size() > 1) settings.leaks.assign(leaks.data(), leaks.data() + leaks.size());
  std::optional<Links<T>> carry;
  if (carried) {
    const Vector<T> zeros = Vector<T>::Zero(bias.size());
    carry = to_links<T>(*carried, {nullptr, bias.size(), 0}, const_view(zeros), false);
  }
  return std::make_shared<Reservoir<T>>(to_links(weights, input_weights, bias), std::move(settings),
                                        std::move(carry));
}

SharedDynamics<double> plastic(const WeightsTuple<double>& weights,
                               ConstMatrixView<double> input_weights, ConstVectorView<double> bias,
                               const std::string& activation, ConstMatrixView<double> units) {
  return std::make_shared<Plastic>(to_links(weights, input_weights, bias),
                                   activation_named(activation), units);
}

void adapt(const Dynamics<double>& dynamics, std::tuple<double, double, double> rule,
           MatrixView<double> units, const BatchTuple<double>& rows, Progress& progress) {
  const auto* network = dynamic_cast<const Plastic*>(&dynamics);
  require(network, "the dynamics are not plastic");
  const auto [rate, mean, deviation] = rule;
  network->adapt({rate, mean, deviation}, units, to_batch(rows), progress);
}

/// Returns the radius and its `Radius::change`.
std::pair<double, double> large_radius(const WeightsTuple<double>& weights, Index n, double budget,
                                       Progress& progress) {
  const auto& [starts, columns, values] = weights;
  require(values.size() > 0, "a link is needed");
  const double unit = values.cwiseAbs().maxCoeff();
  const Vector<double> scaled = values / unit, zeros = Vector<double>::Zero(n);
  const Reservoir<double> map(
      to_links<double>({starts, columns, const_view(scaled)}, {nullptr, n, 0}, const_view(zeros)),
      {Activation::identity});
  const Radius found = RadiusSearch(map, progress).run(budget);
  return {unit * found.value, found.change};
}

/// Whether links lead from every unit to every other, in valid compressed rows.
bool is_strongly_connected(ConstVectorView<Index> starts, ConstVectorView<Index> columns) {
  const Index n = starts.size() - 1;
  require(n > 0 && starts[0] == 0 && starts[n] == columns.size() &&
              std::is_sorted(starts.begin(), starts.end()) &&
              (columns.array() >= 0 && columns.array() < n).all(),
          "the rows are not those of a square matrix");
  // A search in depth from unit 0. It fails where a unit's subtree has no link to an earlier unit.
  std::vector<Index> order(n, -1), earliest(n), next(starts.begin(), starts.end()), path{0};
  Index count = 1;
  for (order[0] = 0; path.size() > 1 || next[0] < starts[1];) {
    const Index unit = path.back();
    if (next[unit] == starts[unit + 1]) {
      if (earliest[unit] == order[unit]) return false;
      path.pop_back();
      earliest[path.back()] = std::min(earliest[path.back()], earliest[unit]);
    } else if (const Index other = columns[next[unit]++]; order[other] < 0) {
      earliest[other] = order[other] = count++;
      path.push_back(other);
    } else {
      earliest[unit] = std::min(earliest[unit], order[other]);
    }
  }
  return count == n;
}

/// Makes compressed rows of the first `counts` columns in each row of `table`, whose `values` lie
/// end to end. Each row is sorted, and its values with it.
void compress_rows(ConstMatrixView<Index> table, ConstVectorView<Index> counts,
                   VectorView<Index> starts, VectorView<Index> columns, VectorView<double> values) {
  require(counts.size() == table.rows() && starts.size() == counts.size() + 1 &&
              (counts.array() >= 0 && counts.array() <= table.cols()).all() &&
              columns.size() == counts.sum() && values.size() == columns.size(),
          "the counts do not match the links");
  std::vector<std::pair<Index, double>> row;
  for (Index i = starts[0] = 0; i < counts.size(); ++i) {
    row.clear();
    for (Index k = 0; k < counts[i]; ++k) row.emplace_back(table(i, k), values[starts[i] + k]);
    std::sort(row.begin(), row.end());
    Index& end = starts[i + 1] = starts[i];
    for (const auto& [column, value] : row) columns[end] = column, values[end++] = value;
  }
}

/// Adds Gaussian noise to each row, as a function of the seed, its sequence and its step.
void add_noise(MatrixView<double> rows, ConstVectorView<Index> offsets, const NoiseTuple& noise,
               double deviation) {
  const Batch<double> batch = with_noise<double>(
      {{rows.data(), rows.rows(), rows.cols()}, offsets, {nullptr, 0, 0}, {nullptr, 0, 0}}, noise);
  batch.check_offsets();
  require(noise.has_value(), "the noise needs a seed");
  for (Index s = 0; s < batch.n_sequences(); ++s) {
    for (Index i = offsets[s]; i < offsets[s + 1]; ++i) {
      const std::uint64_t key = ~batch.noise_key(s, i);  // apart from the noise on the state
      for (Index j = 0; j < rows.cols(); ++j) rows(i, j) += deviation * standard_normal(key, j);
    }
  }
}

template <class T>
void features(const Dynamics<T>& dynamics, const BatchTuple<T>& rows, const LayoutTuple& layout,
              const NoiseTuple& noise, std::optional<ConstVectorView<Index>> places,
              MatrixView<T> out, Progress& progress) {
  const Batch<T> batch = with_noise(to_batch(rows), noise);
  require((places ? places->size() : out.rows()) == batch.inputs.rows() &&
              (!places || (places->array() < out.rows()).all()),
          "the output needs a row for each step that is kept");
  const FeatureRows<T> sink(to_layout(dynamics, layout), out, places ? places->data() : nullptr);
  drive(dynamics, batch, sink, progress);
}

template <class T>
void make_training_run(const py::tuple& run, const TakeBlock& take) {
  Argument<Dynamics<T>> dynamics(run[0]);
  const auto rows = run[1].cast<BatchTuple<T>>();
  const auto layout = run[2].cast<LayoutTuple>();
  const auto noise = run[3].cast<NoiseTuple>();
  Argument<MatrixView<T>> out(run[4]);
  Argument<Progress> progress(run[5]);
  const GivenRows targets(run[6]);
  Argument<OptionalValues> weights(run[7]);
  const Converted<Vector<bool>> used(run[8]);
  const py::gil_scoped_release released;
  features(dynamics.get(), rows, layout, noise, std::nullopt, out.get(), progress.get());
  // States that have overflowed are left for the caller to report.
  if (!std::get<3>(rows).allFinite()) return;
  take_marked(used.view(), out.get(), targets.view(), weights.get(), take);
}

template <class T>
void bind(py::module_& m, const char* name) {
  py::class_<Dynamics<T>, SharedDynamics<T>>(m, name)
      .def_readonly("n_inputs", &Dynamics<T>::n_inputs)
      .def_readonly("n_features", &Dynamics<T>::n_features)
      .def_readonly("state_size", &Dynamics<T>::state_size)
      .def_readonly("work", &Dynamics<T>::work)
      .def_readonly("calls_python", &Dynamics<T>::one_thread)
      .def("set_units",
           [](Dynamics<T>& self, ConstVectorView<double> offsets, ConstVectorView<double> scales) {
             require(offsets.size() == self.n_inputs && scales.size() == self.n_inputs,
                     "each input needs an offset and a scale");
             if (offsets.isZero(0) && scales.isOnes(0)) return;
             self.offsets = offsets;
             self.scales = scales;
           })
      .def_property_readonly("dtype", [](const Dynamics<T>&) { return py::dtype::of<T>(); });
  m.def("reservoir", reservoir<T>, ReleaseGil());
  m.def("states_agree", [](ConstVectorView<T> a, ConstVectorView<T> b) {
    require(a.size() == b.size(), "the states differ in size");
    return Seams<T>::gap_between(a.data(), b.data(), a.data(), a.size()) <= Seams<T>::kTolerance;
  });

  m.def("features", features<T>, ReleaseGil());
  m.def(
      "gram_product",
      [](const Dynamics<T>& dynamics, const BatchTuple<T>& rows, const LayoutTuple& layout,
         const NoiseTuple& noise, ConstVectorView<Index> known_rows,
         ConstMatrixView<T> known_states, ConstMatrixView<double> targets,
         ConstVectorView<double> weights, ConstVectorView<double> shift,
         ConstMatrixView<double> vectors, MatrixView<double> out, Progress& progress) {
        Batch<T> batch = with_noise(to_batch(rows), noise);
        batch.waypoints.emplace(Waypoints<T>{known_rows, known_states});
        require(targets.rows() == batch.inputs.rows(), "the targets need one row per step");
        GramProduct product(vectors, shift);
        const GramProductSink<T> sink(to_layout(dynamics, layout), targets, weights, product);
        drive(dynamics, batch, sink, progress);
        product.add_to(out);
      },
      ReleaseGil());
}

const Topic topic("dynamics", [](py::module_& m) {
  using Values = ConstVectorView<double>;
  py::class_<Settling>(m, "Settling", py::module_local())
      .def(py::init([](Index steps, Values low, Values high, Values tolerance,
                       ConstMatrixView<double> weights, Values intercept, const std::string& name) {
        return Settling{steps, low, high, tolerance, weights, intercept, activation_named(name)};
      }))
      .def_readonly("steps", &Settling::steps);
  bind<double>(m, "Dynamics");
  bind<float>(m, "Dynamics32");
  m.def("plastic", plastic, ReleaseGil());
  m.def("adapt", adapt, ReleaseGil());
  m.def("add_noise", add_noise, ReleaseGil());
  m.def("large_radius", large_radius, ReleaseGil());
  m.def("is_strongly_connected", is_strongly_connected, ReleaseGil());
  m.def("compress_rows", compress_rows, ReleaseGil());
  m.def("mark_teaching",
        [](ConstMatrixView<double> targets, ConstVectorView<Index> offsets, Index first_step,
           Index washout, std::optional<Values> weights, VectorView<bool> teaches) {
          return StepTargets(targets, offsets).mark(first_step, washout, weights, teaches);
        });
  m.def("hold_last", [](ConstMatrixView<double> targets, ConstVectorView<Index> offsets,
                        Values rest, VectorView<double> latest, MatrixView<double> fed) {
    StepTargets(targets, offsets).hold_last(rest, latest, fed);
  });
});

}  // namespace echolift::bindings::dynamics

void echolift::bindings::make_training_run(py::handle run, const TakeBlock& take) {
  const auto parts = run.cast<py::tuple>();
  py::isinstance<Dynamics<float>>(parts[0]) ? dynamics::make_training_run<float>(parts, take)
                                            : dynamics::make_training_run<double>(parts, take);
}
