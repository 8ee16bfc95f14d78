#include "report/escape.hpp"
#include "report/write.hpp"
#include "tests/report/samples.hpp"

namespace warpcheck::report {
namespace {

int exit_status_with(Status second, const char* op = "a") {
  Report report = passing_report();
  report.results[1] = result_of(op, "reference", second);
  return exit_status(report);
}

TEST(ExitStatus, FollowsTheWorstResult) {
  EXPECT_EQ(exit_status_with(Status::pass), 0);
  EXPECT_EQ(exit_status_with(Status::skipped), 0);
  EXPECT_EQ(exit_status_with(Status::waived), 0);
  EXPECT_EQ(exit_status_with(Status::fail), 1);
  EXPECT_EQ(exit_status_with(Status::error), 3);
  EXPECT_EQ(exit_status(sample_report()), 1);
}

TEST(ExitStatus, WhatWasNotCheckedIsNoPass) {
  EXPECT_EQ(exit_status(Report{}), 3);
  EXPECT_EQ(exit_status_with(Status::skipped, "b"), 3);
  Report report = passing_report();
  report.complete = false;
  EXPECT_EQ(exit_status(report), 3);
}

TEST(ExitStatus, AShardMayHoldOnlyAnOperatorsSkips) {
  Report report = passing_report();
  report.results.push_back(result_of("b", "source", Status::skipped));
  report.shard = Shard{1, 2};
  EXPECT_EQ(exit_status(report), 0);
  report.shard = Shard{1, 1};
  EXPECT_EQ(exit_status(report), 3);
}

TEST(ExitStatus, CountsProbes) {
  Report report = passing_report();
  report.audit = Audit{"", {{"expf", Status::fail}}};
  EXPECT_EQ(exit_status(report), 1);
  report.audit->probes[0].status = Status::error;
  EXPECT_EQ(exit_status(report), 3);
}

TEST(Escape, KeepsTextAsText) {
  EXPECT_EQ(xml_text("<a b=\"'\">&\n"), "&lt;a b=&quot;&#39;&quot;&gt;&amp;\\x0a");
  EXPECT_EQ(markdown_text("row_sum _a_ |`[x](y)<b>"), "row_sum \\_a\\_ \\|\\`\\[x\\](y)&lt;b&gt;");
  EXPECT_EQ(literal_text("µ≤😀"), "µ≤😀");
  EXPECT_EQ(literal_text("\xc0\xaf \xed\xa0\x80 \xef\xbf\xbf \xe2\x89"),
            R"(\xc0\xaf \xed\xa0\x80 \xef\xbf\xbf \xe2\x89)");
}

TEST(Junit, KeepsTheOutcomesApart) {
  EXPECT_THAT(
      to_junit(sample_report()),
      AllOf(HasSubstr(R"(name="warpcheck" tests="9" failures="1" errors="1" skipped="2")"),
            HasSubstr(R"(<failure message="1 of 33 outputs exceeds its bound at rows=1,cols=33">)"),
            HasSubstr("replay  warpcheck replay"), HasSubstr(R"(name="memory [memcheck]")"),
            HasSubstr(R"(<skipped message="waived: being rewritten">)"),
            HasSubstr("not checked: tensors past")));
}

TEST(Junit, ARunThatFellShortHasAnError) {
  Report report = passing_report();
  EXPECT_THAT(to_junit(report), Not(HasSubstr("<error")));
  report.complete = false;
  EXPECT_THAT(to_junit(report), HasSubstr("<error message=\"the run was interrupted"));
  EXPECT_THAT(to_junit(Report{}), HasSubstr("<error message=\"the report holds no results"));
  report.results.push_back(result_of("b", "source", Status::skipped));
  EXPECT_THAT(to_junit(report), HasSubstr("<error message=\"every property was skipped"));
}

TEST(Markdown, OpensOnTheVerdictAndShowsWhatWasNotChecked) {
  EXPECT_THAT(to_markdown(sample_report()),
              AllOf(testing::StartsWith("# warpcheck: Does not conform\n"),
                    HasSubstr("1 failed, 1 in error, 3 passed, 1 waived, 1 skipped"),
                    HasSubstr("\n    replay  warpcheck replay out/"),
                    HasSubstr("| skipped | compute-sanitizer is not installed | row_sum |"),
                    HasSubstr("| limits | in part | tensors past"), HasSubstr("1000 (sampled)"),
                    HasSubstr("| 112 | 2 | 0 | 1 |")));
}

TEST(Formats, HostileNamesStayText) {
  const std::string name = "</script><img src=x>{{data}}\n# h";
  Report report = sample_report();
  report.environment.gpu = report.results[4].op = report.results[2].reason = name;
  report.results[4].counterexample->failure.summary = report.audit->probes[0].name = name;
  for (const std::string& text : {to_html(report), to_junit(report), to_markdown(report)}) {
    EXPECT_THAT(text,
                AllOf(HasSubstr("{{data}}"), Not(HasSubstr("<img")), Not(HasSubstr("\n# h"))));
  }
}

using ReportFolder = InFolder;

TEST_F(ReportFolder, HoldsTheFiveFilesAndNothingElse) {
  write_report(sample_report(), folder / "new");
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder / "new")) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  EXPECT_THAT(names,
              ElementsAre("junit.xml", "report.html", "report.json", "report.sarif", "summary.md"));
  EXPECT_TRUE(read_report(folder / "new/report.json") == sample_report());
}

}  // namespace
}  // namespace warpcheck::report
