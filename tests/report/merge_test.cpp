#include "report/merge.hpp"

#include "support/text.hpp"
#include "tests/report/samples.hpp"

namespace warpcheck::report {
namespace {

class MergeTest : public InFolder {
 protected:
  static constexpr const char* kCase = "failures/softmax-reference.safetensors";

  /// Deals the sample's results out to four shards. The first gets the failure.
  MergeTest() : shards(4, Report{.environment = whole.environment}) {
    for (int i = 0; i < 4; ++i) shards[i].shard = Shard{i + 1, 4, "plan"};
    for (std::size_t i = 0; i < whole.results.size(); ++i) {
      shards[i % 4].results.push_back(whole.results[i]);
    }
    shards[1].benchmarks = whole.benchmarks;
    shards[1].environment.device = "cuda:1";
    shards[2].audit = shards[3].audit = whole.audit;
    write_file(folder / "0" / kCase, "the case");
  }

  Counterexample& failure() { return *shards[0].results[1].counterexample; }

  Merged run(const std::vector<int>& order = {2, 0, 3, 1}) {
    std::vector<std::filesystem::path> paths;
    for (const int i : order) {
      write_file(paths.emplace_back(folder / std::to_string(i) / "report.json"),
                 to_json(shards[i]));
    }
    return merge(paths, out);
  }

  void expect_refusal(const char* cause, const std::vector<int>& order = {0, 1, 2, 3}) {
    EXPECT_THAT(refusal_of([&] { run(order); }),
                AllOf(HasSubstr("report.json: "), HasSubstr(cause)));
    EXPECT_FALSE(std::filesystem::exists(folder / "it's all"));
  }

  Report whole = sample_report();
  std::vector<Report> shards;
  std::filesystem::path out = folder / "it's all";
};

TEST_F(MergeTest, FourShardsGiveTheResultsOfOneRun) {
  failure().replay = std::string(R"(warpcheck replay 'a b'\''s/)") + kCase + "' --impl 'my lib.so'";
  const Merged merged = run();
  whole.results[4].counterexample->replay =
      "warpcheck replay " + shell_quoted((out / kCase).string()) + " --impl 'my lib.so'";
  whole.shard.reset();
  whole.environment.command += " # the first of 4 merged shards";
  EXPECT_EQ(to_json(read_report(out / "report.json")), to_json(whole));
  EXPECT_EQ(read_file(out / kCase, 100), "the case");
  EXPECT_THAT(to_text(merged), HasSubstr("Merged 4 shards and copied 1 failing case."));
}

TEST_F(MergeTest, KeepsTheWorstOfAnyShard) {
  shards[2].complete = false;
  shards[3].audit->probes[0].status = Status::fail;
  const Report merged = run().report;
  EXPECT_FALSE(merged.complete);
  EXPECT_EQ(merged.audit->probes.at(0).status, Status::fail);
}

TEST_F(MergeTest, RefusesMissingAndRepeatedShards) {
  expect_refusal("shard 2 of 4 of its run is missing, and 1 more", {0, 2});
  expect_refusal("shard 3 of 4 is repeated", {0, 1, 2, 3, 2});
  shards[3].results.push_back(shards[0].results[0]);
  expect_refusal("'row_sum limits' is in another shard too");
}

TEST_F(MergeTest, RefusesAShardOfAnotherRun) {
  shards[3].shard->plan = "other";
  expect_refusal("its plan is 'other'");
  shards[2].environment.library_hash = "other";
  expect_refusal("its library hash is");
  shards[1].environment.seed = 7;
  expect_refusal("its seed is '7'");
  shards[0].shard.reset();
  expect_refusal("not a shard");
}

TEST_F(MergeTest, RefusesACaseFileOutsideItsReportsFolder) {
  write_file(folder / "outside", "private");
  std::filesystem::create_symlink(folder / "outside", folder / "0/link");
  for (const std::string& file : {std::string("../outside"), std::string("link"),
                                  std::string("../0/") + kCase, (folder / "0" / kCase).string()}) {
    failure().file = file;
    expect_refusal("outside the report's folder");
  }
}

TEST_F(MergeTest, DoesNotReplaceAShard) {
  out = folder / "1";
  expect_refusal("would replace it");
}

TEST_F(MergeTest, KeepsAFailureWhoseCaseFileIsGone) {
  std::filesystem::remove(folder / "0" / kCase);
  const Merged merged = run();
  EXPECT_EQ(exit_status(merged.report), 1);
  EXPECT_THAT(merged.notes, ElementsAre(HasSubstr("is missing")));
}

}  // namespace
}  // namespace warpcheck::report
