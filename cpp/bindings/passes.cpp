// Passes over sequences, window by window: see echolift._engine.passes.
#include "dynamics.hpp"
#include "echolift/models/temporal/drive.hpp"
#include "echolift/models/temporal/window.hpp"
#include "routines.hpp"

namespace echolift::bindings::passes {

/// What `count` sequences from number `first` start from, as far as that is not zero. `initial` is
/// None or has rows for the first sequences of the pass. One that `resumes` starts from `carried`.
template <class T>
Matrix<T> starts_of(Index first, Index count, bool resumes, py::handle initial,
                    ConstVectorView<T> carried) {
  Matrix<T> starts(resumes, carried.size());
  if (!initial.is_none() && first < Index(py::len(initial))) {
    // Rows may be broadcast, so only those of the window are converted.
    starts = Converted<Matrix<T>>(py::object(initial[py::slice(first, first + count, 1)])).view();
    require(starts.cols() == carried.size(), "the starts have a wrong size");
  }
  if (resumes) starts.row(0) = carried;
  return starts;
}

/// Writes the outputs for all the rows of `inputs`, and leaves the last state in `state`. A loop is
/// closed by a `route`, and begins with the outputs `fed`. Returns whether all are finite. If not,
/// it stops early, unless the run is `free`.
template <class T>
bool outputs(const Dynamics<T>& dynamics, const ProjectionTuple<T>& projection, py::handle inputs,
             Index window_rows, py::handle initial, std::optional<ConstVectorView<Index>> route,
             py::handle fed, const Settling* settling, bool free, VectorView<T> state,
             MatrixView<T> out, Progress& progress) {
  require(window_rows > 0 && state.size() == dynamics.state_size, "the state has a wrong size");
  const LinearReadout<T> readout = to_readout(dynamics, projection);
  const Converted<Vector<Index>> offsets(py::getattr(inputs, "offsets"));
  const py::object read = inputs.attr("rows");
  std::vector<Index> unsettled(settling ? offsets.view().size() : 0,
                               settling ? settling->steps : 0);
  bool finite = true;
  for (Index begin = 0; begin < out.rows() && (finite || free); begin += window_rows) {
    const Index end = std::min(begin + window_rows, out.rows());
    const Window window(offsets.view(), begin, end);
    const auto from = [&](py::handle first, const T* carried, Index size) {
      return starts_of<T>(window.sequence, window.n_sequences(), window.step, first,
                          {carried, size});
    };
    const Converted<Matrix<T>> rows(read(begin, end, py::dtype::of<T>()));
    const Matrix<T> starts = from(initial, state.data(), state.size());
    const Matrix<T> previous = from(fed, row_of(out, std::max<Index>(begin - 1, 0)), out.cols());
    const MatrixView<T> part(row_of(out, begin), end - begin, out.cols());
    Batch<T> batch{rows.view(),
                   const_view(window.offsets),
                   const_view(starts),
                   {state.data(), 1, state.size()}};
    if (route) {
      batch.feedback.emplace(
          Feedback<T>{*route, {part.data(), part.rows(), part.cols()}, const_view(previous)});
    }
    OutputRows<T> sink(readout, part);
    if (settling) sink.settle(*settling, unsettled.data() + window.sequence);
    without_gil([&] { drive(dynamics, batch, sink, progress); });
    finite = finite && (part * T(0)).sum() == 0;
  }
  return finite;
}

template <class T>
void bind(py::module_& m) {
  m.def("outputs", outputs<T>);
  m.def("starts_of",
        [](Index first, Index count, bool resumes, py::handle initial, ConstVectorView<T> carried) {
          return returned(starts_of(first, count, resumes, initial, carried));
        });
}

const Topic topic("passes", [](py::module_& m) {
  m.def("window", [](py::handle offsets, Index begin, Index end) {
    Window found(Converted<Vector<Index>>(offsets).view(), begin, end);
    return returned_all(found.offsets, found.sequence, found.step);
  });
  bind<double>(m);
  bind<float>(m);
});

}  // namespace echolift::bindings::passes
