#include "graph/call.hpp"

#include <algorithm>

#include "acim/base/text.hpp"
#include "graph/limits.hpp"

namespace acim::graph {
namespace {

template <class Table>
void copy_entry(Table& table, const std::string& name, const std::string& source) {
  if (const auto found = table.find(source); found != table.end()) {
    table.insert_or_assign(name, found->second);
  } else {
    table.erase(name);
  }
}

}  // namespace

const View& Scope::value(const std::string& name) const {
  const auto found = values.find(name);
  require(!unrounded.contains(name),
          "only MatMulInteger and ConvInteger can read '{}', which is quantised dynamically; use "
          "the float model",
          name);
  require(!sequences.contains(name), "'{}' is a sequence, where a tensor is needed", name);
  require(found != values.end(),
          "the tensor '{}' is missing: no input, initialiser or earlier node gives it, or it is "
          "an optional output that is not supported",
          name);
  return found->second;
}

void Scope::define(const std::string& name, const View& view) {
  values.insert_or_assign(name, view);
  padded.erase(name);
  widened.erase(name);
}

void Scope::define(const std::string& name, const Constant& constant) {
  define(name, builder.constant(constant.tensor, name));
  set_element(name, constant.element);
}

void Scope::alias(const std::string& name, const std::string& source) {
  if (!sequences.contains(source) && !unrounded.contains(source)) value(source);  // it must exist
  copy_entry(values, name, source);
  copy_entry(padded, name, source);
  copy_entry(widened, name, source);
  copy_entry(unrounded, name, source);
  copy_entry(sequences, name, source);
}

void Scope::set_element(const std::string& name, const ElementType& element) {
  if (element.exact) {
    widened.erase(name);
  } else {
    widened[name] = element;
  }
}

ElementType Scope::element_of(const std::string& name) const {
  const auto found = widened.find(name);
  return found == widened.end() ? element_type(value(name).type) : found->second;
}

bool Call::has_input(std::size_t position) const {
  return position < node.inputs.size() && !node.inputs[position].empty();
}

View Call::input(std::size_t position) const {
  require(has_input(position), "it lacks input {}", position);
  return scope.value(node.inputs[position]);
}

View Call::real_input(std::size_t position, Index least_rank) const {
  View view = input(position);
  require(view.real(), "input '{}' must hold floats, not {}", node.inputs[position],
          name_of(view.type));
  require(view.rank() >= least_rank, "input '{}' must have rank {} or more, not {}",
          node.inputs[position], least_rank, view.rank());
  return view;
}

std::vector<View> Call::inputs() const {
  std::vector<View> views{input(0)};
  while (views.size() < node.inputs.size()) views.push_back(input(views.size()));
  return views;
}

ElementType Call::input_element(std::size_t position) const {
  require(has_input(position), "it lacks input {}", position);
  return scope.element_of(node.inputs[position]);
}

Tensor Call::constant(std::size_t position) const {
  const View view = input(position);
  require(view.constant, "input '{}' must not change with the sample; export it as a constant",
          node.inputs[position]);
  return builder.read(view);
}

Shape Call::constant_integers(std::size_t position) const {
  const View view = input(position);
  require(!view.real(), "input '{}' must hold integers", node.inputs[position]);
  require(view.size() <= kMostListed, "input '{}' lists over 2^24 numbers", node.inputs[position]);
  const Tensor tensor = constant(position).converted_to(DType::i64);
  return {tensor.values<Index>().begin(), tensor.values<Index>().end()};
}

double Call::constant_number(std::size_t position) const {
  const View view = input(position);
  require(view.size() == 1, "input '{}' must be one number", node.inputs[position]);
  return constant(position).at(0);
}

const Attribute& Call::find(std::string_view attribute) {
  const auto found = node.attributes.find(attribute);
  require(found != node.attributes.end(), "it lacks the attribute '{}'", attribute);
  asked_.emplace(attribute);
  return found->second;
}

Index Call::integer(std::string_view attribute, Index otherwise) {
  return optional(attribute, otherwise);
}

double Call::real(std::string_view attribute, float otherwise) {
  return optional(attribute, otherwise);
}

bool Call::flag(std::string_view attribute, bool otherwise) {
  return integer(attribute, otherwise ? 1 : 0) != 0;
}

Index Call::axis(Index otherwise, Index rank) {
  return resolve_axis(integer("axis", otherwise), rank);
}

std::string Call::choice(std::string_view attribute,
                         std::initializer_list<std::string_view> words) {
  std::string word = optional(attribute, std::string(*words.begin()));
  if (std::ranges::find(words, word) != words.end()) return word;
  const std::vector<std::string> known(words.begin(), words.end());
  fail<InputError>("{} = '{}' is not supported; use one of {}", attribute, word, join(known));
}

std::optional<Shape> Call::list(std::string_view attribute, std::size_t position) {
  if (has_input(position)) return constant_integers(position);
  return has(attribute) ? std::optional(required<Shape>(attribute)) : std::nullopt;
}

void Call::expect(std::string_view attribute, Index only) {
  const Index value = integer(attribute, only);
  require(value == only, "{} = {} is not supported; only {} is", attribute, value, only);
}

Attributes Call::other_attributes() {
  Attributes others;
  for (const auto& attribute : node.attributes) {
    if (asked_.insert(attribute.first).second) others.insert(attribute);
  }
  return others;
}

void Call::refuse_other_attributes() const {
  for (const auto& attribute : node.attributes) {
    require(asked_.contains(attribute.first), "the attribute '{}' is not supported",
            attribute.first);
  }
}

std::string Call::input_name(std::size_t position) const {
  return has_input(position) ? node.inputs[position] : "";
}

std::string Call::fresh_name() {
  return fmt::format("{} (step {})", node.outputs[0], ++names_made_);
}

std::string Call::step(const std::string& op, std::vector<std::string> inputs,
                       Attributes attributes) {
  std::string result = fresh_name();
  scope.lower(
      ModelNode{node.name, op, std::move(inputs), {result}, std::move(attributes), node.opset});
  return result;
}

std::string Call::named(const View& view) {
  std::string name = fresh_name();
  scope.define(name, view);
  return name;
}

std::string Call::named(const std::string& value) {
  std::string name = fresh_name();
  scope.alias(name, value);
  return name;
}

void Call::output(const std::string& value, std::size_t position) {
  if (wants_output(position)) scope.alias(node.outputs[position], value);
}

bool Call::wants_output(std::size_t position) const {
  return position < node.outputs.size() && !node.outputs[position].empty();
}

void Call::output(const View& view, std::size_t position) {
  const auto first = scope.widened.find(input_name(0));
  const bool inherits = first != scope.widened.end() && first->second.held_as == view.type;
  output(view, inherits ? first->second : element_type(view.type), position);
}

void Call::output(const View& view, const ElementType& element, std::size_t position) {
  require_few_axes(view.rank());
  element_count(view.shape);  // refuses an absurd shape
  if (!wants_output(position)) return;
  scope.define(node.outputs[position], view);
  scope.set_element(node.outputs[position], element);
}

void Call::output_indices(const View& view, std::size_t position) {
  output(view, element_type(DType::i64), position);
}

void Call::output_sequence(std::vector<View> views) {
  scope.sequences[node.outputs[0]] = std::move(views);
  scope.set_element(node.outputs[0], input_element(0));
}

void check_list(std::string_view name, const Shape& values, Index count, Index least) {
  constexpr Index kMost = Index{1} << 24;
  const auto is_sane = [&](Index value) {
    return value >= std::max(least, -kMost) && value <= kMost;
  };
  require(std::ssize(values) == count, "{} has {} values, but needs {}", name, values.size(),
          count);
  if (!std::ranges::all_of(values, is_sane)) {
    fail<InputError>("{} = {} is out of range: each must be from {} to {}", name, to_string(values),
                     std::max(least, -kMost), kMost);
  }
}

void check_shape(std::string_view name, const View& view, const Shape& shape) {
  if (view.shape != shape) {
    fail<InputError>("the shape of its {} must be {}, not {}", name, to_string(shape),
                     to_string(view.shape));
  }
}

}  // namespace acim::graph
