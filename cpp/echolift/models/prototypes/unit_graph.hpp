// An undirected graph whose edges have an age.
#pragma once

#include <algorithm>
#include <cstdint>

#include "echolift/core/types.hpp"

namespace echolift {

/// Each unit's links are sorted by their far end, so that the order of every loop follows from the
/// set of edges alone, and a graph that was saved goes on exactly as one that was not.
class UnitGraph {
 public:
  struct Link {
    Index to;
    std::int64_t age;
  };

  explicit UnitGraph(Index units) : links_(units) {}

  Index units() const { return size_of(links_); }
  const std::vector<Link>& links(Index unit) const { return links_[unit]; }
  bool lone(Index unit) const { return links_[unit].empty(); }

  bool joined(Index a, Index b) const {
    const Index at = position(a, b);
    return at < size_of(links_[a]) && links_[a][at].to == b;
  }

  /// Makes the edge if it is missing, and sets its age.
  void join(Index a, Index b, std::int64_t age) {
    attach(a, {b, age});
    attach(b, {a, age});
  }

  /// Removes an edge that exists.
  void cut(Index a, Index b) {
    detach(a, b);
    detach(b, a);
  }

  /// Removes the edges of `unit` for which doomed(link) holds, and tells if there were any.
  template <class Doomed>
  bool cut_if(Index unit, Doomed&& doomed) {
    const Index before = size_of(links_[unit]);
    for (Index i = before; i-- > 0;) {
      if (doomed(links_[unit][i])) cut(unit, links_[unit][i].to);
    }
    return size_of(links_[unit]) < before;
  }

  void isolate(Index unit) {
    cut_if(unit, [](const Link&) { return true; });
  }

  /// Competitive Hebbian learning: ages the winner's edges, renews that to the runner-up, and cuts
  /// those older than `max_age`. Tells if it cut any.
  bool refresh(Index winner, Index second, double max_age) {
    for (Link& link : links_[winner]) links_[link.to][position(link.to, winner)].age = ++link.age;
    join(winner, second, 0);
    return cut_if(winner, [&](const Link& link) { return double(link.age) > max_age; });
  }

  void add_unit() { links_.emplace_back(); }

  /// Removes a unit and its edges. The last unit takes its number.
  void remove_unit(Index unit) {
    isolate(unit);
    const std::vector<Link> moved = links_.back();
    isolate(units() - 1);
    links_.pop_back();
    for (const Link& link : moved) join(unit, link.to, link.age);
  }

 private:
  Index position(Index from, Index to) const {
    const auto& links = links_[from];
    const auto before = [](const Link& link, Index unit) { return link.to < unit; };
    return std::lower_bound(links.begin(), links.end(), to, before) - links.begin();
  }

  void attach(Index from, Link link) {
    auto& links = links_[from];
    const Index at = position(from, link.to);
    if (at < size_of(links) && links[at].to == link.to) {
      links[at] = link;
    } else {
      links.insert(links.begin() + at, link);
    }
  }

  void detach(Index from, Index to) {
    links_[from].erase(links_[from].begin() + position(from, to));
  }

  std::vector<std::vector<Link>> links_;
};

}  // namespace echolift
