#include "emulator/program.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "emulator/memory.hpp"

namespace warpcheck::emu {
namespace {

constexpr u32 kNone = ~u32{0};

/// The basic blocks of one function.
struct FlowGraph {
  std::vector<u32> starts;  // With the function's end as the last.
  std::vector<std::vector<u32>> successors, predecessors;

  u32 size() const { return starts.size() - 1; }
};

FlowGraph flow_graph_of(const Program& program, const Function& function) {
  FlowGraph graph{.starts = {function.begin, function.end}};
  for (u32 pc = function.begin; pc < function.end; ++pc) {
    if (!transfers_control(program.code[pc].kind)) continue;
    graph.starts.push_back(pc + 1);
    for (const u32 next : program.successors(pc)) graph.starts.push_back(next);
  }
  std::ranges::sort(graph.starts);
  graph.starts.erase(std::ranges::unique(graph.starts).begin(), graph.starts.end());
  graph.successors.resize(graph.size());
  graph.predecessors.resize(graph.size());
  for (u32 block = 0; block < graph.size(); ++block) {
    for (const u32 pc : program.successors(graph.starts[block + 1] - 1)) {
      const u32 next = std::ranges::lower_bound(graph.starts, pc) - graph.starts.begin();
      graph.successors[block].push_back(next);
      graph.predecessors[next].push_back(block);
    }
  }
  return graph;
}

std::vector<u32> reverse_postorder(const FlowGraph& graph) {
  std::vector<u32> order, stack{0}, tried(graph.size());
  std::vector<bool> seen(graph.size());
  seen[0] = true;
  while (!stack.empty()) {
    const u32 block = stack.back();
    if (tried[block] == graph.successors[block].size()) {
      order.push_back(block);
      stack.pop_back();
    } else if (const u32 next = graph.successors[block][tried[block]++]; !seen[next]) {
      seen[next] = true;
      stack.push_back(next);
    }
  }
  std::ranges::reverse(order);
  return order;
}

/// For each block, the positions in reverse postorder of the loop headers around it and of itself.
/// Sorting by that keeps every loop together, ahead of what follows it.
std::vector<std::vector<u32>> nesting_keys(const FlowGraph& graph) {
  constexpr std::size_t kDeepestLoop = 32;
  const std::vector<u32> order = reverse_postorder(graph);
  std::vector<u32> position(graph.size(), kNone), loop(graph.size(), kNone);
  for (u32 i = 0; i < order.size(); ++i) position[order[i]] = i;
  std::vector<std::vector<u32>> keys(graph.size());
  for (const u32 header : order) {
    if (keys[header].size() >= kDeepestLoop) continue;
    for (std::vector<u32> open = graph.predecessors[header]; !open.empty();) {
      const u32 block = open.back();
      open.pop_back();
      if (position[block] == kNone || position[block] <= position[header]) continue;
      if (std::exchange(loop[block], header) == header) continue;
      keys[block].push_back(position[header]);
      open.insert(open.end(), graph.predecessors[block].begin(), graph.predecessors[block].end());
    }
  }
  for (u32 block = 0; block < graph.size(); ++block) keys[block].push_back(position[block]);
  return keys;
}

struct Lifetime {
  u32 run = kNone, last_use = 0, slot = kNone;
  bool temporary = false;  // Set before it is used, and all within one straight run.
  bool invariant = false;
};

template <typename Visit>
void for_each_register(Instruction& instruction, const Visit& visit) {
  if (instruction.guarded) visit(instruction.guard, false);
  for (std::size_t i = instruction.operands.size(); i-- > 0;) {
    Operand& operand = instruction.operands[i];
    if (operand.bank == Bank::registers) visit(operand, i < instruction.results);
  }
}

std::vector<Lifetime> lifetimes_of(Program& program, const Function& function) {
  std::vector<Lifetime> lifetimes(function.registers.size());
  u32 run = 0;
  for (u32 pc = function.begin; pc < function.end; ++pc) {
    Instruction& instruction = program.code[pc];
    for_each_register(instruction, [&](const Operand& operand, bool is_result) {
      Lifetime& lifetime = lifetimes[operand.slot];
      if (lifetime.run == kNone) {
        lifetime = {.run = run,
                    .temporary = is_result && !instruction.guarded,
                    .invariant = is_result && instruction.invariants != 0};
      }
      const bool outlives_blocks = lifetime.invariant && instruction.invariants == 0;
      lifetime.temporary = lifetime.temporary && lifetime.run == run && !outlives_blocks &&
                           instruction.unchecked == nullptr && !instruction.modes.asynchronous;
      lifetime.last_use = pc;
    });
    if (instruction.ends_run) ++run;
  }
  return lifetimes;
}

/// A load that can neither fail nor see a store.
bool loads_a_parameter(const Program& program, const Instruction& instruction) {
  const Modes& modes = instruction.modes;
  if (instruction.kind != Kind::memory || modes.space != Space::parameter ||
      instruction.results != 1 || instruction.operands.back().bank != Bank::constants) {
    return false;
  }
  const Buffer parameters{kParameterWindow, program.signature.parameter_bytes};
  const Address address = instruction.operands.back().displacement;
  const u32 bytes = modes.last_type().bytes();
  return parameters.holds(address, bytes) && address % bytes == 0;
}

}  // namespace

Operand Program::add_constant(u64 value, bool wide) {
  const Operand operand{static_cast<u32>(constants.size()), Bank::constants, wide};
  Slot slot;
  for (u32 i = 0; i < kLanes; ++i) slot.lanes[i] = wide && i % 2 == 1 ? value >> 32 : value;
  constants.insert(constants.end(), wide ? 2 : 1, slot);
  return operand;
}

std::vector<u32> Program::successors(u32 pc) const {
  const Instruction& instruction = code[pc];
  std::vector<u32> next;
  if (instruction.kind == Kind::branch) next = {instruction.target};
  if (instruction.kind == Kind::indexed_branch) next = branch_tables[instruction.target];
  if (instruction.guarded || !transfers_control(instruction.kind)) next.push_back(pc + 1);
  return next;
}

void rank_instructions(Program& program, const Function& function) {
  const FlowGraph graph = flow_graph_of(program, function);
  const std::vector<std::vector<u32>> keys = nesting_keys(graph);
  std::vector<u32> order(graph.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](u32 a, u32 b) { return keys[a] < keys[b]; });
  u32 rank = function.begin;
  for (const u32 block : order) {
    for (u32 pc = graph.starts[block]; pc < graph.starts[block + 1]; ++pc) {
      program.code[pc].rank = rank++;
    }
    program.code[graph.starts[block + 1] - 1].ends_run = true;
  }
}

void mark_invariants(Program& program, const Function& kernel) {
  std::vector<u32> writes(kernel.registers.size());
  for (u32 pc = kernel.begin; pc < kernel.end; ++pc) {
    for_each_register(program.code[pc], [&](const Operand& operand, bool is_result) {
      writes[operand.slot] += is_result ? 1 : 0;
    });
  }
  std::vector<bool> known(writes.size());
  const auto is_known = [&](const Operand& source) {
    if (source.bank == Bank::registers) return bool{known[source.slot]};
    return source.bank != Bank::block_ids ||
           (source.slot >= kBlockSizeX && source.slot < kClusterX);
  };
  for (u32 pc = kernel.begin; pc < kernel.end; ++pc) {
    const Instruction& instruction = program.code[pc];
    const bool is_pure =
        instruction.form->semantics->lane != nullptr || loads_a_parameter(program, instruction);
    if (is_pure && !instruction.guarded && !instruction.ends_run && instruction.results == 1 &&
        writes[instruction.operands[0].slot] == 1 &&
        std::ranges::all_of(instruction.sources(), is_known)) {
      known[instruction.operands[0].slot] = true;
      program.invariant_code.push_back(pc);
    }
  }
  for (std::size_t i = program.invariant_code.size(); i-- > 0;) {
    Instruction* const instruction = &program.code[program.invariant_code[i]];
    instruction->invariants = std::min(instruction[1].invariants + 1, 255);
  }
}

// PTX has a new register for nearly every result. Temporaries share slots, which keeps the
// registers of a whole block in the host's cache.
void assign_slots(Program& program, Function& function) {
  std::vector<Lifetime> lifetimes = lifetimes_of(program, function);
  std::array<std::vector<u32>, 2> free_slots;  // Narrow and wide.
  function.registers.clear();
  const auto place = [&](Operand& operand) {
    Lifetime& lifetime = lifetimes[operand.slot];
    std::vector<u32>& pool = free_slots[operand.wide ? 1 : 0];
    if (lifetime.slot == kNone && lifetime.temporary && !pool.empty()) {
      lifetime.slot = pool.back();
      pool.pop_back();
    } else if (lifetime.slot == kNone) {
      lifetime.slot = program.register_slots;
      program.register_slots += operand.wide ? 2 : 1;
      function.registers.push_back({.slot = lifetime.slot, .wide = operand.wide});
    }
    operand.slot = lifetime.slot;
  };
  place(function.frame);
  for (u32 pc = function.begin; pc < function.end; ++pc) {
    std::vector<Operand> dead;
    for_each_register(program.code[pc], [&](Operand& operand, bool /*is_result*/) {
      Lifetime& lifetime = lifetimes[operand.slot];
      place(operand);
      if (lifetime.temporary && lifetime.last_use == pc) {
        lifetime.temporary = false;
        dead.push_back(operand);
      }
    });
    for (const Operand& operand : dead) free_slots[operand.wide ? 1 : 0].push_back(operand.slot);
  }
}

}  // namespace warpcheck::emu
