#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "emulator/machine.hpp"
#include "support/files.hpp"

namespace warpcheck::emu {

inline std::string built_file(const std::string& name) {
  return read_file(std::string(EMU_PTX_DIR) + "/" + name, 1 << 26);
}

/// A machine with one module, and launches that read like CUDA's.
class Rig {
 public:
  explicit Rig(std::string ptx, const Target& target = kTargets[0])
      : machine(target), module(machine.load(std::move(ptx))) {}

  template <typename T>
  Address upload(const std::vector<T>& values, const std::string& name = "x") {
    const Address address = allocate<T>(values.size(), name, Role::scratch);
    machine.write(address, std::as_bytes(std::span(values)));
    return address;
  }

  template <typename T>
  Address allocate(std::size_t count, const std::string& name = "y", Role role = Role::output) {
    const Address address = machine.allocate({name, count * sizeof(T), sizeof(T)});
    machine.set_role(address, role);
    return address;
  }

  template <typename T>
  std::vector<T> download(Address address, std::size_t count) const {
    std::vector<T> values(count);
    if (const auto finding = machine.read(std::as_writable_bytes(std::span(values)), address)) {
      throw std::runtime_error(finding->summary);
    }
    return values;
  }

  template <typename... Arguments>
  std::optional<Finding> launch(std::string_view name, const LaunchShape& shape,
                                const Arguments&... arguments) {
    const Machine::KernelId kernel = machine.kernel(module, name);
    const KernelSignature& signature = machine.signature(kernel);
    std::vector<std::byte> bytes(signature.parameter_bytes);
    [[maybe_unused]] std::size_t next = 0;
    (std::memcpy(&bytes.at(signature.parameters.at(next++).offset),
                 static_cast<const void*>(&arguments), sizeof arguments),
     ...);
    return machine.launch(kernel, shape, bytes, options);
  }

  /// The finding as text, which is empty if there is none.
  template <typename... Arguments>
  std::string run(std::string_view name, const LaunchShape& shape, const Arguments&... arguments) {
    const std::optional<Finding> finding = launch(name, shape, arguments...);
    if (!finding) return "";
    std::string text = finding->summary;
    for (const Site& site : finding->sites) {
      text += fmt::format("\n{}: {}, block ({},{},{}), thread ({},{},{}), {}", site.action,
                          site.kernel, site.block.x, site.block.y, site.block.z, site.thread.x,
                          site.thread.y, site.thread.z,
                          site.file.empty() ? fmt::format("PTX line {}", site.ptx_line)
                                            : fmt::format("{}:{}", site.file, site.line));
    }
    return text;
  }

  Machine machine;
  Machine::ModuleId module;
  RunOptions options;
};

}  // namespace warpcheck::emu
