#include "tests/soundness/expression.hpp"

#include <fmt/format.h>

#include <array>
#include <numeric>

#include "warpcheck/attention.hpp"
#include "warpcheck/recipe.hpp"

namespace warpcheck::soundness {
namespace {

/// Adds a small tensor's worth, as `check` would fill it.
void add_values(Random& random, std::vector<double>& pool) {
  constexpr std::int64_t kCount = 16;
  using enum ValueClass;
  Recipe recipe{{},
                random.pick(std::array{exact, exact, exact, dense, dense, sparse, lone, wide, wide,
                                       ties, extreme}),
                random.bits()};
  if (random.one_in(4))
    recipe.planted.push_back({0, static_cast<std::uint32_t>(random.bits()),
                              static_cast<std::uint32_t>(random.bits()), 5});
  const TensorSpec tensor{
      "x", random.pick(std::array{DType::f32, DType::f32, DType::f32, DType::bf16, DType::f16}),
      TensorSpec::Role::input};
  Buffer buffer{"x", tensor.dtype, {2, kCount / 2}};
  buffer.data.resize(buffer.byte_count());
  generate_values(tensor, recipe, {}, Random(recipe.seed), 0, 1, View::dense(0, buffer.shape),
                  buffer);
  // Exact values stay so at any scale, until their products underflow or overflow.
  const double scale =
      random.one_in(6) ? std::ldexp(1, static_cast<int>(random.below(160)) - 90) : 1;
  for (std::int64_t k = 0; k < kCount; ++k)
    pool.push_back(round_to(DType::f32, scale * load_real(buffer.dtype, buffer.data.data(), k)));
}

Matrix<Bounded> every(const std::vector<Bounded>& values, std::size_t first, std::size_t step) {
  Matrix<Bounded> column(values.size() / step, 1);
  for (Index k = 0; k < column.size(); ++k) column(k) = values[first + k * step];
  return column;
}

Bounded of_one(Op op, const Bounded& x) {
  using Function = Bounded (*)(const Bounded&);
  constexpr std::array<Function, 17> kFunctions{abs,   cos, erf,      exp,  expm1, log,
                                                log1p, sin, sqrt,     tanh, rsqrt, sigmoid,
                                                silu,  elu, softplus, exp2, log2};
  if (op == Op::negated) return -x;
  if (op == Op::inverted) return reciprocal(x);
  if (op == Op::closed) return x.closed();
  if (op == Op::gelu_erf || op == Op::gelu_tanh)
    return gelu(x, op == Op::gelu_erf ? GeluForm::erf : GeluForm::tanh);
  if (op == Op::to_e4m3) return rounded(DType::f8e4m3, x);
  if (op == Op::to_i8) return rounded(DType::i8, x, {Rounding::nearest_away, true});
  if (op == Op::to_bf16_by_chance) return rounded(DType::bf16, x, {Rounding::stochastic});
  if (op == Op::to_bf16 || op == Op::to_f16)
    return rounded(op == Op::to_f16 ? DType::f16 : DType::bf16, x);
  return kFunctions.at(static_cast<int>(op) - static_cast<int>(Op::abs))(x);
}

ArrayOf<Bounded> tokens(const Matrix<Bounded>& column) { return {column, {column.size(), 1, 1}}; }
ArrayOf<Bounded> token(const Bounded& x) { return ArrayOf<Bounded>(x).broadcast({1, 1, 1}); }

Bounded attended(const std::vector<Bounded>& x) {
  return attention(token(kQuery), tokens(every(x, 0, 2)), tokens(every(x, 1, 2)), kScale)
      .out(0, 0, 0);
}

Bounded query_gradient(const std::vector<Bounded>& x) {
  const std::vector<Bounded> pairs(x.begin() + 2, x.end());
  return attention_gradients(token(kQuery), tokens(every(pairs, 0, 2)), tokens(every(pairs, 1, 2)),
                             {token(kSavedOutput), token(x[1].closed()).at(2, 0)},
                             token(x[0].closed()), kScale)
      .q(0, 0, 0);
}

}  // namespace

Expression::Expression(Random random) : random_(random) {
  for (std::int64_t tensors = 1 + random_.below(3); tensors > 0; --tensors)
    add_values(random_, pool_);
  root_ = draw(1 + static_cast<int>(random_.below(random_.one_in(2) ? 4 : kMostInputs)));
}

const Node* Expression::add(Op op, std::vector<const Node*> operands) {
  return &nodes_.emplace_back(Node{op, std::move(operands)});
}

const Node* Expression::input(double value) {
  return &nodes_.emplace_back(Node{Op::input, {}, value});
}

std::vector<const Node*> Expression::draw_operands(int count, int inputs) {
  std::vector<int> shares(count, 1);
  for (int left = inputs - count; left > 0; --left) ++shares[random_.below(count)];
  std::vector<const Node*> operands;
  operands.reserve(count);
  for (const int share : shares) operands.push_back(draw(share));
  return operands;
}

const Node* Expression::draw_blend(int inputs) {
  const std::vector<const Node*> operands = draw_operands(3, inputs);
  // Only a product of inputs is open to the weight.
  const auto term = [this](const Node* node) {
    const auto is_input = [](const Node* factor) { return factor->op == Op::input; };
    return node->op == Op::product && std::ranges::all_of(node->operands, is_input)
               ? node
               : add(Op::closed, {node});
  };
  const Node *from = term(operands[0]), *to = term(operands[1]),
             *weight = add(Op::closed, {operands[2]});
  const Node* rest = add(Op::closed, {add(Op::sum, {input(1), add(Op::negated, {weight})})});
  const Node* gap = add(Op::sum, {to, add(Op::negated, {from})});
  const std::vector forms{
      add(Op::sum, {add(Op::product, {rest, from}), add(Op::product, {weight, to})}),
      add(Op::sum, {from, add(Op::product, {weight, gap})})};
  return &nodes_.emplace_back(Node{Op::blend, operands, 0, forms});
}

const Node* Expression::draw(int inputs) {
  const auto between = [this](Op first, Op last) {
    return static_cast<Op>(static_cast<int>(first) +
                           random_.below(static_cast<int>(last) - static_cast<int>(first) + 1));
  };
  if (random_.one_in(inputs == 1 ? 5 : 7))
    return add(between(Op::closed, Op::to_f16), {draw(inputs)});
  if (inputs == 1) return input(random_.pick(pool_));
  const int count = 2 + static_cast<int>(random_.below(inputs - 1));
  if (!random_.one_in(3)) {
    const bool is_sum = random_.one_in(2);
    std::vector<const Node*> operands = draw_operands(count, inputs);
    for (const Node*& operand : std::span(operands).subspan(1)) {
      if (random_.one_in(is_sum ? 3 : 6))
        operand = add(is_sum ? Op::negated : Op::inverted, {operand});
    }
    return add(is_sum ? Op::sum : Op::product, operands);
  }
  const Op op = between(Op::maximum, Op::softmax);
  if (op == Op::blend) return draw_blend(inputs);
  if (op < Op::blend || op == Op::select)
    return add(op, draw_operands(op == Op::select ? 4 : 2, inputs));
  if (op >= Op::dot && op <= Op::query_gradient)
    return add(op,
               draw_operands(std::max(count / 2, op == Op::query_gradient ? 2 : 1) * 2, inputs));
  std::vector<const Node*> operands = draw_operands(count, inputs);
  if (op >= Op::logsumexp) return add(op, operands);
  operands[0] = add(Op::closed, {operands[0]});
  const Node* outside =
      add(Op::product, {operands[0], add(Op::sum, {operands.begin() + 1, operands.end()})});
  return &nodes_.emplace_back(Node{op, operands, 0, {outside}});
}

Bounded bound_of(const Node& node, Multiply multiply) {
  std::vector<Bounded> x;
  x.reserve(node.operands.size());
  for (const Node* operand : node.operands) x.push_back(bound_of(*operand, multiply));
  Bounded total;
  switch (node.op) {
    case Op::input:
      return node.value;
    case Op::sum:
      for (const Bounded& term : x) total += term;
      return total;
    case Op::product:
      return std::accumulate(x.begin() + 1, x.end(), x[0], multiply);
    case Op::common_factor:
      for (const Bounded& term : std::span(x).subspan(1)) total += multiply(x[0], term);
      return total;
    case Op::maximum:
      return maximum(x[0], x[1]);
    case Op::minimum:
      return minimum(x[0], x[1]);
    case Op::pow:
      return pow(x[0], x[1]);
    case Op::float32_sum:
      return float32_sum(x[0], x[1]);
    case Op::float32_product:
      return float32_product(x[0], x[1]);
    case Op::blend:
      return blend(x[0], x[1], x[2]);
    case Op::select:
      return select(x[0] < x[1], x[2], x[3]);
    case Op::dot:
      return matmul(every(x, 0, 2).transpose(), every(x, 1, 2))(0);
    case Op::recurrence:
      return recurrence(every(x, 0, 2), every(x, 1, 2))(std::ssize(x) / 2 - 1);
    case Op::attention:
      return attended(x);
    case Op::query_gradient:
      return query_gradient(x);
    case Op::logsumexp:
      return row_logsumexps(Matrix<Bounded>(every(x, 0, 1).transpose()))(0);
    case Op::variance:
      return row_variances(Matrix<Bounded>(every(x, 0, 1).transpose()))(0);
    case Op::softmax:
      return softmax(Matrix<Bounded>(every(x, 0, 1).transpose()))(0);
    default:
      return of_one(node.op, x[0]);
  }
}

std::string to_string(const Node& node) {
  // clang-format off
  constexpr std::array kNames{
      "", "sum", "product", "negated", "inverted", "closed", "abs", "cos", "erf", "exp", "expm1", "log",
      "log1p", "sin", "sqrt", "tanh", "rsqrt", "sigmoid", "silu", "elu", "softplus", "exp2", "log2",
      "gelu_erf", "gelu_tanh", "to_e4m3", "to_i8", "to_bf16_by_chance", "to_bf16", "to_f16", "maximum",
      "minimum", "pow", "float32_sum", "float32_product", "blend", "select", "common_factor", "dot",
      "recurrence", "attention", "query_gradient", "logsumexp", "variance", "softmax"};
  // clang-format on
  static_assert(kNames.size() == static_cast<std::size_t>(Op::softmax) + 1);
  if (node.op == Op::input) return fmt::format("{}", static_cast<float>(node.value));
  std::vector<std::string> operands;
  operands.reserve(node.operands.size());
  for (const Node* operand : node.operands) operands.push_back(to_string(*operand));
  return fmt::format("{}({})", kNames.at(static_cast<int>(node.op)), fmt::join(operands, ", "));
}

}  // namespace warpcheck::soundness
