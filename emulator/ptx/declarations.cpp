#include "emulator/ptx/declarations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace warpcheck::emu::ptx {
namespace {

constexpr u64 kMaxVariableBytes = u64{1} << 30;
constexpr u32 kMaxExpressionDepth = 32;

Term parse_literal(const Token& token) {
  std::string_view text = token.text;
  const auto whole = [&](auto value, auto... base) {
    const auto [stop, error] = std::from_chars(text.begin(), text.end(), value, base...);
    if (error != std::errc{} || stop != text.end()) {
      refuse(token.line, fmt::format("'{}' is not a number", token.text));
    }
    return value;
  };
  const char prefix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | ' ') : '\0';
  if (prefix == 'f' || prefix == 'd') {
    text.remove_prefix(2);
    return {.kind = prefix == 'f' ? Term::Kind::f32 : Term::Kind::f64, .value = whole(u64{}, 16)};
  }
  if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    return {.kind = Term::Kind::f64, .value = to_bits(whole(double{}))};
  }
  if (text.ends_with('U')) text.remove_suffix(1);
  if (prefix == 'x' || prefix == 'b') {
    text.remove_prefix(2);
    return {.value = whole(u64{}, prefix == 'x' ? 16 : 2)};
  }
  return {.value = whole(u64{}, text.starts_with('0') ? 8 : 10)};
}

Term parse_sum(Lexer& lexer, u32 depth);

Term parse_factor(Lexer& lexer, u32 depth) {
  if (depth > kMaxExpressionDepth) refuse(lexer.peek().line, "an expression is nested too deeply");
  if (lexer.accept("WARP_SZ")) return {.value = kLanes};
  if (lexer.at(Token::Kind::name)) return {.kind = Term::Kind::name, .name = lexer.take().text};
  if (lexer.at(Token::Kind::number)) return parse_literal(lexer.take());
  if (lexer.accept("(")) {
    const Term inner = parse_sum(lexer, depth + 1);
    lexer.expect(")");
    return inner;
  }
  if (!lexer.at("-") && !lexer.at("!") && !lexer.at("~")) lexer.unexpected("an operand");
  const Token sign = lexer.take();
  Term term = parse_factor(lexer, depth + 1);
  if (term.kind == Term::Kind::integer) {
    term.value = sign.text == "-" ? -term.value : sign.text == "~" ? ~term.value : term.value == 0;
  } else if (sign.text == "!" && term.kind == Term::Kind::name) {
    term.negated = !term.negated;
  } else if (sign.text == "-" && term.kind != Term::Kind::name) {
    term.value ^= u64{1} << (term.kind == Term::Kind::f32 ? 31 : 63);
  } else {
    refuse(sign.line, fmt::format("'{}' cannot stand before this operand", sign.text));
  }
  return term;
}

Term parse_product(Lexer& lexer, u32 depth) {
  Term product = parse_factor(lexer, depth);
  while (product.kind == Term::Kind::integer && lexer.accept("*")) {
    const Term factor = parse_factor(lexer, depth);
    if (factor.kind != Term::Kind::integer) lexer.unexpected("an integer factor");
    product.value *= factor.value;
  }
  return product;
}

Term parse_sum(Lexer& lexer, u32 depth) {
  Term sum = parse_product(lexer, depth);
  while (lexer.at("+") || lexer.at("-")) {
    const bool subtract = lexer.take().text == "-";
    const Term offset = parse_product(lexer, depth);
    if (offset.kind != Term::Kind::integer) lexer.unexpected("an integer offset");
    sum.value += subtract ? -offset.value : offset.value;
  }
  return sum;
}

/// 0 for a directive that is not a type.
u64 bytes_of_type(std::string_view type) {
  if (type == ".pred") return 1;
  if (type == ".f16x2" || type == ".bf16x2") return 4;
  if (type == ".texref" || type == ".samplerref" || type == ".surfref") return 8;
  const std::size_t digits = type.find_first_not_of(".bfsu");
  if (digits == std::string_view::npos || digits < 2) return 0;
  const std::string_view bits = type.substr(digits);
  return bits == "8"     ? 1
         : bits == "16"  ? 2
         : bits == "32"  ? 4
         : bits == "64"  ? 8
         : bits == "128" ? 16
                         : 0;
}

/// Everything before the name.
Variable parse_specifiers(Lexer& lexer) {
  if (!at_state_space(lexer)) lexer.unexpected("a state space");
  Variable variable{.line = lexer.peek().line};
  variable.space = lexer.take().text;
  u64 elements = 1;
  bool describes_pointee = false;
  while (lexer.at(Token::Kind::directive)) {
    const std::string_view word = lexer.take().text;
    if (word == ".align") {
      const u64 alignment = parse_integer(lexer, 1 << 16);
      if (!describes_pointee) variable.alignment = alignment;
    } else if (word == ".v2" || word == ".v4") {
      elements = word[2] - '0';
    } else if (word == ".ptr") {
      describes_pointee = true;
    } else if (word == ".attribute") {
      for (std::string_view attribute; attribute != ")"; attribute = lexer.take().text)
        variable.is_managed |= attribute == ".managed";
    } else if (bytes_of_type(word) != 0) {
      variable.type = word;
    } else if (!describes_pointee) {
      refuse(variable.line, fmt::format("'{}' is not supported in a declaration", word));
    }
  }
  if (variable.type.empty()) lexer.unexpected("a type");
  variable.element_bytes = bytes_of_type(variable.type);
  variable.bytes = variable.element_bytes * elements;
  variable.is_vector = elements > 1;
  variable.alignment = std::bit_ceil(std::max(variable.alignment, variable.bytes));
  return variable;
}

Variable parse_declarator(Lexer& lexer, Variable variable) {
  variable.name = lexer.expect(Token::Kind::name, "a name");
  if (lexer.accept("<")) {
    variable.range = parse_integer(lexer, ~u32{0});
    lexer.expect(">");
  }
  while (lexer.accept("[")) {
    const u64 limit = kMaxVariableBytes / std::max<u64>(variable.bytes, 1);
    variable.bytes *= lexer.at("]") ? 0 : parse_integer(lexer, limit);
    lexer.expect("]");
  }
  return variable;
}

Initialiser parse_initialiser(Lexer& lexer) {
  Initialiser element;
  const auto parse_value = [&] {
    lexer.accept("generic");  // A global or constant address is generic as it is.
    element.term = parse_term(lexer);
  };
  parse_value();
  if (element.term.kind == Term::Kind::integer && element.term.value != 0 && lexer.accept("(")) {
    element.shift = std::countr_zero(element.term.value);
    parse_value();
    lexer.expect(")");
  }
  return element;
}

void parse_initial_value(Lexer& lexer, Variable& variable) {
  u64 depth = 0;
  do {
    while (lexer.accept("{")) ++depth;
    if (!lexer.at("}")) variable.initial.push_back(parse_initialiser(lexer));
    while (depth > 0 && lexer.accept("}")) --depth;
    if (depth > 0) lexer.expect(",");
  } while (depth > 0);
  const u64 bytes = variable.initial.size() * variable.element_bytes;
  if (variable.bytes == 0) variable.bytes = bytes;
  if (bytes > variable.bytes) {
    refuse(variable.line, fmt::format("'{}' has too many initial values", variable.name));
  }
}

}  // namespace

Term parse_term(Lexer& lexer) { return parse_sum(lexer, 0); }

u64 parse_integer(Lexer& lexer, u64 limit) {
  if (!lexer.at(Token::Kind::number)) lexer.unexpected("an integer");
  const Token token = lexer.take();
  const Term term = parse_literal(token);
  if (term.kind != Term::Kind::integer || term.value > limit) {
    refuse(token.line, fmt::format("'{}' is not an integer from 0 to {}", token.text, limit));
  }
  return term.value;
}

bool at_state_space(const Lexer& lexer) {
  return lexer.at(".reg") || lexer.at(".param") || lexer.at(".local") || lexer.at(".shared") ||
         lexer.at(".global") || lexer.at(".const");
}

Variable parse_variable(Lexer& lexer) { return parse_declarator(lexer, parse_specifiers(lexer)); }

std::string_view parse_declaration(Lexer& lexer, bool is_extern,
                                   std::map<std::string_view, Variable>& into) {
  std::string_view name;
  Variable specifiers = parse_specifiers(lexer);
  specifiers.is_extern = is_extern;
  do {
    Variable variable = parse_declarator(lexer, specifiers);
    if (lexer.accept("=")) parse_initial_value(lexer, variable);
    name = variable.name;
    if (!is_extern || !into.contains(name)) into[name] = std::move(variable);
  } while (lexer.accept(","));
  lexer.expect(";");
  return name;
}

void skip_statement(Lexer& lexer) {
  while (lexer.take().text != ";") continue;
}

}  // namespace warpcheck::emu::ptx
