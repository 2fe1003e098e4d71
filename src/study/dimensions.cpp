#include "study/dimensions.hpp"

#include <algorithm>

#include "acim/base/text.hpp"
#include "acim/graph/batch.hpp"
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

bool is_named(const graph::DeclaredAxis& axis, std::initializer_list<std::string_view> words) {
  // An axis that has no name of its own is called after its input.
  if (axis.size || axis.name.find(':') != std::string::npos) return false;
  const std::string name = lower_case(axis.name);
  return std::ranges::any_of(
      words, [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

/// The model's name for an axis decides. Without one, what the graph does along the axis tells.
Index count_batch(const graph::Graph& graph, const std::vector<graph::DeclaredInput>& declared) {
  if (graph.inputs.empty()) return 1;
  const kernel::Declaration& input = graph.tensors[graph.inputs.front()];
  const Shape& shape = input.shape;
  const Axes& axes = std::ranges::find(declared, input.name, &graph::DeclaredInput::name)->axes;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (is_named(axes[axis], {"batch"})) return shape[axis];
  }
  if (shape.size() < 2 || shape[0] == 1) return 1;
  const auto is_batch = [&](std::size_t axis) {
    return !is_named(axes[axis], {"seq", "time", "token", "len", "chan"}) &&
           graph::is_batch_axis(graph, axis);
  };
  if (is_batch(0)) return shape[0];
  // Recurrent layers and PyTorch's attention take [sequence, batch, features]. The rows of an image
  // with its channels first may be as independent, but then so are its columns.
  return shape.size() > 2 && is_batch(1) && !is_batch(2) ? shape[1] : 1;
}

}  // namespace

graph::Graph import_sized(const CompileRequest& request, Notes& notes) {
  std::vector<graph::DeclaredInput> declared;
  graph::Graph graph = graph::import_onnx_with(request.model, [&](const auto& inputs) {
    declared = inputs;
    return graph::ImportOptions{choose_sizes(inputs, request, notes), {}};
  });
  graph.batch = count_batch(graph, declared);
  return graph;
}

}  // namespace acim::study
