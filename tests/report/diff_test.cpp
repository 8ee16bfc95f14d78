#include "report/diff.hpp"

#include "tests/report/samples.hpp"

namespace warpcheck::report {
namespace {

TEST(Diff, FindsNothingBetweenEqualReports) {
  EXPECT_EQ(to_text(diff(sample_report(), sample_report())),
            "diff: 0 differences over 7 checks in both reports; bits of 1 output compared\n");
}

TEST(Diff, ShowsEachKindOfChange) {
  Report after = sample_report();
  after.environment.driver = "13.1";
  after.results[1].status = Status::skipped;
  after.results[1].reason = "no memory";
  after.results[3].fingerprints[0].bits = "b2";
  after.results[3].evidence.bound_used[8] = 1;
  after.results[3].seconds = 4;
  after.results.pop_back();
  after.benchmarks[0].microseconds = 5;
  after.audit->probes[0].measured = "1.9 ulp";
  const Difference difference = diff(sample_report(), after);
  EXPECT_TRUE(difference.verdicts_differ());
  EXPECT_EQ(to_text(difference), R"(Run
  driver: 13.0 -> 13.1
Verdicts
  row_sum memory: pass -> skipped (no memory)
  softmax stream: error -> absent
Probes
  expf: 1.5 ulp -> 1.9 ulp
Bits
  row_sum reference: y differs in 1 of 1 case, first at rows=2,cols=3
Error
  row_sum reference: up to 30% -> up to 90% of the bound
Time
  row_sum reference: 0.2 -> 4.0 s to check
  row_sum shipped cols=4096,rows=32: 10.00 -> 5.00 us (-50.0%, noise 1.00 us)
diff: 8 differences over 6 checks in both reports; bits of 1 output compared
)");
}

TEST(Diff, ComparesBitsOnTheSameCaseOnlyAndSaysSo) {
  Report after = sample_report();
  after.results[3].fingerprints[0] = {"another case", {}, "y", "b2"};
  const Difference difference = diff(sample_report(), after);
  EXPECT_FALSE(difference.verdicts_differ());
  EXPECT_THAT(to_text(difference),
              AllOf(HasSubstr("0 differences"), HasSubstr("no bits compared")));
}

}  // namespace
}  // namespace warpcheck::report
