#include "interposer/images.hpp"

#include <elf.h>
#include <fatbinary_section.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <ranges>

#include "emulator/fat_binary.hpp"
#include "interposer/error.hpp"
#include "support/elf.hpp"

namespace warpcheck::interposer {
namespace {

/// A cubin keeps its PTX if it was built with line numbers.
Code code_in_cubin(const char* start) {
  Elf64_Ehdr header;
  std::memcpy(&header, start, sizeof header);
  const std::size_t bytes = std::max(header.e_shoff + sizeof(Elf64_Shdr) * header.e_shnum,
                                     header.e_phoff + sizeof(Elf64_Phdr) * header.e_phnum);
  std::string ptx(elf::section_named({start, bytes}, ".nv_debug_ptx_txt"));
  if (ptx.empty())
    throw emu::Unsupported("emu cannot run a cubin, which is machine code; load PTX in its place");
  std::ranges::replace(ptx, '\0', '\n');
  return {{std::move(ptx)}};
}

}  // namespace

std::vector<const void*> unwrap(const void* wrapper) {
  const auto& fields = *static_cast<const __fatBinC_Wrapper_t*>(wrapper);
  if (fields.version != FATBINC_LINK_VERSION) return {fields.data};
  // What has been linked is machine code alone, and the PTX stays with its parts.
  std::vector<const void*> parts;
  for (auto* part = static_cast<const void**>(fields.filename_or_fatbins); *part != nullptr; ++part)
    parts.push_back(*part);
  return parts;
}

Code code_in(std::span<const void* const> fat_binaries, const emu::Target& target) {
  Code code;
  for (const void* header : fat_binaries) {
    const std::span<const std::byte> image = emu::fat_binary_at(header);
    if (auto ptx = emu::extract_ptx(image, target)) code.files.push_back(std::move(*ptx));
    code.registers.merge(emu::register_counts(image, target));
  }
  if (code.files.empty()) refuse_without_ptx(target);
  return code;
}

Code code_in(const void* image, const emu::Target& target) {
  require(image != nullptr);
  const std::string_view text = static_cast<const char*>(image);
  if (text.starts_with("\xb1\x43\x62\x46")) return code_in(unwrap(image), target);
  if (text.starts_with("\x50\xed\x55\xba")) return code_in({&image, 1}, target);
  if (text.starts_with(ELFMAG)) return code_in_cubin(static_cast<const char*>(image));
  Code code;
  for (const auto file : std::views::split(text, kFileSeparator))
    code.files.emplace_back(file.begin(), file.end());
  require(!code.files.empty(), cudaErrorInvalidKernelImage);
  return code;
}

void refuse_without_ptx(const emu::Target& target) {
  throw emu::Unsupported(fmt::format(
      "the kernels have no PTX for emu to run; add nvcc -gencode arch=compute_{0},code=compute_{0}",
      target.name.substr(std::string_view("sm_").size())));
}

}  // namespace warpcheck::interposer
