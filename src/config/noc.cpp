#include "acim/config/noc.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "acim/base/error.hpp"

namespace acim::config {

using enum Stage;

void NocConfig::describe(Fields& fields) {
  fields.number({"width", compile, "tiles", "Columns of the mesh"}, &width, {1, 256});
  fields.number({"height", compile, "tiles", "Rows of the mesh"}, &height, {1, 256});
  fields.number({"vcs", run, "", "Virtual channels on each link"}, &vcs, {1, 16});
  fields.number({"buffer_flits", run, "flits", "Depth of each virtual channel's buffer"},
                &buffer_flits, {1, 1024});
  fields.number({"flit_bytes", run, "bytes", "What a link carries in one cycle"}, &flit_bytes,
                {1, 1024});
  fields.number({"header_bytes", run, "bytes", "Header in front of each packet's payload"},
                &header_bytes, {0, 64});
  fields.number({"packet_bytes", run, "bytes", "Most payload in one packet"}, &packet_bytes,
                {1, 65536});
  fields.choice({"routing", run, "",
                 "The dimension that a packet crosses first, unless its stream says otherwise"},
                routing, {"xy", "yx"});
  fields.number(
      {"networks", run, "", "Physical networks; a second one carries the control packets"},
      &networks, {1, 2});
  fields.number({"interface_packets", run, "packets",
                 "Depth of each queue between an endpoint and its network interface"},
                &interface_packets, {1, 1024});
  fields.number({"routing_cycles", run, "cycles",
                 "Time for a router to route a head flit; none with look-ahead routing"},
                &routing_cycles, {0, 1000});
  fields.number({"vc_allocation_cycles", run, "cycles",
                 "From a head flit's getting a virtual channel to its first bid for the switch"},
                &vc_allocation_cycles, {0, 1000});
  fields.number({"switch_cycles", run, "cycles", "Switch allocation and traversal, pipelined"},
                &switch_cycles, {1, 1000});
  fields.number({"link_cycles", run, "cycles", "Time on a link, for flits and for credits"},
                &link_cycles, {0, 1000});
  fields.number({"credit_cycles", run, "cycles",
                 "From a flit's leaving a buffer until its credit is on the link back"},
                &credit_cycles, {1, 1000});
}

void NocConfig::check() const {
  require(most_payload_bytes(/*multicast=*/true) >= 1,
          "a virtual channel's buffer (noc.buffer_flits = {} of noc.flit_bytes = {}) has no room "
          "for payload behind noc.header_bytes = {}, and a multicast packet must fit it; deepen "
          "the buffer, widen the flit or shorten the header",
          buffer_flits, flit_bytes, header_bytes);
}

std::string NocConfig::terminal_name(int terminal) const {
  if (terminal == host_terminal()) return "host";
  if (terminal == dram_terminal()) return "dram";
  return fmt::format("tile_{}_{}", terminal % width, terminal / width);
}

Index NocConfig::flits_for(Index payload_bytes) const {
  return std::max<Index>(1, ceil_div(header_bytes + payload_bytes, flit_bytes));
}

Index NocConfig::most_payload_bytes(bool multicast) const {
  const Index one_buffer = Index{buffer_flits} * flit_bytes - header_bytes;
  return multicast ? std::min<Index>(packet_bytes, one_buffer) : packet_bytes;
}

Cycle NocConfig::zero_load_cycles(Index hops, Index flits) const {
  const Cycle credit_loop = switch_cycles + credit_cycles + 2 * link_cycles;
  const Cycle credit_waits =
      (flits - 1) / buffer_flits * std::max<Cycle>(0, credit_loop - buffer_flits);
  return 1 + link_cycles + (hops + 1) * hop_cycles() + (flits - 1) + credit_waits;
}

}  // namespace acim::config
