#include "echolift/models/temporal/forecast.hpp"

#include "dynamics.hpp"
#include "echolift/kernels/history.hpp"

namespace echolift::bindings::forecasting {

template <class T>
void bind(py::module_& m) {
  m.def(
      "forecast",
      [](const Dynamics<T>& dynamics, std::tuple<Index, Index, Index, Index> windows,
         std::pair<Index, Index> delayed, ConstMatrixView<double> values,
         ConstMatrixView<double> exog, ConstVectorView<Index> origins, ConstMatrixView<T> states,
         ConstMatrixView<T> weights, ConstVectorView<T> intercept, py::handle host,
         MatrixView<double> out, Progress& progress) {
        const auto [lags, level_rows, exog_lags, span] = windows;
        const ForecastTask<T> task{{lags, level_rows, exog_lags, span},
                                   values,
                                   exog,
                                   origins,
                                   states,
                                   weights,
                                   intercept,
                                   out,
                                   optional_callback<HostReadout<T>>(host),
                                   delayed.first,
                                   delayed.second};
        echolift::forecast(dynamics, task, progress);
      },
      ReleaseGil());
  m.def("states_of", [](SharedDynamics<T> dynamics) -> SharedDynamics<T> {
    require(dynamics != nullptr, "there are no dynamics");
    return std::make_shared<StatesOf<T>>(std::move(dynamics));
  });
}

const Topic topic("forecast", [](py::module_& m) {
  bind<double>(m);
  bind<float>(m);
  m.def(
      "fill_gaps",
      [](MatrixView<double> values, Index first, Index season) {
        require(season >= 0 && first > season && first <= values.rows(),
                "filling needs more than a season of rows before the first gap");
        kernels::fill_gaps(values.data(), values.rows(), values.cols(), first, season);
      },
      ReleaseGil());
  m.def(
      "trailing_means",
      [](ConstMatrixView<double> values, Index window, MatrixView<double> out) {
        require(window >= 0 && out.rows() == values.rows() && out.cols() == values.cols(),
                "the window or the output is wrong");
        kernels::trailing_means(values.data(), values.rows(), values.cols(), window, out.data());
      },
      ReleaseGil());
});

}  // namespace echolift::bindings::forecasting
