// The k-means++ start.
#pragma once

#include <limits>

#include "echolift/core/progress.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/models/prototypes/panels.hpp"

namespace echolift {

/// Greedy k-means++: each centre is the best of a few points, drawn with odds of weight times
/// squared distance to the centres so far.
class KMeansPlusPlus {
  static constexpr int kLanes = Panels::kLanes, kGroup = 4, kStep = simd::kWidth<double>;
  static constexpr auto kDistance = pairwise::Term::squared_difference;

 public:
  KMeansPlusPlus(ConstMatrixView<double> points, ConstVectorView<double> weights)
      : points_(points), panels_(points), weights_(panels_.padded()), nearest_(panels_.padded()) {
    require(weights.size() == points.rows(), "one weight is needed a point");
    std::copy_n(weights.data(), weights.size(), weights_.data());
  }

  /// Fills `chosen` after its first index. Row c of `uniforms`, in [0, 1), draws the candidates for
  /// centre c.
  void choose(ConstMatrixView<double> uniforms, VectorView<Index> chosen, Progress& progress) {
    const Index trials = uniforms.cols(), dims = panels_.dims();
    require(trials > 0 && uniforms.rows() == chosen.size(), "one row of draws is needed a centre");
    require(chosen.size() > 0 && chosen[0] >= 0 && chosen[0] < points_.rows(), "bad first centre");
    std::fill(nearest_.begin(), nearest_.end(), std::numeric_limits<double>::max());
    Matrix<double> candidates = points_.row(chosen[0]).replicate(round_up(trials, kGroup), 1);
    Matrix<double> potentials(candidates.rows(), panels_.count());
    std::vector<Index> drawn(trials, chosen[0]);
    latest_ = row_of(points_, chosen[0]);
    const int threads = threads_for(double(points_.size()) * trials);

    for (Index c = 0;; ++c) {
      parallel_ranges(panels_.count(), threads, [&](Index begin, Index end) {
        for (Index p = begin; p < end; ++p) try_candidates(p, candidates, potentials);
      });
      Index best = 0;
      const double total = potentials.topRows(trials).rowwise().sum().minCoeff(&best);
      chosen[c] = drawn[best];
      latest_ = row_of(points_, chosen[c]);
      progress.advance(1);
      if (c + 1 == chosen.size()) return;
      for (Index t = 0; t < trials; ++t) {
        drawn[t] = draw(row_of(potentials, best), uniforms(c + 1, t) * total);
        std::copy_n(row_of(points_, drawn[t]), dims, row_of(candidates, t));
      }
    }
  }

 private:
  // The latest centre reaches a panel when the panel is next read, which saves a pass.
  void catch_up(Index p) {
    pairwise::Tile<double, 1> tile;
    tile.add<kDistance>(panels_.panel(p), latest_, 0, panels_.dims());
    tile.each([&](int, int packet, auto& distance) {
      double* nearest = &nearest_[p * kLanes + packet * kStep];
      simd::store(nearest, simd::pmin(simd::load(nearest), distance));
    });
  }

  void try_candidates(Index p, const Matrix<double>& candidates, Matrix<double>& potentials) {
    using namespace simd;
    catch_up(p);
    for (Index t = 0; t < candidates.rows(); t += kGroup) {
      pairwise::Tile<double, kGroup> tile;
      tile.add<kDistance>(panels_.panel(p), row_of(candidates, t), panels_.dims(), panels_.dims());
      Packet<double> sums[kGroup] = {};
      tile.each([&](int r, int packet, auto& distance) {
        const Index at = p * kLanes + packet * kStep;
        sums[r] = pmadd(pmin(load(&nearest_[at]), distance), load(&weights_[at]), sums[r]);
      });
      for (int r = 0; r < kGroup; ++r) potentials(t + r, p) = predux(sums[r]);
    }
  }

  /// The point at which the running sum of the potential passes `target`.
  Index draw(const double* potentials, double target) {
    Index p = 0;
    for (; p + 1 < panels_.count() && target >= potentials[p]; ++p) target -= potentials[p];
    catch_up(p);
    Index i = p * kLanes;
    const Index last = std::min(i + kLanes, points_.rows()) - 1;
    while (i < last && (target -= weights_[i] * nearest_[i]) >= 0) ++i;
    return i;
  }

  ConstMatrixView<double> points_;
  Panels panels_;
  Buffer<double> weights_, nearest_;
  const double* latest_ = nullptr;
};

}  // namespace echolift
