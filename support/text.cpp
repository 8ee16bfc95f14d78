#include "support/text.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <numeric>

namespace warpcheck {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::int64_t> index_at(std::span<const std::int64_t> shape, std::int64_t position) {
  std::vector<std::int64_t> index(std::max<std::size_t>(shape.size(), 1));
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    const std::int64_t extent = std::max<std::int64_t>(shape[axis], 1);
    index[axis] = position % extent;
    position /= extent;
  }
  index[0] = position;
  return index;
}

std::string element_name(std::string_view tensor, std::span<const std::int64_t> shape,
                         std::int64_t position) {
  return fmt::format("{}[{}]", tensor, fmt::join(index_at(shape, position), ","));
}

std::string count_of(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

std::string shell_quoted(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-+=:,./@%").find(letter) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + "'";
}

std::string printable(std::string_view text) {
  std::string line;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto letter = static_cast<unsigned char>(text[at]);
    const std::string_view three = text.substr(at, 3);
    // U+202A to U+202E and U+2066 to U+2069 reorder the text that follows them.
    if (three.size() == 3 && ((three >= "\xe2\x80\xaa" && three <= "\xe2\x80\xae") ||
                              (three >= "\xe2\x81\xa6" && three <= "\xe2\x81\xa9"))) {
      line += fmt::format("\\u{:04x}", 0x2000 | (three[1] & 0x3f) << 6 | (three[2] & 0x3f));
      at += 2;
    } else if (letter < 0x20 || letter == 0x7f) {
      line += fmt::format("\\x{:02x}", letter);
    } else {
      line += static_cast<char>(letter);
    }
  }
  return line;
}

bool glob_matches(const std::string& pattern, const std::string& name) {
  return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

std::string unknown_name(std::string_view kind, std::string_view name,
                         std::span<const std::string> known) {
  name = name.substr(0, 200);
  const std::string message = fmt::format("unknown {} '{}'", kind, printable(name));
  const auto nearest = std::ranges::min_element(
      known, {}, [&](const std::string& candidate) { return edit_distance(name, candidate); });
  return nearest == known.end() ? message
                                : fmt::format("{}; did you mean '{}'?", message, *nearest);
}

}  // namespace warpcheck
