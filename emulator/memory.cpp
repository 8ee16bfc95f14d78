#include "emulator/memory.hpp"

#include <cxxabi.h>
#include <fmt/core.h>

#include <charconv>
#include <cstdlib>

#include "support/text.hpp"

namespace warpcheck::emu {
namespace {

constexpr u64 kMaxRegionBytes = u64{1} << (kWindowBits - 2);
/// A window stays empty for this many releases, so that a stale pointer is caught.
constexpr std::size_t kQuarantinedWindows = 4096;
/// How far from memory on the host an address may lie, and still be taken to have strayed from it.
constexpr u64 kHostReach = 4096;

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

/// Of "_ZN3cub4scanI...", "scan": each name has its length ahead of it.
std::string_view innermost_name(std::string_view mangled) {
  std::string_view name = mangled, rest = mangled.substr(mangled.starts_with("_ZN") ? 3 : 2);
  for (std::size_t length = 0;;) {
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), length);
    rest.remove_prefix(end - rest.data());
    if (error != std::errc() || length == 0 || length > rest.size()) return name;
    name = rest.substr(0, length);
    rest.remove_prefix(length);
  }
}

}  // namespace

std::string Buffer::element_at(Address address) const {
  const auto offset = static_cast<s64>(address - base);
  const auto size = static_cast<s64>(std::max<std::size_t>(region->element_bytes, 1));
  const s64 position = (offset < 0 ? offset - size + 1 : offset) / size;
  if (space != Space::global || region->element_bytes == 0)
    return fmt::format("byte {} of {}", offset, region->name);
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
  if (region.is_on_host) return allocate_on_host(region);
  const u64 skew = region.misalignment % 16;  // An access is as aligned on the host as it says.
  const u64 padded = round_up(region.bytes + skew, 64);
  auto allocation = std::make_unique<Allocation>(Allocation{region, Pages(2 * padded)});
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

Buffer& GlobalMemory::allocate_on_host(const Region& region) {
  Mapping mapping(region.bytes + region.misalignment % 256);
  Buffer& buffer = adopt(region, mapping.data() + region.misalignment % 256);
  on_host_.at(buffer.base)->mapping = std::move(mapping);
  return buffer;
}

// The host's stores are not seen, so all of it counts as initialised.
Buffer& GlobalMemory::adopt(const Region& region, u8* memory) {
  const auto base = reinterpret_cast<Address>(memory);
  auto allocation = std::make_unique<Allocation>(Allocation{region, Pages(region.bytes + 16)});
  allocation->region.is_on_host = true;
  allocation->buffer = {.base = base,
                        .bytes = region.bytes,
                        .data = memory,
                        .defined = allocation->pages.data() + base % 16,
                        .region = &allocation->region};
  const std::byte defined{0xff};
  write_pattern(allocation->buffer.defined, region.bytes, {&defined, 1});
  return (on_host_[base] = std::move(allocation))->buffer;
}

Buffer* GlobalMemory::find_on_host(Address address, bool freed) const {
  if (on_host_.empty()) return nullptr;
  const auto after = on_host_.upper_bound(address);
  Buffer* near = nullptr;
  if (after != on_host_.begin()) {
    Buffer& before = std::prev(after)->second->buffer;
    if (address - before.base < before.bytes + kHostReach) near = &before;
  }
  if (near == nullptr && after != on_host_.end() && after->first - address <= kHostReach)
    near = &after->second->buffer;
  return near != nullptr && near->is_freed == freed ? near : nullptr;
}

const Buffer* GlobalMemory::find_freed(Address address) const {
  if (address < kFirstWindow) return find_on_host(address, true);
  const u64 index = window_of(address) - kReservedWindows;
  return index < windows_.size() && windows_[index]->buffer.is_freed ? &windows_[index]->buffer
                                                                     : nullptr;
}

GlobalMemory::Allocation& GlobalMemory::owner_of(const Buffer& buffer) const {
  return *(buffer.is_on_host() ? on_host_.at(buffer.base)
                               : windows_[window_of(buffer.base) - kReservedWindows]);
}

void GlobalMemory::release(Address address) {
  Buffer* const buffer = find(address);
  if (buffer == nullptr) return;
  spoiled(*buffer) = {};
  buffer->is_freed = true;
  if (buffer->is_on_host()) return release_on_host(buffer->base);
  released_.push_back(window_of(address) - kReservedWindows);
  windows_[released_.back()]->pages = {};
}

void GlobalMemory::release_on_host(Address base) {
  Allocation& allocation = *on_host_.at(base);
  if (allocation.mapping.data() == nullptr) return void(on_host_.erase(base));
  allocation.mapping.revoke();
  allocation.pages = {};
  released_on_host_.push_back(base);
  if (released_on_host_.size() <= kQuarantinedWindows) return;
  on_host_.erase(released_on_host_.front());
  released_on_host_.pop_front();
}

std::string describe_stray(const GlobalMemory& memory, Address address, u64 count) {
  const std::string size = count_of(static_cast<s64>(count), "byte");
  if (const Buffer* freed = memory.find_freed(address); freed != nullptr && freed->is_near(address))
    return fmt::format("{} at {}, which has been freed", size, freed->element_at(address));
  if (address < (1 << 20))
    return fmt::format("{} through a null pointer (offset {})", size, address);
  return fmt::format("{} at an address that is in no allocation", size);
}

std::string readable_name(std::string_view mangled) {
  // The demangler's time and memory can grow exponentially with a name's length.
  constexpr std::size_t kLongestName = 256;
  std::string name(mangled);
  if (!name.starts_with("_Z")) return name;
  if (name.size() > kLongestName) return std::string(innermost_name(mangled));
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
  const std::string shortened = plain ? without_parameters(plain.get()) : "";
  return shortened.empty() ? name : shortened;
}

}  // namespace warpcheck::emu
