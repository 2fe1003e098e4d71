#pragma once

#include <map>
#include <string>

#include "acim/soc/simulate.hpp"
#include "support/kernel_test.hpp"
#include "support/pipeline.hpp"

namespace acim::test {

struct ChipRun {
  result::Measurement measurement;
  std::vector<std::vector<Tensor>> outputs;
  std::map<std::string, Index> counters;

  ChipRun(result::Measurement measured, std::vector<std::vector<Tensor>> stored)
      : measurement(std::move(measured)), outputs(std::move(stored)) {
    for (const result::Reading& reading : measurement.counters)
      counters[reading.path()] = reading.value;
  }
};

struct RunOptions {
  Index samples = 1;
  bool values = true;
  bool ideal = false;
  std::vector<std::string> settings{};
  std::optional<std::uint64_t> build_order{};
};

/// Runs a program on the SystemC chip, in a kernel of its own.
inline ChipRun simulate(const artifact::Program& program, const RunOptions& options = {}) {
  fresh_kernel();
  const config::Chip chip = config::with_settings(program.chip, options.settings);
  RecordedJob recorded(program, chip, options.samples, {1, options.ideal});
  if (!options.values) recorded.job.load = nullptr;
  result::Measurement measurement = soc::simulate_in_order(recorded.job, options.build_order);
  return {std::move(measurement), std::move(recorded.outputs)};
}

}  // namespace acim::test
