// Fleets and fields: many trajectories that take each step together.
#include "echolift/models/temporal/fleet.hpp"

#include "dynamics.hpp"
#include "echolift/models/temporal/field.hpp"

namespace echolift::bindings::fleet {

template <class T>
Index tick(Fleet<T>& fleet, ConstMatrixView<double> inputs,
           std::optional<ConstMatrixView<double>> labels,
           std::optional<ConstVectorView<bool>> active, MatrixView<T> out,
           VectorView<std::int8_t> faults) {
  const Index n = fleet.n_streams(), m = fleet.n_outputs();
  require(inputs.rows() == n && inputs.cols() == fleet.n_inputs() && out.rows() == n &&
              out.cols() == m && faults.size() == n && (!active || active->size() == n) &&
              (!labels || (labels->rows() == n && labels->cols() == m)),
          "a tick needs one row per stream");
  return fleet.tick(inputs.data(), labels ? labels->data() : nullptr,
                    active ? active->data() : nullptr, out.data(), faults.data());
}

template <class T>
void bind(py::module_& m, const char* name) {
  py::class_<Fleet<T>>(m, name, py::module_local()).def("tick", &tick<T>, ReleaseGil());
  m.def("lanes", &Fleet<T>::lanes_of);
  m.def("engine", [](const Dynamics<T>& dynamics, const ProjectionTuple<T>& projection,
                     std::vector<OnlineLearner*> learners, bool feedback, Index delay,
                     const LiveWatch& watch, const Settling* settling, MatrixView<T> states,
                     MatrixView<double> fed_back, MatrixView<double> history,
                     MatrixView<Index> clocks, MatrixView<double> watches) {
    const LinearReadout<T> readout = to_readout(dynamics, projection);
    const StreamSettings settings{readout.layout, readout.activation, feedback, delay, &watch,
                                  settling};
    return std::make_unique<Fleet<T>>(dynamics, readout, std::move(learners), settings,
                                      FleetState<T>{states, fed_back, history, clocks, watches});
  });
  m.def("run_field", [](const std::vector<const Dynamics<T>*>& dynamics, const py::list& readouts,
                        ConstMatrixView<Index> reads, ConstMatrixView<Index> writes,
                        ConstMatrixView<T> states, MatrixView<T> field, Progress& progress) {
    require(!dynamics.empty() && readouts.size() == dynamics.size(), "a network needs a readout");
    std::vector<LocalNetwork<T>> networks;
    for (std::size_t i = 0; i < dynamics.size(); ++i) {
      const auto projection = readouts[i].cast<ProjectionTuple<T>>();
      networks.push_back({dynamics[i], to_readout(*dynamics[i], projection)});
    }
    const py::gil_scoped_release released;
    run_field(networks, reads, writes, states, field, progress);
  });
}

const Topic topic("fleet", [](py::module_& m) {
  bind<double>(m, "Engine");
  bind<float>(m, "Engine32");
});

}  // namespace echolift::bindings::fleet
