#pragma once

#include <memory>
#include <span>

#include "emulator/bits.hpp"

namespace warpcheck::emu {

/// Zeroed bytes whose pages cost nothing until they are touched.
class Pages {
 public:
  Pages() = default;
  explicit Pages(std::size_t bytes);
  u8* data() const { return data_.get(); }
  std::size_t size() const { return data_ ? data_.get_deleter().bytes : 0; }

 private:
  struct Release {
    std::size_t bytes;
    void operator()(u8* data) const;
  };
  std::unique_ptr<u8, Release> data_;
};

/// Zeroed pages between two that cannot be touched.
class Mapping {
 public:
  Mapping() = default;
  explicit Mapping(std::size_t bytes);
  u8* data() const;
  /// Gives the memory back, but keeps its addresses from other use.
  void revoke() const;

 private:
  struct Release {
    std::size_t bytes;
    void operator()(u8* start) const;
  };
  std::unique_ptr<u8, Release> start_;
};

/// From this size on, `write_pattern` maps its pages in place of writing them.
constexpr std::size_t kHugeBytes = std::size_t{256} << 20;

/// Fills a part of some `Pages` with a pattern, over and over. Throws Unsupported.
void write_pattern(u8* to, std::size_t bytes, std::span<const std::byte> pattern);

}  // namespace warpcheck::emu
