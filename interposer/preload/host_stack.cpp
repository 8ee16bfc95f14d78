#include "interposer/preload/host_stack.hpp"

#include <backtrace.h>
#include <execinfo.h>
#include <fmt/core.h>

#include <algorithm>

#include "emulator/memory.hpp"
#include "interposer/error.hpp"
#include "interposer/imports.hpp"

namespace warpcheck::interposer {
namespace {

constexpr int kMostFrames = 32;

void ignore_error(void* /*data*/, const char* /*message*/, int /*number*/) {}

/// What is at a return address, from the innermost inlined function outwards.
const std::vector<HostPlace>& frames_at(const void* address) {
  static auto& known = *new std::map<const void*, std::vector<HostPlace>>;
  static auto& states = *new std::map<std::string, backtrace_state*>;
  const auto [entry, is_new] = known.try_emplace(address);
  std::vector<HostPlace>& frames = entry->second;
  if (!is_new) return frames;
  // A state knows only the libraries that were loaded before it.
  backtrace_state*& state = states[object_at(address)];
  if (state == nullptr) state = backtrace_create_state(nullptr, 0, ignore_error, nullptr);
  const auto add_line = [](void* to, std::uintptr_t, const char* file, int line, const char* name) {
    if (file != nullptr)
      static_cast<std::vector<HostPlace>*>(to)->push_back(
          {name != nullptr ? name : "", file, line});
    return 0;
  };
  const auto add_symbol = [](void* to, std::uintptr_t, const char* name, std::uintptr_t,
                             std::uintptr_t) {
    if (name != nullptr) static_cast<std::vector<HostPlace>*>(to)->push_back({name});
  };
  backtrace_pcinfo(state, address_of(address) - 1, add_line, ignore_error, &frames);
  if (frames.empty())
    backtrace_syminfo(state, address_of(address) - 1, add_symbol, ignore_error, &frames);
  if (frames.empty()) frames.push_back({object_at(address)});
  return frames;
}

bool is_of_a_library(const HostPlace& frame) {
  const auto has_any = [](const std::string& text, std::initializer_list<const char*> parts) {
    return std::ranges::any_of(parts,
                               [&](const char* part) { return text.find(part) != text.npos; });
  };
  if (has_any(frame.function, {"__device_stub_", "__cudaLaunchKernel"})) return true;
  if (!frame.file.empty())
    return has_any(frame.file, {"/include/crt/", "/include/cccl/", "/include/c++/",
                                "/cuda_runtime.h", "/tmpxft_"});
  return has_any("^" + frame.function, {"^_ZN6thrust", "^_ZNK6thrust", "^_ZN3cub", "^_ZN4cuda",
                                        "^_ZNSt", "^_ZSt", "cudaMalloc", "cudaLaunch"});
}

}  // namespace

std::shared_ptr<const Origin> origin_here(const char* call) {
  std::array<void*, kMostFrames> stack{};
  const int depth = ::backtrace(stack.data(), kMostFrames);
  return std::make_shared<const Origin>(
      Origin{call, std::vector<void*>(stack.begin(), stack.begin() + depth)});
}

std::string HostPlace::words() const {
  return file.empty() ? "in " + function : fmt::format("at {}:{}", file, line);
}

HostPlace place_of(const Origin& origin, const std::string& kernel) {
  static const auto& ours = *new std::string(object_at(reinterpret_cast<void*>(&origin_here)));
  for (const void* address : origin.stack) {
    if (object_at(address) == ours) continue;
    for (HostPlace frame : frames_at(address)) {
      if (is_of_a_library(frame)) continue;
      // A copy that the compiler has specialised has a suffix such as ".constprop.1".
      if (frame.function.starts_with("_Z"))
        frame.function = emu::readable_name(frame.function.substr(0, frame.function.find('.')));
      if (kernel.empty() || frame.function.substr(0, frame.function.find('<')) != kernel)
        return frame;
    }
  }
  return {"a library"};
}

}  // namespace warpcheck::interposer
