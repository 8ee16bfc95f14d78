#include "warpcheck/verdict.hpp"

namespace warpcheck {

Evidence& Evidence::operator+=(const Evidence& other) {
  elements += other.elements;
  undecidable += other.undecidable;
  for (std::size_t i = 0; i < bound_used.size(); ++i) bound_used[i] += other.bound_used[i];
  for (std::size_t i = 0; i < tightness.size(); ++i) tightness[i] += other.tightness[i];
  return *this;
}

}  // namespace warpcheck
