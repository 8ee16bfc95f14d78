#pragma once

#include <string_view>

#include "emulator/bits.hpp"

namespace warpcheck::emu::ptx {

/// Throws Unsupported with "PTX line N: ...".
[[noreturn]] void refuse(u32 line, std::string_view why);

struct Token {
  enum class Kind { end, name, directive, number, string, punctuation };
  Kind kind = Kind::end;
  std::string_view text;  ///< A name keeps its dots: "ld.global.f32", "%tid.x".
  u32 line = 0;
};

/// Reads tokens with one of look-ahead. A copy resumes from the same place.
class Lexer {
 public:
  Lexer() = default;
  explicit Lexer(std::string_view text) : rest_(text) { advance(); }

  const Token& peek() const { return next_; }
  bool at(Token::Kind kind) const { return next_.kind == kind; }
  bool at(std::string_view text) const { return next_.text == text; }
  /// Refuses the end of the text.
  Token take();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view expect(Token::Kind kind, std::string_view what);
  void skip_line();
  [[noreturn]] void unexpected(std::string_view wanted) const;

 private:
  void advance();
  void skip_blanks();
  std::size_t word_length(bool with_dots) const;
  std::size_t number_length() const;
  std::size_t string_length() const;

  std::string_view rest_;
  Token next_;
  u32 line_ = 1;
};

}  // namespace warpcheck::emu::ptx
