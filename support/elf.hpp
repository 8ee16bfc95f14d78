#pragma once

#include <cstdint>
#include <string_view>

// Reads 64-bit ELF files. Each function throws CannotCheck where a file points outside itself.
namespace warpcheck::elf {

std::string_view bytes_at(std::string_view file, std::uint64_t offset, std::uint64_t size);

template <typename Record>
Record record_at(std::string_view file, std::uint64_t offset) {
  Record record;
  bytes_at(file, offset, sizeof record).copy(reinterpret_cast<char*>(&record), sizeof record);
  return record;
}

/// An entry of a string table.
std::string_view string_at(std::string_view table, std::uint64_t offset);

/// Empty if the file has no such section.
std::string_view section_named(std::string_view file, std::string_view name);

}  // namespace warpcheck::elf
