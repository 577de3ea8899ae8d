// The one place that starts OpenMP threads.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <exception>
#include <limits>

#include "echolift/core/crowding.hpp"
#include "echolift/core/types.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace echolift {

namespace detail {
inline std::atomic<int> cpu_quota{std::numeric_limits<int>::max()};
// libgomp's pool does not survive fork(), and a child that uses it hangs.
inline std::atomic<bool> forked{false};
inline const int fork_handler = pthread_atfork(nullptr, nullptr, [] { forked = true; });
inline thread_local Crowding crowding;
}  // namespace detail

/// Caps the threads below OpenMP's own choice, which ignores a container's CPU quota.
inline void set_cpu_quota(int cpus) { detail::cpu_quota = std::max(cpus, 1); }

/// The most threads that work at once.
inline int max_threads() {
#ifdef _OPENMP
  return std::min(omp_get_max_threads(), detail::cpu_quota.load());
#else
  return 1;
#endif
}

inline constexpr double kWorkPerThread = 1e5;
inline constexpr Index kMostParts = 64;

/// The threads that are worth waking for `work` multiply-adds. No result may depend on it.
inline int threads_for(double work) {
  return static_cast<int>(std::clamp<double>(work / kWorkPerThread, 1, max_threads()));
}

/// The parts into which to cut work whose rounding depends on the cut. They follow from the sizes
/// alone, so that any number of threads gives the same bits. Work that is worth a second thread has
/// two parts, and more only as far as they are `cheap`, since a machine may have no use for them.
inline Index parts_for(double work, double cheap) {
  const double most = std::min({work / kWorkPerThread, std::max(cheap, 2.0), double(kMostParts)});
  return most < 2 ? 1 : Index{1} << std::ilogb(most);
}

/// The parts of some work, and its size as `threads_for` takes it, if that is known.
struct Job {
  Job(Index parts, double work = HUGE_VAL) : parts(parts), is_short(work < kLongWork) {}

  static constexpr double kLongWork = 2e6;
  Index parts;
  bool is_short;
};

/// Runs body(0) ... body(parts - 1) on the threads, with part 0 on the calling one. Each thread
/// takes its own parts, whose data its cache may hold, and then any that no other has begun. The
/// first exception is rethrown after all parts have ended.
template <class Body>
void parallel_for(Job job, Body&& body) {
  const Index parts = job.parts;
#ifdef _OPENMP
  const int threads = parts > 1 ? static_cast<int>(std::min<Index>(parts, max_threads())) : 1;
  if (threads > 1 && !detail::forked && !detail::crowding.advises_working_alone(job.is_short)) {
    std::exception_ptr failure;
    std::atomic<bool> failed{false}, helped{false};
    std::vector<std::atomic<bool>> taken(parts);
#pragma omp parallel num_threads(threads)
    {
      const int thread = omp_get_thread_num();
      const auto take = [&](Index part) {
        if ((thread && !part) || taken[part] || taken[part].exchange(true)) return;
        if (thread) helped = true;
        try {
          if (!failed) body(part);
        } catch (...) {
          if (!failed.exchange(true)) failure = std::current_exception();
        }
      };
      for (Index part = thread; part < parts; part += threads) take(part);
      for (Index part = parts - 1; part > 0; --part) take(part);
      if (!thread) detail::crowding.begin_wait();
    }
    detail::crowding.end_wait(helped);
    if (failure) std::rethrow_exception(failure);
    return;
  }
#endif
  for (Index part = 0; part < parts; ++part) body(part);
}

/// Cuts [0, n) into `parts` even ranges and runs body(begin, end) on each.
template <class Body>
void parallel_ranges(Index n, Job job, Body&& body) {
  const Index parts = job.parts;
  parallel_for(job, [&](Index part) { body(n * part / parts, n * (part + 1) / parts); });
}

}  // namespace echolift
