#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <jemalloc/jemalloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sstream>

#include "acim/base/npy.hpp"
#include "bench/cpu_time.hpp"
#include "bench/survey_models.hpp"
#include "support/files.hpp"

/// Whole commands, each in a process of its own, by their CPU time and their peak of memory.
namespace acim::survey {
namespace {

constexpr Index kCalibrationSamples = 4;
const std::string kPurgeAllArenas = fmt::format("arena.{}.purge", MALLCTL_ARENAS_ALL);

/// Holds model.onnx, c.npy, and x.npy with `samples` of them.
class Bench {
 public:
  Bench(const Model& model, Index samples) {
    OnnxBuilder builder;
    builder.output(model.build(builder, builder.input(model.input)));
    builder.save(folder_ / "model.onnx");
    for (const auto& [name, count] :
         {std::pair{"c.npy", kCalibrationSamples}, {"x.npy", samples}}) {
      NpyWriter file(folder_ / name, DType::f32, {model.input.begin() + 1, model.input.end()});
      for (Index sample = 0; sample < count; ++sample)
        file.append(test::random_tensor(model.input, sample));
      file.commit();
    }
  }

  /// What the command used, unless it failed.
  std::optional<rusage> run(const std::string& command) const {
    std::vector<std::string> words{ACIM_PROGRAM};
    std::istringstream text(command);
    for (std::string word; text >> word;) words.push_back(word);
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

    // After a spawn, in place of a fork, the child's peak of memory would start at this process's.
    const std::string folder = folder_ / "";
    const pid_t child = fork();
    if (child == 0) {
      const int nowhere = open("/dev/null", O_WRONLY);
      for (const int output : {STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere, output);
      if (chdir(folder.c_str()) == 0) execv(arguments[0], arguments.data());
      _exit(1);
    }
    int status = 0;
    rusage usage{};
    if (child < 0 || wait4(child, &status, 0, &usage) != child || status != 0) return std::nullopt;
    return usage;
  }

 private:
  test::ScratchFolder folder_;
};

/// Only the last of the commands is timed.
void time_command(benchmark::State& state, const std::string& model, Index samples,
                  const std::vector<std::string>& commands) {
  const Bench bench(models().at(model), samples);
  mallctl(kPurgeAllArenas.c_str(), nullptr, nullptr, nullptr, 0);
  while (state.KeepRunning()) {
    rusage usage{};
    for (const std::string& command : commands) {
      const std::optional<rusage> used = bench.run(command);
      if (!used) return state.SkipWithError(("failed: acimsim " + command).c_str());
      usage = *used;
    }
    state.SetIterationTime(test::cpu_seconds(usage));
    state.counters["peak_mb"] = static_cast<double>(usage.ru_maxrss) / 1024;
    state.counters["samples"] = static_cast<double>(samples);
  }
}

void add_commands(const std::string& name, const std::string& model, Index samples,
                  const std::vector<std::string>& commands) {
  benchmark::RegisterBenchmark(("survey/" + model + "/" + name).c_str(), time_command, model,
                               samples, commands)
      ->Iterations(1)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

std::string compile_with(const std::string& chip) {
  return "compile model.onnx --calib c.npy --threads 1 -o a.json " + chip;
}

std::string run_on(const std::string& engine, Index samples) {
  const bool has_values = engine != "timing" && engine != "estimate";
  return "run a.json --threads 1 --engine " + engine + " --samples " + std::to_string(samples) +
         (has_values ? " --inputs x.npy" : "");
}

void add_engines(const std::string& model, const std::string& label, const std::string& chip) {
  add_commands(label + "/compile", model, 1, {compile_with(chip)});
  const std::map<std::string, Index> engines{
      {"cycle", 8}, {"timing", 8}, {"functional", 32}, {"estimate", 8}};
  for (const auto& [engine, samples] : engines) {
    add_commands(fmt::format("{}/{}", label, engine), model, samples,
                 {compile_with(chip), run_on(engine, samples)});
  }
}

void add_chips() {
  for (const char* model : {"plain8", "plain80", "depthwise", "pointwise", "dense", "encoder"})
    add_engines(model, "m1076", "");
  add_engines("encoder", "hybrid", "--chip hybrid");
  for (const char* model : {"depthwise", "dense", "encoder"})
    add_engines(model, "machine-m", "--chip machine-m");
  add_engines("plain8", "mesh_10x10", "--set noc.width=10 --set noc.height=10");
  add_engines("plain8", "mesh_32x32", "--set noc.width=32 --set noc.height=32");
  add_engines("pointwise", "arrays_32",
              "--set array.rows=32 --set array.columns=32 --set array.count=16 --set adc.count=8");
  add_engines("dense", "arrays_4096", "--set array.rows=4096 --set array.columns=4096");
}

/// One inference on thousands of arrays: the case that PIMCOMP and pimsim-nn are measured on.
void add_resnet18() {
  const std::string compiled = compile_with(
      "--set noc.width=12 --set noc.height=12 --set array.count=64 --set array.rows=128 "
      "--set array.columns=128");
  add_commands("compile", "resnet18", 1, {compiled});
  for (const char* engine : {"timing", "cycle"})
    add_commands(engine, "resnet18", 1, {compiled, run_on(engine, 1)});
}

void add_effects() {
  const std::map<std::string, std::string> effects{
      {"default", ""},
      {"read_noise_per_cell", "--set device.read_noise_mode=per_cell"},
      {"drift",
       "--set device.model=pcm_nandakumar2019 --set device.age_s=1e6 "
       "--set compensation.drift=column"},
      {"nonlinear",
       "--set device.model=rram_milo2021 --set device.nonlinear=true "
       "--set device.g_min_us=65 --set device.g_max_us=110"},
      {"faults", "--set faults.stuck_off=0.01 --set faults.dead_columns=0.01"},
      {"adc_errors", "--set adc.inl_lsb=1 --set adc.noise_lsb=0.5 --set adc.offset_lsb=1"},
      {"adc_retries", "--set adc.retries=2"},
      {"driver_errors", "--set input.gain_sigma=0.02 --set input.noise_lsb=0.1"},
      {"sliced_weights", "--set weights.cell_bits=2"},
      {"driven_rows", "--set wires.row_ohm=0.5 --set wires.column_ohm=0.5"},
      {"gated_source_lines",
       "--set wires.circuit=gated_source_lines --set wires.column_ohm=0.5 --set input.sign=offset"},
      {"gated_rows",
       "--set wires.circuit=gated_rows --set wires.row_ohm=0.5 --set wires.column_ohm=0.5"}};
  // One copy of each layer, so that programming the arrays is not all that is measured.
  const std::string plain = "--set mapper.replicate=false --set mapper.pack_pixels=false ";
  for (const auto& [name, settings] : effects) {
    add_commands("effect/" + name, "plain8", 4,
                 {compile_with(plain + settings), run_on("functional", 4)});
  }
}

void add_other_commands() {
  const std::string compiled = compile_with("");
  for (const Index samples : {80, 800}) {
    for (const char* engine : {"functional", "timing", "estimate"}) {
      add_commands(fmt::format("samples_{}/{}", samples, engine), "plain8", samples,
                   {compiled, run_on(engine, samples)});
    }
  }
  const std::string timed = run_on("timing", 8);
  add_commands("trace", "plain8", 8, {compiled, timed + " --trace trace.json"});
  add_commands("vcd", "plain8", 8, {compiled, timed + " --vcd trace.vcd"});
  add_commands("server", "plain8", 100,
               {compiled, run_on("timing", 100) + " --scenario server --qps 5e4"});
  add_commands("budget", "plain8", 32, {compiled, run_on("functional", 32) + " --budget"});
  add_commands("report", "plain80", 8, {compiled, timed + " --out o", "report o"});
  add_commands("diff", "plain80", 8,
               {compiled, timed + " --out o", "diff o/result.json o/result.json"});
  add_commands("probe_gemm", "plain8", 1, {"probe gemm --chip machine-m -m 512 -n 512 -k 512"});
}

[[maybe_unused]] const bool kSurveyRegistered = [] {
  add_chips();
  add_resnet18();
  add_effects();
  add_other_commands();
  return true;
}();

}  // namespace
}  // namespace acim::survey
