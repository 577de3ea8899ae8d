// Looks at whole arrays, for checks that every call makes. NumPy's take longer than a short run.
#include "routines.hpp"

namespace echolift::bindings::checks {

template <class T>
bool is_sound(const py::array& given, bool allow_nan) {
  const ConstVectorView<T> values(static_cast<const T*>(given.data()), given.size());
  return allow_nan ? !(values.array().abs() == T(HUGE_VAL)).any() : (values * T(0)).sum() == 0;
}

/// False also means that the array is not of contiguous floats, and so has not been looked at.
bool all_finite(const py::array& values, bool allow_nan) {
  if (!(values.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_)) return false;
  if (py::array_t<double, py::array::c_style>::check_(values)) {
    return is_sound<double>(values, allow_nan);
  }
  return py::array_t<float, py::array::c_style>::check_(values) &&
         is_sound<float>(values, allow_nan);
}

/// The lows above the highs of all the rows, or None if a column has no value but NaN.
py::object range_of(const py::list& parts) {
  require(!parts.empty(), "some rows are needed");
  Matrix<double> range(2, GivenRows(parts[0]).view().cols());
  range.row(0).fill(HUGE_VAL), range.row(1).fill(-HUGE_VAL);
  double *low = row_of(range, 0), *high = row_of(range, 1);
  for (const py::handle part : parts) {
    const GivenRows given(part);
    const ConstMatrixView<double> rows = given.view();
    require(rows.cols() == range.cols(), "the parts differ in their columns");
    for (Index i = 0; i < rows.rows(); ++i) {
      for (Index j = 0; j < rows.cols(); ++j) {
        low[j] = std::min(low[j], rows(i, j)), high[j] = std::max(high[j], rows(i, j));
      }
    }
  }
  return range.allFinite() ? returned(std::move(range)) : py::none();
}

/// Adds rows to the `known` sums of each column, which may be None: the count of its values that
/// are not NaN, their total, and the total of each times its number among them.
py::object drift_sums(py::handle known, const py::list& parts) {
  require(!parts.empty(), "some rows are needed");
  Matrix<double> sums = Matrix<double>::Zero(3, GivenRows(parts[0]).view().cols());
  if (!known.is_none()) sums = GivenRows(known).view();
  for (const py::handle part : parts) {
    const GivenRows given(part);
    const ConstMatrixView<double> rows = given.view();
    require(sums.rows() == 3 && rows.cols() == sums.cols(), "the parts differ in their columns");
    for (Index j = 0; j < rows.cols(); ++j) {
      double count = sums(0, j), total = sums(1, j), moment = sums(2, j);
      for (const double value : rows.col(j)) {
        if (!std::isnan(value)) total += value, moment += count++ * value;
      }
      sums.col(j) << count, total, moment;
    }
  }
  return returned(std::move(sums));
}

/// For each column of `y`, another column of `x` that holds the same values one row later, or None.
/// NaN matches anything, and either array may have been given in single precision.
py::object next_value_columns(ConstMatrixView<double> x, ConstMatrixView<double> y) {
  require(x.rows() == y.rows(), "the arrays differ in their rows");
  const auto matches = [&](Index target, Index column) {
    bool seen = false;
    for (Index i = 1; i < x.rows(); ++i) {
      const float a = float(x(i, column)), b = float(y(i - 1, target));
      if (a < b || a > b) return false;
      seen |= a == b;
    }
    return seen;
  };
  Vector<Index> found(y.cols());
  Index t = 0;
  for (; t < std::min(y.cols(), x.cols()) && matches(t, t); ++t) found[t] = t;
  if (t == y.cols()) return returned(std::move(found));
  for (t = 0; t < y.cols(); ++t) {
    Index& column = found[t] = 0;
    while (column < x.cols() && !matches(t, column)) ++column;
    if (column == x.cols() || (found.head(t).array() == column).any()) return py::none();
  }
  return returned(std::move(found));
}

/// The share of the values w x + bias, over all the rows x, whose size is above `limit`.
double share_beyond(ConstMatrixView<double> x, ConstMatrixView<double> w,
                    ConstVectorView<double> bias, double limit) {
  require(x.cols() == w.cols() && bias.size() == w.rows(), "the weights do not match the rows");
  Index count = 0;
  for (Index i = 0; i < x.rows(); ++i) {
    for (Index k = 0; k < w.rows(); ++k) {
      count += std::abs(w.row(k).dot(x.row(i)) + bias[k]) > limit;
    }
  }
  return double(count) / double(x.rows() * w.rows());
}

/// Whether all the rows lie within `range`, widened on both sides by `margin` times its length. NaN
/// does not.
template <class Rows>
bool lie_within(const Rows& rows, ConstMatrixView<double> range, double margin) {
  require(range.rows() == 2 && range.cols() == rows.cols(), "the range must match the rows");
  const Vector<double> room = margin * (range.row(1) - range.row(0));
  bool inside = true;
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index j = 0; j < rows.cols(); ++j) {
      inside &= rows(i, j) >= range(0, j) - room[j] && rows(i, j) <= range(1, j) + room[j];
    }
  }
  return inside;
}

/// Whether the first `count` rows of each sequence lie within `range`.
template <class T>
bool starts_within(ConstMatrixView<T> rows, ConstVectorView<Index> offsets, Index count,
                   const py::array& range) {
  const GivenRows limits(range);
  for (Index s = 0; s + 1 < offsets.size(); ++s) {
    const Index size = std::min(count, offsets[s + 1] - offsets[s]);
    require(offsets[s] >= 0 && size >= 0 && offsets[s] + size <= rows.rows(), "too few rows");
    if (!lie_within(rows.middleRows(offsets[s], size), limits.view(), 0)) return false;
  }
  return true;
}

/// Whether (n_runs, n_steps, n_columns) values lie within the `margin` of `range`, and some column
/// moves by over `share` of its range in each run's last `count` steps, if it has so many.
bool stay_and_move(const py::array& runs, const py::array& range, double margin, Index count,
                   double share) {
  require(runs.ndim() == 3, "the runs need three axes");
  const GivenRows limits(range);
  const Index n_steps = runs.shape(1);
  const auto judge = [&](const auto& rows) {
    if (!lie_within(rows, limits.view(), margin)) return false;
    const auto least = (share * (limits.view().row(1) - limits.view().row(0)).array()).eval();
    for (Index end = n_steps; 0 < count && count <= n_steps && end <= rows.rows(); end += n_steps) {
      const auto last = rows.middleRows(end - count, count).template cast<double>();
      if (((last.colwise().maxCoeff() - last.colwise().minCoeff()).array() <= least).all())
        return false;
    }
    return true;
  };
  return std::visit(judge, Argument<RowBlock>(runs).get());
}

const Topic topic("checks", [](py::module_& m) {
  m.def("all_finite", all_finite, "values"_a, "allow_nan"_a = false);
  m.def("range_of", range_of);
  m.def("drift_sums", drift_sums);
  m.def("next_value_columns", next_value_columns);
  m.def("share_beyond", routine(share_beyond));
  m.def("starts_within", starts_within<double>);
  m.def("starts_within", starts_within<float>);
  m.def("stay_and_move", stay_and_move);
});

}  // namespace echolift::bindings::checks
