// A reservoir's random matrices, and the scale that gives W its spectral radius. Each seed must
// keep its matrices, so the order of the draws may not change.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "echolift/core/random.hpp"
#include "echolift/models/analysis/radius.hpp"

namespace echolift {

/// Fills an array with weights. An empty one stands for the uniform law on (-1, 1).
using WeightLaw = std::function<void(Random&, VectorView<double>)>;

inline void draw_weights(Random& random, const WeightLaw& law, VectorView<double> weights,
                         Progress& progress) {
  constexpr Index kBetweenReports = 1 << 20;
  for (Index done = 0; done < weights.size(); done += kBetweenReports, progress.advance(1)) {
    VectorView<double> part(weights.data() + done,
                            std::min(kBetweenReports, weights.size() - done));
    if (law) {
      law(random, part);
    } else {
      for (double& weight : part) weight = random.signed_uniform();
    }
  }
}

/// Returns a row of `n` weights for each of the `scales`. In each, `reached` are not zero.
inline Matrix<double> draw_rows(const SeedWords& seed, const WeightLaw& law, Index n,
                                const std::vector<double>& scales, Index reached,
                                Progress& progress) {
  require(0 <= reached && reached <= n && n < kMostUnits, "the number of units is out of range");
  Random random(seed);
  Matrix<double> rows(size_of(scales), n);
  draw_weights(random, law, {rows.data(), rows.size()}, progress);
  Vector<double> kept(n);
  for (Index j = 0; j < rows.rows(); ++j, progress.advance(1)) {
    kept.setZero().head(reached).setOnes();
    if (reached < n) random.shuffle(kept.data(), n);
    rows.row(j) = (rows.row(j) * scales[j]).cwiseProduct(kept.transpose());
  }
  return rows;
}

/// Returns `rows` rows of `count` distinct units among `n`, each in a random order.
inline Matrix<Index> draw_sources(Random& random, Index n, Index rows, Index count,
                                  Progress& progress) {
  Matrix<Index> table(rows, count);
  if (count > n / 8) {
    std::vector<Index> all(n);
    for (Index i = 0; i < rows; ++i, progress.advance(1)) {
      std::iota(all.begin(), all.end(), 0);
      random.shuffle(all.data(), n);
      std::copy_n(all.data(), count, row_of(table, i));
    }
    return table;
  }
  // Adding 0, 1, 2... to sorted draws makes them distinct; a rotation evens out the ends.
  for (Index k = 0; k < table.size(); ++k) table.data()[k] = random.below(n - count + 1);
  for (Index i = 0; i < rows; ++i, progress.advance(1)) {
    Index* row = row_of(table, i);
    std::sort(row, row + count);
    const Index turn = random.below(n);
    for (Index k = 0; k < count; ++k) {
      row[k] += k + turn;
      if (row[k] >= n) row[k] -= n;
    }
  }
  for (Index i = 0; i < rows; ++i) random.shuffle(row_of(table, i), count);
  return table;
}

/// Compressed sparse rows, sorted by column.
struct DrawnLinks {
  Vector<Index> starts, columns;
  Vector<double> values;
};

/// Shares out `total` sources evenly among bundles of adjacent units. A bundle's first unit reads
/// its sources, the second reads the units after those, and so on. Each link has its own weight.
inline DrawnLinks draw_links(const SeedWords& seed, const WeightLaw& law, Index n, Index bundle,
                             Index total, Progress& progress) {
  require(0 < n && n < kMostUnits && bundle > 0, "the number of units is out of range");
  const Index n_bundles = ceil_div(n, bundle), least = total / n_bundles;
  require(0 <= total && total <= n_bundles * n, "the number of links is out of range");
  Random random(seed);
  const std::vector<bool> one_more = random.choose(n_bundles, total % n_bundles);
  const Matrix<Index> sources =
      draw_sources(random, n, n_bundles, ceil_div(total, n_bundles), progress);

  Vector<Index> starts = Vector<Index>::Zero(n + 1);
  for (Index i = 0; i < n; ++i) starts[i + 1] = starts[i] + least + one_more[i / bundle];
  Vector<Index> columns(starts[n]);
  Vector<double> values(starts[n]);
  draw_weights(random, law, {values.data(), values.size()}, progress);
  std::vector<std::pair<Index, double>> row;
  for (Index i = 0; i < n; ++i, progress.advance(1)) {
    const Index first = starts[i], *own = row_of(sources, i / bundle), shift = i % bundle;
    row.resize(starts[i + 1] - first);
    for (Index k = 0; k < size_of(row); ++k) {
      row[k] = {own[k] + shift - (own[k] + shift < n ? 0 : n), values[first + k]};
    }
    std::sort(row.begin(), row.end());
    for (Index k = 0; k < size_of(row); ++k)
      std::tie(columns[first + k], values[first + k]) = row[k];
  }
  return {std::move(starts), std::move(columns), std::move(values)};
}

/// The radius by which weights are scaled: that of W, the same rounded to single precision, so that
/// it is equal on every CPU, or that of |W|.
enum class RadiusMeasure { exact, rounded, absolute };

/// Writes the values that give the `drawn` weights the radius `target`, and returns the radius that
/// they had. If that is 0, the values are not finite.
template <class T>
Radius scale_to_radius(const SparseRows<double>& drawn, double target, RadiusMeasure measure,
                       VectorView<T> scaled, const Lapack& lapack, Progress& progress) {
  require(scaled.size() == drawn.values.size(), "each link needs a place for its weight");
  const bool absolute = measure == RadiusMeasure::absolute;
  const Vector<double> sizes = drawn.values.head(absolute ? scaled.size() : 0).cwiseAbs();
  Radius found = spectral_radius(
      {drawn.starts, drawn.columns, absolute ? const_view(sizes) : drawn.values}, lapack, progress);
  if (measure == RadiusMeasure::rounded) found.value = float(found.value);
  scaled = (drawn.values * (target / found.value)).cast<T>();
  return found;
}

}  // namespace echolift
