// Follows uninitialised bits through registers and memory, and reports them when they reach an
// output, an address or a branch. It knows no opcodes: to learn which bits of a result are
// undefined, it runs the instruction with other values in the undefined bits of the sources.

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <unordered_map>

#include "emulator/checks/checks.hpp"
#include "emulator/isa/fragments.hpp"
#include "emulator/run/copies.hpp"

namespace warpcheck::emu {
namespace {

/// Zero, NaN or -1, and large values of both signs, in every format.
constexpr std::array<u64, 4> kProbes = {0, ~u64{0}, 0x7a5a'7a5a'7a5a'7a5a, 0xe5a5'e5a5'e5a5'e5a5};
constexpr std::size_t kMostStoredOrigins = 1 << 16;

/// The load or shuffle that first gave an undefined value.
struct Origin {
  const Instruction* instruction = nullptr;
  Address address = 0;  ///< 0 for a shuffle.
  u64 block = 0;
  u32 thread = 0;
  bool copy_pending = false;
  bool is_computed = false;  ///< More than moved, as a struct's padding is.
};

using Values = std::array<u64, kLanes>;

Values values_of(const Warp& warp, Operand operand) {
  operand.negated = false;
  Values values;
  for (u32 lane = 0; lane < kLanes; ++lane) values[lane] = warp.get(operand, lane);
  return values;
}

Mask undefined_lanes(const Warp& warp, const Operand& operand) {
  if (operand.bank != Bank::registers) return 0;
  const u32* const words = warp.lanes<u32>(Warp::shadow_of(operand));
  u32 any = 0;
  for (u32 i = 0; i < (operand.wide ? 2 : 1) * kLanes; ++i) any |= words[i];
  if (any == 0) return 0;
  Mask lanes = 0;
  for (u32 lane = 0; lane < kLanes; ++lane) {
    if (warp.get(Warp::shadow_of(operand), lane) != 0) lanes |= lane_bit(lane);
  }
  return lanes;
}

template <typename Word>
bool all_defined(const Access& access) {
  Word all = ~Word{0};
  if (const Mask starts = access.run_starts(access.lanes); (starts & (starts - 1)) == 0) {
    const u8* const defined = access.buffer.defined + access.offsets[first_lane(starts)];
    const u32 words = std::popcount(access.lanes) * access.bytes / sizeof(Word);
    for (u32 i = 0; i < words; ++i) all &= reinterpret_cast<const Word*>(defined)[i];
    return all == static_cast<Word>(~Word{0});
  }
  for (u32 at = 0; at < access.bytes; at += sizeof(Word)) {
    const u8* const defined = access.buffer.defined + at;
    const auto take = [&](u32 lane) {
      all &= *reinterpret_cast<const Word*>(defined + access.offsets[lane]);
    };
    if (access.lanes == kAllLanes) {
#pragma GCC unroll 8
      for (u32 lane = 0; lane < kLanes; ++lane) take(lane);
    } else {
      for (const u32 lane : LanesOf{access.lanes}) take(lane);
    }
  }
  return all == static_cast<Word>(~Word{0});
}

bool is_copy_pending(const Warp& warp, Address address) {
  for (const auto& other : warp.block.warps()) {
    for (const PendingCopy& copy : other->copies) {
      for (const u32 lane : LanesOf{copy.lanes}) {
        if (address - copy.target->base - copy.offsets[lane] < copy.bytes) return true;
      }
    }
  }
  return false;
}

bool only_moves_bits(const Instruction& instruction) {
  constexpr std::string_view kOpcodes[] = {"mov", "selp", "shfl", "prmt", "and", "or",
                                           "shl", "shr",  "shf",  "bfi",  "bfe", "lop3"};
  const std::string_view name = instruction.form->mnemonic, opcode = name.substr(0, name.find('.'));
  return std::ranges::count(kOpcodes, opcode) != 0 ||
         (opcode == "cvt" && !instruction.modes.types[0].is_float() &&
          !instruction.modes.types[1].is_float());
}

class UndefinedCheck : public Observer {
 public:
  explicit UndefinedCheck(Launch& launch) : launch_(launch) {}

  void launch_started() override {
    stored_.clear();
    bad_output_.reset();
  }

  /// An output is reported last: if the value was only read too early, that race is the cause.
  void launch_finished() override {
    if (bad_output_) launch_.report(nullptr, nullptr, [&] { return *bad_output_; });
  }

  void reached(Warp& warp, const Instruction& instruction, Mask lanes) override {
    if (instruction.guarded)
      forbid(warp, instruction, lanes, instruction.guard, "decides a branch");
  }

  void before(Warp& warp, const Instruction& instruction, Mask lanes) override {
    if (instruction.kind == Kind::compute || instruction.kind == Kind::collective) {
      return propagate(warp, instruction, lanes);
    }
    if (instruction.kind >= Kind::barrier) {
      for (const Operand& operand : instruction.sources()) {
        forbid(warp, instruction, lanes, operand, "decides a branch or a barrier");
      }
      for (u32 i = 0; i < instruction.results; ++i) define(warp, instruction.operands[i], lanes);
      return;
    }
    const std::string_view letters = instruction.form->sources();
    for (std::size_t i = 0; i < letters.size(); ++i) {
      if (letters[i] != 'm') continue;
      forbid(warp, instruction, lanes, instruction.sources()[i], "is used as an address");
    }
  }

  void accessed(Warp& warp, const Instruction& instruction, const Access& access) override {
    if (access.registers.empty()) return;  // An asynchronous copy carries its own state along.
    if (!warp.watched) {
      if (access.kind == Access::Kind::write) return;
      if (access.bytes % 4 == 0 ? all_defined<u32>(access) : all_defined<u8>(access)) return;
      watch(warp);
    }
    const u32 share = access.bytes / access.registers.size();
    for (const u32 lane : LanesOf{access.lanes}) {
      if (access.kind == Access::Kind::update) {
        update(warp, instruction, access, lane);
        continue;
      }
      for (u32 i = 0; i < access.registers.size(); ++i) {
        const Piece piece{access, lane, access.registers[i], access.offsets[lane] + i * share,
                          share};
        access.kind == Access::Kind::read ? load(warp, instruction, piece)
                                          : store(warp, instruction, piece);
      }
    }
  }

  void read_absent_lane(Warp& warp, const Instruction& shuffle, Mask lanes) override {
    if (probing_) return;
    if (!warp.watched) watch(warp);
    for (const u32 lane : LanesOf{lanes}) {
      warp.set(Warp::shadow_of(shuffle.operands[0]), lane, ~u64{0});
      origin(warp, shuffle.operands[0], lane) = {&shuffle, 0, warp.block.index,
                                                 warp.thread_index(lane)};
    }
  }

  /// A bulk copy has carried the bits along. This is about where they came from.
  void copy_landed(const Copy& copy) override {
    Warp& warp = *copy.warp;
    for (const Stretch& stretch : copy.to) {
      const u8* const defined = stretch.buffer->defined + stretch.offset;
      const u32 at = first_undefined(defined, stretch.bytes);
      if (at == stretch.bytes) continue;
      Origin from = origin_in_copy(copy, stretch, at);
      from.is_computed |= copy.reduce != nullptr;
      const Access access{Access::Kind::write, *stretch.buffer, nullptr, 0, 0, {}};
      const Piece piece{access, copy.lane, copy.instruction->operands[0], stretch.offset + at, 1};
      write_undefined(warp, *copy.instruction, piece, piece.undefined_in_memory(), from);
      if (stretch.buffer->is_on_host())
        std::memset(stretch.buffer->defined + stretch.offset, 0xff, stretch.bytes);
    }
  }

  /// An undefined factor spoils its row or column of the sums.
  void product_landed(Warp& warp, const Product& product) override {
    const Modes& modes = product.instruction->modes;
    std::map<u32, Origin> rows = undefined_lines(warp, product, product.a, 16);
    const std::map<u32, Origin> columns = undefined_lines(warp, product, product.b, modes.n);
    for (u32 i = 0; warp.watched && i < product.a_registers().size(); ++i) {
      const Operand& factors = product.a_registers()[i];
      for (const u32 lane : LanesOf{undefined_lanes(warp, factors)})
        rows.try_emplace(i % 2 * 8 + lane / 4, origin(warp, factors, lane));
    }
    if (warp.watched && !product.keeps_sums) {
      for (const Operand& sums : product.sums()) define(warp, sums, kAllLanes);
    }
    if (rows.empty() && columns.empty()) return;
    if (!warp.watched) watch(warp);
    const Fragment fragment{Fragment::Role::accumulator, modes.types[0], 16, modes.n,
                            product.sums()};
    fragment.for_each_element([&](u32 number, u32 shift, u32 lane, u32 index) {
      const auto row = rows.find(index / modes.n);
      const auto column = columns.find(index % modes.n);
      if (row == rows.end() && column == columns.end()) return;
      const Operand& sums = fragment.registers[number];
      warp.lanes<u32>(Warp::shadow_of(sums))[lane] |= low_bits(fragment.type.bits) << shift;
      Origin& from = origin(warp, sums, lane) = row != rows.end() ? row->second : column->second;
      from.is_computed = true;
    });
  }

 private:
  /// One register's share of one lane's access.
  struct Piece {
    const Access& access;
    u32 lane;
    const Operand& operand;
    u64 offset;
    u32 bytes;

    Address address() const { return access.buffer.base + offset; }
    u64 undefined_in_memory() const {
      u64 defined = ~u64{0};
      std::memcpy(&defined, access.buffer.defined + offset, bytes);
      return ~defined;
    }
    void set_undefined_in_memory(u64 bits) const {
      const u64 defined = ~bits;
      std::memcpy(access.buffer.defined + offset, &defined, bytes);
    }
  };

  void watch(Warp& warp) {
    warp.track_undefined();
    origins_[warp.block][warp.index].resize(launch_.program->register_slots);
  }

  Origin& origin(const Warp& warp, const Operand& operand, u32 lane) {
    return origins_[warp.block][warp.index][operand.slot][lane];
  }

  static void define(Warp& warp, const Operand& operand, Mask lanes) {
    for (const u32 lane : LanesOf{lanes & undefined_lanes(warp, operand)}) {
      warp.set(Warp::shadow_of(operand), lane, 0);
    }
  }

  /// Of the undefined byte at `address`, which a store may have put there from `start` on.
  Origin origin_at(const Warp& warp, const Instruction& instruction, u32 lane, Space space,
                   Address start, Address address) {
    const auto stored = stored_.find(start);
    if (stored != stored_.end() &&
        (space == Space::global || stored->second.block == warp.block.index)) {
      return stored->second;
    }
    return {&instruction, address, warp.block.index, warp.thread_index(lane),
            space == Space::shared && is_copy_pending(warp, address)};
  }

  Origin origin_in_memory(const Warp& warp, const Instruction& instruction, const Piece& piece) {
    return origin_at(warp, instruction, piece.lane, piece.access.buffer.space, piece.address(),
                     piece.address() + std::countr_zero(piece.undefined_in_memory()) / 8);
  }

  static u32 first_undefined(const u8* defined, u32 bytes) {
    u8 all = 0xff;
    for (u32 at = 0; at < bytes; ++at) all &= defined[at];
    if (all == 0xff) return bytes;
    return std::find_if(defined, defined + bytes, [](u8 bits) { return bits != 0xff; }) - defined;
  }

  /// Of a byte of a stretch that the copy has written. A reduction may have found it so.
  Origin origin_in_copy(const Copy& copy, const Stretch& written, u32 byte) {
    const u32 at = written.at + byte;
    const auto source = std::ranges::find_if(
        copy.from, [&](const Stretch& stretch) { return at - stretch.at < stretch.bytes; });
    const Stretch& cause =
        copy.defined[at] == 0xff || source == copy.from.end() ? written : *source;
    const Address address = cause.buffer->base + cause.offset + (at - cause.at);
    return origin_at(*copy.warp, *copy.instruction, copy.lane, cause.buffer->space, address,
                     address);
  }

  std::map<u32, Origin> undefined_lines(Warp& warp, const Product& product,
                                        const SharedMatrix& matrix, u32 lines) {
    constexpr u32 kBytes = SharedMatrix::kPieceBytes;
    std::map<u32, Origin> found;
    const Buffer* buffer = nullptr;
    for (u32 i = 0; i < matrix.pieces.size(); ++i) {
      if (matrix.pieces[i] == 0) continue;
      const Address piece = kSharedWindow + matrix.pieces[i];
      if (buffer == nullptr || !buffer->holds(piece, kBytes)) buffer = warp.block.find(piece);
      const u8* const defined = buffer->defined + (piece - buffer->base);
      for (u32 at = first_undefined(defined, kBytes); at < kBytes; ++at) {
        const u32 line = matrix.transposed ? i % (lines / 8) * 8 + at / 2 : i / 2;
        if (defined[at] != 0xff && !found.contains(line))
          found[line] =
              origin_at(warp, *product.instruction, 0, Space::shared, piece + at, piece + at);
      }
    }
    return found;
  }

  void load(Warp& warp, const Instruction& instruction, const Piece& piece) {
    const Operand shadow = Warp::shadow_of(piece.operand);
    const u32 shift = 8 * piece.access.register_byte;
    const u64 bits = piece.undefined_in_memory();
    warp.set(shadow, piece.lane, (warp.get(shadow, piece.lane) & low_bits(shift)) | bits << shift);
    if (bits != 0)
      origin(warp, piece.operand, piece.lane) = origin_in_memory(warp, instruction, piece);
  }

  static u64 undefined_in_register(const Warp& warp, const Piece& piece) {
    if (piece.operand.bank != Bank::registers) return 0;
    return warp.get(Warp::shadow_of(piece.operand), piece.lane) >>
               (8 * piece.access.register_byte) &
           low_bits(8 * piece.bytes);
  }

  void store(Warp& warp, const Instruction& instruction, const Piece& piece) {
    const u64 bits = undefined_in_register(warp, piece);
    if (bits != 0)
      write_undefined(warp, instruction, piece, bits, origin(warp, piece.operand, piece.lane));
  }

  void write_undefined(Warp& warp, const Instruction& instruction, const Piece& piece, u64 bits,
                       const Origin& from) {
    const Buffer& buffer = piece.access.buffer;
    if (buffer.space == Space::global) launch_.require_order();
    if (buffer.role == Role::output && !bad_output_) {
      bad_output_ = finding_of(warp, instruction, piece.lane, from,
                               "reaches " + buffer.element_at(piece.address()));
    }
    if ((launch_.options.on_finding || !buffer.is_on_host()) && from.is_computed &&
        buffer.space == Space::global)
      note_spoiled(warp, instruction, piece, from);
    if (buffer.is_on_host()) return;  // The host may write there unseen.
    piece.set_undefined_in_memory(bits);
    if (stored_.size() < kMostStoredOrigins) stored_[piece.address()] = from;
  }

  /// With no contract to name the outputs, they are what the host gets to see.
  void note_spoiled(Warp& warp, const Instruction& instruction, const Piece& piece,
                    const Origin& from) {
    const Buffer& buffer = piece.access.buffer;
    const auto finding = [&] {
      return finding_of(
          warp, instruction, piece.lane, from,
          fmt::format("reaches {}, and then the host", buffer.element_at(piece.address())));
    };
    if (buffer.is_on_host()) return launch_.report(from.instruction, &instruction, finding);
    std::vector<Spoiled>& stretches = launch_.memory.spoiled(buffer);
    const auto known = std::ranges::find(stretches, &instruction, &Spoiled::instruction);
    Spoiled& stretch =
        known != stretches.end()
            ? *known
            : stretches.emplace_back(Spoiled{&instruction, piece.offset, 0, finding()});
    stretch.start = std::min(stretch.start, piece.offset);
    stretch.end = std::max(stretch.end, piece.offset + piece.bytes);
  }

  void update(Warp& warp, const Instruction& instruction, const Access& access, u32 lane) {
    const Piece piece{access, lane, access.registers.back(), access.offsets[lane], access.bytes};
    const bool keeps_old = !instruction.modes.exchanges && piece.undefined_in_memory() != 0;
    const bool adds_undefined = undefined_in_register(warp, piece) != 0;
    Origin from = keeps_old        ? origin_in_memory(warp, instruction, piece)
                  : adds_undefined ? origin(warp, piece.operand, lane)
                                   : Origin{};
    from.is_computed |= !instruction.modes.exchanges && !instruction.modes.compares;
    if (instruction.results != 0) {
      load(warp, instruction, {access, lane, instruction.operands[0], piece.offset, piece.bytes});
    }
    piece.set_undefined_in_memory(0);
    if (keeps_old || adds_undefined) write_undefined(warp, instruction, piece, ~u64{0}, from);
  }

  void propagate(Warp& warp, const Instruction& instruction, Mask lanes) {
    Mask tainted = 0;
    std::array<Origin, kLanes> from;
    for (const Operand& source : instruction.sources()) {
      const Mask fresh = undefined_lanes(warp, source) & lanes & ~tainted;
      for (const u32 lane : LanesOf{fresh}) from[lane] = origin(warp, source, lane);
      tainted |= fresh;
    }
    if (tainted == 0) {
      for (u32 i = 0; i < instruction.results; ++i) define(warp, instruction.operands[i], lanes);
      return;
    }
    // No probe would hit the one value that a comparison may be looking for.
    const bool compares = instruction.form->results() == "p" && instruction.modes.relations != 0;
    if (!only_moves_bits(instruction)) {
      for (const u32 lane : LanesOf{tainted}) from[lane].is_computed = true;
    }
    const std::vector<Values> varying = probe(warp, instruction, lanes);
    for (u32 i = 0; i < instruction.results; ++i) {
      for (const u32 lane : LanesOf{lanes}) {
        const bool own = has_lane(tainted, lane);
        warp.set(Warp::shadow_of(instruction.operands[i]), lane,
                 compares && own ? 1 : varying[i][lane]);
        origin(warp, instruction.operands[i], lane) = from[own ? lane : first_lane(tainted)];
      }
    }
  }

  /// The bits of each result that depend on undefined bits. The registers end as they began.
  std::vector<Values> probe(Warp& warp, const Instruction& instruction, Mask lanes) {
    const std::vector<Operand>& operands = instruction.operands;
    std::vector<Values> saved, first, varying(instruction.results);
    saved.reserve(operands.size());
    for (const Operand& operand : operands) saved.push_back(values_of(warp, operand));
    const auto set_operands = [&](std::optional<u32> round) {
      for (u32 i = 0; i < operands.size(); ++i) {
        if (operands[i].bank != Bank::registers) continue;
        const u64 pattern = kProbes[(round.value_or(0) + i) % kProbes.size()];
        for (const u32 lane : LanesOf{lanes}) {
          const u64 bits = round ? warp.get(Warp::shadow_of(operands[i]), lane) : 0;
          warp.set(operands[i], lane, (saved[i][lane] & ~bits) | (pattern & bits));
        }
      }
    };
    probing_ = true;
    for (u32 round = 0; round < kProbes.size(); ++round) {
      set_operands(round);
      instruction.execute(warp, instruction, lanes);
      for (u32 i = 0; i < instruction.results; ++i) {
        const Values result = values_of(warp, operands[i]);
        if (round == 0) first.push_back(result);
        for (u32 lane = 0; lane < kLanes; ++lane) varying[i][lane] |= result[lane] ^ first[i][lane];
      }
    }
    probing_ = false;
    set_operands(std::nullopt);
    return varying;
  }

  void forbid(Warp& warp, const Instruction& instruction, Mask lanes, const Operand& operand,
              std::string_view use) {
    const Mask bad = undefined_lanes(warp, operand) & lanes;
    if (bad == 0) return;
    const Origin& from = origin(warp, operand, first_lane(bad));
    // Once for each read: all that follows from it has the same cause.
    launch_.report(from.instruction, from.instruction,
                   [&] { return finding_of(warp, instruction, first_lane(bad), from, use); });
    define(warp, operand, bad);
  }

  Finding finding_of(Warp& warp, const Instruction& instruction, u32 lane, const Origin& from,
                     std::string_view use) const {
    Finding finding{Finding::Kind::uninitialised, "an uninitialised value", {}, from.address};
    if (const Buffer* const buffer = warp.block.find(from.address)) {
      finding.summary = from.copy_pending
                            ? fmt::format("{}, read before its cp.async was waited for,",
                                          buffer->element_at(from.address))
                            : "the uninitialised " + buffer->element_at(from.address);
    } else if (from.instruction != nullptr && from.address == 0) {
      finding = {Finding::Kind::barrier, "a value shuffled from a lane that takes no part"};
    }
    finding.summary += fmt::format(" {}", use);
    if (from.instruction != nullptr) {
      finding.sites.push_back(launch_.site("read", *from.instruction, from.block, from.thread));
    }
    finding.sites.push_back(warp.site("used", instruction, lane));
    return finding;
  }

  Launch& launch_;
  PerBlock<std::array<std::vector<std::array<Origin, kLanes>>, kLanes>> origins_;
  std::unordered_map<Address, Origin> stored_;
  std::optional<Finding> bad_output_;
  bool probing_ = false;
};

}  // namespace

std::unique_ptr<Observer> make_undefined_check(Launch& launch) {
  return std::make_unique<UndefinedCheck>(launch);
}

}  // namespace warpcheck::emu
