#include "compiler/map/relays.hpp"

#include <algorithm>
#include <map>

#include "compiler/map/schedule.hpp"
#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;

/// Readers whose waits differ by less than this share can take a stream from one relay.
constexpr double kAlikeWaits = 0.1;

/// The stages that carry a stream to a late reader; the last one writes what that reader reads.
std::vector<Stage> make_detour(Dataflow& dataflow, const Read& read, const Stage& reader,
                               bool in_dram) {
  artifact::Program& program = dataflow.program;
  const std::string name = fmt::format("{}/spill{}", reader.name, program.layers.size());
  const int late = dataflow.add_twin(read.tensor, "/" + name);
  std::vector<Stage> legs;
  if (in_dram) {
    const int layer = add_layer(program, name, "spill to dram");
    const int parked = dataflow.add_twin(late, "/dram");
    program.flows[parked].home = artifact::Home::dram;
    const int node = program.chip.noc.dram_terminal();
    legs.push_back(make_transfer(program, layer, node, read.tensor, parked));
    legs.back().phase = dataflow.stages[read.writer].phase;
    legs.push_back(make_transfer(program, layer, node, parked, late));
  } else {
    const Shape loops{read.tokens, read.token_elements};
    legs.push_back({name, add_layer(program, name, "relay"), Engine::simd,
                    plain_copy(read.tensor, loops), 1, late});
  }
  legs.back().phase = reader.phase;
  legs.back().is_relay = true;
  return legs;
}

}  // namespace

void add_relays(Dataflow& dataflow, Index bytes, bool in_dram) {
  const IdleSchedule idle(dataflow);
  const auto waiting = [&](int stage, std::size_t read) {
    const Read& stream = dataflow.stages[stage].reads[read];
    const Index needed = stream.lags->in_rounds_of(1).least;
    // What a reader needs all at once gains nothing by waiting elsewhere.
    if (stream.in_dram || stream.history > 0 || 2 * needed > stream.tokens) return Index{0};
    return (idle[stage].holds[read] - 2 * needed) * stream.token_bytes();
  };
  std::map<std::pair<int, int>, int> late_readers;  // by tensor and phase
  for (int position = 0; position < std::ssize(dataflow.stages); ++position) {
    const Stage& stage = dataflow.stages[position];
    for (std::size_t read = 0; read < stage.reads.size(); ++read)
      late_readers[{stage.reads[read].tensor, stage.phase}] +=
          waiting(position, read) > bytes ? 1 : 0;
  }

  struct Relay {
    int output = 0;
    double start = 0;  ///< of its first reader
  };
  std::map<std::pair<int, int>, Relay> relays;  // by tensor and phase
  std::vector<Stage> stages;
  for (int position = 0; position < std::ssize(dataflow.stages); ++position) {
    Stage stage = dataflow.stages[position];
    for (std::size_t number = 0; number < stage.reads.size(); ++number) {
      const Read& read = stage.reads[number];
      const std::pair key(read.tensor, stage.phase);
      // Work on the lanes spreads over the tiles at no cost, so alone it needs no relay.
      const bool spreads = stage.engine == Engine::simd && !in_dram && late_readers[key] == 1;
      if (waiting(position, number) <= bytes || spreads || stage.engine == Engine::dma) continue;
      const auto known = relays.find(key);
      if (known == relays.end() ||
          std::abs(idle[position].start - known->second.start) > kAlikeWaits) {
        for (Stage& leg : make_detour(dataflow, read, stage, in_dram))
          stages.push_back(std::move(leg));
        relays[key] = {stages.back().output, idle[position].start};
      }
      redirect(stage.operation, read.tensor, relays[key].output);
    }
    stages.push_back(std::move(stage));
  }
  std::ranges::stable_sort(stages, {}, &Stage::phase);
  dataflow.stages = std::move(stages);
  find_reads(dataflow);
}

}  // namespace acim::compiler
