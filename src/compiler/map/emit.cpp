#include "compiler/map/emit.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "acim/artifact/geometry.hpp"
#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

using artifact::Home;
using artifact::Program;
using artifact::Region;
using artifact::Task;

int add_constant(Program& program, std::string name, DType type, Shape shape) {
  program.tensors.push_back({std::move(name), type, std::move(shape), nullptr, std::nullopt});
  program.flows.emplace_back().home = Home::constant;
  return static_cast<int>(program.tensors.size()) - 1;
}

std::string share_name(const Assignment& assignment) {
  std::string name = assignment.stage->name;
  if (assignment.option->slices > 1) name += fmt::format("/n{}", assignment.share->slice);
  if (assignment.option->shards > 1) name += fmt::format("/k{}", assignment.share->shard);
  return name;
}

class Emitter {
 public:
  Emitter(const Dataflow& dataflow, const Plan& plan) : program_(dataflow.program), plan_(plan) {}

  Program emit() && {
    Task model;
    for (const Assignment& assignment : plan_.tasks) {
      if (assignment.replica == 0) model = first_replica(assignment);
      Task& task = program_.tasks.emplace_back(model);
      if (assignment.replicas > 1) task.name += fmt::format("/r{}", assignment.replica);
      task.first_step = assignment.replica;
      task.step_stride = assignment.replicas;
      task.node = plan_.packing.nodes[assignment.piece];
      if (assignment.replicas > 1) close_idle_windows(task);
      locate_regions(task, plan_.packing.sites[assignment.piece]);
      std::string& kind = program_.layers[task.layer].kind;
      if (task.engine == artifact::Engine::simd && task.node == program_.chip.noc.host_terminal() &&
          !kind.ends_with(kOnHost)) {
        kind += kOnHost;
      }
    }
    add_outboxes();
    return std::move(program_);
  }

 private:
  static constexpr std::string_view kOnHost = " on host";

  /// All that a share's replicas have in common. Equal windows let one packet serve them all.
  Task first_replica(const Assignment& assignment) {
    Task task = assignment.share->task;
    task.name = share_name(assignment);
    task.output = assignment.output;
    for_each_read(task.operation, [&](kernel::Operand& operand) {
      // A systolic task's weights take the room of its own blocks, wherever their values are.
      const bool blocked =
          task.blocking && std::ranges::any_of(task.operation.inputs, [&](const auto& input) {
            return &input == &operand;
          });
      if (program_.flows[operand.tensor].home == Home::constant && !blocked)
        narrow(task.operation, operand);
    });
    const auto [known, added] = regions_.try_emplace(assignment.piece);
    if (added) known->second = declare_regions(task.name, *assignment.share);
    task.regions = known->second;
    for (const int tensor : streams_read(program_, task.operation)) {
      const artifact::Flow& flow = program_.flows[tensor];
      const Range window = flow.home == Home::dram
                               ? Range{0, flow.token_elements}
                               : artifact::needed_window(program_, task, tensor);
      task.buffers.push_back({tensor, window, 0, 0});
    }
    return task;
  }

  /// A replica whose steps read only padding keeps the least window of that stream.
  void close_idle_windows(Task& task) const {
    for (artifact::Buffer& buffer : task.buffers) {
      if (buffer.window.first > 0 &&
          artifact::demand(program_, task, buffer.tensor).needed.back() == 0) {
        buffer.window = artifact::needed_window(program_, task, buffer.tensor);
      }
    }
  }

  std::vector<Region> declare_regions(const std::string& name, const Share& share) {
    std::vector<Region> regions;
    for (const Block& block : share.blocks) {
      Region region;
      region.weights = add_constant(program_, fmt::format("{}/w{}", name, regions.size()),
                                    DType::i8, {block.rows.size(), block.columns.size()});
      region.first_input = block.rows.first;
      region.first_output = block.columns.first;
      regions.push_back(region);
    }
    return regions;
  }

  /// Arrays are numbered as tasks first use them, which no placement changes.
  void locate_regions(Task& task, const std::vector<Site>& sites) {
    for (std::size_t region = 0; region < sites.size(); ++region) {
      const Site& site = sites[region];
      const auto [known, added] =
          arrays_.try_emplace({task.node, site.slot}, static_cast<int>(program_.arrays.size()));
      if (added) program_.arrays.push_back({task.node, site.slot});
      task.regions[region].array = known->second;
      task.regions[region].row = site.row;
      task.regions[region].column = site.column;
    }
  }

  /// Points an operand at a copy of just the part of its constant that it reads.
  void narrow(kernel::Operation& operation, kernel::Operand& operand) {
    const Shape shape = visited_shape(operation, operand);
    const std::shared_ptr<const Tensor> whole = program_.tensors[operand.tensor].constant;
    if (!operand.guards.empty() || element_count(shape) >= whole->size()) return;
    const bool is_table = shape.size() > operand.address.strides.size();
    kernel::Affine address = operand.address;
    if (is_table) address.strides.push_back(operation.lookup.stride);

    const auto [known, added] =
        slices_.try_emplace({operand.tensor, address.offset, address.strides, shape});
    if (added) {
      auto slice = std::make_shared<Tensor>(whole->type(), Shape{element_count(shape)});
      const Index size = size_of(whole->type());
      std::byte* out = slice->bytes().data();
      for_each_position(shape, address, [&](Index element) {
        out = std::copy_n(whole->bytes().data() + element * size, size, out);
      });
      known->second = add_constant(
          program_, fmt::format("{}/part{}", program_.tensors[operand.tensor].name, slices_.size()),
          slice->type(), slice->shape());
      program_.tensors.back().constant = std::move(slice);
    }
    Shape strides = broadcast_strides(shape);
    if (is_table) operation.lookup.stride = 1;
    strides.resize(operand.address.strides.size());
    operand.tensor = known->second;
    operand.address = {0, std::move(strides)};
  }

  void add_outboxes() {
    const artifact::Wiring wiring(program_);
    for (int position = 0; position < std::ssize(program_.tasks); ++position) {
      Task& task = program_.tasks[position];
      for (const artifact::BufferRef fed : wiring.fed_by(position)) {
        if (program_.tasks[fed.task].node != task.node) task.outbox.emplace();
      }
    }
  }

  Program program_;
  const Plan& plan_;
  std::map<int, std::vector<Region>> regions_;  ///< by piece
  std::map<std::pair<int, int>, int> arrays_;   ///< by tile and slot
  std::map<std::tuple<int, Index, Shape, Shape>, int> slices_;
};

/// Where each term of one result finds its row in the matrix, and its weight in the constant.
struct Taps {
  std::vector<Index> rows;
  std::vector<Index> elements;

  explicit Taps(const WeightLayout& layout) {
    const kernel::Affine& address = layout.weights.address;
    for_each_position(layout.taps, {0, layout.tap_rows}, [&](Index row) { rows.push_back(row); });
    for_each_position(layout.taps,
                      {address.offset, {address.strides.begin() + 2, address.strides.end()}},
                      [&](Index element) { elements.push_back(element); });
  }
};

/// Calls visit(cell, element, count) for each run of a block's cells that hold one tap's weights
/// for neighbouring channels, where `element` is the first of those in the constant.
template <class Visit>
void for_each_run(const WeightLayout& layout, const Taps& taps, const Block& block, Visit&& visit) {
  const Shape& strides = layout.weights.address.strides;
  for (Index band = block.columns.first / layout.channels;
       band * layout.channels < block.columns.end; ++band) {
    const Index group = band % layout.groups;
    const Index shift = band / layout.groups * layout.pixel_rows + group * layout.group_rows;
    const Index start = band * layout.channels;
    const Range columns = overlap({start, start + layout.channels}, block.columns);
    const Index corner = group * strides[0] + (columns.first - start) * strides[1];
    auto tap = std::ranges::lower_bound(taps.rows, block.rows.first - shift) - taps.rows.begin();
    for (; tap < std::ssize(taps.rows) && taps.rows[tap] + shift < block.rows.end; ++tap) {
      const Index row = taps.rows[tap] + shift - block.rows.first;
      visit(row * block.columns.size() + columns.first - block.columns.first,
            corner + taps.elements[tap], columns.size());
    }
  }
}

void write_region(Program& program, const WeightLayout& layout, const Taps& taps,
                  const Block& block, Region& region) {
  const auto source = program.tensors[layout.weights.tensor].constant->values<std::int8_t>();
  const Index channel_stride = layout.weights.address.strides[1];
  const Shape shape{block.rows.size(), block.columns.size()};
  auto weights = std::make_shared<Tensor>(DType::i8, shape);
  const auto cells = weights->values<std::int8_t>();
  Index filled = 0;
  for_each_run(layout, taps, block, [&](Index cell, Index element, Index count) {
    const std::int8_t* from = &source[element];
    std::int8_t* to = &cells[cell];
    for (Index column = 0; column < count; ++column) to[column] = from[column * channel_stride];
    filled += count;
  });
  program.tensors[region.weights].constant = std::move(weights);
  if (filled == block.cells()) return;

  auto used = std::make_shared<Tensor>(DType::u8, shape);
  const auto marks = used->values<std::uint8_t>();
  for_each_run(layout, taps, block,
               [&](Index cell, Index, Index count) { std::fill_n(&marks[cell], count, 1); });
  region.used =
      add_constant(program, program.tensors[region.weights].name + "/used", DType::u8, shape);
  program.tensors.back().constant = std::move(used);
}

/// Calls `visit` with every place that names a tensor.
template <class Visit>
void for_each_mention(Program& program, Visit&& visit) {
  const auto visit_work = [&](auto& work) {
    for_each_read(work.operation, [&](kernel::Operand& operand) { visit(operand.tensor); });
    visit(work.output);
  };
  std::ranges::for_each(program.inputs, visit);
  std::ranges::for_each(program.outputs, visit);
  std::ranges::for_each(program.before, visit_work);
  std::ranges::for_each(program.after, visit_work);
  for (Task& task : program.tasks) {
    visit_work(task);
    for (artifact::Buffer& buffer : task.buffers) visit(buffer.tensor);
    for (Region& region : task.regions) {
      visit(region.weights);
      if (region.used) visit(*region.used);
    }
  }
  for (artifact::Resident& resident : program.residents) visit(resident.tensor);
}

}  // namespace

Program emit_tasks(const Dataflow& dataflow, const Plan& plan) {
  return Emitter(dataflow, plan).emit();
}

void write_weights(Program& program, const Plan& plan) {
  std::map<int, std::optional<int>> masks;  // by the weights that have been written
  for (std::size_t position = 0; position < plan.tasks.size(); ++position) {
    const Share& share = *plan.tasks[position].share;
    std::optional<Taps> taps;
    for (std::size_t block = 0; block < share.blocks.size(); ++block) {
      Region& region = program.tasks[position].regions[block];
      if (!masks.contains(region.weights)) {
        if (!taps) taps.emplace(share.layout);
        write_region(program, share.layout, *taps, share.blocks[block], region);
        masks[region.weights] = region.used;
      }
      region.used = masks[region.weights];
    }
  }
}

void drop_unused_tensors(Program& program) {
  std::vector<bool> used(program.tensors.size());
  for_each_mention(program, [&](int tensor) { used[tensor] = true; });
  std::vector<int> renumbered(used.size());
  std::vector<kernel::Declaration> tensors;
  std::vector<artifact::Flow> flows;
  for (std::size_t old = 0; old < used.size(); ++old) {
    if (!used[old]) continue;
    renumbered[old] = static_cast<int>(tensors.size());
    tensors.push_back(std::move(program.tensors[old]));
    flows.push_back(program.flows[old]);
  }
  for_each_mention(program, [&](int& tensor) { tensor = renumbered[tensor]; });
  program.tensors = std::move(tensors);
  program.flows = std::move(flows);
}

}  // namespace acim::compiler
