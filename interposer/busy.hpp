#pragma once

#include <atomic>

#include "support/floating_point.hpp"

namespace warpcheck::interposer {

/// One lives while the emulator decodes or runs a kernel.
class Busy {
 public:
  Busy() { ++depth(); }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy() { --depth(); }

  static bool is_any() { return depth() != 0; }

 private:
  static std::atomic<int>& depth() {
    static std::atomic<int> count{0};
    return count;
  }

  DefaultFloatingPoint floating_point_;  ///< A launcher's modes are not the card's.
};

}  // namespace warpcheck::interposer
