#include "support/elf.hpp"

#include <elf.h>

#include <algorithm>

#include "warpcheck/errors.hpp"

namespace warpcheck::elf {

std::string_view bytes_at(std::string_view file, std::uint64_t offset, std::uint64_t size) {
  if (offset > file.size() || size > file.size() - offset)
    throw CannotCheck("the library's section table is damaged");
  return file.substr(offset, size);
}

std::string_view string_at(std::string_view table, std::uint64_t offset) {
  table.remove_prefix(std::min<std::size_t>(offset, table.size()));
  return table.substr(0, table.find('\0'));
}

std::string_view section_named(std::string_view file, std::string_view name) {
  const auto header = record_at<Elf64_Ehdr>(file, 0);
  const auto section = [&](int index) {
    return record_at<Elf64_Shdr>(file, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  for (int index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr names = section(header.e_shstrndx), candidate = section(index);
    if (string_at(bytes_at(file, names.sh_offset, names.sh_size), candidate.sh_name) == name)
      return bytes_at(file, candidate.sh_offset, candidate.sh_size);
  }
  return {};
}

}  // namespace warpcheck::elf
