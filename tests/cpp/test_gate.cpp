#include <cstring>
#include <random>

#include "check.hpp"
#include "echolift/models/forecasting/auto/forecaster.hpp"
#include "echolift/models/forecasting/auto/whitening.hpp"

using namespace echolift;
using namespace echolift::forecasting;

namespace {

constexpr Index kHorizon = 12, kExtras = 14;

Gate random_gate() {
  const Index sizes[6][2] = {{kKnotFacts, 32}, {32, 32}, {32, 32},
                             {kStepFacts, 32}, {32, 32}, {32, kOutputs}};
  std::vector<Matrix<float>> layers;
  std::vector<ConstMatrixView<float>> views;
  for (const auto& size : sizes) layers.push_back(Matrix<float>::Random(size[0] + 1, size[1]) / 4);
  for (const auto& layer : layers) views.push_back(const_view(layer));
  return Gate(views);
}

/// One awkward series per column. Each begins with a value.
Matrix<double> awkward_columns(Index rows) {
  std::mt19937 engine(0);
  std::normal_distribution<double> normal;
  Matrix<double> values(rows, 12);
  for (Index t = 0; t < rows; ++t) {
    const double z = normal(engine), wave = 20 + 3 * std::sin(double(t)) + z;
    values.row(t) << wave, -wave, 7, 0, z > 0.8 ? wave : 0, t && z < 1 ? kNoValue : wave,
        t % 37 == 0 ? 1e6 : wave + 50 * (t > 60), 1e300 * z, 1e-300 * std::exp(z),
        std::copysign(std::numeric_limits<double>::max(), z), std::pow(10, 300 * std::tanh(z)),
        t ? kNoValue : -2;
  }
  return values;
}

/// One series. Its arrays have no row to spare, so that the sanitizers see any read beyond them.
struct Problem {
  Matrix<double> values;
  std::array<Index, kCycles> periods;
  Matrix<Index> steps, lags;
  Vector<Index> offsets, places = Vector<Index>::Zero(1);

  Problem(Matrix<double> given, std::array<Index, kCycles> seasons, Index furthest, bool dated)
      : values(std::move(given)), periods(seasons), steps(1, 4), offsets(2) {
    steps << 1, 2, kHorizon, furthest;
    offsets << 0, values.rows();
    lags.setZero(kCycles, dated ? values.rows() + furthest : 0);
    for (Index t = 0; t < lags.cols(); ++t) {
      // The cycles of the second season are as short as is allowed, and twice its period.
      lags(1, t) = t / 40 % 2 ? periods[1] / 2 + 1 : 2 * periods[1];
      lags(2, t) = periods[2] + t / 9 % 2;
    }
  }

  SeriesTable table() const {
    return {const_view(values), const_view(offsets), periods, const_view(lags), const_view(places)};
  }

  Matrix<double> forecasts(const Gate& gate, const Vector<Index>& rows) const {
    const Vector<Index> series = Vector<Index>::Zero(rows.size());
    const Index count = rows.size() * values.cols();
    const Index width = CorrectionFeatures(gate.hidden_size(), kHorizon, kExtras, 1).size();
    const Matrix<double> extras = Matrix<double>::Ones(rows.size(), kExtras);
    const Matrix<double> weights = Matrix<double>::Constant(2, width + 1, 0.01);
    Matrix<double> out = Matrix<double>::Zero(count * steps.cols(), kFields),
                   traits(count, kTraits);
    Matrix<float> features = Matrix<float>::Zero(out.rows(), width);
    Progress silent;
    forecast(table(), {const_view(series), const_view(rows), const_view(steps)},
             {gate, true, const_view(extras), 1, const_view(weights), kHorizon, view(out),
              view(features), view(traits)},
             silent);
    CHECK(features.allFinite());
    return out;
  }
};

void forecasts_are_sound(const Gate& gate, const Problem& problem, const Vector<Index>& rows) {
  const Matrix<double> all = problem.forecasts(gate, rows);
  CHECK(all.allFinite());
  CHECK((all.leftCols(kQuantiles - 1).array() <= all.middleCols(1, kQuantiles - 1).array()).all());
  const Matrix<double> last = problem.forecasts(gate, rows.tail(1));
  CHECK(last == all.bottomRows(last.rows()));

  Matrix<double> expected = Matrix<double>::Zero(problem.values.rows(), problem.values.cols());
  Progress silent;
  find_outliers(problem.table(), view(expected), silent);
  CHECK(!expected.hasNaN());
}

void training_inputs_are_finite(Problem problem) {
  const Matrix<double> columns = problem.values;
  const Vector<Index> series = Vector<Index>::Zero(1), rows = problem.offsets.tail(1);
  const Index steps = problem.steps.cols();
  for (Index j = 0; j < columns.cols(); ++j) {
    problem.values = columns.col(j);
    Matrix<float> knots(1, 2 * kKnotFacts), candidates(1, kCandidates);
    Matrix<float> facts(1, steps * kStepFacts), of_steps(1, steps * kStepCandidates);
    Matrix<double> frames(1, 2);
    Progress silent;
    describe(problem.table(), {const_view(series), const_view(rows), const_view(problem.steps)},
             {view(knots), view(candidates), view(facts), view(of_steps), view(frames)}, silent);
    CHECK(knots.allFinite() && candidates.allFinite() && facts.allFinite() &&
          of_steps.allFinite() && frames.allFinite());
  }
}

void series_without_values_are_left(const Gate& gate) {
  for (const Index rows : {0, 5}) {
    const Problem empty(Matrix<double>::Constant(rows, 2, kNoValue), {2, 0, 0}, 20, false);
    forecasts_are_sound(gate, empty, empty.offsets);
    CHECK(empty.forecasts(gate, empty.offsets).isZero());
    CHECK(refuses([&] { empty.forecasts(gate, Vector<Index>::Constant(1, rows + 1)); }));
  }
}

void whitening_removes_a_season() {
  Vector<Index> offsets(4), periods(3);
  offsets << 0, 0, 2, 30;
  periods << 3, 50, 4;
  Matrix<double> values(30, 2);
  for (Index t = 0; t < 30; ++t) values.row(t) << double(t % 4), 5;
  Matrix<double> means = values;
  leaky_means(view(means), const_view(offsets), 0.5);
  CHECK(means(1, 0) == 0.5 && means(2, 0) == 2 && means(29, 1) == 5);
  Vector<double> weights = Vector<double>::Ones(30);
  weights[3] = 0, values(3, 0) = kNoValue;
  whiten(view(values), {weights.data(), 30}, const_view(offsets), const_view(periods),
         {0.1, 0.2, 0.7, 0.3});
  CHECK(values.isZero() && weights.head(6).isZero() && weights[6] == 0.5 && weights[7] == 0);
}

}  // namespace

int main() {
  const Gate gate = random_gate();
  const Vector<Index> every_row = Vector<Index>::LinSpaced(90, 1, 90);
  for (const Problem& problem : {Problem(awkward_columns(90), {0, 0, 0}, 3000, false),
                                 Problem(awkward_columns(90), {2, 3, 0}, 50, false),
                                 Problem(awkward_columns(90), {7, 30, 13}, 200, true)}) {
    forecasts_are_sound(gate, problem, every_row);
    training_inputs_are_finite(problem);
  }
  // The rows that are read move on between these origins.
  forecasts_are_sound(gate, Problem(awkward_columns(3100), {24, 168, 0}, 700, false),
                      Vector<Index>::LinSpaced(4, 3040, 3100));
  series_without_values_are_left(gate);
  whitening_removes_a_season();
}
