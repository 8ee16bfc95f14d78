#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "emulator/ptx/declarations.hpp"

namespace warpcheck::emu::ptx {
namespace {

class ModuleParser {
 public:
  explicit ModuleParser(std::string_view text) : lexer_(text) {}

  Module parse() {
    if (!lexer_.at(".version")) lexer_.unexpected("'.version'");
    while (!lexer_.at(Token::Kind::end)) parse_directive();
    for (const auto& [name, variable] : module_.variables) {
      for (const Initialiser& element : variable.initial) moved_names_.insert(element.term.name);
    }
    for (Function& function : module_.functions) {
      function.address_taken = moved_names_.contains(function.name);
    }
    return std::move(module_);
  }

 private:
  void parse_directive() {
    const u32 line = lexer_.peek().line;
    if (lexer_.at(".version")) {
      lexer_.skip_line();
    } else if (lexer_.accept(".target")) {
      const std::string_view name = lexer_.peek().text;
      if (name.starts_with("sm_"))
        std::from_chars(name.data() + 3, name.data() + name.size(), module_.architecture);
      lexer_.skip_line();
    } else if (lexer_.accept(".address_size")) {
      if (parse_integer(lexer_, 64) != 64) refuse(line, "only 64-bit addresses are supported");
    } else if (lexer_.accept(".file")) {
      const auto index = static_cast<u32>(parse_integer(lexer_, ~u32{0}));
      const std::string_view quoted = lexer_.expect(Token::Kind::string, "a file name");
      module_.files[index] = quoted.substr(1, quoted.size() - 2);
      if (lexer_.at(",")) lexer_.skip_line();
    } else if (lexer_.accept(".section")) {
      lexer_.take();
      skip_braces();
    } else if (lexer_.at(".pragma") || lexer_.at(".alias")) {
      skip_statement(lexer_);
    } else {
      parse_definition();
    }
  }

  void parse_definition() {
    const bool is_extern = lexer_.accept(".extern");
    const bool is_exported =
        lexer_.accept(".visible") || lexer_.accept(".weak") || lexer_.accept(".common");
    if (lexer_.at(".entry") || lexer_.at(".func")) {
      Function function = parse_function();
      if (is_exported && function.body) module_.exported.insert(function.name);
      add(std::move(function));
    } else if (at_state_space(lexer_)) {
      const std::string_view name = parse_declaration(lexer_, is_extern, module_.variables);
      if (is_exported) module_.exported.insert(name);
    } else {
      lexer_.unexpected("a function or a variable");
    }
  }

  Function parse_function() {
    Function function{.line = lexer_.peek().line};
    function.is_kernel = lexer_.take().text == ".entry";
    if (!function.is_kernel) function.results = parse_parameters();
    function.name = lexer_.expect(Token::Kind::name, "a function's name");
    function.parameters = parse_parameters();
    while (lexer_.at(Token::Kind::directive)) parse_tuning(function);
    if (!lexer_.accept(";")) {
      function.body = lexer_;
      skip_braces();
    }
    return function;
  }

  std::vector<Variable> parse_parameters() {
    std::vector<Variable> parameters;
    if (!lexer_.accept("(")) return parameters;
    while (!lexer_.accept(")")) {
      if (!parameters.empty()) lexer_.expect(",");
      parameters.push_back(parse_variable(lexer_));
    }
    return parameters;
  }

  void parse_tuning(Function& function) {
    const std::string_view directive = lexer_.take().text;
    if (directive == ".pragma") return skip_statement(lexer_);
    u64 product = 1;
    std::array<u32, 3> extents{1, 1, 1};
    for (std::size_t axis = 0; lexer_.at(Token::Kind::number); ++axis) {
      const u32 extent = extents[std::min<std::size_t>(axis, 2)] = parse_integer(lexer_, ~u32{0});
      product = std::min<u64>(product * extent, 1024);
      lexer_.accept(",");
    }
    if (directive == ".maxntid" || directive == ".reqntid") function.max_threads = product;
    if (directive == ".reqnctapercluster") function.cluster = extents;
    if (directive == ".maxclusterrank") function.largest_cluster = product;
    if (directive == ".explicitcluster") function.needs_cluster = true;
    if (directive == ".blocksareclusters") function.refused_directive = directive;
  }

  /// Notes on the way each name that is not just called, and so may be a function's address.
  void skip_braces() {
    lexer_.expect("{");
    bool in_call = false;
    for (u64 depth = 1; depth > 0;) {
      const Token token = lexer_.take();
      if (token.kind == Token::Kind::name) {
        in_call = in_call || token.text == "call" || token.text.starts_with("call.");
        if (!in_call && lexer_.at(";") && token.text[0] != '%') moved_names_.insert(token.text);
      } else if (token.kind == Token::Kind::punctuation) {
        in_call = in_call && token.text != ";";
        if (token.text == "{") ++depth;
        if (token.text == "}") --depth;
      }
    }
  }

  void add(Function function) {
    const auto [place, is_new] =
        module_.function_index.try_emplace(function.name, module_.functions.size());
    if (is_new) {
      module_.functions.push_back(std::move(function));
    } else if (function.body) {
      module_.functions[place->second] = std::move(function);
    }
  }

  Lexer lexer_;
  Module module_;
  std::set<std::string_view> moved_names_;
};

}  // namespace

Module parse_module(std::string_view text) { return ModuleParser(text).parse(); }

}  // namespace warpcheck::emu::ptx
