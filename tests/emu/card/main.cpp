// Records what a real card does. `tests/emu/card/record` shows how it is used.

#include <fmt/core.h>

#include <cstring>
#include <filesystem>
#include <numeric>
#include <utility>

#include "support/files.hpp"
#include "tests/emu/card/driver.hpp"
#include "tests/emu/card/results.hpp"

namespace warpcheck::emu::card {
namespace {

constexpr std::size_t kTrialWords = kThreads * kOutputWords;
constexpr std::size_t kLargestFile = std::size_t{1} << 30;

/// Returns the card's name.
std::string open_card() {
  CUcontext context = nullptr;
  char name[256];
  WARPCHECK_DRIVER(cuInit, 0);
  WARPCHECK_DRIVER(cuDevicePrimaryCtxRetain, &context, 0);
  WARPCHECK_DRIVER(cuCtxSetCurrent, context);
  WARPCHECK_DRIVER(cuDeviceGetName, name, int{sizeof name}, 0);
  return name;
}

CUdeviceptr allocate(std::size_t bytes) {
  CUdeviceptr address = 0;
  WARPCHECK_DRIVER(cuMemAlloc, &address, bytes);
  return address;
}

CUmodule load(const std::string& ptx) {
  CUmodule module = nullptr;
  WARPCHECK_DRIVER(cuModuleLoadData, &module, ptx.c_str());
  return module;
}

void launch(CUmodule module, const std::string& name, u32 blocks, u32 threads,
            std::vector<void*> parameters) {
  CUfunction kernel = nullptr;
  WARPCHECK_DRIVER(cuModuleGetFunction, &kernel, module, name.c_str());
  WARPCHECK_DRIVER(cuLaunchKernel, kernel, blocks, 1, 1, threads, 1, 1, 0, nullptr,
                   parameters.data(), nullptr);
  WARPCHECK_DRIVER(cuStreamSynchronize, nullptr);
}

/// Those that the results, of an earlier recording, do not answer.
std::vector<Trial> open_trials(const CardResults& known) {
  std::vector<Trial> trials = all_trials();
  std::erase_if(trials, [&](const Trial& trial) { return known.answers(trial); });
  return trials;
}

CardResults results_in(const std::string& path) {
  return path.empty() ? CardResults() : parse_results(read_file(path, kLargestFile));
}

/// The raw file is the card's name on a line, and then every trial's outputs. A trial that kills
/// the context gets zeros, and another call goes on after it.
void run_trials(const std::string& raw_path, const std::string& known_path) {
  std::vector<Trial> trials = open_trials(results_in(known_path));
  std::string raw = open_card() + "\n";
  if (std::filesystem::exists(raw_path)) raw = read_file(raw_path, kLargestFile);
  CUmodule module = load(module_of(trials));
  CUdeviceptr in = allocate(8 * kThreads * kInputWords), out = allocate(8 * kTrialWords);
  Blob blob;
  for (std::size_t i = raw.size() / (8 * kTrialWords); i < trials.size(); ++i) {
    WARPCHECK_DRIVER(cuMemcpyHtoD, in, inputs_of(trials[i]).data(), 8 * kThreads * kInputWords);
    WARPCHECK_DRIVER(cuMemsetD8, out, 0, 8 * kTrialWords);
    raw.resize(raw.size() + 8 * kTrialWords);
    try {
      launch(module, fmt::format("trial{}", i), kThreads / kBlockThreads, kBlockThreads,
             {&in, &out, &blob});
    } catch (const std::runtime_error& error) {
      write_file(raw_path, raw);
      throw std::runtime_error(trials[i].name + ": " + error.what());
    }
    WARPCHECK_DRIVER(cuMemcpyDtoH, &raw[raw.size() - 8 * kTrialWords], out, 8 * kTrialWords);
  }
  write_file(raw_path, raw);
}

void show_differences(const Trial& trial, std::span<const u64> card,
                      std::span<const u64> emulator) {
  const std::string verdict = judge(trial, summarise(trial, card), emulator);
  if (verdict.empty()) return;
  fmt::print("{}: {}\n", trial.name, verdict);
  for (u32 word = 0, shown = 0; word < kTrialWords && shown < 3; ++word) {
    if (card[word] == emulator[word]) continue;
    const u64* const in = &inputs_of(trial)[word / kOutputWords * kInputWords];
    fmt::print("  thread {}: {:x} {:x} {:x} {:x} gives [{}] {:x}, not {:x}\n", word / kOutputWords,
               in[0], in[1], in[2], in[3], word % kOutputWords, emulator[word], card[word]);
    ++shown;
  }
}

/// Also prints where the emulator differs, operand by operand.
void store_results(const std::string& raw_path, const std::string& path,
                   const std::string& known_path) {
  const CardResults known = results_in(known_path);
  const std::vector<Trial> trials = open_trials(known);
  const std::string raw = read_file(raw_path, kLargestFile);
  std::size_t at = raw.find('\n') + 1;
  if (raw.size() - at != trials.size() * 8 * kTrialWords)
    throw std::runtime_error(raw_path + " was recorded for another table of instructions");
  CardResults results{.card = raw.substr(0, at - 1)};
  for (const Trial& trial : all_trials()) {
    if (known.answers(trial)) results.trials[trial.name] = known.trials.at(trial.name);
  }
  std::vector<u64> card(kTrialWords);
  run_on_emulator(trials, [&](const Trial& trial, std::span<const u64> emulator) {
    std::memcpy(card.data(), &raw[std::exchange(at, at + 8 * kTrialWords)], 8 * kTrialWords);
    results.trials[trial.name] = summarise(trial, card);
    show_differences(trial, card, emulator);
  });
  write_file(path, to_text(results));
}

/// Launches kernels of `hazards.cu` as that file describes, until one kills the context.
void run_hazards(const std::string& ptx_path, std::span<const std::string> names) {
  open_card();
  CUmodule module = load(read_file(ptx_path, kLargestFile));
  std::array<int, 128> values{};
  std::iota(values.begin(), values.end(), 1);
  for (const std::string& name : names) {
    fmt::print("launching {}\n", name);
    std::fflush(stdout);
    CUdeviceptr x = allocate(sizeof values), y = allocate(sizeof values),
                w = allocate(sizeof values), z = allocate(sizeof values);
    WARPCHECK_DRIVER(cuMemcpyHtoD, x, values.data(), sizeof values);
    WARPCHECK_DRIVER(cuMemsetD8, z, 0, sizeof values);
    launch(module, name, 2, 64, {&x, &y, &w, &z});
  }
}

int run_command(const std::vector<std::string>& words) {
  const auto is = [&](std::string_view command, std::size_t operands) {
    return words.size() > operands && words[0] == command;
  };
  const auto optional = [&](std::size_t index) { return index < words.size() ? words[index] : ""; };
  if (is("ptx", 0)) {
    fmt::print("{}", module_of(open_trials(results_in(optional(1)))));
  } else if (is("run", 1)) {
    run_trials(words[1], optional(2));
  } else if (is("store", 2)) {
    store_results(words[1], words[2], optional(3));
  } else if (is("hazards", 2)) {
    run_hazards(words[1], std::span(words).subspan(2));
  } else {
    fmt::print(stderr,
               "usage: emu_card ptx [KNOWN] | run RAW [KNOWN] | store RAW RESULTS [KNOWN] | "
               "hazards PTX KERNEL...\n"
               "KNOWN holds earlier results, whose trials are left out.\n");
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace warpcheck::emu::card

int main(int argc, char** argv) {
  try {
    return warpcheck::emu::card::run_command({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "emu_card: %s\n", error.what());
    return 1;
  }
}
