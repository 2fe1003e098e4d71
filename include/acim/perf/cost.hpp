#pragma once

#include "acim/perf/program.hpp"

/// What a step costs the SIMD unit and the links off the chip. The chip, the mapper and the
/// estimate all ask here; an array's time is analog::firing_time.
namespace acim::perf {

/// Shifting and adding the codes of one firing into the step's totals.
Cycle combine_cycles(const config::SimdConfig& simd, Index conversions);

/// Lane operations in one step: the kernel, unless an array does it, and the expression.
Index simd_operations(const Program& program, const Task& task);
/// How long they hold the lanes. On the host node a step is a call to the host's processor: its
/// operands cross the host link, it is computed, and its results come back before the next begins.
Cycle simd_cycles(const Program& program, const Task& task, const config::Chip& chip);
/// The bytes of such a call on the host link, both ways; none for any other task.
Index host_call_bytes(const Program& program, const Task& task, const config::Chip& chip);

/// The built-in firmware's handling of one completion.
constexpr Index kCompletionInstructions = 21;
Cycle completion_cycles(const config::ControllerConfig& controller);

/// What the tensor DMA fetches for each piece of a transfer.
constexpr Index kDescriptorBytes = 64;

/// Packets on the host link for a message with this much data, and their bytes with overhead.
Index host_packets(const config::HostConfig& host, Index data_bytes);
Index host_wire_bytes(const config::HostConfig& host, Index data_bytes);

/// The most that the chip links between two terminals add to a message's time in an empty network.
Cycle chip_link_cycles(const config::NocConfig& noc, double clock_hz, int source, int destination,
                       Index flits);

/// For runs without values. Throws InputError if the task gathers by indices that are computed.
void require_known_indices(const Program& program, const Task& task);

}  // namespace acim::perf
