#pragma once

#include <set>

#include "graph/arrays.hpp"
#include "graph/model.hpp"

namespace acim::graph {

/// A value with zeros around it. A window that reads it can pad by itself.
struct Padded {
  View source;
  Shape before;
  Shape after;
};

/// What one model's lowerings share.
struct Scope {
  Builder builder;
  std::map<std::string, View> values{};
  std::map<std::string, Padded> padded{};
  /// Values held in a wider type than their own.
  std::map<std::string, ElementType> widened{};
  /// Tensors that a QuantizeLinear made.
  std::set<int> quantised{};
  /// The float twin of an integer tensor, for one scale and zero point.
  std::map<std::tuple<int, float, int>, int> dequantised{};
  /// The floats behind what a DynamicQuantizeLinear would have rounded.
  std::map<std::string, View> unrounded{};
  std::map<std::string, std::vector<View>> sequences{};
  /// Nodes of the model so far, with each turn of a loop counted.
  Index nodes_lowered = 0;
  /// In front of the names of the nodes in a loop's body.
  std::string prefix{};

  const View& value(const std::string& name) const;
  void define(const std::string& name, const View& view);
  void define(const std::string& name, const Constant& constant);
  /// Gives a second name to a tensor or a sequence, with all that is known of it.
  void alias(const std::string& name, const std::string& source);
  void set_element(const std::string& name, const ElementType& element);
  /// The type that the model gives a tensor.
  ElementType element_of(const std::string& name) const;
  void lower(const Body& body);
  void lower(const ModelNode& node);
};

/// One node of the model, as its lowering sees it. An attribute that the lowering never asks for
/// is refused, so none can be ignored by mistake.
class Call {
 public:
  Call(const ModelNode& model_node, Scope& model_scope)
      : node(model_node), scope(model_scope), builder(model_scope.builder) {}

  bool has_input(std::size_t position) const;
  View input(std::size_t position) const;
  /// An input that must hold floats, in at least that many axes.
  View real_input(std::size_t position, Index least_rank = 0) const;
  std::vector<View> inputs() const;
  ElementType input_element(std::size_t position) const;
  /// An input that must not change with the sample.
  Tensor constant(std::size_t position) const;
  Shape constant_integers(std::size_t position) const;
  double constant_number(std::size_t position) const;

  bool has(std::string_view attribute) const { return node.attributes.contains(attribute); }

  template <class T>
  T required(std::string_view attribute) {
    const T* value = std::get_if<T>(&find(attribute));
    require(value != nullptr, "attribute '{}' has the wrong type", attribute);
    return *value;
  }
  template <class T>
  T optional(std::string_view attribute, T otherwise) {
    return has(attribute) ? required<T>(attribute) : std::move(otherwise);
  }
  Index integer(std::string_view attribute, Index otherwise);
  double real(std::string_view attribute, float otherwise);
  bool flag(std::string_view attribute, bool otherwise = false);
  Index axis(Index otherwise, Index rank);
  /// One of the given words, of which the first is the default.
  std::string choice(std::string_view attribute, std::initializer_list<std::string_view> words);
  /// A list that older opsets give as an attribute and newer ones as an input.
  std::optional<Shape> list(std::string_view attribute, std::size_t position);
  /// Refuses any value but the one that we implement.
  void expect(std::string_view attribute, Index only);
  /// For an attribute that has no bearing on inference in float32.
  void disregard(std::string_view attribute) { asked_.emplace(attribute); }
  /// Those not asked for so far, to be handed on to a `step`.
  Attributes other_attributes();
  void refuse_other_attributes() const;

  /// Empty for an optional input that is left out.
  std::string input_name(std::size_t position) const;
  /// Lowers another operator as a part of this one, and gives the name of its first output.
  std::string step(const std::string& op, std::vector<std::string> inputs,
                   Attributes attributes = {});
  /// A name under which a `step` can read a view.
  std::string named(const View& view);
  /// A second name for a value, which stays when the first is defined again.
  std::string named(const std::string& value);
  /// The value of that name, such as a step's result.
  void output(const std::string& value, std::size_t position = 0);

  bool wants_output(std::size_t position) const;
  /// Of the first input's element type, if it is held like that input.
  void output(const View& view, std::size_t position = 0);
  void output(const View& view, const ElementType& element, std::size_t position = 0);
  /// Indices or sizes, as int64.
  void output_indices(const View& view, std::size_t position = 0);
  void output_sequence(std::vector<View> views);

  const ModelNode& node;
  Scope& scope;
  Builder& builder;

 private:
  const Attribute& find(std::string_view attribute);
  std::string fresh_name();

  std::set<std::string, std::less<>> asked_;
  int names_made_ = 0;
};

/// Throws InputError unless there are `count` values, each at least `least` and of sane size.
void check_list(std::string_view name, const Shape& values, Index count, Index least);
void check_shape(std::string_view name, const View& view, const Shape& shape);

}  // namespace acim::graph
