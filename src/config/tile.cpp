#include "acim/config/tile.hpp"

namespace acim::config {

using enum Stage;

void SramConfig::describe(Fields& fields) {
  fields.number({"bytes", compile, "bytes", "Capacity of a tile's SRAM", Affects::mapping}, &bytes,
                {256, 1 << 30});
  fields.number({"banks", run, "", "Banks that work in parallel"}, &banks, {1, 1024});
  fields.number({"ports", run, "", "Words that one bank serves in a cycle"}, &ports, {1, 8});
  fields.number({"word_bytes", run, "bytes", "What one requester moves in a cycle"}, &word_bytes,
                {1, 1024});
  fields.number({"latency_cycles", run, "cycles", "From an access's last word to its reply"},
                &latency_cycles, {1, 1000});
  fields.choice({"interleave", run, "",
                 "How words spread over banks: in turn, in turn with each lap rotated, or in one "
                 "block a bank"},
                interleave, {"word", "swizzle", "block"});
  fields.choice(
      {"arbitration", run, "",
       "Who wins a bank: each in turn, the sequencer before SIMD before DMA, or the oldest access"},
      arbitration, {"round_robin", "priority", "oldest"});
}

void SequencerConfig::describe(Fields& fields) {
  fields.number(
      {"input_registers", run, "vectors", "Input vectors that wait at an array while it fires"},
      &input_registers, {1, 64});
}

void SimdConfig::describe(Fields& fields) {
  fields.number({"lanes", run, "", "16-bit operations in a cycle"}, &lanes, {1, 65536});
  fields.number({"pipeline_cycles", run, "cycles", "From a step's last operation to its result"},
                &pipeline_cycles, {0, 1000});
  fields.number({"accumulator_bits", run, "bits",
                 "Width of the sum of an array's columns; a sum beyond it stops the run"},
                &accumulator_bits, {8, 32});
}

void StressConfig::describe(Fields& fields) {
  fields.number(
      {"delay_cycles", run, "cycles", "Most seeded random delay added to each message and credit"},
      &delay_cycles, {1, 100000});
  fields.number(
      {"lost_packet", run, "", "Which of the host node's data packets is lost, counting from 1"},
      &lost_packet, {1, 1e15});
  fields.number(
      {"lost_credit", run, "", "Which of the host node's credit packets is lost, counting from 1"},
      &lost_credit, {1, 1e15});
}

}  // namespace acim::config
