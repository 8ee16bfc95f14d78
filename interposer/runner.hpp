#pragma once

#include "interposer/timeline.hpp"
#include "interposer/work.hpp"

namespace warpcheck::interposer {

/// What differs between checking a case and running a program: how work is run, and what becomes
/// of a finding.
class Runner {
 public:
  virtual ~Runner() = default;

  /// Whether the program has the device to itself, and so may reset it.
  virtual bool owns_device() const = 0;
  /// Sees work when it is asked for. A graph runs it later.
  virtual void admit(Work& work) = 0;
  virtual void run(const Work& work, Timeline& timeline) = 0;
  /// The host has waited for that work. May throw the Error with which some of it has failed.
  virtual void host_has_waited(const Clock& /*done*/) {}
  /// The program needs something that is not emulated.
  virtual void refuse(const std::string& reason) = 0;

  /// Its name, and how findings count in it.
  virtual emu::Region next_region(std::size_t bytes) = 0;
  virtual void allocated(emu::Address /*start*/) {}
  virtual void freed(emu::Address /*start*/) {}
};

}  // namespace warpcheck::interposer
