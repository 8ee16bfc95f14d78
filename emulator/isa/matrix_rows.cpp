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

  u32 per_register() const { return 32 / type.bits; }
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

constexpr u32 kLargestSide = 32;
using Matrix = std::array<std::array<double, kLargestSide>, kLargestSide>;

void gather(const Warp& warp, const Fragment& fragment, Matrix& into) {
  const Format format = format_of(fragment.type);
  const u32 ignored_bits = fragment.type.kind == Type::Kind::tf32 ? 13 : 0;
  for (u32 element = fragment.size(); element-- > 0;) {
    const u32* const values =
        warp.lanes<u32>(fragment.registers[element / fragment.per_register()]);
    const u32 shift = element % fragment.per_register() * 16 + ignored_bits;
    const Place first = fragment.place(0, element), step = fragment.place(1, element);
    const bool is_b = fragment.role == Role::b;
    for (u32 lane = 0; lane < kLanes; ++lane) {
      into[first.row + (is_b ? lane % 4 * (step.row - first.row) : lane / 4)]
          [first.column + (is_b ? lane / 4 : lane % 4 * (step.column - first.column))] =
              decode_float(format, values[lane] >> shift);
    }
  }
}

void require_whole_warp(const Warp& warp, const Instruction& instruction, Mask lanes) {
  if (lanes == kAllLanes) return;
  warp.stop(Finding::Kind::barrier, instruction.form->mnemonic + " is not reached by all 32 lanes",
            instruction, first_lane(lanes));
}

/// Products are exact. A tensor core truncates as it adds, so an f32 sum is rounded towards zero.
void multiply(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(warp, instruction, lanes);
  const Modes& modes = instruction.modes;
  const bool is_wmma_f16 = modes.type_count == 2;
  const Type factor = is_wmma_f16 ? Type{Type::Kind::ieee, 16} : modes.types[1];
  const std::span<const Operand> sources = instruction.sources();
  const u32 a_count = is_wmma_f16 ? 8 : modes.m * modes.k * factor.bits / 1024;
  const u32 b_count = is_wmma_f16 ? 8 : modes.n * modes.k * factor.bits / 1024;
  Matrix a, b, sum;
  gather(warp, {Role::a, factor, modes, sources.first(a_count)}, a);
  gather(warp, {Role::b, factor, modes, sources.subspan(a_count, b_count)}, b);
  gather(warp, {Role::accumulator, modes.last_type(), modes, sources.subspan(a_count + b_count)},
         sum);
  for (u32 row = 0; row < modes.m; ++row) {
    for (u32 k = 0; k < modes.k; ++k) {
      for (u32 column = 0; column < modes.n; ++column) sum[row][column] += a[row][k] * b[k][column];
    }
  }
  const Fragment result{
      Role::accumulator, modes.types[0], modes, {instruction.operands.data(), instruction.results}};
  const Format format = format_of(result.type);
  for (u32 element = 0; element < result.size(); ++element) {
    u32* const values = warp.lanes<u32>(result.registers[element / result.per_register()]);
    const Place first = result.place(0, element);
    for (u32 lane = 0; lane < kLanes; ++lane) {
      const double value = sum[first.row + lane / 4][first.column + lane % 4 * 2];
      const bool truncated = result.type.bits == 32 && std::abs(value) < 0x1p128;
      const u32 bits =
          encode_float(format, value, truncated ? Rounding::zero : Rounding::nearest_even);
      values[lane] = element % result.per_register() == 0 ? bits : values[lane] | bits << 16;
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
  const u32 alignment = std::clamp<u32>(4 * fragment.registers.size(), 16, 32);
  checked_buffer(warp, instruction, 0, starts[0], {request.kind, request.bytes, alignment});
  if (stride % 16 != 0) {
    warp.stop(Finding::Kind::misaligned, "a wmma stride is not a multiple of 16 bytes", instruction,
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
};

}  // namespace matrix

std::span<const Row> matrix_rows() { return matrix::kRows; }

}  // namespace warpcheck::emu
