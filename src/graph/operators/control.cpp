#include <algorithm>
#include <span>

#include "graph/limits.hpp"
#include "graph/operators/operators.hpp"

/// Branches, loops and sequences, all of which are resolved at import.
namespace acim::graph {
namespace {

/// Exporters guard shape-dependent code with If; with fixed shapes, only one branch remains.
void lower_if(Call& call) {
  const bool holds = call.constant_number(0) != 0;
  call.disregard(holds ? "else_branch" : "then_branch");
  const auto branch =
      call.required<std::shared_ptr<const Body>>(holds ? "then_branch" : "else_branch");
  call.scope.lower(*branch);
  for (std::size_t at = 0; at < branch->outputs.size(); ++at) call.output(branch->outputs[at], at);
}

View stacked(Builder& builder, std::vector<View> views, Index axis) {
  for (View& view : views) {
    require(axis <= view.rank(), "the tensors that it stacks differ in rank");
    view = unsqueezed(view, axis);
  }
  return concatenate(builder, views, axis);
}

/// The body takes the turn's number, a condition and the carried values. It gives the next
/// condition and carried values, then those that are stacked over the turns.
void lower_loop(Call& call) {
  Scope& scope = call.scope;
  const auto body = call.required<std::shared_ptr<const Body>>("body");
  const std::size_t taken = std::max<std::size_t>(call.node.inputs.size(), 2);
  require(body->inputs.size() == taken && body->outputs.size() + 1 >= taken,
          "its body does not take and give the values that it carries");
  const double turns = call.has_input(0) ? call.constant_number(0) : kMostNodeInputs + 1;
  std::vector<std::string> state{call.input_name(1)};
  if (!call.has_input(1)) {
    state[0] = call.named(call.builder.filled(DType::u8, 1, {}));
    scope.set_element(state[0], kBool);
  }
  while (state.size() + 1 < taken) state.push_back(call.input_name(state.size() + 1));
  const auto goes_on = [&] {
    const View& condition = scope.value(state[0]);
    require(condition.constant && condition.size() == 1,
            "its condition must not change with the sample; give it a fixed number of turns");
    return call.builder.read(condition).at(0) != 0;
  };
  std::vector<std::vector<View>> scans(body->outputs.size() - state.size());
  const auto scanned = std::span(body->outputs).subspan(state.size());
  const std::string outer = scope.prefix;
  for (int turn = 0; turn < turns && goes_on(); ++turn) {
    require(turn < kMostNodeInputs, "it has over {} turns", kMostNodeInputs);
    require_few_nodes(++scope.nodes_lowered);
    scope.prefix = fmt::format("{}{}.{}.", outer, call.node.name, turn);
    scope.define(body->inputs[0], call.builder.filled(DType::i64, turn, {}));
    for (std::size_t at = 1; at < taken; ++at) scope.alias(body->inputs[at], state[at - 1]);
    scope.lower(*body);
    for (std::size_t at = 0; at < state.size(); ++at) state[at] = call.named(body->outputs[at]);
    for (std::size_t at = 0; at < scans.size(); ++at) scans[at].push_back(scope.value(scanned[at]));
  }
  scope.prefix = outer;
  call.builder.enter(outer + call.node.name);
  for (std::size_t at = 1; at < state.size(); ++at) call.output(state[at], at - 1);
  for (std::size_t at = 0; at < scans.size(); ++at) {
    require(!scans[at].empty(), "it has no turns to stack");
    call.output(stacked(call.builder, scans[at], 0), scope.element_of(scanned[at]),
                state.size() - 1 + at);
  }
}

const std::vector<View>& sequence_input(const Call& call) {
  const auto found = call.scope.sequences.find(call.input_name(0));
  require(found != call.scope.sequences.end(),
          "its input must come from SplitToSequence or SequenceConstruct");
  return found->second;
}

void lower_split_to_sequence(Call& call) {
  const View x = call.input(0);
  const Index axis = call.axis(0, x.rank());
  const Index extent = x.shape[axis];
  const bool keeps_axis = call.flag("keepdims", true) || call.has_input(1);
  Shape sizes = call.has_input(1) ? call.constant_integers(1) : Shape{1};
  const bool is_even = !call.has_input(1) || call.input(1).rank() == 0;
  check_list("split", sizes, std::ssize(sizes), is_even ? 1 : 0);
  if (is_even) {
    const Index each = sizes[0];
    require(extent / each <= kMostNodeInputs, "it makes over {} parts", kMostNodeInputs);
    sizes.assign(extent / each, each);
    if (extent % each != 0) sizes.push_back(extent % each);
  }
  std::vector<View> parts;
  Index first = 0;
  for (const Index size : sizes) {
    parts.push_back(keeps_axis ? sliced(x, axis, first, size) : indexed(x, axis, first));
    first += size;
  }
  require(first == extent && first > 0, "its parts add up to {}, but the axis has extent {}", first,
          extent);
  call.output_sequence(parts);
}

void lower_sequence_at(Call& call) {
  const std::vector<View>& views = sequence_input(call);
  const Shape position = call.constant_integers(1);
  require(position.size() == 1, "its position must be one number");
  call.output(views[resolve_index(position[0], std::ssize(views))]);
}

void lower_concat_from_sequence(Call& call) {
  const std::vector<View>& views = sequence_input(call);
  const bool stacks = call.flag("new_axis");
  const Index axis = resolve_axis(call.required<Index>("axis"), views[0].rank() + (stacks ? 1 : 0));
  call.output((stacks ? stacked : concatenate)(call.builder, views, axis));
}

}  // namespace

Operators control_operators() {
  return {
      {"ConcatFromSequence", lower_concat_from_sequence},
      {"If", lower_if},
      {"Loop", lower_loop},
      {"SequenceAt", lower_sequence_at},
      {"SequenceConstruct", [](Call& call) { call.output_sequence(call.inputs()); }},
      {"SplitToSequence", lower_split_to_sequence},
  };
}

}  // namespace acim::graph
