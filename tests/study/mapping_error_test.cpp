#include <gmock/gmock.h>

#include "acim/base/files.hpp"
#include "study/exact_chip.hpp"
#include "support/refusal.hpp"

namespace acim::study {
namespace {

/// A small convolution, which the mapper packs and replicates, in front of a pool.
class MappingError : public ExactChip {
 protected:
  MappingError() {
    const std::string image = input({1, 4, 16, 16}, [](Index i) { return draw(i, 0, 999) / 999; });
    error_of(model_.node("GlobalAveragePool", {model_.conv(image, 4, 8, 3)}));
    request_.calib = request_.inputs;
  }

  result::Result run_with(std::vector<std::string> settings) {
    settings.insert(settings.end(),
                    {"device.model=normal_independent", "device.programming_alpha=0.05"});
    request_.settings = config::parse_settings(settings);
    return run(request_);
  }
};

TEST_F(MappingError, EachValueOfOverScoresAsARunOfItsOwn) {
  for (const auto& [key, off, on] : {std::array{"faults.stuck_on", "0", "0.002"},
                                     std::array{"weights.empty_cells", "erased", "programmed"},
                                     std::array{"wires.column_ohm", "0", "1"}}) {
    const std::array settings{fmt::format("{}={}", key, off), fmt::format("{}={}", key, on)};
    request_.experiments = {};
    const std::array alone{run_with({settings[0]}).summary, run_with({settings[1]}).summary};
    EXPECT_NE(alone[0].occupancy, alone[1].occupancy) << key;
    request_.experiments.over = config::parse_setting(fmt::format("{}={},{}", key, off, on));
    for (const std::string& base : settings) {
      const std::vector<result::Outcome> rows = run_with({base}).experiments.value().over;
      for (std::size_t i = 0; i < alone.size(); ++i)
        EXPECT_NEAR(rows.at(i).output_error.mean, alone[i].analog_error.value(), 1e-9) << base;
    }
  }
}

TEST_F(MappingError, TheRowWithoutReplicasHasNoPackedCopiesEither) {
  const double plain = run_with({"mapper.objective=plain"}).summary.analog_error.value();
  request_.experiments.budget = true;
  EXPECT_FALSE(run_with({"mapper.objective=plain"}).experiments.value().without_replicas);
  for (const char* setting :
       {"mapper.replicate=true", "mapper.replicate=false", "layers.Conv0.mapping.replicas=2"}) {
    const result::Experiments budget = run_with({setting}).experiments.value();
    EXPECT_NEAR(budget.without_replicas.value().output_error.mean, plain, 1e-9) << setting;
  }
}

TEST_F(MappingError, AnArtifactSaysIfItsMappingAddsError) {
  const auto warns = testing::Contains(testing::HasSubstr("leaves cells empty"));
  const std::filesystem::path model = request_.model;
  const auto compile_with = [&](const std::vector<std::string>& settings) {
    request_.model = model;
    run_with(settings);
    compile_to(request_, folder_ / "a.json");
    request_.model = folder_ / "a.json";
  };
  compile_with({"faults.stuck_on=0.001"});
  EXPECT_THAT(run_with({"faults.stuck_on=0.01"}).notes, testing::Not(warns));
  compile_with({});
  EXPECT_THAT(run_with({}).notes, testing::Not(warns));
  EXPECT_THAT(run_with({"faults.stuck_on=0.01"}).notes, warns);
  request_.experiments.over = config::parse_setting("faults.stuck_on=0,0.01");
  EXPECT_THAT(run_with({}).notes, warns);
}

TEST_F(ExactChip, AnArtifactThatGivesNoBatchSaysHowItCounts) {
  error_of(model_.dense(input({8, 16}), 16, 16));
  request_.calib = request_.inputs;
  compile_to(request_, folder_ / "a.json");
  request_.model = folder_ / "a.json";
  const auto warns = testing::Contains(testing::HasSubstr("gives no batch"));
  EXPECT_THAT(run(request_).notes, testing::Not(warns));
  std::string text = read_file(request_.model);
  for (const char* key : {"\"batch\"", "\"model_digest\""}) {
    const std::size_t start = text.find(key);
    text.erase(start, text.find('\n', start) - start);
  }
  write_file(request_.model, text);
  EXPECT_THAT(run(request_).notes, warns);
}

}  // namespace
}  // namespace acim::study
