#include "interposer/registry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "emulator/fat_binary.hpp"
#include "interposer/images.hpp"
#include "interposer/kernels.hpp"

namespace warpcheck::interposer {
namespace {

/// One that cannot be read is left to the first launch from it, which reports it.
void for_each_fat_binary(const auto& visit) {
  for (const Registry::Image& image : registry().images) {
    for (const void* header : image.fat_binaries) {
      try {
        visit(emu::fat_binary_at(header));
      } catch (const emu::Unsupported&) {
        continue;
      }
    }
  }
}

}  // namespace

Registry& registry() {
  static auto* const never_destroyed = new Registry;
  return *never_destroyed;
}

void require_ptx(const emu::Target& target) {
  const auto has_ptx = [&](const auto& kernel) {
    return std::ranges::any_of(
        registry().images[kernel.second.image].fat_binaries, [&](const void* header) {
          return emu::extract_ptx(emu::fat_binary_at(header), target).has_value();
        });
  };
  if (!registry().kernels.empty() && std::ranges::none_of(registry().kernels, has_ptx))
    refuse_without_ptx(target);
}

std::vector<int> ptx_architectures(const emu::Target& target) {
  std::set<int> architectures;
  for_each_fat_binary([&](std::span<const std::byte> image) {
    if (const auto architecture = emu::ptx_architecture(image, target))
      architectures.insert(*architecture);
  });
  return {architectures.begin(), architectures.end()};
}

std::vector<std::string> codes_not_run(const emu::Target& target) {
  std::set<std::pair<int, std::string>> others;
  for_each_fat_binary([&](std::span<const std::byte> image) {
    const std::optional<int> run = emu::ptx_architecture(image, target);
    for (const emu::FatCode& code : emu::list_codes(image)) {
      if (run && code.architecture != *run) others.emplace(code.architecture, code.suffix);
    }
  });
  std::vector<std::string> names;
  names.reserve(others.size());
  for (const auto& [architecture, suffix] : others)
    names.push_back(fmt::format("sm_{}{}", architecture, suffix));
  return names;
}

std::vector<std::string> registered_kernels() {
  std::vector<std::string> keys;
  for (const auto& [function, symbol] : registry().kernels)
    keys.push_back(kernel_key(symbol.name, std::to_string(symbol.image)));
  return keys;
}

}  // namespace warpcheck::interposer
