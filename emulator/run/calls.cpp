// Calls: frames lie on a thread's stack in local memory, and arguments are copied between them.

#include <algorithm>
#include <cstring>
#include <utility>

#include "emulator/run/launch.hpp"

namespace warpcheck::emu {
namespace {

u64 stack_of(const Warp& warp, u32 lane) {
  return u64{warp.thread_index(lane)} * warp.launch.program->stack_bytes;
}

u32 frame_of(const Thread& thread) { return thread.calls.empty() ? 0 : thread.calls.back().frame; }

void copy_spans(const Buffer& stacks, u64 to_frame, std::span<const FrameSpan> to, u64 from_frame,
                std::span<const FrameSpan> from) {
  for (std::size_t i = 0; i < std::min(to.size(), from.size()); ++i) {
    for (u8* const bytes : {stacks.data, stacks.defined}) {
      std::memcpy(bytes + to_frame + to[i].offset, bytes + from_frame + from[i].offset,
                  std::min(to[i].bytes, from[i].bytes));
    }
  }
}

/// Exchanges a lane of a function's registers, and of their undefined bits, with `saved`.
void swap_registers(Warp& warp, const Function& function, u32 lane, std::vector<u64>& saved) {
  saved.resize(2 * function.registers.size());
  u64* next = saved.data();
  for (const Operand& operand : function.registers) {
    warp.set(operand, lane, std::exchange(*next++, warp.get(operand, lane)));
    if (!warp.undefined.empty()) {
      const Operand shadow = Warp::shadow_of(operand);
      warp.set(shadow, lane, std::exchange(*next, warp.get(shadow, lane)));
    }
    ++next;
  }
}

}  // namespace

u32 Warp::stack_top(u32 lane) const {
  const Thread& thread = threads[lane];
  const u32 function = thread.calls.empty() ? 0 : thread.calls.back().function;
  return frame_of(thread) + launch.program->functions[function].frame_bytes;
}

void Warp::enter(u32 lane, const Function& function, u32 frame) {
  const u64 start = stack_of(*this, lane) + frame;
  set(function.frame, lane, kLocalWindow + start);
  block.poison(block.stacks, start, function.frame_bytes);
}

void Warp::call(const Instruction& instruction, Mask lanes, u32 function) {
  constexpr std::size_t kDeepestCall = 4096;
  const Program& program = *launch.program;
  const Function& callee = program.functions[function];
  if (callee.builtin != nullptr) return call_builtin(instruction, lanes, callee);
  has_thread_state = true;
  for (const u32 lane : LanesOf{lanes}) {
    Thread& thread = threads[lane];
    Activation activation{function, running_.pc, stack_top(lane)};
    if (activation.frame + callee.frame_bytes > program.stack_bytes ||
        thread.calls.size() == kDeepestCall) {
      stop(Finding::Kind::out_of_bounds, "the stack overflows in a call of " + callee.name,
           instruction, lane);
    }
    if (std::ranges::count(thread.calls, function, &Activation::function) != 0) {
      swap_registers(*this, callee, lane, activation.saved);
    }
    enter(lane, callee, activation.frame);
    const u64 stack = stack_of(*this, lane);
    copy_spans(block.stacks, stack + activation.frame, callee.parameters, stack + frame_of(thread),
               program.calls[instruction.target].arguments);
    thread.calls.push_back(std::move(activation));
  }
  split_off({callee.begin, lanes, running_.depth + 1});
}

void Warp::return_to_caller(const Instruction& instruction, Mask lanes) {
  const Program& program = *launch.program;
  const Function& callee = program.functions[instruction.function];
  for (const u32 lane : LanesOf{lanes}) {
    Thread& thread = threads[lane];
    Activation activation = std::move(thread.calls.back());
    thread.calls.pop_back();
    const Call& site = program.calls[program.code[activation.return_pc - 1].target];
    const u64 stack = stack_of(*this, lane);
    copy_spans(block.stacks, stack + frame_of(thread), site.results, stack + activation.frame,
               callee.results);
    if (!activation.saved.empty()) swap_registers(*this, callee, lane, activation.saved);
    split_off({activation.return_pc, lane_bit(lane), running_.depth - 1});
  }
}

void Warp::call_builtin(const Instruction& instruction, Mask lanes, const Function& function) {
  launch.require_order();
  const Call& site = launch.program->calls[instruction.target];
  for (const u32 lane : LanesOf{lanes}) {
    const u64 frame = stack_of(*this, lane) + frame_of(threads[lane]);
    std::vector<u64> values;
    for (const FrameSpan& span : site.arguments) {
      std::memcpy(&values.emplace_back(), block.stacks.data + frame + span.offset,
                  std::min<std::size_t>(span.bytes, sizeof(u64)));
    }
    const u64 result = function.builtin(*this, instruction, lane, values);
    for (const FrameSpan& span : site.results) {
      std::memcpy(block.stacks.data + frame + span.offset, &result,
                  std::min<std::size_t>(span.bytes, sizeof result));
      std::memset(block.stacks.defined + frame + span.offset, 0xff, span.bytes);
    }
  }
}

}  // namespace warpcheck::emu
