#include "oracles/source/source_rules.hpp"

#include <random>

#include "tests/report/inputs.hpp"

namespace warpcheck::source {
namespace {

std::string rule_text(const std::string& terms, const std::string& files = "'k.cu'") {
  return "[[rule]]\nname = 'r'\nreason = 'why'\nfiles = [" + files + "]\n" + terms + "\n";
}

class SourceRules : public InFolder {
 protected:
  Outcome check(const std::string& rules) const {
    return check_rules(parse_rules(rules, "rules.toml"), folder);
  }

  /// "LINE:COLUMN" of each violation, joined by spaces.
  std::string places(const std::string& terms, const std::string& code) const {
    write_file(folder / "k.cu", code);
    std::string text;
    for (const Violation& violation : check(rule_text(terms)).violations) {
      if (!text.empty()) text += ' ';
      text += std::to_string(violation.line) + ":" + std::to_string(violation.column);
    }
    return text;
  }

  static std::vector<std::string> lines_of(const Outcome& outcome) {
    std::vector<std::string> lines(outcome.violations.size());
    std::ranges::transform(outcome.violations, lines.begin(), describe);
    return lines;
  }
};

TEST_F(SourceRules, CommentsAndLiteralsDoNotTripARule) {
  for (const char* code :
       {"// bad", "/* \n bad */", "\"bad\"", R"("\" bad")", "'bad'", R"code(R"(" bad )")code",
        "u8R\"x( )\" bad )x\"", "// a \\\n bad", "// a \\ \r\n bad", "/\\\n/ bad", "bad\\\nge",
        "not_bad", "0xbad", "#include <a/bad>", "R\"x()\\\nx\" bad )x\"", "/*/ bad */"}) {
    EXPECT_EQ(places("forbid = ['bad']", code), "") << code;
  }
}

TEST_F(SourceRules, NorDoTheyHideFromOne) {
  const std::pair<const char*, const char*> cases[] = {
      {"a\n  bad bad", "2:3 2:7"},
      {"b\\\nad", "1:1"},
      {"a \\\r\n bad", "2:2"},
      {"\xef\xbb\xbf"
       "bad",
       "1:1"},
      {"// a\rbad", "2:1"},
      {"\"//\" bad", "1:6"},
      {R"("/*" bad "*/")", "1:6"},
      {"'\"' bad '\"'", "1:5"},
      {R"("\\" bad "")", "1:6"},
      {"1'000 + bad + 1'000", "1:9"},
      {"R\"(\\)\" bad", "1:8"},
      {"R\"(\n/*)\" bad", "2:6"},
      {"#error don't\nbad; 'a'", "2:1"},
      {"#define A bad", "1:11"},
      {"/* *\\\n/ bad", "2:3"},
      {"FOOR\"(\" bad", "1:9"},
      {"#include <a/*b>\nbad", "2:1"},
      {"L'a' bad", "1:6"},
  };
  for (const auto& [code, expected] : cases) {
    EXPECT_EQ(places("forbid = ['bad']", code), expected) << code;
  }
}

TEST_F(SourceRules, WordsAreWhole) {
  const char* terms = "forbid.words = ['d_x', 'dx_in']";
  EXPECT_EQ(places(terms, "idx_in d_xy grid_x dx_input"), "");
  EXPECT_EQ(places(terms, "d_x\nd_x_out\nmy_d_x\n_dx_in_out"), "1:1 2:1 3:1 4:1");
}

TEST_F(SourceRules, SequencesIgnoreLayout) {
  EXPECT_EQ(places("forbid.sequences = ['cuda::atomic']",
                   "cuda /* */ ::\n atomic; cuda::atomics; \"cuda\"::atomic; cuda::"),
            "1:1");
}

TEST_F(SourceRules, ReadsInlineAssembly) {
  const std::pair<const char*, const char*> cases[] = {
      {R"(asm volatile("atom.add" : "=r"(a));)", "1:14"},
      {R"(__asm__("{\n\t" "at" "om.add");)", "1:17"},
      {R"(asm("@p\x20\141tom.add");)", "1:5"},
      {"asm(R\"(\nred.add)\");", "1:5"},
      {"#define OP \"red\"\nasm(OP \".add\");", "2:5"},
      {"#define A(x) asm(x)\n#define B A\nB(\"red.add\");", "3:3"},
      {"#define LOOP LOOP\nasm(LOOP);", ""},
      {R"(asm("ld.shared.f32; bar.red.popc"); puts("atom.");)", ""},
  };
  for (const auto& [code, expected] : cases) {
    EXPECT_EQ(places("forbid.asm = ['atom.', 'red.']", code), expected) << code;
  }
}

TEST_F(SourceRules, FollowsLocalHeadersOnceAndNamesThoseItCannotFind) {
  write_file(folder / "src/a.cu", "#include \"a.h\"\n#include <vector>\n#include \"gone.h\"\n");
  write_file(folder / "src/b.cu",
             "#include \"src/a.h\"\n// #include \"unused.h\"\n#include NAME\n");
  write_file(folder / "src/a.h", "  #  include <deep/b.h>\n");
  write_file(folder / "inc/deep/b.h", "#include \"../../src/a.h\"\nint bad;\n");
  write_file(folder / "src/unused.h", "bad");
  const Outcome outcome =
      check(rule_text("include_dirs = ['inc']\nforbid = ['bad']", "'src/*.cu'"));
  EXPECT_THAT(lines_of(outcome),
              ElementsAre("inc/deep/b.h:2:5: forbidden identifier 'bad' [r: why]"));
  EXPECT_THAT(outcome.files, ElementsAre("inc/deep/b.h", "src/a.cu", "src/a.h", "src/b.cu"));
  EXPECT_THAT(outcome.not_followed, ElementsAre(HasSubstr("src/a.cu:3:10"), HasSubstr("'NAME'")));
}

TEST_F(SourceRules, EachNamedFileMustHaveWhatIsRequired) {
  write_file(folder / "a.cu", "#include \"a.h\"");
  write_file(folder / "a.h", "guard");
  write_file(folder / "b.cu", "// guard");
  EXPECT_THAT(lines_of(check(rule_text("require = ['guard']", "'*.cu'"))),
              ElementsAre("b.cu:1:1: the required identifier 'guard' is missing [r: why]"));
}

TEST_F(SourceRules, Version1StillHoldsHoweverItWasSaved) {
  write_file(folder / "src/x/y/k.cu",
             "#include <vendor.h>\nrand d_x_y atomicOr cuda::barrier asm(\"red.\")");
  write_file(folder / "include/vendor.h", "rand");
  const std::string text = read_file(kVersion1 / "rules.toml", 4096);
  EXPECT_EQ(check(text).violations.size(), 6);
  EXPECT_EQ(lines_of(check(with_bom_and_crlf(text))), lines_of(check(text)));
}

TEST_F(SourceRules, TheShippedRulesCatchWhatTheyForbid) {
  const std::vector<Rule> rules = read_rules(WARPCHECK_SHIPPED_RULES);
  write_file(folder / "kernels/scan_a.cu",
             "atomicAdd_block; cuda::atomic_ref; asm(\"red.add\"); d_x");
  for (const char* shared : {"kernels/gemm.cu", "kernels/reduce.cu"})
    write_file(folder / shared, "");
  write_file(folder / "kernels/trunk_backward.cu", "dx_in_out; idx_in; atomicAdd");
  EXPECT_EQ(check_rules(rules_for(rules, "scan_bwd"), folder).violations.size(), 3);
  EXPECT_EQ(check_rules(rules_for(rules, "trunk_bwd"), folder).violations.size(), 1);
  EXPECT_THAT(rules_for(rules, "row_sum"), IsEmpty());
  EXPECT_EQ(rules_for(parse_rules(rule_text("forbid = 'a'"), "r"), "row_sum").size(), 1);
}

TEST_F(SourceRules, ARuleThatCouldNeverFailIsAnError) {
  write_file(folder / "k.cu", "");
  const std::pair<std::string, const char*> cases[] = {
      {"", "there is no [[rule]]"},
      {"version = 2", "newer"},
      {rule_text(""), "neither forbids nor requires"},
      {rule_text("forbid = ['a']", ""), "at least one glob"},
      {rule_text("forbid = ['a']", "'k.cu', 'x/*.cu'"),
       "rules.toml:1: rule 'r': 'x/*.cu' matches no"},
      {rule_text("forbid = ['a']\nexcept = ['*']"), "matches no file"},
      {rule_text("forbid = ['atomic*']"), "nothing can match"},
      {rule_text("forbid.patterns = ['atomic.*']"), "nothing can match"},
      {rule_text("forbid.sequences = ['// a']"), "nothing can match"},
      {rule_text("forbid = [1]"), "a list of strings"},
      {rule_text("forbid.word = ['a']"), "rules.toml:5: unknown key 'word'; did you mean 'words'?"},
      {rule_text("forbids = ['a']"), "unknown key 'forbids'"},
      {rule_text("forbid = 'a'") + rule_text("forbid = 'b'"), "two rules are named 'r'"},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT(refusal_of([&] { check(bad.first); }), HasSubstr(bad.second));
  }
}

TEST_F(SourceRules, SourceThatCannotBeReadIsAnError) {
  const auto refusal = [&](const std::string& code) {
    return refusal_of([&] { places("forbid = 'bad'", code); });
  };
  EXPECT_EQ(refusal("a /* bad"), "k.cu:1:3: this comment has no end");
  EXPECT_EQ(refusal("R\"x( bad )\""), "k.cu:1:1: this raw string has no end");
  EXPECT_THAT(refusal({"b\0a\0d\0", 6}), HasSubstr("not UTF-8"));
}

TEST_F(SourceRules, AnyTextIsReadOrRefused) {
  const char* pieces[] = {"\\",      "\n",     "\"", "'", "R",   "(", ")", "/",    "*", "#",
                          "include", "define", " ",  "<", "asm", "1", "x", "red.", "\r"};
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string code = "bad;";
    for (int i = 0; i < round % 24; ++i) code += pieces[random() % std::size(pieces)];
    refusal_of([&] {
      EXPECT_THAT(places("forbid = {identifiers = 'bad', asm = 'red.'}", code), HasSubstr("1:1"));
    });
  }
}

}  // namespace
}  // namespace warpcheck::source
