#include "campaigns/audit/sanitizer_log.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "support/text.hpp"

namespace warpcheck::audit {
namespace {

constexpr std::string_view kLogPrefix = "========= ";
constexpr std::size_t kKeptDetails = 4;

/// A headline for each message, with the indented lines below it.
std::vector<Failure> messages_in(std::string_view printed) {
  std::vector<Failure> messages;
  while (!printed.empty()) {
    std::string_view line = printed.substr(0, printed.find('\n'));
    printed.remove_prefix(std::min(line.size() + 1, printed.size()));
    const std::size_t prefix = line.find(kLogPrefix);
    if (prefix == std::string_view::npos) continue;
    line.remove_prefix(prefix + kLogPrefix.size());
    const std::size_t indent = line.find_first_not_of(" =");
    if (indent == std::string_view::npos) continue;
    if (indent == 0)
      messages.push_back({printable(line)});
    else if (!messages.empty() && messages.back().notes.size() < kKeptDetails)
      messages.back().notes.push_back({"said", printable(line.substr(indent))});
  }
  return messages;
}

/// Every tool says where in a kernel an error lies.
bool names_a_place(const Failure& message) {
  return message.summary.find("Race reported") != std::string::npos ||
         std::ranges::any_of(message.notes,
                             [](const Note& note) { return note.text.starts_with("at "); });
}

bool is_routine(std::string_view headline) {
  constexpr std::array kRoutine{"COMPUTE-SANITIZER", "ERROR SUMMARY: 0 errors",
                                "RACECHECK SUMMARY: 0 hazards"};
  return std::ranges::any_of(kRoutine,
                             [&](const char* start) { return headline.starts_with(start); });
}

}  // namespace

SanitizerLog read_sanitizer_log(std::string_view printed) {
  SanitizerLog log;
  for (Failure& message : messages_in(printed)) {
    if (names_a_place(message)) {
      if (!log.finding) log.finding = std::move(message);
    } else if (log.complaint.empty() && !is_routine(message.summary)) {
      log.complaint = message.summary;
      log.is_unsupported = log.complaint.find("not supported") != std::string::npos;
    }
  }
  return log;
}

}  // namespace warpcheck::audit
