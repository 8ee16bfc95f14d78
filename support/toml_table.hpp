#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warpcheck {

inline constexpr std::size_t kMaxTomlBytes = std::size_t{1} << 20;

/// A table of a file that people write by hand, read strictly. Every mistake is an InputError of
/// one line: "FILE:LINE: cause".
class TomlTable {
 public:
  /// Parses a document whose `version`, 1 if missing, is at most `newest_version`.
  static TomlTable parse(std::string_view text, const std::string& origin, int newest_version);

  /// Rejects any other key, so that a misspelling cannot pass for a default.
  void allow_only(const std::vector<std::string>& known) const;

  std::vector<std::string> keys() const;
  bool has(std::string_view key) const;
  bool has_table(std::string_view key) const;

  // These reject a missing key.
  std::string text(std::string_view key) const;  ///< Not blank.
  std::int64_t integer(std::string_view key) const;
  std::string date(std::string_view key) const;  ///< A TOML date as YYYY-MM-DD, or a string as is.
  TomlTable table(std::string_view key) const;

  // For these a missing key is an empty list.
  std::vector<std::string> texts(std::string_view key) const;  ///< A lone string is a list of one.
  std::vector<TomlTable> tables(std::string_view key) const;

  /// "FILE:LINE" of the key, or of the table if it has no such key.
  std::string where(std::string_view key = {}) const;
  [[noreturn]] void reject(std::string_view key, std::string_view cause) const;

 private:
  struct State;
  explicit TomlTable(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  void expect(std::string_view key, bool holds, std::string_view kind) const;

  std::shared_ptr<const State> state_;
};

}  // namespace warpcheck
