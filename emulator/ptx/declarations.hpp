#pragma once

#include "emulator/ptx/syntax.hpp"

/// The grammar that modules and function bodies share.
namespace warpcheck::emu::ptx {

Term parse_term(Lexer& lexer);
u64 parse_integer(Lexer& lexer, u64 limit);

bool at_state_space(const Lexer& lexer);
/// `.param .align 8 .b8 name[16]`
Variable parse_variable(Lexer& lexer);
/// The same with further names, initial values and the closing semicolon.
/// Returns the last name that it declares.
std::string_view parse_declaration(Lexer& lexer, bool is_extern,
                                   std::map<std::string_view, Variable>& into);

void skip_statement(Lexer& lexer);

}  // namespace warpcheck::emu::ptx
