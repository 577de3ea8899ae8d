// The drives of a reservoir's units, W x + W_in u + b, laid out for the fastest kernel that W
// allows.
#pragma once

#include <algorithm>
#include <limits>
#include <numeric>
#include <variant>

#include "echolift/kernels/reservoir_step.hpp"

namespace echolift {

/// A square matrix in compressed sparse rows.
template <class T>
struct SparseRows {
  ConstVectorView<Index> starts, columns;
  ConstVectorView<T> values;

  void check(Index n) const {
    require(n > 0 && starts.size() == n + 1 && starts[0] == 0 && starts[n] == values.size() &&
                columns.size() == values.size() &&
                std::is_sorted(starts.data(), starts.data() + n + 1) &&
                (columns.array() >= 0 && columns.array() < n).all(),
            "the sparse weights are not a valid square matrix of the reservoir's size");
  }

  Matrix<T> dense() const {
    const Index n = starts.size() - 1;
    check(n);
    Matrix<T> all = Matrix<T>::Zero(n, n);
    for (Index i = 0; i < n; ++i) {
      for (Index k = starts[i]; k < starts[i + 1]; ++k) all(i, columns[k]) += values[k];
    }
    return all;
  }
};

/// Above this share of non-zero weights, multiplying by the zeros is faster than indexing.
inline constexpr double kDenseAbove = 0.4;
/// The offsets of more would not fit in 32 bits.
inline constexpr Index kMostUnits = 1 << 28;

/// It multiplies z, which holds the units from 0 and the inputs from `inputs_at()`.
template <class T>
class Links {
  static constexpr int kLine = simd::kLine<T>;

 public:
  /// `find_runs` lets bundled links be stored as runs, for which z must be wrapped.
  Links(const SparseRows<T>& w, ConstMatrixView<T> input_weights, ConstVectorView<T> bias,
        bool find_runs = true)
      : Links(input_weights, bias) {
    w.check(n_);
    if (!find_runs || !lay_out_runs(w, input_weights, bias)) lay_out_rows(w, input_weights, bias);
  }

  Links(ConstMatrixView<T> w, ConstMatrixView<T> input_weights, ConstVectorView<T> bias)
      : Links(input_weights, bias) {
    require(w.rows() == n_ && w.cols() == n_, "the weights have a wrong shape");
    fill(input_weights, bias, 0, [&](Index unit, Index weight_at, Index) {
      for (Index j = 0; j < n_; ++j) weights_[weight_at + j * kLine] = w(unit, j);
    });
  }

  /// Lays out sparse rows as they are, or as a dense matrix if that is faster.
  static Links fastest(const SparseRows<T>& w, ConstMatrixView<T> input_weights,
                       ConstVectorView<T> bias, bool find_runs = true) {
    const double n = double(bias.size());
    if (double(w.values.size()) <= kDenseAbove * (n * n))
      return {w, input_weights, bias, find_runs};
    return {const_view(w.dense()), input_weights, bias};
  }

  Index n_units() const { return n_; }
  Index n_inputs() const { return n_inputs_; }
  Index n_slices() const { return size_of(lengths_); }
  Index padded() const { return n_slices() * kLine; }
  Index inputs_at() const { return padded() + (has_runs() ? kLine : 0); }
  Index work() const { return size_of(weights_); }
  bool in_order() const { return in_order_; }

  /// The steps of one trajectory that a step of all lanes costs. Runs fill a packet without lanes.
  double wide_cost() const {
    const double share = has_runs() ? double(links_before_.back() * kLine) / double(work()) : 0;
    constexpr double kGathered = 2 + simd::kPacketsPerLine<T>;
    return kGathered + share * (0.8 * kLine - kGathered);
  }

  /// Puts the inputs into z, and repeats the first units after the last for the runs that wrap.
  void complete(int lanes, const T* inputs, T* z) const {
    if (has_runs()) std::copy_n(z, kLine * lanes, z + n_ * lanes);
    T* to = z + inputs_at() * lanes;
    if (n_inputs_ * lanes == 1) return void(*to = *inputs);  // which a call of memmove would dwarf
    std::copy_n(inputs, n_inputs_ * lanes, to);
  }

  /// Writes the drives of the slices [first, last), which are the same units only if `in_order`.
  void multiply(Index first, Index last, int lanes, const T* z, T* out) const {
    std::visit(
        [&](const auto& columns) {
          using Column = typename std::decay_t<decltype(columns)>::value_type;
          const kernels::Slices<T, Column> slices{
              last - first,
              lengths_.data() + first,
              columns.data() + links_before_[first] * kernels::kColumnsPerLink<T, Column>,
              weights_.data() + weights_before(first),
              bias_.data() + first * kLine,
              units_.data() + first * kLine,
              in_order_,
              dense_begin_,
              inputs_at() + n_inputs_};
          lanes == 1 ? kernels::multiply_one(slices, z, out)
                     : kernels::multiply_lanes(slices, z, out);
        },
        columns_);
  }

 private:
  Links(ConstMatrixView<T> input_weights, ConstVectorView<T> bias)
      : n_(bias.size()),
        n_inputs_(input_weights.cols()),
        units_(round_up(n_, kLine)),
        lengths_(ceil_div(n_, kLine)),
        bias_(units_.size()) {
    require(n_ > 0 && n_ < kMostUnits, "the number of units is out of range");
    require(input_weights.rows() == n_, "the input weights need one row per unit");
    std::iota(units_.begin(), units_.end(), 0);
  }

  bool has_runs() const { return std::holds_alternative<Buffer<kernels::Run>>(columns_); }

  /// Succeeds if the links of each slice lie on a few diagonals, as in a bundled matrix or a ring.
  bool lay_out_runs(const SparseRows<T>& w, ConstMatrixView<T> input_weights,
                    ConstVectorView<T> bias) {
    if (n_ < 2 * kLine) return false;
    const auto diagonal = [&](Index unit, Index k) {
      const Index first = w.columns[k] - unit % kLine;
      return std::uint32_t((first < 0 ? first + n_ : first) * sizeof(T));
    };
    std::vector<std::uint32_t> runs, found;
    for (Index slice = 0; slice < n_slices(); ++slice) {
      const Index begin = slice * kLine, end = std::min(n_, begin + kLine);
      found.clear();
      for (Index unit = begin; unit < end; ++unit) {
        for (Index k = w.starts[unit]; k < w.starts[unit + 1]; ++k) {
          found.push_back(diagonal(unit, k));
        }
      }
      std::sort(found.begin(), found.end());
      found.erase(std::unique(found.begin(), found.end()), found.end());
      if (size_of(found) > 3 * ceil_div(w.starts[end] - w.starts[begin], end - begin) / 2) {
        return false;
      }
      lengths_[slice] = size_of(found);
      runs.insert(runs.end(), found.begin(), found.end());
    }
    auto& columns = columns_.template emplace<Buffer<kernels::Run>>();
    for (const std::uint32_t offset : runs) columns.push_back({offset});
    fill(input_weights, bias, inputs_at(), [&](Index unit, Index weight_at, Index slice) {
      const auto begin = runs.begin() + links_before_[slice], end = begin + lengths_[slice];
      for (Index k = w.starts[unit]; k < w.starts[unit + 1]; ++k) {
        const Index link = std::lower_bound(begin, end, diagonal(unit, k)) - begin;
        weights_[weight_at + link * kLine] += w.values[k];
      }
    });
    return true;
  }

  void lay_out_rows(const SparseRows<T>& w, ConstMatrixView<T> input_weights,
                    ConstVectorView<T> bias) {
    const auto length = [&](Index unit) {
      return unit < n_ ? w.starts[unit + 1] - w.starts[unit] : 0;
    };
    const auto measure_slices = [&] {
      std::fill(lengths_.begin(), lengths_.end(), 0);
      for (Index row = 0; row < padded(); ++row) {
        lengths_[row / kLine] = std::max<Index>(lengths_[row / kLine], length(units_[row]));
      }
      return std::accumulate(lengths_.begin(), lengths_.end(), Index{0}) * kLine;
    };
    // A slice is as long as its longest row, so rows of uneven length are grouped by length.
    if (measure_slices() > w.values.size() * 9 / 8 + 16 * kLine) {
      std::stable_sort(units_.begin(), units_.end(),
                       [&](Index a, Index b) { return length(a) > length(b); });
      in_order_ = false;
    }
    Buffer<std::uint32_t> columns(measure_slices());
    fill(input_weights, bias, padded(), [&](Index unit, Index weight_at, Index slice) {
      const Index column_at = links_before_[slice] * kLine + weight_at % kLine;
      for (Index k = 0; k < length(unit); ++k) {
        weights_[weight_at + k * kLine] = w.values[w.starts[unit] + k];
        columns[column_at + k * kLine] = w.columns[w.starts[unit] + k] * sizeof(T);
      }
    });
    if (padded() * sizeof(T) > std::numeric_limits<std::uint16_t>::max()) {
      columns_ = std::move(columns);
    } else {
      columns_ = Buffer<std::uint16_t>(columns.begin(), columns.end());
    }
  }

  /// Lays out the bias and the input weights, and has `fill_row` place each row of W.
  template <class FillRow>
  void fill(ConstMatrixView<T> input_weights, ConstVectorView<T> bias, Index dense_begin,
            FillRow fill_row) {
    dense_begin_ = dense_begin;
    links_before_.assign(1, 0);
    for (const Index length : lengths_) links_before_.push_back(links_before_.back() + length);
    weights_.resize(weights_before(n_slices()));
    for (Index row = 0; row < padded(); ++row) {
      const Index unit = units_[row], slice = row / kLine, within = row % kLine;
      if (unit >= n_) continue;
      bias_[row] = bias[unit];
      fill_row(unit, weights_before(slice) + within, slice);
      const Index first_input = weights_before(slice + 1) - n_inputs_ * kLine + within;
      for (Index j = 0; j < n_inputs_; ++j) {
        weights_[first_input + j * kLine] = input_weights(unit, j);
      }
    }
  }

  Index weights_before(Index slice) const {
    return (links_before_[slice] + slice * (inputs_at() + n_inputs_ - dense_begin_)) * kLine;
  }

  Index n_, n_inputs_, dense_begin_ = 0;
  bool in_order_ = true;
  std::vector<std::int32_t> units_, lengths_;
  std::vector<Index> links_before_;
  std::variant<Buffer<std::uint16_t>, Buffer<std::uint32_t>, Buffer<kernels::Run>> columns_;
  Buffer<T> weights_, bias_;
};

}  // namespace echolift
