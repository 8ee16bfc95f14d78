#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace warpcheck::campaigns {

/// A user's command, with this process's terminal, and every process that it starts.
class Command {
 public:
  /// Throws InputError if it cannot be started.
  Command(const std::vector<std::string>& words,
          const std::map<std::string, std::string>& variables);
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  /// Ends them all, unless the command has ended by itself.
  ~Command();

  /// Its status as `waitpid` gives it, once it has ended. Waits for a moment at most.
  std::optional<int> poll();
  /// Whether a process that it started is still there.
  bool has_survivors();
  /// Asks them all to end, and kills those that do not.
  void stop();

 private:
  /// Returns whether any child is left.
  bool reap();

  pid_t process_ = 0;
  std::optional<int> status_;
};

}  // namespace warpcheck::campaigns
