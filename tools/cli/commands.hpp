#pragma once

#include <string>
#include <vector>

#include "campaigns/check.hpp"

// The commands, each a function from its flags to its exit status.
namespace warpcheck::cli {

enum ExitStatus { kConforms = 0, kDoesNotConform = 1, kBadInput = 2, kNotChecked = 3 };

/// Every flag of every command, as it was typed.
struct Flags {
  std::string program, command_line;
  std::vector<std::string> globs, properties, files;
  std::string device = "auto", impl;
  std::string seed = "1", profile = "quick", budget, shard;
  std::int64_t cases = 0;
  int jobs = 0, skip_status = kNotChecked;
  std::int64_t mutants = 0, cap = 0, longer = 0, schedule = 0;
  std::string op;
  std::vector<std::string> settings;
  bool record = false, all_mutants = false;
  bool json = false, no_huge = false;
  std::string report, corpus, rules, root, golden, baseline, waivers, probes;
};

int list(const Flags& flags);
int check(const Flags& flags);
int run(const Flags& flags);
int audit(const Flags& flags);
int bench(const Flags& flags);
int mutate(const Flags& flags);
int replay(const Flags& flags);
int lint(const Flags& flags);
int golden_generate(const Flags& flags);
int golden_verify(const Flags& flags);
int judge(const Flags& flags);
int gate(const Flags& flags);
int diff(const Flags& flags);
int merge(const Flags& flags);

/// Turns each `--NAME VALUE` and `--NAME=VALUE` that `judge` does not have into `--set NAME=VALUE`.
std::vector<std::string> spell_out_settings(const std::vector<std::string>& words);

/// A file of this installation. The build tree has the same layout.
std::filesystem::path installed(const char* path);

// From flags to options. Each throws InputError.
properties::Settings settings_from(const Flags& flags);
device::Options device_options_from(const Flags& flags);
campaigns::CheckOptions check_options_from(const Flags& flags);

/// Claims the report's folder, and takes over Ctrl-C and SIGTERM.
std::stop_token claim_run(const Flags& flags);
/// Does that, and opens the device for the default catalogue.
device::Device start_run(const Flags& flags, int jobs);
/// Only the last of those.
device::Device open_device(device::Options options, int jobs);

/// Writes the report if asked, prints the summary, and returns the exit status.
int finish_run(const Flags& flags, report::Report report);

}  // namespace warpcheck::cli
