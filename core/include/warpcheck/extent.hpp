#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace warpcheck {

/// The values of an operator's sizes, in the order of its contract.
using Sizes = std::vector<std::int64_t>;
using Shape = std::vector<std::int64_t>;

/// A formula over sizes, such as `heads * head_dim + 2`, as a tree. It saturates and never
/// overflows.
class Extent {
 public:
  enum class Kind { constant, size, sum, difference, product, quotient, computed };

  Extent(std::int64_t constant);
  Extent(int size_index, std::string name);
  /// What no formula gives, such as an axis of a PyTorch function's result. It may use any size.
  Extent(std::string text, std::function<std::int64_t(const Sizes&)> compute);

  std::int64_t operator()(const Sizes& sizes) const;
  const std::string& text() const;
  bool uses(int size_index) const;
  bool is_constant() const;
  /// Whether this is that size and nothing more.
  bool is(int size_index) const { return kind() == Kind::size && number() == size_index; }

  Kind kind() const;
  /// The value of a constant, or the index of a size.
  std::int64_t number() const;
  /// Two for an operation, and otherwise none. Chains lean left: a·(b·c) is held as (a·b)·c.
  const std::vector<Extent>& operands() const;

  friend Extent operator+(const Extent& a, const Extent& b);
  friend Extent operator-(const Extent& a, const Extent& b);
  friend Extent operator*(const Extent& a, const Extent& b);
  /// Rounds down; 0 for a divisor of 0.
  friend Extent operator/(const Extent& a, const Extent& b);

  /// Whether two formulas are the same tree. It takes no number, so that `rows == 0` does not
  /// compile where `call[rows] == 0` was meant.
  template <std::same_as<Extent> E>
  friend bool operator==(const E& a, const E& b) {
    return a.kind() == b.kind() && a.number() == b.number() && a.operands() == b.operands() &&
           (a.kind() != Kind::computed || a.text() == b.text());
  }

 private:
  struct Node;
  Extent(Kind operation, const Extent& a, const Extent& b);

  std::shared_ptr<const Node> node_;
};

Shape evaluate(const std::vector<Extent>& extents, const Sizes& sizes);

/// The number of elements, saturating.
std::int64_t element_count(const Shape& shape);

/// "[2,3]"
std::string to_string(const Shape& shape);

}  // namespace warpcheck
