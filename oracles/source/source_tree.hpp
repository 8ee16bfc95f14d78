#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "oracles/source/tokens.hpp"

namespace warpcheck::source {

struct SourceFile {
  std::filesystem::path path;
  std::string name;  ///< Relative to the root.
  std::vector<Token> tokens;
};

/// The sources under one root. Each is read once, however many rules name it.
class SourceTree {
 public:
  explicit SourceTree(const std::filesystem::path& root);

  /// The files that a glob names. `**` stands for any number of folders.
  std::set<std::filesystem::path> matching(const std::string& glob) const;

  /// The file, then every local header that it includes, directly or not. Includes that lead
  /// nowhere are added to `not_followed`.
  std::vector<const SourceFile*> with_headers(const std::filesystem::path& path,
                                              const std::vector<std::string>& include_dirs,
                                              std::set<std::string>& not_followed);

  const SourceFile& load(const std::filesystem::path& path);

 private:
  const SourceFile* find_header(const SourceFile& includer, const Token& header,
                                const std::vector<std::string>& include_dirs);

  std::filesystem::path root_;
  std::map<std::string, SourceFile> files_;  ///< By canonical path.
};

}  // namespace warpcheck::source
