#pragma once

#include <span>
#include <vector>

#include "warpcheck/recipe.hpp"

namespace warpcheck {

/// Where a tensor of lone values is not zero. Some of its rows or columns are thin, so that many
/// sums over it have one or two terms.
class LonePattern {
 public:
  /// The lead tensor of a case is never thick. With trailing values it alone is thin, and its
  /// single terms are those of a loop's remainder.
  LonePattern(Random random, const Shape& shape, ValueClass values, bool is_lead);

  /// The chance of a term at each of a row's neighbours from the column `first` on.
  void fill(Random row, std::int64_t number, std::int64_t first, std::span<double> chances) const;
  /// The share of the values that are powers of two.
  double powers() const { return powers_; }

 private:
  enum class Layout {
    paired_rows,     ///< Every row has one or two terms.
    paired_columns,  ///< Every column has.
    scattered,       ///< Some of each are thin: fewer lone sums, but along either axis.
    thick,           ///< None is, so that each term of a thin factor finds a partner.
  };

  /// Two positions in a line, which may be the same.
  struct Pair {
    std::int64_t first, second;
    double chance_at(std::int64_t position) const {
      return position == first || position == second ? 1 : 0;
    }
  };

  void draw_columns(Random random, bool is_vector);
  Pair draw_pair(Random random, std::int64_t length) const;
  double thin_density(std::int64_t position, std::int64_t length) const;

  Layout layout_;
  double terms_, powers_;
  bool at_ends_;            ///< A line's end is what the remainder of an unrolled loop adds.
  bool is_single_ = false;  ///< Every pair is one term.
  std::int64_t width_, height_;
  std::vector<Pair> column_pairs_;
  /// By column, if scattered: the density of a thick row, that of a thin one, and 0 if it is thin.
  std::vector<double> thick_, thin_, opens_;
};

}  // namespace warpcheck
