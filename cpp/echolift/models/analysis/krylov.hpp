// Arnoldi's method on a power of a linear map, which is given as dynamics without inputs.
#pragma once

#include <cmath>

#include "echolift/core/progress.hpp"
#include "echolift/core/simd.hpp"
#include "echolift/models/temporal/dynamics.hpp"

namespace echolift {

class MatrixPowers {
 public:
  MatrixPowers(const Dynamics<double>& map, Progress& progress)
      : cursor_(map.cursor(false)), size_(map.state_size), progress_(progress) {
    require(map.n_inputs == 0, "powers need dynamics without inputs");
  }

  /// Applies the map `steps` times to a unit vector, which stays one, and returns the logarithm of
  /// its growth. That is not finite if the vector vanished.
  double apply(VectorView<double> vector, Index steps) {
    constexpr Index kBetweenNorms = 8;
    require(vector.size() == size_, "the vector does not match the map");
    [[maybe_unused]] const simd::FlushSubnormals flush;
    const double no_inputs = 0;  // never read, but a cursor's inputs may not be null
    double growth = 0;
    for (; steps > 0; steps -= kBetweenNorms) {
      cursor_->load_lanes(vector.data(), vector);
      for (Index i = std::min(steps, kBetweenNorms); i > 0; --i) cursor_->step(&no_inputs);
      cursor_->save_lanes(vector.data(), vector);
      const double norm = vector.norm();
      vector *= 1 / norm;
      growth += std::log(norm);
      progress_.advance(1);
    }
    return growth;
  }

  /// Adds rows to the first `done` + 1 of the orthonormal `basis`, for the map's `power` divided by
  /// exp(`log_scale`), and a row to `projected` for each. It stops at `until` steps, or where the
  /// basis spans an invariant space, and returns the steps done.
  Index arnoldi(Index power, double log_scale, MatrixView<double> basis,
                MatrixView<double> projected, Index done, Index until) {
    require(basis.cols() == size_ && done >= 0 && until < basis.rows() &&
                until <= projected.rows() && until < projected.cols(),
            "the basis has no room for these steps");
    while (done < until) {
      VectorView<double> next(row_of(basis, done + 1), size_);
      next = basis.row(done);
      const double growth = std::exp(apply(next, power) - log_scale);
      // Rounding leaves a second round of Gram-Schmidt something to remove.
      for (Index i = 0; i < 2 * (done + 1); ++i) {
        const ConstVectorView<double> known(row_of(basis, i % (done + 1)), size_);
        const double overlap = known.dot(next);
        next -= overlap * known;
        projected(done, i % (done + 1)) += growth * overlap;
      }
      const double rest = next.norm();
      projected(done, done + 1) = growth * rest;
      ++done;
      if (!(rest > 1e-11)) break;
      next *= 1 / rest;
    }
    return done;
  }

 private:
  std::unique_ptr<Cursor<double>> cursor_;
  Index size_;
  Progress& progress_;
};

}  // namespace echolift
