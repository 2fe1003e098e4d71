#include "study/dimensions.hpp"

#include <algorithm>

#include "acim/base/text.hpp"
#include "acim/graph/inputs.hpp"

namespace acim::study {
namespace {

using Axes = std::vector<graph::DeclaredAxis>;
using DimensionSizes = std::map<std::string, Index>;

bool lacks_size(const graph::DeclaredAxis& axis) { return !axis.size && !axis.is_batch; }

/// The sizes that make `axes` equal `extents`, if any do.
std::optional<DimensionSizes> align_axes(const Axes& axes, const Shape& extents) {
  if (axes.size() != extents.size()) return {};
  DimensionSizes sizes;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Index size = lacks_size(axes[i]) ? sizes.emplace(axes[i].name, extents[i]).first->second
                                           : axes[i].size.value_or(1);
    if (size != extents[i]) return {};
  }
  return sizes;
}

/// Tries the layouts that a Dataset takes.
std::optional<DimensionSizes> sizes_in(const Shape& stored, Axes axes) {
  const Shape row = row_shape(stored);
  if (!lacks_size(axes.front())) {
    if (auto sizes = align_axes({axes.begin() + 1, axes.end()}, row)) return sizes;
  }
  if (auto sizes = align_axes(axes, row)) return sizes;
  if (auto sizes = align_axes(axes, stored)) return sizes;
  std::erase_if(axes, [](const graph::DeclaredAxis& axis) {
    return !lacks_size(axis) && axis.size.value_or(1) == 1;
  });
  return align_axes(axes, squeezed(row));
}

std::string axes_text(const Axes& axes) {
  std::vector<std::string> words;
  for (const auto& axis : axes) words.push_back(axis.size ? std::to_string(*axis.size) : axis.name);
  return fmt::format("[{}]", join(words));
}

/// The inputs that take data, with the user's sizes filled in.
std::vector<graph::DeclaredInput> inputs_to_feed(std::vector<graph::DeclaredInput> inputs,
                                                 const DimensionSizes& given) {
  for (graph::DeclaredInput& input : inputs) {
    for (graph::DeclaredAxis& axis : input.axes) {
      if (!axis.size && given.contains(axis.name)) axis.size = given.at(axis.name);
    }
  }
  std::erase_if(inputs, [](const graph::DeclaredInput& input) {
    return std::ranges::any_of(input.axes, [](const auto& axis) { return axis.size == 0; });
  });
  return inputs;
}

DimensionSizes choose_sizes(const std::vector<graph::DeclaredInput>& declared,
                            const CompileRequest& request, Notes& notes) {
  DimensionSizes sizes = request.dimensions;
  const bool has_inputs = !request.inputs.empty();
  const std::vector<std::string>& data = has_inputs ? request.inputs : request.calib;
  if (data.empty()) return sizes;
  const std::string_view option = has_inputs ? "--inputs" : "--calib";
  const std::vector<graph::DeclaredInput> inputs = inputs_to_feed(declared, sizes);
  std::vector<std::string> names(inputs.size());
  std::ranges::transform(inputs, names.begin(), &graph::DeclaredInput::name);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (std::ranges::none_of(inputs[i].axes, lacks_size)) continue;
    const NpyReader file(match_files(data, names, option)[i]);
    const std::optional<DimensionSizes> found = sizes_in(file.shape(), inputs[i].axes);
    require(found && element_count(file.shape()) > 0,
            "{}: {} has the shape {}, but the input '{}' takes {}; stack such samples along axis 0",
            option, file.name(), to_string(file.shape()), names[i], axes_text(inputs[i].axes));
    for (const auto& [name, size] : found.value_or(DimensionSizes())) {
      if (!sizes.emplace(name, size).second) continue;
      notes.add(fmt::format("the dynamic dimension '{}' is {}, as in {}", name, size, option));
    }
  }
  return sizes;
}

}  // namespace

graph::Graph import_sized(const CompileRequest& request, Notes& notes) {
  return graph::import_onnx_with(request.model, [&](const auto& inputs) {
    return graph::ImportOptions{choose_sizes(inputs, request, notes), {}};
  });
}

}  // namespace acim::study
