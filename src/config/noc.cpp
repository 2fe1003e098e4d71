#include "acim/config/noc.hpp"

#include <fmt/core.h>

#include <algorithm>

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

}  // namespace acim::config
