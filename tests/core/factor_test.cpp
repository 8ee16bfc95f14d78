// `call.factor` is a short cut, and must arrive where `call[tensor]` does.

#include "tests/oracles/host.hpp"

namespace warpcheck::testing {
namespace {

/// Tensors 3 and 4, and 5 and 6, are the same product taken both ways.
template <typename T>
void declare_both_ways(Contract& op) {
  const Size rows = op.size("rows"), depth = op.size("depth"), cols = op.size("cols");
  const auto x = op.input("x", {rows, depth});
  const auto w = op.input<T>("w", {cols, depth}), v = op.input<T>("v", {depth, cols});
  const auto quick_w = op.output("quick_w", {rows, cols}),
             plain_w = op.output("plain_w", {rows, cols});
  const auto quick_v = op.output("quick_v", {rows, cols}),
             plain_v = op.output("plain_v", {rows, cols});
  op.reference([=](auto& call) {
    call[quick_w] = matmul(call[x], call.factor(w).transpose());
    call[quick_v] = matmul(call[x], call.factor(v));
    call[plain_w] = matmul(call[x], call[w].transpose());
    call[plain_v] = matmul(call[x], call[v]);
  });
}

WARPCHECK_CONTRACT(bf16_factors) { declare_both_ways<bf16>(op); }
WARPCHECK_CONTRACT(f32_factors) { declare_both_ways<float>(op); }

auto all_of(const Bounded& x) {
  const Bounded::Terms terms = x.is_finite() ? x.terms() : Bounded::Terms{};
  return std::tuple(x.kind(), x.is_ordered() ? x.value() : 0, terms.error, terms.magnitude,
                    terms.gain, terms.count, terms.quantum);
}

TEST(Factor, GivesTheBoundsOfTheLoadedMatrix) {
  for (const char* op : {"bf16_factors", "f32_factors"}) {
    for (std::uint32_t seed = 0; seed < 140; ++seed) {
      const auto values =
          static_cast<ValueClass>(seed % (static_cast<int>(ValueClass::extreme) + 1));
      Script script(find_contract(op),
                    {{3, seed % 45 * 3, 7}, values, seed, {{seed, seed << 24, seed / 3}}});
      script.call();
      const Case& test = script.draft_case();
      const Memory before = initial_memory(test);
      Evaluation<Bounded> evaluation(test, test.main_call(), before);
      evaluation.run();
      for (const int quick : {3, 5}) {
        const Matrix<Bounded>&got = evaluation.values(quick).reals,
              &expected = evaluation.values(quick + 1).reals;
        for (Index k = 0; k < expected.size(); ++k)
          ASSERT_EQ(all_of(got(k)), all_of(expected(k))) << op << ", seed " << seed;
      }
    }
  }
}

}  // namespace
}  // namespace warpcheck::testing
