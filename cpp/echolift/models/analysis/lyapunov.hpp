// Lyapunov exponents of any Dynamics, from twin orbits that are kept close to a reference orbit.
#pragma once

#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "echolift/core/hash.hpp"
#include "echolift/core/progress.hpp"
#include "echolift/models/temporal/seams.hpp"
#include "echolift/models/temporal/sinks.hpp"

namespace echolift {

/// A closed loop. `route` has, for each input of the dynamics, a column of the given inputs or
/// -1 - an output's column.
template <class T>
struct ClosedLoop {
  LinearReadout<T> readout;
  ConstVectorView<Index> route;
};

/// Where the orbits are. A point is a state followed by the outputs that are fed back.
template <class T>
struct Twins {
  VectorView<T> point;            // of the reference orbit
  MatrixView<double> directions;  // one a twin, orthonormal; zeros ask for random ones
  VectorView<double> sizes;       // the largest norms so far of the state and of the outputs
  VectorView<double> log_growth;  // of each direction, summed over the steps
};

/// Benettin's method. Differences stand in for the Jacobian, so an expansion need not supply one.
template <class T>
class TwinOrbits {
 public:
  TwinOrbits(const Dynamics<T>& dynamics, std::optional<ClosedLoop<T>> loop, Twins<T> twins)
      : dynamics_(dynamics),
        loop_(std::move(loop)),
        twins_(twins),
        n_state_(dynamics.state_size),
        n_fed_(loop_ ? loop_->readout.n_outputs() : 0),
        k_(twins.directions.rows()),
        cursor_(dynamics.cursor(dynamics.has_lanes && double(k_ + 1) > dynamics.wide_cost)),
        points_(k_ + 1, n_state_ + n_fed_),
        offsets_(k_),
        inputs_(dynamics.n_inputs * cursor_->lanes),
        outputs_(n_fed_ * cursor_->lanes) {
    const Index n = points_.cols();
    require(twins.point.size() == n && twins.directions.cols() == n && k_ >= 1 && k_ <= n &&
                twins.log_growth.size() == k_ && twins.sizes.size() == 2,
            "the twin orbits have a wrong shape");
    require(!loop_ || (loop_->readout.is_consistent() && loop_->readout.layout.suits(dynamics) &&
                       loop_->route.size() == dynamics.n_inputs),
            "the closed loop does not suit the dynamics");
    for (Index i = 0; i < k_; ++i) {
      if (twins_.directions.row(i).isZero(0)) redraw(i);
    }
  }

  /// Takes a step for each row. Returns the steps taken, which are fewer if an orbit overflows.
  Index run(ConstMatrixView<T> inputs, Progress& progress) {
    require(loop_ ? (loop_->route.array() >= -n_fed_ && loop_->route.array() < inputs.cols()).all()
                  : inputs.cols() == dynamics_.n_inputs,
            "a wrong number of inputs");
    [[maybe_unused]] const simd::FlushSubnormals flush;
    const Index between_reports = Progress::interval((k_ + 1) * (dynamics_.work + points_.size()));
    for (Index row = 0; row < inputs.rows(); ++row) {
      spread();
      for (Index first = 0; first <= k_; first += cursor_->lanes) step(first, row_of(inputs, row));
      if (!measure(progress)) return row;
      if ((row + 1) % between_reports == 0) progress.advance(between_reports);
    }
    return inputs.rows();
  }

 private:
  /// Places each twin along its direction, at the distance that balances rounding and curvature.
  /// The outputs have units of their own, so neither part may move too far for its size.
  void spread() {
    const double reach = 8 * std::sqrt(double(std::numeric_limits<T>::epsilon()) / 2);
    const auto point = twins_.point.transpose().template cast<double>();
    auto& sizes = twins_.sizes;
    sizes[0] = std::max(sizes[0], point.head(n_state_).norm());
    sizes[1] = std::max(sizes[1], point.tail(n_fed_).norm());
    points_.row(0) = twins_.point.transpose();
    for (Index i = 0; i < k_; ++i) {
      const auto direction = twins_.directions.row(i);
      offsets_[i] = reach / std::max(direction.head(n_state_).norm() / sizes[0],
                                     direction.tail(n_fed_).norm() / sizes[1]);
      points_.row(i + 1) = (point + offsets_[i] * direction).template cast<T>();
    }
  }

  /// Advances as many points from `first` on as the cursor has lanes.
  void step(Index first, const T* given) {
    const int lanes = cursor_->lanes, used = int(std::min<Index>(lanes, k_ + 1 - first));
    for (int lane = 0; lane < used; ++lane) {
      const T* point = row_of(points_, first + lane);
      cursor_->load(lane, point);
      for (Index j = 0; j < dynamics_.n_inputs; ++j) {
        const Index from = loop_ ? loop_->route[j] : j;
        inputs_[j * lanes + lane] = from >= 0 ? given[from] : point[n_state_ - 1 - from];
      }
      dynamics_.rescale(inputs_.data() + lane, lanes);
    }
    const T* features = cursor_->step(inputs_.data());
    if (loop_) loop_->readout.apply(lanes, features, inputs_.data(), outputs_.data());
    for (int lane = 0; lane < used; ++lane) {
      T* point = row_of(points_, first + lane);
      cursor_->save(lane, point);
      for (Index m = 0; m < n_fed_; ++m) point[n_state_ + m] = outputs_[m * lanes + lane];
    }
  }

  /// Turns the twins' new offsets into orthonormal directions, and records how they grew.
  bool measure(Progress& progress) {
    twins_.point = points_.row(0).transpose();
    for (Index i = 0; i < k_; ++i) {
      twins_.directions.row(i) =
          (points_.row(i + 1) - points_.row(0)).template cast<double>() * (1 / offsets_[i]);
      const double growth = orthonormalize(i);
      if (!std::isfinite(growth)) return false;
      twins_.log_growth[i] += std::log(growth);
      if (growth == 0) redraw(i);
      if (i % 64 == 63) progress.advance(0);
    }
    return true;
  }

  /// Removes from direction `i` its parts along the earlier ones, and returns the length left.
  double orthonormalize(Index i) {
    auto direction = twins_.directions.row(i);
    double length = direction.norm();
    // A pass that removes most of the vector leaves rounding that is not orthogonal.
    for (int pass = 0; i > 0 && pass < 2; ++pass) {
      for (Index j = 0; j < i; ++j) {
        direction -= twins_.directions.row(j).dot(direction) * twins_.directions.row(j);
      }
      const double before = std::exchange(length, direction.norm());
      if (length > 1e-4 * before) break;
    }
    if (length > 0) direction *= 1 / length;
    return length;
  }

  void redraw(Index i) {
    do {
      const std::uint64_t key = mix(0, draws_++);
      for (Index j = 0; j < points_.cols(); ++j) twins_.directions(i, j) = signed_uniform(key, j);
    } while (orthonormalize(i) == 0);
  }

  const Dynamics<T>& dynamics_;
  std::optional<ClosedLoop<T>> loop_;
  Twins<T> twins_;
  Index n_state_, n_fed_, k_;
  std::unique_ptr<Cursor<T>> cursor_;
  Matrix<T> points_;  // the reference, then the twins
  Vector<double> offsets_;
  Buffer<T> inputs_, outputs_;
  std::uint64_t draws_ = 0;
};

}  // namespace echolift
