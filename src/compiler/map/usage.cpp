#include "compiler/map/usage.hpp"

#include "acim/perf/cost.hpp"

namespace acim::compiler {
namespace {

using enum perf::Resource;

void add_messages(const config::Chip& chip, double messages, Index bytes, perf::Resource port,
                  perf::Resource wire, perf::Cycles& cycles) {
  cycles[port] += messages * real(ceil_div(bytes, chip.sram.word_bytes));
  cycles[wire] += messages * real(perf::message_flits(chip.noc, bytes, false));
}

}  // namespace

artifact::Turns tokens_kept(const Read& read, const Input& input, const artifact::Turns& steps) {
  const artifact::Turns kept = input.footprint.tokens_for(steps);
  return kept.before(read.tokens) > 0 ? kept : artifact::Turns{};
}

Index tokens_among(const Read& read, const artifact::Turns& kept, Index hold) {
  if (kept.takes_all()) return hold;
  // The turns start afresh with each sample, so a hold can meet one more run there.
  const Index rest = hold % read.tokens;
  const Index in_sample = kept.before(read.tokens);
  const Index at_seam = rest > 0 && read.tokens % kept.stride != 0 ? kept.run : 0;
  const Index in_rest = artifact::Turns{0, kept.run, kept.stride}.before(rest) + at_seam;
  return hold / read.tokens * in_sample + std::min({in_rest, rest, in_sample});
}

Index Usage::bytes() const {
  Index all = lasting_bytes + local_bytes;
  for (const auto& [phase, bytes] : early_bytes) all += bytes;
  return all;
}

Usage usage_of(const Dataflow& dataflow, std::span<const Choice> choices, const Stage& stage,
               const Choice& choice, const Part& part, const artifact::Turns& steps) {
  const config::Chip& chip = dataflow.chip();
  const Index word = chip.sram.word_bytes;
  const double header = real(chip.noc.flits_for(0));
  Usage usage;
  usage.steps = steps.before(choice.option->steps);
  const double own_steps = real(usage.steps);
  perf::Cycles& cycles = usage.cycles;
  cycles.add(part.step, own_steps);
  usage.lasting_bytes = part.constant_bytes;
  const bool is_alone = chip.tiles() == 1 && !stage.is_at_edge(chip);

  for (const Input& input : part.inputs) {
    const Read& read = stage.reads[input.read];
    if (read.in_dram) continue;
    const Stage& writer = dataflow.stages[read.writer];
    const artifact::Turns kept = tokens_kept(read, input, steps);
    const Index token_bytes = input.footprint.window.size() * read.element_bytes;
    const Index bytes =
        round_up(tokens_among(read, kept, choice.holds[input.read]) * token_bytes, word);
    if (read.history > 0) {
      usage.lasting_bytes += bytes;
    } else if (writer.phase < stage.phase) {
      usage.early_bytes.emplace_back(writer.phase, bytes);
    } else {
      usage.local_bytes += bytes;
    }
    // What an earlier phase writes arrives while this stage is idle.
    if (writer.phase < stage.phase || (is_alone && !writer.is_at_edge(chip))) continue;
    const Tiling& sent = choices[read.writer].option->tiling;
    const Index together =
        std::max<Index>(1, sent.positions() * writer.width() / read.token_elements);
    const Index message = std::min(kept.takes_all() ? together : kept.run, together) *
                          std::min(token_bytes, sent.columns * read.element_bytes);
    add_messages(chip, ratio(kept.before(read.tokens) * token_bytes, message), message, dma_writes,
                 ejection, cycles);
    cycles[injection] += header * own_steps;
  }
  if (const Index terms = part.role.terms.size(); terms > 0) {
    usage.local_bytes += terms * round_up(choice.steps_in_flight * part.sum_bytes, word);
    if (!is_alone)
      add_messages(chip, own_steps * real(terms), part.sum_bytes, dma_writes, ejection, cycles);
  }
  if (part.result_bytes > 0 && (!is_alone || (part.writes_output && stage.feeds_edge))) {
    const double messages = own_steps * real(part.writes_output ? stage.readers : 1);
    usage.local_bytes += round_up(choice.steps_in_flight * part.result_bytes, word);
    add_messages(chip, messages, part.result_bytes, dma_reads, injection, cycles);
    cycles[ejection] += header * messages;
  }
  cycles[link] = cycles[ejection];
  cycles[banks] = perf::bank_cycles(chip.sram, cycles);
  if (!stage.is_on(chip.noc.host_terminal()))
    cycles[controller] = real(perf::completion_cycles(chip.controller));
  return usage;
}

const perf::Cycles& comfortable_shares() {
  static const perf::Cycles shares = [] {
    perf::Cycles made;
    made.of.fill(0.75);
    for (const perf::Resource resource : {array, systolic, host_link_in, host_link_out, dram})
      made[resource] = 1;
    for (const perf::Resource resource : {injection, ejection, link, banks}) made[resource] = 0.6;
    made[simd] = 0.85;
    return made;
  }();
  return shares;
}

bool is_shared(perf::Resource resource) {
  return resource == link || resource == chip_link || resource == host_link_in ||
         resource == host_link_out || resource == dram;
}

}  // namespace acim::compiler
