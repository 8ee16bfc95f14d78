#include "reference/reduce.hpp"
#include "warpcheck/warpcheck.hpp"

namespace warpcheck {
namespace {

/// An operator that turns each row of x into one element of y.
template <typename T>
void declare_row_reduction(Contract& op, auto reduce) {
  const Size rows = op.size("rows").independent(), cols = op.size("cols").summed();
  const auto x = op.input<T>("x", {rows, cols});
  const auto y = op.output<T>("y", {rows});
  op.production({32, 1 << 21});
  op.reference([=](auto& call) { call[y] = reduce(call[x]); });
}

WARPCHECK_CONTRACT(row_sum) {
  declare_row_reduction<float>(op, [](const auto& x) { return reference::row_sum(x); });
}

WARPCHECK_CONTRACT(row_sum_squares) {
  declare_row_reduction<float>(op, [](const auto& x) { return reference::row_sum_squares(x); });
}

WARPCHECK_CONTRACT(row_sum_i32) {
  declare_row_reduction<std::int32_t>(
      op, [](const Integers& x) { return reference::wrapped_to_i32(reference::row_sum(x)); });
}

WARPCHECK_CONTRACT(axis_sum) {
  const Size outer = op.size("outer").independent(), axis = op.size("axis").summed();
  const Size inner = op.size("inner").independent();
  const auto x = op.input("x", {outer, axis, inner});
  const auto y = op.output("y", {outer, inner});
  op.production({256, 1024, 256});
  op.reference(
      [=](auto& call) { call[y] = reference::axis_sum(call[x], call[outer], call[axis]); });
}

}  // namespace
}  // namespace warpcheck
