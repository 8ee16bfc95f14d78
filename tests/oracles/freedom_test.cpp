// What a contract may leave to the kernel, and that the rest is still held to.

#include <numeric>
#include <set>

#include "tests/oracles/host.hpp"

namespace warpcheck::testing {
namespace {

void launches_nothing(Contract& op) {
  op.launch([](const Launch&) {});
}

/// The verdict on a call of an operator with x as given, where `write` stands for its kernel.
Verdict given(std::string_view op, const std::vector<double>& x, const Spoil& write) {
  Script script = script_for(op, {std::ssize(x)});
  script.call({{"x", holding(script, {std::ssize(x)}, x)}});
  return verdict_of(script, write);
}

template <typename T>
Spoil writing(const char* tensor, std::vector<T> values) {
  return [tensor, values = std::move(values)](const HostCall& call) {
    std::ranges::copy(values, call.tensor<T>(tensor));
  };
}

WARPCHECK_CONTRACT(thirds_as_bytes) {
  const Size n = op.size("n");
  const auto x = op.input("x", {n});
  const auto y = op.output<std::int8_t>("y", {n}).saturates();
  op.reference([=](auto& call) { call.set(y, call.array(x) / 3); });
  launches_nothing(op);
}

TEST(Freedom, AnIntegerOnANearTieIsEitherNeighbour) {
  const auto verdict = [](std::vector<std::int8_t> y) {
    return given("thirds_as_bytes", {7.5, 7, -1000, NAN}, writing("y", std::move(y)));
  };
  EXPECT_TRUE(passes(verdict({2, 2, -128, 5})));
  EXPECT_TRUE(passes(verdict({3, 2, -128, 0})));
  EXPECT_EQ(verdict({3, 2, -128, 0}).evidence.undecidable, 1);
  EXPECT_TRUE(fails(verdict({1, 2, -128, 0}), "got 1, expected 2 to 3"));
  EXPECT_TRUE(fails(verdict({4, 2, -128, 0}), "got 4, expected 2 to 3"));
  EXPECT_TRUE(fails(verdict({2, 3, -128, 0}), "got 3, expected exactly 2"));
  EXPECT_TRUE(fails(verdict({2, 2, -127, 0}), "expected exactly -128"));
}

WARPCHECK_CONTRACT(masks) {
  const Size n = op.size("n");
  const auto x = op.input("x", {n});
  const auto mask = op.output<std::uint8_t>("mask", {n});
  const auto y = op.output("y", {n});
  op.reference([=](auto& call) {
    call.allow(mask, {0, 1});
    call.array(y) = call.stored_array(mask) * call.array(x);
  });
  launches_nothing(op);
}

TEST(Freedom, AReferenceFollowsAnIntegerOutput) {
  const auto verdict = [](std::vector<std::uint8_t> mask, std::vector<float> y) {
    return given("masks", {3, 4},
                 [&](const HostCall& call) { writing("mask", mask)(call), writing("y", y)(call); });
  };
  EXPECT_TRUE(passes(verdict({1, 0}, {3, 0})));
  EXPECT_TRUE(passes(verdict({0, 1}, {0, 4})));
  EXPECT_TRUE(fails(verdict({0, 1}, {3, 0}), "y[0]: got 3, expected exactly 0"));
  EXPECT_TRUE(fails(verdict({2, 1}, {3, 4}), "mask[0]: got 2, expected 0 to 1"));
}

WARPCHECK_CONTRACT(any_best) {
  const Size n = op.size("n");
  const auto x = op.input("x", {n});
  const auto ids = op.output<std::int32_t>("ids", {n}).ranks().unstable();
  op.reference([=](auto& call) { call.rank(ids, call[x]); });
  launches_nothing(op);
}

TEST(Freedom, AnUnstableSortMayOrderTiesAnyWay) {
  const auto verdict = [](std::vector<int> ids) {
    return given("any_best", {1, 2, 1}, writing("ids", std::move(ids)));
  };
  EXPECT_TRUE(passes(verdict({1, 2, 0})));
  EXPECT_TRUE(passes(verdict({1, 0, 2})));
  EXPECT_TRUE(fails(verdict({0, 1, 2}), "comes before it"));
  EXPECT_TRUE(fails(verdict({1, 2, 2}), "a second time"));
}

WARPCHECK_CONTRACT(any_root) {
  const Size n = op.size("n");
  const auto x = op.input("x", {n});
  const auto y = op.output("y", {n});
  op.reference([=](auto& call) {
    call.leave_open(y);
    const auto got = call.stage(y);
    for (Index k = 0; k < call[n]; ++k)
      call.expect(got(k) * got(k) == call[x](k), "y is a root of x");
  });
  launches_nothing(op);
}

TEST(Freedom, APredicateHoldsWithinRounding) {
  EXPECT_TRUE(passes(given("any_root", {2, 9}, writing<float>("y", {-std::sqrt(2.0F), 3}))));
  EXPECT_TRUE(fails(given("any_root", {2, 9}, writing<float>("y", {1.4142F, 3})),
                    "1 of 2 conditions not met, first \"y is a root of x\""));
  EXPECT_TRUE(fails(given("any_root", {2, 9}, nullptr), "2 of 2 conditions"));
}

WARPCHECK_CONTRACT(first_alone) {
  const Size n = op.size("n");
  const auto x = op.input("x", {n});
  const auto y = op.output("y", {n}).partly_written();
  op.reference([=](auto& call) { call[y](0) = call[x](0); });
  op.launch([=](const Launch& on) { on[y][0] = on[x][0]; });
}

TEST(Freedom, WhatTheReferenceLeavesUnsetNeedNotBeWritten) {
  EXPECT_EQ(given("first_alone", {2, 9}, nullptr).evidence.undecidable, 1);
  EXPECT_TRUE(passes(given("first_alone", {2, 9}, writing<float>("y", {2, 77}))));
  EXPECT_TRUE(fails(given("first_alone", {2, 9}, writing<float>("y", {9})), "y[0]"));

  Script script = script_for("first_alone", {2});
  const Invocation first = script.call(), second = script.twin(first);
  script.run(second);
  script.expect_same_bits(first, second, "alike");
  EXPECT_TRUE(passes(verdict_of(script)));
  EXPECT_TRUE(
      fails(verdict_of(script, [](const HostCall& call) { call.tensor("y")[1] = call.number; }),
            "alike"));
}

WARPCHECK_CONTRACT(rough_copy) {
  const Size n = op.size("n");
  const auto x = op.input("x", {n});
  const auto y = op.output("y", {n}).tolerance({0.01, 0.5, "a table"});
  op.reference([=](auto& call) { call[y] = call[x]; });
  launches_nothing(op);
}

TEST(Freedom, AToleranceHasAnEnd) {
  EXPECT_TRUE(passes(given("rough_copy", {100, 0}, writing<float>("y", {101.4F, -0.4F}))));
  EXPECT_TRUE(fails(given("rough_copy", {100, 0}, writing<float>("y", {101.6F, 0})), "y[0]"));
  EXPECT_TRUE(fails(given("rough_copy", {100, 0}, writing<float>("y", {100, NAN})), "y[1]"));
}

void declare_accumulating_gradient(Contract& op, bool has_reference) {
  const Size n = op.size("n");
  const auto x = op.input("x", {n}), d_y = op.input("d_y", {n}).values(0.5, 1);
  const auto d_x = op.inout("d_x", {n});
  op.gradient_of({"root"});
  op.launch([=](const Launch& on) {
    for (Index k = 0; k < on[n]; ++k) on[d_x][k] += 0.5F * on[d_y][k] / std::sqrt(on[x][k]);
  });
  if (!has_reference) return;
  op.reference([=](auto& call) {
    for (Index k = 0; k < call[n]; ++k) call[d_x](k) += 0.5 * call[d_y](k) / sqrt(call[x](k));
  });
}

WARPCHECK_CONTRACT(root_adds) { declare_accumulating_gradient(op, true); }
WARPCHECK_CONTRACT(root_adds_bare) { declare_accumulating_gradient(op, false); }

TEST(Freedom, AGradientThatAccumulatesMustNotBeOverwritten) {
  for (const char* op : {"root_adds", "root_adds_bare"}) {
    Script script = script_for(op, {9});
    script.differentiate();
    EXPECT_TRUE(passes(verdict_of(script)));
    const auto overwrite = [](const HostCall& call) {
      if (call.number == 2)
        call.tensor("d_x")[0] = 0.5F * call.tensor("d_y")[0] / std::sqrt(call.tensor("x")[0]);
    };
    EXPECT_TRUE(fails(verdict_of(script, overwrite), "d_x[0]"));
  }
}

/// Each record is a float and two 4-bit codes, with three bytes to spare.
WARPCHECK_CONTRACT(packs) {
  const Size n = op.size("n");
  const auto x = op.input("x", {n});
  const auto records = op.output<std::uint8_t>("records", {n, 8});
  const auto value = op.field<float>(records, "value", 0);
  const auto codes = op.field<packed_i4>(records, "codes", 4, 2).saturates();
  op.reference([=](auto& call) {
    call[value] = call[x];
    call.set(codes, call.array(x).split(0, 1));
  });
  launches_nothing(op);
}

TEST(Freedom, RecordsAreJudgedFieldByField) {
  const auto verdict = [](std::vector<std::uint32_t> words) {
    return given("packs", {-2, 100}, writing("records", std::move(words)));
  };
  EXPECT_TRUE(passes(verdict({0xc0000000, 0xee, 0x42c80000, 0x77})));
  EXPECT_TRUE(fails(verdict({0xc0000000, 0xee, 0x42c80000, 0x67}),
                    "codes[1,1]: got 6, expected exactly 7"));
  EXPECT_TRUE(fails(verdict({0x40000000, 0xee, 0x42c80000, 0x77}), "value[0,0]: got 2"));
}

WARPCHECK_CONTRACT(structures) {
  const Size parts = op.size("parts"), total = op.size("total");
  op.input<int>("starts", {2, parts + 1}).offsets(total);
  op.input<int>("lengths", {parts}).parts_of(total);
  op.input<std::int16_t>("order", {2, parts}).permutation();
  op.input<int>("table", {2, parts}).indexes(total).distinct();
  const auto y = op.output("y", {1});
  op.reference([=](auto& call) { call[y](0) = 0; });
  launches_nothing(op);
}

TEST(Structures, AreGeneratedValidlyAndVary) {
  std::set<std::vector<Index>> seen;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const Index parts = 1 + seed % 6, total = 2 * parts + seed;
    Script script(find_contract("structures"), {{parts, total}, ValueClass::dense, seed});
    const Invocation call = script.call();
    const auto read = [&](const View& view) {
      std::vector<Index> values;
      const Buffer& buffer = script.buffer(view);
      view.for_each([&](Index, Index at) {
        values.push_back(load_integer(buffer.dtype, buffer.data.data(), at));
      });
      seen.insert(values);
      return values;
    };
    const std::vector<Index> starts = read(call["starts"].slice(0, 1)),
                             lengths = read(call["lengths"]);
    EXPECT_TRUE(std::ranges::is_sorted(starts) && starts.front() == 0 && starts.back() == total);
    EXPECT_TRUE(std::reduce(lengths.begin(), lengths.end()) == total &&
                std::ranges::min(lengths) >= 0);
    for (const auto& [view, limit] :
         {std::pair{call["order"].slice(0, 1), parts}, std::pair{call["table"], total}}) {
      const std::vector<Index> values = read(view);
      const std::set<Index> different(values.begin(), values.end());
      EXPECT_TRUE(std::ssize(different) == view.count() && *different.begin() >= 0 &&
                  *different.rbegin() < limit);
    }
  }
  EXPECT_GT(seen.size(), 300);
  const Contract& contract = find_contract("structures");
  EXPECT_EQ(contract.violation(Arguments{{3, 5}}), "table must have at most total elements");
  EXPECT_EQ(contract.violation(Arguments{{0, 5}}), "starts must have a part to hold total");
}

}  // namespace
}  // namespace warpcheck::testing
