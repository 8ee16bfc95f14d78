// The parts of the contract API that the examples leave out. A declaration that excuses something
// has a twin contract without it, which the same kernel must fail.

#include "features.hpp"

#include <gtest/gtest-spi.h>
#include <warpcheck/kernels.h>

#include <warpcheck/gtest.hpp>
#include <warpcheck/warpcheck.hpp>

namespace warpcheck {
namespace {

void declare_scatter_add(Contract& op, bool admits_atomics) {
  const Size count = op.size("count"), slot_count = op.size("slot_count").at_least(1);
  const auto values = op.input("values", {count});
  const auto weights = op.input("weights", {count}).optional();
  const auto slots = op.input<std::int64_t>("slots", {count}).indexes(slot_count).padding(-1);
  const auto table = op.inout("table", {slot_count});
  if (admits_atomics) table.nondeterministic();
  op.reference([=](auto& call) {
    for (Index i = 0; i < call[count]; ++i) {
      if (const Index slot = call[slots](i); slot >= 0)
        call[table](slot) +=
            call.has(weights) ? call[weights](i) * call[values](i) : call[values](i);
    }
  });
  op.launch([=](const Launch& on) {
    scatter_add(on[values], on[weights], on[slots], on[table], on[count], on.stream);
  });
}

void declare_squared_norm(Contract& op, std::size_t partial_sums) {
  const Size count = op.size("count").summed(), root = op.flag("root");
  const auto x = op.input<double>("x", {count});
  const auto norm = op.output<double>("norm", {1});
  op.reference([=](auto& call) {
    RealOf<decltype(call)> sum(0);
    for (Index i = 0; i < call[count]; ++i) sum += call[x](i) * call[x](i);
    call[norm](0) = call[root] != 0 ? sqrt(sum) : sum;
  });
  op.workspace([=](const Arguments&) { return partial_sums * sizeof(double); });
  op.launch([=](const Launch& on) {
    squared_norm(on[x], on[norm], static_cast<double*>(on.workspace), on[count], on[root] != 0,
                 on.stream);
  });
}

void declare_decode(Contract& op, bool admits_fast_math) {
  const Size count = op.size("count"), step = op.parameter("step").at_least(1).at_most(5);
  const Scalar scale = op.scalar("scale").favour({0.5}).values(0.01, 0.6);
  const auto levels = op.input<std::uint8_t>("levels", {count}).strides({step});
  const auto y = op.output("y", {count});
  const auto is_high = op.output<bool>("is_high", {count});
  if (admits_fast_math) op.precision(Precision::fast_math);
  op.takes_no_stream();
  op.reference([=](auto& call) {
    for (Index i = 0; i < call[count]; ++i) {
      call[y](i) = exp(call[scale] * RealOf<decltype(call)>(call[levels](i) - 128));
      call[is_high](i) = call[levels](i) >= 128;
    }
  });
  op.launch([=](const Launch& on) {
    decode(on[levels], on[y], on[is_high], on[count], on[step], on[scale]);
  });
}

WARPCHECK_CONTRACT(no_launcher) {
  const auto y = op.output("y", {1});
  op.reference([=](auto& call) { call[y].setZero(); });
}
WARPCHECK_CONTRACT(static_runtime) {
  const auto y = op.output("y", {1});
  op.reference([=](auto& call) { call[y].setZero(); });
  op.launch([=](const Launch& on) { return clear_with_static_runtime(on[y]); });
}
WARPCHECK_CONTRACT(scatter_add) { declare_scatter_add(op, true); }
WARPCHECK_CONTRACT(scatter_add_in_order) { declare_scatter_add(op, false); }
WARPCHECK_CONTRACT(squared_norm) { declare_squared_norm(op, kPartialSums); }
WARPCHECK_CONTRACT(squared_norm_cramped) { declare_squared_norm(op, kPartialSums - 1); }
WARPCHECK_CONTRACT(decode) { declare_decode(op, true); }
WARPCHECK_CONTRACT(decode_precisely) { declare_decode(op, false); }

RunOptions only(const char* property) {
  return {.device = "emu", .properties = {property}, .report = "report"};
}

TEST(Features, IndicesPaddingOptionalPointersAndAtomics) {
  expect_conforms("scatter_add", {.device = "emu"});
  EXPECT_NONFATAL_FAILURE(expect_conforms("scatter_add_in_order", only("determinism")),
                          "fail scatter_add_in_order determinism");
}

TEST(Features, DoublesFlagsAndWorkspaces) {
  expect_conforms("squared_norm", {.device = "emu"});
  EXPECT_NONFATAL_FAILURE(expect_conforms("squared_norm_cramped", only("memory")), "workspace");
}

TEST(Features, BytesBooleansStridesAndFastMath) {
  expect_conforms("decode", {.device = "emu"});
  EXPECT_NONFATAL_FAILURE(expect_conforms("decode_precisely", only("reference")),
                          "fail decode_precisely reference");
}

TEST(Adaptor, WhatWasNotCheckedIsNoPass) {
  EXPECT_EQ(run_checks("decode", only("stream")).kind, RunResult::Kind::skipped);
  EXPECT_EQ(run_checks("decode", only("gradient")).kind, RunResult::Kind::error);
  EXPECT_NONFATAL_FAILURE(expect_conforms("*"), "'no_launcher': it needs op.launch");
  EXPECT_NONFATAL_FAILURE(expect_conforms("decoed"), "decode");
}

TEST(Adaptor, StaticRuntimeIsAnErrorAndNoFailure) {
  const RunResult result = run_checks("static_runtime", only("reference"));
  EXPECT_EQ(result.kind, RunResult::Kind::error);
  EXPECT_NE(result.text.find("warpcheck_prepare_kernels"), std::string::npos) << result.text;
}

TEST(ShippedKernels, Link) {
  wc_row_sum_args args{};
  args.rows = -1;
  EXPECT_EQ(wc_row_sum(&args, nullptr, nullptr), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace warpcheck
