// Passes over a network's training rows: see echolift.models.esn.training.
#include "dynamics.hpp"
#include "echolift/models/temporal/training_pass.hpp"
#include "routines.hpp"

namespace echolift::bindings::training {

template <class T>
ReadRows<T> reader(py::handle sequences) {
  return [read = shared(py::getattr(sequences, "rows"))](Index begin, Index end) -> Matrix<T> {
    const py::gil_scoped_acquire gil;
    return Converted<Matrix<T>>(py::handle(read.get())(begin, end, py::dtype::of<T>())).view();
  };
}

/// The rows, and where the latest full pass over them ended.
template <class T>
struct Source {
  TrainingRows<T> rows;
  std::shared_ptr<PyObject> weights, report;  // the second takes the rows of a pass that are done
  std::optional<TrainingPlace<T>> end;
};

/// Takes the fields of a `Training`.
template <class T>
Source<T> source_of(const SharedDynamics<T>& dynamics, py::handle given, py::handle invert,
                    py::handle diverged, py::handle report) {
  const auto values = [](py::handle from, const char* name) -> Vector<double> {
    const py::object found = from.attr(name);
    return found.is_none() ? Vector<double>() : Vector<double>(GivenValues(found).view());
  };
  const py::object inputs = given.attr("inputs"), start = given.attr("start");
  Source<T> source{
      {dynamics,
       to_layout(*dynamics, given.attr("layout").cast<LayoutTuple>()),
       Converted<Vector<Index>>(py::getattr(inputs, "offsets")).view(),
       reader<T>(inputs),
       reader<double>(py::getattr(given, "targets")),
       std::nullopt,
       given.attr("washout").cast<Index>(),
       {values(start, "training_state").template cast<T>(), values(start, "target"), {}},
       {given.attr("noise_seed").cast<std::uint64_t>(), start.attr("sequence").cast<Index>(),
        start.attr("step").cast<Index>()},
       values(given, "rest"),
       values(given, "input_noise"),
       nullptr,
       [raise = shared(diverged)](Index row) {
         const py::gil_scoped_acquire gil;
         py::handle(raise.get())(row);
       }},
      nullptr,
      shared(report),
      std::nullopt};
  require(source.rows.offsets.size() > 1, "a sequence is needed");
  if (const py::object weights = given.attr("weights"); !weights.is_none()) {
    const GivenValues converted(weights);
    source.weights = shared(converted.array());
    source.rows.weights.emplace(converted.view());
    require(converted.view().size() == source.rows.n_rows(), "each row needs a weight");
  }
  if (!invert.is_none()) {
    source.rows.invert = [invert = shared(invert)](Matrix<double> targets,
                                                   Index row) -> Matrix<double> {
      const py::gil_scoped_acquire gil;
      return GivenRows(py::handle(invert.get())(returned(std::move(targets)), row)).view();
    };
  }
  return source;
}

/// A pass that reports its progress, and leaves its end with the source. Make it with the GIL held.
template <class T>
class Run {
 public:
  Run(Source<T>& source, Index most)
      : source_(source),
        progress_(py::handle(source.report.get())),
        pass(source.rows, most, progress_.get()) {
    report(0);
  }

  bool next() {
    if (pass.next()) return true;
    source_.end = pass.place();
    report(source_.rows.n_rows());
    return false;
  }

 private:
  void report(Index done) const {
    if (source_.report.get() == Py_None) return;
    const py::gil_scoped_acquire gil;
    py::handle(source_.report.get())(done);
  }

  Source<T>& source_;
  Argument<Progress> progress_;

 public:
  TrainingPass<T> pass;
};

/// NumPy allocates the buffer, as it asks for large pages.
template <class T>
void read(Source<T>& source, Index most, const TakeBlock& take) {
  Run<T> run(source, most);
  py::array_t<T> buffer({most, source.rows.layout.width()});
  const MatrixView<T> features(buffer.mutable_data(), most, buffer.shape(1));
  const py::gil_scoped_release released;
  while (run.next()) run.pass.teach(features, take);
}

/// Returns the first row in `buffer`, the targets and the weights of the rows that teach, or None.
template <class T>
py::object teach(Run<T>& run, MatrixView<T> buffer) {
  py::object found = py::none();
  without_gil([&] {
    run.pass.teach(buffer, [&](const TrainingBlock& block) {
      const py::gil_scoped_acquire gil;
      const T* first = std::get<ConstMatrixView<T>>(block.features).data();
      found = py::make_tuple((first - buffer.data()) / buffer.cols(),
                             returned(Matrix<double>(block.targets)),
                             block.weights ? returned(Vector<double>(*block.weights)) : py::none());
    });
  });
  return found;
}

template <class T>
void add_product(Source<T>& source, Index most, ConstVectorView<Index> rows,
                 ConstMatrixView<T> states, ConstVectorView<double> shift,
                 ConstMatrixView<double> vectors, MatrixView<double> out) {
  Run<T> run(source, most);
  const py::gil_scoped_release released;
  while (run.next()) {
    GramProduct product(vectors, shift);
    run.pass.add_product({rows, states}, product);
    product.add_to(out);
  }
}

template <class T>
py::object place_of(TrainingPlace<T> place) {
  py::object features = place.features.size() ? returned(std::move(place.features)) : py::none();
  return returned_all(place.state, place.target, features);
}

template <class T>
void bind(py::module_& m, const char* source_name, const char* run_name) {
  m.def("source", source_of<T>);
  py::class_<Source<T>>(m, source_name, py::module_local())
      .def("count", [](const Source<T>& self,
                       Index most) { return self.rows.count(std::max<Index>(most, 1)); })
      .def(
          "begin", [](Source<T>& self, Index most) { return std::make_unique<Run<T>>(self, most); },
          py::keep_alive<0, 1>())
      .def("add_product", add_product<T>)
      .def("end",
           [](const Source<T>& self) { return self.end ? place_of(*self.end) : py::none(); });
  const auto reading = [](Run<T>& run) -> TrainingPass<T>& {
    require(run.pass.teaches().size() > 0, "no window has been read");
    return run.pass;
  };
  py::class_<Run<T>>(m, run_name, py::module_local())
      .def("next", &Run<T>::next, ReleaseGil())
      .def("teach",
           [=](Run<T>& run, MatrixView<T> buffer) { return reading(run), teach(run, buffer); })
      .def("pick",
           [=](Run<T>& run, ConstVectorView<bool> chosen) {
             return returned(without_gil([&] { return reading(run).pick(chosen); }));
           })
      .def("state", [](const Run<T>& run) { return returned(run.pass.place().state); })
      .def("window", [=](Run<T>& run) {
        const TrainingPass<T>& pass = reading(run);
        return returned(std::tuple(pass.begin(), pass.steps(), pass.targets(), pass.teaches()));
      });
}

const Topic topic("training", [](py::module_& m) {
  bind<double>(m, "Source", "Run");
  bind<float>(m, "Source32", "Run32");
});

}  // namespace echolift::bindings::training

void echolift::bindings::read_states(py::handle source, Index most, const TakeBlock& take) {
  using training::Source;
  py::isinstance<Source<float>>(source)
      ? training::read(source.cast<Source<float>&>(), most, take)
      : training::read(source.cast<Source<double>&>(), most, take);
}
