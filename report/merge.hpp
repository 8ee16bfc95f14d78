#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "report/report.hpp"

namespace warpcheck::report {

struct Merged {
  Report report;  ///< Incomplete if any shard is.
  int shards = 0;
  int cases_copied = 0;
  std::vector<std::string> notes;  ///< Case files that a shard names but does not have.
};

/// Joins the shards of one run into the report folder `dir`: copies their failing cases there,
/// points the replay commands at the copies, and calls `write_report`.
///
/// Throws InputError, before it writes anything, if a shard is missing, repeated or from another
/// run, or names a file outside its own folder.
Merged merge(std::span<const std::filesystem::path> shards, const std::filesystem::path& dir);

std::string to_text(const Merged& merged);

}  // namespace warpcheck::report
