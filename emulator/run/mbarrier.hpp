#pragma once

#include "emulator/run/access.hpp"

namespace warpcheck::emu {

/// One lane's hold on an mbarrier. To the observers an arrival is a store, and a test that succeeds
/// a load.
class Mbarrier {
 public:
  /// The object, and the token that an arrival returns. Both are opaque to a kernel.
  struct State {
    u64 pending : 21, expected : 21, mark : 20, awaits_bytes : 1, phase : 1;
  };

  Mbarrier(Warp& warp, const Instruction& instruction, u32 lane, Address address);

  Block* owner() const { return buffer_.owner; }
  State read() const;
  void require(bool holds, const char* fault) const;

  void initialise(u64 count) const;
  void invalidate() const;
  void arrive(u32 count, bool drops) const;
  void expect_bytes(u32 bytes) const;
  void complete_bytes(u32 bytes) const;
  /// Whether the phase of that parity is over. `lanes` all ask the same.
  bool test(u64 parity, Mask lanes) const;

  /// What its phase still needs: "1 of 2 arrivals".
  std::string shortfall() const;
  /// Where it was last told what to expect.
  std::optional<Site> expectation() const;
  std::string name() const { return buffer_.element_at(buffer_.base + offset_); }

 private:
  void add_bytes(s64 bytes, State& state) const;
  /// Ends the phase if nothing is missing.
  void store(State state) const;
  void show(Access::Kind kind, Mask lanes) const;
  MbarrierNotes& notes() const { return owner()->mbarriers[buffer_.home_of(offset_)]; }
  [[noreturn]] void stop(const std::string& summary, const char* action) const;

  Warp& warp_;
  const Instruction& instruction_;
  u32 lane_;
  Buffer& buffer_;
  u64 offset_;
};

}  // namespace warpcheck::emu
