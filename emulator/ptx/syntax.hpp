#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/ptx/lexer.hpp"

/// PTX as it is written. Every view points into the text that was parsed.
namespace warpcheck::emu::ptx {

/// A literal, or a name plus an offset.
struct Term {
  enum class Kind { integer, f32, f64, name };
  Kind kind = Kind::integer;
  std::string_view name;
  u64 value = 0;
  bool negated = false;  ///< `!p`
};

/// One element of a variable's initial value.
struct Initialiser {
  Term term;
  u32 shift = 0;  ///< `0xff00(name)` takes the second byte of an address.
};

struct Variable {
  std::string_view name;
  std::string_view space;  ///< ".reg", ".shared", ...
  std::string_view type;   ///< ".b32", ...
  u64 element_bytes = 0, bytes = 0, alignment = 1;
  u64 range = 0;  ///< `%r<range>` declares that many registers.
  bool is_extern = false, is_vector = false, is_managed = false;
  std::vector<Initialiser> initial;
  u32 line = 0;
};

struct Argument {
  enum class Kind { single, address, vector, list };  // a, [a], {a, b} or a|b, (a, b)
  Kind kind = Kind::single;
  std::vector<Term> terms;
};

/// A place in the CUDA source; line 0 is unknown.
struct Location {
  u32 file = 0, line = 0;
  u32 caller = 0;  ///< If the code is inlined, the number in `Body::callers` of the call, from 1.
};

struct Statement {
  std::string mnemonic;
  std::optional<Term> guard;
  std::vector<Argument> arguments;
  u32 scope = 0, line = 0;
  Location location;
};

/// What one pair of braces declares.
struct Scope {
  u32 parent = 0;
  std::map<std::string_view, Variable> variables;
  std::map<std::string_view, u32> labels;  ///< To the index of a statement.
  std::map<std::string_view, std::vector<Term>> branch_targets;
};

struct Body {
  std::vector<Scope> scopes;  ///< The outermost comes first.
  std::vector<Statement> statements;
  std::vector<Location> callers;
};

struct Function {
  std::string_view name;
  bool is_kernel = false, address_taken = false;
  std::vector<Variable> results, parameters;
  u32 max_threads = 1024;
  std::optional<std::array<u32, 3>> cluster;  ///< From `__cluster_dims__`.
  u32 largest_cluster = 0;                    ///< In blocks; 0 for any.
  bool needs_cluster = false;
  std::string_view refused_directive;  ///< Such as ".blocksareclusters".
  std::optional<Lexer> body;           ///< Parsed only if a kernel needs it.
  u32 line = 0;
};

struct Module {
  std::vector<Function> functions;
  std::map<std::string_view, u32> function_index;
  std::map<std::string_view, Variable> variables;
  std::map<u32, std::string_view> files;
  std::set<std::string_view> exported;  ///< What other files may use.
  int architecture = 0;                 ///< 80 for sm_80.
};

/// Both throw Unsupported, with the line, on what is not PTX.
Module parse_module(std::string_view text);
Body parse_body(const Module& module, const Function& function);

}  // namespace warpcheck::emu::ptx
