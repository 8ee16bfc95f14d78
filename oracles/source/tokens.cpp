#include "oracles/source/tokens.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <utility>

#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::source {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// The text without a byte order mark, and with CRLF and CR as LF.
std::string with_plain_newlines(std::string_view source) {
  source = without_byte_order_mark(source);
  std::string text;
  for (std::size_t at = 0; at < source.size(); ++at) {
    if (source.substr(at, 2) != "\r\n") text += source[at] == '\r' ? '\n' : source[at];
  }
  return text;
}

/// The value of the text between a string literal's quotes.
std::string unescaped(std::string_view body) {
  std::string value;
  while (!body.empty()) {
    if (body.front() != '\\' || body.size() == 1) {
      value += body.front();
      body.remove_prefix(1);
      continue;
    }
    const bool is_hex = body[1] == 'x';
    const std::string_view digits = is_hex ? body.substr(2) : body.substr(1, 3);
    unsigned code = 0;
    const char* end = std::from_chars(digits.begin(), digits.end(), code, is_hex ? 16 : 8).ptr;
    if (end == digits.begin()) {
      const std::size_t named = std::string_view("abfnrtv").find(body[1]);
      value += named == kNowhere ? body[1] : "\a\b\f\n\r\t\v"[named];
      body.remove_prefix(2);
    } else {
      value += static_cast<char>(code);
      body.remove_prefix(end - body.begin());
    }
  }
  return value;
}

class Lexer {
 public:
  Lexer(std::string_view source, std::string origin)
      : source_(with_plain_newlines(source)), origin_(std::move(origin)) {
    for (std::size_t at = 0; at < source_.size(); ++at) {
      if (source_[at] == '\n') line_starts_.push_back(at + 1);
    }
    join_continued_lines();
  }

  std::vector<Token> run() && {
    if (const std::size_t nul = text_.find('\0'); nul != kNowhere) {
      reject(nul, "not UTF-8 text: it holds a NUL byte");
    }
    while (skip_space_and_comments()) read_token();
    return std::move(tokens_);
  }

 private:
  /// Compilers allow blanks between the backslash and the end of the line.
  void join_continued_lines() {
    for (std::size_t at = 0; at < source_.size(); ++at) {
      if (source_[at] == '\\') {
        const std::size_t next = source_.find_first_not_of(" \t", at + 1);
        if (next != kNowhere && source_[next] == '\n') {
          at = next;
          continue;
        }
      }
      text_ += source_[at];
      source_offsets_.push_back(at);
    }
  }

  char peek(std::size_t at) const { return at < text_.size() ? text_[at] : '\0'; }

  Token token_at(std::size_t at) const {
    const auto line = std::ranges::upper_bound(line_starts_, source_offsets_[at]);
    return {.line = static_cast<int>(line - line_starts_.begin()),
            .column = static_cast<int>(source_offsets_[at] - *(line - 1) + 1)};
  }

  [[noreturn]] void reject(std::size_t at, std::string_view cause) const {
    const Token place = token_at(at);
    throw InputError(
        fmt::format("{}:{}:{}: {}", printable(origin_), place.line, place.column, cause));
  }

  bool skip_space_and_comments() {
    while (at_ < text_.size()) {
      if (text_.compare(at_, 2, "//") == 0) {
        at_ = text_.find('\n', at_);
      } else if (text_.compare(at_, 2, "/*") == 0) {
        const std::size_t end = text_.find("*/", at_ + 2);
        if (end == kNowhere) reject(at_, "this comment has no end");
        at_ = end + 2;
      } else if (std::isspace(static_cast<unsigned char>(text_[at_])) != 0) {
        at_line_start_ |= text_[at_++] == '\n';
      } else {
        return true;
      }
    }
    return false;
  }

  void emit(Token::Kind kind, std::string text, std::size_t end) {
    Token& token = tokens_.emplace_back(token_at(at_));
    token.kind = kind;
    token.text = std::move(text);
    token.starts_line = std::exchange(at_line_start_, false);
    at_ = end;
  }

  void emit_spelling(Token::Kind kind, std::size_t end) {
    emit(kind, text_.substr(at_, end - at_), end);
  }

  void read_token() {
    const char first = text_[at_];
    if (read_header_name()) return;
    if (is_digit(first) || (first == '.' && is_digit(peek(at_ + 1)))) {
      read_number();
    } else if (is_identifier_letter(first)) {
      read_word();
    } else if ((first != '"' && first != '\'') || !read_quoted(at_)) {
      emit_spelling(Token::Kind::other, at_ + 1);
    }
  }

  bool read_header_name() {
    const char open = text_[at_];
    if ((open != '"' && open != '<') || at_line_start_ || tokens_.size() < 2 ||
        !is_directive(tokens_, tokens_.size() - 2, "include")) {
      return false;
    }
    const std::size_t close = text_.find_first_of(open == '"' ? "\"\n" : ">\n", at_ + 1);
    if (close == kNowhere || text_[close] == '\n') return false;
    emit(open == '"' ? Token::Kind::quoted_header : Token::Kind::angled_header,
         text_.substr(at_ + 1, close - at_ - 1), close + 1);
    return true;
  }

  /// The apostrophe in 1'000 opens no character literal.
  void read_number() {
    std::size_t end = at_ + 1;
    for (;; ++end) {
      const char letter = peek(end);
      const bool is_separator = letter == '\'' && is_identifier_letter(peek(end + 1));
      const bool is_exponent_sign = (letter == '+' || letter == '-') &&
                                    std::string_view("eEpP").find(text_[end - 1]) != kNowhere;
      if (!is_identifier_letter(letter) && letter != '.' && !is_separator && !is_exponent_sign)
        break;
    }
    emit_spelling(Token::Kind::other, end);
  }

  void read_word() {
    std::size_t end = at_;
    while (is_identifier_letter(peek(end))) ++end;
    std::string_view prefix = std::string_view(text_).substr(at_, end - at_);
    const bool is_raw = prefix.ends_with('R') && peek(end) == '"';
    if (is_raw) prefix.remove_suffix(1);
    if (prefix.empty() || prefix == "L" || prefix == "u" || prefix == "U" || prefix == "u8") {
      if (is_raw) return read_raw_string(end);
      if ((peek(end) == '"' || peek(end) == '\'') && read_quoted(end)) return;
    }
    emit_spelling(Token::Kind::identifier, end);
  }

  /// False if the quote is not closed on its line, as in `#error don't`: then it hides nothing.
  bool read_quoted(std::size_t open) {
    const char quote = text_[open];
    std::size_t& unclosed_until = unclosed_until_[quote == '"' ? 0 : 1];
    if (open < unclosed_until) return false;
    std::size_t close = open + 1;
    for (; peek(close) != quote; ++close) {
      if (peek(close) == '\\') ++close;
      if (peek(close) == '\n' || peek(close) == '\0') {
        unclosed_until = close;
        return false;
      }
    }
    if (quote == '"') {
      emit(Token::Kind::string, unescaped(text_.substr(open + 1, close - open - 1)), close + 1);
    } else {
      emit_spelling(Token::Kind::other, close + 1);
    }
    return true;
  }

  /// Lines are not joined inside a raw string, so its end is sought in the source as written.
  void read_raw_string(std::size_t quote) {
    constexpr std::size_t kMaxDelimiter = 16;
    const std::size_t start = source_offsets_[quote] + 1;
    const std::size_t length = source_.substr(start, kMaxDelimiter + 1).find('(');
    if (length == kNowhere) reject(at_, "this raw string has no opening parenthesis");
    const std::string terminator = ')' + source_.substr(start, length) + '"';
    const std::size_t body = start + length + 1;
    const std::size_t end = source_.find(terminator, body);
    if (end == kNowhere) reject(at_, "this raw string has no end");
    const auto next = std::ranges::lower_bound(source_offsets_, end + terminator.size());
    emit(Token::Kind::string, source_.substr(body, end - body), next - source_offsets_.begin());
  }

  std::string source_, origin_;
  std::string text_;                           ///< The source with continued lines joined.
  std::vector<std::uint32_t> source_offsets_;  ///< Where each byte of `text_` was.
  std::vector<std::uint32_t> line_starts_{0};
  std::size_t unclosed_until_[2] = {};  ///< Keeps a line of stray quotes from being rescanned.
  std::size_t at_ = 0;
  bool at_line_start_ = true;
  std::vector<Token> tokens_;
};

}  // namespace

bool is_identifier_letter(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return std::isalnum(byte) != 0 || letter == '_' || letter == '$' || byte >= 0x80;
}

std::vector<Token> tokenize(std::string_view source, const std::string& origin) {
  return Lexer(source, origin).run();
}

bool is_directive(const std::vector<Token>& tokens, std::size_t at, std::string_view name) {
  return at + 1 < tokens.size() && tokens[at].starts_line && tokens[at].is("#") &&
         !tokens[at + 1].starts_line && tokens[at + 1].is(name);
}

}  // namespace warpcheck::source
