#include "interposer/preload/event_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace warpcheck::interposer {

EventLog::EventLog() : process_(::getpid()) {
  if (const char* path = std::getenv(kEventsVariable)) path_ = path;
}

// The file is opened each time, since a program may close descriptors that are not its own.
void EventLog::send(Entry& entry) const {
  const std::string line = to_line(entry.event);
  entry.sent += std::exchange(entry.event.count, 0);
  const int file = ::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file < 0 || ::write(file, line.data(), line.size()) != std::ssize(line)) {
    std::perror("warpcheck: cannot pass on what this process has done");
    ::_exit(3);
  }
  ::close(file);
}

void EventLog::flush() {
  if (::getpid() != process_) return;  // A forked child has its parent's counts.
  for (auto& [key, entry] : entries_) {
    if (entry.event.count != 0) send(entry);
  }
}

}  // namespace warpcheck::interposer
