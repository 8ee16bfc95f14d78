#pragma once

#include "emulator/listing.hpp"
#include "emulator/program.hpp"

namespace warpcheck::emu {

Listing listing_of(Program program);

/// Keeps a fault in a program for as long as it lives.
class PlantedFault {
 public:
  PlantedFault(Program& program, Fault fault);
  PlantedFault(const PlantedFault&) = delete;
  PlantedFault& operator=(const PlantedFault&) = delete;
  ~PlantedFault();

 private:
  Program& program_;
  u32 pc_;
  Instruction original_;
  std::size_t constants_;
};

}  // namespace warpcheck::emu
