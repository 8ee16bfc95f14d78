#include "warpcheck/extent.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace warpcheck {
namespace {

/// Far beyond any memory, and small enough that a byte count still fits.
constexpr std::int64_t kSaturated = std::int64_t{1} << 58;

std::int64_t saturate(__int128 value) {
  return static_cast<std::int64_t>(std::clamp<__int128>(value, -kSaturated, kSaturated));
}

std::int64_t saturating_product(std::int64_t a, std::int64_t b) {
  return saturate(__int128{a} * b);
}

using ExtentKind = Extent::Kind;

/// How tightly a formula holds together in text.
int binding_of(ExtentKind kind) {
  if (kind == ExtentKind::sum || kind == ExtentKind::difference) return 0;
  return kind == ExtentKind::product || kind == ExtentKind::quotient ? 1 : 2;
}

char symbol_of(ExtentKind kind) {
  if (binding_of(kind) == 0) return kind == ExtentKind::sum ? '+' : '-';
  return kind == ExtentKind::product ? '*' : '/';
}

std::string operand_text(const Extent& operand, int least_binding) {
  return binding_of(operand.kind()) < least_binding ? "(" + operand.text() + ")" : operand.text();
}

}  // namespace

struct Extent::Node {
  Kind kind;
  std::int64_t number;
  std::vector<Extent> operands;
  std::string text;
  std::uint64_t used;  ///< A bit for each size.
  std::function<std::int64_t(const Sizes&)> compute;
};

Extent::Extent(std::int64_t constant)
    : node_(
          std::make_shared<Node>(Node{Kind::constant, constant, {}, std::to_string(constant), 0})) {
}

Extent::Extent(int size_index, std::string name)
    : node_(std::make_shared<Node>(
          Node{Kind::size, size_index, {}, std::move(name), std::uint64_t{1} << size_index})) {}

Extent::Extent(std::string text, std::function<std::int64_t(const Sizes&)> compute)
    : node_(std::make_shared<Node>(
          Node{Kind::computed, 0, {}, std::move(text), UINT64_MAX, std::move(compute)})) {}

Extent::Extent(Kind operation, const Extent& a, const Extent& b)
    : node_(std::make_shared<Node>(Node{operation,
                                        0,
                                        {a, b},
                                        operand_text(a, binding_of(operation)) +
                                            symbol_of(operation) +
                                            operand_text(b, binding_of(operation) + 1),
                                        a.node_->used | b.node_->used})) {}

std::int64_t Extent::operator()(const Sizes& sizes) const {
  const Node& node = *node_;
  if (node.kind == Kind::constant) return node.number;
  if (node.kind == Kind::size) return sizes.at(node.number);
  if (node.kind == Kind::computed) return node.compute(sizes);
  const std::int64_t a = node.operands[0](sizes), b = node.operands[1](sizes);
  if (node.kind == Kind::product) return saturating_product(a, b);
  if (node.kind == Kind::quotient) return b == 0 ? 0 : saturate(__int128{a} / b);
  return saturate(node.kind == Kind::sum ? __int128{a} + b : __int128{a} - b);
}

const std::string& Extent::text() const { return node_->text; }
bool Extent::uses(int size_index) const { return (node_->used >> size_index & 1) != 0; }
bool Extent::is_constant() const { return node_->used == 0; }
Extent::Kind Extent::kind() const { return node_->kind; }
std::int64_t Extent::number() const { return node_->number; }
const std::vector<Extent>& Extent::operands() const { return node_->operands; }

Extent operator+(const Extent& a, const Extent& b) {
  if (binding_of(b.kind()) == 0) return {b.kind(), a + b.operands()[0], b.operands()[1]};
  return {ExtentKind::sum, a, b};
}

Extent operator-(const Extent& a, const Extent& b) { return {ExtentKind::difference, a, b}; }

Extent operator*(const Extent& a, const Extent& b) {
  if (b.kind() == ExtentKind::product) return {b.kind(), a * b.operands()[0], b.operands()[1]};
  return {ExtentKind::product, a, b};
}

Extent operator/(const Extent& a, const Extent& b) { return {ExtentKind::quotient, a, b}; }

Shape evaluate(const std::vector<Extent>& extents, const Sizes& sizes) {
  Shape shape;
  shape.reserve(extents.size());
  for (const Extent& extent : extents) shape.push_back(extent(sizes));
  return shape;
}

std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count = saturating_product(count, extent);
  return count;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

}  // namespace warpcheck
