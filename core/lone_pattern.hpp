#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "warpcheck/recipe.hpp"

namespace warpcheck {

/// Where a tensor of lone values is not zero. Some rows and some columns are thin, so whichever
/// axis is summed, and whatever multiplies the tensor, many sums have one or two terms.
class LonePattern {
 public:
  struct Row {
    const double* along;  ///< The density that the row allows at each column.
    const double* opens;  ///< 0 for a thin column, else 1.
    double thin_columns;  ///< Their density in this row.

    double density(std::int64_t col) const {
      const double across = opens[col] > thin_columns ? opens[col] : thin_columns;
      return along[col] < across ? along[col] : across;
    }
  };

  LonePattern(Random random, const Shape& shape) {
    const std::int64_t cols = element_count(shape) == 0 ? 0 : shape.back();
    const std::int64_t rows = cols == 0 ? 0 : element_count(shape) / cols;
    terms_ = random.pick(std::array{2.0, 3.0, 4.0});
    at_ends_ = random.one_in(4);
    height_ = shape.size() < 3 || random.one_in(2) ? rows : shape.end()[-2];
    powers_ = random.pick(std::array{0.0, 0.25, 0.25, 0.25, 0.5, 0.75});
    // A vector is often a bias, which would add a term to every sum.
    thick_.assign(cols, shape.size() == 1 ? random.pick(std::array{0.0, 0.5, 0.5, 1.0}) : 1);
    for (std::int64_t col = 0; col < cols; ++col) {
      thin_.push_back(thin_density(col, cols));
      opens_.push_back(height_ >= 2 && random.one_in(3) ? 0 : 1);
    }
  }

  Row row(Random random, std::int64_t number) const {
    return {(random.one_in(2) ? thin_ : thick_).data(), opens_.data(),
            thin_density(number % height_, height_)};
  }

  /// The share of the values that are powers of two.
  double powers() const { return powers_; }

 private:
  /// Some tensors keep a thin line's terms at its end, which the remainder of an unrolled loop
  /// adds.
  double thin_density(std::int64_t position, std::int64_t length) const {
    if (at_ends_) return position >= length - 3 ? 0.5 : 0;
    return terms_ / std::max<double>(length, 2 * terms_);
  }

  double terms_ = 0, powers_ = 0;
  bool at_ends_ = false;
  std::int64_t height_ = 0;
  std::vector<double> thick_, thin_, opens_;
};

}  // namespace warpcheck
