#include "report/waivers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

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

Waiver waiver_of(const TomlTable& table) {
  table.allow_only(
      {"operator", "property", "architecture", "variant", "sizes", "covers", "reason", "expires"});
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
                .origin = table.where()};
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

std::vector<Waiver> parse_waivers(std::string_view toml, const std::string& origin) {
  const TomlTable document = TomlTable::parse(toml, origin, kWaiversVersion);
  document.allow_only({"version", "waiver"});
  std::vector<Waiver> waivers;
  for (const TomlTable& table : document.tables("waiver")) waivers.push_back(waiver_of(table));
  return waivers;
}

std::vector<Waiver> read_waivers(const std::filesystem::path& path) {
  return parse_waivers(read_file(path, kMaxTomlBytes), path.string());
}

}  // namespace warpcheck::report
