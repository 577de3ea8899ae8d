// Rows to forecast from, and the way from the network's forecasts back to the user's units.
#pragma once

#include <optional>
#include <vector>

#include "echolift/models/forecasting/esn/tracks.hpp"

namespace echolift::esn_forecasting {

/// Calls `body(begin, end)` for the origins of each series that has some.
template <class Body>
void for_each_series(ConstVectorView<Index> series, Body body) {
  for (Index begin = 0, end = 0; begin < series.size(); begin = end) {
    while (end < series.size() && series[end] == series[begin]) ++end;
    body(begin, end);
  }
}

/// An origin is the first row that a forecast of a series is for. The network forecasts each track
/// of the series from its own row. Forecasts have a row per origin, which is [step][column].
class ForecastOrigins {
 public:
  /// The origins are sorted by series and time, and lie among the new rows of `tracks`, which must
  /// outlive them. `maps` has the filter's [column][gain, shift] before each.
  ForecastOrigins(const Tracks& tracks, ConstVectorView<Index> series, ConstVectorView<Index> times,
                  std::optional<ConstMatrixView<double>> maps)
      : tracks_(tracks), n_columns_(tracks.n_columns()), times_(times) {
    const Index per_series = tracks.per_series(), width = tracks.width();
    require(times.size() == series.size() && std::is_sorted(series.begin(), series.end()) &&
                (series.array() >= 0 && series.array() < tracks.n_series()).all() &&
                (!maps || has_shape(*maps, series.size(), 2 * n_columns_)),
            "the origins must be sorted, and each needs a series, a time and its maps");
    starts_.resize(series.size() * n_columns_);
    for_each_series(series, [&](Index begin, Index end) {
      for (Index part = 0; part < per_series; ++part) {
        const Index track = series[begin] * per_series + part;
        for (Index i = begin; i < end; ++i) {
          const Index within = times[i] - tracks.clock(track),
                      row = tracks.offsets()[track] + within;
          require(within > 0 && within < tracks.length(track), "an origin lies outside its series");
          rows_.push_back({i, track, row});
          for (Index j = 0, c = part * width; j < width; ++j, ++c) {
            const auto [offset, rate] = tracks.move(row, j);
            starts_[i * n_columns_ + c] = {&tracks.column(track, j).scaling,
                                           tracks.values()(tracks.place(track, row) - 1, j),
                                           offset,
                                           rate,
                                           maps ? (*maps)(i, 2 * c) : 1,
                                           maps ? (*maps)(i, 2 * c + 1) : 0};
          }
        }
      }
    });
  }

  struct TrackRow {
    Index origin, track, row;
  };

  Index size() const { return times_.size(); }
  Index n_columns() const { return n_columns_; }
  const Tracks& tracks() const { return tracks_; }
  /// The rows that the network forecasts from, rising.
  const std::vector<TrackRow>& rows() const { return rows_; }

  /// Joins the forecasts from `rows()` by origin. A column that never varied has shown nothing to
  /// learn, so it repeats its last value.
  void arrange(ConstMatrixView<double> by_track, MatrixView<double> out) const {
    const Index horizon = horizon_of(out), width = tracks_.width();
    require(has_shape(by_track, size_of(rows_), horizon * width), "a track lacks its forecast");
    for_each_column([&](Index i, Index j, Index c) {
      const Start& start = starts_[rows_[i].origin * n_columns_ + c];
      double* to = row_of(out, rows_[i].origin) + c;
      for (Index step = 0; step < horizon; ++step) {
        to[step * n_columns_] =
            start.scaling->extent == 0 ? start.last : by_track(i, step * width + j);
      }
    });
  }

  /// Writes the scaled values that followed each origin, or NaN where none was observed.
  void write_observed(MatrixView<double> out) const {
    const Index horizon = horizon_of(out);
    for_each_column([&](Index i, Index j, Index c) {
      const auto [origin, track, first] = rows_[i];
      for (Index step = 0, row = first; step < horizon; ++step, ++row) {
        const bool known = row < tracks_.offsets()[track + 1] && tracks_.is_known(row, j);
        out(origin, step * n_columns_ + c) =
            known ? tracks_.values()(tracks_.place(track, row), j) : NAN;
      }
    });
  }

  /// Writes the parts of each (origin, column)'s `Tracks::Gap`.
  void write_gaps(MatrixView<Index> lengths, MatrixView<double> volatility) const {
    require(has_shape(lengths, size(), n_columns_) && has_shape(volatility, size(), n_columns_),
            "the gaps have a wrong shape");
    std::vector<std::vector<Tracks::Gap>> gaps(tracks_.width());
    for_each_column([&](Index i, Index j, Index c) {
      const auto [origin, track, row] = rows_[i];
      if (i == 0 || rows_[i - 1].track != track) gaps[j] = tracks_.gaps(track, j);
      const Tracks::Gap gap = gaps[j][row - tracks_.offsets()[track]];
      lengths(origin, c) = Index(std::fmax(0, std::fmin(gap.rows, 1e15)));
      volatility(origin, c) = gap.volatility;
    });
  }

  /// Writes scaled forecasts in the user's units. Their rows may go through the origins many times.
  void restore(ConstMatrixView<double> scaled, MatrixView<double> out) const {
    require(has_shape(out, scaled.rows(), scaled.cols()) && scaled.cols() % n_columns_ == 0 &&
                (size() > 0 || scaled.rows() == 0),
            "the forecasts have a wrong shape");
    for (Index i = 0; i < scaled.rows(); ++i) {
      const Index origin = i % size();
      for (Index c = 0; c < n_columns_; ++c) {
        const Start& start = starts_[origin * n_columns_ + c];
        const ColumnScaling scaling = *start.scaling;
        double step = 0;
        for (Index at = c; at < scaled.cols(); at += n_columns_, ++step) {
          const double z = scaled(i, at) + start.offset + start.rate * (step + 1);
          out(i, at) = scaling.invert(z, double(times_[origin]) + step) * start.gain + start.shift;
        }
      }
    }
  }

  /// Puts the mean where a bounded column's forecast has left its range, if it goes on far beyond.
  /// Returns the first such step, or the horizon. Inputs may explain any value, so they lift the
  /// rule.
  Index replace_escaped(MatrixView<double> scaled) const {
    const Index horizon = horizon_of(scaled);
    Index earliest = horizon;
    for (Index i = 0; i < size_of(starts_) && tracks_.exog().cols() == 0; ++i) {
      const double low = starts_[i].scaling->low, high = starts_[i].scaling->high;
      auto path = MatrixView<double>(row_of(scaled, i / n_columns_), horizon, n_columns_)
                      .col(i % n_columns_);
      const bool was_inside = low <= starts_[i].last && starts_[i].last <= high;
      if (!was_inside || !(path.array() < 2 * low - high || path.array() > 2 * high - low).any()) {
        continue;
      }
      Index step = 0;
      while (step < horizon && !(path[step] < low || path[step] > high)) ++step;
      path.tail(horizon - step).setZero();
      earliest = std::min(earliest, step);
    }
    return earliest;
  }

  /// The first step at which a forecast has run away, or the horizon.
  Index first_runaway(ConstMatrixView<double> scaled) const {
    Index earliest = horizon_of(scaled);
    for (Index i = 0; i < size_of(starts_); ++i) {
      const Index origin = i / n_columns_;
      // A steady trend covers the training range again in as many steps as training had.
      const double growth = 2 / double(times_[origin]), extent = starts_[i].scaling->extent;
      for (Index step = 0; step < earliest; ++step) {
        const double moved = scaled(origin, step * n_columns_ + i % n_columns_) - starts_[i].last;
        if (std::abs(moved) > extent * (kRunaway + growth * double(step))) earliest = step;
      }
    }
    return earliest;
  }

  /// A forecast has run away when it moves this many times the range of the training data.
  static constexpr int kRunaway = 10;

 private:
  /// A column just before an origin.
  struct Start {
    const ColumnScaling* scaling;
    double last, offset, rate, gain, shift;
  };

  template <class View>
  Index horizon_of(const View& forecasts) const {
    require(forecasts.rows() == size() && forecasts.cols() % n_columns_ == 0,
            "the forecasts have a wrong shape");
    return forecasts.cols() / n_columns_;
  }

  /// Calls `body(i, j, c)` for column `j` of `rows()[i]`, which is column `c` of its series.
  template <class Body>
  void for_each_column(Body body) const {
    for (Index i = 0; i < size_of(rows_); ++i) {
      const Index first = rows_[i].track % tracks_.per_series() * tracks_.width();
      for (Index j = 0; j < tracks_.width(); ++j) body(i, j, first + j);
    }
  }

  const Tracks& tracks_;
  Index n_columns_;
  Vector<Index> times_;
  std::vector<TrackRow> rows_;
  std::vector<Start> starts_;
};

}  // namespace echolift::esn_forecasting
