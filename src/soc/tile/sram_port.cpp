#include "acim/soc/tile/sram_port.hpp"

#include <cstring>

namespace acim::soc {
namespace {

void add_check(const NodePlan& plan, int position, Access& access) {
  const TaskPlan& task = plan.tasks[access.step.task];
  const RingPlan& ring = plan.rings[position];
  const Index sample = access.step.index / task.steps;
  if (const Index needed = ring.demand.needed[access.step.index % task.steps]; needed > 0)
    access.effects.push_back(
        {Effect::Kind::read, position, {0, sample * ring.tokens_per_sample + needed}});
}

void add_source(const NodePlan& plan, int position, std::span<const Range> runs, Access& access) {
  const TaskPlan& task = plan.tasks[access.step.task];
  const SourcePlan& source = task.sources[position];
  const RingPlan* ring = source.ring ? &plan.rings[*source.ring] : nullptr;
  if (ring != nullptr) add_check(plan, *source.ring, access);
  if (ring != nullptr ? ring->in_dram : !source.resident) return;

  const Index start =
      ring != nullptr ? ring->start_of(access.step.index / task.steps) : *source.resident;
  for (const Range run : runs) {
    const Range bytes{run.first * source.element_bytes, run.end * source.element_bytes};
    if (ring != nullptr) {
      add_addresses(*ring, shifted(ring->window.positions(bytes), start), access.addresses);
    } else {
      access.addresses.push_back(shifted(bytes, start));
    }
    if (plan.has_values) access.pieces.push_back({position, run});
  }
}

/// Gives up the tokens of each ring whose last reader among the task's sources is in `sources`.
void add_releases(const NodePlan& plan, Range sources, Access& access) {
  const TaskPlan& task = plan.tasks[access.step.task];
  const Index sample = access.step.index / task.steps;
  const Index step = access.step.index % task.steps;
  for (const int ring : task.rings) {
    Index last = std::ssize(task.sources) - 1;
    while (task.sources[last].ring != ring) --last;
    if (last < sources.first || last >= sources.end) continue;
    const artifact::Demand& demand = plan.rings[ring].demand;
    const Index done = sample * plan.rings[ring].tokens_per_sample + demand.done_with[step] +
                       (step + 1 == task.steps ? demand.skipped : 0);
    access.effects.push_back({Effect::Kind::release, ring, {0, done}});
  }
}

}  // namespace

void add_addresses(const RingPlan& ring, Range positions, std::vector<Range>& addresses) {
  ring.for_each_address(positions, [&](Range run) { addresses.push_back(run); });
}

Access read_step(const NodePlan& plan, const Step& step, Range sources) {
  const TaskPlan& task = plan.tasks[step.task];
  Access access;
  access.step = step;
  access.addresses.reserve(8);
  access.effects.reserve(2 * task.rings.size());
  static thread_local std::vector<Range> runs;
  for (Index source = sources.first; source < sources.end; ++source) {
    runs.clear();
    task.sources[source].walk.runs(task.nest_step(step.index).first, runs);
    add_source(plan, static_cast<int>(source), runs, access);
  }
  const bool table_follows = task.task->operation.kernel == kernel::Kernel::gather;
  if (!table_follows) add_releases(plan, sources, access);
  return access;
}

Access read_table(const NodePlan& plan, const Step& step, std::span<const Range> runs) {
  Access access;
  access.step = step;
  add_source(plan, 0, runs, access);
  release_step(plan, access);
  return access;
}

Access check_step(const NodePlan& plan, const Step& step) {
  Access access;
  access.step = step;
  for (const int ring : plan.tasks[step.task].rings) add_check(plan, ring, access);
  return access;
}

void release_step(const NodePlan& plan, Access& access) {
  add_releases(plan, {0, std::ssize(plan.tasks[access.step.task].sources)}, access);
}

Access write_step(const NodePlan& plan, const Step& step, std::span<const std::byte> results) {
  const TaskPlan& task = plan.tasks[step.task];
  Access access;
  access.step = step;
  access.effects.reserve(4);
  for (const int room : task.rooms) {
    const std::optional<int> position = plan.rooms[room].ring;
    if (!position) continue;
    const RingPlan& ring = plan.rings[*position];
    const Index start = step.index / task.steps * ring.tokens_per_sample * ring.window.part.size();
    task.for_each_kept(step.index, ring.window, [&](Range kept, Index shift) {
      const Range positions = shifted(kept, start);
      access.effects.push_back({Effect::Kind::land, *position, positions});
      if (ring.flagged) access.effects.push_back({Effect::Kind::announce, *position, positions});
      if (ring.in_dram) return;
      add_addresses(ring, positions, access.addresses);
      if (!plan.has_values) return;
      ring.window.for_each_source(kept, [&](Range bytes) {
        const auto part = results.subspan(bytes.first + shift, bytes.size());
        access.data.insert(access.data.end(), part.begin(), part.end());
      });
    });
  }
  if (task.outbox) {
    const Range positions{step.index * task.step_bytes, (step.index + 1) * task.step_bytes};
    access.effects.push_back({Effect::Kind::land, *task.outbox, positions});
    if (const RingPlan& outbox = plan.rings[*task.outbox]; !outbox.in_dram) {
      add_addresses(outbox, positions, access.addresses);
      if (plan.has_values) access.data.insert(access.data.end(), results.begin(), results.end());
    }
  }
  access.effects.push_back({Effect::Kind::retire, step.task, {step.index, step.index + 1}});
  return access;
}

void Staging::unpack(const TaskPlan& task, const Access& reply) {
  bytes_.resize(std::max(bytes_.size(), task.sources.size()));
  views_.resize(task.sources.size());
  const std::byte* next = reply.data.data();
  for (auto piece = reply.pieces.begin(); piece != reply.pieces.end();) {
    const int source = piece->source;
    const auto end = std::find_if(piece, reply.pieces.end(), [&](const Access::Piece& other) {
      return other.source != source;
    });
    const Range reach{piece->elements.first, (end - 1)->elements.end};
    const Index size = task.sources[source].element_bytes;
    Bytes& bytes = bytes_[source];
    bytes.resize(std::max<std::size_t>(bytes.size(), reach.size() * size));
    views_[source] = {bytes.data(), reach.first};
    for (; piece != end; ++piece) {
      const Index length = piece->elements.size() * size;
      std::memcpy(&bytes[(piece->elements.first - reach.first) * size], next, length);
      next += length;
    }
  }
}

}  // namespace acim::soc
