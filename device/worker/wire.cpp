#include "device/worker/wire.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

namespace warpcheck::device {
namespace {

bool send_all(int socket, const char* data, std::size_t size, int flags) {
  while (size != 0) {
    const ssize_t sent = ::send(socket, data, size, MSG_NOSIGNAL | flags);
    if (sent < 0 && errno == EINTR) continue;
    if (sent <= 0) return false;
    data += sent;
    size -= sent;
  }
  return true;
}

bool receive_all(int socket, char* data, std::size_t size) {
  while (size != 0) {
    if (interrupted()) throw Interrupted{};
    pollfd waiting{socket, POLLIN, 0};
    if (::poll(&waiting, 1, 100) <= 0) continue;
    const ssize_t got = ::recv(socket, data, size, 0);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return false;
    data += got;
    size -= got;
  }
  return true;
}

}  // namespace

bool Channel::send_frame() const {
  const std::size_t size = frame_.size();
  return send_all(socket_, reinterpret_cast<const char*>(&size), sizeof size, MSG_MORE) &&
         send_all(socket_, frame_.data(), size, 0);
}

bool Channel::receive_frame() {
  std::size_t size = 0;
  if (!receive_all(socket_, reinterpret_cast<char*>(&size), sizeof size)) return false;
  frame_.resize(size);
  return receive_all(socket_, frame_.data(), size);
}

}  // namespace warpcheck::device
