#pragma once

#include <cfenv>

namespace warpcheck {

/// While it lives, this thread and those that it starts round to nearest, keep subnormals and trap
/// nothing. The thread's own modes and flags then come back.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
  ~DefaultFloatingPoint() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

}  // namespace warpcheck
