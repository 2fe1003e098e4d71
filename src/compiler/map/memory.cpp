#include "compiler/map/memory.hpp"

#include <algorithm>
#include <map>

#include "acim/artifact/geometry.hpp"
#include "acim/artifact/schedule.hpp"
#include "compiler/map/token_run.hpp"

namespace acim::compiler {
namespace {

using artifact::Buffer;
using artifact::Program;
using artifact::Task;

struct Sizes {
  BufferSizes buffers;
  std::vector<Index> outboxes;
};

bool in_dram(const Program& program, const Buffer& buffer) {
  return program.flows[buffer.tensor].home == artifact::Home::dram;
}

/// Lays out one node's SRAM.
class NodeMemory {
 public:
  NodeMemory(Program& program, int node) : program_(&program), node_(node) {}

  void add(int task) { tasks_.push_back(task); }
  const std::vector<int>& tasks() const { return tasks_; }
  Index excess() const { return end_ - artifact::sram_bytes(program_->chip, node_); }
  const std::vector<artifact::Resident>& residents() const { return residents_; }

  /// Gives each buffer a size `share` of the way from `low` to `high`, and says what each task
  /// then takes.
  std::vector<Index> lay_out(const Sizes& low, const Sizes& high, double share) {
    const auto between = [&](Index least, Index most) {
      return least + static_cast<Index>(share * static_cast<double>(most - least));
    };
    end_ = 0;
    residents_.clear();
    std::vector<Index> taken;
    for (const int position : tasks_) {
      const Index start = end_;
      Task& task = program_->tasks[position];
      for (std::size_t ring = 0; ring < task.buffers.size(); ++ring) {
        Buffer& buffer = task.buffers[ring];
        buffer.tokens = between(low.buffers[position][ring], high.buffers[position][ring]);
        if (!in_dram(*program_, buffer)) buffer.address = take(buffer_bytes(*program_, buffer));
      }
      if (task.outbox) {
        task.outbox->steps = between(low.outboxes[position], high.outboxes[position]);
        task.outbox->address = take(outbox_bytes(*program_, task));
      }
      for (const int tensor : constants_read(*program_, task)) {
        if (std::ranges::count(residents_, tensor, &artifact::Resident::tensor) > 0) continue;
        const Index bytes = std::ssize(program_->tensors[tensor].constant->bytes());
        residents_.push_back({node_, tensor, take(bytes)});
      }
      taken.push_back(end_ - start);
    }
    return taken;
  }

  /// Lays out the largest sizes between `low` and `high` that fit.
  void squeeze(const Sizes& low, const Sizes& high) {
    constexpr int kHalvings = 12;
    double share = 0;
    double step = 0.5;
    for (int halving = 0; halving < kHalvings; ++halving, step /= 2) {
      lay_out(low, high, share + step);
      if (excess() <= 0) share += step;
    }
    lay_out(low, high, share);
  }

 private:
  Index take(Index bytes) {
    const Index address = round_up(end_, program_->chip.sram.word_bytes);
    end_ = address + bytes;
    return address;
  }

  Program* program_;
  int node_;
  std::vector<int> tasks_;
  std::vector<artifact::Resident> residents_;
  Index end_ = 0;
};

Sizes sustaining_sizes(const Program& program, double interval_cycles) {
  Sizes sizes;
  for (auto& occupancy : periodic_schedule(program, program.chip, interval_cycles)) {
    sizes.buffers.push_back(std::move(occupancy.buffer_tokens));
    sizes.outboxes.push_back(occupancy.outbox_steps);
  }
  return sizes;
}

/// Sizes that cannot deadlock, and are as small as can be on the nodes that are short of room.
Sizes least_sizes(const Program& program, const Sizes& wanted,
                  const std::map<int, NodeMemory>& nodes) {
  Sizes least = wanted;
  for (const auto& [position, node] : nodes) {
    if (node.excess() <= 0) continue;
    for (const int task : node.tasks()) {
      std::ranges::fill(least.buffers[task], 1);
      least.outboxes[task] = 1;
    }
  }
  least.buffers = grow_until_live(program, std::move(least.buffers), wanted.buffers);
  return least;
}

void allocate_dram(Program& program) {
  const config::DramConfig& dram = program.chip.memory.dram;
  Index end = 0;
  for (Task& task : program.tasks) {
    for (Buffer& buffer : task.buffers) {
      if (!in_dram(program, buffer)) continue;
      buffer.address = round_up(end, dram.row_bytes);
      end = buffer.address + buffer_bytes(program, buffer);
    }
  }
  require(end <= dram.bytes, "the spilled tensors need {} bytes of DRAM, {} more than dram.bytes",
          end, end - dram.bytes);
}

}  // namespace

MemoryReport allocate_memory(Program& program, double interval_cycles) {
  const Sizes wanted = sustaining_sizes(program, interval_cycles);
  std::map<int, NodeMemory> nodes;
  for (int task = 0; task < std::ssize(program.tasks); ++task) {
    const int node = program.tasks[task].node;
    nodes.try_emplace(node, program, node).first->second.add(task);
  }
  MemoryReport report;
  report.tasks.resize(program.tasks.size());
  bool all_fit = true;
  for (auto& [position, node] : nodes) {
    const std::vector<Index> taken = node.lay_out(wanted, wanted, 0);
    for (std::size_t i = 0; i < taken.size(); ++i)
      report.tasks[node.tasks()[i]] = {taken[i], taken[i]};
    all_fit = all_fit && node.excess() <= 0;
  }
  const Sizes least = all_fit ? wanted : least_sizes(program, wanted, nodes);
  for (auto& [position, node] : nodes) {
    if (node.excess() > 0) {
      const std::vector<Index> taken = node.lay_out(least, least, 0);
      for (std::size_t i = 0; i < taken.size(); ++i) report.tasks[node.tasks()[i]].least = taken[i];
      node.squeeze(least, wanted);
    }
    if (node.excess() > report.shortfall) {
      report.shortfall = node.excess();
      report.short_node = position;
    }
    program.residents.insert(program.residents.end(), node.residents().begin(),
                             node.residents().end());
  }
  allocate_dram(program);
  return report;
}

}  // namespace acim::compiler
