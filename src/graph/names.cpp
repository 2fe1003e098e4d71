#include "graph/names.hpp"

#include <algorithm>

#include "graph/limits.hpp"
#include "graph/operators/operators.hpp"
#include "graph/unique_names.hpp"

namespace acim::graph {
namespace {

/// What names mean in one graph, or in one call of a function.
struct Frame {
  const Frame* outer = nullptr;           ///< a function sees nothing outside itself
  const Attributes* arguments = nullptr;  ///< of the function that this is in
  std::string prefix{};
  Index depth = 0;
  std::map<std::string, std::string> names{};

  std::string resolve(const std::string& name) const {
    if (name.empty()) return name;
    if (const auto found = names.find(name); found != names.end()) return found->second;
    return outer != nullptr ? outer->resolve(name) : prefix + name;
  }
};

class NameResolver {
 public:
  explicit NameResolver(const Model& model) : functions_(model.functions) {}

  Body resolve(const Body& body, Frame frame) {
    require(frame.depth <= kMostNesting,
            "functions and subgraphs are nested over {} deep, or a function calls itself",
            kMostNesting);
    // All at once, so that the main graph keeps its names and a subgraph's give way.
    for (const std::string& name : body.inputs) declare(name, frame);
    for (const auto& initialiser : body.initialisers) declare(initialiser.first, frame);
    for (const ModelNode& node : body.nodes) {
      for (const std::string& name : node.outputs) declare(name, frame);
    }
    Body resolved{all_of(body.inputs, frame), body.initialisers, {}, all_of(body.outputs, frame)};
    for (auto& initialiser : resolved.initialisers) {
      initialiser.first = frame.resolve(initialiser.first);
    }
    for (const ModelNode& node : body.nodes) add(node, frame, resolved.nodes);
    return resolved;
  }

 private:
  static std::vector<std::string> all_of(std::vector<std::string> names, const Frame& frame) {
    for (std::string& name : names) name = frame.resolve(name);
    return names;
  }

  void declare(const std::string& name, Frame& frame) {
    if (name.empty() || frame.names.contains(name)) return;
    frame.names[name] = taken_.claim(frame.prefix + name);
  }

  Attributes resolve(const Attributes& attributes, const Frame& frame) {
    Attributes resolved;
    for (const auto& [name, value] : attributes) {
      if (const auto* reference = std::get_if<AttributeReference>(&value)) {
        require(frame.arguments != nullptr, "attribute '{}' refers to a function's, outside any",
                name);
        const auto given = frame.arguments->find(reference->name);
        if (given != frame.arguments->end()) resolved[name] = given->second;
      } else if (const auto* body = std::get_if<std::shared_ptr<const Body>>(&value)) {
        resolved[name] = std::make_shared<const Body>(
            resolve(**body, {&frame, frame.arguments, frame.prefix, frame.depth + 1}));
      } else {
        resolved[name] = value;
      }
    }
    return resolved;
  }

  void add(const ModelNode& given, const Frame& frame, std::vector<ModelNode>& nodes) {
    require_few_nodes(++nodes_seen_);
    ModelNode node{frame.prefix + given.name,        given.op,
                   all_of(given.inputs, frame),      all_of(given.outputs, frame),
                   resolve(given.attributes, frame), given.opset};
    const auto function = functions_.find(node.op);
    if (function == functions_.end() || operators().contains(node.op)) {
      nodes.push_back(std::move(node));
    } else {
      inline_call(node, function->second, frame.depth + 1, nodes);
    }
  }

  void inline_call(const ModelNode& call, const LocalFunction& function, Index depth,
                   std::vector<ModelNode>& nodes) {
    const Body& body = function.body;
    require(call.inputs.size() <= body.inputs.size() && call.outputs.size() <= body.outputs.size(),
            "node '{}' has more inputs or outputs than its function '{}'", call.name, call.op);
    Attributes arguments = call.attributes;
    arguments.insert(function.defaults.begin(), function.defaults.end());
    Frame frame{nullptr, &arguments, call.name + "/", depth};
    for (std::size_t at = 0; at < body.inputs.size(); ++at) {
      frame.names[body.inputs[at]] = at < call.inputs.size() ? call.inputs[at] : "";
    }
    Body inlined = resolve(body, std::move(frame));
    std::ranges::move(inlined.nodes, std::back_inserter(nodes));
    for (std::size_t at = 0; at < call.outputs.size(); ++at) {
      if (call.outputs[at].empty()) continue;
      nodes.push_back(
          {call.name, "Identity", {inlined.outputs[at]}, {call.outputs[at]}, {}, call.opset});
    }
  }

  const std::map<std::string, LocalFunction>& functions_;
  UniqueNames taken_;
  Index nodes_seen_ = 0;
};

}  // namespace

Body with_names_resolved(const Model& model) { return NameResolver(model).resolve(model.body, {}); }

}  // namespace acim::graph
