// Streams. Python keeps what an engine was made from alive, and lets one thread in at a time.
#include "echolift/models/temporal/stream.hpp"

#include "dynamics.hpp"

namespace echolift::bindings::stream {

/// Whether `value` is float64 in C order, with the shape (size,) or (1, size).
bool is_row(py::handle value, Index size) {
  // A subclass may have a mask.
  if (Py_TYPE(value.ptr()) != py::detail::npy_api::get().PyArray_Type_) return false;
  if (!py::array_t<double, py::array::c_style>::check_(value)) return false;
  const auto row = py::reinterpret_borrow<py::array>(value);
  return (row.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_) && row.size() == size &&
         (row.ndim() == 1 || (row.ndim() == 2 && row.shape(0) == 1));
}

/// The values of such a row, or of a float if `size` is 1, which `scalar` then holds. Else null.
const double* values_of(py::handle value, Index size, double& scalar) {
  if (size == 1 && PyFloat_Check(value.ptr())) {
    scalar = PyFloat_AS_DOUBLE(value.ptr());
    return &scalar;
  }
  if (!is_row(value, size)) return nullptr;
  return static_cast<const double*>(py::reinterpret_borrow<py::array>(value).data());
}

/// An uninitialised vector. py::array_t would allocate its shape and strides on the way.
template <class T>
py::array new_vector(Py_intptr_t size) {
  const auto& api = py::detail::npy_api::get();
  PyObject* made = api.PyArray_NewFromDescr_(api.PyArray_Type_, py::dtype::of<T>().release().ptr(),
                                             1, &size, nullptr, nullptr, 0, nullptr);
  if (!made) throw py::error_already_set();
  return py::reinterpret_steal<py::array>(made);
}

/// One step on the user's own objects, as a call costs more than a small reservoir does. Returns
/// None, with nothing changed, wherever Python must convert them or say what is wrong.
template <class T>
py::object step(Stream<T>& stream, py::handle input, py::handle label) {
  double scalars[2];
  const double* u = values_of(input, stream.n_inputs(), scalars[0]);
  const double* y = label.is_none() ? nullptr : values_of(label, stream.n_outputs(), scalars[1]);
  if (!u || (!y && !label.is_none())) return py::none();
  py::array out = new_vector<T>(stream.n_outputs());
  static Progress silent;
  const StreamResult result = stream.run(u, y, 1, static_cast<T*>(out.mutable_data()), silent);
  if (result.fault != StreamFault::none) return py::none();
  return out;
}

template <class T>
bool teach(Stream<T>& stream, py::handle label, Index age) {
  double scalar;
  const double* y = values_of(label, stream.n_outputs(), scalar);
  return y && stream.teach(y, age) == StreamFault::none;
}

/// Returns the rows done, and whether it was the learner that stopped at the next.
template <class T>
std::pair<Index, bool> run(Stream<T>& stream, ConstMatrixView<double> inputs,
                           const py::object& labels, MatrixView<T> out, MatrixView<double> scores,
                           Progress& progress) {
  const Index rows = inputs.rows();
  require(scores.size() == 0 || scores.rows() == rows, "each row needs its scores");
  require(
      inputs.cols() == stream.n_inputs() && out.rows() == rows && out.cols() == stream.n_outputs(),
      "the inputs or the outputs have a wrong shape");
  const double* y = nullptr;
  if (!labels.is_none()) {
    const auto given = labels.cast<ConstMatrixView<double>>();
    require(given.rows() == rows && given.cols() == out.cols(), "the labels have a wrong shape");
    y = given.data();
  }
  const StreamResult result = [&] {
    const py::gil_scoped_release released;
    return stream.run(inputs.data(), y, rows, out.data(), progress,
                      scores.size() ? scores.data() : nullptr, scores.cols());
  }();
  return {result.fault == StreamFault::none ? rows : result.row,
          result.fault == StreamFault::learner};
}

template <class T>
Index skip(Stream<T>& stream, ConstMatrixView<double> inputs) {
  require(inputs.cols() == stream.n_inputs(), "the inputs have a wrong shape");
  return stream.skip(inputs.data(), inputs.rows() - 1);
}

template <class T>
void bind(py::module_& m, const char* name) {
  py::class_<Stream<T>>(m, name, py::module_local())
      .def("step", &step<T>)
      .def("teach", &teach<T>)
      .def("run", &run<T>)
      .def("skip", &skip<T>, ReleaseGil())
      .def("reload", &Stream<T>::reload);
  m.def("engine",
        [](const Dynamics<T>& dynamics, OnlineLearner& learner, const LayoutTuple& layout,
           const std::string& activation, bool feedback, Index delay, const LiveWatch& watch,
           const Settling* settling, VectorView<T> state, VectorView<double> fed_back,
           MatrixView<double> history, VectorView<Index> clock, VectorView<double> watched) {
          return std::make_unique<Stream<T>>(
              dynamics, learner,
              StreamSettings{to_layout(dynamics, layout), activation_named(activation), feedback,
                             delay, &watch, settling},
              StreamState<T>{state, fed_back, history, clock, watched});
        });
}

Watch new_watch(Index n_inputs, Index n_outputs, const std::string& guard, bool standardize,
                bool bridge, double alarm_rate, double threshold, std::vector<Index> predicted,
                std::vector<double> ranges, std::vector<double> units, double largest,
                bool dormant) {
  const Guard level = guard == "strict"  ? Guard::strict
                      : guard == "gross" ? Guard::gross
                                         : Guard::none;
  return Watch({n_inputs, n_outputs, level, standardize, bridge, alarm_rate, threshold,
                std::move(predicted), std::move(ranges), std::move(units), largest, dormant});
}

double* state_of(const Watch& watch, VectorView<double> state) {
  require(state.size() == watch.size(), "the state does not match the watch");
  return state.data();
}

const Topic topic("stream", [](py::module_& m) {
  py::class_<LiveWatch>(m, "LiveWatch", py::module_local()).def("start", [](const LiveWatch& self) {
    py::array_t<double> state(self.size());
    self.start(state.mutable_data());
    return state;
  });
  py::class_<Watch, LiveWatch>(m, "Watch", py::module_local())
      .def(py::init(&new_watch), "n_inputs"_a, "n_outputs"_a, "guard"_a = "gross",
           "standardize"_a = false, "bridge"_a = false, "alarm_rate"_a = 0.0,
           "first_threshold"_a = 0.0, "predicted"_a = py::list(), "ranges"_a = py::list(),
           "units"_a = py::list(), "largest"_a = WatchSettings().largest, "dormant"_a = false)
      .def("units", [](const Watch& watch, VectorView<double> state,
                       MatrixView<double> out) { watch.units(state_of(watch, state), out); })
      .def("survey", [](const Watch& watch, VectorView<double> state, MatrixView<double> rows) {
        return watch.survey(state_of(watch, state), rows);
      });
  bind<double>(m, "Engine");
  bind<float>(m, "Engine32");
});

}  // namespace echolift::bindings::stream
