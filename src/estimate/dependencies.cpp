#include "estimate/dependencies.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <span>
#include <tuple>

#include "acim/artifact/cost.hpp"
#include "acim/config/routes.hpp"

namespace acim::estimate {
namespace {

using artifact::BufferRef;
using artifact::Wait;

/// The links between the SRAM, the DMA and the network interface, at both ends of a route.
constexpr Cycle kDataHandovers = 5;
constexpr Cycle kCreditHandovers = 4;

/// Where a writer's steps fall among the tokens of a window.
struct Footprint {
  std::vector<Index> first;  ///< for a step that misses the window, the next one's
  std::vector<Index> end;    ///< for such a step, zero
};

/// For each of `marks` less `slack`, how many of another task's steps must be over for that many
/// tokens to be done with. Its step i is among them if `keys[i]` is below the mark, and marks below
/// one reach into earlier samples. A mark of zero, like one that asks nothing new, waits for
/// nothing.
std::vector<Index> steps_before(std::span<const Index> marks, Index slack,
                                std::span<const Index> keys, Index tokens) {
  std::vector<Index> counts(marks.size(), Dependency::kNoWait);
  Index sample = -ceil_div(slack, tokens);
  Index passed = 0;
  Index last = Dependency::kNoWait;
  for (std::size_t step = 0; step < marks.size(); ++step) {
    if (marks[step] == 0) continue;
    const Index mark = marks[step] - slack;
    for (; mark > (sample + 1) * tokens; ++sample) passed = 0;
    while (passed < std::ssize(keys) && sample * tokens + keys[passed] < mark) ++passed;
    const Index count = sample * std::ssize(keys) + passed;
    if (count > last) counts[step] = last = count;
  }
  return counts;
}

class DependencyFinder {
 public:
  explicit DependencyFinder(const Work& work)
      : work_(work), program_(work.program), chip_(work.chip), found_(work.tasks.size()) {}

  std::vector<std::vector<Dependency>> find() && {
    std::map<std::pair<int, int>, std::vector<int>> writers;
    for (int task = 0; task < std::ssize(found_); ++task) {
      for (const BufferRef buffer : work_.wiring.fed_by(task))
        writers[{buffer.task, buffer.buffer}].push_back(task);
    }
    for (const auto& [buffer, feeding] : writers)
      add_buffer({buffer.first, buffer.second}, feeding);
    for (int task = 0; task < std::ssize(found_); ++task) {
      add_own_steps(task);
      add_commands(task);
    }
    return std::move(found_);
  }

 private:
  const artifact::Buffer& ring_of(BufferRef buffer) const {
    return program_.tasks[buffer.task].buffers[buffer.buffer];
  }
  int node_of(int task) const { return program_.tasks[task].node; }
  Index steps_of(int task) const { return work_.tasks[task].cost.steps; }

  const Footprint& footprint(int writer, Range window) {
    const auto [entry, added] = footprints_.try_emplace({writer, window.first, window.end});
    Footprint& print = entry->second;
    if (!added) return print;
    const artifact::Task& task = program_.tasks[writer];
    const Index token = program_.flows[task.output].token_elements;
    print.first.resize(steps_of(writer));
    print.end.resize(steps_of(writer));
    Index next = artifact::tokens_per_sample(program_, task.output);
    for (Index step = steps_of(writer) - 1; step >= 0; --step) {
      const Range elements = artifact::written(task, step);
      const Range kept{kept_before(elements.first, token, window),
                       kept_before(elements.end, token, window)};
      if (!kept.empty()) {
        next = kept.first / window.size();
        print.end[step] = ceil_div(kept.end, window.size());
      }
      print.first[step] = next;
    }
    return print;
  }

  /// A packet of one flit, in an empty network.
  Cycle flight(int from, int to) const {
    const config::NocConfig& noc = chip_.noc;
    return noc.zero_load_cycles(config::hops_between(noc, from, to), 1) +
           artifact::chip_link_cycles(noc, chip_.clock_hz, from, to, 1);
  }

  Cycle credit_delay(int reader, int writer) const {
    if (node_of(reader) == node_of(writer)) return 0;
    return flight(node_of(reader), node_of(writer)) + kCreditHandovers;
  }

  /// From the last of a step's results passing the network's queues until they have landed.
  Cycle landing_delay(const artifact::Task& writer, BufferRef buffer) const {
    const int node = node_of(buffer.task);
    if (node == writer.node) return 0;
    // The first packet is read whole before it leaves, and the last is landed whole.
    const Index bytes =
        std::min<Index>(chip_.noc.packet_bytes,
                        artifact::step_bytes_within(program_, writer, ring_of(buffer).window));
    const int trips = program_.flows[writer.output].notice == artifact::Notice::barrier ? 3 : 1;
    return trips * (flight(writer.node, node) + kDataHandovers) + chip_.sram.latency_cycles +
           2 * ceil_div(bytes, chip_.sram.word_bytes);
  }

  void add_buffer(BufferRef buffer, std::span<const int> writers) {
    const artifact::Task& reader = program_.tasks[buffer.task];
    const artifact::Buffer& ring = ring_of(buffer);
    const Index tokens = artifact::tokens_per_sample(program_, ring.tensor);
    const artifact::Demand demand = artifact::demand(program_, reader, ring.tensor);
    std::vector<Index> given_up{demand.skipped};  // before each step
    given_up.insert(given_up.end(), demand.done_with.begin(), demand.done_with.end() - 1);
    const bool only_driven =
        reader.engine == artifact::Engine::ace &&
        std::ranges::count(reader.operation.operands, ring.tensor, &kernel::Operand::tensor) == 0;
    for (const int writer : writers) {
      const Footprint& print = footprint(writer, ring.window);
      std::vector<Index> awaited = steps_before(demand.needed, 0, print.first, tokens);
      for (std::size_t step = 0; step < awaited.size(); ++step) {
        // Tokens that the reader has given up need not arrive.
        if (awaited[step] <= 0 || print.end[awaited[step] - 1] <= given_up[step])
          awaited[step] = Dependency::kNoWait;
      }
      found_[buffer.task].push_back(
          {writer, node_of(writer) == reader.node ? Stage::written : Stage::sent,
           static_cast<double>(landing_delay(program_.tasks[writer], buffer)), steps_of(writer),
           std::move(awaited), Wait{buffer.task, buffer, false}});
      found_[writer].push_back(
          {buffer.task, only_driven ? Stage::fetched : Stage::read,
           static_cast<double>(credit_delay(buffer.task, writer)), steps_of(buffer.task),
           steps_before(print.end, ring.tokens, given_up, tokens), Wait{writer, buffer, true}});
    }
  }

  /// A full outbox, or a barrier.
  void add_own_steps(int position) {
    const artifact::Task& task = program_.tasks[position];
    const bool sends = work_.tasks[position].sends;
    if (!sends && !task.pacing.barrier) return;
    std::vector<Index> count(steps_of(position));
    std::iota(count.begin(), count.end(), task.pacing.barrier ? 0 : 1 - task.outbox.value().steps);
    found_[position].push_back({position,
                                sends ? Stage::sent : Stage::written,
                                0,
                                steps_of(position),
                                std::move(count),
                                {}});
  }

  /// A descriptor is fetched once there is a place for it and its command is queued. A command
  /// leaves the queue as its last step starts, which may be ahead of the bursts by what the engine
  /// holds.
  void add_descriptors(int position, double round_trip) {
    const artifact::Task& task = program_.tasks[position];
    const config::DmaConfig& dma = chip_.memory.dma;
    const Index steps = steps_of(position);
    const auto fetch_after = [&](Stage stage, Index count) {
      found_[position].push_back({position, stage, round_trip, steps, {count}, {}});
    };
    fetch_after(Stage::fetched, -dma.prefetch_descriptors * steps);
    const Index dequeued = (1 - chip_.controller.queue_commands) * steps;
    const Index bytes =
        artifact::results_per_step(task) * size_of(program_.tensors[task.output].type);
    fetch_after(Stage::fetched, dequeued - ceil_div(2 * Index{dma.burst_bytes}, bytes));
    if (work_.tasks[position].sends) fetch_after(Stage::sent, dequeued - task.outbox.value().steps);
  }

  /// A sample needs its command, and for a `dma` task its descriptor and a slot in the host's ring.
  void add_commands(int task) {
    const Index queued = chip_.controller.queue_commands;
    std::vector<Dependency>& own = found_[task];
    const std::optional<MemoryWork>& memory = work_.tasks[task].memory;
    if (node_of(task) != chip_.noc.host_terminal())
      own.push_back({task, Stage::completed, 0, 1, {1 - queued}, {}});
    if (!memory) return;
    add_descriptors(task, memory->round_trip);
    if (!memory->on_host) return;
    const Index slots = chip_.memory.host.ring_samples;
    for (int store = 0; store < std::ssize(found_); ++store) {
      if (program_.flows[program_.tasks[store].output].home != artifact::Home::host) continue;
      own.push_back({store, Stage::completed, memory->round_trip, 1, {1 - slots}, {}});
    }
  }

  const Work& work_;
  const artifact::Program& program_;
  const config::Chip& chip_;
  std::map<std::tuple<int, Index, Index>, Footprint> footprints_;
  std::vector<std::vector<Dependency>> found_;
};

}  // namespace

std::vector<std::vector<Dependency>> find_dependencies(const Work& work) {
  return DependencyFinder(work).find();
}

}  // namespace acim::estimate
