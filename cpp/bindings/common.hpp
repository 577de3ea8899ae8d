// What every binding file shares. A file registers one topic, which Python sees as the module
// echolift._core.<topic>, and keeps its names in a namespace of its own, because a full build joins
// the files into one.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <utility>
#include <vector>

#include "echolift/core/lapack.hpp"
#include "echolift/core/progress.hpp"

namespace echolift::bindings {

namespace py = pybind11;
using namespace py::literals;

/// Add to a def() whose function touches no Python object.
using ReleaseGil = py::call_guard<py::gil_scoped_release>;

/// SciPy's BLAS. Call it inside `with one_blas_thread()`.
const Blas& blas();
/// SciPy's LAPACK, without a host.
const Lapack& lapack();

struct Topic {
  using Bind = void (*)(py::module_&);
  Topic(const char* name, Bind bind) { all().emplace_back(name, bind); }
  static std::vector<std::pair<const char*, Bind>>& all() {
    static std::vector<std::pair<const char*, Bind>> topics;
    return topics;
  }
};

}  // namespace echolift::bindings

namespace pybind11::detail {

/// A view argument takes a C-ordered array of exactly its type and rank. Nothing is converted, so
/// overloads pick the dtype, and writes reach the caller's array.
template <class Plain>
struct type_caster<Eigen::Map<Plain>> {
  using View = Eigen::Map<Plain>;
  using T = typename Plain::Scalar;
  static constexpr bool kVector = Plain::ColsAtCompileTime == 1;
  static constexpr auto name = const_name("numpy.ndarray[") + npy_format_descriptor<T>::name +
                               const_name<kVector>(", 1-D]", ", 2-D]");

  bool load(handle source, bool) {
    if (!array_t<T, array::c_style>::check_(source)) return false;
    const auto values = reinterpret_borrow<array>(source);
    if (values.ndim() != (kVector ? 1 : 2)) return false;
    if (!(values.flags() & npy_api::NPY_ARRAY_ALIGNED_)) return false;
    if (!std::is_const_v<Plain> && !values.writeable()) return false;
    view.emplace(static_cast<T*>(const_cast<void*>(values.data())), values.shape(0),
                 kVector ? 1 : values.shape(1));
    return true;
  }

  template <class>
  using cast_op_type = View&;
  operator View&() { return *view; }

  std::optional<View> view;
};

/// A Progress argument takes None, or a function of the count so far. Either way Ctrl-C cancels.
template <>
struct type_caster<echolift::Progress> {
  static constexpr auto name = const_name("Callable[[int], None] | None");

  bool load(handle report, bool) {
    progress.emplace([report](echolift::Index done) {
      const gil_scoped_acquire gil;
      if (PyErr_CheckSignals() != 0) throw error_already_set();
      if (!report.is_none()) report(done);
    });
    return true;
  }

  template <class>
  using cast_op_type = echolift::Progress&;
  operator echolift::Progress&() { return *progress; }

  std::optional<echolift::Progress> progress;
};

}  // namespace pybind11::detail
