#include <array>

#include "emulator/ptx/declarations.hpp"

namespace warpcheck::emu::ptx {
namespace {

constexpr u32 kMaxScopeDepth = 64;

/// Whether a header belongs to the CUDA Toolkit, as installed by NVIDIA, conda or pip.
bool is_toolkit_header(std::string_view path) {
  for (const std::string_view mark : {"/bin/../include/", "/targets/", "/cuda/include/",
                                      "/include/cccl/", "/nvidia/cu", "/usr/local/cuda"}) {
    if (path.find(mark) != std::string_view::npos) return true;
  }
  return false;
}

class BodyParser {
 public:
  BodyParser(const Module& module, const Lexer& lexer) : module_(module), lexer_(lexer) {}

  Body parse() {
    lexer_.expect("{");
    body_.scopes.emplace_back();
    for (u32 depth = 1; depth > 0;) {
      if (lexer_.accept("{")) {
        if (++depth > kMaxScopeDepth) refuse(lexer_.peek().line, "braces are nested too deeply");
        body_.scopes.push_back({.parent = scope_});
        scope_ = body_.scopes.size() - 1;
      } else if (lexer_.accept("}")) {
        --depth;
        scope_ = scope().parent;
      } else if (lexer_.at(Token::Kind::directive)) {
        parse_directive();
      } else if (!lexer_.accept(";")) {
        parse_statement();
      }
    }
    // Running off the end of a function returns from it.
    if (may_reach_end())
      body_.statements.push_back({.mnemonic = "ret", .line = lexer_.peek().line});
    return std::move(body_);
  }

 private:
  using Position = std::array<u32, 3>;  // File, line, column.

  /// Where nothing can, an added `ret` would count as an instruction that no case runs.
  bool may_reach_end() const {
    const std::vector<Statement>& code = body_.statements;
    if (code.empty() || code.back().guard) return true;
    for (const Scope& scope : body_.scopes) {
      for (const auto& label : scope.labels) {
        if (label.second == code.size()) return true;
      }
    }
    return code.back().mnemonic != "ret" && code.back().mnemonic != "bra.uni";
  }

  Scope& scope() { return body_.scopes[scope_]; }

  void parse_directive() {
    if (lexer_.accept(".loc")) {
      parse_location();
    } else if (lexer_.at(".pragma")) {
      skip_statement(lexer_);
    } else {
      const bool is_extern = lexer_.accept(".extern");
      parse_declaration(lexer_, is_extern, scope().variables);
    }
  }

  Position parse_position() {
    Position position;
    for (u32& part : position) part = parse_integer(lexer_, ~u32{0});
    return position;
  }

  bool is_in_toolkit(std::uint32_t file) const {
    const auto known = module_.files.find(file);
    return known != module_.files.end() && is_toolkit_header(known->second);
  }

  /// Code inlined from the toolkit's headers is put down to the user's line that called it, if any.
  void parse_location() {
    const Position position = parse_position();
    location_ = {position[0], position[1]};
    while (lexer_.accept(",")) {
      if (!lexer_.accept("inlined_at")) {
        lexer_.expect("function_name");
        parse_term(lexer_);
        continue;
      }
      const Position caller = parse_position();
      const auto known = user_locations_.find(caller);
      const Location call =
          known != user_locations_.end() ? known->second : Location{caller[0], caller[1]};
      if (is_in_toolkit(position[0]) && !is_in_toolkit(call.file)) {
        location_ = call;
      } else {
        body_.callers.push_back(call);
        location_.caller = body_.callers.size();
      }
    }
    user_locations_[position] = location_;
  }

  void parse_statement() {
    Statement statement{.scope = scope_, .line = lexer_.peek().line, .location = location_};
    if (lexer_.accept("@")) {
      const bool negated = lexer_.accept("!");
      statement.guard = {.kind = Term::Kind::name,
                         .name = lexer_.expect(Token::Kind::name, "a predicate"),
                         .negated = negated};
    }
    const std::string_view word = lexer_.expect(Token::Kind::name, "an instruction");
    if (lexer_.accept(":")) return parse_label(word);
    statement.mnemonic = word;
    while (lexer_.at(Token::Kind::directive)) statement.mnemonic += lexer_.take().text;
    while (!lexer_.accept(";")) {
      if (!statement.arguments.empty()) lexer_.expect(",");
      statement.arguments.push_back(parse_argument(word.starts_with("call")));
    }
    body_.statements.push_back(std::move(statement));
  }

  void parse_label(std::string_view name) {
    if (lexer_.at(".callprototype") || lexer_.at(".calltargets")) {
      skip_statement(lexer_);
    } else if (lexer_.accept(".branchtargets")) {
      scope().branch_targets[name] = parse_terms(";");
    } else {
      scope().labels[name] = body_.statements.size();
    }
  }

  Argument parse_argument(bool in_call) {
    if (lexer_.accept("[")) return {Argument::Kind::address, parse_terms("]")};
    if (in_call && lexer_.accept("(")) return {Argument::Kind::list, parse_terms(")")};
    Argument argument = lexer_.accept("{") ? Argument{Argument::Kind::vector, parse_terms("}")}
                                           : Argument{Argument::Kind::single, {parse_term(lexer_)}};
    if (lexer_.accept("|")) {
      argument.kind = Argument::Kind::vector;
      argument.terms.push_back(parse_term(lexer_));
    }
    return argument;
  }

  /// Inner braces, as in a texture's coordinates, are flattened.
  std::vector<Term> parse_terms(std::string_view closer) {
    std::vector<Term> terms;
    while (!lexer_.accept(closer)) {
      if (!terms.empty()) lexer_.expect(",");
      if (closer == "]" && lexer_.accept("{")) {
        const std::vector<Term> inner = parse_terms("}");
        terms.insert(terms.end(), inner.begin(), inner.end());
      } else {
        terms.push_back(parse_term(lexer_));
      }
    }
    return terms;
  }

  const Module& module_;
  Lexer lexer_;
  Body body_;
  u32 scope_ = 0;
  Location location_;
  std::map<Position, Location> user_locations_;
};

}  // namespace

Body parse_body(const Module& module, const Function& function) {
  return BodyParser(module, *function.body).parse();
}

}  // namespace warpcheck::emu::ptx
