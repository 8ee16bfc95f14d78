// The faults that mutation testing plants. Each replaces one instruction, and leaves the registers
// and the order of the code as they are.

#include "emulator/faults.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "emulator/isa/formats.hpp"
#include "emulator/run/warp.hpp"

namespace warpcheck::emu {
namespace {

/// Whole words of a mnemonic, and what takes their place.
struct Swap {
  std::string_view kind, from, to;
};

// clang-format off
constexpr Swap kSwaps[] = {
    {"arithmetic", "add", "sub"},    {"arithmetic", "sub", "add"},  {"arithmetic", "mul", "add"},
    {"arithmetic", "mul.lo", "add"}, {"arithmetic", "div", "mul"},  {"arithmetic", "div", "rem"},
    {"arithmetic", "rem", "div"},    {"arithmetic", "and", "or"},   {"arithmetic", "or", "and"},
    {"arithmetic", "xor", "or"},     {"arithmetic", "shl", "shr"},  {"arithmetic", "neg", "abs"},
    {"arithmetic", "abs", "neg"},    {"arithmetic", "sqrt", "rcp"}, {"arithmetic", "rcp", "sqrt"},
    {"arithmetic", "rsqrt", "rcp"},  {"arithmetic", "ex2", "lg2"},  {"arithmetic", "lg2", "ex2"},
    {"comparison", "lt", "le"},      {"comparison", "le", "lt"},    {"comparison", "gt", "ge"},
    {"comparison", "ge", "gt"},      {"comparison", "ltu", "leu"},  {"comparison", "leu", "ltu"},
    {"comparison", "gtu", "geu"},    {"comparison", "geu", "gtu"},  {"comparison", "eq", "ne"},
    {"comparison", "ne", "eq"},      {"comparison", "equ", "neu"},  {"comparison", "neu", "equ"},
    {"min_max", "min", "max"},       {"min_max", "max", "min"},
    {"shuffle", "up", "down"},       {"shuffle", "down", "up"},     {"shuffle", "bfly", "down"},
    {"shuffle", "idx", "bfly"},
    {"rounding", "rn", "rz"},        {"rounding", "rz", "rn"},      {"rounding", "rm", "rn"},
    {"rounding", "rp", "rn"},        {"rounding", "rni", "rzi"},    {"rounding", "rzi", "rni"},
    {"rounding", "rmi", "rni"},      {"rounding", "rpi", "rni"},
    {"rounding", "add.f32", "add.rz.f32"}, {"rounding", "sub.f32", "sub.rz.f32"},
    {"rounding", "mul.f32", "mul.rz.f32"}};
// clang-format on

constexpr std::string_view kInexactOpcodes[] = {"add", "sub", "mul",  "fma",   "mad",
                                                "div", "rcp", "sqrt", "rsqrt", "ex2",
                                                "lg2", "sin", "cos",  "tanh"};

template <const Format& kNarrow>
void run_narrowed(Warp& warp, const Instruction& instruction, Mask lanes) {
  instruction.wrapped(warp, instruction, lanes);
  for (const Operand& result : std::span(instruction.operands).first(instruction.results)) {
    const Format full = result.wide ? kDouble : kSingle;
    for (const u32 lane : LanesOf{lanes}) {
      const double value = decode_float(full, warp.get(result, lane));
      if (!std::isfinite(value)) continue;
      warp.set(result, lane,
               encode_float(full, decode_float(kNarrow, encode_float(kNarrow, value))));
    }
  }
}

std::string id_name(const Operand& id) {
  constexpr std::string_view kBlockIds[] = {"blockIdx", "blockDim", "gridDim"};
  return fmt::format("{}.{}", id.bank == Bank::warp_ids ? "threadIdx" : kBlockIds[id.slot / 3],
                     "xyz"[id.slot % 3]);
}

struct Variant {
  Change change;
  Instruction instruction;
};

/// Makes every variant of one instruction. Their constants are added to the program.
class Mutator {
 public:
  Mutator(Program& program, u32 pc)
      : program_(program),
        original_(program.code.at(pc)),
        name_(original_.form->mnemonic),
        opcode_(name_.substr(0, name_.find('.'))) {}

  std::vector<Variant> variants() && {
    if (original_.kind == Kind::compute || original_.kind == Kind::collective) {
      for (const Swap& swap : kSwaps) swap_words(swap);
    }
    const std::string_view letters = original_.form->sources();
    for (u32 i = 0; i < std::min(letters.size(), original_.sources().size()); ++i) {
      change_source(original_.results + i, letters[i]);
    }
    if (opcode_ == "fma" || opcode_ == "mad") drop_addend();
    if (opcode_ == "shfl") change_lane();
    if (original_.modes.on_mbarrier && original_.form->results() == "p") skip_wait();
    drop();
    change_guard();
    narrow();
    return std::move(variants_);
  }

 private:
  Instruction& add(std::string_view kind, std::string_view text) {
    variants_.push_back({{std::string(kind), fmt::format("{} {}", name_, text)}, original_});
    return variants_.back().instruction;
  }

  void set_operand(std::string_view kind, std::string_view text, u32 position, u64 value) {
    add(kind, text).operands[position] =
        program_.add_constant(value, original_.operands[position].wide);
  }

  void set_guard(std::string_view kind, std::string_view text, bool holds) {
    Instruction& changed = add(kind, text);
    changed.guarded = true;
    changed.guard = program_.add_constant(holds ? 1 : 0, false);
  }

  /// The value of an immediate. Registers such as %laneid are constants too, but vary by lane.
  std::optional<u64> immediate(const Operand& operand) const {
    if (operand.bank != Bank::constants) return std::nullopt;
    const auto& lanes = program_.constants[operand.slot].lanes;
    if (lanes[0] != lanes[2]) return std::nullopt;
    return operand.wide ? u64{lanes[1]} << 32 | lanes[0] : lanes[0];
  }

  void swap_words(const Swap& swap) {
    std::string name = fmt::format(".{}.", name_);
    const std::size_t at = name.find(fmt::format(".{}.", swap.from));
    if (at == std::string::npos) return;
    name.replace(at + 1, swap.from.size(), swap.to);
    name = name.substr(1, name.size() - 2);
    const Mnemonic mnemonic = read_mnemonic(name);
    for (const Form* form : forms_with_key(mnemonic.key)) {
      if (!form->has_as_many_operands_as(*original_.form)) continue;
      Instruction& changed = add(swap.kind, "becomes " + name);
      changed.modes = mnemonic.modes;
      bind(changed, *form);
    }
  }

  void change_source(u32 position, char letter) {
    const Operand& operand = original_.operands[position];
    if (letter == 'm') return shift_address(position);
    if (letter == 'w') return set_operand("shuffle", "has lane 0 out of its mask", position, ~1U);
    if ((operand.bank == Bank::warp_ids && operand.slot < kWarpIndex) ||
        (operand.bank == Bank::block_ids && operand.slot < kDynamicShared)) {
      return change_id(position);
    }
    const std::optional<u64> value = immediate(operand);
    if (value && original_.form->needs_hopper && name_.find("wait_group") != std::string_view::npos)
      return set_operand("barrier", "leaves one more group pending", position, *value + 1);
    const bool is_data =
        original_.kind == Kind::compute || opcode_ == "st" || opcode_ == "mbarrier";
    if (value && is_data && letter != 'p') change_constant(position, *value);
  }

  void change_constant(u32 position, u64 bits) {
    const Type& type = original_.modes.last_type();
    const bool wide = original_.operands[position].wide;
    for (const int step : {1, -1}) {
      if (!type.is_float()) {
        const s64 value = wide ? static_cast<s64>(bits) : static_cast<s32>(bits);
        set_operand("constant", fmt::format("has {}{:+} for {}", value, step, value), position,
                    bits + step);
        continue;
      }
      const double value = decode_float(format_of(type), bits);
      const u64 changed = encode_float(format_of(type), value + step);
      if (type.pair || !std::isfinite(value) || changed == bits) continue;
      set_operand("constant", fmt::format("has {:g}{:+} for {:g}", value, step, value), position,
                  changed);
    }
  }

  void shift_address(u32 position) {
    const Modes& modes = original_.modes;
    if (original_.kind != Kind::memory || modes.space == Space::parameter) return;
    // `cp.async` has no type: its size is its third operand. A box is aligned to 128 bytes.
    const s64 bytes = opcode_ != "cp"                ? modes.last_type().bytes() * modes.vector
                      : original_.form->needs_hopper ? 128
                                                     : immediate(original_.operands[2]).value_or(4);
    for (const s64 step : {bytes, -bytes}) {
      add("offset", fmt::format("has its address off by {:+} bytes", step))
          .operands[position]
          .displacement += step;
    }
  }

  void change_id(u32 position) {
    const Operand id = original_.operands[position];
    const u32 axis = id.slot % 3;
    const Operand other_axis{id.slot - axis + (axis == 0 ? 1 : 0), id.bank};
    const Operand other_level =
        id.slot < kBlockSizeX
            ? Operand{axis, id.bank == Bank::warp_ids ? Bank::block_ids : Bank::warp_ids}
            : Operand{(id.slot < kGridSizeX ? kGridSizeX : kBlockSizeX) + axis, id.bank};
    for (const Operand& wrong : {other_axis, other_level}) {
      add("index", fmt::format("reads {} for {}", id_name(wrong), id_name(id))).operands[position] =
          wrong;
    }
  }

  void drop_addend() {
    const u32 position = original_.results + 2;
    if (immediate(original_.operands[position]) != 0)
      set_operand("arithmetic", "adds nothing", position, 0);
  }

  void change_lane() {
    const u32 position = original_.results + 1;
    set_operand("shuffle", "reads a wrong lane", position,
                immediate(original_.operands[position]).value_or(0) + 1);
  }

  void drop() {
    const bool waits = original_.kind == Kind::barrier || name_ == "bar.warp.sync" ||
                       opcode_ == "membar" || opcode_ == "fence" ||
                       name_.find(".wait") != std::string_view::npos ||
                       name_.starts_with("barrier.cluster");
    const bool stores =
        original_.kind == Kind::memory && original_.modes.space != Space::parameter &&
        (original_.results == 0 || opcode_ == "atom" || name_.starts_with("mbarrier.arrive"));
    if (stores) set_guard("store", "is dropped", false);
    if (waits && original_.results == 0) set_guard("barrier", "is dropped", false);
  }

  void skip_wait() {
    Instruction& changed = add("barrier", "succeeds at once");
    changed.operands = {changed.operands[0], program_.add_constant(1, false)};
    changed.modes = {};
    bind(changed, *forms_with_key("mov.pred")[0]);
  }

  void change_guard() {
    if (opcode_ == "selp") {
      set_operand("guard", "always takes its first value", 3, 1);
      set_operand("guard", "always takes its second value", 3, 0);
    }
    if (!original_.guarded) return;
    const bool branches = transfers_control(original_.kind);
    set_guard("guard", branches ? "is always taken" : "loses its guard", true);
    if (branches) set_guard("guard", "is never taken", false);
  }

  void narrow() {
    const Type& type = original_.modes.last_type();
    const bool loads = opcode_ == "ld" && original_.modes.space != Space::parameter;
    if (type.kind != Type::Kind::ieee || type.bits < 32 ||
        (!loads && std::ranges::count(kInexactOpcodes, opcode_) == 0)) {
      return;
    }
    const auto round_to = [&](std::string_view format, Execute run) {
      Instruction& changed = add("precision", fmt::format("has its result rounded to {}", format));
      changed.wrapped = std::exchange(changed.execute, run);
    };
    if (type.bits == 64) return round_to("fp32", run_narrowed<kSingle>);
    round_to("TF32", run_narrowed<kTf32>);
    round_to("fp16", run_narrowed<kHalf>);
  }

  Program& program_;
  const Instruction& original_;
  std::string_view name_, opcode_;
  std::vector<Variant> variants_;
};

}  // namespace

Listing listing_of(Program program) {
  Listing listing{program.functions[0].name};
  std::map<u32, u32> positions;
  for (u32 pc = 0; pc < program.code.size(); ++pc) {
    const Instruction& instruction = program.code[pc];
    const auto [file, is_new] = positions.emplace(instruction.source_file, positions.size());
    if (is_new) listing.files.push_back(program.files[instruction.source_file]);
    listing.code.push_back({file->second, instruction.source_line, instruction.ptx_line,
                            instruction.guarded, transfers_control(instruction.kind)});
    for (Variant& variant : Mutator(program, pc).variants())
      listing.code.back().changes.push_back(std::move(variant.change));
  }
  return listing;
}

PlantedFault::PlantedFault(Program& program, Fault fault)
    : program_(program),
      pc_(fault.instruction),
      original_(program.code.at(pc_)),
      constants_(program.constants.size()) {
  program.code[pc_] = Mutator(program, pc_).variants().at(fault.change).instruction;
}

PlantedFault::~PlantedFault() {
  program_.code[pc_] = std::move(original_);
  program_.constants.resize(constants_);
}

}  // namespace warpcheck::emu
