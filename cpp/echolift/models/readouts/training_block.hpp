// Training rows in blocks, which is how a readout reads them.
#pragma once

#include <functional>
#include <optional>

#include "echolift/core/row_source.hpp"

namespace echolift {

struct TrainingBlock {
  RowBlock features;
  ConstMatrixView<double> targets;
  std::optional<ConstVectorView<double>> weights;

  void check() const {
    const Index n = std::visit([](auto x) { return x.rows(); }, features);
    require(targets.rows() == n && (!weights || weights->size() == n),
            "features, targets and weights must have the same rows");
  }

  /// Some of the rows of a block that has been checked.
  TrainingBlock rows(Index first, Index count) const {
    const auto part = [=](auto all) {
      return decltype(all)(row_of(all, first), count, all.cols());
    };
    TrainingBlock block{std::visit([&](auto x) { return RowBlock(part(x)); }, features),
                        part(targets), std::nullopt};
    if (weights) block.weights.emplace(weights->data() + first, count);
    return block;
  }
};

using TakeBlock = std::function<void(const TrainingBlock&)>;
/// Makes one pass over the rows, and hands each block to its argument.
using ReadBlocks = std::function<void(const TakeBlock&)>;

}  // namespace echolift
