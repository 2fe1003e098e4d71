#include "compiler/map/weights.hpp"

#include <algorithm>
#include <map>

#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

using artifact::Program;
using artifact::Region;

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
    const Index pixel = band / layout.groups;
    const Index shift = pixel / layout.pixels * layout.line_rows +
                        pixel % layout.pixels * layout.pixel_rows + group * layout.group_rows;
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

}  // namespace

void write_weights(Program& program, std::span<const Matrix> matrices) {
  std::map<int, std::optional<int>> masks;  // by the weights that have been written
  for (const Matrix& matrix : matrices) {
    const Taps taps(matrix.layout);
    for (std::size_t block = 0; block < matrix.blocks.size(); ++block) {
      Region region = program.tasks[matrix.task].regions[block];
      write_region(program, matrix.layout, taps, matrix.blocks[block], region);
      masks[region.weights] = region.used;
    }
  }
  for (artifact::Task& task : program.tasks) {
    for (Region& region : task.regions) region.used = masks.at(region.weights);
  }
}

}  // namespace acim::compiler
