// The module's entry point, and the topic that sets up threads and BLAS.
#include <string>

#include "common.hpp"
#include "echolift/core/activation.hpp"
#include "echolift/core/threads.hpp"

namespace echolift::bindings {

namespace runtime {

Lapack table = {};

template <class Routine>
void take(const py::dict& capsules, const char* name, Routine*& routine) {
  const auto capsule = capsules[name].cast<py::capsule>();
  // A capsule's name is the routine's C signature.
  if (std::string(capsule.name()).find(", int *, ") == std::string::npos) {
    throw py::import_error("echolift needs a SciPy whose BLAS takes 32-bit integers, but " +
                           std::string(name) + " is " + capsule.name());
  }
  routine = reinterpret_cast<Routine*>(capsule.get_pointer());
}

template <class T>
void activate_values(const std::string& name, VectorView<T> values) {
  activate(activation_named(name), values.data(), values.size());
}

const Topic topic("runtime", [](py::module_& m) {
  m.def("use_routines", [](const py::dict& capsules) {
    take(capsules, "sgemm", table.blas.sgemm);
    take(capsules, "dgemm", table.blas.dgemm);
    take(capsules, "dtpqrt", table.dtpqrt);
    take(capsules, "dtpmqrt", table.dtpmqrt);
    take(capsules, "dsyevd", table.dsyevd);
    take(capsules, "dgeev", table.dgeev);
    take(capsules, "dgesdd", table.dgesdd);
    take(capsules, "dgejsv", table.dgejsv);
    take(capsules, "dpstrf", table.dpstrf);
    take(capsules, "dgecon", table.dgecon);
  });
  m.def("set_cpu_quota", &set_cpu_quota);
  m.def("assume_forked", [] { echolift::detail::forked = true; });
  m.def("max_threads", &max_threads);
  m.def("parts_for", &parts_for);
  m.def("activate", &activate_values<double>, ReleaseGil());
  m.def("activate", &activate_values<float>, ReleaseGil());
  m.attr("compiler") = __VERSION__;
  m.attr("eigen") =
      py::str("{}.{}.{}").format(EIGEN_WORLD_VERSION, EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION);
#ifdef _OPENMP
  m.attr("openmp") = true;
#else
  m.attr("openmp") = false;
#endif
});

}  // namespace runtime

const Blas& blas() { return runtime::table.blas; }
const Lapack& lapack() { return runtime::table; }

}  // namespace echolift::bindings

PYBIND11_MODULE(ECHOLIFT_MODULE, m) {
  pybind11::dict topics;
  for (const auto& [name, bind] : echolift::bindings::Topic::all()) {
    auto topic = m.def_submodule(name);
    bind(topic);
    topics[name] = topic;
  }
  m.attr("topics") = topics;
}
