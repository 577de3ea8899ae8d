// The assignment step of Lloyd's algorithm.
#pragma once

#include <optional>

#include "echolift/models/prototypes/nearest_centers.hpp"

namespace echolift {

/// Writes, for each centre, a distance that no other centre is nearer than.
inline void center_gaps(ConstMatrixView<double> centers, VectorView<double> gaps,
                        Progress& progress) {
  require(gaps.size() == centers.rows(), "one gap is needed a centre");
  NearestCenters(centers).search_all(
      centers, progress, [&](Index i, Label, double, double bound) { gaps[i] = bound; });
}

/// What the previous step knew of each row. After Hamerly's algorithm.
struct LloydBounds {
  VectorView<Label> labels;  ///< a row's centre, or -1 before the first step
  VectorView<double> upper;  ///< that centre was no farther than this
  VectorView<double> lower;  ///< no other centre was nearer than this
};

/// What has happened to each centre since that step.
struct LloydMoves {
  ConstVectorView<double> own;     ///< the length of its move
  ConstVectorView<double> others;  ///< the longest move of any other centre
  ConstVectorView<double> gaps;    ///< from center_gaps(), or zeros
};

/// Weighted sums over the rows of each centre.
struct LloydSums {
  MatrixView<double> offsets;  ///< of row - centre, which stays small however large the rows are
  VectorView<double> masses;   ///< of 1
};

enum class LloydPass {
  whole,   ///< adds every row to the sums, and finds the inertia
  changes  ///< moves the rows that change centre between sums, and reads only unresolved ones
};

struct LloydStep {
  double inertia = 0;
  Index changed = 0;  ///< rows of positive weight that have a new label
};

namespace detail {

/// The work on one range of rows, and its sums.
class LloydPart {
 public:
  LloydPart(const NearestCenters& centers, const double* weights, LloydBounds& bounds,
            const LloydMoves& moves)
      : offsets(centers.count() * centers.stride()),
        masses(centers.count()),
        centers_(centers),
        weights_(weights),
        labels_(bounds.labels.data()),
        upper_(bounds.upper.data()),
        lower_(bounds.lower.data()),
        moves_(moves) {}

  template <class T>
  void whole(const T* X, Index at, Index count, NearestCenters::Search& search) {
    search.load(X + at * centers_.dims(), count);
    for (Index i = 0; i < count; ++i) {
      const Label label = labels_[at + i];
      const double safe = known(label) ? loosen(at + i) : 0;
      search.enqueue(i, !(safe > 0 && search.squared_distance(i, label) < safe * safe));
      upper_[at + i] = std::numeric_limits<double>::infinity();
    }
    search.run([&](Index i, Label label, double bound) { relabel(at + i, label, bound); });
    auto inertia = simd::broadcast(0.0);
    for (Index i = 0; i < count; ++i) {
      inertia = simd::padd(inertia, add(search.row(i), labels_[at + i], weight(at + i)));
    }
    step.inertia += simd::predux(inertia);
  }

  /// Works from row `at` until the search is full or `end` is reached, and returns where it
  /// stopped.
  template <class T>
  Index changes(const T* X, Index at, Index end, NearestCenters::Search& search) {
    unresolved_.resize(search.capacity());
    Index* const unresolved = unresolved_.data();
    Index count = 0;
    for (const Index capacity = search.capacity(); at < end && count < capacity; ++at) {
      require(known(labels_[at]), "a pass of changes needs a label for every row");
      const double upper = upper_[at] += moves_.own[labels_[at]];
      unresolved[count] = at;
      count += !(upper < loosen(at));
    }
    search.gather(X, unresolved, count);
    for (Index i = 0; i < count; ++i) {
      const Index row = unresolved[i];
      upper_[row] = std::sqrt(search.squared_distance(i, labels_[row]));
      search.enqueue(i, !(upper_[row] < safe_distance(row)));
    }
    search.run([&](Index i, Label label, double bound) {
      const Index row = unresolved[i];
      if (label != labels_[row]) {
        add(search.row(i), labels_[row], -weight(row));
        add(search.row(i), label, weight(row));
        upper_[row] = std::sqrt(search.squared_distance(i, label));
      }
      relabel(row, label, bound);
    });
    return at;
  }

  Buffer<double> offsets, masses;
  LloydStep step;

 private:
  // The slack keeps rounding from ever making a bound too tight.
  static constexpr double kSlack = 1 - 1e-9;

  bool known(Label label) const { return label >= 0 && label < centers_.count(); }
  double weight(Index row) const { return weights_ ? weights_[row] : 1.0; }

  /// A row nearer than this to its centre has no nearer one.
  double safe_distance(Index row) const {
    return std::max(lower_[row], moves_.gaps[labels_[row]] * (kSlack / 2));
  }

  /// Allows for the other centres' moves, and returns safe_distance().
  double loosen(Index row) {
    lower_[row] = lower_[row] * kSlack - moves_.others[labels_[row]];
    return safe_distance(row);
  }

  void relabel(Index row, Label label, double bound) {
    step.changed += (label != labels_[row]) & (weight(row) > 0);
    labels_[row] = label;
    lower_[row] = bound;
  }

  /// Adds a row to a centre's sums, and returns lanes that add up to its part of the inertia.
  ECHOLIFT_INLINE simd::Packet<double> add(const double* x, Label label, double weight) {
    using namespace simd;
    const Index stride = centers_.stride();
    const double* center = centers_.center(label);
    double* sums = &offsets[label * stride];
    masses[label] += weight;
    auto squares = broadcast(0.0);
    for (Index j = 0; j < stride; j += kWidth<double>) {
      const auto offset = psub(load(x + j), load(center + j));
      const auto weighted = pmul(offset, broadcast(weight));
      store(sums + j, padd(load(sums + j), weighted));
      squares = pmadd(weighted, offset, squares);
    }
    return squares;
  }

  const NearestCenters& centers_;
  const double* weights_;
  Label* labels_;
  double *upper_, *lower_;
  LloydMoves moves_;
  std::vector<Index> unresolved_;
};

}  // namespace detail

/// Gives each row its nearest centre, updates `bounds`, and adds to `sums`.
template <class T>
LloydStep lloyd_assign(LloydPass pass, ConstMatrixView<T> X,
                       std::optional<ConstVectorView<double>> weights,
                       ConstMatrixView<double> means, LloydBounds bounds, LloydMoves moves,
                       LloydSums sums, Progress& progress) {
  const Index n = X.rows(), k = means.rows(), dims = X.cols();
  require(means.cols() == dims && sums.offsets.cols() == dims, "rows differ in length");
  require(bounds.labels.size() == n && bounds.upper.size() == n && bounds.lower.size() == n,
          "one bound is needed a row");
  require(!weights || weights->size() == n, "one weight is needed a row");
  require(moves.own.size() == k && moves.others.size() == k && moves.gaps.size() == k,
          "one move is needed a centre");
  require(sums.offsets.rows() == k && sums.masses.size() == k, "one sum is needed a centre");
  const NearestCenters centers(means);

  // The parts depend on the sizes alone and merge in order, so the threads cannot change a bit.
  Index n_parts = 1;
  while (n_parts < 64 && 2 * n_parts * std::max<Index>(512, (n_parts < 8 ? 1 : 16) * k) <= n) {
    n_parts *= 2;
  }
  std::vector<std::optional<detail::LloydPart>> parts(n_parts);
  std::atomic<Index> next{0};
  const Index threads = std::min<Index>(n_parts, threads_for(double(n) * (k + 32) * dims / 4));
  parallel_for(threads, [&](Index) {
    NearestCenters::Search search(centers, ceil_div(n, n_parts));
    // Bounds spare some stretches of rows more than others, so threads take parts as they go.
    for (Index p = next++; p < n_parts; p = next++) {
      detail::LloydPart part(centers, weights ? weights->data() : nullptr, bounds, moves);
      const Index end = n * (p + 1) / n_parts;
      for (Index at = n * p / n_parts, stop; at < end; at = stop) {
        if (pass == LloydPass::changes) {
          stop = part.changes(X.data(), at, end, search);
        } else {
          stop = std::min(at + search.capacity(), end);
          part.whole(X.data(), at, stop - at, search);
        }
        progress.advance(stop - at);
      }
      parts[p].emplace(std::move(part));
    }
  });

  LloydStep step;
  for (const auto& part : parts) {
    sums.offsets +=
        ConstMatrixView<double>(part->offsets.data(), k, centers.stride()).leftCols(dims);
    sums.masses += ConstVectorView<double>(part->masses.data(), k);
    step.inertia += part->step.inertia;
    step.changed += part->step.changed;
  }
  return step;
}

}  // namespace echolift
