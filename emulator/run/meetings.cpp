// Collective instructions under independent thread scheduling: each lane waits for the live lanes
// of its member mask, which may arrive later, and at another instruction of the same form.

#include <algorithm>
#include <utility>

#include "emulator/run/launch.hpp"

namespace warpcheck::emu {
namespace {

Instruction move_between(const Operand& to, const Operand& from, const Instruction& near) {
  Instruction move = near;
  move.operands = {to, from};
  move.modes = {};
  bind(move, *forms_with_key("mov.b64")[0]);
  return move;
}

}  // namespace

Mask Warp::members(const Instruction& instruction, u32 lane) const {
  if (!instruction.form->semantics->signature.ends_with('w')) return kAllLanes;
  return lanes<u32>(instruction.operands.back())[lane] | lane_bit(lane);
}

bool Warp::all_members_present(const Instruction& instruction, Mask lanes) const {
  if (lanes == live) return true;
  Mask named = 0;
  for (const u32 lane : LanesOf{lanes}) named |= members(instruction, lane);
  return (named & live & ~lanes) == 0;
}

bool Warp::is_ready_for(const Instruction& instruction) const {
  const Readiness is_ready = instruction.form->semantics->is_ready;
  return is_ready == nullptr || is_ready(*this, instruction);
}

void Warp::run_collective(const Instruction& instruction, Mask lanes) {
  for (Observer* observer : launch.observers) observer->lanes_met(*this, instruction, lanes);
  step(instruction, lanes);
  if (instruction.kind != Kind::collective_memory || instruction.operands.size() == 1) return;
  for (Observer* observer : launch.observers) observer->lanes_met(*this, instruction, lanes);
}

bool Warp::complete_a_meeting() {
  const Instruction* const code = launch.program->code.data();
  if (std::ranges::count(paths_, Path::State::meeting, &Path::state) == 0) return false;
  std::array<const Instruction*, kLanes> waits_in{};
  Mask waiting = 0;
  for (const Path& path : paths_) {
    if (path.state != Path::State::meeting) continue;
    waiting |= path.lanes;
    for (const u32 lane : LanesOf{path.lanes}) waits_in[lane] = &code[path.pc - 1];
  }
  for (const u32 leader : LanesOf{waiting}) {
    const Instruction& model = *waits_in[leader];
    const Mask group = members(model, leader) & live;
    bool complete = (group & ~waiting) == 0, one_instruction = true;
    for (const u32 lane : LanesOf{group & waiting}) {
      const Instruction& own = *waits_in[lane];
      one_instruction = one_instruction && &own == &model;
      complete = complete && own.form == model.form && (members(own, lane) & live & ~group) == 0;
    }
    if (!complete || (!one_instruction && model.modes.aligned) || !is_ready_for(model)) continue;
    if (one_instruction) {
      run_collective(model, group);
    } else {
      meet_across_instructions(model, group);
    }
    for (Path path : std::exchange(paths_, {})) {
      park({path.pc, path.lanes & group, path.depth});
      path.lanes &= ~group;
      park(path);
    }
    return true;
  }
  return false;
}

/// Moves the sources into common registers, runs the instruction once, and hands out the results.
void Warp::meet_across_instructions(const Instruction& model, Mask lanes) {
  Instruction common = model;
  for (u32 i = 0; i < common.operands.size(); ++i) {
    common.operands[i] = {.slot = 2 * i, .wide = model.operands[i].wide};
  }
  const auto move_operands = [&](u32 begin, u32 end, bool inwards) {
    for (const Path& path : paths_) {
      if ((path.lanes & lanes) == 0) continue;
      const Instruction& own = launch.program->code[path.pc - 1];
      for (u32 i = begin; i < end; ++i) {
        step(inwards ? move_between(common.operands[i], own.operands[i], own)
                     : move_between(own.operands[i], common.operands[i], own),
             path.lanes & lanes);
      }
    }
  };
  move_operands(model.results, model.operands.size(), true);
  run_collective(common, lanes);
  move_operands(0, model.results, false);
}

}  // namespace warpcheck::emu
