#include "echolift/kernels/series.hpp"

#include "common.hpp"

namespace echolift::bindings::series {

/// Calls body(first, last) over rows [begin, end) in pieces, so that Ctrl-C is heard.
template <class Body>
void in_pieces(Index begin, Index end, Index work, Progress& progress, Body body) {
  const Index piece = Progress::interval(work);
  for (Index first = begin; first < end; first += piece) {
    body(first, std::min(end, first + piece));
    progress.advance(piece);
  }
}

const Topic topic("series", [](py::module_& m) {
  m.def(
      "mackey_glass",
      [](VectorView<double> past, Index substeps, bool euler, VectorView<double> out,
         Progress& progress) {
        require(past.size() > 1 && substeps > 0, "the delay and the substeps must be positive");
        in_pieces(0, out.size(), 50 * substeps, progress, [&](Index first, Index last) {
          kernels::mackey_glass(past.data(), past.size() - 1, substeps, euler, first, last,
                                out.data());
        });
      },
      ReleaseGil());
  m.def(
      "integrate",
      [](int flow, std::array<double, 4> constants, double dt, Index substeps,
         MatrixView<double> out, Progress& progress) {
        const Index n = out.cols();
        require(n >= 3 && substeps > 0, "a flow needs three columns and a substep");
        in_pieces(1, out.rows(), 20 * n * substeps, progress, [&](Index first, Index last) {
          kernels::integrate(kernels::Flow(flow), constants.data(), dt, substeps, n, first, last,
                             out.data());
        });
      },
      ReleaseGil());
  m.def(
      "henon",
      [](double a, double b, MatrixView<double> out, Progress& progress) {
        require(out.cols() == 2, "henon needs two columns");
        in_pieces(1, out.rows(), 10, progress,
                  [&](Index first, Index last) { kernels::henon(a, b, first, last, out.data()); });
      },
      ReleaseGil());
  m.def(
      "narma",
      [](Index order, std::uint64_t seed, VectorView<double> u, VectorView<double> y,
         Progress& progress) {
        require(order > 0 && u.size() == y.size(), "narma needs an order and equal lengths");
        std::uint64_t draws = 0;
        in_pieces(0, u.size(), 20 + order, progress, [&](Index first, Index last) {
          kernels::narma(order, seed, draws, first, last, u.data(), y.data());
        });
      },
      ReleaseGil());
});

}  // namespace echolift::bindings::series
