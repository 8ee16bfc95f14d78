#include "interposer/preload/pending_work.hpp"

#include <bit>

namespace warpcheck::interposer {
namespace {

using Use = emu::Footprint::Use;
using Bytes = decltype(emu::Footprint::Part::bytes);

bool is_atomic(Use use) { return use == Use::atomic_read || use == Use::atomic_write; }
bool changes(Use use) { return use == Use::write || use == Use::atomic_write; }

/// A store of the value that is there already gives the same in either order.
bool conflicts(Use earlier, Use later) {
  if (later == Use::rewrite || (is_atomic(earlier) && is_atomic(later))) return false;
  return changes(earlier) || changes(later);
}

std::optional<std::size_t> first_shared(const Bytes& a, const Bytes& b) {
  for (std::size_t word = 0; word < a.size(); ++word) {
    if ((a[word] & b[word]) != 0) return 64 * word + std::countr_zero(a[word] & b[word]);
  }
  return std::nullopt;
}

/// Returns whether none are left.
bool remove(Bytes& from, const Bytes& removed) {
  std::uint64_t left = 0;
  for (std::size_t word = 0; word < from.size(); ++word) left |= from[word] &= ~removed[word];
  return left == 0;
}

}  // namespace

// Kernels on two streams may hand data over by a fence and a flag.
void PendingWork::acquire(const emu::Footprint& footprint, Clock& past) const {
  for (const auto& [page, parts] : footprint.pages) {
    for (const Part& part : parts) {
      if (!is_atomic(part.use) || !pages_.contains(page)) continue;
      for (const auto& [earlier, work] : pages_.at(page)) {
        if (earlier.use == Use::atomic_write && work->published && !past.covers(work->tick) &&
            first_shared(earlier.bytes, part.bytes))
          past.join(*work->published);
      }
    }
  }
}

std::vector<PendingWork::Race> PendingWork::add(const emu::Footprint& footprint,
                                                const std::shared_ptr<const Origin>& origin,
                                                Timeline& timeline) {
  acquire(footprint, timeline.past);
  const Tick tick = timeline.advance();
  oldest_.try_emplace(tick.timeline, tick.number);
  const auto work = std::make_shared<const Work>(
      Work{tick, origin, footprint.has_fence ? std::optional(timeline.past) : std::nullopt});
  std::map<std::tuple<const void*, const void*, const void*>, Race> races;
  const auto note_race = [&](const Entry& earlier, const Part& part, emu::Address address) {
    const Race race{{earlier.part.use != Use::read && earlier.part.use != Use::atomic_read,
                     earlier.part.site, earlier.work->origin},
                    {changes(part.use), part.site, origin},
                    address};
    const auto [known, is_new] = races.try_emplace(
        {earlier.work->origin->call, earlier.part.site.get(), part.site.get()}, race);
    if (address < known->second.address) known->second = race;
  };
  for (const auto& [page, parts] : footprint.pages) {
    std::vector<Entry>& entries = pages_[page];
    for (const Part& part : parts) {
      for (const Entry& entry : entries) {
        if (!conflicts(entry.part.use, part.use) || timeline.past.covers(entry.work->tick))
          continue;
        if (const auto byte = first_shared(entry.part.bytes, part.bytes))
          note_race(entry, part, page * emu::Footprint::kPageBytes + *byte);
      }
    }
    // What races with an entry races with whatever follows it and does as much.
    std::erase_if(entries, [&, &parts = parts](Entry& entry) {
      return timeline.past.covers(entry.work->tick) &&
             std::ranges::any_of(parts, [&](const Part& part) {
               return (part.use == Use::write || part.use == entry.part.use) &&
                      remove(entry.part.bytes, part.bytes);
             });
    });
    for (const Part& part : parts) entries.push_back({part, work});
  }
  std::vector<Race> found;
  found.reserve(races.size());
  for (auto& entry : races) found.push_back(std::move(entry.second));
  std::ranges::stable_sort(found, {}, &Race::address);
  return found;
}

void PendingWork::forget(const Clock& done) {
  if (std::ranges::none_of(
          oldest_, [&](const auto& oldest) { return done.covers({oldest.first, oldest.second}); }))
    return;
  oldest_.clear();
  for (auto page = pages_.begin(); page != pages_.end();) {
    std::erase_if(page->second, [&](const Entry& entry) { return done.covers(entry.work->tick); });
    for (const Entry& entry : page->second) {
      const auto [timeline, number] = entry.work->tick;
      std::uint64_t& oldest = oldest_.try_emplace(timeline, number).first->second;
      oldest = std::min(oldest, number);
    }
    page = page->second.empty() ? pages_.erase(page) : std::next(page);
  }
}

}  // namespace warpcheck::interposer
