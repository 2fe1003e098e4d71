#include "acim/artifact/product.hpp"

#include <algorithm>
#include <utility>

#include "acim/artifact/geometry.hpp"
#include "acim/base/lists.hpp"

namespace acim::artifact {
namespace {

using config::Format;

/// Scaling one integer sum, and adding it to the others.
constexpr Index kScalePasses = 2;

/// An expression's operand has no strides for the reduction.
Index stride_at(const kernel::Affine& address, int position) {
  return position < std::ssize(address.strides) ? address.strides[position] : 0;
}

void join_runs(std::vector<Range>& runs) {
  if (!std::ranges::is_sorted(runs, {}, &Range::first)) std::ranges::sort(runs, {}, &Range::first);
  std::size_t last = 0;
  for (const Range run : runs) {
    if (run.first <= runs[last].end) {
      runs[last].end = std::max(runs[last].end, run.end);
    } else {
      runs[++last] = run;
    }
  }
  runs.resize(last + 1);
}

Range part_from(Index first, Index size, Index extent) {
  return {first, std::min(first + size, extent)};
}

}  // namespace

Product::Product(const Program& program, const Task& task) : program_(program), task_(task) {
  const kernel::Operation& operation = task.operation;
  const Shape all = all_loops(operation);
  const std::array totals{&extents_.batches, &extents_.rows, &extents_.columns, &extents_.depth};
  for (auto position = static_cast<int>(all.size()) - 1; position >= task.step_loops; --position) {
    if (all[position] == 1) continue;
    Group group = kDepth;
    if (position < std::ssize(operation.loops)) {
      const bool moves_inputs = varies(operation.inputs[0], all, position);
      const bool moves_weights = varies(operation.inputs[1], all, position);
      group = !moves_inputs ? kColumns : moves_weights ? kBatches : kRows;
    }
    groups_[group].push_back({position, all[position]});
    *totals[group] *= all[position];
  }
  results_.strides = dense_strides(operation.loops);
  std::fill_n(results_.strides.begin(), task.step_loops, 0);
  stores_ = {task.output_offset, output_strides(task)};
  output_passes_ = std::max<Index>(1, count_passes(operation, program.tensors).per_result);
  if (operation.inputs.size() == 3 && extents_.depth > 0)
    output_passes_ += kScalePasses * (extents_.depth / operation.reduction.back());
  find_filter();
}

/// A convolution's reduction is the filter's rows and columns, then the input channels.
void Product::find_filter() {
  const kernel::Operation& operation = task_.operation;
  const Shape& taps = operation.reduction;
  if (taps.size() != 3 || operation.inputs.size() != 2 || groups_[kRows].empty()) return;
  const Shape& strides = operation.inputs[0].address.strides;
  const Axis line = groups_[kRows].front();
  const Index tap = strides[operation.loops.size() + 1];
  const Index pixel = strides[line.position];
  if (tap > 0 && pixel > 0 && pixel % tap == 0)
    filter_ = digital::Filter{taps[0], taps[1], line.extent, pixel / tap};
}

Section Product::first(const Blocking& blocking) const {
  return {0, part_from(0, blocking.rows, extents_.rows),
          part_from(0, blocking.columns, extents_.columns),
          part_from(0, blocking.depth, extents_.depth)};
}

std::optional<Section> Product::next(Section section, const Blocking& blocking) const {
  const auto advance = [](Range& part, Index size, Index extent) {
    part = part_from(part.end == extent ? 0 : part.end, size, extent);
    return part.first > 0;
  };
  if (advance(section.depth, blocking.depth, extents_.depth) ||
      advance(section.columns, blocking.columns, extents_.columns) ||
      advance(section.rows, blocking.rows, extents_.rows) || ++section.batch < extents_.batches) {
    return section;
  }
  return std::nullopt;
}

bool Product::loads_inputs(const Section& section) const {
  return section.depth.size() < extents_.depth || section.columns.first == 0;
}

bool Product::loads_weights(const Section& section) const {
  return section.depth.size() < extents_.depth || section.columns.size() < extents_.columns ||
         section.rows.first == 0;
}

digital::Block Product::on_array(const Extents& block, bool continues) const {
  // What is no convolution, or not a whole one, is a 1 x 1 filter over a single line.
  digital::Filter filter =
      block.depth == extents_.depth ? filter_.value_or(digital::Filter{}) : digital::Filter{};
  if (filter.line == 1 || block.rows % filter.line != 0) filter.line = block.rows;
  return {block.rows, block.columns, block.depth, filter, continues};
}

digital::Work Product::work_on(const Section& section, config::Dataflow dataflow,
                               const config::DigitalConfig& array) const {
  const kernel::Operation& operation = task_.operation;
  const Index run = operation.inputs.size() == 3 ? operation.reduction.back() : extents_.depth;
  digital::Work total;
  Cycle tail = 0;
  for (Index first = section.depth.first; first < section.depth.end;) {
    Extents part = section.extents();
    part.depth = std::min(section.depth.end, round_up(first + 1, run)) - first;
    const Index alike = first > 0 && part.depth == run ? (section.depth.end - first) / run : 1;
    const digital::Work work = digital::work_of(array, dataflow, on_array(part, first > 0));
    total += repeated(work, alike);
    tail = work.latency - work.interval;
    first += alike * part.depth;
  }
  total.latency = total.interval + tail;
  return total;
}

std::vector<Range> Product::group_runs(const kernel::Affine& address, Group group,
                                       Range turns) const {
  const std::vector<Axis>& axes = groups_[group];
  const auto moves = [&](const Axis& axis) { return stride_at(address, axis.position) != 0; };
  if (std::ranges::none_of(axes, moves)) return {{0, 1}};
  const bool dense = stride_at(address, axes[0].position) == 1;
  std::vector<Range> found;
  for (Index turn = turns.first; turn < turns.end;) {
    Index offset = 0;
    Index rest = turn;
    for (const Axis& axis : axes) {
      offset += rest % axis.extent * stride_at(address, axis.position);
      rest /= axis.extent;
    }
    const Index count =
        dense ? std::min(turns.end - turn, axes[0].extent - turn % axes[0].extent) : 1;
    found.push_back({offset, offset + count});
    turn += count;
  }
  join_runs(found);
  return found;
}

void Product::runs(const kernel::Affine& address, Index step, const Section& section,
                   std::vector<Range>& found) const {
  Index origin = address.offset;
  for (int loop = task_.step_loops - 1; loop >= 0; --loop) {
    origin += step % task_.operation.loops[loop] * address.strides[loop];
    step /= task_.operation.loops[loop];
  }
  found.assign(1, {origin, origin + 1});
  const std::array turns{Range{section.batch, section.batch + 1}, section.rows, section.columns,
                         section.depth};
  std::array<std::vector<Range>, kGroups> moves;
  for (int group = 0; group < kGroups; ++group)
    moves[group] = group_runs(address, static_cast<Group>(group), turns[group]);
  // Single runs go first, so that the lists stay short, and as a rule in order.
  std::ranges::stable_sort(moves, {}, &std::vector<Range>::size);
  std::vector<Range> before;
  for (const std::vector<Range>& group : moves) {
    before = std::exchange(found, {});
    for (const Range move : group) {
      for (const Range run : before)
        found.push_back({run.first + move.first, run.end + move.end - 1});
    }
    join_runs(found);
  }
}

Spread Product::spread(const kernel::Affine& address, const Extents& block) const {
  const std::array sizes{block.batches, block.rows, block.columns, block.depth};
  std::vector<Stride> strides;
  for (int group = 0; group < kGroups; ++group) {
    Index left = sizes[group];
    for (const Axis& axis : groups_[group]) {
      strides.push_back({stride_at(address, axis.position), std::min(left, axis.extent)});
      left = ceil_div(left, axis.extent);
    }
  }
  return spread_of(std::move(strides));
}

bool Product::has_constant_weights() const {
  return program_.flows[task_.operation.inputs[1].tensor].home == Home::constant;
}

Index Product::element_bytes(int input) const {
  return size_of(program_.tensors[task_.operation.inputs[input].tensor].type);
}

/// The first `depth` weights of one column, with their scales.
Index Product::column_bytes(Index depth, Format format) const {
  const kernel::Operation& operation = task_.operation;
  const Index weights = ceil_div(depth * bits_of(format), 8);
  if (operation.inputs.size() == 2) return weights;
  return weights + ceil_div(depth, operation.reduction.back()) * element_bytes(2);
}

Range Product::weights_in_image(const Section& section, Format format) const {
  const Index panel = (section.batch * extents_.columns + section.columns.first) *
                      column_bytes(extents_.depth, format);
  return {panel + section.columns.size() * column_bytes(section.depth.first, format),
          panel + section.columns.size() * column_bytes(section.depth.end, format)};
}

Index Product::offset_in_image(int tensor, Format format) const {
  const kernel::Operation& operation = task_.operation;
  Index offset = has_constant_weights()
                     ? extents_.batches * extents_.columns * column_bytes(extents_.depth, format)
                     : 0;
  std::vector<int> others{operation.inputs[0].tensor};
  for (const kernel::Operand& operand : operation.operands) add_once(others, operand.tensor);
  for (const int other : others) {
    if (other == tensor) break;
    if (const auto& constant = program_.tensors[other].constant)
      offset += std::ssize(constant->bytes());
  }
  return offset;
}

Index Product::image_bytes(Format format) const { return offset_in_image(-1, format); }

Index Product::operand_bytes(const Extents& block, Format format) const {
  // Overlapping windows are kept once, but the room must do for a block that starts anywhere.
  return block.rows * block.depth * element_bytes(0) +
         block.columns * column_bytes(block.depth, format);
}

Index Product::sum_bytes(const Extents& block) const {
  return block.rows * block.columns * size_of(task_.operation.float_sum);
}

Index Product::array_bytes(const digital::Work& work, Format format) const {
  return work.input_reads * element_bytes(0) + ceil_div(work.weight_reads * bits_of(format), 8) +
         (work.sum_reads + work.sum_writes) * sum_bytes({});
}

Index Product::output_operations(const Extents& block) const {
  return block.rows * block.columns * output_passes_;
}

digital::Work repeated(digital::Work work, Index times) {
  digital::Work total;
  for (; times > 0; times /= 2) {
    if (times % 2 == 1) total += work;
    if (times > 1) work += digital::Work(work);
  }
  return total;
}

std::optional<Format> format_of(const kernel::Operation& operation,
                                std::span<const kernel::Declaration> tensors) {
  if (operation.kernel != kernel::Kernel::matmul || operation.inputs.size() < 2)
    return std::nullopt;
  const DType inputs = tensors[operation.inputs[0].tensor].type;
  const DType weights = tensors[operation.inputs[1].tensor].type;
  const auto is_byte = [](DType type) { return type == DType::u8 || type == DType::i8; };
  if (is_byte(inputs) && is_byte(weights))
    return operation.inputs.size() == 2 ? Format::int8 : Format::int4;
  if (inputs != weights) return std::nullopt;
  switch (inputs) {
    case DType::bf16: return Format::bf16;
    case DType::f16: return Format::fp16;
    case DType::e4m3: return Format::e4m3;
    case DType::e5m2: return Format::e5m2;
    default: return std::nullopt;
  }
}

Room room_of(const Product& product, const Blocking& blocking) {
  const Extents largest = product.first(blocking).extents();
  return {product.operand_bytes(largest, blocking.format), product.sum_bytes(largest)};
}

bool is_in_dram(const Program& program, const Blocking& blocking, int tensor) {
  const Home home = program.flows[tensor].home;
  return home == Home::dram || (home == Home::constant && blocking.dram_address);
}

Index dram_bytes_used(const Program& program) {
  Index end = 0;
  for (const Task& task : program.tasks) {
    for (const Buffer& buffer : task.buffers) {
      if (program.flows[buffer.tensor].home == Home::dram)
        end = std::max(end, buffer.address + buffer_bytes(program, buffer));
    }
    if (!task.blocking || !task.blocking->dram_address) continue;
    end = std::max(end, *task.blocking->dram_address +
                            Product(program, task).image_bytes(task.blocking->format));
  }
  return end;
}

Index burst_bytes(const config::Chip& chip) {
  const Index granule = chip.memory.dram.granule_bytes;
  const Index most = std::min(chip.memory.dma.burst_bytes, chip.noc.packet_bytes);
  return most < granule ? most : most - most % granule;
}

}  // namespace acim::artifact
