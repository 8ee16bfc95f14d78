#include "emulator/run/speculation.hpp"

#include <algorithm>
#include <cstring>

namespace warpcheck::emu {
namespace {

/// Enough to even out blocks of unlike cost, and few enough to keep neighbours together.
constexpr u64 kRangesInThread = 32;

Pages copy_of(const u8* bytes, u64 count) {
  Pages copy(count);
  std::memcpy(copy.data(), bytes, count);
  return copy;
}

}  // namespace

Speculation::Speculation(Range blocks, u32 threads, u64 most_bytes)
    : end_(blocks.end),
      step_(std::max<u64>((blocks.end - blocks.first) / threads / kRangesInThread, 1)),
      next_(blocks.first),
      room_(most_bytes) {}

Speculation::Range Speculation::take_blocks() {
  const u64 first = has_given_up_ ? end_ : std::min(next_.fetch_add(step_), end_);
  return {first, std::min(first + step_, end_)};
}

void Speculation::keep(const Buffer& buffer) {
  const std::scoped_lock lock(mutex_);
  if (kept_.contains(&buffer)) return;
  // The host could see what is undone later.
  if (buffer.is_on_host() || buffer.bytes > room_) throw GivenUp{};
  room_ -= buffer.bytes;
  const bool is_uniform = std::memcmp(buffer.defined, buffer.defined + 1, buffer.bytes - 1) == 0;
  kept_.emplace(&buffer, Kept{copy_of(buffer.data, buffer.bytes),
                              is_uniform ? Pages() : copy_of(buffer.defined, buffer.bytes),
                              buffer.defined[0]});
}

void Speculation::restore() const {
  for (const auto& [buffer, kept] : kept_) {
    std::memcpy(buffer->data, kept.data.data(), buffer->bytes);
    if (kept.defined.size() == 0) {
      std::memset(buffer->defined, kept.all_defined, buffer->bytes);
    } else {
      std::memcpy(buffer->defined, kept.defined.data(), buffer->bytes);
    }
  }
}

}  // namespace warpcheck::emu
