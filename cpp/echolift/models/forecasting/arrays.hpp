// Arrays of any rank for the arithmetic on panels.
//
// Every index is checked. So arrays that do not suit one another, as in a damaged model, raise an
// error, and the loops that use them need no checks of their own.
#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <memory>

#include "echolift/core/types.hpp"

namespace echolift::panels {

inline constexpr char kMismatch[] = "the shapes or indices of some arrays do not suit one another";

template <int Rank>
using Shape = std::array<Index, Rank>;

/// Values that belong to someone else. The strides count elements, and are not negative.
template <class T, int Rank>
class View {
 public:
  View() = default;
  View(const T* data, Shape<Rank> shape, Shape<Rank> strides)
      : data_(data), shape_(shape), strides_(strides) {}

  Index size(int axis = 0) const { return shape_[axis]; }
  const Shape<Rank>& shape() const { return shape_; }

  template <class... Indices>
  const T& operator()(Indices... indices) const {
    return data_[place_of(indices...)];
  }

  /// Some rows of one column of a matrix. They are checked once, which suits the longest loops.
  auto column(Index j, Index first, Index stop) const {
    static_assert(Rank == 2);
    using Column = Eigen::Map<const Eigen::Array<T, Eigen::Dynamic, 1>, 0, Eigen::InnerStride<>>;
    require(0 <= j && j < size(1) && 0 <= first && first <= stop && stop <= size(0), kMismatch);
    return Column(data_ + first * strides_[0] + j * strides_[1], stop - first,
                  Eigen::InnerStride<>(strides_[0]));
  }

 protected:
  template <class... Indices>
  Index place_of(Indices... indices) const {
    static_assert(sizeof...(indices) == Rank);
    const Shape<Rank> at{Index(indices)...};
    Index place = 0;
    for (int axis = 0; axis < Rank; ++axis) {
      if (std::size_t(at[axis]) >= std::size_t(shape_[axis])) refuse();
      place += at[axis] * strides_[axis];
    }
    return place;
  }

  const T* data_ = nullptr;
  Shape<Rank> shape_{}, strides_{};

 private:
  [[noreturn, gnu::cold]] static void refuse() { throw std::invalid_argument(kMismatch); }
};

template <int Rank>
using Numbers = View<double, Rank>;
template <int Rank>
using Integers = View<Index, Rank>;
template <int Rank>
using Flags = View<bool, Rank>;

/// Values of its own, in C order.
template <class T, int Rank>
class Array : public View<T, Rank> {
 public:
  explicit Array(Shape<Rank> shape, T value = T()) {
    constexpr Index kMostValues = std::numeric_limits<Index>::max() / sizeof(T);
    Index count = 1;
    for (int axis = Rank - 1; axis >= 0; --axis) {
      require(shape[axis] >= 0 && (count == 0 || shape[axis] <= kMostValues / count), kMismatch);
      this->strides_[axis] = count;
      count *= shape[axis];
    }
    values_.reset(new T[count]);
    std::fill_n(values_.get(), count, value);
    this->data_ = values_.get();
    this->shape_ = shape;
  }

  using View<T, Rank>::operator();
  template <class... Indices>
  T& operator()(Indices... indices) {
    return values_[this->place_of(indices...)];
  }

  /// Hands the values over to the caller, who must `delete[]` them.
  T* release() { return values_.release(); }

 private:
  std::unique_ptr<T[]> values_;
};

template <class Container>
auto to_array(const Container& values) {
  Array<typename Container::value_type, 1> array({size_of(values)});
  for (Index i = 0; i < array.size(); ++i) array(i) = values[i];
  return array;
}

}  // namespace echolift::panels
