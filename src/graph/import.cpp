#include <algorithm>

#include "acim/base/text.hpp"
#include "acim/graph/inputs.hpp"
#include "graph/limits.hpp"
#include "graph/names.hpp"
#include "graph/operators/operators.hpp"

namespace acim::graph {
namespace {

/// The names of the nodes with an unknown operator, by operator.
using Unknown = std::map<std::string, std::vector<std::string>>;

/// A function that takes a graph as an attribute may use it many times, hence `seen`.
void find_unknown(const Body& body, Unknown& unknown, std::set<const Body*>& seen) {
  if (!seen.insert(&body).second) return;
  for (const ModelNode& node : body.nodes) {
    if (!operators().contains(node.op)) unknown[node.op].push_back(node.name);
    for (const auto& attribute : node.attributes) {
      const auto* branch = std::get_if<std::shared_ptr<const Body>>(&attribute.second);
      if (branch != nullptr) find_unknown(**branch, unknown, seen);
    }
  }
}

std::string_view way_round(const std::string& op) {
  static const std::set<std::string_view> sized_by_values{"Compress", "NonMaxSuppression",
                                                          "NonZero", "Unique"};
  if (op.starts_with("com.microsoft.")) return "; use the model before onnxruntime optimised it";
  if (op.starts_with("Random") || op == "Bernoulli") return "; make the random numbers an input";
  if (sized_by_values.contains(op)) {
    return "; shapes cannot depend on values, so cut the model before it with "
           "onnx.utils.extract_model";
  }
  return "";
}

void refuse_unknown_operators(const Body& body) {
  constexpr std::size_t kMostNamed = 3;
  Unknown unknown;
  std::set<const Body*> seen;
  find_unknown(body, unknown, seen);
  std::string lines;
  for (const auto& [op, nodes] : unknown) {
    lines += fmt::format("\n  {}: node{}", op, nodes.size() > 1 ? "s" : "");
    for (std::size_t at = 0; at < std::min(nodes.size(), kMostNamed); ++at) {
      lines += fmt::format("{} '{}'", at == 0 ? "" : ",", nodes[at]);
    }
    if (nodes.size() > kMostNamed) lines += fmt::format(" and {} more", nodes.size() - kMostNamed);
    lines += way_round(op);
  }
  require(unknown.empty(),
          "these operators are not supported; export the model without them (docs/models.md lists "
          "those that are):{}",
          lines);
}

std::string dimension_name(const ModelInput& input, std::size_t axis) {
  const std::string& name = input.dimensions[axis].name;
  return name.empty() ? fmt::format("{}:{}", input.name, axis) : name;
}

/// A first axis is the batch, unless the model calls it time, as a recurrent one may.
bool is_batch(const Dimension& dimension, std::size_t axis) {
  const std::string name = lower_case(dimension.name);
  const auto mentions = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  if (mentions("seq") || mentions("time")) return false;
  return axis == 0 || name == "batch" || name == "batch_size";
}

std::vector<DeclaredInput> declared_inputs(const Model& model) {
  std::vector<DeclaredInput> inputs;
  for (const ModelInput& input : model.inputs) {
    inputs.push_back({input.name, {}, input.element.held_as});
    for (std::size_t axis = 0; axis < input.dimensions.size(); ++axis) {
      const Dimension& dimension = input.dimensions[axis];
      inputs.back().axes.push_back({dimension.size, dimension_name(input, axis),
                                    !dimension.size && is_batch(dimension, axis)});
    }
  }
  return inputs;
}

/// The size of every dynamic dimension that has one: the user's, or else 1 for a batch.
std::map<std::string, Index> dimension_sizes(const Model& model, const ImportOptions& options) {
  std::map<std::string, Index> sizes = options.dimensions;
  std::set<std::string> dynamic;
  for (const DeclaredInput& input : declared_inputs(model)) {
    for (const DeclaredAxis& axis : input.axes) {
      if (!axis.size) dynamic.insert(axis.name);
      if (axis.is_batch) sizes.emplace(axis.name, 1);
    }
  }
  for (const auto& [name, size] : options.dimensions) {
    require(dynamic.contains(name), "no input has a dynamic dimension called '{}'", name);
    require(size >= 0, "dimension '{}' cannot have the size {}", name, size);
  }
  return sizes;
}

Shape shape_of(const ModelInput& input, const std::map<std::string, Index>& sizes) {
  Shape shape;
  for (const Dimension& dimension : input.dimensions) {
    const std::string name = dimension_name(input, shape.size());
    require(dimension.size || sizes.contains(name),
            "axis {} has the dynamic size '{}'; give it a size with --dim {}=N, or give data "
            "that have one",
            shape.size(), name, name);
    shape.push_back(dimension.size ? *dimension.size : sizes.at(name));
  }
  return shape;
}

Constant fixed_input(const ModelInput& input, const Tensor& value) {
  const auto agrees = [](const Dimension& dimension, Index size) {
    return dimension.size.value_or(size) == size;
  };
  require(value.type() == input.element.held_as &&
              std::ranges::equal(input.dimensions, value.shape(), agrees),
          "it cannot be fixed to {} {}: the model declares another type or shape",
          name_of(value.type()), to_string(value.shape()));
  return {std::make_shared<const Tensor>(value), input.element};
}

void define_inputs(const Model& model, const ImportOptions& options, Scope& scope) {
  const std::map<std::string, Index> sizes = dimension_sizes(model, options);
  for (const ModelInput& input : model.inputs) {
    within(fmt::format("input '{}'", input.name), [&] {
      const auto fixed = options.fixed_inputs.find(input.name);
      if (fixed != options.fixed_inputs.end()) {
        scope.define(input.name, fixed_input(input, fixed->second));
        return;
      }
      const DType type = input.element.held_as;
      const Shape shape = shape_of(input, sizes);
      // An empty input, such as a cache before the first token, has nothing to feed.
      scope.define(input.name, element_count(shape) == 0
                                   ? scope.builder.constant(Tensor(type, shape))
                                   : scope.builder.add_input(input.name, type, shape));
      scope.set_element(input.name, input.element);
    });
  }
  for (const auto& fixed : options.fixed_inputs) {
    require(scope.values.contains(fixed.first), "there is no input '{}' to fix", fixed.first);
  }
}

Graph lower_model(const Model& model, const ImportOptions& options) {
  const Body body = with_names_resolved(model);
  refuse_unknown_operators(body);
  std::vector<std::string> ports = model.body.outputs;
  for (const ModelInput& input : model.inputs) ports.push_back(input.name);
  Scope scope{Builder(ports)};
  define_inputs(model, options, scope);
  scope.lower(body);
  for (const std::string& name : body.outputs) {
    within(fmt::format("output '{}'", name),
           [&] { scope.builder.add_output(name, scope.value(name)); });
  }
  return std::move(scope.builder).finish();
}

}  // namespace

const Operators& operators() {
  static const Operators all = [] {
    Operators table;
    for (const auto family :
         {attention_operators, constant_operators, control_operators, elementwise_operators,
          fused_operators, integer_operators, layout_operators, learning_operators,
          quantisation_operators, product_operators, recurrent_operators, reduction_operators,
          resize_operators, window_operators}) {
      table.merge(family());
    }
    return table;
  }();
  return all;
}

void Scope::lower(const ModelNode& node) {
  Call call(node, *this);
  require(!node.outputs.empty(), "it has no outputs");
  operators().at(node.op)(call);
  call.refuse_other_attributes();
}

void Scope::lower(const Body& body) {
  for (const auto& [name, constant] : body.initialisers) define(name, constant);
  for (const ModelNode& node : body.nodes) {
    within(fmt::format("node '{}' ({})", node.name, node.op), [&] {
      require_few_nodes(++nodes_lowered);
      builder.enter(prefix + node.name);
      lower(node);
    });
  }
}

Graph import_onnx_with(
    const std::filesystem::path& model,
    const std::function<ImportOptions(const std::vector<DeclaredInput>&)>& choose_options) {
  return within(model.string(), [&] {
    const Model read = read_model(model);
    return lower_model(read, choose_options(declared_inputs(read)));
  });
}

Graph import_onnx(const std::filesystem::path& model, const ImportOptions& options) {
  return import_onnx_with(model, [&](const std::vector<DeclaredInput>&) { return options; });
}

}  // namespace acim::graph
