// Python functions that compiled loops call.
#pragma once

#include <algorithm>
#include <memory>
#include <type_traits>

#include "common.hpp"

namespace echolift::bindings {

struct DropReference {
  PyObject* object;
  void operator()(PyObject*) const {
    const py::gil_scoped_acquire gil;
    Py_DECREF(object);
  }
};

/// A reference to a Python object that may be copied and dropped with or without the GIL held.
inline std::shared_ptr<PyObject> shared(py::handle object) {
  const py::gil_scoped_acquire gil;
  return {object.inc_ref().ptr(), DropReference{object.ptr()}};
}

/// Calls a Python function on views, with or without the GIL held. The function gets copies, as a
/// traceback may keep its arguments for ever, and what it writes to them is copied back.
class Callback {
 public:
  explicit Callback(py::handle function) : function_(shared(function)) {}

  template <class... Views>
  void operator()(Views... views) const {
    const py::gil_scoped_acquire gil;
    const py::tuple arrays = py::make_tuple(copy_of(views)...);
    py::handle(function_.get())(*arrays);
    std::size_t i = 0;
    (copy_back(arrays[i++], views), ...);
  }

 private:
  template <class Plain>
  static py::array copy_of(const Eigen::Map<Plain>& view) {
    using Copy = py::array_t<typename Plain::Scalar>;
    if (Plain::ColsAtCompileTime == 1) return Copy(view.size(), view.data());
    return Copy({view.rows(), view.cols()}, view.data());
  }

  template <class Plain>
  static void copy_back([[maybe_unused]] py::handle object,
                        [[maybe_unused]] Eigen::Map<Plain>& view) {
    if constexpr (!std::is_const_v<Plain>) {
      const auto array = object.cast<py::array_t<typename Plain::Scalar, py::array::c_style>>();
      require(array.size() == view.size(), "a callback resized its argument");
      std::copy_n(array.data(), view.size(), view.data());
    }
  }

  std::shared_ptr<PyObject> function_;
};

/// The function as a std::function, which is empty for None.
template <class Function>
Function optional_callback(py::handle function) {
  return function.is_none() ? Function() : Function(Callback(function));
}

}  // namespace echolift::bindings
