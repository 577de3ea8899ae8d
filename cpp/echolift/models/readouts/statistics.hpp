// The sufficient statistics of least squares, gathered a block at a time.
#pragma once

#include <memory>
#include <utility>

#include "echolift/core/factorisations.hpp"
#include "echolift/models/readouts/row_sums.hpp"
#include "echolift/models/readouts/training_block.hpp"

namespace echolift {

/// The sums of some rows, as `RowSums` describes them. Copies share a matrix that never changes.
struct Statistics {
  SumsForm form = SumsForm::rows;
  bool centred = true;
  Index n_rows = 0;  ///< with a positive weight
  Vector<double> shift, squares;
  std::shared_ptr<const double> values;
  Index height = 0;

  static Statistics empty(Index n_features, Index n_targets, bool centred) {
    return {SumsForm::rows,
            centred,
            0,
            Vector<double>::Zero(n_features + n_targets),
            Vector<double>::Zero(n_targets),
            nullptr,
            0};
  }

  Index n_targets() const { return squares.size(); }
  Index n_features() const { return shift.size() - n_targets(); }
  ConstMatrixView<double> matrix() const { return {values.get(), height, 1 + shift.size()}; }
  RowSums sums() const { return {matrix(), form, centred, const_view(shift), const_view(squares)}; }
  double weight() const {
    return form == SumsForm::gram ? matrix()(0, 0) : matrix().col(0).squaredNorm();
  }

  void hold(Matrix<double> matrix) {
    const auto owner = std::make_shared<Matrix<double>>(std::move(matrix));
    values = {owner, owner->data()}, height = owner->rows();
  }

  /// The same rows with another shift, which adds multiples of the first column to the others.
  Statistics about(const Vector<double>& other) const {
    require(other.size() == shift.size(), "the statistics differ in their columns");
    if (other == shift) return *this;
    Vector<double> move(1 + shift.size());
    move << 0, shift - other;
    const Vector<double> first = sums().sums(), half = first + first[0] / 2 * move;
    Matrix<double> moved = matrix();
    for (Index i = 0; i < height; ++i) {
      if (form == SumsForm::gram) {
        moved.row(i).tail(move.size() - i) +=
            (half[i] * move + move[i] * half).tail(move.size() - i);
      } else {
        moved.row(i) += matrix()(i, 0) * move;
      }
    }
    Statistics result = *this;
    result.shift = other;
    result.squares += 2 * half.cwiseProduct(move).tail(n_targets());
    result.hold(std::move(moved));
    return result;
  }
};

/// How rows are summed up once they are too many to keep.
struct SumsRule {
  bool precise = false;  ///< whether as a triangular factor, and not as a Gram matrix
  Lapack lapack = {};
};

/// Statistics to which rows are being added.
class Summation {
 public:
  /// Begins with a copy of `known`, in the form that suits `more_rows` further rows.
  Summation(const Statistics& known, Index more_rows, const SumsRule& rule, Progress& progress)
      : sums_(known), rule_(rule), progress_(progress) {
    // Until there are this many more rows than features, alpha is best picked from the rows.
    constexpr Index kSpareRows = 64;
    const Index k = 1 + known.n_features();
    if (known.form == SumsForm::factor) {
      matrix_ = known.matrix().transpose();
    } else if (known.form == SumsForm::gram || known.height + more_rows < k + kSpareRows) {
      matrix_ = known.matrix();
    } else {
      sums_.form = rule.precise ? SumsForm::factor : SumsForm::gram;
      rule.precise ? matrix_.setZero(width(), k) : matrix_.setZero(k, width());
      add_rows(PackedRows(known.matrix()));
    }
  }

  Index n_rows() const { return sums_.n_rows; }

  /// Takes the shift that suits rows which begin with this block. Call it before any row counts.
  void shift_to(const TrainingBlock& block) {
    if (!sums_.centred) return;
    const auto near = [&](auto x) { return shift_near_mean(x, block.targets, block.weights); };
    Vector<double> shift = std::visit(near, block.features);
    require(shift.size() == sums_.shift.size(), "the rows differ in their columns");
    sums_.shift = std::move(shift);
  }

  void add(const TrainingBlock& block) {
    const auto add_design = [&](auto x) {
      const DesignRows z(x, block.targets, block.weights, const_view(sums_.shift));
      z.add_target_squares({sums_.squares.data(), sums_.n_targets()});
      add_rows(z);
    };
    std::visit(add_design, block.features);
    sums_.n_rows += block.weights ? (block.weights->array() != 0).count() : block.targets.rows();
  }

  /// Adds statistics whose form comes no later than this one's.
  void add(const Statistics& given) {
    require(given.form <= sums_.form && given.n_targets() == sums_.n_targets(),
            "the statistics cannot be merged");
    const Statistics other = given.about(sums_.shift);
    if (other.form == SumsForm::gram) {
      matrix_ += other.matrix();
    } else {
      add_rows(PackedRows(other.matrix()));
    }
    sums_.n_rows += other.n_rows;
    sums_.squares += other.squares;
  }

  Statistics finish() {
    if (sums_.form == SumsForm::factor) matrix_.transposeInPlace();
    sums_.hold(std::move(matrix_));
    return std::move(sums_);
  }

 private:
  Index width() const { return 1 + sums_.shift.size(); }

  template <class Rows>
  void add_rows(const Rows& z) {
    if (!z.rows()) return;
    if (sums_.form == SumsForm::gram) return add_gram(z, view(matrix_), progress_);
    if (sums_.form == SumsForm::rows) {
      const Index kept = matrix_.rows();
      matrix_.conservativeResize(kept + z.rows(), width());
      for (Index i = 0; i < z.rows(); ++i) z.pack_row(i, 0, row_of(matrix_, kept + i));
      return;
    }
    const Index in_cache =
        std::max(std::clamp<Index>(2 * sums_.n_features(), 64, 512), 50'000 / width());
    for (Index first = 0; first < z.rows(); first += in_cache) {
      Matrix<double> rows(std::min(in_cache, z.rows() - first), width());
      for (Index i = 0; i < rows.rows(); ++i) z.pack_row(first + i, 0, row_of(rows, i));
      Matrix<double> columns = rows.transpose();
      fold_rows(rule_.lapack, matrix_, columns);
      progress_.advance(rows.rows());
    }
  }

  Statistics sums_;
  const SumsRule& rule_;
  Progress& progress_;
  Matrix<double> matrix_;  // a factor is transposed
};

/// The statistics of both sets of rows.
inline Statistics merged(const Statistics& one, const Statistics& other, const SumsRule& rule,
                         Progress& progress) {
  if (!one.n_rows || !other.n_rows) return one.n_rows ? one : other;
  if (other.form > one.form) return merged(other, one, rule, progress);
  Summation both(one, other.height, rule, progress);
  both.add(other);
  return both.finish();
}

}  // namespace echolift
