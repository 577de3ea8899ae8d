// Scaled series, laid end to end for the network's loops.
#pragma once

#include <utility>
#include <vector>

#include "echolift/models/forecasting/esn/scaling.hpp"

namespace echolift::esn_forecasting {

/// The parts of a network's design that its rows depend on. temporal/forecast.hpp explains them.
struct TrackSettings {
  Index lags, span, level_rows, exog_lags, season, calm_rows;
  Index period;        ///< that the forecast repeats before the readout adds to it, or 0
  Index context;       ///< the rows that are kept before any row that is worked on
  Index first_origin;  ///< counted from a track's first value
  bool joint;
  double least_known;  ///< the share of a training row's targets that must be observed
};

/// The last rows of each series, one series per row. Both may be empty if no row has been seen.
template <class View>
struct Tails {
  View rows;   ///< [context + span][columns, then inputs]: scaled, with gaps filled
  View known;  ///< [span][column]: 1 where a value was observed
};

/// A track is what goes through the network as one sequence: a column, or a whole series if the
/// network is joint. It has the last `span` rows that were seen before, and then the new ones.
///
/// Rows are counted over all tracks. The arrays also hold each track's context, so they are indexed
/// by a row's `place`.
class Tracks {
 public:
  /// The missing rows just before a row, and how far the rows before those strayed from their mean.
  struct Gap {
    double rows, volatility;
  };

  /// `scaled` and `exog` have the rows that follow the `n_seen` of each series.
  Tracks(const TrackSettings& settings, const SeriesRows& scaled, ConstMatrixView<double> exog,
         ConstVectorView<Index> n_seen, ConstMatrixView<double> columns,
         const Tails<ConstMatrixView<double>>& tails)
      : settings_(settings),
        n_columns_(scaled.values.cols()),
        width_(settings.joint ? n_columns_ : 1),
        n_seen_(n_seen) {
    check(scaled, exog, columns, tails);
    for (Index i = 0; i < columns.rows(); ++i) columns_.push_back(read<Column>(row_of(columns, i)));
    const Index n_tracks = scaled.size() * per_series();
    offsets_.setZero(n_tracks + 1);
    for (Index track = 0; track < n_tracks; ++track) {
      const Index k = track / per_series();
      offsets_[track + 1] = offsets_[track] + n_kept(n_seen[k]) + scaled.length(k);
    }
    const Index n_places = n_rows() + n_tracks * settings.context;
    values_.resize(n_places, width_), levels_.resize(n_places, width_);
    exog_.resize(n_places, exog.cols());
    known_.resize(n_rows(), width_), moves_.setZero(n_rows(), 2 * width_);
    scaled.for_each(10, [&](Index k) {
      for (Index track = k * per_series(); track < (k + 1) * per_series(); ++track) {
        n_seen[k] > 0 ? resume(track, tails) : start(track, scaled, exog);
        append(track, scaled, exog);
      }
    });
  }

  Index n_series() const { return n_seen_.size(); }
  Index n_columns() const { return n_columns_; }
  Index width() const { return width_; }
  Index per_series() const { return n_columns_ / width_; }
  Index n_tracks() const { return offsets_.size() - 1; }
  Index n_rows() const { return offsets_[n_tracks()]; }
  Index n_direct() const {
    return settings_.lags * width_ + (settings_.exog_lags + settings_.span) * exog_.cols();
  }
  const TrackSettings& settings() const { return settings_; }
  const Vector<Index>& offsets() const { return offsets_; }
  const Matrix<double>& values() const { return values_; }
  const Matrix<double>& exog() const { return exog_; }

  Index length(Index track) const { return offsets_[track + 1] - offsets_[track]; }
  /// The number of a track's first row within its series.
  Index clock(Index track) const {
    const Index seen = n_seen_[track / per_series()];
    return seen - n_kept(seen);
  }
  Index track_of(Index row) const {
    require(row >= 0 && row < n_rows(), "a row lies outside the tracks");
    return std::upper_bound(offsets_.begin(), offsets_.end(), row) - offsets_.begin() - 1;
  }
  Index place(Index track, Index row) const { return row + (track + 1) * settings_.context; }
  const Column& column(Index track, Index j) const { return columns_[track * width_ + j]; }
  bool is_known(Index row, Index j) const { return known_(row, j); }
  /// The offset of a column's line just before a new row, and its change per row.
  std::pair<double, double> move(Index row, Index j) const {
    return {moves_(row, 2 * j), moves_(row, 2 * j + 1)};
  }

  /// Writes what the reservoir takes in its step for each row.
  void write_inputs(ConstVectorView<Index> rows, MatrixView<double> out) const {
    require(has_shape(out, rows.size(), width_ + exog_.cols()), "the inputs have a wrong shape");
    for (Index i = 0, track = 0; i < rows.size(); ++i) {
      const Index at = place(track = track_near(track, rows[i]), rows[i]);
      out.row(i).head(width_) = values_.row(at - 1) - levels_.row(at - 1);
      out.row(i).tail(exog_.cols()) = exog_.row(at);
    }
  }

  /// Writes the lags and the inputs into the last columns of `features`, and the rows to forecast.
  void write_examples(ConstVectorView<Index> origins, MatrixView<double> features,
                      MatrixView<double> targets) const {
    const Index lags = settings_.lags, span = settings_.span, n_exog = exog_.cols();
    require(features.rows() == origins.size() && features.cols() >= n_direct() &&
                has_shape(targets, origins.size(), span * width_),
            "the features or the targets have a wrong shape");
    for (Index i = 0, track = 0; i < origins.size(); ++i) {
      const Index at = place(track = track_near(track, origins[i]), origins[i]);
      require(origins[i] + span <= offsets_[track + 1], "a training row lacks its targets");
      double* direct = row_of(features, i) + features.cols() - n_direct();
      write_from_level(at, at - lags, lags, direct);
      std::copy_n(row_of(exog_, at - settings_.exog_lags), (settings_.exog_lags + span) * n_exog,
                  direct + lags * width_);
      write_from_level(at, at, span, row_of(targets, i));
    }
  }

  /// The weights on the lags that the readout's own are added to, with no rows if there are none.
  /// They repeat the mean shape of the seasons among the lags, so that a heavy penalty leaves a
  /// seasonal forecast where it would otherwise leave a flat one.
  Matrix<double> anchor() const {
    const Index lags = settings_.lags, period = settings_.period;
    const Index count = period > 0 ? lags / period : 0;
    if (count == 0) return {};
    Matrix<double> weights = Matrix<double>::Zero(settings_.span * width_, lags * width_);
    for (Index step = 0; step < settings_.span; ++step) {
      for (Index back = 1; back <= count * period; ++back) {
        const double weight = ((step + back) % period == 0) - 1 / double(period);
        weights.block(step * width_, (lags - back) * width_, width_, width_)
            .diagonal()
            .setConstant(weight / double(count));
      }
    }
    return weights;
  }

  /// The origins that are worth learning from, among those that have a new row as a target.
  std::vector<Index> training_origins() const {
    const auto varies = [](const Column& column) { return column.scaling.extent > 0; };
    const bool any_varies = std::any_of(columns_.begin(), columns_.end(), varies);
    const Index span = settings_.span;
    std::vector<Index> origins, counts(n_rows() + 1);
    for (Index row = 0; row < n_rows(); ++row) {
      counts[row + 1] = counts[row] + known_.row(row).count();
    }
    for (Index track = 0; track < n_tracks(); ++track) {
      const Column* own = &column(track, 0);
      if (any_varies && std::none_of(own, own + width_, varies)) continue;
      double first_known = own->first_known;
      for (Index j = 1; j < width_; ++j) first_known = std::min(first_known, own[j].first_known);
      const double first = std::max({double(clock(track)), first_known + settings_.first_origin,
                                     double(n_seen_[track / per_series()] - span + 1)});
      for (Index row = offsets_[track]; row + span <= offsets_[track + 1]; ++row) {
        const double known = double(counts[row + span] - counts[row]) / double(width_);
        const bool late = double(row - offsets_[track] + clock(track)) >= first;
        if (late && known >= settings_.least_known * double(span)) origins.push_back(row);
      }
    }
    return origins;
  }

  /// The gap before each row of a track's column, counted from the track's first row.
  std::vector<Gap> gaps(Index track, Index j) const {
    const Index context = settings_.context, n = context + length(track);
    const Index window = std::max<Index>(settings_.calm_rows / 8, 1);  // about half a horizon
    const Values x = values_.col(j).segment(place(track, offsets_[track]) - context, n);
    Values strays(n), volatility(n);
    kernels::trailing_means(x.data(), n, 1, window, strays.data());
    strays = (x - strays).abs();
    kernels::trailing_means(strays.data(), n, 1, settings_.calm_rows - window, volatility.data());
    std::vector<Gap> gaps;
    Gap gap{column(track, j).gap, column(track, j).volatility};
    for (Index t = 0; t < length(track); ++t) {
      if (gap.rows == 0) gap.volatility = volatility[context + t];
      gaps.push_back(gap);
      gap.rows = known_(offsets_[track] + t, j) ? 0 : gap.rows + 1;
    }
    return gaps;
  }

  /// The rows of a track that the next tracks of its series will not have again.
  Index n_passed(Index track) const { return length(track) - n_kept(clock(track) + length(track)); }

  /// Writes what the next tracks of these series start from.
  void write_ending(MatrixView<double> columns, Tails<MatrixView<double>> tails) const {
    require(has_shape(columns, size_of(columns_), kSizeOf<Column>) && has_room(tails),
            "the ending has a wrong shape");
    tails.rows.setZero(), tails.known.setZero();
    for (Index track = 0; track < n_tracks(); ++track) {
      const Index kept = length(track) - n_passed(track), end = offsets_[track + 1];
      const Index count = settings_.context + kept, first = place(track, end) - count;
      auto [rows, known] = tails_of<MatrixView<double>>(tails, track);
      rows.bottomRows(count).middleCols(first_column(track), width_) =
          values_.middleRows(first, count);
      rows.bottomRightCorner(count, exog_.cols()) = exog_.middleRows(first, count);
      known.bottomRows(kept).middleCols(first_column(track), width_) =
          known_.middleRows(end - kept, kept).cast<double>();
      for (Index j = 0; j < width_; ++j) {
        Column after = column(track, j);
        const Gap gap = gaps(track, j)[n_passed(track)];
        after.gap = gap.rows, after.volatility = gap.volatility;
        write(after, row_of(columns, track * width_ + j));
      }
    }
  }

 private:
  Index n_kept(Index n_seen) const { return std::min(n_seen, settings_.span); }
  Index first_column(Index track) const { return track % per_series() * width_; }
  Index tail_rows() const { return settings_.context + settings_.span; }

  /// Rows mostly come in order, so the track of the one before saves a search.
  Index track_near(Index track, Index row) const {
    return row >= offsets_[track] && row < offsets_[track + 1] ? track : track_of(row);
  }

  template <class View>
  bool has_room(const Tails<View>& tails, Index n_exog = -1) const {
    const Index width = n_columns_ + (n_exog < 0 ? exog_.cols() : n_exog);
    return has_shape(tails.rows, n_series(), tail_rows() * width) &&
           has_shape(tails.known, n_series(), settings_.span * n_columns_);
  }

  /// The tails of a track's series, as (row, column) matrices.
  template <class View, class Given>
  Tails<View> tails_of(Given& tails, Index track) const {
    const Index k = track / per_series();
    return {View(row_of(tails.rows, k), tail_rows(), n_columns_ + exog_.cols()),
            View(row_of(tails.known, k), settings_.span, n_columns_)};
  }

  void check(const SeriesRows& scaled, ConstMatrixView<double> exog,
             ConstMatrixView<double> columns, const Tails<ConstMatrixView<double>>& tails) const {
    const TrackSettings& s = settings_;
    scaled.check();
    require(std::min({s.lags, s.level_rows, s.exog_lags, s.season}) >= 0 && s.span > 0 &&
                s.calm_rows > 0 &&
                s.context > std::max({s.lags, s.level_rows, s.exog_lags, s.season, s.calm_rows}),
            "a window has a wrong length");
    require(n_columns_ > 0 && n_series() == scaled.size() && exog.rows() == scaled.values.rows() &&
                has_shape(columns, n_series() * n_columns_, kSizeOf<Column>) &&
                ((n_seen_.array() == 0).all() || has_room(tails, exog.cols())),
            "the last rows of the series have a wrong shape");
    for (Index k = 0; k < n_series(); ++k) {
      require(n_seen_[k] >= 0 && n_seen_[k] + scaled.length(k) > 0, "a series has no rows");
    }
  }

  /// The context of a series' first row repeats its first values.
  void start(Index track, const SeriesRows& scaled, ConstMatrixView<double> exog) {
    const Index k = track / per_series(), context = settings_.context;
    const Index first = place(track, offsets_[track]) - context;
    const auto first_value = [](const Values& x) -> std::pair<double, double> {
      const auto found = std::find_if(x.begin(), x.end(), [](double v) { return v == v; });
      if (found == x.end()) return {0, 0};
      return {*found, double(found - x.begin())};
    };
    for (Index j = 0; j < width_; ++j) {
      Column& own = columns_[track * width_ + j];
      const auto [value, row] = first_value(scaled.column(k, first_column(track) + j));
      values_.col(j).segment(first, context).setConstant(value);
      own.first_known = row;
      own.line.mean = own.line.offset = own.line.rate = own.gap = 0;
    }
    for (Index j = 0; j < exog.cols(); ++j) {
      const double value = first_value(SeriesRows{exog, scaled.offsets}.column(k, j)).first;
      exog_.col(j).segment(first, context).setConstant(value);
    }
  }

  void resume(Index track, const Tails<ConstMatrixView<double>>& tails) {
    const Index kept = n_kept(n_seen_[track / per_series()]), count = settings_.context + kept;
    const Index first = place(track, offsets_[track]) - settings_.context;
    const auto [rows, known] = tails_of<ConstMatrixView<double>>(tails, track);
    values_.middleRows(first, count) =
        rows.bottomRows(count).middleCols(first_column(track), width_);
    exog_.middleRows(first, count) = rows.bottomRightCorner(count, exog_.cols());
    known_.middleRows(offsets_[track], kept) =
        known.bottomRows(kept).middleCols(first_column(track), width_).array() != 0;
  }

  /// Measures the new rows from their lines, and fills their gaps.
  void append(Index track, const SeriesRows& scaled, ConstMatrixView<double> exog) {
    const Index k = track / per_series(), count = scaled.length(k), context = settings_.context;
    const Index begin = offsets_[track + 1] - count, at = place(track, begin);
    for (Index j = 0; j < width_; ++j) {
      Column& own = columns_[track * width_ + j];
      for (Index t = 0; t < count; ++t) {
        const double value = scaled.values(scaled.offsets[k] + t, first_column(track) + j);
        moves_.row(begin + t).segment<2>(2 * j) << own.line.offset, own.line.rate;
        own.line.take(value, double(n_seen_[k] + t) < own.n_fitted);
        values_(at + t, j) = value - own.line.offset;
        known_(begin + t, j) = !std::isnan(value);
      }
    }
    exog_.middleRows(at, count) = exog.middleRows(scaled.offsets[k], count);
    const Index first = place(track, offsets_[track]) - context, n = context + length(track);
    kernels::fill_gaps(row_of(values_, first), n, width_, context, settings_.season);
    kernels::fill_gaps(row_of(exog_, first), n, exog_.cols(), context, settings_.season);
    kernels::trailing_means(row_of(values_, first), n, width_, settings_.level_rows,
                            row_of(levels_, first));
  }

  /// Writes `count` rows from the place `first` on, less the level at the place `at`.
  void write_from_level(Index at, Index first, Index count, double* out) const {
    if (width_ == 1) {  // Then time is the vector.
      VectorView<double>(out, count) =
          ConstVectorView<double>(row_of(values_, first), count).array() - levels_(at, 0);
    } else {
      MatrixView<double>(out, count, width_) =
          values_.middleRows(first, count).rowwise() - levels_.row(at);
    }
  }

  TrackSettings settings_;
  Index n_columns_, width_;
  Vector<Index> n_seen_, offsets_;
  std::vector<Column> columns_;
  Matrix<double> values_, exog_, levels_, moves_;
  Matrix<bool> known_;
};

}  // namespace echolift::esn_forecasting
