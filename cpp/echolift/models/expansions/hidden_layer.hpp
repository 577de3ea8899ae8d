// Fixed layers of units on rows of a table: the features alone, or fused with a linear readout.
#pragma once

#include <string>

#include "echolift/core/progress.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/kernels/radial.hpp"
#include "echolift/models/prototypes/panels.hpp"

namespace echolift {

/// Rows that become (X - mean) / scale as they are read.
struct ScaledRows {
  ConstMatrixView<double> X;
  ConstVectorView<double> mean, scale;
  Index first_row = 0;  ///< the number that errors give to row 0
};

class HiddenLayer {
 public:
  /// Inputs up to this size have squares that add up without overflow.
  static constexpr double kLargest = 1e150;

  virtual ~HiddenLayer() = default;

  Index n_inputs() const { return panels_.dims(); }
  Index n_features() const { return n_features_; }

  /// Writes the features of each row.
  void expand(const ScaledRows& rows, MatrixView<double> out, Progress& progress) const {
    require(out.rows() == rows.X.rows() && out.cols() == n_features_, "out has the wrong shape");
    run(rows, 0, progress, [&](Index at, Index count, const double* features) {
      for (Index i = 0; i < count; ++i) {
        std::copy_n(features + i * stride_, n_features_, row_of(out, at + i));
      }
    });
  }

  /// Writes `features coef' + intercept`. The features never leave the cache.
  void predict(const ScaledRows& rows, ConstMatrixView<double> coef,
               ConstVectorView<double> intercept, MatrixView<double> out,
               Progress& progress) const {
    const Index outputs = coef.rows();
    require(coef.cols() == n_features_ && intercept.size() == outputs, "the readout does not fit");
    require(out.rows() == rows.X.rows() && out.cols() == outputs, "out has the wrong shape");
    Buffer<double> padded(outputs * stride_);
    MatrixView<double>(padded.data(), outputs, stride_).leftCols(n_features_) = coef;
    run(rows, outputs, progress, [&](Index at, Index count, const double* features) {
      for (Index i = 0; i < count; i += kRows) {
        const auto store = [&](Index first) {
          return [&, first](int r, int o, double sum) {
            if (i + r < count) out(at + i + r, first + o) = sum + intercept[first + o];
          };
        };
        const double* group = features + i * stride_;
        Index o = 0;
        for (; o + kOutputs <= outputs; o += kOutputs) {
          pairwise::inner_products<kOutputs>(group, &padded[o * stride_], stride_, store(o));
        }
        for (; o < outputs; ++o) {
          pairwise::inner_products<1>(group, &padded[o * stride_], stride_, store(o));
        }
      }
    });
  }

 protected:
  static constexpr int kRows = pairwise::kRows, kLanes = Panels::kLanes;
  static constexpr int kStep = simd::kWidth<double>, kOutputs = pairwise::kPackets;
  using Tile = pairwise::Tile<double, kRows>;

  HiddenLayer(ConstMatrixView<double> units, Index extra_features)
      : panels_(units),
        n_features_(units.rows() + extra_features),
        // The spare line keeps rows from falling on the same cache sets.
        stride_(round_up(n_features_, kLanes) + simd::kLine<double>),
        // Weights too large for the cache are read once for more rows.
        batch_(units.size() > 32768 ? 8 * kRows : kRows) {}

  /// Writes finite features for `count` rows, a multiple of kRows, which it may overwrite. `spare`
  /// holds one value per row, and rows of `out` are stride_ apart.
  virtual void fill(double* rows, Index count, double* spare, double* out) const = 0;

  /// Calls body(panel's first unit, panel, group's first row) for each tile of the batch.
  template <class Body>
  ECHOLIFT_INLINE void each_tile(Index count, Body&& body) const {
    for (Index p = 0; p < panels_.count(); ++p) {
      for (Index i = 0; i < count; i += kRows) body(p * kLanes, panels_.panel(p), i);
    }
  }

  Panels panels_;
  Index n_features_, stride_, batch_;

 private:
  template <class Sink>
  void run(const ScaledRows& rows, Index outputs, Progress& progress, Sink&& sink) const {
    const Index n = rows.X.rows(), dims = n_inputs(), work = stride_ * (dims + outputs + 16);
    require(rows.X.cols() == dims, "the rows do not have the layer's number of inputs");
    require(rows.mean.size() == dims && rows.scale.size() == dims, "one scale is needed a column");
    const Index span = round_up(Progress::interval(4 * work), batch_);
    std::atomic<Index> next{0};
    const double total = double(n) * double(work);
    parallel_for({std::min<Index>(ceil_div(n, span), threads_for(total)), total}, [&](Index) {
      [[maybe_unused]] const simd::FlushSubnormals flush;
      Buffer<double> inputs(batch_ * dims), spare(batch_), features(batch_ * stride_);
      for (Index begin; (begin = next.fetch_add(span)) < n;) {
        const Index end = std::min(begin + span, n);
        for (Index at = begin; at < end; at += batch_) {
          const Index count = std::min(batch_, end - at), whole = round_up(count, kRows);
          read(rows, at, count, inputs.data());
          std::fill(inputs.begin() + count * dims, inputs.begin() + whole * dims, 0.0);
          fill(inputs.data(), whole, spare.data(), features.data());
          sink(at, count, features.data());
        }
        progress.advance(end - begin);
      }
    });
  }

  void read(const ScaledRows& rows, Index at, Index count, double* out) const {
    const Index dims = n_inputs();
    for (Index i = 0; i < count; ++i) {
      VectorView<double>(out + i * dims, dims) =
          (rows.X.row(at + i).transpose() - rows.mean).cwiseQuotient(rows.scale);
    }
    if (VectorView<double>(out, count * dims).cwiseAbs().maxCoeff() <= kLargest) return;
    Index where = 0;
    VectorView<double>(out, count * dims).cwiseAbs().maxCoeff(&where);
    throw std::invalid_argument("X is too large at row " +
                                std::to_string(rows.first_row + at + where / dims) + ", column " +
                                std::to_string(where % dims) + ": its square would overflow");
  }
};

/// Units that respond to the distance from their centres.
class RadialLayer final : public HiddenLayer {
 public:
  RadialLayer(ConstMatrixView<double> centers, ConstVectorView<double> widths,
              radial::Kernel kernel, bool normalize)
      : HiddenLayer(centers, 0),
        kernel_(kernel),
        normalize_(normalize),
        origin_(centers.colwise().mean()),
        precisions_(panels_.padded()),
        norms_(panels_.padded()) {
    require(widths.size() == centers.rows(), "one width is needed a centre");
    require((widths.array() >= 1 / kLargest).all(), "a width is too small");
    require((centers.array().abs() <= kLargest).all(), "a centre is too large");
    for (Index c = 0; c < centers.rows(); ++c) {
      precisions_[c] = 1 / (widths[c] * widths[c]);
      norms_[c] = (centers.row(c).transpose() - origin_).squaredNorm();
      // Norms that cancel to r^2 leave u an error of about this many roundings.
      if (norms_[c] * precisions_[c] > 1000) by_products_ = false;
    }
    if (!by_products_) return;
    for (Index c = 0; c < centers.rows(); ++c) {
      for (Index j = 0; j < n_inputs(); ++j) panels_.at(c, j) = -2 * (centers(c, j) - origin_[j]);
    }
  }

 private:
  void fill(double* rows, Index count, double* lengths, double* out) const override {
    using namespace simd;
    const Index dims = n_inputs(), stride = stride_;
    const double *precisions = precisions_.data(), *norms = norms_.data();
    const auto finish = [&](Tile& tile, Index unit, Index i) {
      tile.each([&](int, int p, auto& sum) {
        sum = pmin(pmul(pmax(sum, broadcast(0.0)), load(precisions + unit + p * kStep)),
                   broadcast(1e300));
      });
      tile.store(out + i * stride + unit, stride);
    };
    if (by_products_) {
      for (Index i = 0; i < count; ++i) {
        lengths[i] = (VectorView<double>(rows + i * dims, dims) -= origin_).squaredNorm();
      }
      each_tile(count, [&](Index unit, const double* panel, Index i) {
        Tile tile([&](int r, int p) {
          return padd(broadcast(lengths[i + r]), load(norms + unit + p * kStep));
        });
        tile.add<pairwise::Term::product>(panel, rows + i * dims, dims, dims);
        finish(tile, unit, i);
      });
    } else {
      each_tile(count, [&](Index unit, const double* panel, Index i) {
        Tile tile;
        tile.add<pairwise::Term::squared_difference>(panel, rows + i * dims, dims, dims);
        finish(tile, unit, i);
      });
    }
    for (Index i = 0; i < count; ++i) {
      radial::activate(kernel_, normalize_, out + i * stride, n_features_);
    }
  }

  radial::Kernel kernel_;
  bool normalize_, by_products_ = true;
  Vector<double> origin_;
  Buffer<double> precisions_, norms_;
};

/// Units f(w . x + b), followed by the inputs themselves if `include_input`.
class ProjectionLayer final : public HiddenLayer {
 public:
  ProjectionLayer(ConstMatrixView<double> weights, ConstVectorView<double> bias,
                  Activation activation, bool include_input)
      : HiddenLayer(weights, include_input ? weights.cols() : 0),
        activation_(activation),
        bias_(panels_.padded()) {
    require(bias.size() == weights.rows(), "one bias is needed a unit");
    require((weights.array().abs() <= kLargest).all(), "a weight is too large");
    std::copy_n(bias.data(), bias.size(), bias_.data());
  }

 private:
  void fill(double* rows, Index count, double*, double* out) const override {
    const Index dims = n_inputs(), units = panels_.points();
    each_tile(count, [&](Index unit, const double* panel, Index i) {
      Tile tile([&](int, int p) { return simd::load(&bias_[unit + p * kStep]); });
      tile.add<pairwise::Term::product>(panel, rows + i * dims, dims, dims);
      tile.store(out + i * stride_ + unit, stride_);
    });
    for (Index i = 0; i < count; ++i) {
      activate(activation_, out + i * stride_, round_up(units, kStep));
      std::copy_n(rows + i * dims, n_features_ - units, out + i * stride_ + units);
    }
  }

  Activation activation_;
  Buffer<double> bias_;
};

}  // namespace echolift
