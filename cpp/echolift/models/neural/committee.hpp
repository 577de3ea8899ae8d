// Training of perceptrons, committee machines and parity machines, and the student-teacher loop.
#pragma once

#include <limits>

#include "echolift/core/progress.hpp"
#include "echolift/kernels/committee.hpp"
#include "echolift/kernels/shuffler.hpp"

namespace echolift::neural {

struct MachineSettings {
  Vote vote = Vote::majority;
  double rate = 1;
  bool fit_intercept = true, shuffle = true;
  std::uint64_t seed = 0;
  Index first_epoch = 0, max_epochs = 1;
  bool keep_best = true;  ///< ends with the weights of the best epoch, not the last
  double tol = 0;         ///< soft machines stop after ten epochs that gain less than this
};

struct MachineResult {
  std::vector<double> losses;  ///< after each epoch: the share of mistakes, or the quadratic cost
  bool converged = false, diverged = false;
};

/// `weights` has a row for each unit, with its bias last.
template <class Weights>
class Machine {
 public:
  Machine(Vote vote, Weights weights, Index n_features)
      : vote_(vote), weights_(weights), fields_(weights.rows()), moves_(weights.rows()) {
    require(weights.rows() > 0 && weights.cols() == n_features + 1,
            "weights do not fit the inputs");
  }

  double score(const double* x) {
    const Index d = weights_.cols() - 1;
    for (Index i = 0; i < weights_.rows(); ++i) {
      fields_[i] = weights_.row(i).head(d).dot(ConstVectorView<double>(x, d)) + weights_(i, d);
    }
    if (!fields_.allFinite()) return std::numeric_limits<double>::quiet_NaN();
    return vote_score(vote_, fields_.data(), fields_.size(), moves_.data());
  }

  void learn(const double* x, double target, double rate, bool fit_intercept) {
    const Index d = weights_.cols() - 1;
    vote_corrections(vote_, fields_.data(), fields_.size(), score(x), target, moves_.data());
    for (Index i = 0; i < weights_.rows(); ++i) {
      if (moves_[i] == 0) continue;
      weights_.row(i).head(d) += rate * moves_[i] * ConstVectorView<double>(x, d).transpose();
      if (fit_intercept) weights_(i, d) += rate * moves_[i];
    }
  }

 private:
  Vote vote_;
  Weights weights_;
  Vector<double> fields_, moves_;
};

/// Writes NaN for a row whose fields overflow.
inline void machine_scores(Vote vote, ConstMatrixView<double> weights,
                           ConstMatrixView<double> inputs, VectorView<double> scores,
                           Progress& progress) {
  require(scores.size() == inputs.rows(), "there must be one score per row");
  Machine machine(vote, weights, inputs.cols());
  for (Index i = 0; i < inputs.rows(); ++i) {
    scores[i] = machine.score(row_of(inputs, i));
    if (i % 64 == 63) progress.advance(64);
  }
}

/// Learns targets of +1 and -1. After divergence the weights are those of an earlier epoch.
inline MachineResult train_machine(const MachineSettings& s, MatrixView<double> weights,
                                   ConstMatrixView<double> inputs, ConstVectorView<double> targets,
                                   Progress& progress) {
  const Index n = inputs.rows();
  require(n > 0 && targets.size() == n, "there must be one target per row");
  const bool soft = s.vote == Vote::soft;
  Machine machine(s.vote, weights, inputs.cols());
  MachineResult result;
  std::vector<Index> order(n);
  Matrix<double> kept = weights;
  double best = std::numeric_limits<double>::infinity();
  for (Index epoch = 0, stalled = 0; epoch < s.max_epochs && !result.converged; ++epoch) {
    Shuffler(s.seed, s.first_epoch + epoch).order(order.data(), n, s.shuffle);
    for (Index i = 0; i < n; ++i) {
      machine.learn(row_of(inputs, order[i]), targets[order[i]], s.rate, s.fit_intercept);
      if (i % 64 == 0) progress.advance(std::min<Index>(64, n - i));
    }
    double loss = 0;
    for (Index i = 0; i < n; ++i) {
      const double score = machine.score(row_of(inputs, i)), error = score - targets[i];
      loss += soft || std::isnan(score) ? error * error / 2 : (score >= 0) != (targets[i] > 0);
      if (i % 64 == 0) progress.advance(0);
    }
    if ((result.diverged = std::isnan(loss))) break;
    result.losses.push_back(loss /= double(n));
    if (loss < best || !s.keep_best) kept = weights;
    stalled = loss < best - s.tol ? 0 : stalled + 1;
    best = std::min(best, loss);
    result.converged = soft ? stalled > 10 : loss == 0;
  }
  weights = kept;
  return result;
}

/// Takes one `student_step` for each row of `draws`.
inline void train_students(MatrixView<double> along, MatrixView<double> rest,
                           ConstMatrixView<double> draws, double rate, Progress& progress) {
  const Index k = along.rows(), m = along.cols();
  require(rest.rows() == k && rest.cols() == k && draws.cols() == m + k + 1,
          "overlaps and draws do not fit");
  Buffer<double> work(k * (k + 2));
  const Index interval = Progress::interval(k * (k * k + m));
  for (Index t = 0; t < draws.rows(); ++t) {
    student_step(along.data(), rest.data(), k, m, row_of(draws, t), rate, work.data());
    if ((t + 1) % interval == 0) progress.advance(interval);
  }
}

}  // namespace echolift::neural
