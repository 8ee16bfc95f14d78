#include <warpcheck/warpcheck.hpp>

#include "dropout.hpp"

using namespace warpcheck;

WARPCHECK_CONTRACT(dropout) {
  const Size n = op.size("count"), seed = op.parameter("seed").at_most(UINT32_MAX);
  const Scalar rate = op.scalar("rate").favour({0.5}).values(0, 0.9);
  const auto x = op.input("x", {n}).finite();
  const auto offset = op.inout<std::uint64_t>("offset", {1});
  const auto y = op.output("y", {n}).may_be(x);
  const auto mask = op.output<std::uint8_t>("mask", {n});
  op.reference([=](auto& call) {
    const std::uint64_t start = call[offset](0);
    call.leave_open(offset);
    for (Index k = 0; k < call[n]; ++k)
      call.decide(mask, k,
                  call[rate] <= RealOf<decltype(call)>(philox(start + k, call[seed]) * 0x1p-32));
    call.array(y) = call.stored_array(mask) * call.array(x) / (1 - call[rate]);
  });
  op.scenario("chance decides", [=](Script& script) {
    const Invocation first = script.call({{"count", 1 << 16}, {"seed", 1}, {"rate", 0.25}});
    const Invocation next = script.vary(first, {});
    script.run(next);
    script.expect_random(first[mask], Cdf::bernoulli(0.75), "three in four are kept");
    script.expect_independent(first[mask], next[mask], Cdf::bernoulli(0.75),
                              "a new mask each call");
  });
  op.launch([=](const Launch& on) {
    return dropout(on[x], on[y], on[mask], on[n], on[rate], on[seed], on[offset], on.stream);
  });
}
