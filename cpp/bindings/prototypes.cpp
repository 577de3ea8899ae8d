// Self-organising and growing networks.
#include "echolift/models/prototypes/prototypes.hpp"

#include "common.hpp"
#include "echolift/models/prototypes/growth.hpp"

namespace echolift::bindings::prototypes {

/// The constructor's arguments, in new arrays.
py::tuple state(Units& units) {
  py::array_t<double> centers({units.count(), units.dims()});
  py::array_t<double> values({units.count(), units.n_values()});
  auto center = centers.mutable_unchecked<2>(), value = values.mutable_unchecked<2>();
  for (Index i = 0; i < units.count(); ++i) {
    for (Index j = 0; j < units.dims(); ++j) center(i, j) = units.at(i, j);
    for (Index v = 0; v < units.n_values(); ++v) value(i, v) = units.values(v)[i];
  }
  const auto list = units.edge_list();
  const py::array_t<std::int64_t> edges({size_of(list) / 3, Index(3)}, list.data());
  return py::make_tuple(centers, values, edges, units.step);
}

LvqSettings lvq_settings(int rule, Schedule rate, double window, double steepness, double reach,
                         Index per_class) {
  require(0 <= rule && rule < 3, "unknown rule");
  return {LvqSettings::Rule(rule), rate, window, steepness, reach, per_class};
}

GrowthSettings growth_settings(int structure, Schedule winner_rate, Schedule neighbor_rate,
                               Index max_units, Index interval, double decay, double max_age,
                               double utility_ratio, Index dimension) {
  require(0 <= structure && structure < 3, "unknown structure");
  const auto kind = GrowthSettings::Structure(structure);
  return {kind,  winner_rate, neighbor_rate, max_units, interval,
          decay, max_age,     utility_ratio, dimension};
}

const Topic topic("prototypes", [](py::module_& m) {
  using Rows = ConstMatrixView<double>;
  py::class_<Schedule>(m, "Schedule", py::module_local()).def(py::init<double, double, Index>());
  py::class_<Units>(m, "Units", py::module_local())
      .def(py::init<Rows, Rows, ConstMatrixView<std::int64_t>, Index>())
      .def("state", &state);
  py::class_<LvqSettings>(m, "LvqSettings", py::module_local()).def(py::init(&lvq_settings));
  py::class_<GrowthSettings>(m, "GrowthSettings", py::module_local())
      .def(py::init(&growth_settings));
  m.def("learn_map", &learn_map, ReleaseGil());
  m.def("learn_gas", &learn_gas, ReleaseGil());
  m.def("learn_lvq", &learn_lvq, ReleaseGil());
  m.def("learn_growing", &learn_growing, ReleaseGil());
  m.def("learn_growing_rbf", &learn_growing_rbf, ReleaseGil());
});

}  // namespace echolift::bindings::prototypes
