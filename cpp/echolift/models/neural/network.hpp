// A stack of layers with its workspace: outputs, costs, gradients and curvature. The weights are
// one vector that the caller owns. A Network serves one thread at a time.
#pragma once

#include <memory>

#include "echolift/core/progress.hpp"
#include "echolift/kernels/costs.hpp"
#include "echolift/models/neural/layers.hpp"

namespace echolift::neural {

/// For a network with several outputs, a single column of targets holds class numbers.
struct Examples {
  ConstMatrixView<double> inputs, targets;
  ConstVectorView<double> weights;  ///< one per row, with mean 1

  Index rows() const { return inputs.rows(); }
};

/// The mean cost of n rows, plus alpha / 2n times the squares of the weights other than biases.
struct Objective {
  Cost cost;
  double alpha = 0;
};

/// What to compute beside the objective. Each is as long as the weights, or null.
struct Derivatives {
  double* gradient = nullptr;
  double* diagonal = nullptr;  ///< of the Gauss-Newton Hessian, less cross terms between units
  const double* direction = nullptr;
  double* hessian_product = nullptr;  ///< with `direction`, exactly
};

/// Rows order[0] ... order[size - 1], or the first `size` rows.
struct Batch {
  Index size;
  const Index* order = nullptr;
  Shuffler* dropout = nullptr;
};

class Network {
 public:
  /// Where a layer's weights lie in the vector.
  struct Block {
    Index offset, fan_in, fan_out;
  };

  explicit Network(Extent input) : input_(input), output_(input) { widen(input); }

  void add_dense(Index units) { add_weighted({1, 1, output_.size()}, units, 1, 1); }
  void add_convolution(Index filters, Index height, Index width) {
    add_weighted(output_, filters, height, width);
  }
  void add_pooling(Index height, Index width, bool maximum) {
    require(height > 0 && width > 0, "a pooling tile must not be empty");
    add(std::make_unique<Pooling>(output_, std::min(height, output_.height),
                                  std::min(width, output_.width), maximum));
  }
  void add_activation(std::string_view name, double gain) {
    require(std::isfinite(gain), "the gain must be finite");
    add(std::make_unique<Nonlinearity>(output_, name, gain));
  }
  void add_dropout(double rate) {
    require(rate >= 0 && rate < 1, "the dropout rate must be in [0, 1)");
    add(std::make_unique<Dropout>(output_, rate));
  }

  const std::vector<Block>& blocks() const { return blocks_; }
  Index n_weights() const { return n_weights_; }
  Index n_outputs() const { return output_.size(); }
  /// The values that one row occupies in one pass.
  Index row_values() const { return row_values_; }

  void check(const Examples& data) const {
    require(data.rows() > 0 && data.inputs.cols() == input_.size(),
            "inputs do not fit the network");
    require(data.targets.rows() == data.rows() && data.weights.size() == data.rows(),
            "inputs, targets and weights differ in length");
    if (data.targets.cols() == n_outputs()) return;
    const auto labels = data.targets.array();
    require(labels.cols() == 1 && (labels >= 0 && labels < double(n_outputs())).all(),
            "targets do not fit the network");
  }

  void predict(ConstVectorView<double> weights, ConstMatrixView<double> inputs,
               MatrixView<double> outputs, Progress& progress) {
    require(weights.size() == n_weights_ && inputs.cols() == input_.size() &&
                outputs.rows() == inputs.rows() && outputs.cols() == n_outputs(),
            "arrays do not fit the network");
    for (Index start = 0; start < inputs.rows(); start += chunk_rows()) {
      rows_ = std::min(chunk_rows(), inputs.rows() - start);
      std::copy_n(row_of(inputs, start), rows_ * input_.size(), sized(values_, 0));
      forward(weights.data(), nullptr);
      std::copy_n(values_.back().data(), rows_ * n_outputs(), row_of(outputs, start));
      progress.advance(rows_);
    }
  }

  /// Returns the objective on a batch of data that has passed `check`.
  double evaluate(const double* weights, const Examples& data, const Batch& batch,
                  const Objective& objective, const Derivatives& wanted, Progress& progress) {
    const double decay = objective.alpha / static_cast<double>(batch.size);
    double total = start_with_decay(weights, decay, wanted);
    for (Index start = 0; start < batch.size; start += chunk_rows()) {
      rows_ = std::min(chunk_rows(), batch.size - start);
      load(data, batch, start, objective.cost.cross_entropy ? 0 : -1);
      forward(weights, batch.dropout);
      const Scored scored{rows_,           n_outputs(),    values_.back().data(),
                          targets_.data(), shares_.data(), memo_.data()};
      total += cost_and_slope(objective.cost, scored, sized(slopes_, depth()));
      if (wanted.gradient || wanted.direction) backward(weights, slopes_, wanted.gradient, false);
      if (wanted.diagonal) {
        cost_curvature(objective.cost, scored, nullptr, sized(curvatures_, depth()));
        backward(weights, curvatures_, wanted.diagonal, true);
      }
      if (wanted.direction) add_hessian_product(weights, objective.cost, scored, wanted);
      progress.advance(batch.order ? rows_ : 0);
    }
    return total;
  }

 private:
  struct Stage {
    std::unique_ptr<Layer> layer;
    Weighted* weighted;  // the same layer, if it has weights
    Index offset;
  };
  // One buffer for the input of each layer, and one for the output of the last.
  using Trace = std::vector<Buffer<double>>;

  Index depth() const { return size_of(stages_); }

  // Bounded in memory, and in time so that Ctrl-C is heard.
  Index chunk_rows() const {
    const double fit = std::min((1 << 21) / double(row_values_), 2e9 / (row_work_ + 1));
    return static_cast<Index>(std::clamp(fit, 1.0, 256.0));
  }

  void widen(Extent e) {
    require(e.height > 0 && e.width > 0 && e.channels > 0, "a layer must not be empty");
    require(double(e.height) * double(e.width) * double(e.channels) < 1e15, "a layer is too large");
    row_values_ += e.size();
  }

  void add(std::unique_ptr<Layer> layer, Weighted* weighted = nullptr) {
    widen(output_ = layer->output);
    stages_.push_back({std::move(layer), weighted, n_weights_});
  }

  void add_weighted(Extent in, Index filters, Index height, Index width) {
    require(filters > 0 && height > 0 && width > 0, "a layer must not be empty");
    const double work = double(in.size()) * double(filters) * double(height) * double(width);
    require(work < 1e15, "a layer is too large");
    auto layer = std::make_unique<Weighted>(in, filters, height, width);
    Weighted* weighted = layer.get();
    add(std::move(layer), weighted);
    blocks_.push_back({n_weights_, weighted->fan_in, filters});
    n_weights_ += weighted->n_weights();
    row_values_ += in.pixels() * weighted->fan_in;
    row_work_ += work;
  }

  double* sized(Trace& trace, Index l) {
    trace.resize(depth() + 1);
    const Index n = rows_ * (l < depth() ? stages_[l].layer->input : output_).size();
    if (size_of(trace[l]) < n) trace[l].resize(n);
    return trace[l].data();
  }

  Pass pass(Index l, const double* weights, Shuffler* dropout = nullptr) {
    return {rows_, weights + stages_[l].offset, values_[l].data(), sized(values_, l + 1), dropout};
  }

  void load(const Examples& data, const Batch& batch, Index start, double other_classes) {
    const Index width = n_outputs();
    double* inputs = sized(values_, 0);
    targets_.assign(rows_ * width, other_classes);
    memo_.resize(rows_ * width);
    shares_.resize(rows_);
    for (Index i = 0; i < rows_; ++i) {
      const Index row = batch.order ? batch.order[start + i] : start + i;
      std::copy_n(row_of(data.inputs, row), input_.size(), inputs + i * input_.size());
      if (data.targets.cols() == width) {
        std::copy_n(row_of(data.targets, row), width, &targets_[i * width]);
      } else {
        targets_[i * width + static_cast<Index>(data.targets(row, 0))] = 1;
      }
      shares_[i] = data.weights[row] / static_cast<double>(batch.size);
    }
  }

  /// Sets the derivatives to those of the weight decay, and returns its value.
  double start_with_decay(const double* weights, double decay, const Derivatives& wanted) const {
    double squares = 0;
    for (const Block& block : blocks_) {
      const Index n = block.fan_in * block.fan_out;
      const auto start = [&](double* sums, const double* from) {
        if (!sums) return;
        sums += block.offset;
        spread(n, 0.3, [=](Index begin, Index end) {
          if (!from) return std::fill(sums + begin, sums + end, decay);
          for (Index i = begin; i < end; ++i) sums[i] = decay * from[block.offset + i];
        });
        std::fill_n(sums + n, block.fan_out, 0.0);
      };
      start(wanted.gradient, weights);
      start(wanted.diagonal, nullptr);
      start(wanted.hessian_product, wanted.direction);
      if (decay > 0) squares += ConstVectorView<double>(weights + block.offset, n).squaredNorm();
    }
    return decay * squares / 2;
  }

  void forward(const double* weights, Shuffler* dropout) {
    for (Index l = 0; l < depth(); ++l) stages_[l].layer->forward(pass(l, weights, dropout));
  }

  void backward(const double* weights, Trace& trace, double* sums, bool squared) {
    for (Index l = depth() - 1; l >= 0; --l) {
      const auto& [layer, weighted, offset] = stages_[l];
      const double* above = trace[l + 1].data();
      if (weighted && sums) {
        weighted->add_outer(rows_, values_[l].data(), above, sums + offset, squared);
        weighted->add_bias(rows_, above, sums + offset);
      }
      if (l > 0) layer->pull(pass(l, weights), above, sized(trace, l), squared);
    }
  }

  /// Differentiates both passes along the direction. Differences of gradients would not do: they
  /// blow up whenever one ReLU in one row changes sides.
  void add_hessian_product(const double* weights, Cost cost, const Scored& scored,
                           const Derivatives& wanted) {
    const auto add_spare = [&](Trace& trace, Index l, Extent extent) {
      for (Index i = 0; i < rows_ * extent.size(); ++i) trace[l][i] += spare_[l][i];
    };
    std::fill_n(sized(tangents_, 0), rows_ * input_.size(), 0.0);
    for (Index l = 0; l < depth(); ++l) {
      Layer& layer = *stages_[l].layer;
      layer.push(pass(l, weights), tangents_[l].data(), sized(tangents_, l + 1));
      if (!stages_[l].weighted) continue;
      Pass moved = pass(l, wanted.direction);
      moved.out = sized(spare_, l + 1);
      layer.forward(moved);
      add_spare(tangents_, l + 1, layer.output);
    }

    cost_curvature(cost, scored, tangents_.back().data(), sized(curvatures_, depth()));
    for (Index l = depth() - 1; l >= 0; --l) {
      const auto& [layer, weighted, offset] = stages_[l];
      const double *slope = slopes_[l + 1].data(), *curvature = curvatures_[l + 1].data();
      if (weighted) {
        double* sums = wanted.hessian_product + offset;
        weighted->add_outer(rows_, values_[l].data(), curvature, sums, false);
        weighted->add_bias(rows_, curvature, sums);
        if (l > 0) weighted->add_outer(rows_, tangents_[l].data(), slope, sums, false);
      }
      if (l == 0) break;
      layer->pull(pass(l, weights), curvature, sized(curvatures_, l), false);
      layer->add_curvature(pass(l, weights), tangents_[l].data(), slope, curvatures_[l].data());
      if (!weighted) continue;
      layer->pull(pass(l, wanted.direction), slope, sized(spare_, l), false);
      add_spare(curvatures_, l, layer->input);
    }
  }

  Extent input_, output_;
  std::vector<Stage> stages_;
  std::vector<Block> blocks_;
  Index n_weights_ = 0, row_values_ = 0;
  double row_work_ = 0;

  Index rows_ = 0;  // in the current chunk
  Trace values_, slopes_, tangents_, curvatures_, spare_;
  Buffer<double> targets_, shares_, memo_;
};

}  // namespace echolift::neural
