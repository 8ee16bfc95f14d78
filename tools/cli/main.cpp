// The command line: which commands there are, and which flags each takes.

#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "support/heap.hpp"
#include "support/text.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/terminal.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::cli {
namespace {

/// CLI11 alone would read 010 as octal.
CLI::Validator decimal_in(int least, int most) {
  return {[=](std::string& text) {
            while (text.size() > 1 && text[0] == '0' &&
                   std::isdigit(static_cast<unsigned char>(text[1])) != 0)
              text.erase(0, 1);
            return CLI::Range(least, most)(text);
          },
          ""};
}

/// Or the first files that are opened would take the place of closed ones, and be printed to.
void fill_closed_streams() {
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

int needs_python(const Flags& /*flags*/) {
  throw InputError("kernelbench is in the Python package: pip install it, and run its warpcheck");
}

class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(1);
    app_.set_version_flag("--version", WARPCHECK_VERSION);
    app_.footer(
        "Exit status: 0 conforms, 1 does not, 2 bad usage or input, 3 could not be checked.");

    CLI::App& listing =
        add(app_, "list", "Show the operators, their tensors and their properties", list);
    add_globs(listing);
    add_sources(listing);
    listing.add_flag("--json", flags_.json, "Print JSON");

    CLI::App& checking = add(app_, "check", "Check operators on generated cases", check);
    add_globs(checking);
    add_device(checking);
    add_search(checking);
    add_sources(checking);
    add_text(checking, "--budget", flags_.budget, "TIME",
             "Stop after this long, such as 90s or 10m");
    add_text(checking, "--shard", flags_.shard, "I/N", "Run part I of N, counted from 1");
    add_text(checking, "--corpus", flags_.corpus, "DIR",
             "Run the cases in DIR first, and keep new failures there");
    add_text(checking, "--waivers", flags_.waivers, "FILE", "Known problems, in TOML");
    checking
        .add_option("--skip-status", flags_.skip_status,
                    "Exit with N, not 3, where a test runner should skip")
        ->type_name("N")
        ->transform(decimal_in(3, 125));

    add_run();

    CLI::App& auditing = add(
        app_, "audit", "Probe a card's arithmetic, and run the suite in every way it can", audit);
    add_globs(auditing);
    add_device(auditing);
    add_search(auditing);
    add_sources(auditing);
    add_text(auditing, "--probes", flags_.probes, "DIR",
             "Where libwarpcheck_probes.so is, if not in this program's ../lib");

    CLI::App& benching =
        add(app_, "bench", "Time operators at their production shapes, on a GPU", bench);
    add_globs(benching);
    add_device(benching);
    add_text(benching, "--report", flags_.report, "DIR", "Write reports there");

    CLI::App& replaying = add(app_, "replay", "Run a saved case again", replay);
    add_files(replaying, "CASE", "A .safetensors case file", 1);
    add_device(replaying);

    add_rules(add(app_, "lint", "Hold source files to rules", lint));
    add_golden();
    add_judge();
    add_mutate();
    // The package's own command serves this one, and hands all others to this program.
    add(app_, "kernelbench", "Judge answers to a problem in KernelBench's format", needs_python)
        .prefix_command()
        ->set_help_flag();

    CLI::App& gating = add(app_, "gate", "Decide whether a report may ship", gate);
    add_files(gating, "REPORT", "A report.json", 1);
    add_text(gating, "--baseline", flags_.baseline, "FILE",
             "An earlier report.json, whose checks must all have run");
    add_text(gating, "--waivers", flags_.waivers, "FILE", "Known problems, in TOML");
    add_text(gating, "--report", flags_.report, "DIR",
             "Write the report again, with waived results marked");

    add_files(add(app_, "diff", "Compare two reports", diff), "REPORTS", "Two report.json files",
              2);

    CLI::App& merging = add(app_, "merge", "Join the reports of a run's shards", merge);
    add_files(merging, "REPORTS", "Each shard's report.json", -1);
    add_text(merging, "--report", flags_.report, "DIR", "Where the joined report goes").required();
  }

  int run(int argc, char** argv) {
    flags_.program = argv[0];
    for (int k = 0; k < argc; ++k)
      flags_.command_line += (k == 0 ? "" : " ") + shell_quoted(argv[k]);
    reject_unknown_command(argc > 1 ? argv[1] : "-");
    std::vector<std::string> words(argv + 1, argv + argc);
    if (!words.empty() && words[0] == "judge") words = spell_out_settings(words);
    // Past `--` the words are the command's, and CLI11 would split one such as [a,b].
    std::vector<std::string> command;
    if (const auto dashes = std::ranges::find(words, "--");
        dashes != words.end() && words[0] == "run") {
      command.assign(dashes + 1, words.end());
      words.erase(dashes, words.end());
    }
    try {
      app_.parse(std::vector(words.rbegin(), words.rend()));
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      throw InputError(std::string(error.what()) + "; see --help");
    }
    flags_.files.insert(flags_.files.end(), command.begin(), command.end());
    return command_(flags_);
  }

 private:
  using Command = int (*)(const Flags&);

  void reject_unknown_command(const std::string& word) const {
    std::vector<std::string> names;
    for (const CLI::App* command : app_.get_subcommands([](const CLI::App*) { return true; }))
      names.push_back(command->get_name());
    if (!word.starts_with('-') && std::ranges::count(names, word) == 0)
      throw InputError(unknown_name("command", word, names));
  }

  CLI::App& add(CLI::App& parent, const char* name, const char* description, Command command) {
    return *parent.add_subcommand(name, description)->callback([this, command] {
      command_ = command;
    });
  }

  static CLI::Option& add_text(CLI::App& command, const char* name, std::string& value,
                               const char* kind, const char* description) {
    // An unset shell variable must not quietly select the default.
    return *command.add_option(name, value, description)
                ->type_name(kind)
                ->check(
                    [](const std::string& text) { return text.empty() ? "it needs a value" : ""; });
  }

  void add_files(CLI::App& command, const char* name, const char* description, int count) {
    command.add_option(name, flags_.files, description)->type_name("")->required()->expected(count);
  }

  void add_globs(CLI::App& command) {
    command
        .add_option("OPERATORS", flags_.globs, "Names or patterns such as 'scan_*'; all if none")
        ->type_name("");
  }

  void add_device(CLI::App& command) {
    add_text(command, "--device", flags_.device, "DEVICE",
             "auto, cuda, cuda:N, emu, emu:sm_80, emu:sm_89 or emu:sm_90a; auto takes a GPU if "
             "there is one");
    add_text(command, "--impl", flags_.impl, "FILE",
             "Check this library's wc_* entry points, or the kernels of a .ptx or .cubin");
  }

  void add_emulated_device(CLI::App& command) {
    add_text(command, "--device", flags_.device, "DEVICE",
             "emu:sm_80 (the default), emu:sm_89 or emu:sm_90a");
  }

  void add_search(CLI::App& command) {
    command
        .add_option("--property", flags_.properties, "Check only this property; may be repeated")
        ->type_name("NAME")
        ->allow_extra_args(false);
    add_text(command, "--profile", flags_.profile, "NAME",
             "quick (the default), standard or nightly");
    add_text(command, "--seed", flags_.seed, "N", "A number, or 'random'; 1 by default");
    command.add_option("--cases", flags_.cases, "Generated cases for each property")
        ->type_name("N")
        ->transform(decimal_in(1, 1'000'000'000));
    command
        .add_option("--jobs", flags_.jobs, "Cases at a time; by default one more than the cores")
        ->type_name("N")
        ->transform(decimal_in(1, 1024));
    command.add_flag("--no-huge", flags_.no_huge, "Leave out tensors past 2^31 elements");
    add_text(command, "--report", flags_.report, "DIR", "Write reports and failing cases there");
  }

  void add_run() {
    CLI::App& running = add(
        app_, "run", "Look for memory faults and races in any CUDA program, with no GPU", cli::run);
    running.positionals_at_end();
    running.add_option("COMMAND", flags_.files, "The program and its arguments, after --")
        ->type_name("");
    add_emulated_device(running);
    running.add_option("--schedule", flags_.schedule, "Run blocks and warps in a seeded order")
        ->type_name("N")
        ->transform(decimal_in(0, 1'000'000'000));
    running.add_option("--jobs", flags_.jobs, "Threads for a long launch; by default the cores")
        ->type_name("N")
        ->transform(decimal_in(1, 1024));
    add_text(running, "--waivers", flags_.waivers, "FILE", "Known problems, in TOML");
    add_text(running, "--report", flags_.report, "DIR", "Write reports there");
  }

  void add_golden() {
    CLI::App& golden = *app_.add_subcommand("golden", "Write or run stored fixtures");
    golden.require_subcommand(1);
    CLI::App& generating =
        add(golden, "generate", "Write inputs with expected values and bounds", golden_generate);
    CLI::App& verifying = add(golden, "verify", "Run fixtures on a device", golden_verify);
    for (CLI::App* command : {&generating, &verifying}) {
      add_text(*command, "DIR", flags_.golden, "", "The folder of fixtures").required();
      add_globs(*command);
    }
    add_text(generating, "--seed", flags_.seed, "N", "A number, or 'random'; 1 by default");
    generating.add_option("--cases", flags_.cases, "Fixtures for each operator; 6 by default")
        ->type_name("N")
        ->transform(decimal_in(1, 10'000));
    add_device(verifying);
    verifying.add_flag("--record", flags_.record,
                       "Store the output bits, and hold later runs on this architecture to them");
    add_text(verifying, "--report", flags_.report, "DIR", "Write reports and failing cases there");
  }

  void add_mutate() {
    CLI::App& mutating = add(
        app_, "mutate", "Plant faults in the kernels, and count those the checks catch", mutate);
    mutating.preparse_callback([this](std::size_t) {
      flags_.device = "emu";
      flags_.profile = "standard";
    });
    add_globs(mutating);
    add_emulated_device(mutating);
    add_text(mutating, "--impl", flags_.impl, "LIB.so", "Mutate this library's wc_* entry points");
    add_search(mutating);
    mutating.get_option("--profile")->description("quick, standard (the default) or nightly");
    add_sources(mutating);
    mutating
        .add_option("--mutants", flags_.mutants,
                    "A sample of this many for each operator; 100 by default")
        ->type_name("N")
        ->transform(decimal_in(1, 1'000'000'000));
    mutating.add_flag("--all", flags_.all_mutants, "Every mutant, and not a sample")
        ->excludes("--mutants");
    mutating.add_option("--cap", flags_.cap, "The most cases for one mutant; 4000 by default")
        ->type_name("N")
        ->transform(decimal_in(1, 1'000'000'000));
    mutating.add_option("--longer", flags_.longer, "Search 20 times longer on N random survivors")
        ->type_name("N")
        ->transform(decimal_in(1, 1'000'000'000));
    add_text(mutating, "--budget", flags_.budget, "TIME", "Share this time among the operators");
    add_text(mutating, "--shard", flags_.shard, "I/N", "Run part I of N, counted from 1");
  }

  void add_judge() {
    CLI::App& judging = add(app_, "judge", "Judge outputs that were computed elsewhere", judge);
    add_files(judging, "CASES", "The .safetensors files with inputs and outputs", -1);
    add_text(judging, "--operator", flags_.op, "NAME", "Needed if the tensors fit several");
    judging.add_option("--set", flags_.settings, "A scalar or a size; or write --NAME VALUE")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false);
  }

  void add_rules(CLI::App& command) {
    add_text(command, "--rules", flags_.rules, "FILE", "Source rules, in TOML");
    add_text(command, "--root", flags_.root, "DIR",
             "The folder that the rules' files are relative to");
  }

  void add_sources(CLI::App& command) {
    add_rules(command);
    add_text(command, "--golden", flags_.golden, "DIR", "The fixtures of the property golden");
  }

  CLI::App app_{"Checks CUDA kernels against float64 references, on a GPU or without one.",
                "warpcheck"};
  Flags flags_;
  Command command_ = nullptr;
};

}  // namespace
}  // namespace warpcheck::cli

int main(int argc, char** argv) {
  using namespace warpcheck;
  keep_freed_memory();
  cli::fill_closed_streams();
  try {
    const int status = cli::CommandLine().run(argc, argv);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    cli::print_error("cannot write to the standard output");
    return status == cli::kConforms ? cli::kNotChecked : status;
  } catch (const InputError& error) {
    cli::print_error(error.what());
    return cli::kBadInput;
  } catch (const Interrupted&) {
    cli::print_error("interrupted");
  } catch (const std::exception& error) {
    cli::print_error(error.what());
  }
  return cli::kNotChecked;
}
