#include "acim/soc/noc/mesh.hpp"

#include <array>
#include <vector>

#include "soc/noc/chip_link.hpp"
#include "soc/noc/fabric.hpp"
#include "soc/noc/interface.hpp"
#include "soc/noc/router.hpp"

namespace acim::soc {
namespace {

using config::NocConfig;
using config::Port;

/// A link that carries flits, after a stage that takes `sender_cycles`.
LinkShape flit_link(const NocConfig& config, Cycle sender_cycles) {
  return {.depth = config.buffer_flits,
          .channels = config.vcs,
          .latency = sender_cycles + config.link_cycles,
          .credit_latency = config.credit_cycles + config.link_cycles};
}

/// One physical network's routers, by number.
using Network = std::vector<std::unique_ptr<Router>>;

/// Shared by all networks.
using ChipLinks = std::vector<std::unique_ptr<ChipLink>>;

ChipLinks build_chip_links(Context& context, const NocConfig& config) {
  ChipLinks links;
  for (int number = 0; number < config.chip_links(); ++number) {
    const std::string path = result::chip_link_path(number);
    links.push_back(
        std::make_unique<ChipLink>(config::chip_link_name(number).c_str(), context, path, config));
  }
  return links;
}

Network build_network(Context& context, const NocConfig& config, const ChipLinks& chip_links,
                      const std::string& kind) {
  Network routers;
  for (int number = 0; number < config.tiles(); ++number) {
    const std::string tile = config.terminal_name(number);
    routers.push_back(std::make_unique<Router>(fmt::format("{}_{}", tile, kind).c_str(), context,
                                               fmt::format("{}.{}", tile, kind), config, number));
  }
  constexpr std::array<std::array<Port, 2>, 4> kFacing{{{Port::east, Port::west},
                                                        {Port::west, Port::east},
                                                        {Port::south, Port::north},
                                                        {Port::north, Port::south}}};
  for (int number = 0; number < std::ssize(routers); ++number) {
    for (const auto& [out, in] : kFacing) {
      if (!config::joins_routers(config, {number, out})) continue;
      const int next = router_at(config, neighbour(node_of(config, number), out));
      LinkIn<Flit>& far_end = routers[next]->input(in);
      const std::optional<int> crossing = config::chip_link_under(config, {number, out});
      routers[number]->connect(out,
                               crossing ? chip_links[*crossing]->connect_lane(far_end) : far_end,
                               flit_link(config, config.switch_cycles));
    }
  }
  return routers;
}

}  // namespace

struct Mesh::Parts {
  Context& context;
  Fabric fabric;
  ChipLinks chip_links;
  std::vector<Network> networks;
  std::vector<std::unique_ptr<Interface>> interfaces;
};

Mesh::Mesh(const sc_core::sc_module_name& name, Context& context, const NocConfig& config,
           TrafficMix mix)
    : sc_module(name),
      parts_(new Parts{context, Fabric(config, mix), build_chip_links(context, config), {}, {}}) {
  parts_->networks.push_back(build_network(context, config, parts_->chip_links, "router"));
  if (config.networks == 2) {
    parts_->networks.push_back(
        build_network(context, config, parts_->chip_links, "control_router"));
  }
}

Mesh::~Mesh() = default;

void Mesh::attach(int terminal, LinkOut<Packet>& from_endpoint, LinkIn<Packet>& to_endpoint) {
  Fabric& fabric = parts_->fabric;
  const NocConfig& config = fabric.config();
  const config::Attachment place = config::attachment_of(config, terminal);
  fabric.add_terminal(terminal);

  // SystemC makes the interface a child of whichever module is attaching, so its name must be free
  // there. Its path does not depend on that.
  const std::string name = config.terminal_name(terminal) + "_interface";
  Interface& interface = *parts_->interfaces.emplace_back(std::make_unique<Interface>(
      sc_core::sc_gen_unique_name(name.c_str(), true), parts_->context, fabric, terminal));

  const LinkShape packets{.depth = config.interface_packets, .channels = kTrafficClasses};
  from_endpoint.connect(interface.from_endpoint, packets);
  interface.to_endpoint.connect(to_endpoint, packets);
  for (int network = 0; network < config.networks; ++network) {
    Router& router = *parts_->networks[network][router_at(config, place.node)];
    Interface::Port& port = interface.port(network);
    port.to_router.connect(router.input(place.port), flit_link(config, 1));
    router.connect(place.port, port.from_router, flit_link(config, config.switch_cycles));
  }
}

}  // namespace acim::soc
