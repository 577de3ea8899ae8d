// The time loop: runs a batch of sequences on all threads and lanes, into a sink.
#pragma once

#include <algorithm>

#include "echolift/core/progress.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/models/temporal/seams.hpp"
#include "echolift/models/temporal/sinks.hpp"

namespace echolift {

namespace detail {

/// One part of a round. A lane that finishes its segment takes the next.
template <class T>
class LaneRunner {
  static constexpr int kMostLanes = simd::kLine<T>;

 public:
  LaneRunner(const Dynamics<T>& dynamics, Batch<T>& batch, Seams<T>& seams, const Sink<T>& sink,
             const std::vector<Segment*>& queue)
      : dynamics_(dynamics),
        batch_(batch),
        seams_(seams),
        sink_(sink),
        queue_(queue),
        cursor_(dynamics.cursor(dynamics.has_lanes && fills_lanes(queue, dynamics.wide_cost))),
        lanes_(cursor_->lanes),
        between_reports_(Progress::interval(dynamics.work * lanes_)),
        inputs_(dynamics.n_inputs * lanes_),
        scratch_(sink.scratch_size * lanes_),
        state_(dynamics.state_size) {}

  void run(Index part, Progress& progress) {
    [[maybe_unused]] const simd::FlushSubnormals flush;
    for (int lane = 0; lane < lanes_; ++lane) refill(lane);
    while (true) {
      Index steps = between_reports_, busy = 0;
      for (int lane = 0; lane < lanes_; ++lane) {
        if (!segments_[lane]) continue;
        steps = std::min(steps, next_mark(lane) - rows_[lane]);
        ++busy;
      }
      if (busy == 0) return sink_.finish(lanes_, scratch_.data(), part);
      if (lanes_ == 1 && !batch_.feedback) {
        cursor_->expect(row_of(batch_.inputs, rows_[0]), steps, batch_.inputs.cols());
      }
      for (Index i = 0; i < steps; ++i) step(part);
      progress.advance(seams_.is_first_round() ? steps * busy : 0);
      for (int lane = 0; lane < lanes_; ++lane) {
        if (segments_[lane] && rows_[lane] == next_mark(lane)) reach_mark(lane);
      }
    }
  }

 private:
  /// The queue is sorted longest first.
  static bool fills_lanes(const std::vector<Segment*>& queue, double wide_cost) {
    Index rows = 0;
    for (const Segment* segment : queue) rows += segment->length();
    return double(rows) > wide_cost * double(queue.front()->length());
  }

  Index next_mark(int lane) const { return seams_.mark_row(*segments_[lane], marks_[lane]); }

  void refill(int lane) {
    Segment* segment = segments_[lane] = taken_ < queue_.size() ? queue_[taken_++] : nullptr;
    rows_[lane] = segment ? segment->begin : -1;
    sequences_[lane] = segment ? segment->sequence : -1;
    marks_[lane] = 0;
    if (segment) cursor_->load(lane, seams_.start_of(*segment));
  }

  void step(Index part) {
    if (!batch_.feedback && batch_.inputs.cols() == 1) {  // the commonest case, without a branch
      const T* series = batch_.inputs.data();
      for (int lane = 0; lane < lanes_; ++lane)
        inputs_[lane] = series[std::max<Index>(rows_[lane], 0)];
    } else {
      for (int lane = 0; lane < lanes_; ++lane) {
        if (rows_[lane] < 0) continue;
        batch_.read_inputs(sequences_[lane], rows_[lane], inputs_.data() + lane, lanes_);
        if (batch_.feedback) dynamics_.rescale(inputs_.data() + lane, lanes_);
      }
    }
    const T* features = cursor_->step(inputs_.data());
    for (int lane = 0; batch_.noise && lane < lanes_; ++lane) {
      if (rows_[lane] >= 0) cursor_->jitter(lane, batch_.noise_key(sequences_[lane], rows_[lane]));
    }
    sink_.take({lanes_, features, inputs_.data(), rows_, sequences_, scratch_.data(), part});
    for (int lane = 0; lane < lanes_; ++lane) rows_[lane] += rows_[lane] >= 0;
  }

  void reach_mark(int lane) {
    Segment& segment = *segments_[lane];
    bool done = rows_[lane] == segment.end;
    if (segment.slot >= 0) {
      cursor_->save(lane, state_.data());
      done |= seams_.meets(segment, marks_[lane]++, state_);
    } else if (segment.end == batch_.offsets[segment.sequence + 1]) {
      if (T* last = batch_.final_of(segment.sequence)) cursor_->save(lane, last);
    }
    if (done) refill(lane);
  }

  const Dynamics<T>& dynamics_;
  Batch<T>& batch_;
  Seams<T>& seams_;
  const Sink<T>& sink_;
  const std::vector<Segment*>& queue_;
  std::size_t taken_ = 0;
  std::unique_ptr<Cursor<T>> cursor_;
  int lanes_;
  Index between_reports_;
  Buffer<T> inputs_, scratch_;
  Vector<T> state_;
  Segment* segments_[kMostLanes] = {};
  Index rows_[kMostLanes] = {}, sequences_[kMostLanes] = {}, marks_[kMostLanes] = {};
};

/// Deals segments, longest first, to whichever part has least.
inline std::vector<std::vector<Segment*>> deal(std::vector<Segment*> round, Index parts) {
  std::stable_sort(round.begin(), round.end(),
                   [](const Segment* a, const Segment* b) { return a->length() > b->length(); });
  std::vector<std::vector<Segment*>> queues(std::min(parts, size_of(round)));
  std::vector<Index> loads(queues.size());
  for (Segment* segment : round) {
    const auto least = std::min_element(loads.begin(), loads.end());
    *least += segment->length();
    queues[least - loads.begin()].push_back(segment);
  }
  return queues;
}

/// The parts that a batch can have at little cost to one thread that runs them all. Each has lanes
/// to keep full, and each cut of a sequence has a seam to mend.
template <class T>
double cheap_parts(const Batch<T>& batch, Index lanes, bool splits) {
  constexpr double kSequencesPerLane = 4, kRowsPerPiece = 500;  // the second, for each part
  if (batch.waypoints) return double(batch.waypoints->rows.size()) / double(lanes);
  const double rows = splits ? double(batch.inputs.rows()) / double(lanes) : 0;
  return std::max(double(batch.n_sequences()) / double(lanes) / kSequencesPerLane,
                  std::sqrt(rows / kRowsPerPiece));
}

}  // namespace detail

/// Gives the sink every row of the batch, as running each sequence in order would, up to rounding.
/// That rounding is the same on any number of threads, and with `one_thread` too. The sink must
/// have room for all the rows.
template <class T>
void drive(const Dynamics<T>& dynamics, Batch<T> batch, const Sink<T>& sink, Progress& progress,
           bool one_thread = false) {
  batch.check(dynamics);
  Matrix<T> rescaled;  // A closed loop's inputs are rescaled as they arise.
  if (dynamics.offsets.size() && !batch.feedback) {
    rescaled = batch.inputs;
    for (Index i = 0; i < rescaled.rows(); ++i) dynamics.rescale(row_of(rescaled, i));
    new (&batch.inputs) ConstMatrixView<T>(rescaled.data(), rescaled.rows(), rescaled.cols());
  }
  const double work = double(batch.inputs.rows()) * double(dynamics.work) / 12;
  const bool splits = dynamics.may_forget && sink.overwrites && !batch.feedback;
  const double cheap = detail::cheap_parts(batch, dynamics.has_lanes ? simd::kLine<T> : 1, splits);
  const Index parts = dynamics.one_thread || sink.one_thread ? 1 : parts_for(work, cheap);
  // Every piece is run a second time until it forgets its start, so short ones do not pay.
  constexpr double kUsualMend = 125;
  const double share = double(batch.inputs.rows()) / double(parts);
  const bool wide =
      dynamics.has_lanes && dynamics.wide_cost * (share / simd::kLine<T> + kUsualMend) <
                                share + (parts > 1 ? kUsualMend : 0);
  Seams<T> seams(batch, splits ? parts * (wide ? simd::kLine<T> : 1) : 1,
                 wide ? dynamics.wide_cost : 1);
  for (auto round = seams.next_round(); !round.empty(); round = seams.next_round()) {
    const auto queues = detail::deal(std::move(round), parts);
    const Index count = size_of(queues);
    parallel_ranges(count, {one_thread ? 1 : count, work}, [&](Index begin, Index end) {
      for (Index part = begin; part < end; ++part) {
        detail::LaneRunner<T>(dynamics, batch, seams, sink, queues[part]).run(part, progress);
      }
    });
  }
  seams.for_each_final([&](Index sequence, const T* state) {
    if (T* last = batch.final_of(sequence)) std::copy_n(state, dynamics.state_size, last);
  });
}

}  // namespace echolift
