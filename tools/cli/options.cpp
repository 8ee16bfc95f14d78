// From the flags as they were typed to the options of a run.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <random>

#include "support/files.hpp"
#include "support/text.hpp"
#include "support/threads.hpp"
#include "tools/cli/commands.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::cli {
namespace {

namespace fs = std::filesystem;

template <typename Number>
bool parse_whole(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

/// Whether this program brings its own kernels, as one built from a user's contracts does.
bool has_own_launchers() {
  const Catalogue& all = default_catalogue();
  return !all.mistakes().empty() ||
         std::ranges::any_of(all.contracts(), [](const Contract* contract) {
           return contract->spec().launch != nullptr || contract->spec().kernel;
         });
}

std::uint64_t parse_seed(const std::string& text) {
  std::uint64_t seed = 0;
  if (text == "random") return std::random_device()();
  if (!parse_whole(text, seed))
    throw InputError(
        fmt::format("--seed takes a whole number or 'random', not '{}'", printable(text)));
  return seed;
}

std::chrono::duration<double> parse_budget(const std::string& text) {
  const std::size_t unit = std::string_view("smh").find(text.back());
  double amount = 0;
  if (!parse_whole(
          std::string_view(text).substr(0, text.size() - (unit == std::string::npos ? 0 : 1)),
          amount) ||
      !(amount > 0)) {
    throw InputError(
        fmt::format("--budget takes a time such as 90s, 10m or 2h, not '{}'", printable(text)));
  }
  return std::chrono::duration<double>(amount * (unit == 1 ? 60 : unit == 2 ? 3600 : 1));
}

report::Shard parse_shard(std::string_view text) {
  report::Shard shard;
  const std::size_t slash = text.find('/');
  const bool parsed = slash != std::string::npos &&
                      parse_whole(text.substr(0, slash), shard.index) &&
                      parse_whole(text.substr(slash + 1), shard.count);
  if (!parsed || shard.index < 1 || shard.index > shard.count) {
    throw InputError(
        fmt::format("--shard takes I/N with I from 1 to N, not '{}'", printable(text)));
  }
  return shard;
}

/// The spare job keeps a core busy while a case passes between its judge and its worker.
int default_jobs() { return usable_cores() + 1; }

}  // namespace

fs::path installed(const char* path) {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / path;
}

properties::Settings settings_from(const Flags& flags) {
  properties::Settings settings{properties::Profile::named(flags.profile), parse_seed(flags.seed)};
  if (flags.cases > 0) settings.cases = flags.cases;
  settings.huge = !flags.no_huge;
  const fs::path shipped = installed("share/warpcheck");
  const bool is_shipped = !has_own_launchers() && fs::exists(shipped / "kernels/rules.toml");
  settings.rules =
      flags.rules.empty() && is_shipped ? shipped / "kernels/rules.toml" : fs::path(flags.rules);
  settings.has_own_rules = !flags.rules.empty();
  settings.source_root = !flags.root.empty()    ? fs::path(flags.root)
                         : !flags.rules.empty() ? "."
                         : flags.impl.empty()   ? shipped
                                                : "";
  settings.golden =
      flags.golden.empty() && is_shipped ? shipped / "golden" : fs::path(flags.golden);
  return settings;
}

device::Options device_options_from(const Flags& flags) {
  device::Options options = device::Options::parse(flags.device);
  // CTest hands each test a card as "id:N,slots:1".
  const char* granted = std::getenv("CTEST_RESOURCE_GROUP_0_GPUS");
  if (const std::string_view text = granted == nullptr ? "" : granted;
      flags.device == "cuda" && text.starts_with("id:")) {
    options = device::Options::parse("cuda:" + std::string(text.substr(3, text.find(',') - 3)));
  }
  options.library = flags.impl.empty() && !has_own_launchers()
                        ? installed("lib/libwarpcheck_kernels.so").string()
                        : flags.impl;
  if (!flags.budget.empty())
    options.load_seconds =
        std::clamp(parse_budget(flags.budget).count(), 2.0, options.load_seconds);
  if (flags.impl.empty() && !options.library.empty() && !fs::exists(options.library)) {
    throw InputError(fmt::format(
        "there are no kernels to check: no contract has op.launch(...), there is no --impl, and {} "
        "does not exist",
        printable(options.library)));
  }
  return options;
}

campaigns::CheckOptions check_options_from(const Flags& flags) {
  campaigns::CheckOptions options{{flags.globs, flags.properties},
                                  settings_from(flags),
                                  flags.jobs > 0 ? flags.jobs : default_jobs()};
  campaigns::select_with_mistakes(default_catalogue(), flags.globs);
  for (const std::string& name : flags.properties) properties::find_property(name);
  if (!flags.budget.empty()) options.budget = parse_budget(flags.budget);
  if (!flags.shard.empty()) options.shard = parse_shard(flags.shard);
  // A failure is always saved, so that its replay command works.
  options.report_dir = flags.report.empty() ? temporary_folder() : fs::path(flags.report);
  options.corpus = flags.corpus;
  if (!flags.waivers.empty()) options.waivers = report::read_waivers(flags.waivers);
  options.program = flags.program;
  options.names_library = !flags.impl.empty();
  return options;
}

}  // namespace warpcheck::cli
