#include "campaigns/digest.hpp"

#include <sha2.h>

#include <array>
#include <cstdint>

namespace warpcheck::campaigns {

std::string sha256(std::string_view bytes) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> text{};
  return SHA256Data(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size(), text.data());
}

}  // namespace warpcheck::campaigns
