#include "campaigns/audit/binary.hpp"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>

#include "emulator/machine.hpp"
#include "support/elf.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::audit {
namespace {

bool has_kernels(const Module& module) {
  return module.ptx.find(".entry") != std::string::npos ||
         !std::ranges::all_of(module.codes, &emu::FatCode::is_ptx);
}

bool runs_on(const emu::FatCode& code, int architecture) {
  if (code.suffix == "a") return code.architecture == architecture;
  const bool crosses_generations = code.is_ptx && code.suffix.empty();
  return code.architecture <= architecture &&
         (crosses_generations || code.architecture / 10 == architecture / 10);
}

std::optional<emu::FatCode> newest_for(const Module& module, int architecture, bool is_ptx) {
  std::optional<emu::FatCode> best;
  for (const emu::FatCode& code : module.codes) {
    if (code.is_ptx == is_ptx && runs_on(code, architecture) &&
        (!best || code.architecture > best->architecture))
      best = code;
  }
  return best;
}

std::string choice_for(const Module& module, int architecture) {
  if (const auto code = newest_for(module, architecture, false))
    return fmt::format("machine code for sm_{}{}", code->architecture, code->suffix);
  if (const auto code = newest_for(module, architecture, true)) {
    return fmt::format("PTX for compute_{}{}, compiled by the driver", code->architecture,
                       code->suffix);
  }
  return fmt::format("nothing: no code suits sm_{}", architecture);
}

/// A line of PTX: its opcode, then its operands, the result first.
using Statement = std::vector<std::string_view>;

Statement words_of(std::string_view line) {
  constexpr std::string_view kGaps = " \t,;{}";
  Statement words;
  while (line.find_first_not_of(kGaps) != std::string_view::npos) {
    line.remove_prefix(line.find_first_not_of(kGaps));
    words.push_back(line.substr(0, line.find_first_of(kGaps)));
    line.remove_prefix(words.back().size());
  }
  return words;
}

/// The precise functions use approximate instructions too, so these are told by what feeds them.
class FastMathScan {
 public:
  void read(const Statement& words) {
    if (words.size() < 3 || !words[0].ends_with(".f32")) return;
    const std::string_view opcode = words[0];
    for (const char* arithmetic : {"add.", "sub.", "mul.", "fma."}) {
      if (opcode.starts_with(arithmetic))
        flushing_lead_ += opcode.find(".ftz") == std::string_view::npos ? -1 : 1;
    }
    if (opcode == "sin.approx.ftz.f32") found_.emplace("sinf");
    if (opcode == "cos.approx.ftz.f32") found_.emplace("cosf");
    if (opcode == "tanh.approx.f32") found_.emplace("tanhf");
    if (opcode == "ex2.approx.ftz.f32" && origins_[words[2]] == Origin::times_log2_e)
      found_.emplace("expf");
    if (opcode == "ex2.approx.ftz.f32" && origins_[words[2]] == Origin::scaled_log2)
      found_.emplace("powf");
    opcodes_.insert(opcode);
    origins_[words[1]] = origin_of(words);
  }

  std::set<std::string> functions() const {
    std::set<std::string> found = found_;
    // -prec-sqrt=false and -prec-div=false give the first too, but divide with div.full.
    if (opcodes_.contains("sqrt.approx.ftz.f32") && opcodes_.contains("div.approx.ftz.f32") &&
        !opcodes_.contains("div.full.ftz.f32"))
      found.insert({"sqrtf", "division"});
    return flushing_lead_ >= 0 ? found : std::set<std::string>();
  }

 private:
  enum class Origin { other, log2, scaled_log2, times_log2_e, ln2_remainder, reduced };

  Origin origin_of(const Statement& words) {
    constexpr std::string_view kLn2 = "0f3F317218", kLn2Remainder = "0f3102E308";
    if (words[0] == "lg2.approx.ftz.f32") return Origin::log2;
    if (words[0] == "mov.f32" && words[2] == kLn2Remainder) return Origin::ln2_remainder;
    const bool is_fused = words[0] == "fma.rn.ftz.f32";
    if ((words[0] != "mul.ftz.f32" && !is_fused) || words.size() < 4) return Origin::other;
    const std::string_view a = words[2], b = words[3];
    if (origins_[a] == Origin::log2 && b == kLn2) found_.emplace("logf");
    if (!is_fused) return product(a, b);
    return origins_[b] == Origin::ln2_remainder ? Origin::reduced : Origin::other;
  }

  Origin product(std::string_view a, std::string_view b) {
    constexpr std::string_view kLog2E = "0f3FB8AA3B", kMinusLog2E = "0fBFB8AA3B";
    // The precise sinhf and coshf take this step, but on a reduced argument.
    if (b == kLog2E || b == kMinusLog2E)
      return origins_[a] == Origin::reduced ? Origin::other : Origin::times_log2_e;
    // The precise cube roots start from a power with some thirds.
    const bool is_thirds = b.starts_with("0f") && b.ends_with("AAAAB");
    return !is_thirds && (origins_[a] == Origin::log2 || origins_[b] == Origin::log2)
               ? Origin::scaled_log2
               : Origin::other;
  }

  std::int64_t flushing_lead_ = 0;
  std::map<std::string_view, Origin> origins_;
  std::set<std::string_view> opcodes_;
  std::set<std::string> found_;
};

}  // namespace

std::vector<Module> read_modules(const std::filesystem::path& library) {
  const std::string file = read_file(library, std::size_t{4} << 30);
  std::vector<Module> modules;
  try {
    for (const auto image : emu::split_fat_binaries(
             std::as_bytes(std::span(elf::section_named(file, ".nv_fatbin"))))) {
      modules.push_back({emu::list_codes(image), emu::extract_ptx(image).value_or("")});
      if (!has_kernels(modules.back())) modules.pop_back();
    }
  } catch (const emu::Unsupported& error) {
    throw CannotCheck(error.what());
  }
  if (modules.empty()) throw CannotCheck("the library itself holds no device code");
  return modules;
}

std::string loaded_code(const std::vector<Module>& modules, int architecture) {
  std::map<std::string, int> counts;
  for (const Module& module : modules) ++counts[choice_for(module, architecture)];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [choice, count] : counts) {
    parts.push_back(counts.size() == 1 ? choice
                                       : fmt::format("{} ({})", choice, count_of(count, "module")));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

bool compiles_from_ptx(const std::vector<Module>& modules, int architecture) {
  return std::ranges::all_of(modules, [&](const Module& module) {
    return newest_for(module, architecture, true).has_value();
  });
}

std::set<std::string> fast_math_functions(std::string_view ptx) {
  FastMathScan scan;
  while (!ptx.empty()) {
    const std::string_view line = ptx.substr(0, ptx.find('\n'));
    if (line.find(".f32") != std::string_view::npos) scan.read(words_of(line));
    ptx.remove_prefix(std::min(line.size() + 1, ptx.size()));
  }
  return scan.functions();
}

}  // namespace warpcheck::audit
