#include <algorithm>

#include "graph/operators/operators.hpp"

namespace acim::graph {
namespace {

constexpr Index kMostSteps = 8192;

// The positions of the inputs that RNN, GRU and LSTM share; the LSTM's cell state follows.
constexpr std::size_t kWeights = 1;
constexpr std::size_t kRecurrence = 2;
constexpr std::size_t kBias = 3;
constexpr std::size_t kLengths = 4;
constexpr std::size_t kFirstState = 5;
constexpr std::size_t kPeepholes = 7;

/// The hidden state, then an LSTM's cell state; each is [batch, hidden].
using State = std::vector<View>;

/// One direction of a recurrent layer. Every step reads the same weight constants.
struct Direction {
  Call& call;
  Index number;
  Index hidden;
  std::vector<std::string> activations;

  /// This direction's part of an input; zeros if the model leaves the input out.
  View parameter(std::size_t position, Index extent) const {
    if (!call.has_input(position)) return call.builder.filled(DType::f32, 0, {extent});
    return indexed(call.input(position), 0, number);
  }

  /// `count` gates from `first` on, out of the last axis.
  View gates(const View& all, Index first, Index count = 1) const {
    return sliced(all, all.rank() - 1, first * hidden, count * hidden);
  }

  /// state * R^T for some gates, then the epilogue.
  View recur(const View& state, Index first, Index count, const Epilogue& epilogue) const {
    const View weights = swapped(indexed(call.input(kRecurrence), 0, number), 0, 1);
    return matmul(call.builder, state, gates(weights, first, count), epilogue);
  }

  Term activated(std::size_t which, const Term& x) const {
    const double bound = call.real("clip", 0);
    return activate(activations[which], call.has("clip") ? clamp(x, -bound, bound) : x);
  }
};

/// `driven` is what the step's input adds to the gates, with the biases: [batch, gates * hidden].
using Step = State (*)(const Direction&, const View& driven, const State&);

struct Cell {
  Index gates;
  std::size_t states;
  std::vector<std::string> activations;
  Step step;
  /// How many gates, from the first, may add their recurrent bias to the input's.
  Index gates_with_one_bias;
};

State rnn_step(const Direction& layer, const View& driven, const State& state) {
  return {layer.recur(state[0], 0, 1,
                      [&](const Term& sum) { return layer.activated(0, sum + driven); })};
}

State gru_step(const Direction& layer, const View& driven, const State& state) {
  Builder& builder = layer.call.builder;
  const View& h = state[0];
  const View gates = layer.recur(h, 0, 2, [&](const Term& sum) {
    return layer.activated(0, sum + layer.gates(driven, 0, 2));
  });
  const View update = layer.gates(gates, 0);
  const View reset = layer.gates(gates, 1);
  const View bias = layer.gates(layer.parameter(kBias, 6 * layer.hidden), 5);
  const bool resets_after = layer.call.flag("linear_before_reset");
  const View recalled = layer.recur(resets_after ? h : map(builder, reset * h), 2, 1,
                                    [&](const Term& sum) { return sum + bias; });
  const Term candidate =
      layer.activated(1, layer.gates(driven, 2) + (resets_after ? reset * recalled : recalled));
  return {map(builder, (1 - update) * candidate + update * h)};
}

State lstm_step(const Direction& layer, const View& driven, const State& state) {
  Call& call = layer.call;
  const View gates = layer.recur(state[0], 0, 4, [&](const Term& sum) { return sum + driven; });
  // ONNX orders the gates input, output, forget, cell.
  const auto gate = [&](Index which, const View& cell) {
    Term sum = layer.gates(gates, which);
    if (call.has_input(kPeepholes)) {
      sum = sum + cell * layer.gates(layer.parameter(kPeepholes, 3 * layer.hidden), which);
    }
    return layer.activated(0, sum);
  };
  const Term admit = gate(0, state[1]);
  const Term keep = call.flag("input_forget") ? 1 - admit : gate(2, state[1]);
  const View cell =
      map(call.builder, keep * state[1] + admit * layer.activated(1, layer.gates(gates, 3)));
  return {map(call.builder, gate(1, cell) * activate(layer.activations[2], cell)), cell};
}

/// Unrolls a layer over time.
class Unroller {
 public:
  Unroller(Call& call, Cell cell)
      : call_(call),
        builder_(call.builder),
        cell_(std::move(cell)),
        batch_first_(call.flag("layout")),
        x_(time_first(call.real_input(0, 3))),
        hidden_(call.real_input(kRecurrence, 3).shape[2]),
        direction_(call.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == "bidirectional" ? 2 : 1) {
    check_inputs();
  }

  void lower() {
    // For each output, its part from each direction.
    std::vector<std::vector<View>> outputs(1 + cell_.states);
    for (Index number = 0; number < directions_; ++number) {
      const std::vector<View> results = run({call_, number, hidden_, activations(number)});
      for (std::size_t at = 0; at < outputs.size(); ++at) {
        outputs[at].push_back(unsqueezed(results[at], at == 0 ? 1 : 0));
      }
    }
    const View y = concatenate(builder_, outputs[0], 1);
    call_.output(batch_first_ ? transposed(y, {2, 0, 1, 3}) : y);
    for (std::size_t at = 1; at < outputs.size(); ++at) {
      call_.output(time_first(concatenate(builder_, outputs[at], 0)), at);
    }
  }

 private:
  View time_first(const View& view) const { return batch_first_ ? swapped(view, 0, 1) : view; }
  Index steps() const { return x_.shape[0]; }
  Index batch() const { return x_.shape[1]; }

  void check_inputs() {
    call_.expect("hidden_size", hidden_);
    require(x_.rank() == 3, "its input must have rank 3");
    require(steps() >= 1 && steps() <= kMostSteps, "it has {} steps, but must have 1 to {}",
            steps(), kMostSteps);
    const Index width = cell_.gates * hidden_;
    const auto check = [&](std::string_view name, std::size_t position, const Shape& shape) {
      if (call_.has_input(position)) check_shape(name, call_.input(position), shape);
    };
    check("weights", kWeights, {directions_, width, x_.shape[2]});
    check("recurrent weights", kRecurrence, {directions_, width, hidden_});
    check("bias", kBias, {directions_, 2 * width});
    check("sequence lengths", kLengths, {batch()});
    check("peepholes", kPeepholes, {directions_, 3 * hidden_});
    for (std::size_t at = 0; at < cell_.states; ++at) {
      check("initial state", kFirstState + at,
            batch_first_ ? Shape{batch(), directions_, hidden_}
                         : Shape{directions_, batch(), hidden_});
    }
  }

  std::vector<std::string> activations(Index number) {
    if (!call_.has("activations")) return cell_.activations;
    const auto names = call_.required<std::vector<std::string>>("activations");
    const Index each = std::ssize(cell_.activations);
    require(std::ssize(names) >= directions_ * each, "it needs {} activations", directions_ * each);
    return {names.begin() + number * each, names.begin() + (number + 1) * each};
  }

  State initial_state(Index number) {
    State state;
    for (std::size_t position = kFirstState; state.size() < cell_.states; ++position) {
      state.push_back(call_.has_input(position)
                          ? indexed(time_first(call_.real_input(position)), 0, number)
                          : builder_.filled(DType::f32, 0, {batch(), hidden_}));
    }
    return state;
  }

  /// The input's share of the gates, for all steps in one product.
  View drive(const Direction& layer) {
    const View weights = swapped(indexed(call_.input(kWeights), 0, layer.number), 0, 1);
    if (!call_.has_input(kBias)) return matmul(builder_, x_, weights);
    const View both = layer.parameter(kBias, 2 * cell_.gates * hidden_);
    const View recurrent = pad(builder_, layer.gates(both, cell_.gates, cell_.gates_with_one_bias),
                               {0}, {(cell_.gates - cell_.gates_with_one_bias) * hidden_});
    const View bias = map(builder_, layer.gates(both, 0, cell_.gates) + recurrent);
    return matmul(builder_, x_, weights, [&](const Term& sum) { return sum + bias; });
  }

  bool has_initial_state() const {
    return call_.has_input(kFirstState) || call_.has_input(kFirstState + 1);
  }

  bool has_short_sequences() const {
    if (!call_.has_input(kLengths)) return false;
    return !call_.input(kLengths).constant ||
           call_.constant_integers(kLengths) != Shape(batch(), steps());
  }

  /// The hidden state of every step, then the last states.
  std::vector<View> run(const Direction& layer) {
    const View driven = drive(layer);
    const bool backwards = layer.number == 1 || direction_ == "reverse";
    const bool masked = has_short_sequences();
    State state = initial_state(layer.number);
    std::vector<View> sequence(steps());
    for (Index done = 0; done < steps(); ++done) {
      const Index time = backwards ? steps() - 1 - done : done;
      State next = cell_.step(layer, indexed(driven, 0, time), state);
      View shown = next[0];
      if (masked) {
        const Term live = less(static_cast<double>(time), along(call_.input(kLengths), 0, 2));
        shown = map(builder_, select(live, shown, 0));
        for (std::size_t at = 0; at < next.size(); ++at) {
          next[at] = map(builder_, select(live, next[at], state[at]));
        }
      }
      sequence[time] = unsqueezed(shown, 0);
      state = std::move(next);
    }
    if (masked && has_initial_state()) {
      // As in onnxruntime, an empty sequence ends in zeros, and not in its initial state.
      const View lengths = along(call_.input(kLengths), 0, 2);
      for (View& last : state) last = map(builder_, select(lengths, last, 0));
    }
    state.insert(state.begin(), concatenate(builder_, sequence, 0));
    return state;
  }

  Call& call_;
  Builder& builder_;
  Cell cell_;
  bool batch_first_;
  View x_;
  Index hidden_;
  std::string direction_;
  Index directions_;
};

Lowering recurrent(Cell cell) {
  return [cell = std::move(cell)](Call& call) { Unroller(call, cell).lower(); };
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"GRU", recurrent({3, 1, {"Sigmoid", "Tanh"}, gru_step, 2})},
      {"LSTM", recurrent({4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step, 4})},
      {"RNN", recurrent({1, 1, {"Tanh"}, rnn_step, 1})},
  };
}

}  // namespace acim::graph
