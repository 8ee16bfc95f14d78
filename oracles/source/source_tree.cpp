#include "oracles/source/source_tree.hpp"

#include <fmt/core.h>

#include "support/files.hpp"
#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::source {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxSourceBytes = std::size_t{4} << 20;

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

/// Adds what one part of a glob names inside `folder`. As in a shell, wildcards pass over hidden
/// names and `**` follows no link.
void expand_part(const fs::path& folder, const std::string& part, std::set<fs::path>& paths) {
  if (part.find_first_of("*?[") == std::string::npos) {
    paths.insert(folder / part);
    return;
  }
  if (!fs::is_directory(folder) || (part == "**" && !paths.insert(folder).second)) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') && !part.starts_with('.')) continue;
    if (part != "**") {
      if (glob_matches(part, name)) paths.insert(entry.path());
    } else if (!entry.is_directory()) {
      paths.insert(entry.path());
    } else if (!entry.is_symlink()) {
      expand_part(entry.path(), part, paths);
    }
  }
}

}  // namespace

SourceTree::SourceTree(const fs::path& root) {
  std::error_code error;
  root_ = fs::canonical(root.empty() ? "." : root, error);
  if (error || !fs::is_directory(root_)) {
    throw InputError(fmt::format("{}: not a folder", printable(root.string())));
  }
}

std::set<fs::path> SourceTree::matching(const std::string& glob) const {
  std::set<fs::path> paths{root_};
  for (const fs::path& part : fs::path(glob)) {
    std::set<fs::path> deeper;
    for (const fs::path& folder : paths) expand_part(folder, part.string(), deeper);
    paths = std::move(deeper);
  }
  std::erase_if(paths, [](const fs::path& path) { return !is_file(path); });
  return paths;
}

const SourceFile& SourceTree::load(const fs::path& path) {
  const std::string identity = fs::canonical(path);
  if (const auto known = files_.find(identity); known != files_.end()) return known->second;
  SourceFile file{path, path.lexically_normal().lexically_relative(root_)};
  file.tokens = tokenize(read_file(path, kMaxSourceBytes), file.name);
  return files_[identity] = std::move(file);
}

const SourceFile* SourceTree::find_header(const SourceFile& includer, const Token& header,
                                          const std::vector<std::string>& include_dirs) {
  std::vector<fs::path> folders;
  if (header.kind == Token::Kind::quoted_header) {
    folders.push_back(includer.path.parent_path());
  } else if (header.kind != Token::Kind::angled_header) {
    return nullptr;
  }
  for (const std::string& folder : include_dirs) folders.push_back(root_ / folder);
  // A program in the root that shares its name with a standard header is not that header.
  if (fs::path(header.text).has_extension()) folders.push_back(root_);
  for (const fs::path& folder : folders) {
    if (is_file(folder / header.text)) return &load(folder / header.text);
  }
  return nullptr;
}

std::vector<const SourceFile*> SourceTree::with_headers(
    const fs::path& path, const std::vector<std::string>& include_dirs,
    std::set<std::string>& not_followed) {
  std::vector<const SourceFile*> unit{&load(path)};
  std::set<const SourceFile*> seen{unit.front()};
  for (std::size_t next = 0; next < unit.size(); ++next) {
    const SourceFile& file = *unit[next];
    for (std::size_t at = 0; at + 2 < file.tokens.size(); ++at) {
      if (!is_directive(file.tokens, at, "include")) continue;
      const Token& header = file.tokens[at + 2];
      if (const SourceFile* found = find_header(file, header, include_dirs)) {
        if (seen.insert(found).second) unit.push_back(found);
      } else if (header.kind != Token::Kind::angled_header) {
        not_followed.insert(
            printable(fmt::format("{}:{}:{}: the header '{}' was not found", file.name, header.line,
                                  header.column, header.text)));
      }
    }
  }
  return unit;
}

}  // namespace warpcheck::source
