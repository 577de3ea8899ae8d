#include "echolift/models/temporal/forecast.hpp"

#include "dynamics.hpp"
#include "echolift/kernels/guard.hpp"
#include "echolift/kernels/history.hpp"

namespace echolift::bindings::forecasting {

template <class T>
void bind(py::module_& m) {
  m.def(
      "forecast",
      [](const Dynamics<T>& dynamics, std::tuple<Index, Index, Index, Index> windows,
         ConstMatrixView<double> values, ConstMatrixView<double> exog,
         ConstVectorView<Index> origins, ConstMatrixView<T> states, ConstMatrixView<T> weights,
         ConstVectorView<T> intercept, py::handle host, MatrixView<double> out,
         Progress& progress) {
        const auto [lags, level_rows, exog_lags, span] = windows;
        const ForecastTask<T> task{{lags, level_rows, exog_lags, span},
                                   values,
                                   exog,
                                   origins,
                                   states,
                                   weights,
                                   intercept,
                                   out,
                                   optional_callback<HostReadout<T>>(host)};
        echolift::forecast(dynamics, task, progress);
      },
      ReleaseGil());
  m.def("states_of", [](SharedDynamics<T> dynamics) -> SharedDynamics<T> {
    require(dynamics != nullptr, "there are no dynamics");
    return std::make_shared<StatesOf<T>>(std::move(dynamics));
  });
}

/// `out` has five numbers per value: repaired, gain, shift, miss and run.
void guard(ConstMatrixView<double> values, ConstVectorView<Index> explained,
           ConstVectorView<double> limits, ConstVectorView<Index> relative,
           MatrixView<double> states, MatrixView<double> out) {
  const Index rows = values.rows(), columns = values.cols();
  const Index season = states.cols() - kernels::ColumnGuard::kStateSize;
  require(explained.size() == rows && limits.size() == columns && relative.size() == columns &&
              states.rows() == columns && season >= 0 && out.rows() == rows &&
              out.cols() == 5 * columns,
          "an array of the guard has a wrong shape");
  for (Index j = 0; j < columns; ++j) {
    kernels::ColumnGuard column(row_of(states, j), season, limits[j], relative[j] != 0);
    for (Index i = 0; i < rows; ++i) {
      const auto [repaired, miss, run] = column.take(values(i, j), explained[i] != 0);
      const auto& state = column.state();
      out.row(i).segment<5>(5 * j) << repaired, state.gain, state.shift, miss, double(run);
    }
    column.save();
  }
}

/// `lines` has the numbers of a LineFollower per column, and `out` its offset and rate per value.
void follow_lines(ConstMatrixView<double> values, Index n_fitted, MatrixView<double> lines,
                  MatrixView<double> out) {
  require(lines.rows() == values.cols() && lines.cols() == 6 && out.rows() == values.rows() &&
              out.cols() == 2 * values.cols(),
          "the lines or the output have a wrong shape");
  for (Index j = 0; j < values.cols(); ++j) {
    const double* given = row_of(lines, j);
    kernels::LineFollower line{given[0], given[1], given[2], given[3], given[4], given[5]};
    for (Index i = 0; i < values.rows(); ++i) {
      line.take(values(i, j), i < n_fitted);
      out.row(i).segment<2>(2 * j) << line.offset, line.rate;
    }
    lines.row(j).tail<3>() << line.mean, line.offset, line.rate;
  }
}

const Topic topic("forecast", [](py::module_& m) {
  bind<double>(m);
  bind<float>(m);
  m.def("guard", guard, ReleaseGil());
  m.def("follow_lines", follow_lines, ReleaseGil());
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
