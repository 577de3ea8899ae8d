// A `Lapack` argument takes the function that runs its calls: `run_lapack` of _utils/runtime.
#pragma once

#include "callback.hpp"
#include "routines.hpp"

namespace echolift::bindings {

/// The work as a Python function. It may end on a daemon thread while Python shuts down, and taking
/// the GIL then unwinds that thread, which must not happen within a destructor.
inline py::cpp_function as_function(std::function<void()> work) {
  return py::cpp_function([work = std::move(work)] {
    std::exception_ptr failure;
    PyThreadState* state = PyEval_SaveThread();
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    PyEval_RestoreThread(state);
    if (failure) std::rethrow_exception(failure);
  });
}

template <>
struct Argument<Lapack> {
  explicit Argument(py::handle source) : value(lapack()) {
    value.host = [run = shared(source)](std::function<void()> work, bool alone, double flops) {
      const py::gil_scoped_acquire gil;
      py::handle(run.get())(as_function(std::move(work)), alone, flops);
    };
  }
  const Lapack& get() { return value; }
  Lapack value;
};

}  // namespace echolift::bindings
