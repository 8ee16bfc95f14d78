#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "emulator/machine.hpp"
#include "interposer/kernels.hpp"
#include "interposer/timeline.hpp"

// What a stream or a graph holds, as data, and what each kind does to the machine.
namespace warpcheck::interposer {

/// A CUDA call, and the host's stack when it was made.
struct Origin {
  const char* call;
  std::vector<void*> stack;
};

struct KernelLaunch {
  const Kernel* kernel;
  emu::LaunchShape shape;
  std::vector<std::byte> parameters;
  bool is_cooperative = false;
  std::uint64_t resident_blocks = 0;
  bool is_watched = false;    ///< It takes part in an experiment.
  bool is_dependent = false;  ///< It may start before the kernel ahead of it has finished.
};

/// In bytes, rows and planes.
struct Box {
  std::size_t width, height = 1, depth = 1;

  std::size_t bytes() const { return width * height * depth; }
};

struct Pitched {
  emu::Address start;
  std::size_t row_pitch = 0, plane_pitch = 0;
};

struct Copy {
  Pitched to, from;
  Box box;
};

struct Fill {
  Pitched to;
  std::uint32_t value;
  std::size_t value_bytes;
  Box box;
};

struct HostCall {
  std::function<void()> function;
};

/// An allocation or a free in a stream's order. It leaves the bytes undefined.
struct PoolChange {
  emu::Address start;
  std::size_t bytes;
  std::shared_ptr<void> keeper = {};  ///< What a graph frees lasts as long as the graph.
};

struct Work {
  std::variant<std::monostate, KernelLaunch, Copy, Fill, HostCall, PoolChange> step;
  std::shared_ptr<const Origin> origin = {};  ///< Null in a check.
};

/// Returns what has stopped it. Of the options, all but a launch use only the footprint.
std::optional<emu::Finding> perform(emu::Machine& machine, const Work& work,
                                    emu::RunOptions options);
/// The same as the next work of a timeline, which keeps a kernel's footprint if there is one.
std::optional<emu::Finding> perform(emu::Machine& machine, const Work& work,
                                    emu::RunOptions options, Timeline& timeline,
                                    const std::shared_ptr<emu::Footprint>& footprint);

}  // namespace warpcheck::interposer
