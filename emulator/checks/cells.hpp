#pragma once

#include <array>
#include <deque>
#include <unordered_map>
#include <vector>

#include "emulator/checks/ordering.hpp"

// What the race check remembers of each address.
namespace warpcheck::emu {

/// The recent accesses to a few bytes. A store that changes nothing counts as a read.
struct Cell {
  Stamp store;     ///< The last plain one.
  Stamp atomic;    ///< The last atomic or volatile one since.
  Stamp read;      ///< The last.
  Stamp stranger;  ///< An earlier read that nothing orders before that, from as far away as any.

  const Stamp& last_store() const { return atomic.time != 0 ? atomic : store; }
};

/// Cells for a stretch of memory, as fine as the narrowest access to it so far.
struct CellPage {
  static constexpr u32 kBytes = 1024;
  u32 shift = 0;
  /// While whole warps stream through the page, a cell stands for 32: it has lane 0's stamps, and
  /// each further lane made the same accesses to the next element.
  bool by_warp = false;
  std::vector<Cell> cells;

  void split_into_lanes() {
    cells.resize(cells.size() * kLanes);
    for (u32 i = cells.size(); i-- > 0;) {
      Cell& cell = cells[i] = cells[i / kLanes];
      for (Stamp* stamp : {&cell.store, &cell.atomic, &cell.read}) stamp->site += i % kLanes;
    }
    by_warp = false;
  }

  /// Makes a cell for each 2^finer bytes, or fewer.
  void refine(u32 finer) {
    if (by_warp) split_into_lanes();
    const bool fresh = cells.empty();
    if (!fresh && shift <= finer) return;
    cells.resize(kBytes >> finer);
    for (u32 i = fresh ? 0 : cells.size(); i-- > 0;) cells[i] = cells[i >> (shift - finer)];
    shift = finer;
  }
};

class CellTable {
 public:
  void clear() {
    if (used_ == 0) return;
    if (used_ > kKeptPages) pages_.resize(kKeptPages);
    used_ = 0;
    index_ = {};
    recent_ = {};
  }

  CellPage& page(u64 number) {
    auto& [known, page] = recent_[(number ^ number >> 12 ^ number >> 30) % recent_.size()];
    if (known == number) return *page;
    CellPage*& entry = index_[number];
    if (entry == nullptr) {
      if (used_ == pages_.size()) pages_.emplace_back();
      entry = &pages_[used_++];
      entry->cells.clear();
      entry->by_warp = false;
    }
    known = number;
    return *(page = entry);
  }

 private:
  static constexpr std::size_t kKeptPages = 4096;
  std::deque<CellPage> pages_;
  std::size_t used_ = 0;
  std::unordered_map<u64, CellPage*> index_;
  std::array<std::pair<u64, CellPage*>, 61> recent_{};
};

}  // namespace warpcheck::emu
