#pragma once

#include "emulator/footprint.hpp"
#include "interposer/timeline.hpp"
#include "interposer/work.hpp"

namespace warpcheck::interposer {

/// The memory that is used by work for which the host has not waited. On a card that work may
/// still be running, so other work must be ordered after it.
class PendingWork {
 public:
  struct Access {
    bool writes;
    std::shared_ptr<const emu::Site> site;  ///< Null for a transfer.
    std::shared_ptr<const Origin> origin;
  };
  struct Race {
    Access earlier, later;
    emu::Address address;
  };

  /// Returns one race for each pair of places in the code.
  std::vector<Race> add(const emu::Footprint& footprint,
                        const std::shared_ptr<const Origin>& origin, Timeline& timeline);
  void forget(const Clock& done);

 private:
  using Part = emu::Footprint::Part;
  struct Work {
    Tick tick;
    std::shared_ptr<const Origin> origin;
    std::optional<Clock> published;  ///< Its past, if it has a fence.
  };
  struct Entry {
    Part part;
    std::shared_ptr<const Work> work;
  };

  void acquire(const emu::Footprint& footprint, Clock& past) const;

  std::unordered_map<std::uint64_t, std::vector<Entry>> pages_;
  std::map<std::uint64_t, std::uint64_t> oldest_;  ///< Of each timeline, at most its oldest entry.
};

}  // namespace warpcheck::interposer
