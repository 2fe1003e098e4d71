#include "acim/cli/commands.hpp"

#include <new>

#include "acim/base/error.hpp"
#include "acim/base/job_files.hpp"
#include "acim/base/log.hpp"
#include "acim/cli/options.hpp"

namespace acim::cli {

Action run(Options& options);
Action compile(Options& options);
Action generate(Options& options);
Action diff(Options& options);
Action html_report(Options& options);
Action sweep(Options& options);
Action chips(Options& options);
Action schema(Options& options);
Action probe_core(Options& options);
Action probe_mvm(Options& options);
Action probe_wires(Options& options);
Action probe_spice(Options& options);
Action probe_noc(Options& options);
Action probe_dma(Options& options);
Action probe_gemm(Options& options);
Action probe_peak(Options& options);

namespace {

enum ExitCode { kBadInput = 2, kChipFailed = 3, kOurFault = 70 };

const std::initializer_list<Command> kCommands{
    {"run", "Simulate a model or an artifact on a chip", run},
    {"compile", "Map a model onto a chip, and write the artifact", compile},
    {"generate", "Run a language model token by token, with a cache of keys and values", generate},
    {"diff", "Compare two results, and exit with 1 if they differ", diff},
    {"report", "Draw a run or a sweep as one HTML file", html_report},
    {"sweep", "Run many variants of a chip, into a table with its Pareto front", sweep},
    {"chips", "List the preset chips, or show every parameter of one", chips},
    {"schema", "Print the JSON Schema of chip files, sweep files or artifacts", schema},
    {"probe", "Experiments on a single block, each printing one JSON object", nullptr},
    {"probe core", "Run a bare-metal ELF file until it writes `tohost`", probe_core},
    {"probe mvm", "Measure the error of random products on one analog array", probe_mvm},
    {"probe wires", "Solve a crossbar with resistive wires", probe_wires},
    {"probe spice", "Export a compiled model's array as a netlist, with its faults", probe_spice},
    {"probe noc", "Drive the network with synthetic traffic", probe_noc},
    {"probe dma", "Move a tile of a surface with the tensor DMA", probe_dma},
    {"probe gemm", "Run one matrix product on a digital tile, beside its roofline", probe_gemm},
    {"probe peak", "Measure peak TOPS, TOPS/W and area, with every array firing", probe_peak},
};

int fail_with(ExitCode code, std::string_view message) {
  log_error(message);
  return code;
}

}  // namespace

int run_command_line(int argc, const char* const* argv) {
  const JobFiles files;
  try {
    return dispatch(kCommands, argc, argv);
  } catch (const InputError& error) {
    return fail_with(kBadInput, error.what());
  } catch (const ChipFailure& error) {
    return fail_with(kChipFailed, error.what());
  } catch (const std::bad_alloc&) {
    return fail_with(kBadInput, "out of memory; use a smaller model or chip, or fewer threads");
  } catch (const std::exception& error) {
    return fail_with(kOurFault, fmt::format("a bug in acimsim: {}", error.what()));
  }
}

}  // namespace acim::cli
