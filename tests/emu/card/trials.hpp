#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "emulator/isa/table.hpp"

/// A kernel and operands for each instruction form, to run on a card and on the emulator.
namespace warpcheck::emu::card {

constexpr u32 kBlockThreads = 256, kThreads = 1024;
/// Each thread has a record of inputs and one of outputs, in words of 64 bits.
constexpr u32 kInputWords = 8, kOutputWords = 4;
/// The kernels' third parameter.
struct alignas(64) Blob {
  u64 low = 0x8091a2b3c4d5e6f7, high = 0x0f1e2d3c4b5a6978;
};

/// What one operand is drawn from.
struct Draw {
  enum class Kind {
    edges_and_random,
    clustered,
    below_32,
    // These fill a word with elements.
    summands,
    small_whole,
    random_bits,
    packed
  };
  Type type;
  Kind kind = Kind::edges_and_random;
};

struct Trial {
  std::string name;  ///< The mnemonic and the signature.
  const Form* form;
  std::string body;
  std::vector<Draw> draws;  ///< For each word of a thread's inputs.
  Type result;              ///< Of the first output.
  std::string directives;   ///< Of the kernel.
};

/// Forms that give nothing to compare: they stop the kernel or read the time.
bool has_trial(const Form& form);
std::vector<Trial> all_trials();
/// The kernels are named "trial0", "trial1", ...
std::string module_of(std::span<const Trial> trials);
const std::vector<u64>& inputs_of(const Trial& trial);
/// Calls `use(trial, outputs)` for each.
void run_on_emulator(std::span<const Trial> trials,
                     const std::function<void(const Trial&, std::span<const u64>)>& use);

}  // namespace warpcheck::emu::card
