#include "arrays.hpp"
#include "echolift/models/readouts/centred_sums.hpp"
#include "echolift/models/readouts/left_out.hpp"
#include "echolift/models/temporal/gram_product.hpp"

namespace echolift::bindings::ridge {

using Weights = std::optional<ConstVectorView<double>>;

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
        return computed(
            [&] { return self.squared_errors(blas(), rows_in(coefs), rows_in(intercepts)); });
      });
}

void bind_centred(py::module_& m) {
  py::class_<CentredSums> centred(m, "CentredSums", py::module_local());
  centred.def(py::init<const RowSums&, Weights>(), py::keep_alive<1, 2>())
      .def_property_readonly("weight",
                             [](const CentredSums& self) { return self.moments().weight; })
      .def_property_readonly("size", &CentredSums::size)
      .def_property_readonly("shares",
                             [](const CentredSums& self) { return copied(self.shares()); })
      .def("normal_equations",
           [](const CentredSums& self) {
             const auto [xx, xy] = self.normal_equations();
             return std::pair(copied(xx), copied(xy));
           })
      .def("reduction", &CentredSums::reduction, ReleaseGil())
      .def("intercepts", [](const CentredSums& self, const Given& weights) {
        return computed([&] { return self.intercepts(rows_in(weights)); });
      });
  for (const auto& [name, member] : {std::pair("means", &ColumnMoments::means),
                                     {"squares", &ColumnMoments::squares},
                                     {"sizes", &ColumnMoments::sizes},
                                     {"total", &ColumnMoments::total}}) {
    centred.def_property_readonly(name, [member = member](const CentredSums& self) {
      return copied(self.moments().*member);
    });
  }
}

void bind_reduction(py::module_& m) {
  m.def("candidate_alphas", [](double least, double largest, double precision, double unit) {
    return computed([&] { return candidate_alphas(least, largest, precision, unit); });
  });
  py::class_<Reduction>(m, "Reduction", py::module_local())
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
      return spectral_scores(flat(values), rows_in(loadings), flat(total), flat(alphas), n_rows,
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
            return scores_in_time(rows_in(held_out), rows_in(single), rows_in(gains), flat(steps));
          });
        });
  m.attr("LEAST_SLACK") = kLeastSlack;
  m.def("squared_misses", [](const Given& basis, const Given& gains, const Given& loadings,
                             const Given& slack, const Given& targets, Progress& progress) {
    return computed([&] {
      return squared_misses(blas(), rows_in(basis), rows_in(gains), rows_in(loadings),
                            rows_in(slack), rows_in(targets), progress);
    });
  });
  py::class_<KeptRows>(m, "KeptRows", py::module_local())
      .def(py::init([](const Given& z, bool centred, const Given& basis, const Given& values,
                       const Given& loadings, const Given& total) {
        const py::gil_scoped_release released;
        return std::make_unique<KeptRows>(blas(), rows_in(z), centred, rows_in(basis), flat(values),
                                          rows_in(loadings), flat(total));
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
  bind_centred(m);
  bind_scores(m);
});

}  // namespace echolift::bindings::ridge
