#include "emulator/isa/modes.hpp"

#include <algorithm>
#include <charconv>
#include <optional>
#include <vector>

namespace warpcheck::emu {
namespace {

template <typename Value>
struct Word {
  std::string_view text;
  Value value;
};

template <typename Value, std::size_t N>
std::optional<Value> look_up(const Word<Value> (&words)[N], std::string_view text) {
  for (const Word<Value>& word : words) {
    if (word.text == text) return word.value;
  }
  return std::nullopt;
}

constexpr Word<Type::Kind> kTypeKinds[] = {
    {"b", Type::Kind::bits}, {"u", Type::Kind::unsigned_integer}, {"s", Type::Kind::signed_integer},
    {"f", Type::Kind::ieee}, {"bf", Type::Kind::bfloat},          {"tf", Type::Kind::tf32}};
constexpr Word<u8> kTypeBits[] = {{"4", 4},     {"8", 8},   {"16", 16},
                                  {"16x2", 16}, {"32", 32}, {"64", 64}};
constexpr Word<Rounding> kRoundings[] = {{"rn", Rounding::nearest_even},
                                         {"rz", Rounding::zero},
                                         {"rm", Rounding::down},
                                         {"rp", Rounding::up},
                                         {"rna", Rounding::nearest_away}};
constexpr Word<bool Modes::*> kFlags[] = {
    {"ftz", &Modes::ftz},          {"sat", &Modes::saturate},     {"relu", &Modes::relu},
    {"NaN", &Modes::keep_nan},     {"satfinite", &Modes::finite}, {"aligned", &Modes::aligned},
    {"trans", &Modes::transposed}, {"exch", &Modes::exchanges},   {"cas", &Modes::compares}};
constexpr Word<u8> kRelations[] = {{"eq", kEqual},
                                   {"ne", kLess | kGreater},
                                   {"lt", kLess},
                                   {"le", kLess | kEqual},
                                   {"gt", kGreater},
                                   {"ge", kGreater | kEqual},
                                   {"lo", kLess},
                                   {"ls", kLess | kEqual},
                                   {"hi", kGreater},
                                   {"hs", kGreater | kEqual},
                                   {"num", kLess | kEqual | kGreater},
                                   {"nan", kUnordered}};
constexpr Word<Combine> kCombines[] = {
    {"and", Combine::both}, {"or", Combine::either}, {"xor", Combine::differ}};
constexpr Word<Space> kSpaces[] = {{"global", Space::global},
                                   {"shared", Space::shared},
                                   {"local", Space::local},
                                   {"const", Space::constant},
                                   {"param", Space::parameter}};
constexpr Word<Order> kOrders[] = {
    {"weak", Order::weak},          {"volatile", Order::volatile_access},
    {"cv", Order::volatile_access}, {"mmio", Order::relaxed},
    {"relaxed", Order::relaxed},    {"acquire", Order::acquire},
    {"release", Order::release},    {"acq_rel", Order::acquire_release},
    {"sc", Order::acquire_release}};
constexpr Word<u8> kVectors[] = {{"v2", 2}, {"v4", 4}, {"v8", 8}, {"x2", 2}, {"x4", 4}};
constexpr std::string_view kMemoryOpcodes[] = {"ld",       "ldu",      "st",        "atom",
                                               "red",      "cp",       "fence",     "membar",
                                               "prefetch", "mbarrier", "tensormap", "createpolicy"};
constexpr std::string_view kMemoryHints[] = {"nc",  "ca",      "cg",   "cs",  "lu",
                                             "wb",  "wt",      "gl",   "gpu", "sys",
                                             "cta", "cluster", "tile", "L1",  "L2"};

std::optional<Type> read_type(std::string_view word) {
  if (word == "pred") return Type{Type::Kind::predicate, 1};
  if (const std::string_view stem = word.substr(0, 4), rest = word.substr(stem.size());
      (stem == "e4m3" || stem == "e5m2") && (rest.empty() || rest == "x2"))
    return Type{stem == "e4m3" ? Type::Kind::e4m3 : Type::Kind::e5m2, 8, !rest.empty()};
  const std::size_t digits = std::min(word.find_first_of("0123456789"), word.size());
  const auto kind = look_up(kTypeKinds, word.substr(0, digits));
  const auto bits = look_up(kTypeBits, word.substr(digits));
  if (!kind || !bits) return std::nullopt;
  return Type{*kind, *bits, word.ends_with("x2")};
}

/// "m16n8k16"
void read_shape(std::string_view word, Modes& modes) {
  for (const auto& [letter, size] : {std::pair{'m', &modes.m}, {'n', &modes.n}, {'k', &modes.k}}) {
    if (!word.starts_with(letter)) return;
    const char* const end = std::from_chars(word.data() + 1, word.data() + word.size(), *size).ptr;
    word.remove_prefix(end - word.data());
  }
}

void read_modifier(std::string_view word, Modes& modes) {
  const std::string_view stem = word.substr(0, word.size() - 1);
  if (const auto flag = look_up(kFlags, word)) modes.** flag = true;
  modes.rounding = look_up(kRoundings, word).value_or(modes.rounding);
  if (const auto rounding = look_up(kRoundings, stem); rounding && word.ends_with('i')) {
    modes.rounding = *rounding;
    modes.to_integral = true;
  }
  modes.relations = look_up(kRelations, word).value_or(modes.relations);
  if (const auto ordered = look_up(kRelations, stem); ordered && word.ends_with('u')) {
    modes.relations = *ordered | kUnordered;
  }
  modes.combine = look_up(kCombines, word).value_or(modes.combine);
  if (modes.space == Space::generic) modes.space = look_up(kSpaces, word).value_or(Space::generic);
  modes.vector = look_up(kVectors, word).value_or(modes.vector);
  read_shape(word, modes);
}

/// Whether the word is one that the key of a memory instruction leaves out.
bool read_memory_qualifier(std::string_view word, Mnemonic& mnemonic) {
  const auto order = look_up(kOrders, word);
  mnemonic.modes.order = order.value_or(mnemonic.modes.order);
  mnemonic.modes.block_scope |= word == "cta";
  mnemonic.modes.read_only |= word == "nc";
  mnemonic.has_cache_policy |= word == "L2::cache_hint";
  if (word.starts_with("L1::") || word.starts_with("L2::")) return true;
  return order || std::ranges::count(kMemoryHints, word) != 0;
}

}  // namespace

Mnemonic read_mnemonic(std::string_view text) {
  const std::string_view opcode = text.substr(0, text.find('.'));
  const bool touches_memory = std::ranges::count(kMemoryOpcodes, opcode) != 0;
  Mnemonic mnemonic{.key = std::string(opcode)};
  Modes& modes = mnemonic.modes;
  modes.aligned = opcode == "bar";
  if (opcode == "atom" || opcode == "red") modes.order = Order::relaxed;
  std::vector<std::string_view> modifiers, types, layouts;
  for (text.remove_prefix(opcode.size()); !text.empty();) {
    std::string_view word = text.substr(1, text.find('.', 1) - 1);
    text.remove_prefix(word.size() + 1);
    modes.in_cluster |= word == "shared::cluster";
    if (word.starts_with("shared::") || word.starts_with("param::"))
      word = word.substr(0, word.find(':'));
    if (const auto type = read_type(word); type && types.size() < modes.types.size()) {
      modes.types[modes.type_count++] = *type;
      types.push_back(word);
    } else if ((word == "row" || word == "col") && layouts.size() < modes.column_major.size()) {
      modes.column_major[layouts.size()] = word == "col";
      layouts.push_back(word);
    } else if (!touches_memory || !read_memory_qualifier(word, mnemonic)) {
      read_modifier(word, modes);
      modifiers.push_back(word);
    }
  }
  const auto has = [&](std::string_view word) { return std::ranges::count(modifiers, word) != 0; };
  modes.on_mbarrier = opcode == "mbarrier" || has("mbarrier");
  modes.asynchronous =
      !modes.on_mbarrier && opcode != "fence" && (has("async") || has("mma_async"));
  if (has("reduce") || (opcode == "barrier" && has("relaxed"))) modes.order = Order::relaxed;
  if (modes.on_mbarrier) {
    const bool tests = has("test_wait") || has("try_wait");
    modes.order = has("init") || has("inval") ? Order::weak
                  : tests                     ? Order::acquire
                                              : Order::release;
  }
  std::ranges::sort(modifiers);
  for (const auto* words : {&modifiers, &layouts, &types}) {
    for (const std::string_view word : *words) mnemonic.key.append(".").append(word);
  }
  return mnemonic;
}

}  // namespace warpcheck::emu
