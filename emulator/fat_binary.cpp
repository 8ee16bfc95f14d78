// The layout of a fat binary is undocumented, and is known to this file alone.

#include "emulator/fat_binary.hpp"

#include <elf.h>
#include <fmt/core.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "emulator/bits.hpp"
#include "emulator/machine.hpp"
#include "support/elf.hpp"

namespace warpcheck::emu {
namespace {

using Image = std::span<const std::byte>;

constexpr u32 kFatBinaryMagic = 0xba55ed50;
constexpr std::size_t kFatHeaderBytes = 16;
constexpr std::size_t kEntryHeaderBytes = 64;
constexpr u16 kPtxEntry = 1, kMachineCodeEntry = 2;
constexpr u64 kArchitectureFlag = 0x100000, kFamilyFlag = 0x200000;
constexpr u64 kZstdFlag = 0x8000;
constexpr u64 kOtherCompressionFlags = 0x7000;
constexpr u64 kMaxPtxBytes = u64{1} << 30;

struct FatEntry {
  u16 kind;
  u32 architecture;
  u64 flags, compressed_bytes, plain_bytes;
  Image payload;
};

[[noreturn]] void refuse_image(std::string_view why) {
  throw Unsupported(fmt::format(
      "cannot read the fat binary: {}; build it with nvcc 12 or 13 and --no-compress", why));
}

Image part_of(Image image, u64 offset, u64 bytes) {
  if (offset > image.size() || bytes > image.size() - offset) refuse_image("it is cut short");
  return image.subspan(offset, bytes);
}

template <typename T>
T field_at(Image image, std::size_t offset) {
  T value;
  std::memcpy(&value, part_of(image, offset, sizeof value).data(), sizeof value);
  return value;
}

void check_magic(Image image) {
  if (field_at<u32>(image, 0) != kFatBinaryMagic) refuse_image("its magic number is unknown");
}

/// The newest architecture that the target runs, or failing that the oldest.
bool suits_better(u32 candidate, u32 best, u32 target) {
  if (best > target) return candidate < best;
  return candidate > best && candidate <= target;
}

/// Grows with what the stream holds, so that a false length field allocates nothing.
std::string decompress(Image packed, u64 plain_bytes) {
  if (plain_bytes > kMaxPtxBytes) refuse_image("its PTX is larger than 1 GiB");
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  std::string text;
  std::string chunk(ZSTD_DStreamOutSize(), '\0');
  ZSTD_inBuffer in{packed.data(), packed.size(), 0};
  for (std::size_t left = 1; left != 0;) {
    ZSTD_outBuffer out{chunk.data(), chunk.size(), 0};
    left = ZSTD_decompressStream(context.get(), &out, &in);
    if (ZSTD_isError(left) != 0) refuse_image(fmt::format("zstd: {}", ZSTD_getErrorName(left)));
    if (left != 0 && out.pos == 0 && in.pos == in.size) refuse_image("its PTX is cut short");
    text.append(chunk, 0, out.pos);
    if (text.size() > plain_bytes) refuse_image("its PTX is longer than it says");
  }
  return text;
}

std::string contents_of(const FatEntry& entry) {
  if ((entry.flags & kZstdFlag) != 0)
    return decompress(part_of(entry.payload, 0, entry.compressed_bytes), entry.plain_bytes);
  if ((entry.flags & kOtherCompressionFlags) != 0)
    refuse_image("its PTX is compressed, but not with zstd");
  return {reinterpret_cast<const char*>(entry.payload.data()), entry.payload.size()};
}

std::string text_of(const FatEntry& entry) {
  std::string text = contents_of(entry);
  text.resize(std::strlen(text.c_str()));  // The payload is padded with zeros.
  return text;
}

/// `.nv.info` is a list of attributes. That of a register count has a symbol's index and the count.
std::map<std::string, int> counts_in(std::string_view cubin) {
  struct Attribute {
    u8 format, kind;
    u16 bytes;
  };
  constexpr u8 kSizedFormat = 4, kRegisterCount = 0x2f;
  const std::string_view info = elf::section_named(cubin, ".nv.info"),
                         symbols = elf::section_named(cubin, ".symtab"),
                         names = elf::section_named(cubin, ".strtab");
  std::map<std::string, int> counts;
  for (std::size_t at = 0; at < info.size();) {
    const auto attribute = elf::record_at<Attribute>(info, at);
    at += sizeof attribute;
    if (attribute.format != kSizedFormat) continue;
    if (attribute.kind == kRegisterCount) {
      const auto [index, count] = elf::record_at<std::array<u32, 2>>(info, at);
      const auto symbol = elf::record_at<Elf64_Sym>(symbols, index * sizeof(Elf64_Sym));
      counts[std::string(elf::string_at(names, symbol.st_name))] = std::clamp<u32>(count, 1, 255);
    }
    at += attribute.bytes;
  }
  return counts;
}

/// False for the stub that nvcc adds when it links: machine code without a function's section.
bool holds_code(const FatEntry& entry) {
  if (entry.kind != kMachineCodeEntry) return entry.kind == kPtxEntry;
  const std::string_view bytes(reinterpret_cast<const char*>(entry.payload.data()),
                               entry.payload.size());
  return (entry.flags & (kZstdFlag | kOtherCompressionFlags)) != 0 ||
         bytes.find(".text.") != std::string_view::npos;
}

std::vector<FatEntry> entries_of(Image image) {
  check_magic(image);
  std::vector<FatEntry> entries;
  Image rest = part_of(image, field_at<u16>(image, 6), field_at<u64>(image, 8));
  while (!rest.empty()) {
    const u32 header_bytes = field_at<u32>(rest, 4);
    if (header_bytes < kEntryHeaderBytes) refuse_image("an entry has an unknown header");
    entries.push_back({.kind = field_at<u16>(rest, 0),
                       .architecture = field_at<u32>(rest, 28),
                       .flags = field_at<u64>(rest, 40),
                       .compressed_bytes = field_at<u32>(rest, 16),
                       .plain_bytes = field_at<u64>(rest, 56),
                       .payload = part_of(rest, header_bytes, field_at<u64>(rest, 8))});
    rest = rest.subspan(header_bytes + entries.back().payload.size());
  }
  return entries;
}

std::optional<FatEntry> best_entry(Image image, u16 kind, const Target& target) {
  std::optional<FatEntry> best;
  for (const FatEntry& entry : entries_of(image)) {
    if (entry.kind != kind) continue;
    // `-arch=sm_90a` gives plain compute_90 as well, which lacks the code for `wgmma`.
    const bool is_specific =
        best && entry.architecture == best->architecture && (entry.flags & kArchitectureFlag) != 0;
    if (!best || is_specific ||
        suits_better(entry.architecture, best->architecture, target.architecture()))
      best = entry;
  }
  return best;
}

}  // namespace

std::vector<Image> split_fat_binaries(Image section) {
  std::vector<Image> images;
  while (!section.empty()) {
    if (section.front() == std::byte{0}) {  // The linker's padding.
      section = section.subspan(1);
      continue;
    }
    check_magic(section);
    const u16 header_bytes = field_at<u16>(section, 6);
    if (header_bytes < kFatHeaderBytes) refuse_image("its header is unknown");
    const Image entries = part_of(section, header_bytes, field_at<u64>(section, 8));
    images.push_back(section.first(header_bytes + entries.size()));
    section = section.subspan(images.back().size());
  }
  return images;
}

std::vector<FatCode> list_codes(Image image) {
  std::vector<FatCode> codes;
  for (const FatEntry& entry : entries_of(image)) {
    if (!holds_code(entry)) continue;
    codes.push_back({entry.kind == kPtxEntry, static_cast<int>(entry.architecture),
                     (entry.flags & kArchitectureFlag) != 0 ? "a"
                     : (entry.flags & kFamilyFlag) != 0     ? "f"
                                                            : ""});
  }
  return codes;
}

Image fat_binary_at(const void* header) {
  const Image start(static_cast<const std::byte*>(header), kFatHeaderBytes);
  check_magic(start);
  return {start.data(), field_at<u16>(start, 6) + field_at<u64>(start, 8)};
}

std::optional<std::string> extract_ptx(Image image, const Target& target) {
  const std::optional<FatEntry> best = best_entry(image, kPtxEntry, target);
  return best ? std::optional(text_of(*best)) : std::nullopt;
}

std::optional<int> ptx_architecture(Image image, const Target& target) {
  const std::optional<FatEntry> best = best_entry(image, kPtxEntry, target);
  return best ? std::optional<int>(best->architecture) : std::nullopt;
}

std::map<std::string, int> register_counts(Image image, const Target& target) {
  const std::optional<FatEntry> best = best_entry(image, kMachineCodeEntry, target);
  try {
    if (best) return counts_in(contents_of(*best));
  } catch (const std::runtime_error&) {
    return {};  // The PTX can run all the same.
  }
  return {};
}

}  // namespace warpcheck::emu
