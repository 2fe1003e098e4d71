#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "acim/config/noc.hpp"

/// The mesh's geometry and routes, free of time, so that the compiler, the estimate and the routers
/// all use the same ones.
namespace acim::config {

/// East is towards larger x, and south towards larger y. The order is the arbiters'.
enum class Port : std::uint8_t { east, west, south, north, local };
constexpr int kPorts = 5;

std::string_view port_name(Port port);

/// A bit for each Port.
using PortSet = std::uint8_t;

/// A router's place in the mesh. Its number is that of its tile.
struct Node {
  int x = 0;
  int y = 0;
};

/// Where a terminal plugs into the mesh.
struct Attachment {
  Node node;
  Port port = Port::local;
};

/// One direction of a link, named by the router and the port that it leaves from.
struct Link {
  int router = 0;
  Port port = Port::local;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the comparison's 0 for a pointer
  auto operator<=>(const Link&) const = default;
};

inline Node node_of(const NocConfig& noc, int router) {
  return {router % noc.width, router / noc.width};
}
inline int router_at(const NocConfig& noc, Node node) { return node.x + noc.width * node.y; }

Attachment attachment_of(const NocConfig& noc, int terminal);

/// The node beyond `port`, which may lie outside the mesh.
Node neighbour(Node node, Port port);
/// Whether the link leads to another router, rather than to a terminal or nowhere.
bool joins_routers(const NocConfig& noc, Link link);

inline int chip_at(const NocConfig& noc, Node node) { return node.y / noc.height; }
/// The chip link that carries `link`, if it joins two chips: 2c leads from chip c to the next, and
/// 2c + 1 back.
std::optional<int> chip_link_under(const NocConfig& noc, Link link);
/// "chip_0_to_1".
std::string chip_link_name(int chip_link);
/// How many chip links lie between two terminals.
int crossings_between(const NocConfig& noc, int source, int destination);

/// The port by which a packet for `target` leaves the router at `here`.
inline Port next_port(Node here, const Attachment& target, Routing routing) {
  const int dx = target.node.x - here.x;
  const int dy = target.node.y - here.y;
  // Picked from a table, since a busy router could not predict a branch.
  const std::array ports{target.port, Port::south, Port::north, Port::east, Port::west};
  const int along_x = 3 * static_cast<int>(dx != 0) + static_cast<int>(dx < 0);
  const int along_y = static_cast<int>(dy != 0) + static_cast<int>(dy < 0);
  const int first = routing == Routing::xy ? along_x : along_y;
  return ports[first + static_cast<int>(first == 0) * (along_x + along_y)];
}

/// How many links between routers lie between two terminals, by either routing.
int hops_between(const NocConfig& noc, int source, int destination);

/// Fills `tree` with the ports by which a packet leaves each router, and returns how many different
/// terminals it reaches. The tree is the union of the single routes.
int route_tree(const NocConfig& noc, int source, std::span<const int> destinations, Routing routing,
               std::vector<PortSet>& tree);

/// Every link that a packet leaves a router by, once each and sorted, those to its destinations
/// included. Each of its flits adds one to the link's counter, "flits_" and the port's name.
std::vector<Link> route_links(const NocConfig& noc, int source, std::span<const int> destinations,
                              Routing routing);

}  // namespace acim::config
