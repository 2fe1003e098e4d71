#include "study/generate/programs.hpp"

#include <algorithm>
#include <cmath>

#include "acim/compiler/compile.hpp"
#include "acim/estimate/engine.hpp"
#include "study/workload.hpp"

namespace acim::study::generation {
namespace {

using artifact::Program;
using artifact::Task;

constexpr Index kChunkFactor = 4;
/// Longer ones gain little, and take minutes to map for a deep model.
constexpr Index kLongestChunk = 256;
constexpr double kEvenGrowth = 0.05;

bool has_weights(const Program& program, const Task& task) {
  return task.operation.kernel == kernel::Kernel::matmul &&
         (!task.regions.empty() || program.tensors[task.operation.inputs[1].tensor].constant);
}

/// Nothing unless the task has weights on a digital tile.
std::optional<bool> streams_weights(const Program& program, const Task& task) {
  if (!task.blocking || !has_weights(program, task)) return {};
  return task.blocking->dram_address.has_value();
}

Program compile_checked(const compiler::QuantisedGraph& step, const config::Chip& chip) {
  Program program = compiler::compile(step, chip);
  check_chip_for(program, chip);
  return program;
}

/// Each token waits for the one before it, so the most tokens a second come from the least latency.
Program compile_decode(const compiler::QuantisedGraph& step, config::Chip chip) {
  using Objective = config::MapperConfig::Objective;
  const Objective asked = chip.mapper.objective;
  if (asked == Objective::throughput) chip.mapper.objective = Objective::latency;
  Program program = compile_checked(step, chip);
  program.chip.mapper.objective = asked;
  return program;
}

config::Chip with_same_cache(const Program& program) {
  config::Chip chip = program.chip;
  const std::optional<std::string> home = cache_home(program);
  if (home == "sram") chip.digital.kv_cache = config::Store::sram;
  if (home == "dram") chip.digital.kv_cache = config::Store::dram;
  return chip;
}

/// Of a program that streams all its weights.
config::Chip with_same_homes(const Program& program) {
  config::Chip chip = with_same_cache(program);
  chip.mapper.weights_on = config::Unit::digital;
  chip.digital.product.weights = config::Store::dram;
  const bool spills = std::ranges::any_of(program.tasks, [&](const Task& task) {
    return task.blocking && program.flows[task.output].home == artifact::Home::dram &&
           program.tensors[task.output].history == 0;
  });
  chip.digital.product.activations = spills ? config::Store::dram : config::Store::sram;
  return chip;
}

/// Only to compare programs, so it leaves out what the estimate does not model.
double estimated_cycles(const Program& program, Index samples) {
  const config::Chip chip = estimate::as_modelled(program.chip);
  return static_cast<double>(estimate::Estimator(program).run(chip, samples).finished.back());
}

double estimated_prefill_cycles(const Programs& programs) {
  return estimated_cycles(programs.prefill ? *programs.prefill : programs.decode,
                          programs.prefill_steps);
}

compiler::StepSize prefill_size(Index chunk, Index steps, Index batch) {
  return {chunk, batch, steps * chunk, false};
}

/// The last chunk is filled up, so the chunks are made as small as
/// their number allows.
struct PrefillCompiler {
  const compiler::Decoder& decoder;
  Index batch;
  Index prompt;

  Programs with_chunk(const Program& decode, Index chunk) const {
    const Index steps = ceil_div(prompt, chunk);
    const Index positions = ceil_div(prompt, steps);
    if (positions == 1) return {decode, std::nullopt, 1, steps};
    compiler::QuantisedGraph step = decoder.step(prefill_size(positions, steps, batch));
    compiler::keep_weights_of(decode, step);
    Program prefill = within(fmt::format("the prefill of {} positions at once", positions),
                             [&] { return compile_checked(step, with_same_cache(decode)); });
    prefill.chip = decode.chip;
    return {decode, std::move(prefill), positions, steps};
  }

  /// A long chunk shares the fetching of weights and the logits among more positions, and a short
  /// one fills the pipeline sooner. The search starts at the likelier end, and stops past the best.
  Programs fastest(const Program& decode) const {
    std::vector<Index> chunks;
    for (Index chunk = kChunkFactor; chunk < std::min(prompt, kLongestChunk) * kChunkFactor;
         chunk *= kChunkFactor)
      chunks.push_back(chunk);
    const auto streams = [&](const Task& task) { return streams_weights(decode, task) == true; };
    if (std::ranges::any_of(decode.tasks, streams)) std::ranges::reverse(chunks);
    Programs best = with_chunk(decode, 1);
    double least = estimated_prefill_cycles(best);
    for (const Index chunk : chunks) {
      try {
        Programs trial = with_chunk(decode, chunk);
        const double cycles = estimated_prefill_cycles(trial);
        if (cycles < least) {
          best = std::move(trial);
          least = cycles;
        } else if (best.prefill) {
          break;
        }
      } catch (const InputError&) {
        if (best.prefill) break;  // the chip has no room for it
      }
    }
    return best;
  }
};

}  // namespace

Programs compile_programs(const compiler::Decoder& decoder, const config::Chip& chip,
                          const compiler::StepSize& size, Index prompt,
                          std::optional<Index> chunk) {
  const Program decode = compile_decode(decoder.step(size), chip);
  const PrefillCompiler prefill{decoder, size.batch, prompt};
  if (chunk || timing_needs_values(decode)) return prefill.with_chunk(decode, chunk.value_or(1));
  return prefill.fastest(decode);
}

Programs compile_like(const Programs& whole, const graph::Graph& model,
                      const compiler::StepSize& size) {
  const compiler::Decoder decoder(compiler::quantise(model, with_same_homes(whole.decode), {}));
  const auto like = [&](const Program& program, const compiler::StepSize& step_size) {
    compiler::QuantisedGraph step = decoder.step(step_size);
    compiler::keep_tilings_of(program, step);
    const config::Chip chip = with_same_homes(program);
    return &program == &whole.decode ? compile_decode(step, chip) : compile_checked(step, chip);
  };
  Programs programs{like(whole.decode, size), std::nullopt, whole.chunk, whole.prefill_steps};
  if (whole.prefill)
    programs.prefill =
        like(*whole.prefill, prefill_size(whole.chunk, whole.prefill_steps, size.batch));
  return programs;
}

bool grows_evenly(const Programs& shallower, const Programs& deeper, const Programs& whole,
                  Index more) {
  const auto agrees = [&](auto&& cycles) {
    const double few = cycles(deeper);
    const double extended = few + static_cast<double>(more) * (few - cycles(shallower));
    return std::abs(extended / cycles(whole) - 1) <= kEvenGrowth;
  };
  return agrees([](const Programs& programs) { return estimated_cycles(programs.decode, 1); }) &&
         agrees(estimated_prefill_cycles);
}

std::optional<std::string> cache_home(const Program& program) {
  bool in_sram = false;
  bool in_dram = false;
  for (std::size_t tensor = 0; tensor < program.tensors.size(); ++tensor) {
    if (program.tensors[tensor].history == 0) continue;
    (program.flows[tensor].home == artifact::Home::dram ? in_dram : in_sram) = true;
  }
  if (!in_sram && !in_dram) return std::nullopt;
  return in_sram && in_dram ? "sram and dram" : in_sram ? "sram" : "dram";
}

bool streams_all_weights(const Program& program) {
  return std::ranges::all_of(program.tasks, [&](const Task& task) {
    return !has_weights(program, task) || streams_weights(program, task) == true;
  });
}

}  // namespace acim::study::generation
