#include <functional>
#include <numeric>

#include "common.hpp"
#include "echolift/models/readouts/left_out.hpp"
#include "echolift/models/readouts/reduction.hpp"
#include "echolift/models/readouts/row_sums.hpp"
#include "echolift/models/temporal/gram_product.hpp"

namespace echolift::bindings::ridge {

using Weights = std::optional<ConstVectorView<double>>;

/// An array that is only read. It is converted if its type or order differs.
using Given = py::array_t<double, py::array::c_style | py::array::forcecast>;

ConstVectorView<double> flat(const Given& values) { return {values.data(), values.size()}; }

/// All but the last axis are the rows.
ConstMatrixView<double> rows(const Given& values) {
  require(values.ndim() >= 2, "a matrix is needed");
  const auto* last = values.shape() + values.ndim() - 1;
  return {values.data(), std::accumulate(values.shape(), last, Index(1), std::multiplies<>()),
          *last};
}

/// Runs `work` without the GIL, and returns its vector or matrix as an array.
template <class Work>
py::array computed(Work work) {
  const auto result = [&] {
    const py::gil_scoped_release released;
    return work();
  }();
  using Result = py::array_t<typename decltype(result)::Scalar>;
  if (decltype(result)::ColsAtCompileTime == 1) return Result(result.size(), result.data());
  return Result({result.rows(), result.cols()}, result.data());
}

template <class T>
void bind(py::module_& m) {
  m.def("shift_near_mean", [](ConstMatrixView<T> x, ConstMatrixView<double> y, Weights weights) {
    return computed([&] { return shift_near_mean(x, y, weights); });
  });
  m.def(
      "pack",
      [](ConstMatrixView<T> x, ConstMatrixView<double> y, Weights weights,
         ConstVectorView<double> shift, VectorView<double> squares, MatrixView<double> out) {
        const DesignRows<T> z(x, y, weights, shift);
        require(out.rows() == z.rows() && out.cols() == z.width(), "the output has a wrong size");
        z.add_target_squares(squares);
        z.pack(0, z.rows(), out.data());
      },
      ReleaseGil());
  m.def(
      "add_gram",
      [](ConstMatrixView<T> x, ConstMatrixView<double> y, Weights weights,
         ConstVectorView<double> shift, MatrixView<double> gram, VectorView<double> squares,
         Progress& progress) {
        const DesignRows<T> z(x, y, weights, shift);
        z.add_target_squares(squares);
        add_gram(z, gram, progress);
      },
      ReleaseGil());
  m.def(
      "add_product",
      [](ConstMatrixView<T> x, ConstMatrixView<double> y, Weights weights,
         ConstVectorView<double> shift, ConstMatrixView<double> vectors, MatrixView<double> out) {
        const DesignRows<T> z(x, y, weights, shift);
        GramProduct product(vectors, shift);
        const Index n = z.rows(), parts = threads_for(double(n) * double(vectors.size()));
        parallel_for(parts, [&](Index part) {
          product.add_rows(part, z, n * part / parts, n * (part + 1) / parts);
        });
        product.add_to(out);
      },
      ReleaseGil());
}

void bind_sums(py::module_& m) {
  m.def(
      "add_gram_of_rows",
      [](ConstMatrixView<double> z, MatrixView<double> gram, Progress& progress) {
        add_gram(PackedRows(z), gram, progress);
      },
      ReleaseGil());
  m.def("add_row_products", [](py::array_t<double> x, MatrixView<double> out, Progress& progress) {
    require(x.ndim() == 2, "a matrix is needed");
    if (x.strides(1) != sizeof(double) || x.strides(0) % sizeof(double)) x = Given(x);
    const TransposedRows z(x.data(), x.shape(0), x.shape(1), x.strides(0) / Index(sizeof(double)));
    const py::gil_scoped_release released;
    add_gram(z, out, progress);
  });
  m.def("factor_in_place", factor_in_place, ReleaseGil());
  m.def("solve_in_place", [](MatrixView<double> a, Progress& progress) {
    return computed([&] { return solve_in_place(a, progress); });
  });
  m.def("centre_gram", centre_gram, ReleaseGil());
  m.attr("CAUTIOUS_SHARE") = kCautiousShare;
  py::class_<RowSums>(m, "RowSums", py::module_local())
      .def(py::init<ConstMatrixView<double>, bool, bool, ConstVectorView<double>,
                    ConstVectorView<double>>(),
           py::keep_alive<1, 2>(), py::keep_alive<1, 5>(), py::keep_alive<1, 6>())
      .def("solve_cautiously", solve_cautiously, ReleaseGil())
      .def("solve",
           [](const RowSums& self, const Given& penalties, Progress& progress) {
             Vector<double> each = flat(penalties);
             if (penalties.size() == 1) each.setConstant(self.n_features(), *penalties.data());
             return computed([&] { return self.solve(const_view(each), progress); });
           })
      .def("targets_add_up", &RowSums::targets_add_up)
      .def("squared_errors", [](const RowSums& self, const Given& coefs, const Given& intercepts) {
        return computed([&] { return self.squared_errors(blas(), rows(coefs), rows(intercepts)); });
      });
  py::class_<ColumnMoments> moments(m, "ColumnMoments", py::module_local());
  moments.def(py::init<const RowSums&>(), ReleaseGil())
      .def_readonly("weight", &ColumnMoments::weight);
  for (const auto& [name, member] : {std::pair("sums", &ColumnMoments::sums),
                                     {"offsets", &ColumnMoments::offsets},
                                     {"means", &ColumnMoments::means},
                                     {"lost", &ColumnMoments::lost},
                                     {"squares", &ColumnMoments::squares},
                                     {"sizes", &ColumnMoments::sizes},
                                     {"total", &ColumnMoments::total}}) {
    moments.def_property_readonly(name, [member = member](const ColumnMoments& self) {
      return py::array_t<double>((self.*member).size(), (self.*member).data());
    });
  }
}

void bind_reduction(py::module_& m) {
  m.def("candidate_alphas", [](double least, double largest, double precision, double unit) {
    return computed([&] { return candidate_alphas(least, largest, precision, unit); });
  });
  py::class_<Reduction>(m, "Reduction", py::module_local())
      .def(py::init([](const Given& xx, const Given& xy, const Given& total, double unit,
                       Progress& progress) {
        const py::gil_scoped_release released;
        return std::make_unique<Reduction>(rows(xx), rows(xy), flat(total), unit, progress);
      }))
      .def("resolves",
           [](const Reduction& self, const Given& alphas) {
             return computed([&] { return self.resolves(flat(alphas)); });
           })
      .def("candidates",
           [](const Reduction& self) { return computed([&] { return self.candidates(); }); })
      .def(
          "solve_each",
          [](const Reduction& self, const Given& alphas, Progress& progress) {
            return computed([&] { return self.solve_each(flat(alphas), progress); })
                .reshape({alphas.size(), self.n_targets(), self.n_features()})
                .attr("transpose")(2, 0, 1);
          },
          "alphas"_a, "report"_a = py::none())
      .def(
          "solve",
          [](const Reduction& self, const Given& alpha, Progress& progress) {
            Vector<double> alphas = flat(alpha);
            if (alpha.size() == 1) alphas.setConstant(self.n_targets(), *alpha.data());
            return py::object(
                computed([&] { return self.solve(const_view(alphas), progress); }).attr("T"));
          },
          "alpha"_a, "report"_a = py::none())
      .def("scores", [](const Reduction& self, const Given& alphas, double n_rows, bool blend) {
        return computed([&] { return self.scores(flat(alphas), n_rows, blend); });
      });
}

void bind_scores(py::module_& m) {
  m.def("spectral_scores", [](const Given& values, const Given& loadings, const Given& total,
                              const Given& alphas, double n_rows, bool blend) {
    return computed([&] {
      return spectral_scores(flat(values), rows(loadings), flat(total), flat(alphas), n_rows,
                             blend);
    });
  });
  m.def("time_block", [](Index row) {
    const TimeBlock block(row);
    return std::pair(block.part, block.end);
  });
  m.def("scores_in_time",
        [](const Given& held_out, const Given& single, const Given& gains, const Given& steps) {
          return computed([&] {
            return scores_in_time(rows(held_out), rows(single), rows(gains), flat(steps));
          });
        });
  m.attr("LEAST_SLACK") = kLeastSlack;
  m.def("squared_misses", [](const Given& basis, const Given& gains, const Given& loadings,
                             const Given& slack, const Given& targets, Progress& progress) {
    return computed([&] {
      return squared_misses(blas(), rows(basis), rows(gains), rows(loadings), rows(slack),
                            rows(targets), progress);
    });
  });
  py::class_<KeptRows>(m, "KeptRows", py::module_local())
      .def(py::init([](const Given& z, bool centred, const Given& basis, const Given& values,
                       const Given& loadings, const Given& total) {
        const py::gil_scoped_release released;
        return std::make_unique<KeptRows>(blas(), rows(z), centred, rows(basis), flat(values),
                                          rows(loadings), flat(total));
      }))
      .def_property_readonly("n_distinct", &KeptRows::n_distinct)
      .def("scores",
           [](const KeptRows& self, const Given& alphas, Progress& progress) {
             return computed([&] { return self.scores(flat(alphas), progress); });
           })
      .def("misses", [](const KeptRows& self, double alpha) {
        return computed([&] { return self.misses(alpha); });
      });
}

const Topic topic("ridge", [](py::module_& m) {
  bind<double>(m);
  bind<float>(m);
  bind_sums(m);
  bind_reduction(m);
  bind_scores(m);
});

}  // namespace echolift::bindings::ridge
