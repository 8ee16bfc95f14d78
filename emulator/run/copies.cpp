#include "emulator/run/copies.hpp"

#include <algorithm>
#include <cstring>

#include "emulator/isa/formats.hpp"
#include "emulator/run/mbarrier.hpp"

namespace warpcheck::emu {
namespace copies {

/// A persistent kernel may never wait for its stores to land.
constexpr std::size_t kMostPending = 256;
constexpr u64 kLargestPiece = 128;

void add(const Copy& copy, std::vector<Stretch>& side, Access::Kind kind, Address address,
         u32 bytes, u32 at) {
  if (!side.empty()) {
    Stretch& last = side.back();
    if (last.buffer->holds(address, bytes)) {
      const u64 offset = address - last.buffer->base;
      if (offset == last.offset + last.bytes && at == last.at + last.bytes) {
        last.bytes += bytes;
      } else {
        side.push_back({last.buffer, offset, bytes, at});
      }
      return;
    }
  }
  Buffer& buffer =
      checked_buffer(*copy.warp, *copy.instruction, copy.lane, address, {kind, bytes, 1});
  if (buffer.space != Space::generic) side.push_back({&buffer, address - buffer.base, bytes, at});
}

/// To the observers, global memory is accessed when the copy is issued, and by its thread.
void show_global(const Copy& copy, std::span<const Stretch> side, Access::Kind kind) {
  for (const Stretch& stretch : side) {
    if (stretch.buffer->space == Space::shared) return;
    const Address start = stretch.buffer->base + stretch.offset, end = start + stretch.bytes;
    for (Address address = start; address < end;) {
      const u64 aligned = u64{1} << std::countr_zero(address | kLargestPiece);
      const u64 bytes = std::min(aligned, std::bit_floor(end - address));
      notify_lane(*copy.warp, *copy.instruction, copy.lane, kind, *stretch.buffer, address, bytes);
      address += bytes;
    }
  }
}

void read_source(Copy& copy) {
  if (std::exchange(copy.has_read, true)) return;
  for (const auto& [buffer, offset, bytes, at] : copy.from) {
    if (buffer->is_freed) continue;
    std::memcpy(&copy.data[at], buffer->data + offset, bytes);
    std::memcpy(&copy.defined[at], buffer->defined + offset, bytes);
    for (u32 i = 0; copy.rounds_to_tf32 && i < bytes; i += 4) {
      auto* const word = reinterpret_cast<u32*>(&copy.data[at + i]);
      *word = encode_float(kTf32, decode_float(kSingle, *word)) << 13;
    }
  }
}

void reduce_into(const Copy& copy, const Stretch& stretch) {
  // Unlike `red` in global memory, it keeps an f32 subnormal unless its tensor map says not to.
  const bool keeps = copy.type.bits == 32 && !copy.flushes;
  const Modes modes{.types = {copy.type}, .space = keeps ? Space::shared : Space::global};
  const u32 size = copy.type.bytes();
  u8* const data = stretch.buffer->data + stretch.offset;
  u8* const defined = stretch.buffer->defined + stretch.offset;
  for (u32 at = 0; at < stretch.bytes; at += size) {
    u64 old = 0, brought = 0;
    std::memcpy(&old, data + at, size);
    std::memcpy(&brought, &copy.data[stretch.at + at], size);
    const u64 result = copy.reduce(modes, old, brought, 0);
    std::memcpy(data + at, &result, size);
  }
  for (u32 at = 0; at < stretch.bytes; ++at) defined[at] &= copy.defined[stretch.at + at];
}

void land(Copy& copy) {
  Launch& launch = copy.warp->launch;
  read_source(copy);
  for (const Stretch& stretch : copy.to) {
    const auto& [buffer, offset, bytes, at] = stretch;
    if (buffer->is_freed) continue;
    if (copy.reduce != nullptr) {
      reduce_into(copy, stretch);
    } else {
      std::memcpy(buffer->data + offset, &copy.data[at], bytes);
      std::memcpy(buffer->defined + offset, &copy.defined[at], bytes);
    }
    // Otherwise the observer of undefined values keeps this.
    if (!launch.options.deep_checks) std::memset(buffer->defined + offset, 0xff, bytes);
  }
  ++launch.progress;
  for (Observer* observer : launch.observers) observer->copy_landed(copy);
  if (copy.mbarrier != 0)
    Mbarrier(*copy.warp, *copy.instruction, copy.lane, copy.mbarrier)
        .complete_bytes(copy.data.size());
}

}  // namespace copies

void Copy::reserve(u32 bytes) {
  data.assign(bytes, 0);
  defined.assign(bytes, 0xff);
}

void Copy::read(Address address, u32 bytes, u32 at) {
  copies::add(*this, from, Access::Kind::read, address, bytes, at);
}

void Copy::write(Address address, u32 bytes, u32 at) {
  copies::add(*this, to, Access::Kind::write, address, bytes, at);
}

void Copies::issue(Copy copy) {
  Launch& launch = copy.warp->launch;
  copy.number = ++launch.copies_issued;
  copy.group = copy.warp->threads[copy.lane].committed_bulk_groups;
  if (copy.mbarrier == 0) {
    copy.warp->lanes_with_bulk_groups |= lane_bit(copy.lane);
  } else {
    const Mbarrier mbarrier(*copy.warp, *copy.instruction, copy.lane, copy.mbarrier);
    if (!copy.to.empty() && copy.to[0].buffer->owner != mbarrier.owner()) {
      copy.warp->stop(Finding::Kind::barrier,
                      "a copy's mbarrier is not in the block that the copy goes to",
                      *copy.instruction, copy.lane);
    }
  }
  if (!launch.observers.empty()) {
    copies::show_global(copy, copy.from, Access::Kind::read);
    copies::show_global(copy, copy.to,
                        copy.reduce != nullptr ? Access::Kind::update : Access::Kind::write);
    for (Observer* observer : launch.observers) observer->copy_issued(copy);
  }
  ++launch.progress;
  pending_.push_back(std::move(copy));
  if (pending_.size() > copies::kMostPending) land_at(0);
  if (launch.is_adversarial() && launch.random.below(4) == 0) land_any(launch.random);
}

void Copies::land_at(std::size_t index) {
  Copy copy = std::move(pending_[index]);
  pending_.erase(pending_.begin() + static_cast<std::ptrdiff_t>(index));
  copies::land(copy);
}

bool Copies::land_one_for(const Buffer& buffer, u64 offset) {
  const Address home = buffer.home_of(offset);
  const auto found = std::ranges::find_if(pending_, [&](const Copy& copy) {
    return static_cast<u32>(copy.mbarrier ^ home) % (1 << kRankShift) == 0 &&
           copy.warp->block.find(copy.mbarrier)->owner == buffer.owner;
  });
  if (found == pending_.end()) return false;
  land_at(found - pending_.begin());
  return true;
}

void Copies::wait(Warp& warp, u32 lane, u32 groups, bool only_reads) {
  for (std::size_t index = 0; index < pending_.size();) {
    Copy& copy = pending_[index];
    const bool is_due =
        copy.warp == &warp && copy.lane == lane && copy.mbarrier == 0 && copy.group < groups;
    if (is_due && !only_reads) {
      land_at(index);
      continue;
    }
    if (is_due) copies::read_source(copy);
    ++index;
  }
}

void Copies::land_any(Random& random) {
  if (!pending_.empty()) land_at(random.below(pending_.size()));
}

void Copies::land_all_of(const Block& block) {
  const auto is_its = [&](const std::vector<Stretch>& side) {
    return !side.empty() && side[0].buffer->owner == &block;
  };
  for (std::size_t index = 0; index < pending_.size();) {
    const Copy& copy = pending_[index];
    if (is_its(copy.from) || is_its(copy.to) || (copy.to.empty() && &copy.warp->block == &block)) {
      land_at(index);
    } else {
      ++index;
    }
  }
}

}  // namespace warpcheck::emu
