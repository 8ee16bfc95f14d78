#pragma once

#include <deque>
#include <string>
#include <vector>

#include "warpcheck/functions.hpp"
#include "warpcheck/random.hpp"

namespace warpcheck::soundness {

// clang-format off
enum class Op {
  input, sum, product,
  negated, inverted,  // Only as a term, and as a factor.
  closed, abs, cos, erf, exp, expm1, log, log1p, sin, sqrt, tanh, rsqrt, sigmoid, silu, elu, softplus,
  exp2, log2, gelu_erf, gelu_tanh, to_e4m3, to_i8, to_bf16_by_chance, to_bf16, to_f16,
  maximum, minimum, pow, float32_sum, float32_product,
  blend, select,
  common_factor,  // c·x₁ + c·x₂ + ..., for the operands c, x₁, x₂, ...
  dot, recurrence,  // Of pairs: two factors, or a gate and an input.
  attention,  // Of one query on pairs of a key and a value.
  query_gradient,  // The same, after the pair of an upstream gradient and a saved log-sum-exp.
  logsumexp, variance,
  softmax,  // Its first probability.
};
// clang-format on

/// What the expressions about attention do not draw.
inline constexpr double kQuery = 0.75, kScale = 1.3F, kSavedOutput = 0.375;

struct Node {
  Op op;
  std::vector<const Node*> operands;
  double value = 0;
  /// Ways to write it out, from which an evaluation takes one.
  std::vector<const Node*> forms;
};

/// A random formula over every primitive, on inputs of the generators' classes of value.
class Expression {
 public:
  static constexpr int kMostInputs = 10;

  explicit Expression(Random random);
  const Node& root() const { return *root_; }

 private:
  const Node* add(Op op, std::vector<const Node*> operands);
  const Node* input(double value);
  const Node* draw(int inputs);
  std::vector<const Node*> draw_operands(int count, int inputs);
  const Node* draw_blend(int inputs);

  Random random_;
  std::vector<double> pool_;
  std::deque<Node> nodes_;
  const Node* root_;
};

/// The value with its bound, as a reference would write it. `multiply` is for two factors.
using Multiply = Bounded (*)(const Bounded&, const Bounded&);
Bounded bound_of(const Node& node, Multiply multiply);

std::string to_string(const Node& node);

}  // namespace warpcheck::soundness
