#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <string>

#include "support/files.hpp"
#include "warpcheck/errors.hpp"

// For the tests of anything that reads users' files.
namespace warpcheck {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// Files of version 1, which every later release must read. Their contents are made up.
inline const std::filesystem::path kVersion1 = WARPCHECK_SAMPLES;

/// The message of the InputError that `action` throws.
std::string refusal_of(const auto& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

/// The text as Windows editors save it.
inline std::string with_bom_and_crlf(std::string_view text) {
  std::string saved = "\xef\xbb\xbf\r\n";
  for (const char letter : text) saved += letter == '\n' ? "\r\n\r\n" : std::string(1, letter);
  return saved;
}

/// A test with an empty folder of its own.
class InFolder : public testing::Test {
 protected:
  InFolder() { std::filesystem::create_directories(folder); }
  ~InFolder() override { std::filesystem::remove_all(folder); }

  const std::filesystem::path folder =
      testing::TempDir() + "warpcheck-" + std::to_string(::getpid());
};

}  // namespace warpcheck
