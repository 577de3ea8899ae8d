// Progress reports and cancellation for long loops.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <thread>
#include <utility>

#include "echolift/core/types.hpp"

namespace echolift {

class Progress {
 public:
  Progress() = default;

  /// `report` gets the count so far, about ten times per second and only on the constructing
  /// thread. If it throws, every thread throws the same exception from its next advance().
  explicit Progress(std::function<void(Index)> report) : report_(std::move(report)) {}

  /// Samples to do between calls of advance(), when each costs `work` multiply-adds.
  static Index interval(Index work) { return std::max<Index>(1, 4'000'000 / (work + 1)); }

  /// Counts finished samples. Any thread may call it.
  void advance(Index samples) {
    if (!report_) return;
    const Index done = done_ += samples;
    if (cancelled_) std::rethrow_exception(reason_);
    if (std::this_thread::get_id() != owner_ || Clock::now() < next_report_) return;
    try {
      report_(done);
    } catch (...) {
      reason_ = std::current_exception();
      cancelled_ = true;
      throw;
    }
    next_report_ = Clock::now() + kPeriod;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kPeriod{100};

  std::function<void(Index)> report_;
  std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point next_report_ = Clock::now() + kPeriod;
  std::atomic<Index> done_{0};
  std::atomic<bool> cancelled_{false};
  std::exception_ptr reason_;
};

}  // namespace echolift
