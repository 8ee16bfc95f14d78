#include "oracles/source/matching.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace warpcheck::source {
namespace {

/// Bounds the depth of recursion, and the text that one macro can stand for.
constexpr std::size_t kMaxMacroExpansions = 256;

bool names_term(const Term& term, const std::string& identifier) {
  if (term.kind == Term::Kind::pattern) return glob_matches(term.text, identifier);
  if (term.kind == Term::Kind::identifier) return term.text == identifier;
  return ('_' + identifier + '_').find('_' + term.text + '_') != std::string::npos;
}

std::vector<const Token*> find_sequence(const std::string& text, const std::vector<Token>& tokens) {
  const std::vector<Token> wanted = tokenize(text, text);
  const auto is_same = [](const Token& left, const Token& right) {
    return left.kind == right.kind && left.text == right.text;
  };
  std::vector<const Token*> hits;
  for (std::size_t at = 0; !wanted.empty() && at + wanted.size() <= tokens.size(); ++at) {
    if (std::equal(wanted.begin(), wanted.end(), &tokens[at], is_same)) hits.push_back(&tokens[at]);
  }
  return hits;
}

/// "red." starts an instruction, and is not the end of "ld.shared." or of "bar.red.".
bool starts_word(const std::string& code, std::size_t at) {
  if (at == 0 || !is_identifier_letter(code[at])) return true;
  return !is_identifier_letter(code[at - 1]) && code[at - 1] != '.';
}

/// One past the parenthesis that closes the statement whose keyword is `tokens[keyword]`.
std::size_t end_of_assembly(const std::vector<Token>& tokens, std::size_t keyword) {
  std::size_t at = keyword + 1;
  while (at < tokens.size() && tokens[at].kind == Token::Kind::identifier) ++at;  // volatile
  if (at == tokens.size() || !tokens[at].is("(")) return at;
  for (int depth = 0; at < tokens.size(); ++at) {
    if (tokens[at].is("(")) ++depth;
    if (tokens[at].is(")") && --depth == 0) return at + 1;
  }
  return at;
}

}  // namespace

Matcher::Matcher(const std::vector<const SourceFile*>& unit) {
  std::multimap<std::string_view, std::string_view> users;  // A name, and a macro that has it.
  for (const SourceFile* file : unit) {
    const std::vector<Token>& tokens = file->tokens;
    for (std::size_t at = 0; at + 2 < tokens.size(); ++at) {
      if (!is_directive(tokens, at, "define")) continue;
      const std::string& name = tokens[at + 2].text;
      for (std::size_t i = at + 3; i < tokens.size() && !tokens[i].starts_line; ++i) {
        macros_[name].push_back(&tokens[i]);
        if (tokens[i].kind == Token::Kind::identifier) users.emplace(tokens[i].text, name);
      }
    }
  }
  // A macro that wraps `asm`, however indirectly, takes its arguments for assembly too.
  std::vector<std::string_view> pending(assembly_openers_.begin(), assembly_openers_.end());
  while (!pending.empty()) {
    auto [user, last] = users.equal_range(pending.back());
    for (pending.pop_back(); user != last; ++user) {
      if (assembly_openers_.insert(user->second).second) pending.push_back(user->second);
    }
  }
}

std::vector<const Token*> Matcher::find(const Term& term, const SourceFile& file) const {
  if (term.kind == Term::Kind::sequence) return find_sequence(term.text, file.tokens);
  if (term.kind == Term::Kind::assembly) return find_assembly(term.text, file);
  std::vector<const Token*> hits;
  for (const Token& token : file.tokens) {
    if (token.kind == Token::Kind::identifier && names_term(term, token.text))
      hits.push_back(&token);
  }
  return hits;
}

bool Matcher::opens_assembly(const Token& token) const {
  return token.kind == Token::Kind::identifier && assembly_openers_.contains(token.text);
}

/// What a token adds to the text of a statement. Adjacent strings join; all else separates.
std::string Matcher::strings_of(const Token& token, std::set<std::string_view>& expanded) const {
  if (token.kind == Token::Kind::string) return token.text;
  const auto macro = macros_.find(token.text);
  if (macro == macros_.end() || opens_assembly(token) || expanded.size() == kMaxMacroExpansions ||
      !expanded.insert(token.text).second) {
    return " ";
  }
  std::string text;
  for (const Token* part : macro->second) text += strings_of(*part, expanded);
  return text;
}

std::vector<const Token*> Matcher::find_assembly(const std::string& text,
                                                 const SourceFile& file) const {
  std::vector<const Token*> hits;
  for (std::size_t at = 0; at < file.tokens.size();) {
    if (!opens_assembly(file.tokens[at])) {
      ++at;
      continue;
    }
    const std::size_t first = at;
    std::string code;
    std::vector<std::size_t> ends;  // Where each token's share of `code` ends.
    for (const std::size_t end = end_of_assembly(file.tokens, at); at < end; ++at) {
      std::set<std::string_view> expanded;
      code += strings_of(file.tokens[at], expanded);
      ends.push_back(code.size());
    }
    for (std::size_t hit = 0; (hit = code.find(text, hit)) != std::string::npos; ++hit) {
      if (!starts_word(code, hit)) continue;
      hits.push_back(&file.tokens[first + (std::ranges::upper_bound(ends, hit) - ends.begin())]);
    }
  }
  return hits;
}

}  // namespace warpcheck::source
