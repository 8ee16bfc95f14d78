// Uses each header of release 0.1 that needs no device, the internal ones too.

#include <warpcheck/bounded.hpp>
#include <warpcheck/case.hpp>
#include <warpcheck/contract.hpp>
#include <warpcheck/dtype.hpp>
#include <warpcheck/dual.hpp>
#include <warpcheck/errors.hpp>
#include <warpcheck/evaluation.hpp>
#include <warpcheck/extent.hpp>
#include <warpcheck/files.hpp>
#include <warpcheck/functions.hpp>
#include <warpcheck/gradient.hpp>
#include <warpcheck/handles.hpp>
#include <warpcheck/matrix.hpp>
#include <warpcheck/outcome.hpp>
#include <warpcheck/random.hpp>
#include <warpcheck/recipe.hpp>
#include <warpcheck/script.hpp>
#include <warpcheck/stretch.hpp>
#include <warpcheck/text.hpp>
#include <warpcheck/verdict.hpp>
#include <warpcheck/warpcheck.hpp>

#include <cstdio>

using namespace warpcheck;

namespace {

int failures = 0;
#define EXPECT(condition) \
  if (!(condition)) ++failures, std::printf("line %d: %s\n", __LINE__, #condition)

WARPCHECK_CONTRACT(square) {
  const Size count = op.size("count").independent();
  const auto x = op.input("x", {count});
  const auto y = op.output("y", {count});
  op.reference([=](auto& call) { call[y] = each(call[x], [](auto v) { return v * v; }); });
  op.bits_ignore_batching(count);
}

WARPCHECK_CONTRACT(square_bwd) {
  const Size count = op.size("count");
  op.input("x", {count});
  op.input("d_y", {count});
  op.output("d_x", {count});
  op.gradient_of({"square"});
}

void numbers() {
  static_assert(is_real(DType::bf16) && is_16_bit(DType::f16) && !is_16_bit(DType::f32));
  static_assert(dtype_of<bool>() == DType::boolean && static_cast<int>(DType::u8) == 6);
  EXPECT(size_of(DType::i64) == 8 && name_of(DType::f16) == "f16");
  EXPECT(format_of(DType::bf16).digits == 8 && round_to(DType::f16, 2049) == 2048);
  const ArithmeticScope scope(Arithmetic{53, 0x1p-52, DBL_MIN, DBL_MAX});
  EXPECT(arithmetic().digits == 53 && !ArithmeticScope::guessed());
  const Bounded sum = Bounded::open_sum(1, Bounded::Terms{0.5, 2, 2, 1, 0});
  EXPECT(sum.lower() == 0.5 && possibly(sum < Bounded(1.0)) && !certainly(sum < Bounded(1.0)));
  EXPECT(exp(Dual(Bounded(0.0), Bounded(2.0))).tangent.value() == 2);
  EXPECT(matmul(Matrix<Bounded>::Ones(1, 3), Matrix<Bounded>::Ones(3, 1))(0).value() == 3);
  EXPECT(Random(1).at("x").bits() == 0xa1f39d0e6fde911);
}

void helpers() {
  const Extent rows(0, "rows"), padded = (rows + 1) * 2;
  EXPECT(padded({3}) == 8 && padded.text() == "(rows+1)*2" && padded.uses(0) && rows.is(0));
  EXPECT(to_string(evaluate({rows, 4}, {3})) == "[3,4]");
  EXPECT(to_string(NamedSizes{{"rows", 1}}) == "rows=1" && count_of(2, "case") == "2 cases");
  EXPECT(element_name("y", Shape{2, 3}, 4) == "y[1,1]" && shell_quoted("a b") == "'a b'");
  EXPECT(printable("\n") == "\\x0a" && glob_matches("a*", "ab"));
  EXPECT(unknown_name("key", "a", {}) == "unknown key 'a'");
  write_file("scratch/file", "text");
  EXPECT(read_file("scratch/file", 4) == "text");
  bool refused = false;
  try {
    find_contract("squares");
  } catch (const InputError&) {
    refused = true;
  }
  EXPECT(refused);
}

void cases_by_hand() {
  Buffer x{"x", DType::f32, {1}, Bytes(4)};
  store_real(DType::f32, x.data.data(), 0, 3);
  const Call call{"square", {{1}, {}}, {{0}, {1}}};
  Case test{"square",
            "reference",
            "by hand",
            {x, {"y", DType::f32, {1}, {}, 0xff}},
            {DeviceStep{{call}}}};
  const Memory before = initial_memory(test);
  Evaluation<Bounded> evaluation(test, test.main_call(), before);
  evaluation.run();
  EXPECT(evaluation.values(1).reals(0).value() == 9);
  Simulation<double> simulation(test);
  simulation.run_all();
  EXPECT(simulation.buffer(1)[0] == 9);

  test.stretch = Stretch{0, 1000, {999}};
  EXPECT(device_sizes(test, call) == Sizes{1000} && stretched_index(*test.stretch, 0) == 999);
  EXPECT(axis_of(find_contract("square").spec().tensors[0], 0) == 0);
}

void cases_by_script() {
  EXPECT(catalogue().size() == 2 && catalogue()[0]->spec().invariances.size() == 1);
  const Recipe recipe{{4}, ValueClass::wide, 7, {Planted{0, 0, 1, 0}}, {}};
  Script script(find_contract("square"), recipe);
  const Invocation call = script.call();
  const std::byte* x = script.buffer(call["x"]).data.data();
  EXPECT(load_real(DType::f32, x, 0) == INFINITY && load_real(DType::f32, x, 1) == -0x1.8577c6p-3);
  EXPECT((call.call == Call{"square", {{4}, {}}, {{0}, {1}}}));
  Buffer again{"x", DType::f32, {4}, Bytes(16)};
  generate_values(call.contract->spec().tensors[0], recipe, {4}, Random(7).at("x"), 0, 1,
                  View::dense(0, {4}), again);
  EXPECT(again.data == script.buffer(call["x"]).data);
  EXPECT(name_of(ValueClass::ties) == "tied" && has_sharp_bounds(ValueClass::trailing));

  Script backward(find_contract("square_bwd"), {{4}});
  backward.differentiate();
  const Case test = std::move(backward).finish();
  EXPECT(GradientCase::fits(test) && GradientCase(test).inputs.at(0).name == "x");
}

void verdicts() {
  const Failure failure{"wrong", {"a line"}, ErrorMap{"y", {1}, 1, 1, {1}}};
  Verdict verdict = Verdict::failing(failure);
  verdict.evidence += Evidence{2, 1};
  EXPECT(verdict.failed() && verdict.failure == failure && verdict.evidence.elements == 2);
  const Outcome outcome{{{{{0, "cudaSuccess", 0, {}}}, {}}}, failure, true, "", "printed"};
  EXPECT(outcome.hung && outcome.fault->details.at(0) == "a line" && outcome.printed == "printed");
}

}  // namespace

int main() {
  numbers();
  helpers();
  cases_by_hand();
  cases_by_script();
  verdicts();
  return failures;
}
