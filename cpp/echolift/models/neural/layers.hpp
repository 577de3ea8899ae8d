// The layers of a feed-forward network. Each row of values is an image with its channels last; a
// sequence has height 1, and a plain vector has height and width 1.
#pragma once

#include <cmath>
#include <string_view>

#include "echolift/core/activation.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/kernels/layer_product.hpp"
#include "echolift/kernels/shuffler.hpp"

namespace echolift::neural {

struct Extent {
  Index height, width, channels;

  Index pixels() const { return height * width; }
  Index size() const { return pixels() * channels; }
};

/// Runs body(begin, end) over [0, n), on several threads if `nanoseconds` an item repays that.
template <class Body>
void spread(Index n, double nanoseconds, Body&& body) {
  const int threads = threads_for(10 * nanoseconds * static_cast<double>(n));
  if (threads == 1) return body(Index{0}, n);
  parallel_ranges(n, threads, [&](Index begin, Index end) {
    [[maybe_unused]] const simd::FlushSubnormals flush;
    body(begin, end);
  });
}

/// `product` on the threads, for a contiguous c.
inline void multiply(Index m, Index n, Index depth, Strided a, Strided b, double* c, bool add) {
  constexpr double kNanoseconds = 0.02;
  const Index panels = ceil_div(n, kPanel);
  if (panels >= 4 && 2 * n >= m) {
    spread(panels, kNanoseconds * kPanel * m * depth, [&](Index begin, Index end) {
      const Index j = begin * kPanel;
      product(m, std::min(end * kPanel, n) - j, depth, a, b.from(0, j), c + j, n, add);
    });
  } else {
    spread(m, kNanoseconds * round_up(n, kLanes) * depth, [&](Index begin, Index end) {
      product(end - begin, n, depth, a.from(begin, 0), b, c + begin * n, n, add);
    });
  }
}

/// One batch on its way through a layer.
struct Pass {
  Index rows;
  const double* weights;
  const double* in;
  double* out;
  Shuffler* dropout;  ///< null unless training
};

/// The methods after `forward` take the same Pass. J is the Jacobian of the output by the input.
class Layer {
 public:
  Layer(Extent in, Extent out) : input(in), output(out) {}
  virtual ~Layer() = default;

  virtual void forward(const Pass& pass) = 0;
  /// out = J in.
  virtual void push(const Pass& pass, const double* in, double* out) = 0;
  /// in = J' out, with each element of J squared if `squared`.
  virtual void pull(const Pass& pass, const double* out, double* in, bool squared) = 0;
  /// Adds to `in` how J' `slope` changes as the input moves along `tangent`.
  virtual void add_curvature(const Pass&, const double* /*tangent*/, const double* /*slope*/,
                             double*) {}

  const Extent input, output;
};

/// Weights shared by every position of a zero-padded window. A dense layer is the case of one
/// pixel. They are stored as (fan_in + 1) x filters, with the biases last.
class Weighted final : public Layer {
 public:
  Weighted(Extent in, Index filters, Index height, Index width)
      : Layer(in, {in.height, in.width, filters}),
        fan_in(height * width * in.channels),
        fan_out(filters),
        height_(height),
        width_(width) {}

  Index n_weights() const { return (fan_in + 1) * fan_out; }

  void forward(const Pass& pass) override {
    const double* bias = pass.weights + fan_in * fan_out;
    spread(pass.rows * input.pixels(), 0.2 * fan_out, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) std::copy_n(bias, fan_out, pass.out + i * fan_out);
    });
    apply(pass, pass.in, pass.out, true);
  }

  void push(const Pass& pass, const double* in, double* out) override {
    apply(pass, in, out, false);
  }

  void pull(const Pass& pass, const double* out, double* in, bool squared) override {
    const Index m = pass.rows * input.pixels();
    const double* weights = squared ? square(pass.weights, fan_in * fan_out) : pass.weights;
    if (windowed()) patches_.resize(m * fan_in);
    double* patches = windowed() ? patches_.data() : in;
    if (m == 1) {  // Transposing the weights would cost more than the product.
      VectorView<double>(patches, fan_in).noalias() =
          ConstMatrixView<double>(weights, fan_in, fan_out) * ConstVectorView<double>(out, fan_out);
    } else {
      multiply(m, fan_in, fan_out, {out, fan_out, 1}, {weights, 1, fan_out}, patches, false);
    }
    if (!windowed()) return;
    std::fill_n(in, pass.rows * input.size(), 0.0);
    for_each_run(pass.rows, [&](Index image, Index patch, Index n) {
      for (Index j = 0; j < n; ++j) in[image + j] += patches[patch + j];
    });
  }

  /// Adds in' out to the weights' part of `sums`, with `in` squared if `squared`.
  void add_outer(Index rows, const double* in, const double* out, double* sums, bool squared) {
    const double* patches = gather(rows, squared ? square(in, rows * input.size()) : in);
    multiply(fan_in, fan_out, rows * input.pixels(), {patches, 1, fan_in}, {out, fan_out, 1}, sums,
             true);
  }

  /// Adds the rows of `out` to the biases' part of `sums`.
  void add_bias(Index rows, const double* out, double* sums) const {
    VectorView<double> bias(sums + fan_in * fan_out, fan_out);
    for (Index i = 0; i < rows * input.pixels(); ++i) {
      bias += ConstVectorView<double>(out + i * fan_out, fan_out);
    }
  }

  const Index fan_in, fan_out;

 private:
  bool windowed() const { return height_ * width_ > 1; }

  void apply(const Pass& pass, const double* in, double* out, bool add) {
    multiply(pass.rows * input.pixels(), fan_out, fan_in, {gather(pass.rows, in), fan_in, 1},
             {pass.weights, fan_out, 1}, out, add);
  }

  const double* square(const double* values, Index n) {
    squares_.resize(n);
    for (Index i = 0; i < n; ++i) squares_[i] = values[i] * values[i];
    return squares_.data();
  }

  /// Calls body(offset in the images, offset in the patches, length) for each line of each window,
  /// less what lies outside the image.
  template <class Body>
  void for_each_run(Index rows, Body&& body) const {
    const Index channels = input.channels;
    spread(rows, 0.3 * input.pixels() * fan_in, [&](Index begin, Index end) {
      Index patch = begin * input.pixels() * fan_in;
      for (Index row = begin; row < end; ++row) {
        for (Index y = 0; y < input.height; ++y) {
          for (Index x = 0; x < input.width; ++x, patch += fan_in) {
            const Index top = y - (height_ - 1) / 2, left = x - (width_ - 1) / 2;
            const Index first = std::max<Index>(left, 0),
                        last = std::min(left + width_, input.width);
            for (Index v = std::max<Index>(top, 0); v < std::min(top + height_, input.height);
                 ++v) {
              body(((row * input.height + v) * input.width + first) * channels,
                   patch + ((v - top) * width_ + first - left) * channels,
                   (last - first) * channels);
            }
          }
        }
      }
    });
  }

  const double* gather(Index rows, const double* in) {
    if (!windowed()) return in;
    // The padding is never written, so it stays zero from one batch to the next.
    windows_.resize(rows * input.pixels() * fan_in);
    for_each_run(rows, [&](Index image, Index patch, Index n) {
      std::copy_n(in + image, n, windows_.data() + patch);
    });
    return windows_.data();
  }

  Index height_, width_;
  Buffer<double> windows_, patches_, squares_;
};

/// out = f(gain in), where "erf" is erf(z / sqrt 2).
class Nonlinearity final : public Layer {
 public:
  Nonlinearity(Extent in, std::string_view name, double gain)
      : Layer(in, in),
        erf_(name == "erf"),
        kind_(erf_ ? Activation::identity
                   : activation_named(name == "logistic" ? "sigmoid" : name)),
        gain_(gain) {}

  void forward(const Pass& pass) override {
    spread(pass.rows * input.size(), erf_ ? 10 : 0.5, [&, gain = gain_](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) pass.out[i] = gain * pass.in[i];
      activate(kind_, pass.out + begin, end - begin);
      for (Index i = begin; erf_ && i < end; ++i) pass.out[i] = std::erf(pass.out[i] * M_SQRT1_2);
    });
  }

  void push(const Pass& pass, const double* in, double* out) override {
    pull(pass, in, out, false);
  }

  void pull(const Pass& pass, const double* out, double* in, bool squared) override {
    if (squared)
      return derivatives(pass, [=](Index i, double f1, double) { in[i] = f1 * f1 * out[i]; });
    derivatives(pass, [=](Index i, double f1, double) { in[i] = f1 * out[i]; });
  }

  void add_curvature(const Pass& pass, const double* tangent, const double* slope,
                     double* in) override {
    derivatives(pass, [=](Index i, double, double f2) { in[i] += f2 * tangent[i] * slope[i]; });
  }

 private:
  /// Calls body(i, first derivative, second derivative) for each value.
  template <class Body>
  void derivatives(const Pass& pass, Body body) const {
    spread(pass.rows * input.size(), erf_ ? 5 : 0.5, [&](Index begin, Index end) {
      const double g = gain_, *y = pass.out;
      if (erf_) {
        for (Index i = begin; i < end; ++i) {
          const double z = g * pass.in[i], f1 = g * M_2_SQRTPI * M_SQRT1_2 * std::exp(-z * z / 2);
          body(i, f1, -g * z * f1);
        }
      } else if (kind_ == Activation::tanh) {
        for (Index i = begin; i < end; ++i) {
          const double f1 = g * (1 - y[i] * y[i]);
          body(i, f1, -2 * g * y[i] * f1);
        }
      } else if (kind_ == Activation::sigmoid) {
        for (Index i = begin; i < end; ++i) {
          const double f1 = g * y[i] * (1 - y[i]);
          body(i, f1, g * (1 - 2 * y[i]) * f1);
        }
      } else if (kind_ == Activation::relu) {
        // A comparison would become a branch, which is wrong half the time.
        for (Index i = begin; i < end; ++i) body(i, g * (0.5 - std::copysign(0.5, 0 - y[i])), 0.0);
      } else {
        for (Index i = begin; i < end; ++i) body(i, g, 0.0);
      }
    });
  }

  bool erf_;
  Activation kind_;
  double gain_;
};

/// Silences values at random while training, and scales up the rest to keep the mean.
class Dropout final : public Layer {
 public:
  Dropout(Extent in, double rate) : Layer(in, in), rate_(rate) {}

  void forward(const Pass& pass) override {
    mask_.assign(pass.rows * input.size(), 1.0);
    if (pass.dropout) {
      const double factors[] = {0, 1 / (1 - rate_)};
      for (double& factor : mask_) factor = factors[pass.dropout->uniform() >= rate_];
    }
    push(pass, pass.in, pass.out);
  }

  void push(const Pass& pass, const double* in, double* out) override {
    pull(pass, in, out, false);
  }

  void pull(const Pass&, const double* out, double* in, bool squared) override {
    for (Index i = 0; i < size_of(mask_); ++i) in[i] = mask_[i] * (squared ? mask_[i] : 1) * out[i];
  }

 private:
  double rate_;
  Buffer<double> mask_;
};

/// The maximum or mean of each tile. Tiles at the edges may be smaller.
class Pooling final : public Layer {
 public:
  Pooling(Extent in, Index height, Index width, bool maximum)
      : Layer(in, {ceil_div(in.height, height), ceil_div(in.width, width), in.channels}),
        height_(height),
        width_(width),
        maximum_(maximum) {}

  void forward(const Pass& pass) override {
    if (!maximum_) return push(pass, pass.in, pass.out);
    winners_.resize(pass.rows * output.size());
    for_each_pixel(pass.rows, [&](Index from, Index to, bool first, double) {
      const double* __restrict in = pass.in + from;
      double* __restrict out = pass.out + to;
      Index* __restrict winners = winners_.data() + to;
      for (Index c = 0, n = input.channels; c < n; ++c) {
        const bool wins = first | (in[c] > out[c]) | std::isnan(in[c]);
        winners[c] = wins ? from + c : winners[c];
        out[c] = wins ? in[c] : out[c];
      }
    });
  }

  void push(const Pass& pass, const double* in, double* out) override {
    if (maximum_) {
      for (Index i = 0; i < size_of(winners_); ++i) out[i] = in[winners_[i]];
      return;
    }
    for_each_pixel(pass.rows, [&](Index from, Index to, bool first, double share) {
      for (Index c = 0; c < input.channels; ++c) {
        out[to + c] = (first ? 0 : out[to + c]) + share * in[from + c];
      }
    });
  }

  void pull(const Pass& pass, const double* out, double* in, bool squared) override {
    if (maximum_) {
      std::fill_n(in, pass.rows * input.size(), 0.0);
      for (Index i = 0; i < size_of(winners_); ++i) in[winners_[i]] = out[i];
      return;
    }
    for_each_pixel(pass.rows, [&](Index from, Index to, bool, double share) {
      if (squared) share *= share;
      for (Index c = 0; c < input.channels; ++c) in[from + c] = share * out[to + c];
    });
  }

 private:
  /// Calls body(a pixel's offset, its tile's offset, whether it is the tile's first, 1 / tile
  /// size).
  template <class Body>
  void for_each_pixel(Index rows, Body&& body) const {
    spread(rows, 0.5 * input.size(), [&](Index begin, Index end) {
      Index to = begin * output.size();
      for (Index row = begin; row < end; ++row) {
        for (Index top = 0; top < input.height; top += height_) {
          for (Index left = 0; left < input.width; left += width_, to += input.channels) {
            const Index h = std::min(height_, input.height - top);
            const Index w = std::min(width_, input.width - left);
            for (Index y = 0; y < h; ++y) {
              for (Index x = 0; x < w; ++x) {
                const Index pixel = (row * input.height + top + y) * input.width + left + x;
                body(pixel * input.channels, to, x + y == 0, 1.0 / static_cast<double>(h * w));
              }
            }
          }
        }
      }
    });
  }

  Index height_, width_;
  bool maximum_;
  std::vector<Index> winners_;
};

}  // namespace echolift::neural
