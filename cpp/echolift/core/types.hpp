// Views and buffers. Rows are samples and are contiguous, as in NumPy.
#pragma once

#include <Eigen/Core>
#include <cstddef>
#include <new>
#include <stdexcept>
#include <vector>

namespace echolift {

using Index = Eigen::Index;

inline constexpr std::size_t kCacheLine = 64;

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <class T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;
template <class T>
using MatrixView = Eigen::Map<Matrix<T>>;
template <class T>
using ConstMatrixView = Eigen::Map<const Matrix<T>>;
template <class T>
using VectorView = Eigen::Map<Vector<T>>;
template <class T>
using ConstVectorView = Eigen::Map<const Vector<T>>;

template <class T>
MatrixView<T> view(Matrix<T>& m) {
  return {m.data(), m.rows(), m.cols()};
}
template <class T>
ConstMatrixView<T> const_view(const Matrix<T>& m) {
  return {m.data(), m.rows(), m.cols()};
}
template <class T>
ConstVectorView<T> const_view(const Vector<T>& v) {
  return {v.data(), v.size()};
}

/// The first element of row `i` of a matrix or a view.
template <class M>
auto row_of(M&& m, Index i) {
  return m.data() + i * m.cols();
}

template <class T>
struct CacheLineAllocator {
  using value_type = T;
  CacheLineAllocator() = default;
  template <class U>
  CacheLineAllocator(const CacheLineAllocator<U>&) {}
  T* allocate(std::size_t n) {
    return static_cast<T*>(::operator new(n * sizeof(T), std::align_val_t{kCacheLine}));
  }
  void deallocate(T* p, std::size_t) { ::operator delete(p, std::align_val_t{kCacheLine}); }
  bool operator==(const CacheLineAllocator&) const { return true; }
  bool operator!=(const CacheLineAllocator&) const { return false; }
};

/// Zero-initialised storage that starts on a cache line.
template <class T>
using Buffer = std::vector<T, CacheLineAllocator<T>>;

/// The same without the zeros, for values that are all written before they are read.
template <class T>
class Scratch {
 public:
  explicit Scratch(Index size) : data_(CacheLineAllocator<T>().allocate(size)) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { CacheLineAllocator<T>().deallocate(data_, 0); }

  T* data() const { return data_; }

 private:
  T* data_;
};

template <class Container>
Index size_of(const Container& c) {
  return static_cast<Index>(c.size());
}

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

/// Models check shapes and indices with this, so that kernels can trust them.
inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

}  // namespace echolift
