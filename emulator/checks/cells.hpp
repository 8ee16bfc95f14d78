#pragma once

#include <algorithm>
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

/// Elements that neighbouring lanes have used together. The stamps are those of the first, and each
/// further lane made the same accesses to the next element.
struct Run {
  u16 start, end;  ///< Bytes of its page.
  u32 shift;
  Cell cell;
};

/// What has happened to a stretch of memory. While warps stream through it, that is a few runs.
/// Then it is cells, as fine as the narrowest access so far.
struct CellPage {
  static constexpr u32 kBytes = 1024, kMostRuns = 40;
  u32 shift = 0;
  std::vector<Run> runs;
  std::vector<Cell> cells;

  /// The cell of just that run, which may be new. Null if it would have to be split.
  Cell* cell_of_run(u32 start, u32 end, u32 element_shift) {
    if (!cells.empty()) return nullptr;
    for (Run& run : runs) {
      if (run.start >= end || run.end <= start) continue;
      return run.start == start && run.end == end && run.shift == element_shift ? &run.cell
                                                                                : nullptr;
    }
    if (runs.size() == kMostRuns) return nullptr;
    if (runs.empty()) runs.reserve((kBytes / kLanes >> element_shift) + 2);
    runs.push_back({static_cast<u16>(start), static_cast<u16>(end), element_shift, {}});
    return &runs.back().cell;
  }

  void split_runs() {
    if (runs.empty()) return;
    shift = std::ranges::min(runs, {}, &Run::shift).shift;
    cells.resize(kBytes >> shift);
    for (const Run& run : runs) {
      for (u32 at = run.start; at < run.end; at += 1 << shift) {
        Cell& cell = cells[at >> shift] = run.cell;
        for (Stamp* stamp : {&cell.store, &cell.read, &cell.stranger})
          stamp->site += (at - run.start) >> run.shift;
      }
    }
    runs.clear();
  }

  /// Makes a cell for each 2^finer bytes, or fewer.
  void refine(u32 finer) {
    split_runs();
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
    if (used_ > kKeptPages) pages_.resize(used_ = kKeptPages);
    for (std::size_t i = kPagesWithCells; i < used_; ++i) pages_[i].cells = std::vector<Cell>();
    used_ = 0;
    index_ = {};
    recent_ = {};
  }

  CellPage& page(u64 number) {
    const u64 group = number / kGroup;
    auto& [known, pages] = recent_[(group ^ group >> 12 ^ group >> 25) % recent_.size()];
    if (pages == nullptr || known != group) known = group, pages = &index_[group];
    CellPage*& entry = (*pages)[number % kGroup];
    if (entry == nullptr) {
      if (used_ == pages_.size()) pages_.emplace_back();
      entry = &pages_[used_++];
      entry->cells.clear();
      entry->runs.clear();
    }
    return *entry;
  }

  /// Whether anything in that range may have been accessed.
  bool has_any(Address start, u64 bytes) const {
    for (u64 number = start / CellPage::kBytes; number * CellPage::kBytes < start + bytes;
         ++number) {
      if (find(number) != nullptr) return true;
    }
    return false;
  }

  /// Calls `visit(cell, address)` for the cells of that range.
  void visit(Address start, u64 bytes, const auto& visit) {
    for (Address address = start; address < start + bytes;) {
      const Address end = std::min(start + bytes, round_up(address + 1, CellPage::kBytes));
      if (CellPage* const page = find(address / CellPage::kBytes)) {
        page->split_runs();
        for (; address < end && !page->cells.empty();
             address = (address | low_bits(page->shift)) + 1)
          visit(page->cells[address % CellPage::kBytes >> page->shift], address);
      }
      address = end;
    }
  }

 private:
  /// What is kept for the next launch.
  static constexpr std::size_t kKeptPages = 32768, kPagesWithCells = 4096;
  static constexpr u64 kGroup = 32;
  using Group = std::array<CellPage*, kGroup>;

  CellPage* find(u64 number) const {
    const auto found = index_.find(number / kGroup);
    return found == index_.end() ? nullptr : found->second[number % kGroup];
  }

  std::deque<CellPage> pages_;
  std::size_t used_ = 0;
  std::unordered_map<u64, Group> index_;
  std::array<std::pair<u64, Group*>, 31> recent_{};
};

}  // namespace warpcheck::emu
