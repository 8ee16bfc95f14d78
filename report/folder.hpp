#pragma once

#include <filesystem>
#include <string>

namespace warpcheck::report {

/// A run's hold on its report folder. Taking it removes the old verdict, so a run that dies leaves
/// nothing for a gate to pass.
class FolderClaim {
 public:
  /// Also removes the old failing cases of the operators that match the glob, unless `corpus` is
  /// where they lie. Throws InputError if the folder cannot be written.
  FolderClaim(const std::filesystem::path& folder, const std::string& operators,
              const std::filesystem::path& corpus);
  FolderClaim(const FolderClaim&) = delete;
  FolderClaim& operator=(const FolderClaim&) = delete;
  ~FolderClaim();

  /// False if another run holds the folder, in which case nothing was removed.
  bool is_held() const { return is_held_; }

 private:
  explicit FolderClaim(const std::filesystem::path& folder);

  int descriptor_ = -1;
  bool is_held_ = false;
};

}  // namespace warpcheck::report
