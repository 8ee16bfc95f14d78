#include "emulator/footprint.hpp"

#include <algorithm>
#include <functional>

#include "emulator/checks/checks.hpp"

namespace warpcheck::emu {
namespace {

class FootprintLog : public Observer {
 public:
  explicit FootprintLog(Launch& launch) : launch_(launch) {}

  /// The copies of a line in an unrolled loop share one site.
  void launch_started() override {
    const Program& program = *launch_.program;
    if (!program.line_sites.empty()) return;
    std::map<std::array<u32, 4>, std::shared_ptr<const Site>> by_line;
    program.line_sites.resize(program.code.size());
    for (const Instruction& one : program.code) {
      if (one.kind == Kind::compute || one.kind == Kind::collective) continue;
      auto& shared = by_line[{one.function, one.source_file, one.source_line, one.source_caller}];
      if (!shared) {
        Site site = launch_.site("", one, 0, 0);
        site.has_thread = false;
        shared = std::make_shared<const Site>(std::move(site));
      }
      program.line_sites[program.pc_of(one)] = shared;
    }
  }

  void fenced(Warp& /*warp*/, const Instruction& fence, Mask /*lanes*/) override {
    launch_.options.footprint->has_fence |= !fence.modes.block_scope;
  }

  void accessed(Warp& warp, const Instruction& instruction, const Access& access) override {
    if (access.buffer.space != Space::global && access.buffer.space != Space::constant) return;
    if (instruction.modes.order >= Order::release) fenced(warp, instruction, access.lanes);
    using enum Footprint::Use;
    const bool reads = access.kind == Access::Kind::read;
    if (instruction.modes.order != Order::weak)
      return add(reads ? atomic_read : atomic_write, instruction, access, access.lanes);
    add(reads ? read : write, instruction, access, access.lanes & ~access.unchanged);
    add(rewrite, instruction, access, access.unchanged);
  }

 private:
  /// Joins the lanes that follow or repeat each other.
  void add(Footprint::Use use, const Instruction& instruction, const Access& access, Mask lanes) {
    if (lanes == 0) return;
    const auto& site = launch_.program->line_sites[launch_.program->pc_of(instruction)];
    u64 start = access.offsets[first_lane(lanes)], end = start;
    const auto flush = [&] {
      launch_.options.footprint->add(use, site, access.buffer.base + start, end - start);
    };
    access.for_each_run(lanes, [&](u32 first, u32 count) {
      const u64 offset = access.offsets[first];
      if (offset < start || offset > end) {
        flush();
        start = end = offset;
      }
      end = std::max(end, offset + u64{count} * access.bytes);
    });
    flush();
  }

  Launch& launch_;
};

}  // namespace

void Footprint::add(Use use, const std::shared_ptr<const Site>& site, Address start, u64 bytes) {
  for (const Address end = start + bytes; start < end;) {
    std::vector<Part>& parts = pages[start / kPageBytes];
    const auto known = std::ranges::find_if(
        parts, [&](const Part& part) { return part.use == use && part.site == site; });
    Part& part = known != parts.end() ? *known : parts.emplace_back(Part{use, site});
    for (const Address last = std::min(end, round_up(start + 1, kPageBytes)); start < last;) {
      const u64 count = std::min(last - start, 64 - start % 64);
      part.bytes[start % kPageBytes / 64] |= low_bits(count) << start % 64;
      start += count;
    }
  }
}

bool Footprint::meets(const Footprint& other) const {
  const auto conflict = [](const Part& a, const Part& b) {
    u64 shared = 0;
    for (std::size_t word = 0; word < a.bytes.size(); ++word)
      shared |= a.bytes[word] & b.bytes[word];
    return shared != 0 && (a.use != Use::read || b.use != Use::read);
  };
  for (const auto& [page, parts] : pages) {
    const auto found = other.pages.find(page);
    if (found == other.pages.end()) continue;
    for (const Part& theirs : found->second) {
      if (std::ranges::any_of(parts, [&](const Part& own) { return conflict(own, theirs); }))
        return true;
    }
  }
  return false;
}

void Footprint::absorb(Footprint other) {
  has_fence |= other.has_fence;
  launches_dependents |= other.launches_dependents;
  pages.merge(other.pages);  // It leaves those that both have.
  for (auto& [page, parts] : other.pages) {
    std::vector<Part>& own = pages[page];
    for (Part& part : parts) {
      const auto known = std::ranges::find_if(
          own, [&](const Part& one) { return one.use == part.use && one.site == part.site; });
      if (known == own.end()) {
        own.push_back(std::move(part));
      } else {
        std::ranges::transform(known->bytes, part.bytes, known->bytes.begin(), std::bit_or());
      }
    }
  }
}

std::unique_ptr<Observer> make_footprint_log(Launch& launch) {
  return std::make_unique<FootprintLog>(launch);
}

}  // namespace warpcheck::emu
