#pragma once

#include <array>

#include "acim/result/counter.hpp"

/// Counters that the simulated chip and the `estimate` engine both report.
namespace acim::result {

inline constexpr CounterKind kArrayBusy{
    "busy_cycles", "cycles", "The array is active: driven, settling or held for its ADCs"};
inline constexpr CounterKind kRowDriveTime{
    "row_drive_time", "cycles", "Of the busy cycles, those that drive rows and let them settle"};
inline constexpr CounterKind kRowDrives{"row_drives", "rows", "Rows driven, once for each phase"};
inline constexpr CounterKind kArrayMacs{"macs", "MACs",
                                        "Rows times columns of each firing, empty cells included"};
inline constexpr CounterKind kAdcBusy{"busy_cycles", "cycles", "Sampling, converting or capturing"};
inline constexpr CounterKind kRounds{"rounds", "rounds",
                                     "Times that the converters worked side by side"};
inline constexpr CounterKind kSequencerSteps{"steps", "steps", "Input vectors fetched"};
inline constexpr CounterKind kSimdBusy{"busy_cycles", "cycles", "The lanes are working"};
inline constexpr CounterKind kOperations{"operations", "operations", "16-bit lane operations",
                                         Event::lane_operation};

inline constexpr CounterKind kSystolicBusy{"busy_cycles", "cycles",
                                           "The array works on a block, fill and drain included"};
inline constexpr CounterKind kFeedTime{
    "feed_time", "cycles", "Of the busy cycles, those in which no other block could have started"};
inline constexpr CounterKind kSystolicMacs{"macs", "MACs", "Products that the cells computed"};
inline constexpr CounterKind kClockedCells{"clocked_cells", "cell-cycles",
                                           "Cells that multiplied or passed on a sum"};
inline constexpr CounterKind kScratchpadBytes{"scratchpad_bytes", "bytes",
                                              "Read from and written to the scratchpad"};
inline constexpr CounterKind kOutputOperations{"output_operations", "operations",
                                               "Of the output unit's lanes"};
inline constexpr CounterKind kLoadedBytes{"loaded_bytes", "bytes", "Operands fetched from DRAM"};
inline constexpr CounterKind kStoredBytes{"stored_bytes", "bytes", "Results written to DRAM"};

inline constexpr CounterKind kWordsRead{"words_read", "words", "Words read, whole or in part",
                                        Event::sram_word};
inline constexpr CounterKind kWordsWritten{"words_written", "words",
                                           "Words written, whole or in part", Event::sram_word};
inline constexpr CounterKind kBytesSent{"bytes_sent", "bytes",
                                        "Payload handed to the network, a multicast counting once"};
inline constexpr CounterKind kBytesReceived{"bytes_received", "bytes",
                                            "Payload taken from the network"};
inline constexpr CounterKind kDataPackets{"data_packets", "packets", "Packets sent with payload"};
inline constexpr CounterKind kCreditPackets{"credit_packets", "packets",
                                            "Packets sent to give back room"};

inline constexpr CounterKind kControllerBusy{"busy_cycles", "cycles", "Executing instructions"};
inline constexpr CounterKind kInstructions{"instructions", "instructions", "Instructions retired",
                                           Event::instruction};

inline constexpr CounterKind kToHostBytes{
    "to_host_bytes", "bytes", "Sent to the host, packet overhead included", Event::host_link_byte};
inline constexpr CounterKind kToHostOccupancy{"to_host_occupancy", "cycles",
                                              "Time in which the lane to the host was sending"};
inline constexpr CounterKind kToChipBytes{
    "to_chip_bytes", "bytes", "Sent to the chip, packet overhead included", Event::host_link_byte};
inline constexpr CounterKind kToChipOccupancy{"to_chip_occupancy", "cycles",
                                              "Time in which the lane to the chip was sending"};
inline constexpr CounterKind kDramBytes{"moved_bytes", "bytes",
                                        "Whole granules moved on the channels", Event::dram_byte};
inline constexpr CounterKind kDramOccupancy{"occupancy", "cycles",
                                            "Time that a channel moved data, on average"};

inline constexpr CounterKind kCallBytes{
    "call_bytes", "bytes",
    "Operands and results of the host's processor, as framed on the host link",
    Event::host_link_byte};
inline constexpr CounterKind kCrossedBytes{
    "crossed_bytes", "bytes", "Whole flits sent to the other chip", Event::chip_link_byte};
inline constexpr CounterKind kChipLinkOccupancy{
    "occupancy", "link-cycles",
    "Time that those bytes took; over the elapsed cycles, the utilisation"};

/// The block that holds those two, for a chip link as config::chip_link_under numbers it.
inline std::string chip_link_path(int number) {
  return "chip_" + std::to_string((number + 1) / 2) +
         (number % 2 == 0 ? ".south_link" : ".north_link");
}

constexpr CounterKind link_flits(std::string_view name, Event event) {
  return {name, "flits",
          "Flits sent on this output; over the elapsed cycles, its link's utilisation", event};
}
/// In the order of config::Port.
inline constexpr std::array kLinkFlits{
    link_flits("flits_east", Event::flit_east), link_flits("flits_west", Event::flit_west),
    link_flits("flits_south", Event::flit_south), link_flits("flits_north", Event::flit_north),
    link_flits("flits_local", Event::flit_local)};

}  // namespace acim::result
