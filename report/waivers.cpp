#include "report/waivers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "report/fields.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "support/toml_table.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::report {
namespace {

constexpr int kWaiversVersion = 1;

std::string iso_day(std::time_t time) {
  std::tm day{};
  ::gmtime_r(&time, &day);
  return fmt::format("{:04}-{:02}-{:02}", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday);
}

/// Only a real day, fully spelled, comes back the same.
bool is_iso_day(const std::string& text) {
  std::tm day{};
  return text.size() == 10 && ::strptime(text.c_str(), "%Y-%m-%d", &day) != nullptr &&
         iso_day(::timegm(&day)) == text;
}

Date expiry_of(const TomlTable& table) {
  const std::string text = table.date("expires");
  try {
    return Date(text);
  } catch (const InputError& error) {
    table.reject("expires", error.what());
  }
}

Waiver::Covers covers_of(const TomlTable& table) {
  if (!table.has("covers")) return Waiver::Covers::fail;
  const std::array<std::string, 4> names{"fail", "error", "lost", "slower"};
  const std::string name = table.text("covers");
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) table.reject("covers", "'covers' must be fail, error, lost or slower");
  return static_cast<Waiver::Covers>(found - names.begin());
}

std::optional<Failure::Kind> kind_of(const TomlTable& table) {
  if (!table.has("kind")) return std::nullopt;
  const std::vector<std::string_view> views = names_of(Failure::Kind());
  const std::vector<std::string> names(views.begin(), views.end());
  const auto found = std::ranges::find(names, table.text("kind"));
  if (found == names.end()) table.reject("kind", unknown_name("kind", table.text("kind"), names));
  return static_cast<Failure::Kind>(found - names.begin());
}

bool matches_if_given(const std::string& glob, const std::string& name) {
  return glob.empty() || glob_matches(glob, name);
}

bool happened_at(const std::string& glob, const Failure& failure) {
  const auto is_there = [&](const auto& place) {
    const std::string text = fmt::format("{}:{}", place.file, place.line);
    return !place.file.empty() && (glob_matches(glob, text) || glob_matches("*/" + glob, text));
  };
  return std::ranges::any_of(failure.sites, [&](const Site& site) {
    return is_there(site) || std::ranges::any_of(site.inlined_at, is_there);
  });
}

Waiver waiver_of(const TomlTable& table) {
  table.allow_only({"operator", "property", "architecture", "variant", "sizes", "kind", "line",
                    "covers", "reason", "expires"});
  const auto text_if_any = [&](std::string_view key) {
    return table.has(key) ? table.text(key) : "";
  };
  Waiver waiver{.op = table.text("operator"),
                .property = table.text("property"),
                .architecture = text_if_any("architecture"),
                .variant = text_if_any("variant"),
                .covers = covers_of(table),
                .reason = table.text("reason"),
                .expires = expiry_of(table),
                .origin = table.where(),
                .kind = kind_of(table),
                .line = text_if_any("line")};
  if (table.has("line") && waiver.line.find(':') == std::string::npos)
    table.reject("line", "'line' must be FILE:LINE, such as \"kernel.cu:42\"");
  if ((waiver.kind || table.has("line")) && waiver.covers != Waiver::Covers::fail)
    table.reject("covers", "only a failure has a 'kind' or a 'line'");
  if (table.has("sizes")) {
    const TomlTable sizes = table.table("sizes");
    for (const std::string& name : sizes.keys())
      waiver.sizes.emplace_back(name, sizes.integer(name));
  }
  return waiver;
}

}  // namespace

Date::Date(std::string_view iso) : iso_(iso) {
  if (!is_iso_day(iso_)) {
    throw InputError(
        fmt::format("'{}' is not a date of the form YYYY-MM-DD", printable(iso.substr(0, 40))));
  }
}

Date Date::today() { return Date(iso_day(std::time(nullptr))); }

bool Waiver::matches(Covers problem, const CheckId& check, const NamedSizes& at,
                     const Failure* failure) const {
  const auto is_there = [&](const auto& size) { return std::ranges::count(at, size) > 0; };
  return covers == problem && glob_matches(op, std::get<0>(check)) &&
         glob_matches(property, std::get<1>(check)) &&
         matches_if_given(variant, std::get<2>(check)) && std::ranges::all_of(sizes, is_there) &&
         (!kind || (failure != nullptr && failure->kind == *kind)) &&
         (line.empty() || (failure != nullptr && happened_at(line, *failure)));
}

bool Waiver::is_for(const Environment& run) const {
  return matches_if_given(architecture, run.architecture.empty() ? run.device : run.architecture);
}

std::string Waiver::words() const { return fmt::format("until {}: {}", expires.iso(), reason); }

const Waiver* waiver_for(std::span<const Waiver> waivers, const Result& result,
                         const Environment& run, const Date& today) {
  if (result.status != Status::fail && result.status != Status::error) return nullptr;
  const std::optional<Counterexample>& shown = result.counterexample;
  const auto found = std::ranges::find_if(waivers, [&](const Waiver& waiver) {
    return waiver.expires >= today && waiver.is_for(run) &&
           waiver.matches(
               result.status == Status::fail ? Waiver::Covers::fail : Waiver::Covers::error,
               id_of(result), shown ? shown->sizes : NamedSizes(),
               shown ? &shown->failure : nullptr);
  });
  return found == waivers.end() ? nullptr : &*found;
}

void waive(Result& result, const Waiver& waiver) {
  result.status = Status::waived;
  result.reason += (result.reason.empty() ? "" : "; ") + waiver.words();
}

std::vector<Waiver> parse_waivers(std::string_view toml, const std::string& origin) {
  const TomlTable document = TomlTable::parse(toml, origin, kWaiversVersion);
  document.allow_only({"version", "waiver"});
  std::vector<Waiver> waivers;
  for (const TomlTable& table : document.tables("waiver")) waivers.push_back(waiver_of(table));
  return waivers;
}

std::vector<std::string> expiry_notices(const std::vector<Waiver>& waivers, const Date& today) {
  std::vector<std::string> notices;
  for (const Waiver& waiver : waivers) {
    if (waiver.expires < today)
      notices.push_back(fmt::format("the waiver at {} ended on {}", printable(waiver.origin),
                                    waiver.expires.iso()));
  }
  return notices;
}

std::vector<Waiver> read_waivers(const std::filesystem::path& path) {
  return parse_waivers(read_file(path, kMaxTomlBytes), path.string());
}

}  // namespace warpcheck::report
