// Windows of every short length, with gaps and disturbances, stay within their buffers.
#include <cmath>
#include <vector>

#include "check.hpp"
#include "echolift/core/hash.hpp"
#include "echolift/models/forecasting/windows.hpp"

using namespace echolift;

int main() {
  constexpr Index kRows = 140;
  const Vector<Index> begins = Vector<Index>::Zero(kRows + 1);
  const Vector<Index> ends = Vector<Index>::LinSpaced(kRows + 1, 0, kRows);
  const Vector<Index> steps = Vector<Index>::LinSpaced(4, 1, 4);
  Matrix<double> inputs(kRows + 1, WindowTask::kInputs), frames(kRows + 1, Frame::kSize);
  Matrix<double> seasons(kRows + 1, 4), lags(kRows + 1, 9);
  Progress progress;
  const auto describe = [&](const Vector<double>& y, const std::vector<Index>& periods, bool logs) {
    const Vector<bool> flags = Vector<bool>::Constant(kRows + 1, logs);
    describe_windows(
        {const_view(y), const_view(begins), const_view(ends), 100, periods, const_view(flags),
         const_view(steps), view(inputs), view(frames), view(seasons), view(lags)},
        progress);
  };

  Vector<double> y(kRows);
  for (int kind = 0; kind < 12; ++kind) {
    for (Index t = 0; t < kRows; ++t) {
      const double draw = signed_uniform(kind, t), other = signed_uniform(kind + 99, t);
      y[t] = kind % 3 == 0 ? std::max(0.0, draw - 0.5)
                           : 10 + draw + 50 * (t > 70) + 1e4 * (other > 0.95);
      if (kind % 2 && other < -0.3) y[t] = kMissing;
    }
    describe(y, {2 + kind, 30}, kind % 4 < 2);
    CHECK(inputs.allFinite() && seasons.allFinite() && lags.allFinite());
    Vector<double> expected = y;
    find_outliers(const_view(y), const_view(begins), const_view(begins), const_view(ends),
                  const_view(ends), {7}, {expected.data(), kRows}, progress);
    CHECK((expected.array().isNaN() == y.array().isNaN()).all());
  }

  for (Index t = 0; t < kRows; ++t) y[t] = double(t % 4) - 1.5;
  describe(y, {4}, false);
  for (Index step = 0; step < 4; ++step) CHECK(std::abs(seasons(kRows, step) - y[step]) < 1e-9);
  CHECK(refuses([&] { describe(y, {4, 4}, false); }));
}
