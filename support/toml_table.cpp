#include "support/toml_table.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>

#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck {
namespace {

constexpr int kMaxDotsInLine = 128;

[[noreturn]] void reject_line(const std::string& origin, std::size_t line, std::string_view cause) {
  throw InputError(printable(fmt::format("{}:{}: {}", origin, line, cause.substr(0, 300))));
}

/// toml++ bounds the nesting of values but not of dotted keys, which it walks recursively.
void check_toml_limits(std::string_view text, const std::string& origin) {
  if (text.size() > kMaxTomlBytes) {
    reject_line(origin, 1, fmt::format("over the limit of {} bytes", kMaxTomlBytes));
  }
  std::size_t line = 1;
  int dots = 0;
  for (const char letter : text) {
    if (letter == '\0') reject_line(origin, line, "not UTF-8 text: it holds a NUL byte");
    if (letter == '.' && ++dots > kMaxDotsInLine) {
      reject_line(origin, line, fmt::format("over the limit of {} dots in a line", kMaxDotsInLine));
    }
    if (letter == '\n') {
      ++line;
      dots = 0;
    }
  }
}

bool is_filled_text(const toml::node* node) {
  return node != nullptr && node->is_string() &&
         node->as_string()->get().find_first_not_of(" \t\r\n") != std::string::npos;
}

}  // namespace

struct TomlTable::State {
  std::shared_ptr<const toml::table> document;
  const toml::table* table;
  std::string origin;

  TomlTable child(const toml::table* inner) const {
    return TomlTable(std::make_shared<State>(State{document, inner, origin}));
  }
};

TomlTable TomlTable::parse(std::string_view text, const std::string& origin, int newest_version) {
  check_toml_limits(text, origin);
  std::shared_ptr<const toml::table> document;
  try {
    document = std::make_shared<toml::table>(toml::parse(text));
  } catch (const toml::parse_error& error) {
    reject_line(origin, error.source().begin.line,
                fmt::format("not valid TOML: {}", error.description()));
  }
  TomlTable root(std::make_shared<State>(State{document, document.get(), origin}));
  const std::int64_t version = root.has("version") ? root.integer("version") : 1;
  root.expect("version", version >= 1, "1 or more");
  if (version > newest_version) {
    root.reject("version", fmt::format("version {} is newer than this warpcheck reads ({})",
                                       version, newest_version));
  }
  return root;
}

void TomlTable::allow_only(const std::vector<std::string>& known) const {
  for (const std::string& key : keys()) {
    if (std::ranges::count(known, key) == 0) reject(key, unknown_name("key", key, known));
  }
}

std::vector<std::string> TomlTable::keys() const {
  std::vector<std::string> names;
  for (const auto& entry : *state_->table) names.emplace_back(entry.first.str());
  return names;
}

bool TomlTable::has(std::string_view key) const { return state_->table->contains(key); }

bool TomlTable::has_table(std::string_view key) const { return (*state_->table)[key].is_table(); }

std::string TomlTable::text(std::string_view key) const {
  const toml::node* node = state_->table->get(key);
  expect(key, is_filled_text(node), "a string that is not blank");
  return node->as_string()->get();
}

std::int64_t TomlTable::integer(std::string_view key) const {
  const auto node = (*state_->table)[key];
  expect(key, node.is_integer(), "an integer");
  return node.as_integer()->get();
}

std::string TomlTable::date(std::string_view key) const {
  const auto node = (*state_->table)[key];
  if (node.is_string()) return node.as_string()->get();
  expect(key, node.is_date(), "a date such as 2030-01-31");
  const toml::date day = node.as_date()->get();
  return fmt::format("{:04}-{:02}-{:02}", day.year, day.month, day.day);
}

TomlTable TomlTable::table(std::string_view key) const {
  expect(key, has_table(key), "a table");
  return state_->child((*state_->table)[key].as_table());
}

std::vector<std::string> TomlTable::texts(std::string_view key) const {
  const auto node = (*state_->table)[key];
  if (!node) return {};
  if (node.is_string()) return {text(key)};
  expect(key, node.is_array(), "a list of strings");
  std::vector<std::string> list;
  for (const toml::node& entry : *node.as_array()) {
    expect(key, is_filled_text(&entry), "a list of strings that are not blank");
    list.push_back(entry.as_string()->get());
  }
  return list;
}

std::vector<TomlTable> TomlTable::tables(std::string_view key) const {
  const auto node = (*state_->table)[key];
  if (!node) return {};
  const std::string kind = fmt::format("a list of tables, each headed [[{}]]", key);
  expect(key, node.is_array(), kind);
  std::vector<TomlTable> list;
  for (const toml::node& entry : *node.as_array()) {
    expect(key, entry.is_table(), kind);
    list.push_back(state_->child(entry.as_table()));
  }
  return list;
}

std::string TomlTable::where(std::string_view key) const {
  const toml::node* node = state_->table->get(key);
  return fmt::format("{}:{}", state_->origin,
                     (node != nullptr ? node : state_->table)->source().begin.line);
}

void TomlTable::reject(std::string_view key, std::string_view cause) const {
  throw InputError(printable(fmt::format("{}: {}", where(key), cause.substr(0, 300))));
}

void TomlTable::expect(std::string_view key, bool holds, std::string_view kind) const {
  if (holds) return;
  reject(key, has(key) ? fmt::format("'{}' must be {}", key, kind)
                       : fmt::format("'{}' is missing: it must be {}", key, kind));
}

}  // namespace warpcheck
