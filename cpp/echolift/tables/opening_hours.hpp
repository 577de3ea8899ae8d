// Opening hours: the times of the week at which a series has rows.
//
// A slot is one step of the wall clock, counted from a Monday's midnight. The hours are kept as
// edges: the slots of the week at which rows begin and cease, in turn.
#pragma once

#include <set>

#include "echolift/tables/spacing.hpp"

namespace echolift {

/// The slots of wall-clock times.
struct WeekGrid {
  WeekGrid(Tick size, Tick per_day) : size(size), per_day(per_day), per_week(7 * per_day) {
    require(size > 0 && per_day > 0 && per_day <= 86400, "the step must divide a day");
  }
  Tick slot(Tick tick) const { return floor_div(tick, size) + 3 * per_day; }  // from a Thursday
  Tick size, per_day, per_week;
};

/// How often a time had a row, and how often the series passed it.
struct Visits {
  Tick seen = 0, passed = 0;
};

/// Tells which times were passed over too often for chance, given how often others were.
inline std::vector<bool> never_visited(const std::vector<Visits>& times) {
  constexpr double kFalseAlarms = 0.05;
  double missed = 1, passed = 2;
  for (const Visits& time : times) {
    if (time.seen) missed += double(time.passed - time.seen), passed += double(time.passed);
  }
  std::vector<bool> never;
  for (const Visits& time : times) {
    never.push_back(!time.seen && time.passed > 1 &&
                    times.size() * std::pow(missed / passed, time.passed) < kFalseAlarms);
  }
  return never;
}

/// Returns the edges that increasing times show, or none if they show no closure. If `strict`,
/// every open time must have a row more often than not.
inline std::vector<Tick> find_opening_hours(const Ticks& ticks, WeekGrid grid, bool strict) {
  require(ticks.size() > 0, "the series has no rows");
  const Tick per_day = grid.per_day, first = grid.slot(ticks[0]);
  const Tick last = grid.slot(ticks[ticks.size() - 1]);
  const auto passes = [](Tick from, Tick to, Tick phase, Tick period) {
    return floor_div(to - phase, period) - floor_div(from - 1 - phase, period);
  };
  std::vector<Visits> slots(grid.per_week), days(7), hours(per_day), open;
  Tick latest_day = floor_div(first, per_day) - 1;
  for (const Tick tick : ticks) {
    const Tick slot = grid.slot(tick), day = floor_div(slot, per_day);
    ++slots[floor_mod(slot, grid.per_week)].seen;
    days[floor_mod(day, 7)].seen += day != latest_day;
    latest_day = day;
  }
  for (Tick s = 0; s < grid.per_week; ++s) slots[s].passed = passes(first, last, s, grid.per_week);
  for (Tick d = 0; d < 7; ++d) days[d].passed = passes(floor_div(first, per_day), latest_day, d, 7);

  // Nights show within days, and Sundays within weeks, long before one slot of the week does.
  const std::vector<bool> shut_days = never_visited(days);
  for (Tick s = 0; s < grid.per_week; ++s) {
    if (shut_days[s / per_day]) continue;
    hours[s % per_day].seen += slots[s].seen;
    hours[s % per_day].passed += slots[s].passed;
  }
  const std::vector<bool> shut_hours = never_visited(hours);
  const auto shut = [&](Tick s) { return shut_days[s / per_day] || shut_hours[s % per_day]; };
  for (Tick s = 0; s < grid.per_week; ++s) {
    if (!shut(s)) open.push_back(slots[s]);
  }
  const std::vector<bool> shut_slots = never_visited(open);

  std::vector<Tick> edges;
  for (Tick s = 0, k = 0; s <= grid.per_week; ++s) {
    const bool is_open = s < grid.per_week && !shut(s) && !shut_slots[k++];
    if (is_open && strict && slots[s].passed && 2 * slots[s].seen <= slots[s].passed) return {};
    if (is_open != (edges.size() % 2 == 1)) edges.push_back(s);
  }
  return edges == std::vector<Tick>{0, grid.per_week} ? std::vector<Tick>{} : edges;
}

class OpeningHours {
 public:
  OpeningHours(const std::vector<Tick>& edges, WeekGrid grid) : grid_(grid) {
    require(!edges.empty() && edges.size() % 2 == 0 && std::is_sorted(edges.begin(), edges.end()) &&
                edges[0] >= 0 && edges[0] < edges[1] && edges.back() <= grid.per_week,
            "the opening hours must be rising pairs of steps within a week");
    for (std::size_t i = 0; i < edges.size(); i += 2) {
      for (Tick s = edges[i]; s < edges[i + 1]; ++s) open_.push_back(s);
    }
  }

  /// Returns the number of open slots before a time's own, and whether that is open.
  std::pair<Tick, bool> place(Tick tick) const {
    const Tick slot = grid_.slot(tick), within = floor_mod(slot, grid_.per_week);
    const auto next = std::lower_bound(open_.begin(), open_.end(), within);
    return {floor_div(slot, grid_.per_week) * count() + (next - open_.begin()),
            next != open_.end() && *next == within};
  }

  /// Returns how many slots lie between a time and the open slot that is `n` rows later.
  Tick slots_until(Tick tick, Tick n) const {
    const auto [before, is_open] = place(tick);
    const Tick wanted = before + n - !is_open;
    return floor_div(wanted, count()) * grid_.per_week + open_[floor_mod(wanted, count())] -
           grid_.slot(tick);
  }

  /// Returns the rows in a day, if all open days are alike, in a week and, of days, in a year.
  std::vector<Tick> cycles() const {
    std::vector<Tick> daily(7);
    for (const Tick slot : open_) ++daily[slot / grid_.per_day];
    std::set<Tick> found(daily.begin(), daily.end());
    found.erase(0);
    if (found.size() > 1) found.clear();
    found.insert(count());
    if (grid_.per_day == 1) found.insert(std::llrint(double(count()) * 365.25 / 7));
    found.erase(1);
    return {found.begin(), found.end()};
  }

 private:
  Tick count() const { return Tick(open_.size()); }

  WeekGrid grid_;
  std::vector<Tick> open_;
};

}  // namespace echolift
