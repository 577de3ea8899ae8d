// Binds whole routines, which need no Python wrapper: they convert the arrays that they read, and
// allocate those that they return. A topic specialises `Argument` and `returned` for its own types.
#pragma once

#include <functional>
#include <memory>
#include <numeric>
#include <tuple>

#include "common.hpp"
#include "echolift/models/readouts/training_block.hpp"

namespace echolift::bindings {

/// A view of an array that was converted if its type or order differed, which it keeps alive. A
/// vector takes all the values, and a matrix has all but the last axis as its rows. Make and
/// destroy it with the GIL held.
template <class Plain>
class Converted {
  using T = typename Plain::Scalar;
  using Array = py::array_t<T, int(py::array::c_style) | int(py::array::forcecast) |
                                   int(py::detail::npy_api::NPY_ARRAY_ALIGNED_)>;

 public:
  explicit Converted(py::handle source) : array_(py::reinterpret_borrow<py::object>(source)) {
    require(Plain::ColsAtCompileTime == 1 || array_.ndim() >= 2, "a matrix is needed");
  }

  py::handle array() const { return array_; }

  Eigen::Map<const Plain> view() const {
    if constexpr (Plain::ColsAtCompileTime == 1) {
      return {array_.data(), array_.size()};
    } else {
      const auto* last = array_.shape() + array_.ndim() - 1;
      const Index rows = std::accumulate(array_.shape(), last, Index(1), std::multiplies<>());
      return {array_.data(), rows, *last};
    }
  }

 private:
  Array array_;
};

using GivenRows = Converted<Matrix<double>>;
using GivenValues = Converted<Vector<double>>;
using OptionalValues = std::optional<ConstVectorView<double>>;

/// Makes an argument of the type T from a Python object, and holds what that needs.
template <class T>
struct Argument {
  explicit Argument(py::handle source) {
    if (!caster.load(source, true)) throw py::type_error("an argument has the wrong type");
  }
  T& get() { return py::detail::cast_op<T&>(caster); }
  py::detail::make_caster<T> caster;
};

template <class Plain>
struct Argument<Eigen::Map<const Plain>> {
  explicit Argument(py::handle source) : array(source) {}
  Eigen::Map<const Plain> get() { return array.view(); }
  Converted<Plain> array;
};

template <>
struct Argument<OptionalValues> {
  explicit Argument(py::handle source) {
    if (!source.is_none()) array.emplace(source);
  }
  OptionalValues get() { return array ? OptionalValues(array->view()) : std::nullopt; }
  std::optional<GivenValues> array;
};

/// Rows stay in float32 if they are so.
template <>
struct Argument<RowBlock> {
  explicit Argument(py::handle source) {
    if (py::array_t<float>::check_(source)) {
      narrow.emplace(source);
    } else {
      wide.emplace(source);
    }
  }
  RowBlock get() { return narrow ? RowBlock(narrow->view()) : RowBlock(wide->view()); }
  std::optional<Converted<Matrix<float>>> narrow;
  std::optional<GivenRows> wide;
};

/// Makes a pass over a source of training.cpp, `most` rows at a time. It needs the GIL.
void read_states(py::handle source, Index most, const TakeBlock& take);

/// The `read` of some `Blocks`. If their rows are states, those are made here too.
template <>
struct Argument<ReadBlocks> {
  explicit Argument(py::handle source) : read(source) {}
  ReadBlocks get() {
    return [read = read](const TakeBlock& take) {
      const py::gil_scoped_acquire gil;
      if (py::hasattr(read, "state_source")) {
        return read_states(py::getattr(read, "state_source"), read.attr("most_rows").cast<Index>(),
                           take);
      }
      for (const py::handle item : read()) {
        const auto [X, Y, shares] = item.cast<std::tuple<py::object, py::object, py::object>>();
        Argument<RowBlock> features(X);
        const GivenRows targets(Y);
        Argument<OptionalValues> weights(shares);
        const py::gil_scoped_release released;
        take(TrainingBlock{features.get(), targets.view(), weights.get()});
      }
    };
  }
  py::handle read;
};

// Results become Python objects. An array takes over the memory of its matrix.
template <class T, int Cols, int Options>
py::object returned(Eigen::Matrix<T, Eigen::Dynamic, Cols, Options> values) {
  using Plain = decltype(values);
  auto moved = std::make_unique<Plain>(std::move(values));
  const py::capsule owner(moved.get(), [](void* owned) { delete static_cast<Plain*>(owned); });
  const Plain& kept = *moved.release();
  if (Cols == 1) return py::array_t<T>(kept.size(), kept.data(), owner);
  return py::array_t<T>({kept.rows(), kept.cols()}, kept.data(), owner);
}

template <class T>
py::object returned(T value) {
  return py::cast(std::move(value));
}

inline py::object returned(py::object value) { return value; }

template <class... Parts>
py::object returned_all(Parts&... parts) {
  return py::make_tuple(returned(std::move(parts))...);
}

template <class... Parts>
py::object returned(std::tuple<Parts...> parts) {
  return std::apply(returned_all<Parts...>, parts);
}

template <class First, class Second>
py::object returned(std::pair<First, Second> pair) {
  return returned_all(pair.first, pair.second);
}

/// Runs `work` without the GIL, and returns its result.
template <class Work>
auto without_gil(Work work) {
  const py::gil_scoped_release released;
  return work();
}

template <class>
using Object = py::handle;

/// Converts the arguments, calls `function` without the GIL, and converts the result.
template <class... Parameters, class Function>
py::object call(Function function, Object<Parameters>... objects) {
  std::tuple<Argument<std::decay_t<Parameters>>...> arguments(objects...);
  const auto with = [&](auto&... each) { return function(each.get()...); };
  return returned(without_gil([&] { return std::apply(with, arguments); }));
}

/// The function as Python calls it.
template <class Result, class... Parameters>
auto routine(Result (*function)(Parameters...)) {
  return [function](Object<Parameters>... objects) {
    return call<Parameters...>(function, objects...);
  };
}

/// The same for a method.
template <class Result, class Class, class... Parameters>
auto routine(Result (Class::*method)(Parameters...)) {
  return [method](py::handle self, Object<Parameters>... objects) {
    return call<Class, Parameters...>(std::mem_fn(method), self, objects...);
  };
}

template <class Result, class Class, class... Parameters>
auto routine(Result (Class::*method)(Parameters...) const) {
  return [method](py::handle self, Object<Parameters>... objects) {
    return call<Class, Parameters...>(std::mem_fn(method), self, objects...);
  };
}

/// The same for one that takes the BLAS first. It calls that from one thread only.
template <class Result, class... Parameters>
auto blas_routine(Result (*function)(const Blas&, Parameters...)) {
  return [function](Object<Parameters>... objects) {
    const auto with_blas = [function](auto&&... each) { return function(blas(), each...); };
    return call<Parameters...>(with_blas, objects...);
  };
}

}  // namespace echolift::bindings
