#include "device/worker/wire.hpp"

#include <sched.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace warpcheck::device {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kGatheredBytes = 1 << 15;
constexpr std::chrono::milliseconds kAwake{1};

}  // namespace

std::string take_output(int file) {
  constexpr off_t kKept = 1 << 16;
  const off_t size = ::lseek(file, 0, SEEK_END);
  if (size <= 0) return "";
  std::string text(std::min(size, kKept), '\0');
  const bool read = ::pread(file, text.data(), text.size(), size - text.size()) >= 0;
  return ::ftruncate(file, 0) == 0 && read ? text : "";
}

Channel::Channel(int socket) : socket_(socket), incoming_(kGatheredBytes, '\0') {
  // A receiver wakes now and then to see whether the run has been interrupted.
  const timeval tick{.tv_usec = 100'000};
  ::setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &tick, sizeof tick);
  const int room = 4 << 20;  // The system grants what it allows.
  ::setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
}

void Channel::put(const void* data, std::size_t size) {
  const std::string_view bytes(static_cast<const char*>(data), size);
  if (outgoing_.size() + size > kGatheredBytes) flush();
  if (size > kGatheredBytes) return write(bytes);
  outgoing_ += bytes;
}

void Channel::flush() {
  write(outgoing_);
  outgoing_.clear();
}

void Channel::write(std::string_view bytes) {
  while (can_send_ && !bytes.empty()) {
    const ssize_t sent = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    can_send_ = sent > 0 || (sent < 0 && errno == EINTR);
    if (sent > 0) bytes.remove_prefix(sent);
  }
}

void Channel::get(void* data, std::size_t size) {
  char* const to = static_cast<char*>(data);
  for (std::size_t done = 0; done < size;) {
    if (!can_receive_) return void(std::memset(to, 0, size));
    if (!unread_.empty()) {
      const std::size_t taken = unread_.copy(to + done, size - done);
      unread_.remove_prefix(taken);
      done += taken;
    } else if (size - done >= kGatheredBytes) {
      done += read(to + done, size - done);
    } else {
      unread_ = {incoming_.data(), read(incoming_.data(), incoming_.size())};
    }
  }
}

bool Channel::has_child_ended() const {
  siginfo_t ended{};
  return child_ != 0 && ::waitid(P_PID, child_, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         ended.si_pid != 0;
}

std::size_t Channel::read(char* data, std::size_t most) {
  const Clock::time_point bedtime = stays_awake_ ? Clock::now() + kAwake : Clock::time_point();
  for (bool has_ended = false; can_receive_;) {
    if (stop_.stop_requested()) throw Interrupted{};
    const bool polls = stays_awake_ && Clock::now() < bedtime;
    const ssize_t got = ::recv(socket_, data, most, polls ? MSG_DONTWAIT : 0);
    if (got > 0) return got;
    can_receive_ = got < 0 && (errno == EINTR || errno == EAGAIN) && !has_ended;
    // One more turn takes what it sent just before it ended.
    has_ended = !polls && has_child_ended();
    if (polls) ::sched_yield();
  }
  return 0;
}

}  // namespace warpcheck::device
