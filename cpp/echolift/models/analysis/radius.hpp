// The spectral radius of any matrix, in bounded time.
//
// The eigenvalues are those of the strongly connected parts. Links between parts add none, but make
// solvers report a nilpotent matrix's zeros as large numbers.
#pragma once

#include <algorithm>
#include <vector>

#include "echolift/core/factorisations.hpp"
#include "echolift/models/analysis/krylov.hpp"
#include "echolift/models/expansions/reservoir.hpp"

namespace echolift {

/// Calls visit(units) for each largest set of units that all reach each other, by Tarjan's search.
template <class Visit>
void for_each_strong_part(const SparseRows<double>& w, Visit visit) {
  const Index n = w.starts.size() - 1;
  // A unit whose part has been found takes the order n, so that links to it count for nothing.
  std::vector<Index> order(n, -1), earliest(n), next(w.starts.begin(), w.starts.end()), path, open;
  Index count = 0;
  const auto enter = [&](Index unit) {
    earliest[unit] = order[unit] = count++;
    path.push_back(unit), open.push_back(unit);
  };
  for (Index root = 0; root < n; ++root) {
    if (order[root] < 0) enter(root);
    while (!path.empty()) {
      const Index unit = path.back();
      if (next[unit] < w.starts[unit + 1]) {
        const Index other = w.columns[next[unit]++];
        order[other] < 0 ? enter(other)
                         : void(earliest[unit] = std::min(earliest[unit], order[other]));
        continue;
      }
      path.pop_back();
      if (earliest[unit] < order[unit]) {
        earliest[path.back()] = std::min(earliest[path.back()], earliest[unit]);
        continue;
      }
      std::vector<Index> units;
      for (; order[unit] < n; open.pop_back()) order[units.emplace_back(open.back())] = n;
      std::sort(units.begin(), units.end());
      visit(units);
    }
  }
}

/// The links within a strongly connected part.
class StrongPart {
 public:
  /// `places` has -1 for each unit of `w`, and is left so.
  StrongPart(const SparseRows<double>& w, const std::vector<Index>& units,
             std::vector<Index>& places)
      : n_(size_of(units)), starts_(1, 0) {
    for (Index i = 0; i < n_; ++i) places[units[i]] = i;
    for (const Index unit : units) {
      for (Index k = w.starts[unit]; k < w.starts[unit + 1]; ++k) {
        if (places[w.columns[k]] < 0) continue;
        columns_.push_back(places[w.columns[k]]), values_.push_back(w.values[k]);
      }
      starts_.push_back(size_of(values_));
    }
    for (const Index unit : units) places[unit] = -1;
    balance();
  }

  Radius radius(const Lapack& lapack, Progress& progress) const {
    // Finding every eigenvalue is the fastest way up to one size, and affordable up to the other.
    constexpr Index kSmall = 32, kLargestDense = 2500;
    constexpr double kMostWork = 1e11;
    if (values_.empty()) return {0, 0};
    // In a simple cycle every eigenvalue has the same modulus, so that no iteration would converge.
    if (size_of(values_) == n_) return {std::exp(values().array().abs().log().mean()), 0};
    if (n_ > kLargestDense) return search(kMostWork, progress);
    if (n_ > kSmall) {
      const Radius found = search(std::min(kMostWork, 10 * std::pow(n_, 3) + 1e7), progress);
      if (found.change == 0) return found;
    }
    return {largest_modulus(lapack, rows(values()).dense()), 0};
  }

 private:
  ConstVectorView<double> values() const { return {values_.data(), size_of(values_)}; }

  SparseRows<double> rows(ConstVectorView<double> weights) const {
    return {{starts_.data(), n_ + 1}, {columns_.data(), weights.size()}, weights};
  }

  /// In a tree of two-way links, gives each the same size in both directions. That keeps the
  /// eigenvalues, which are otherwise so sensitive that rounding alone can double them.
  void balance() {
    std::vector<double> even = values_;
    Index between_units = 0;
    for (Index i = 0; i < n_; ++i) {
      for (Index k = starts_[i]; k < starts_[i + 1]; ++k) {
        const Index j = columns_[k];
        if (j == i) continue;
        const auto end = columns_.begin() + starts_[j + 1];
        const auto back = std::lower_bound(columns_.begin() + starts_[j], end, i);
        if (back == end || *back != i || ++between_units > 2 * (n_ - 1)) return;
        const double other = values_[back - columns_.begin()];
        even[k] = std::copysign(std::sqrt(std::abs(even[k])) * std::sqrt(std::abs(other)), even[k]);
      }
    }
    values_ = std::move(even);
  }

  Radius search(double budget, Progress& progress) const {
    const double unit = values().cwiseAbs().maxCoeff();
    const Vector<double> zeros = Vector<double>::Zero(n_), scaled = values() / unit;
    const Reservoir<double> map(
        Links<double>::fastest(rows(const_view(scaled)), {nullptr, n_, 0}, const_view(zeros)),
        {Activation::identity});
    const Radius found = RadiusSearch(map, progress).run(budget);
    return {unit * found.value, found.change};
  }

  Index n_;
  std::vector<Index> starts_, columns_;
  std::vector<double> values_;
};

/// The rows must be sorted, and store no zero. The `change` is the largest of any part.
inline Radius spectral_radius(const SparseRows<double>& w, const Lapack& lapack,
                              Progress& progress) {
  w.check(w.starts.size() - 1);
  std::vector<Index> places(w.starts.size() - 1, -1);
  Radius largest{0, 0};
  for_each_strong_part(w, [&](const std::vector<Index>& units) {
    const Radius found = StrongPart(w, units, places).radius(lapack, progress);
    largest.value = std::max(largest.value, found.value);
    if (!(found.change <= largest.change)) largest.change = found.change;
    progress.advance(1);
  });
  return largest;
}

}  // namespace echolift
