#include "common.hpp"
#include "echolift/models/forecasting/season_search.hpp"

namespace echolift::bindings::seasons {

const Topic topic("seasons", [](py::module_& m) {
  m.def("is_own_season", &is_own_season);
  py::class_<SeasonSearch>(m, "SeasonSearch", py::module_local())
      .def(py::init<ConstMatrixView<double>, ConstVectorView<Index>>(), ReleaseGil())
      .def("run", &SeasonSearch::run, ReleaseGil())
      .def(
          "evidence",
          [](SeasonSearch& search, Index period) { return search.weigh(period).evidence; },
          ReleaseGil())
      .def("take", &SeasonSearch::take, ReleaseGil())
      .def("correlation", &SeasonSearch::correlation)
      .def("cycle", &SeasonSearch::cycle, ReleaseGil())
      .def("trending", &SeasonSearch::trending);
});

}  // namespace echolift::bindings::seasons
