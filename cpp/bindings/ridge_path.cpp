// A ridge readout's statistics, its choice of alpha and its weights.
#include "echolift/models/readouts/ridge_path.hpp"

#include <string>

#include "lapack.hpp"

namespace echolift::bindings {

namespace ridge_path {

const std::array<std::string, 3> kForms = {"rows", "factor", "gram"};

/// An array that shares the memory, and keeps it alive.
py::array array_over(const std::shared_ptr<const double>& values, Index rows, Index columns) {
  // A new array over an old one would add a link to their chain at every call.
  if (const auto* given = std::get_deleter<DropReference>(values)) {
    return py::reinterpret_borrow<py::array>(given->object);
  }
  using Owner = std::shared_ptr<const double>;
  const py::capsule owner(new Owner(values),
                          [](void* owned) { delete static_cast<Owner*>(owned); });
  return py::array_t<double>({rows, columns}, values.get(), owner);
}

Vector<double> vector_of(py::handle values) { return GivenValues(values).view(); }

/// From the `Statistics` of readouts/ridge.
Statistics to_statistics(py::handle source) {
  const Index form =
      std::find(kForms.begin(), kForms.end(), source.attr("form").cast<std::string>()) -
      kForms.begin();
  const GivenRows matrix(py::getattr(source, "matrix"));
  const Statistics found{SumsForm(form),
                         source.attr("centred").cast<bool>(),
                         source.attr("n_rows").cast<Index>(),
                         vector_of(py::getattr(source, "shift")),
                         vector_of(py::getattr(source, "squares")),
                         {shared(matrix.array()), matrix.view().data()},
                         matrix.view().rows()};
  require(form < 3 && matrix.view().cols() == found.matrix().cols() && found.n_targets() > 0,
          "the statistics have a wrong size");
  found.sums();  // which checks the other sizes
  return found;
}

/// From the `TimeFolds` of readouts/ridge.
TimeFolds to_folds(py::handle source, const Statistics& whole) {
  TimeFolds folds{{},
                  source.attr("next_row").cast<Index>(),
                  GivenRows(py::getattr(source, "ends")).view(),
                  vector_of(py::getattr(source, "steps"))};
  const Index m = whole.n_targets();
  bool fits = folds.steps.size() == m && folds.ends.cols() == m &&
              (folds.ends.rows() == 0 || folds.ends.rows() == 2);
  const auto parts = source.attr("parts").cast<std::array<py::object, 3>>();
  for (int k = 0; k < 3; ++k) {
    folds.parts[k] = to_statistics(parts[k]);
    fits &= folds.parts[k].n_targets() == m && folds.parts[k].n_features() == whole.n_features();
  }
  require(fits, "the statistics of the blocks of time do not match each other");
  return folds;
}

}  // namespace ridge_path

template <>
struct Argument<Statistics> {
  explicit Argument(py::handle source) : value(ridge_path::to_statistics(source)) {}
  const Statistics& get() { return value; }
  Statistics value;
};

/// The arguments of the `Statistics` of readouts/ridge.
template <>
py::object returned(Statistics s) {
  return py::make_tuple(s.n_features(), s.centred, s.n_rows, returned(Vector<double>(s.shift)),
                        ridge_path::kForms[int(s.form)],
                        ridge_path::array_over(s.values, s.height, s.matrix().cols()),
                        returned(Vector<double>(s.squares)));
}

template <>
py::object returned(TimeFolds folds) {
  py::object parts = returned_all(folds.parts[0], folds.parts[1], folds.parts[2]);
  return returned_all(parts, folds.next_row, folds.ends, folds.steps);
}

template <>
py::object returned(Gathered rows) {
  py::object folds = rows.folds ? returned(std::move(*rows.folds)) : py::none();
  return returned_all(rows.statistics, folds);
}

template <>
py::object returned(AlphaChoice choice) {
  py::object alpha =
      choice.alpha.size() == 1 ? returned(choice.alpha[0]) : returned(std::move(choice.alpha));
  return choice.scores.size() ? returned_all(alpha, choice.alphas, choice.scores)
                              : returned_all(alpha);
}

template <>
py::object returned(Fits fits) {
  return returned_all(fits.weights, fits.intercepts);
}

template <>
py::object returned(RidgeFit found) {
  return returned_all(found.rows, found.choice, found.fit);
}

}  // namespace echolift::bindings

namespace echolift::bindings::ridge_path {

/// `run` is the host of `Lapack`, and `lost` is that of `RidgeRule`.
std::unique_ptr<RidgePath> make_path(py::handle statistics, py::handle folds, bool precise,
                                     py::handle factors, py::handle run, py::handle lost) {
  Gathered rows{to_statistics(statistics), std::nullopt};
  if (!folds.is_none()) rows.folds = to_folds(folds, rows.statistics);
  RidgeRule rule{{precise, Argument<Lapack>(run).get()}, std::nullopt, nullptr};
  if (!factors.is_none()) rule.factors = vector_of(factors);
  rule.lost = [lost = shared(lost)](double alpha) {
    const py::gil_scoped_acquire gil;
    py::handle(lost.get())(alpha);
  };
  return std::make_unique<RidgePath>(std::move(rows), std::move(rule));
}

/// The values, V', the loadings, and each target's sum of squares.
auto spectrum(RidgePath& path) {
  const Spectrum& found = path.decomposition().spectrum();
  return std::tuple(found.values, path.decomposition().directions(), found.loadings,
                    path.centred().moments().total);
}

auto normal_equations(RidgePath& path, Progress& progress) {
  return path.decomposition().normal_equations(progress);
}

/// Has no rows where those of the path do not allow it.
Matrix<double> left_out_misses(RidgePath& path, double alpha) {
  return path.centred().leaves_out() ? path.decomposition().misses(alpha) : Matrix<double>();
}

Gathered with_blocks(const RidgePath& path, const ReadBlocks& read, Index n_rows,
                     Progress& progress) {
  return extended(path.rows(), read, n_rows, path.rule().sums, progress);
}

Gathered with_later(const RidgePath& path, const RidgePath& later, Progress& progress) {
  return merged(path.rows(), later.rows(), path.rule().sums, progress);
}

/// A copy of the statistics, in the form that would suit `n_rows` more rows.
Statistics with_room_for(const RidgePath& path, Index n_rows, Progress& progress) {
  return Summation(path.rows().statistics, n_rows, path.rule().sums, progress).finish();
}

std::tuple<Matrix<double>, Vector<double>, Vector<double>> cautious_fit(
    const Statistics& statistics) {
  const Index m = statistics.n_targets();
  Matrix<double> coef(m, statistics.n_features());
  Vector<double> intercepts(m), residuals(m);
  solve_cautiously(statistics.sums(), view(coef), {intercepts.data(), m}, {residuals.data(), m});
  return {std::move(coef), std::move(intercepts), std::move(residuals)};
}

void bind_centred(py::module_& m) {
  py::class_<CentredSums> centred(m, "Centred", py::module_local());
  const auto values = [&](const char* name, Vector<double> (*of)(const CentredSums&)) {
    centred.def_property_readonly(name,
                                  [of](const CentredSums& self) { return returned(of(self)); });
  };
  using Self = const CentredSums&;
  using Values = Vector<double>;
  values("feature_means",
         [](Self s) -> Values { return s.moments().means.head(s.scale().size()); });
  values("target_means",
         [](Self s) -> Values { return s.moments().means.tail(s.moments().total.size()); });
  values("sizes", [](Self s) { return s.moments().sizes; });
  values("scale", [](Self s) { return s.scale(); });
  values("shares", [](Self s) { return s.shares(); });
  centred.def_property_readonly("size", &CentredSums::size)
      .def_property_readonly("free_rows", &CentredSums::free_rows)
      .def_property_readonly("mean_share",
                             [](Self s) { return s.statistics().centred / s.moments().weight; })
      .def("fits", [](Self self, py::handle solutions, bool exact) {
        const GivenRows given(solutions);
        return returned(exact ? self.exact_fits(given.view()) : self.fits(given.view()));
      });
}

const Topic topic("ridge_path", [](py::module_& m) {
  bind_centred(m);
  m.def("cautious_fit", routine(cautious_fit));
  py::class_<RidgePath>(m, "Path", py::module_local())
      .def(py::init(&make_path))
      .def("extended", routine(with_blocks))
      .def("merged", routine(with_later))
      .def("with_room_for", routine(with_room_for))
      .def("learn", routine(learn))
      .def("candidates", routine(&RidgePath::candidates))
      .def("solve", routine(&RidgePath::solve))
      .def("solve_each", routine(&RidgePath::solve_each))
      .def("scores", routine(&RidgePath::scores))
      .def("best", routine(&RidgePath::best))
      .def("choose", routine(&RidgePath::choose))
      .def("spectrum", routine(spectrum))
      .def("normal_equations", routine(normal_equations))
      .def("left_out_misses", routine(left_out_misses))
      .def("centred", &RidgePath::centred, py::return_value_policy::reference_internal);
});

}  // namespace echolift::bindings::ridge_path
