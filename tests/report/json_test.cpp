#include <cmath>
#include <random>

#include "report/write.hpp"
#include "tests/report/samples.hpp"

namespace warpcheck::report {
namespace {

std::string minimal_json(const std::string& result_keys = R"("status": "pass", "cases": 3)",
                         const std::string& more = "") {
  return R"({"schema_version": 1, "environment": {"device": "emu"}, "results": [)"
         R"({"operator": "a", "property": "memory", )" +
         result_keys + "}]" + more + "}";
}

std::string json_refusal(const std::string& text) {
  return refusal_of([&] { parse_report(text, "r.json"); });
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TEST(Json, ReadsVersion1) {
  const Report report = sample_report();
  EXPECT_EQ(report.environment.seed, UINT64_MAX);
  ASSERT_EQ(report.results.size(), 7);
  EXPECT_EQ(report.results[0].coverage.at(0).largest, INT64_MAX);
  EXPECT_EQ(report.results[2].variant, "memcheck");
  EXPECT_EQ(report.results[3].evidence.bound_used[2], 20);
  const Counterexample& example = report.results[4].counterexample.value();
  EXPECT_EQ(example.sizes, (NamedSizes{{"rows", 1}, {"cols", 33}}));
  EXPECT_THAT(example.failure.map.value().wrong, ElementsAre(0, 0, 1));
  EXPECT_EQ(report.benchmarks.at(0).spread_microseconds, 0.5);
  EXPECT_EQ(report.audit.value().probes.at(0).max_ulp, 1.5);
}

TEST(Json, RoundTripsEveryField) {
  Report report = sample_report();
  report.complete = false;
  report.audit->probes[0].max_ulp = HUGE_VAL;
  report.audit->probes[1].max_ulp = 0;
  EXPECT_TRUE(parse_report(to_json(report), "r") == report);
  EXPECT_THAT(to_json(report), HasSubstr(R"("seed": "18446744073709551615")"));
}

TEST(Json, AFailureIsWrittenAsFieldsAndReadBack) {
  Report report = passing_report();
  using Rule = Mismatch::Rule;
  report.results[0].status = Status::fail;
  report.results[0].counterexample = {
      .failure =
          {.summary = "wrong",
           .kind = Failure::Kind::value,
           .worst = Mismatch{{"y", {0, 32}}, DType::f32, Rule::within, {0.5}, {0.25}, 0.125},
           .first = Mismatch{.element = {"y", {0, 1}},
                             .rule = Rule::exactly,
                             .got = {NAN},
                             .expected = {-INFINITY},
                             .got_bits = "0xffffffff"},
           .others = {{{"ids", {3}}, DType::i64, Rule::exactly, {INT64_MAX}, {INT64_MAX - 1}}},
           .sites = {{"read", "sum", {1, 0, 0}, {32, 0, 0}, "sum.cu", 7, 90}},
           .call = CallPlace{2, 3, "sum", {{"rows", 1}}},
           .notes = {{"hint", "look"}}},
      .title = "dense values",
      .scalars = {{"scale", {2.0}}},
      .inputs = {{"x", DType::bf16, {{1.5}}}}};
  const std::string json = to_json(report);
  EXPECT_THAT(json, HasSubstr(R"("kind": "value")"));
  EXPECT_THAT(
      json,
      HasSubstr(R"({"tensor":"y","index":[0,32],"got":0.5,"expected":0.25,"allowed":0.125,)"));
  EXPECT_THAT(json, HasSubstr(R"("got":"nan","expected":"-inf")"));
  EXPECT_THAT(json, HasSubstr(R"("worst: y[0,32]: got 0.5, expected 0.25, allowed error 0.12")"));
  EXPECT_TRUE(parse_report(json, "r") == report);
  EXPECT_THAT(to_junit(report), HasSubstr("read    sum, block (1,0,0), thread (32,0,0), sum.cu:7"));
}

TEST(Json, AFailureOfAnUnknownKindIsShownByItsDetails) {
  const Report report = parse_report(
      minimal_json(
          R"("status": "fail", "cases": 3, "counterexample": {"kind": "new", "details": ["so"]})"),
      "r");
  EXPECT_THAT(to_junit(report), HasSubstr("\nso\n"));
}

TEST(Json, AMismatchNeedsWhatItsRuleShows) {
  EXPECT_THAT(json_refusal(minimal_json(R"("status": "fail", "cases": 3, "counterexample": {"first":
      {"tensor": "y", "index": [], "got": 1, "expected": 2, "rule": "between"}})")),
              HasSubstr("first must have two entries in 'range'"));
}

TEST(Json, ReadsAMinimalReportAndIgnoresUnknownKeys) {
  const Report report = parse_report(
      minimal_json(R"("status": "pass", "cases": 3.0, "counterexample": null)", R"(, "new": [{}])"),
      "r");
  EXPECT_EQ(report.results.at(0).cases, 3);
  EXPECT_EQ(exit_status(report), 0);
}

TEST(Json, WritesInvalidUtf8AsTheReplacementCharacter) {
  Report report = passing_report();
  report.results[0].reason = "a\xff";
  EXPECT_EQ(parse_report(to_json(report), "r").results[0].reason, "a\xef\xbf\xbd");
}

TEST(Json, BomCrlfAndBlankLinesChangeNothing) {
  const Report report = sample_report();
  EXPECT_TRUE(parse_report(with_bom_and_crlf(to_json(report)), "r") == report);
}

TEST(Json, NamesTheFileAndTheCause) {
  const auto with = [](const std::string& more) {
    return minimal_json(R"("status": "pass", "cases": 3)", ", " + more);
  };
  std::string many_keys;
  for (int i = 0; i < 300; ++i) many_keys += "\"k" + std::to_string(i) + "\": 0, ";
  const std::string long_array = "[" + repeated("0,", 99'999) + "0]";
  const std::pair<std::string, const char*> cases[] = {
      {"", "not valid JSON"},
      {"[]", "the report must be an object, not an array"},
      {minimal_json() + "x", "not valid JSON"},
      {minimal_json() + '\0' + "x", "NUL"},
      {"{}", "lacks 'schema_version'"},
      {R"({"schema_version": 2})", "schema_version 2 is newer"},
      {minimal_json(R"("status": "ok", "cases": 1)"), "results[0].status must be pass, fail"},
      {minimal_json(R"("status": "pass", "cases": "1")"), "results[0].cases must be a 64-bit"},
      {minimal_json(R"("status": "pass", "cases": 9223372036854775808)"), "must be a 64-bit"},
      {minimal_json(R"("status": "pass", "cases": 1.5)"), "must be a 64-bit"},
      {minimal_json(R"("status": "pass", "cases": -1)"), "negative"},
      {minimal_json(R"("status": "fail", "cases": 1, "st\u0061tus": "pass")"),
       "'status' is repeated"},
      {minimal_json(R"("status": "pass", "cases": 1}, {"operator": "a", "property": "memory",)"
                    R"("status": "fail", "cases": 1)"),
       "'a memory' has two results"},
      {minimal_json(R"("status": "pass", "cases": 1, "evidence": {"bound_used": [1]})"),
       "10 entries"},
      {minimal_json(R"("status": "fail", "cases": 1, "counterexample": {"error_map":)"
                    R"({"tensor": "y", "shape": [], "rows": 9, "cols": 9, "wrong": []}})"),
       "rows times cols"},
      {with(R"("complete": null)"), "complete must be true or false"},
      {with(R"("shard": {"index": 3, "count": 2})"), "above its count"},
      {with(R"("x": 1e999)"), "not valid JSON"},
      {with(many_keys + R"("x": 0)"), "256 keys"},
      {repeated("[", 100'000), "32 levels"},
      {"[" + repeated("0,", 100'001), "100000 entries"},
      {"[" + repeated(long_array + ",", 21), "2000000 values"},
      {'"' + repeated("a", 100'000) + '\n', "not valid JSON"},
  };
  for (const auto& [text, cause] : cases) {
    const std::string message = json_refusal(text);
    EXPECT_THAT(message, AllOf(HasSubstr("r.json: "), HasSubstr(cause), Not(HasSubstr("\n"))));
    EXPECT_LT(message.size(), 300);
  }
}

TEST(Json, RefusesEveryTruncation) {
  const std::string text = to_json(sample_report());
  for (std::size_t length = 0; length + 1 < text.size(); length += 7) {
    ASSERT_THAT(json_refusal(text.substr(0, length)), HasSubstr("not valid JSON")) << length;
  }
}

TEST(Json, ADamagedReportIsRefusedOrStable) {
  const std::string text = to_json(sample_report());
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string damaged = text;
    damaged[random() % text.size()] = "0-9e.\"{}[],:\\ \xc3"[random() % 15];
    refusal_of([&] {
      const Report report = parse_report(damaged, "r");
      ++accepted;
      EXPECT_TRUE(parse_report(to_json(report), "r") == report) << damaged;
      EXPECT_FALSE(to_junit(report).empty() || to_markdown(report).empty());
    });
  }
  EXPECT_GT(accepted, 100);
}

using JsonFile = InFolder;

TEST_F(JsonFile, AnOversizedOneIsNotRead) {
  write_file(folder / "big.json", "{");
  std::filesystem::resize_file(folder / "big.json", kMaxReportBytes + 1);
  EXPECT_THAT(refusal_of([&] { read_report(folder / "big.json"); }),
              AllOf(HasSubstr("big.json"), HasSubstr("over the limit")));
}

}  // namespace
}  // namespace warpcheck::report
