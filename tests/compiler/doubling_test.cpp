#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <map>

#include "acim/compiler/compile.hpp"
#include "acim/config/io.hpp"
#include "acim/estimate/engine.hpp"
#include "compiler/dice.hpp"
#include "compiler/workloads.hpp"

namespace acim::compiler {
namespace {

/// A chip, and the same with twice as much of one resource.
class Doubling {
 public:
  explicit Doubling(unsigned seed) : random_(seed) {
    add("noc.width", {2, 3, 4, 6});
    add("noc.height", {1, 2, 4});
    add("sram.bytes", {16384, 32768, 65536, 262144});
    add("simd.lanes", {8, 16, 32});
    add("noc.flit_bytes", {16, 32});
    add("host.link_bytes_per_s", {1e9, 4e9, 16e9});
    if (random_() % 4 == 0) {
      preset_ = "machine-m";
      add("digital.scratchpad_bytes", {65536, 131072});
      add("dram.bytes_per_s", {6.4e9, 25.6e9});
    } else {
      add("array.count", {1, 1, 2, 4});
      add("adc.count", {16, 32, 64, 128});
      fixed_ = {fmt::format("array.rows={}", 256 << random_() % 3),
                fmt::format("array.columns={}", 256 << random_() % 2)};
    }
    doubled_ = random_() % resources_.size();
  }

  std::vector<std::string> settings(bool doubled) const {
    std::vector<std::string> all = fixed_;
    for (std::size_t number = 0; const auto& [key, amount] : resources_)
      all.push_back(
          fmt::format("{}={}", key, number++ == doubled_ && doubled ? 2 * amount : amount));
    return all;
  }

  config::Chip chip(bool doubled) const {
    return config::with_settings(config::load_chip(preset_), settings(doubled));
  }

  std::string describe() const {
    return fmt::format("twice {} on {} with {}", resources_[doubled_].first, preset_,
                       fmt::join(settings(false), " "));
  }

 private:
  void add(std::string key, std::initializer_list<double> amounts) {
    resources_.emplace_back(std::move(key), amounts.begin()[random_() % amounts.size()]);
  }

  std::mt19937 random_;
  std::string preset_ = "m1076";
  std::vector<std::string> fixed_;
  std::vector<std::pair<std::string, double>> resources_;
  std::size_t doubled_ = 0;
};

/// None if the network does not fit.
std::optional<double> steady_interval(const QuantisedGraph& network, const config::Chip& chip) {
  try {
    const artifact::Program program = compile(network, chip);
    return estimate::Estimator(program).interval(chip);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// Odd seeds take a random network, and even ones a trained model.
void expect_no_doubling_loses(unsigned first_seed, unsigned count) {
  const std::array names{"mnist_cnn", "resnet8", "dscnn", "resnet20", "stories260k"};
  std::map<std::string, graph::Graph> models;
  for (unsigned seed = first_seed; count > 0; ++seed) {
    const Doubling doubling(seed);
    const config::Chip chip = doubling.chip(false);
    const std::string name = seed % 2 == 1 ? "random" : names[seed / 2 % names.size()];
    if (seed % 2 == 0 && !models.contains(name)) models.emplace(name, workload(name));
    const QuantisedGraph network =
        seed % 2 == 1 ? test::Dice(seed, 3).network() : quantise(models.at(name), chip, {});
    const std::optional<double> before = steady_interval(network, chip);
    if (!before) continue;
    --count;
    const std::optional<double> after = steady_interval(network, doubling.chip(true));
    EXPECT_GE(*before / after.value_or(HUGE_VAL), 0.97)
        << fmt::format("seed {}: {}, {}", seed, name, doubling.describe());
  }
}

TEST(MoreHardware, NeverLosesOnAFewChips) {
  SKIP_WITHOUT_SHARED();
  expect_no_doubling_loses(1, 20);
}

/// Takes minutes: run it with --gtest_also_run_disabled_tests.
TEST(MoreHardware, DISABLED_NeverLosesOnSixHundredChips) {
  SKIP_WITHOUT_SHARED();
  expect_no_doubling_loses(1, 600);
}

}  // namespace
}  // namespace acim::compiler
