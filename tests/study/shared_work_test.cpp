#include "study/shared_work.hpp"

#include "acim/base/log.hpp"
#include "acim/base/text.hpp"
#include "acim/config/io.hpp"
#include "acim/result/file.hpp"
#include "study/run.hpp"
#include "support/files.hpp"

#include <gtest/gtest.h>

namespace acim::study {
namespace {

/// Values far from the parameter's own, not all of which need be allowed.
std::vector<std::string> other_values(const config::Parameter& parameter) {
  const std::string now = config::spell(parameter.value);
  if (const std::optional<double> number = as_number(now); number && *number != 0)
    return {config::spell(*number * 100), config::spell(*number * 2), config::spell(*number / 2)};
  if (now == "0" || now == "none") return {"20", "0.2"};
  std::vector<std::string> choices = split(parameter.allowed, ',');
  std::erase(choices, now);
  return choices;
}

std::optional<std::string> outcome_of(const std::function<result::Result()>& work) {
  try {
    return result::format_result(work());
  } catch (const InputError&) {
    return std::nullopt;
  }
}

TEST(SharedWork, NoParameterAffectsMoreThanItDeclares) {
  set_quiet(true);
  RunRequest base;
  base.model = test::source_file("tests/released/v1/model.onnx");
  base.inputs = {test::source_file("tests/released/v1/x.npy")};
  base.chip = "tiny";
  base.engine = Engine::functional;
  base.threads = 1;
  SharedWork after_base;
  run_sharing(after_base, base, {});
  Index compared = 0;
  for (const config::Parameter& parameter : config::parameters(config::load_chip(base.chip))) {
    if (!parameter.field.affects) continue;
    for (const std::string& value : other_values(parameter)) {
      RunRequest request = base;
      request.settings = {{parameter.key, value}};
      SharedWork shared = after_base;
      const std::optional<std::string> alone = outcome_of([&] { return run(request); });
      EXPECT_TRUE(alone == outcome_of([&] { return run_sharing(shared, request, {}); }))
          << parameter.key << "=" << value;
      if (!alone) continue;
      ++compared;
      break;
    }
  }
  EXPECT_GT(compared, 40);
}

TEST(SharedWork, PricesReachTheMapperThroughItsObjectiveOrAPowerCap) {
  const auto shares_mapping = [](const std::string& given, const std::string& changed) {
    return mapping_inputs(config::with_settings({}, {given})) ==
           mapping_inputs(config::with_settings({}, {given, changed}));
  };
  EXPECT_TRUE(shares_mapping("mapper.objective=throughput", "energy.driver_pj=7"));
  EXPECT_FALSE(shares_mapping("mapper.objective=energy", "energy.driver_pj=7"));
  EXPECT_FALSE(shares_mapping("power.analog_cap_w=1", "energy.driver_pj=7"));
  for (const char* changed :
       {"simd.lanes=3", "clock_hz=1e8", "weights.empty_cells=programmed", "faults.stuck_on=0.1",
        "device.programming_error=false", "wires.row_ohm=1"}) {
    EXPECT_FALSE(shares_mapping("mapper.objective=throughput", changed)) << changed;
  }
  for (const char* changed : {"input.bits=4", "weights.bits=4", "layers.a.weights.bits=4"})
    EXPECT_NE(network_inputs({}), network_inputs(config::with_settings({}, {changed}))) << changed;
}

}  // namespace
}  // namespace acim::study
