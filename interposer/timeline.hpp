#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>

#include "emulator/footprint.hpp"

namespace warpcheck::interposer {

/// One piece of work: the timeline that it is on, and its number among all work.
struct Tick {
  std::uint64_t timeline, number;
};

/// A vector clock: the work that is known to be over.
class Clock {
 public:
  bool covers(Tick tick) const {
    const auto known = latest_.find(tick.timeline);
    return known != latest_.end() && known->second >= tick.number;
  }

  void add(Tick tick) { latest_[tick.timeline] = std::max(latest_[tick.timeline], tick.number); }

  void join(const Clock& other) {
    for (const auto& [timeline, number] : other.latest_) add({timeline, number});
  }

 private:
  std::map<std::uint64_t, std::uint64_t> latest_;
};

/// Work that runs in order: a stream, or a chain of a graph's nodes.
struct Timeline {
  std::uint64_t id = next_number();
  Clock past;
  /// What its last work has used, if that is a kernel which a dependent launch could run beside.
  std::shared_ptr<const emu::Footprint> last_kernel = {};

  Tick advance() {
    const Tick tick{id, next_number()};
    past.add(tick);
    return tick;
  }

  static std::uint64_t next_number() {
    static std::uint64_t last = 0;
    return ++last;
  }
};

}  // namespace warpcheck::interposer
