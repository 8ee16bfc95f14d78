#pragma once

// A kernel that has no launcher, as programs load it through the driver.

#include <concepts>
#include <string>
#include <variant>
#include <vector>

#include "warpcheck/handles.hpp"

namespace warpcheck {

/// Stands for the pointer to the contract's workspace.
inline constexpr struct WorkspaceArgument {
} kWorkspace;

/// What one parameter is given. A number takes the width that the kernel declares.
struct KernelArgument {
  KernelArgument(const TensorHandle& tensor) : value(tensor) {}
  KernelArgument(const Extent& integer) : value(integer) {}
  KernelArgument(std::integral auto constant) : value(Extent(constant)) {}
  KernelArgument(const Scalar& real) : value(real) {}
  KernelArgument(WorkspaceArgument workspace) : value(workspace) {}

  std::variant<TensorHandle, Extent, Scalar, WorkspaceArgument> value;
};

struct KernelCall {
  std::string name;                 ///< As its `.entry` line spells it.
  std::vector<Extent> grid, block;  ///< One to three axes each.
  std::vector<KernelArgument> arguments;
  Extent shared_bytes = 0;  ///< The dynamic ones.
};

}  // namespace warpcheck
