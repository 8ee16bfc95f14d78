#include "generate/lone_pattern.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace warpcheck {

LonePattern::LonePattern(Random random, const Shape& shape, ValueClass values, bool is_lead)
    : layout_(
          random.pick(std::array{Layout::paired_rows, Layout::paired_columns, Layout::scattered})),
      terms_(random.pick(std::array{2.0, 3.0, 4.0})),
      powers_(random.pick(std::array{0.0, 0.25, 0.25, 0.25, 0.5, 0.75})),
      at_ends_(random.one_in(4)),
      width_(element_count(shape) == 0 ? 0 : shape.back()) {
  const std::int64_t rows = width_ == 0 ? 0 : element_count(shape) / width_;
  height_ = shape.size() < 3 || random.one_in(2) ? rows : shape.end()[-2];
  if (layout_ == Layout::paired_columns && shape.size() == 1) layout_ = Layout::scattered;
  if (!is_lead && shape.size() > 1 && random.below(5) < 2) layout_ = Layout::thick;
  if (values == ValueClass::trailing) powers_ = 0;
  if (values == ValueClass::trailing && shape.size() > 1) {
    random = random.at("trailing");
    at_ends_ = is_single_ = true;
    layout_ = !is_lead           ? Layout::thick
              : random.one_in(3) ? Layout::paired_rows
                                 : Layout::paired_columns;
    if (random.one_in(2)) height_ = rows;
  }
  draw_columns(random, shape.size() == 1);
}

void LonePattern::draw_columns(Random random, bool is_vector) {
  if (layout_ == Layout::paired_columns) {
    for (std::int64_t col = 0; col < width_; ++col)
      column_pairs_.push_back(draw_pair(random.at(col), height_));
  } else if (layout_ == Layout::scattered) {
    // A vector is often a bias, which would add a term to every sum.
    thick_.assign(width_, is_vector ? random.pick(std::array{0.0, 0.5, 0.5, 1.0}) : 1);
    for (std::int64_t col = 0; col < width_; ++col) {
      thin_.push_back(thin_density(col, width_));
      opens_.push_back(height_ >= 2 && random.one_in(3) ? 0 : 1);
    }
  }
}

void LonePattern::fill(Random row, std::int64_t number, std::int64_t first,
                       std::span<double> chances) const {
  const auto each = [&](auto chance_at) {
    for (std::int64_t k = 0; k < std::ssize(chances); ++k) chances[k] = chance_at(first + k);
  };
  const std::int64_t level = number % height_;
  if (layout_ == Layout::thick) return each([](std::int64_t) { return 1.0; });
  if (layout_ == Layout::paired_rows)
    return each([pair = draw_pair(row, width_)](std::int64_t col) { return pair.chance_at(col); });
  if (layout_ == Layout::paired_columns)
    return each([&](std::int64_t col) { return column_pairs_[col].chance_at(level); });
  const std::vector<double>& along = row.one_in(2) ? thin_ : thick_;
  each([&, across = thin_density(level, height_)](std::int64_t col) {
    return std::min(along[col], std::max(opens_[col], across));
  });
}

// The distance decides which addition joins the two: neighbours meet in one thread's loop, and
// terms a power of two apart at one level of a tree.
LonePattern::Pair LonePattern::draw_pair(Random random, std::int64_t length) const {
  const std::int64_t last =
      length - 1 - random.below(at_ends_ ? std::min<std::int64_t>(length, 4) : length);
  if (last == 0 || is_single_ || random.one_in(3)) return {last, last};
  const std::int64_t levels = std::bit_width(static_cast<std::uint64_t>(last));
  const std::int64_t distance =
      random.one_in(2) ? std::int64_t{1} << random.below(levels) : 1 + random.below(last);
  return {last - distance, last};
}

double LonePattern::thin_density(std::int64_t position, std::int64_t length) const {
  if (at_ends_) return position >= length - 3 ? 0.5 : 0;
  return terms_ / std::max<double>(length, 2 * terms_);
}

}  // namespace warpcheck
