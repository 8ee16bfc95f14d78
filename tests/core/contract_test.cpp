// Each mistake in a contract gets a message that names it.

#include <gtest/gtest.h>

#include "tests/oracles/host.hpp"

namespace warpcheck::testing {
namespace {

std::string mistake_in(const std::function<void(Contract&, const Size&)>& declare) {
  return error_of([&] {
    Contract op("draft");
    const Size n = op.size("n");
    op.output("y", {n});
    op.gradient_of({"root"});
    declare(op, n);
    validate(op);
  });
}

#define EXPECT_MISTAKE(declaration, message)                                                      \
  EXPECT_TRUE(says(mistake_in([](Contract& op, [[maybe_unused]] const Size& n) { declaration; }), \
                   message))

TEST(ContractMistakes, InTheDeclaration) {
  EXPECT_MISTAKE(op.input("x", {n}), "no error");
  EXPECT_MISTAKE(op.scalar("n"), "'n' is declared twice");
  EXPECT_MISTAKE(op.size("a b"), "'a b' must be letters");
  EXPECT_MISTAKE(op.gradient_of({}), "needs op.reference");
  EXPECT_MISTAKE(op.input("x", {n}).offsets(n), "it must be an integer input");
  EXPECT_MISTAKE(op.input<int>("x", {n}).distinct(), "takes .indexes(...) if it is distinct");
  EXPECT_MISTAKE(op.input<int>("x", {n.independent()}).permutation(), "declared independent");
  EXPECT_MISTAKE(op.output<int>("x", {n}).unstable(), "needs .ranks()");
  EXPECT_MISTAKE(op.inout("x", {n}).partly_written(), "must be a plain output");
  EXPECT_MISTAKE(op.input<f8e4m3>("x", {n}).saturates(), "must be an output");
  EXPECT_MISTAKE(op.output("x", {n}).on_host(), "must be an input");
  EXPECT_MISTAKE(op.output("x", {n}).tolerance({1e-3, 0, ""}), "and a reason");
  EXPECT_MISTAKE(op.input<f4e2m1>("x", {n.independent()}), "two elements share a byte");
  EXPECT_MISTAKE(op.field<f16>(op.input<std::uint8_t>("x", {n}), "d", 0), "a constant last axis");
  EXPECT_MISTAKE(op.field<f16>(op.input<std::uint8_t>("x", {n, 4}), "d", 1), "within a record");
  EXPECT_MISTAKE(op.field<f16>(op.input<std::uint8_t>("x", {n, 4}), "d", 2, 2), "within a record");
  EXPECT_MISTAKE(op.scalar("lr"), "scalar 'lr' needs .values");
  EXPECT_MISTAKE(op.size("m").at_least(3).at_most(2), "no value of 'm'");
  EXPECT_MISTAKE(op.size("m").core(8, 4), "the core of 'm' is empty");
  EXPECT_MISTAKE(op.size("m").tile(0), "the tile of 'm'");
  EXPECT_MISTAKE(op.input("x", {n}).values(1, 0), "'x' has an empty range");
  EXPECT_MISTAKE(op.input("x", {n}).magnitudes(0, 1), "the magnitudes of 'x'");
  EXPECT_MISTAKE(op.input("x", {n}).indexes(n), "'x' indexes a size, so it must hold integers");
  EXPECT_MISTAKE(op.output("z", {n}).ranks(), "'z' ranks keys");
  EXPECT_MISTAKE(op.input("x", {n}).aligned(24), "the alignment of 'x'");
  EXPECT_MISTAKE(op.input("x", {n}).row_stride(n), "'x' has no rows");
  EXPECT_MISTAKE(op.input("x", {n}).strides({1, 1}), "'x' needs one stride for each");
  EXPECT_MISTAKE(op.output("z", {n}).may_be(op.input("x", {n + 1})), "'z' may be 'x' only if");
  EXPECT_MISTAKE(op.input("x", {n.independent() * 2}), "'n' cannot be independent");
  EXPECT_MISTAKE(op.production({1, 2}), "needs all 1 sizes");
  EXPECT_MISTAKE(op.production({-1}), "in a production shape, n must be at least 0");
  EXPECT_TRUE(says(error_of([] { validate(Contract("empty")); }), "it has no output"));
}

/// The catalogue is built once, so a contract can be added only in a process of its own.
[[noreturn]] void report_catalogue_with(const char* name, void (*declare)(Contract&)) {
  detail::register_contract(name, declare);
  std::fputs(error_of(catalogue).c_str(), stderr);
  std::_Exit(0);
}

void declare_backward(Contract& op, const char* forward, const char* input, const char* output) {
  op.input(input, {1});
  op.output(output, {1});
  op.gradient_of({forward});
}

#define EXPECT_REFUSED(name, forward, input, output, message)                                \
  EXPECT_EXIT(report_catalogue_with(                                                         \
                  name, [](Contract& op) { declare_backward(op, forward, input, output); }), \
              ::testing::ExitedWithCode(0), "contract '" name "': " message)

TEST(ContractMistakes, AcrossContracts) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_REFUSED("root", "root", "d_y", "d_x", "it is declared twice");
  EXPECT_REFUSED("back", "ruot", "d_y", "d_x",
                 "it is the gradient of 'ruot', which is not declared");
  EXPECT_REFUSED("back", "root_bare", "d_y", "d_x", ".*'root_bare', which has no reference");
  EXPECT_REFUSED("back", "root", "d_y", "dx", "its output 'dx' must be named d_X");
  EXPECT_REFUSED("back", "root", "dy", "d_x", "it needs an input d_Y");
}

std::string reference_mistake(Slip slip) {
  Script script = script_for("slips", {static_cast<Index>(slip)});
  script.call();
  return error_of([&] { verdict_of(script); });
}

TEST(ContractMistakes, InTheReference) {
  EXPECT_TRUE(says(reference_mistake(Slip::unset), "contract 'slips': in its reference, at slip="));
  EXPECT_TRUE(says(reference_mistake(Slip::unset), "it never sets y[1]"));
  EXPECT_TRUE(says(reference_mistake(Slip::reads_first), "y[1], or reads it first"));
  EXPECT_TRUE(says(reference_mistake(Slip::misshapen), "but the declared shape is [2]"));
  EXPECT_TRUE(says(reference_mistake(Slip::out_of_range), "an index or shape is wrong"));
  EXPECT_TRUE(says(reference_mistake(Slip::unranked), "'y' must be declared with .ranks()"));
}

TEST(ContractMistakes, InAScript) {
  Script script = script_for("sums", {2, 3});
  const View three = script.constant("three", {3}, 1), four = script.constant("four", {4}, 1);
  const auto calling = [&](const char* op, const std::vector<Given>& given) {
    return error_of([&] { script.call(op, given); });
  };
  EXPECT_TRUE(says(calling("sum", {}), "unknown operator 'sum'; did you mean 'sums'?"));
  EXPECT_TRUE(says(calling("sums", {{"z", 1}}), "'sums' has no argument 'z'"));
  EXPECT_TRUE(says(calling("sums", {{"x", 1}}), "'x' is given a value of the wrong kind"));
  EXPECT_TRUE(
      says(calling("sums", {{"x", four}}), "'x' must be dense f32 [2,3], but is given f32 [4]"));
  EXPECT_TRUE(says(calling("sums", {{"rows", -1}}), "is invalid: rows must be at least 0"));
  EXPECT_TRUE(says(calling("root", {}), "a call of 'root' needs the size 'n'"));
  EXPECT_TRUE(says(error_of([&] { three.slice(0, 3); }), "a slice lies outside"));
  EXPECT_TRUE(says(error_of([&] { script.expect_equal(three, four, "it"); }),
                   "'it' compares shapes [3] and [4]"));
}

TEST(Extents, AreTreesThatPrintAndCompare) {
  const Extent a(0, "a"), b(1, "b"), c(2, "c");
  EXPECT_EQ((a * (b / c)).text(), "a*(b/c)");
  EXPECT_EQ((a * b / c).text(), "a*b/c");
  EXPECT_EQ(((a + 1) * b - (c - 2)).text(), "(a+1)*b-(c-2)");
  EXPECT_TRUE(a * (b * c) == a * b * c);
  EXPECT_TRUE(a + (b - c) == a + b - c);
  EXPECT_FALSE(a * (b / c) == a * b / c);
  EXPECT_FALSE(a + 1 == a + 2);

  const Extent formula = a * b + 2;
  EXPECT_EQ(formula.kind(), Extent::Kind::sum);
  EXPECT_EQ(formula.operands().at(1).number(), 2);
  EXPECT_TRUE(formula.operands().at(0).operands().at(1).is(1));
  EXPECT_EQ(formula({3, 5, 7}), 17);
}

}  // namespace
}  // namespace warpcheck::testing
