#include "compiler/map/emit.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "acim/artifact/geometry.hpp"
#include "compiler/map/usage.hpp"
#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

using artifact::Home;
using artifact::Program;
using artifact::Region;
using artifact::Task;

std::string name_of(const Stage& stage, const Option& option, const Role& role, bool is_last) {
  std::string name = stage.name;
  if (role.is_sum()) name += is_last ? "/sum" : fmt::format("/sum{}", role.number - option.shards);
  if (option.slices > 1) name += fmt::format("/n{}", role.slice);
  if (option.shards > 1 && !role.is_sum()) name += fmt::format("/k{}", role.number);
  return name;
}

class Emitter {
 public:
  explicit Emitter(const Mapping& mapping)
      : mapping_(mapping),
        dataflow_(*mapping.dataflow),
        emitted_{dataflow_.program, {}, {}},
        program_(emitted_.program) {}

  Emitted emit() && {
    for (int stage = 0; stage < std::ssize(dataflow_.stages); ++stage) emit_stage(stage);
    if (dataflow_.phases() > 1) program_.phase_samples = dataflow_.batch;
    add_outboxes();
    return std::move(emitted_);
  }

 private:
  static constexpr std::string_view kOnHost = " on host";

  void emit_stage(int position) {
    const Stage& stage = dataflow_.stages[position];
    const Choice& choice = mapping_.choices[position];
    const Option& option = *choice.option;
    const config::AnalogConfig analog = analog_of(program_, stage);
    const std::vector<Part>& parts = parts_of(dataflow_, stage, option);
    const Index each_slice = std::ssize(parts) / option.slices;
    std::vector<int> partials(each_slice);
    int piece = mapping_.packing.first_piece[position];
    for (const Part& part : parts) {
      const Role& role = part.role;
      const bool is_last = role.number + 1 == each_slice;
      Shard shard = role.is_sum()
                        ? Shard{make_sum(stage, option.tiling, role.slice,
                                         {partials.begin() + role.terms.first,
                                          partials.begin() + role.terms.end},
                                         is_last),
                                {},
                                {}}
                        : make_shard(analog, stage, option.tiling, role.slice, role.number);
      Task& task = shard.task;
      task.name = name_of(stage, option, role, is_last);
      if (!is_last) task.output = partials[role.number] = add_partial_sums(task);
      narrow_constants(task);
      declare_regions(shard, piece);
      for (Index replica = 0; replica < choice.replicas; ++replica)
        emit_replica(task, position, part, replica, piece++);
    }
    if (std::string& kind = program_.layers[stage.layer].kind;
        stage.pins.on_host && !kind.ends_with(kOnHost))
      kind += kOnHost;
  }

  void emit_replica(Task task, int position, const Part& part, Index replica, int piece) {
    const Stage& stage = dataflow_.stages[position];
    const Choice& choice = mapping_.choices[position];
    const artifact::Turns steps = choice.turns(replica);
    if (choice.replicas > 1) task.name += fmt::format("/r{}", replica);
    task.first_step = steps.first;
    task.step_run = steps.run;
    task.step_stride = steps.stride;
    task.node = mapping_.packing.nodes[piece];
    locate_regions(task, mapping_.packing.sites[piece]);
    Origin& origin = emitted_.origins.emplace_back(Origin{position, {}});
    for (const Input& input : part.inputs) {
      const Read& read = stage.reads[input.read];
      task.buffers.push_back(
          {read.tensor, input.footprint.window, 0, 0, tokens_kept(read, input, steps)});
      origin.reads.push_back(input.read);
    }
    for (const int tensor : streams_read(program_, task.operation)) {
      if (std::ranges::count(task.buffers, tensor, &artifact::Buffer::tensor) == 0)
        task.buffers.push_back({tensor, {0, program_.flows[tensor].token_elements}, 0, 0, steps});
    }
    program_.tasks.push_back(std::move(task));
  }

  int add_partial_sums(const Task& task) {
    const Index results = artifact::results_per_step(task);
    program_.tensors.push_back(
        {task.name, DType::i32, {artifact::nest_steps(task), results}, nullptr, std::nullopt});
    program_.flows.emplace_back().token_elements = results;
    return static_cast<int>(program_.tensors.size()) - 1;
  }

  void narrow_constants(Task& task) {
    for_each_read(task.operation, [&](kernel::Operand& operand) {
      // A systolic task's weights take the room of its own blocks, wherever their values are.
      const bool blocked =
          task.blocking && std::ranges::any_of(task.operation.inputs, [&](const auto& input) {
            return &input == &operand;
          });
      if (program_.flows[operand.tensor].home == Home::constant && !blocked)
        narrow(task.operation, operand);
    });
  }

  /// Replicas have the same weights, and so do the stages of a family.
  void declare_regions(Shard& shard, int piece) {
    const auto [known, added] = regions_.try_emplace(piece);
    for (std::size_t number = 0; added && number < shard.blocks.size(); ++number) {
      const Block& block = shard.blocks[number];
      Region& region = known->second.emplace_back();
      region.weights = add_constant(program_, fmt::format("{}/w{}", shard.task.name, number),
                                    DType::i8, {block.rows.size(), block.columns.size()});
      region.first_input = block.rows.first;
      region.first_output = block.columns.first;
    }
    shard.task.regions = known->second;
    if (added && !shard.blocks.empty())
      emitted_.matrices.push_back({static_cast<int>(program_.tasks.size()), std::move(shard.layout),
                                   std::move(shard.blocks)});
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

  const Mapping& mapping_;
  const Dataflow& dataflow_;
  Emitted emitted_;
  Program& program_;
  std::map<int, std::vector<Region>> regions_;  ///< by piece
  std::map<std::pair<int, int>, int> arrays_;   ///< by tile and slot
  std::map<std::tuple<int, Index, Shape, Shape>, int> slices_;
};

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

Emitted emit_tasks(const Mapping& mapping) { return Emitter(mapping).emit(); }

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
