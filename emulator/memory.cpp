#include "emulator/memory.hpp"

#include <cxxabi.h>
#include <fmt/core.h>

#include <cstdlib>

#include "support/text.hpp"

namespace warpcheck::emu {
namespace {

constexpr u64 kMaxRegionBytes = u64{1} << (kWindowBits - 2);
/// A window stays empty for this many releases, so that a stale pointer is caught.
constexpr std::size_t kQuarantinedWindows = 256;

/// "tile" for "void ns::f<3>(int)::tile".
std::string without_parameters(std::string_view name) {
  std::string kept;
  int depth = 0;
  for (const char c : name) {
    if (c == '(' || c == '<') ++depth;
    if (depth == 0) kept += c;
    if (c == ')' || c == '>') --depth;
  }
  const std::size_t last_part = kept.find_last_of(": ");
  return last_part == std::string::npos ? kept : kept.substr(last_part + 1);
}

}  // namespace

std::string Buffer::element_at(Address address) const {
  const auto offset = static_cast<s64>(address - base);
  const auto size = static_cast<s64>(std::max<std::size_t>(region->element_bytes, 1));
  const s64 position = (offset < 0 ? offset - size + 1 : offset) / size;
  if (space != Space::global) return fmt::format("byte {} of {}", offset, region->name);
  if (region->shape.empty() || !holds(address, 1)) {
    return fmt::format("{}[{}]", region->name, position);
  }
  return element_name(region->name, region->shape, position);
}

std::string Buffer::describe_overrun(Address address, u64 count) const {
  const u64 size = space == Space::global ? std::max<std::size_t>(region->element_bytes, 1) : 1;
  return fmt::format("{} at {}, {} of its {}", count_of(static_cast<s64>(count), "byte"),
                     element_at(address), address < base ? "before the start" : "past the end",
                     count_of(static_cast<s64>(bytes / size), size == 1 ? "byte" : "element"));
}

Buffer& GlobalMemory::allocate(const Region& region) {
  if (region.bytes > kMaxRegionBytes) {
    throw Unsupported(fmt::format("{} is larger than the emulator's 256 GiB", region.name));
  }
  const u64 skew = region.misalignment % 16;  // An access is as aligned on the host as it says.
  const u64 padded = round_up(region.bytes + skew, 64);
  auto allocation = std::make_unique<Allocation>(Allocation{region, Pages(2 * padded), {}});
  u64 index = windows_.size();
  const bool full = index + kReservedWindows == kWindowCount;
  if (released_.size() > (full ? 0 : kQuarantinedWindows)) {
    index = released_.front();
    released_.pop_front();
  } else if (full) {
    throw Unsupported(fmt::format("the emulator holds at most {} allocations", index));
  } else {
    windows_.emplace_back();
  }
  allocation->buffer = {.base = kFirstWindow + ((index + kReservedWindows) << kWindowBits) +
                                (u64{1} << (kWindowBits - 1)) + region.misalignment % 256,
                        .bytes = region.bytes,
                        .data = allocation->pages.data() + skew,
                        .defined = allocation->pages.data() + padded + skew,
                        .region = &allocation->region};
  windows_[index] = std::move(allocation);
  return windows_[index]->buffer;
}

void GlobalMemory::release(Address address) {
  if (find(address) == nullptr) return;
  released_.push_back(window_of(address) - kReservedWindows);
  windows_[released_.back()].reset();
}

std::string readable_name(std::string_view mangled) {
  // The demangler's time and memory can grow exponentially with a name's length.
  constexpr std::size_t kLongestName = 256;
  std::string name(mangled);
  if (!name.starts_with("_Z") || name.size() > kLongestName) return name;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
  const std::string shortened = plain ? without_parameters(plain.get()) : "";
  return shortened.empty() ? name : shortened;
}

}  // namespace warpcheck::emu
