#pragma once

#include <array>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "acim/soc/noc/mesh.hpp"

namespace acim::test {

struct Arrival {
  soc::Packet packet;
  Cycle cycle = 0;
};

/// Sends the packets that it is given, and notes those that arrive.
class Endpoint final : public soc::Block {
 public:
  soc::LinkOut<soc::Packet> out{*this, "out"};
  soc::LinkIn<soc::Packet> in{*this, "in"};
  std::array<std::deque<Arrival>, soc::kTrafficClasses> to_send;
  std::vector<Arrival> arrivals;
  Cycle takes_data_from = 0;

  Endpoint(const sc_core::sc_module_name& name, soc::Context& context) : Block(name, context) {}

 private:
  void step(Cycle now) override {
    for (int channel = 0; channel < soc::kTrafficClasses; ++channel) {
      auto& queue = to_send[channel];
      for (; !queue.empty() && queue.front().cycle <= now && out.can_send(now, channel);
           queue.pop_front()) {
        out.send(queue.front().packet, now, channel);
      }
      if (!queue.empty() && queue.front().cycle > now) wake_at(queue.front().cycle);

      if (channel == static_cast<int>(soc::TrafficClass::data) && now < takes_data_from) {
        wake_at(takes_data_from);
        continue;
      }
      while (in.peek(now, channel) != nullptr) arrivals.push_back({in.pop(now, channel), now});
    }
  }
};

/// A mesh with an endpoint on every terminal.
class MeshBench {
 public:
  /// The links from the endpoint to its interface, and back at the other end.
  static constexpr Cycle kEndpointCycles = 2;

  explicit MeshBench(const config::NocConfig& noc, soc::TrafficMix mix = {}, int stress_cycles = 0,
                     bool backwards = false)
      : noc_(noc), endpoints_(noc.terminals()) {
    context.stress_cycles = stress_cycles;
    mesh_ = std::make_unique<soc::Mesh>("mesh", context, noc, mix);
    for (int i = 0; i < noc.terminals(); ++i) {
      const int terminal = backwards ? noc.terminals() - 1 - i : i;
      endpoints_[terminal] =
          std::make_unique<Endpoint>(noc.terminal_name(terminal).c_str(), context);
      mesh_->attach(terminal, endpoints_[terminal]->out, endpoints_[terminal]->in);
    }
  }

  Endpoint& operator[](int terminal) { return *endpoints_[terminal]; }

  /// The packet, still to be adjusted, which is numbered in its header's value.
  soc::Packet& send(int source, std::vector<int> destinations, Index flits, Cycle when = 0,
                    soc::TrafficClass traffic_class = soc::TrafficClass::data) {
    soc::Packet packet;
    packet.source = source;
    packet.destinations = destinations_.emplace_back(std::move(destinations));
    packet.traffic_class = traffic_class;
    packet.routing = noc_.routing;
    packet.payload_bytes = flits * noc_.flit_bytes - noc_.header_bytes;
    packet.header.value = std::ssize(destinations_) - 1;
    auto& queue = endpoints_[source]->to_send[static_cast<int>(traffic_class)];
    return queue.emplace_back(Arrival{packet, when}).packet;
  }

  void run() {
    context.run();
    context.check_drained();
    end = context.now() + 1;
    counters = context.read_counters(end);
  }

  Index counter(const std::string& path) const {
    for (const result::Reading& reading : counters) {
      if (reading.path() == path) return reading.value;
    }
    fail<std::out_of_range>("no counter {}", path);
  }

  soc::Context context;
  Cycle end = 0;
  result::Readings counters;

 private:
  config::NocConfig noc_;
  std::unique_ptr<soc::Mesh> mesh_;
  std::vector<std::unique_ptr<Endpoint>> endpoints_;
  std::deque<std::vector<int>> destinations_;
};

}  // namespace acim::test
