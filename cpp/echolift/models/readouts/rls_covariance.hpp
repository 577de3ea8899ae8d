// The matrix P of recursive least squares, and what keeps it bounded and positive definite.
//
//     P = scale (off-diagonal tiles + diagonal - U U')
//
// A sample appends a column to U and divides `scale` by the forgetting factor, so it reads the
// triangle once and writes none of it. When U is full, one matrix product folds it into the tiles.
// That moment depends on the samples alone, never on how they were cut into calls.
#pragma once

#include <array>
#include <cmath>
#include <limits>

#include "echolift/core/threads.hpp"
#include "echolift/kernels/tiled_symmetric.hpp"

namespace echolift {

class RlsCovariance {
 public:
  static constexpr Index kMaxPending = 32;
  /// The entries of `counters`: the columns of U, `scale`, and the next coordinate to be limited.
  enum Counter { kPending, kScale, kSweep, kCounters };

  /// With p panels of eight features, `tiles` is p (p + 1) / 2 x 64 and `pending` is p x 8 c, for
  /// a capacity c of 8, 16, 24 or 32. Products of several vectors at once need `batched`.
  RlsCovariance(MatrixView<double> tiles, VectorView<double> diagonal, MatrixView<double> pending,
                double* counters, bool batched)
      : n_(diagonal.size()),
        panels_(ceil_div(n_, tiled::kSide)),
        padded_(panels_ * tiled::kSide),
        capacity_(pending.cols() / tiled::kSide),
        parts_(n_ < 384 ? 1 : std::min<Index>(2 * ceil_div(n_ * n_, 1 << 20), 16)),
        tiles_(tiles.data()),
        pending_(pending.data()),
        diagonal_(diagonal),
        counters_(counters),
        product_(parts_ * padded_) {
    require(tiles.rows() == tiled::tile_count(panels_) && tiles.cols() == tiled::kTile,
            "the tiles of P do not match the number of features");
    require(pending.rows() == panels_ && pending.cols() % tiled::kTile == 0 && capacity_ > 0 &&
                capacity_ <= kMaxPending,
            "the pending updates of P do not match the number of features");
    require(counters[kPending] >= 0 && counters[kPending] <= double(capacity_ - 1) &&
                counters[kScale] >= 1 && counters[kScale] < kMaxScale && counters[kSweep] >= 0 &&
                counters[kSweep] < double(n_),
            "the counters of RLS are damaged");
    if (batched && n_ >= kLeastBatchedSize) {
      lanes_in_.resize(round_up(capacity_, tiled::kLanes) * padded_);
      lanes_out_.resize(lanes_in_.size());
    }
  }

  /// The length of the vectors that this class takes. They end in zeros.
  Index padded() const { return padded_; }

  /// The samples up to and including the one after which the tiles change.
  Index room(double forgetting) const {
    Index count = 1;
    for (double scale = counters_[kScale] / forgetting;
         scale < kMaxScale && count < capacity_ - factor().columns; scale /= forgetting) {
      ++count;
    }
    return count;
  }

  /// Whether `count` vectors are multiplied faster together than one by one.
  bool pays_to_batch(Index count) const {
    return !lanes_in_.empty() && count >= std::max(2, tiled::kLanes / 2);
  }

  void set_lane(Index lane, const double* x) {
    double* to = lanes_in_.data() + lane_offset(lane);
    for (Index j = 0; j < padded_; ++j) to[j * tiled::kLanes] = x[j];
  }

  void multiply_lanes(Index count) {
    parallel_ranges(panels_, threads_for(double(n_ * n_ * count) / 4), [&](Index from, Index to) {
      [[maybe_unused]] const simd::FlushSubnormals flush;
      for (Index panel = from; panel < to; ++panel) {
        for (Index lane = 0; lane < count; lane += tiled::kLanes) {
          tiled::multiply_lanes(tiles_, panels_, panel, lanes_in_.data() + lane_offset(lane),
                                lanes_out_.data() + lane_offset(lane));
        }
      }
    });
  }

  /// The update for one sample, worked out but not yet made.
  struct Gain {
    ConstVectorView<double> direction;  // the weights move by error * direction / variance
    double variance;
    double loading;
  };

  /// For the row `x` with a positive `weight`. If `lane` is not negative, x was multiplied there.
  Gain gain(const double* x, double weight, double forgetting, Index lane) {
    if (lane < 0) {
      multiply(x);
    } else {
      const double* from = lanes_out_.data() + lane_offset(lane);
      for (Index j = 0; j < padded_; ++j) product_[j] = from[j * tiled::kLanes];
    }
    const ConstVectorView<double> row(x, n_);
    VectorView<double> direction(product_.data(), n_);
    direction += diagonal_.cwiseProduct(row);
    tiled::project(factor(), x, amounts_.data());
    tiled::subtract_columns(factor(), amounts_.data(), product_.data());

    // x' P x is a sum of terms of about this size, and is known no better than their rounding.
    const double size = diagonal_.cwiseProduct(row).dot(row);
    double spread = direction.dot(row), loading = 0;
    if (spread < kResolution * size && size > 0) {
      // P is about to stop being positive definite along x. A larger diagonal restores it.
      loading = 2 * (kResolution - spread / size);
      direction += loading * diagonal_.cwiseProduct(row);
      spread += loading * size;
    }
    // For the same reason no sample may shrink P by more than the arithmetic can resolve.
    const double noise =
        std::max(forgetting / (weight * counters_[kScale]), kResolution * std::max(size, spread));
    return {{product_.data(), n_}, spread + noise, loading};
  }

  /// Makes the update that `gain` has just returned.
  void apply(const Gain& gain) {
    if (gain.loading > 0) diagonal_ *= 1 + gain.loading;
    append(1 / std::sqrt(gain.variance));
  }

  /// Ends a sample. Forgetting may raise the diagonal of P only so far above `ceiling`, and
  /// holding it there shrinks those of the weights, `coef`, that the data no longer determine.
  void forget(double forgetting, double ceiling, MatrixView<double> coef) {
    const double scale = counters_[kScale] /= forgetting;
    if (scale < kMaxScale && factor().columns < capacity_) return;
    fold();
    if (scale == 1) return;
    // A sweep over all coordinates ends before P has grown tenfold. Where that would take more than
    // one coordinate per sample, and so dominate the cost, P may grow up to 10,000-fold.
    const double growth =
        std::clamp(-double(n_) * std::log(forgetting), std::log(1e1), std::log(1e4));
    const double end = counters_[kSweep] + double(n_) * std::min(1.0, std::log(scale) / growth);
    for (Index j = Index(counters_[kSweep]); j < Index(end); ++j) limit(j % n_, ceiling, coef);
    counters_[kSweep] = std::fmod(end, double(n_));
    if (factor().columns > 0) fold();
  }

 private:
  static constexpr double kResolution = 16 * std::numeric_limits<double>::epsilon();
  // U cancels more of the tiles as the scale grows, which costs digits.
  static constexpr double kMaxScale = 4;
  static constexpr Index kLeastBatchedSize = 128;

  tiled::Factor factor() const {
    return {pending_, panels_, capacity_, Index(counters_[kPending])};
  }

  Index lane_offset(Index lane) const {
    return lane / tiled::kLanes * tiled::kLanes * padded_ + lane % tiled::kLanes;
  }

  /// Runs body(part, first panel, end panel) on equal areas of the triangle. The parts depend on
  /// the size alone, so the number of threads cannot change a sum.
  template <class Body>
  void for_each_part(Body&& body) const {
    const auto edge = [&](Index part) {
      return Index(std::lround(double(panels_) * std::sqrt(double(part) / double(parts_))));
    };
    if (parts_ == 1) return body(0, 0, panels_);
    parallel_for(parts_, [&](Index part) {
      [[maybe_unused]] const simd::FlushSubnormals flush;
      body(part, edge(part), edge(part + 1));
    });
  }

  void multiply(const double* x) {
    // Going back and forth starts each pass on the tiles that the last one left in the cache.
    const bool backwards = factor().columns % 2 == 0;
    for_each_part([&](Index part, Index from, Index to) {
      double* sum = product_.data() + part * padded_;
      std::fill_n(sum, padded_, 0.0);
      for (Index i = from; i < to; ++i) {
        tiled::multiply_panel(tiles_, backwards ? from + to - 1 - i : i, x, sum);
      }
    });
    const MatrixView<double> sums(product_.data(), parts_, padded_);
    VectorView<double> total(product_.data(), padded_);
    for (Index part = 1; part < parts_; ++part) total += sums.row(part);
  }

  void append(double multiple) {
    const tiled::Factor u = factor();
    for (Index panel = 0; panel < panels_; ++panel) {
      for (int r = 0; r < tiled::kSide; r += tiled::kWidth) {
        const auto values = simd::load(product_.data() + panel * tiled::kSide + r);
        simd::store(u.at(panel, u.columns) + r, simd::pmul(values, simd::broadcast(multiple)));
      }
    }
    counters_[kPending] += 1;
  }

  /// Against wind-up: if P[j, j] is above `ceiling`, gives weight j back just enough of its
  /// forgotten penalty. Well-excited directions go on forgetting, which a cap on the trace would
  /// prevent. The weights must move too: as the solution of a ridge problem they stay bounded,
  /// whereas changing P alone makes them diverge when there are more features than rows in memory.
  void limit(Index j, double ceiling, MatrixView<double> coef) {
    if (diagonal_[j] <= ceiling) return;
    const tiled::Factor u = factor();
    double entry = diagonal_[j];
    for (Index k = 0; k < u.columns; ++k) {
      amounts_[k] = u.at(j / tiled::kSide, k)[j % tiled::kSide];
      entry -= amounts_[k] * amounts_[k];
    }
    const double target = std::max(ceiling, kResolution * diagonal_[j]);
    if (entry <= target) return;
    tiled::copy_column(tiles_, panels_, j, product_.data());
    product_[j] = diagonal_[j];
    tiled::subtract_columns(u, amounts_.data(), product_.data());
    const double multiple = std::sqrt(entry - target) / entry;
    const ConstVectorView<double> column(product_.data(), n_);
    for (Index k = 0; k < coef.rows(); ++k) {
      const double step = coef(k, j) * multiple * multiple;
      coef.row(k) -= step * column.transpose();
    }
    append(multiple);
    if (u.columns + 1 == capacity_) fold();
  }

  void fold() {
    const tiled::Factor u = factor();
    const double scale = counters_[kScale];
    for_each_part([&](Index, Index from, Index to) {
      for (Index panel = from; panel < to; ++panel) {
        double* corner = tiles_ + tiled::tile_at(panel, panel);
        const Index first = panel * tiled::kSide, rows = std::min<Index>(tiled::kSide, n_ - first);
        for (Index r = 0; r < rows; ++r) corner[r * (tiled::kSide + 1)] = diagonal_[first + r];
        tiled::downdate_panel(tiles_, panel, u, scale);
        for (Index r = 0; r < rows; ++r) {
          product_[first + r] = std::exchange(corner[r * (tiled::kSide + 1)], 0.0);
        }
      }
    });
    const ConstVectorView<double> folded(product_.data(), n_);
    if ((folded.array() > 0).all() && std::isfinite(folded.sum())) {
      diagonal_ = folded;
    } else {
      // The last resort: the old variances without their correlations are positive definite.
      std::fill_n(tiles_, tiled::tile_count(panels_) * tiled::kTile, 0.0);
    }
    counters_[kPending] = 0;
    counters_[kScale] = 1;
  }

  Index n_, panels_, padded_, capacity_, parts_;
  double *tiles_, *pending_;
  VectorView<double> diagonal_;
  double* counters_;
  Buffer<double> product_, lanes_in_, lanes_out_;
  std::array<double, kMaxPending> amounts_;
};

}  // namespace echolift
