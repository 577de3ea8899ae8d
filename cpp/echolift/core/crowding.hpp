// When a thread had better work alone. A parallel region ends only when all its threads have come,
// and one whose core is busy may come a whole time slice late, which is several milliseconds.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

namespace echolift {

/// Whether as many threads want to run as there are cores, as while BLAS's threads spin after a
/// matrix product. Only Linux tells.
inline bool all_cores_are_busy() {
  static const long cores = sysconf(_SC_NPROCESSORS_ONLN);
  const int file = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  char text[128] = {};
  long running = 0;
  if (read(file, text, sizeof text - 1) > 0) std::sscanf(text, "%*s %*s %*s %ld", &running);
  close(file);
  return running >= cores;
}

/// What one calling thread knows of its helpers.
class Crowding {
  using Clock = std::chrono::steady_clock;

 public:
  /// `is_short` says that the work takes no longer than the wait that it risks.
  bool advises_working_alone(bool is_short, bool (*is_crowded)() = all_cores_are_busy) {
    // For so long after a region the helpers may be spinning, and would count as a crowd.
    constexpr std::chrono::milliseconds kSpinning{10}, kBetweenLooks{2};
    const auto now = Clock::now();
    if (now < alone_until_) return true;
    if (!is_short || now < region_end_ + kSpinning) return false;
    if (now >= crowded_until_ && is_crowded()) crowded_until_ = now + kBetweenLooks;
    return now < crowded_until_;
  }

  void begin_wait() { waiting_since_ = Clock::now(); }

  /// After a wait for helpers that did no work, the caller works alone for a while, which bounds
  /// the share of time that is lost.
  void end_wait(bool helped) {
    constexpr std::chrono::microseconds kWaking{300}, kLongest{20'000};
    region_end_ = Clock::now();
    const auto wait = std::min<Clock::duration>(region_end_ - waiting_since_, kLongest);
    if (!helped && wait > kWaking) alone_until_ = region_end_ + 4 * wait;
  }

 private:
  Clock::time_point waiting_since_, region_end_, alone_until_, crowded_until_;
};

}  // namespace echolift
