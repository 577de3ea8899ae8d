// A hash of all that a model's part holds, which tells whether its compiled form is still true.
#include <array>
#include <cstring>
#include <string>

#include "common.hpp"
#include "echolift/core/hash.hpp"

namespace echolift::bindings::fingerprint {

class Fingerprint {
 public:
  std::uint64_t value() const { return hash_; }

  /// Returns false if there is something within that could change unseen, such as a function.
  bool add(py::handle object, int depth = 0) {
    constexpr int kDeepest = 16;  // which only a cycle reaches
    PyObject* raw = object.ptr();
    const py::handle type = py::type::handle_of(object);
    take(reinterpret_cast<std::uintptr_t>(type.ptr()));
    if (object.is_none() || PyType_Check(raw)) return take(reinterpret_cast<std::uintptr_t>(raw));
    if (PyUnicode_Check(raw)) return take(py::hash(object));
    if (PyFloat_Check(raw)) return take_real(PyFloat_AS_DOUBLE(raw));
    if (PyLong_Check(raw)) return take(PyLong_AsUnsignedLongLongMask(raw));
    if (py::isinstance<py::array>(object))
      return add_array(py::reinterpret_borrow<py::array>(object));
    if (depth == kDeepest) return false;
    if (PyTuple_Check(raw) || PyList_Check(raw)) {
      for (const py::handle item : object) {
        if (!add(item, depth + 1)) return false;
      }
      return take(py::len(object));
    }
    const auto module = std::string(py::str(py::getattr(type, "__module__", py::none())));
    if (module == "numpy" && PyNumber_Check(raw)) return add_array(py::array::ensure(object));
    if (py::isinstance<py::dtype>(object)) return take(py::hash(object));
    const bool known = module.rfind("echolift.", 0) == 0 || module.rfind("scipy.sparse.", 0) == 0;
    if (!known || !py::hasattr(object, "__dict__")) return false;
    for (const auto& [name, value] : py::dict(object.attr("__dict__"))) {
      if (!add(name) || !add(value, depth + 1)) return false;
    }
    return true;
  }

 private:
  bool take(std::uint64_t word) {
    hash_ = mix(hash_, word);
    return true;
  }

  bool take_real(double value) {
    std::uint64_t word;
    std::memcpy(&word, &value, sizeof word);
    return take(word);
  }

  bool add_array(const py::array& array) {
    const py::dtype dtype = array.dtype();
    if (!(array.flags() & py::array::c_style) || dtype.kind() == 'O') return false;
    take(dtype.num()), take(dtype.byteorder());
    for (py::ssize_t axis = 0; axis < array.ndim(); ++axis) take(array.shape(axis));
    // Several chains run side by side, since each waits on its own products.
    std::array<std::uint64_t, 4> chains{}, words;
    const auto absorb = [&](const char* bytes, std::size_t size) {
      words = {};
      std::memcpy(words.data(), bytes, size);
      for (std::size_t k = 0; k < words.size(); ++k) {
        const auto product = __uint128_t(chains[k] ^ words[k]) * 0x9e3779b97f4a7c15;
        chains[k] = (std::uint64_t(product) ^ std::uint64_t(product >> 64)) + 1;
      }
    };
    const char *bytes = static_cast<const char*>(array.data()), *end = bytes + array.nbytes();
    for (; end - bytes >= Index(sizeof words); bytes += sizeof words) absorb(bytes, sizeof words);
    if (bytes < end) absorb(bytes, end - bytes);
    for (const std::uint64_t chain : chains) take(chain);
    return true;
  }

  std::uint64_t hash_ = 0;
};

const Topic topic("fingerprint", [](py::module_& m) {
  m.def("of", [](py::handle object) {
    Fingerprint found;
    return found.add(object) ? std::optional(found.value()) : std::nullopt;
  });
});

}  // namespace echolift::bindings::fingerprint
