#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace warpcheck {

/// The values of an operator's sizes, in the order of its contract.
using Sizes = std::vector<std::int64_t>;
using Shape = std::vector<std::int64_t>;

/// A formula over sizes, such as `heads * head_dim + 2`. It saturates and never overflows.
class Extent {
 public:
  Extent(std::int64_t constant);
  Extent(int size_index, std::string name);

  std::int64_t operator()(const Sizes& sizes) const { return evaluate_(sizes); }
  const std::string& text() const { return text_; }
  bool uses(int size_index) const { return (used_ >> size_index & 1) != 0; }
  bool is_constant() const { return used_ == 0; }
  /// Whether this is that size and nothing more.
  bool is(int size_index) const { return bare_ == size_index; }

  friend Extent operator+(const Extent& a, const Extent& b);
  friend Extent operator-(const Extent& a, const Extent& b);
  friend Extent operator*(const Extent& a, const Extent& b);
  /// Rounds down; 0 for a divisor of 0.
  friend Extent operator/(const Extent& a, const Extent& b);

 private:
  Extent(const Extent& a, char symbol, const Extent& b,
         std::int64_t (*operation)(std::int64_t, std::int64_t));

  std::function<std::int64_t(const Sizes&)> evaluate_;
  std::string text_;
  std::uint64_t used_ = 0;
  int bare_ = -1;
  bool is_sum_ = false;
};

Shape evaluate(const std::vector<Extent>& extents, const Sizes& sizes);

/// The number of elements, saturating.
std::int64_t element_count(const Shape& shape);

/// "[2,3]"
std::string to_string(const Shape& shape);

}  // namespace warpcheck
