// The nearest centre to each row: exact, at the speed of a single-precision matrix product.
//
// Scores |c|^2 - 2 x.c are found in float, on centred and scaled copies. If the two lowest differ
// by more than rounding can explain, the lowest is the answer. Any other row is measured again by
// differences in double, which no offset can spoil. Ties go to the lowest index.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

#include "echolift/core/progress.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/models/prototypes/panels.hpp"

namespace echolift {

using Label = std::int32_t;

class NearestCenters {
  static constexpr int kStep = simd::kWidth<double>;
  static constexpr int kSide = simd::kWidth<float>;
  static constexpr int kLanes = pairwise::kLanes<float>;
  static constexpr Index kBlock = 128;
  static constexpr auto kProduct = pairwise::Term::product;

 public:
  explicit NearestCenters(ConstMatrixView<double> centers)
      : count_(centers.rows()),
        dims_(centers.cols()),
        stride_(round_up(dims(), kStep)),
        centers_(count() * stride_),
        origin_(stride_),
        directions_(round_up(count(), 2) * dims()),
        norms_(round_up(count(), 2), std::numeric_limits<float>::infinity()) {
    require(count() > 0 && dims() > 0, "there must be at least one centre and one coordinate");
    require(count() <= 1 << 24, "there can be at most 16,777,216 centres");
    if (!blocked()) exact_.emplace(centers);
    // Unlike the mean, the median stays among the rows when a few centres are far away.
    std::vector<double> sample(std::min<Index>(count(), blocked() ? 5 : 15));
    for (Index j = 0; j < dims(); ++j) {
      const Index size = size_of(sample);
      for (Index i = 0; i < size; ++i) sample[i] = centers(i * count() / size, j);
      std::nth_element(sample.begin(), sample.begin() + size / 2, sample.end());
      origin_[j] = sample[size / 2];
    }
    const Eigen::Map<const Eigen::RowVectorXd> origin(origin_.data(), dims());
    const double reach = (centers.rowwise() - origin).cwiseAbs().maxCoeff();
    unit_ = std::clamp(reach, 1e-300, 1e300);
    for (Index i = 0; i < count(); ++i) {
      std::copy_n(row_of(centers, i), dims(), centers_.data() + i * stride_);
      const auto scaled = (centers.row(i) - origin) * (1 / unit_);
      MatrixView<float>(&directions_[i * dims()], 1, dims()) = (-2 * scaled).cast<float>();
      norms_[i] = float(scaled.squaredNorm());
      longest_ = std::max(longest_, std::sqrt(norms_[i]));
    }
  }

  Index count() const { return count_; }
  Index dims() const { return dims_; }
  /// The length of a row that is padded with zeros to whole packets.
  Index stride() const { return stride_; }
  const double* center(Index index) const { return centers_.data() + index * stride_; }

  /// One thread's workspace. It holds a batch of rows, and searches for those put in its queue.
  class Search {
   public:
    Search(const NearestCenters& centers, Index most_rows)
        : centers_(centers),
          capacity_(std::min(most_rows, std::clamp<Index>(32768 / centers.stride_, 128, 1024))),
          width_(round_up(centers.dims(), kSide)),
          distances_(round_up(centers.count(), Panels::kLanes)),
          staged_(kSide * width_),
          panel_(kLanes * width_),
          scores_(centers.blocked() ? kLanes * centers.norms_.size() : 0),
          queue_(capacity_ + 1) {}

    Index capacity() const { return capacity_; }

    /// Makes `count` rows, at most capacity(), the batch.
    template <class T>
    void load(const T* rows, Index count) {
      const Index dims = centers_.dims();
      if constexpr (std::is_same_v<T, double>) {
        rows_ = rows;
        if (dims == centers_.stride_) return;
      }
      copy(count, [&](Index i) { return rows + i * dims; });
    }

    /// Makes the rows at `count` indices the batch.
    template <class T>
    void gather(const T* rows, const Index* indices, Index count) {
      copy(count, [&](Index i) { return rows + indices[i] * centers_.dims(); });
    }

    const double* row(Index i) const { return rows_ + i * centers_.stride_; }

    double squared_distance(Index i, Label label) const {
      return pairwise::padded_distance(row(i), centers_.center(label), centers_.stride_);
    }

    void enqueue(Index i, bool wanted = true) {
      queue_[queued_] = i;
      queued_ += wanted;
    }

    /// Empties the queue, calling found(i, label, bound) for each row. No other centre is nearer to
    /// the row than `bound`.
    template <class Found>
    void run(Found&& found) {
      for (Index begin = 0; begin < queued_; begin += kLanes) {
        const Index count = std::min<Index>(kLanes, queued_ - begin);
        search_panel(queue_.data() + begin, count);
        for (Index l = 0; l < count; ++l) found(queue_[begin + l], labels_[l], bounds_[l]);
      }
      queued_ = 0;
    }

   private:
    template <class Source>
    void copy(Index count, Source&& source) {
      const Index stride = centers_.stride_, whole = centers_.dims() / kStep * kStep;
      const Index part = centers_.dims() - whole;
      copy_.resize(capacity_ * stride);
      rows_ = copy_.data();
      for (Index i = 0; i < count; ++i) {
        const auto* from = source(i);
        double* to = &copy_[i * stride];
        // Fixed lengths, so that the compiler does not call memcpy for a few values.
        for (Index j = 0; j < whole; j += kStep) {
          double values[kStep];
          std::copy_n(from + j, kStep, values);
          simd::store(to + j, simd::load(values));
        }
        ECHOLIFT_UNROLL
        for (int l = 0; l < kStep; ++l) {
          if (l < part) to[whole + l] = from[whole + l];
        }
      }
    }

    void fill_panel(const Index* indices, Index count) {
      const double* origin = centers_.origin_.data();
      const auto factor = simd::broadcast(1 / centers_.unit_);
      for (Index begin = 0; begin < count; begin += kSide) {
        for (Index l = 0; l < std::min<Index>(kSide, count - begin); ++l) {
          const double* x = row(indices[begin + l]);
          for (Index j = 0; j < centers_.stride_; j += kStep) {
            typedef float Narrow __attribute__((vector_size(kStep * sizeof(float))));
            const auto wide =
                simd::pmul(simd::psub(simd::load(x + j), simd::load(origin + j)), factor);
            const Narrow narrow = __builtin_convertvector(wide, Narrow);
            std::memcpy(staged_.data() + l * width_ + j, &narrow, sizeof narrow);
          }
        }
        for (Index j = 0; j < width_; j += kSide) {
          simd::Square<float> square;
          ECHOLIFT_UNROLL
          for (int l = 0; l < kSide; ++l) square.packet[l] = simd::load(&staged_[l * width_ + j]);
          simd::ptranspose(square);
          ECHOLIFT_UNROLL
          for (int l = 0; l < kSide; ++l) {
            simd::store(&panel_[(j + l) * kLanes + begin], square.packet[l]);
          }
        }
      }
    }

    /// Calls body(rows, first) for groups of centres, where `rows` is a compile-time count.
    template <class Body>
    ECHOLIFT_INLINE void each_group(Body&& body) const {
      const Index padded = size_of(centers_.norms_);
      Index c = 0;
      for (; c + pairwise::kRows <= padded; c += pairwise::kRows) {
        body(std::integral_constant<int, pairwise::kRows>{}, c);
      }
      for (; c < padded; c += 2) body(std::integral_constant<int, 2>{}, c);
    }

    /// With few coordinates, scores go from product to comparison without leaving the registers.
    __attribute__((noinline)) void score_fused(pairwise::LowestTwo& lowest) const {
      const Index dims = centers_.dims();
      const float *directions = centers_.directions_.data(), *norms = centers_.norms_.data();
      each_group([&](auto rows, Index c) {
        pairwise::Tile<float, rows> tile([&](int r, int) { return simd::broadcast(norms[c + r]); });
        tile.template add<kProduct>(panel_.data(), directions + c * dims, dims, dims);
        pairwise::keep_lowest(tile, c, lowest);
      });
    }

    /// With many, they are a blocked matrix product. A block of the panel stays in the first cache,
    /// and summing each block apart keeps the rounding error from growing with the coordinates.
    __attribute__((noinline)) void score_blocked(pairwise::LowestTwo& lowest) {
      const Index dims = centers_.dims();
      const float *directions = centers_.directions_.data(), *norms = centers_.norms_.data();
      for (Index j = 0; j < dims; j += kBlock) {
        const Index length = std::min(kBlock, dims - j);
        each_group([&](auto rows, Index c) {
          float* scores = &scores_[c * kLanes];
          pairwise::Tile<float, rows> tile;
          tile.template add<kProduct>(&panel_[j * kLanes], directions + c * dims + j, dims, length);
          tile.each([&](int r, int p, auto& sum) {
            sum = simd::padd(sum, j == 0 ? simd::broadcast(norms[c + r])
                                         : simd::load(scores + r * kLanes + p * kSide));
          });
          tile.store(scores, kLanes);
          if (j + length == dims) pairwise::keep_lowest(tile, c, lowest);
        });
      }
    }

    void search_panel(const Index* indices, Index count) {
      const Index dims = centers_.dims();
      fill_panel(indices, count);
      pairwise::LowestTwo lowest;
      std::fill_n(lowest.first, kLanes, std::numeric_limits<float>::max());
      std::fill_n(lowest.second, kLanes, std::numeric_limits<float>::max());
      std::fill_n(lowest.row, kLanes, 0.f);
      centers_.blocked() ? score_blocked(lowest) : score_fused(lowest);

      float lengths[kLanes] = {};
      for (Index begin = 0; begin < dims; begin += kBlock) {
        float sums[kLanes] = {};
        for (Index j = begin; j < std::min(begin + kBlock, dims); ++j) {
          const float* values = &panel_[j * kLanes];
          for (int l = 0; l < kLanes; ++l) sums[l] += values[l] * values[l];
        }
        for (int l = 0; l < kLanes; ++l) lengths[l] += sums[l];
      }
      // Rounding moves a squared distance by at most `rounding` (|x| + |c|)^2, and a centre at
      // distance r has |c| <= |x| + r. The constant term covers underflow.
      const Index additions = std::min(dims, kBlock) + dims / kBlock + 8;
      const float rounding = float(additions) * std::numeric_limits<float>::epsilon() / 2;
      float cutoffs[kLanes];
      for (int l = 0; l < kLanes; ++l) {
        const float second = lowest.second[l] + lengths[l], length = std::sqrt(lengths[l]);
        const float reach =
            length + std::min(length + std::sqrt(std::abs(second)), centers_.longest_);
        const float error = rounding * reach * reach + 1e-30f;
        cutoffs[l] = lowest.first[l] + 2 * error;
        labels_[l] = Label(lowest.row[l]);
        bounds_[l] = std::sqrt(std::max(second - error, 0.f)) * centers_.unit_;
      }
      for (Index l = 0; l < count; ++l) {
        // Written so that a NaN from an overflow counts as a near tie.
        if (!(lowest.second[l] > cutoffs[l])) search_exactly(row(indices[l]), l, cutoffs[l]);
      }
    }

    /// Decides lane `l` among the centres whose scores may be at most `cutoff`.
    void search_exactly(const double* x, Index l, float cutoff) {
      bool every = true;
      if (centers_.blocked()) {
        for (Index c = 0; c < centers_.count(); ++c) {
          const bool far = scores_[c * kLanes + l] > cutoff;
          every &= !far;
          distances_[c] = far ? std::numeric_limits<double>::infinity()
                              : pairwise::padded_distance(x, centers_.center(c), centers_.stride_);
        }
      } else {
        centers_.exact_->squared_distances(x, distances_.data());
      }
      double first = std::numeric_limits<double>::max(), second = first;
      labels_[l] = 0;
      for (Index c = 0; c < centers_.count(); ++c) {
        const double distance = distances_[c];
        if (!(distance < second)) continue;
        second = std::max(first, distance);
        if (distance < first) first = distance, labels_[l] = Label(c);
      }
      bounds_[l] = std::sqrt(every ? second : first);
    }

    const NearestCenters& centers_;
    Index capacity_, width_, queued_ = 0;
    Buffer<double> copy_, distances_;
    Buffer<float> staged_, panel_, scores_;
    std::vector<Index> queue_;
    const double* rows_ = nullptr;
    Label labels_[kLanes];
    double bounds_[kLanes];
  };

  /// Searches for every row of `X` on the threads, calling found(i, label, squared distance,
  /// bound).
  template <class T, class Found>
  void search_all(ConstMatrixView<T> X, Progress& progress, Found&& found) const {
    require(X.cols() == dims(), "the rows and the centres differ in length");
    const int threads = threads_for(double(X.rows()) * count() * dims() / 4);
    parallel_ranges(X.rows(), threads, [&](Index begin, Index end) {
      Search search(*this, end - begin);
      for (Index at = begin; at < end; at += search.capacity()) {
        const Index rows = std::min(search.capacity(), end - at);
        search.load(row_of(X, at), rows);
        for (Index i = 0; i < rows; ++i) search.enqueue(i);
        search.run([&](Index i, Label label, double bound) {
          found(at + i, label, search.squared_distance(i, label), bound);
        });
        progress.advance(rows);
      }
    });
  }

 private:
  bool blocked() const { return dims_ > kBlock; }

  Index count_, dims_, stride_;
  std::optional<Panels> exact_;
  Buffer<double> centers_, origin_;
  double unit_;
  float longest_ = 0;
  // Padded to an even count by a centre that is infinitely far.
  Buffer<float> directions_, norms_;
};

/// Writes the nearest centre to each row, and the squared distance to it.
template <class T>
void nearest_centers(ConstMatrixView<T> X, ConstMatrixView<double> centers,
                     VectorView<Label> labels, VectorView<double> squared, Progress& progress) {
  require(labels.size() == X.rows() && squared.size() == X.rows(), "one result is needed a row");
  NearestCenters(centers).search_all(X, progress, [&](Index i, Label label, double value, double) {
    labels[i] = label;
    squared[i] = value;
  });
}

/// Writes the squared distance from each row to each centre.
inline void squared_distances(ConstMatrixView<double> X, ConstMatrixView<double> centers,
                              MatrixView<double> out, Progress& progress) {
  require(X.cols() == centers.cols(), "the rows and the centres differ in length");
  require(out.rows() == X.rows() && out.cols() == centers.rows(), "out has the wrong shape");
  const Panels panels(centers);
  const Index interval = Progress::interval(centers.size());
  parallel_ranges(X.rows(), threads_for(double(out.size()) * X.cols()),
                  [&](Index begin, Index end) {
                    Buffer<double> row(panels.padded());
                    for (Index i = begin; i < end; ++i) {
                      panels.squared_distances(row_of(X, i), row.data());
                      std::copy_n(row.data(), out.cols(), row_of(out, i));
                      if ((i + 1) % interval == 0) progress.advance(interval);
                    }
                  });
}

}  // namespace echolift
