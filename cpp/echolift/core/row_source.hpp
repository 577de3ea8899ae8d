// Rows that are read a block at a time, as often as needed, so that they need not fit in memory.
#pragma once

#include <functional>
#include <utility>
#include <variant>

#include "echolift/core/types.hpp"

namespace echolift {

/// Consecutive rows, in either precision.
using RowBlock = std::variant<ConstMatrixView<double>, ConstMatrixView<float>>;

class RowSource {
 public:
  using Take = std::function<void(const RowBlock&)>;
  /// Hands every block to its argument, in order.
  using Read = std::function<void(const Take&)>;

  RowSource(Index count, Read read) : count_(count), read_(std::move(read)) {
    require(count > 0, "at least one row is needed");
  }
  explicit RowSource(const RowBlock& all)
      : RowSource(std::visit([](auto X) { return X.rows(); }, all),
                  [all](const Take& take) { take(all); }) {}

  Index count() const { return count_; }

  /// Calls visit(first, X) for each block X, which begins at row `first` and has `dims` columns.
  template <class Visit>
  void each_block(Index dims, Visit&& visit) const {
    Index first = 0;
    const auto checked = [&](auto X) {
      require(X.cols() == dims, "rows differ in length");
      require(X.rows() <= count_ - first, "there are more rows than were announced");
      visit(first, X);
      first += X.rows();
    };
    read_([&](const RowBlock& block) { std::visit(checked, block); });
    require(first == count_, "there are fewer rows than were announced");
  }

 private:
  Index count_;
  Read read_;
};

}  // namespace echolift
