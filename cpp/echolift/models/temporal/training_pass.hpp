// One pass of a network over its training sequences, in windows of bounded memory.
#pragma once

#include <functional>
#include <optional>

#include "echolift/models/temporal/drive.hpp"
#include "echolift/models/temporal/gram_product.hpp"
#include "echolift/models/temporal/teaching.hpp"
#include "echolift/models/temporal/window.hpp"

namespace echolift {

/// Returns the rows from `begin` to `end` of sequences that lie end to end.
template <class T>
using ReadRows = std::function<Matrix<T>(Index begin, Index end)>;

/// Where training has got to.
template <class T>
struct TrainingPlace {
  Vector<T> state;
  Vector<double> target;  ///< the latest known
  Matrix<T> features;     ///< of the last row, if it lacked a target
};

/// Sequences to learn from. Inputs of the dynamics that they lack are the true earlier targets.
template <class T>
struct TrainingRows {
  std::shared_ptr<const Dynamics<T>> dynamics;
  FeatureLayout layout;
  Vector<Index> offsets;  ///< each sequence's first row, then the number of rows
  ReadRows<T> inputs;
  ReadRows<double> targets;
  std::optional<ConstVectorView<double>> weights;
  Index washout;
  TrainingPlace<T> start;      ///< of the first sequence
  Noise place;                 ///< its number and its first step, and the seed of all noise
  Vector<double> rest;         ///< what is fed back at the start of the others
  Vector<double> input_noise;  ///< the deviation for each input of the dynamics, or empty
  /// Takes targets from a row on to what the readout must give, if the output has an activation.
  std::function<Matrix<double>(Matrix<double>, Index row)> invert;
  /// Throws, for states that have overflowed at a row.
  std::function<void(Index row)> diverged;

  Index n_rows() const { return offsets[offsets.size() - 1]; }

  Index first_step(const Window& window) const {
    return window.step + (window.sequence ? 0 : place.first_step);
  }

  std::optional<ConstVectorView<double>> weights_of(Index begin, Index count) const {
    if (!weights) return std::nullopt;
    return ConstVectorView<double>(weights->data() + begin, count);
  }

  /// Whether each row of a window that begins at `begin` teaches, given its targets.
  Vector<bool> marks(const Window& window, Index begin, const Matrix<double>& values) const {
    Vector<bool> teaches(values.rows());
    StepTargets(const_view(values), const_view(window.offsets))
        .mark(first_step(window), washout, weights_of(begin, values.rows()),
              {teaches.data(), teaches.size()});
    return teaches;
  }

  /// The rows that teach, found `most` at a time.
  Index count(Index most) const {
    Index found = 0;
    for (Index begin = 0; begin < n_rows(); begin += most) {
      const Index end = std::min(begin + most, n_rows());
      found += marks(Window(const_view(offsets), begin, end), begin, targets(begin, end)).count();
    }
    return found;
  }
};

/// After each `next`, the window must be run once, by `teach`, `pick` or `add_product`.
template <class T>
class TrainingPass {
 public:
  /// Windows are equally long, with at most `most` rows. The rows must outlive the pass.
  TrainingPass(const TrainingRows<T>& rows, Index most, Progress& progress)
      : rows_(rows), dynamics_(*rows.dynamics), progress_(progress), place_(rows.start) {
    const Index n = rows.n_rows();
    require(most > 0 && n > 0 && (!rows.weights || rows.weights->size() == n) &&
                place_.state.size() == dynamics_.state_size &&
                (!rows.input_noise.size() || rows.input_noise.size() == dynamics_.n_inputs),
            "the training rows do not match each other");
    size_ = ceil_div(n, ceil_div(n, most));
    // A last row without a target has a window of its own, so that its features can be kept.
    labelled_ = n - !rows.targets(n - 1, n).allFinite();
  }

  /// Reads the next window, unless the pass is over.
  bool next() {
    if (end_ == rows_.n_rows()) return false;
    if (end_ == 0) dynamics_.complete();
    begin_ = end_;
    end_ = begin_ < labelled_ ? std::min(begin_ + size_, labelled_) : begin_ + 1;
    window_.emplace(const_view(rows_.offsets), begin_, end_);
    inputs_.resize(0, 0), targets_.resize(0, 0);  // so that two windows are never held
    inputs_ = rows_.inputs(begin_, end_), targets_ = rows_.targets(begin_, end_);
    require(inputs_.rows() == end_ - begin_, "the inputs lack rows");
    teaches_ = rows_.marks(*window_, begin_, targets_);
    feed_back();
    if (rows_.input_noise.size()) add_noise();
    if (rows_.invert) targets_ = rows_.invert(std::move(targets_), begin_);
    if (end_ > labelled_) {
      Progress uncounted;
      place_.features.resize(1, rows_.layout.width());
      run(FeatureRows<T>(rows_.layout, view(place_.features)), 1, uncounted);
    }
    return true;
  }

  Index begin() const { return begin_; }
  const TrainingPlace<T>& place() const { return place_; }
  const Matrix<double>& targets() const { return targets_; }
  const Vector<bool>& teaches() const { return teaches_; }

  /// Each row's step within its sequence.
  Vector<Index> steps() const {
    Vector<Index> found(end_ - begin_);
    for (Index s = 0, row = 0; s < window_->n_sequences(); ++s) {
      Index step = s ? 0 : rows_.first_step(*window_);
      while (row < window_->offsets[s + 1]) found[row++] = step++;
    }
    return found;
  }

  /// Hands `take` the rows that teach, whose features it writes to the start of `buffer`.
  void teach(MatrixView<T> buffer, const TakeBlock& take) {
    require(buffer.rows() >= end_ - begin_, "the buffer is too short");
    const MatrixView<T> features(buffer.data(), end_ - begin_, buffer.cols());
    if (!advance(FeatureRows<T>(rows_.layout, features), window_->n_sequences())) {
      Index row = 0;
      while (row + 1 < features.rows() && features.row(row).allFinite()) ++row;
      rows_.diverged(begin_ + row);
    }
    take_marked(const_view(teaches_), features, const_view(targets_),
                rows_.weights_of(begin_, features.rows()), take);
  }

  /// Returns the features of the `chosen` rows alone. An empty choice is of none.
  Matrix<T> pick(ConstVectorView<bool> chosen) {
    require(!chosen.size() || chosen.size() == end_ - begin_, "each row needs a mark");
    std::vector<Index> places(end_ - begin_, -1);
    Index count = 0;
    for (Index i = 0; i < chosen.size(); ++i) places[i] = chosen[i] ? count++ : -1;
    Matrix<T> features(count, rows_.layout.width());
    if (!advance(FeatureRows<T>(rows_.layout, view(features), places.data()), 1)) {
      rows_.diverged(end_ - 1);
    }
    return features;
  }

  /// Adds the window's share to a product. Lanes start from the states `known` for the whole pass.
  void add_product(const Waypoints<T>& known, GramProduct& product) {
    require(known.states.rows() == known.rows.size(), "each known row needs a state");
    const auto before = [&](Index row) {
      return std::lower_bound(known.rows.begin(), known.rows.end(), row) - known.rows.begin();
    };
    const Index first = before(begin_), count = before(end_) - first;
    const Vector<Index> rows = known.rows.segment(first, count).array() - begin_;
    Vector<double> weights = teaches_.template cast<double>();
    if (rows_.weights) weights.array() *= rows_.weights_of(begin_, weights.size())->array();
    advance(
        GramProductSink<T>(rows_.layout, const_view(targets_), const_view(weights), product), 1,
        Waypoints<T>{const_view(rows), {row_of(known.states, first), count, known.states.cols()}});
  }

 private:
  bool resumes() const { return window_->step || !window_->sequence; }

  Batch<T> batch(Matrix<T>& finals) const {
    return {const_view(inputs_),
            const_view(window_->offsets),
            {place_.state.data(), resumes(), dynamics_.state_size},
            view(finals),
            Noise{rows_.place.seed, rows_.place.first_sequence + window_->sequence,
                  rows_.first_step(*window_)}};
  }

  /// Returns the states of the window's last `n_finals` sequences.
  Matrix<T> run(const Sink<T>& sink, Index n_finals, Progress& progress,
                const std::optional<Waypoints<T>>& waypoints = {}) const {
    Matrix<T> finals(n_finals, dynamics_.state_size);
    Batch<T> own = batch(finals);
    if (waypoints) own.waypoints.emplace(*waypoints);
    drive(dynamics_, own, sink, progress);
    return finals;
  }

  /// Tells whether the states stayed finite. One that has overflowed never recovers.
  bool advance(const Sink<T>& sink, Index n_finals,
               const std::optional<Waypoints<T>>& waypoints = {}) {
    const Matrix<T> finals = run(sink, n_finals, progress_, waypoints);
    place_.state = finals.row(n_finals - 1);
    return finals.allFinite();
  }

  void feed_back() {
    const bool closed = dynamics_.n_inputs > inputs_.cols();
    Matrix<double> fed(closed ? targets_.rows() : 0, targets_.cols());
    Vector<double>& latest = place_.target;
    if (!resumes()) latest = rows_.rest;
    StepTargets(const_view(targets_), const_view(window_->offsets))
        .hold_last(const_view(rows_.rest), {latest.data(), latest.size()}, view(fed));
    if (!closed) return;
    inputs_.conservativeResize(Eigen::NoChange, inputs_.cols() + fed.cols());
    inputs_.rightCols(fed.cols()) = fed.cast<T>();
  }

  /// The noise is a function of the seed, the sequence and the step.
  void add_noise() {
    Matrix<T> none(0, dynamics_.state_size);
    const Batch<T> own = batch(none);
    own.check(dynamics_);
    for (Index s = 0; s < own.n_sequences(); ++s) {
      for (Index i = own.offsets[s]; i < own.offsets[s + 1]; ++i) {
        const std::uint64_t key = ~own.noise_key(s, i);  // apart from the noise on the state
        for (Index j = 0; j < inputs_.cols(); ++j) {
          inputs_(i, j) = T(inputs_(i, j) + rows_.input_noise[j] * standard_normal(key, j));
        }
      }
    }
  }

  const TrainingRows<T>& rows_;
  const Dynamics<T>& dynamics_;
  Progress& progress_;
  TrainingPlace<T> place_;
  Index size_, labelled_, begin_ = 0, end_ = 0;
  std::optional<Window> window_;
  Matrix<T> inputs_;
  Matrix<double> targets_;  // before the output activation
  Vector<bool> teaches_;
};

}  // namespace echolift
