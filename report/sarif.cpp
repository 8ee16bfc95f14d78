// SARIF 2.1.0, which code-scanning services show beside the source.

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>

#include "report/failure_text.hpp"
#include "report/fields.hpp"
#include "report/summary.hpp"
#include "report/write.hpp"

namespace warpcheck::report {
namespace {

using Json = nlohmann::ordered_json;

/// Relative if the file lies under the working folder, since services look it up in a checkout.
std::string uri_of(const std::filesystem::path& file) {
  std::error_code none;
  const std::filesystem::path inside = file.lexically_relative(std::filesystem::current_path(none));
  const std::filesystem::path& path = inside.empty() || *inside.begin() == ".." ? file : inside;
  std::string uri = path.is_absolute() ? "file://" : "";
  for (const unsigned char c : path.lexically_normal().string()) {
    const bool is_plain = std::isalnum(c) != 0 || std::string_view("/-._~").find(c) != uri.npos;
    uri += is_plain ? std::string(1, c) : fmt::format("%{:02X}", c);
  }
  return uri;
}

/// Brackets would make a link, and braces a placeholder.
Json message_of(const std::string& text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '[' || c == ']' || c == '\\') escaped += '\\';
    if (c == '{' || c == '}') escaped += c;
    escaped += c;
  }
  return {{"text", escaped}};
}

Json location_of(const Site& site) {
  Json location{{"logicalLocations", {{{"name", site.kernel}, {"kind", "function"}}}}};
  if (!site.action.empty()) location["message"] = message_of(site.action);
  if (site.file.empty() || site.line < 1) return location;
  location["physicalLocation"] = {{"artifactLocation", {{"uri", uri_of(site.file)}}},
                                  {"region", {{"startLine", site.line}}}};
  return location;
}

Json finding_of(const Result& result, const std::string& rule) {
  std::string text = fmt::format("{}: {}", result.op, cause_of(result));
  for (const std::string& line : details_of(*result.counterexample)) text += '\n' + line;
  Json finding{{"ruleId", rule},
               {"level", result.status == Status::error ? "warning" : "error"},
               {"message", message_of(text)}};
  const std::vector<Site>& sites = result.counterexample->failure.sites;
  for (std::size_t k = 0; k < sites.size(); ++k) {
    Json location = location_of(sites[k]);
    location["id"] = k;
    finding[k + 1 == sites.size() ? "locations" : "relatedLocations"].push_back(location);
  }
  if (result.status == Status::waived)
    finding["suppressions"].push_back({{"kind", "external"}, {"justification", result.reason}});
  return finding;
}

}  // namespace

std::string to_sarif(const Report& report) {
  Json findings = Json::array(), notices = Json::array(), rules = Json::array(),
       gaps = Json::array();
  std::set<std::string> kinds;
  const auto note_gap = [&](const std::string& gap) {
    gaps.push_back({{"level", "note"}, {"message", message_of("not checked: " + gap)}});
  };
  for (const std::string& gap : report.environment.left_out) note_gap(gap);
  for (const Result& result : report.results) {
    if (result.status == Status::error)
      notices.push_back({{"level", "error"}, {"message", message_of(cause_of(result))}});
    for (const std::string& gap : result.not_checked)
      note_gap(fmt::format("{} {}: {}", result.op, result.property, gap));
    if (!result.counterexample) continue;
    const std::string rule(name_in_reports(result.counterexample->failure.kind));
    if (kinds.insert(rule).second) rules.push_back({{"id", rule}});
    findings.push_back(finding_of(result, rule));
  }
  const Json invocation{
      {"commandLine", report.environment.command},
      {"executionSuccessful", report.complete && notices.empty() && !is_empty_run(report)},
      {"toolExecutionNotifications", notices},
      {"toolConfigurationNotifications", gaps}};
  const Json driver{
      {"name", "warpcheck"}, {"version", report.environment.version}, {"rules", rules}};
  const Json run{{"tool", {{"driver", driver}}},
                 {"invocations", Json::array({invocation})},
                 {"results", findings}};
  return Json{{"version", "2.1.0"}, {"runs", Json::array({run})}}.dump(
             2, ' ', false, Json::error_handler_t::replace) +
         '\n';
}

}  // namespace warpcheck::report
