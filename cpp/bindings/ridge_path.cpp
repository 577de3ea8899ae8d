// A ridge readout's statistics, its choice of alpha and its weights.
#include "echolift/models/readouts/ridge_path.hpp"

#include <string>

#include "callback.hpp"
#include "routines.hpp"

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

py::array array_over(const SharedMatrix& matrix) {
  return array_over({matrix, matrix->data()}, matrix->rows(), matrix->cols());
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

/// Holds the `Centred` of readouts/ridge.
class HostDecomposition final : public Decomposition {
 public:
  explicit HostDecomposition(py::handle host) : host_(shared(host)) {}

  py::object host() const { return py::reinterpret_borrow<py::object>(host_.get()); }

  Vector<double> candidates() override { return ask<Vector<double>>("candidates"); }
  Matrix<double> scores(ConstVectorView<double> alphas, bool automatic, bool leave_out) override {
    return ask<Matrix<double>>("scores", Vector<double>(alphas), automatic, leave_out);
  }
  Matrix<double> solve_each(ConstVectorView<double> alphas) override {
    return ask<Matrix<double>>("solve_each", Vector<double>(alphas));
  }
  Matrix<double> solve(ConstVectorView<double> alpha, bool spectral) override {
    return ask<Matrix<double>>("solve", Vector<double>(alpha), spectral);
  }

 private:
  template <class Result, class... Arguments>
  Result ask(const char* method, Arguments... arguments) const {
    const py::gil_scoped_acquire gil;
    return Converted<Result>(host().attr(method)(returned(std::move(arguments))...)).view();
  }

  std::shared_ptr<PyObject> host_;
};

std::unique_ptr<RidgePath> make_path(py::handle statistics, py::handle folds, bool precise,
                                     py::handle factors, py::handle fold, py::handle decompose) {
  Gathered rows{to_statistics(statistics), std::nullopt};
  if (!folds.is_none()) rows.folds = to_folds(folds, rows.statistics);
  RidgeRule rule;
  if (!factors.is_none()) rule.factors = vector_of(factors);
  rule.sums.precise = precise;
  rule.sums.fold = [fold = shared(fold)](const SharedMatrix& factor, const SharedMatrix& more) {
    const py::gil_scoped_acquire gil;
    py::handle(fold.get())(array_over(factor), array_over(more));
  };
  rule.decompose = [make = shared(decompose)](const Statistics& own) {
    const py::gil_scoped_acquire gil;
    return std::make_shared<HostDecomposition>(py::handle(make.get())(returned(own)));
  };
  return std::make_unique<RidgePath>(std::move(rows), std::move(rule));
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
  py::class_<CentredSums> centred(m, "CentredSums", py::module_local());
  centred
      .def(py::init([](py::handle statistics, py::handle factors) {
        return std::make_unique<CentredSums>(to_statistics(statistics),
                                             Argument<OptionalValues>(factors).get());
      }))
      .def_property_readonly("weight",
                             [](const CentredSums& self) { return self.moments().weight; })
      .def_property_readonly("size", &CentredSums::size)
      .def_property_readonly("shares", routine(&CentredSums::shares))
      .def("unit", &CentredSums::unit)
      .def("normal_equations", routine(&CentredSums::normal_equations))
      .def("fits", [](const CentredSums& self, py::handle solutions, bool exact) {
        const GivenRows given(solutions);
        return returned(exact ? self.exact_fits(given.view()) : self.fits(given.view()));
      });
  for (const auto& [name, member] : {std::pair("means", &ColumnMoments::means),
                                     {"squares", &ColumnMoments::squares},
                                     {"sizes", &ColumnMoments::sizes},
                                     {"total", &ColumnMoments::total}}) {
    centred.def_property_readonly(name, [member = member](const CentredSums& self) {
      return returned(self.moments().*member);
    });
  }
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
      .def("centred", [](RidgePath& self) {
        return static_cast<HostDecomposition&>(self.decomposition()).host();
      });
});

}  // namespace echolift::bindings::ridge_path
