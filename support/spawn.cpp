#include "support/spawn.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace warpcheck {

std::vector<char*> c_strings(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::vector<std::string>& settings) {
  std::vector<std::string> environment = settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    if (std::ranges::none_of(settings, [&](const auto& own) { return own.starts_with(name); }))
      environment.emplace_back(*entry);
  }
  return environment;
}

}  // namespace warpcheck
