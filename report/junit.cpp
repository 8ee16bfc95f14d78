#include <fmt/core.h>

#include <map>

#include "report/escape.hpp"
#include "report/failure_text.hpp"
#include "report/summary.hpp"
#include "report/write.hpp"
#include "support/text.hpp"

namespace warpcheck::report {
namespace {

struct TestCase {
  std::string name;
  Status status = Status::skipped;
  std::string message;
  std::vector<std::string> details, output;
  double seconds = 0;
};

struct SuiteTotals {
  int tests = 0, failures = 0, errors = 0, skipped = 0;
  double seconds = 0;

  void add(const TestCase& test) {
    ++tests;
    failures += test.status == Status::fail ? 1 : 0;
    errors += test.status == Status::error ? 1 : 0;
    skipped += test.status == Status::skipped || test.status == Status::waived ? 1 : 0;
    seconds += test.seconds;
  }

  std::string attributes() const {
    return fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")", tests,
                       failures, errors, skipped, seconds);
  }
};

std::map<std::string, std::vector<TestCase>> suites_of(const Report& report) {
  std::map<std::string, std::vector<TestCase>> suites;
  for (const Result& result : report.results) {
    TestCase test{property_label(result), result.status, cause_of(result)};
    if (result.counterexample) test.details = details_of(*result.counterexample);
    test.output = caveats_of(result);
    test.output.insert(test.output.begin(), count_of(result.cases, "case"));
    test.seconds = result.seconds;
    suites[result.op].push_back(std::move(test));
  }
  if (report.audit) {
    for (const Probe& probe : report.audit->probes) {
      suites["(audit)"].push_back(
          {probe.name, probe.status, cause_of(probe), {}, {cause_of(probe)}});
    }
  }
  // A CI server reads only the test cases, so a run that fell short needs one that says so.
  const auto add_error = [&](const std::string& suite, const char* name, const char* message) {
    suites[suite].push_back({name, Status::error, message});
  };
  if (!report.complete) add_error("(run)", "complete", "the run was interrupted");
  if (is_empty_run(report)) add_error("(run)", "checked", "the report holds no results");
  if (!is_partial_shard(report)) {
    for (const std::string& op : unchecked_operators(report)) {
      add_error(op, "checked", "every property was skipped");
    }
  }
  return suites;
}

std::string xml_lines(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += xml_text(line) + '\n';
  return text;
}

std::string test_case_xml(const std::string& suite, const TestCase& test) {
  std::string xml = fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">\n",
                                xml_text(suite), xml_text(test.name), test.seconds);
  if (test.status != Status::pass) {
    const std::string_view tag = test.status == Status::fail    ? "failure"
                                 : test.status == Status::error ? "error"
                                                                : "skipped";
    // Some servers show only the body.
    xml += fmt::format("      <{0} message=\"{1}{2}\">{1}{2}\n{3}</{0}>\n", tag,
                       test.status == Status::waived ? "waived: " : "", xml_text(test.message),
                       xml_lines(test.details));
  }
  if (!test.output.empty()) {
    xml += fmt::format("      <system-out>{}</system-out>\n", xml_lines(test.output));
  }
  return xml + "    </testcase>\n";
}

}  // namespace

std::string to_junit(const Report& report) {
  std::string properties;
  for (const auto& [label, value] : facts_of(report)) {
    properties +=
        fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", label, xml_text(value));
  }
  for (const std::string& part : report.environment.left_out)
    properties +=
        fmt::format("      <property name=\"not checked\" value=\"{}\"/>\n", xml_text(part));
  SuiteTotals run;
  std::string body;
  for (const auto& [suite, tests] : suites_of(report)) {
    SuiteTotals totals;
    // The run's facts go with the first suite only: the root element has no place for them.
    std::string content =
        body.empty() ? fmt::format("    <properties>\n{}    </properties>\n", properties) : "";
    for (const TestCase& test : tests) {
      totals.add(test);
      run.add(test);
      content += test_case_xml(suite, test);
    }
    body += fmt::format("  <testsuite name=\"{}\" {}>\n{}  </testsuite>\n", xml_text(suite),
                        totals.attributes(), content);
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"warpcheck\" {}>\n{}"
      "</testsuites>\n",
      run.attributes(), body);
}

}  // namespace warpcheck::report
