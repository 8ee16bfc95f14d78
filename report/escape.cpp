#include "report/escape.hpp"

#include <fmt/core.h>

#include <bit>
#include <cctype>

#include "support/text.hpp"

namespace warpcheck::report {
namespace {

/// The bytes of the first character, or 0 if it is not UTF-8 or is one that XML forbids.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7f >> length);
  for (const unsigned char next : text.substr(1, length - 1)) {
    if (next >> 6 != 2) return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr char32_t kSmallest[] = {0, 0, 0xa0, 0x800, 0x10000};  // Below 0xa0 are controls.
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  const bool is_text = code >= kSmallest[length] && code <= 0x10ffff && !is_surrogate &&
                       code != 0xfffe && code != 0xffff;
  return is_text ? length : 0;
}

}  // namespace

std::string literal_text(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    if (length == 0) valid += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    valid += text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return printable(valid);
}

std::string xml_text(std::string_view text) {
  constexpr std::string_view kMarkup = "&<>\"'";
  constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
  std::string escaped;
  for (const char letter : literal_text(text)) {
    const std::size_t found = kMarkup.find(letter);
    escaped += found == std::string_view::npos ? std::string_view(&letter, 1) : kEntities[found];
  }
  return escaped;
}

std::string markdown_text(std::string_view text) {
  const std::string line = literal_text(text);
  const auto is_word = [&](std::size_t at) {
    return at < line.size() && std::isalnum(static_cast<unsigned char>(line[at])) != 0;
  };
  std::string escaped;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (letter == '<' || letter == '>' || letter == '&') {
      escaped += xml_text({&letter, 1});  // Not every renderer honours a backslash before HTML.
      continue;
    }
    const bool is_markup = std::string_view("\\`*[]|~#$@!").find(letter) != std::string_view::npos;
    const bool starts_emphasis = letter == '_' && !(is_word(at - 1) && is_word(at + 1));
    const bool starts_link = letter == ':' && line.compare(at, 3, "://") == 0;
    if (is_markup || starts_emphasis || starts_link) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

}  // namespace warpcheck::report
