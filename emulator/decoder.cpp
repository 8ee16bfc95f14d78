#include "emulator/decoder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "emulator/run/products.hpp"
#include "emulator/symbols.hpp"

namespace warpcheck::emu {
namespace {

using ptx::Argument;
using ptx::Term;

constexpr std::size_t kMaxInstructions = 1 << 21;

std::size_t written_operands(std::string_view letters) {
  return letters.size() - std::ranges::count(letters, 'c');
}

bool is_clock(std::string_view name) {
  return name == "%clock" || name == "%clock64" || name == "%globaltimer";
}

/// Turns each statement of a function into one instruction.
class FunctionDecoder {
 public:
  FunctionDecoder(Linker& linker, const ptx::Function& syntax, u32 index)
      : linker_(linker),
        program_(linker.program()),
        index_(index),
        function_(program_.functions[index]),
        body_(ptx::parse_body(linker.module().syntax(), syntax)),
        symbols_(linker, syntax, body_, function_) {}

  void decode() {
    function_.begin = program_.code.size();
    for (const ptx::Statement& statement : body_.statements) {
      symbols_.move_to(statement);
      if (program_.code.size() == kMaxInstructions) symbols_.refuse("the kernel is too long");
      program_.code.push_back(decode(statement));
    }
    function_.end = program_.code.size();
    function_.callers = body_.callers;
    for (ptx::Location& caller : function_.callers) caller.file = linker_.file(caller.file);
    rank_instructions(program_, function_);
    if (program_.is_for_hopper) guard_product_registers(program_, function_);
    if (index_ == 0) mark_invariants(program_, function_);
    assign_slots(program_, function_);
    program_.functions[index_] = std::move(function_);
  }

 private:
  struct Written {
    Term term;
    bool is_address;
  };

  Instruction decode(const ptx::Statement& statement) {
    Instruction instruction{.function = index_,
                            .ptx_line = statement.line,
                            .source_file = linker_.file(statement.location.file),
                            .source_line = statement.location.line,
                            .source_caller = statement.location.caller};
    if (statement.guard) {
      const std::optional<Operand> guard = symbols_.find_register(*statement.guard);
      if (!guard || guard->wide) symbols_.refuse("a guard must be a predicate register");
      instruction.guard = *guard;
      instruction.guarded = true;
    }
    const Mnemonic mnemonic = read_mnemonic(statement.mnemonic);
    const std::span<const Form* const> forms = forms_with_key(mnemonic.key);
    if (forms.empty()) {
      symbols_.refuse(
          fmt::format("the instruction '{}' is not supported by the emulator", statement.mnemonic));
    }
    if (mnemonic.modes.has_fp8() && linker_.target().architecture() < 89) {
      symbols_.refuse(
          fmt::format("the instruction '{}' needs --device emu:sm_89", statement.mnemonic));
    }
    instruction.modes = mnemonic.modes;
    line_ = statement.line;
    std::span<const Argument> arguments = statement.arguments;
    if (mnemonic.has_cache_policy && !arguments.empty()) {
      arguments = arguments.first(arguments.size() - 1);
    }
    if (forms[0]->semantics->kind == Kind::call) {
      decode_call(arguments, instruction);
      bind(instruction, *forms[0]);
    } else if (!decode_special_move(mnemonic.key, arguments, instruction)) {
      decode_operands(forms, arguments, instruction);
    }
    if (instruction.form->needs_hopper || mnemonic.modes.in_cluster)
      linker_.require_hopper(fmt::format("the instruction '{}'", statement.mnemonic),
                             statement.line);
    if (mnemonic.key.starts_with("cp.") && arguments.size() == 4)
      instruction.modes.may_ignore_source = symbols_.is_predicate(arguments[3].terms[0]);
    return instruction;
  }

  /// A move from the clock is a row of its own, and one of a local address is an addition.
  bool decode_special_move(std::string_view key, std::span<const Argument> arguments,
                           Instruction& instruction) {
    if (!key.starts_with("mov.") && !key.starts_with("cvta.local.")) return false;
    if (arguments.size() != 2 || arguments[0].kind != Argument::Kind::single ||
        arguments[1].kind != Argument::Kind::single) {
      return false;
    }
    const Term& source = arguments[1].terms[0];
    if (!is_clock(source.name) && !symbols_.is_in_frame(source)) return false;
    instruction.operands = {result(arguments[0].terms[0], 'x')};
    if (!is_clock(source.name)) {
      const Operand address = symbols_.address_of(source);
      instruction.operands.push_back(function_.frame);
      instruction.operands.push_back(linker_.constant(address.displacement, true));
    }
    bind(instruction, *forms_with_key(is_clock(source.name) ? "%clock" : "add.u64")[0]);
    return true;
  }

  void decode_operands(std::span<const Form* const> forms, std::span<const Argument> arguments,
                       Instruction& instruction) {
    std::vector<Written> written;
    for (const Argument& argument : arguments) {
      // Coordinates may follow an address within its brackets.
      bool is_address = argument.kind == Argument::Kind::address;
      for (const Term& term : argument.terms)
        written.push_back({term, std::exchange(is_address, false)});
    }
    const u32 accumulators = instruction.modes.accumulator_registers();
    const auto found = std::ranges::find_if(forms, [&](const Form* form) {
      const std::size_t results =
          form->results() == "a" ? accumulators : written_operands(form->results());
      return results + written_operands(form->sources()) == written.size() &&
             (results == 0 || results == arguments[0].terms.size());
    });
    if (found == forms.end()) {
      symbols_.refuse(fmt::format("the instruction '{}' is not supported with these {} operands",
                                  forms[0]->mnemonic, written.size()));
    }
    const Form& form = **found;
    auto next = written.begin();
    bool is_result = true;
    for (const char letter : form.semantics->signature) {
      if (letter == '=') {
        is_result = false;
      } else if (letter == 'c') {
        instruction.operands.push_back(symbols_.carry());
      } else if (letter == 'a') {
        for (u32 i = 0; i < accumulators; ++i)
          decode_operand(form, 'r', true, *next++, instruction);
      } else {
        decode_operand(form, letter, is_result, *next++, instruction);
      }
    }
    for (u32 i = 0; form.results() == "a" && i < accumulators; ++i)
      instruction.operands.push_back(instruction.operands[i]);
    bind(instruction, form);
  }

  void decode_operand(const Form& form, char letter, bool is_result, const Written& written,
                      Instruction& instruction) {
    if (written.is_address != (letter == 'm')) {
      symbols_.refuse(fmt::format("'{}' has an address in the wrong place", form.mnemonic));
    }
    if (letter == 't') return decode_target(form, written.term, instruction);
    const Operand operand = is_result       ? result(written.term, letter)
                            : letter == 'm' ? address(written.term, instruction.modes)
                                            : source(written.term, letter, instruction.modes);
    const bool any_width = form.semantics->lane != nullptr || letter == 'm' ||
                           (letter == 'x' && instruction.modes.last_type().bytes() < 8);
    if (!any_width && operand.wide != (letter == 'l' || letter == 'd' || letter == 'x')) {
      symbols_.refuse(
          fmt::format("'{}' has the wrong size for '{}'", written.term.name, form.mnemonic));
    }
    instruction.operands.push_back(operand);
  }

  Operand result(const Term& term, char letter) {
    if (term.name == "_")
      return symbols_.new_register(letter == 'l' || letter == 'd' || letter == 'x');
    const std::optional<Operand> operand = symbols_.find_register(term);
    if (!operand || operand->negated || term.value != 0) {
      symbols_.refuse(fmt::format("the result '{}' is not a declared register", term.name));
    }
    return *operand;
  }

  Operand source(const Term& term, char letter, const Modes& modes) {
    const bool wide_type = modes.last_type().bytes() == 8;
    const bool wide = letter == 'l' || letter == 'd' || (letter == 'x' && wide_type);
    if (term.kind != Term::Kind::name) {
      const u64 bits = literal_bits(term, letter == 'd' || (wide && wide_type));
      return linker_.constant(letter == 'p' ? static_cast<u64>(bits != 0) : bits, wide);
    }
    std::optional<Operand> operand = symbols_.find_register(term);
    if (!operand) operand = linker_.special_register(term.name, line_);
    if (operand &&
        (term.value != 0 || (term.negated && letter != 'p' && !symbols_.is_predicate(term)))) {
      symbols_.refuse(fmt::format("'{}' cannot be part of an expression", term.name));
    }
    if (operand) return *operand;
    if (symbols_.is_in_frame(term)) {
      symbols_.refuse(fmt::format("only 'mov' can take the address of '{}'", term.name));
    }
    return linker_.constant(symbols_.address_of(term).displacement, wide);
  }

  Operand address(const Term& term, Modes& modes) {
    std::optional<Operand> operand = term.kind == Term::Kind::name
                                         ? symbols_.find_register(term)
                                         : std::optional(linker_.constant(0, true));
    if (operand) {
      operand->displacement = term.value;
      return *operand;
    }
    operand = symbols_.address_of(term);
    const bool is_shared = operand->bank == Bank::constants && operand->displacement <= ~u32{0};
    if (is_shared && modes.space == Space::generic) operand->displacement += kSharedWindow;
    return *operand;
  }

  void decode_target(const Form& form, const Term& term, Instruction& instruction) {
    if (form.semantics->kind == Kind::branch) {
      instruction.target = function_.begin + symbols_.label(term);
      return;
    }
    instruction.target = program_.branch_tables.size();
    std::vector<u32>& table = program_.branch_tables.emplace_back();
    for (const Term& label : symbols_.branch_targets(term)) {
      table.push_back(function_.begin + symbols_.label(label));
    }
  }

  /// `call (results), callee, (arguments), prototype`, where all but the callee are optional.
  void decode_call(std::span<const Argument> arguments, Instruction& instruction) {
    const auto take_list = [&] {
      std::vector<FrameSpan> spans;
      if (arguments.empty() || arguments[0].kind != Argument::Kind::list) return spans;
      for (const Term& term : arguments[0].terms) spans.push_back(symbols_.frame_span(term));
      arguments = arguments.subspan(1);
      return spans;
    };
    Call call{.results = take_list()};
    if (arguments.empty() || arguments[0].kind != Argument::Kind::single) {
      symbols_.refuse("a call must name a function");
    }
    const Term callee = arguments[0].terms[0];
    arguments = arguments.subspan(1);
    call.arguments = take_list();
    const ptx::Module& module = linker_.module().syntax();
    if (const std::optional<Operand> pointer = symbols_.find_register(callee)) {
      instruction.operands = {*pointer};
      linker_.require_indirect_targets(call, instruction.ptx_line);
    } else if (const auto found = module.function_index.find(callee.name);
               found != module.function_index.end() && !module.functions[found->second].is_kernel &&
               module.functions[found->second].parameters.size() == call.arguments.size()) {
      call.callee = linker_.require(module.functions[found->second], instruction.ptx_line);
    } else {
      symbols_.refuse(fmt::format("no function '{}' takes these arguments", callee.name));
    }
    instruction.target = program_.calls.size();
    program_.calls.push_back(std::move(call));
  }

  Linker& linker_;
  Program& program_;
  u32 index_;
  Function function_;  // A copy, since the program's list grows as calls are decoded.
  ptx::Body body_;
  Symbols symbols_;
  u32 line_ = 0;
};

}  // namespace

void decode_function(Linker& linker, const ptx::Function& syntax, u32 index) {
  FunctionDecoder(linker, syntax, index).decode();
}

}  // namespace warpcheck::emu
