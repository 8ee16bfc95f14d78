#include "emulator/isa/table.hpp"

#include <algorithm>
#include <cfenv>
#include <unordered_map>
#include <vector>

#include "emulator/isa/lanes.hpp"

namespace warpcheck::emu {
namespace {

void expand(const std::string& head, std::string_view pattern, std::vector<std::string>& into) {
  const std::size_t open = pattern.find('{');
  if (open == std::string_view::npos) return into.push_back(head + std::string(pattern));
  const std::size_t close = pattern.find('}');
  for (std::size_t at = open; at != close;) {
    const std::size_t next = pattern.find_first_of(",}", at + 1);
    expand(std::string(head).append(pattern, 0, open).append(pattern, at + 1, next - at - 1),
           pattern.substr(close + 1), into);
    at = next;
  }
}

struct FormTable {
  std::vector<Form> forms;
  std::unordered_map<std::string, std::vector<const Form*>> by_key;

  FormTable() {
    std::vector<Form> candidates;
    const auto take = [&](std::span<const Row> rows, bool needs_hopper) {
      for (const Row& row : rows) {
        std::vector<std::string> mnemonics;
        expand("", row.pattern, mnemonics);
        for (std::string& name : mnemonics)
          candidates.push_back({std::move(name), &row.semantics, needs_hopper});
      }
    };
    for (const auto rows :
         {integer_rows, bit_rows, float_rows, compare_rows, convert_rows, memory_rows, atomic_rows,
          mbarrier_rows, warp_rows, matrix_rows, control_rows, warpgroup_rows, bulk_rows,
          tensor_map_rows, cluster_rows}) {
      take(rows().common, false);
      take(rows().hopper, true);
    }
    forms.reserve(candidates.size());  // `by_key` points into it.
    for (Form& form : candidates) add(std::move(form));
  }

  void add(Form form) {
    std::vector<const Form*>& known = by_key[read_mnemonic(form.mnemonic).key];
    const bool shadowed = std::ranges::any_of(
        known, [&](const Form* other) { return other->has_as_many_operands_as(form); });
    if (!shadowed) known.push_back(&forms.emplace_back(std::move(form)));
  }
};

const FormTable& form_table() {
  static const FormTable table;
  return table;
}

void run_lane_by_lane(Warp& warp, const Instruction& instruction, Mask lanes) {
  const LaneFunction function = instruction.form->semantics->lane;
  const std::span<const Operand> sources = instruction.sources();
  std::array<u64, 4> in{}, out{};
  for (const u32 lane : LanesOf{lanes}) {
    for (std::size_t i = 0; i < sources.size(); ++i) in[i] = warp.get(sources[i], lane);
    function(instruction.modes, in.data(), out.data());
    for (u32 i = 0; i < instruction.results; ++i) warp.set(instruction.operands[i], lane, out[i]);
  }
}

void run_vectorised(Warp& warp, const Instruction& instruction, Mask lanes) {
  instruction.form->semantics->execute(warp, instruction, lanes);
}

/// Directed rounding is the host's: a lane function's `a + b` rounds as its instruction says.
template <Execute run>
void run_rounded(Warp& warp, const Instruction& instruction, Mask lanes) {
  constexpr int kHostModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD, FE_TONEAREST};
  std::fesetround(kHostModes[static_cast<u8>(instruction.modes.rounding)]);
  run(warp, instruction, lanes);
  std::fesetround(FE_TONEAREST);
}

bool suits_vectorised_loop(const Instruction& instruction, const Form& form) {
  const std::string letters = std::string(form.results()).append(form.sources());
  return form.semantics->execute != nullptr && host_has(VectorUnit::avx2) &&
         std::ranges::equal(instruction.operands, letters, [](const Operand& operand, char letter) {
           return !operand.negated && operand.wide == (letter == 'l' || letter == 'd');
         });
}

Execute executor_of(const Instruction& instruction, const Form& form) {
  if (form.semantics->lane == nullptr) return form.semantics->execute;
  const bool rounded =
      instruction.modes.rounding != Rounding::nearest_even && !instruction.modes.to_integral;
  if (suits_vectorised_loop(instruction, form)) {
    return rounded ? run_rounded<run_vectorised> : form.semantics->execute;
  }
  return rounded ? run_rounded<run_lane_by_lane> : run_lane_by_lane;
}

}  // namespace

std::string_view Form::results() const {
  return semantics->signature.substr(0, semantics->signature.find('='));
}

std::string_view Form::sources() const { return semantics->signature.substr(results().size() + 1); }

std::span<const Form> all_forms() { return form_table().forms; }

std::span<const Form* const> forms_with_key(const std::string& key) {
  const auto found = form_table().by_key.find(key);
  if (found == form_table().by_key.end()) return {};
  return found->second;
}

void bind(Instruction& instruction, const Form& form) {
  instruction.form = &form;
  instruction.kind = form.semantics->kind;
  instruction.selects = std::string_view(form.mnemonic).starts_with("selp.");
  instruction.results =
      form.results() == "a" ? instruction.modes.accumulator_registers() : form.results().size();
  instruction.ends_run = instruction.ends_run || instruction.kind >= Kind::collective;
  (instruction.unchecked != nullptr ? instruction.unchecked : instruction.execute) =
      executor_of(instruction, form);
}

}  // namespace warpcheck::emu
