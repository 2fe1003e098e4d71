#include "graph/builder.hpp"

#include <algorithm>
#include <cmath>

#include "acim/graph/reads.hpp"
#include "graph/fold.hpp"
#include "graph/limits.hpp"

namespace acim::graph {
namespace {

using kernel::Operand;
using kernel::Operation;
using kernel::Value;

/// In all of a model's folded constants together.
constexpr Index kMostElementsFolded = Index{1} << 30;
constexpr Index kMostTermsFolded = Index{1} << 35;

/// Keeps the strides of `axes`, which have the given extents, and the guards that can fail.
void keep_axes(Operand& operand, const Axes& axes, const Shape& extents) {
  operand.address.strides = picked(operand.address.strides, axes);
  for (auto& guard : operand.guards) guard.index.strides = picked(guard.index.strides, axes);
  std::erase_if(operand.guards, [&](const kernel::Guard& guard) {
    return Range{0, guard.extent}.contains(span_of(guard.index, extents));
  });
  if (operand.guards.empty()) operand.fill = 0;
}

/// The axes that are worth a loop: those of extent above 1, and at least one.
Axes looped(const Axes& axes, const Shape& extents, bool keep_last) {
  Axes kept;
  for (const Index axis : axes) {
    const bool stays = axis == axes.back() && (keep_last || kept.empty());
    if (extents[axis] != 1 || stays) kept.push_back(axis);
  }
  return kept;
}

/// Gives an operation over the nest's axes the nest's loop order.
void order_loops(const Nest& nest, Operation& operation) {
  // A spare axis of extent 1 at the end gives scalars a loop.
  const Index rank = std::ssize(nest.shape);
  const Shape extents = joined(joined(nest.shape, nest.reduction), {1});
  const Index spare = std::ssize(extents) - 1;
  const Axes loops = rank == 0 ? Axes{spare} : looped(nest.order, extents, nest.channels_last);
  const Axes reduction = looped(axes_between(rank, spare), extents, nest.channels_last);
  operation.loops = picked(extents, loops);
  operation.reduction = picked(extents, reduction);
  const auto reorder = [&](Operand& operand, const Axes& axes) {
    operand.address.strides.resize(extents.size());
    for (auto& guard : operand.guards) guard.index.strides.resize(extents.size());
    keep_axes(operand, axes, picked(extents, axes));
  };
  for (Operand& input : operation.inputs) reorder(input, joined(loops, reduction));
  for (Operand& operand : operation.operands) reorder(operand, loops);
}

Nest copy_of(const View& view, const Axes& order) {
  return {.kernel = kernel::Kernel::copy,
          .type = view.type,
          .shape = view.shape,
          .order = order,
          .inputs = {view.operand()}};
}

Operation row_major_copy(const View& view) {
  const Nest nest = copy_of(view, axes_between(0, view.rank()));
  Operation operation;
  operation.kernel = nest.kernel;
  operation.inputs = nest.inputs;
  order_loops(nest, operation);
  return operation;
}

template <class T>
Tensor vector_of(DType type, const std::vector<T>& values) {
  Tensor tensor(type, {std::ssize(values)});
  std::ranges::copy(values, tensor.values<T>().begin());
  return tensor;
}

}  // namespace

Builder::Builder(const std::vector<std::string>& ports) {
  for (const std::string& name : ports) tensor_names_.claim(name);
}

void Builder::enter(const std::string& node) { node_ = node; }

int Builder::declare(kernel::Declaration declaration) {
  require_storable(declaration.shape);
  graph_.tensors.push_back(std::move(declaration));
  return static_cast<int>(graph_.tensors.size()) - 1;
}

View Builder::whole(int tensor) const {
  const kernel::Declaration& declared = graph_.tensors.at(tensor);
  return {tensor, declared.type, declared.constant != nullptr, declared.shape,
          dense_strides(declared.shape)};
}

View Builder::add_input(const std::string& name, DType type, const Shape& shape) {
  graph_.inputs.push_back(declare({name, type, shape, nullptr, {}}));
  return whole(graph_.inputs.back());
}

void Builder::add_output(const std::string& name, const View& view) {
  const bool is_ready = producers_.contains(view.tensor) && is_dense(view) &&
                        view.size() == whole(view.tensor).size() &&
                        std::ranges::count(graph_.outputs, view.tensor) == 0;
  enter(name);
  const int tensor = is_ready ? view.tensor : append(row_major_copy(view), view.type);
  declaration(tensor).name = name;
  declaration(tensor).shape = view.shape;
  declaration(tensor).quantisation = declaration(view.tensor).quantisation;
  graph_.outputs.push_back(tensor);
}

View Builder::constant(std::shared_ptr<const Tensor> tensor, const std::string& name) {
  const Tensor& held = *tensor;
  return whole(
      declare({tensor_names_.claim(name), held.type(), held.shape(), std::move(tensor), {}}));
}

View Builder::constant(Tensor tensor) {
  return constant(std::make_shared<const Tensor>(std::move(tensor)), node_ + ".constant");
}

View Builder::integers(const Shape& values) { return constant(vector_of(DType::i64, values)); }

View Builder::reals(const std::vector<float>& values) {
  return constant(vector_of(DType::f32, values));
}

View Builder::filled(DType type, double value, const Shape& shape) {
  Tensor scalar(type, {});
  scalar.set(0, value);
  return broadcast(constant(std::move(scalar)), shape);
}

Tensor Builder::read(const View& view) const {
  ensure(view.constant, "only a constant can be read at import");
  if (view.size() == 0) return {view.type, view.shape};
  Tensor tensor = fold_exactly(row_major_copy(view), graph_.tensors, view.type);
  tensor.reshape(view.shape);
  return tensor;
}

bool Builder::reads_only_constants(const Operation& operation) const {
  const auto is_constant = [&](const Operand& operand) {
    return graph_.tensors[operand.tensor].constant != nullptr;
  };
  return std::ranges::all_of(operation.inputs, is_constant) &&
         std::ranges::all_of(operation.operands, is_constant);
}

void Builder::attach(const Term& result, const Nest& nest, Operation& operation) const {
  // Folding reads single numbers as operands too, since no literal holds every int64.
  const bool folds =
      reads_only_constants(operation) && std::ranges::all_of(result.views(), &View::constant);
  operation.expression = result.compile(nest.type == DType::f32, [&](const View& view) -> Value {
    const Operand operand = broadcast(view, nest.shape).operand();
    if (!folds && view.constant && view.size() == 1) {
      const double number = graph_.tensors[view.tensor].constant->at(view.offset);
      require(view.real() || number == std::clamp<double>(number, INT32_MIN, INT32_MAX),
              "the constant {} does not fit the chip's 32-bit integers", number);
      if (std::isfinite(number)) return view.real() ? Value::real(number) : Value::integer(number);
    }
    const auto index = std::ranges::find(operation.operands, operand) - operation.operands.begin();
    if (index == std::ssize(operation.operands)) operation.operands.push_back(operand);
    return Value::operand(static_cast<int>(index));
  });
}

View Builder::emit(const Nest& nest) {
  if (element_count(nest.shape) == 0) return constant(Tensor(nest.type, nest.shape));
  require(element_count(joined(nest.shape, nest.reduction)) > 0, "it reduces an empty axis");
  Operation operation{nest.kernel, {}, {}, nest.inputs, {}, {}, nest.reducer, nest.lookup};
  if (nest.result) attach(*nest.result, nest, operation);
  order_loops(nest, operation);

  View view = add_node(std::move(operation), nest.type);
  const Shape stored_strides = dense_strides(picked(nest.shape, nest.order));
  view.shape = nest.shape;
  view.strides.resize(nest.shape.size());
  for (Index at = 0; at < view.rank(); ++at) view.strides[nest.order[at]] = stored_strides[at];
  return view;
}

View Builder::add_node(Operation operation, DType type) {
  if (!reads_only_constants(operation)) return whole(append(std::move(operation), type));
  require_foldable(operation.loops);
  elements_folded_ += element_count(operation.loops);
  terms_folded_ += element_count(all_loops(operation));
  require(elements_folded_ <= kMostElementsFolded && terms_folded_ <= kMostTermsFolded,
          "the constants that the model computes have over 2^30 elements or 2^35 terms in all; "
          "export it with its constants folded");
  return constant(fold(operation, graph_.tensors, type));
}

int Builder::append(Operation operation, DType type) {
  require_few_nodes(std::ssize(graph_.nodes) + 1);
  const int tensor = declare({tensor_names_.claim(node_), type, operation.loops, nullptr, {}});
  kernel::check(operation, graph_.tensors, type);
  producers_[tensor] = graph_.nodes.size();
  graph_.nodes.push_back({node_, std::move(operation), tensor});
  return tensor;
}

std::optional<View> Builder::copy_in(const View& view, const Axes& order) const {
  const auto found = copies_.find({view, order});
  return found == copies_.end() ? std::nullopt : std::optional(found->second);
}

View Builder::stored_in(const View& view, const Axes& order) {
  if (const std::optional<View> known = copy_in(view, order)) return *known;
  const View copy = emit(copy_of(view, order));
  declaration(copy.tensor).quantisation = declaration(view.tensor).quantisation;
  if (is_dense(copy)) row_major_sources_[copy.tensor] = view;
  return copies_[{view, order}] = copy;
}

const Operation* Builder::producer(int tensor) const {
  const auto found = producers_.find(tensor);
  return found == producers_.end() ? nullptr : &graph_.nodes[found->second].operation;
}

std::optional<View> Builder::copied_from(int tensor) const {
  const auto found = row_major_sources_.find(tensor);
  return found == row_major_sources_.end() ? std::nullopt : std::optional(found->second);
}

Graph Builder::finish() && {
  std::vector<bool> needed(graph_.tensors.size());
  for (const int tensor : graph_.inputs) needed[tensor] = true;
  for (const int tensor : graph_.outputs) needed[tensor] = true;
  needed = needed_for(std::move(needed), graph_.nodes);
  std::erase_if(graph_.nodes, [&](const kernel::Node& node) { return !needed[node.output]; });

  std::vector<int> position(needed.size());
  std::vector<kernel::Declaration> kept;
  for (std::size_t tensor = 0; tensor < needed.size(); ++tensor) {
    position[tensor] = static_cast<int>(kept.size());
    if (needed[tensor]) kept.push_back(std::move(graph_.tensors[tensor]));
  }
  graph_.tensors = std::move(kept);
  for (int& tensor : graph_.inputs) tensor = position[tensor];
  for (int& tensor : graph_.outputs) tensor = position[tensor];
  for (kernel::Node& node : graph_.nodes) {
    node.output = position[node.output];
    for_each_read(node.operation, [&](Operand& read) { read.tensor = position[read.tensor]; });
  }

  // Among the nodes that one of the model's became, the layer itself gets the plain name.
  UniqueNames names;
  for (const bool copies : {false, true}) {
    for (kernel::Node& node : graph_.nodes) {
      if ((node.operation.kernel == kernel::Kernel::copy) == copies) {
        node.name = names.claim(node.name);
      }
    }
  }
  return std::move(graph_);
}

}  // namespace acim::graph
