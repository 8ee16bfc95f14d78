#include "emulator/ptx/lexer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "emulator/machine.hpp"
#include "support/text.hpp"

namespace warpcheck::emu::ptx {
namespace {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' || c == '$';
}

}  // namespace

void refuse(u32 line, std::string_view why) {
  constexpr std::size_t kLongestMessage = 400;
  throw Unsupported(
      fmt::format("PTX line {}: {}", line, printable(why.substr(0, kLongestMessage))));
}

Token Lexer::take() {
  if (at(Token::Kind::end)) refuse(line_, "the text ends too soon");
  const Token token = next_;
  advance();
  return token;
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) unexpected(fmt::format("'{}'", text));
}

std::string_view Lexer::expect(Token::Kind kind, std::string_view what) {
  if (!at(kind)) unexpected(what);
  return take().text;
}

void Lexer::skip_line() {
  for (const u32 line = next_.line; next_.line == line && !at(Token::Kind::end);) advance();
}

void Lexer::unexpected(std::string_view wanted) const {
  if (at(Token::Kind::end)) refuse(line_, fmt::format("expected {}, but the text ends", wanted));
  refuse(next_.line, fmt::format("expected {}, not '{}'", wanted, next_.text));
}

void Lexer::skip_blanks() {
  while (!rest_.empty()) {
    std::size_t length = 1;
    if (rest_[0] == '\n') {
      ++line_;
    } else if (rest_.starts_with("//")) {
      length = std::min(rest_.find('\n'), rest_.size());
    } else if (rest_.starts_with("/*")) {
      length = rest_.find("*/", 2);
      if (length == std::string_view::npos) refuse(line_, "a comment is never closed");
      line_ += std::ranges::count(rest_.substr(0, length), '\n');
      length += 2;
    } else if (rest_[0] != ' ' && rest_[0] != '\t' && rest_[0] != '\r') {
      return;
    }
    rest_.remove_prefix(length);
  }
}

std::size_t Lexer::word_length(bool with_dots) const {
  std::size_t length = 1;
  while (length < rest_.size()) {
    if (is_word_character(rest_[length]) || (with_dots && rest_[length] == '.')) {
      ++length;
    } else if (rest_.substr(length).starts_with("::")) {
      length += 2;
    } else {
      break;
    }
  }
  return length;
}

std::size_t Lexer::number_length() const {
  std::size_t length = word_length(true);
  const bool decimal = rest_.find_first_not_of("0123456789.") == length - 1;
  const bool signed_exponent = decimal && (rest_[length - 1] | ' ') == 'e' &&
                               length < rest_.size() &&
                               (rest_[length] == '-' || rest_[length] == '+');
  if (signed_exponent) {
    for (++length; length < rest_.size() && is_digit(rest_[length]);) ++length;
  }
  return length;
}

std::size_t Lexer::string_length() const {
  for (std::size_t i = 1; i < rest_.size() && rest_[i] != '\n'; ++i) {
    if (rest_[i] == '"') return i + 1;
    if (rest_[i] == '\\') ++i;
  }
  refuse(line_, "a string is never closed");
}

void Lexer::advance() {
  skip_blanks();
  const auto cut = [this](Token::Kind kind, std::size_t length) {
    next_ = {kind, rest_.substr(0, length), line_};
    rest_.remove_prefix(length);
  };
  if (rest_.empty()) {
    cut(Token::Kind::end, 0);
  } else if (is_digit(rest_[0])) {
    cut(Token::Kind::number, number_length());
  } else if (is_word_character(rest_[0]) || rest_[0] == '%') {
    cut(Token::Kind::name, word_length(true));
  } else if (rest_[0] == '.') {
    cut(Token::Kind::directive, word_length(false));
  } else if (rest_[0] == '"') {
    cut(Token::Kind::string, string_length());
  } else {
    cut(Token::Kind::punctuation, 1);
  }
}

}  // namespace warpcheck::emu::ptx
