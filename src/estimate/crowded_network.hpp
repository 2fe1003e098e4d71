#pragma once

#include <memory>
#include <vector>

#include "estimate/open_network.hpp"
#include "estimate/packet_mesh.hpp"

namespace acim::estimate {

/// The links that one sample's results cross, packet by packet, if some link is busy enough for
/// them to block each other. Otherwise none.
Index crowded_hops(const Loads& loads);

/// A network in which results travel as packets. Credits and notices have their own virtual
/// channel, and travel as in an open one.
class CrowdedNetwork final : public Network {
 public:
  explicit CrowdedNetwork(Machine& machine);
  ~CrowdedNetwork() override;

  void send(int task, Index step, double written) override;
  Series& departures(int task) override;
  Signal arrivals(int task, int route, int node) override;
  Signal credits(artifact::BufferRef buffer, Series& releases, int node) override {
    return open_.credits(buffer, releases, node);
  }

 private:
  class Dma;
  /// One of a route's destinations.
  struct Landing {
    Access packet;
    Index awaited = 0;  ///< packets of the next step
    Series steps;
  };
  struct Route {
    const perf::StepBytes* bytes = nullptr;
    const PacketMesh::Tree* tree = nullptr;
    Index packets = 0;  ///< in a step
    Access packet;
    std::vector<Landing> landings;
  };
  struct Source {
    Dma* dma = nullptr;  ///< unless it sends no packets of results
    std::vector<Route> routes;
    Series departures;
  };

  Dma& dma_of(int node);
  void lay_route(Route& route, const Message& message);

  Machine& machine_;
  OpenNetwork open_;
  PacketMesh mesh_;
  std::vector<Source> tasks_;
  std::vector<std::unique_ptr<Dma>> dmas_;  ///< by node
};

}  // namespace acim::estimate
