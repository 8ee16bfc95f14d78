#include "report/gate.hpp"

#include <random>

#include "tests/report/samples.hpp"

namespace warpcheck::report {
namespace {

std::string waiver_text(const std::string& more = "", const std::string& property = "memory",
                        const std::string& expires = "2030-01-31") {
  return "[[waiver]]\noperator = 'a'\nproperty = '" + property +
         "'\nreason = 'known'\nexpires = " + expires + "\n" + more + "\n";
}

class GateTest : public testing::Test {
 protected:
  GateOutcome run(const std::string& waivers = "", const char* today = "2030-01-31") const {
    return gate(report, baseline, parse_waivers(waivers, "w.toml"), Date(today));
  }

  void expect_refused(const char* line, const std::string& waivers = "") const {
    EXPECT_FALSE(run(waivers).passed());
    EXPECT_THAT(to_text(run(waivers)), AllOf(HasSubstr(line), HasSubstr("gate: refused")));
  }

  void fail_first_check() {
    report.results[0].status = Status::fail;
    report.results[0].counterexample = {.sizes = {{"rows", 1}, {"cols", 33}}};
  }

  void time_both(double before, double after, double spread) {
    baseline = passing_report();
    baseline->benchmarks = {{"a", "shipped", {{"n", 8}, {"m", 2}}, before, spread}};
    report.benchmarks = {{"a", "shipped", {{"m", 2}, {"n", 8}}, after, spread}};
  }

  Report report = passing_report();
  std::optional<Report> baseline;
};

TEST_F(GateTest, PassesAGoodRun) {
  baseline = report;
  report.results.push_back(result_of("a", "source", Status::skipped));
  EXPECT_TRUE(run().passed());
  EXPECT_EQ(to_text(run()), "gate: passed (3 checks on cuda:0 (Card): 2 passed, 1 skipped)\n");
}

TEST_F(GateTest, RefusesFailuresErrorsAndFailedProbes) {
  fail_first_check();
  expect_refused("FAIL       a memory: at rows=1,cols=33");
  report.results[0].status = Status::error;
  expect_refused("ERROR      a memory");
  report = passing_report();
  report.audit = Audit{"", {{"expf", Status::fail, "9 ulp", "2 ulp"}}};
  expect_refused("probe expf: measured 9 ulp; allowed 2 ulp");
}

TEST_F(GateTest, RefusesWhatIsNotAWholeRun) {
  report.complete = false;
  expect_refused("interrupted");
  report = Report{};
  expect_refused("no results");
  report = passing_report();
  report.shard = Shard{2, 4};
  expect_refused("shard 2 of 4");
  report = passing_report();
  report.results.push_back(result_of("b", "source", Status::skipped));
  expect_refused("b: every property was skipped");
}

TEST_F(GateTest, RefusesALostCheck) {
  baseline = passing_report();
  report.results[0].cases = 0;
  expect_refused("tried no case");
  report.results[0].status = Status::skipped;
  expect_refused("LOST       a memory: the baseline ran it, and this run skipped it");
  report.results[0] = baseline->results[0];
  report.results[0].variant = "ptx";
  expect_refused("this run did not");
  expect_refused("needless", waiver_text());
  EXPECT_TRUE(run(waiver_text("covers = 'lost'")).passed());
  baseline->results[0].status = Status::skipped;
  EXPECT_TRUE(run().passed());
  baseline->audit = Audit{"", {{"expf", Status::pass}}};
  expect_refused("LOST       probe expf");
}

TEST_F(GateTest, RefusesABenchmarkThatIsSlowerBeyondNoise) {
  time_both(100, 119, 10);
  EXPECT_TRUE(run().passed());
  time_both(100, 104, 0);
  EXPECT_TRUE(run().passed());
  time_both(100, 50, 1);
  EXPECT_TRUE(run().passed());
  time_both(100, 121, 10);
  expect_refused("SLOWER     a shipped m=2,n=8: 100.00 -> 121.00 us (+21.0%, noise 20.00 us)");
  EXPECT_TRUE(run(waiver_text("covers = 'slower'", "benchmark")).passed());
  report.benchmarks.clear();
  expect_refused("the baseline timed it");
}

TEST_F(GateTest, ComparesNoTimesAcrossCards) {
  time_both(100, 900, 1);
  report.environment.gpu = "Another card";
  EXPECT_TRUE(run().passed());
  EXPECT_THAT(to_text(run()), HasSubstr("benchmarks: not compared"));
}

TEST_F(GateTest, AWaiverHoldsThroughItsLastDay) {
  fail_first_check();
  const GateOutcome last_day = run(waiver_text());
  EXPECT_TRUE(last_day.passed());
  EXPECT_EQ(last_day.report.results[0].status, Status::waived);
  EXPECT_EQ(last_day.report.results[0].reason, "until 2030-01-31: known");
  const GateOutcome next_day = run(waiver_text(), "2030-02-01");
  EXPECT_FALSE(next_day.passed());
  EXPECT_THAT(to_text(next_day), HasSubstr("expired    waiver for a memory (w.toml:1)"));
}

TEST_F(GateTest, AWaiverCoversOnlyWhatItNames) {
  fail_first_check();
  EXPECT_TRUE(run(waiver_text("architecture = 'sm_90'\nsizes = {cols = 33}")).passed());
  for (const char* other :
       {"architecture = 'sm_80'", "sizes = {cols = 34}", "sizes = {n = 1}", "variant = 'ptx'"}) {
    expect_refused("FAIL", waiver_text(other));
  }
  expect_refused("FAIL", waiver_text("", "reference"));
  report.results[0].status = Status::error;
  expect_refused("ERROR", waiver_text());
}

TEST_F(GateTest, ANeedlessWaiverIsReportedOnItsOwnArchitectureOnly) {
  EXPECT_TRUE(run(waiver_text()).passed());
  EXPECT_THAT(to_text(run(waiver_text())), HasSubstr("needless   waiver for a memory"));
  EXPECT_THAT(run(waiver_text("architecture = 'emu'")).items, IsEmpty());
}

TEST(Waivers, Version1StillWaivesHoweverItWasSaved) {
  const std::string text = read_file(kVersion1 / "waivers.toml", 4096);
  for (const std::string& saved : {text, with_bom_and_crlf(text)}) {
    EXPECT_TRUE(gate(sample_report(), {}, parse_waivers(saved, "w"), Date("2030-01-31")).passed());
  }
  EXPECT_FALSE(gate(sample_report(), {}, {}, Date("2030-01-31")).passed());
}

TEST(Waivers, NamesTheLineAndTheCause) {
  std::string dotted = "a";
  for (int i = 0; i < 100'000; ++i) dotted += ".a";
  const std::pair<std::string, const char*> cases[] = {
      {"version = 2", "w.toml:1: version 2 is newer"},
      {"version = '1'", "'version' must be an integer"},
      {"[waiver]", "each headed [[waiver]]"},
      {"[[waivers]]", "unknown key 'waivers'; did you mean 'waiver'?"},
      {"[[waiver]]\noperator = 'a'\nproperty = 'b'\nexpires = 2030-01-01", "'reason' is missing"},
      {"[[waiver]]\noperator = 'a'\nproperty = 'b'\nreason = 'c'", "'expires' is missing"},
      {waiver_text("", " "), "w.toml:3: 'property' must be a string that is not blank"},
      {waiver_text("", "b", "'2030-02-30'"), "w.toml:5: '2030-02-30' is not a date"},
      {waiver_text("", "b", "'01/02/2030'"), "is not a date"},
      {waiver_text("", "b", "20300101"), "must be a date"},
      {waiver_text("sizes = {n = 1.5}"), "'n' must be an integer"},
      {waiver_text("covers = 'all'"), "'covers' must be"},
      {waiver_text("reason = 'again'"), "w.toml:6: not valid TOML"},
      {"a = " + std::string(100'000, '['), "not valid TOML"},
      {dotted + " = 1", "128 dots"},
      {std::string(2 << 20, '\n'), "over the limit"},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT(refusal_of([&] { parse_waivers(bad.first, "w.toml"); }),
                AllOf(HasSubstr("w.toml:"), HasSubstr(bad.second), Not(HasSubstr("\n"))));
  }
}

TEST(Waivers, ADamagedFileIsReadOrRefusedInOneLine) {
  const std::string text = read_file(kVersion1 / "waivers.toml", 4096);
  const std::string letters = "[]{}=,.\"'\\#\n\r\t -+:0T_e\xc3\xa9";
  std::mt19937 random(1);
  for (int round = 0; round < 20'000; ++round) {
    std::string damaged = text;
    for (int edit = 0; edit <= round % 3; ++edit) {
      damaged[random() % text.size()] = letters[random() % letters.size()];
    }
    if (round % 4 == 0) damaged.resize(random() % text.size());
    const std::string message = refusal_of([&] { parse_waivers(damaged, "w"); });
    ASSERT_EQ(message.find('\n'), std::string::npos) << damaged;
  }
}

}  // namespace
}  // namespace warpcheck::report
