#include <cmath>
#include <map>

#include "emulator/isa/formats.hpp"
#include "tests/emu/card/trials.hpp"

namespace warpcheck::emu::card {
namespace {

constexpr u32 kEdges = 24;

std::array<u64, kEdges> integer_edges(u32 bits) {
  const u64 top = u64{1} << (bits - 1);
  return {0,       1,       2,       7,        8,        15,     16,      31,
          32,      33,      63,      64,       127,      255,    top - 1, top,
          top + 1, ~u64{0}, ~u64{1}, 0x800000, 0xffffff, 0x8000, 0xffff,  0x1000001};
}

std::array<u64, kEdges> float_edges(Format format) {
  const u64 sign = format.sign(), infinity = format.infinity(),
            least = u64{1} << format.fraction_bits;
  const auto of = [&](double value) { return encode_float(format, value); };
  return {0,
          sign,
          1,
          sign | (least - 1),
          least,
          sign | least,
          of(1),
          of(-1),
          of(1) + 1,
          of(1) - 1,
          of(0.5),
          of(-1.5),
          of(2.5),
          of(-0.25),
          of(255.5),
          of(65520),
          of(0x1p31),
          of(-0x1p63),
          infinity - 1,
          sign | (infinity - 1),
          infinity,
          sign | infinity,
          infinity | least / 2 | 5,
          sign | infinity | 3};
}

u64 random_element(const Type& type, Random& random) {
  const u64 bits = random.next();
  if (random.below(3) == 0) return bits;
  if (!type.is_float()) return static_cast<s64>(bits) >> random.below(64);
  const s32 spread = random.below(2) == 0 ? 3 : 28;
  const s32 exponent = static_cast<s32>(random.below(2 * spread)) - spread;
  // Short fractions make ties.
  const u64 fraction = random.below(3) == 0 ? bits & ~low_bits(52 - random.below(12)) : bits;
  return encode_float(format_of(type), (bits & 1) != 0, fraction | u64{1} << 63, exponent - 63,
                      Rounding::zero);
}

Format stored_format(const Type& type) {
  return type.kind == Type::Kind::tf32 ? kSingle : format_of(type);
}

u64 edge_of(const Type& type, u32 edge) {
  return type.is_float() ? float_edges(stored_format(type))[edge] : integer_edges(type.bits)[edge];
}

/// For a tensor core. The blocks get ordinary numbers, widely spread ones, those whose products are
/// tiny, and zeros among edges.
u64 summand(const Type& type, u32 block, Random& random) {
  const s32 bias = type.kind == Type::Kind::e4m3 ? 7 : type.is_fp8() ? 15 : format_of(type).bias();
  const bool is_sum = type.kind == Type::Kind::ieee && type.bits >= 32;
  const auto between = [&](s32 low, s32 high) {
    return low + static_cast<s32>(random.below(high - low));
  };
  const s32 tiny = bias < 127 ? -bias : !is_sum ? -66 : random.below(2) == 0 ? -132 : -32;
  const s32 reach = is_sum ? bias : bias / 2 + 1;
  const s32 exponent = block == 1   ? between(-reach, reach)
                       : block == 2 ? tiny + between(-8, 4)
                                    : between(-6, 3);
  if (block == 3 && random.below(24) == 0)
    return type.is_fp8() ? random.next() | 0x7c : edge_of(type, random.below(kEdges));
  const bool is_zero = random.below(8) < (block == 3 ? 6U : block == 2 ? 2U : 0U);
  const double fraction = static_cast<s64>(random.next()) * 0x1p-62;
  const double value = is_zero ? std::copysign(0, fraction) : std::ldexp(fraction, exponent);
  return type.is_fp8() ? encode_fp8(type, value) : encode_float(stored_format(type), value);
}

/// The first threads have every pair of edges in their first two operands.
u64 draw_element(const Draw& draw, u32 operand, u32 thread, Random& random) {
  const Type& type = draw.type;
  switch (draw.kind) {
    case Draw::Kind::below_32:
      return random.below(32);
    case Draw::Kind::clustered:
      return thread / 16 % 3 == 0 ? thread / 48 : random.below(4) * 0x1'0000'0001;
    case Draw::Kind::small_whole:
      return encode_float(stored_format(type), static_cast<double>(random.below(9)) - 4);
    case Draw::Kind::summands:
      return summand(type, thread % kThreads / kBlockThreads, random);
    case Draw::Kind::packed:
      return random.below(4) == 0 ? edge_of(type, random.below(kEdges))
                                  : random_element(type, random);
    case Draw::Kind::random_bits:
      return random.next();
    case Draw::Kind::edges_and_random:
      break;
  }
  const bool paired = thread < kEdges * kEdges && operand < 2;
  const bool is_edge = thread < kEdges * kEdges || random.below(8) == 0;
  if (!is_edge) return random_element(type, random);
  const u32 edge =
      paired ? (operand == 0 ? thread % kEdges : thread / kEdges) : random.below(kEdges);
  return edge_of(type, edge);
}

u64 draw_word(const Draw& draw, u32 operand, u32 thread, Random& random) {
  const u32 bits = draw.type.bits;
  const bool fills_word = draw.kind >= Draw::Kind::summands;
  u64 word = draw_element(draw, operand, thread, random) & low_bits(bits);
  for (u32 at = bits; at < (fills_word ? 64 : draw.type.pair ? 32 : 0); at += bits) {
    word |= (draw_element(draw, operand, kThreads + thread, random) & low_bits(bits)) << at;
  }
  return word;
}

}  // namespace

const std::vector<u64>& inputs_of(const Trial& trial) {
  static std::map<std::string, std::vector<u64>> drawn;
  std::string key;
  for (const auto& [type, kind] : trial.draws) {
    key += {static_cast<char>(type.kind), static_cast<char>(type.bits),
            static_cast<char>(type.pair), static_cast<char>(kind)};
  }
  std::vector<u64>& words = drawn[key];
  if (!words.empty()) return words;
  words.resize(kThreads * kInputWords);
  Random random(1);
  for (u32 thread = 0; thread < kThreads; ++thread) {
    for (u32 i = 0; i < trial.draws.size(); ++i) {
      words[thread * kInputWords + i] = draw_word(trial.draws[i], i, thread, random);
    }
  }
  return words;
}

}  // namespace warpcheck::emu::card
