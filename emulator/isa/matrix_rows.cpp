// PTX ISA, "Warp Level Matrix Multiply-Accumulate Instructions".

#include "emulator/isa/arithmetic.hpp"
#include "emulator/isa/fragments.hpp"
#include "emulator/run/access.hpp"

namespace warpcheck::emu {
namespace matrix {

using Role = Fragment::Role;

constexpr Type kF16{Type::Kind::ieee, 16};

Fragment fragment_of(Role role, const Type& type, const Modes& modes,
                     std::span<const Operand> registers) {
  return {role, type, role == Role::b ? modes.k : modes.m, role == Role::a ? modes.k : modes.n,
          registers};
}

/// The fragments of `d = a * b + c`.
std::array<Fragment, 4> fragments_of(const Instruction& instruction) {
  const Modes& modes = instruction.modes;
  const bool is_wmma_f16 = modes.type_count == 2;
  const Type factor = is_wmma_f16 ? kF16 : modes.types[1];
  const std::span<const Operand> sources = instruction.sources();
  const u32 warp_bits = kLanes * std::max<u32>(factor.bits, 32);
  const u32 a_count = is_wmma_f16 ? 8 : modes.m * modes.k * factor.bits / warp_bits;
  const u32 b_count = is_wmma_f16 ? 8 : modes.n * modes.k * factor.bits / warp_bits;
  return {
      fragment_of(Role::accumulator, modes.types[0], modes,
                  {instruction.operands.data(), instruction.results}),
      fragment_of(Role::a, factor, modes, sources.first(a_count)),
      fragment_of(Role::b, is_wmma_f16 ? factor : modes.types[2], modes,
                  sources.subspan(a_count, b_count)),
      fragment_of(Role::accumulator, modes.last_type(), modes, sources.subspan(a_count + b_count))};
}

/// One register of an f64 accumulator: 8 rows by the even or the odd columns, summed in order of k.
template <auto fuse>
void multiply_double_register(const Warp& warp, const Instruction& instruction, u32 number,
                              std::array<double, kLanes>& sums) {
  const u32 high = instruction.modes.m / 8, deep = instruction.modes.k / 4;
  const Operand* const a = instruction.sources().data();
  const Operand* const b = a + high * deep;
  std::memcpy(sums.data(), warp.lanes<double>(b[deep + number]), sizeof sums);
  for (u32 tile = 0; tile < deep; ++tile) {
    const double* const rows = warp.lanes<double>(a[tile * high + number / 2]);
    const double* const columns = warp.lanes<double>(b[tile]) + number % 2 * 4;
#pragma GCC unroll 4
    for (u32 k = 0; k < 4; ++k) {
      const std::array right{columns[k], columns[8 + k], columns[16 + k], columns[24 + k]};
#pragma GCC unroll 8
      for (u32 first = 0; first < kLanes; first += 4) {
#pragma GCC unroll 1  // So that it becomes one vector.
        for (u32 i = 0; i < 4; ++i)
          sums[first + i] = fuse(rows[first + k], right[i], sums[first + i]);
      }
    }
  }
}

void multiply_doubles(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(warp, instruction, lanes);
  constexpr auto kFuse = real::fuse<double>;
  std::array<std::array<double, kLanes>, 4> results;
  for (u32 number = 0; number < instruction.results; ++number) {
    multiply_double_register<kFuse>(warp, instruction, number, results[number]);
    u64 nans = 0;
    for (const double sum : results[number]) nans += std::isnan(sum) ? 1 : 0;
    // Only the slower form gives a NaN the card's payload.
    if (nans != 0) {
      multiply_double_register<real::Lift<kFuse>::wide<1, 2, 0>>(warp, instruction, number,
                                                                 results[number]);
    }
  }
  for (u32 number = 0; number < instruction.results; ++number) {
    std::memcpy(warp.lanes<double>(instruction.operands[number]), results[number].data(),
                sizeof results[number]);
  }
}

/// Hopper has no `mma` for fp8. It multiplies as f16 the low halves of the registers, then the
/// high ones, and adds the accumulator last.
void multiply_fp8_as_halves(const TensorCore& core, const Matrix& a, const Matrix& b,
                            const Matrix& sums) {
  std::array<u32, 16 * 16> left, right, products{};
  const u32 depth = a.columns / 2;
  for (const u32 half : {0, 2}) {
    const Matrix x{kF16, a.rows, depth, left.data()}, y{kF16, depth, b.columns, right.data()};
    for (u32 k = 0; k < depth; ++k) {
      const u32 from = k / 2 * 4 + half + k % 2;
      for (u32 row = 0; row < a.rows; ++row)
        x.at(row, k) = encode_float(kHalf, decode_fp8(a.type, a.at(row, from)));
      for (u32 column = 0; column < b.columns; ++column)
        y.at(k, column) = encode_float(kHalf, decode_fp8(b.type, b.at(from, column)));
    }
    multiply_add(core, x, y, {sums.type, sums.rows, sums.columns, products.data()});
  }
  const Format format = format_of(sums.type);
  for (u32 i = 0; i < sums.size(); ++i) {
    sums.elements[i] = encode_float(
        format, decode_float(format, sums.elements[i]) + decode_float(format, products[i]));
  }
}

void multiply(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(warp, instruction, lanes);
  const auto [d, a, b, c] = fragments_of(instruction);
  std::array<MatrixRoom, 3> rooms;
  const Matrix left = a.gather(warp, rooms[0].data()), right = b.gather(warp, rooms[1].data()),
               sums = c.gather(warp, rooms[2].data());
  const Target& target = warp.launch.target;
  TensorCore core = target.tensor_core;
  // `wmma` takes TF32 four products at a time on every card.
  if (a.type.bits == 32 && instruction.modes.n == 16) core.group_bits = 4 * 32;
  if (a.type.is_fp8() && target.is_hopper()) {
    multiply_fp8_as_halves(core, left, right, sums);
  } else {
    multiply_add(core, left, right, sums, instruction.modes.finite);
  }
  d.scatter(warp, sums);
}

/// The usual `ldmatrix`, of defined rows in one buffer, as one access. Returns false for any other.
bool load_defined_tiles(Warp& warp, const Instruction& instruction, std::span<const Operand> tiles,
                        const Addresses& rows) {
  if (warp.watched) return false;
  Buffer& buffer =
      checked_buffer(warp, instruction, 0, rows[0], {Access::Kind::read, sizeof(TileRow)});
  if (buffer.space != Space::shared) return false;
  const u32 count = 8 * tiles.size();
  alignas(Slot) Addresses offsets;
  alignas(Slot) std::array<Tile, 4> values;
  TileRow defined = ~TileRow{};
  for (u32 lane = 0; lane < count; ++lane) {
    if (!buffer.holds(rows[lane], sizeof(TileRow)) || rows[lane] % sizeof(TileRow) != 0)
      return false;
    offsets[lane] = rows[lane] - buffer.base;
    values[lane / 8][lane % 8] = *reinterpret_cast<const TileRow*>(buffer.data + offsets[lane]);
    defined &= *reinterpret_cast<const TileRow*>(buffer.defined + offsets[lane]);
  }
  if (const auto halves = std::bit_cast<std::array<u64, 2>>(defined); ~(halves[0] & halves[1]) != 0)
    return false;
  for (u32 tile = 0; tile < tiles.size(); ++tile) {
    if (instruction.modes.transposed) transpose(values[tile]);
    std::memcpy(warp.lanes<u32>(tiles[tile]), values[tile].data(), sizeof(Tile));
  }
  for (u32 lane = count; lane < kLanes; ++lane) offsets[lane] = offsets[lane - count];
  notify(warp, instruction,
         {Access::Kind::read, buffer, offsets.data(), kAllLanes, sizeof(TileRow), {}});
  return true;
}

/// `ldmatrix` and `stmatrix`: lanes 8i to 8i + 7 give the addresses of the rows of matrix i.
void move_tiles(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(warp, instruction, lanes);
  const bool loads = instruction.results != 0, transposed = instruction.modes.transposed;
  const Access::Kind kind = loads ? Access::Kind::read : Access::Kind::write;
  const auto tiles =
      std::span(instruction.operands).subspan(loads ? 0 : 1, instruction.modes.vector);
  Addresses rows, addresses;
  load_addresses(warp, instruction.sources()[0], instruction.modes.space, rows);
  if (loads && load_defined_tiles(warp, instruction, tiles, rows)) return;
  for (u32 lane = 0; lane < 8 * tiles.size(); ++lane)
    checked_buffer(warp, instruction, lane, rows[lane], {kind, 16});
  for (u32 tile = 0; tile < tiles.size(); ++tile) {
    for (u32 part = 0; part < (transposed ? 2 : 1); ++part) {
      for (u32 lane = 0; lane < kLanes; ++lane) {
        addresses[lane] = transposed ? rows[8 * tile + lane % 4 * 2 + part] + lane / 4 * 2
                                     : rows[8 * tile + lane / 4] + lane % 4 * 4;
      }
      transfer_part(warp, instruction, lanes, addresses, {kind, transposed ? 2U : 4U}, tiles[tile],
                    2 * part);
    }
  }
}

/// `wmma.load` and `wmma.store`. The last operand is the stride, in elements.
template <Role kRole>
void move_fragment(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(warp, instruction, lanes);
  const Modes& modes = instruction.modes;
  const std::span<const Operand> operands = instruction.operands;
  const bool loads = instruction.results != 0;
  const Fragment fragment = fragment_of(kRole, modes.types[0], modes,
                                        operands.subspan(loads ? 0 : 1, operands.size() - 2));
  const Request request{loads ? Access::Kind::read : Access::Kind::write, fragment.type.bytes()};
  Addresses starts, addresses;
  load_addresses(warp, instruction.sources()[0], modes.space, starts);
  const u64 stride = warp.get(operands.back(), 0) * request.bytes;
  // PTX asks for the size of a lane's fragment, and CUDA for 32 bytes.
  const u32 fragment_bytes = fragment.size() * request.bytes;
  const u32 least = request.bytes == 1 || request.bytes == 8 ? std::min(fragment_bytes, 16U) : 16;
  const u32 alignment = std::clamp(fragment_bytes, least, 32U);
  checked_buffer(warp, instruction, 0, starts[0], {request.kind, request.bytes, alignment});
  if (stride % least != 0) {
    warp.stop(Finding::Kind::misaligned,
              "a wmma stride is not a multiple of " + std::to_string(least) + " bytes", instruction,
              0);
  }
  for (u32 element = 0; element < fragment.size(); ++element) {
    for (u32 lane = 0; lane < kLanes; ++lane) {
      auto [major, minor] = fragment.place(lane, element);
      if (modes.column_major[0]) std::swap(major, minor);
      addresses[lane] = starts[lane] + major * stride + minor * request.bytes;
    }
    transfer_part(warp, instruction, lanes, addresses, request,
                  fragment.registers[element / fragment.per_register()],
                  element % fragment.per_register() * request.bytes);
  }
}

constexpr Semantics multiplies(std::string_view signature) {
  return {signature, signature[0] == 'd' ? on_best_unit<multiply_doubles> : multiply,
          Kind::collective};
}

template <Role kRole>
constexpr Semantics moves(std::string_view signature) {
  return {signature, move_fragment<kRole>, Kind::collective_memory};
}

#define WARPCHECK_MMA "mma.sync.aligned.row.col."
#define WARPCHECK_WMMA "wmma.mma.sync.aligned.{row,col}.{row,col}."
#define WARPCHECK_FRAGMENT ".sync.aligned.{row,col}{,.global,.shared}."
#define WARPCHECK_FP8 ".{e4m3,e5m2}.{e4m3,e5m2}"
#define WARPCHECK_WHOLE_PRODUCT(bits) "{,.satfinite}.s32.{s,u}" #bits ".{s,u}" #bits ".s32"
#define WARPCHECK_K16 "{m16n16k16,m8n32k16,m32n8k16}"

constexpr Row kRows[] = {
    {"ldmatrix.sync.aligned.m8n8.x1{,.trans}{,.shared}.b16",
     {"r=m", on_best_unit<move_tiles>, Kind::collective_memory}},
    {"ldmatrix.sync.aligned.m8n8.x2{,.trans}{,.shared}.b16",
     {"rr=m", on_best_unit<move_tiles>, Kind::collective_memory}},
    {"ldmatrix.sync.aligned.m8n8.x4{,.trans}{,.shared}.b16",
     {"rrrr=m", on_best_unit<move_tiles>, Kind::collective_memory}},

    {WARPCHECK_MMA "m16n8k16.f32.{f16.f16,bf16.bf16}.f32", multiplies("ffff=rrrrrrffff")},
    {WARPCHECK_MMA "m16n8k8.f32.{f16.f16,bf16.bf16}.f32", multiplies("ffff=rrrffff")},
    {WARPCHECK_MMA "m16n8k16.f16.f16.f16.f16", multiplies("rr=rrrrrrrr")},
    {WARPCHECK_MMA "m16n8k8.f16.f16.f16.f16", multiplies("rr=rrrrr")},
    {WARPCHECK_MMA "m16n8k8.f32.tf32.tf32.f32", multiplies("ffff=rrrrrrffff")},
    {WARPCHECK_MMA "m16n8k4.f32.tf32.tf32.f32", multiplies("ffff=rrrffff")},

    {WARPCHECK_MMA "m16n8k32.f32" WARPCHECK_FP8 ".f32", multiplies("ffff=rrrrrrffff")},
    {WARPCHECK_MMA "m16n8k16.f32" WARPCHECK_FP8 ".f32", multiplies("ffff=rrrffff")},
    {WARPCHECK_MMA "m16n8k32.f16" WARPCHECK_FP8 ".f16", multiplies("rr=rrrrrrrr")},
    {WARPCHECK_MMA "m16n8k16.f16" WARPCHECK_FP8 ".f16", multiplies("rr=rrrrr")},
    {WARPCHECK_MMA "m8n8k16" WARPCHECK_WHOLE_PRODUCT(8), multiplies("rr=rrrr")},
    {WARPCHECK_MMA "m16n8k16" WARPCHECK_WHOLE_PRODUCT(8), multiplies("rrrr=rrrrrrr")},
    {WARPCHECK_MMA "m16n8k32" WARPCHECK_WHOLE_PRODUCT(8), multiplies("rrrr=rrrrrrrrrr")},
    {WARPCHECK_MMA "m8n8k32" WARPCHECK_WHOLE_PRODUCT(4), multiplies("rr=rrrr")},
    {WARPCHECK_MMA "m16n8k32" WARPCHECK_WHOLE_PRODUCT(4), multiplies("rrrr=rrrrrrr")},
    {WARPCHECK_MMA "m16n8k64" WARPCHECK_WHOLE_PRODUCT(4), multiplies("rrrr=rrrrrrrrrr")},
    {WARPCHECK_MMA "m8n8k4{,.rn}.f64.f64.f64.f64", multiplies("dd=dddd")},

    {WARPCHECK_WMMA "m8n8k4{,.rn}.f64.f64.f64.f64", multiplies("dd=dddd")},
    {WARPCHECK_WMMA "m16n16k16{,.satfinite}.s32.{s8.s8,u8.u8}.s32",
     multiplies("rrrrrrrr=rrrrrrrrrrrr")},
    {WARPCHECK_WMMA "{m8n32k16,m32n8k16}{,.satfinite}.s32.{s8.s8,u8.u8}.s32",
     multiplies("rrrrrrrr=rrrrrrrrrrrrr")},
    {WARPCHECK_WMMA WARPCHECK_K16 ".f32.f32", multiplies("ffffffff=rrrrrrrrrrrrrrrrffffffff")},
    {WARPCHECK_WMMA WARPCHECK_K16 ".f16.f16", multiplies("rrrr=rrrrrrrrrrrrrrrrrrrr")},
    {WARPCHECK_WMMA "m16n16k16.f32.bf16.bf16.f32", multiplies("ffffffff=rrrrrrrrffffffff")},
    {WARPCHECK_WMMA "{m8n32k16,m32n8k16}.f32.bf16.bf16.f32",
     multiplies("ffffffff=rrrrrrrrrrffffffff")},
    {WARPCHECK_WMMA "m16n16k8.f32.tf32.tf32.f32", multiplies("ffffffff=rrrrrrrrffffffff")},

    {"wmma.load.a" WARPCHECK_FRAGMENT "{m16n16k16.f16,m8n32k16.f16,m32n8k16.f16,m32n8k16.bf16}",
     moves<Role::a>("rrrrrrrr=mr")},
    {"wmma.load.b" WARPCHECK_FRAGMENT "{m16n16k16.f16,m8n32k16.f16,m32n8k16.f16,m8n32k16.bf16}",
     moves<Role::b>("rrrrrrrr=mr")},
    {"wmma.load.a" WARPCHECK_FRAGMENT "{m16n16k16.bf16,m16n16k8.tf32}", moves<Role::a>("rrrr=mr")},
    {"wmma.load.b" WARPCHECK_FRAGMENT "{m16n16k16.bf16,m16n16k8.tf32}", moves<Role::b>("rrrr=mr")},
    {"wmma.load.a" WARPCHECK_FRAGMENT "m8n32k16.bf16", moves<Role::a>("rr=mr")},
    {"wmma.load.b" WARPCHECK_FRAGMENT "m32n8k16.bf16", moves<Role::b>("rr=mr")},
    {"wmma.load.c" WARPCHECK_FRAGMENT WARPCHECK_K16 ".f16", moves<Role::accumulator>("rrrr=mr")},
    {"wmma.store.d" WARPCHECK_FRAGMENT WARPCHECK_K16 ".f16", moves<Role::accumulator>("=mrrrrr")},
    {"wmma.load.c" WARPCHECK_FRAGMENT "{m16n16k16,m8n32k16,m32n8k16,m16n16k8}.f32",
     moves<Role::accumulator>("ffffffff=mr")},
    {"wmma.store.d" WARPCHECK_FRAGMENT "{m16n16k16,m8n32k16,m32n8k16,m16n16k8}.f32",
     moves<Role::accumulator>("=mffffffffr")},

    {"wmma.load.a" WARPCHECK_FRAGMENT "m8n32k16.{s,u}8", moves<Role::a>("r=mr")},
    {"wmma.load.a" WARPCHECK_FRAGMENT "m16n16k16.{s,u}8", moves<Role::a>("rr=mr")},
    {"wmma.load.a" WARPCHECK_FRAGMENT "m32n8k16.{s,u}8", moves<Role::a>("rrrr=mr")},
    {"wmma.load.b" WARPCHECK_FRAGMENT "m32n8k16.{s,u}8", moves<Role::b>("r=mr")},
    {"wmma.load.b" WARPCHECK_FRAGMENT "m16n16k16.{s,u}8", moves<Role::b>("rr=mr")},
    {"wmma.load.b" WARPCHECK_FRAGMENT "m8n32k16.{s,u}8", moves<Role::b>("rrrr=mr")},
    {"wmma.load.c" WARPCHECK_FRAGMENT WARPCHECK_K16 ".s32",
     moves<Role::accumulator>("rrrrrrrr=mr")},
    {"wmma.store.d" WARPCHECK_FRAGMENT WARPCHECK_K16 ".s32",
     moves<Role::accumulator>("=mrrrrrrrrr")},
    {"wmma.load.a" WARPCHECK_FRAGMENT "m8n8k4.f64", moves<Role::a>("d=mr")},
    {"wmma.load.b" WARPCHECK_FRAGMENT "m8n8k4.f64", moves<Role::b>("d=mr")},
    {"wmma.load.c" WARPCHECK_FRAGMENT "m8n8k4.f64", moves<Role::accumulator>("dd=mr")},
    {"wmma.store.d" WARPCHECK_FRAGMENT "m8n8k4.f64", moves<Role::accumulator>("=mddr")},
};

constexpr Row kHopperRows[] = {
    {"stmatrix.sync.aligned.m8n8.x1{,.trans}{,.shared}.b16",
     {"=mr", on_best_unit<move_tiles>, Kind::collective_memory}},
    {"stmatrix.sync.aligned.m8n8.x2{,.trans}{,.shared}.b16",
     {"=mrr", on_best_unit<move_tiles>, Kind::collective_memory}},
    {"stmatrix.sync.aligned.m8n8.x4{,.trans}{,.shared}.b16",
     {"=mrrrr", on_best_unit<move_tiles>, Kind::collective_memory}},
    {WARPCHECK_MMA "m16n8k4{,.rn}.f64.f64.f64.f64", multiplies("dddd=ddddddd")},
    {WARPCHECK_MMA "m16n8k8{,.rn}.f64.f64.f64.f64", multiplies("dddd=dddddddddd")},
    {WARPCHECK_MMA "m16n8k16{,.rn}.f64.f64.f64.f64", multiplies("dddd=dddddddddddddddd")},
};

}  // namespace matrix

Rows matrix_rows() { return {matrix::kRows, matrix::kHopperRows}; }

}  // namespace warpcheck::emu
