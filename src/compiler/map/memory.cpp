#include "compiler/map/memory.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "acim/artifact/geometry.hpp"
#include "acim/artifact/product.hpp"
#include "acim/artifact/schedule.hpp"
#include "compiler/map/plan.hpp"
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

Index image_bytes(const Program& program, const Task& task) {
  return artifact::Product(program, task).image_bytes(task.blocking.value().format);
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
      if (task.blocking && task.blocking->sram_address)
        task.blocking->sram_address = take(image_bytes(*program_, task));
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

std::map<int, NodeMemory> list_nodes(Program& program) {
  std::map<int, NodeMemory> nodes;
  for (int task = 0; task < std::ssize(program.tasks); ++task) {
    const int node = program.tasks[task].node;
    nodes.try_emplace(node, program, node).first->second.add(task);
  }
  return nodes;
}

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
      const Task& shrunk = program.tasks[task];
      for (std::size_t ring = 0; ring < shrunk.buffers.size(); ++ring) {
        if (!in_dram(program, shrunk.buffers[ring])) least.buffers[task][ring] = 1;
      }
      if (program.flows[shrunk.output].home != artifact::Home::dram) least.outboxes[task] = 1;
    }
  }
  least.buffers = grow_until_live(program, std::move(least.buffers), wanted.buffers);
  return least;
}

/// A tensor has one ring, as large as any of its readers needs, and replicas share their constants.
void allocate_dram(Program& program) {
  const config::DramConfig& dram = program.chip.memory.dram;
  Index end = 0;
  const auto take = [&](Index bytes) {
    return std::exchange(end, round_up(end + bytes, dram.row_bytes));
  };
  std::map<int, std::vector<Buffer*>> rings;
  std::map<std::pair<int, Index>, Index> images;  // by layer and slice
  for (Task& task : program.tasks) {
    for (Buffer& buffer : task.buffers) {
      if (in_dram(program, buffer)) rings[buffer.tensor].push_back(&buffer);
    }
    if (!task.blocking || !task.blocking->dram_address) continue;
    const auto [image, added] = images.try_emplace({task.layer, task.output_offset});
    if (added) image->second = take(image_bytes(program, task));
    task.blocking->dram_address = image->second;
  }
  for (const auto& [tensor, readers] : rings) {
    Buffer ring = **std::ranges::max_element(readers, {}, &Buffer::tokens);
    ring.address = take(buffer_bytes(program, ring));
    for (Buffer* buffer : readers) *buffer = ring;
  }
  const Index used = artifact::dram_bytes_used(program);
  if (used <= dram.bytes) return;
  fail<Shortfall>("the weights and tensors in DRAM need {} bytes, {} more than dram.bytes", used,
                  used - dram.bytes);
}

}  // namespace

MemoryReport allocate_memory(Program& program, double interval_cycles) {
  const Sizes wanted = sustaining_sizes(program, interval_cycles);
  std::map<int, NodeMemory> nodes = list_nodes(program);
  MemoryReport report;
  report.tasks.resize(program.tasks.size());
  bool all_fit = true;
  for (auto& [position, node] : nodes) {
    const std::vector<Index> taken = node.lay_out(wanted, wanted, 0);
    for (std::size_t i = 0; i < taken.size(); ++i)
      report.tasks[node.tasks()[i]] = {taken[i], taken[i]};
    all_fit = all_fit && node.excess() <= 0;
  }
  allocate_dram(program);  // a refusal here spares the token run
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
  if (!all_fit) allocate_dram(program);
  return report;
}

void deepen_buffers(Program& program, double interval_cycles) {
  Sizes high = sustaining_sizes(program, interval_cycles);
  Sizes low = high;
  for (std::size_t position = 0; position < program.tasks.size(); ++position) {
    const Task& task = program.tasks[position];
    low.outboxes[position] = task.outbox.value_or(artifact::Outbox{}).steps;
    high.outboxes[position] = std::max(high.outboxes[position], low.outboxes[position]);
    for (std::size_t ring = 0; ring < task.buffers.size(); ++ring) {
      const Buffer& buffer = task.buffers[ring];
      // A whole sample's worth lets the first sample through at full speed.
      const Index useful =
          in_dram(program, buffer) ? 0 : artifact::tokens_per_sample(program, buffer.tensor);
      low.buffers[position][ring] = buffer.tokens;
      Index& tokens = high.buffers[position][ring];
      tokens = std::max(buffer.tokens, std::min(tokens, useful));
    }
  }
  program.residents.clear();
  for (auto& [position, node] : list_nodes(program)) {
    node.lay_out(high, high, 0);
    if (node.excess() > 0) node.squeeze(low, high);
    std::ranges::copy(node.residents(), std::back_inserter(program.residents));
  }
}

}  // namespace acim::compiler
