#include <limits>

#include "check.hpp"
#include "echolift/kernels/history.hpp"
#include "echolift/models/expansions/reservoir.hpp"
#include "echolift/models/temporal/drive.hpp"
#include "echolift/models/temporal/forecast.hpp"

using namespace echolift;

namespace {

template <class T>
std::shared_ptr<Reservoir<T>> reservoir(Index n_inputs) {
  const Matrix<T> w = Matrix<T>::Random(11, 11) / 8, input = Matrix<T>::Random(11, n_inputs);
  const Vector<T> bias = Vector<T>::Random(11);
  return std::make_shared<Reservoir<T>>(const_view(w), const_view(input), const_view(bias),
                                        ReservoirSettings<T>{});
}

/// The origins include the first and the last row that are allowed.
template <class T>
void lanes_match_single_origins(ForecastWindows windows, Index width, Index n_exog) {
  const auto dynamics = reservoir<T>(width + n_exog);
  const Index n = 19, rows = windows.past_rows() + n - 1, horizon = 7;
  const Index n_direct = windows.lags * width + (windows.exog_lags + windows.span) * n_exog;
  const Matrix<double> values = Matrix<double>::Random(rows, width);
  const Matrix<double> exog = Matrix<double>::Random(rows, n_exog);
  const Matrix<T> states = Matrix<T>::Random(n, 11);
  const Matrix<T> weights = Matrix<T>::Random(windows.span * width, 11 + n_direct) / 10;
  const Vector<T> intercept = Vector<T>::Random(weights.rows());
  Vector<Index> origins = Vector<Index>::LinSpaced(n, windows.past_rows(), rows);
  Progress silent;
  const auto run = [&](Index first, Index count) {
    Matrix<double> out(count, horizon * width);
    forecast<T>(*dynamics,
                {windows,
                 const_view(values),
                 const_view(exog),
                 {origins.data() + first, count},
                 {row_of(states, first), count, 11},
                 const_view(weights),
                 const_view(intercept),
                 view(out)},
                silent);
    return out;
  };
  const Matrix<double> all = run(0, n);
  for (Index i = 0; i < n; ++i) {
    CHECK((run(i, 1) - all.row(i)).norm() < 1000 * std::numeric_limits<T>::epsilon());
  }
  --origins[0];
  CHECK(refuses([&] { run(0, 1); }));
}

void recorded_states_are_a_reservoirs_features() {
  const auto dynamics = reservoir<double>(1);
  const Matrix<double> inputs = Matrix<double>::Random(90, 1), starts(0, 11);
  const Vector<Index> offsets = Vector<Index>::LinSpaced(10, 0, 90);
  const auto run = [&](const Dynamics<double>& source) {
    Matrix<double> out(90, 11), finals(0, 11);
    Progress silent;
    drive<double>(source,
                  {const_view(inputs), const_view(offsets), const_view(starts), view(finals)},
                  FeatureRows<double>({11}, view(out)), silent);
    return out;
  };
  CHECK(run(*dynamics) == run(StatesOf<double>(dynamics)));
}

void gaps_repeat_the_season() {
  const double gap = std::numeric_limits<double>::quiet_NaN();
  double values[] = {1, 3, 1, gap, gap}, means[5];
  kernels::fill_gaps(values, 5, 1, 3, 2);
  kernels::trailing_means(values, 5, 1, 2, means);
  CHECK(values[3] == 3 && values[4] == 1 && means[1] == 0 && means[4] == 2);
}

}  // namespace

int main() {
  for (const ForecastWindows windows : {ForecastWindows{0, 0, 0, 1}, {5, 1, 2, 3}, {2, 6, 2, 9}}) {
    lanes_match_single_origins<double>(windows, 1, 0);
    lanes_match_single_origins<float>(windows, 3, 2);
  }
  recorded_states_are_a_reservoirs_features();
  gaps_repeat_the_season();
}
