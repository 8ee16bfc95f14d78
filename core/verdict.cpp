#include "warpcheck/verdict.hpp"

#include <fmt/core.h>

#include <cmath>

namespace warpcheck {

std::string to_string(const NamedSizes& sizes) {
  std::string text;
  for (const auto& [name, value] : sizes) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", name, value);
  }
  return text;
}

bool Number::operator==(const Number& other) const {
  const auto *mine = std::get_if<double>(&value), *theirs = std::get_if<double>(&other.value);
  return value == other.value ||
         (mine != nullptr && theirs != nullptr && std::isnan(*mine) && std::isnan(*theirs));
}

Evidence& Evidence::operator+=(const Evidence& other) {
  elements += other.elements;
  undecidable += other.undecidable;
  for (std::size_t i = 0; i < bound_used.size(); ++i) bound_used[i] += other.bound_used[i];
  for (std::size_t i = 0; i < tightness.size(); ++i) tightness[i] += other.tightness[i];
  return *this;
}

}  // namespace warpcheck
