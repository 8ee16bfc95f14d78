// Small operators whose launchers are plain float32 loops on the host.

#include <numeric>

#include "tests/oracles/host.hpp"

namespace warpcheck::testing {
namespace {

WARPCHECK_CONTRACT(sums) {
  const Size rows = op.size("rows").core(0, 8), cols = op.size("cols");
  const auto x = op.input("x", {rows, cols});
  const auto y = op.output("y", {rows});
  op.reference([=](auto& call) {
    for (Index row = 0; row < call[rows]; ++row) {
      call[y](row) = 0;
      for (Index col = 0; col < call[cols]; ++col) call[y](row) += call[x](row, col);
    }
  });
  op.launch([=](const Launch& on) {
    for (Index row = 0; row < on[rows]; ++row)
      on[y][row] = std::accumulate(on[x] + row * on[cols], on[x] + (row + 1) * on[cols], 0.0F);
  });
}

/// Adds 1 to the first of two numbers.
WARPCHECK_CONTRACT(bump) {
  const auto x = op.inout("x", {2});
  op.reference([=](auto& call) { call[x](0) += 1; });
  op.launch([=](const Launch& on) { on[x][0] += 1; });
}

/// Ranks by x·scale. Its launcher writes nothing: each test gives the answer.
WARPCHECK_CONTRACT(best) {
  const Size n = op.size("n"), top = op.size("top");
  const Scalar scale = op.scalar("scale").favour({1});
  const auto x = op.input("x", {n});
  const auto ids = op.output<std::int32_t>("ids", {top}).ranks();
  op.reference([=](auto& call) {
    for (Index k = 0; k < call[n]; ++k) call[x](k) *= call[scale];
    call.rank(ids, call[x]);
  });
  op.launch([](const Launch&) {});
}

WARPCHECK_CONTRACT(root) {
  const Size n = op.size("n");
  const auto x = op.input("x", {n}).values(0.5, 2);
  const auto y = op.output("y", {n});
  op.reference([=](auto& call) {
    for (Index k = 0; k < call[n]; ++k) call[y](k) = sqrt(call[x](k));
  });
  op.launch([=](const Launch& on) {
    for (Index k = 0; k < on[n]; ++k) on[y][k] = std::sqrt(on[x][k]);
  });
}

/// With a reference that takes `half` for ½, or with none.
void declare_root_gradient(Contract& op, std::optional<double> half) {
  const Size n = op.size("n");
  const auto x = op.input("x", {n}), d_y = op.input("d_y", {n}).values(0.5, 1);
  const auto d_x = op.output("d_x", {n});
  op.gradient_of({"root"});
  op.launch([=](const Launch& on) {
    for (Index k = 0; k < on[n]; ++k)
      on[d_x][k] = half.value_or(0.5) * on[d_y][k] / std::sqrt(on[x][k]);
  });
  if (!half) return;
  op.reference([=](auto& call) {
    for (Index k = 0; k < call[n]; ++k) call[d_x](k) = *half * call[d_y](k) / sqrt(call[x](k));
  });
}

WARPCHECK_CONTRACT(root_bwd) { declare_root_gradient(op, 0.5); }
WARPCHECK_CONTRACT(root_bare) { declare_root_gradient(op, std::nullopt); }
WARPCHECK_CONTRACT(root_misderived) { declare_root_gradient(op, 0.500001); }

WARPCHECK_CONTRACT(slips) {
  const Size slip = op.parameter("slip");
  const auto y = op.output("y", {2});
  op.reference([=](auto& call) {
    const auto is = [&](Slip kind) { return call[slip] == static_cast<Index>(kind); };
    call[y](0) = 1;
    if (is(Slip::reads_first)) call[y](1) += 1;
    if (is(Slip::misshapen)) call[y].resize(1, 3);
    if (is(Slip::out_of_range)) call[y](2) = 1;
    if (is(Slip::unranked)) call.rank(y, call[y]);
    if (is(Slip::branches)) call[y](1) = call[y](0) / 3 * 3 < 1 ? 0 : 1;
  });
  op.launch([](const Launch&) {});
}

}  // namespace

Outcome run_on_host(const Case& test, const Spoil& spoil) {
  Memory memory = initial_memory(test);
  Outcome outcome;
  int calls = 0;
  for (const Step& step : test.steps) {
    Outcome::StepResult& result = outcome.steps.emplace_back();
    if (const auto* host = std::get_if<HostStep>(&step)) {
      apply(*host, test.buffers, memory);
      continue;
    }
    const Memory before = memory;
    for (const Call& call : std::get<DeviceStep>(step).calls) {
      if (call.simulated) continue;
      HostCall made{call.contract(), {call.arguments}, ++calls};
      for (const auto& [buffer, offset] : call.pointers)
        made.launch.pointers.push_back(memory[buffer].data() +
                                       offset * size_of(test.buffers[buffer].dtype));
      result.calls.push_back({made.contract.spec().launch(made.launch), "cudaSuccess"});
      if (spoil) spoil(made);
    }
    for (int buffer = 0; buffer < std::ssize(memory); ++buffer) {
      if (memory[buffer] != before[buffer]) result.changed.emplace_back(buffer, memory[buffer]);
    }
  }
  return outcome;
}

}  // namespace warpcheck::testing
