#include "acim/report/diff.hpp"

#include <gmock/gmock.h>

#include "acim/base/files.hpp"
#include "acim/base/npy.hpp"
#include "support/files.hpp"
#include "support/refusal.hpp"

namespace acim::report {
namespace {

class Diff : public testing::Test {
 protected:
  /// Writes a result with these counters and further members.
  std::filesystem::path save(const std::string& name, const std::string& counters,
                             const std::string& rest = R"("summary": {})") const {
    write_file(folder_ / name,
               fmt::format(R"({{"format_version": 1, "counters": {{{}}}, {}}})", counters, rest));
    return folder_ / name;
  }

  Comparison compare(const std::string& before, const std::string& after,
                     const std::vector<std::string>& tolerances = {},
                     const std::vector<std::string>& ignored = {}) const {
    DiffRules rules{{}, ignored};
    for (const std::string& text : tolerances) rules.tolerances.push_back(parse_tolerance(text));
    return compare_results(save("old.json", before), save("new.json", after), rules);
  }

  static std::string listing(const Comparison& comparison) {
    std::string text;
    for (const DifferenceGroup& group : comparison.groups) {
      for (const Difference& each : group.differences) text += group.title + ":" + each.name + " ";
    }
    return text;
  }

  test::ScratchFolder folder_;
};

TEST_F(Diff, SeesAChangeOfOneInAnyCounter) {
  const auto counter = [](Index count) { return fmt::format(R"("a.b": {})", count); };
  for (int bits = 0; bits < 63; ++bits) {  // beyond 53, a double would miss it
    const Index value = Index{1} << bits;
    EXPECT_EQ(compare(counter(value), counter(value)).differences(), 0);
    EXPECT_EQ(compare(counter(value), counter(value + 1)).differences(), 1);
  }
}

TEST_F(Diff, RanksByShareAndListsWhatCameAndWent) {
  EXPECT_EQ(listing(compare(R"("a": 1000, "b": 10, "c": 0, "gone": 0, "same": 5)",
                            R"("a": 1100, "b": 5, "c": 1, "come": 0, "same": 5)")),
            "Counters:c Counters:b Counters:a Missing:gone Added:come ");
}

TEST_F(Diff, ComparesSettingsSummaryAndLayersByNameButNoProse) {
  const auto before = save("old.json", "", R"("seed": 0, "chip": {"adc.bits": 8}, "notes": ["a"],
      "summary": {"tops": 2, "top1": 0.5, "bottleneck": "a"},
      "layers": [{"name": "x", "nodes": ["host"]}, {"name": "x", "nodes": ["dram"]}])");
  const auto after = save("new.json", "", R"("seed": 1, "chip": {"adc.bits": 6}, "notes": ["b"],
      "summary": {"tops": 2.0, "top1": 0.25, "bottleneck": "b"},
      "layers": [{"name": "w"}, {"name": "x", "nodes": ["host"]},
                 {"name": "x", "nodes": ["host"]}])");
  EXPECT_EQ(listing(compare_results(before, after, {})),
            "Settings:seed Settings:chip.adc.bits Summary:summary.top1 Details:layers.x.nodes#2 "
            "Added:layers.w.name ");
}

TEST_F(Diff, ComparesAFilesDigestOnlyWhereBothResultsHaveIt) {
  const auto one = save("one.json", "", R"("summary": {}, "files": {"device.model": "01"})");
  const auto other = save("other.json", "", R"("summary": {}, "files": {"device.model": "02"})");
  const auto without = save("without.json", "");
  EXPECT_EQ(listing(compare_results(one, other, {})), "Settings:files.device.model ");
  EXPECT_EQ(listing(compare_results(without, one, {})), "");
  EXPECT_EQ(listing(compare_results(one, without, {})), "");
}

TEST_F(Diff, ToleratesUpToTheLastMatchingRule) {
  const auto differs = [&](const std::vector<std::string>& tolerances) {
    return compare(R"("a.b": 100)", R"("a.b": 71)", tolerances).differences() == 1;
  };
  EXPECT_FALSE(differs({"a.*=29"}));
  EXPECT_TRUE(differs({"a.*=28"}));
  EXPECT_FALSE(differs({"a.*=29%"}));
  EXPECT_TRUE(differs({"a.*=28.9%"}));
  EXPECT_FALSE(differs({"a.*=9,20%"}));
  EXPECT_TRUE(differs({"*=50%", "a.b=0"}));
}

TEST_F(Diff, ExcusesAMissingCounterOnlyIfItIsIgnored) {
  EXPECT_EQ(compare(R"("a": 1)", "", {"a=100%"}).differences(), 1);
  EXPECT_EQ(compare(R"("a": 1)", "", {}, {"a"}).differences(), 0);
}

TEST_F(Diff, RefusesBadRules) {
  EXPECT_REFUSAL(compare(R"("a": 1)", R"("a": 1)", {"b*=1"}), "'b*' matches nothing");
  EXPECT_REFUSAL(compare(R"("a": 1)", R"("a": 1)", {}, {"b*"}), "'b*' matches nothing");
  for (const char* text : {"a", "a=", "=1", "a=-1", "a=x%", "a=nan"}) {
    EXPECT_REFUSAL(parse_tolerance(text), fmt::format("the tolerance '{}'", text));
  }
}

TEST_F(Diff, AToleranceExcusesNoSetting) {
  const auto with = [&](const std::string& name, int value) {
    return save(
        name, fmt::format(R"("a": {})", value),
        fmt::format(R"("seed": {0}, "chip": {{"adc.bits": {0}}}, "summary": {{"samples": {0}}},
                    "scenario": {{"qps": {0}}}, "generation": {{"tokens": [[{0}]]}})",
                    value));
  };
  const DiffRules lenient{{parse_tolerance("*=50%")}, {}};
  EXPECT_EQ(listing(compare_results(with("old.json", 8), with("new.json", 7), lenient)),
            "Settings:chip.adc.bits Settings:seed Summary:generation.tokens.0.0 "
            "Summary:scenario.qps Summary:summary.samples ");
}

TEST_F(Diff, OutputsWithNoDigestAreComparedByTheirFiles) {
  const auto old_run = [&](const std::string& folder, double value) {
    Tensor outputs(DType::f32, {3, 2});
    outputs.set(5, value);
    write_npy(folder_ / folder / "outputs.npy", outputs);
    save(folder + "/result.json", "", R"("summary": {}, "outputs": [{"file": "outputs.npy"}])");
    return folder_ / folder;
  };
  DiffRequest request;
  request.old_result = old_run("old", 1);
  request.new_result = old_run("new", 2);
  EXPECT_THAT(diff_results(request).text, testing::HasSubstr("digests.outputs"));
  request.update = true;
  diff_results(request);
  EXPECT_EQ(read_file(folder_ / "old/outputs.npy"), read_file(folder_ / "new/outputs.npy"));

  request.update = false;
  std::filesystem::remove(folder_ / "old/outputs.npy");
  EXPECT_TRUE(diff_results(request).accepted);
  EXPECT_THAT(diff_results(request).text, testing::HasSubstr("only one result has a digest"));
}

TEST_F(Diff, KeepsNamesAsTextInEveryFormat) {
  const Comparison comparison = compare(R"("<a|b>&\n": 4)", R"("<a|b>&\n": 5)");
  EXPECT_THAT(diff_text(comparison, Rows::fold), testing::HasSubstr("<a|b>&?"));
  EXPECT_THAT(diff_markdown(comparison, Rows::fold),
              testing::HasSubstr("| &#60;a&#124;b&#62;&#38;? | 4 | 5 | +1 | +25% |"));
  EXPECT_THAT(diff_junit(comparison, "suite"),
              testing::AllOf(testing::HasSubstr(R"(tests="6" failures="1")"),
                             testing::HasSubstr("&#60;a|b&#62;&#38;?")));
}

TEST_F(Diff, UpdatesOnlyAResultAndOnlyWhenAsked) {
  DiffRequest request;
  request.old_result = folder_ / "golden";
  request.new_result = save("new.json", R"("a": 1)");
  EXPECT_REFUSAL(diff_results(request), "cannot read");
  request.update = true;
  EXPECT_THAT(diff_results(request).text, testing::StartsWith("Created"));

  save("new.json", R"("a": 2)");
  request.update = false;
  EXPECT_FALSE(diff_results(request).accepted);
  request.update = true;
  EXPECT_TRUE(diff_results(request).accepted);
  EXPECT_EQ(read_file(folder_ / "golden/result.json"), read_file(request.new_result));

  request.markdown = request.new_result;
  EXPECT_REFUSAL(diff_results(request), "is one of the results");
  write_file(request.markdown = folder_ / "notes.md", "mine");
  EXPECT_REFUSAL(diff_results(request), "did not write it");
  request.markdown.clear();
  write_file(folder_ / "golden/result.json", R"({"format_version": 1, "tasks": []})");
  EXPECT_REFUSAL(diff_results(request), "not a result");
}

}  // namespace
}  // namespace acim::report
