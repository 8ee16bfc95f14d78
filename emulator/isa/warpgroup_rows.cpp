// PTX ISA, "Asynchronous Warpgroup Level Matrix Multiply-Accumulate Instructions" and
// "setmaxnreg". Four neighbouring warps form a warpgroup.

#include <algorithm>

#include "emulator/isa/fragments.hpp"
#include "emulator/run/access.hpp"

namespace warpcheck::emu {
namespace warpgroup {

/// Where a matrix lies in shared memory.
struct Descriptor {
  explicit constexpr Descriptor(u64 bits)
      : start((bits & 0x3fff) << 4),
        leading((bits >> 16 & 0x3fff) << 4),
        stride((bits >> 32 & 0x3fff) << 4),
        base_offset(bits >> 49 & 7),
        width(bits >> 62 == 0 ? 1 : 16 >> (bits >> 62)) {}

  /// Of piece `half` of the two that hold the depth of a line.
  constexpr u32 along_depth(u32 line, u32 half) const {
    return swizzled(line / 8 * stride + line % 8 * 16 * width + half * (width == 1 ? leading : 16));
  }

  /// Of the piece that holds lines 8 * `octet` and on, at one depth.
  constexpr u32 across_lines(u32 depth, u32 octet) const {
    const u32 within = depth % 8 * 16 * width + octet % width * 16;
    return swizzled(within + (width == 1 ? octet * stride + depth / 8 * leading
                                         : octet / width * leading + depth / 8 * stride));
  }

  constexpr u32 swizzled(u32 offset) const {
    const u32 address = (start + offset) % kPackedSharedBytes;
    return address ^ ((address / 128 - base_offset) & (width - 1)) * 16;
  }

  u32 start, leading, stride, base_offset;
  u32 width;  ///< Of the swizzle, in pieces.
};
static_assert(Descriptor(u64{1} << 62 | u64{64} << 32 | 64).along_depth(9, 0) == 2048 + 128 + 16);

void find_pieces(Warp& warp, const Instruction& instruction, const Descriptor& descriptor,
                 u32 first_line, u32 lines, SharedMatrix& matrix) {
  std::vector<u32>& pieces = matrix.pieces;
  pieces.resize(2 * std::size_t{lines});
  if (matrix.transposed) {
    for (u32 depth = 0, at = 0; depth < 16; ++depth) {
      for (u32 octet = 0; octet < lines / 8; ++octet)
        pieces[at++] = descriptor.across_lines(depth, first_line / 8 + octet);
    }
  } else {
    for (u32 at = 0; at < 2 * lines; ++at)
      pieces[at] = descriptor.along_depth(first_line + at / 2, at % 2);
  }
  const Buffer* buffer = nullptr;
  for (u32& piece : pieces) {
    const Address address = kSharedWindow + piece;
    if (buffer != nullptr && buffer->holds(address, SharedMatrix::kPieceBytes)) continue;
    buffer = &checked_buffer(warp, instruction, 0, address,
                             {Access::Kind::read, SharedMatrix::kPieceBytes});
    if (buffer->space == Space::shared) continue;
    piece = 0;
    buffer = nullptr;
  }
}

void require_whole_group(const Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(warp, instruction, lanes);
  if (warp.block.warpgroup_of(warp).size() == kGroupWarps) return;
  warp.stop(Finding::Kind::barrier,
            instruction.form->mnemonic + " is run by a warpgroup of fewer than 128 threads",
            instruction, 0);
}

/// The sources are A, B, whether to keep the sums, and for reals the signs and perhaps the layouts.
void multiply(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_group(warp, instruction, lanes);
  if (!warp.products.has_fenced) {
    warp.launch.report(&instruction, nullptr, [&] {
      return Finding{Finding::Kind::barrier,
                     "a warpgroup's first wgmma has no wgmma.fence before it",
                     {warp.site("", instruction, 0)}};
    });
  }
  const std::string_view letters = instruction.form->sources();
  const bool a_is_shared = letters[0] == 'l';
  const u32 b = a_is_shared ? 1 : 4;
  const auto source = [&](u32 index) {
    return index < letters.size() ? warp.get(instruction.sources()[index], 0) : 0;
  };
  Product product{.instruction = &instruction, .keeps_sums = source(b + 1) != 0};
  product.a.negated = static_cast<s32>(source(b + 2)) < 0;
  product.b.negated = static_cast<s32>(source(b + 3)) < 0;
  product.a.transposed = a_is_shared && source(b + 4) != 0;
  product.b.transposed = source(b + (a_is_shared ? 5 : 4)) != 0;
  if (a_is_shared)
    find_pieces(warp, instruction, Descriptor(source(0)), warp.index % kGroupWarps * 16, 16,
                product.a);
  find_pieces(warp, instruction, Descriptor(source(b)), 0, instruction.modes.n, product.b);
  warp.products.issue(warp, std::move(product));
  for (const auto& other : warp.block.warpgroup_of(warp)) other->wake();
}

void fence(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_group(warp, instruction, lanes);
  warp.products.has_fenced = true;
}

void commit(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_group(warp, instruction, lanes);
  warp.products.commit();
}

/// A product is the work of the whole group, so no warp sees it complete before all have issued it.
bool all_have_issued(const Warp& warp, const Instruction& instruction) {
  const u64 due = warp.products.due(warp.get(instruction.operands[0], 0));
  return std::ranges::all_of(warp.block.warpgroup_of(warp),
                             [&](const auto& other) { return other->products.issued() >= due; });
}

void wait(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_group(warp, instruction, lanes);
  warp.products.wait(warp, warp.get(instruction.operands[0], 0));
}

/// PTX does not say how many registers a warp starts with, so it counts with the fewest.
bool registers_suffice(const Warp& warp, const Instruction& instruction) {
  u64 total = warp.get(instruction.operands[0], 0);
  for (const auto& other : warp.block.warps())
    total += other.get() != &warp && other->live != 0 ? other->register_count : 0;
  return total * kLanes <= kRegistersPerMultiprocessor;
}

void set_register_count(Warp& warp, const Instruction& instruction, Mask /*lanes*/) {
  warp.register_count = warp.get(instruction.operands[0], 0);
  for (const auto& other : warp.block.warps()) other->wake();
}

constexpr Semantics multiplies(std::string_view signature) {
  return {signature, multiply, Kind::collective_memory};
}

constexpr Semantics waits_until(Readiness is_ready, Execute execute) {
  return {.signature = "=r", .execute = execute, .kind = Kind::collective, .is_ready = is_ready};
}

#define WARPCHECK_WGMMA(more)                                                                     \
  "wgmma.mma_async.sync.aligned.m64n{8,16,24,32,48,64,80,96,112,128,144,160,176,192,208,224,240," \
  "256" more "}"
#define WARPCHECK_REAL WARPCHECK_WGMMA(",40,56,72,88,104,120,136,152,168,184,200,216,232,248")
#define WARPCHECK_HALVES WARPCHECK_REAL "k16.{f16.f16.f16,f32.f16.f16,f32.bf16.bf16}"
#define WARPCHECK_TF32 WARPCHECK_REAL "k8.f32.tf32.tf32"
#define WARPCHECK_QUARTERS WARPCHECK_REAL "k32.f{16,32}.{e4m3,e5m2}.{e4m3,e5m2}"
#define WARPCHECK_BYTES WARPCHECK_WGMMA("") "k32{,.satfinite}.s32.{s,u}8.{s,u}8"

constexpr Row kRows[] = {
    {WARPCHECK_HALVES, multiplies("a=llprrrr")},
    {WARPCHECK_HALVES, multiplies("a=rrrrlprrr")},
    {WARPCHECK_TF32, multiplies("a=llprr")},
    {WARPCHECK_TF32, multiplies("a=rrrrlprr")},
    {WARPCHECK_QUARTERS, multiplies("a=llprr")},
    {WARPCHECK_QUARTERS, multiplies("a=rrrrlprr")},
    {WARPCHECK_BYTES, multiplies("a=llp")},
    {WARPCHECK_BYTES, multiplies("a=rrrrlp")},
    {"wgmma.fence.sync.aligned", {"=", fence, Kind::collective}},
    {"wgmma.commit_group.sync.aligned", {"=", commit, Kind::collective}},
    {"wgmma.wait_group.sync.aligned", waits_until(all_have_issued, wait)},
    {"setmaxnreg.{inc,dec}.sync.aligned.u32", waits_until(registers_suffice, set_register_count)},
};

}  // namespace warpgroup

Rows warpgroup_rows() { return {.hopper = warpgroup::kRows}; }

}  // namespace warpcheck::emu
