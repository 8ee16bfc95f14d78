#pragma once

#include <map>

#include "interposer/run_events.hpp"

namespace warpcheck::interposer {

/// Sends each event at once. Its repeats are counted, and sent ever more rarely.
class EventLog {
 public:
  EventLog();

  /// `make` is called only for a key that is new.
  void add(const std::string& key, const auto& make) {
    const auto known = entries_.find(key);
    Entry& entry = known != entries_.end() ? known->second : entries_[key] = {make()};
    entry.event.key = key;
    if (++entry.event.count > entry.sent) send(entry);
  }

  void flush();

 private:
  struct Entry {
    RunEvent event;
    std::int64_t sent = 0;
  };

  void send(Entry& entry) const;

  std::string path_;
  int process_;
  std::map<std::string, Entry> entries_;
};

}  // namespace warpcheck::interposer
