#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include <string>

#include "bench/cpu_time.hpp"
#include "support/files.hpp"
#include "support/process.hpp"

namespace acim::sweep_bench {
namespace {

double children_cpu_s() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return test::cpu_seconds(usage);
}

/// The whole command, in a process of its own: a sweep cannot fork from one that has simulated.
void whole_sweep(benchmark::State& state, const std::string& options, int points) {
  const std::filesystem::path model = test::shared_file("workloads/resnet20/model.onnx");
  if (!exists(model)) return state.SkipWithError("needs the workloads in ../shared");
  const test::ScratchFolder folder;
  const double before_s = children_cpu_s();
  while (state.KeepRunning()) {
    const std::string said =
        test::output_of("'" ACIM_PROGRAM "' sweep '" + model.string() + "' --quiet --out '" +
                        (folder / "out").string() + "' " + options)
            .value_or("");
    if (said.find(" ok\n") == std::string::npos) return state.SkipWithError("the sweep failed");
  }
  state.counters["cpu_ms_per_point"] = 1e3 * (children_cpu_s() - before_s) / points;
}

void add_sweep(const std::string& name, const std::string& options, int points) {
  benchmark::RegisterBenchmark(name.c_str(), whole_sweep, options, points)
      ->Iterations(1)
      ->UseRealTime()
      ->Unit(benchmark::kSecond);
}

[[maybe_unused]] const bool kSweepsRegistered = [] {
  add_sweep("sweep/estimate_200_mappings",
            "--engine estimate --jobs 2 --vary noc.flit_bytes=8,16,32,64 "
            "--vary sram.banks=1,2,4,8,16 --vary adc.step_cycles=15..24",
            200);
  add_sweep("sweep/estimate_1000_prices",
            "--engine estimate --jobs 2 --vary energy.driver_pj=1,2,3,4,5,6,7,8,9,10 "
            "--vary energy.sram_byte_pj=1,2,3,4,5,6,7,8,9,10 "
            "--vary area.adc_um2=10,20,30,40,50,60,70,80,90,100",
            1'000);
  const std::string timed =
      "--vary noc.flit_bytes=16,32,64,128 --vary sram.banks=2,4,8,16,32 "
      "--vary simd.lanes=16,32,64,128,256 --vary noc.vcs=4,8 --jobs ";
  add_sweep("sweep/timing_200/two_workers", timed + "2", 200);
  add_sweep("sweep/timing_200/one_worker", timed + "1", 200);
  return true;
}();

}  // namespace
}  // namespace acim::sweep_bench
