// Looks at whole arrays, for checks that every call makes. NumPy's take longer than a short run.
#include "common.hpp"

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

/// Widens `range`, which is the lows above the highs, to hold the rows. NaN is left out of both.
template <class T>
void widen(MatrixView<double> range, ConstMatrixView<T> rows) {
  require(range.rows() == 2 && range.cols() == rows.cols(), "the range must match the rows");
  double *low = row_of(range, 0), *high = row_of(range, 1);
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index j = 0; j < rows.cols(); ++j) {
      const double x = rows(i, j);
      if (x < low[j] || std::isnan(low[j])) low[j] = x;
      if (x > high[j] || std::isnan(high[j])) high[j] = x;
    }
  }
}

/// Whether the first `count` rows of each sequence lie within `range`, widened on both sides by
/// `margin` times its length. NaN does not.
template <class T>
bool starts_within(ConstMatrixView<T> rows, ConstVectorView<Index> offsets, Index count,
                   ConstMatrixView<double> range, double margin) {
  require(range.rows() == 2 && range.cols() == rows.cols() && (offsets.array() >= 0).all() &&
              (offsets.array() <= rows.rows()).all(),
          "the range and the offsets must match the rows");
  const Vector<double> room = margin * (range.row(1) - range.row(0));
  bool inside = true;
  for (Index s = 0; s + 1 < offsets.size(); ++s) {
    for (Index i = offsets[s]; i < offsets[s + 1] && i - offsets[s] < count; ++i) {
      for (Index j = 0; j < rows.cols(); ++j) {
        inside &= rows(i, j) >= range(0, j) - room[j] && rows(i, j) <= range(1, j) + room[j];
      }
    }
  }
  return inside;
}

/// Whether, in the last `count` rows of every sequence, some column moves by over `share` of its
/// `range`.
template <class T>
bool ends_move(ConstMatrixView<T> rows, ConstVectorView<Index> offsets, Index count,
               ConstMatrixView<double> range, double share) {
  require(range.rows() == 2 && range.cols() == rows.cols(), "the range must match the rows");
  for (Index s = 1; s < offsets.size(); ++s) {
    require(count > 0 && count <= offsets[s] && offsets[s] <= rows.rows(), "too few rows");
    const auto last = rows.middleRows(offsets[s] - count, count).template cast<double>();
    const auto spans = last.colwise().maxCoeff() - last.colwise().minCoeff();
    if ((spans.array() <= share * (range.row(1) - range.row(0)).array()).all()) return false;
  }
  return true;
}

template <class T>
void bind(py::module_& m) {
  m.def("widen", widen<T>);
  m.def("starts_within", starts_within<T>);
  m.def("ends_move", ends_move<T>);
}

const Topic topic("checks", [](py::module_& m) {
  m.def("all_finite", all_finite, "values"_a, "allow_nan"_a = false);
  bind<double>(m);
  bind<float>(m);
});

}  // namespace echolift::bindings::checks
