#include "compiler/map/allocate.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "acim/artifact/phases.hpp"
#include "acim/artifact/product.hpp"
#include "compiler/map/schedule.hpp"
#include "compiler/map/usage.hpp"

namespace acim::compiler {
namespace {

using artifact::Buffer;
using artifact::Program;
using artifact::Task;

/// For each task, the tokens of each of its buffers and then the steps of its outbox.
using Sizes = std::vector<std::vector<Index>>;

bool in_dram(const Program& program, const Buffer& buffer) {
  return program.flows[buffer.tensor].home == artifact::Home::dram;
}

Index image_bytes(const Program& program, const Task& task) {
  return artifact::Product(program, task).image_bytes(task.blocking.value().format);
}

Sizes sizes_for(const Dataflow& dataflow, const Emitted& emitted, std::span<const Choice> choices) {
  Sizes sizes;
  for (const Origin& origin : emitted.origins) {
    const Task& task = emitted.program.tasks[sizes.size()];
    const Choice& choice = choices[origin.stage];
    std::vector<Index>& own = sizes.emplace_back();
    for (const int read : origin.reads)
      own.push_back(tokens_among(dataflow.stages[origin.stage].reads[read],
                                 task.buffers[own.size()].turns, choice.holds[read]));
    own.resize(task.buffers.size() + 1, choice.steps_in_flight);
  }
  return sizes;
}

/// The share of a sample that a load from the host must have under way to fill the link, or else a
/// lone sample would wait a round trip for each step. Zero for any other stage.
double share_in_flight(const Program& program, const Stage& stage) {
  constexpr double kTrips = 2;  // the second is for the way to the readers and their credits
  if (stage.engine != artifact::Engine::dma || !stage.reads.empty()) return 0;
  const auto& host = program.chip.memory.host;
  const double round_trip_s = 2 * host.link_latency_s + host.memory_latency_s;
  const kernel::Declaration& loaded = program.tensors[stage.output];
  return std::min(1.0, kTrips * round_trip_s * host.link_bytes_per_s /
                           real(element_count(loaded.shape) * size_of(loaded.type)));
}

/// The schedule with the waits that the tasks' nodes and routes really allow for.
Sizes generous_sizes(const Mapping& mapping, const Emitted& emitted, double interval) {
  const Dataflow& dataflow = *mapping.dataflow;
  const Program& program = emitted.program;
  const std::vector<Cycle> latencies = perf::step_latencies(program, program.chip);
  std::vector<std::array<Cycle, 2>> longest(mapping.choices.size());  // of shards, and of sums
  for (std::size_t task = 0; task < latencies.size(); ++task) {
    const Origin& origin = emitted.origins[task];
    Cycle& latency =
        longest[origin.stage][program.tasks[task].buffers.size() > origin.reads.size()];
    latency = std::max(latency, latencies[task]);
  }
  std::vector<Choice> choices = mapping.choices;
  for (std::size_t stage = 0; stage < choices.size(); ++stage) {
    const double cycles = interval * mapping.packing.intervals[dataflow.stages[stage].phase];
    const double latency = real(longest[stage][0] + longest[stage][1]) / cycles;
    set_latency(choices[stage], std::max(latency, share_in_flight(program, dataflow.stages[stage])),
                {});
  }
  settle_schedule(dataflow, choices, {});
  return sizes_for(dataflow, emitted, choices);
}

/// Lays out one node's SRAM: what is always live at the bottom, and the rest wherever it first
/// fits.
class NodeMemory {
 public:
  NodeMemory(Program& program, const artifact::LiveRanges& live, int node, int phases)
      : program_(program), live_(live), node_(node), taken_(phases) {}

  void add(int task) { tasks_.push_back(task); }
  const std::vector<artifact::Resident>& residents() const { return residents_; }
  Index excess() const { return end_ - artifact::sram_bytes(program_.chip, node_); }
  const std::string& largest() const {
    return program_.layers[program_.tasks[largest_.second].layer].name;
  }

  /// Lays out the largest sizes between `low` and `high` that fit.
  void fill(const Sizes& low, const Sizes& high) {
    constexpr int kHalvings = 8;
    lay_out(low, high, 1);
    if (excess() <= 0) return;
    double share = 0;
    double step = 0.5;
    for (int halving = 0; halving < kHalvings; ++halving, step /= 2) {
      lay_out(low, high, share + step);
      if (excess() <= 0) share += step;
    }
    lay_out(low, high, share);
  }

 private:
  struct Request {
    Index* address = nullptr;
    Index bytes = 0;
    Range phases;
  };

  void lay_out(const Sizes& low, const Sizes& high, double share) {
    end_ = 0;
    residents_.clear();
    requests_.clear();
    for (const int position : tasks_) {
      Task& task = program_.tasks[position];
      const auto size = [&](std::size_t ring) {
        const Index least = low[position][ring];
        return least +
               static_cast<Index>(share * real(std::max<Index>(0, high[position][ring] - least)));
      };
      for (std::size_t ring = 0; ring < task.buffers.size(); ++ring) {
        Buffer& buffer = task.buffers[ring];
        if (in_dram(program_, buffer)) continue;
        buffer.tokens = size(ring);
        request(position, buffer.address, buffer_bytes(program_, buffer), live_.of(task, buffer));
      }
      if (task.outbox) {
        task.outbox->steps = size(task.buffers.size());
        request(position, task.outbox->address, outbox_bytes(program_, task), live_.of(task));
      }
      add_constants(position);
    }
    const Index floor = end_;
    for (std::vector<Range>& ranges : taken_) ranges.clear();
    std::ranges::stable_sort(requests_, std::greater<>(), [](const Request& wanted) {
      return std::pair(wanted.phases.size() > 1, wanted.bytes);
    });
    for (const Request& wanted : requests_) fit(wanted, floor);
  }

  void add_constants(int position) {
    Task& task = program_.tasks[position];
    for (const int tensor : constants_read(program_, task)) {
      if (std::ranges::count(residents_, tensor, &artifact::Resident::tensor) > 0) continue;
      residents_.push_back({node_, tensor, 0});
      request(position, residents_.back().address,
              std::ssize(program_.tensors[tensor].constant->bytes()), {});
    }
    if (task.blocking && task.blocking->sram_address)
      request(position, *task.blocking->sram_address, image_bytes(program_, task), {});
  }

  void request(int task, Index& address, Index bytes, std::optional<Range> phases) {
    largest_ = std::max(largest_, {bytes, task});
    bytes = round_up(bytes, program_.chip.sram.word_bytes);
    if (phases && bytes > 0) {
      requests_.push_back({&address, bytes, *phases});
    } else {
      address = bytes > 0 ? std::exchange(end_, end_ + bytes) : 0;
    }
  }

  void fit(const Request& wanted, Index floor) {
    const auto phases = std::span(taken_).subspan(wanted.phases.first, wanted.phases.size());
    std::vector<Range> busy;
    for (const std::vector<Range>& ranges : phases)
      busy.insert(busy.end(), ranges.begin(), ranges.end());
    std::ranges::sort(busy, {}, &Range::first);
    Range place{floor, floor + wanted.bytes};
    for (const Range other : busy) {
      if (!overlap(place, other).empty()) place = {other.end, other.end + wanted.bytes};
    }
    for (std::vector<Range>& ranges : phases) ranges.push_back(place);
    *wanted.address = place.first;
    end_ = std::max(end_, place.end);
  }

  Program& program_;
  const artifact::LiveRanges& live_;
  int node_;
  std::vector<int> tasks_;
  std::vector<artifact::Resident> residents_;
  std::vector<Request> requests_;
  std::vector<std::vector<Range>> taken_;  ///< in each phase
  std::pair<Index, int> largest_;          ///< a request's bytes, and its task
  Index end_ = 0;
};

/// A tensor has one ring, as large as any of its readers needs, and replicas share their constants.
std::optional<Shortfall> allocate_dram(Program& program, const Sizes& sizes) {
  const config::DramConfig& dram = program.chip.memory.dram;
  Index end = 0;
  std::pair<Index, int> largest;
  const auto take = [&](Index bytes, int layer) {
    largest = std::max(largest, {bytes, layer});
    return std::exchange(end, round_up(end + bytes, dram.row_bytes));
  };
  std::map<int, std::vector<Buffer*>> rings;
  std::map<int, int> reading_layers;
  std::map<std::pair<int, Index>, Index> images;  // by layer and slice
  for (std::size_t position = 0; Task & task : program.tasks) {
    for (std::size_t ring = 0; ring < task.buffers.size(); ++ring) {
      Buffer& buffer = task.buffers[ring];
      if (!in_dram(program, buffer)) continue;
      buffer.tokens = sizes[position][ring];
      rings[buffer.tensor].push_back(&buffer);
      reading_layers[buffer.tensor] = task.layer;
    }
    ++position;
    if (!task.blocking || !task.blocking->dram_address) continue;
    const auto [image, added] = images.try_emplace({task.layer, task.output_offset});
    if (added) image->second = take(image_bytes(program, task), task.layer);
    task.blocking->dram_address = image->second;
  }
  for (const auto& [tensor, readers] : rings) {
    Buffer ring = **std::ranges::max_element(readers, {}, &Buffer::tokens);
    ring.address = take(buffer_bytes(program, ring), reading_layers[tensor]);
    for (Buffer* buffer : readers) *buffer = ring;
  }
  const Index used = artifact::dram_bytes_used(program);
  if (used <= dram.bytes) return std::nullopt;
  return Shortfall{Shortfall::Kind::dram, program.layers[largest.second].name, 0,
                   used - dram.bytes};
}

}  // namespace

std::optional<Shortfall> allocate(const Mapping& mapping, Emitted& emitted, double interval) {
  Program& program = emitted.program;
  const Sizes packed = sizes_for(*mapping.dataflow, emitted, mapping.choices);
  Sizes generous = generous_sizes(mapping, emitted, interval);
  for (std::size_t task = 0; task < packed.size(); ++task)
    std::ranges::transform(generous[task], packed[task], generous[task].begin(),
                           [](Index a, Index b) { return std::max(a, b); });

  const artifact::LiveRanges live(program);
  std::map<int, NodeMemory> nodes;
  for (int task = 0; task < std::ssize(program.tasks); ++task) {
    const int node = program.tasks[task].node;
    nodes.try_emplace(node, program, live, node, mapping.dataflow->phases())
        .first->second.add(task);
  }
  for (auto& [position, node] : nodes) {
    node.fill(packed, generous);
    if (node.excess() > 0)
      return Shortfall{Shortfall::Kind::total_sram, node.largest(), position, node.excess()};
    std::ranges::copy(node.residents(), std::back_inserter(program.residents));
  }
  return allocate_dram(program, generous) ? allocate_dram(program, packed) : std::nullopt;
}

}  // namespace acim::compiler
