#include "emulator/footprint.hpp"

#include <algorithm>

#include "emulator/checks/checks.hpp"

namespace warpcheck::emu {
namespace {

class FootprintLog : public Observer {
 public:
  explicit FootprintLog(Launch& launch) : launch_(launch) {}

  void launch_started() override { sites_ = &sites_of_[launch_.program]; }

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
  using SharedSite = std::shared_ptr<const Site>;
  struct Sites {
    std::vector<SharedSite> by_instruction;
    std::map<std::array<u32, 4>, SharedSite> by_line;
  };

  /// Joins the lanes that follow or repeat each other.
  void add(Footprint::Use use, const Instruction& instruction, const Access& access, Mask lanes) {
    if (lanes == 0) return;
    const SharedSite& site = site_of(instruction);
    u64 start = access.offsets[first_lane(lanes)], end = start;
    const auto flush = [&] {
      launch_.options.footprint->add(use, site, access.buffer.base + start, end - start);
    };
    for (const u32 lane : LanesOf{lanes}) {
      const u64 offset = access.offsets[lane];
      if (offset < start || offset > end) {
        flush();
        start = end = offset;
      }
      end = std::max(end, offset + access.bytes);
    }
    flush();
  }

  /// The copies of a line in an unrolled loop share one.
  const SharedSite& site_of(const Instruction& instruction) {
    sites_->by_instruction.resize(launch_.program->code.size());
    SharedSite& known = sites_->by_instruction[launch_.program->pc_of(instruction)];
    if (known) return known;
    SharedSite& shared = sites_->by_line[{instruction.function, instruction.source_file,
                                          instruction.source_line, instruction.source_caller}];
    if (!shared) {
      Site site = launch_.site("", instruction, 0, 0);
      site.has_thread = false;
      shared = std::make_shared<const Site>(std::move(site));
    }
    return known = shared;
  }

  Launch& launch_;
  std::map<const Program*, Sites> sites_of_;
  Sites* sites_ = nullptr;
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

std::unique_ptr<Observer> make_footprint_log(Launch& launch) {
  return std::make_unique<FootprintLog>(launch);
}

}  // namespace warpcheck::emu
