#include <dlfcn.h>
#include <gmock/gmock.h>
#include <malloc.h>

#include <cfenv>
#include <csignal>
#include <future>

#include "tests/library/copy.hpp"
#include "warpcheck/run.hpp"

namespace warpcheck {
namespace {

using Kind = RunResult::Kind;

WARPCHECK_CONTRACT(copy) { declare_copy<0>(op); }

RunOptions on(const Catalogue* catalogue) {
  return {.device = "emu",
          .properties = {"reference"},
          .cases = 20,
          .jobs = 2,
          .report = testing::TempDir() + "warpcheck-library",
          .catalogue = catalogue};
}

testing::AssertionResult ends(const RunResult& result, Kind kind, const std::string& words = "") {
  return testing::AssertionResult(result.kind == kind &&
                                  result.text.find(words) != std::string::npos)
         << result.text;
}

TEST(Library, TwoCataloguesMayNameOneOperatorDifferently) {
  const Catalogue right{{"move", declare_copy<0>}}, wrong{{"move", declare_copy<1>}};
  EXPECT_TRUE(ends(run_checks("move", on(&right)), Kind::pass));
  EXPECT_TRUE(ends(run_checks("move", on(&wrong)), Kind::fail, "at count=1"));
  EXPECT_TRUE(ends(run_checks("move", on(&right)), Kind::pass));
  EXPECT_TRUE(ends(run_checks("move", on(nullptr)), Kind::error, "unknown operator 'move'"));
  EXPECT_TRUE(ends(run_checks("copy", on(&right)), Kind::error, "unknown operator 'copy'"));
}

TEST(Library, AScriptCallsTheOperatorsOfItsOwnCatalogue) {
  const auto declare_caller = [](Contract& op) {
    declare_copy<0>(op);
    op.relation("it calls copy", [](Script& script) {
      script.call();
      script.call("copy");
    });
  };
  const Catalogue catalogue{{"caller", declare_caller}, {"copy", declare_copy<1>}};
  RunOptions options = on(&catalogue);
  options.properties = {"relation"};
  EXPECT_TRUE(ends(run_checks("caller", options), Kind::fail, "call 2 of 2: copy"));
}

TEST(Library, CancellingOneRunLeavesTheOthers) {
  std::stop_source cancel;
  RunOptions endless = on(nullptr);
  endless.cases = 1'000'000'000;
  endless.stop = cancel.get_token();
  auto cancelled = std::async(std::launch::async, [&] { return run_checks("copy", endless); });
  EXPECT_TRUE(ends(run_checks("copy", on(nullptr)), Kind::pass));
  cancel.request_stop();
  EXPECT_TRUE(ends(cancelled.get(), Kind::error, "Incomplete"));
  EXPECT_TRUE(ends(run_checks("copy", endless), Kind::error, "Incomplete"));
  EXPECT_TRUE(ends(run_checks("copy", on(nullptr)), Kind::pass));
}

/// All that a run could change about its process.
std::vector<std::intptr_t> host_state() {
  std::vector<std::intptr_t> state{std::fegetround(), std::fetestexcept(FE_ALL_EXCEPT),
                                   ::fegetexcept()};
  sigset_t blocked;
  ::pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  for (int number = 1; number < 32; ++number) {
    struct sigaction action{};
    ::sigaction(number, nullptr, &action);
    state.insert(state.end(), {reinterpret_cast<std::intptr_t>(action.sa_handler),
                               ::sigismember(&blocked, number)});
  }
  // Left alone, malloc maps a block this large.
  const std::size_t mapped = ::mallinfo2().hblks;
  void* volatile large = std::malloc(std::size_t{256} << 20);
  state.push_back(::mallinfo2().hblks - mapped);
  std::free(large);
  return state;
}

TEST(Library, ItNeitherChangesNorDependsOnTheStateOfItsHost) {
  const Catalogue wrong{{"move", declare_copy<1>}};
  const RunResult usual = run_checks("move", on(&wrong));
  std::fesetround(FE_UPWARD);
  std::feclearexcept(FE_ALL_EXCEPT);
  ::feenableexcept(FE_INVALID | FE_DIVBYZERO);
  const std::vector<std::intptr_t> before = host_state();
  const RunResult strange = run_checks("move", on(&wrong));
  const std::vector<std::intptr_t> after = host_state();
  std::fesetenv(FE_DFL_ENV);
  EXPECT_EQ(after, before);
  EXPECT_EQ(strange.text, usual.text);
}

TEST(Library, TheFirstRunLeavesMallocAndSignalsAlone) {
  const std::vector<std::intptr_t> before = host_state();
  const RunResult result = run_checks("copy", on(nullptr));
  EXPECT_EQ(host_state(), before);
  EXPECT_TRUE(ends(result, Kind::pass));
}

TEST(Library, TheDefaultCatalogueGainsTheContractsOfALibrary) {
  const Contract& earlier = find_contract("copy");
  ASSERT_NE(::dlopen(PLUGIN, RTLD_NOW), nullptr) << ::dlerror();
  EXPECT_TRUE(ends(run_checks("late_copy", on(nullptr)), Kind::pass));
  EXPECT_EQ(earlier.related("copy").name(), "copy");
}

TEST(Library, AnotherProgramCanBeTheWorker) {
  const Catalogue known{{"copy", declare_copy<0>}}, unknown{{"move", declare_copy<0>}};
  RunOptions options = on(&known);
  options.worker = {WORKER};
  EXPECT_TRUE(ends(run_checks("copy", options), Kind::fail));
  options.catalogue = &unknown;
  EXPECT_TRUE(
      ends(run_checks("move", options), Kind::error, "worker's program does not declare it"));
  options.worker = {"true"};
  EXPECT_TRUE(ends(run_checks("move", options), Kind::error, "a worker exited"));
}

bool main_has_run = false;

TEST(Library, AContractThatDependsOnMainIsRefused) {
  main_has_run = true;
  const Catalogue catalogue{{"move", [](Contract& op) {
                               declare_copy<0>(op);
                               if (main_has_run) op.size("extra");
                             }}};
  EXPECT_TRUE(ends(run_checks("move", on(&catalogue)), Kind::error, "declares other arguments"));
}

}  // namespace
}  // namespace warpcheck
