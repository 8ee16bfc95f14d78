#include "emulator/pages.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "emulator/machine.hpp"

namespace warpcheck::emu {
namespace {

constexpr std::size_t kSmallestMapping = std::size_t{4} << 20;
/// A process may have some 65,000 mappings.
constexpr std::size_t kMappingsForAPattern = 1024;

/// As if the pattern had begun `skipped` bytes earlier.
void copy_pattern(u8* to, std::size_t bytes, std::span<const std::byte> pattern, u64 skipped) {
  if (pattern.size() == 1) return void(std::memset(to, static_cast<int>(pattern[0]), bytes));
  for (std::size_t done = 0, at = skipped % pattern.size(); done < bytes; at = 0) {
    const std::size_t count = std::min(pattern.size() - at, bytes - done);
    std::memcpy(to + done, pattern.data() + at, count);
    done += count;
  }
}

/// Maps one file of whole patterns again and again. Its pages are copied when they are written.
bool map_pattern(u8* to, std::size_t bytes, std::span<const std::byte> pattern, u64 skipped) {
  const std::size_t length =
      round_up(bytes / kMappingsForAPattern, std::lcm<u64>(pattern.size(), ::getpagesize()));
  if (length > kHugeBytes) return false;
  const int file = ::memfd_create("warpcheck-pattern", MFD_CLOEXEC);
  void* const first = ::ftruncate(file, length) == 0
                          ? ::mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                          : MAP_FAILED;
  bool is_mapped = first != MAP_FAILED;
  if (is_mapped) {
    copy_pattern(static_cast<u8*>(first), length, pattern, skipped);
    ::munmap(first, length);
  }
  for (std::size_t at = 0; is_mapped && at < bytes; at += length) {
    is_mapped = ::mmap(to + at, std::min(length, bytes - at), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0) != MAP_FAILED;
  }
  ::close(file);
  return is_mapped;
}

}  // namespace

Pages::Pages(std::size_t bytes) {
  void* data = bytes < kSmallestMapping ? std::calloc(bytes + 1, 1)
                                        : mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == nullptr || data == MAP_FAILED) {
    throw Unsupported(fmt::format("the host cannot reserve {} bytes for the emulator", bytes));
  }
  // Faults on small pages cost more than a streaming kernel. Huge regions are mostly left
  // untouched.
  if (bytes >= kSmallestMapping && bytes < kHugeBytes) ::madvise(data, bytes, MADV_HUGEPAGE);
  data_ = {static_cast<u8*>(data), Release{bytes}};
}

void Pages::Release::operator()(u8* data) const {
  if (bytes < kSmallestMapping) {
    std::free(data);
  } else {
    munmap(data, bytes);
  }
}

Mapping::Mapping(std::size_t bytes) {
  const std::size_t page = ::getpagesize(), whole = round_up(bytes, page) + 2 * page;
  void* const start =
      ::mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start != MAP_FAILED) start_ = {static_cast<u8*>(start), Release{whole}};
  if (!start_ || ::mprotect(data(), whole - 2 * page, PROT_READ | PROT_WRITE) != 0)
    throw Unsupported(fmt::format("the host cannot reserve {} bytes for the emulator", bytes));
}

u8* Mapping::data() const { return start_ ? start_.get() + ::getpagesize() : nullptr; }

void Mapping::revoke() const {
  ::madvise(start_.get(), start_.get_deleter().bytes, MADV_DONTNEED);
  ::mprotect(start_.get(), start_.get_deleter().bytes, PROT_NONE);
}

void Mapping::Release::operator()(u8* start) const { ::munmap(start, bytes); }

void write_pattern(u8* to, std::size_t bytes, std::span<const std::byte> pattern) {
  if (bytes < kHugeBytes) return copy_pattern(to, bytes, pattern, 0);
  const std::size_t page = ::getpagesize(), head = -reinterpret_cast<std::uintptr_t>(to) % page,
                    end = head + (bytes - head) / page * page;
  if (!map_pattern(to + head, end - head, pattern, head))
    throw Unsupported(fmt::format("the host cannot map {} bytes for the emulator", bytes));
  copy_pattern(to, head, pattern, 0);
  copy_pattern(to + end, bytes - end, pattern, end);
}

}  // namespace warpcheck::emu
