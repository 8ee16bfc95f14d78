#include <fmt/core.h>

#include <map>

#include "report/escape.hpp"
#include "report/json.hpp"
#include "report/summary.hpp"
#include "report/write.hpp"

namespace warpcheck::report {
namespace {

// The build wraps each file of page/ in a raw string literal.
constexpr std::string_view kPageTemplate =
#include "page/page.html.inc"
    ;
constexpr std::string_view kPageStyle =
#include "page/page.css.inc"
    ;
constexpr std::string_view kPageScript =
#include "page/charts.js.inc"
#include "page/detail.js.inc"
#include "page/elements.js.inc"
#include "page/mutation.js.inc"
#include "page/page.js.inc"
    ;

/// JSON has '<' only inside strings, where the escape keeps it from ending the script element.
std::string embeddable_json(const Report& report) {
  std::string text;
  for (const char letter : to_json(report)) {
    text += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  }
  return text;
}

std::string remarks_html(const Headline& headline) {
  std::string html;
  for (const std::string& remark : headline.remarks) {
    html += fmt::format("<li>{}</li>", xml_text(remark));
  }
  return html;
}

std::string facts_html(const Report& report) {
  std::string html;
  for (const auto& [label, value] : facts_of(report)) {
    html += fmt::format("<dt>{}</dt><dd>{}</dd>\n", label, xml_text(value));
  }
  return html;
}

std::string subject_html(const Environment& run) {
  const std::string library = run.library.substr(run.library.rfind('/') + 1);
  return xml_text(fmt::format("{}{}{}{}seed {}", library, library.empty() ? "" : ", ", run.profile,
                              run.profile.empty() ? "" : " profile, ", run.seed));
}

std::string_view tone_of(const Report& report) {
  const int status = exit_status(report);
  if (status != 0) return status == 1 ? "fail" : "error";
  return is_partial_shard(report) ? "skipped" : "pass";
}

/// Replaces each {{name}} in one pass, so that nothing inside a value is ever taken for a slot.
std::string fill_slots(std::string_view page,
                       const std::map<std::string_view, std::string>& slots) {
  std::string html;
  for (std::size_t open = 0; (open = page.find("{{")) != std::string_view::npos;) {
    const std::size_t close = page.find("}}", open);
    html += page.substr(0, open);
    html += slots.at(page.substr(open + 2, close - open - 2));
    page.remove_prefix(close + 2);
  }
  return html += page;
}

}  // namespace

std::string to_html(const Report& report) {
  const Headline headline = headline_of(report);
  return fill_slots(kPageTemplate, {{"style", std::string(kPageStyle)},
                                    {"script", std::string(kPageScript)},
                                    {"tone", std::string(tone_of(report))},
                                    {"verdict", std::string(headline.verdict)},
                                    {"subject", subject_html(report.environment)},
                                    {"counts", xml_text(headline.counts)},
                                    {"remarks", remarks_html(headline)},
                                    {"facts", facts_html(report)},
                                    {"data", embeddable_json(report)}});
}

}  // namespace warpcheck::report
