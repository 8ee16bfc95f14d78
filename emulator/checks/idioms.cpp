#include "emulator/checks/idioms.hpp"

#include <algorithm>
#include <deque>
#include <optional>
#include <set>

namespace warpcheck::emu {
namespace {

bool names_slot(std::span<const Operand> operands, u32 slot) {
  return std::ranges::any_of(operands, [slot](const Operand& operand) {
    return operand.bank == Bank::registers && operand.slot == slot;
  });
}

std::span<const Operand> results_of(const Instruction& instruction) {
  return std::span(instruction.operands).first(instruction.results);
}

bool only_stores(const Instruction& instruction) {
  return instruction.kind == Kind::memory && instruction.results == 0;
}

/// As in code that is built with -G. It cannot be followed further, and gets the benefit of the
/// doubt.
bool leaves_the_registers(const Program& program, const Instruction& use) {
  const Space space = use.modes.space;
  return only_stores(use) && space != Space::global && space != Space::shared &&
         program.functions[use.function].frame_bytes != 0;
}

/// How far a value is followed.
struct Reach {
  MayTake may_take = {};
  bool ends_at_barrier = false;
  bool passes_choices = false;  ///< From the condition of a `Choice` to all that it sets.
};

bool takes(const Program& program, const Instruction& instruction, u32 slot, const Reach& reach) {
  const std::span<const Operand> sources = instruction.sources();
  if (!instruction.selects || !reach.may_take) return names_slot(sources, slot);
  const auto takes_source = [&](u32 source) {
    return names_slot(sources.subspan(source, 1), slot) &&
           reach.may_take(program.pc_of(instruction), source);
  };
  return takes_source(0) || takes_source(1) || names_slot(sources.last(1), slot);
}

/// Code that a condition only picks among, as in `tanhf`: it sets registers, and goes on as one.
struct Choice {
  std::vector<u32> code;
  u32 join;
};

std::optional<Choice> choice_at(const Program& program, u32 pc) {
  const Instruction& guarded = program.code[pc];
  if (guarded.kind == Kind::compute) return Choice{{pc}, pc + 1};
  if (guarded.kind != Kind::branch) return std::nullopt;
  std::set<u32> passed;
  std::map<u32, u32> ahead{{guarded.rank, pc}};  // Paths meet in the order of their ranks.
  do {
    const u32 at = ahead.extract(ahead.begin()).mapped();
    const Instruction& next = program.code[at];
    const bool is_private =
        next.kind == Kind::memory && (next.modes.space == Space::local || next.modes.read_only);
    if (next.kind != Kind::compute && next.kind != Kind::branch && !is_private) return std::nullopt;
    passed.insert(at);
    for (const u32 successor : program.successors(at)) {
      if (!passed.contains(successor)) ahead[program.code[successor].rank] = successor;
    }
  } while (ahead.size() > 1);
  if (ahead.empty()) return std::nullopt;
  return Choice{{passed.begin(), passed.end()}, ahead.begin()->second};
}

/// Calls `visit(use, as_guard)` for each instruction that reads something which is computed from
/// the load's value, until that returns true.
bool any_use(const Program& program, const Instruction& load, const Reach& reach,
             const auto& visit) {
  std::set<std::pair<u32, u32>> seen;
  std::deque<std::pair<u32, u32>> open;
  const auto open_at = [&](u32 pc, u32 slot) {
    if (seen.emplace(pc, slot).second) open.emplace_back(pc, slot);
  };
  const auto follow = [&](u32 pc, u32 slot) {
    for (const u32 next : program.successors(pc)) open_at(next, slot);
  };
  for (const Operand& result : results_of(load)) follow(program.pc_of(load), result.slot);
  for (; !open.empty(); open.pop_front()) {
    const auto [pc, slot] = open.front();
    const Instruction& instruction = program.code[pc];
    if (reach.ends_at_barrier && instruction.kind == Kind::barrier) continue;
    const bool is_guard = instruction.guarded && names_slot({&instruction.guard, 1}, slot);
    const std::optional<Choice> choice =
        is_guard && reach.passes_choices ? choice_at(program, pc) : std::nullopt;
    if (is_guard && !choice && visit(instruction, true)) return true;
    for (const u32 at : choice ? choice->code : std::vector<u32>()) {
      const Instruction& chosen = program.code[at];
      if (chosen.kind == Kind::memory && visit(chosen, false)) return true;
      for (const Operand& result : results_of(chosen)) open_at(choice->join, result.slot);
    }
    if (takes(program, instruction, slot, reach)) {
      if (visit(instruction, false)) return true;
      for (const Operand& result : results_of(instruction)) follow(pc, result.slot);
    }
    if (instruction.guarded || !names_slot(results_of(instruction), slot)) follow(pc, slot);
  }
  return false;
}

/// Whether any of those has it as a source, and is such an instruction.
bool flows_into(const Program& program, const Instruction& load,
                bool (*is_sink)(const Instruction&), const Reach& reach = {}) {
  return any_use(program, load, reach, [&](const Instruction& use, bool as_guard) {
    return !as_guard && (is_sink(use) || leaves_the_registers(program, use));
  });
}

/// What can follow an instruction before the next one for which `stops` holds.
std::set<u32> reached_from(const Program& program, u32 start, const auto& stops) {
  std::set<u32> reached;
  for (std::vector<u32> open{start}; !open.empty();) {
    const u32 pc = open.back();
    open.pop_back();
    for (const u32 next : program.successors(pc)) {
      if (!stops(program.code[next]) && reached.insert(next).second) open.push_back(next);
    }
  }
  return reached;
}

bool spins(const Program& program, u32 pc) {
  const Instruction& load = program.code[pc];
  if (load.kind != Kind::memory || load.modes.order != Order::volatile_access) return false;
  const auto moves_on = [&](const Instruction& next) {
    const Operand& address = load.operands.back();
    return only_stores(next) ||
           (address.bank == Bank::registers && names_slot(results_of(next), address.slot));
  };
  return reached_from(program, pc, moves_on).contains(pc);
}

}  // namespace

Uses uses_of(const Program& program, const Instruction& load, const MayTake& may_take) {
  Uses uses;
  uses.always_count = load.results == 0 ||
                      any_use(program, load, {.may_take = may_take, .passes_choices = true},
                              [&](const Instruction& use, bool as_guard) {
                                if (use.kind == Kind::memory || use.kind == Kind::collective_memory)
                                  uses.accesses.push_back(program.pc_of(use));
                                uses.crosses_lanes |= is_collective(use.kind);
                                return as_guard || use.kind >= Kind::barrier;
                              });
  return uses;
}

bool feeds_compare_and_swap(const Program& program, const Instruction& load) {
  return flows_into(program, load, [](const Instruction& use) { return use.modes.compares; });
}

bool feeds_collective(const Program& program, const Instruction& load) {
  return flows_into(program, load, [](const Instruction& use) { return is_collective(use.kind); });
}

bool arrives_before_barrier(const Program& program, const Instruction& load) {
  return flows_into(
      program, load,
      [](const Instruction& use) { return only_stores(use) || is_collective(use.kind); },
      {.ends_at_barrier = true});
}

// The compiler may copy the first turn of the loop ahead of it.
bool is_polling(const Program& program, const Instruction& load) {
  return std::ranges::any_of(reached_from(program, program.pc_of(load), only_stores),
                             [&](u32 pc) { return spins(program, pc); });
}

}  // namespace warpcheck::emu
