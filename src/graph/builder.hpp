#pragma once

#include <map>

#include "acim/graph/graph.hpp"
#include "graph/term.hpp"
#include "graph/unique_names.hpp"

namespace acim::graph {

/// An operation in the terms of the model: over the axes of its result, whatever their layout.
struct Nest {
  kernel::Kernel kernel = kernel::Kernel::map;
  DType type = DType::f32;
  Shape shape{};
  Axes order{};  ///< the axes of `shape` as loops, which is also how the result is stored
  Shape reduction{};
  std::vector<kernel::Operand> inputs{};  ///< with strides for `shape`, then `reduction`
  std::optional<Term> result{};           ///< its views broadcast to `shape`
  kernel::Reducer reducer = kernel::Reducer::sum;
  kernel::Lookup lookup{};
  /// The last loop and the last reduction loop are channels, and stay even at extent 1.
  bool channels_last = false;
};

/// Grows a graph. An operation on constants alone is computed at once and adds no node.
class Builder {
 public:
  /// `ports` are the names of the model's inputs and outputs, which no other tensor may take.
  explicit Builder(const std::vector<std::string>& ports);

  /// What follows is named after this node of the model.
  void enter(const std::string& node);

  View add_input(const std::string& name, DType type, const Shape& shape);
  void add_output(const std::string& name, const View& view);

  View constant(std::shared_ptr<const Tensor> tensor, const std::string& name);
  View constant(Tensor tensor);
  View integers(const Shape& values);
  View reals(const std::vector<float>& values);
  /// One number, repeated without storage.
  View filled(DType type, double value, const Shape& shape);
  /// The elements of a constant view.
  Tensor read(const View& view) const;

  View emit(const Nest& nest);
  /// The same values, stored densely with their axes in this order. Asking again adds no node.
  View stored_in(const View& view, const Axes& order);
  /// What `stored_in` gave, if it was asked.
  std::optional<View> copy_in(const View& view, const Axes& order) const;
  /// Adds an operation whose loops are already as they should be, and gives its whole result.
  View add_node(kernel::Operation operation, DType type);

  kernel::Declaration& declaration(int tensor) { return graph_.tensors.at(tensor); }
  View whole(int tensor) const;
  /// Null for a constant or a model input.
  const kernel::Operation* producer(int tensor) const;
  /// The view whose row-major copy this tensor is, if it is one.
  std::optional<View> copied_from(int tensor) const;

  /// Drops what no output needs.
  Graph finish() &&;

 private:
  int declare(kernel::Declaration declaration);
  int append(kernel::Operation operation, DType type);
  bool reads_only_constants(const kernel::Operation& operation) const;
  void attach(const Term& result, const Nest& nest, kernel::Operation& operation) const;

  Graph graph_;
  std::string node_;
  UniqueNames tensor_names_;
  Index elements_folded_ = 0;
  Index terms_folded_ = 0;
  std::map<int, std::size_t> producers_;
  std::map<std::pair<View, Axes>, View> copies_;
  std::map<int, View> row_major_sources_;
};

}  // namespace acim::graph
