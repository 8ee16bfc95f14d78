#include "report/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <vector>

#include "support/files.hpp"
#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::report {

FolderClaim::FolderClaim(const std::filesystem::path& folder) {
  // A long run must not end with nowhere to write.
  write_file(folder / ".writable", "");
  std::error_code ignored;
  std::filesystem::remove(folder / ".writable", ignored);
  descriptor_ = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

FolderClaim::FolderClaim(const std::filesystem::path& folder, const std::string& operators,
                         const std::filesystem::path& corpus)
    : FolderClaim(folder) {
  // A file system without locks answers otherwise, and is let be.
  is_held_ = ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  if (!is_held_) return;
  std::vector<std::filesystem::path> stale;
  for (const char* name :
       {"report.json", "junit.xml", "summary.md", "report.html", "report.sarif", "coverage.lcov"})
    stale.push_back(folder / name);
  std::error_code absent;
  if (!std::filesystem::equivalent(folder / "failures", corpus, absent)) {
    for (const auto& entry : std::filesystem::directory_iterator(folder / "failures", absent)) {
      if (glob_matches(operators + "-*.safetensors", entry.path().filename()))
        stale.push_back(entry.path());
    }
  }
  for (const std::filesystem::path& path : stale) {
    std::error_code error;
    if (!std::filesystem::remove(path, error) && error)
      throw InputError(printable(path.string()) + ": cannot remove it: " + error.message());
  }
}

FolderClaim::~FolderClaim() { ::close(descriptor_); }

}  // namespace warpcheck::report
