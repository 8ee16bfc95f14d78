#pragma once

#include "interposer/handles.hpp"
#include "interposer/runner.hpp"

namespace warpcheck::interposer {

struct Allocation {
  enum class Kind { device, managed, pinned, registered };
  Kind kind;
  std::size_t bytes;
  unsigned flags = 0;
  const void* pool = nullptr;
};

struct Pool {
  std::uint64_t used_bytes = 0, most_used_bytes = 0;
  std::map<int, std::uint64_t> settings;  ///< By attribute. They change nothing.
};

/// The memory that the program has asked for.
class Allocations {
 public:
  Allocations(emu::Machine& machine, const emu::Target& target, Runner& runner)
      : machine_(machine), target_(target), runner_(runner) {}

  /// Null for no bytes.
  void* allocate(const Allocation& allocation);
  void adopt(void* memory, std::size_t bytes, unsigned flags);
  /// Ends the program's hold on an allocation of one of those kinds. `release` must follow.
  Allocation take(const void* pointer, std::initializer_list<Allocation::Kind> kinds);
  void release(emu::Address start);
  void release_all();

  /// Of the memory that holds the address. Variables, and the tensors of a check, count too.
  struct Found {
    emu::Address start;
    Allocation allocation;
  };
  std::optional<Found> find(const void* pointer) const;
  std::size_t free_bytes() const { return target_.memory_bytes - device_bytes_; }
  std::vector<emu::Address> starts() const;

  Handles<Pool, cudaErrorInvalidValue> pools;
  void* const default_pool = pools.add({});
  void* current_pool = default_pool;

 private:
  emu::Machine& machine_;
  const emu::Target& target_;
  Runner& runner_;
  std::map<emu::Address, Allocation> held_;
  std::size_t device_bytes_ = 0;
};

}  // namespace warpcheck::interposer
