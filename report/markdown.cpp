#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

#include "report/escape.hpp"
#include "report/failure_text.hpp"
#include "report/summary.hpp"
#include "report/write.hpp"
#include "support/text.hpp"

namespace warpcheck::report {
namespace {

/// CI servers cap a summary's size, so only the first failures get their details.
constexpr int kDetailedFailures = 25;
constexpr std::size_t kListedSurvivors = 500;

using TableRow = std::vector<std::string>;

std::string table_line(const TableRow& cells) {
  std::string line = "|";
  for (const std::string& cell : cells) line += fmt::format(" {} |", markdown_text(cell));
  return line + '\n';
}

std::string table_section(std::string_view title, const TableRow& head,
                          const std::vector<TableRow>& rows) {
  if (rows.empty()) return "";
  std::string text = fmt::format("\n## {}\n\n{}{}", title, table_line(head),
                                 table_line(TableRow(head.size(), "---")));
  for (const TableRow& row : rows) text += table_line(row);
  return text;
}

void append_item(std::string& list, std::string_view item) {
  if (!list.empty()) list += ", ";
  list += item;
}

std::string failures_section(const Report& report) {
  std::string text;
  std::vector<TableRow> rest;
  std::vector<std::vector<const Result*>> groups = failures_by_cause(report);
  for (const Status status : {Status::error, Status::waived}) {
    for (const Result& result : report.results) {
      if (result.status == status) groups.push_back({&result});
    }
  }
  for (int shown = 0; const std::vector<const Result*>& group : groups) {
    const Result& result = *group[0];
    std::string checks = name_of(result);
    for (const Result* alike : std::span(group).subspan(1))
      append_item(checks, property_label(*alike));
    if (++shown > kDetailedFailures) {
      rest.push_back({std::string(status_name(result.status)), checks, cause_of(result)});
      continue;
    }
    text += fmt::format("\n### {}: {}\n\nCause: {}\n", status_name(result.status),
                        markdown_text(checks), markdown_text(cause_of(result)));
    if (!result.counterexample) continue;
    text += '\n';
    for (const std::string& line : details_of(*result.counterexample))
      text += fmt::format("    {}\n", literal_text(line));
  }
  if (text.empty()) return "";
  return "\n## Failures and errors\n" + text +
         table_section("More failures and errors", {"Status", "Check", "Cause"}, rest);
}

/// Skips and parts left out, grouped by reason: one reason often covers every operator.
std::string not_checked_section(const Report& report) {
  std::map<TableRow, std::string> operators;
  for (const Result& result : report.results) {
    if (result.status == Status::skipped) {
      append_item(operators[{property_label(result), "skipped", cause_of(result)}], result.op);
    }
    for (const std::string& part : result.not_checked) {
      append_item(operators[{property_label(result), "in part", part}], result.op);
    }
  }
  std::vector<TableRow> rows;
  for (const auto& [row, names] : operators) rows.emplace_back(row).push_back(names);
  return table_section("Not checked", {"Property", "Extent", "Reason", "Operators"}, rows);
}

std::string operators_section(const Report& report) {
  struct Line {
    int passed = 0, checks = 0;
    std::uint64_t cases = 0, declined = 0, undecidable = 0, vacuous = 0;
    std::string others;
  };
  std::map<std::string, Line> lines;
  for (const Result& result : report.results) {
    Line& line = lines[result.op];
    ++line.checks;
    line.cases += result.cases;
    line.declined += result.declined;
    line.undecidable += result.undecidable;
    line.vacuous += result.vacuous;
    if (result.status == Status::pass) {
      ++line.passed;
    } else {
      append_item(line.others,
                  fmt::format("{}: {}", property_label(result), status_name(result.status)));
    }
  }
  std::vector<TableRow> rows;
  rows.reserve(lines.size());
  for (const auto& [op, line] : lines) {
    rows.push_back({op, fmt::format("{} of {}", line.passed, line.checks), line.others,
                    std::to_string(line.cases), std::to_string(line.declined),
                    std::to_string(line.undecidable), std::to_string(line.vacuous)});
  }
  return table_section(
      "Operators",
      {"Operator", "Passed", "Not passed", "Cases", "Declined", "Undecidable", "Vacuous"}, rows);
}

std::string probes_section(const Report& report) {
  if (!report.audit) return "";
  std::vector<TableRow> rows;
  for (const Probe& probe : report.audit->probes) {
    rows.push_back(
        {probe.name, std::string(status_name(probe.status)), probe.measured, probe.allowed,
         fmt::format("{}{}", probe.inputs, probe.sampled ? " (sampled)" : ""), probe.note});
  }
  return table_section("What the bounds assume",
                       {"Probe", "Status", "Measured", "Allowed", "Inputs", "Note"}, rows);
}

std::string benchmarks_section(const Report& report) {
  std::vector<TableRow> rows;
  rows.reserve(report.benchmarks.size());
  for (const Benchmark& benchmark : report.benchmarks) {
    rows.push_back({benchmark.op, benchmark.implementation, to_string(benchmark.sizes),
                    fmt::format("{:.2f}", benchmark.microseconds),
                    fmt::format("{:.2f}", benchmark.spread_microseconds)});
  }
  return table_section("Benchmarks",
                       {"Operator", "Implementation", "Sizes", "Median, µs", "Spread, µs"}, rows);
}

std::string mutation_section(const Report& report) {
  if (!report.mutation) return "";
  std::string text;
  for (const auto& [title, rows] : score_tables(*report.mutation))
    text += table_section(title, rows[0], {rows.begin() + 1, rows.end()});
  std::vector<TableRow> rows;
  for (const OperatorMutation& part : report.mutation->operators) {
    for (const Survivor& survivor : part.survivors)
      rows.push_back({part.op, place_of(survivor), survivor.change, survivor.category});
  }
  const std::size_t count = rows.size();
  rows.resize(std::min(count, kListedSurvivors));
  text += table_section("Surviving mutants", {"Operator", "Line", "Change", "Class"}, rows);
  if (count > rows.size()) text += fmt::format("\nreport.html has all {}.\n", count);
  return text;
}

std::string facts_section(const Report& report) {
  std::vector<TableRow> rows;
  for (const auto& [label, value] : facts_of(report)) rows.push_back({std::string(label), value});
  return table_section("Run", {"Fact", "Value"}, rows);
}

}  // namespace

std::string to_markdown(const Report& report) {
  const Headline headline = headline_of(report);
  std::string text =
      fmt::format("# warpcheck: {}\n\n{}.\n", headline.verdict, markdown_text(headline.counts));
  for (const std::string& remark : headline.remarks) {
    text += fmt::format("\n**{}**\n", markdown_text(remark));
  }
  for (const auto section :
       {failures_section, not_checked_section, probes_section, mutation_section, operators_section,
        benchmarks_section, facts_section}) {
    text += section(report);
  }
  return text;
}

}  // namespace warpcheck::report
