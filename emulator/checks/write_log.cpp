#include "emulator/checks/checks.hpp"

namespace warpcheck::emu {
namespace {

class WriteLogger : public Observer {
 public:
  explicit WriteLogger(Launch& launch) : launch_(launch) {}

  void accessed(Warp& /*warp*/, const Instruction& /*instruction*/, const Access& access) override {
    if (access.kind == Access::Kind::read || access.buffer.space != Space::global) return;
    auto& stretches = (*launch_.options.writes)[access.buffer.base];
    for (const u32 lane : LanesOf{access.lanes}) {
      const u64 start = access.offsets[lane];
      if (stretches.empty() || stretches.back().second != start)
        stretches.emplace_back(start, start);
      stretches.back().second += access.bytes;
    }
  }

 private:
  Launch& launch_;
};

}  // namespace

std::unique_ptr<Observer> make_write_log(Launch& launch) {
  return std::make_unique<WriteLogger>(launch);
}

}  // namespace warpcheck::emu
