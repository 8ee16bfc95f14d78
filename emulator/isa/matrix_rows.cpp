// PTX ISA, "Warp Level Matrix Multiply-Accumulate Instructions". Every fragment is a list of tiles
// of 8 rows, in which lane L holds row L / 4 and the (L % 4)th group of neighbours along it.

#include "emulator/isa/formats.hpp"
#include "emulator/run/access.hpp"

namespace warpcheck::emu {
namespace matrix {

enum class Role { a, b, accumulator };

struct Place {
  u32 row, column;
};

struct Fragment {
  Role role;
  Type type;
  const Modes& modes;
  std::span<const Operand> registers;

  u32 per_register() const { return std::max(32 / type.bits, 1); }
  u32 size() const { return registers.size() * per_register(); }

  /// A wmma fragment of f16 may be longer than its matrix, and then repeats.
  Place place(u32 lane, u32 element) const {
    const u32 group = role == Role::accumulator ? 2 : per_register();
    const u32 tile = element / group, line = lane / 4, along = lane % 4 * group + element % group;
    const u32 width = 4 * group;
    if (role == Role::b) {
      const u32 deep = modes.k / width;
      return {tile % deep * width + along, tile / deep * 8 % modes.n + line};
    }
    const u32 high = modes.m / 8, columns = role == Role::a ? modes.k : modes.n;
    return {tile % high * 8 + line, tile / high * width % columns + along};
  }
};

template <u32 kRows, u32 kColumns>
using Matrix = std::array<std::array<double, kColumns>, kRows>;
constexpr u32 kLargestSide = 32, kLargestDepth = 64;

void gather_as(const Warp& warp, const Fragment& fragment, auto& into, const auto& decode) {
  for (u32 element = fragment.size(); element-- > 0;) {
    const Operand& source = fragment.registers[element / fragment.per_register()];
    const u32 shift = element % fragment.per_register() * fragment.type.bits;
    const Place first = fragment.place(0, element), step = fragment.place(1, element);
    const bool is_b = fragment.role == Role::b;
    for (u32 lane = 0; lane < kLanes; ++lane) {
      into[first.row + (is_b ? lane % 4 * (step.row - first.row) : lane / 4)]
          [first.column + (is_b ? lane / 4 : lane % 4 * (step.column - first.column))] =
              decode(warp.get(source, lane) >> shift);
    }
  }
}

void gather(const Warp& warp, const Fragment& fragment, auto& into) {
  const Type& type = fragment.type;
  if (type.is_fp8()) {
    gather_as(warp, fragment, into, [&](u64 bits) { return decode_fp8(type, bits); });
  } else if (type.is_float()) {
    const u32 ignored_bits = type.kind == Type::Kind::tf32 ? 13 : 0;
    gather_as(warp, fragment, into, [&, format = format_of(type)](u64 bits) {
      return decode_float(format, bits >> ignored_bits);
    });
  } else {
    gather_as(warp, fragment, into, [&](u64 bits) -> double {
      return type.is_signed() ? sign_extend(bits, type.bits)
                              : static_cast<s64>(bits & low_bits(type.bits));
    });
  }
}

/// A tensor core truncates as it adds, so an f32 sum is rounded towards zero.
u64 encode_sum(const Modes& modes, double value) {
  const Type& type = modes.types[0];
  if (!type.is_float())
    return static_cast<s64>(modes.finite ? std::clamp<double>(value, INT32_MIN, INT32_MAX) : value);
  const bool truncated = type.bits == 32 && std::abs(value) < 0x1p128;
  return encode_float(format_of(type), value, truncated ? Rounding::zero : Rounding::nearest_even);
}

void require_whole_warp(const Warp& warp, const Instruction& instruction, Mask lanes) {
  if (lanes == kAllLanes) return;
  warp.stop(Finding::Kind::barrier, instruction.form->mnemonic + " is not reached by all 32 lanes",
            instruction, first_lane(lanes));
}

/// Products are exact.
void multiply(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(warp, instruction, lanes);
  const Modes& modes = instruction.modes;
  const bool is_wmma_f16 = modes.type_count == 2;
  const Type factor = is_wmma_f16 ? Type{Type::Kind::ieee, 16} : modes.types[1];
  const std::span<const Operand> sources = instruction.sources();
  const u32 warp_bits = kLanes * std::max<u32>(factor.bits, 32);
  const u32 a_count = is_wmma_f16 ? 8 : modes.m * modes.k * factor.bits / warp_bits;
  const u32 b_count = is_wmma_f16 ? 8 : modes.n * modes.k * factor.bits / warp_bits;
  Matrix<kLargestSide, kLargestDepth> a;
  Matrix<kLargestDepth, kLargestSide> b;
  Matrix<kLargestSide, kLargestSide> sum;
  gather(warp, {Role::a, factor, modes, sources.first(a_count)}, a);
  gather(warp,
         {Role::b, is_wmma_f16 ? factor : modes.types[2], modes, sources.subspan(a_count, b_count)},
         b);
  gather(warp, {Role::accumulator, modes.last_type(), modes, sources.subspan(a_count + b_count)},
         sum);
  for (u32 row = 0; row < modes.m; ++row) {
    for (u32 k = 0; k < modes.k; ++k) {
      if (factor.bits == 64) {
        for (u32 column = 0; column < modes.n; ++column)
          sum[row][column] = std::fma(a[row][k], b[k][column], sum[row][column]);
      } else {
        for (u32 column = 0; column < modes.n; ++column)
          sum[row][column] += a[row][k] * b[k][column];
      }
    }
  }
  const Fragment result{
      Role::accumulator, modes.types[0], modes, {instruction.operands.data(), instruction.results}};

  for (u32 element = 0; element < result.size(); ++element) {
    const Operand& target = result.registers[element / result.per_register()];
    const Place first = result.place(0, element);
    for (u32 lane = 0; lane < kLanes; ++lane) {
      const u64 bits = encode_sum(modes, sum[first.row + lane / 4][first.column + lane % 4 * 2]);
      warp.set(target, lane,
               element % result.per_register() == 0 ? bits : warp.get(target, lane) | bits << 16);
    }
  }
}

/// `ldmatrix`: lanes 8i to 8i + 7 give the addresses of the rows of matrix i.
void load_tiles(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(warp, instruction, lanes);
  Addresses rows, addresses;
  load_addresses(warp, instruction.operands.back(), instruction.modes.space, rows);
  for (u32 lane = 0; lane < 8U * instruction.results; ++lane) {
    checked_buffer(warp, instruction, lane, rows[lane], {Access::Kind::read, 16});
  }
  const bool transposed = instruction.modes.transposed;
  for (u32 tile = 0; tile < instruction.results; ++tile) {
    for (u32 part = 0; part < (transposed ? 2 : 1); ++part) {
      for (u32 lane = 0; lane < kLanes; ++lane) {
        addresses[lane] = transposed ? rows[8 * tile + lane % 4 * 2 + part] + lane / 4 * 2
                                     : rows[8 * tile + lane / 4] + lane % 4 * 4;
      }
      transfer_part(warp, instruction, lanes, addresses, {Access::Kind::read, transposed ? 2U : 4U},
                    instruction.operands[tile], 2 * part);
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
  const Fragment fragment{kRole, modes.types[0], modes,
                          operands.subspan(loads ? 0 : 1, operands.size() - 2)};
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
  return {signature, multiply, Kind::collective};
}

template <Role kRole>
constexpr Semantics moves(std::string_view signature) {
  return {signature, move_fragment<kRole>, Kind::collective_memory};
}

#define WARPCHECK_MMA "mma.sync.aligned.row.col."
#define WARPCHECK_WMMA "wmma.mma.sync.aligned.{row,col}.{row,col}."
#define WARPCHECK_FRAGMENT ".sync.aligned.{row,col}{,.global,.shared}."
#define WARPCHECK_FP8 ".{e4m3,e5m2}.{e4m3,e5m2}"
#define WARPCHECK_INTEGERS(bits) "{,.satfinite}.s32.{s,u}" #bits ".{s,u}" #bits ".s32"
#define WARPCHECK_K16 "{m16n16k16,m8n32k16,m32n8k16}"

constexpr Row kRows[] = {
    {"ldmatrix.sync.aligned.m8n8.x1{,.trans}{,.shared}.b16",
     {"r=m", load_tiles, Kind::collective_memory}},
    {"ldmatrix.sync.aligned.m8n8.x2{,.trans}{,.shared}.b16",
     {"rr=m", load_tiles, Kind::collective_memory}},
    {"ldmatrix.sync.aligned.m8n8.x4{,.trans}{,.shared}.b16",
     {"rrrr=m", load_tiles, Kind::collective_memory}},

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
    {WARPCHECK_MMA "m8n8k16" WARPCHECK_INTEGERS(8), multiplies("rr=rrrr")},
    {WARPCHECK_MMA "m16n8k16" WARPCHECK_INTEGERS(8), multiplies("rrrr=rrrrrrr")},
    {WARPCHECK_MMA "m16n8k32" WARPCHECK_INTEGERS(8), multiplies("rrrr=rrrrrrrrrr")},
    {WARPCHECK_MMA "m8n8k32" WARPCHECK_INTEGERS(4), multiplies("rr=rrrr")},
    {WARPCHECK_MMA "m16n8k32" WARPCHECK_INTEGERS(4), multiplies("rrrr=rrrrrrr")},
    {WARPCHECK_MMA "m16n8k64" WARPCHECK_INTEGERS(4), multiplies("rrrr=rrrrrrrrrr")},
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

}  // namespace matrix

std::span<const Row> matrix_rows() { return matrix::kRows; }

}  // namespace warpcheck::emu
