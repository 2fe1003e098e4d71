#include "compiler/map/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace acim::compiler {
namespace {

/// The most whole things in `amount`, which rounding may have left a hair short.
Index whole_count(double amount) {
  return static_cast<Index>(std::floor(amount + 1e-6 + amount * 1e-9));
}

/// A stream between two stages of one phase.
class Edge {
 public:
  Edge(const Dataflow& dataflow, const Read& read, const Choice& writer, const Choice& reader)
      : read_(read),
        writer_(writer),
        reader_(reader),
        lag_(read.lags->in_rounds_of(reader.round_positions())) {
    burst_ = std::min(read.tokens * read.token_elements,
                      writer.round_positions() * dataflow.stages[read.writer].width());
    unit_ = std::gcd(lag_.unit * read.token_elements, burst_);
  }

  /// How long after its writer the reader can start.
  double least_delay() const {
    // In DRAM a replica also waits for the tokens that it passes over.
    const double passed = read_.in_dram && reader_.replicas > 1
                              ? ratio(reader_.round_steps, reader_.option->steps)
                              : 0;
    return writer_.span + passed +
           std::max(0.0, lag_.lead - ratio(unit_, read_.token_elements)) / real(read_.tokens);
  }

  /// Room is taken as the writer's round starts. It is free again once the reader's last round that
  /// uses it is over, and not before the token has arrived.
  Index tokens_held() const {
    const double tokens = real(read_.tokens);
    const double kept = tokens * (reader_.start - writer_.start + reader_.span) + lag_.trail;
    const Index token = read_.token_elements;
    Index held = whole_count(real(token) * std::max(kept, tokens * writer_.span)) + burst_;
    if (read_.tokens * token % unit_ == 0) held -= held % unit_;
    return std::max(lag_.least, ceil_div(held, token));
  }

 private:
  const Read& read_;
  const Choice& writer_;
  const Choice& reader_;
  const Lag& lag_;
  Index burst_;  ///< the elements of the writer's round
  Index unit_;   ///< both rounds' edges fall on multiples of so many
};

bool is_within_phase(const Dataflow& dataflow, const Stage& reader, const Read& read) {
  return dataflow.stages[read.writer].phase == reader.phase;
}

double earliest_start(const Dataflow& dataflow, std::span<const Choice> choices, const Stage& stage,
                      const Choice& choice) {
  double start = 0;
  for (const Read& read : stage.reads) {
    if (!is_within_phase(dataflow, stage, read)) continue;
    const Choice& writer = choices[read.writer];
    start = std::max(start, writer.start + Edge(dataflow, read, writer, choice).least_delay());
  }
  return start;
}

/// A ring that holds whole samples never stops its writer within them.
void find_holds(const Dataflow& dataflow, std::span<const Choice> choices, const Stage& stage,
                const Buffering& buffering, Choice& choice) {
  if (dataflow.phases() > 1)
    choice.steps_in_flight = std::min(
        choice.steps_in_flight, dataflow.batch * choice.turns(0).before(choice.option->steps));
  choice.holds.clear();
  for (const Read& read : stage.reads) {
    const Index batch = dataflow.batch * read.tokens + read.history;
    if (!is_within_phase(dataflow, stage, read)) {
      choice.holds.push_back(batch);
      continue;
    }
    Index held = Edge(dataflow, read, choices[read.writer], choice).tokens_held();
    if (dataflow.phases() > 1) held = std::min(held, batch);
    if (buffering.one_sample && !read.in_dram) held = std::min(held, read.tokens + read.history);
    choice.holds.push_back(held);
  }
}

/// The SRAM that a stage's tasks take for a whole sample of a read.
double sample_bytes(const Dataflow& dataflow, const Stage& stage, const Choice& choice, int read) {
  const Read& stream = stage.reads[read];
  if (stream.in_dram || dataflow.program.flows[stage.output].home == artifact::Home::host) return 0;
  double elements = choice.option->parts.empty() ? real(stream.token_elements) : 0;
  for (const Part& part : choice.option->parts) {
    for (const Input& input : part.inputs) {
      if (input.read != read) continue;
      const artifact::Turns kept = input.footprint.tokens_for(choice.turns(0));
      elements += real(part.alike * choice.replicas * input.footprint.window.size()) *
                  ratio(kept.run, kept.stride);
    }
  }
  return elements * real(stream.tokens * stream.element_bytes);
}

}  // namespace

void set_latency(Choice& choice, double latency, const Buffering& buffering) {
  const Index steps = choice.option->steps;
  const Index run = ceil_div(choice.round_steps, choice.replicas);
  const Index own_steps = ceil_div(steps, choice.round_steps) * run;
  const double last_start = ratio(choice.round_steps, steps) * ratio(run - 1, run);
  choice.span = buffering.slack * (latency + last_start);
  choice.steps_in_flight =
      whole_count(buffering.slack * latency * real(own_steps)) + (buffering.slack > 0 ? 2 : 1);
  if (buffering.one_sample) choice.steps_in_flight = std::min(choice.steps_in_flight, own_steps);
}

void follow_writers(const Dataflow& dataflow, std::span<const Choice> choices, int stage,
                    double delay, const Buffering& buffering, Choice& choice) {
  choice.start = earliest_start(dataflow, choices, dataflow.stages[stage], choice) + delay;
  find_holds(dataflow, choices, dataflow.stages[stage], buffering, choice);
}

std::vector<double> settle_schedule(const Dataflow& dataflow, std::span<Choice> choices,
                                    const Buffering& buffering) {
  constexpr double kNever = std::numeric_limits<double>::infinity();
  const std::vector<Stage>& stages = dataflow.stages;
  std::vector<double> gain_by_delay(stages.size());
  for (std::size_t position = 0; position < stages.size(); ++position) {
    const Stage& stage = stages[position];
    choices[position].start = earliest_start(dataflow, choices, stage, choices[position]);
    for (int read = 0; read < std::ssize(stage.reads); ++read) {
      if (!is_within_phase(dataflow, stage, stage.reads[read])) continue;
      const double bytes = sample_bytes(dataflow, stage, choices[position], read);
      gain_by_delay[stage.reads[read].writer] += bytes;
      gain_by_delay[position] -= bytes;
    }
  }
  std::vector<double> latest(stages.size(), kNever);
  for (std::size_t position = stages.size(); position-- > 0;) {
    const Stage& stage = stages[position];
    Choice& choice = choices[position];
    if (latest[position] < kNever && (stage.is_relay || gain_by_delay[position] >= 0))
      choice.start = std::max(choice.start, latest[position]);
    for (const Read& read : stage.reads) {
      if (!is_within_phase(dataflow, stage, read)) continue;
      const double delay = Edge(dataflow, read, choices[read.writer], choice).least_delay();
      latest[read.writer] = std::min(latest[read.writer], choice.start - delay);
    }
  }
  std::vector<double> delays;
  for (std::size_t position = 0; position < stages.size(); ++position) {
    Choice& choice = choices[position];
    delays.push_back(
        std::max(0.0, choice.start - earliest_start(dataflow, choices, stages[position], choice)));
    find_holds(dataflow, choices, stages[position], buffering, choice);
  }
  return delays;
}

IdleSchedule::IdleSchedule(const Dataflow& dataflow) : choices_(dataflow.stages.size()) {
  for (Choice& choice : choices_) choice.option = &single_;
  delays_ = settle_schedule(dataflow, choices_, {});
}

}  // namespace acim::compiler
