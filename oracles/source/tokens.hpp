#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace warpcheck::source {

struct Token {
  enum class Kind {
    identifier,
    string,         ///< `text` is its value, with escapes decoded.
    quoted_header,  ///< `text` is the name in #include "name".
    angled_header,  ///< `text` is the name in #include <name>.
    other,          ///< A number, a character literal, or one punctuation mark.
  };
  Kind kind = Kind::other;
  std::string text;
  int line = 1, column = 1;
  bool starts_line = false;  ///< First on its line, once continued lines are joined.

  bool is(std::string_view spelling) const {
    return (kind == Kind::identifier || kind == Kind::other) && text == spelling;
  }
};

bool is_identifier_letter(char letter);

/// Splits C++ or CUDA as the preprocessor would, but expands nothing. Throws InputError, naming
/// `origin`, on text that would hide the rest of the file, such as a comment with no end.
std::vector<Token> tokenize(std::string_view source, const std::string& origin);

/// Whether a directive such as `#define` starts at `tokens[at]`.
bool is_directive(const std::vector<Token>& tokens, std::size_t at, std::string_view name);

}  // namespace warpcheck::source
