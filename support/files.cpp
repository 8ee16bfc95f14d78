#include "support/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <random>

#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck {
namespace {

class OpenFile {
 public:
  OpenFile(const std::filesystem::path& path, int flags)
      : descriptor_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }
  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

[[noreturn]] void reject_file(const std::filesystem::path& path, std::string_view cause) {
  throw InputError(fmt::format("{}: {}", printable(path.string()), cause));
}

bool write_durably(const std::filesystem::path& path, std::string_view contents) {
  const OpenFile file(path, O_WRONLY | O_CREAT | O_TRUNC);
  if (file.get() < 0) return false;
  while (!contents.empty()) {
    const ssize_t written = ::write(file.get(), contents.data(), contents.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) contents.remove_prefix(written);
  }
  return ::fsync(file.get()) == 0;
}

}  // namespace

std::string read_file(const std::filesystem::path& path, std::size_t max_bytes) {
  const OpenFile file(path, O_RDONLY | O_NONBLOCK);  // Opening a pipe must not wait for a writer.
  struct stat status{};
  if (file.get() < 0 || ::fstat(file.get(), &status) != 0) reject_file(path, std::strerror(errno));
  if (!S_ISREG(status.st_mode)) reject_file(path, "not a regular file");
  if (static_cast<std::size_t>(status.st_size) > max_bytes) {
    reject_file(path, fmt::format("{} bytes is over the limit of {}", status.st_size, max_bytes));
  }
  std::string contents(status.st_size, '\0');
  for (std::size_t done = 0; done < contents.size();) {
    const ssize_t got = ::read(file.get(), contents.data() + done, contents.size() - done);
    if (got == 0) reject_file(path, "it shrank while being read");
    if (got < 0 && errno != EINTR) reject_file(path, std::strerror(errno));
    if (got > 0) done += got;
  }
  return contents;
}

void write_file(const std::filesystem::path& path, std::string_view contents) {
  std::error_code error;
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), error);
  if (error) reject_file(path.parent_path(), "cannot make the folder: " + error.message());

  const std::filesystem::path partial = fmt::format("{}.{}.partial", path.string(), ::gettid());
  if (!write_durably(partial, contents) || ::rename(partial.c_str(), path.c_str()) != 0) {
    const std::string cause = std::strerror(errno);
    ::unlink(partial.c_str());
    reject_file(path, "cannot write: " + cause);
  }
}

std::filesystem::path temporary_folder() {
  std::error_code error;
  const std::filesystem::path root = std::filesystem::temp_directory_path(error);
  if (error)
    throw InputError("TMPDIR names no folder to save failing cases in; set it, or give --report");
  return root / fmt::format("warpcheck-{:08x}", std::random_device()());
}

}  // namespace warpcheck
