#include "interposer/allocations.hpp"

#include <algorithm>

namespace warpcheck::interposer {

void* Allocations::allocate(const Allocation& allocation) {
  if (allocation.bytes == 0) return nullptr;
  const bool is_device = allocation.kind == Allocation::Kind::device;
  require(allocation.bytes <= (is_device ? free_bytes() : 4 * target_.memory_bytes),
          cudaErrorMemoryAllocation);
  Pool* const pool = allocation.pool == nullptr ? nullptr : &pools.at(allocation.pool);
  emu::Region region = runner_.next_region(allocation.bytes);
  region.is_on_host = !is_device;
  const emu::Address start = machine_.allocate(region);
  held_[start] = allocation;
  if (is_device) device_bytes_ += allocation.bytes;
  if (pool != nullptr)
    pool->most_used_bytes = std::max(pool->most_used_bytes, pool->used_bytes += allocation.bytes);
  runner_.allocated(start);
  return pointer_to(start);
}

void Allocations::adopt(void* memory, std::size_t bytes, unsigned flags) {
  const emu::Address start = address_of(memory);
  require(memory != nullptr && bytes != 0 && !emu::is_device_address(start));
  const std::optional<Found> first = find(memory);
  require(!first || first->allocation.kind == Allocation::Kind::registered);
  const auto next = held_.lower_bound(start);
  require(!first && (next == held_.end() || next->first - start >= bytes),
          cudaErrorHostMemoryAlreadyRegistered);
  machine_.adopt(runner_.next_region(bytes), memory);
  held_[start] = {Allocation::Kind::registered, bytes, flags};
  runner_.allocated(start);
}

Allocation Allocations::take(const void* pointer, std::initializer_list<Allocation::Kind> kinds) {
  const auto held = held_.find(address_of(pointer));
  require(held != held_.end() && std::ranges::count(kinds, held->second.kind) != 0);
  const Allocation allocation = held->second;
  held_.erase(held);
  if (allocation.kind == Allocation::Kind::device) device_bytes_ -= allocation.bytes;
  if (pools.has(allocation.pool)) pools.at(allocation.pool).used_bytes -= allocation.bytes;
  runner_.freed(address_of(pointer));
  return allocation;
}

void Allocations::release(emu::Address start) { machine_.release(start); }

void Allocations::release_all() {
  for (const emu::Address start : starts()) {
    take(pointer_to(start), {held_.at(start).kind});
    release(start);
  }
}

std::optional<Allocations::Found> Allocations::find(const void* pointer) const {
  const std::optional<emu::Extent> extent = machine_.extent_near(address_of(pointer));
  if (!extent || extent->is_freed || address_of(pointer) - extent->start >= extent->bytes)
    return std::nullopt;
  if (const auto held = held_.find(extent->start); held != held_.end())
    return Found{held->first, held->second};
  using enum Allocation::Kind;
  return Found{extent->start, {extent->is_on_host ? managed : device, extent->bytes}};
}

std::vector<emu::Address> Allocations::starts() const {
  std::vector<emu::Address> all;
  all.reserve(held_.size());
  for (const auto& entry : held_) all.push_back(entry.first);
  return all;
}

}  // namespace warpcheck::interposer
